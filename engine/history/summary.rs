//! A snapshot as people and programs see it.

use serde::Serialize;

use super::view::said;
use crate::artifacts::ArtifactItem;
use crate::clock::Time;
use crate::error::Result;
use crate::git::DETACHED;
use crate::object::{Artifact, ClaimSource, Id, Node, Oid, RepoPath, Skipped, Snapshot};
use crate::store::Objects;

#[derive(Serialize)]
pub struct Handoff {
    pub(crate) snapshot: Id,
    pub(crate) branch: Option<String>,
    pub(crate) checkpoint: bool,
    pub actor: String,
    pub(crate) time: Time,
    /// The last handoff that someone wrote, with who and when.
    pub message: Option<String>,
    pub written_by: Option<(String, Time)>,
    /// What the agent said last, if it stopped after that.
    pub last_message: Option<String>,
}

impl Handoff {
    pub(crate) fn of(objects: &Objects, snapshot: &Node<Snapshot>) -> Result<Self> {
        let view = objects.get(snapshot.view)?;
        let written = view.handoff.map(|claim| said(objects, claim)).transpose()?;
        let mut last_message = None;
        for claim in view.claims.iter().rev().filter(|_| snapshot.checkpoint) {
            let claim = objects.get(*claim)?;
            if claim.source == ClaimSource::LastMessage
                && written
                    .as_ref()
                    .is_none_or(|written| written.author.time <= claim.author.time)
            {
                last_message = Some(objects.text(claim.text)?);
                break;
            }
        }
        Ok(Self {
            snapshot: snapshot.id,
            branch: Some(snapshot.line.clone()).filter(|line| line != DETACHED),
            checkpoint: snapshot.checkpoint,
            actor: snapshot.author.actor.clone(),
            time: snapshot.author.time,
            written_by: written
                .as_ref()
                .map(|said| (said.author.actor.clone(), said.author.time)),
            message: written.map(|said| said.text),
            last_message,
        })
    }
}

#[derive(Serialize)]
pub struct ChangedFile {
    pub path: RepoPath,
    pub status: &'static str,
}

impl ChangedFile {
    pub(crate) fn new(path: &RepoPath, status: &'static str) -> Self {
        Self {
            path: path.clone(),
            status,
        }
    }
}

#[derive(Serialize)]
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
        let handoff = Handoff::of(objects, snapshot)?;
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
pub struct Details {
    #[serde(flatten)]
    pub summary: LogItem,
    pub artifacts: Vec<ArtifactItem>,
    pub work: WorkItem,
}

#[derive(Serialize)]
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

pub fn artifact_in(objects: &Objects, snapshot: &Snapshot, name: &str) -> Result<Option<Artifact>> {
    objects
        .get(snapshot.view)?
        .artifacts
        .get(name)
        .map(|artifact| Ok(objects.get(*artifact)?.body))
        .transpose()
}
