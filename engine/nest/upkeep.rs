//! Collecting and checking the two local stores.

use std::time::Duration;

use super::Nest;
use super::state::{PRIVATE, SHARED};
use crate::disk::{self, Lock};
use crate::error::Result;
use crate::evidence::Entry;
use crate::object::Id;
use crate::store::{Collected, Health, Store};

impl Nest {
    /// Waits until no other process has the stores open, and keeps them out.
    pub(super) fn alone(&self) -> Result<Lock> {
        self.adopt_spools();
        Lock::exclusive(&self.checkout.state_dir().join("store.lock"))
    }

    pub fn gc(&self, grace: Duration) -> Result<Collected> {
        // Brings the editable copy of memory up to date, so that it needs no text that is about to go.
        self.memory(super::Scope::Project)?;
        let _alone = self.alone()?;
        self.collect(grace)
    }

    pub(super) fn collect(&self, grace: Duration) -> Result<Collected> {
        let store = Store::open(self.store_place(SHARED, false)?)?;
        let mut pinned: Vec<Id> = Vec::new();
        for journal in self.all_journals()? {
            journal.rewrite(|records| {
                let mut records = super::state::in_force(records, &store);
                for record in &mut records {
                    pinned.extend(if let Entry::Mark(mark) = &record.entry {
                        mark.snapshot
                    } else {
                        record.subject()
                    });
                    record.drop_objects(|id| store.is_purged(id));
                }
                Ok(records)
            })?;
        }
        let private = Store::open(self.store_place(PRIVATE, false)?)?;
        if !private.heads().is_empty() {
            private.collect_garbage(&[], grace, self.now())?;
        }
        for name in [SHARED, PRIVATE] {
            disk::sweep(&self.checkout.state_dir().join(name), Duration::ZERO);
        }
        if store.holds_purged() {
            self.forget_copies()?;
        }
        store.collect_garbage(&pinned, grace, self.now())
    }

    /// Deletes what can be made or fetched again: caches, logs, bundles and pages.
    pub(super) fn forget_copies(&self) -> Result<()> {
        disk::remove_folder(&self.checkout.state_dir().join("cache"))?;
        disk::remove_folder(&self.checkout.state_dir().join("notes"))?;
        disk::remove_folder(&self.checkout.visible_dir()?.join("shared"))
    }

    /// Checks both stores. With `repair`, drops what is damaged, so that a pull can bring it back.
    pub fn fsck(&self, repair: bool) -> Result<Health> {
        let _alone = self.alone()?;
        let mut total = Health::default();
        for name in [SHARED, PRIVATE] {
            let store = Store::salvage(self.store_place(name, false)?)?;
            let health = store.check(name == SHARED && !self.config.sources.is_empty())?;
            if repair && !health.problems.is_empty() {
                store.drop_damage(&health, self.now())?;
            }
            total.objects += health.objects;
            total.promised += health.promised;
            total
                .problems
                .extend(health.problems.into_iter().map(|problem| {
                    if name == PRIVATE {
                        format!("private store: {problem}")
                    } else {
                        problem
                    }
                }));
        }
        Ok(total)
    }
}
