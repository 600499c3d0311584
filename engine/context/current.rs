//! The context of this checkout: which handoffs to show, and how the checkout stands to the first.

use std::rc::Rc;

use super::model::{Context, Fit};
use crate::clock::Time;
use crate::error::Result;
use crate::git::{Checkout, DETACHED};
use crate::history::{
    BranchItem, ChangedFile, Finish, Handoff, OpenHandoffs, Overlap, Touched, ViewRuns,
    current_task, find_snapshot, line_view, task_at,
};
use crate::journal::{Standing, State};
use crate::memory::LoadedMemory;
use crate::object::{FileChange, Node, Snapshot, TreeState, Work};
use crate::recall::relevant_memory;
use crate::work::{BranchChanges, Rules, Scan, set_up_among};
use crate::workspace::Workspace;

impl Context {
    /// `here` is what the reader calls this machine.
    pub(crate) fn of_checkout(workspace: &Workspace, at: Option<&str>, here: &str) -> Result<Self> {
        let checkout = &workspace.checkout;
        // Git scans while the store is read.
        let rules = Rules::of(workspace, &[]);
        let (scanned, loaded) = std::thread::scope(|scope| {
            let scanned = scope.spawn(|| scan(checkout, &rules));
            let loaded = LoadedMemory::of(workspace)
                .and_then(|memory| Ok((memory, State::load(workspace)?, Finish::of(workspace)?)));
            (crate::joined(scanned), loaded)
        });
        let (tree, files) = scanned?;
        let (memory, mut state, finish) = loaded?;
        let standing = finish.standing(workspace, &state)?;
        let mut open = OpenHandoffs::find(workspace, &state, &standing, &finish)?;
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
        let mut touched = Touched::default();
        if let Some(first) = open.here.first() {
            let work = objects.get(first.work)?.body;
            fit = Some(fit_of(workspace, &standing, first, &work, &tree)?);
            touched = Touched::of(objects, &work)?;
            commits_since = commits_between(checkout, &work.tree, &tree)?;
            if fit == Some(Fit::NotRestored) || at.is_some() {
                handoff_tree = Some(work.tree);
            }
        }
        let judged_against_handoff = handoff_tree.is_some();
        let head = tree.head;
        let judged_on = Rc::new(handoff_tree.unwrap_or(tree));
        view.add_runs_on(&judged_on, objects, &state.records)?;
        let mut runs = ViewRuns::in_workspace(workspace, objects, &view)?;
        runs.ledger.call_here(here);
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
        let tips = finish.default.tips_for(&standing.line);
        if at.is_none() {
            context.add_finished(&open.finished, &finish.default.name);
            if !files.is_empty() && finish.has_files(objects, head, &tips, &files)? {
                let default = &finish.default.name;
                context.notices.push(format!(
                    "Every uncommitted change here is merged into {default} by now. To \
                     set them aside: git stash -u"
                ));
            }
        }
        if !judged_against_handoff {
            let set_up = workspace
                .caller
                .own_config
                .map(|is_own| set_up_among(checkout, &files, is_own))
                .transpose()?
                .unwrap_or_default();
            touched.0.retain(|_, committed| committed.is_some());
            touched.add_uncommitted(
                files
                    .iter()
                    .map(|file| file.path.clone())
                    .filter(|path| !set_up.contains(path)),
            );
            context.files = files
                .iter()
                .map(|file| ChangedFile::new(&file.path, file.status()))
                .collect();
            let changes = head
                .map(|head| BranchChanges::of(&checkout.git(), head, &tips))
                .transpose()?;
            context.branch = changes
                .flatten()
                .map(|changes| BranchItem::of_changes(changes, workspace.secrets()))
                .unwrap_or_default();
        }
        let line = open
            .here
            .first()
            .map_or(&standing.line, |first| &first.line);
        context.overlaps = Overlap::find(objects, &finish, &touched, line, &open.here)?;
        for snapshot in &open.elsewhere {
            context.other_lines.push(Handoff::of(objects, snapshot)?);
        }
        context.hidden_lines = open.hidden;
        context.memory = memory.over(context.memory);
        if !context.memory.topics.is_empty() {
            context.add_relevant_memory(workspace);
        }
        if let Some(cause) = workspace.note("push-failure") {
            context
                .notices
                .push(format!("The last automatic push failed: {cause}"));
        }
        Ok(context)
    }

    fn add_relevant_memory(&mut self, workspace: &Workspace) {
        let handoff = self
            .handoffs
            .first()
            .and_then(|first| first.message.as_ref().or(first.last_message.as_ref()));
        let task: Vec<&str> = [self.task.first(), self.task.last(), handoff]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect();
        let changed: Vec<_> = self
            .files
            .iter()
            .chain(&self.branch.files)
            .map(|file| &file.path)
            .collect();
        match relevant_memory(workspace, &task, &changed) {
            Ok(entries) => self.memory.relevant = entries,
            Err(error) => workspace.warn(format!("memory was not searched for this task: {error}")),
        }
    }

    fn add_finished(&mut self, finished: &[Node<Snapshot>], default: &str) {
        self.finished = finished.iter().map(|snapshot| snapshot.id).collect();
        if let Some(last) = finished.first() {
            let id = last.id.short();
            self.notices.push(format!(
                "The work of {id} is merged into {default}, and so is finished. What \
                 it was for: nests task --at {id}"
            ));
        }
    }
}

fn scan(checkout: &Checkout, rules: &Rules) -> Result<(TreeState, Vec<FileChange>)> {
    let mut scan = Scan::new(checkout)?;
    Ok((scan.state_under(rules)?, scan.without_content()))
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
    let is_same_line =
        first.line == standing.line || Some(&first.line) == standing.former_line.as_ref();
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
    let is_committed = work.own_files().next().is_none();
    if (is_same_line || standing.line == DETACHED)
        && is_committed
        && git.is_ancestor(work.head, tree.head)?
    {
        return Ok(Fit::MovedOn);
    }
    Ok(Fit::NotRestored)
}
