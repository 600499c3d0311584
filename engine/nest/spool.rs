//! Working in a sandbox where `.git` is read-only. Writes go to a spool in `.nests/`, in the same
//! formats. Readers see both, and the next process outside the sandbox adopts and signs the spool.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use super::Nest;
use crate::disk::{self, Lock};
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::evidence::{Entry, Journal, Record};
use crate::repo::visible_dir_in;
use crate::store::{Directory, Layered, Place, Store};
use crate::sync::{Scope, Transfer};

impl Nest {
    pub fn is_sandboxed(&self) -> bool {
        let probe = self.checkout.state_dir().join("store.lock");
        File::options()
            .append(true)
            .open(&probe)
            .at(&probe)
            .is_err_and(|error| error.kind() == ErrorKind::ReadOnly)
    }

    fn spool_name(&self) -> String {
        format!("spool-{}", self.config.salt)
    }

    /// The spools between the root and the current folder that hold something.
    pub(super) fn spools(&self) -> Vec<PathBuf> {
        let folders = self
            .checkout
            .cwd
            .ancestors()
            .take_while(|folder| folder.starts_with(&self.checkout.root));
        let in_use = |spool: &PathBuf| {
            spool
                .join("journal")
                .metadata()
                .is_ok_and(|meta| meta.len() > 0)
                || spool.join("store").exists()
        };
        folders
            .map(|folder| folder.join(".nests").join(self.spool_name()))
            .filter(in_use)
            .collect()
    }

    /// The folder that this process may write its journal and locks to.
    pub(super) fn desk(&self) -> Result<PathBuf> {
        if !self.is_sandboxed() {
            return Ok(self.checkout.worktree_state_dir());
        }
        let make = |folder| {
            let spool = visible_dir_in(folder)?.join(self.spool_name());
            disk::create_folder(&spool)?;
            File::options()
                .create(true)
                .append(true)
                .open(spool.join("journal.lock"))
                .at(&spool)
                .map(|_| spool)
        };
        make(&self.checkout.root).or_else(|_| make(&self.checkout.cwd))
    }

    pub(super) fn append(&self, records: &[Record]) -> Result<()> {
        self.adopt_spools();
        Journal::in_folder(&self.desk()?).append(records)
    }

    /// The shared store, or the private one. `writing` makes a spool if one is needed.
    pub(super) fn store_place(&self, name: &str, writing: bool) -> Result<Place> {
        let spool = match self.is_sandboxed() {
            true if writing => Some(self.desk()?),
            true => self.spools().pop(),
            false => None,
        };
        Ok(self.layered(name, spool))
    }

    fn layered(&self, name: &str, spool: Option<PathBuf>) -> Place {
        let folder = self.checkout.state_dir().join(name);
        let place = Place::local(folder.clone());
        let Some(spool) = spool else { return place };
        place.with_backend(Arc::new(Layered {
            lower: Directory::new(folder),
            upper: Directory::new(spool.join("store").join(name)),
        }))
    }

    /// A spool that cannot be adopted now stays where it is, and is still read.
    pub(super) fn adopt_spools(&self) {
        for spool in self.spools().into_iter().filter(|_| !self.is_sandboxed()) {
            if let Err(error) = self.adopt(spool) {
                self.warn(format!(
                    "what was recorded in the sandbox could not be adopted: {error}"
                ));
            }
        }
    }

    fn adopt(&self, spool: PathBuf) -> Result<()> {
        let _no_writer = Lock::exclusive(&spool.join("write.lock"))?;
        let _no_gc = Lock::shared(&self.checkout.state_dir().join("store.lock"))?;
        Journal::in_folder(&spool).rewrite(|records| {
            let also: Vec<_> = records
                .iter()
                .filter_map(|record| {
                    if let Entry::Artifact(id) = record.entry {
                        Some(id)
                    } else {
                        None
                    }
                })
                .collect();
            for name in [super::state::SHARED, super::state::PRIVATE]
                .into_iter()
                .filter(|name| spool.join("store").join(name).exists())
            {
                let (source, target) = (
                    Store::open(self.layered(name, Some(spool.clone())))?,
                    Store::open(self.layered(name, None))?,
                );
                let scope = Scope {
                    signer: self.machine_key(),
                    also: &also,
                    ..Scope::default()
                };
                let mut plan = Transfer::plan_root(&source, source.root().clone(), &target, scope);
                plan.shortfall().map_or(Ok(()), Err)?;
                plan.keep_chunks(|chunk| source.contains(chunk));
                plan.apply(&source, &target, self.now())?;
            }
            if !records.is_empty() {
                Journal::in_folder(&self.checkout.worktree_state_dir()).append(&records)?;
            }
            Ok(Vec::new())
        })?;
        disk::remove_folder(&spool.join("store"))
    }
}
