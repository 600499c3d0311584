//! What stands on disk in the way of a restore.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use crate::disk;
use crate::error::{AtPath as _, Result};
use crate::object::{Mode, RepoPath};
use crate::work::restore::apply::Steps;
use crate::work::scan::Scan;

/// Paths where writing would destroy something that git does not report, such as an ignored
/// file, or would pass through a symlink.
pub(super) fn obstacles(scan: &mut Scan, steps: &Steps) -> Result<Vec<RepoPath>> {
    let root = scan.checkout.root.clone();
    let folds_case = root.join(".GIT").exists();
    let mut written = HashMap::new();
    let key = |path: &RepoPath| {
        if folds_case {
            path.to_string().to_lowercase().into_bytes()
        } else {
            path.as_bytes().to_vec()
        }
    };
    let deleted: BTreeSet<_> = steps
        .disk
        .iter()
        .filter(|(_, new)| new.is_none())
        .map(|(path, _)| key(path))
        .collect();
    let mut found = Vec::new();
    for (path, _) in steps.disk.iter().filter(|(_, new)| new.is_some()) {
        found.extend(written.insert(key(path), path).map(|_| path.clone()));
    }
    for (path, new) in &steps.disk {
        let Some(new) = new else { continue };
        let look = |path: &RepoPath| {
            disk::optional(fs::symlink_metadata(path.under(&root))).at(path.under(&root))
        };
        let mut cleared = false;
        for folder in path.folders() {
            let blocks = !cleared && look(&folder)?.is_some_and(|meta| !meta.is_dir());
            cleared |= blocks;
            if written.contains_key(&key(&folder)) || (blocks && !deleted.contains(&key(&folder))) {
                found.push(folder);
            }
        }
        let in_the_way = match look(path)?.filter(|_| !cleared) {
            None => false,
            Some(meta) if meta.is_dir() => {
                let files = walkdir::WalkDir::new(path.under(&root)).into_iter();
                let stays = |file: walkdir::Result<walkdir::DirEntry>| {
                    let name = |file: &walkdir::DirEntry| {
                        RepoPath::from_relative(
                            file.path().strip_prefix(&root).unwrap_or(file.path()),
                        )
                    };
                    !file.is_ok_and(|file| {
                        file.file_type().is_dir() || deleted.contains(&key(&name(&file)))
                    })
                };
                new.version.mode != Mode::Submodule && { files }.any(stays)
            }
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
        found.extend(in_the_way.then(|| path.clone()));
    }
    Ok(found)
}
