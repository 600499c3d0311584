//! Reading commits' trees from git, and hashing the tree that a set of changes would give.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead as _, Read as _, Write as _};
use std::rc::Rc;

use bstr::ByteSlice as _;
use serde::{Deserialize, Serialize};

use super::hashing::Algorithm;
use crate::error::{Error, ErrorKind, Result};
use crate::object::{GitKind, Mode, Oid, RepoPath, Version};
use crate::repo::{Git, Pipe};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub mode: Mode,
    pub oid: Oid,
}

impl Entry {
    /// The version that git's own object database holds.
    pub(super) fn in_git(self) -> Version {
        Version { mode: self.mode, oid: self.oid, content: None, raw: false }
    }
}

impl Version {
    pub(crate) fn entry(&self) -> Entry {
        Entry { mode: self.mode, oid: self.oid }
    }
}

type Folder = BTreeMap<Vec<u8>, Entry>;

pub(crate) struct Trees {
    git: Pipe,
    folders: HashMap<Oid, Rc<Folder>>,
}

fn unreadable(what: impl std::fmt::Display) -> Error {
    ErrorKind::Git.error(format!("git cannot read object {what}")).with_hint("Run: git fsck")
}

impl Trees {
    pub(crate) fn new(git: &Git) -> Result<Self> {
        Ok(Self { git: git.pipe(&["cat-file", "--batch-command"])?, folders: HashMap::new() })
    }

    /// The id, kind and size of an object, or `None` if git does not have it.
    fn request(&mut self, command: &str, name: &str) -> Result<Option<(Oid, GitKind, u64)>> {
        let mut line = String::new();
        let asked = self.git.input.write_all(format!("{command} {name}\n").as_bytes());
        asked.and_then(|()| self.git.output.read_line(&mut line)).map_err(|_| unreadable(name))?;
        let (oid, kind, size) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "missing"] => return Ok(None),
            [oid, "tree", size] => (oid, GitKind::Tree, size),
            [oid, "commit", size] => (oid, GitKind::Commit, size),
            [oid, _, size] => (oid, GitKind::Blob, size),
            _ => return Err(unreadable(name)),
        };
        Oid::parse(oid)
            .zip(size.parse().ok())
            .map(|(oid, size)| Some((oid, kind, size)))
            .ok_or_else(|| unreadable(name))
    }

    pub(crate) fn size(&mut self, oid: Oid) -> Result<Option<u64>> {
        Ok(self.request("info", &oid.to_string())?.map(|(.., size)| size))
    }

    fn contents(&mut self, name: &str) -> Result<(Oid, GitKind, Vec<u8>)> {
        let (oid, kind, size) = self.request("contents", name)?.ok_or_else(|| unreadable(name))?;
        let mut bytes = vec![0; size as usize + 1];
        self.git.output.read_exact(&mut bytes).map_err(|_| unreadable(name))?;
        bytes.pop();
        Ok((oid, kind, bytes))
    }

    pub(super) fn object(&mut self, oid: Oid) -> Result<(GitKind, Vec<u8>)> {
        self.contents(&oid.to_string()).map(|(_, kind, bytes)| (kind, bytes))
    }

    pub(super) fn blob(&mut self, oid: Oid) -> Result<Vec<u8>> {
        Ok(self.object(oid)?.1)
    }

    /// The entries of a tree, or of a commit's root.
    fn folder(&mut self, of: Option<Oid>) -> Result<Rc<Folder>> {
        let Some(of) = of else { return Ok(Rc::default()) };
        if let Some(folder) = self.folders.get(&of) {
            return Ok(folder.clone());
        }
        let (_, _, bytes) = self.contents(&format!("{of}^{{tree}}"))?;
        let (mut rest, mut folder) = (bytes.as_slice(), Vec::new());
        while !rest.is_empty() {
            let mut parse = || {
                let (mode, after) = rest.split_once_str(" ")?;
                let (name, after) = after.split_once_str("\0")?;
                let oid;
                (oid, rest) = after.split_at_checked(of.as_bytes().len())?;
                Some((name.to_vec(), Entry { mode: Mode::parse(mode)?, oid: Oid::from_bytes(oid)? }))
            };
            folder.push(parse().ok_or_else(|| unreadable(of))?);
        }
        Ok(self.folders.entry(of).or_insert(Rc::new(folder.into_iter().collect())).clone())
    }

    /// What a commit has at `path`, be it a folder.
    pub(super) fn entry(&mut self, commit: Option<Oid>, path: &RepoPath) -> Result<Option<Entry>> {
        let mut found = commit.map(|oid| Entry { mode: Mode::Tree, oid });
        for name in path.parts() {
            found = self
                .folder(found.filter(|entry| entry.mode == Mode::Tree).map(|entry| entry.oid))?
                .get(name)
                .copied();
        }
        Ok(found)
    }

    pub(crate) fn file(&mut self, commit: Option<Oid>, path: &RepoPath) -> Result<Option<Entry>> {
        Ok(self.entry(commit, path)?.filter(|entry| entry.mode != Mode::Tree))
    }

    /// The id of `commit`'s tree with `changes` made. Only the folders along them are read.
    pub(super) fn digest(
        &mut self,
        algorithm: Algorithm,
        commit: Option<Oid>,
        changes: Vec<(&[u8], Option<Entry>)>,
    ) -> Result<Oid> {
        Ok(self.rebuild(algorithm, commit, changes)?.unwrap_or_else(|| algorithm.hash(GitKind::Tree, &[])))
    }

    fn rebuild(
        &mut self,
        algorithm: Algorithm,
        tree: Option<Oid>,
        changes: Vec<(&[u8], Option<Entry>)>,
    ) -> Result<Option<Oid>> {
        let before = self.folder(tree)?;
        let mut after: BTreeMap<&[u8], Entry> =
            before.iter().map(|(name, entry)| (name.as_slice(), *entry)).collect();
        let (mut files, mut below) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (path, entry) in changes {
            match path.split_once_str("/") {
                Some((folder, rest)) => below.entry(folder).or_default().push((rest, entry)),
                None => files.push((path, entry)),
            }
        }
        let is_folder = |entry: &Entry| entry.mode == Mode::Tree;
        for (name, changes) in below {
            let old = before.get(name).copied().filter(is_folder).map(|entry| entry.oid);
            match self.rebuild(algorithm, old, changes)? {
                Some(oid) => after.insert(name, Entry { mode: Mode::Tree, oid }),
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
        let git_order = |(name, entry): &(&[u8], Entry)| {
            [*name, if is_folder(entry) { b"/".as_slice() } else { b"" }].concat()
        };
        entries.sort_by_cached_key(git_order);
        let mut bytes = Vec::new();
        for (name, entry) in entries {
            for part in [entry.mode.octal().as_bytes(), b" ", name, b"\0", entry.oid.as_bytes()] {
                bytes.extend_from_slice(part);
            }
        }
        Ok((!bytes.is_empty()).then(|| algorithm.hash(GitKind::Tree, &bytes)))
    }
}
