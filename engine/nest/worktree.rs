//! Restoring into a new worktree, beside a checkout that is left as it is.

use std::path::Path;

use super::{Nest, RestoreOptions, Restored};
use crate::disk;
use crate::error::{ErrorKind, Result};
use crate::evidence::{Entry, Mark};
use crate::object::{Node, Snapshot};
use crate::repo::{Checkout, Git};
use crate::store::Draft;
use crate::work::Scan;

impl Nest {
    pub(super) fn restore_beside(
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
        let (work, git) = (
            state.objects.get(snapshot.work)?.body,
            self.checkout.git().sheltered(),
        );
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
        self.admit_commits(
            &mut state,
            &mut Scan::new(&self.checkout)?,
            &git,
            &work,
            true,
        )?;
        // It starts from a pushed commit, so that carried commits pass the same checks as elsewhere.
        let start = work
            .commits
            .map(|commits| state.objects.get(commits))
            .transpose()?
            .and_then(|commits| commits.bases.first().copied());
        let is_taken = |branch: &String| {
            git.resolve(&format!("refs/heads/{branch}"))
                .is_ok_and(|tip| tip.is_some())
        };
        let detach = work.branch.as_ref().is_some_and(is_taken);
        drop(state);
        let add = ["worktree", "add", "--quiet", "--detach", "--"].map(std::ffi::OsString::from);
        let is_all_carried = work.commits.is_some() && start.is_none();
        let mut add = add.to_vec();
        if is_all_carried {
            add.insert(2, "--no-checkout".into());
        }
        git.run(
            &[
                add,
                vec![folder.into(), start.unwrap_or(head).to_string().into()],
            ]
            .concat(),
        )?;
        let restored = self.fill_worktree(snapshot, folder, options, detach, is_all_carried);
        if restored.is_err() {
            git.output(&[
                "worktree".as_ref(),
                "remove".as_ref(),
                "--force".as_ref(),
                folder.as_os_str(),
            ])?;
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
        beside.record(
            Entry::Mark(Mark {
                basis: true,
                ..Mark::default()
            }),
            &Draft::default(),
        )?;
        beside.restore_here(snapshot, options, detach)
    }
}
