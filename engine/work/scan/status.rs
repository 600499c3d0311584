//! What git says differs from HEAD, and what its index holds that its status does not show.

use std::collections::BTreeMap;

use bstr::ByteSlice as _;
use serde::{Deserialize, Serialize};

use crate::cache::{self, Stamp};
use crate::error::{ErrorKind, Result};
use crate::git::{Checkout, Running, nul_separated, nul_terminated};
use crate::object::{GitKind, Mode, Oid, RepoPath};
use crate::work::convert::{ASK_ATTRIBUTES, Conversion, conversions};
use crate::work::hashing::Algorithm;
use crate::work::trees::{TreeEntry, Trees};

const STATUS: [&str; 7] = [
    "status",
    "--porcelain=v2",
    "-z",
    "--no-renames",
    "--ignore-submodules=none",
    "--branch",
    "--no-ahead-behind",
];
/// About 2,500 files. A smaller checkout is quick enough with one process.
const LARGE_INDEX: u64 = 256 << 10;

/// What git says of a path on disk.
#[derive(Clone, Copy)]
pub(super) enum OnDisk {
    AsStaged,
    /// Changed or new. Git gives the mode only of files that it tracks.
    Look(Option<Mode>),
    Gone,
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
    pub conversions: BTreeMap<RepoPath, Conversion>,
    /// Folders that git could not look into.
    pub unreadable: Vec<RepoPath>,
}

/// A status that git is still working on.
///
/// Git checks the tracked files and then walks the folders for new ones. In a large checkout each
/// takes about half of the time, so there two processes do them side by side.
pub(super) struct PendingStatus<'a> {
    checkout: &'a Checkout,
    index: Option<Stamp>,
    status: Running,
    beside: Beside,
}

enum Beside {
    Walk(Running),
    Attributes(Running),
}

impl<'a> PendingStatus<'a> {
    pub(super) fn start(checkout: &'a Checkout) -> Result<Self> {
        let git = checkout.git();
        let index = index_stamp(checkout);
        if index.is_some_and(|index| index.size() >= LARGE_INDEX) {
            let beside =
                Beside::Walk(git.start(&["ls-files", "-z", "--others", "--exclude-standard"])?);
            return Ok(Self {
                checkout,
                index,
                beside,
                status: start_status(checkout, "-uno")?,
            });
        }
        let status = start_status(checkout, "-uall")?;
        Ok(Self {
            checkout,
            index,
            status,
            beside: Beside::Attributes(git.start(&ASK_ATTRIBUTES)?),
        })
    }

    pub(super) fn finish(self, trees: &mut Trees) -> Result<Status> {
        let checkout = self.checkout;
        let (mut status, unshown, attributes);
        match self.beside {
            Beside::Attributes(started) => {
                attributes = started;
                unshown = Unshown::in_index(checkout, self.index)?;
                status = Status::read(self.status, trees)?;
            }
            Beside::Walk(walk) => {
                status = Status::read(self.status, trees)?;
                // Both read the whole index too. The walk ends last, so now a core is free for them.
                attributes = checkout.git().start(&ASK_ATTRIBUTES)?;
                unshown = Unshown::in_index(checkout, self.index)?;
                let walked = walk.finish_with_warnings(&[])?;
                nul_separated(&walked.stdout).for_each(|path| status.add_untracked(path));
                status.read_warnings(&walked.stderr);
                if index_stamp(checkout) != self.index {
                    // The two may have read different indexes, and then neither names a file just added.
                    status = Status::read(start_status(checkout, "-uall")?, trees)?;
                }
            }
        }
        for (path, mode) in unshown.empty_modes {
            status
                .paths
                .entry(path)
                .and_modify(|reported| reported.intended = reported.intended.and(Some(mode)));
        }
        status.overlooked = unshown.overlooked;
        status
            .overlooked
            .retain(|path, _| path.under(&checkout.root).is_file());
        let asked = nul_terminated(status.paths.keys().chain(status.overlooked.keys()));
        if !asked.is_empty() {
            status.conversions = conversions(&attributes.finish(&asked)?);
        }
        Ok(status)
    }
}

fn start_status(checkout: &Checkout, untracked: &str) -> Result<Running> {
    // A submodule's own status would follow the user's setting, and hide its new files.
    let git = checkout
        .git()
        .with_settings("'status.showUntrackedFiles=normal'");
    git.start(&[&STATUS[..], &[untracked]].concat())
}

fn index_stamp(checkout: &Checkout) -> Option<Stamp> {
    Stamp::of(&checkout.git_dir.join("index").metadata().ok()?)
}

impl Status {
    /// Also reads the folders that it names, while a walk may still be going on.
    fn read(git: Running, trees: &mut Trees) -> Result<Self> {
        let mut status = Self::default();
        let output = git.finish_with_warnings(&[])?;
        status.read_warnings(&output.stderr);
        for line in nul_separated(&output.stdout) {
            let unreadable =
                || ErrorKind::Git.error(format!("git status printed {:?}", line.as_bstr()));
            status.read_line(line, trees).ok_or_else(unreadable)?;
        }
        trees
            .preload(status.head, status.paths.keys())
            .map(|()| status)
    }

    fn read_warnings(&mut self, warnings: &[u8]) {
        for line in warnings.lines() {
            let rest = line.strip_prefix(b"warning: could not open directory '");
            if let Some((folder, _)) = rest.and_then(|rest| rest.rsplit_once_str("/': ")) {
                self.unreadable.push(RepoPath::new(folder));
            }
        }
    }

    fn read_line(&mut self, line: &[u8], trees: &mut Trees) -> Option<()> {
        let fields = |count| line.splitn_str(count, " ").collect::<Vec<_>>();
        let (path, mut reported, submodule) = match *line.first()? {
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
                self.add_untracked(line.get(2..)?);
                return Some(());
            }
            b'1' => {
                let [
                    _,
                    &[x, y],
                    submodule,
                    head_mode,
                    staged_mode,
                    disk_mode,
                    head,
                    staged,
                    path,
                ] = fields(9)[..]
                else {
                    return None;
                };
                let path = RepoPath::new(path);
                // Once its file is deleted, git reports an intent to add as an empty file in HEAD.
                let was_empty = y == b'D'
                    && x == b'.'
                    && Mode::parse(head_mode).is_some()
                    && is_empty_blob(head);
                let abandoned = was_empty && trees.file(self.head, &path).ok()?.is_none();
                let reported = Reported {
                    staged: entry(staged_mode, staged).filter(|_| !abandoned),
                    intended: (abandoned || (y == b'A' && x != b'A')).then_some(Mode::File),
                    unmerged: false,
                    disk: match y {
                        b'.' => OnDisk::AsStaged,
                        b'D' => OnDisk::Gone,
                        _ => OnDisk::Look(Mode::parse(disk_mode)),
                    },
                };
                (path, reported, submodule)
            }
            b'u' => {
                let [_, _, submodule, _, _, _, disk_mode, _, _, _, path] = fields(11)[..] else {
                    return None;
                };
                let disk =
                    Mode::parse(disk_mode).map_or(OnDisk::Gone, |mode| OnDisk::Look(Some(mode)));
                (
                    RepoPath::new(path),
                    Reported {
                        staged: None,
                        intended: None,
                        unmerged: true,
                        disk,
                    },
                    submodule,
                )
            }
            _ => return None,
        };
        if matches!(submodule, [b'S', _, b'M', _] | [b'S', _, _, b'U']) {
            reported.disk = OnDisk::Look(Some(Mode::Submodule));
        }
        self.paths.insert(path, reported);
        Some(())
    }

    /// A nested repository is named with a final slash.
    fn add_untracked(&mut self, path: &[u8]) {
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

fn entry(mode: &[u8], oid: &[u8]) -> Option<TreeEntry> {
    Some(TreeEntry {
        mode: Mode::parse(mode)?,
        oid: Oid::parse(oid)?,
    })
}

fn is_empty_blob(oid: &[u8]) -> bool {
    Oid::parse(oid).is_some_and(|oid| oid == Algorithm::of(oid).hash(GitKind::Blob, &[]))
}

#[derive(Default, Serialize, Deserialize)]
struct Unshown {
    overlooked: BTreeMap<RepoPath, TreeEntry>,
    /// An intent to add is an empty entry, and status leaves out its mode. Plain files are not listed.
    empty_modes: BTreeMap<RepoPath, Mode>,
}

impl Unshown {
    /// Listing reads the whole index, so the answer is kept until the index is replaced.
    fn in_index(checkout: &Checkout, index: Option<Stamp>) -> Result<Self> {
        let Some(index) = index else {
            return Ok(Self::default());
        };
        let file = checkout.worktree_state_dir().join("unshown");
        if let Some((_, kept)) =
            cache::read::<(Stamp, Self)>(&file).filter(|(stamp, _)| *stamp == index)
        {
            return Ok(kept);
        }
        let git = checkout.git();
        let mut found = Self::default();
        let mut is_sparse = None;
        for line in nul_separated(&git.run(&["ls-files", "-z", "-v", "--stage", "--sparse"])?) {
            if line.starts_with(b"H 100644") {
                continue;
            }
            let Some((fields, path)) = line.split_once_str("\t") else {
                continue;
            };
            let [tag, mode, oid, _] = fields.split_str(" ").collect::<Vec<_>>()[..] else {
                continue;
            };
            let Some(entry) = entry(mode, oid) else {
                continue;
            };
            if entry.mode != Mode::File && is_empty_blob(oid) {
                found.empty_modes.insert(RepoPath::new(path), entry.mode);
            }
            if tag == b"S" && is_sparse.is_none() {
                is_sparse =
                    Some(git.config("bool", "core.sparseCheckout")?.as_deref() == Some("true"));
            }
            // In a sparse checkout git itself looks at any skipped file that is present.
            let is_watched = matches!(tag, b"H" | b"M") || (tag == b"S" && is_sparse == Some(true));
            if !is_watched && entry.mode.is_regular() {
                found.overlooked.insert(RepoPath::new(path), entry);
            }
        }
        cache::write(&file, &(index, &found));
        Ok(found)
    }
}
