//! Restore: plan, save what is there, apply. A rewind is a restore, and undo applies what was saved
//! by the same path.

mod apply;
mod arriving;
mod aside;
mod attempt;
mod beside;
mod held;
mod kinship;
mod notice;
mod plan;
mod saved;
mod source;
mod undo;
mod watched;

use std::path::PathBuf;

use serde::Serialize;

pub(crate) use self::apply::write_content;
pub(crate) use self::attempt::{Attempt, Planned};
pub use self::held::OwnConfig;
pub(super) use self::held::runs_on_opening;
use self::notice::Notices;
#[cfg(test)]
pub(crate) use self::saved::Undo;
pub(crate) use self::source::Kept;
pub use self::source::Source;
use self::undo::UndoStack;
pub use self::undo::Undone;
pub(crate) use self::undo::forget_old_restores;
use super::paths::Paths;
use crate::error::Result;
use crate::journal::State;
use crate::object::{Id, Oid, RepoPath, Skipped};
use crate::workspace::Workspace;

/// How to restore. By default, files that a tool would run or obey are held back.
#[derive(Default)]
pub struct RestoreOptions {
    /// Plan, and change nothing.
    pub dry_run: bool,
    /// Replace the checkout's own changes instead of merging with them.
    pub exact: bool,
    /// Only these files and folders. The branch and its handoff then stay as they are.
    pub paths: Paths,
    /// Restore into a new worktree there, and leave this checkout alone.
    pub worktree: Option<PathBuf>,
    /// Also restore the files that a tool would run or obey.
    pub allow_config: bool,
    /// Recognises those of them that are harmless, since they are what set-up would write here too.
    pub own_config: Option<OwnConfig>,
}

/// What a restore did, or in a dry run, would do.
#[derive(Serialize)]
pub struct Restored {
    /// The snapshot or checkpoint that was restored.
    pub snapshot: Id,
    /// Nothing was changed.
    pub dry_run: bool,
    /// The root of the checkout that has the work.
    pub worktree: PathBuf,
    /// `None` for a detached HEAD.
    pub branch: Option<String>,
    /// `None` before the first commit.
    pub head: Option<Oid>,
    /// The branch or the commit is not the one from before.
    pub moved_head: bool,
    /// Files that were created or replaced, in order.
    pub written: Vec<RepoPath>,
    /// Files that were removed, in order.
    pub deleted: Vec<RepoPath>,
    /// Written files that hold both this checkout's changes and the snapshot's.
    pub merged: Vec<RepoPath>,
    /// Index entries that change.
    pub staged: Vec<RepoPath>,
    /// Files that were not written or deleted, because a tool would run or obey them.
    pub held_back: Vec<RepoPath>,
    /// Files that the snapshot does not carry.
    pub skipped: Vec<Skipped>,
    /// Files that an exact restore did not touch, although they differ.
    pub left_alone: Vec<Skipped>,
}

/// Puts a snapshot's branch, commits, index and files in place, and takes that back.
pub struct Restorer<'a> {
    workspace: &'a Workspace,
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// Merges the source's work with the checkout's own, or replaces that. A conflict changes nothing.
    pub fn restore(&self, source: impl Into<Source>, options: &RestoreOptions) -> Result<Restored> {
        let source = source.into();
        if let Some(folder) = &options.worktree {
            return beside::restore(self.workspace, source, folder, options);
        }
        let mut attempt = Attempt::begin(self.workspace, options)?;
        let planned = attempt.plan(source)?;
        attempt.carry_out(planned)
    }

    /// Takes back the last restore. With `force`, edits made since are set aside first.
    pub fn undo(&self, force: bool) -> Result<Undone> {
        let _only_writer = State::load_for_writing(self.workspace)?;
        let undone = UndoStack::of(self.workspace).pop(force)?;
        Notices::read(self.workspace).add(undone.snapshot, true, undone.paths.iter());
        Ok(undone)
    }

    /// What the caller's session has not yet been told of files that went back, for its next prompt.
    pub fn news_for_session(&self) -> Option<String> {
        Notices::read(self.workspace).tell()
    }
}
