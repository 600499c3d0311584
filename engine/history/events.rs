//! Listing what was observed.

use std::collections::HashSet;

use serde::Serialize;

use super::log::only_match;
use crate::clock::Time;
use crate::error::{Remedy, Result};
use crate::evidence::Outcome;
use crate::migration::reading_of;
use crate::object::{Batch, ChunkId, Event, Id, Machine, Node, Ref, RepoPath, Snapshot};
use crate::store::Objects;

/// The newest `limit` events of `pending`, `snapshots` and `slots`. Each list is oldest first.
pub(super) fn events(
    objects: &Objects,
    snapshots: impl Iterator<Item = Result<Node<Snapshot>>>,
    pending: &[Ref<Event>],
    slots: &[Vec<Ref<Event>>],
    limit: usize,
) -> Result<Vec<Node<Event>>> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    let mut add = |found: &mut Vec<Node<Event>>, list: &[Ref<Event>]| {
        list.iter()
            .rev()
            .filter(|event| seen.insert(event.id()))
            .take(limit)
            .try_for_each(|event| objects.get(*event).map(|event| found.push(event)))
    };
    add(&mut found, pending)?;
    for snapshot in snapshots {
        let snapshot = snapshot?;
        if found.len() >= limit {
            found.sort_by_key(|event| std::cmp::Reverse(event.author.time));
            found.truncate(limit);
            if found
                .last()
                .is_none_or(|oldest| oldest.author.time > snapshot.author.time)
            {
                break;
            }
        }
        for batch in batches(objects, &snapshot) {
            add(&mut found, &batch?.events)?;
        }
        if snapshot.parents.iter().any(|parent| !objects.has(*parent)) {
            // From a bundle: its view holds older events, which its verdicts cite.
            let view = objects.get(snapshot.view)?;
            add(&mut found, &[&view.runs[..], &view.recent].concat())?;
        }
    }
    for slot in slots {
        add(&mut found, slot)?;
    }
    found.sort_by_key(|event| std::cmp::Reverse(event.author.time));
    found.truncate(limit);
    Ok(found)
}

/// The one event, stored or `pending`, whose id begins with `prefix`.
pub(super) fn find(objects: &Objects, pending: &[Ref<Event>], prefix: &str) -> Result<Node<Event>> {
    let prefix = prefix.trim();
    let mut ids = objects.store.ids_with_prefix(prefix);
    ids.extend(
        pending
            .iter()
            .map(Ref::id)
            .filter(|id| id.starts_with(prefix)),
    );
    only_match(objects, ids, prefix, Remedy::ListEvents)
}

/// A snapshot's own batches of events and claims, newest first.
pub(super) fn batches<'a>(
    objects: &'a Objects,
    snapshot: &Snapshot,
) -> impl Iterator<Item = Result<Node<Batch>>> + use<'a> {
    let earlier = |batch: &Result<Node<Batch>>| {
        Some(objects.get(Ref::new(*batch.as_ref().ok()?.parents.first()?)))
    };
    std::iter::successors(snapshot.events.map(|batch| objects.get(batch)), earlier)
}

/// Something that was observed.
#[derive(Serialize)]
pub struct EventItem {
    /// The event's id.
    pub id: Id,
    /// `command` or `edit`.
    pub kind: String,
    /// The agent that did it.
    pub actor: String,
    pub(crate) observer: String,
    /// "here", or the machine that signed it. Only events that can be evidence are signed.
    pub observed: String,
    /// When it ended.
    pub time: Time,
    pub(crate) session: Option<String>,
    /// The shell line, for a command.
    pub command: Option<String>,
    /// Where that began, from the repository's root.
    pub folder: String,
    /// `None` if it was not observed.
    pub exit_code: Option<i32>,
    /// A signal or the harness stopped it.
    pub interrupted: bool,
    /// `None` if it was not kept, not asked for, or is only on a remote.
    pub output: Option<String>,
    /// The files, for an edit.
    pub paths: Vec<RepoPath>,
    /// Each conclusive check in it, and whether it passed.
    #[serde(skip)]
    pub checks: Vec<(String, bool)>,
}

impl EventItem {
    pub(crate) fn of(
        objects: &Objects,
        event: &Node<Event>,
        here: Option<Machine>,
        with_output: bool,
    ) -> Result<Self> {
        let command = event.command.as_ref();
        let findings = command
            .and_then(|command| command.findings)
            .map(|findings| objects.text(findings))
            .transpose()?;
        let reading = findings.and_then(|json| reading_of(&json, event.author.time));
        let mut checks: Vec<(String, bool)> = Vec::new();
        for run in reading.into_iter().flat_map(|reading| reading.runs) {
            let passed = run.outcome == Outcome::Passed;
            match checks
                .iter_mut()
                .find(|(command, _)| *command == run.command)
            {
                _ if !run.is_conclusive() => {}
                Some((_, all_passed)) => *all_passed &= passed,
                None => checks.push((run.command, passed)),
            }
        }
        Ok(Self {
            id: event.id,
            kind: event.kind.clone(),
            actor: event.author.actor.clone(),
            observer: event.observer.clone(),
            observed: objects.whereabouts(event.id, &event.author, here)?,
            time: event.author.time,
            session: event.author.session.clone(),
            command: command
                .map(|command| objects.text(command.line))
                .transpose()?,
            folder: command
                .map(|command| command.folder.clone())
                .unwrap_or_default(),
            exit_code: command.and_then(|command| command.exit_code),
            interrupted: command.is_some_and(|command| command.interrupted),
            output: command
                .and_then(|command| command.output)
                .filter(|_| with_output)
                .map(|output| objects.lazy_text(output))
                .transpose()?
                .flatten(),
            paths: event.paths.clone(),
            checks,
        })
    }

    /// With its output, if that is at hand.
    pub fn load(objects: &Objects, id: Id) -> Result<Self> {
        Self::of(objects, &objects.get(Ref::new(id))?, None, true)
    }
}

/// The chunk that holds an event's output, if that was kept.
pub fn output_of(objects: &Objects, event: Id) -> Result<Option<ChunkId>> {
    Ok(objects
        .get(Ref::<Event>::new(event))?
        .body
        .command
        .and_then(|command| command.output))
}
