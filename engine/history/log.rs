//! Walking the snapshots of a store, and finding one by its id.

use std::collections::{BinaryHeap, HashSet};

use crate::error::{ErrorKind, Remedy, Result};
use crate::object::{Id, Node, Ref, Snapshot};
use crate::store::Objects;
use crate::text::some_of;

/// Every snapshot of every line, and the current checkpoints. Newest first, and read as needed.
pub fn log(objects: &Objects) -> impl Iterator<Item = Result<Node<Snapshot>>> {
    let root = objects.store.root();
    let tips = root
        .lines
        .values()
        .flatten()
        .map(|(id, tip)| (tip.order, *id));
    let slots = root
        .slots
        .iter()
        .filter(|(name, _)| name.starts_with("checkpoint/"))
        .filter_map(|(_, slot)| Some((slot.order, slot.target?)));
    let mut next: BinaryHeap<(u64, Id)> = tips.chain(slots).collect();
    let mut seen: HashSet<Id> = next.iter().map(|(_, id)| *id).collect();
    std::iter::from_fn(move || {
        let snapshot = objects.get(Ref::<Snapshot>::new(next.pop()?.1));
        for earlier in snapshot
            .iter()
            .flat_map(|snapshot| predecessors(objects, snapshot))
        {
            if seen.insert(earlier) {
                let lineage = objects.store.lineage(earlier);
                next.push((lineage.map_or(0, |lineage| lineage.order), earlier));
            }
        }
        Some(snapshot)
    })
}

/// The parents that are here. A bundle skips snapshots, and then the nearest ancestor stands in.
fn predecessors(objects: &Objects, snapshot: &Node<Snapshot>) -> Vec<Id> {
    let mut found = snapshot.parents.clone();
    found.retain(|parent| objects.has(*parent));
    if found.len() < snapshot.parents.len() {
        found.extend(snapshot.ancestors.iter().find(|id| objects.has(**id)));
    }
    found
}

/// The one snapshot whose id begins with `prefix`.
pub fn find_snapshot(objects: &Objects, prefix: &str) -> Result<Node<Snapshot>> {
    let prefix = prefix.trim();
    let ids = if prefix.is_empty() {
        Default::default()
    } else {
        objects.store.ids_with_prefix(prefix)
    };
    let mut found: Vec<_> = ids
        .into_iter()
        .filter_map(|id| objects.get(Ref::<Snapshot>::new(id)).ok())
        .take(6)
        .collect();
    if found.len() > 1 {
        let choices = some_of(
            &found
                .iter()
                .map(|snapshot| snapshot.id.short())
                .collect::<Vec<_>>(),
            5,
        );
        return Err(ErrorKind::Ambiguous
            .error(format!("{prefix} could be {choices}"))
            .with_hint("Give more of the id."));
    }
    let missing = || {
        ErrorKind::NotFound
            .error(format!("there is no snapshot {prefix:?}"))
            .with_remedy(Remedy::ListSnapshots)
    };
    found
        .pop()
        .ok_or_else(|| objects.store.damage().cloned().unwrap_or_else(missing))
}
