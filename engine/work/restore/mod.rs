//! Restore: plan, save what is there, apply. Undo applies what was saved, by the same path.

mod apply;
mod beside;
mod held;
mod plan;
mod saved;
mod undo;
mod watched;

use std::path::PathBuf;

use serde::Serialize;

pub(crate) use self::apply::write_content;
use self::apply::{apply, empty_staging};
pub use self::held::OwnConfig;
use self::plan::{Plan, Planner};
#[cfg(test)]
pub(crate) use self::saved::Undo;
use self::undo::UndoStack;
pub use self::undo::Undone;
use self::watched::Watched;
use super::capture::note_restored;
use super::import::{Quarantine, import_commits};
use super::scan::Scan;
use super::trees::Trees;
use crate::error::{ErrorKind, Remedy, Result};
use crate::journal::{Journal, Mark, RecordKind, Standing, State};
use crate::object::{ChunkId, FileChange, Id, Node, Oid, RepoPath, Skipped, Snapshot, Work};
use crate::store::{Draft, Objects};
use crate::workspace::Workspace;

/// How to restore. By default, files that a tool would run or obey are held back.
#[derive(Default)]
pub struct RestoreOptions {
    /// Plan, and change nothing.
    pub dry_run: bool,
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
    /// The snapshot that was restored.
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
}

/// Puts a snapshot's branch, commits, index and files in place, and takes that back.
pub struct Restorer<'a> {
    workspace: &'a Workspace,
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// Merges the snapshot's work with the checkout's own. A conflict changes nothing.
    pub fn restore(&self, snapshot: &Node<Snapshot>, options: &RestoreOptions) -> Result<Restored> {
        if self.workspace.is_sandboxed() && !options.dry_run {
            let error = ErrorKind::ReadOnly.error(
                "restore writes to .git, which is read-only here, most likely because of a sandbox",
            );
            return Err(
                error.with_hint("Run it outside the sandbox, or with the harness's approval.")
            );
        }
        let Some(folder) = &options.worktree else {
            return self.restore_here(snapshot, options, false);
        };
        let folder = self.workspace.checkout.cwd.join(folder);
        beside::restore(
            self.workspace,
            snapshot,
            &folder,
            options.dry_run,
            |beside, detach| Restorer::new(beside).restore_here(snapshot, options, detach),
        )
    }

    /// Takes back the last restore. With `force`, edits made since are copied aside first.
    pub fn undo(&self, force: bool) -> Result<Undone> {
        let _only_writer = State::load_for_writing(self.workspace)?;
        UndoStack::of(self.workspace).pop(force)
    }

    fn restore_here(
        &self,
        snapshot: &Node<Snapshot>,
        options: &RestoreOptions,
        detach: bool,
    ) -> Result<Restored> {
        let workspace = self.workspace;
        let mut state = State::load_for_writing(workspace)?;
        let mut work = state.objects.get(snapshot.work)?.body;
        if detach {
            work.branch = None;
        }
        let mut scan = Scan::new(&workspace.checkout)?;
        let standing = Standing::current(workspace, &state)?;
        let shared = self.shared_work(&state.objects, &standing, &mut scan, snapshot, &work)?;
        skip_purged(&state.objects, &mut work);
        state.fetch(workspace, chunks_to_restore(&work, shared.as_ref()))?;

        let quarantine = Quarantine::new(&workspace.checkout)?;
        let git = &quarantine.git;
        let pushed = import_commits(workspace, &mut state, &scan, git, &work, !options.dry_run)?;
        let watched = if options.allow_config {
            None
        } else {
            Some(Watched::ask(&workspace.checkout)?)
        };
        let planner = Planner {
            scan: &mut scan,
            git,
            trees: Trees::new(git)?,
            objects: &mut state.objects,
            work: &work,
            shared: shared.as_ref(),
            pushed,
            left_out: &standing.mark.unknown,
            watched: watched.as_ref(),
            own_config: options.own_config,
        };
        let mut plan = planner.plan()?;
        let (written, deleted) = plan
            .steps
            .disk
            .keys()
            .cloned()
            .partition(|path| plan.steps.disk[path].is_some());
        let restored = Restored {
            snapshot: snapshot.id,
            dry_run: options.dry_run,
            worktree: workspace.checkout.root.clone(),
            branch: plan.steps.head.branch.clone(),
            head: plan.steps.head.commit,
            moved_head: plan.steps.head != scan.position(),
            written,
            deleted,
            merged: plan.merged.clone(),
            staged: plan.steps.index.keys().cloned().collect(),
            held_back: plan.held_back.clone(),
            skipped: work.skipped.clone(),
        };
        if options.dry_run {
            return Ok(restored);
        }

        if restored.moved_head {
            let git = workspace.checkout.git().sheltered();
            import_commits(workspace, &mut state, &scan, &git, &work, false)?;
            if let Some(commits) = work.commits {
                let mut lfs = state.objects.get(commits)?.body.lfs;
                lfs.retain(|content| state.promised(content.chunks.clone()).is_empty());
                plan.steps.lfs.extend(lfs);
            }
        }
        self.carry_out(&state, &mut scan, &plan, snapshot.id)?;
        note_restored(workspace, &state.objects, &work)?;
        let mark = Mark {
            snapshot: Some(snapshot.id),
            basis: true,
            consumed: Vec::new(),
            unknown: plan.unknown,
        };
        Journal::of(workspace).record(RecordKind::Mark(mark), &Draft::default())?;
        Ok(restored)
    }

    /// The work to merge from: the basis if the checkout still equals it, which is then simply
    /// replaced; otherwise the last snapshot that both sides had.
    fn shared_work(
        &self,
        objects: &Objects,
        standing: &Standing,
        scan: &mut Scan,
        snapshot: &Node<Snapshot>,
        work: &Work,
    ) -> Result<Option<Work>> {
        let is_same_branch = work.branch == scan.branch;
        let was_here = |id: Id| {
            let basis = standing.basis.as_ref();
            basis.is_some_and(|basis| basis.id == id || basis.descends_from(id))
        };
        if let Some(basis) = &standing.basis {
            let own = objects.get(basis.work)?.body;
            let is_rollback = is_same_branch && was_here(snapshot.id);
            if is_rollback || is_untouched(scan, &own)? {
                return Ok(Some(own));
            }
        }
        if !is_same_branch {
            return Ok(None);
        }
        for id in &snapshot.ancestors {
            if let Some(ancestor) = objects.find::<Snapshot>(*id)?
                && (was_here(*id) || ancestor.place == self.workspace.worktree_id())
            {
                return Ok(Some(objects.get(ancestor.work)?.body));
            }
        }
        Ok(None)
    }

    fn carry_out(&self, state: &State, scan: &mut Scan, plan: &Plan, snapshot: Id) -> Result<()> {
        let checkout = &self.workspace.checkout;
        let steps = &plan.steps;
        let before = scan.position();
        if steps.disk.is_empty() && steps.index.is_empty() && steps.head == before {
            return Ok(());
        }
        let lock = checkout.git_dir.join("index.lock");
        if lock.exists() && !steps.index.is_empty() {
            let error =
                ErrorKind::Refused.error(format!("another git process holds {}", lock.display()));
            return Err(error.with_hint("Nothing was changed. Try again when it has finished."));
        }
        // Before anything changes, since taking the restore back needs the staging folder too.
        empty_staging(checkout)?;
        let stack = UndoStack::of(self.workspace);
        let undo = stack.push(state, scan, steps, snapshot)?;
        if let Err(error) = apply(checkout, &state.objects, steps, &before, scan.algorithm) {
            return Err(match stack.pop(false) {
                Ok(_) => error.with_hint(
                    "The checkout was put back as it was. Mend the cause, then try again.",
                ),
                Err(_) => error.with_remedy(Remedy::UndoHalfway),
            });
        }
        let created = undo.back.other_branch.filter(|old| old.commit.is_none());
        if let Some(branch) = created.and_then(|old| old.branch) {
            // As `git switch` would. It fails, harmlessly, if origin has no such branch.
            let upstream = format!("--set-upstream-to=origin/{branch}");
            checkout
                .git()
                .output(&["branch", "--quiet", &upstream, "--", &branch])?;
        }
        Ok(())
    }
}

/// Whether the checkout holds `work` and nothing more.
fn is_untouched(scan: &mut Scan, work: &Work) -> Result<bool> {
    let is_carried = |path: &RepoPath| {
        work.files
            .binary_search_by(|file| file.path.cmp(path))
            .is_ok()
    };
    let nothing_more = scan
        .changes
        .keys()
        .all(|path| is_carried(path) || work.skips(path));
    Ok(work.tree.head == scan.head && nothing_more && scan.contains(work)?)
}

/// Moves the files whose content was purged to those that the work does not carry.
fn skip_purged(objects: &Objects, work: &mut Work) {
    let is_purged = |file: &mut FileChange| {
        let versions = [&file.disk, &file.staged].into_iter().flatten();
        versions
            .filter_map(|version| version.content.as_ref())
            .any(|content| objects.is_purged(content))
    };
    for file in work.files.extract_if(.., is_purged) {
        work.skipped.push(Skipped {
            path: file.path,
            reason: "its content was purged".into(),
        });
    }
}

fn chunks_to_restore(work: &Work, shared: Option<&Work>) -> Vec<ChunkId> {
    let files = [work]
        .into_iter()
        .chain(shared)
        .flat_map(|work| &work.files);
    files
        .flat_map(|file| [&file.staged, &file.disk])
        .flatten()
        .filter_map(|version| version.content.as_ref())
        .chain(&work.lfs)
        .flat_map(|content| content.chunks.clone())
        .collect()
}
