//! The paths that a command is restricted to, and whether a piece of work changed them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::trees::{TreeEntry, Trees};
use crate::disk;
use crate::error::{ErrorKind, Result};
use crate::git::{Checkout, Git};
use crate::object::{FileChange, Oid, RepoPath, Version, Work};

/// Files and folders of a checkout. The default is all of it.
#[derive(Clone, Debug, Default)]
pub struct Paths(Vec<RepoPath>);

impl Paths {
    /// From paths as a user typed them in the current folder. They need not exist.
    pub fn typed(checkout: &Checkout, typed: &[PathBuf]) -> Result<Self> {
        let mut paths = Vec::new();
        for path in typed {
            let Some(relative) = relative(checkout, path) else {
                let error = ErrorKind::Invalid
                    .error(format!("{} is outside this checkout", path.display()));
                return Err(error.with_hint("Name a file or a folder inside it."));
            };
            paths.push(relative);
        }
        Ok(Self(paths))
    }

    /// Whether no path was named.
    pub fn is_everything(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `path` is one of them, or lies in one.
    pub(crate) fn covers(&self, path: &RepoPath) -> bool {
        let holds = |own: &RepoPath| own.as_bytes().is_empty() || path.is_within(own);
        self.is_everything() || self.0.iter().any(holds)
    }

    /// Like [`Self::covers`], and also true of a folder that holds one of them.
    pub(crate) fn meets(&self, path: &RepoPath) -> bool {
        self.covers(path) || self.0.iter().any(|own| own.is_within(path))
    }
}

/// A symlink stands for itself, and not for the folder that it may point to.
fn relative(checkout: &Checkout, path: &Path) -> Option<RepoPath> {
    let place = checkout.cwd.join(path);
    match place.file_name().filter(|_| place.is_symlink()) {
        Some(name) => {
            let folder = checkout.relative(disk::parent(&place))?;
            Some(RepoPath::from_relative(
                &folder.under(Path::new("")).join(name),
            ))
        }
        None => checkout.relative(path),
    }
}

/// Says whether any of some paths differs between two states of a checkout.
pub(crate) struct Touched<'a> {
    git: Git,
    trees: Trees,
    paths: &'a Paths,
}

/// A commit, and the work on top of it.
#[derive(Clone, Copy)]
struct Side<'a> {
    commit: Option<Oid>,
    work: Option<&'a Work>,
}

impl<'a> Side<'a> {
    fn of(work: &'a Work) -> Self {
        Self {
            commit: work.head,
            work: Some(work),
        }
    }

    fn file(self, path: &RepoPath) -> Option<&'a FileChange> {
        self.work?.file(path)
    }

    fn does_not_know(self, path: &RepoPath) -> bool {
        self.file(path).is_none() && self.work.is_some_and(|work| work.skips(path))
    }
}

impl<'a> Touched<'a> {
    pub(crate) fn new(git: Git, paths: &'a Paths) -> Result<Self> {
        Ok(Self {
            trees: Trees::new(&git)?,
            git,
            paths,
        })
    }

    pub(crate) fn between(&mut self, older: &Work, newer: &Work) -> Result<bool> {
        self.differ(Side::of(older), Side::of(newer))
    }

    pub(crate) fn since_commit(&mut self, commit: Option<Oid>, work: &Work) -> Result<bool> {
        self.differ(Side { commit, work: None }, Side::of(work))
    }

    fn differ(&mut self, older: Side, newer: Side) -> Result<bool> {
        let has_moved =
            older.commit != newer.commit && self.has(older.commit)? && self.has(newer.commit)?;
        let mut paths = BTreeSet::new();
        if has_moved {
            paths.extend(self.git.changed_between(older.commit, newer.commit)?);
        }
        for work in [older.work, newer.work].into_iter().flatten() {
            paths.extend(work.files.iter().map(|file| file.path.clone()));
        }
        paths.retain(|path| {
            self.paths.covers(path) && !older.does_not_know(path) && !newer.does_not_know(path)
        });
        for path in &paths {
            if self.version(older, newer, path, has_moved)?
                != self.version(newer, older, path, has_moved)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether git can read the commit.
    pub(crate) fn has(&mut self, commit: Option<Oid>) -> Result<bool> {
        match commit {
            Some(commit) => Ok(self.trees.size(commit)?.is_some()),
            None => Ok(true),
        }
    }

    /// Unless HEAD is known to have moved, what `side` leaves unchanged is the base of `other`'s change.
    fn version(
        &mut self,
        side: Side,
        other: Side,
        path: &RepoPath,
        has_moved: bool,
    ) -> Result<Option<TreeEntry>> {
        let version = match (side.file(path), other.file(path)) {
            (Some(file), _) => &file.disk,
            (None, Some(file)) if !has_moved => &file.base,
            _ => return self.trees.file(side.commit, path),
        };
        Ok(version.as_ref().map(Version::entry))
    }
}
