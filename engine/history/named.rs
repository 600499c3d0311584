//! What an id names: a snapshot, or a checkpoint that this machine keeps.

use super::History;
use crate::checkpoints::{Checkpoint, find_kept};
use crate::error::{ErrorKind, Remedy, Result};
use crate::journal::{LocalStore, State};
use crate::object::{Node, Snapshot};
use crate::store::Objects;
use crate::text::some_of;
use crate::work::Source;

pub(super) enum Named {
    Snapshot(Node<Snapshot>),
    Kept(Node<Checkpoint>),
}

impl History<'_> {
    /// The snapshot or kept checkpoint with this name, to restore.
    pub fn source(&self, name: Option<&str>) -> Result<Source> {
        let mut state = State::load(self.workspace)?;
        match self.named(&mut state, name)? {
            Named::Snapshot(snapshot) => Ok(Source::from(&snapshot)),
            Named::Kept(checkpoint) => Ok(checkpoint.load(&state.objects)?.into()),
        }
    }

    /// Like [`Self::source`], but a shared checkpoint that was taken here gives way to the kept one of
    /// the same files, from which nothing has to be held back.
    pub fn source_to_rewind_to(&self, name: &str) -> Result<Source> {
        let mut state = State::load(self.workspace)?;
        let named = self
            .named(&mut state, Some(name))
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => ErrorKind::NotFound
                    .error(format!("there is no checkpoint {name:?}"))
                    .with_remedy(Remedy::NameCheckpoint),
                _ => error,
            });
        if let Named::Snapshot(snapshot) = named?
            && let Some(kept) = self.kept(&snapshot.id.to_string(), true)?.pop()
        {
            return self.source(Some(&kept.id.to_string()));
        }
        self.source(Some(name))
    }

    /// If it is a kept checkpoint, `state` can read its objects afterwards.
    pub(super) fn named(&self, state: &mut State, name: Option<&str>) -> Result<Named> {
        let snapshot = self.find_in(state, name);
        let Some(prefix) = name.map(str::trim) else {
            return snapshot.map(Named::Snapshot);
        };
        let is_missing = snapshot
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::NotFound);
        let mut kept = match self.kept(prefix, is_missing) {
            // Damage to the private store must not hide a snapshot.
            Err(_) if !is_missing => Vec::new(),
            kept => kept?,
        };
        let mut ids: Vec<_> = kept
            .iter()
            .map(|checkpoint| checkpoint.id.short())
            .collect();
        ids.extend(snapshot.iter().map(|snapshot| snapshot.id.short()));
        if ids.len() > 1 {
            let error =
                ErrorKind::Ambiguous.error(format!("{prefix} could be {}", some_of(&ids, 5)));
            return Err(error.with_hint("Give more of the id."));
        }
        match kept.pop().filter(|_| is_missing) {
            Some(checkpoint) => {
                state.see_private(self.workspace)?;
                Ok(Named::Kept(checkpoint))
            }
            None => snapshot.map(Named::Snapshot),
        }
    }

    fn kept(&self, prefix: &str, by_snapshot: bool) -> Result<Vec<Node<Checkpoint>>> {
        let private = Objects::from(LocalStore::Private.open(self.workspace)?);
        find_kept(&private, prefix, by_snapshot)
    }
}
