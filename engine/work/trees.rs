//! Reading commits' trees from git, and hashing the tree that a set of changes would give.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead as _, Read as _, Write as _};
use std::rc::Rc;

use bstr::ByteSlice as _;
use serde::{Deserialize, Serialize};

use super::hashing::Algorithm;
use crate::error::{Error, ErrorKind, Result};
use crate::git::{Git, Pipe, nul_separated};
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

type Folder = BTreeMap<Vec<u8>, TreeEntry>;

/// So many requests fit in the smallest pipe. More could block while git waits for us to read.
pub(super) const AT_ONCE: usize = 48;
const SMALL: u64 = 256 << 10;

fn parse_folder(mut bytes: &[u8], id_length: usize) -> Option<Folder> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let (mode, rest) = bytes.split_once_str(" ")?;
        let (name, rest) = rest.split_once_str("\0")?;
        let (oid, rest) = rest.split_at_checked(id_length)?;
        bytes = rest;
        entries.push((
            name.to_vec(),
            TreeEntry {
                mode: Mode::parse(mode)?,
                oid: Oid::from_bytes(oid)?,
            },
        ));
    }
    Some(entries.into_iter().collect())
}

pub(crate) struct Trees {
    git: Pipe,
    folders: HashMap<Oid, Rc<Folder>>,
    ahead: HashMap<Oid, (GitKind, Vec<u8>)>,
}

fn unreadable(what: impl std::fmt::Display) -> Error {
    ErrorKind::Git
        .error(format!("git cannot read object {what}"))
        .with_hint("Run: git fsck")
}

impl Trees {
    pub(crate) fn new(git: &Git) -> Result<Self> {
        Ok(Self {
            git: git.pipe(&["cat-file", "--batch-command"])?,
            folders: HashMap::new(),
            ahead: HashMap::new(),
        })
    }

    /// Asks about several objects with one write, which saves a wait for each.
    fn ask(&mut self, command: &str, names: &[String]) -> Result<()> {
        let lines: String = names
            .iter()
            .map(|name| format!("{command} {name}\n"))
            .collect();
        self.git
            .input
            .write_all(lines.as_bytes())
            .map_err(|cause| unreadable(names.join(" ")).caused_by(cause))
    }

    /// The kind and size in git's next answer, or `None` if it does not have the object.
    fn header(&mut self, name: &str) -> Result<Option<(GitKind, u64)>> {
        let mut line = String::new();
        self.git
            .output
            .read_line(&mut line)
            .map_err(|cause| unreadable(name).caused_by(cause))?;
        let (kind, size) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "missing"] => return Ok(None),
            [_, "tree", size] => (GitKind::Tree, size),
            [_, "commit", size] => (GitKind::Commit, size),
            [_, _, size] => (GitKind::Blob, size),
            _ => return Err(unreadable(name)),
        };
        Ok(Some((kind, size.parse().map_err(|_| unreadable(name))?)))
    }

    fn body(&mut self, name: &str) -> Result<(GitKind, Vec<u8>)> {
        let (kind, size) = self.header(name)?.ok_or_else(|| unreadable(name))?;
        let mut bytes = vec![0; size as usize + 1];
        self.git
            .output
            .read_exact(&mut bytes)
            .map_err(|cause| unreadable(name).caused_by(cause))?;
        bytes.pop();
        Ok((kind, bytes))
    }

    pub(crate) fn size(&mut self, oid: Oid) -> Result<Option<u64>> {
        match self.ahead.get(&oid) {
            Some((_, bytes)) => Ok(Some(bytes.len() as u64)),
            None => Ok(self.sizes(&[oid])?.pop().flatten()),
        }
    }

    pub(super) fn sizes(&mut self, oids: &[Oid]) -> Result<Vec<Option<u64>>> {
        let mut sizes = Vec::new();
        for group in oids.chunks(AT_ONCE) {
            let names: Vec<_> = group.iter().map(Oid::to_string).collect();
            self.ask("info", &names)?;
            for name in &names {
                sizes.push(self.header(name)?.map(|(_, size)| size));
            }
        }
        Ok(sizes)
    }

    /// Reads those of `oids` that are small, in place of the ones that were read ahead before.
    pub(super) fn read_ahead(&mut self, mut oids: Vec<Oid>) -> Result<()> {
        let mut sizes = self.sizes(&oids)?.into_iter();
        oids.retain(|_| sizes.next().flatten().is_some_and(|size| size <= SMALL));
        let objects = self.contents(&oids.iter().map(Oid::to_string).collect::<Vec<_>>())?;
        self.ahead = oids.into_iter().zip(objects).collect();
        Ok(())
    }

    fn contents(&mut self, names: &[String]) -> Result<Vec<(GitKind, Vec<u8>)>> {
        let mut objects = Vec::new();
        for group in names.chunks(AT_ONCE) {
            self.ask("contents", group)?;
            for name in group {
                objects.push(self.body(name)?);
            }
        }
        Ok(objects)
    }

    pub(super) fn object(&mut self, oid: Oid) -> Result<(GitKind, Vec<u8>)> {
        match self.ahead.remove(&oid) {
            Some(object) => Ok(object),
            None => self
                .contents(&[oid.to_string()])?
                .pop()
                .ok_or_else(|| unreadable(oid)),
        }
    }

    pub(super) fn blob(&mut self, oid: Oid) -> Result<Vec<u8>> {
        Ok(self.object(oid)?.1)
    }

    /// The entries of a tree, or of a commit's root.
    fn folder(&mut self, of: Option<Oid>) -> Result<Rc<Folder>> {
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
        let names: Vec<_> = wanted.iter().map(|oid| format!("{oid}^{{tree}}")).collect();
        for (oid, (_, bytes)) in wanted.into_iter().zip(self.contents(&names)?) {
            let folder =
                parse_folder(&bytes, oid.as_bytes().len()).ok_or_else(|| unreadable(oid))?;
            self.folders.insert(oid, Rc::new(folder));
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
        let mut entries: Vec<_> = after.into_iter().collect();
        let git_order = |(name, entry): &(&[u8], TreeEntry)| {
            [
                *name,
                if is_folder(entry) {
                    b"/".as_slice()
                } else {
                    b""
                },
            ]
            .concat()
        };
        entries.sort_by_cached_key(git_order);
        let mut bytes = Vec::new();
        for (name, entry) in entries {
            for part in [
                entry.mode.octal().as_bytes(),
                b" ",
                name,
                b"\0",
                entry.oid.as_bytes(),
            ] {
                bytes.extend_from_slice(part);
            }
        }
        Ok((!bytes.is_empty()).then(|| algorithm.hash(GitKind::Tree, &bytes)))
    }
}
