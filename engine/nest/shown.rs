//! Which handoffs a line of work shows, and in what order.

use std::collections::{BTreeMap, HashSet};

use super::Nest;
use super::state::{Standing, State};
use crate::clock::DAY;
use crate::error::Result;
use crate::evidence::Entry;
use crate::object::{Id, Node, Oid, Ref, Snapshot, line_of_slot};
use crate::repo::DETACHED;
use crate::work::Trees;

const IDLE: i64 = 14 * DAY;
const OTHER_LINES: usize = 8;

/// Handoffs, the one to act on first.
#[derive(Default)]
pub(super) struct Shown {
    pub here: Vec<Node<Snapshot>>,
    pub elsewhere: Vec<Node<Snapshot>>,
    /// Lines that are merged, idle or too many.
    pub hidden: usize,
}

impl Nest {
    pub(super) fn shown(&self, state: &State, standing: &Standing) -> Result<Shown> {
        let (root, place, now) = (state.store().root(), self.place(), self.now());
        let mut open: BTreeMap<&str, Vec<(u64, Id)>> = BTreeMap::new();
        for (line, tips) in &root.lines {
            open.entry(line).or_default().extend(
                tips.iter()
                    .filter(|(_, tip)| !tip.closed)
                    .map(|(id, tip)| (tip.order, *id)),
            );
        }
        for (name, slot) in root.slots.iter().filter(|(_, slot)| !slot.closed) {
            if let Some((line, id)) = line_of_slot(name).zip(slot.target) {
                open.entry(line).or_default().push((slot.order, id));
            }
        }
        let is_idle = |order: u64| now.0.saturating_sub_unsigned(order) > IDLE;
        let load = |ids: &[(u64, Id)]| {
            ids.iter()
                .map(|(_, id)| state.objects.get(Ref::new(*id)))
                .collect::<Result<Vec<Node<Snapshot>>>>()
        };

        let mut shown = Shown::default();
        let mut own = load(&open.remove(standing.line.as_str()).unwrap_or_default())?;
        let basis = standing.basis.as_ref().filter(|_| !standing.basis_closed);
        own.extend(basis.filter(|basis| basis.line != standing.line).cloned());
        // A checkpoint of this worktree from before a restore no longer describes it.
        own.retain(|one| {
            !one.checkpoint
                || one.place != place
                || basis.is_none_or(|basis| one.id == basis.id || one.descends_from(basis.id))
        });
        own.retain(|one| !one.checkpoint || one.place == place || !is_idle(one.order));
        let is_ours = |one: &Node<Snapshot>| {
            one.place == place
                || basis.is_some_and(|basis| one.id == basis.id || one.descends_from(basis.id))
        };
        if standing.line == DETACHED && own.iter().any(is_ours) {
            // Detached worktrees share a line in name only.
            own.retain(is_ours);
        }
        shown.here = rank(own, &place, basis);

        let mut lines: Vec<_> = open
            .into_values()
            .filter_map(|ids| Some((ids.iter().max()?.0, ids)))
            .collect();
        lines.sort_unstable_by(|a, b| b.cmp(a));
        let default = if lines.iter().any(|(order, _)| !is_idle(*order)) {
            self.checkout.default_branch()?
        } else {
            None
        };
        let total = lines.len();
        for (_, ids) in lines
            .into_iter()
            .filter(|(order, _)| !is_idle(*order))
            .take(2 * OTHER_LINES)
        {
            let first = rank(load(&ids)?, "", None)
                .into_iter()
                .next()
                .filter(|first| first.worked > 0 || !first.checkpoint);
            if let Some(first) = first.filter(|_| shown.elsewhere.len() < OTHER_LINES)
                && !self.is_merged(state, &first, default.as_ref())?
            {
                shown.elsewhere.push(first);
            }
        }
        shown.hidden = total - shown.elsewhere.len();

        // A fresh clone is on the default branch, and has come for whatever was handed over last.
        let has_own = shown
            .here
            .iter()
            .any(|one| !one.checkpoint || one.worked > 0);
        let on_default = default
            .as_ref()
            .is_none_or(|(name, _)| *name == standing.line);
        let is_at_work_here =
            |one: &Node<Snapshot>| one.checkpoint && self.is_sibling_worktree(&one.place);
        if let Some(at) = shown
            .elsewhere
            .iter()
            .position(|one| !is_at_work_here(one))
            .filter(|_| !has_own && on_default)
        {
            shown.here.insert(0, shown.elsewhere.remove(at));
        }
        if let Some(id) = state.records.iter().rev().find_map(|record| {
            if let Entry::Selected(id) = record.entry {
                Some(id)
            } else {
                None
            }
        }) {
            shown.here.retain(|one| one.id != id);
            shown.elsewhere.retain(|one| one.id != id);
            shown.here.splice(0..0, state.objects.find(id)?);
        }
        Ok(shown)
    }

    fn is_sibling_worktree(&self, place: &str) -> bool {
        let listing = self
            .checkout
            .git()
            .ask(&["worktree", "list", "--porcelain"])
            .ok()
            .flatten()
            .unwrap_or_default();
        let mut others = listing
            .lines()
            .filter_map(|line| line.strip_prefix("worktree "))
            .map(std::path::Path::new);
        others.any(|root| root != self.checkout.root && self.place_of(root) == place)
    }

    fn is_merged(
        &self,
        state: &State,
        snapshot: &Snapshot,
        default: Option<&(String, Vec<Oid>)>,
    ) -> Result<bool> {
        let Some((_, tips)) = default.filter(|(name, _)| *name != snapshot.line) else {
            return Ok(false);
        };
        let (work, git) = (state.objects.get(snapshot.work)?, self.checkout.git());
        if work.files.is_empty() && work.on_default {
            return Ok(false);
        }
        let mut trees = Trees::new(&git)?;
        'tips: for tip in tips {
            for file in &work.files {
                if trees.file(Some(*tip), &file.path)?
                    != file.disk.as_ref().map(|version| version.entry())
                {
                    continue 'tips;
                }
            }
            if git.is_ancestor(work.head, Some(*tip))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Newest work first, without those that another continues.
fn rank(
    mut all: Vec<Node<Snapshot>>,
    place: &str,
    basis: Option<&Node<Snapshot>>,
) -> Vec<Node<Snapshot>> {
    let continued: HashSet<Id> = all.iter().flat_map(|one| one.ancestors.clone()).collect();
    all.retain(|one| !continued.contains(&one.id));
    // What was handed to this worktree comes before its own automatic checkpoints.
    let is_news = |one: &&Node<Snapshot>| {
        !one.checkpoint && one.place != place && basis.is_none_or(|basis| one.order > basis.order)
    };
    let news = all
        .iter()
        .filter(is_news)
        .map(|one| one.order.saturating_sub(1))
        .max();
    all.sort_by_key(|one| {
        let rank = match (one.checkpoint, one.place == place) {
            (false, _) => one.order,
            (true, false) => one.worked,
            (true, true) => one.worked.min(news.unwrap_or(u64::MAX)),
        };
        std::cmp::Reverse((rank, one.place == place, one.order, one.id))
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
