//! Moving what was recorded in a sandbox into the journal and the stores.

use std::path::Path;

use super::file::JournalFile;
use super::record::{Record, RecordKind};
use super::spool::spools;
use super::stores::LocalStore;
use crate::clock::Time;
use crate::disk::{self, Lock};
use crate::error::Result;
use crate::migration::upgrade_clone;
use crate::store::{Place, Store};
use crate::sync::{Scope, Transfer};
use crate::workspace::Workspace;

/// A spool that cannot be adopted now stays where it is, and is still read.
pub(crate) fn adopt_spools(workspace: &Workspace) {
    let spools = spools(workspace);
    if spools.is_empty() || workspace.is_sandboxed() {
        return;
    }
    for spool in spools {
        if let Err(error) = adopt(workspace, &spool) {
            workspace.warn(format!(
                "what was recorded in the sandbox could not be adopted: {error}"
            ));
        }
    }
}

fn adopt(workspace: &Workspace, spool: &Path) -> Result<()> {
    upgrade_clone(workspace)?;
    let _no_writer = Lock::exclusive(&spool.join("write.lock"))?;
    let _no_gc = Lock::shared(&workspace.store_lock())?;
    JournalFile::in_folder(spool).rewrite(|records| {
        for store in LocalStore::BOTH {
            if store.folder_in_spool(spool).exists() {
                adopt_store(workspace, store, spool, &records)?;
            }
        }
        if !records.is_empty() {
            JournalFile::in_folder(&workspace.checkout.worktree_state_dir()).append(&records)?;
        }
        Ok(Vec::new())
    })?;
    disk::remove_folder(&spool.join("store"))
}

fn adopt_store(
    workspace: &Workspace,
    store: LocalStore,
    spool: &Path,
    records: &[Record],
) -> Result<()> {
    // Until a snapshot takes an artifact, only the journal refers to it.
    let mut artifacts = Vec::new();
    for record in records {
        if let RecordKind::Artifact(id) = record.kind {
            artifacts.push(id);
        }
    }
    let source = Store::open(store.with_spool(workspace, spool))?;
    let target = Store::open(Place::local(store.folder(workspace)))?;
    let scope = Scope {
        signer: workspace.machine_key(),
        also: &artifacts,
        ..Scope::default()
    };
    let mut plan = Transfer::plan_root(&source, source.root().clone(), &target, scope);
    if let Some(error) = plan.shortfall() {
        return Err(error);
    }
    plan.keep_chunks(|chunk| source.contains(chunk));
    plan.apply(&source, &target, Time::now())?;
    Ok(())
}
