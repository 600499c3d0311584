//! Opening the scopes of memory: the project's, this machine's private one, and the personal Nest's.

use std::collections::BTreeMap;

use super::state::{PRIVATE, SHARED};
use super::{Caller, Nest};
use crate::disk::{self, Lock};
use crate::error::Result;
use crate::memory::{Memory, Resident, Setting};
use crate::object::TextId;
use crate::repo::{Checkout, Config, Git, Home};
use crate::store::{NestId, Slug, Store};

#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    Project,
    /// Never leaves this machine.
    Private,
}

impl Nest {
    pub fn memory(&self, scope: Scope) -> Result<Memory<'_>> {
        self.adopt_spools();
        let (store, name, folder) = match scope {
            Scope::Private => (PRIVATE, "private", None),
            Scope::Project => (
                SHARED,
                if self.is_personal() {
                    "global"
                } else {
                    "project"
                },
                Some(self.checkout.root.join(".nests/memory")),
            ),
        };
        // The personal Nest is read-only in a sandbox, and has no spool.
        let desk = self.desk().ok();
        let mut locks = desk
            .iter()
            .map(|desk| Lock::exclusive(&desk.join(format!("{name}.lock"))))
            .collect::<Result<Vec<_>>>()?;
        locks.push(Lock::shared(&self.checkout.state_dir().join("store.lock"))?);
        let setting = Setting {
            scope: name,
            author: self.author(),
            secrets: self.secrets(),
            key: self.machine_key(),
            folder: folder
                .filter(|folder| !folder.is_symlink() && !disk::parent(folder).is_symlink()),
            root: self.checkout.root.clone(),
            warn: Box::new(|warning| self.warn(warning)),
            _locks: locks,
        };
        Memory::open(
            Store::open(self.store_place(store, desk.is_some())?)?.into(),
            setting,
        )
    }

    pub fn is_personal(&self) -> bool {
        self.checkout.root.ends_with("personal")
            && self
                .home
                .path("personal")
                .canonicalize()
                .is_ok_and(|root| root == self.checkout.root)
    }

    /// The personal Nest is an ordinary one, in an empty repository in the user-level folder.
    pub fn personal_checkout(home: &Home) -> Result<Checkout> {
        let folder = home.path("personal");
        if !folder.join(".git/HEAD").exists() {
            disk::create_folder(&folder)?;
            Git::new(&folder).run(&["init", "--quiet", "--template="])?;
        }
        Checkout::find(&folder)
    }

    /// `None` if it has not been used yet, unless `create`.
    pub fn personal(home: &Home, caller: &Caller, create: bool) -> Result<Option<Self>> {
        if !create && !home.path("personal/.git/nests/config.json").exists() {
            return Ok(None);
        }
        let checkout = Self::personal_checkout(home)?;
        if let Some(nest) = Self::find(checkout.clone(), home.clone(), caller.clone())? {
            return Ok(Some(nest));
        }
        let config = Config::new(NestId::generate(), Slug::suggest("personal"));
        Self::create(checkout, home.clone(), caller.clone(), config).map(Some)
    }

    /// What the context loads from all three scopes, and whether the project has memory of its own.
    pub(super) fn resident(&self) -> Result<(bool, Resident)> {
        let project = self.memory(Scope::Project)?;
        let (has_history, mut resident) = (project.has_history(), project.resident()?);
        drop(project);
        if self.checkout.state_dir().join(PRIVATE).exists() || self.is_sandboxed() {
            resident.extend(self.memory(Scope::Private)?.resident()?);
        }
        let personal = || {
            Self::personal(&self.home, &self.caller, false)?
                .map(|nest| nest.memory(Scope::Project)?.resident())
                .transpose()
        };
        match personal() {
            Ok(global) => {
                resident.extend(global.filter(|_| !self.is_personal()).unwrap_or_default())
            }
            Err(error) => self.warn(format!("the personal Nest is left out: {error}")),
        }
        Ok((has_history, resident))
    }

    /// Trouble with memory must not stop a snapshot.
    pub(super) fn resident_for_view(&self) -> BTreeMap<String, TextId> {
        self.memory(Scope::Project)
            .map(|memory| memory.for_view())
            .map_err(|error| self.warn(error))
            .unwrap_or_default()
    }
}
