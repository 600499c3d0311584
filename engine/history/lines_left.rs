//! The lines that a session has left for the current one, in the same worktree.

use crate::error::Result;
use crate::journal::Standing;
use crate::object::{Author, Node, Root, Snapshot, checkpoint_slot};
use crate::store::Objects;
use crate::workspace::Workspace;

/// How many of the worktree's other checkpoints are looked at.
const NEWEST: usize = 8;

/// The checkpoints that the author's session left on other lines, and that of a former name.
pub(super) fn lines_left(
    workspace: &Workspace,
    objects: &Objects,
    standing: &Standing,
    author: &Author,
) -> Result<Vec<Node<Snapshot>>> {
    let prefix = checkpoint_slot(&workspace.worktree_id(), "");
    let mut slots: Vec<_> = objects
        .store
        .root()
        .slots
        .iter()
        .filter(|(name, slot)| {
            !slot.closed
                && name
                    .strip_prefix(&prefix)
                    .is_some_and(|line| line != standing.line)
        })
        .filter_map(|(_, slot)| Some((slot.order, slot.target?)))
        .collect();
    slots.sort_unstable();
    let mut left = Vec::new();
    for (_, id) in slots.into_iter().rev().take(NEWEST) {
        left.extend(objects.find::<Snapshot>(id)?);
    }
    left.retain(|snapshot| {
        let is_own = author.session.is_some() && snapshot.author.session == author.session;
        is_own || Some(&snapshot.line) == standing.former_line.as_ref()
    });
    Ok(left)
}

/// The root, with those of `left` closed whose task has moved here and which hold nothing else.
pub(super) fn without_lines_left(
    objects: &Objects,
    standing: &Standing,
    left: &[Node<Snapshot>],
) -> Result<Root> {
    let mut root = objects.store.root().clone();
    for snapshot in left {
        let is_renamed = Some(&snapshot.line) == standing.former_line.as_ref();
        let is_bare = snapshot.parents.is_empty() && objects.get(snapshot.work)?.on_default;
        if let Some(slot) = root.slots.get_mut(&snapshot.slot()) {
            slot.closed = is_renamed || is_bare;
        }
    }
    Ok(root)
}
