//! One look at a checkout: what differs from HEAD, and which tree that makes. It writes nothing of
//! git's and takes no lock.

mod change;
mod ids;
mod look;
mod porcelain;
mod status;
#[cfg(unix)]
mod sweep;

use std::collections::{BTreeMap, HashSet};
use std::fs;

pub(crate) use self::change::{Change, key_of_changes};
use self::ids::{FileOnDisk, Ids};
pub(crate) use self::look::Look;
use self::look::Stat;
use self::status::OnDisk;
use crate::cache::Stamp;
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::git::Checkout;
use crate::object::{
    FileChange, GitKind, Id, Mode, Oid, RepoPath, TreeState, Version, Work, to_cbor,
};
use crate::work::hashing::Algorithm;
use crate::work::trees::{TreeEntry, Trees};

const OVERLOOKED: &str = "git is told to overlook its edits (assume-unchanged or skip-worktree)";

pub(crate) struct Scan {
    pub checkout: Checkout,
    pub head: Option<Oid>,
    pub branch: Option<String>,
    pub changes: BTreeMap<RepoPath, Change>,
    /// Differences that the digest cannot show, each with why it is not carried and a hash of it.
    pub hidden: BTreeMap<RepoPath, (&'static str, String)>,
    /// That of the [`Look`] that it began with.
    pub stamp: Option<Id>,
    /// The keys of the versions in which [`Self::state`] found no secret.
    pub(super) clean: HashSet<Id>,
    /// Some in which it found one, with the reason.
    pub(super) withheld: BTreeMap<RepoPath, (Oid, String)>,
    /// It found one in an unpushed commit.
    pub(super) has_secret_commit: bool,
    pub trees: Trees,
    pub algorithm: Algorithm,
}

impl Scan {
    /// A tree state names at most this many changed paths. Its digest covers them all.
    pub(crate) const NAMED_CHANGES: usize = 1000;

    pub(crate) fn new(checkout: &Checkout) -> Result<Self> {
        Self::after(Look::at(checkout)?)
    }

    pub(crate) fn after(look: Look) -> Result<Self> {
        let Look {
            checkout,
            settings,
            mut trees,
            mut status,
            stats,
            stamp,
            attributes,
        } = look;
        let conversions = attributes.ask(&status);
        trees.preload(status.head, status.paths.keys())?;
        let algorithm = match checkout.format.hash {
            gix_hash::Kind::Sha256 => Algorithm::Sha256,
            _ => Algorithm::Sha1,
        };

        let mut files = Vec::new();
        for ((path, reported), stat) in status.paths.iter_mut().zip(&stats) {
            if reported.unmerged {
                reported.staged = trees.file(status.head, path)?;
            }
            if let Some(stat) =
                stat.filter(|stat| stat.kind.is_file() && reported.disk.needs_look())
            {
                files.push(FileOnDisk::new(path, reported.staged, stat));
            }
        }
        for (path, staged) in &status.overlooked {
            let place = path.under(&checkout.root);
            let stat = Stat::new(path, &place.metadata().at(place)?);
            files.push(FileOnDisk::new(path, Some(*staged), stat));
        }
        let ids = Ids::of(&checkout, algorithm, &files);
        let conversions = conversions()?;
        let mut ids = ids.converted(&conversions)?.into_iter();

        let mut scan = Self {
            checkout,
            head: status.head,
            branch: status.branch,
            changes: BTreeMap::new(),
            hidden: BTreeMap::new(),
            stamp,
            clean: HashSet::new(),
            withheld: BTreeMap::new(),
            has_secret_commit: false,
            trees,
            algorithm,
        };
        for folder in &status.unreadable {
            scan.leave_unread(folder, "the folder cannot be read");
        }
        let trusts_modes = settings.is_on("core.filemode") != Some(false);
        let mut changes = Vec::with_capacity(stats.len());
        for ((path, reported), stat) in status.paths.into_iter().zip(stats) {
            let staged = reported.staged;
            let file = stat.filter(|stat| stat.kind.is_file());
            let disk = match stat.filter(|_| reported.disk.needs_look()) {
                Some(stat) if stat.kind.is_file() => {
                    match ids.next().expect("each file was hashed") {
                        Ok(oid) => Some(TreeEntry {
                            mode: reported.disk.mode().unwrap_or(
                                match stat.is_executable && trusts_modes {
                                    true => Mode::Executable,
                                    false => Mode::File,
                                },
                            ),
                            oid,
                        }),
                        Err(reason) => {
                            scan.leave_unread(&path, reason);
                            staged
                        }
                    }
                }
                Some(stat) => scan.look_at_other(&path, stat, staged)?,
                None => staged.filter(|_| matches!(reported.disk, OnDisk::AsStaged)),
            };
            let base = scan.trees.file(scan.head, &path)?;
            let was_only_doubtful = matches!(reported.disk, OnDisk::Doubtful(_))
                && (disk, staged) == (base, base)
                && !scan.hidden.contains_key(&path);
            if !was_only_doubtful {
                let change = Change {
                    base,
                    staged,
                    disk,
                    intended: reported.intended,
                    unmerged: reported.unmerged,
                    size: file.map_or(0, |file| file.size),
                    permissions: file.and_then(|file| file.permissions),
                    conversion: conversions.get(&path).copied().unwrap_or_default(),
                };
                changes.push((path, change));
            }
        }
        scan.changes = changes.into_iter().collect();
        for ((path, staged), oid) in status.overlooked.iter().zip(ids) {
            match oid {
                Ok(oid) if oid == staged.oid => {}
                Ok(oid) => scan.hide(path, OVERLOOKED, oid),
                Err(reason) => scan.leave_unread(path, reason),
            }
        }
        Ok(scan)
    }

    /// What git would store for something other than a regular file.
    fn look_at_other(
        &mut self,
        path: &RepoPath,
        stat: Stat,
        staged: Option<TreeEntry>,
    ) -> Result<Option<TreeEntry>> {
        if stat.kind.is_dir() {
            return match self.look_into_repository(path) {
                Err(error) if error.kind() != ErrorKind::Io => {
                    self.leave_unread(path, "git refuses to read this nested repository");
                    Ok(staged)
                }
                looked => looked,
            };
        }
        if !stat.kind.is_symlink() {
            return Ok(None);
        }
        let place = path.under(&self.checkout.root);
        let target = fs::read_link(&place).at(&place)?;
        Ok(Some(TreeEntry {
            mode: Mode::Symlink,
            oid: self
                .algorithm
                .hash(GitKind::Blob, target.as_os_str().as_encoded_bytes()),
        }))
    }

    /// Git's tree holds only the HEAD of a submodule or nested repository; edits in it are hidden.
    fn look_into_repository(&mut self, path: &RepoPath) -> Result<Option<TreeEntry>> {
        let inner = Checkout::find(&path.under(&self.checkout.root))?;
        if inner.root == self.checkout.root {
            return Ok(None);
        }
        let mut scan = Self::new(&inner)?;
        let changes = std::mem::take(&mut scan.changes);
        let hidden = scan
            .hidden
            .iter()
            .map(|(path, (_, hash))| (path.clone(), hash.clone()));
        let state = scan.state_of(scan.head, &changes, hidden.collect())?;
        if state.head.is_none() || !state.changes.is_empty() || !state.hidden.is_empty() {
            let key = Id::of(&to_cbor(&(state.digest, &state.hidden)));
            self.hide(
                path,
                "a submodule or nested repository has changes of its own",
                key,
            );
        }
        Ok(state.head.map(|oid| TreeEntry {
            mode: Mode::Submodule,
            oid,
        }))
    }

    fn hide(&mut self, path: &RepoPath, reason: &'static str, key: impl ToString) {
        self.hidden.insert(path.clone(), (reason, key.to_string()));
    }

    /// What is not read is known by its stamp.
    fn leave_unread(&mut self, path: &RepoPath, reason: &'static str) {
        let stamp = path
            .under(&self.checkout.root)
            .metadata()
            .ok()
            .and_then(|meta| Stamp::of(&meta));
        self.hide(path, reason, Id::of(&to_cbor(&stamp)));
    }

    /// Equal for two scans that found the same HEAD, index and files.
    pub(crate) fn fingerprint(&self) -> Id {
        Id::of(&to_cbor(&(
            self.head,
            &self.branch,
            &self.hidden,
            key_of_changes(&self.changes),
        )))
    }

    /// What differs from HEAD, by kinds and ids alone.
    pub(crate) fn without_content(&self) -> Vec<FileChange> {
        let file = |(path, change): (&RepoPath, &Change)| FileChange {
            path: path.clone(),
            base: change.base.map(TreeEntry::in_git),
            staged: change.staged.map(TreeEntry::in_git),
            disk: change.disk.map(TreeEntry::in_git),
            intended: change.intended,
            committed_secret: false,
        };
        self.changes.iter().map(file).collect()
    }

    /// What git would store for `path` now.
    pub(crate) fn on_disk(&mut self, path: &RepoPath) -> Result<Option<TreeEntry>> {
        match self.changes.get(path) {
            Some(change) => Ok(change.disk),
            None => self.trees.file(self.head, path),
        }
    }

    pub(crate) fn in_index(&mut self, path: &RepoPath) -> Result<Option<TreeEntry>> {
        match self.changes.get(path) {
            Some(change) => Ok(change.staged),
            None => self.trees.file(self.head, path),
        }
    }

    /// The tree that `changes` make of `head`.
    pub(super) fn state_of(
        &mut self,
        head: Option<Oid>,
        changes: &BTreeMap<RepoPath, Change>,
        hidden: BTreeMap<RepoPath, String>,
    ) -> Result<TreeState> {
        let edited = changes
            .iter()
            .filter(|(_, change)| change.disk != change.base);
        let entries = edited
            .clone()
            .map(|(path, change)| (path.as_bytes(), change.disk));
        let digest = self.trees.digest(self.algorithm, head, entries.collect())?;
        let label = |entry: Option<TreeEntry>| entry.map(|entry| entry.label()).unwrap_or_default();
        Ok(TreeState {
            head,
            digest,
            changes: edited
                .take(Self::NAMED_CHANGES)
                .map(|(path, change)| (path.clone(), label(change.disk)))
                .collect(),
            hidden,
            inputs: BTreeMap::new(),
        })
    }

    /// An id of all that the tree has at `paths`, which are files or folders.
    pub(super) fn digest_of(
        &mut self,
        paths: &[RepoPath],
        hidden: &BTreeMap<RepoPath, String>,
        head: Option<Oid>,
        changes: &BTreeMap<RepoPath, Change>,
    ) -> Result<Id> {
        let mut parts = Vec::new();
        for path in paths {
            let committed = self.trees.entry(head, path)?;
            if let Some(change) = changes.get(path) {
                parts.push(change.disk.map(|entry| entry.oid));
            } else if committed.is_some_and(|entry| entry.mode != Mode::Tree) {
                parts.push(committed.map(|entry| entry.oid));
            } else {
                let prefix = [path.as_bytes(), b"/"].concat();
                let within = changes.iter().filter_map(|(inner, change)| {
                    Some((inner.as_bytes().strip_prefix(&prefix[..])?, change.disk))
                });
                let folder = committed.map(|entry| entry.oid);
                parts.push(Some(self.trees.digest(
                    self.algorithm,
                    folder,
                    within.collect(),
                )?));
            }
        }
        let touches = |other: &RepoPath| {
            paths
                .iter()
                .any(|path| other.is_within(path) || path.is_within(other))
        };
        let hidden: Vec<_> = hidden.iter().filter(|(path, _)| touches(path)).collect();
        Ok(Id::of(&to_cbor(&(parts, hidden))))
    }

    /// Where git is told that the disk has no executable bit or no links, it cannot see the kind that
    /// `earlier` gave a file. That kind then stays.
    pub(crate) fn keep_kinds_of(&mut self, earlier: &Work) -> Result<()> {
        let mut is_off = BTreeMap::new();
        for file in &earlier.files {
            let Some(kind) = file.disk.as_ref().map(|version| version.mode) else {
                continue;
            };
            let staged = file
                .staged
                .as_ref()
                .map_or(Mode::File, |version| version.mode);
            let setting = match (kind, staged) {
                (Mode::File, Mode::Executable) | (Mode::Executable, Mode::File) => "core.fileMode",
                (Mode::File | Mode::Executable, Mode::Symlink) => "core.symlinks",
                _ => continue,
            };
            let Some(now) = self.on_disk(&file.path)?.filter(|now| now.mode == staged) else {
                continue;
            };
            if !is_off.contains_key(setting) {
                let value = self.checkout.git().config("bool", setting)?;
                is_off.insert(setting, value.as_deref() == Some("false"));
            }
            if is_off[setting] {
                let committed = self.trees.file(self.head, &file.path)?;
                let change = self.changes.entry(file.path.clone()).or_insert(Change {
                    base: committed,
                    staged: committed,
                    size: file.disk.as_ref().map_or(0, Version::size),
                    ..Change::default()
                });
                change.disk = Some(TreeEntry { mode: kind, ..now });
            }
        }
        Ok(())
    }

    /// Whether the checkout has all of `work`'s commits and files, whatever else it has.
    pub(crate) fn contains(&mut self, work: &Work) -> Result<bool> {
        for file in &work.files {
            if self.on_disk(&file.path)? != file.disk.as_ref().map(|version| version.entry()) {
                return Ok(false);
            }
        }
        self.checkout.git().is_ancestor(work.head, self.head)
    }
}

impl TreeEntry {
    /// Enough to tell two versions of a path apart.
    pub(crate) fn label(self) -> String {
        format!("{} {}", self.mode.octal(), self.oid.short())
    }
}
