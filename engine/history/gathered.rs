//! The first half of a snapshot: the work as it is now, and where it stands on its line.

use super::finished::Finish;
use super::lineage::Lineage;
use crate::error::Result;
use crate::git::{Checkout, DefaultBranch};
use crate::journal::State;
use crate::object::{Oid, RepoPath, Work};
use crate::store::Writer;
use crate::work::{
    Branch, Capture, Rules, Scan, StoredCommits, Unpushed, note_allowed, set_up_among,
};
use crate::workspace::Workspace;

/// What a snapshot carries beyond the usual.
#[derive(Default)]
pub struct SnapshotOptions {
    /// Files and folders to carry although they look like they hold a secret.
    pub allow_secrets: Vec<RepoPath>,
    /// Carry commits even in a repository that has no git remote.
    pub with_commits: bool,
}

pub(super) struct Gathered {
    pub lineage: Lineage,
    pub scan: Scan,
    pub work: Work,
    /// The work differs from that of the previous snapshot.
    pub has_worked: bool,
    /// The line had changes before that the default branch lacked.
    pub had_changes: bool,
    /// For a line's first snapshot, when this clone last added a commit to it; otherwise 0.
    pub committed_here: u64,
    pub finish: Finish,
}

impl Gathered {
    /// Scans the checkout, and hands the content that is carried to `writer`.
    pub(super) fn now(
        workspace: &Workspace,
        state: &mut State,
        writer: &mut Writer,
        options: &SnapshotOptions,
    ) -> Result<Self> {
        let checkout = &workspace.checkout;
        let settings = workspace.settings();
        let max_commits = settings.limits.work_files;
        let (scan, beside) = std::thread::scope(|scope| {
            let beside = scope.spawn(|| -> Result<_> {
                let unpushed = Unpushed::find(checkout, options.with_commits, max_commits)?;
                Ok((unpushed, DefaultBranch::of(checkout)?))
            });
            (Scan::new(checkout), crate::joined(beside))
        });
        let mut scan = scan?;
        let (mut unpushed, default) = beside?;
        let finish = Finish::new(checkout.git(), default);
        let standing = finish.standing(workspace, state)?;
        let objects = &mut state.objects;
        let lineage = Lineage::find(objects, standing, &mut scan, &finish)?;
        let previous = lineage
            .previous()
            .map(|previous| objects.get(previous.work))
            .transpose()?;
        let previous = previous.as_deref();

        // Once asked for, commits keep travelling: the next reader has no other way to get them.
        let was_asked = match previous {
            Some(work) if work.with_commits => true,
            Some(work) => {
                unpushed.is_none() && work.commits.is_some() && checkout.remotes()?.is_empty()
            }
            None => false,
        };
        if was_asked && !options.with_commits {
            unpushed = Unpushed::find(checkout, true, max_commits)?;
        }
        if let Some(previous) = previous {
            scan.keep_kinds_of(previous)?;
        }

        let rules = Rules::of(workspace, &options.allow_secrets);
        if !options.allow_secrets.is_empty() {
            let bases = unpushed.as_ref().map(|unpushed| unpushed.bases.as_slice());
            note_allowed(&mut scan, bases, &rules)?;
        }
        let is_own = match lineage.previous() {
            Some(snapshot) => {
                objects.whereabouts(snapshot.id, &snapshot.author, workspace.machine())? == "here"
            }
            None => false,
        };
        if let Some(unpushed) = &mut unpushed {
            unpushed.stored = StoredCommits::of(objects, previous, is_own)?;
        }
        let capture = Capture {
            rules: &rules,
            unpushed: unpushed.as_ref(),
            not_restored: &lineage.standing.mark.unknown,
        };
        let selection = capture.select(&mut scan, writer, &mut objects.draft)?;
        let mut work = selection.carry(&mut scan, writer, previous.filter(|_| is_own))?;
        work.with_commits = unpushed.is_some() && (was_asked || options.with_commits);
        let tips = finish.default.tips_for(&lineage.standing.line);
        let travels = work.commits.is_some() || finish.default.on_origin.is_some();
        let branch = Branch {
            git: checkout.git(),
            name: work.branch.clone(),
            head: work.head,
            tips,
            travels,
        };
        work.committed = branch.store(objects, previous.filter(|_| is_own), &rules, writer)?;
        let has_commits = work
            .committed
            .map(|committed| objects.get(committed))
            .transpose()?
            .is_some_and(|committed| committed.count > 0);
        if let Some(is_own) = workspace.caller.own_config {
            work.set_up = set_up_among(checkout, &work.files, is_own)?;
        }
        work.on_default =
            (work.own_files().next().is_none() && work.commits.is_none() && !has_commits)
                || finish.has_all_of(objects, work.clone(), &lineage.standing.line)?;
        let had_changes = previous.is_some_and(|previous| !previous.on_default)
            || (previous.is_none() && lineage.standing.finished.is_some());
        let has_worked = differs(previous, &work);
        let mut committed_here = 0;
        if previous.is_none() && !has_worked && !work.on_default {
            committed_here = last_commit_made_here(checkout, work.branch.as_deref())?.unwrap_or(0);
        }
        Ok(Self {
            has_worked,
            committed_here,
            had_changes,
            finish,
            lineage,
            scan,
            work,
        })
    }
}

/// In milliseconds, by the branch's reflog. `None` if its tip was only fetched.
fn last_commit_made_here(checkout: &Checkout, branch: Option<&str>) -> Result<Option<u64>> {
    let reference = branch.map_or("HEAD".into(), |name| format!("refs/heads/{name}"));
    let log = checkout.git().ask(&[
        "reflog",
        "show",
        "-8",
        "--date=unix",
        "--format=%gd %gs",
        &reference,
        "--",
    ])?;
    let time_of = |entry: &str| {
        let (seconds, action) = entry.split_once("@{")?.1.split_once("} ")?;
        let is_made = ["commit", "cherry-pick", "rebase", "revert", "am"]
            .iter()
            .any(|verb| action.starts_with(verb));
        seconds
            .parse::<u64>()
            .ok()
            .filter(|_| is_made)?
            .checked_mul(1000)
    };
    Ok(log.and_then(|log| log.lines().find_map(time_of)))
}

fn differs(previous: Option<&Work>, work: &Work) -> bool {
    let Some(previous) = previous else {
        return work.own_files().next().is_some() || work.commits.is_some();
    };
    !previous.tree.same_as(&work.tree)
        || previous.head != work.head
        || staged(previous) != staged(work)
}

fn staged(work: &Work) -> Vec<(&RepoPath, Option<Oid>)> {
    work.files
        .iter()
        .map(|file| (&file.path, file.staged.as_ref().map(|version| version.oid)))
        .collect()
}
