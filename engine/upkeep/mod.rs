//! Collecting, checking and purging the two local stores.

mod purge;

use std::time::Duration;

pub use self::purge::{Purge, Purged};
use self::purge::{erase, require_gone_from_editable_memory};
use crate::clock::Time;
use crate::disk::{self, Lock};
use crate::error::{ErrorKind, Remedy, Result};
use crate::journal::{Journal, LocalStore, adopt_spools, in_force};
use crate::memory::{Memory, Scope};
use crate::object::Id;
use crate::store::{Collected, Health, Store};
use crate::workspace::Workspace;

/// Works on the local stores with every other process kept out.
pub struct Upkeep<'a> {
    workspace: &'a Workspace,
}

impl<'a> Upkeep<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// Waits until no other process has the stores open, and keeps them out.
    fn lock_out_others(&self) -> Result<Lock> {
        adopt_spools(self.workspace);
        Lock::exclusive(&self.workspace.store_lock())
    }

    /// Compacts, and deletes what nothing has referred to for `grace`.
    pub fn gc(&self, grace: Duration) -> Result<Collected> {
        // Brings the editable copy of memory up to date, so that it needs no text that is about to go.
        Memory::open(self.workspace, Scope::Project)?;
        let _alone = self.lock_out_others()?;
        self.collect(grace)
    }

    fn collect(&self, grace: Duration) -> Result<Collected> {
        let store = LocalStore::Shared.open(self.workspace)?;
        let pinned = self.compact_journals(&store)?;
        let private = LocalStore::Private.open(self.workspace)?;
        if !private.heads().is_empty() {
            private.collect_garbage(&[], grace, Time::now())?;
        }
        for store in LocalStore::BOTH {
            disk::sweep(&store.folder(self.workspace), Duration::ZERO);
        }
        if store.holds_purged() {
            self.forget_copies()?;
        }
        store.collect_garbage(&pinned, grace, Time::now())
    }

    /// Drops spent records and purged objects from every journal. Returns what they still refer to.
    fn compact_journals(&self, store: &Store) -> Result<Vec<Id>> {
        let mut pinned = Vec::new();
        for journal in Journal::of_all_worktrees(self.workspace)? {
            journal.rewrite(|records| {
                let mut records = in_force(records, store);
                for record in &mut records {
                    pinned.extend(record.mark().map_or(record.subject(), |mark| mark.snapshot));
                    record.drop_objects(|id| store.is_purged(id));
                }
                Ok(records)
            })?;
        }
        Ok(pinned)
    }

    /// Deletes what can be made or fetched again: caches, logs, bundles and pages.
    fn forget_copies(&self) -> Result<()> {
        let checkout = &self.workspace.checkout;
        disk::remove_folder(&checkout.state_dir().join("cache"))?;
        disk::remove_folder(&checkout.state_dir().join("notes"))?;
        disk::remove_folder(&checkout.visible_dir()?.join("shared"))
    }

    /// Checks both stores. With `repair`, drops what is damaged, so that a pull can bring it back.
    pub fn fsck(&self, repair: bool) -> Result<Health> {
        let _alone = self.lock_out_others()?;
        let has_sources = !self.workspace.config().sources.is_empty();
        let mut total = Health::default();
        for local in LocalStore::BOTH {
            let store = Store::salvage(local.place(self.workspace))?;
            let health = store.check(local == LocalStore::Shared && has_sources)?;
            if repair && !health.problems.is_empty() {
                store.drop_damage(&health, Time::now())?;
            }
            total.objects += health.objects;
            total.promised += health.promised;
            for problem in health.problems {
                total.problems.push(match local {
                    LocalStore::Shared => problem,
                    LocalStore::Private => format!("private store: {problem}"),
                });
            }
        }
        Ok(total)
    }

    /// Erases it here. The purge is then part of the root, and travels with the next push.
    pub fn purge(&self, target: &Purge) -> Result<Purged> {
        if let Purge::Text(text) = target {
            if text.trim_ascii().len() < 4 {
                let error =
                    ErrorKind::Invalid.error("the text to purge is shorter than 4 characters");
                return Err(error.with_hint("Put the whole secret in the file."));
            }
            for scope in [Scope::Project, Scope::Private] {
                Memory::open(self.workspace, scope)?.erase(&String::from_utf8_lossy(text))?;
            }
        }
        let _alone = self.lock_out_others()?;
        let purged = erase(self.workspace, target)?;
        if let Purge::Artifact(name) = target
            && purged.files == 0
        {
            let error = ErrorKind::NotFound.error(format!("there is no artifact named {name:?}"));
            return Err(error.with_remedy(Remedy::ListArtifacts));
        }
        self.forget_copies()?;
        self.collect(Duration::ZERO)?;
        if let Purge::Text(text) = target {
            require_gone_from_editable_memory(&self.workspace.checkout, text)?;
        }
        Ok(purged)
    }
}
