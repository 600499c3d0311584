//! A rewind is an exact restore of a checkpoint that leaves the branch, and its handoff, as they are.

use std::collections::BTreeSet;

use serde::Serialize;

use super::ignored::ignored_now;
use super::keep::{Occasion, keep};
use super::list::List;
use super::stored::{Cause, Checkpoint};
use super::{CheckpointItem, Checkpoints};
use crate::error::{ErrorKind, Remedy, Result};
use crate::journal::LocalStore;
use crate::object::{Node, Oid, RepoPath};
use crate::store::Objects;
use crate::work::{Attempt, Paths, Planned, RestoreOptions, Restored, Source};

/// How to rewind.
#[derive(Default)]
pub struct RewindOptions {
    /// Plan, and change nothing.
    pub dry_run: bool,
    /// Only these files and folders.
    pub paths: Paths,
}

/// What a rewind did, or in a dry run, would do.
#[derive(Serialize)]
pub struct Rewound {
    /// `None` if a snapshot was named instead.
    pub checkpoint: Option<CheckpointItem>,
    /// The files and the index.
    #[serde(flatten)]
    pub restored: Restored,
    /// The branch that was checked out then.
    pub branch_then: Option<String>,
    /// Where HEAD was then. It goes back there only if that drops no commit.
    pub head_then: Option<Oid>,
    /// What git ignores, and so no checkpoint holds.
    pub ignored: Vec<RepoPath>,
    /// Those of them that were there then, and are gone.
    pub ignored_gone: Vec<RepoPath>,
}

impl Checkpoints<'_> {
    /// Makes the files and the index as they were. By default that is at the newest checkpoint that
    /// differs from what is here. What is replaced is first kept, for undo and as a checkpoint.
    pub fn rewind(&self, to: Option<Source>, options: &RewindOptions) -> Result<Rewound> {
        let workspace = self.workspace;
        let how = RestoreOptions {
            dry_run: options.dry_run,
            exact: true,
            paths: options.paths.clone(),
            ..RestoreOptions::default()
        };
        let mut attempt = Attempt::begin(workspace, &how)?.keeping_branch();
        let private = Objects::from(LocalStore::Private.open(workspace)?);
        let planned = match to {
            Some(source) => attempt.plan(source)?,
            None => self.plan_newest_that_differs(&mut attempt, &private, &options.paths)?,
        };
        let checkpoint = private.find::<Checkpoint>(planned.id)?;
        let ignored_then = match &checkpoint {
            Some(checkpoint) => private.get(checkpoint.left_out)?.body.ignored,
            None => Vec::new(),
        };
        let branch_then = planned.work.branch.clone();
        let head_then = planned.head_then;
        if !options.dry_run && planned.changes_files() {
            let label = format!("rewind to {}", planned.id.short());
            keep(
                workspace,
                &mut attempt.scan,
                &Occasion::new(Cause::Rewind, &label),
            )?;
        }
        let mut ignored: BTreeSet<_> = ignored_then.into_iter().collect();
        ignored.extend(ignored_now(&workspace.checkout)?);
        let restored = attempt.carry_out(planned)?;
        ignored.retain(|path| {
            options.paths.meets(path) && restored.written.binary_search(path).is_err()
        });
        let is_gone = |path: &&RepoPath| {
            path.under(&workspace.checkout.root)
                .symlink_metadata()
                .is_err()
        };
        let item = |checkpoint: Node<Checkpoint>| CheckpointItem::of(&private, &checkpoint);
        Ok(Rewound {
            checkpoint: checkpoint.map(item).transpose()?,
            restored,
            branch_then,
            head_then,
            ignored_gone: ignored.iter().filter(is_gone).cloned().collect(),
            ignored: ignored.into_iter().collect(),
        })
    }

    fn plan_newest_that_differs(
        &self,
        attempt: &mut Attempt,
        private: &Objects,
        paths: &Paths,
    ) -> Result<Planned> {
        let mut is_empty = true;
        for checkpoint in List::of(self.workspace).checkpoints(private) {
            let planned = attempt.plan(checkpoint?.load(private)?.into())?;
            if planned.changes_files() || planned.moves_head(&attempt.scan) {
                return Ok(planned);
            }
            is_empty = false;
        }
        if is_empty {
            let error = ErrorKind::NotFound.error("this worktree has no checkpoint yet");
            return Err(error.with_remedy(Remedy::InstallHooks));
        }
        let (message, typing) = if paths.is_everything() {
            ("no checkpoint differs from what is here", "")
        } else {
            (
                "no checkpoint differs in those paths",
                "Give whole names of files or folders, not patterns. ",
            )
        };
        Err(ErrorKind::NotFound.error(message).with_hint(format!(
            "{typing}Checkpoints hold no ignored, secret or very large file and no edit inside a submodule, and old ones are thinned."
        )))
    }
}
