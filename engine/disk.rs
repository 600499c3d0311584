//! Files that appear whole or not at all, and locks that die with their process.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{AtPath as _, Result};
use crate::joined;

const TEMP_PREFIX: &str = ".tmp-nests-";
const SYNCS_AT_ONCE: usize = 4;

/// Turns "no such file" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(e)
            if matches!(
                e.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    optional(fs::read(path)).at(path)
}

/// Text as an editor saved it: a byte order mark picks the encoding and is dropped.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// A file that is already gone is no error.
pub fn remove(path: &Path) -> Result<()> {
    optional(fs::remove_file(path)).map(drop).at(path)
}

pub(crate) fn remove_folder(path: &Path) -> Result<()> {
    optional(fs::remove_dir_all(path)).map(drop).at(path)
}

/// The names in a folder; none if it does not exist.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = optional(fs::read_dir(folder))
        .at(folder)?
        .into_iter()
        .flatten();
    entries
        .map(|entry| Ok(entry.at(folder)?.file_name().to_string_lossy().into_owned()))
        .collect()
}

/// Replaces `path` durably. A file that exists keeps its permissions.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o666)
}

/// Like [`write`], for keys and tokens: only the owner can read the file.
pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o600)
}

/// Like [`write`], unless the file exists. Returns whether it wrote.
pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> Result<bool> {
    let temp = filled_temp(path, bytes, 0o666)?;
    temp.as_file().sync_data().at(path)?;
    match temp.persist_noclobber(path) {
        Ok(_) => sync_folder(parent(path)).map(|()| true),
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error).at(path),
    }
}

/// Replaces `path`, or with `None` deletes it. The old file lives on as `aside`, also for whoever has it open.
pub(crate) fn replace_keeping(path: &Path, bytes: Option<&[u8]>, aside: &Path) -> Result<()> {
    create_folder(parent(aside))?;
    let Some(bytes) = bytes else {
        return fs::rename(path, aside).at(path);
    };
    let temp = filled_temp(path, bytes, 0o666)?;
    temp.as_file().sync_data().at(path)?;
    // Some file systems have no links.
    fs::hard_link(path, aside)
        .or_else(|_| fs::copy(path, aside).map(drop))
        .at(path)?;
    temp.persist(path)
        .map_err(|failure| failure.error)
        .at(path)?;
    sync_folder(parent(path))
}

fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    persist(filled_temp(path, bytes, mode)?, path)
}

/// Like [`write`] for several files, with each stage durable before a file of the next appears.
/// All contents are synced side by side, and each folder once a stage.
pub(crate) fn write_in_stages(
    stages: &[Vec<(PathBuf, &[u8])>],
    model: Option<&fs::Metadata>,
) -> Result<()> {
    let prepare = |(path, bytes): &(PathBuf, &[u8])| {
        let temp = filled_temp(path, bytes, 0o666)?;
        if let Some(model) = model {
            share_like(temp.path(), model);
        }
        temp.as_file().sync_data().at(path)?;
        // Closed, so that a large batch does not run out of file handles.
        Ok(temp.into_temp_path())
    };
    let mut ready = Vec::new();
    for group in stages
        .iter()
        .flatten()
        .collect::<Vec<_>>()
        .chunks(SYNCS_AT_ONCE)
    {
        std::thread::scope(|scope| {
            let others: Vec<_> = group[1..]
                .iter()
                .map(|file| scope.spawn(|| prepare(file)))
                .collect();
            ready.push(prepare(group[0]));
            ready.extend(others.into_iter().map(joined));
        });
    }
    let mut ready = ready.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
    for stage in stages {
        for ((path, _), temp) in stage.iter().zip(&mut ready) {
            temp.persist(path)
                .map_err(|failure| failure.error)
                .at(path)?;
        }
        let folders: BTreeSet<_> = stage.iter().map(|(path, _)| parent(path)).collect();
        folders.into_iter().try_for_each(sync_folder)?;
    }
    Ok(())
}

/// Creates a folder and those above it, each shared as `model` is.
pub(crate) fn create_folder_like(folder: &Path, model: &fs::Metadata) -> Result<()> {
    if !folder.is_dir() {
        create_folder_like(parent(folder), model)?;
        create_folder(folder)?;
        share_like(folder, model);
    }
    Ok(())
}

/// Gives a new file or folder the group of the folder `model`, and that group's rights. Some network
/// drives refuse, and have rules of their own.
#[cfg(unix)]
fn share_like(path: &Path, model: &fs::Metadata) {
    use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _};
    let Ok(own) = path.metadata() else { return };
    let is_in_group =
        own.gid() == model.gid() || std::os::unix::fs::chown(path, None, Some(model.gid())).is_ok();
    // A folder that anyone may write to has no group to speak for.
    let rights = match (own.is_dir(), is_in_group && model.mode() & 0o002 == 0) {
        (_, false) => 0,
        (true, true) => model.mode() & 0o2070,
        (false, true) => model.mode() & 0o040,
    };
    if own.mode() & rights != rights {
        let _ = fs::set_permissions(path, fs::Permissions::from_mode(own.mode() | rights));
    }
}

#[cfg(not(unix))]
fn share_like(_: &Path, _: &fs::Metadata) {}

fn filled_temp(path: &Path, bytes: &[u8], mode: u32) -> Result<tempfile::NamedTempFile> {
    let mut temp = temp_in(parent(path), mode)?;
    if let Ok(existing) = fs::metadata(path) {
        temp.as_file()
            .set_permissions(existing.permissions())
            .at(path)?;
    }
    temp.as_file_mut().write_all(bytes).at(path)?;
    Ok(temp)
}

/// The folder that holds `path`; `.` for a bare name.
pub fn parent(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

pub(crate) fn temp_in(folder: &Path, mode: u32) -> Result<tempfile::NamedTempFile> {
    create_folder(folder)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    #[cfg(not(unix))]
    let _ = mode;
    // The cause would name the folder a second time.
    builder
        .prefix(TEMP_PREFIX)
        .tempfile_in(folder)
        .map_err(|cause| cause.kind().into())
        .at(folder)
}

pub(crate) fn persist(temp: tempfile::NamedTempFile, path: &Path) -> Result<()> {
    temp.as_file().sync_data().at(path)?;
    temp.persist(path)
        .map_err(|failure| failure.error)
        .at(path)?;
    sync_folder(parent(path))
}

/// Creates a folder and its parents so that they survive a power cut.
pub(crate) fn create_folder(folder: &Path) -> Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    create_folder(parent(folder))?;
    match fs::create_dir(folder) {
        Err(e) if e.kind() == io::ErrorKind::AlreadyExists && folder.is_dir() => Ok(()),
        other => other.at(folder).and_then(|()| sync_folder(parent(folder))),
    }
}

/// Creates a folder that only its owner can enter, or closes one that exists to others.
pub(crate) fn create_private_folder(folder: &Path) -> Result<()> {
    create_folder(folder)?;
    close_to_others(folder);
    Ok(())
}

/// Best effort: the folder may be missing or read-only, or lie on a disk without permissions.
pub(crate) fn close_to_others(folder: &Path) {
    let bits = folder
        .symlink_metadata()
        .ok()
        .filter(fs::Metadata::is_dir)
        .and_then(|meta| permission_bits(&meta));
    if let Some(bits) = bits.filter(|bits| bits & 0o077 != 0) {
        let _ = set_permission_bits(folder, bits & 0o700);
    }
}

pub(crate) fn sync_folder(folder: &Path) -> Result<()> {
    if cfg!(unix) {
        File::open(folder)
            .and_then(|handle| handle.sync_all())
            .at(folder)
    } else {
        Ok(())
    }
}

#[cfg(unix)]
pub(crate) fn permission_bits(meta: &fs::Metadata) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::mode(meta) & 0o777)
}

#[cfg(unix)]
pub(crate) fn set_permission_bits(path: &Path, bits: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(bits))
}

#[cfg(not(unix))]
pub(crate) fn permission_bits(_: &fs::Metadata) -> Option<u32> {
    None
}

#[cfg(not(unix))]
pub(crate) fn set_permission_bits(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

pub(crate) fn is_executable(meta: &fs::Metadata) -> bool {
    permission_bits(meta).is_some_and(|bits| bits & 0o100 != 0)
}

/// Deletes the temporary files that killed runs left below `folder`. Best effort: they only waste space.
pub(crate) fn sweep(folder: &Path, older_than: Duration) {
    for entry in walkdir::WalkDir::new(folder).into_iter().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(TEMP_PREFIX) && age() >= Some(older_than)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Held until dropped. The system releases it if the process dies, so it never goes stale.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Waits until no other process holds the lock. The file is made if need be.
    pub fn exclusive(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock().at(path)?;
        Ok(Self { _file: file })
    }

    /// Like [`Self::exclusive`], without waiting.
    pub(crate) fn exclusive_if_free(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(cause)) => Err(cause).at(path),
        }
    }

    pub(crate) fn shared(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock_shared().at(path)?;
        Ok(Self { _file: file })
    }

    /// Read access is enough to lock, which keeps locks working on a read-only mount.
    fn open(path: &Path) -> Result<File> {
        if let Some(file) = optional(File::open(path)).at(path)? {
            return Ok(file);
        }
        create_folder(parent(path))?;
        File::options()
            .create(true)
            .append(true)
            .open(path)
            .at(path)
    }
}
