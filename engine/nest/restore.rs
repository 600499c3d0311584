//! Restore: plan, save what is there, apply. And undo, which applies what was saved.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Nest;
use super::state::{PRIVATE, Standing, State};
use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::evidence::{Entry, Journal, Mark, Record};
use crate::object::{Id, Node, Oid, Ref, RepoPath, Skipped, Snapshot, Work};
use crate::repo::{Checkout, Git};
use crate::store::{Draft, Objects, Store, Writer};
use crate::text::some_of;
use crate::work::{OwnConfig, Plan, Planner, Scan, Trees, Undo, apply, import_commits, scratch};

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

#[derive(Serialize)]
#[non_exhaustive]
pub struct Undone {
    pub snapshot: Id,
    pub paths: Vec<RepoPath>,
    /// Where edits made since the restore were put.
    pub saved_in: Option<PathBuf>,
}

/// Git with a scratch folder for new objects, so that planning leaves the repository as it is.
pub(super) struct Quarantine {
    pub git: Git,
    _folder: tempfile::TempDir,
}

impl Nest {
    pub(super) fn quarantine(&self) -> Result<Quarantine> {
        let folder = scratch()?;
        disk::create_folder(&folder.path().join("info"))?;
        let alternates = folder.path().join("info/alternates");
        std::fs::write(&alternates, self.checkout.common_dir.join("objects").as_os_str().as_encoded_bytes())
            .at(&alternates)?;
        Ok(Quarantine {
            git: self.checkout.git().with("GIT_OBJECT_DIRECTORY", folder.path()),
            _folder: folder,
        })
    }

    /// Makes `git` see the commit that `work` stands on. If it came with the snapshot, returns the
    /// pushed commits under it.
    pub(super) fn admit_commits(
        &self,
        state: &mut State,
        scan: &mut Scan,
        git: &Git,
        work: &Work,
        may_fetch: bool,
    ) -> Result<Option<Vec<Oid>>> {
        let Some(head) = work.head.filter(|head| Some(*head) != scan.head) else {
            return Ok(None);
        };
        let commits = work.commits.map(|commits| state.objects.get(commits)).transpose()?;
        let has = |commit: Oid| {
            Ok::<_, crate::Error>(git.with("GIT_NO_LAZY_FETCH", "1").resolve(&commit.to_string())?.is_some())
        };
        if !has(head)? {
            for base in commits.as_ref().map_or(vec![head], |commits| commits.bases.clone()) {
                if !(has(base)? || (may_fetch && self.fetch_commit(base)?)) {
                    let error = ErrorKind::NotFound
                        .error(format!("this repository lacks commit {base}, which the snapshot stands on"));
                    return Err(error.with_hint(format!(
                        "Nothing was changed. Run: git fetch origin {base}; if no remote has it, ask the sender for: nests snapshot --with-commits"
                    )));
                }
            }
            if let Some(commits) = &commits {
                self.ensure(
                    state,
                    commits
                        .objects
                        .iter()
                        .map(|object| &object.content)
                        .chain(&commits.lfs)
                        .flat_map(|content| content.chunks.clone()),
                )?;
                import_commits(git, &state.objects, commits, scan.algorithm)?;
            }
            if !has(head)? {
                return Err(ErrorKind::Damaged
                    .error(format!("the snapshot does not hold commit {head}"))
                    .with_hint("Is it from another repository?"));
            }
        }
        Ok(commits.map(|commits| commits.body.bases))
    }

    fn fetch_commit(&self, commit: Oid) -> Result<bool> {
        let (git, id) = (self.checkout.git(), commit.to_string());
        for remote in self.checkout.remotes()? {
            // Not every host serves a commit by its id.
            for refspec in [&[id.as_str()][..], &[]] {
                git.output(
                    &[
                        &["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", &remote.name],
                        refspec,
                    ]
                    .concat(),
                )?;
                if git.resolve(&id)?.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub fn restore(&self, options: &RestoreOptions) -> Result<Restored> {
        if self.is_sandboxed() && !options.dry_run {
            let error = ErrorKind::ReadOnly
                .error("restore writes to .git, which is read-only here, most likely because of a sandbox");
            return Err(error.with_hint("Run it outside the sandbox, or with the harness's approval."));
        }
        let snapshot = self.resolve(&self.state()?, options.snapshot.as_deref())?;
        match &options.worktree {
            Some(folder) => self.restore_beside(&snapshot, &self.checkout.cwd.join(folder), options),
            None => self.restore_here(&snapshot, options, false),
        }
    }

    fn restore_here(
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
        work.skipped.extend(
            lost.into_iter().map(|file| Skipped { path: file.path, reason: "its content was purged".into() }),
        );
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
        let pushed = self.admit_commits(&mut state, &mut scan, &quarantine.git, &work, !options.dry_run)?;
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
            self.admit_commits(&mut state, &mut scan, &self.checkout.git().sheltered(), &work, false)?;
            if let Some(commits) = work.commits {
                let lfs = state.objects.get(commits)?.body.lfs;
                plan.steps.lfs.extend(
                    lfs.into_iter().filter(|content| state.promised(content.chunks.clone()).is_empty()),
                );
            }
        }
        self.carry_out(&state, &mut scan, &plan, snapshot.id)?;
        let mark =
            Mark { snapshot: Some(snapshot.id), basis: true, consumed: Vec::new(), unknown: plan.unknown };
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
                own.files.binary_search_by(|file| file.path.cmp(path)).is_ok()
                    || own.skipped.iter().any(|skipped| path.is_within(&skipped.path))
            };
            let nothing_more = scan.changes.keys().all(is_known);
            let is_rollback =
                work.branch == scan.branch && (basis.id == snapshot.id || basis.descends_from(snapshot.id));
            if is_rollback || (own.tree.head == scan.head && nothing_more && scan.contains(&own)?) {
                return Ok(Some(own));
            }
        }
        for id in snapshot.ancestors.iter().filter(|_| work.branch == scan.branch) {
            let was_here =
                standing.basis.as_ref().is_some_and(|basis| basis.id == *id || basis.descends_from(*id));
            if let Some(ancestor) =
                objects.find::<Snapshot>(*id)?.filter(|ancestor| was_here || ancestor.place == self.place())
            {
                return Ok(Some(objects.get(ancestor.work)?.body));
            }
        }
        Ok(None)
    }

    fn undo_slot(&self) -> String {
        format!("undo/{}", self.place())
    }

    fn carry_out(&self, state: &State, scan: &mut Scan, plan: &Plan, snapshot: Id) -> Result<()> {
        let (steps, before) = (&plan.steps, scan.position());
        if steps.disk.is_empty() && steps.index.is_empty() && steps.head == before {
            return Ok(());
        }
        let lock = self.checkout.git_dir.join("index.lock");
        if lock.exists() && !steps.index.is_empty() {
            let error = ErrorKind::Refused.error(format!("another git process holds {}", lock.display()));
            return Err(error.with_hint("Nothing was changed. Try again when it has finished."));
        }
        let private = Store::open(self.store_place(PRIVATE, true)?)?;
        let mut writer = Writer::new(&private, self.now())?;
        let Standing { line, mark, .. } =
            self.standing(state, steps.head.branch.clone().unwrap_or(crate::repo::DETACHED.into()))?;
        let undo = Undo::save(scan, steps, snapshot, (line, mark), &mut writer)?;
        let (mut draft, mut root) = (Draft::default(), private.root().clone());
        let earlier = root.slots.get(&self.undo_slot()).and_then(|slot| slot.target);
        let id = draft.node(earlier.as_slice(), &undo).id();
        root.set_slot(&self.undo_slot(), Some(id), 0);
        writer.add_draft(&draft, id, None)?;
        writer.commit(root)?;

        if let Err(error) = apply(&self.checkout, &state.objects, steps, &before, scan.algorithm) {
            return Err(match self.take_back(false) {
                Ok(_) => {
                    error.with_hint("The checkout was put back as it was. Mend the cause, then try again.")
                }
                Err(_) => {
                    error.with_hint("The restore stopped halfway. Mend the cause, then run: nests undo")
                }
            });
        }
        if let Some(Some(branch)) =
            undo.back.other_branch.filter(|old| old.commit.is_none()).map(|old| old.branch)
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

    fn restore_beside(
        &self,
        snapshot: &Node<Snapshot>,
        folder: &Path,
        options: &RestoreOptions,
    ) -> Result<Restored> {
        if folder.is_file() || !disk::names_in(folder)?.is_empty() {
            return Err(ErrorKind::Refused
                .error(format!("{} already exists", folder.display()))
                .with_hint("Name a new folder."));
        }
        let mut state = self.state()?;
        let (work, git) = (state.objects.get(snapshot.work)?.body, self.checkout.git().sheltered());
        let no_commit = || {
            ErrorKind::Refused
                .error("a worktree needs a commit, and the snapshot has none")
                .with_hint("Restore it in a new clone.")
        };
        let head = work.head.ok_or_else(no_commit)?;
        if options.dry_run {
            let paths = |deleted: bool| {
                work.files
                    .iter()
                    .filter(|file| file.disk.is_none() == deleted)
                    .map(|file| file.path.clone())
                    .collect()
            };
            let (merged, staged, held_back) = Default::default();
            let (written, deleted, skipped) = (paths(false), paths(true), work.skipped.clone());
            let (snapshot, worktree, branch) = (snapshot.id, folder.into(), work.branch.clone());
            return Ok(Restored {
                snapshot,
                dry_run: true,
                worktree,
                branch,
                head: work.head,
                moved_head: true,
                written,
                deleted,
                merged,
                staged,
                held_back,
                skipped,
            });
        }
        self.admit_commits(&mut state, &mut Scan::new(&self.checkout)?, &git, &work, true)?;
        // It starts from a pushed commit, so that carried commits pass the same checks as elsewhere.
        let start = work
            .commits
            .map(|commits| state.objects.get(commits))
            .transpose()?
            .and_then(|commits| commits.bases.first().copied());
        let is_taken =
            |branch: &String| git.resolve(&format!("refs/heads/{branch}")).is_ok_and(|tip| tip.is_some());
        let detach = work.branch.as_ref().is_some_and(is_taken);
        drop(state);
        let add = ["worktree", "add", "--quiet", "--detach", "--"].map(std::ffi::OsString::from);
        let is_all_carried = work.commits.is_some() && start.is_none();
        let mut add = add.to_vec();
        if is_all_carried {
            add.insert(2, "--no-checkout".into());
        }
        git.run(&[add, vec![folder.into(), start.unwrap_or(head).to_string().into()]].concat())?;
        let restored = self.fill_worktree(snapshot, folder, options, detach, is_all_carried);
        if restored.is_err() {
            git.output(&["worktree".as_ref(), "remove".as_ref(), "--force".as_ref(), folder.as_os_str()])?;
        }
        restored
    }

    fn fill_worktree(
        &self,
        snapshot: &Node<Snapshot>,
        folder: &Path,
        options: &RestoreOptions,
        detach: bool,
        from_nothing: bool,
    ) -> Result<Restored> {
        if from_nothing {
            let unborn = format!("refs/heads/nests-{}", snapshot.id.short());
            Git::new(folder).run(&["symbolic-ref", "HEAD", &unborn])?;
        }
        let mut beside = Self::with_config(
            Checkout::find(folder)?,
            self.home.clone(),
            self.caller.clone(),
            self.config.clone(),
        );
        beside.fetcher.clone_from(&self.fetcher);
        // A worktree of this name may have lived before.
        beside.record(Entry::Mark(Mark { basis: true, ..Mark::default() }), &Draft::default())?;
        beside.restore_here(snapshot, options, detach)
    }

    /// Takes back the last restore. With `force`, edits made since are copied aside first.
    pub fn undo(&self, force: bool) -> Result<Undone> {
        let _only_writer = self.state_for_writing()?;
        self.take_back(force)
    }

    fn take_back(&self, force: bool) -> Result<Undone> {
        let private = Objects::from(Store::open(self.store_place(PRIVATE, true)?)?);
        let last = private.store.root().slots.get(&self.undo_slot()).and_then(|slot| slot.target);
        let nothing = || {
            ErrorKind::NotFound
                .error("there is no restore to take back")
                .with_hint("`nests undo` reverses `nests restore`.")
        };
        let undo = private.get(Ref::<Undo>::new(last.ok_or_else(nothing)?))?;
        let mut scan = Scan::new(&self.checkout)?;
        let now = scan.position();
        let tip = undo
            .head
            .branch
            .as_ref()
            .map(|branch| self.checkout.git().resolve(&format!("refs/heads/{branch}")))
            .transpose()?;
        let old_tip = undo.back.other_branch.as_ref().unwrap_or(&undo.back.head).commit;
        if (now != undo.head && now != undo.back.head)
            || tip.is_some_and(|tip| tip != undo.head.commit && tip != old_tip)
        {
            let error = ErrorKind::Refused
                .error("HEAD has moved since the restore, and undoing it would drop commits");
            let back_to = undo.head.commit.map(|commit| commit.short()).unwrap_or_default();
            return Err(error.with_hint(format!(
                "Keep them on another branch, go back to {back_to}, then run: nests undo"
            )));
        }
        let edited = undo.edited_since(&mut scan)?;
        if !edited.is_empty() && !force {
            let error =
                ErrorKind::Conflict.error(format!("changed since the restore: {}", some_of(&edited, 20)));
            return Err(error.with_hint(
                "Nothing was changed. To copy them to .nests/undone/ and go on, run: nests undo --force",
            ));
        }
        let mut saved_in = None;
        for path in edited.iter().filter(|path| path.under(&self.checkout.root).is_file()) {
            let folder = saved_in
                .get_or_insert(self.checkout.visible_dir()?.join("undone").join(self.now().0.to_string()));
            let source = path.under(&self.checkout.root);
            disk::write(&path.under(folder), &std::fs::read(&source).at(&source)?)?;
        }
        apply(&self.checkout, &private, &undo.back, &now, scan.algorithm)?;
        let mark = Entry::Mark(Mark { basis: true, ..undo.mark.clone() });
        Journal::in_folder(&self.desk()?).append(&[Record::new(
            undo.line.clone(),
            self.now(),
            mark,
            &Draft::default(),
        )])?;
        let mut root = private.store.root().clone();
        root.set_slot(&self.undo_slot(), undo.parents.first().copied(), 0);
        Writer::new(&private.store, self.now())?.commit(root)?;
        Ok(Undone { snapshot: undo.snapshot, paths: undo.back.disk.keys().cloned().collect(), saved_in })
    }
}
