//! Telling a copy of a clone from the clone itself. Machines made from one image have the same salt at
//! the same path, and would otherwise replace each other's checkpoints.

use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::cache;
use crate::object::{Id, to_cbor};

/// `None` in the clone where this was first asked. A copy gets an id of its own.
pub(super) fn copy_id(state_dir: &Path) -> Option<Id> {
    let created = state_dir.metadata().and_then(|meta| meta.created()).ok();
    let created = created.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    // A disk image keeps the time, and its machines each make this anew.
    let machine = std::fs::read_to_string("/etc/machine-id").ok();
    let here = Id::of(&to_cbor(&(created, machine)));
    let file = state_dir.join("original");
    match cache::read::<Id>(&file) {
        Some(original) => Some(here).filter(|here| *here != original),
        None => {
            cache::write(&file, &here);
            None
        }
    }
}
