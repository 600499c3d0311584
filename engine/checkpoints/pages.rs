//! A checkpoint's files, in pages. An edit changes one page, and the others are shared with the checkpoint
//! before without being read or encoded again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::stored::Page;
use crate::cache;
use crate::object::{ChunkId, FileChange, Id, Ref, RepoPath};
use crate::store::{Draft, Store};
use crate::work::{Change, Scan, key_of_changes};

/// How many files a page holds on average.
const PAGE_FILES: u8 = 16;

/// A page that holds all of some changes, with the chunks that it names.
#[derive(Serialize, Deserialize)]
struct Written(Ref<Page>, Vec<ChunkId>);

/// The changes that go on one page.
struct Group {
    key: Id,
    changes: Vec<(RepoPath, Change)>,
    /// The page of the checkpoint before that holds them.
    shared: Option<Written>,
}

pub(super) struct Paging {
    cache_file: PathBuf,
    groups: Vec<Group>,
}

/// The pages of a checkpoint, with the number of files on them and their size on disk.
#[derive(Default)]
pub(super) struct Paged {
    pub pages: Vec<Ref<Page>>,
    pub files: usize,
    pub bytes: u64,
}

impl Paging {
    /// Takes out of `changes` those that one of the `previous` pages holds already.
    pub(super) fn new(
        scan: &Scan,
        store: &Store,
        previous: &[Ref<Page>],
        changes: &mut BTreeMap<RepoPath, Change>,
    ) -> Self {
        let cache_file = scan.checkout.worktree_state_dir().join("pages");
        let mut written: HashMap<Id, Written> = cache::read(&cache_file).unwrap_or_default();
        let previous: HashSet<Id> = previous.iter().map(|page| page.id()).collect();
        // A page ends where a path's hash says, so that a new file does not shift the pages after it.
        let ends_page = |(path, _): &(RepoPath, Change)| {
            Id::of(path.as_bytes()).0[0].is_multiple_of(PAGE_FILES)
        };
        // A deletion may yet turn out to be half of a rename.
        let may_share = |(path, change): &(RepoPath, Change)| {
            change.disk.is_some() && change.is_cleared(scan, path)
        };
        let all: Vec<_> = std::mem::take(changes).into_iter().collect();
        let mut groups = Vec::new();
        for group in all.split_inclusive(ends_page) {
            let key = key_of_changes(group.iter().map(|(path, change)| (path, change)));
            let shared = written.remove(&key).filter(|Written(page, chunks)| {
                previous.contains(&page.id())
                    && group.iter().all(may_share)
                    && store.can_reuse(chunks)
            });
            if shared.is_none() {
                changes.extend(group.iter().cloned());
            }
            groups.push(Group {
                key,
                changes: group.to_vec(),
                shared,
            });
        }
        Self { cache_file, groups }
    }

    /// Those of the `previous` pages that are not shared.
    pub(super) fn replaced(&self, previous: &[Ref<Page>]) -> Vec<Ref<Page>> {
        let shared = self.groups.iter().flat_map(|group| &group.shared);
        let shared: HashSet<Id> = shared.map(|Written(page, _)| page.id()).collect();
        previous
            .iter()
            .copied()
            .filter(|page| !shared.contains(&page.id()))
            .collect()
    }

    /// `files` is what was carried of the changes that were not taken out.
    pub(super) fn finish(self, draft: &mut Draft, mut files: &[FileChange]) -> Paged {
        let mut paged = Paged::default();
        let mut written = HashMap::new();
        for Group {
            key,
            changes,
            shared,
        } in self.groups
        {
            if let Some(shared) = shared {
                paged.pages.push(shared.0);
                paged.files += changes.len();
                paged.bytes += changes.iter().map(|(_, change)| change.size).sum::<u64>();
                written.insert(key, shared);
                continue;
            }
            let changes: BTreeMap<_, _> = changes.into_iter().collect();
            let own;
            (own, files) = files.split_at(
                files
                    .iter()
                    .take_while(|file| changes.contains_key(&file.path))
                    .count(),
            );
            if own.is_empty() {
                continue;
            }
            let permissions =
                |file: &FileChange| Some((file.path.clone(), changes[&file.path].permissions?));
            let page = Page {
                files: own.to_vec(),
                permissions: own.iter().filter_map(permissions).collect(),
            };
            let page = draft.node(&[], &page);
            paged.pages.push(page);
            paged.files += own.len();
            paged.bytes += own
                .iter()
                .flat_map(|file| &file.disk)
                .map(|version| version.size())
                .sum::<u64>();
            if own.len() == changes.len()
                && changes
                    .values()
                    .zip(own)
                    .all(|(change, file)| change.is_held_by(file))
            {
                let chunks = own.iter().flat_map(FileChange::all_chunks).copied();
                written.insert(key, Written(page, chunks.collect()));
            }
        }
        cache::write(&self.cache_file, &written);
        paged
    }
}
