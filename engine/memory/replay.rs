//! What memory holds after several tips: the newest, with the changes that it lacks applied in order.
//! No merge base is needed, so the cost is that of those changes, however the merges have crossed.

use std::collections::{BinaryHeap, HashMap};

use super::merge::merge_files;
use super::stored::{Files, files_after};
use crate::error::Result;
use crate::object::{Id, MemoryChange, Node};
use crate::store::Objects;

/// The action of a change that says nothing which its parents did not.
pub(super) const MERGE: &str = "merge";
/// How deep changes that are both a merge and a write may nest. Beyond it, their newest parent stands in.
const MAX_DEPTH: usize = 3;

/// The files after all of `tips`. Every machine computes the same texts.
pub(super) fn merged(objects: &mut Objects, tips: &[Id]) -> Result<Files> {
    replay(objects, tips, 0)
}

/// The one of `tips` that the others are applied to.
pub(super) fn newest(objects: &Objects, tips: &[Id]) -> Option<Id> {
    match tips {
        [only] => Some(*only),
        _ => tips
            .iter()
            .copied()
            .max_by_key(|id| (objects.store.lineage(*id).map(|lineage| lineage.order), *id)),
    }
}

fn replay(objects: &mut Objects, tips: &[Id], depth: usize) -> Result<Files> {
    let Some(start) = newest(objects, tips) else {
        return Ok(Files::new());
    };
    let mut files = files_after(objects, start)?;
    if tips.len() == 1 || depth > MAX_DEPTH {
        return Ok(files);
    }
    for (parents, last) in runs(lacking(objects, start, tips)?) {
        let before = replay(objects, &parents, depth + 1)?;
        let after = files_after(objects, last)?;
        files = merge_files(objects, &before, &files, &after)?;
    }
    Ok(files)
}

/// The changes that `tips` have and `start` has not, oldest first.
fn lacking(objects: &Objects, start: Id, tips: &[Id]) -> Result<Vec<Node<MemoryChange>>> {
    let mut is_known: HashMap<Id, bool> = HashMap::new();
    let mut waiting = HashMap::new();
    let mut next = BinaryHeap::new();
    let mut reached: Vec<_> = tips.iter().map(|id| (*id, *id == start)).collect();
    let mut lacking = Vec::new();
    loop {
        for (id, known) in reached.drain(..) {
            if !is_known.contains_key(&id)
                && let Some(change) = objects.find::<MemoryChange>(id)?
            {
                next.push((change.order, id));
                waiting.insert(id, change);
            }
            *is_known.entry(id).or_default() |= known;
        }
        if next.iter().all(|(_, id)| is_known[id]) {
            lacking.reverse();
            return Ok(lacking);
        }
        if let Some(change) = next.pop().and_then(|(_, id)| waiting.remove(&id)) {
            reached.extend(
                change
                    .parents
                    .iter()
                    .map(|parent| (*parent, is_known[&change.id])),
            );
            lacking.extend((!is_known[&change.id]).then_some(change));
        }
    }
}

/// Each unbroken run of writes as the parents of its first and the id of its last, so that an entry
/// which was edited twice conflicts once.
fn runs(changes: Vec<Node<MemoryChange>>) -> Vec<(Vec<Id>, Id)> {
    let mut children: HashMap<Id, usize> = HashMap::new();
    for parent in changes.iter().flat_map(|change| &change.parents) {
        *children.entry(*parent).or_default() += 1;
    }
    let mut runs: Vec<(Vec<Id>, Id)> = Vec::new();
    let mut ending_in: HashMap<Id, usize> = HashMap::new();
    for change in changes.into_iter().filter(|change| change.action != MERGE) {
        let continued = match change.parents[..] {
            [parent] if children[&parent] == 1 => ending_in.remove(&parent),
            _ => None,
        };
        let at = continued.unwrap_or(runs.len());
        ending_in.insert(change.id, at);
        match runs.get_mut(at) {
            Some((_, last)) => *last = change.id,
            None => runs.push((change.parents, change.id)),
        }
    }
    runs
}
