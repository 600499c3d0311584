//! Snapshots, events and artifacts as people and programs see them.

use std::collections::{BinaryHeap, HashSet};

use serde::Serialize;

use super::compile::ChangedFile;
use super::court::said;
use crate::clock::Time;
use crate::error::{ErrorKind, Result};
use crate::evidence::{Finding, Outcome};
use crate::object::{
    Artifact, Batch, Event, Id, Machine, Node, Oid, Ref, RepoPath, Skipped, Snapshot, View,
};
use crate::store::Objects;
use crate::text::some_of;

/// Every snapshot of every line, and the current checkpoints. Newest first, and read as needed.
pub fn log(objects: &Objects) -> impl Iterator<Item = Result<Node<Snapshot>>> {
    let root = objects.store.root();
    let tips = root
        .lines
        .values()
        .flatten()
        .map(|(id, tip)| (tip.order, *id));
    let slots = root
        .slots
        .iter()
        .filter(|(name, _)| name.starts_with("checkpoint/"))
        .filter_map(|(_, slot)| Some((slot.order, slot.target?)));
    let mut next: BinaryHeap<(u64, Id)> = tips.chain(slots).collect();
    let mut seen: HashSet<Id> = next.iter().map(|(_, id)| *id).collect();
    std::iter::from_fn(move || {
        let snapshot = objects.get(Ref::<Snapshot>::new(next.pop()?.1));
        if let Ok(snapshot) = &snapshot {
            // A bundle skips snapshots, and then the nearest ancestor that is here goes on.
            let nearest = snapshot
                .ancestors
                .iter()
                .filter(|_| snapshot.parents.iter().any(|parent| !objects.has(*parent)))
                .find(|id| objects.has(**id));
            for parent in snapshot
                .parents
                .iter()
                .chain(nearest)
                .filter(|parent| objects.has(**parent) && seen.insert(**parent))
            {
                next.push((
                    objects
                        .store
                        .lineage(*parent)
                        .map_or(0, |lineage| lineage.order),
                    *parent,
                ));
            }
        }
        Some(snapshot)
    })
}

pub fn find_snapshot(objects: &Objects, prefix: &str) -> Result<Node<Snapshot>> {
    let prefix = prefix.trim();
    let ids = if prefix.is_empty() {
        Default::default()
    } else {
        objects.store.ids_with_prefix(prefix)
    };
    let mut found: Vec<_> = ids
        .into_iter()
        .filter_map(|id| objects.get(Ref::<Snapshot>::new(id)).ok())
        .take(6)
        .collect();
    if found.len() > 1 {
        let choices = some_of(
            &found
                .iter()
                .map(|snapshot| snapshot.id.short())
                .collect::<Vec<_>>(),
            5,
        );
        return Err(ErrorKind::Ambiguous
            .error(format!("{prefix} could be {choices}"))
            .with_hint("Give more of the id."));
    }
    let missing = || {
        ErrorKind::NotFound
            .error(format!("there is no snapshot {prefix:?}"))
            .with_hint("See the ids with: nests log, or fetch more with: nests pull")
    };
    found
        .pop()
        .ok_or_else(|| objects.store.damage().cloned().unwrap_or_else(missing))
}

/// The newest `limit` events of `snapshots` and `pending`.
pub(crate) fn events(
    objects: &Objects,
    snapshots: impl Iterator<Item = Result<Node<Snapshot>>>,
    pending: Vec<Ref<Event>>,
    limit: usize,
) -> Result<Vec<Node<Event>>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut add = |found: &mut Vec<Node<Event>>, list: &[Ref<Event>]| {
        list.iter()
            .rev()
            .filter(|event| seen.insert(event.id()))
            .take(limit)
            .try_for_each(|event| objects.get(*event).map(|event| found.push(event)))
    };
    add(&mut found, &pending)?;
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
    found.sort_by_key(|event| std::cmp::Reverse(event.author.time));
    found.truncate(limit);
    Ok(found)
}

fn batches<'a>(
    objects: &'a Objects,
    snapshot: &Snapshot,
) -> impl Iterator<Item = Result<Node<Batch>>> + use<'a> {
    let earlier = |batch: &Result<Node<Batch>>| {
        Some(objects.get(Ref::new(*batch.as_ref().ok()?.parents.first()?)))
    };
    std::iter::successors(snapshot.events.map(|batch| objects.get(batch)), earlier)
}

#[derive(Serialize)]
#[non_exhaustive]
pub struct LogItem {
    pub id: Id,
    pub(crate) parents: Vec<Id>,
    /// For a checkpoint, the agent's last message if there was one.
    pub message: String,
    pub actor: String,
    pub time: Time,
    pub branch: Option<String>,
    pub checkpoint: bool,
}

impl LogItem {
    pub(crate) fn of(objects: &Objects, snapshot: &Node<Snapshot>) -> Result<Self> {
        let handoff = super::Handoff::of(objects, snapshot)?;
        Ok(Self {
            id: snapshot.id,
            parents: snapshot.parents.clone(),
            message: if snapshot.checkpoint {
                handoff.last_message
            } else {
                handoff.message
            }
            .unwrap_or_default(),
            actor: snapshot.author.actor.clone(),
            time: snapshot.author.time,
            branch: handoff.branch,
            checkpoint: snapshot.checkpoint,
        })
    }
}

#[derive(Serialize)]
#[non_exhaustive]
pub struct Details {
    #[serde(flatten)]
    pub summary: LogItem,
    pub artifacts: Vec<ArtifactItem>,
    pub work: WorkItem,
}

#[derive(Serialize)]
#[non_exhaustive]
pub struct WorkItem {
    pub head: Option<Oid>,
    pub tree: Oid,
    /// How many unpushed commits it carries.
    pub commits: usize,
    /// Why unpushed commits are carried as file changes.
    pub flattened: Option<String>,
    pub files: Vec<ChangedFile>,
    pub skipped: Vec<Skipped>,
    /// Carried files that hold a secret which was already committed.
    pub committed_secrets: Vec<RepoPath>,
}

impl Details {
    pub fn of(objects: &Objects, snapshot: &Node<Snapshot>) -> Result<Self> {
        let work = objects.get(snapshot.work)?.body;
        let commits = work
            .commits
            .map(|commits| objects.get(commits))
            .transpose()?;
        let work = WorkItem {
            head: work.head,
            tree: work.tree.digest,
            commits: commits.map_or(0, |commits| {
                commits
                    .objects
                    .iter()
                    .filter(|object| object.kind == crate::object::GitKind::Commit)
                    .count()
            }),
            files: work
                .files
                .iter()
                .map(|file| ChangedFile::new(&file.path, file.status()))
                .collect(),
            committed_secrets: work
                .files
                .iter()
                .filter(|file| file.committed_secret)
                .map(|file| file.path.clone())
                .collect(),
            flattened: work.flattened,
            skipped: work.skipped,
        };
        Ok(Self {
            summary: LogItem::of(objects, snapshot)?,
            artifacts: ArtifactItem::all(objects, &objects.get(snapshot.view)?.body)?,
            work,
        })
    }
}

#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct ArtifactItem {
    pub name: String,
    pub size: u64,
    pub sha256: String,
    pub folder: bool,
    pub(crate) actor: String,
    pub(crate) time: Time,
    pub(crate) purged: bool,
}

impl ArtifactItem {
    pub(crate) fn of(objects: &Objects, artifact: &Artifact) -> Self {
        let Artifact {
            author,
            name,
            size,
            sha256,
            folder,
            files,
        } = artifact;
        let purged = files.iter().any(|file| objects.is_purged(&file.content));
        Self {
            name: name.clone(),
            size: *size,
            sha256: sha256.clone(),
            folder: *folder,
            actor: author.actor.clone(),
            time: author.time,
            purged,
        }
    }

    pub(crate) fn all(objects: &Objects, view: &View) -> Result<Vec<Self>> {
        let mut all = view
            .artifacts
            .values()
            .map(|artifact| Ok(Self::of(objects, &objects.get(*artifact)?.body)))
            .collect::<Result<Vec<_>>>()?;
        all.retain(|artifact| !artifact.purged);
        all.sort_by_key(|artifact| std::cmp::Reverse(artifact.time));
        Ok(all)
    }
}

pub fn artifact_in(objects: &Objects, snapshot: &Snapshot, name: &str) -> Result<Option<Artifact>> {
    objects
        .get(snapshot.view)?
        .artifacts
        .get(name)
        .map(|artifact| Ok(objects.get(*artifact)?.body))
        .transpose()
}

#[derive(Serialize)]
#[non_exhaustive]
pub struct EventItem {
    pub id: Id,
    pub kind: String,
    pub actor: String,
    pub(crate) observer: String,
    /// "here", or the machine that signed it. Only events that can be evidence are signed.
    pub observed: String,
    pub time: Time,
    pub(crate) session: Option<String>,
    pub command: Option<String>,
    pub exit_code: Option<i32>,
    pub interrupted: bool,
    pub output: Option<String>,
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
        let findings: Vec<Finding> = findings
            .and_then(|json| serde_json::from_str(&json).ok())
            .unwrap_or_default();
        let conclusive = findings
            .into_iter()
            .filter(|finding| finding.outcome != Outcome::Inconclusive);
        Ok(Self {
            id: event.id,
            kind: event.kind.clone(),
            actor: event.author.actor.clone(),
            observer: event.observer.clone(),
            observed: objects.whereabouts(event.id, here)?,
            time: event.author.time,
            session: event.author.session.clone(),
            command: command
                .map(|command| objects.text(command.line))
                .transpose()?,
            exit_code: command.and_then(|command| command.exit_code),
            interrupted: command.is_some_and(|command| command.interrupted),
            output: command
                .and_then(|command| command.output)
                .filter(|_| with_output)
                .map(|output| objects.lazy_text(output))
                .transpose()?
                .flatten(),
            paths: event.paths.clone(),
            checks: conclusive
                .map(|finding| (finding.command, finding.outcome == Outcome::Passed))
                .collect(),
        })
    }

    /// With its output, if that is at hand.
    pub fn load(objects: &Objects, id: Id) -> Result<Self> {
        Self::of(objects, &objects.get(Ref::new(id))?, None, true)
    }
}

#[non_exhaustive]
pub enum Moment {
    Snapshot(LogItem),
    Event(EventItem),
    Claim {
        text: String,
        actor: String,
        time: Time,
    },
}

impl Moment {
    pub fn time(&self) -> Time {
        match self {
            Self::Snapshot(LogItem { time, .. })
            | Self::Event(EventItem { time, .. })
            | Self::Claim { time, .. } => *time,
        }
    }
}

/// The newest `limit` moments of one snapshot and its view, or with `None`, of the whole Nest.
pub fn timeline(
    objects: &Objects,
    only: Option<&Node<Snapshot>>,
    limit: usize,
) -> Result<Vec<Moment>> {
    let snapshots: Vec<_> = only.map_or_else(
        || log(objects).take(limit).collect::<Result<_>>(),
        |only| Ok(vec![only.clone()]),
    )?;
    let view = only.map(|only| objects.get(only.view)).transpose()?;
    let older = view
        .map(|view| [&view.runs[..], &view.recent].concat())
        .unwrap_or_default();
    let mut moments = Vec::new();
    for event in events(objects, snapshots.iter().cloned().map(Ok), older, limit)? {
        moments.push(Moment::Event(EventItem::of(objects, &event, None, false)?));
    }
    for snapshot in &snapshots {
        moments.push(Moment::Snapshot(LogItem::of(objects, snapshot)?));
        for batch in batches(objects, snapshot).take(limit) {
            for claim in &batch?.claims {
                let said = said(objects, *claim)?;
                moments.push(Moment::Claim {
                    text: said.text,
                    actor: said.author.actor,
                    time: said.author.time,
                });
            }
        }
    }
    moments.sort_by_key(|moment| std::cmp::Reverse(moment.time()));
    moments.truncate(limit);
    Ok(moments)
}
