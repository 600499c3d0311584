//! Working in a sandbox where `.git` is read-only. Writes go to a spool in `.nests/`, in the same
//! formats. Readers see both, and the next process outside the sandbox adopts and signs the spool.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::error::{AtPath as _, Result};
use crate::git::visible_dir_in;
use crate::workspace::Workspace;

/// Holds the clone's salt, so that a repository cannot plant a spool.
fn spool_name(workspace: &Workspace) -> String {
    format!("spool-{}", workspace.config().salt)
}

/// The spools that hold something, from the current folder up to the root.
pub(super) fn spools(workspace: &Workspace) -> Vec<PathBuf> {
    let checkout = &workspace.checkout;
    checkout
        .cwd
        .ancestors()
        .take_while(|folder| folder.starts_with(&checkout.root))
        .map(|folder| folder.join(".nests").join(spool_name(workspace)))
        .filter(|spool| is_in_use(spool))
        .collect()
}

fn is_in_use(spool: &Path) -> bool {
    spool
        .join("journal")
        .metadata()
        .is_ok_and(|meta| meta.len() > 0)
        || spool.join("store").exists()
}

/// Whether a sandbox has added to a store, anywhere in this worktree, and that is not adopted yet.
pub(crate) fn has_spooled_store(workspace: &Workspace) -> Result<bool> {
    let stores = format!(":(glob)**/.nests/{}/store/**", spool_name(workspace));
    let listing = workspace
        .checkout
        .git()
        .run(&["ls-files", "--others", "--", &stores])?;
    Ok(!listing.is_empty())
}

/// The folder that this process may write its journal and locks to.
pub(crate) fn writable_folder(workspace: &Workspace) -> Result<PathBuf> {
    let checkout = &workspace.checkout;
    if !workspace.is_sandboxed() {
        return Ok(checkout.worktree_state_dir());
    }
    // A sandbox that was started in a subfolder may write only there.
    make_spool(workspace, &checkout.root).or_else(|_| make_spool(workspace, &checkout.cwd))
}

fn make_spool(workspace: &Workspace, folder: &Path) -> Result<PathBuf> {
    let spool = visible_dir_in(folder)?.join(spool_name(workspace));
    disk::create_folder(&spool)?;
    File::options()
        .create(true)
        .append(true)
        .open(spool.join("journal.lock"))
        .at(&spool)?;
    Ok(spool)
}
