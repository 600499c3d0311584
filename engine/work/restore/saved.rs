//! What a restore is about to replace, saved as the steps that bring it back.

use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};

use super::apply::{Head, Placed, Staged, Steps, blocked_at};
use crate::clock::Time;
use crate::disk::{self, is_executable, permission_bits};
use crate::error::{AtPath as _, Result};
use crate::journal::Mark;
use crate::object::{GitKind, Id, Kind, Mode, RepoPath, Version, pairs};
use crate::store::Writer;
use crate::work::scan::Scan;
use crate::work::trees::TreeEntry;

/// Kept in the private store. Its parent is the restore before.
#[derive(Serialize, Deserialize)]
pub(crate) struct Undo {
    pub snapshot: Id,
    /// `None` in format 1.
    pub time: Option<Time>,
    pub back: Steps,
    pub line: String,
    /// The line's basis before, if the restore changed that.
    pub mark: Option<Mark>,
    /// Where the restore leaves HEAD, each file and each index entry.
    pub head: Head,
    #[serde(with = "pairs")]
    disk: BTreeMap<RepoPath, [Option<TreeEntry>; 2]>,
    #[serde(with = "pairs")]
    index: BTreeMap<RepoPath, [Option<TreeEntry>; 2]>,
}

impl Kind for Undo {
    const NAME: &'static str = "undo";
}

impl Scan {
    pub(crate) fn position(&self) -> Head {
        Head {
            branch: self.branch.clone(),
            commit: self.head,
        }
    }
}

impl Undo {
    pub(crate) fn save(
        scan: &mut Scan,
        steps: &Steps,
        snapshot: Id,
        (line, mark): (String, Option<Mark>),
        writer: &mut Writer,
    ) -> Result<Self> {
        let mut undo = Self {
            snapshot,
            time: Some(Time::now()),
            line,
            mark,
            back: Steps::new(scan.position()),
            head: steps.head.clone(),
            disk: BTreeMap::new(),
            index: BTreeMap::new(),
        };
        if let Some(branch) = steps
            .head
            .branch
            .as_ref()
            .filter(|_| steps.head.branch != scan.branch)
        {
            let commit = scan
                .checkout
                .git()
                .resolve(&format!("refs/heads/{branch}"))?;
            undo.back.other_branch = Some(Head {
                branch: Some(branch.clone()),
                commit,
            });
        }
        for (path, new) in &steps.disk {
            undo.disk.insert(
                path.clone(),
                [
                    scan.on_disk(path)?,
                    new.as_ref().map(|placed| placed.version.entry()),
                ],
            );
            undo.back
                .disk
                .insert(path.clone(), save_file(scan, path, writer)?);
        }
        for (path, new) in &steps.index {
            let old = scan.in_index(path)?;
            let change = scan.changes.get(path).cloned().unwrap_or_default();
            let saved = match old {
                // Once unstaged, nothing stops git from pruning it.
                Some(entry) if change.staged != change.base && entry.mode != Mode::Submodule => {
                    Staged::Version(Version {
                        content: Some(writer.add_whatever_it_holds(&scan.trees.blob(entry.oid)?)?),
                        ..entry.in_git()
                    })
                }
                Some(entry) => Staged::Version(entry.in_git()),
                None => change.intended.map_or(Staged::Absent, Staged::Intended),
            };
            undo.index
                .insert(path.clone(), [old, new.version().map(Version::entry)]);
            undo.back.index.insert(path.clone(), saved);
        }
        Ok(undo)
    }

    /// Files that hold something other than what the restore found or left there.
    pub(super) fn edited_since(&self, scan: &mut Scan) -> Result<Vec<RepoPath>> {
        let mut edited = Vec::new();
        for (path, known) in &self.disk {
            let place = path.under(&scan.checkout.root);
            let is_known = |oid| {
                known
                    .iter()
                    .flatten()
                    .any(|entry| entry.oid == oid || entry.mode == Mode::Submodule)
            };
            let untouched = match (scan.on_disk(path)?, fs::symlink_metadata(&place)) {
                (Some(now), _) if !scan.hidden.contains_key(path) => is_known(now.oid),
                // Git says nothing of a file that is ignored or overlooked.
                (_, Ok(meta))
                    if meta.is_file() && blocked_at(&scan.checkout.root, path).is_none() =>
                {
                    is_known(scan.algorithm.hash_file(&place, meta.len()).at(&place)?.oid)
                }
                _ => true,
            };
            if !untouched {
                edited.push(path.clone());
            }
        }
        Ok(edited)
    }

    /// Versions that were staged since, and that no file holds.
    pub(super) fn staged_since(&self, scan: &mut Scan) -> Result<Vec<(RepoPath, TreeEntry)>> {
        let mut versions = Vec::new();
        for (path, known) in &self.index {
            let staged = scan.in_index(path)?;
            if !known.contains(&staged) && staged != scan.on_disk(path)? {
                versions.extend(staged.map(|entry| (path.clone(), entry)));
            }
        }
        Ok(versions)
    }
}

fn save_file(scan: &Scan, path: &RepoPath, writer: &mut Writer) -> Result<Option<Placed>> {
    let place = path.under(&scan.checkout.root);
    let meta = disk::optional(fs::symlink_metadata(&place)).at(&place)?;
    let Some(meta) =
        meta.filter(|meta| !meta.is_dir() && blocked_at(&scan.checkout.root, path).is_none())
    else {
        return Ok(None);
    };
    let (mode, bytes) = if meta.is_symlink() {
        (
            Mode::Symlink,
            fs::read_link(&place)
                .at(&place)?
                .into_os_string()
                .into_encoded_bytes(),
        )
    } else {
        (
            if is_executable(&meta) {
                Mode::Executable
            } else {
                Mode::File
            },
            fs::read(&place).at(&place)?,
        )
    };
    let oid = scan.algorithm.hash(GitKind::Blob, &bytes);
    let version = Version {
        mode,
        oid,
        content: Some(writer.add_whatever_it_holds(&bytes)?),
        raw: true,
    };
    Ok(Some(Placed {
        version,
        permissions: permission_bits(&meta),
    }))
}
