//! Opening one scope of a Nest's memory, and loading what the context shows of all of them.

use std::collections::BTreeMap;

use super::{Memory, Owner, Resident};
use crate::disk::{self, Lock};
use crate::error::Result;
use crate::journal::{LocalStore, adopt_spools, writable_folder};
use crate::object::TextId;
use crate::workspace::Workspace;

/// One of the two memories of a Nest. The personal Nest's project memory is the global one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Travels with the Nest.
    Project,
    /// Never leaves this machine.
    Private,
}

impl<'a> Memory<'a> {
    pub(crate) fn open(workspace: &'a Workspace, scope: Scope) -> Result<Self> {
        adopt_spools(workspace);
        let root = &workspace.checkout.root;
        let editable = root.join(".nests/memory");
        let is_linked = editable.is_symlink() || disk::parent(&editable).is_symlink();
        let (store, name) = match scope {
            Scope::Private => (LocalStore::Private, "private"),
            Scope::Project if workspace.is_personal() => (LocalStore::Shared, "global"),
            Scope::Project => (LocalStore::Shared, "project"),
        };
        // In a sandbox the personal Nest is read-only and has no spool, but it can still be read.
        let writable = writable_folder(workspace).ok();
        let mut locks = Vec::new();
        if let Some(folder) = &writable {
            locks.push(Lock::exclusive(&folder.join(format!("{name}.lock")))?);
        }
        locks.push(Lock::shared(&workspace.store_lock())?);
        let owner = Owner {
            scope: name,
            author: workspace.author(),
            secrets: workspace.secrets(),
            key: workspace.machine_key(),
            folder: (scope == Scope::Project && !is_linked).then_some(editable),
            root: root.clone(),
            warnings: &workspace.caller.warnings,
            _locks: locks,
        };
        let store = match writable {
            Some(_) => store.open_for_writing(workspace)?,
            None => store.open(workspace)?,
        };
        Self::load(store.into(), owner)
    }
}

/// What the context loads from the project's, the private and the personal memory.
pub(crate) struct LoadedMemory {
    resident: Resident,
    has_project_memory: bool,
}

impl LoadedMemory {
    pub(crate) fn of(workspace: &Workspace) -> Result<Self> {
        let project = Memory::open(workspace, Scope::Project)?;
        let has_project_memory = project.has_history();
        let mut resident = project.resident()?;
        drop(project);
        if LocalStore::Private.folder(workspace).exists() || workspace.is_sandboxed() {
            resident.extend(Memory::open(workspace, Scope::Private)?.resident()?);
        }
        if !workspace.is_personal() {
            match personal_resident(workspace) {
                Ok(personal) => resident.extend(personal),
                Err(error) => workspace.warn(format!("the personal Nest is left out: {error}")),
            }
        }
        Ok(Self {
            resident,
            has_project_memory,
        })
    }

    /// This machine's memory takes the place of a snapshot's, if it has any of the project's.
    pub(crate) fn over(self, mut of_snapshot: Resident) -> Resident {
        if self.has_project_memory {
            return self.resident;
        }
        of_snapshot.extend(self.resident);
        of_snapshot
    }
}

fn personal_resident(workspace: &Workspace) -> Result<Resident> {
    match Workspace::find_personal(&workspace.home, &workspace.caller)? {
        Some(personal) => Memory::open(&personal, Scope::Project)?.resident(),
        None => Ok(Resident::default()),
    }
}

/// The files that a new snapshot's view keeps. Trouble with memory must not stop a snapshot.
pub(crate) fn files_for_view(workspace: &Workspace) -> BTreeMap<String, TextId> {
    match Memory::open(workspace, Scope::Project) {
        Ok(memory) => memory.for_view(),
        Err(error) => {
            workspace.warn(error);
            BTreeMap::new()
        }
    }
}
