//! Making a new snapshot's view from those of its parents and from the journal.

use std::rc::Rc;

use super::Nest;
use super::claims::claims_since_parents;
use super::state::Standing;
use crate::context::said;
use crate::error::Result;
use crate::evidence::{Entry, Judged, Record, Verdict};
use crate::object::{Claim, Node, Ref, Snapshot, TextId, View, Work};
use crate::store::Objects;

const PROMPTS: usize = 4;

impl Nest {
    /// The new view, and the verdicts on its claims.
    pub(super) fn compile_view(
        &self,
        objects: &Objects,
        standing: &Standing,
        parents: &[Node<Snapshot>],
        pending: &[Record],
        handoff: Option<Ref<Claim>>,
        work: &Work,
    ) -> Result<(View, Vec<Judged>)> {
        let closed = |parent: &&Node<Snapshot>| {
            objects
                .store
                .root()
                .lines
                .get(&parent.line)
                .and_then(|tips| tips.get(&parent.id))
                .is_some_and(|tip| tip.closed)
        };
        let (mut view, mut older) = (View::default(), Vec::new());
        for parent in parents.iter().filter(|parent| !closed(parent)) {
            let own = objects.get(parent.view)?.body;
            older.extend(
                own.lingering
                    .iter()
                    .chain(&own.handoff)
                    .chain(&own.claims)
                    .copied(),
            );
            view.handoff = own.handoff;
            if handoff.is_none() {
                view.claims.extend(&own.claims);
            }
            view.absorb(own);
        }
        let restored = standing
            .basis
            .iter()
            .filter(|basis| basis.checkpoint && !standing.basis_closed);
        for checkpoint in restored.chain(&standing.checkpoint) {
            let own = objects.get(checkpoint.view)?.body;
            older.extend(&own.lingering);
            view.handoff = view.handoff.or(own.handoff);
            view.add_claims(claims_since_parents(objects, checkpoint)?);
            view.absorb(own);
        }
        view.add_records(objects, pending)?;
        view.handoff = handoff.or(view.handoff);
        if handoff.is_some() {
            view.task.clear();
        } else if self.config.share_prompts {
            view.task = Some(prompts(pending))
                .filter(|prompts| !prompts.is_empty())
                .unwrap_or(view.task);
        }
        older.extend(view.drop_surplus_claims(objects)?);

        let (mut court, tree) = (self.court(objects, &view)?, Rc::new(work.tree.clone()));
        view.keep_runs(&mut court, &tree);
        for claim in older {
            let is_kept = view.claims.contains(&claim)
                || view.lingering.contains(&claim)
                || view.handoff == Some(claim);
            if !is_kept
                && court
                    .judge(&said(objects, claim)?, &|| Some(tree.clone()))
                    .iter()
                    .any(|judged| judged.verdict == Verdict::Contradicted)
            {
                view.add_lingering(claim);
            }
        }
        let claims = if handoff.is_some() {
            court.judge_view(objects, &view, &|| Some(tree.clone()))?
        } else {
            Vec::new()
        };
        Ok((view, claims))
    }
}

/// The first prompt, which usually sets the task, and the latest ones.
pub(super) fn prompts(records: &[Record]) -> Vec<TextId> {
    let mut all: Vec<_> = records
        .iter()
        .filter_map(|record| {
            if let Entry::Prompt(id) = record.entry {
                Some(TextId(id))
            } else {
                None
            }
        })
        .collect();
    if all.len() > PROMPTS {
        all.drain(1..=all.len() - PROMPTS);
    }
    all
}
