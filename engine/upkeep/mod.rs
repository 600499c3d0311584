//! Collecting, checking and purging the two local stores.

mod copies;
mod purge;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use self::purge::{Purge, Purged};
use self::purge::{Target, erase};
use crate::checkpoints::thin;
use crate::clock::Time;
use crate::disk::{self, Lock};
use crate::error::{ErrorKind, Remedy, Result};
use crate::history::release_pins;
use crate::journal::{Journal, LocalStore, adopt_spools, has_spooled_store, in_force};
use crate::memory::{Memory, Scope};
use crate::object::Id;
use crate::secrets::{PurgedTexts, SHORTEST_PURGED, spellings};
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

    /// Thins the checkpoints, compacts, and deletes what nothing refers to. Only what a sandbox has
    /// written may still rest on that, and while there is any, it stays for `grace`.
    pub fn gc(&self, grace: Duration) -> Result<Collected> {
        // Brings the editable copy of memory up to date, so that it needs no text that is about to go.
        Memory::open(self.workspace, Scope::Project)?;
        let _alone = self.lock_out_others()?;
        let private_size = LocalStore::Private.open(self.workspace)?.heads().size();
        let shared_size = LocalStore::Shared.open(self.workspace)?.heads().size();
        thin(self.workspace)?;
        release_pins(&LocalStore::Shared.open(self.workspace)?, Time::now())?;
        let mut is_spooled = has_spooled_store(self.workspace)?;
        for worktree in copies::other_worktrees(self.workspace)? {
            is_spooled |= has_spooled_store(&worktree)?;
        }
        Ok(Collected {
            bytes_before: private_size + shared_size,
            ..self.collect(if is_spooled { grace } else { Duration::ZERO })?
        })
    }

    fn collect(&self, grace: Duration) -> Result<Collected> {
        let store = LocalStore::Shared.open(self.workspace)?;
        let pinned = self.compact_journals(&store)?;
        let private = LocalStore::Private.open(self.workspace)?;
        let mut in_private = Collected::default();
        if !private.heads().is_empty() {
            in_private = private.collect_garbage(&[], Duration::ZERO, Time::now())?;
        }
        for store in LocalStore::BOTH {
            disk::sweep(&store.folder(self.workspace), Duration::ZERO);
        }
        if store.holds_purged() {
            copies::forget(self.workspace)?;
        }
        let mut collected = store.collect_garbage(&pinned, grace, Time::now())?;
        collected.bytes_after += in_private.bytes_after;
        collected.packs_deleted += in_private.packs_deleted;
        Ok(collected)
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

    /// Erases it here. The purge is then part of the root, and travels with the next push. It fails
    /// if nothing holds it, unless an earlier purge erased it.
    pub fn purge(&self, target: &Purge) -> Result<Purged> {
        match target {
            Purge::Text(text) => self.purge_text(&disk::decode(text)),
            Purge::Artifact(name) => self.purge_artifact(name),
        }
    }

    fn purge_artifact(&self, name: &str) -> Result<Purged> {
        let _alone = self.lock_out_others()?;
        let purged = erase(self.workspace, &Target::Artifact(name), &|| Ok(()))?;
        if purged.files == 0 {
            let error = ErrorKind::NotFound.error(format!("there is no artifact named {name:?}"));
            return Err(error.with_remedy(Remedy::ListArtifacts));
        }
        copies::forget(self.workspace)?;
        self.collect(Duration::ZERO)?;
        Ok(purged)
    }

    fn purge_text(&self, text: &str) -> Result<Purged> {
        // Editors add blank lines and spaces, and what holds the text with them holds it without.
        let text = text.trim();
        if text.len() < SHORTEST_PURGED {
            let error = ErrorKind::Invalid.error("the text to purge is shorter than 4 characters");
            return Err(error.with_hint("Put the whole secret in the file."));
        }
        let workspace = self.workspace;
        let mut purged = self.erase_text(text)?;
        if !workspace.is_personal()
            && let Some(personal) = Workspace::find_personal(&workspace.home, &workspace.caller)?
        {
            let there = Upkeep::new(&personal).erase_text(text)?;
            purged.files += there.files;
            purged.texts += there.texts;
            purged.erased_before |= there.erased_before;
            purged.in_personal = there.files + there.texts > 0 || there.erased_before;
        }
        if purged.files + purged.texts == 0 && !purged.erased_before {
            let error = ErrorKind::NotFound
                .error("nothing in this Nest holds that text, so nothing was erased; it is kept out from now on");
            return Err(
                error.with_hint("Give one text, exactly as it was stored. A part of it is enough.")
            );
        }
        Ok(purged)
    }

    fn erase_text(&self, text: &str) -> Result<Purged> {
        let others = copies::other_worktrees(self.workspace)?;
        let worktrees: Vec<_> = others.iter().chain([self.workspace]).collect();
        let in_memory = text.replace("\r\n", "\n");
        for worktree in &worktrees {
            Memory::open(worktree, Scope::Project)?.erase(&in_memory)?;
        }
        Memory::open(self.workspace, Scope::Private)?.erase(&in_memory)?;

        let _alone = self.lock_out_others()?;
        let state_dir = self.workspace.checkout.state_dir();
        // First, so that a hook that runs meanwhile does not record the text anew.
        let erased_before = PurgedTexts::remember(&state_dir, text, false)?;
        let spellings = spellings(text);
        // Once listed as purged it cannot be found again, and a purge that is killed then must still finish.
        let note_found = || PurgedTexts::remember(&state_dir, text, true).map(drop);
        let mut purged = erase(self.workspace, &Target::Text(&spellings), &note_found)?;
        purged.erased_before = erased_before;
        for worktree in &worktrees {
            purged.files += copies::erase(worktree, &spellings)?;
        }
        if purged.files + purged.texts > 0 {
            note_found()?;
        } else if !erased_before {
            return Ok(purged);
        }
        copies::forget(self.workspace)?;
        self.collect(Duration::ZERO)?;
        for worktree in &worktrees {
            copies::require_gone_from_memory(&worktree.checkout, &spellings)?;
        }
        Ok(purged)
    }
}
