//! The two stores of a clone, seen through the spool where there is one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::spool::{spools, writable_folder};
use crate::error::Result;
use crate::store::{Directory, Layered, Place, Store};
use crate::workspace::Workspace;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LocalStore {
    /// All that may leave the machine.
    Shared,
    /// Kept checkpoints, undo copies and private memory. Nothing that syncs ever opens it.
    Private,
}

impl LocalStore {
    pub(crate) const BOTH: [Self; 2] = [Self::Shared, Self::Private];

    fn name(self) -> &'static str {
        match self {
            Self::Shared => "store",
            Self::Private => "private",
        }
    }

    pub(crate) fn folder(self, workspace: &Workspace) -> PathBuf {
        workspace.checkout.state_dir().join(self.name())
    }

    pub(super) fn folder_in_spool(self, spool: &Path) -> PathBuf {
        spool.join("store").join(self.name())
    }

    /// Where the store is, with whatever a sandbox has added to it.
    pub(crate) fn place(self, workspace: &Workspace) -> Place {
        if workspace.is_sandboxed()
            && let Some(spool) = spools(workspace).pop()
        {
            return self.with_spool(workspace, &spool);
        }
        Place::local(self.folder(workspace))
    }

    pub(crate) fn open(self, workspace: &Workspace) -> Result<Store> {
        Store::open(self.place(workspace))
    }

    /// Like [`Self::open`], but makes a spool if one is needed.
    pub(crate) fn open_for_writing(self, workspace: &Workspace) -> Result<Store> {
        if workspace.is_sandboxed() {
            return Store::open(self.with_spool(workspace, &writable_folder(workspace)?));
        }
        Store::open(Place::local(self.folder(workspace)))
    }

    pub(super) fn with_spool(self, workspace: &Workspace, spool: &Path) -> Place {
        let folder = self.folder(workspace);
        Place::local(folder.clone()).with_backend(Arc::new(Layered {
            lower: Directory::new(folder),
            upper: Directory::new(self.folder_in_spool(spool)),
        }))
    }
}
