//! The paths that may differ from HEAD, whether the sweep or git found them.

use std::collections::BTreeMap;

use super::porcelain::status_by_git;
use crate::error::Result;
use crate::git::{Checkout, GitSettings};
use crate::object::{Mode, Oid, RepoPath};
use crate::work::trees::{TreeEntry, Trees};

/// About 2,500 files. A smaller checkout is quick enough on one core.
pub(super) const LARGE_INDEX: u64 = 256 << 10;

/// What is known of a path on disk.
#[derive(Clone, Copy)]
pub(super) enum OnDisk {
    AsStaged,
    /// Changed or new. Only a tracked file has its mode here.
    Look(Option<Mode>),
    /// Its stamp is not the one in the index, but only its content can tell.
    #[cfg_attr(not(unix), expect(dead_code, reason = "only the sweep doubts"))]
    Doubtful(Mode),
    Gone,
}

impl OnDisk {
    pub(super) fn needs_look(self) -> bool {
        matches!(self, Self::Look(_) | Self::Doubtful(_))
    }

    pub(super) fn mode(self) -> Option<Mode> {
        match self {
            Self::Look(mode) => mode,
            Self::Doubtful(mode) => Some(mode),
            Self::AsStaged | Self::Gone => None,
        }
    }
}

pub(super) struct Reported {
    pub staged: Option<TreeEntry>,
    pub intended: Option<Mode>,
    pub unmerged: bool,
    pub disk: OnDisk,
}

#[derive(Default)]
pub(super) struct Status {
    pub head: Option<Oid>,
    pub branch: Option<String>,
    pub paths: BTreeMap<RepoPath, Reported>,
    /// The files whose edits git overlooks, as the index has them.
    pub overlooked: BTreeMap<RepoPath, TreeEntry>,
    /// Folders that could not be looked into.
    pub unreadable: Vec<RepoPath>,
}

impl Status {
    pub(super) fn of(
        checkout: &Checkout,
        settings: &GitSettings,
        trees: &mut Trees,
    ) -> Result<Self> {
        #[cfg(unix)]
        if let Some(status) = super::sweep::sweep(checkout, settings, trees)? {
            return Ok(status);
        }
        #[cfg(not(unix))]
        let _ = settings;
        status_by_git(checkout, trees)
    }

    /// A nested repository is named with a final slash.
    pub(super) fn add_untracked(&mut self, path: &[u8]) {
        let disk = OnDisk::Look(None);
        self.paths
            .entry(RepoPath::new(path.strip_suffix(b"/").unwrap_or(path)))
            .and_modify(|unstaged| unstaged.disk = disk)
            .or_insert(Reported {
                staged: None,
                intended: None,
                unmerged: false,
                disk,
            });
    }
}
