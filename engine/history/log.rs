//! Walking the snapshots of a store, and finding one by its id.

use std::collections::{BTreeSet, BinaryHeap, HashSet};

use crate::error::{ErrorKind, Remedy, Result};
use crate::object::{Id, Kind, Node, Ref, Snapshot, line_of_slot};
use crate::store::Objects;
use crate::text::some_of;

/// Every snapshot of every line, and the current checkpoints. Newest first, and read as needed.
pub fn log(objects: &Objects) -> impl Iterator<Item = Result<Node<Snapshot>>> {
    log_of_lines(objects, |_| true)
}

/// The same, of some lines and all that they go on from.
pub(super) fn log_of_lines(
    objects: &Objects,
    is_wanted: impl Fn(&str) -> bool,
) -> impl Iterator<Item = Result<Node<Snapshot>>> {
    let root = objects.store.root();
    let tips = root
        .lines
        .iter()
        .filter(|(line, _)| is_wanted(line))
        .flat_map(|(_, tips)| tips)
        .map(|(id, tip)| (tip.order, *id));
    let slots = root
        .slots
        .iter()
        .filter(|(name, _)| line_of_slot(name).is_some_and(&is_wanted))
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
    only_match(
        objects,
        objects.store.ids_with_prefix(prefix),
        prefix,
        Remedy::ListSnapshots,
    )
}

/// The one object of its kind among `ids`, which all begin with `prefix`.
pub(super) fn only_match<T: Kind>(
    objects: &Objects,
    mut ids: BTreeSet<Id>,
    prefix: &str,
    remedy: Remedy,
) -> Result<Node<T>> {
    if prefix.is_empty() {
        ids.clear();
    }
    let of_kind = ids
        .into_iter()
        .filter_map(|id| objects.get(Ref::<T>::new(id)).ok());
    let mut found: Vec<_> = of_kind.take(6).collect();
    if found.len() > 1 {
        let choices: Vec<_> = found.iter().map(|one| one.id.short()).collect();
        let error =
            ErrorKind::Ambiguous.error(format!("{prefix} could be {}", some_of(&choices, 5)));
        return Err(error.with_hint("Give more of the id."));
    }
    match (found.pop(), objects.store.damage()) {
        (Some(only), _) => Ok(only),
        (None, Some(damage)) => Err(damage.clone()),
        (None, None) => Err(ErrorKind::NotFound
            .error(format!("there is no {} {prefix:?}", T::NAME))
            .with_remedy(remedy)),
    }
}
