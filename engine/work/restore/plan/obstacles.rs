//! What stands on disk in the way of a restore.

use super::unholdable::DiskNames;
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use crate::disk;
use crate::error::{AtPath as _, Result};
use crate::object::{Mode, RepoPath};
use crate::work::restore::apply::Steps;
use crate::work::scan::Scan;

/// Paths where writing would destroy something that git does not report, such as an ignored
/// file, or would pass through a symlink. An `exact` restore saves such a file and replaces it.
pub(super) fn obstacles(scan: &mut Scan, steps: &Steps, exact: bool) -> Result<Vec<RepoPath>> {
    let root = scan.checkout.root.clone();
    let names = DiskNames::of(&root);
    let key = |path: &RepoPath| names.key(path);
    let deleted: BTreeSet<_> = steps
        .disk
        .iter()
        .filter(|(_, new)| new.is_none())
        .map(|(path, _)| key(path))
        .collect();
    let mut found = Vec::new();
    let written: HashSet<_> = steps
        .disk
        .iter()
        .filter(|(_, new)| new.is_some())
        .map(|(path, _)| key(path))
        .collect();
    for (path, new) in &steps.disk {
        let Some(new) = new else { continue };
        let look = |path: &RepoPath| {
            disk::optional(fs::symlink_metadata(path.under(&root))).at(path.under(&root))
        };
        let mut cleared = false;
        for folder in path.folders() {
            let blocks = !cleared && look(&folder)?.is_some_and(|meta| !meta.is_dir());
            cleared |= blocks;
            if written.contains(&key(&folder)) || (blocks && !deleted.contains(&key(&folder))) {
                found.push(folder);
            }
        }
        let in_the_way = match look(path)?.filter(|_| !cleared) {
            None => false,
            Some(meta) if meta.is_dir() => {
                new.version.mode != Mode::Submodule
                    && keeps_a_file(&root, path, |file| deleted.contains(&key(file)))
            }
            Some(_) if exact => false,
            Some(meta) => {
                let is_same = meta.is_file()
                    && scan
                        .algorithm
                        .hash_file(&path.under(&root), meta.len())
                        .is_ok_and(|hashed| hashed.oid == new.version.oid);
                scan.on_disk(path)?.is_none()
                    && !deleted.contains(&key(path))
                    && !is_same
                    && path.is_safe()
            }
        };
        if in_the_way {
            found.push(path.clone());
        }
    }
    Ok(found)
}

/// Whether anything but folders would be left in `folder`.
fn keeps_a_file(root: &Path, folder: &RepoPath, is_deleted: impl Fn(&RepoPath) -> bool) -> bool {
    walkdir::WalkDir::new(folder.under(root))
        .into_iter()
        .any(|file| {
            let Ok(file) = file else { return true };
            let path =
                RepoPath::from_relative(file.path().strip_prefix(root).unwrap_or(file.path()));
            !file.file_type().is_dir() && !is_deleted(&path)
        })
}
