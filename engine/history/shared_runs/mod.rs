//! Runs that travel beside the snapshots, so that one counts wherever its tree is, on any branch.
//!
//! Each worktree has a slot of the root for its newest runs.

#[cfg(all(test, unix))]
mod tests;

use std::collections::{HashMap, HashSet};

use super::slots;
use super::view::load_ledger;
use crate::clock::Time;
use crate::error::Result;
use crate::journal::{Record, State};
use crate::object::{Event, Id, Oid, Ref, Root, RunOnTrees, Runs, TreeState, View};
use crate::store::{Objects, Writer};
use crate::workspace::Workspace;

pub(super) const SLOT_PREFIX: &str = "runs/";
impl View {
    /// Adds the runs on `tree` that other lines, worktrees and machines made. `records` are the journal's.
    pub(crate) fn add_runs_on(
        &mut self,
        tree: &TreeState,
        objects: &Objects,
        records: &[Record],
    ) -> Result<()> {
        let known: HashSet<Id> = self.runs.iter().map(Ref::id).collect();
        let unseen = records
            .iter()
            .filter_map(Record::event)
            .filter(|event| !known.contains(&event.id()));
        let mut runs = with_trees(objects, unseen)?;
        runs.extend(all(objects)?);
        self.add_those_on(tree, &runs);
        Ok(())
    }

    pub(super) fn add_those_on(&mut self, tree: &TreeState, runs: &[RunOnTrees]) {
        let mut known: HashSet<Id> = self.runs.iter().map(Ref::id).collect();
        for run in runs {
            if run.trees.contains(&tree.digest) && known.insert(run.event.id()) {
                self.runs.push(run.event);
            }
        }
    }
}

/// The runs that the slots hold.
pub(super) fn all(objects: &Objects) -> Result<Vec<RunOnTrees>> {
    let mut runs = Vec::new();
    for slot in slots::newest::<Runs>(objects.store.root(), SLOT_PREFIX) {
        runs.append(&mut objects.get(slot)?.body.runs);
    }
    Ok(runs)
}

/// Those of them that ran on `tree`.
pub(super) fn shared_on(tree: &TreeState, objects: &Objects) -> Result<Vec<RunOnTrees>> {
    let mut runs = all(objects)?;
    runs.retain(|run| run.trees.contains(&tree.digest));
    Ok(runs)
}

/// Those of `events` that are runs on a known tree.
fn with_trees(
    objects: &Objects,
    events: impl Iterator<Item = Ref<Event>>,
) -> Result<Vec<RunOnTrees>> {
    let mut digests: HashMap<Id, Oid> = HashMap::new();
    let mut runs = Vec::new();
    for event in events {
        let Some(command) = objects
            .get(event)?
            .body
            .command
            .filter(|command| command.findings.is_some())
        else {
            continue;
        };
        let mut trees = Vec::new();
        for tree in [command.before, command.after].into_iter().flatten() {
            let digest = match digests.get(&tree.id()) {
                Some(digest) => *digest,
                None => objects.get(tree)?.digest,
            };
            digests.insert(tree.id(), digest);
            trees.push(digest);
        }
        trees.dedup();
        if !trees.is_empty() {
            runs.push(RunOnTrees { event, trees });
        }
    }
    Ok(runs)
}

/// Adds the runs among `records` to this worktree's slot in `root`, and writes what that needs. Returns
/// whether the slot changed.
pub(super) fn update_slot(
    workspace: &Workspace,
    objects: &mut Objects,
    records: &[Record],
    root: &mut Root,
    writer: &mut Writer,
) -> Result<bool> {
    let new = with_trees(objects, records.iter().filter_map(Record::event))?;
    if new.is_empty() {
        return Ok(false);
    }
    let name = format!("{SLOT_PREFIX}{}", workspace.worktree_id());
    let old = match root.slots.get(&name).and_then(|slot| slot.target) {
        Some(id) => objects.get(Ref::<Runs>::new(id))?.body.runs,
        None => Vec::new(),
    };
    let events: Vec<_> = old.iter().chain(&new).map(|run| run.event).collect();
    let ledger = load_ledger(objects, &events, None)?;
    let Some(newest_tree) = ledger.runs().rev().find_map(|seen| seen.tree()) else {
        return Ok(false);
    };
    let by_event: HashMap<Id, &RunOnTrees> = old
        .iter()
        .chain(&new)
        .map(|run| (run.event.id(), run))
        .collect();
    let runs: Vec<_> = ledger
        .worth_keeping(newest_tree)
        .iter()
        .map(|id| by_event[id].clone())
        .collect();
    if runs == old {
        return Ok(false);
    }
    let id = objects.draft.node(&[], &Runs { runs }).id();
    writer.add_draft(&objects.draft, id, workspace.machine_key())?;
    root.set_slot(&name, Some(id), Time::now().0.unsigned_abs());
    Ok(true)
}

/// Puts the journal's runs in the shared store, where sync finds them. No snapshot is taken.
pub(super) fn publish(workspace: &Workspace) -> Result<()> {
    let mut state = State::load_for_writing(workspace)?;
    let store = state.store().clone();
    let mut root = store.root().clone();
    let mut writer = Writer::new(&store, Time::now())?;
    if update_slot(
        workspace,
        &mut state.objects,
        &state.records,
        &mut root,
        &mut writer,
    )? {
        writer.commit(root)?;
    }
    Ok(())
}

/// The events of each slot that is read.
pub(super) fn events(objects: &Objects) -> Result<Vec<Vec<Ref<Event>>>> {
    let mut events = Vec::new();
    for slot in slots::newest::<Runs>(objects.store.root(), SLOT_PREFIX) {
        events.push(
            objects
                .get(slot)?
                .runs
                .iter()
                .map(|run| run.event)
                .collect(),
        );
    }
    Ok(events)
}
