//! The state of the tree as snapshots and runs record it. It travels, so nothing in it may confirm a
//! guess at a file that stays here: its digest leaves such a file out, and a hash that is keyed on
//! this clone shows when the file changes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::file::read_disk;
use super::limits::fits_in_memory;
use super::released;
use super::rules::Rules;
use super::unpushed::{Unpushed, flatten, list_objects, secret_among};
use super::withheld::{Screen, in_git};
use crate::cache::{self, Stamp};
use crate::error::Result;
use crate::object::{GitKind, Id, Oid, RepoPath, TreeState, to_cbor};
use crate::secrets::{Secrets, is_secret_file};
use crate::work::convert::Conversion;
use crate::work::hashing::Algorithm;
use crate::work::scan::{Change, Scan};
use crate::workspace::Workspace;

const WORTH_REMEMBERING: u64 = 256 << 10;

/// What has been searched and holds no secret, so that a scan reads only what is new.
#[derive(Default, Serialize, Deserialize)]
struct Clean {
    /// Of the rules and settings that found it so.
    rules: Option<Id>,
    /// The key of each version.
    files: HashSet<Id>,
    /// Large untracked files that do hold one, with the reason that says so.
    withheld: BTreeMap<RepoPath, (Oid, String)>,
    /// Neither it nor an unpushed commit before it adds a secret.
    head: Option<Oid>,
    #[serde(skip)]
    has_learned: bool,
}

fn key_of_version(path: &RepoPath, oid: Oid) -> Id {
    Id::of(&[oid.as_bytes(), path.as_bytes()].concat())
}

impl Scan {
    /// The tree as a receiver will have it, with what stays here named in `hidden`.
    pub(crate) fn state(&mut self, workspace: &Workspace) -> Result<TreeState> {
        self.state_under(&Rules::of(workspace, &[]))
    }

    /// Whether [`Self::state`] found no secret in this version.
    pub(super) fn is_clean(&self, path: &RepoPath, oid: Oid) -> bool {
        self.clean.contains(&key_of_version(path, oid))
    }

    /// [`Self::state`], for a thread that has no workspace.
    pub(crate) fn state_under(&mut self, rules: &Rules) -> Result<TreeState> {
        let released = released::read(&self.checkout);
        let file = self.checkout.worktree_state_dir().join("clean");
        // Git's settings say whether there is a remote, and so whether commits are carried.
        let git_settings = self.checkout.common_dir.join("config").metadata().ok();
        let version = Id::of(&to_cbor(&(
            rules.secrets.version(),
            &rules.allowed,
            rules.limits,
            git_settings.as_ref().and_then(Stamp::of),
            &rules.salt,
        )));
        let mut clean = cache::read::<Clean>(&file)
            .filter(|clean| clean.rules == Some(version))
            .unwrap_or_default();
        clean.rules = Some(version);

        let mut head = self.head;
        let mut changes = self.changes.clone();
        if let Some(unpushed) = commits_with_secret(self, rules, &released, &mut clean)? {
            self.has_secret_commit = true;
            head = unpushed.bases.first().copied();
            flatten(self, head, &mut changes)?;
        }
        let mut hidden: BTreeMap<_, _> = self
            .hidden
            .iter()
            .map(|(path, (_, hash))| (path.clone(), hash.clone()))
            .collect();
        for path in withheld(self, rules, &released, &changes, &mut clean)? {
            if let Some(disk) = changes.remove(&path).and_then(|change| change.disk) {
                hidden.entry(path).or_default().push_str(&disk.label());
            }
        }
        if clean.has_learned {
            cache::write(&file, &clean);
        }
        self.clean = clean.files;
        self.withheld = clean.withheld;
        let key = blake3::derive_key("nests 2 hidden file", rules.salt.as_bytes());
        for hash in hidden.values_mut() {
            *hash = Id(*blake3::keyed_hash(&key, hash.as_bytes()).as_bytes()).short();
        }
        let mut inputs = BTreeMap::new();
        for (check, paths) in &rules.inputs {
            inputs.insert(
                check.clone(),
                self.digest_of(paths, &hidden, head, &changes)?,
            );
        }
        Ok(TreeState {
            inputs,
            ..self.state_of(head, &changes, hidden)?
        })
    }
}

/// The unpushed commits, if a snapshot would flatten them for a secret.
fn commits_with_secret(
    scan: &mut Scan,
    rules: &Rules,
    released: &BTreeSet<Oid>,
    clean: &mut Clean,
) -> Result<Option<Unpushed>> {
    if scan.head == clean.head {
        return Ok(None);
    }
    if let Some(unpushed) = Unpushed::find(&scan.checkout, false, rules.limits.work_files)? {
        let mut searched = unpushed.bases.clone();
        searched.extend(clean.head.iter().chain(released));
        if unpushed.count <= rules.limits.work_files
            && let Some(objects) = list_objects(scan, &searched, rules)?
            && secret_among(scan, &objects, &unpushed.bases, rules)?.is_some()
        {
            return Ok(Some(unpushed));
        }
    }
    clean.head = scan.head;
    clean.has_learned = true;
    Ok(None)
}

/// The paths whose version on disk stays here.
fn withheld(
    scan: &mut Scan,
    rules: &Rules,
    released: &BTreeSet<Oid>,
    changes: &BTreeMap<RepoPath, Change>,
    clean: &mut Clean,
) -> Result<Vec<RepoPath>> {
    let was_clean = std::mem::replace(&mut clean.files, HashSet::with_capacity(changes.len()));
    let mut was_withheld = std::mem::take(&mut clean.withheld);
    let mut paths = Vec::new();
    let mut unsearched = Vec::new();
    for (path, change) in changes {
        let Some(disk) = change
            .disk
            .filter(|disk| disk.mode.is_regular() && change.disk != change.base)
        else {
            continue;
        };
        let version = key_of_version(path, disk.oid);
        if was_clean.contains(&version) {
            clean.files.insert(version);
        } else if released.contains(&disk.oid) {
            continue;
        } else if let Some(known) = was_withheld
            .remove(path)
            .filter(|(oid, _)| *oid == disk.oid && change.base.is_none())
        {
            clean.withheld.insert(path.clone(), known);
            paths.push(path.clone());
        } else {
            unsearched.push((path, change, disk));
        }
    }
    let root = &scan.checkout.root;
    let algorithm = scan.algorithm;
    let search = |(path, change, _): &(&RepoPath, &Change, _)| {
        !is_secret_file(path)
            && (change.size > rules.limits.file_bytes
                || (fits_in_memory(change.size)
                    && is_clean(root, algorithm, &rules.secrets, path, change)))
    };
    let results: Vec<_> = if unsearched.len() > 64 {
        unsearched.par_iter().map(search).collect()
    } else {
        unsearched.iter().map(search).collect()
    };

    let mut screen = Screen::new(rules, changes);
    for ((path, change, disk), is_clean) in unsearched.into_iter().zip(results) {
        if is_clean {
            clean.files.insert(key_of_version(path, disk.oid));
            clean.has_learned = true;
        } else if screen.by_name(scan, path, change)?.is_some() || !fits_in_memory(change.size) {
            paths.push(path.clone());
        } else if change.size <= rules.limits.file_bytes
            && let Some((_, content)) = read_disk(scan, path, change, disk)?
        {
            let committed = in_git(scan, change.base, rules.limits.file_bytes)?.unwrap_or_default();
            if let Some(reason) = screen.by_content(scan, path, &committed, &content)? {
                if change.base.is_none() && change.size > WORTH_REMEMBERING {
                    clean.withheld.insert(path.clone(), (disk.oid, reason));
                    clean.has_learned = true;
                }
                paths.push(path.clone());
            }
        }
    }
    Ok(paths)
}

/// Whether the file is still the version that was scanned, and no rule finds anything in it.
fn is_clean(
    root: &Path,
    algorithm: Algorithm,
    secrets: &Secrets,
    path: &RepoPath,
    change: &Change,
) -> bool {
    let Ok(content) = std::fs::read(path.under(root)) else {
        return false;
    };
    let is_converted = change.conversion != Conversion::None || content.contains(&b'\r');
    let is_same = is_converted
        || change
            .disk
            .is_some_and(|disk| disk.oid == algorithm.hash(GitKind::Blob, &content));
    is_same && secrets.first_in(path, &content).is_none()
}
