//! Reading commits' trees from git, and hashing the tree that a set of changes would give.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use bstr::ByteSlice as _;
use gix_object::tree::{self, EntryKind};
use gix_object::{CommitRefIter, TreeRefIter, WriteTo as _};
use serde::{Deserialize, Serialize};

use super::hashing::Algorithm;
use crate::error::{ErrorKind, Result};
use crate::git::{Checkout, Git, GitObjects, nul_separated, unreadable};
use crate::object::{GitKind, Mode, Oid, RepoPath, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TreeEntry {
    pub mode: Mode,
    pub oid: Oid,
}

impl TreeEntry {
    /// The version that git's own object database holds.
    pub(super) fn in_git(self) -> Version {
        Version {
            mode: self.mode,
            oid: self.oid,
            content: None,
            raw: false,
        }
    }
}

impl Version {
    pub(crate) fn entry(&self) -> TreeEntry {
        TreeEntry {
            mode: self.mode,
            oid: self.oid,
        }
    }
}

/// What commits did to one path.
pub(crate) struct Edit {
    pub path: RepoPath,
    pub old: Option<TreeEntry>,
    pub new: Option<TreeEntry>,
}

/// Reads git's raw form of a diff, as `-z --no-renames` gives it.
pub(super) fn edits_in(raw: &[u8]) -> Vec<Edit> {
    let entry = |mode: &[u8], oid: &[u8]| {
        Some(TreeEntry {
            mode: Mode::parse(mode)?,
            oid: Oid::parse(oid)?,
        })
    };
    let mut fields = nul_separated(raw);
    let mut edits = Vec::new();
    while let Some(field) = fields.next() {
        let words = field
            .trim_ascii_start()
            .strip_prefix(b":")
            .unwrap_or_default()
            .split_str(" ");
        if let [old_mode, new_mode, old, new, _] = words.collect::<Vec<_>>()[..]
            && let Some(path) = fields.next()
        {
            edits.push(Edit {
                path: RepoPath::new(path),
                old: entry(old_mode, old),
                new: entry(new_mode, new),
            });
        }
    }
    edits
}

pub(super) type Folder = BTreeMap<Vec<u8>, TreeEntry>;

const SMALL: u64 = 256 << 10;

impl From<EntryKind> for Mode {
    fn from(kind: EntryKind) -> Self {
        match kind {
            EntryKind::Blob => Self::File,
            EntryKind::BlobExecutable => Self::Executable,
            EntryKind::Link => Self::Symlink,
            EntryKind::Commit => Self::Submodule,
            EntryKind::Tree => Self::Tree,
        }
    }
}

impl From<Mode> for EntryKind {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::File => Self::Blob,
            Mode::Executable => Self::BlobExecutable,
            Mode::Symlink => Self::Link,
            Mode::Submodule => Self::Commit,
            Mode::Tree => Self::Tree,
        }
    }
}

fn parse_folder(bytes: &[u8], hash: gix_hash::Kind) -> Option<Folder> {
    let entries = TreeRefIter::from_bytes(bytes, hash).map(|entry| {
        let entry = entry.ok()?;
        Some((
            entry.filename.to_vec(),
            TreeEntry {
                mode: entry.mode.kind().into(),
                oid: entry.oid.into(),
            },
        ))
    });
    entries.collect()
}

fn encode_folder(entries: BTreeMap<&[u8], TreeEntry>) -> Result<Vec<u8>> {
    let entry = |(name, entry): (&[u8], TreeEntry)| tree::Entry {
        mode: EntryKind::from(entry.mode).into(),
        filename: name.into(),
        oid: entry.oid.into(),
    };
    let mut tree = gix_object::Tree {
        entries: entries.into_iter().map(entry).collect(),
    };
    tree.entries.sort();
    let mut bytes = Vec::new();
    tree.write_to(&mut bytes)
        .map_err(|cause| ErrorKind::Git.error(format!("no git tree can hold this: {cause}")))?;
    Ok(bytes)
}

pub(crate) struct Trees {
    objects: GitObjects,
    folders: HashMap<Oid, Rc<Folder>>,
    ahead: HashMap<Oid, (GitKind, Vec<u8>)>,
}

impl From<GitObjects> for Trees {
    fn from(objects: GitObjects) -> Self {
        Self {
            objects,
            folders: HashMap::new(),
            ahead: HashMap::new(),
        }
    }
}

impl Trees {
    pub(crate) fn of(checkout: &Checkout) -> Result<Self> {
        GitObjects::of(checkout).map(Self::from)
    }

    pub(crate) fn new(git: &Git) -> Result<Self> {
        GitObjects::through(git).map(Self::from)
    }

    pub(crate) fn size(&mut self, oid: Oid) -> Result<Option<u64>> {
        match self.ahead.get(&oid) {
            Some((_, bytes)) => Ok(Some(bytes.len() as u64)),
            None => Ok(self.sizes(&[oid])?.pop().flatten()),
        }
    }

    pub(super) fn sizes(&mut self, oids: &[Oid]) -> Result<Vec<Option<u64>>> {
        self.objects.sizes(oids)
    }

    /// Reads those of `oids` that are small, in place of the ones that were read ahead before.
    pub(super) fn read_ahead(&mut self, mut oids: Vec<Oid>) -> Result<()> {
        let mut sizes = self.sizes(&oids)?.into_iter();
        oids.retain(|_| sizes.next().flatten().is_some_and(|size| size <= SMALL));
        let objects = self.objects.contents(&oids)?;
        self.ahead = oids.into_iter().zip(objects).collect();
        Ok(())
    }

    pub(super) fn object(&mut self, oid: Oid) -> Result<(GitKind, Vec<u8>)> {
        match self.ahead.remove(&oid) {
            Some(object) => Ok(object),
            None => self
                .objects
                .contents(&[oid])?
                .pop()
                .ok_or_else(|| unreadable(oid)),
        }
    }

    pub(super) fn blob(&mut self, oid: Oid) -> Result<Vec<u8>> {
        Ok(self.object(oid)?.1)
    }

    /// The entries of a tree, or of a commit's root.
    pub(super) fn folder(&mut self, of: Option<Oid>) -> Result<Rc<Folder>> {
        let Some(of) = of else {
            return Ok(Rc::default());
        };
        if let Some(folder) = self.folders.get(&of) {
            return Ok(folder.clone());
        }
        self.load_folders(vec![of])?;
        Ok(self.folders[&of].clone())
    }

    fn load_folders(&mut self, mut wanted: Vec<Oid>) -> Result<()> {
        wanted.retain(|oid| !self.folders.contains_key(oid));
        wanted.sort_unstable();
        wanted.dedup();
        for (oid, (kind, mut bytes)) in wanted.iter().zip(self.objects.contents(&wanted)?) {
            let hash = gix_hash::ObjectId::from(*oid).kind();
            if kind == GitKind::Commit {
                let root = CommitRefIter::from_bytes(&bytes, hash)
                    .tree_id()
                    .map_err(|_| unreadable(oid))?;
                bytes = self.object(Oid::from(&*root))?.1;
            }
            let folder = parse_folder(&bytes, hash).ok_or_else(|| unreadable(oid))?;
            self.folders.insert(*oid, Rc::new(folder));
        }
        Ok(())
    }

    /// Reads the folders along `paths`, one level at a time.
    pub(super) fn preload<'a>(
        &mut self,
        commit: Option<Oid>,
        paths: impl Iterator<Item = &'a RepoPath>,
    ) -> Result<()> {
        let mut level: Vec<_> = paths
            .filter_map(|path| Some((commit?, path.as_bytes())))
            .collect();
        while !level.is_empty() {
            self.load_folders(level.iter().map(|(folder, _)| *folder).collect())?;
            let descend = |(folder, path): (Oid, &'a [u8])| {
                let (name, rest) = path.split_once_str("/")?;
                let inner = self.folders[&folder]
                    .get(name)
                    .filter(|entry| entry.mode == Mode::Tree)?;
                Some((inner.oid, rest))
            };
            level = level.into_iter().filter_map(descend).collect();
        }
        Ok(())
    }

    /// What a commit has at `path`, be it a folder.
    pub(crate) fn entry(
        &mut self,
        commit: Option<Oid>,
        path: &RepoPath,
    ) -> Result<Option<TreeEntry>> {
        let mut found = commit.map(|oid| TreeEntry {
            mode: Mode::Tree,
            oid,
        });
        for name in path.parts() {
            found = self
                .folder(
                    found
                        .filter(|entry| entry.mode == Mode::Tree)
                        .map(|entry| entry.oid),
                )?
                .get(name)
                .copied();
        }
        Ok(found)
    }

    pub(crate) fn file(
        &mut self,
        commit: Option<Oid>,
        path: &RepoPath,
    ) -> Result<Option<TreeEntry>> {
        Ok(self
            .entry(commit, path)?
            .filter(|entry| entry.mode != Mode::Tree))
    }

    /// The id of `commit`'s tree with `changes` made. Only the folders along them are read.
    pub(super) fn digest(
        &mut self,
        algorithm: Algorithm,
        commit: Option<Oid>,
        changes: Vec<(&[u8], Option<TreeEntry>)>,
    ) -> Result<Oid> {
        Ok(self
            .rebuild(algorithm, commit, changes)?
            .unwrap_or_else(|| algorithm.hash(GitKind::Tree, &[])))
    }

    fn rebuild(
        &mut self,
        algorithm: Algorithm,
        tree: Option<Oid>,
        changes: Vec<(&[u8], Option<TreeEntry>)>,
    ) -> Result<Option<Oid>> {
        let before = self.folder(tree)?;
        let mut after: BTreeMap<&[u8], TreeEntry> = before
            .iter()
            .map(|(name, entry)| (name.as_slice(), *entry))
            .collect();
        let mut files = Vec::new();
        let mut below = BTreeMap::<_, Vec<_>>::new();
        for (path, entry) in changes {
            match path.split_once_str("/") {
                Some((folder, rest)) => below.entry(folder).or_default().push((rest, entry)),
                None => files.push((path, entry)),
            }
        }
        let is_folder = |entry: &TreeEntry| entry.mode == Mode::Tree;
        for (name, changes) in below {
            let old = before
                .get(name)
                .copied()
                .filter(is_folder)
                .map(|entry| entry.oid);
            match self.rebuild(algorithm, old, changes)? {
                Some(oid) => after.insert(
                    name,
                    TreeEntry {
                        mode: Mode::Tree,
                        oid,
                    },
                ),
                None => old.and_then(|_| after.remove(name)),
            };
        }
        for (name, entry) in files {
            match entry {
                Some(entry) => after.insert(name, entry),
                // The file may have made way for a folder.
                None if after.get(name).is_some_and(is_folder) => None,
                None => after.remove(name),
            };
        }
        let bytes = encode_folder(after)?;
        Ok((!bytes.is_empty()).then(|| algorithm.hash(GitKind::Tree, &bytes)))
    }
}
