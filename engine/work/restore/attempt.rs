//! One restore in one checkout, from the scan to the last write.

use super::apply::{apply, empty_staging};
use super::arriving::{hold_to_limits, skip_purged};
use super::aside::Aside;
use super::kinship::Kinship;
use super::notice::Notices;
use super::plan::{HeadRule, Plan, Planner};
use super::source::{Origin, Source};
use super::undo::UndoStack;
use super::watched::Watched;
use super::{RestoreOptions, Restored};
use crate::error::{ErrorKind, Remedy, Result};
use crate::journal::{Journal, Mark, RecordKind, Standing, State};
use crate::object::{ChunkId, Id, Oid, RepoPath, Work};
use crate::store::Draft;
use crate::text::some_of;
use crate::work::capture::{Rules, note_restored};
use crate::work::import::{Quarantine, import_commits};
use crate::work::scan::Scan;
use crate::work::trees::Trees;
use crate::workspace::Workspace;

/// Holds the worktree's lock. It can plan for any number of sources, and carry out one plan.
pub(crate) struct Attempt<'a> {
    workspace: &'a Workspace,
    options: &'a RestoreOptions,
    head_rule: HeadRule,
    state: State,
    standing: Standing,
    pub scan: Scan,
    quarantine: Quarantine,
}

pub(crate) struct Planned {
    pub id: Id,
    pub work: Work,
    /// Where HEAD was when the source was taken.
    pub head_then: Option<Oid>,
    /// It is a snapshot, and all of it is restored on its own branch.
    becomes_basis: bool,
    plan: Plan,
}

impl Planned {
    pub(crate) fn moves_head(&self, scan: &Scan) -> bool {
        self.plan.steps.head != scan.position()
    }

    pub(crate) fn changes_files(&self) -> bool {
        !self.plan.steps.disk.is_empty() || !self.plan.steps.index.is_empty()
    }
}

pub(super) fn require_writable(workspace: &Workspace, options: &RestoreOptions) -> Result<()> {
    if options.dry_run || !workspace.is_sandboxed() {
        return Ok(());
    }
    let error = ErrorKind::ReadOnly
        .error("restore writes to .git, which is read-only here, most likely because of a sandbox");
    Err(error.with_hint("Run it outside the sandbox, or with the harness's approval."))
}

impl<'a> Attempt<'a> {
    pub(crate) fn begin(workspace: &'a Workspace, options: &'a RestoreOptions) -> Result<Self> {
        require_writable(workspace, options)?;
        let state = State::load_for_writing(workspace)?;
        Ok(Self {
            workspace,
            options,
            head_rule: if options.paths.is_everything() {
                HeadRule::Follow
            } else {
                HeadRule::Stay
            },
            scan: Scan::new(&workspace.checkout)?,
            standing: Standing::current(workspace, &state)?,
            state,
            quarantine: Quarantine::new(&workspace.checkout)?,
        })
    }

    pub(crate) fn keeping_branch(mut self) -> Self {
        self.head_rule = HeadRule::Stay;
        self
    }

    pub(super) fn detaching(mut self) -> Self {
        self.head_rule = HeadRule::Detach;
        self
    }

    /// Changes nothing in the checkout.
    pub(crate) fn plan(&mut self, source: Source) -> Result<Planned> {
        let workspace = self.workspace;
        let options = self.options;
        let mut work = source.work(workspace, &mut self.state)?;
        let head_then = work.tree.head;
        if self.head_rule == HeadRule::Detach {
            work.branch = None;
        }
        let mut kinship = Kinship::default();
        let mut taken = None;
        let mut watched = None;
        if let Origin::Snapshot(snapshot) = &source.0 {
            if !options.exact {
                let worktree = workspace.worktree_id();
                kinship = Kinship::of(
                    &self.state.objects,
                    snapshot,
                    &work,
                    &self.standing,
                    &mut self.scan,
                    &worktree,
                )?;
                taken = Some(snapshot.author.time);
            }
            if !options.allow_config {
                watched = Some(Watched::ask(&workspace.checkout)?);
            }
        }
        skip_purged(&self.state.objects, &mut work);
        if let Origin::Snapshot(_) = source.0 {
            hold_to_limits(
                &self.state.objects,
                &mut work,
                workspace.settings().limits,
                &options.paths,
            )?;
        }
        self.state
            .fetch(workspace, chunks_to_restore(&work, kinship.shared.as_ref()))?;
        let pushed = self.see_commits(&source, &mut work)?;

        let git = &self.quarantine.git;
        let planner = Planner {
            scan: &mut self.scan,
            git,
            trees: Trees::new(git)?,
            objects: &mut self.state.objects,
            work: &work,
            shared: kinship.shared.as_ref(),
            earlier_heads: &kinship.earlier_heads,
            taken,
            pushed,
            left_out: &self.standing.mark.unknown,
            watched: watched.as_ref(),
            options,
            head_rule: self.head_rule,
            known_ignored: match &source.0 {
                Origin::Kept(kept) => &kept.ignored,
                Origin::Snapshot(_) => &[],
            },
            rules: &Rules::of(workspace, &[]),
        };
        let mut plan = planner.plan()?;
        if let Origin::Kept(kept) = &source.0 {
            for (path, placed) in &mut plan.steps.disk {
                if let Some(placed) = placed.as_mut().filter(|_| !plan.merged.contains(path)) {
                    placed.permissions = kept.permissions.get(path).copied();
                }
            }
        }
        Ok(Planned {
            id: source.id(),
            work,
            head_then,
            becomes_basis: matches!(source.0, Origin::Snapshot(_))
                && self.head_rule != HeadRule::Stay,
            plan,
        })
    }

    /// If a kept checkpoint's commit is gone for good, its own files still come back, on today's HEAD.
    fn see_commits(&mut self, source: &Source, work: &mut Work) -> Result<Option<Vec<Oid>>> {
        let is_kept = matches!(source.0, Origin::Kept(_));
        let may_fetch = !self.options.dry_run && !is_kept;
        match import_commits(
            self.workspace,
            &mut self.state,
            &self.scan,
            &self.quarantine.git,
            work,
            may_fetch,
        ) {
            Err(error) if is_kept && error.kind() == ErrorKind::NotFound => {
                self.workspace.warn(format!(
                    "git no longer has the commit under checkpoint {}, so only what was uncommitted can come back",
                    source.id().short()
                ));
                work.head = self.scan.head;
                work.commits = None;
                Ok(None)
            }
            pushed => pushed,
        }
    }

    /// In a dry run, only says what it would do.
    pub(crate) fn carry_out(mut self, mut planned: Planned) -> Result<Restored> {
        let workspace = self.workspace;
        let restored = self.describe(&planned);
        if self.options.dry_run {
            return Ok(restored);
        }
        let work = &planned.work;
        let writes_committed_files = self.head_rule == HeadRule::Stay && planned.changes_files();
        if restored.moved_head || writes_committed_files {
            let git = workspace.checkout.git().sheltered();
            import_commits(workspace, &mut self.state, &self.scan, &git, work, false)?;
            if let Some(commits) = work.commits {
                let mut lfs = self.state.objects.get(commits)?.body.lfs;
                lfs.retain(|content| self.state.promised(content.chunks.clone()).is_empty());
                planned.plan.steps.lfs.extend(lfs);
            }
        }
        if planned.changes_files() || restored.moved_head {
            self.save_and_apply(&planned)?;
            if self.options.exact {
                Notices::read(workspace).add(planned.id, false, planned.plan.steps.disk.keys());
            }
        }
        if planned.becomes_basis {
            note_restored(workspace, &self.state.objects, &planned.work)?;
            let mark = Mark {
                snapshot: Some(planned.id),
                basis: true,
                consumed: Vec::new(),
                unknown: planned.plan.unknown,
            };
            Journal::of(workspace).record(RecordKind::Mark(mark), &Draft::default())?;
        }
        Ok(restored)
    }

    fn describe(&self, planned: &Planned) -> Restored {
        let plan = &planned.plan;
        let steps = &plan.steps;
        let is_written = |path: &RepoPath| steps.disk[path].is_some();
        let (written, deleted) = steps.disk.keys().cloned().partition(is_written);
        let mut skipped = planned.work.skipped.clone();
        skipped.retain(|file| self.options.paths.meets(&file.path));
        if self.options.exact {
            // Such a file is written. Only the stages of its conflict were not kept.
            skipped.retain(|file| planned.work.file(&file.path).is_none());
        }
        skipped.extend(plan.unholdable.iter().cloned());
        Restored {
            snapshot: planned.id,
            dry_run: self.options.dry_run,
            worktree: self.workspace.checkout.root.clone(),
            branch: steps.head.branch.clone(),
            head: steps.head.commit,
            moved_head: planned.moves_head(&self.scan),
            written,
            deleted,
            merged: plan.merged.clone(),
            staged: steps.index.keys().cloned().collect(),
            held_back: plan.held_back.clone(),
            skipped,
            left_alone: plan.left_alone.clone(),
        }
    }

    fn save_and_apply(&mut self, planned: &Planned) -> Result<()> {
        let checkout = &self.workspace.checkout;
        let steps = &planned.plan.steps;
        let lock = checkout.git_dir.join("index.lock");
        if lock.exists() && !steps.index.is_empty() {
            let error =
                ErrorKind::Refused.error(format!("another git process holds {}", lock.display()));
            return Err(error.with_hint("Nothing was changed. Try again when it has finished."));
        }
        // Before anything changes, since taking the restore back needs the staging folder too.
        empty_staging(checkout)?;
        let mut aside = Aside::watching(checkout, steps.disk.keys());
        let stack = UndoStack::of(self.workspace);
        let undo = stack.push(
            &self.state,
            &mut self.scan,
            steps,
            planned.id,
            planned.becomes_basis,
        )?;
        let before = self.scan.position();
        let applied = apply(
            checkout,
            &self.state.objects,
            steps,
            &before,
            self.scan.algorithm,
            &mut aside,
        );
        if let Some(folder) = &aside.folder {
            self.workspace.warn(format!(
                "{} changed during the restore; those edits are in {}",
                some_of(&aside.paths, 20),
                folder.display()
            ));
        }
        if let Err(error) = applied {
            return Err(match stack.pop(false) {
                Ok(_) => error.with_hint(
                    "The checkout was put back as it was. Mend the cause, then try again.",
                ),
                Err(_) => error.with_remedy(Remedy::UndoHalfway),
            });
        }
        let created = undo.back.other_branch.filter(|old| old.commit.is_none());
        if let Some(branch) = created.and_then(|old| old.branch) {
            // As `git switch` would. It fails, harmlessly, if origin has no such branch.
            let upstream = format!("--set-upstream-to=origin/{branch}");
            checkout
                .git()
                .output(&["branch", "--quiet", &upstream, "--", &branch])?;
        }
        Ok(())
    }
}

fn chunks_to_restore(work: &Work, shared: Option<&Work>) -> Vec<ChunkId> {
    let files = [work]
        .into_iter()
        .chain(shared)
        .flat_map(|work| &work.files);
    files
        .flat_map(|file| [&file.staged, &file.disk])
        .flatten()
        .filter_map(|version| version.content.as_ref())
        .chain(&work.lfs)
        .flat_map(|content| content.chunks.clone())
        .collect()
}
