//! What can be restored: a snapshot, or a checkpoint that this machine keeps.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::journal::State;
use crate::object::{Id, Node, RepoPath, Snapshot, Work};
use crate::workspace::Workspace;

/// A snapshot or a kept checkpoint.
pub struct Source(pub(super) Origin);

pub(super) enum Origin {
    Snapshot(Box<Node<Snapshot>>),
    Kept(Box<Kept>),
}

/// A kept checkpoint. It was made on this machine, so none of its files is held back.
pub(crate) struct Kept {
    pub id: Id,
    pub work: Work,
    pub permissions: BTreeMap<RepoPath, u32>,
    /// Some of the files and folders that git ignored then.
    pub ignored: Vec<RepoPath>,
}

impl From<&Node<Snapshot>> for Source {
    fn from(snapshot: &Node<Snapshot>) -> Self {
        Self(Origin::Snapshot(Box::new(snapshot.clone())))
    }
}

impl From<Kept> for Source {
    fn from(kept: Kept) -> Self {
        Self(Origin::Kept(Box::new(kept)))
    }
}

impl Source {
    /// The id of the snapshot or checkpoint.
    pub fn id(&self) -> Id {
        match &self.0 {
            Origin::Snapshot(snapshot) => snapshot.id,
            Origin::Kept(kept) => kept.id,
        }
    }

    /// Afterwards `state` can read all that the work refers to.
    pub(super) fn work(&self, workspace: &Workspace, state: &mut State) -> Result<Work> {
        match &self.0 {
            Origin::Snapshot(snapshot) => Ok(state.objects.get(snapshot.work)?.body),
            Origin::Kept(kept) => state.see_private(workspace).map(|()| kept.work.clone()),
        }
    }
}
