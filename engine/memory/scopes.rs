//! All the memory that a caller can reach. Reading looks in every scope; writing picks one.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::entries::require_one;
use super::search::search;
use super::{Change, Entry, Filter, Memory, Scope};
use crate::config::Home;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::workspace::{Caller, Workspace};

/// Which memory is meant.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Which {
    /// Writes go to the project's; reads also cover private memory and the personal Nest.
    #[default]
    Any,
    /// Only the project's private memory.
    Private,
    /// Only the personal Nest.
    Global,
}

/// A tag, and how many entries have it.
#[derive(Serialize)]
pub struct Tag {
    /// In lower case.
    pub tag: String,
    /// Journal notes do not count.
    pub count: usize,
}

/// A Nest whose memory is used.
struct Source {
    workspace: Workspace,
    has_news_to_push: Cell<bool>,
}

impl Source {
    fn new(workspace: Workspace) -> Self {
        Self {
            workspace,
            has_news_to_push: Cell::new(false),
        }
    }

    fn run<T>(&self, scope: Scope, operation: impl FnOnce(&mut Memory) -> Result<T>) -> Result<T> {
        let mut memory = Memory::open(&self.workspace, scope)?;
        let result = operation(&mut memory);
        if memory.wrote && scope == Scope::Project {
            self.has_news_to_push.set(true);
        }
        result
    }
}

/// The scopes of memory that one request covers. Each is locked only while it is used.
pub struct Scopes {
    which: Which,
    own: Source,
    personal: Option<Source>,
}

impl Scopes {
    /// `project` is not called for [`Which::Global`], which works outside any repository.
    pub fn open(
        which: Which,
        home: &Home,
        caller: &Caller,
        project: impl FnOnce() -> Result<Workspace>,
    ) -> Result<Self> {
        let own = match which {
            Which::Global => Workspace::personal(home, caller)?,
            Which::Any | Which::Private => project()?,
        };
        let mut personal = None;
        if which == Which::Any && !own.is_personal() {
            personal = Workspace::find_personal(home, caller)?;
        }
        Ok(Self {
            which,
            own: Source::new(own),
            personal: personal.map(Source::new),
        })
    }

    /// The Nest that is written to.
    pub fn workspace(&self) -> &Workspace {
        &self.own.workspace
    }

    /// The Nests whose shared memory has changed since these scopes were opened.
    pub fn changed(&self) -> impl Iterator<Item = &Workspace> {
        let sources = [&self.own].into_iter().chain(&self.personal);
        sources
            .filter(|source| source.has_news_to_push.get())
            .map(|source| &source.workspace)
    }

    fn written_scope(&self) -> Scope {
        match self.which {
            Which::Private => Scope::Private,
            Which::Any | Which::Global => Scope::Project,
        }
    }

    fn all(&self) -> Vec<(&Source, Scope)> {
        let mut all = vec![(&self.own, self.written_scope())];
        if self.which == Which::Any {
            all.push((&self.own, Scope::Private));
        }
        if let Some(personal) = &self.personal {
            all.push((personal, Scope::Project));
        }
        all
    }

    /// Runs `operation` on the one scope that is written to.
    pub fn write<T>(&self, operation: impl FnOnce(&mut Memory) -> Result<T>) -> Result<T> {
        self.own.run(self.written_scope(), operation)
    }

    /// Runs `operation` on every scope, and joins the results.
    pub fn gather<T>(&self, operation: impl Fn(&mut Memory) -> Result<Vec<T>>) -> Result<Vec<T>> {
        let mut gathered = Vec::new();
        for (source, scope) in self.all() {
            gathered.extend(source.run(scope, &operation)?);
        }
        Ok(gathered)
    }

    /// The result from the first scope that knows `id`.
    fn first<T>(
        &self,
        id: &str,
        operation: impl Fn(&mut Memory) -> Result<Option<T>>,
    ) -> Result<T> {
        for (source, scope) in self.all() {
            if let Some(result) = source.run(scope, &operation)? {
                return Ok(result);
            }
        }
        Err(missing(id))
    }

    /// Runs `operation` on the one entry whose id begins with `id`, in whichever scope it is.
    pub fn with_entry<T>(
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

    /// Takes back the change whose id begins with `id`, and returns it.
    pub fn revert(&self, id: &str) -> Result<Change> {
        self.first(id, |memory| memory.revert(id))
    }

    /// Newest first. With `id`, only the changes to that entry, which may be gone by now.
    pub fn history(&self, id: Option<&str>, limit: usize) -> Result<Vec<Change>> {
        let mut changes = self.gather(|memory| memory.history(id, limit))?;
        if let Some(id) = id.filter(|_| limit > 0) {
            let prefix = id.trim().to_lowercase();
            let entries = changes.iter().flat_map(|change| &change.entries);
            let ids = entries.map(|entry| entry.id.as_str());
            require_one(id, ids.filter(|id| id.starts_with(&prefix)))?;
            if changes.is_empty() {
                return Err(missing(id));
            }
        }
        changes.sort_by_key(|change| Reverse(change.time));
        changes.truncate(limit);
        Ok(changes)
    }

    /// Those with all of `tags`, newest first.
    fn entries(&self, tags: Vec<String>) -> Result<Vec<Entry>> {
        let mut entries = self.gather(|memory| memory.entries())?;
        let filter = Filter {
            tags,
            ..Filter::default()
        };
        filter.apply(&mut entries)?;
        entries.sort_by_key(|entry| Reverse(entry.time));
        Ok(entries)
    }

    /// The newest entries with all of `tags`, whole, up to the first that does not fit.
    pub fn newest(&self, tags: Vec<String>, limit: usize, max_chars: usize) -> Result<Vec<Entry>> {
        let mut room = max_chars;
        let mut fitting = Vec::new();
        for entry in self.entries(tags)?.into_iter().take(limit) {
            let Some(left) = room.checked_sub(entry.text.chars().count()) else {
                break;
            };
            room = left;
            fitting.push(entry);
        }
        Ok(fitting)
    }

    /// Every tag, in alphabetical order.
    pub fn tags(&self) -> Result<Vec<Tag>> {
        let mut counts = BTreeMap::<String, usize>::new();
        for tag in self
            .entries(Vec::new())?
            .into_iter()
            .flat_map(|entry| entry.tags)
        {
            *counts.entry(tag).or_default() += 1;
        }
        Ok(counts
            .into_iter()
            .map(|(tag, count)| Tag { tag, count })
            .collect())
    }

    /// The journal notes that no entry was promoted from, newest first.
    pub fn unpromoted(&self) -> Result<Vec<Entry>> {
        let mut notes = self.gather(|memory| memory.unpromoted())?;
        notes.sort_by_key(|note| Reverse(note.time));
        Ok(notes)
    }

    /// The entries that hold every one of `words`, best match first.
    pub fn search(&self, words: &str, filter: &Filter, limit: usize) -> Result<Vec<Entry>> {
        let mut memories = Vec::new();
        for (source, scope) in self.all() {
            memories.push(Memory::open(&source.workspace, scope)?);
        }
        search(&memories, words, filter, limit)
    }
}

fn missing(id: &str) -> Error {
    let error = ErrorKind::NotFound.error(format!("nothing in memory has the id {id:?}"));
    error.with_remedy(Remedy::ListMemory)
}
