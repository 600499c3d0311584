//! Keeping what a restore replaces, in the private store, and bringing it back.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::apply::{Head, Steps, apply};
use super::aside::Aside;
use super::saved::Undo;
use crate::clock::Time;
use crate::error::{ErrorKind, Remedy, Result};
use crate::git::DETACHED;
use crate::journal::{Journal, LocalStore, Mark, Standing, State};
use crate::migration::undo_slot_by_path;
use crate::object::{Id, Mode, Ref, RepoPath, Root};
use crate::store::{Draft, Objects, Store, Writer};
use crate::text::some_of;
use crate::work::scan::Scan;
use crate::workspace::Workspace;

const SLOTS: &str = "undo/";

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
            slot: format!("{SLOTS}{}", workspace.checkout.worktree_name()),
        }
    }

    fn top(&self, private: &Store) -> Option<Id> {
        let slots = &private.root().slots;
        let by_path = || slots.get(&undo_slot_by_path(self.workspace));
        slots.get(&self.slot).or_else(by_path)?.target
    }

    fn root_with(&self, private: &Store, top: Option<Id>) -> Root {
        let mut root = private.root().clone();
        root.slots.remove(&undo_slot_by_path(self.workspace));
        root.set_slot(&self.slot, top, 0);
        root
    }

    /// Saves all that `steps` would replace.
    pub(super) fn push(
        &self,
        state: &State,
        scan: &mut Scan,
        steps: &Steps,
        snapshot: Id,
        changes_basis: bool,
    ) -> Result<Undo> {
        let private = LocalStore::Private.open_for_writing(self.workspace)?;
        let mut writer = Writer::new(&private, Time::now())?;
        let line = steps.head.branch.clone().unwrap_or(DETACHED.into());
        let Standing { line, mark, .. } = Standing::of_line(self.workspace, state, line)?;
        let undo = Undo::save(
            scan,
            steps,
            snapshot,
            (line, changes_basis.then_some(mark)),
            &mut writer,
        )?;

        let mut draft = Draft::default();
        let id = draft.node(self.top(&private).as_slice(), &undo).id();
        writer.add_draft(&draft, id, None)?;
        writer.commit(self.root_with(&private, Some(id)))?;
        Ok(undo)
    }

    /// Takes back the last restore. With `force`, edits made since are set aside first.
    pub(super) fn pop(&self, force: bool) -> Result<Undone> {
        let checkout = &self.workspace.checkout;
        let private = Objects::from(LocalStore::Private.open_for_writing(self.workspace)?);
        let Some(top) = self.top(&private.store) else {
            let error = ErrorKind::NotFound.error("there is no restore or rewind to take back");
            return Err(error.with_remedy(Remedy::RestoreFirst));
        };
        let undo = private.get(Ref::<Undo>::new(top))?;
        let mut aside = Aside::watching(checkout, undo.back.disk.keys());
        let mut scan = Scan::new(checkout)?;
        let head = scan.position();
        self.require_no_new_commits(&undo, &head)?;
        let edited = undo.edited_since(&mut scan)?;
        let staged = undo.staged_since(&mut scan)?;
        let changed: BTreeSet<_> = edited
            .iter()
            .chain(staged.iter().map(|(path, _)| path))
            .collect();
        if !changed.is_empty() && !force {
            let changed = some_of(&Vec::from_iter(changed), 20);
            let error = ErrorKind::Conflict.error(format!("changed since the restore: {changed}"));
            return Err(error.with_remedy(Remedy::ForceUndo));
        }
        for path in &edited {
            aside.distrust(path);
        }
        for (path, entry) in staged
            .iter()
            .filter(|(_, entry)| entry.mode != Mode::Submodule)
        {
            aside.keep_staged(path, &scan.trees.blob(entry.oid)?)?;
        }

        apply(
            checkout,
            &private,
            &undo.back,
            &head,
            scan.algorithm,
            &mut aside,
        )?;
        if let Some(mark) = undo.mark.clone() {
            let mark = Mark {
                basis: true,
                ..mark
            };
            Journal::of(self.workspace).mark(undo.line.clone(), mark)?;
        }
        let root = self.root_with(&private.store, undo.parents.first().copied());
        Writer::new(&private.store, Time::now())?.commit(root)?;
        Ok(Undone {
            snapshot: undo.snapshot,
            paths: undo.back.disk.keys().cloned().collect(),
            saved_in: aside.folder,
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
}

/// Forgets the restores from before `oldest`, except each worktree's last. Returns how many.
pub(crate) fn forget_old_restores(workspace: &Workspace, oldest: Time) -> Result<usize> {
    let private = Objects::from(LocalStore::Private.open(workspace)?);
    let mut root = private.store.root().clone();
    let mut writer = Writer::new(&private.store, Time::now())?;
    let mut forgotten = 0;
    for (name, slot) in private
        .store
        .root()
        .slots
        .iter()
        .filter(|(name, _)| name.starts_with(SLOTS))
    {
        let mut stack = Vec::new();
        let mut next = slot.target;
        while let Some(id) = next {
            let undo = private.get(Ref::<Undo>::new(id))?;
            next = undo.parents.first().copied();
            stack.push(undo.body);
        }
        let is_old = |undo: &Undo| undo.time.is_some_and(|time| time < oldest);
        let Some(staying) = (1..stack.len()).find(|at| is_old(&stack[*at])) else {
            continue;
        };
        forgotten += stack.len() - staying;
        let mut draft = Draft::default();
        let mut top = None;
        for undo in stack[..staying].iter().rev() {
            let id = draft.node(top.as_slice(), undo).id();
            writer.add_draft(&draft, id, None)?;
            top = Some(id);
        }
        root.set_slot(name, top, 0);
    }
    if forgotten > 0 {
        writer.commit(root)?;
    }
    Ok(forgotten)
}
