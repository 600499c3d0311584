//! Which handoffs a line of work shows, and in what order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::finished::Finish;
use crate::clock::{DAY, Time};
use crate::error::Result;
use crate::git::DETACHED;
use crate::journal::{RecordKind, Standing, State};
use crate::object::{Id, Node, Ref, Root, Snapshot, line_of_slot};
use crate::store::Objects;
use crate::workspace::Workspace;

const IDLE: i64 = 14 * DAY;
const OTHER_LINES: usize = 8;

/// The handoffs and checkpoints that nobody has continued or closed, the one to act on first.
pub(crate) struct OpenHandoffs {
    /// Of the current line.
    pub here: Vec<Node<Snapshot>>,
    /// Those of the current line that the default branch has by now.
    pub finished: Vec<Node<Snapshot>>,
    /// The first of each other line.
    pub elsewhere: Vec<Node<Snapshot>>,
    /// Lines that are finished, idle or too many.
    pub hidden: usize,
}

/// A line's open tips and checkpoints, each with its order.
pub(super) type Candidates = Vec<(u64, Id)>;

impl OpenHandoffs {
    pub(crate) fn find(
        workspace: &Workspace,
        state: &State,
        standing: &Standing,
        finish: &Finish,
    ) -> Result<Self> {
        let objects = &state.objects;
        let mut lines = candidates(state.store().root());
        let mut own = Vec::new();
        for line in [&standing.line].into_iter().chain(&standing.former_line) {
            own.extend(load(
                objects,
                &lines.remove(line.as_str()).unwrap_or_default(),
            )?);
        }
        let mut lines: Vec<_> = lines
            .into_values()
            .filter_map(|ids| Some((ids.iter().max()?.0, ids)))
            .collect();
        let mut total = lines.len();
        lines.retain(|(newest, _)| !is_idle(*newest));
        lines.sort_unstable_by(|a, b| b.cmp(a));
        let mut others = Vec::new();
        for (_, ids) in lines.iter().take(2 * OTHER_LINES) {
            others.extend(
                rank(load(objects, ids)?, "", None)
                    .into_iter()
                    .next()
                    .filter(|first| has_work(first)),
            );
        }
        // After a rename or a rebase, this worktree's work goes on under another name.
        let goes_on = |other: &mut Node<Snapshot>| {
            other.line != DETACHED
                && standing
                    .basis
                    .as_ref()
                    .is_some_and(|basis| other.follows(basis))
        };
        let continued: Vec<_> = others.extract_if(.., goes_on).collect();
        total -= continued.len();
        own.extend(continued);

        let mut open = Self {
            here: Vec::new(),
            finished: Vec::new(),
            elsewhere: Vec::new(),
            hidden: 0,
        };
        let ancestors: HashSet<Id> = own
            .iter()
            .chain(&others)
            .flat_map(|one| one.ancestors.clone())
            .collect();
        for one in of_own_line(workspace, standing, own) {
            match finish.is_finished(objects, &one)? {
                true => open.finished.push(one),
                false => open.here.push(one),
            }
        }
        total -= others
            .extract_if(.., |one| ancestors.contains(&one.id))
            .count();
        for one in others {
            if open.elsewhere.len() < OTHER_LINES && !finish.is_finished(objects, &one)? {
                open.elsewhere.push(one);
            }
        }
        open.hidden = total - open.elsewhere.len();
        if standing.line == DETACHED {
            open.take_up_own_commit(workspace, objects, standing)?;
        } else if (finish.default.name.is_empty() || finish.default.name == standing.line)
            && !open.here.iter().any(|one| has_work(one))
        {
            open.take_up_another_line(workspace)?;
        }
        open.put_selected_first(state)?;
        Ok(open)
    }

    /// A fresh clone is on the default branch, and has come for whatever was handed over last.
    fn take_up_another_line(&mut self, workspace: &Workspace) -> Result<()> {
        let mut siblings = Vec::new();
        if self.elsewhere.iter().any(|one| one.checkpoint) {
            siblings = workspace.checkout.other_worktrees()?;
        }
        let is_in_progress = |one: &Node<Snapshot>| {
            one.checkpoint
                && siblings
                    .iter()
                    .any(|sibling| workspace.id_of_worktree(&sibling.root) == one.place)
        };
        if let Some(at) = self.elsewhere.iter().position(|one| !is_in_progress(one)) {
            self.here.insert(0, self.elsewhere.remove(at));
        }
        Ok(())
    }

    /// A checkout that is detached, as in CI, has come for its commit, or for what that merges.
    fn take_up_own_commit(
        &mut self,
        workspace: &Workspace,
        objects: &Objects,
        standing: &Standing,
    ) -> Result<()> {
        let worktree = workspace.worktree_id();
        let has_own = standing.basis.is_some()
            || self
                .here
                .iter()
                .any(|one| one.place == worktree && has_work(one));
        if has_own || self.elsewhere.is_empty() {
            return Ok(());
        }
        for revision in ["HEAD", "HEAD^2"] {
            let Some(commit) = workspace.checkout.git().resolve(revision)? else {
                continue;
            };
            for at in 0..self.elsewhere.len() {
                if objects.get(self.elsewhere[at].work)?.tree.head == Some(commit) {
                    self.here.insert(0, self.elsewhere.remove(at));
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn put_selected_first(&mut self, state: &State) -> Result<()> {
        let selected = state
            .records
            .iter()
            .rev()
            .find_map(|record| match record.kind {
                RecordKind::Selected(id) => Some(id),
                _ => None,
            });
        if let Some(id) = selected {
            self.here.retain(|one| one.id != id);
            self.elsewhere.retain(|one| one.id != id);
            self.finished.retain(|one| one.id != id);
            self.here.splice(0..0, state.objects.find(id)?);
        }
        Ok(())
    }
}

pub(super) fn candidates(root: &Root) -> BTreeMap<&str, Candidates> {
    let mut lines: BTreeMap<&str, Candidates> = BTreeMap::new();
    for (line, tips) in &root.lines {
        let open = tips.iter().filter(|(_, tip)| !tip.closed);
        lines
            .entry(line)
            .or_default()
            .extend(open.map(|(id, tip)| (tip.order, *id)));
    }
    for (name, slot) in root.slots.iter().filter(|(_, slot)| !slot.closed) {
        if let Some((line, id)) = line_of_slot(name).zip(slot.target) {
            lines.entry(line).or_default().push((slot.order, id));
        }
    }
    lines
}

pub(super) fn load(objects: &Objects, candidates: &Candidates) -> Result<Vec<Node<Snapshot>>> {
    candidates
        .iter()
        .map(|(_, id)| objects.get(Ref::new(*id)))
        .collect()
}

pub(super) fn is_idle(order: u64) -> bool {
    Time::now().0.saturating_sub_unsigned(order) > IDLE
}

/// False for the checkpoint of a line on which nothing was ever changed.
pub(super) fn has_work(snapshot: &Snapshot) -> bool {
    !snapshot.checkpoint || snapshot.worked > 0
}

fn of_own_line(
    workspace: &Workspace,
    standing: &Standing,
    mut own: Vec<Node<Snapshot>>,
) -> Vec<Node<Snapshot>> {
    let worktree = workspace.worktree_id();
    let basis = standing.open_basis();
    if let Some(basis) = basis.filter(|basis| {
        basis.line != standing.line
            && own
                .iter()
                .all(|one| one.id != basis.id && !one.follows(basis))
    }) {
        own.push(basis.clone());
    }
    let follows_basis =
        |one: &Node<Snapshot>| basis.is_some_and(|basis| one.id == basis.id || one.follows(basis));
    let last_work = own.iter().map(|one| one.worked).max().unwrap_or(0);
    own.retain(|one| {
        if !one.checkpoint {
            true
        } else if one.place == worktree {
            // A checkpoint from before a restore no longer describes this worktree.
            basis.is_none_or(|basis| one.id == basis.id || one.descends_from(basis.id))
        } else {
            // However old, the last work on this very line is what the user has come for.
            !is_idle(one.order) || (has_work(one) && one.worked == last_work)
        }
    });
    // Detached worktrees share a line in name only.
    let is_ours = |one: &Node<Snapshot>| one.place == worktree || follows_basis(one);
    if standing.line == DETACHED && own.iter().any(is_ours) {
        own.retain(is_ours);
    }
    rank(own, &worktree, basis)
}

/// Newest work first, without those that another continues.
fn rank(
    mut all: Vec<Node<Snapshot>>,
    worktree: &str,
    basis: Option<&Node<Snapshot>>,
) -> Vec<Node<Snapshot>> {
    let continued: HashSet<Id> = all.iter().flat_map(|one| one.ancestors.clone()).collect();
    all.retain(|one| !continued.contains(&one.id));
    // What was handed to this worktree comes before its own automatic checkpoints.
    let is_news = |one: &&Node<Snapshot>| {
        !one.checkpoint
            && one.place != worktree
            && basis.is_none_or(|basis| one.order > basis.order)
    };
    let news = all
        .iter()
        .filter(is_news)
        .map(|one| one.order.saturating_sub(1))
        .max();
    all.sort_by_key(|one| {
        let rank = match (one.checkpoint, one.place == worktree) {
            (false, _) => one.order,
            (true, false) => one.worked,
            (true, true) => one.worked.min(news.unwrap_or(u64::MAX)),
        };
        Reverse((rank, one.place == worktree, one.order, one.id))
    });
    // Idle sessions that add nothing to the first are not worth a reader's time.
    let first = all.first().map(|one| (one.id, one.worked));
    all.retain(|one| {
        !one.checkpoint
            || first.is_some_and(|(id, worked)| {
                one.id == id || (one.worked != worked && one.worked > 0)
            })
    });
    all
}
