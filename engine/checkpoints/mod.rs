//! The checkpoints that a worktree keeps, to rewind to. They lie in the private store, so they stay on
//! this machine, and they share whatever did not change between them.

mod ignored;
mod keep;
mod list;
mod loss;
mod pages;
mod reach;
mod read_only;
mod rewind;
mod stored;
#[cfg(all(test, unix))]
mod tests;
mod thinning;

use serde::Serialize;

pub(crate) use self::keep::Occasion;
use self::list::List;
pub(crate) use self::list::{find_kept, is_list_slot};
use self::reach::worktrees_named_in;
use self::read_only::is_read_only;
pub use self::rewind::{RewindOptions, Rewound};
pub use self::stored::Cause;
pub(crate) use self::stored::Checkpoint;
pub(crate) use self::thinning::thin;
use crate::clock::Time;
use crate::disk::Lock;
use crate::error::Result;
use crate::journal::LocalStore;
use crate::object::{Id, Node, Oid};
use crate::store::Objects;
use crate::work::{Look, Paths, Scan, Touched};
use crate::workspace::Workspace;

/// A kept checkpoint, as it is listed.
#[derive(Serialize)]
pub struct CheckpointItem {
    /// Its id.
    pub id: Id,
    /// When it was taken.
    pub time: Time,
    /// The agent or user at work.
    pub actor: String,
    /// `None` for a detached HEAD.
    pub branch: Option<String>,
    /// `None` before the first commit.
    pub head: Option<Oid>,
    /// Why it was taken.
    pub cause: Cause,
    /// The prompt or the command that it was taken for.
    pub label: String,
    /// How many files differed from HEAD.
    pub files: usize,
}

impl CheckpointItem {
    pub(crate) fn of(objects: &Objects, checkpoint: &Node<Checkpoint>) -> Result<Self> {
        Ok(Self {
            id: checkpoint.id,
            time: checkpoint.author.time,
            actor: checkpoint.author.actor.clone(),
            branch: checkpoint.branch.clone(),
            head: checkpoint.head,
            cause: checkpoint.cause,
            label: objects.text(checkpoint.label)?,
            files: checkpoint.files,
        })
    }
}

/// Keeps and lists this worktree's checkpoints, and rewinds to one.
pub struct Checkpoints<'a> {
    workspace: &'a Workspace,
}

impl<'a> Checkpoints<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// Keeps the files and the index as they are. `None` if the newest checkpoint holds just that.
    pub fn keep(&self, cause: Cause, label: &str) -> Result<Option<Id>> {
        let look = Look::at(&self.workspace.checkout)?;
        if keep::is_kept_already(self.workspace, &look)? {
            return Ok(None);
        }
        self.keep_scan(&mut Scan::after(look)?, &Occasion::new(cause, label))
    }

    /// Unless `line` only reads, keeps a checkpoint here and in each other worktree that it names.
    /// Trouble is only a warning, since the command runs either way.
    pub(crate) fn keep_before(&self, line: &str, scan: Option<&mut Scan>) {
        if is_read_only(line) {
            return;
        }
        let mut results = vec![match scan {
            Some(scan) => self.keep_scan(scan, &Occasion::new(Cause::Command, line)),
            None => self.keep(Cause::Command, line),
        }];
        for checkout in worktrees_named_in(&self.workspace.checkout, line) {
            let other = self.workspace.in_worktree(checkout);
            results.push(Checkpoints::new(&other).keep(Cause::Command, line));
        }
        for error in results.into_iter().filter_map(Result::err) {
            self.workspace
                .warn(format!("no checkpoint to rewind to was kept: {error}"));
        }
    }

    /// Like [`Self::keep`], for a caller that has scanned. Thinning waits while any store is open.
    pub(crate) fn keep_scan(&self, scan: &mut Scan, occasion: &Occasion) -> Result<Option<Id>> {
        // A sandbox could only write into the checkout, which is what a checkpoint has to outlive.
        if self.workspace.is_sandboxed() {
            return Ok(None);
        }
        let Some(kept) = keep::keep(self.workspace, scan, occasion)? else {
            return Ok(None);
        };
        if let Err(error) = thinning::thin_if_due(self.workspace, kept.store_size) {
            let warning = format!("old checkpoints could not be thinned: {error}");
            self.workspace.warn(warning);
        }
        Ok(Some(kept.id))
    }

    /// Newest first. With `paths`, only those in which one of them differs from the one before.
    pub fn list(&self, limit: usize, paths: &Paths) -> Result<Vec<CheckpointItem>> {
        let _no_gc = Lock::shared(&self.workspace.store_lock())?;
        let objects = Objects::from(LocalStore::Private.open(self.workspace)?);
        let mut all = List::of(self.workspace).checkpoints(&objects);
        if paths.is_everything() {
            let newest = all.take(limit);
            return newest
                .map(|one| CheckpointItem::of(&objects, &one?))
                .collect();
        }
        let mut touched = Touched::new(self.workspace.checkout.git(), paths)?;
        let mut next = || match all.next().transpose()? {
            Some(checkpoint) => checkpoint
                .work(&objects)
                .map(|work| Some((checkpoint, work))),
            None => Ok(None),
        };
        let mut items = Vec::new();
        let mut newer = next()?;
        while items.len() < limit
            && let Some((checkpoint, work)) = newer
        {
            newer = next()?;
            let is_changed = match &newer {
                Some((_, older)) => touched.between(older, &work)?,
                None => touched.since_commit(work.head, &work)?,
            };
            if is_changed {
                items.push(CheckpointItem::of(&objects, &checkpoint)?);
            }
        }
        Ok(items)
    }
}
