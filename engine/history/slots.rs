//! Slots of the root that each have one writer, so that a join never has to choose between two.

use crate::object::{Kind, Ref, Root};

/// Only those written last are read, so that a fleet of short-lived clones cannot slow every reader.
const MAX_READ: usize = 64;

/// What the slots whose names begin with `prefix` hold, newest first.
pub(super) fn newest<T: Kind>(root: &Root, prefix: &str) -> Vec<Ref<T>> {
    let slots = root
        .slots
        .iter()
        .filter(|(name, _)| name.starts_with(prefix));
    let mut slots: Vec<_> = slots
        .filter_map(|(_, slot)| Some((slot.order, slot.target?)))
        .collect();
    slots.sort_unstable();
    slots
        .into_iter()
        .rev()
        .take(MAX_READ)
        .map(|(_, id)| Ref::new(id))
        .collect()
}
