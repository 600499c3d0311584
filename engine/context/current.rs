//! The context of this checkout: which handoffs to show, and how the checkout stands to the first.

use std::rc::Rc;

use super::model::{Context, Fit};
use crate::clock::Time;
use crate::error::Result;
use crate::git::Checkout;
use crate::history::{
    ChangedFile, Handoff, OpenHandoffs, ViewRuns, current_task, find_snapshot, line_view, task_at,
};
use crate::journal::{Standing, State};
use crate::memory::LoadedMemory;
use crate::object::{Node, Snapshot, TreeState, Work};
use crate::work::{Rules, Scan};
use crate::workspace::Workspace;

impl Context {
    pub(crate) fn of_checkout(workspace: &Workspace, at: Option<&str>) -> Result<Self> {
        let checkout = &workspace.checkout;
        // Git scans while the store is read.
        let rules = Rules::of(workspace, &[]);
        let (scanned, loaded) = std::thread::scope(|scope| {
            let scanned = scope.spawn(|| scan(checkout, &rules));
            let loaded = LoadedMemory::of(workspace)
                .and_then(|memory| Ok((memory, State::load(workspace)?)));
            (crate::joined(scanned), loaded)
        });
        let (tree, files) = scanned?;
        let (memory, mut state) = loaded?;
        let standing = Standing::current(workspace, &state)?;
        let mut open = OpenHandoffs::find(workspace, &state, &standing)?;
        let objects = &mut state.objects;
        let task = match at {
            Some(at) => {
                open.here = vec![find_snapshot(objects, at)?];
                task_at(workspace, objects, &open.here[0])?
            }
            None => current_task(workspace, objects, &standing, open.here.first())?,
        };
        let mut view = match at {
            Some(_) => objects.get(open.here[0].view)?.body,
            None => line_view(objects, &standing, &open.here)?,
        };

        let mut fit = None;
        let mut commits_since = 0;
        let mut handoff_tree = None;
        if let Some(first) = open.here.first() {
            let work = objects.get(first.work)?.body;
            fit = Some(fit_of(workspace, &standing, first, &work, &tree)?);
            commits_since = commits_between(checkout, &work.tree, &tree)?;
            if fit == Some(Fit::NotRestored) || at.is_some() {
                handoff_tree = Some(work.tree);
            }
        }
        let judged_against_handoff = handoff_tree.is_some();
        let judged_on = Rc::new(handoff_tree.unwrap_or(tree));
        view.add_runs_on(&judged_on, objects, &state.records)?;
        let runs = ViewRuns::in_workspace(workspace, objects, &view)?;
        let mut context = Self::compile(
            objects,
            &runs,
            &view,
            task,
            &open.here,
            &judged_on,
            Time::now(),
        )?;
        context.actor = Some(workspace.actor());
        context.fit = fit;
        context.commits_since = commits_since;
        context.judged_against_handoff = judged_against_handoff;
        if !judged_against_handoff {
            context.files = files;
        }
        for snapshot in &open.elsewhere {
            context.other_lines.push(Handoff::of(objects, snapshot)?);
        }
        context.hidden_lines = open.hidden;
        context.memory = memory.over(context.memory);
        if let Some(cause) = workspace.note("push-failure") {
            context
                .notices
                .push(format!("The last automatic push failed: {cause}"));
        }
        Ok(context)
    }
}

fn scan(checkout: &Checkout, rules: &Rules) -> Result<(TreeState, Vec<ChangedFile>)> {
    let mut scan = Scan::new(checkout)?;
    let changes = scan.changes.iter();
    let files = changes
        .map(|(path, change)| ChangedFile::new(path, change.status()))
        .collect();
    Ok((scan.state_under(rules)?, files))
}

/// 0 if git cannot say, as when this clone lacks the earlier commit.
fn commits_between(checkout: &Checkout, earlier: &TreeState, later: &TreeState) -> Result<usize> {
    let Some((from, to)) = earlier.head.zip(later.head).filter(|(from, to)| from != to) else {
        return Ok(0);
    };
    let count = checkout
        .git()
        .ask(&["rev-list", "--count", &format!("{from}..{to}"), "--"])?;
    Ok(count
        .and_then(|count| count.parse().ok())
        .unwrap_or_default())
}

fn fit_of(
    workspace: &Workspace,
    standing: &Standing,
    first: &Node<Snapshot>,
    work: &Work,
    tree: &TreeState,
) -> Result<Fit> {
    let is_basis = standing
        .basis
        .as_ref()
        .is_some_and(|basis| basis.id == first.id);
    let is_same_line = first.line == standing.line;
    if work.tree.same_as(tree) && (is_same_line || is_basis) {
        return Ok(Fit::Matches);
    }
    let was_here =
        is_basis || (first.checkpoint && is_same_line && first.place == workspace.worktree_id());
    // Work that was here and is gone, as after `git reset --hard`, has to be restored again.
    let is_gone = tree.changes.is_empty() && tree.head == work.tree.head && !work.files.is_empty();
    if was_here && !is_gone {
        return Ok(Fit::MovedOn);
    }
    let git = workspace.checkout.git();
    if is_same_line && work.files.is_empty() && git.is_ancestor(work.head, tree.head)? {
        return Ok(Fit::MovedOn);
    }
    Ok(Fit::NotRestored)
}
