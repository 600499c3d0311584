//! The ids that git would give files on disk. They are remembered, so that a scan reads what is new.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use rayon::prelude::*;

use super::look::Stat;
use crate::cache;
use crate::config::{Limits, Settings};
use crate::error::Result;
use crate::git::Checkout;
use crate::object::{Id, Oid, RepoPath};
use crate::work::convert::{Conversion, conversion_keys, ids_as_added};
use crate::work::hashing::{Algorithm, Hashed};
use crate::work::trees::TreeEntry;

/// Less than this is read again sooner than it is looked up.
const BYTES_WORTH_REMEMBERING: u64 = 1 << 20;
const FILES_WORTH_REMEMBERING: usize = 200;
/// A hook that is killed loses no more hashing than this.
const SAVED_EVERY: u64 = 256 << 20;

/// A regular file, with what the index has for it.
pub(super) struct FileOnDisk<'a> {
    path: &'a RepoPath,
    staged: Option<TreeEntry>,
    stat: Stat,
}

impl<'a> FileOnDisk<'a> {
    pub(super) fn new(path: &'a RepoPath, staged: Option<TreeEntry>, stat: Stat) -> Self {
        Self { path, staged, stat }
    }
}

#[derive(Clone, Copy)]
struct Known {
    hashed: Hashed,
    /// The id after git's conversions, with a key of all that decides them.
    converted: Option<(Id, Oid)>,
}

/// A [`Known`] under the key of its stamp. Field names would double the time to read the cache.
type Row = (Id, Oid, bool, Option<(Id, Oid)>);

/// Hashing a file that is too large to carry could outlast any hook.
fn largest_to_read(checkout: &Checkout, files: &[FileOnDisk]) -> u64 {
    let usual = Limits::default().file_bytes;
    if files.iter().any(|file| file.stat.size > usual)
        && let Ok(Some(settings)) = Settings::read(checkout)
    {
        return usual.max(settings.limits.file_bytes);
    }
    usual
}

pub(super) struct Ids<'a> {
    checkout: &'a Checkout,
    cache_file: PathBuf,
    files: &'a [FileOnDisk<'a>],
    /// A larger file is not read.
    limit: u64,
    /// One for each of `files`.
    known: Vec<Option<Known>>,
    /// The places in `files` of those that the cache does not know yet, and could.
    unsaved: Vec<usize>,
}

impl<'a> Ids<'a> {
    /// Hashes the files that are new.
    pub(super) fn of(
        checkout: &'a Checkout,
        algorithm: Algorithm,
        files: &'a [FileOnDisk],
    ) -> Self {
        let mut ids = Self::remembered(checkout, files);
        let unknown = ids.places(|file, known| known.is_none() && file.stat.size <= ids.limit);
        ids.hash(algorithm, &unknown);
        ids
    }

    /// The id of each file, or why it has none.
    pub(super) fn converted(
        mut self,
        conversions: &BTreeMap<RepoPath, Conversion>,
    ) -> Result<Vec<Result<Oid, &'static str>>> {
        let converted = self.places(|file, known| {
            known.is_some_and(|known| known.hashed.has_cr || conversions.contains_key(file.path))
        });
        let by_git = self.convert(&converted)?;
        self.save_if_worthwhile();
        let id = |(file, known): (&FileOnDisk, &Option<Known>)| match known {
            Some(known) => Ok(by_git.get(file.path).copied().unwrap_or(known.hashed.oid)),
            None if file.stat.size > self.limit => Err("it is over the limit for one file"),
            None => Err("it cannot be read"),
        };
        Ok(self.files.iter().zip(&self.known).map(id).collect())
    }

    fn remembered(checkout: &'a Checkout, files: &'a [FileOnDisk]) -> Self {
        let limit = largest_to_read(checkout, files);
        let cache_file = checkout.worktree_state_dir().join("hashes");
        let rows: Vec<Row> = cache::read(&cache_file).unwrap_or_default();
        let entry = |(key, oid, has_cr, converted)| {
            (
                key,
                Known {
                    hashed: Hashed { oid, has_cr },
                    converted,
                },
            )
        };
        let by_key: HashMap<Id, Known> = rows.into_iter().map(entry).collect();
        let known = |file: &FileOnDisk| {
            by_key
                .get(&file.stat.key?)
                .copied()
                .filter(|_| file.stat.size <= limit)
        };
        Self {
            checkout,
            cache_file,
            files,
            limit,
            known: files.iter().map(known).collect(),
            unsaved: Vec::new(),
        }
    }

    fn places(&self, wanted: impl Fn(&FileOnDisk, Option<Known>) -> bool) -> Vec<usize> {
        (0..self.files.len())
            .filter(|at| wanted(&self.files[*at], self.known[*at]))
            .collect()
    }

    fn size_of(&self, places: &[usize]) -> u64 {
        places.iter().map(|at| self.files[*at].stat.size).sum()
    }

    fn learn(&mut self, at: usize, known: Known) {
        self.known[at] = Some(known);
        self.unsaved.extend(self.files[at].stat.key.map(|_| at));
    }

    fn save_if_worthwhile(&mut self) {
        if self.unsaved.len() > FILES_WORTH_REMEMBERING
            || self.size_of(&self.unsaved) > BYTES_WORTH_REMEMBERING
        {
            let row = |(file, known): (&FileOnDisk, &Option<Known>)| {
                let Known { hashed, converted } = (*known)?;
                Some((file.stat.key?, hashed.oid, hashed.has_cr, converted))
            };
            let rows: Vec<Row> = self.files.iter().zip(&self.known).filter_map(row).collect();
            cache::write(&self.cache_file, &rows);
            self.unsaved.clear();
        }
    }

    fn hash(&mut self, algorithm: Algorithm, places: &[usize]) {
        let (root, files) = (&self.checkout.root, self.files);
        let hash = |at: &usize| {
            let FileOnDisk { path, stat, .. } = files[*at];
            Some((*at, algorithm.hash_file(&path.under(root), stat.size).ok()?))
        };
        let mut bytes = 0;
        let ends_batch = |at: &usize| {
            bytes = files[*at].stat.size + if bytes < SAVED_EVERY { bytes } else { 0 };
            bytes >= SAVED_EVERY
        };
        for batch in places.split_inclusive(ends_batch) {
            self.save_if_worthwhile();
            // Starting the thread pool costs more than a few small files do.
            let hashed: Vec<_> = match batch.len() > 64 || self.size_of(batch) > 4 << 20 {
                true => batch.par_iter().filter_map(hash).collect(),
                false => batch.iter().filter_map(hash).collect(),
            };
            for (at, hashed) in hashed {
                self.learn(
                    at,
                    Known {
                        hashed,
                        converted: None,
                    },
                );
            }
        }
    }

    /// Asks git for the ids of files that it may convert, unless it was asked under the same settings.
    fn convert(&mut self, places: &[usize]) -> Result<BTreeMap<RepoPath, Oid>> {
        let (git, files) = (self.checkout.git(), self.files);
        let mut asked: Vec<_> = places
            .iter()
            .map(|at| (files[*at].path, files[*at].staged))
            .collect();
        if self.size_of(places) <= BYTES_WORTH_REMEMBERING {
            return ids_as_added(&git, &asked);
        }
        let keys = conversion_keys(&git, &asked)?;
        let mut ids = BTreeMap::new();
        for at in places {
            if let Some((key, oid)) = self.known[*at].and_then(|known| known.converted)
                && keys.get(files[*at].path) == Some(&key)
            {
                ids.insert(files[*at].path.clone(), oid);
            }
        }
        asked.retain(|(path, _)| !ids.contains_key(*path));
        let mut new = ids_as_added(&git, &asked)?;
        for at in places {
            let path = files[*at].path;
            if let (Some(known), Some(key), Some(oid)) =
                (self.known[*at], keys.get(path), new.get(path))
            {
                let converted = Some((*key, *oid));
                self.learn(*at, Known { converted, ..known });
            }
        }
        ids.append(&mut new);
        Ok(ids)
    }
}
