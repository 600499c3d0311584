//! The ids that git would give files on disk. They are remembered, so that a scan reads what is new.

use std::collections::BTreeMap;
use std::fs::Metadata;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cache::{self, Stamp};
use crate::error::Result;
use crate::git::Checkout;
use crate::object::{Id, Oid, RepoPath};
use crate::work::convert::{Conversion, conversion_keys, ids_as_added};
use crate::work::hashing::{Algorithm, Hashed};
use crate::work::trees::TreeEntry;

/// Less than this is read again sooner than it is looked up.
const WORTH_REMEMBERING: u64 = 1 << 20;
/// A hook that is killed loses no more hashing than this.
const SAVED_EVERY: u64 = 256 << 20;

/// A regular file, with what the index has for it.
pub(super) type FileOnDisk = (RepoPath, Option<TreeEntry>, Metadata);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Known {
    /// `None` for a file that had only just been written.
    stamp: Option<Stamp>,
    hashed: Hashed,
    /// The id after git's conversions, with a key of all that decides them.
    converted: Option<(Id, Oid)>,
}

type Remembered = BTreeMap<RepoPath, Known>;

fn total_size<'a>(files: impl IntoIterator<Item = &'a FileOnDisk>) -> u64 {
    files.into_iter().map(|(.., meta)| meta.len()).sum()
}

/// The id of each file, or `None` if it cannot be read.
pub(super) fn ids_of(
    checkout: &Checkout,
    algorithm: Algorithm,
    files: &[FileOnDisk],
    conversions: &BTreeMap<RepoPath, Conversion>,
) -> Result<Vec<Option<Oid>>> {
    let cache_file = checkout.worktree_state_dir().join("hashes");
    let before: Remembered = cache::read(&cache_file).unwrap_or_default();
    let mut known = Remembered::new();
    let mut unknown = Vec::new();
    for file @ (path, _, meta) in files {
        let stamp = Stamp::settled(meta);
        match before
            .get(path)
            .filter(|old| stamp.is_some() && old.stamp == stamp)
        {
            Some(old) => drop(known.insert(path.clone(), *old)),
            None => unknown.push((file, stamp)),
        }
    }
    let mut unsaved = 0;
    let mut batches = unknown
        .split_inclusive(|((.., meta), _)| {
            unsaved = if unsaved >= SAVED_EVERY {
                meta.len()
            } else {
                unsaved + meta.len()
            };
            unsaved >= SAVED_EVERY
        })
        .peekable();
    while let Some(batch) = batches.next() {
        known.extend(hash(checkout, algorithm, batch));
        if batches.peek().is_some() {
            cache::write(&cache_file, &known);
        }
    }

    let is_converted = |(path, ..): &&FileOnDisk| {
        known
            .get(path)
            .is_some_and(|known| known.hashed.has_cr || conversions.contains_key(path))
    };
    let converted: Vec<_> = files.iter().filter(is_converted).collect();
    let by_git = convert(checkout, &converted, &mut known)?;
    if (files.len() > 200 || total_size(files) > WORTH_REMEMBERING) && known != before {
        cache::write(&cache_file, &known);
    }
    let id = |(path, ..): &FileOnDisk| {
        by_git
            .get(path)
            .copied()
            .or(Some(known.get(path)?.hashed.oid))
    };
    Ok(files.iter().map(id).collect())
}

fn hash(
    checkout: &Checkout,
    algorithm: Algorithm,
    files: &[(&FileOnDisk, Option<Stamp>)],
) -> Vec<(RepoPath, Known)> {
    let hash = |((path, _, meta), stamp): &(&FileOnDisk, Option<Stamp>)| {
        let known = Known {
            stamp: *stamp,
            hashed: algorithm
                .hash_file(&path.under(&checkout.root), meta.len())
                .ok()?,
            converted: None,
        };
        Some((path.clone(), known))
    };
    // Starting the thread pool costs more than a few small files do.
    if files.len() > 64 || total_size(files.iter().map(|(file, _)| *file)) > 4 << 20 {
        files.par_iter().filter_map(hash).collect()
    } else {
        files.iter().filter_map(hash).collect()
    }
}

/// Asks git for the ids of files that it may convert, unless it was asked under the same settings.
fn convert(
    checkout: &Checkout,
    files: &[&FileOnDisk],
    known: &mut Remembered,
) -> Result<BTreeMap<RepoPath, Oid>> {
    let git = checkout.git();
    let mut asked: Vec<_> = files
        .iter()
        .map(|(path, staged, _)| (path, *staged))
        .collect();
    if total_size(files.iter().copied()) <= WORTH_REMEMBERING {
        return ids_as_added(&git, &asked);
    }
    let keys = conversion_keys(&git, &asked)?;
    let mut ids = BTreeMap::new();
    for (path, key) in &keys {
        if let Some((old_key, oid)) = known.get(path).and_then(|known| known.converted)
            && old_key == *key
        {
            ids.insert(path.clone(), oid);
        }
    }
    asked.retain(|(path, _)| !ids.contains_key(*path));
    for (path, oid) in ids_as_added(&git, &asked)? {
        if let Some((known, key)) = known.get_mut(&path).zip(keys.get(&path)) {
            known.converted = Some((*key, oid));
        }
        ids.insert(path, oid);
    }
    Ok(ids)
}
