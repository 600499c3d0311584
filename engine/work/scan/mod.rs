//! One look at a checkout: what differs from HEAD, and which tree that makes. It writes nothing of
//! git's and takes no lock.

mod ids;
mod look;
mod porcelain;
mod status;
#[cfg(unix)]
mod sweep;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};

use self::ids::{FileOnDisk, ids_of};
pub(crate) use self::look::Look;
use self::status::{OnDisk, Reported};
use crate::cache::Stamp;
use crate::config::{Limits, Settings};
use crate::disk::{is_executable, permission_bits};
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::git::Checkout;
use crate::object::{
    FileChange, GitKind, Id, Mode, Oid, RepoPath, TreeState, Version, Work, to_cbor,
};
use crate::work::convert::Conversion;
use crate::work::hashing::Algorithm;
use crate::work::trees::{TreeEntry, Trees};

#[derive(Clone, Debug, Default)]
pub(crate) struct Change {
    pub base: Option<TreeEntry>,
    pub staged: Option<TreeEntry>,
    pub disk: Option<TreeEntry>,
    /// The mode that `git add --intent-to-add` noted.
    pub intended: Option<Mode>,
    pub unmerged: bool,
    pub size: u64,
    pub permissions: Option<u32>,
    pub(in crate::work) conversion: Conversion,
}

pub(crate) struct Scan {
    pub checkout: Checkout,
    pub head: Option<Oid>,
    pub branch: Option<String>,
    pub changes: BTreeMap<RepoPath, Change>,
    /// Differences that the digest cannot show, each with why it is not carried and a hash of it.
    pub hidden: BTreeMap<RepoPath, (&'static str, String)>,
    /// The versions in which [`Self::state`] found no secret.
    pub(super) clean: BTreeSet<(RepoPath, Oid)>,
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
            status,
            metas,
            attributes,
        } = look;
        let checkout = &checkout;
        let conversions = attributes.of(&status)?;
        trees.preload(status.head, status.paths.keys())?;

        let algorithm = match checkout.format.hash {
            gix_hash::Kind::Sha256 => Algorithm::Sha256,
            _ => Algorithm::Sha1,
        };
        let overlooked = status.overlooked;
        let mut doubtful = Vec::new();
        let mut changes = Vec::new();
        let mut looks = Vec::new();
        for ((path, reported), meta) in status.paths.into_iter().zip(metas) {
            let Reported {
                staged,
                intended,
                unmerged,
                disk,
            } = reported;
            let base = trees.file(status.head, &path)?;
            let staged = if unmerged { base } else { staged };
            let conversion = conversions.get(&path).copied().unwrap_or_default();
            if let OnDisk::Doubtful(_) = disk {
                doubtful.push(path.clone());
            }
            looks.push((path.clone(), disk, meta));
            changes.push((
                path,
                Change {
                    base,
                    staged,
                    intended,
                    unmerged,
                    conversion,
                    ..Change::default()
                },
            ));
        }
        let mut scan = Self {
            checkout: checkout.clone(),
            head: status.head,
            branch: status.branch,
            changes: changes.into_iter().collect(),
            hidden: BTreeMap::new(),
            clean: BTreeSet::new(),
            withheld: BTreeMap::new(),
            has_secret_commit: false,
            trees,
            algorithm,
        };
        for folder in &status.unreadable {
            scan.leave_unread(folder, "the folder cannot be read");
        }
        let mut files = scan.look_at_disk(looks, settings.is_on("core.filemode") != Some(false))?;
        for (path, staged) in &overlooked {
            let path_on_disk = path.under(&checkout.root);
            files.push((
                path.clone(),
                Some(*staged),
                path_on_disk.metadata().at(path_on_disk)?,
            ));
        }
        scan.leave_out_huge(&mut files);
        let ids = ids_of(checkout, algorithm, &files, &conversions)?;
        for ((path, staged, _), oid) in files.iter().zip(ids) {
            let is_overlooked = overlooked.contains_key(path);
            match (
                oid,
                scan.changes
                    .get_mut(path)
                    .and_then(|change| change.disk.as_mut()),
            ) {
                (Some(oid), _) if is_overlooked && Some(oid) != staged.map(|entry| entry.oid) => {
                    scan.hide(
                        path,
                        "git is told to overlook its edits (assume-unchanged or skip-worktree)",
                        oid,
                    );
                }
                (Some(oid), Some(entry)) if !is_overlooked => entry.oid = oid,
                (Some(_), _) => {}
                (None, _) => scan.leave_unread(path, "it cannot be read"),
            }
        }
        for path in doubtful {
            let is_same =
                |change: &Change| change.disk == change.staged && change.staged == change.base;
            if scan.changes.get(&path).is_some_and(is_same) && !scan.hidden.contains_key(&path) {
                scan.changes.remove(&path);
            }
        }
        Ok(scan)
    }

    /// Fills in what is on disk, and returns the regular files, which still need their ids.
    fn look_at_disk(
        &mut self,
        looks: Vec<(RepoPath, OnDisk, Option<Metadata>)>,
        trusts_modes: bool,
    ) -> Result<Vec<FileOnDisk>> {
        let mut files = Vec::new();

        let unknown = self.algorithm.hash(GitKind::Blob, &[]);
        for (path, look, meta) in looks {
            let look = match look {
                OnDisk::Doubtful(mode) => OnDisk::Look(Some(mode)),
                look => look,
            };
            let staged = self.changes.get(&path).and_then(|change| change.staged);
            let disk = match (look, &meta) {
                (OnDisk::AsStaged, _) => staged,
                (OnDisk::Look(_), Some(meta)) if meta.is_dir() => {
                    match self.look_into_repository(&path) {
                        Err(error) if error.kind() != ErrorKind::Io => {
                            self.leave_unread(&path, "git refuses to read this nested repository");
                            staged
                        }
                        looked => looked?,
                    }
                }
                (OnDisk::Look(_), Some(meta)) if meta.is_symlink() => {
                    let place = path.under(&self.checkout.root);
                    let target = fs::read_link(&place).at(&place)?;
                    Some(TreeEntry {
                        mode: Mode::Symlink,
                        oid: self
                            .algorithm
                            .hash(GitKind::Blob, target.as_os_str().as_encoded_bytes()),
                    })
                }
                (OnDisk::Look(mode), Some(meta)) if meta.is_file() => {
                    let own_mode = if is_executable(meta) && trusts_modes {
                        Mode::Executable
                    } else {
                        Mode::File
                    };
                    files.push((path.clone(), staged, meta.clone()));
                    Some(TreeEntry {
                        mode: mode.unwrap_or(own_mode),
                        oid: unknown,
                    })
                }
                _ => None,
            };
            let change = self.changes.entry(path).or_default();
            change.disk = disk;
            let meta = meta.filter(Metadata::is_file);
            change.permissions = meta.as_ref().and_then(permission_bits);
            change.size = meta.map_or(0, |meta| meta.len());
        }
        Ok(files)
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

    /// A file that is too large to carry is known by its stamp. Hashing it could outlast any hook.
    fn leave_out_huge(&mut self, files: &mut Vec<FileOnDisk>) {
        let mut limit = Limits::default().file_bytes;
        if files.iter().all(|(.., meta)| meta.len() <= limit) {
            return;
        }
        if let Ok(Some(settings)) = Settings::read(&self.checkout) {
            limit = limit.max(settings.limits.file_bytes);
        }
        for (path, ..) in files.extract_if(.., |(.., meta)| meta.len() > limit) {
            self.leave_unread(&path, "it is over the limit for one file");
        }
    }

    fn leave_unread(&mut self, path: &RepoPath, reason: &'static str) {
        let stamp = path
            .under(&self.checkout.root)
            .metadata()
            .ok()
            .and_then(|meta| Stamp::of(&meta));
        self.hide(path, reason, Id::of(&to_cbor(&stamp)));
        if let Some(change) = self.changes.get_mut(path) {
            change.disk = change.staged;
        }
    }

    /// Equal for two scans that found the same HEAD, index and files.
    pub(crate) fn fingerprint(&self, limits: Limits) -> Id {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&to_cbor(&(self.head, &self.branch, &self.hidden, limits)));
        for (path, change) in &self.changes {
            hasher.update(
                format!(
                    "{path:?}{}{:?}{:?}",
                    change.size, change.permissions, change.intended
                )
                .as_bytes(),
            );
            for entry in [change.staged, change.disk] {
                hasher.update(entry.map_or("none", |entry| entry.mode.octal()).as_bytes());
                hasher.update(entry.as_ref().map_or(&[], |entry| entry.oid.as_bytes()));
            }
        }
        Id(*hasher.finalize().as_bytes())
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
