//! One look at a checkout: what differs from HEAD, and which tree that makes. It writes nothing of
//! git's and takes no lock.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};

use bstr::ByteSlice as _;
use rayon::prelude::*;

use super::convert::{ASK_ATTRIBUTES, Conversion, conversions, ids_as_added};
use super::hashing::{Algorithm, HashCache, Stamp, read_cache, write_cache};
use super::trees::{Entry, Trees};
use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::object::{GitKind, Mode, Oid, RepoPath, TreeState, Work};
use crate::repo::{Checkout, Git, nul_separated, nul_terminated};

const STATUS: [&str; 8] = [
    "status",
    "--porcelain=v2",
    "-z",
    "-uall",
    "--no-renames",
    "--ignore-submodules=none",
    "--branch",
    "--no-ahead-behind",
];
/// A tree state names at most this many changed paths. Its digest covers them all.
const NAMED_CHANGES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Change {
    pub base: Option<Entry>,
    pub staged: Option<Entry>,
    pub disk: Option<Entry>,
    pub intent_to_add: bool,
    pub unmerged: bool,
    pub size: u64,
    pub(super) conversion: Conversion,
}

impl Change {
    pub(crate) fn status(&self) -> &'static str {
        crate::object::status_of(
            self.base.is_some(),
            self.staged.is_some() || self.intent_to_add,
            self.disk.is_some(),
        )
    }
}

/// What git's status says of a path on disk.
#[derive(Clone, Copy)]
enum OnDisk {
    AsStaged,
    /// Changed or new. Git gives the mode only of files that it tracks.
    Look(Option<Mode>),
    Gone,
}

pub(crate) struct Scan {
    pub checkout: Checkout,
    pub head: Option<Oid>,
    pub branch: Option<String>,
    pub changes: BTreeMap<RepoPath, Change>,
    /// Differences that the digest cannot show, each with why it is not carried and a hash of it.
    pub hidden: BTreeMap<RepoPath, (&'static str, String)>,
    pub trees: Trees,
    pub(super) algorithm: Algorithm,
}

impl Scan {
    pub(crate) fn new(checkout: &Checkout) -> Result<Self> {
        let git = checkout.git();
        let status = git.start(&STATUS)?;
        let attributes = git.start(&ASK_ATTRIBUTES)?;
        let trees = Trees::new(&git)?;
        let overlooked = overlooked(checkout)?;
        let status = status.finish(&[])?;

        let mut scan = Self {
            checkout: checkout.clone(),
            head: None,
            branch: None,
            changes: BTreeMap::new(),
            hidden: BTreeMap::new(),
            trees,
            algorithm: Algorithm::Sha1,
        };
        let mut looks = BTreeMap::new();
        for line in nul_separated(&status) {
            let unreadable = || ErrorKind::Git.error(format!("git status printed {:?}", line.as_bstr()));
            scan.read_status(line, &mut looks).ok_or_else(unreadable)?;
        }
        scan.algorithm = match scan.head {
            Some(head) => Algorithm::of(head),
            None if git.ask(&["rev-parse", "--show-object-format"])?.as_deref() == Some("sha256") => {
                Algorithm::Sha256
            }
            None => Algorithm::Sha1,
        };
        let overlooked: Vec<_> =
            overlooked.into_iter().filter(|(path, _)| path.under(&checkout.root).is_file()).collect();
        let asked = nul_terminated(scan.changes.keys().chain(overlooked.iter().map(|(path, _)| path)));
        let conversions =
            if asked.is_empty() { BTreeMap::new() } else { conversions(&attributes.finish(&asked)?) };
        for (path, change) in &mut scan.changes {
            change.base = scan.trees.file(scan.head, path)?;
            change.conversion = conversions.get(path).copied().unwrap_or_default();
            if change.unmerged {
                change.staged = change.base;
            }
        }
        let mut files = scan.look_at_disk(&git, looks)?;
        for (path, staged) in &overlooked {
            let path_on_disk = path.under(&checkout.root);
            files.push((path.clone(), Some(*staged), path_on_disk.metadata().at(path_on_disk)?));
        }
        let ids = scan.hash_files(&git, &files, &conversions)?;
        for ((path, staged, _), oid) in files.iter().zip(ids) {
            let is_overlooked = overlooked.binary_search_by(|(other, _)| other.cmp(path)).is_ok();
            match (oid, scan.changes.get_mut(path).and_then(|change| change.disk.as_mut())) {
                (Some(oid), _) if is_overlooked && Some(oid) != staged.map(|entry| entry.oid) => {
                    scan.hide(
                        path,
                        "git is told to overlook its edits (assume-unchanged or skip-worktree)",
                        oid,
                    );
                }
                (Some(oid), Some(entry)) if !is_overlooked => entry.oid = oid,
                (Some(_), _) => {}
                (None, _) => scan.leave_unread(path),
            }
        }
        Ok(scan)
    }

    fn read_status(&mut self, line: &[u8], looks: &mut BTreeMap<RepoPath, OnDisk>) -> Option<()> {
        let fields = |count| line.splitn_str(count, " ").collect::<Vec<_>>();
        let (path, change, look, submodule) = match *line.first()? {
            b'#' => {
                match fields(3)[..] {
                    [_, b"branch.oid", oid] => self.head = Oid::parse(oid),
                    [_, b"branch.head", name] if name != b"(detached)" => {
                        self.branch = Some(name.to_str_lossy().into())
                    }
                    _ => {}
                }
                return Some(());
            }
            b'?' => {
                let path = line.get(2..)?;
                let path = RepoPath::new(path.strip_suffix(b"/").unwrap_or(path));
                self.changes.entry(path.clone()).or_default();
                looks.insert(path, OnDisk::Look(None));
                return Some(());
            }
            b'1' => {
                let [_, &[x, y], submodule, head_mode, staged_mode, disk_mode, head, staged, path] =
                    fields(9)[..]
                else {
                    return None;
                };
                let staged =
                    Mode::parse(staged_mode).zip(Oid::parse(staged)).map(|(mode, oid)| Entry { mode, oid });
                let intent_to_add = y == b'A' && x != b'A';
                let look = match y {
                    b'.' => OnDisk::AsStaged,
                    b'D' => OnDisk::Gone,
                    _ => OnDisk::Look(Mode::parse(disk_mode)),
                };
                // Once its file is deleted, git reports an intent to add as an empty file in HEAD.
                let was_empty =
                    y == b'D' && x == b'.' && Mode::parse(head_mode).is_some() && is_empty_blob(head);
                let path = RepoPath::new(path);
                let abandoned = was_empty && self.trees.file(self.head, &path).ok()?.is_none();
                let change = Change {
                    staged: staged.filter(|_| !abandoned),
                    intent_to_add: intent_to_add || abandoned,
                    ..Change::default()
                };
                (path, change, look, submodule)
            }
            b'u' => {
                let [_, _, submodule, _, _, _, disk_mode, _, _, _, path] = fields(11)[..] else {
                    return None;
                };
                let look = Mode::parse(disk_mode).map_or(OnDisk::Gone, |mode| OnDisk::Look(Some(mode)));
                (RepoPath::new(path), Change { unmerged: true, ..Change::default() }, look, submodule)
            }
            _ => return None,
        };
        let is_dirty_submodule = matches!(submodule, [b'S', _, b'M', _] | [b'S', _, _, b'U']);
        looks.insert(
            path.clone(),
            if is_dirty_submodule { OnDisk::Look(Some(Mode::Submodule)) } else { look },
        );
        self.changes.insert(path, change);
        Some(())
    }

    /// Fills in what is on disk, and returns the regular files, which still need their ids.
    fn look_at_disk(
        &mut self,
        git: &Git,
        looks: BTreeMap<RepoPath, OnDisk>,
    ) -> Result<Vec<(RepoPath, Option<Entry>, Metadata)>> {
        let (mut files, mut trusts_modes) = (Vec::new(), None);
        let unknown = self.algorithm.hash(GitKind::Blob, &[]);
        for (path, look) in looks {
            let place = path.under(&self.checkout.root);
            let meta = match look {
                OnDisk::Gone => None,
                _ => disk::optional(fs::symlink_metadata(&place)).at(&place)?,
            };
            let staged = self.changes.get(&path).and_then(|change| change.staged);
            let disk = match (look, &meta) {
                (OnDisk::AsStaged, _) => staged,
                (OnDisk::Look(_), Some(meta)) if meta.is_dir() => self.look_into_repository(&path)?,
                (OnDisk::Look(_), Some(meta)) if meta.is_symlink() => {
                    let target = fs::read_link(&place).at(&place)?;
                    Some(Entry {
                        mode: Mode::Symlink,
                        oid: self.algorithm.hash(GitKind::Blob, target.as_os_str().as_encoded_bytes()),
                    })
                }
                (OnDisk::Look(mode), Some(meta)) if meta.is_file() => {
                    if mode.is_none() && is_executable(meta) && trusts_modes.is_none() {
                        trusts_modes = Some(git.config("bool", "core.fileMode")?.as_deref() != Some("false"));
                    }
                    let own_mode = if is_executable(meta) && trusts_modes == Some(true) {
                        Mode::Executable
                    } else {
                        Mode::File
                    };
                    files.push((path.clone(), staged, meta.clone()));
                    Some(Entry { mode: mode.unwrap_or(own_mode), oid: unknown })
                }
                _ => None,
            };
            let change = self.changes.entry(path).or_default();
            (change.disk, change.size) = (disk, meta.filter(Metadata::is_file).map_or(0, |meta| meta.len()));
        }
        Ok(files)
    }

    /// Git's tree holds only the HEAD of a submodule or nested repository; edits in it are hidden.
    fn look_into_repository(&mut self, path: &RepoPath) -> Result<Option<Entry>> {
        let inner = Checkout::find(&path.under(&self.checkout.root))?;
        if inner.root == self.checkout.root {
            return Ok(None);
        }
        let state = Self::new(&inner)?.state()?;
        if state.head.is_none() || !state.changes.is_empty() || !state.hidden.is_empty() {
            let key = crate::object::Id::of(&crate::object::to_cbor(&(state.digest, &state.hidden)));
            self.hide(path, "a submodule or nested repository has changes of its own", key);
        }
        Ok(state.head.map(|oid| Entry { mode: Mode::Submodule, oid }))
    }

    /// The id of each file, or `None` if it cannot be read.
    fn hash_files(
        &self,
        git: &Git,
        files: &[(RepoPath, Option<Entry>, Metadata)],
        conversions: &BTreeMap<RepoPath, Conversion>,
    ) -> Result<Vec<Option<Oid>>> {
        let cache = HashCache::open(self.checkout.worktree_state_dir().join("hashes"));
        let (algorithm, root) = (self.algorithm, &self.checkout.root);
        let hash = |(path, _, meta): &(RepoPath, _, Metadata)| {
            let stamp = Stamp::settled(meta);
            (
                stamp,
                cache.get(path, stamp).or_else(|| algorithm.hash_file(&path.under(root), meta.len()).ok()),
            )
        };
        let many = files.len() > 64 || files.iter().map(|(.., meta)| meta.len()).sum::<u64>() > 4 << 20;
        let hashed: Vec<_> =
            if many { files.par_iter().map(hash).collect() } else { files.iter().map(hash).collect() };
        let both = || files.iter().zip(&hashed);
        cache.save(
            both()
                .filter_map(|((path, ..), (stamp, hashed))| Some((path.clone(), stamp.zip(*hashed)?)))
                .collect(),
        );

        let converted = both().filter(|((path, ..), (_, hashed))| {
            hashed.is_some_and(|h| h.has_cr || conversions.contains_key(path))
        });
        let by_git =
            ids_as_added(git, &converted.map(|((path, staged, _), _)| (path, *staged)).collect::<Vec<_>>())?;
        Ok(both()
            .map(|((path, ..), (_, hashed))| by_git.get(path).copied().or(hashed.map(|hashed| hashed.oid)))
            .collect())
    }

    fn hide(&mut self, path: &RepoPath, reason: &'static str, key: impl ToString) {
        self.hidden.insert(path.clone(), (reason, key.to_string()));
    }

    pub(super) fn leave_unread(&mut self, path: &RepoPath) {
        let stamp = path.under(&self.checkout.root).metadata().ok().and_then(|meta| Stamp::of(&meta));
        self.hide(path, "it cannot be read", crate::object::Id::of(&crate::object::to_cbor(&stamp)));
        if let Some(change) = self.changes.get_mut(path) {
            change.disk = change.staged;
        }
    }

    /// What git would store for `path` now.
    pub(crate) fn on_disk(&mut self, path: &RepoPath) -> Result<Option<Entry>> {
        match self.changes.get(path) {
            Some(change) => Ok(change.disk),
            None => self.trees.file(self.head, path),
        }
    }

    pub(crate) fn state(&mut self) -> Result<TreeState> {
        let edited = || self.changes.iter().filter(|(_, change)| change.disk != change.base);
        let digest = self.trees.digest(
            self.algorithm,
            self.head,
            edited().map(|(path, change)| (path.as_bytes(), change.disk)).collect(),
        )?;
        let label = |entry: Option<Entry>| entry.map(|entry| entry.label()).unwrap_or_default();
        Ok(TreeState {
            head: self.head,
            digest,
            changes: edited()
                .take(NAMED_CHANGES)
                .map(|(path, change)| (path.clone(), label(change.disk)))
                .collect(),
            hidden: self.hidden.iter().map(|(path, (_, key))| (path.clone(), key.clone())).collect(),
        })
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

impl Entry {
    /// Enough to tell two versions of a path apart.
    pub(crate) fn label(self) -> String {
        format!("{} {}", self.mode.octal(), self.oid.short())
    }
}

fn is_empty_blob(oid: &[u8]) -> bool {
    Oid::parse(oid).is_some_and(|oid| oid == Algorithm::of(oid).hash(GitKind::Blob, &[]))
}

pub(crate) fn is_executable(meta: &Metadata) -> bool {
    super::apply::permission_bits(meta).is_some_and(|bits| bits & 0o100 != 0)
}

/// The index entries whose edits git's status overlooks, sorted. Listing them reads the whole index,
/// so the answer is kept until the index is replaced.
fn overlooked(checkout: &Checkout) -> Result<Vec<(RepoPath, Entry)>> {
    let cache = checkout.worktree_state_dir().join("overlooked");
    let Some(stamp) = checkout.git_dir.join("index").metadata().ok().and_then(|meta| Stamp::of(&meta)) else {
        return Ok(Vec::new());
    };
    if let Some((_, entries)) = read_cache::<(Stamp, _)>(&cache).filter(|(cached, _)| *cached == stamp) {
        return Ok(entries);
    }
    let git = checkout.git();
    let listing = git.run(&["ls-files", "-z", "-v", "--stage", "--sparse"])?;
    let flagged: Vec<_> = nul_separated(&listing).filter(|line| !matches!(line, [b'H' | b'M', ..])).collect();
    // In a sparse checkout git itself looks at any skipped file that is present.
    let sparse = flagged.iter().any(|line| line[0] == b'S')
        && git.config("bool", "core.sparseCheckout")?.as_deref() == Some("true");
    let parse = |line: &[u8]| {
        let (fields, path) = line.split_once_str("\t")?;
        let [_, mode, oid, _] = fields.split_str(" ").collect::<Vec<_>>()[..] else { return None };
        Some((
            RepoPath::new(path),
            Entry { mode: Mode::parse(mode).filter(|mode| mode.is_regular())?, oid: Oid::parse(oid)? },
        ))
    };
    let entries: Vec<_> =
        flagged.into_iter().filter(|line| !(sparse && line[0] == b'S')).filter_map(parse).collect();
    write_cache(&cache, &(stamp, &entries));
    Ok(entries)
}
