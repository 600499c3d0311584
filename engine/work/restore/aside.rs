//! Setting aside what a restore or an undo would replace and has not saved, in `.nests/undone/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::cache::Stamp;
use crate::clock::Time;
use crate::disk;
use crate::error::{AtPath as _, Result};
use crate::git::Checkout;
use crate::object::RepoPath;

pub(super) struct Aside<'a> {
    checkout: &'a Checkout,
    /// Each file as it was before anything read it. One that is not listed is always set aside.
    stamps: BTreeMap<RepoPath, Stamp>,
    /// Made when the first file goes there.
    pub folder: Option<PathBuf>,
    pub paths: Vec<RepoPath>,
}

impl<'a> Aside<'a> {
    /// Begins to watch the files that are about to be saved and then replaced.
    pub(super) fn watching<'p>(
        checkout: &'a Checkout,
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Self {
        let stamped = |path: &RepoPath| Some((path.clone(), stamp(checkout, path)?));
        Self {
            checkout,
            stamps: paths.into_iter().filter_map(stamped).collect(),
            folder: None,
            paths: Vec::new(),
        }
    }

    /// Marks a file as one that was not saved.
    pub(super) fn distrust(&mut self, path: &RepoPath) {
        self.stamps.remove(path);
    }

    /// To be called just before `path` is replaced or deleted: moves it away if it has changed.
    pub(super) fn rescue(&mut self, path: &RepoPath) -> Result<()> {
        let now = stamp(self.checkout, path);
        if now.is_none() || now == self.stamps.get(path).copied() {
            return Ok(());
        }
        let target = self.place_for(path)?;
        fs::rename(path.under(&self.checkout.root), &target).at(&target)
    }

    /// Writes the version of `path` that only the index has, as `PATH.staged`.
    pub(super) fn keep_staged(&mut self, path: &RepoPath, content: &[u8]) -> Result<()> {
        let name = RepoPath::new([path.as_bytes(), b".staged"].concat());
        disk::write(&self.place_for(&name)?, content)
    }

    fn place_for(&mut self, path: &RepoPath) -> Result<PathBuf> {
        let folder = match self.folder.take() {
            Some(folder) => folder,
            None => {
                let undone = self.checkout.visible_dir()?.join("undone");
                disk::create_folder(&undone)?;
                let prefix = format!("{}-", Time::now().date());
                tempfile::Builder::new()
                    .prefix(&prefix)
                    .tempdir_in(&undone)
                    .at(&undone)?
                    .keep()
            }
        };
        let place = path.under(self.folder.insert(folder));
        disk::create_folder(disk::parent(&place))?;
        self.paths.push(path.clone());
        Ok(place)
    }
}

/// `None` unless it is a file or a symlink.
fn stamp(checkout: &Checkout, path: &RepoPath) -> Option<Stamp> {
    let meta = fs::symlink_metadata(path.under(&checkout.root)).ok()?;
    Stamp::of(&meta).filter(|_| !meta.is_dir())
}
