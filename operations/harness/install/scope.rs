//! Where a harness is set up: in one checkout, or in the user's own settings.

use std::path::{Component, Path, PathBuf};

use nests_engine::git::Checkout;
use nests_engine::{Error, ErrorKind, Result, disk};

use crate::harness::adapter::{Adapter, UserFiles};

const MAX_LINKS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    Checkout(&'a Checkout),
    User,
}

/// A file's name is its path: from the root in a checkout, and absolute in the user's settings.
impl Scope<'_> {
    pub(super) fn hooks_file(self, adapter: &Adapter) -> Result<PathBuf> {
        match self {
            Self::Checkout(_) => Ok(adapter.hooks_file.into()),
            Self::User => Ok(user_files(adapter)?.hooks),
        }
    }

    pub(super) fn mcp_file(self, adapter: &Adapter) -> Result<PathBuf> {
        match self {
            Self::Checkout(_) => Ok(adapter.mcp_file.into()),
            Self::User => Ok(user_files(adapter)?.mcp),
        }
    }

    pub(super) fn read(self, name: &Path) -> Result<Option<String>> {
        disk::read(&self.real_path(name)?)?
            .map(|bytes| String::from_utf8(bytes).map_err(|_| left_alone(name, "it is not UTF-8")))
            .transpose()
    }

    /// Where `name` leads, so that a symlink stays one. A clone can bring links, so one that leaves
    /// the checkout or enters `.git` is refused.
    pub(super) fn real_path(self, name: &Path) -> Result<PathBuf> {
        let Self::Checkout(checkout) = self else {
            return resolved(name, MAX_LINKS)
                .ok_or_else(|| left_alone(name, "its symlinks lead nowhere"));
        };
        resolved(&checkout.root.join(name), MAX_LINKS)
            .filter(|path| is_among_files(&checkout.root, path))
            .ok_or_else(|| {
                ErrorKind::Refused
                    .error(format!(
                        "{} leads through a symlink to a place outside the checkout's files",
                        name.display()
                    ))
                    .with_hint("Nothing was changed. Replace the link with a file or folder, then try again.")
            })
    }

    /// Where to keep the file as it was before, since adding to JSON may change its layout. The
    /// user's own settings can hold tokens, so they get no copy.
    pub(super) fn original(self, name: &Path) -> Option<PathBuf> {
        let Self::Checkout(checkout) = self else {
            return None;
        };
        let name = name.to_string_lossy().replace('/', "-");
        Some(checkout.state_dir().join("cache/before-install").join(name))
    }

    /// Deletes a file, and in a checkout the folders that this leaves empty. A symlink's target is
    /// left with `rest` instead.
    pub(super) fn delete(self, name: &Path, rest: &str) -> Result<()> {
        let path = match self {
            Self::Checkout(checkout) => checkout.root.join(name),
            Self::User => name.into(),
        };
        if path.is_symlink() {
            return disk::write(&self.real_path(name)?, rest.as_bytes());
        }
        disk::remove(&path)?;
        if name.is_relative() {
            for folder in path.ancestors().take(name.components().count()).skip(1) {
                let _ = std::fs::remove_dir(folder);
            }
        }
        Ok(())
    }
}

fn user_files(adapter: &Adapter) -> Result<UserFiles> {
    let home = std::env::home_dir().ok_or_else(|| {
        ErrorKind::Io
            .error("there is no home folder")
            .with_hint("Set HOME.")
    })?;
    Ok((adapter.user_files)(&home))
}

pub(super) fn left_alone(name: &Path, why: &str) -> Error {
    ErrorKind::Invalid
        .error(format!("{} cannot be parsed: {why}", name.display()))
        .with_hint("Nothing was changed. Correct that file, then try again.")
}

fn is_among_files(root: &Path, path: &Path) -> bool {
    path.strip_prefix(root).is_ok_and(|rest| {
        rest.components().all(
            |part| matches!(part, Component::Normal(part) if !part.eq_ignore_ascii_case(".git")),
        )
    })
}

/// `path` with its links followed, even where its end does not exist yet.
fn resolved(path: &Path, links_left: usize) -> Option<PathBuf> {
    if let Ok(real) = path.canonicalize() {
        return Some(real);
    }
    let folder = resolved(path.parent()?, links_left)?;
    match path.read_link() {
        Ok(target) => resolved(&folder.join(target), links_left.checked_sub(1)?),
        Err(_) => Some(folder.join(path.file_name()?)),
    }
}
