//! Carrying one file: as it is committed, staged and on disk.

use std::fs;

use super::limits::fits_in_memory;
use super::rules::Rules;
use super::unpushed::lfs_content;
use super::withheld::{Screen, in_git};
use crate::error::{ErrorKind, Result};
use crate::object::{ChunkId, Content, FileChange, GitKind, Mode, RepoPath, Version};
use crate::secrets::is_secret_file;
use crate::store::Writer;
use crate::text::size;
use crate::work::convert::{Conversion, as_stored};
use crate::work::scan::{Change, Scan};
use crate::work::trees::TreeEntry;
use bstr::ByteSlice as _;

impl Change {
    /// Whether all that carrying it would read is known to pass today's rules.
    pub(crate) fn is_cleared(&self, scan: &Scan, path: &RepoPath) -> bool {
        // Only the version on disk has been searched.
        let has_no_other_version = self.staged.is_none()
            || self.staged == self.base
            || (self.staged == self.disk && self.conversion == Conversion::None);
        has_no_other_version
            && self.conversion != Conversion::Filter
            && self.disk.is_none_or(|disk| scan.is_clean(path, disk.oid))
    }

    /// Whether `file` holds just this, so that it can stand for it wherever this is cleared.
    pub(crate) fn is_held_by(&self, file: &FileChange) -> bool {
        [&file.base, &file.staged, &file.disk].map(|version| version.as_ref().map(Version::entry))
            == [self.base, self.staged, self.disk]
            && file.intended == self.intended
            && file
                .disk
                .as_ref()
                .is_none_or(|disk| disk.raw && disk.size() == self.size)
            && !file.committed_secret
    }
}

impl FileChange {
    /// Those of all its versions.
    pub(crate) fn all_chunks(&self) -> impl Iterator<Item = &ChunkId> {
        let versions = [&self.base, &self.staged, &self.disk].into_iter().flatten();
        versions
            .flat_map(|version| &version.content)
            .flat_map(|content| &content.chunks)
    }
}

/// The inner error is the reason for leaving the file out.
pub(super) fn carry_file(
    scan: &mut Scan,
    writer: &mut Writer,
    rules: &Rules,
    screen: &mut Screen,
    path: &RepoPath,
    change: &Change,
    lfs: &mut Vec<Content>,
) -> Result<Result<FileChange, String>> {
    if let Some(reason) = screen.by_name(scan, path, change)? {
        return Ok(Err(reason));
    }
    if let Some((_, reason)) = scan.withheld.get(path) {
        return Ok(Err(reason.clone()));
    }
    let has_staged_version = change.staged != change.base
        && change
            .staged
            .is_some_and(|entry| entry.mode != Mode::Submodule);
    let mut staged_size = 0;
    if let Some(entry) = change.staged.filter(|_| has_staged_version) {
        staged_size = scan.trees.size(entry.oid)?.unwrap_or_default();
    }
    if staged_size > rules.limits.file_bytes {
        let limit = size(rules.limits.file_bytes);
        return Ok(Err(format!(
            "its staged version is over the limit of {limit} for one file"
        )));
    }
    if !fits_in_memory(change.size + staged_size) {
        return Ok(Err(format!(
            "there is not enough memory for its {}",
            size(change.size)
        )));
    }
    let staged = match change.staged.filter(|_| has_staged_version) {
        Some(entry) => Some(scan.trees.blob(entry.oid)?),
        None => None,
    };
    let disk = match change.disk.filter(|entry| entry.mode != Mode::Submodule) {
        None => None,
        Some(entry) => match read_disk(scan, path, change, entry)? {
            None => return Ok(Err("it could not be read".into())),
            read => read,
        },
    };
    let mut base = in_git(scan, change.base, rules.limits.file_bytes)?;
    let staged_lfs = staged
        .as_deref()
        .map(|pointer| lfs_content(scan, pointer, rules))
        .transpose()?
        .flatten();

    let committed = base.as_deref().unwrap_or_default();
    let new = [
        staged.as_deref(),
        staged_lfs.as_deref(),
        disk.as_ref().map(|(_, bytes)| bytes.as_slice()),
    ];
    for new in new.into_iter().flatten() {
        if let Some(reason) = screen.by_content(scan, path, committed, new)? {
            return Ok(Err(reason));
        }
    }
    let committed_secret = rules.secrets.first_in(path, committed).is_some();
    // The committed version only serves to show the change, so it is spared where it would leak.
    let is_private =
        (committed_secret || is_secret_file(path)) && !screen.others_have_commits(scan)?;
    if is_private || rules.secrets.has_purged(committed) {
        base = None;
    }

    let mut store =
        |bytes: Option<&[u8]>| match bytes.map(|bytes| writer.add_content(bytes)).transpose() {
            Err(purged) if purged.kind() == ErrorKind::Secret => Ok(Err(purged.to_string())),
            other => other.map(Ok),
        };
    let stored = (
        store(disk.as_ref().map(|(_, bytes)| bytes.as_slice()))?,
        store(staged.as_deref())?,
        store(staged_lfs.as_deref())?,
    );
    let (on_disk, in_index) = match stored {
        (Ok(disk), Ok(staged), Ok(object)) => {
            lfs.extend(object);
            (disk, staged)
        }
        (Err(reason), ..) | (_, Err(reason), _) | (.., Err(reason)) => return Ok(Err(reason)),
    };
    let in_head = store(base.as_deref())?.unwrap_or_default();
    let with = |entry: Option<TreeEntry>, content| {
        entry.map(|entry| Version {
            content,
            ..entry.in_git()
        })
    };
    Ok(Ok(FileChange {
        path: path.clone(),
        base: with(change.base, in_head),
        staged: with(change.staged, in_index),
        disk: match disk {
            Some((version, _)) => Some(Version {
                content: on_disk,
                ..version
            }),
            None => with(change.disk, None),
        },
        intended: change.intended,
        committed_secret,
    }))
}

/// The bytes to carry for a file on disk. A symlink is its own text; it is never followed.
pub(super) fn read_disk(
    scan: &mut Scan,
    path: &RepoPath,
    change: &Change,
    entry: TreeEntry,
) -> Result<Option<(Version, Vec<u8>)>> {
    let place = path.under(&scan.checkout.root);
    let read = match fs::symlink_metadata(&place) {
        Ok(meta) if meta.is_symlink() => fs::read_link(&place)
            .map(|target| target.into_os_string().into_encoded_bytes())
            .ok(),
        Ok(meta) if meta.is_file() => fs::read(&place).ok(),
        _ => None,
    };
    let as_staged = change.staged == Some(entry);
    let filtered = change.conversion == Conversion::Filter && entry.mode.is_regular();
    if as_staged && (read.is_none() || filtered || scan.hidden.contains_key(path)) {
        return Ok(Some((entry.in_git(), scan.trees.blob(entry.oid)?)));
    }
    let Some(mut bytes) = read else {
        return Ok(None);
    };
    if filtered {
        bytes = as_stored(&scan.checkout.git(), path, &bytes)?;
    }
    let mut oid = scan.algorithm.hash(GitKind::Blob, &bytes);
    if !filtered
        && oid != entry.oid
        && (change.conversion != Conversion::None || bytes.contains(&b'\r'))
    {
        let is_as_scanned = match change.conversion {
            Conversion::None => {
                scan.algorithm
                    .hash(GitKind::Blob, &bytes.replace("\r\n", "\n"))
                    == entry.oid
            }
            _ => bytes.len() as u64 == change.size,
        };
        oid = match is_as_scanned {
            true => entry.oid,
            false => scan.algorithm.hash(
                GitKind::Blob,
                &as_stored(&scan.checkout.git(), path, &bytes)?,
            ),
        };
    }
    Ok(Some((
        Version {
            mode: entry.mode,
            oid,
            content: None,
            raw: !filtered,
        },
        bytes,
    )))
}
