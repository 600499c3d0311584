//! Restore: plan, save what is there, apply.

use std::path::PathBuf;

use serde::Serialize;

use super::Nest;
use super::state::{Standing, State};
use crate::error::{ErrorKind, Result};
use crate::evidence::{Entry, Mark};
use crate::object::{Id, Node, Oid, RepoPath, Skipped, Snapshot, Work};
use crate::store::Draft;
use crate::work::{OwnConfig, Plan, Planner, Scan, Trees, apply, empty_staging};

#[derive(Default)]
#[non_exhaustive]
pub struct RestoreOptions {
    pub snapshot: Option<String>,
    pub dry_run: bool,
    pub worktree: Option<PathBuf>,
    /// Files that a tool would run or obey are held back unless this accepts them. `None` holds none.
    pub own_config: Option<OwnConfig>,
}

#[derive(Serialize)]
#[non_exhaustive]
pub struct Restored {
    pub snapshot: Id,
    pub dry_run: bool,
    pub worktree: PathBuf,
    pub branch: Option<String>,
    pub head: Option<Oid>,
    pub moved_head: bool,
    pub written: Vec<RepoPath>,
    pub deleted: Vec<RepoPath>,
    /// Written files that hold both this checkout's changes and the snapshot's.
    pub merged: Vec<RepoPath>,
    /// Index entries that change.
    pub staged: Vec<RepoPath>,
    pub held_back: Vec<RepoPath>,
    pub skipped: Vec<Skipped>,
}

impl Nest {
    pub fn restore(&self, options: &RestoreOptions) -> Result<Restored> {
        if self.is_sandboxed() && !options.dry_run {
            let error = ErrorKind::ReadOnly.error(
                "restore writes to .git, which is read-only here, most likely because of a sandbox",
            );
            return Err(
                error.with_hint("Run it outside the sandbox, or with the harness's approval.")
            );
        }
        let snapshot = self.resolve(&self.state()?, options.snapshot.as_deref())?;
        match &options.worktree {
            Some(folder) => {
                self.restore_beside(&snapshot, &self.checkout.cwd.join(folder), options)
            }
            None => self.restore_here(&snapshot, options, false),
        }
    }

    pub(super) fn restore_here(
        &self,
        snapshot: &Node<Snapshot>,
        options: &RestoreOptions,
        detach: bool,
    ) -> Result<Restored> {
        let mut state = self.state_for_writing()?;
        let mut work = state.objects.get(snapshot.work)?.body;
        work.branch = work.branch.filter(|_| !detach);
        let mut scan = Scan::new(&self.checkout)?;
        let standing = self.standing(&state, self.checkout.line()?)?;
        let shared = self.shared_work(&state, &standing, &mut scan, snapshot, &work)?;
        let lost: Vec<_> = work
            .files
            .extract_if(.., |file| {
                [&file.disk, &file.staged]
                    .into_iter()
                    .flatten()
                    .filter_map(|v| v.content.as_ref())
                    .any(|c| state.objects.is_purged(c))
            })
            .collect();
        work.skipped.extend(lost.into_iter().map(|file| Skipped {
            path: file.path,
            reason: "its content was purged".into(),
        }));
        let versions = [&work]
            .into_iter()
            .chain(&shared)
            .flat_map(|work| &work.files)
            .flat_map(|file| [&file.staged, &file.disk])
            .flatten();
        self.ensure(
            &mut state,
            versions
                .filter_map(|version| version.content.as_ref())
                .chain(&work.lfs)
                .flat_map(|content| content.chunks.clone()),
        )?;

        let quarantine = self.quarantine()?;
        let pushed = self.admit_commits(
            &mut state,
            &mut scan,
            &quarantine.git,
            &work,
            !options.dry_run,
        )?;
        let (git, own_config) = (&quarantine.git, options.own_config);
        let planner = Planner {
            scan: &mut scan,
            git,
            trees: Trees::new(git)?,
            objects: &mut state.objects,
            work: &work,
            shared: shared.as_ref(),
            pushed,
            left_out: &standing.mark.unknown,
            own_config,
        };
        let mut plan = planner.plan()?;
        let paths = |deleted: bool| {
            plan.steps
                .disk
                .iter()
                .filter(|(_, new)| new.is_none() == deleted)
                .map(|(path, _)| path.clone())
                .collect()
        };
        let restored = Restored {
            snapshot: snapshot.id,
            dry_run: options.dry_run,
            worktree: self.checkout.root.clone(),
            branch: plan.steps.head.branch.clone(),
            head: plan.steps.head.commit,
            moved_head: plan.steps.head != scan.position(),
            written: paths(false),
            deleted: paths(true),
            merged: plan.merged.clone(),
            staged: plan.steps.index.keys().cloned().collect(),
            held_back: plan.held_back.clone(),
            skipped: work.skipped.clone(),
        };
        if options.dry_run {
            return Ok(restored);
        }
        if restored.moved_head {
            self.admit_commits(
                &mut state,
                &mut scan,
                &self.checkout.git().sheltered(),
                &work,
                false,
            )?;
            if let Some(commits) = work.commits {
                let lfs = state.objects.get(commits)?.body.lfs;
                plan.steps.lfs.extend(
                    lfs.into_iter()
                        .filter(|content| state.promised(content.chunks.clone()).is_empty()),
                );
            }
        }
        self.carry_out(&state, &mut scan, &plan, snapshot.id)?;
        let mark = Mark {
            snapshot: Some(snapshot.id),
            basis: true,
            consumed: Vec::new(),
            unknown: plan.unknown,
        };
        self.record(Entry::Mark(mark), &Draft::default())?;
        Ok(restored)
    }

    /// The work to merge from: the basis if the checkout still equals it, which is then simply
    /// replaced; otherwise the last snapshot that both sides had.
    fn shared_work(
        &self,
        state: &State,
        standing: &Standing,
        scan: &mut Scan,
        snapshot: &Node<Snapshot>,
        work: &Work,
    ) -> Result<Option<Work>> {
        let objects = &state.objects;
        if let Some(basis) = &standing.basis {
            let own = objects.get(basis.work)?.body;
            let is_known = |path: &RepoPath| {
                own.files
                    .binary_search_by(|file| file.path.cmp(path))
                    .is_ok()
                    || own.skips(path)
            };
            let nothing_more = scan.changes.keys().all(is_known);
            let is_rollback = work.branch == scan.branch
                && (basis.id == snapshot.id || basis.descends_from(snapshot.id));
            if is_rollback || (own.tree.head == scan.head && nothing_more && scan.contains(&own)?) {
                return Ok(Some(own));
            }
        }
        for id in snapshot
            .ancestors
            .iter()
            .filter(|_| work.branch == scan.branch)
        {
            let was_here = standing
                .basis
                .as_ref()
                .is_some_and(|basis| basis.id == *id || basis.descends_from(*id));
            if let Some(ancestor) = objects
                .find::<Snapshot>(*id)?
                .filter(|ancestor| was_here || ancestor.place == self.place())
            {
                return Ok(Some(objects.get(ancestor.work)?.body));
            }
        }
        Ok(None)
    }

    fn carry_out(&self, state: &State, scan: &mut Scan, plan: &Plan, snapshot: Id) -> Result<()> {
        let (steps, before) = (&plan.steps, scan.position());
        if steps.disk.is_empty() && steps.index.is_empty() && steps.head == before {
            return Ok(());
        }
        let lock = self.checkout.git_dir.join("index.lock");
        if lock.exists() && !steps.index.is_empty() {
            let error =
                ErrorKind::Refused.error(format!("another git process holds {}", lock.display()));
            return Err(error.with_hint("Nothing was changed. Try again when it has finished."));
        }
        // Where this fails, taking the restore back would too.
        empty_staging(&self.checkout)?;
        let undo = self.save_undo(state, scan, steps, snapshot)?;
        if let Err(error) = apply(
            &self.checkout,
            &state.objects,
            steps,
            &before,
            scan.algorithm,
        ) {
            return Err(match self.take_back(false) {
                Ok(_) => error.with_hint(
                    "The checkout was put back as it was. Mend the cause, then try again.",
                ),
                Err(_) => error
                    .with_hint("The restore stopped halfway. Mend the cause, then run: nests undo"),
            });
        }
        if let Some(Some(branch)) = undo
            .back
            .other_branch
            .filter(|old| old.commit.is_none())
            .map(|old| old.branch)
        {
            // As `git switch` would. It fails, harmlessly, if origin has no such branch.
            self.checkout.git().output(&[
                "branch",
                "--quiet",
                &format!("--set-upstream-to=origin/{branch}"),
                "--",
                &branch,
            ])?;
        }
        Ok(())
    }
}
