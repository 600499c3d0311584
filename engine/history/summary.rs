//! A snapshot as people and programs see it.

use std::rc::Rc;

use super::comments::CommentItem;
use super::left_behind::as_skipped;
use crate::secrets::Secrets;
use crate::work::BranchChanges;
use serde::Serialize;

use super::view::{ViewRuns, said};
use crate::artifacts::ArtifactItem;
use crate::checkpoints::Checkpoint;
use crate::clock::Time;
use crate::error::Result;
use crate::evidence::{Said, Verdict, is_checkable};
use crate::git::DETACHED;
use crate::object::{
    Artifact, ClaimSource, CommittedFile, Id, Node, Oid, RepoPath, RunOnTrees, Skipped, Snapshot,
    Work, status_of,
};
use crate::store::Objects;
use crate::task::LineSessions;

/// What a snapshot says to the next agent.
#[derive(Serialize)]
pub struct Handoff {
    pub(crate) snapshot: Id,
    pub(crate) branch: Option<String>,
    pub(crate) checkpoint: bool,
    /// Who took the snapshot.
    pub actor: String,
    pub(crate) time: Time,
    /// The last handoff that someone wrote, with who and when.
    pub message: Option<String>,
    /// The author and time of `message`.
    pub written_by: Option<(String, Time)>,
    /// What the agent said last, if it stopped after that.
    pub last_message: Option<String>,
}

impl Handoff {
    pub(crate) fn of(objects: &Objects, snapshot: &Node<Snapshot>) -> Result<Self> {
        let view = objects.get(snapshot.view)?;
        let written = view.handoff.map(|claim| said(objects, claim)).transpose()?;
        let mut messages = Vec::new();
        for claim in view.claims.iter().filter(|_| snapshot.checkpoint) {
            let claim = objects.get(*claim)?.body;
            if claim.source == ClaimSource::LastMessage
                && written
                    .as_ref()
                    .is_none_or(|written| written.author.time <= claim.author.time)
            {
                messages.push(claim);
            }
        }
        let sessions = LineSessions::stored(objects, &view.sessions)?;
        let by_worker = messages
            .iter()
            .rfind(|claim| sessions.worker() == Some(claim.author.session_key()));
        let last_message = by_worker.or(messages.last());
        let last_message = last_message
            .map(|claim| objects.text(claim.text))
            .transpose()?;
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

/// A file that differs from the commit under it.
#[derive(Serialize)]
pub struct ChangedFile {
    /// From the root of the checkout.
    pub path: RepoPath,
    /// `added`, `modified`, `deleted` or `untracked`.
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

/// What a branch changed in its commits since it left the default branch.
#[derive(Default, Serialize)]
pub struct BranchItem {
    /// How many commits that is, pushed or not.
    pub commits: usize,
    /// The subjects of the newest, newest first.
    pub subjects: Vec<String>,
    /// Up to 2,000 of the files that they changed.
    pub files: Vec<ChangedFile>,
}

impl BranchItem {
    pub(crate) fn of(objects: &Objects, work: &Work) -> Result<Self> {
        let Some(committed) = work.committed else {
            return Ok(Self::default());
        };
        let committed = objects.get(committed)?;
        let file = |file: &CommittedFile| {
            let status = status_of(
                file.old.is_some() || file.withheld,
                true,
                file.new.is_some() || file.withheld,
            );
            ChangedFile::new(&file.path, status)
        };
        Ok(Self {
            commits: committed.count,
            subjects: committed
                .subjects
                .iter()
                .map(|subject| objects.text(*subject))
                .collect::<Result<_>>()?,
            files: committed.files.iter().map(file).collect(),
        })
    }

    pub(crate) fn of_changes(changes: BranchChanges, secrets: &Secrets) -> Self {
        let files = changes.edits.iter().map(|edit| {
            ChangedFile::new(
                &edit.path,
                status_of(edit.old.is_some(), true, edit.new.is_some()),
            )
        });
        Self {
            commits: changes.count,
            subjects: changes
                .subjects
                .iter()
                .map(|subject| secrets.redact(subject))
                .collect(),
            files: files.collect(),
        }
    }
}

/// A snapshot as the log lists it.
#[derive(Serialize)]
pub struct LogItem {
    /// The snapshot's id.
    pub id: Id,
    pub(crate) parents: Vec<Id>,
    /// For a checkpoint, the agent's last message if there was one.
    pub message: String,
    /// The claims in `message`, judged on its own tree. Only the log has them.
    #[serde(rename = "verdicts", skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<RepeatedClaim>,
    /// Who took it.
    pub actor: String,
    /// When it was taken.
    pub time: Time,
    /// `None` for a detached HEAD.
    pub branch: Option<String>,
    /// A hook took it.
    pub checkpoint: bool,
}

/// A claim in a message, with its verdict.
#[derive(Serialize)]
pub struct RepeatedClaim {
    /// What was claimed.
    pub text: String,
    /// What the runs make of it.
    pub verdict: Verdict,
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
            claims: Vec::new(),
            actor: snapshot.author.actor.clone(),
            time: snapshot.author.time,
            branch: handoff.branch,
            checkpoint: snapshot.checkpoint,
        })
    }

    /// [`Self::judged`] for one snapshot by itself.
    pub(crate) fn with_all_runs(objects: &Objects, snapshot: &Node<Snapshot>) -> Result<Self> {
        Self::judged(objects, snapshot, &super::shared_runs::all(objects)?)
    }

    /// With its message judged, so that a false claim is not repeated without saying so.
    pub(crate) fn judged(
        objects: &Objects,
        snapshot: &Node<Snapshot>,
        shared: &[RunOnTrees],
    ) -> Result<Self> {
        let mut item = Self::of(objects, snapshot)?;
        if !is_checkable(&item.message) {
            return Ok(item);
        }
        let said = Said {
            id: snapshot.id,
            author: snapshot.author.clone(),
            source: ClaimSource::LastMessage,
            text: item.message.clone(),
            check: None,
            folder: String::new(),
        };
        let tree = Rc::new(objects.get(snapshot.work)?.body.tree);
        let mut view = objects.get(snapshot.view)?.body;
        view.add_those_on(&tree, shared);
        let runs = ViewRuns::new(objects, &view, None)?;
        let tree = || Some(tree.clone());
        for claim in runs.judge(&tree).judge(&said) {
            item.claims.push(RepeatedClaim {
                text: claim.text,
                verdict: claim.verdict,
            });
        }
        Ok(item)
    }
}

/// All that a snapshot holds, without the content.
#[derive(Serialize)]
pub struct Details {
    /// Who took it, when and why.
    #[serde(flatten)]
    pub summary: LogItem,
    /// Newest first.
    pub artifacts: Vec<ArtifactItem>,
    /// Its commits and files.
    pub work: WorkItem,
    /// Those on it that no handoff was written after, newest first.
    pub comments: Vec<CommentItem>,
}

/// A snapshot's work, without the content.
#[derive(Serialize)]
pub struct WorkItem {
    /// The commit that `files` are changes to.
    pub head: Option<Oid>,
    /// The id that git would give the whole tree.
    pub tree: Oid,
    /// How many unpushed commits it carries.
    pub commits: usize,
    /// Why unpushed commits are carried as file changes.
    pub flattened: Option<String>,
    /// What its branch changed in commits.
    pub branch: BranchItem,
    /// The uncommitted changes that it carries.
    pub files: Vec<ChangedFile>,
    /// Those that it does not.
    pub skipped: Vec<Skipped>,
    /// Carried files that hold a secret which was already committed.
    pub committed_secrets: Vec<RepoPath>,
}

impl Details {
    /// Reads the work and the view of `snapshot`.
    pub fn of(objects: &Objects, snapshot: &Node<Snapshot>) -> Result<Self> {
        let view = objects.get(snapshot.view)?.body;
        let mut work = WorkItem::of(objects, objects.get(snapshot.work)?.body)?;
        work.skipped.extend(as_skipped(&view));
        Ok(Self {
            summary: LogItem::of(objects, snapshot)?,
            artifacts: ArtifactItem::all(objects, &view)?,
            work,
            comments: CommentItem::open_on(objects, std::slice::from_ref(snapshot), Time::now())?,
        })
    }

    pub(super) fn of_kept(objects: &Objects, checkpoint: &Node<Checkpoint>) -> Result<Self> {
        let summary = LogItem {
            id: checkpoint.id,
            parents: Vec::new(),
            message: objects.text(checkpoint.label)?,
            claims: Vec::new(),
            actor: checkpoint.author.actor.clone(),
            time: checkpoint.author.time,
            branch: checkpoint.branch.clone(),
            checkpoint: true,
        };
        Ok(Self {
            summary,
            artifacts: Vec::new(),
            comments: Vec::new(),
            work: WorkItem::of(objects, checkpoint.work(objects)?)?,
        })
    }
}

impl WorkItem {
    fn of(objects: &Objects, work: Work) -> Result<Self> {
        let commits = work
            .commits
            .map(|commits| objects.get(commits))
            .transpose()?;
        Ok(Self {
            branch: BranchItem::of(objects, &work)?,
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
        })
    }
}

/// The artifact `name` in a snapshot's view.
pub fn artifact_in(objects: &Objects, snapshot: &Snapshot, name: &str) -> Result<Option<Artifact>> {
    objects
        .get(snapshot.view)?
        .artifacts
        .get(name)
        .map(|artifact| Ok(objects.get(*artifact)?.body))
        .transpose()
}
