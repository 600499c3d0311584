//! Handing work over, answering it and closing it. Each starts the automatic push.

use nests_engine::history::{Closed, CommentItem, SnapshotOptions, Taken};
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

/// Answers a snapshot, by default the one that the context shows first.
pub fn comment(nest: &Nest, on: Option<&str>, text: &str) -> Result<CommentItem> {
    let comment = nest.history().comment(on, text)?;
    auto_push::start(nest);
    Ok(comment)
}
