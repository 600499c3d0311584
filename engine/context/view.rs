//! Building a view from earlier ones, and keeping it bounded so that reading it never gets slower.

use std::collections::HashSet;

use super::court::Court;
use crate::error::Result;
use crate::evidence::{Entry, Outcome, Record, Run};
use crate::object::{Artifact, Claim, ClaimSource, Event, Ref, TreeState, View};
use crate::store::Objects;

const RECENT: usize = 30;
const TREES: usize = 8;
const RUNS: usize = 48;
const CLAIMS: usize = 48;
const LAST_MESSAGES: usize = 3;
const LINGERING: usize = 12;

fn extend_unique<T>(list: &mut Vec<Ref<T>>, more: Vec<Ref<T>>) {
    let known: HashSet<_> = list.iter().map(Ref::id).collect();
    list.extend(more.into_iter().filter(|item| !known.contains(&item.id())));
}

impl View {
    /// Takes over what a later view observed and attached. Claims are the caller's business.
    pub(crate) fn absorb(&mut self, later: Self) {
        extend_unique(&mut self.runs, later.runs);
        extend_unique(&mut self.recent, later.recent);
        self.artifacts.extend(later.artifacts);
        if !later.task.is_empty() {
            self.task = later.task;
        }
        if !later.memory.is_empty() {
            self.memory = later.memory;
        }
    }

    pub(crate) fn add_claims(&mut self, claims: Vec<Ref<Claim>>) {
        extend_unique(&mut self.claims, claims);
    }

    pub(crate) fn add_records(&mut self, objects: &Objects, records: &[Record]) -> Result<()> {
        for record in records {
            match record.entry {
                Entry::Claim(id) => self.claims.push(Ref::new(id)),
                Entry::Artifact(id) => {
                    self.artifacts.insert(
                        objects.get(Ref::<Artifact>::new(id))?.body.name,
                        Ref::new(id),
                    );
                }
                Entry::Event(id) => {
                    let event = Ref::<Event>::new(id);
                    self.runs.extend(
                        objects
                            .get(event)?
                            .body
                            .command
                            .and_then(|command| command.findings)
                            .map(|_| event),
                    );
                    self.recent.push(event);
                }
                _ => {}
            }
        }
        self.recent
            .drain(..self.recent.len().saturating_sub(RECENT));
        Ok(())
    }

    /// Returns the claims that made way.
    pub(crate) fn drop_surplus_claims(&mut self, objects: &Objects) -> Result<Vec<Ref<Claim>>> {
        let (mut kept, mut dropped, mut messages) = (Vec::new(), Vec::new(), 0);
        for claim in self.claims.drain(..).rev() {
            let is_message = objects.get(claim)?.source == ClaimSource::LastMessage;
            messages += usize::from(is_message);
            if kept.len() < CLAIMS && (!is_message || messages <= LAST_MESSAGES) {
                kept.push(claim)
            } else {
                dropped.push(claim)
            }
        }
        self.claims = kept.into_iter().rev().collect();
        Ok(dropped.into_iter().rev().collect())
    }

    pub(crate) fn add_lingering(&mut self, claim: Ref<Claim>) {
        self.lingering.push(claim);
        self.lingering
            .drain(..self.lingering.len().saturating_sub(LINGERING));
    }

    /// Keeps the newest runs of each check on the most recent trees. A failure goes only with its
    /// whole tree or when it was overturned, so that dropping a run never makes a claim true.
    pub(crate) fn keep_runs(&mut self, court: &mut Court, current: &TreeState) {
        let runs = std::mem::take(&mut court.runs);
        let mut trees: Vec<&TreeState> = vec![current];
        let mut kept: Vec<usize> = Vec::new();
        for (index, run) in runs.iter().enumerate().rev() {
            if let Some(tree) = run.trees.last().filter(|tree| {
                trees.len() < TREES && !trees.iter().any(|known| known.same_as(tree))
            }) {
                trees.push(tree);
            }
            let is_recent = run.trees.is_empty() || trees.iter().any(|tree| run.ran_on(tree));
            let has_room =
                kept.len() < RUNS || (run.failed && !run.trees.is_empty() && kept.len() < 4 * RUNS);
            if is_recent && has_room && !kept.iter().any(|later| repeats(&runs[*later], run)) {
                kept.push(index);
            }
        }
        court.runs = runs
            .into_iter()
            .enumerate()
            .filter(|(index, _)| kept.contains(index))
            .map(|(_, run)| run)
            .collect();
        self.runs = court.runs.iter().map(|run| Ref::new(run.event)).collect();
    }
}

/// Whether `later` ran the same checks on the same trees, and shows no less.
fn repeats(later: &Run, earlier: &Run) -> bool {
    let (Some(new), Some(old)) = (&later.findings, &earlier.findings) else {
        return false;
    };
    earlier.trees.iter().all(|tree| later.ran_on(tree))
        && old.iter().all(|old| {
            new.iter().any(|new| {
                let says_as_much = new.outcome != Outcome::Inconclusive && !new.unseen
                    || old.outcome == Outcome::Inconclusive && !old.alarming;
                new.command == old.command && new.folder == old.folder && says_as_much
            })
        })
}
