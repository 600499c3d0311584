//! Git's index as folders, and how it differs from HEAD.

use std::collections::BTreeMap;

use bstr::ByteSlice as _;
use gix_index::Entry;
use gix_index::entry::{self, Flags};

use crate::error::{ErrorKind, Result};
use crate::git::Checkout;
use crate::object::{Mode, Oid, RepoPath};
use crate::work::trees::{TreeEntry, Trees};

pub(super) struct Index(gix_index::File);

/// What the index has under one name in a folder.
#[derive(Clone, Copy)]
pub(super) enum Child<'a> {
    File(&'a Entry),
    Folder(&'a [Entry]),
}

pub(super) fn staged(entry: &Entry) -> TreeEntry {
    let mode = match entry.mode {
        entry::Mode::FILE_EXECUTABLE => Mode::Executable,
        entry::Mode::SYMLINK => Mode::Symlink,
        entry::Mode::COMMIT => Mode::Submodule,
        _ => Mode::File,
    };
    TreeEntry {
        mode,
        oid: Oid::from(&*entry.id),
    }
}

impl Index {
    pub(super) fn read(checkout: &Checkout) -> Result<Self> {
        let file = checkout.git_dir.join("index");
        // Git does not verify the checksum either.
        let read =
            gix_index::File::at_or_default(&file, checkout.format.hash, true, Default::default());
        read.map(Self).map_err(|cause| {
            ErrorKind::Git
                .error(format!("cannot read {}: {cause}", file.display()))
                .with_hint("Run: git status")
        })
    }

    /// Whether every entry simply stands for one file, with no conflict and no flag to overlook it.
    pub(super) fn is_ordinary(&self) -> bool {
        let special =
            Flags::STAGE_MASK | Flags::ASSUME_VALID | Flags::SKIP_WORKTREE | Flags::INTENT_TO_ADD;
        !self.0.is_sparse()
            && self
                .entries()
                .iter()
                .all(|entry| !entry.flags.intersects(special))
    }

    pub(super) fn entries(&self) -> &[Entry] {
        self.0.entries()
    }

    pub(super) fn path(&self, entry: &Entry) -> &[u8] {
        entry.path(&self.0)
    }

    /// When it was written, as its entries give a time.
    pub(super) fn written(&self) -> (u32, u32) {
        let time = self.0.timestamp();
        (time.unix_seconds() as u32, time.nanoseconds())
    }

    /// The names in a folder that holds `entries`, whose paths all begin with the same `prefix` bytes.
    pub(super) fn children<'a>(
        &'a self,
        mut entries: &'a [Entry],
        prefix: usize,
    ) -> impl Iterator<Item = (&'a [u8], Child<'a>)> {
        std::iter::from_fn(move || {
            let (first, others) = entries.split_first()?;
            let path = self.path(first);
            let below = path.get(prefix..).unwrap_or_default();
            let Some(slash) = below.find_byte(b'/') else {
                entries = others;
                return Some((below, Child::File(first)));
            };
            let folder = &path[..=prefix + slash];
            let count = 1 + others.partition_point(|entry| self.path(entry).starts_with(folder));
            let inside;
            (inside, entries) = entries.split_at(count);
            Some((&below[..slash], Child::Folder(inside)))
        })
    }

    /// What is staged at each path where `head` has something else. A folder is not read if the index
    /// knows its tree, and `head` has the same.
    pub(super) fn differences_from(
        &self,
        head: Option<Oid>,
        trees: &mut Trees,
    ) -> Result<Vec<(RepoPath, Option<TreeEntry>)>> {
        let mut differences = Vec::new();
        let mut pending = vec![(Vec::new(), head, self.entries(), self.0.tree())];
        while let Some((prefix, committed, entries, known)) = pending.pop() {
            let committed = trees.folder(committed)?;
            let mut files = BTreeMap::new();
            let mut folders = BTreeMap::new();
            for (name, entry) in committed.iter() {
                match entry.mode {
                    Mode::Tree => drop(folders.insert(&name[..], (Some(entry.oid), &entries[..0]))),
                    _ => drop(files.insert(&name[..], (Some(*entry), None))),
                }
            }
            for (name, child) in self.children(entries, prefix.len()) {
                match child {
                    Child::File(entry) => files.entry(name).or_default().1 = Some(staged(entry)),
                    Child::Folder(inside) => folders.entry(name).or_default().1 = inside,
                }
            }
            files.retain(|_, (committed, staged)| committed != staged);
            let path = |name: &[u8]| RepoPath::new([&prefix, name].concat());
            differences.extend(
                files
                    .into_iter()
                    .map(|(name, (_, staged))| (path(name), staged)),
            );

            let known: BTreeMap<_, _> = known
                .iter()
                .flat_map(|tree| &tree.children)
                .map(|tree| (&tree.name[..], tree))
                .collect();
            for (name, (committed, inside)) in folders {
                let known = known.get(name).copied();
                let is_same = known.is_some_and(|tree| {
                    tree.num_entries == Some(inside.len() as u32)
                        && Some(Oid::from(&*tree.id)) == committed
                });
                if !is_same {
                    pending.push(([&prefix, name, b"/"].concat(), committed, inside, known));
                }
            }
        }
        Ok(differences)
    }
}
