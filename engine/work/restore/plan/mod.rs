//! Deciding what a restore will do. Planning changes nothing, so a dry run stops here.
//!
//! Every path is a three-way merge of the checkout and the snapshot. The base is the version in the
//! last snapshot that both had, or else in the commit that both have.

mod merge;
mod obstacles;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use self::merge::{Conflict, entry};
use self::obstacles::obstacles;
use super::apply::{Head, Placed, Staged, Steps};
use super::held::{OwnConfig, runs_on_opening};
use super::watched::Watched;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::git::Git;
use crate::object::{FileChange, Mode, Oid, RepoPath, Version, Work};
use crate::store::Objects;
use crate::text::some_of;
use crate::work::scan::Scan;
use crate::work::trees::{TreeEntry, Trees};

pub(crate) struct Plan {
    pub steps: Steps,
    pub merged: Vec<RepoPath>,
    pub held_back: Vec<RepoPath>,
    /// Paths that the snapshot knows more about than this checkout will, with what they hold here.
    pub unknown: BTreeMap<RepoPath, Option<Oid>>,
}

pub(crate) struct Planner<'a> {
    pub scan: &'a mut Scan,
    /// Both see the snapshot's commits, which the repository may not have yet.
    pub git: &'a Git,
    pub trees: Trees,
    pub objects: &'a mut Objects,
    pub work: &'a Work,
    /// The last work that the checkout and the snapshot had in common.
    pub shared: Option<&'a Work>,
    /// If commits came with the snapshot rather than from a git remote, the pushed ones under them.
    pub pushed: Option<Vec<Oid>>,
    /// What the last restore left out, with what each path held here at the time.
    pub left_out: &'a BTreeMap<RepoPath, Option<Oid>>,
    /// `None` holds nothing back.
    pub watched: Option<&'a Watched>,
    pub own_config: Option<OwnConfig>,
}

/// The commits that a restore moves between.
struct Commits {
    target: Option<Oid>,
    /// What the checkout's own edits are measured from.
    fork: Option<Oid>,
    /// The snapshot's branch is not the current one, and has moved on since the snapshot.
    rebase: bool,
}

fn by_path(work: Option<&Work>) -> HashMap<&RepoPath, &FileChange> {
    work.iter()
        .flat_map(|work| &work.files)
        .map(|file| (&file.path, file))
        .collect()
}

fn refusal(message: String) -> Error {
    ErrorKind::Conflict
        .error(message)
        .with_remedy(Remedy::RestoreBeside)
}

impl Planner<'_> {
    pub(crate) fn plan(mut self) -> Result<Plan> {
        let commits = self.choose_commits()?;
        let theirs = by_path(Some(self.work));
        let shared = by_path(self.shared);
        let moved = self.git.changed_between(self.scan.head, commits.target)?;
        let paths: BTreeSet<&RepoPath> = moved
            .iter()
            .chain(theirs.keys().copied())
            .chain(shared.keys().copied())
            .chain(self.left_out.keys())
            .collect();
        if let Some(path) = paths
            .iter()
            .find(|path| !path.is_safe() && !self.is_committed_settings(path, &theirs))
        {
            let error =
                ErrorKind::Refused.error(format!("the snapshot names the unsafe path {path:?}"));
            return Err(error.with_hint("Nothing was changed. Do not trust whoever sent it."));
        }

        let head = Head {
            branch: self.work.branch.clone(),
            commit: commits.target,
        };
        let mut plan = Plan {
            steps: Steps::new(head),
            merged: Vec::new(),
            held_back: Vec::new(),
            unknown: BTreeMap::new(),
        };
        let mut conflicts = Vec::new();
        for path in paths {
            let unknown = !theirs.contains_key(path) && self.work.skips(path);
            let shared = shared.get(path).copied().filter(|_| !unknown);
            if self
                .plan_path(&mut plan, &commits, path, theirs.get(path).copied(), shared)?
                .is_err()
            {
                conflicts.push(path.clone());
            }
        }
        conflicts.extend(obstacles(self.scan, &plan.steps)?);
        if !conflicts.is_empty() {
            conflicts.sort();
            conflicts.dedup();
            return Err(refusal(format!(
                "the snapshot conflicts with this checkout in: {}",
                some_of(&conflicts, 50)
            )));
        }
        for skipped in self
            .work
            .skipped
            .iter()
            .filter(|skipped| !theirs.contains_key(&skipped.path) && skipped.path.is_safe())
        {
            // A local edit of a path that the sender left out is this checkout's own work.
            if !self.scan.changes.contains_key(&skipped.path) {
                plan.unknown.insert(
                    skipped.path.clone(),
                    self.trees
                        .file(commits.target, &skipped.path)?
                        .map(|entry| entry.oid),
                );
            }
        }
        plan.steps.lfs.clone_from(&self.work.lfs);
        Ok(plan)
    }

    /// A team may commit `.nests/config.json`, and then it comes and goes with their commits.
    fn is_committed_settings(
        &self,
        path: &RepoPath,
        theirs: &HashMap<&RepoPath, &FileChange>,
    ) -> bool {
        matches!(
            path.as_bytes(),
            b".nests/config.json" | b".nests/.gitignore"
        ) && !theirs.contains_key(path)
    }

    fn choose_commits(&mut self) -> Result<Commits> {
        if let Some((_, operation)) = self.scan.checkout.operation() {
            return Err(refusal(format!("a {operation} is in progress here")));
        }
        if let Some((path, _)) = self.scan.changes.iter().find(|(_, change)| change.unmerged) {
            return Err(refusal(format!("{path} has an unresolved conflict here")));
        }
        let here = self.scan.head;
        let sent = self.work.head;
        let git = self.git;
        let switching = self.scan.branch != self.work.branch;
        let tip = match &self.work.branch {
            Some(branch) if switching => {
                let name = format!("refs/heads/{branch}");
                if branch.starts_with('-')
                    || branch == "HEAD"
                    || git.ask(&["check-ref-format", &name])?.is_none()
                {
                    return Err(ErrorKind::Refused
                        .error(format!("the snapshot names the invalid branch {branch:?}")));
                }
                let worktrees = git
                    .ask(&["worktree", "list", "--porcelain"])?
                    .unwrap_or_default();
                if worktrees
                    .lines()
                    .any(|line| line.strip_prefix("branch ") == Some(&name))
                {
                    return Err(refusal(format!(
                        "branch {branch} is checked out in another worktree"
                    )));
                }
                git.resolve(&name)?
            }
            None if switching => None,
            _ => here,
        };
        let (target, older) = if git.is_ancestor(tip, sent)? {
            (sent, tip)
        } else if git.is_ancestor(sent, tip)? {
            (tip, sent)
        } else {
            let short = |oid: Option<Oid>| oid.map(|oid| oid.short()).unwrap_or_default();
            let name = self.work.branch.as_deref().unwrap_or("HEAD");
            return Err(refusal(format!(
                "{name} has diverged: it is at {} here and at {} in the snapshot",
                short(tip),
                short(sent)
            )));
        };
        if let Some(detached) = here.filter(|_| switching && self.scan.branch.is_none()) {
            let holders = git.run(&[
                "for-each-ref",
                "--count=1",
                "--contains",
                &detached.to_string(),
            ])?;
            if holders.is_empty() && !git.is_ancestor(here, target)? {
                return Err(refusal(format!(
                    "commit {} is on no branch, and leaving it would lose it",
                    detached.short()
                )));
            }
        }
        Ok(Commits {
            target,
            fork: if switching { here } else { older },
            rebase: switching && target != sent,
        })
    }

    fn plan_path(
        &mut self,
        plan: &mut Plan,
        commits: &Commits,
        path: &RepoPath,
        sent: Option<&FileChange>,
        shared: Option<&FileChange>,
    ) -> Result<Result<(), Conflict>> {
        let mut committed =
            |commit| Ok::<_, Error>(self.trees.file(commit, path)?.map(TreeEntry::in_git));
        let in_head = committed(self.scan.head)?;
        let in_fork = committed(commits.fork)?;
        let in_sent = committed(self.work.head)?;
        let in_target = committed(commits.target)?;
        let local = self.scan.changes.get(path).cloned();
        let ours_staged = local.as_ref().map_or_else(
            || in_head.clone(),
            |change| change.staged.map(TreeEntry::in_git),
        );
        let ours = match &local {
            Some(change)
                if change.disk != change.staged
                    && change
                        .disk
                        .is_none_or(|entry| entry.mode != Mode::Submodule) =>
            {
                change.disk.map(|entry| Version {
                    raw: true,
                    ..entry.in_git()
                })
            }
            _ => ours_staged.clone(),
        };
        let (mut theirs, mut theirs_staged) = sent.map_or_else(
            || (in_sent.clone(), in_sent.clone()),
            |file| (file.disk.clone(), file.staged.clone()),
        );
        if commits.rebase {
            let (Ok(disk), Ok(staged)) = (
                self.merge(path, &in_sent, &in_target, theirs)?,
                self.merge(path, &in_sent, &in_target, theirs_staged)?,
            ) else {
                return Ok(Err(Conflict));
            };
            theirs = disk;
            theirs_staged = staged;
        }

        // A file that was held back never became shared, and its absence or old version is no edit.
        let oid = ours.as_ref().map(|version| version.oid);
        let still_left_out = self.left_out.get(path) == Some(&oid);
        let shared = shared.filter(|_| !still_left_out);
        let is_unedited = still_left_out
            && oid.map_or(Ok(true), |oid| {
                self.trees.size(oid).map(|size| size.is_some())
            })?;
        // A shared edit that this checkout has since discarded is no base: there is nothing to keep.
        let base = match shared.filter(|_| entry(&ours) != entry(&in_fork)) {
            Some(file) => &file.disk,
            None if is_unedited => &ours,
            None => &in_fork,
        };
        let base_staged = match shared.filter(|_| entry(&ours_staged) != entry(&in_fork)) {
            Some(file)
                if entry(&ours_staged) == entry(&file.disk)
                    && entry(&theirs_staged) != entry(&file.staged) =>
            {
                &file.disk
            }
            Some(file) => &file.staged,
            None => &in_fork,
        };
        let Ok(disk) = self.merge(path, base, &ours, theirs.clone())? else {
            return Ok(Err(Conflict));
        };
        let Ok(staged) = self.merge(path, base_staged, &ours_staged, theirs_staged)? else {
            return Ok(Err(Conflict));
        };

        let was_intended = local.as_ref().and_then(|change| change.intended);
        let sender_dropped_it = shared.is_some_and(|file| file.intended.is_some());
        let intended = sent
            .and_then(|file| file.intended)
            .or(was_intended.filter(|_| !sender_dropped_it))
            .filter(|_| staged.is_none());
        // A file that an earlier snapshot brought, and this one lacks, is deleted by the sender too.
        let is_senders = sent.is_some() || still_left_out || (disk.is_none() && shared.is_some());
        if self.must_hold_back(path, &ours, &disk, is_senders)? {
            plan.held_back.push(path.clone());
            plan.unknown
                .insert(path.clone(), entry(&ours).map(|entry| entry.oid));
            if entry(&in_target) != entry(&in_head) {
                plan.steps.index.insert(
                    path.clone(),
                    in_target.map_or(Staged::Absent, Staged::Version),
                );
            }
            return Ok(Ok(()));
        }
        if entry(&staged) != entry(&ours_staged) || intended != was_intended {
            let absent = intended.map_or(Staged::Absent, Staged::Intended);
            plan.steps
                .index
                .insert(path.clone(), staged.map_or(absent, Staged::Version));
        }
        if entry(&disk) != entry(&ours) {
            if self.scan.hidden.contains_key(path)
                && ours
                    .as_ref()
                    .is_none_or(|version| version.mode != Mode::Submodule)
            {
                return Ok(Err(Conflict));
            }
            if entry(&disk) != entry(&theirs) {
                plan.merged.push(path.clone());
            }
            plan.steps.disk.insert(
                path.clone(),
                disk.map(|version| Placed {
                    version,
                    permissions: None,
                }),
            );
        }
        Ok(Ok(()))
    }

    /// Git takes any folder with `HEAD`, `objects` and `refs` for a repository, and obeys its `config`.
    fn is_config_of_repository(&mut self, path: &RepoPath) -> Result<bool> {
        let Some(folder) = path
            .as_bytes()
            .strip_suffix(b"config")
            .filter(|_| path.file_name() == b"config")
        else {
            return Ok(false);
        };
        let head = RepoPath::new([folder, b"HEAD"].concat());
        Ok(self.work.files.iter().any(|file| file.path == head)
            || self.trees.file(self.work.head, &head)?.is_some())
    }

    fn must_hold_back(
        &mut self,
        path: &RepoPath,
        ours: &Option<Version>,
        new: &Option<Version>,
        sent: bool,
    ) -> Result<bool> {
        let Some(watched) = self.watched.filter(|_| entry(new) != entry(ours)) else {
            return Ok(false);
        };
        let is_link = [ours, new]
            .into_iter()
            .flatten()
            .any(|version| version.mode == Mode::Symlink);
        let sensitive = runs_on_opening(path, is_link)
            || watched.covers(path)
            || !path.is_safe()
            || (new.is_some() && self.is_config_of_repository(path)?);
        if !sensitive {
            return Ok(false);
        }
        let mut is_pushed = self.pushed.is_none();
        for commit in self.pushed.iter().flatten() {
            is_pushed |= self.trees.file(Some(*commit), path)? == entry(new);
        }
        if is_pushed && !sent {
            return Ok(false);
        }
        let (Some(is_own), Some(version)) = (self.own_config, new) else {
            return Ok(true);
        };
        let old = ours
            .as_ref()
            .filter(|ours| ours.mode.is_regular())
            .map(|ours| self.bytes(path, ours))
            .transpose()?;
        Ok(!(version.mode == Mode::File
            && is_own(
                &path.to_string(),
                old.as_deref(),
                &self.bytes(path, version)?,
            )))
    }
}
