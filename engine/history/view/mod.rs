//! Views: what a line has claimed, run and attached so far. Each is built from earlier ones, and kept
//! bounded so that reading it never gets slower.

mod current;
mod next;
mod runs;
mod sessions;

use std::collections::HashSet;

pub(crate) use self::current::{current_view, line_view};
pub(super) use self::next::NextView;
pub(crate) use self::runs::ViewRuns;
pub(super) use self::runs::{load_ledger, said};
pub(super) use self::sessions::inherited_sessions;
pub(crate) use self::sessions::{current_task, stored_task, task_at};
use crate::error::Result;
use crate::journal::{Record, RecordKind};
use crate::object::{Artifact, Claim, ClaimSource, Event, Node, Ref, Snapshot, View};
use crate::store::Objects;

const RECENT: usize = 30;
const CLAIMS: usize = 48;
const LAST_MESSAGES: usize = 3;
const LINGERING: usize = 12;

fn extend_unique<T>(list: &mut Vec<Ref<T>>, more: Vec<Ref<T>>) {
    let known: HashSet<_> = list.iter().map(Ref::id).collect();
    list.extend(more.into_iter().filter(|item| !known.contains(&item.id())));
}

impl View {
    /// Takes over what a later view observed and attached. Claims are the caller's business.
    fn absorb(&mut self, later: Self) {
        extend_unique(&mut self.runs, later.runs);
        extend_unique(&mut self.recent, later.recent);
        self.artifacts.extend(later.artifacts);
        self.left_behind = later.left_behind;
        self.answered = later.answered;
        self.unknown.replace_with(later.unknown);
        if !later.task.is_empty() {
            self.task = later.task;
        }
        if !later.memory.is_empty() {
            self.memory = later.memory;
        }
    }

    fn add_claims(&mut self, claims: Vec<Ref<Claim>>) {
        extend_unique(&mut self.claims, claims);
    }

    fn add_records(&mut self, objects: &Objects, records: &[Record]) -> Result<()> {
        for record in records {
            match record.kind {
                RecordKind::Claim(id) => self.claims.push(Ref::new(id)),
                RecordKind::Artifact(id) => {
                    self.artifacts.insert(
                        objects.get(Ref::<Artifact>::new(id))?.body.name,
                        Ref::new(id),
                    );
                }
                RecordKind::Event(id) => {
                    let event = Ref::<Event>::new(id);
                    let command = objects.get(event)?.body.command;
                    if command.is_some_and(|command| command.findings.is_some()) {
                        self.runs.push(event);
                    }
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
    fn drop_surplus_claims(&mut self, objects: &Objects) -> Result<Vec<Ref<Claim>>> {
        let mut kept = Vec::new();
        let mut dropped = Vec::new();
        let mut messages = 0;
        for claim in self.claims.drain(..).rev() {
            let is_message = objects.get(claim)?.source != ClaimSource::Report;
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

    fn add_lingering(&mut self, claim: Ref<Claim>) {
        self.lingering.push(claim);
        self.lingering
            .drain(..self.lingering.len().saturating_sub(LINGERING));
    }
}

/// The claims of a checkpoint that its parents did not already have.
fn claims_since_parents(objects: &Objects, checkpoint: &Node<Snapshot>) -> Result<Vec<Ref<Claim>>> {
    let mut claims = objects.get(checkpoint.view)?.body.claims;
    for parent in &checkpoint.parents {
        if let Some(parent) = objects.find::<Snapshot>(*parent)? {
            let older = objects.get(parent.view)?.body.claims;
            claims.retain(|claim| !older.contains(claim));
        }
    }
    Ok(claims)
}
