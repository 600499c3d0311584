//! Which memory a command or an MCP tool means. Reading looks in all scopes; writing picks one.

use nests_engine::memory::{Change, Entry, Filter, Memory, require_one, search};
use nests_engine::nest::{Caller, Scope};
use nests_engine::repo::Home;
use nests_engine::{Error, ErrorKind, Nest, Result};

use crate::session::push_if_automatic;

#[derive(clap::Args, Default)]
pub(crate) struct Which {
    /// The personal Nest, which every repository loads
    #[arg(long, global = true)]
    pub global: bool,
    /// Memory that never leaves this machine
    #[arg(long, global = true, conflicts_with = "global")]
    pub private: bool,
    /// Write under this name
    #[arg(long, global = true, value_name = "NAME")]
    pub actor: Option<String>,
}

pub(crate) struct Scopes {
    /// The Nest that is written to.
    pub nest: Nest,
    scope: Scope,
    /// Without a flag, reading also covers private memory and the personal Nest.
    everywhere: bool,
    personal: Option<Nest>,
}

fn missing(id: &str) -> Error {
    ErrorKind::NotFound
        .error(format!("nothing in memory has the id {id:?}"))
        .with_hint("See the ids with: nests memory recent, or: nests memory history")
}

impl Scopes {
    pub(crate) fn open(
        which: &Which,
        caller: &Caller,
        project: impl FnOnce() -> Result<Nest>,
    ) -> Result<Self> {
        let everywhere = !which.global && !which.private;
        let mut personal = if which.private {
            None
        } else {
            Nest::personal(&Home::find()?, caller, which.global)?
        };
        let mut nest = personal
            .take_if(|_| which.global)
            .map_or_else(project, Ok)?;
        for nest in [Some(&mut nest), personal.as_mut()]
            .into_iter()
            .flatten()
            .filter(|_| which.actor.is_some())
        {
            nest.caller.actor.clone_from(&which.actor);
        }
        Ok(Self {
            personal: personal.filter(|_| !nest.is_personal()),
            nest,
            scope: if which.private {
                Scope::Private
            } else {
                Scope::Project
            },
            everywhere,
        })
    }

    fn all(&self) -> Vec<(&Nest, Scope)> {
        let others = [(&self.nest, Scope::Private)]
            .into_iter()
            .chain(self.personal.iter().map(|nest| (nest, Scope::Project)));
        [(&self.nest, self.scope)]
            .into_iter()
            .chain(others.filter(|_| self.everywhere))
            .collect()
    }

    fn run<T>(
        (nest, scope): (&Nest, Scope),
        operation: impl FnOnce(&mut Memory) -> Result<T>,
    ) -> Result<T> {
        let mut memory = nest.memory(scope)?;
        let result = operation(&mut memory);
        if memory.wrote() && scope == Scope::Project {
            push_if_automatic(nest);
        }
        result
    }

    pub(crate) fn write<T>(&self, operation: impl FnOnce(&mut Memory) -> Result<T>) -> Result<T> {
        Self::run((&self.nest, self.scope), operation)
    }

    pub(crate) fn gather<T>(
        &self,
        operation: impl Fn(&mut Memory) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        Ok(self
            .all()
            .into_iter()
            .map(|scope| Self::run(scope, &operation))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    /// The result from the first scope that knows `id`.
    pub(crate) fn first<T>(
        &self,
        id: &str,
        operation: impl Fn(&mut Memory) -> Result<Option<T>>,
    ) -> Result<T> {
        self.all()
            .into_iter()
            .find_map(|scope| Self::run(scope, &operation).transpose())
            .unwrap_or_else(|| Err(missing(id)))
    }

    pub(crate) fn with_entry<T>(
        &self,
        id: &str,
        operation: impl Fn(&mut Memory, Entry) -> Result<T>,
    ) -> Result<T> {
        let found = self.gather(|memory| memory.find(id).map(Vec::from_iter))?;
        require_one(id, found.iter().map(|entry| entry.id.as_str()))?;
        // Found again under the lock, so that the operation sees any change made in between.
        self.first(id, |memory| {
            memory
                .find(id)?
                .map(|entry| operation(memory, entry))
                .transpose()
        })
    }

    /// Newest first. With `id`, only the changes to that entry, which may be gone by now.
    pub(crate) fn history(&self, id: Option<&str>, limit: usize) -> Result<Vec<Change>> {
        let mut changes = self.gather(|memory| memory.history(id, limit))?;
        if let Some(id) = id.filter(|_| limit > 0) {
            let prefix = id.trim().to_lowercase();
            let ids = changes
                .iter()
                .flat_map(|change| &change.entries)
                .map(|entry| entry.id.as_str());
            require_one(id, ids.filter(|id| id.starts_with(&prefix)))?;
            changes.first().ok_or_else(|| missing(id))?;
        }
        changes.sort_by_key(|change| std::cmp::Reverse(change.time));
        changes.truncate(limit);
        Ok(changes)
    }

    /// Newest first.
    pub(crate) fn entries(&self, tags: Vec<String>) -> Result<Vec<Entry>> {
        let (mut entries, mut filter) =
            (self.gather(|memory| memory.entries())?, Filter::default());
        filter.tags = tags;
        filter.apply(&mut entries)?;
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
        Ok(entries)
    }

    /// Whole entries, up to the first that does not fit.
    pub(crate) fn within(
        &self,
        tags: Vec<String>,
        limit: usize,
        max_chars: usize,
    ) -> Result<Vec<Entry>> {
        let fits = |room: &mut usize, entry: Entry| {
            *room = room.checked_sub(entry.text.chars().count())?;
            Some(entry)
        };
        Ok(self
            .entries(tags)?
            .into_iter()
            .take(limit)
            .scan(max_chars, fits)
            .collect())
    }

    pub(crate) fn search(&self, words: &str, filter: &Filter, limit: usize) -> Result<Vec<Entry>> {
        search(
            &self
                .all()
                .into_iter()
                .map(|(nest, scope)| nest.memory(scope))
                .collect::<Result<Vec<_>>>()?,
            words,
            filter,
            limit,
        )
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        [&self.nest]
            .into_iter()
            .chain(&self.personal)
            .flat_map(Nest::take_warnings)
            .collect()
    }
}
