//! A kept checkpoint as the private store holds it. `spec/local.md` is the definition.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::object::{
    Author, Commits, Content, FileChange, Kind, Node, Oid, Ref, RepoPath, Skipped, TextId,
    TreeState, Work,
};
use crate::store::Objects;
use crate::work::Kept;

/// Why a checkpoint was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The user had sent a prompt, and the agent had not begun.
    Prompt,
    /// A shell command was about to run.
    Command,
    /// A rewind, an exact restore or a forced undo was about to replace the files.
    Rewind,
    /// A turn or a session had ended.
    #[serde(other)]
    Stop,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub author: Author,
    pub cause: Cause,
    pub label: TextId,
    pub branch: Option<String>,
    pub head: Option<Oid>,
    pub digest: Oid,
    pub commits: Option<Ref<Commits>>,
    pub(super) pages: Vec<Ref<Page>>,
    /// The number of files on its pages, and their size on disk.
    pub files: usize,
    pub bytes: u64,
    pub lfs: Vec<Content>,
    pub(super) left_out: Ref<LeftOut>,
}

/// Some of a checkpoint's files.
#[derive(Serialize, Deserialize)]
pub(super) struct Page {
    pub files: Vec<FileChange>,
    pub permissions: BTreeMap<RepoPath, u32>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct LeftOut {
    pub skipped: Vec<Skipped>,
    pub ignored: Vec<RepoPath>,
}

impl Kind for Checkpoint {
    const NAME: &'static str = "kept";
}

impl Kind for Page {
    const NAME: &'static str = "kept-files";
}

impl Kind for LeftOut {
    const NAME: &'static str = "left-out";
}

impl Node<Checkpoint> {
    pub(crate) fn work(&self, objects: &Objects) -> Result<Work> {
        Ok(self.load(objects)?.work)
    }

    /// All that a restore needs of it.
    pub(crate) fn load(&self, objects: &Objects) -> Result<Kept> {
        self.load_part(objects, &self.pages)
    }

    /// With only the files on `pages`.
    pub(super) fn load_part(&self, objects: &Objects, pages: &[Ref<Page>]) -> Result<Kept> {
        let mut files = Vec::new();
        let mut permissions = BTreeMap::new();
        for page in pages {
            let page = objects.get(*page)?.body;
            files.extend(page.files);
            permissions.extend(page.permissions);
        }
        let LeftOut { skipped, ignored } = objects.get(self.left_out)?.body;
        let work = Work {
            branch: self.branch.clone(),
            head: self.head,
            commits: self.commits,
            flattened: None,
            on_default: false,
            with_commits: false,
            set_up: Vec::new(),
            committed: None,
            files,
            lfs: self.lfs.clone(),
            skipped,
            tree: TreeState {
                head: self.head,
                digest: self.digest,
                changes: BTreeMap::new(),
                hidden: BTreeMap::new(),
                inputs: BTreeMap::new(),
            },
        };
        Ok(Kept {
            id: self.id,
            work,
            permissions,
            ignored,
        })
    }
}
