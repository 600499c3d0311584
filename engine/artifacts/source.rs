//! The file or folder that is to become an artifact.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::git::Checkout;
use crate::object::RepoPath;
use crate::text::size;

const MAX_FILES: usize = 50_000;

pub(super) struct Source<'a> {
    as_typed: &'a Path,
    on_disk: PathBuf,
    /// Its path in the checkout, or else its last name.
    pub known_as: RepoPath,
    pub is_folder: bool,
    pub is_outside: bool,
    is_root: bool,
}

pub(super) struct SourceFile {
    /// Within the source; empty if that is a file.
    pub path: RepoPath,
    pub on_disk: PathBuf,
    pub meta: Metadata,
}

impl<'a> Source<'a> {
    pub(super) fn find(checkout: &Checkout, as_typed: &'a Path) -> Result<Self> {
        let on_disk = checkout.cwd.join(as_typed);
        let Some(meta) = disk::optional(fs::symlink_metadata(&on_disk)).at(&on_disk)? else {
            let error = ErrorKind::NotFound.error(format!("{} does not exist", as_typed.display()));
            return Err(error.with_hint("Name a file or a folder."));
        };
        let inside = checkout.relative(&on_disk);
        let is_root = inside
            .as_ref()
            .is_some_and(|path| path.as_bytes().is_empty());
        let last_name = RepoPath::new(on_disk.file_name().unwrap_or_default().as_encoded_bytes());
        Ok(Self {
            as_typed,
            is_folder: meta.is_dir(),
            is_outside: inside.is_none(),
            is_root,
            known_as: inside.filter(|_| !is_root).unwrap_or(last_name),
            on_disk,
        })
    }

    /// Its files and symlinks, in order. It stops as soon as they are over a limit.
    pub(super) fn files(&self, max_bytes: u64) -> Result<Vec<SourceFile>> {
        let relative =
            |path: &Path| RepoPath::from_relative(path.strip_prefix(&self.on_disk).unwrap_or(path));
        let walk = walkdir::WalkDir::new(&self.on_disk)
            .follow_root_links(false)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || relative(entry.path()).is_safe());
        let mut files = Vec::new();
        let mut bytes = 0;
        for entry in walk {
            let entry = entry.map_err(io::Error::from).at(&self.on_disk)?;
            let meta = entry.metadata().map_err(io::Error::from).at(entry.path())?;
            if meta.is_dir() {
                continue;
            }
            if !meta.is_file() && !meta.is_symlink() {
                let message = format!("{} is not a regular file", entry.path().display());
                return Err(ErrorKind::Invalid
                    .error(message)
                    .with_hint("Save it to a file first."));
            }
            bytes += meta.len();
            files.push(SourceFile {
                path: relative(entry.path()),
                on_disk: entry.into_path(),
                meta,
            });
            if bytes > max_bytes || files.len() > MAX_FILES {
                let error = ErrorKind::TooLarge.error(format!(
                    "{} is over the limit of {} and {MAX_FILES} files",
                    self.as_typed.display(),
                    size(max_bytes)
                ));
                return Err(error.with_hint(
                    "Add a part of it, or raise limits.artifact_bytes in .nests/config.json.",
                ));
            }
        }
        Ok(files)
    }

    /// The path that the rules on secrets know `file` by.
    pub(super) fn full_path(&self, file: &SourceFile) -> RepoPath {
        if self.is_root {
            file.path.clone()
        } else if self.is_folder {
            RepoPath::new([self.known_as.as_bytes(), b"/", file.path.as_bytes()].concat())
        } else {
            self.known_as.clone()
        }
    }
}
