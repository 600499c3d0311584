//! The changes that only set a harness up for Nests. They travel, but are no part of anyone's task.

use super::restore::{OwnConfig, runs_on_opening};
use super::trees::Trees;
use crate::disk;
use crate::error::Result;
use crate::git::Checkout;
use crate::object::{FileChange, RepoPath};

const MAX_BYTES: u64 = 1 << 20;

/// Those of `files` that hold just what `init` makes of their committed version.
pub(crate) fn set_up_among(
    checkout: &Checkout,
    files: &[FileChange],
    is_own: OwnConfig,
) -> Result<Vec<RepoPath>> {
    let mut trees = Trees::of(checkout)?;
    let mut found = Vec::new();
    for file in files
        .iter()
        .filter(|file| runs_on_opening(&file.path, false))
    {
        let is_small = file
            .disk
            .as_ref()
            .is_some_and(|disk| disk.mode.is_regular() && disk.size() <= MAX_BYTES);
        if !is_small
            || file
                .base
                .as_ref()
                .is_some_and(|base| !base.mode.is_regular())
        {
            continue;
        }
        let old = file
            .base
            .as_ref()
            .map(|base| trees.blob(base.oid))
            .transpose()?;
        let new = disk::read(&file.path.under(&checkout.root))?;
        if new.is_some_and(|new| is_own(&file.path.to_string(), old.as_deref(), &new)) {
            found.push(file.path.clone());
        }
    }
    Ok(found)
}
