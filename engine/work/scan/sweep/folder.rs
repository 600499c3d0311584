//! Sweeping one folder. Its files are looked at through the open folder, which spares the kernel
//! the walk along each path.

use std::ffi::OsStr;
use std::os::fd::{AsFd as _, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix_index::Entry;
use gix_index::entry::stat::Time;
use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat, openat, statat};
use rustix::io::Errno;

use super::ignores::Ignores;
use super::index::{Child, Index, staged};
use crate::error::{AtPath as _, Result};
use crate::git::{Checkout, GitSettings};
use crate::object::{Mode, RepoPath};
use crate::work::scan::status::OnDisk;

pub(super) struct Folder<'a> {
    /// With a final slash, or empty.
    prefix: Vec<u8>,
    entries: &'a [Entry],
    /// `None` in a folder that is ignored as a whole.
    ignores: Option<Arc<Ignores>>,
}

impl<'a> Folder<'a> {
    pub(super) fn root(checkout: &Checkout, index: &'a Index, excludes: &Path) -> Self {
        let personal = Ignores::read(&checkout.root.join(excludes), 0, None);
        let ignores = Ignores::read(&checkout.common_dir.join("info/exclude"), 0, Some(personal));
        Self {
            prefix: Vec::new(),
            entries: index.entries(),
            ignores: Some(ignores),
        }
    }

    fn path(&self) -> &[u8] {
        self.prefix.strip_suffix(b"/").unwrap_or(b".")
    }
}

#[derive(Default)]
pub(super) struct Found<'a> {
    pub tracked: Vec<(&'a Entry, OnDisk)>,
    pub untracked: Vec<Vec<u8>>,
    pub unreadable: Option<RepoPath>,
    pub folders: Vec<Folder<'a>>,
    /// Only git can say what is ignored here.
    pub needs_git: bool,
}

pub(super) struct Sweeper<'a> {
    root: &'a Path,
    open_root: std::fs::File,
    index: &'a Index,
    trusts_modes: bool,
    trusts_inodes: bool,
    trusts_ctime: bool,
}

impl<'a> Sweeper<'a> {
    pub(super) fn new(
        checkout: &'a Checkout,
        settings: &GitSettings,
        index: &'a Index,
    ) -> Result<Self> {
        let trusts_inodes = settings
            .get("core.checkstat")
            .is_none_or(|value| value != "minimal");
        Ok(Self {
            root: &checkout.root,
            open_root: std::fs::File::open(&checkout.root).at(&checkout.root)?,
            index,
            trusts_modes: settings.is_on("core.filemode") != Some(false),
            trusts_inodes,
            trusts_ctime: trusts_inodes && settings.is_on("core.trustctime") != Some(false),
        })
    }

    pub(super) fn visit(&self, mut folder: Folder<'a>) -> Found<'a> {
        let mut found = Found::default();
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let open = match openat(
            &self.open_root,
            folder.path(),
            flags,
            rustix::fs::Mode::empty(),
        ) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => {
                found
                    .tracked
                    .extend(folder.entries.iter().map(|entry| (entry, OnDisk::Gone)));
                return found;
            }
            open => open.ok(),
        };
        let mut children: Vec<_> = self
            .index
            .children(folder.entries, folder.prefix.len())
            .collect();
        children.sort_by_key(|(name, _)| *name);
        for (name, child) in &children {
            if let Child::File(entry) = *child {
                // A folder that cannot be listed may still be passed through.
                let (start, path) = match &open {
                    Some(open) => (open.as_fd(), *name),
                    None => (self.open_root.as_fd(), self.index.path(entry)),
                };
                found
                    .tracked
                    .extend(self.compare(entry, start, path).map(|disk| (entry, disk)));
            }
        }
        if folder.ignores.is_some()
            && open
                .and_then(|open| {
                    self.find_untracked(open, &mut folder, &children, &mut found)
                        .ok()
                })
                .is_none()
        {
            found.unreadable = Some(RepoPath::new(folder.path()));
        }
        found.needs_git = folder
            .ignores
            .as_ref()
            .is_some_and(|ignores| ignores.is_disputed());
        for (name, child) in children {
            if let Child::Folder(entries) = child {
                let path = [&folder.prefix, name].concat();
                let ignores = folder
                    .ignores
                    .clone()
                    .filter(|ignores| !ignores.cover(&path, true));
                found.folders.push(Folder {
                    prefix: [&path, &b"/"[..]].concat(),
                    entries,
                    ignores,
                });
            }
        }
        found
    }

    /// Also adds the folder's own `.gitignore` to it.
    fn find_untracked(
        &self,
        open: OwnedFd,
        folder: &mut Folder<'a>,
        children: &[(&[u8], Child)],
        found: &mut Found<'a>,
    ) -> rustix::io::Result<()> {
        let mut listing = Dir::new(open)?;
        let mut new = Vec::new();
        while let Some(item) = listing.read().transpose()? {
            let name = item.file_name().to_bytes();
            let kind = match item.file_type() {
                FileType::Unknown => statat(listing.fd()?, name, AtFlags::SYMLINK_NOFOLLOW)
                    .map_or(FileType::Unknown, |stat| {
                        FileType::from_raw_mode(stat.st_mode)
                    }),
                kind => kind,
            };
            let path = || [&folder.prefix, name].concat();
            if name == b".gitignore" && kind.is_file() {
                let outer = folder.ignores.take();
                folder.ignores = Some(Ignores::read(
                    &self.place(&path()),
                    folder.prefix.len(),
                    outer,
                ));
            }
            let at = children.binary_search_by_key(&name, |(name, _)| name);
            let is_tracked = at.is_ok_and(|at| match children[at].1 {
                Child::File(entry) => !kind.is_dir() || staged(entry).mode == Mode::Submodule,
                Child::Folder(_) => kind.is_dir(),
            });
            if !is_tracked && !matches!(name, b"." | b".." | b".git") {
                new.push((path(), kind, at.is_ok()));
            }
        }
        for (path, kind, replaces_tracked) in new {
            let Some(ignores) = folder
                .ignores
                .as_ref()
                .filter(|ignores| !ignores.cover(&path, kind.is_dir()))
            else {
                continue;
            };
            if kind.is_dir() && !self.is_repository(&path) {
                let prefix = [&path, &b"/"[..]].concat();
                found.folders.push(Folder {
                    prefix,
                    entries: &[],
                    ignores: Some(ignores.clone()),
                });
            } else if kind.is_file() || kind.is_symlink() || (kind.is_dir() && !replaces_tracked) {
                found.untracked.push(path);
            }
        }
        Ok(())
    }

    /// `None` if the file is as it was staged.
    fn compare(&self, entry: &Entry, start: BorrowedFd, path: &[u8]) -> Option<OnDisk> {
        let stat = match statat(start, path, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT | Errno::NOTDIR) => return Some(OnDisk::Gone),
            Err(_) => return Some(OnDisk::Doubtful(staged(entry).mode)),
            Ok(stat) => stat,
        };
        let was = staged(entry).mode;
        let mode = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => {
                return match (self.is_repository(self.index.path(entry)), was) {
                    (true, Mode::Submodule) => Some(OnDisk::Doubtful(Mode::Submodule)),
                    (false, Mode::Submodule) => {
                        let git_dir = self.place(self.index.path(entry)).join(".git");
                        git_dir
                            .exists()
                            .then_some(OnDisk::Doubtful(Mode::Submodule))
                    }
                    (true, _) => Some(OnDisk::Look(Some(Mode::Submodule))),
                    (false, _) => Some(OnDisk::Gone),
                };
            }
            FileType::Symlink => Mode::Symlink,
            FileType::RegularFile if !self.trusts_modes && was.is_regular() => was,
            FileType::RegularFile if self.trusts_modes && stat.st_mode & 0o100 != 0 => {
                Mode::Executable
            }
            FileType::RegularFile => Mode::File,
            _ => return Some(OnDisk::Gone),
        };
        // Git notes a size of 0 where it does not trust the stamp.
        let noted = entry.stat.size;
        if mode != was || (noted != 0 && noted != stat.st_size as u32) {
            return Some(OnDisk::Look(Some(mode)));
        }
        (!self.has_stamp_of(entry, &stat)).then_some(OnDisk::Doubtful(mode))
    }

    fn has_stamp_of(&self, entry: &Entry, stat: &Stat) -> bool {
        // An edit in the instant in which the index was written leaves the time as it is.
        let is_settled_at = |noted: Time, secs: u32, nsecs: u32| {
            let noted_nsecs = Some(noted.nsecs).filter(|nsecs| *nsecs != 0 && self.trusts_inodes);
            noted.secs == secs
                && noted_nsecs.is_none_or(|noted| noted == nsecs)
                && (secs, noted_nsecs.unwrap_or(u32::MAX)) < self.index.written()
        };
        let noted = &entry.stat;
        noted.size == stat.st_size as u32
            && (noted.size != 0 || entry.id.is_empty_blob())
            && is_settled_at(noted.mtime, stat.st_mtime as u32, stat.st_mtime_nsec as u32)
            && (!self.trusts_ctime
                || is_settled_at(noted.ctime, stat.st_ctime as u32, stat.st_ctime_nsec as u32))
            && (!self.trusts_inodes || noted.ino == stat.st_ino as u32)
    }

    fn place(&self, path: &[u8]) -> PathBuf {
        self.root.join(OsStr::from_bytes(path))
    }

    fn is_repository(&self, path: &[u8]) -> bool {
        let git_dir = self.place(path).join(".git");
        git_dir.exists()
            && (gix_discover::is_git(&git_dir).is_ok() || git_dir.join("HEAD").is_symlink())
    }
}
