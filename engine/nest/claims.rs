//! Recording claims, and judging them in this checkout.

use std::cell::OnceCell;
use std::rc::Rc;

use super::Nest;
use super::state::{Standing, State};
use crate::context::Court;
use crate::error::Result;
use crate::evidence::{Entry, Judged, is_checkable};
use crate::object::{Claim, ClaimSource, Node, Ref, Snapshot, TreeState, View};
use crate::store::{Draft, Objects};
use crate::work::Scan;

impl Nest {
    pub(super) fn draft_claim(
        &self,
        draft: &mut Draft,
        source: ClaimSource,
        text: &str,
        check: Option<&str>,
    ) -> Ref<Claim> {
        let (text, check) = (draft.text(text), check.map(|check| draft.text(check)));
        draft.node(
            &[],
            &Claim {
                author: self.author(),
                source,
                text,
                check,
                folder: self.checkout.folder(),
            },
        )
    }

    /// Records a claim and judges it. It never runs the check.
    pub fn report(&self, text: &str, check: Option<&str>) -> Result<Judged> {
        let (text, check) = (
            self.recordable("claim", text)?,
            check
                .map(|check| self.recordable("check", check))
                .transpose()?,
        );
        let mut draft = Draft::default();
        let claim = self.draft_claim(&mut draft, ClaimSource::Report, &text, check.as_deref());
        self.record(Entry::Claim(claim.id()), &draft)?;

        let said = crate::evidence::Said {
            id: claim.id(),
            author: self.author(),
            source: ClaimSource::Report,
            text,
            check,
            folder: self.checkout.folder(),
        };
        // With nothing to check, neither the store nor the tree is read.
        let court = if said.check.is_some() || is_checkable(&said.text) {
            let state = self.state()?;
            self.court(&state.objects, &self.whole_view(&state)?)?
        } else {
            Court::empty()
        };
        Ok(court.judge(&said, &self.lazy_tree()).swap_remove(0))
    }

    /// Newest first, against this working tree or the tree of the snapshot `at`.
    pub fn claims(&self, at: Option<&str>) -> Result<Vec<Judged>> {
        let state = self.state()?;
        let Some(at) = at else {
            let view = self.whole_view(&state)?;
            let tree = Rc::new(Scan::new(&self.checkout)?.state()?);
            return self
                .court(&state.objects, &view)?
                .judge_view(&state.objects, &view, &|| Some(tree.clone()));
        };
        let snapshot = self.resolve(&state, Some(at))?;
        let (view, tree) = (
            state.objects.get(snapshot.view)?.body,
            Rc::new(state.objects.get(snapshot.work)?.body.tree),
        );
        self.court(&state.objects, &view)?
            .judge_view(&state.objects, &view, &|| Some(tree.clone()))
    }

    fn lazy_tree(&self) -> impl Fn() -> Option<Rc<TreeState>> {
        let tree = OnceCell::new();
        move || {
            tree.get_or_init(|| {
                Scan::new(&self.checkout)
                    .and_then(|mut scan| scan.state())
                    .map(Rc::new)
                    .map_err(|e| self.warn(e))
                    .ok()
            })
            .clone()
        }
    }

    pub(super) fn court(&self, objects: &Objects, view: &View) -> Result<Court> {
        let here = self.machine_key().map(|key| key.machine());
        Ok(Court::new(objects, view, here)?.in_checkout(&self.checkout, &self.settings.checks))
    }

    /// All that the current line shows: its handoffs, and what happened here since.
    pub(super) fn whole_view(&self, state: &State) -> Result<View> {
        let standing = self.standing(state, self.checkout.line()?)?;
        self.view_of(state, &standing, &self.shown(state, &standing)?.here)
    }

    pub(super) fn view_of(
        &self,
        state: &State,
        standing: &Standing,
        shown: &[Node<Snapshot>],
    ) -> Result<View> {
        let objects = &state.objects;
        let (mut view, mut handoffs) = (View::default(), Vec::new());
        let mut all: Vec<_> = shown.iter().map(|snapshot| (snapshot, true)).collect();
        // What was continued elsewhere no longer speaks, but what it observed still counts.
        all.extend(
            standing
                .basis
                .iter()
                .filter(|_| !standing.basis_closed)
                .chain(&standing.checkpoint)
                .map(|snapshot| (snapshot, false)),
        );
        all.sort_by_key(|(snapshot, _)| snapshot.order);
        for (snapshot, speaks) in all {
            let mut own = objects.get(snapshot.view)?.body;
            if speaks {
                handoffs.extend(own.handoff);
                view.add_claims(std::mem::take(&mut own.claims));
                view.lingering.append(&mut own.lingering);
            } else if Some(snapshot.id)
                == standing.checkpoint.as_ref().map(|checkpoint| checkpoint.id)
            {
                view.add_claims(claims_since_parents(objects, snapshot)?);
            }
            view.absorb(own);
        }
        view.claims.splice(0..0, handoffs);
        view.add_records(objects, &standing.pending)?;
        Ok(view)
    }
}

/// The claims of a checkpoint that its parents did not already have.
pub(super) fn claims_since_parents(
    objects: &Objects,
    checkpoint: &Node<Snapshot>,
) -> Result<Vec<Ref<Claim>>> {
    let mut claims = objects.get(checkpoint.view)?.body.claims;
    for parent in &checkpoint.parents {
        if let Some(parent) = objects.find::<Snapshot>(*parent)? {
            let older = objects.get(parent.view)?.body.claims;
            claims.retain(|claim| !older.contains(claim));
        }
    }
    Ok(claims)
}
