//! What git says differs from HEAD, and what its index holds that its status does not show.

use std::collections::BTreeMap;

use bstr::ByteSlice as _;
use serde::{Deserialize, Serialize};

use super::status::{LARGE_INDEX, OnDisk, Reported, Status};
use crate::cache::{self, Stamp};
use crate::error::{ErrorKind, Result};
use crate::git::{Checkout, Running, nul_separated};
use crate::object::{GitKind, Mode, Oid, RepoPath};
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

/// Git checks the tracked files and then walks the folders for new ones. In a large checkout each
/// takes about half of the time, so there two processes do them side by side.
pub(super) fn status_by_git(checkout: &Checkout, trees: &mut Trees) -> Result<Status> {
    let index = index_stamp(checkout);
    let walk = index
        .filter(|index| index.size() >= LARGE_INDEX)
        .map(|_| {
            checkout
                .git()
                .start(&["ls-files", "-z", "--others", "--exclude-standard"])
        })
        .transpose()?;
    let running = start_status(checkout, if walk.is_some() { "-uno" } else { "-uall" })?;
    let unshown = Unshown::in_index(checkout, index)?;
    let mut status = Status::read(running, trees)?;
    if let Some(walk) = walk {
        let walked = walk.finish_with_warnings(&[])?;
        nul_separated(&walked.stdout).for_each(|path| status.add_untracked(path));
        status.read_warnings(&walked.stderr);
        if index_stamp(checkout) != index {
            // The two may have read different indexes, and then neither names a file just added.
            status = Status::read(start_status(checkout, "-uall")?, trees)?;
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
    Ok(status)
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
    fn read(git: Running, trees: &mut Trees) -> Result<Self> {
        let mut status = Self::default();
        let output = git.finish_with_warnings(&[])?;
        status.read_warnings(&output.stderr);
        for line in nul_separated(&output.stdout) {
            let unreadable =
                || ErrorKind::Git.error(format!("git status printed {:?}", line.as_bstr()));
            status.read_line(line, trees).ok_or_else(unreadable)?;
        }
        Ok(status)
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
