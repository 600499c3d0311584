//! Restoring into a new worktree, beside a checkout that is left as it is.

use std::ffi::OsStr;
use std::path::Path;

use super::attempt::{Attempt, require_writable};
use super::{RestoreOptions, Restored, Source};
use crate::disk;
use crate::error::{ErrorKind, Result};
use crate::git::{Checkout, Git};
use crate::journal::{Journal, Mark, RecordKind, State};
use crate::object::{Id, Work};
use crate::store::Draft;
use crate::work::import::{Quarantine, import_commits};
use crate::work::scan::Scan;
use crate::workspace::Workspace;

/// Makes the worktree, and removes it again if the restore fails.
pub(super) fn restore(
    workspace: &Workspace,
    source: Source,
    folder: &Path,
    options: &RestoreOptions,
) -> Result<Restored> {
    require_writable(workspace, options)?;
    let folder = &workspace.checkout.cwd.join(folder);
    if folder.is_file() || !disk::names_in(folder)?.is_empty() {
        let error = ErrorKind::Refused.error(format!("{} already exists", folder.display()));
        return Err(error.with_hint("Name a new folder."));
    }
    let mut state = State::load(workspace)?;
    let work = source.work(workspace, &mut state)?;
    let Some(head) = work.head else {
        let error =
            ErrorKind::Refused.error("a worktree needs a commit, and the snapshot has none");
        return Err(error.with_hint("Restore it in a new clone."));
    };
    if options.dry_run {
        return Ok(preview(source.id(), work, folder));
    }
    let git = workspace.checkout.git().sheltered();
    let scan = Scan::new(&workspace.checkout)?;
    let quarantine = Quarantine::new(&workspace.checkout)?;
    import_commits(workspace, &mut state, &scan, &quarantine.git, &work, true)?;
    import_commits(workspace, &mut state, &scan, &git, &work, false)?;
    // It starts from a pushed commit, so that carried commits pass the same checks as elsewhere.
    let carried = work
        .commits
        .map(|commits| state.objects.get(commits))
        .transpose()?;
    let start = carried.and_then(|commits| commits.bases.first().copied());
    let is_all_carried = work.commits.is_some() && start.is_none();
    let detach = work.branch.as_ref().is_some_and(|branch| {
        git.resolve(&format!("refs/heads/{branch}"))
            .is_ok_and(|tip| tip.is_some())
    });
    drop(state);

    let start = start.unwrap_or(head).to_string();
    let mut add = ["worktree", "add", "--quiet", "--detach"]
        .map(OsStr::new)
        .to_vec();
    if is_all_carried {
        add.push("--no-checkout".as_ref());
    }
    add.extend(["--".as_ref(), folder.as_os_str(), start.as_ref()]);
    // A post-checkout hook that fails leaves the worktree whole.
    if let Err(error) = git.run(&add) {
        if !folder.join(".git").exists() {
            return Err(error);
        }
        workspace.warn(error);
    }
    let restored = open(workspace, source.id(), folder, is_all_carried)
        .and_then(|beside| fill(&beside, source, options, detach));
    if restored.is_err() {
        git.output(&[
            "worktree".as_ref(),
            "remove".as_ref(),
            "--force".as_ref(),
            folder.as_os_str(),
        ])?;
    }
    restored
}

/// With `detach`, the source's branch is taken by another worktree.
fn fill(
    beside: &Workspace,
    source: Source,
    options: &RestoreOptions,
    detach: bool,
) -> Result<Restored> {
    let mut attempt = Attempt::begin(beside, options)?;
    if detach {
        attempt = attempt.detaching();
    }
    let planned = attempt.plan(source)?;
    attempt.carry_out(planned)
}

/// The new worktree, with no basis. With `unborn`, it has no commit either.
fn open(workspace: &Workspace, snapshot: Id, folder: &Path, unborn: bool) -> Result<Workspace> {
    if unborn {
        let branch = format!("refs/heads/nests-{}", snapshot.short());
        Git::new(folder).run(&["symbolic-ref", "HEAD", &branch])?;
    }
    let beside = workspace.in_worktree(Checkout::find(folder)?);
    // An earlier worktree of this name may have left a basis in the journal.
    let no_basis = Mark {
        basis: true,
        ..Mark::default()
    };
    Journal::of(&beside).record(RecordKind::Mark(no_basis), &Draft::default())?;
    Ok(beside)
}

fn preview(snapshot: Id, work: Work, folder: &Path) -> Restored {
    let (written, deleted): (Vec<_>, Vec<_>) =
        work.files.into_iter().partition(|file| file.disk.is_some());
    Restored {
        snapshot,
        dry_run: true,
        worktree: folder.into(),
        branch: work.branch,
        head: work.head,
        moved_head: true,
        written: written.into_iter().map(|file| file.path).collect(),
        deleted: deleted.into_iter().map(|file| file.path).collect(),
        merged: Vec::new(),
        staged: Vec::new(),
        held_back: Vec::new(),
        skipped: work.skipped,
        left_alone: Vec::new(),
    }
}
