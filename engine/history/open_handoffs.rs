//! Which handoffs a line of work shows, and in what order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::clock::{DAY, Time};
use crate::error::Result;
use crate::git::DETACHED;
use crate::journal::{RecordKind, Standing, State};
use crate::object::{Id, Node, Oid, Ref, Root, Snapshot, Work, line_of_slot};
use crate::store::Objects;
use crate::work::Trees;
use crate::workspace::Workspace;

const IDLE: i64 = 14 * DAY;
const OTHER_LINES: usize = 8;

/// The handoffs and checkpoints that nobody has continued or closed, the one to act on first.
pub(crate) struct OpenHandoffs {
    /// Of the current line.
    pub here: Vec<Node<Snapshot>>,
    /// The first of each other line.
    pub elsewhere: Vec<Node<Snapshot>>,
    /// Lines that are merged, idle or too many.
    pub hidden: usize,
}

/// A line's open tips and checkpoints, each with its order.
type Candidates = Vec<(u64, Id)>;

impl OpenHandoffs {
    pub(crate) fn find(workspace: &Workspace, state: &State, standing: &Standing) -> Result<Self> {
        let objects = &state.objects;
        let mut lines = candidates(state.store().root());
        let own = lines.remove(standing.line.as_str()).unwrap_or_default();
        let here = of_own_line(workspace, standing, load(objects, &own)?);

        let mut lines: Vec<_> = lines
            .into_values()
            .filter_map(|ids| Some((ids.iter().max()?.0, ids)))
            .collect();
        let total = lines.len();
        lines.retain(|(newest, _)| !is_idle(*newest));
        lines.sort_unstable_by(|a, b| b.cmp(a));
        let default = if lines.is_empty() {
            None
        } else {
            workspace.checkout.default_branch()?
        };
        let mut elsewhere = Vec::new();
        for (_, ids) in lines.iter().take(2 * OTHER_LINES) {
            if elsewhere.len() < OTHER_LINES
                && let Some(first) = rank(load(objects, ids)?, "", None).into_iter().next()
                && has_work(&first)
                && !is_merged(workspace, objects, &first, default.as_ref())?
            {
                elsewhere.push(first);
            }
        }
        let mut open = Self {
            here,
            hidden: total - elsewhere.len(),
            elsewhere,
        };
        // A fresh clone is on the default branch, and has come for whatever was handed over last.
        let on_default = default.is_none_or(|(name, _)| name == standing.line);
        if on_default && !open.here.iter().any(|one| has_work(one)) {
            open.take_up_another_line(workspace);
        }
        open.put_selected_first(state)?;
        Ok(open)
    }

    fn take_up_another_line(&mut self, workspace: &Workspace) {
        let is_in_progress =
            |one: &Node<Snapshot>| one.checkpoint && is_sibling_worktree(workspace, &one.place);
        if let Some(at) = self.elsewhere.iter().position(|one| !is_in_progress(one)) {
            self.here.insert(0, self.elsewhere.remove(at));
        }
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
            self.here.splice(0..0, state.objects.find(id)?);
        }
        Ok(())
    }
}

fn candidates(root: &Root) -> BTreeMap<&str, Candidates> {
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

fn load(objects: &Objects, candidates: &Candidates) -> Result<Vec<Node<Snapshot>>> {
    candidates
        .iter()
        .map(|(_, id)| objects.get(Ref::new(*id)))
        .collect()
}

fn is_idle(order: u64) -> bool {
    Time::now().0.saturating_sub_unsigned(order) > IDLE
}

/// False for the checkpoint of a line on which nothing was ever changed.
fn has_work(snapshot: &Snapshot) -> bool {
    !snapshot.checkpoint || snapshot.worked > 0
}

fn of_own_line(
    workspace: &Workspace,
    standing: &Standing,
    mut own: Vec<Node<Snapshot>>,
) -> Vec<Node<Snapshot>> {
    let worktree = workspace.worktree_id();
    let basis = standing.open_basis();
    if let Some(basis) = basis.filter(|basis| basis.line != standing.line) {
        own.push(basis.clone());
    }
    let follows_basis = |one: &Node<Snapshot>| {
        basis.is_some_and(|basis| one.id == basis.id || one.descends_from(basis.id))
    };
    let last_work = own.iter().map(|one| one.worked).max().unwrap_or(0);
    own.retain(|one| {
        if !one.checkpoint {
            true
        } else if one.place == worktree {
            // A checkpoint from before a restore no longer describes this worktree.
            basis.is_none() || follows_basis(one)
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

fn is_sibling_worktree(workspace: &Workspace, worktree: &str) -> bool {
    let checkout = &workspace.checkout;
    let listing = checkout.git().ask(&["worktree", "list", "--porcelain"]);
    let listing = listing.ok().flatten().unwrap_or_default();
    listing
        .lines()
        .filter_map(|line| line.strip_prefix("worktree "))
        .map(Path::new)
        .any(|root| root != checkout.root && workspace.id_of_worktree(root) == worktree)
}

/// `default` is the default branch's name and tips.
fn is_merged(
    workspace: &Workspace,
    objects: &Objects,
    snapshot: &Snapshot,
    default: Option<&(String, Vec<Oid>)>,
) -> Result<bool> {
    let Some((_, tips)) = default.filter(|(name, _)| *name != snapshot.line) else {
        return Ok(false);
    };
    let work = objects.get(snapshot.work)?;
    if work.files.is_empty() && work.on_default {
        return Ok(false);
    }
    let git = workspace.checkout.git();
    let mut trees = Trees::new(&git)?;
    for tip in tips {
        if has_files(&mut trees, *tip, &work)? && git.is_ancestor(work.head, Some(*tip))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether `commit` has each of the work's files as the work has it.
fn has_files(trees: &mut Trees, commit: Oid, work: &Work) -> Result<bool> {
    for file in &work.files {
        if trees.file(Some(commit), &file.path)?
            != file.disk.as_ref().map(|version| version.entry())
        {
            return Ok(false);
        }
    }
    Ok(true)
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
