//! Deciding what a restore will do. Planning changes nothing, so a dry run stops here.
//!
//! Every path is a three-way merge of the checkout and the snapshot. The base is the version in the
//! last snapshot that both had, or else in the commit that both have. In an exact restore the base is
//! the checkout's own version, so the snapshot's always wins.

mod commits;
mod held_back;
mod left_alone;
mod merge;
mod obstacles;
mod unholdable;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use self::commits::Commits;
pub(super) use self::commits::HeadRule;
use self::merge::{Conflict, entry};
use self::obstacles::obstacles;
use self::unholdable::DiskNames;
use super::RestoreOptions;
use super::apply::{Head, Placed, Staged, Steps};
use super::watched::Watched;
use crate::clock::Time;
use crate::error::{Error, ErrorKind, Result};
use crate::git::Git;
use crate::object::{FileChange, Mode, Oid, RepoPath, Skipped, Version, Work};
use crate::store::Objects;
use crate::text::some_of;
use crate::work::capture::Rules;
use crate::work::landed::Landed;
use crate::work::scan::Scan;
use crate::work::trees::{TreeEntry, Trees};

pub(crate) struct Plan {
    pub steps: Steps,
    /// What this disk cannot hold.
    pub unholdable: Vec<Skipped>,
    pub merged: Vec<RepoPath>,
    pub held_back: Vec<RepoPath>,
    pub left_alone: Vec<Skipped>,
    /// Paths that the snapshot knows more about than this checkout will, with what they hold here.
    pub unknown: BTreeMap<RepoPath, Option<Oid>>,
}

pub(super) struct Planner<'a> {
    pub scan: &'a mut Scan,
    /// Both see the snapshot's commits, which the repository may not have yet.
    pub git: &'a Git,
    pub trees: Trees,
    pub objects: &'a mut Objects,
    pub work: &'a Work,
    /// The last work that the checkout and the snapshot had in common.
    pub shared: Option<&'a Work>,
    /// Commits that the snapshot's sender once stood on, and so may have rewritten.
    pub earlier_heads: &'a [Oid],
    /// When the snapshot was taken, if commits since then count as the newer truth.
    pub taken: Option<Time>,
    /// If commits came with the snapshot rather than from a git remote, the pushed ones under them.
    pub pushed: Option<Vec<Oid>>,
    /// What the last restore left out, with what each path held here at the time.
    pub left_out: &'a BTreeMap<RepoPath, Option<Oid>>,
    /// `None` holds nothing back.
    pub watched: Option<&'a Watched>,
    pub options: &'a RestoreOptions,
    pub head_rule: HeadRule,
    /// What git ignored when the source was taken, as far as that was noted.
    pub known_ignored: &'a [RepoPath],
    pub rules: &'a Rules,
}

fn by_path(work: Option<&Work>) -> HashMap<&RepoPath, &FileChange> {
    work.iter()
        .flat_map(|work| &work.files)
        .map(|file| (&file.path, file))
        .collect()
}

impl Planner<'_> {
    pub(crate) fn plan(mut self) -> Result<Plan> {
        let commits = self.choose_commits()?;
        let theirs = by_path(Some(self.work));
        let shared = by_path(self.shared);
        let moved = self.changed_beside_the_work(&commits)?;
        let mut landed = None;
        if self.taken.is_some()
            && self.head_rule != HeadRule::Stay
            && commits.target != self.work.head
        {
            let paths = theirs.keys().chain(shared.keys()).copied();
            landed = Some(Landed::since(
                self.git,
                self.work.head,
                commits.target.as_slice(),
                paths,
            )?);
        }
        let paths: BTreeSet<&RepoPath> = moved
            .iter()
            .chain(theirs.keys().copied())
            .chain(shared.keys().copied())
            .chain(self.left_out.keys())
            .filter(|path| self.options.paths.covers(path))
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
            branch: commits.branch.clone(),
            commit: commits.target,
        };
        let mut plan = Plan {
            steps: Steps::new(head),
            merged: Vec::new(),
            held_back: Vec::new(),
            left_alone: Vec::new(),
            unholdable: Vec::new(),
            unknown: BTreeMap::new(),
        };
        let mut conflicts = Vec::new();
        for path in paths {
            let unknown = !theirs.contains_key(path) && self.work.skips(path);
            let shared = shared.get(path).copied().filter(|_| !unknown);
            if self
                .plan_path(
                    &mut plan,
                    &commits,
                    landed.as_ref(),
                    path,
                    theirs.get(path).copied(),
                    shared,
                )?
                .is_err()
            {
                conflicts.push(path.clone());
            }
        }
        if self.options.exact {
            self.leave_alone_what_is_not_held(&mut plan)?;
        }
        self.leave_out_unholdable(&mut plan)?;
        conflicts.extend(obstacles(self.scan, &plan.steps, self.options.exact)?);
        if !conflicts.is_empty() {
            conflicts.sort();
            conflicts.dedup();
            let conflicts = some_of(&conflicts, 50);
            let message = format!("the snapshot conflicts with this checkout in: {conflicts}");
            return Err(self.refusal(message, "Move those out of the way, or name other paths."));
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

    fn leave_out_unholdable(&mut self, plan: &mut Plan) -> Result<()> {
        let root = &self.scan.checkout.root;
        let steps = &mut plan.steps;
        let is_deleted = |path: &RepoPath| steps.disk.get(path).is_some_and(Option::is_none);
        let staying = |folder: &RepoPath| {
            let entries = folder
                .under(root)
                .read_dir()
                .into_iter()
                .flatten()
                .flatten();
            let there = entries.map(|entry| {
                let path =
                    RepoPath::from_relative(&folder.under(Path::new("")).join(entry.file_name()));
                (path, entry.file_type().is_ok_and(|kind| kind.is_dir()))
            });
            there.filter(|(path, _)| !is_deleted(path)).collect()
        };
        let written = steps.disk.keys().filter(|path| !is_deleted(path));
        plan.unholdable = DiskNames::of(root).unholdable(written, staying);
        for file in &plan.unholdable {
            steps.disk.remove(&file.path);
            // A committed one stays in the index, as after git's own checkout.
            if self.trees.file(steps.head.commit, &file.path)?.is_none() {
                steps.index.remove(&file.path);
            }
            plan.unknown.insert(file.path.clone(), None);
        }
        Ok(())
    }

    /// The paths that commits change, and in an exact restore, those that changed here.
    fn changed_beside_the_work(&self, commits: &Commits) -> Result<Vec<RepoPath>> {
        let mut paths = self.git.changed_between(self.scan.head, commits.target)?;
        if self.options.exact {
            paths.extend(self.git.changed_between(commits.target, self.work.head)?);
            paths.extend(
                self.scan
                    .changes
                    .keys()
                    .filter(|path| path.is_safe())
                    .cloned(),
            );
        } else if self.head_rule == HeadRule::Stay {
            paths.extend(self.git.changed_between(commits.fork, self.work.head)?);
        }
        Ok(paths)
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

    fn plan_path(
        &mut self,
        plan: &mut Plan,
        commits: &Commits,
        landed: Option<&Landed>,
        path: &RepoPath,
        mut sent: Option<&FileChange>,
        shared: Option<&FileChange>,
    ) -> Result<Result<(), Conflict>> {
        let mut committed =
            |commit| Ok::<_, Error>(self.trees.file(commit, path)?.map(TreeEntry::in_git));
        let in_head = committed(self.scan.head)?;
        let in_fork = committed(commits.fork)?;
        let in_sent = committed(self.work.head)?;
        let in_target = committed(commits.target)?;
        let is_unknown = sent.is_none() && self.work.skips(path);
        // Of a change that later commits have, only the commits count.
        if let Some((landed, file)) = landed.zip(sent)
            && landed.has(self.objects, file)?
        {
            if in_head == in_target && !commits.rebase {
                return Ok(Ok(()));
            }
            sent = None;
        }
        if self.options.exact && is_unknown && in_head == in_target {
            return Ok(Ok(()));
        }
        let replaces = self.options.exact && !is_unknown;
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
        let is_committed =
            commits.rebase && landed.is_some_and(|landed| landed.has_version(path, entry(&ours)));
        let base = match shared.filter(|_| entry(&ours) != entry(&in_fork)) {
            _ if is_committed => &ours,
            Some(file) => &file.disk,
            None if is_unedited || replaces => &ours,
            None => &in_fork,
        };
        let base_staged = match shared.filter(|_| entry(&ours_staged) != entry(&in_fork)) {
            _ if is_committed && entry(&ours_staged) == entry(&ours) => &ours_staged,
            Some(file)
                if entry(&ours_staged) == entry(&file.disk)
                    && entry(&theirs_staged) != entry(&file.staged) =>
            {
                &file.disk
            }
            Some(file) => &file.staged,
            None if replaces => &ours_staged,
            None => &in_fork,
        };
        let Ok(disk) = self.merge(path, base, &ours, theirs.clone())? else {
            return Ok(Err(Conflict));
        };
        let Ok(staged) = self.merge(path, base_staged, &ours_staged, theirs_staged)? else {
            return Ok(Err(Conflict));
        };

        let was_intended = local.as_ref().and_then(|change| change.intended);
        let sender_dropped_it = replaces || shared.is_some_and(|file| file.intended.is_some());
        let intended = sent
            .and_then(|file| file.intended)
            .or(was_intended.filter(|_| !sender_dropped_it))
            .filter(|_| staged.is_none());
        // A file that an earlier snapshot brought, and this one lacks, is deleted by the sender too.
        let is_senders =
            sent.is_some() || still_left_out || (disk.is_none() && (shared.is_some() || replaces));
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
        if local.is_some_and(|change| change.unmerged) {
            // Undo could not bring its stages back.
            plan.left_alone.push(Skipped {
                path: path.clone(),
                reason: "only in the index, where its conflict stays until git add or git reset"
                    .into(),
            });
        } else if entry(&staged) != entry(&ours_staged) || intended != was_intended {
            let absent = intended.map_or(Staged::Absent, Staged::Intended);
            plan.steps
                .index
                .insert(path.clone(), staged.map_or(absent, Staged::Version));
        }
        if entry(&disk) != entry(&ours) || (replaces && self.has_other_line_ends(path, &disk)) {
            if self.scan.hidden.contains_key(path)
                && !replaces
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

    /// Git gives one id to versions that differ only in what it converts.
    fn has_other_line_ends(&self, path: &RepoPath, wanted: &Option<Version>) -> bool {
        let Some(wanted) = wanted
            .as_ref()
            .filter(|version| version.raw && version.content.is_some())
        else {
            return false;
        };
        let on_disk = path.under(&self.scan.checkout.root).symlink_metadata();
        on_disk.is_ok_and(|meta| meta.is_file() && meta.len() != wanted.size())
    }
}
