//! What is handed out with one snapshot although it came later: runs on its tree, and comments.

use super::{comments, shared_runs};
use crate::error::Result;
use crate::object::{Comments, Node, Runs, Snapshot, encode_node};
use crate::store::Objects;
use crate::sync::Companion;

/// For a bundle of `snapshot`.
pub fn companions(objects: &Objects, snapshot: &Node<Snapshot>) -> Result<Vec<Companion>> {
    let mut companions = Vec::new();
    let mut runs = shared_runs::shared_on(&objects.get(snapshot.work)?.tree, objects)?;
    let known = objects.get(snapshot.view)?.body.runs;
    runs.retain(|run| !known.contains(&run.event));
    if !runs.is_empty() {
        companions.push(Companion {
            slot_prefix: shared_runs::SLOT_PREFIX,
            node: encode_node(&[], &Runs { runs }),
        });
    }
    let mut comments = comments::leading_up_to(objects, snapshot)?;
    comments.retain(|comment| comment.on == snapshot.id);
    if !comments.is_empty() {
        companions.push(Companion {
            slot_prefix: comments::SLOT_PREFIX,
            node: encode_node(&[], &Comments { comments }),
        });
    }
    Ok(companions)
}
