//! A worktree's list of checkpoints: a chain of small entries, newest first. Thinning writes a new
//! chain, so a checkpoint keeps its id, and reading the newest few costs the same however many there are.

use serde::{Deserialize, Serialize};

use super::stored::Checkpoint;
use crate::clock::Time;
use crate::error::Result;
use crate::object::{Id, Kind, Node, Ref, Root};
use crate::store::{Draft, Objects};
use crate::workspace::Workspace;

const SLOTS: &str = "kept/";

/// Its parent is the entry before.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Listed {
    pub checkpoint: Ref<Checkpoint>,
    pub time: Time,
    /// A hash of the scan that it was made from. An equal scan has nothing to add.
    pub scan: Id,
    /// The shared checkpoints of the same files. Their ids still name it once they are replaced.
    pub snapshots: Vec<Id>,
    /// When much of its work was found to be gone.
    pub loss: Option<Time>,
}

impl Kind for Listed {
    const NAME: &'static str = "kept-entry";
}

pub(super) struct List {
    /// Git's name for the worktree, which stays when the folder is moved.
    pub worktree: String,
}

pub(crate) fn is_list_slot(slot: &str) -> bool {
    slot.starts_with(SLOTS)
}

impl List {
    pub(super) fn of(workspace: &Workspace) -> Self {
        Self {
            worktree: workspace.checkout.worktree_name(),
        }
    }

    /// Those of every worktree, also of ones that were removed.
    pub(super) fn all(root: &Root) -> Vec<Self> {
        let names = root
            .slots
            .keys()
            .filter_map(|slot| slot.strip_prefix(SLOTS));
        names
            .map(|name| Self {
                worktree: name.into(),
            })
            .collect()
    }

    fn slot(&self) -> String {
        format!("{SLOTS}{}", self.worktree)
    }

    /// Newest first, and read as needed.
    pub(super) fn entries<'a>(
        &self,
        objects: &'a Objects,
    ) -> impl Iterator<Item = Result<Node<Listed>>> + use<'a> {
        let slot = objects.store.root().slots.get(&self.slot());
        let mut next = slot.and_then(|slot| slot.target);
        std::iter::from_fn(move || {
            let entry = objects.get(Ref::<Listed>::new(next.take()?));
            if let Ok(entry) = &entry {
                next = entry.parents.first().copied();
            }
            Some(entry)
        })
    }

    pub(super) fn checkpoints<'a>(
        &self,
        objects: &'a Objects,
    ) -> impl Iterator<Item = Result<Node<Checkpoint>>> + use<'a> {
        self.entries(objects)
            .map(|entry| objects.get(entry?.checkpoint))
    }

    /// Makes the list `entries`, oldest first, after the entry `last`. Returns the newest entry.
    pub(super) fn write(
        &self,
        draft: &mut Draft,
        root: &mut Root,
        mut last: Option<Id>,
        entries: impl IntoIterator<Item = Listed>,
    ) -> Option<Id> {
        for entry in entries {
            last = Some(draft.node(last.as_slice(), &entry).id());
        }
        root.set_slot(&self.slot(), last, 0);
        last
    }
}

/// The checkpoints of any worktree whose ids begin with `prefix`. With `by_snapshot`, also those that
/// hold the files of a shared checkpoint whose id does.
pub(crate) fn find_kept(
    private: &Objects,
    prefix: &str,
    by_snapshot: bool,
) -> Result<Vec<Node<Checkpoint>>> {
    let mut found = Vec::new();
    // The index answers most questions without a walk.
    if prefix.is_empty() || (!by_snapshot && private.store.ids_with_prefix(prefix).is_empty()) {
        return Ok(found);
    }
    for list in List::all(private.store.root()) {
        for entry in list.entries(private) {
            let entry = entry?;
            let is_named = entry.checkpoint.id().starts_with(prefix)
                || (by_snapshot && entry.snapshots.iter().any(|id| id.starts_with(prefix)));
            if is_named {
                found.push(private.get(entry.checkpoint)?);
            }
        }
    }
    Ok(found)
}
