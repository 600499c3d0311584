//! Handing work over, and closing it. Each starts the automatic push.

use nests_engine::history::{Closed, SnapshotOptions, Taken};
use nests_engine::{Nest, Result};

use crate::auto_push;

/// Stores the work as it is, with `message` as its handoff.
pub fn snapshot(nest: &Nest, message: &str, options: &SnapshotOptions) -> Result<Taken> {
    let taken = nest.snapshots().hand_off(message, options)?;
    auto_push::start(nest);
    Ok(taken)
}

/// Closes a branch's handoffs, by default the current branch's.
pub fn done(nest: &Nest, branch: Option<&str>) -> Result<Closed> {
    let closed = nest.snapshots().close(branch)?;
    auto_push::start(nest);
    Ok(closed)
}
