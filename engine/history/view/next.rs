//! Making a new snapshot's view from those of its parents and from the journal.

use std::rc::Rc;

use super::claims_since_parents;
use super::runs::{ViewRuns, said};
use crate::error::Result;
use crate::evidence::{Judged, Verdict};
use crate::journal::{Record, Standing};
use crate::object::{Claim, Node, Ref, Snapshot, TreeState, View};
use crate::store::Objects;
use crate::workspace::Workspace;

/// What a new view is made of.
pub(crate) struct NextView<'a> {
    pub standing: &'a Standing,
    /// Those that are neither closed nor finished.
    pub parents: &'a [Node<Snapshot>],
    pub pending: &'a [Record],
    /// The journal's records of every line.
    pub records: &'a [Record],
    /// `None` for a checkpoint.
    pub handoff: Option<Ref<Claim>>,
    pub tree: &'a TreeState,
}

impl NextView<'_> {
    /// The view, and for a handoff, the verdicts on its claims.
    pub(crate) fn build(
        &self,
        workspace: &Workspace,
        objects: &Objects,
    ) -> Result<(View, Vec<Judged>)> {
        let (mut view, mut older) = self.inherit(objects)?;
        view.add_records(objects, self.pending)?;
        if self.handoff.is_some() {
            view.handoff = self.handoff;
            view.task.clear();
        }
        older.extend(view.drop_surplus_claims(objects)?);

        // In the view, they reach whoever has only this snapshot.
        view.add_runs_on(self.tree, objects, self.records)?;
        let runs = ViewRuns::in_workspace(workspace, objects, &view)?;
        let tree = Rc::new(self.tree.clone());
        let kept = runs.ledger.worth_keeping(&tree);
        view.runs = kept.into_iter().map(Ref::new).collect();
        let tree = || Some(tree.clone());
        let judge = runs.judge(&tree);
        for claim in older {
            if view.claims.contains(&claim)
                || view.lingering.contains(&claim)
                || view.handoff == Some(claim)
            {
                continue;
            }
            let judged = judge.judge(&said(objects, claim)?);
            if judged
                .iter()
                .any(|judged| judged.verdict == Verdict::Contradicted)
            {
                view.add_lingering(claim);
            }
        }
        let claims = match self.handoff {
            Some(_) => runs.judge_view(objects, &view, &tree)?,
            None => Vec::new(),
        };
        Ok((view, claims))
    }

    /// What the parents and checkpoints pass on, and their claims, which linger while contradicted.
    fn inherit(&self, objects: &Objects) -> Result<(View, Vec<Ref<Claim>>)> {
        let mut view = View::default();
        let mut older = Vec::new();
        for parent in self.parents {
            let own = objects.get(parent.view)?.body;
            older.extend(own.lingering.iter().chain(&own.handoff).chain(&own.claims));
            view.handoff = own.handoff;
            if self.handoff.is_none() {
                view.claims.extend(&own.claims);
            }
            view.absorb(own);
        }
        let restored = self.standing.open_basis().filter(|basis| basis.checkpoint);
        for checkpoint in restored.into_iter().chain(&self.standing.checkpoint) {
            let own = objects.get(checkpoint.view)?.body;
            older.extend(&own.lingering);
            view.handoff = view.handoff.or(own.handoff);
            view.add_claims(claims_since_parents(objects, checkpoint)?);
            view.absorb(own);
        }
        Ok((view, older))
    }
}
