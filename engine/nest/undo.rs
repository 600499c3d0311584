//! Keeping what a restore replaces, in the private store, and bringing it back.

use std::path::PathBuf;

use serde::Serialize;

use super::Nest;
use super::state::{PRIVATE, Standing, State};
use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::evidence::Mark;
use crate::object::{Id, Ref, RepoPath};
use crate::repo::DETACHED;
use crate::store::{Draft, Objects, Store, Writer};
use crate::text::some_of;
use crate::work::{Scan, Steps, Undo, apply};

#[derive(Serialize)]
#[non_exhaustive]
pub struct Undone {
    pub snapshot: Id,
    pub paths: Vec<RepoPath>,
    /// Where edits made since the restore were put.
    pub saved_in: Option<PathBuf>,
}

impl Nest {
    fn undo_slot(&self) -> String {
        format!("undo/{}", self.place())
    }

    pub(super) fn save_undo(
        &self,
        state: &State,
        scan: &mut Scan,
        steps: &Steps,
        snapshot: Id,
    ) -> Result<Undo> {
        let private = Store::open(self.store_place(PRIVATE, true)?)?;
        let mut writer = Writer::new(&private, self.now())?;
        let Standing { line, mark, .. } =
            self.standing(state, steps.head.branch.clone().unwrap_or(DETACHED.into()))?;
        let undo = Undo::save(scan, steps, snapshot, (line, mark), &mut writer)?;
        let (mut draft, mut root) = (Draft::default(), private.root().clone());
        let earlier = root
            .slots
            .get(&self.undo_slot())
            .and_then(|slot| slot.target);
        let id = draft.node(earlier.as_slice(), &undo).id();
        root.set_slot(&self.undo_slot(), Some(id), 0);
        writer.add_draft(&draft, id, None)?;
        writer.commit(root).map(|()| undo)
    }

    /// Takes back the last restore. With `force`, edits made since are copied aside first.
    pub fn undo(&self, force: bool) -> Result<Undone> {
        let _only_writer = self.state_for_writing()?;
        self.take_back(force)
    }

    pub(super) fn take_back(&self, force: bool) -> Result<Undone> {
        let private = Objects::from(Store::open(self.store_place(PRIVATE, true)?)?);
        let last = private
            .store
            .root()
            .slots
            .get(&self.undo_slot())
            .and_then(|slot| slot.target);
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
        let old_tip = undo
            .back
            .other_branch
            .as_ref()
            .unwrap_or(&undo.back.head)
            .commit;
        if (now != undo.head && now != undo.back.head)
            || tip.is_some_and(|tip| tip != undo.head.commit && tip != old_tip)
        {
            let error = ErrorKind::Refused
                .error("HEAD has moved since the restore, and undoing it would drop commits");
            let back_to = undo
                .head
                .commit
                .map(|commit| commit.short())
                .unwrap_or_default();
            return Err(error.with_hint(format!(
                "Keep them on another branch, go back to {back_to}, then run: nests undo"
            )));
        }
        let edited = undo.edited_since(&mut scan)?;
        if !edited.is_empty() && !force {
            let error = ErrorKind::Conflict.error(format!(
                "changed since the restore: {}",
                some_of(&edited, 20)
            ));
            return Err(error.with_hint(
                "Nothing was changed. To copy them to .nests/undone/ and go on, run: nests undo --force",
            ));
        }
        let mut saved_in = None;
        for path in edited
            .iter()
            .filter(|path| path.under(&self.checkout.root).is_file())
        {
            let folder = saved_in.get_or_insert(
                self.checkout
                    .visible_dir()?
                    .join("undone")
                    .join(self.now().0.to_string()),
            );
            let source = path.under(&self.checkout.root);
            disk::write(&path.under(folder), &std::fs::read(&source).at(&source)?)?;
        }
        apply(&self.checkout, &private, &undo.back, &now, scan.algorithm)?;
        self.record_mark(
            undo.line.clone(),
            Mark {
                basis: true,
                ..undo.mark.clone()
            },
        )?;
        let mut root = private.store.root().clone();
        root.set_slot(&self.undo_slot(), undo.parents.first().copied(), 0);
        Writer::new(&private.store, self.now())?.commit(root)?;
        Ok(Undone {
            snapshot: undo.snapshot,
            paths: undo.back.disk.keys().cloned().collect(),
            saved_in,
        })
    }
}
