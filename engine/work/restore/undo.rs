//! Keeping what a restore replaces, in the private store, and bringing it back.

use std::path::PathBuf;

use serde::Serialize;

use super::apply::{Head, Steps, apply};
use super::saved::Undo;
use crate::clock::Time;
use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Remedy, Result};
use crate::git::DETACHED;
use crate::journal::{Journal, LocalStore, Mark, Standing, State};
use crate::object::{Id, Ref, RepoPath};
use crate::store::{Draft, Objects, Store, Writer};
use crate::text::some_of;
use crate::work::scan::Scan;
use crate::workspace::Workspace;

/// What an undo did.
#[derive(Serialize)]
pub struct Undone {
    /// The snapshot whose restore was taken back.
    pub snapshot: Id,
    /// The files that were put back.
    pub paths: Vec<RepoPath>,
    /// Where edits made since the restore were put.
    pub saved_in: Option<PathBuf>,
}

/// The restores of one worktree that can be taken back, the last on top.
pub(super) struct UndoStack<'a> {
    workspace: &'a Workspace,
    slot: String,
}

impl<'a> UndoStack<'a> {
    pub(super) fn of(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            slot: format!("undo/{}", workspace.worktree_id()),
        }
    }

    fn top(&self, private: &Store) -> Option<Id> {
        private.root().slots.get(&self.slot)?.target
    }

    /// Saves all that `steps` would replace.
    pub(super) fn push(
        &self,
        state: &State,
        scan: &mut Scan,
        steps: &Steps,
        snapshot: Id,
    ) -> Result<Undo> {
        let private = LocalStore::Private.open_for_writing(self.workspace)?;
        let mut writer = Writer::new(&private, Time::now())?;
        let line = steps.head.branch.clone().unwrap_or(DETACHED.into());
        let Standing { line, mark, .. } = Standing::of_line(self.workspace, state, line)?;
        let undo = Undo::save(scan, steps, snapshot, (line, mark), &mut writer)?;

        let mut draft = Draft::default();
        let id = draft.node(self.top(&private).as_slice(), &undo).id();
        let mut root = private.root().clone();
        root.set_slot(&self.slot, Some(id), 0);
        writer.add_draft(&draft, id, None)?;
        writer.commit(root)?;
        Ok(undo)
    }

    /// Takes back the last restore. With `force`, edits made since are copied aside first.
    pub(super) fn pop(&self, force: bool) -> Result<Undone> {
        let checkout = &self.workspace.checkout;
        let private = Objects::from(LocalStore::Private.open_for_writing(self.workspace)?);
        let Some(top) = self.top(&private.store) else {
            let error = ErrorKind::NotFound.error("there is no restore to take back");
            return Err(error.with_remedy(Remedy::RestoreFirst));
        };
        let undo = private.get(Ref::<Undo>::new(top))?;
        let mut scan = Scan::new(checkout)?;
        let head = scan.position();
        self.require_no_new_commits(&undo, &head)?;
        let edited = undo.edited_since(&mut scan)?;
        if !edited.is_empty() && !force {
            let message = format!("changed since the restore: {}", some_of(&edited, 20));
            return Err(ErrorKind::Conflict
                .error(message)
                .with_remedy(Remedy::ForceUndo));
        }
        let saved_in = self.copy_aside(&edited)?;

        apply(checkout, &private, &undo.back, &head, scan.algorithm)?;
        let mark = Mark {
            basis: true,
            ..undo.mark.clone()
        };
        Journal::of(self.workspace).mark(undo.line.clone(), mark)?;
        let mut root = private.store.root().clone();
        root.set_slot(&self.slot, undo.parents.first().copied(), 0);
        Writer::new(&private.store, Time::now())?.commit(root)?;
        Ok(Undone {
            snapshot: undo.snapshot,
            paths: undo.back.disk.keys().cloned().collect(),
            saved_in,
        })
    }

    /// HEAD and the restored branch must each be where the restore found them or left them.
    fn require_no_new_commits(&self, undo: &Undo, head: &Head) -> Result<()> {
        let mut has_moved = *head != undo.head && *head != undo.back.head;
        if let Some(branch) = &undo.head.branch {
            let tip = self
                .workspace
                .checkout
                .git()
                .resolve(&format!("refs/heads/{branch}"))?;
            let old = undo.back.other_branch.as_ref().unwrap_or(&undo.back.head);
            has_moved |= tip != undo.head.commit && tip != old.commit;
        }
        if !has_moved {
            return Ok(());
        }
        let error = ErrorKind::Refused
            .error("HEAD has moved since the restore, and undoing it would drop commits");
        let back_to = undo.head.commit.map(|commit| commit.short());
        Err(error.with_remedy(Remedy::UndoFrom(back_to.unwrap_or_default())))
    }

    /// Returns the folder that holds the copies, if any of `paths` is a file.
    fn copy_aside(&self, paths: &[RepoPath]) -> Result<Option<PathBuf>> {
        let checkout = &self.workspace.checkout;
        let files: Vec<_> = paths
            .iter()
            .filter(|path| path.under(&checkout.root).is_file())
            .collect();
        if files.is_empty() {
            return Ok(None);
        }
        let folder = checkout
            .visible_dir()?
            .join("undone")
            .join(Time::now().0.to_string());
        for path in files {
            let source = path.under(&checkout.root);
            disk::write(&path.under(&folder), &std::fs::read(&source).at(&source)?)?;
        }
        Ok(Some(folder))
    }
}
