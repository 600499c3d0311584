//! The kinds of object. Whatever was typed or printed is held in a leaf, so that purge can drop it
//! without changing any other id.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::unknown::{Unknown, carry_unknown};
use super::{ChunkId, Id, Kind, Mode, Node, Oid, Ref, RepoPath, Session, TextId};
use crate::clock::Time;

macro_rules! kinds {
    ($($type:ty => $name:literal),* $(,)?) => { $(impl Kind for $type { const NAME: &'static str = $name; })* };
}

kinds! {
    Artifact => "artifact",
    Batch => "batch",
    Claim => "claim",
    Comments => "comments",
Commits => "commits",
Committed => "committed",
    Event => "event",

    Runs => "runs",
    Snapshot => "snapshot",
    TreeState => "tree",
    View => "view",
    Work => "work",
}

fn is_false(flag: &bool) -> bool {
    !flag
}

/// Who did something, and when.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Author {
    /// The agent's or user's name.
    pub actor: String,
    pub(crate) session: Option<String>,
    /// What their machine calls itself.
    pub machine: Option<String>,
    /// By their machine's clock.
    pub time: Time,
}

/// A handoff or a checkpoint: the work, and the view of its line at that moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    /// Who took it, and when.
    pub author: Author,
    /// Greater than that of every ancestor; otherwise the time.
    pub(crate) order: u64,
    /// The order of the last snapshot that changed the work. An idle checkpoint outranks nothing.
    pub(crate) worked: u64,
    /// The nearest ancestors, so that a bundle that skips some still finds the last one shared.
    pub(crate) ancestors: Vec<Id>,
    /// The branch, or `HEAD` if that was detached.
    pub line: String,
    /// What the branch was called before `git branch -m`.
    pub(crate) former_line: Option<String>,
    /// The machine and worktree that took it.
    pub(crate) place: String,
    /// Taken by a hook. A checkpoint is never a parent.
    pub checkpoint: bool,
    /// Its commits and files.
    pub work: Ref<Work>,
    /// A commit of the default branch, if the work stands on no pushed commit, as on an orphan
    /// branch. It shows which project the snapshot is of.
    pub(crate) project_commit: Option<Oid>,
    /// The newest batch of the events since its parents.
    pub(crate) events: Option<Ref<Batch>>,
    pub(crate) view: Ref<View>,
}

impl Snapshot {
    /// Looks only at the nearest ancestors, which the snapshot lists.
    pub(crate) fn descends_from(&self, other: Id) -> bool {
        self.ancestors.contains(&other)
    }

    /// Whether it goes on from `earlier`, or has taken the place of that checkpoint.
    pub(crate) fn follows(&self, earlier: &Node<Self>) -> bool {
        let is_same_line =
            earlier.line == self.line || Some(&earlier.line) == self.former_line.as_ref();
        let replaces = earlier.checkpoint
            && earlier.place == self.place
            && is_same_line
            && earlier.order < self.order;
        replaces || self.descends_from(earlier.id)
    }

    /// The slot of the root that holds the checkpoints of its place and line.
    pub(crate) fn slot(&self) -> String {
        checkpoint_slot(&self.place, &self.line)
    }
}

pub(crate) fn checkpoint_slot(place: &str, line: &str) -> String {
    format!("checkpoint/{place}/{line}")
}

/// The line that [`checkpoint_slot`] was given; `None` for another kind of slot.
pub(crate) fn line_of_slot(slot: &str) -> Option<&str> {
    Some(slot.strip_prefix("checkpoint/")?.split_once('/')?.1)
}

/// All that the context of a snapshot needs. Lists are bounded, and oldest first.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct View {
    pub handoff: Option<Ref<Claim>>,
    /// Shared prompts, as format 1 kept them.
    pub task: Vec<TextId>,
    /// The conversations that make up the task, by their ids.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sessions: BTreeMap<String, Ref<Session>>,
    /// Made since the parents.
    pub claims: Vec<Ref<Claim>>,
    /// Older claims that were still contradicted.
    pub lingering: Vec<Ref<Claim>>,
    pub artifacts: BTreeMap<String, Ref<Artifact>>,
    pub recent: Vec<Ref<Event>>,
    pub runs: Vec<Ref<Event>>,
    /// The resident memory files.
    pub memory: BTreeMap<String, TextId>,
    /// Files that an agent wrote and git ignores.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_behind: Vec<RepoPath>,
    /// The comments that the handoff's author had, by the ids of their texts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answered: Vec<Id>,
    /// The order of the last snapshot of the line that was found finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished: Option<u64>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

carry_unknown!(View {
    handoff,
    task,
    sessions,
    claims,
    lingering,
    artifacts,
    recent,
    runs,
    memory,
    left_behind,
    answered,
    finished
});

/// Events and claims in the order recorded. Its parent is the batch before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub events: Vec<Ref<Event>>,
    pub claims: Vec<Ref<Claim>>,
}

/// What an agent said. Nothing turns one into an [`Event`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub author: Author,
    pub source: ClaimSource,
    pub text: TextId,
    /// The command that would prove it, and the folder it was named in.
    pub check: Option<TextId>,
    pub folder: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ClaimSource {
    Handoff,
    LastMessage,
    /// The last message of a subagent, which went to its caller.
    Subagent,
    #[serde(other)]
    Report,
}

/// What Nests observed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Event {
    pub author: Author,
    pub kind: String,
    /// `run`, or the harness whose hook saw it.
    pub observer: String,
    /// Keeps two equal events in one millisecond apart.
    #[serde(with = "serde_bytes")]
    pub nonce: [u8; 8],
    pub command: Option<Command>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<RepoPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Command {
    pub line: TextId,
    pub folder: String,
    pub exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub interrupted: bool,
    pub output: Option<ChunkId>,
    /// What its output said about each check in it, as JSON.
    pub findings: Option<TextId>,
    /// Outside the findings, so that purging a failure cannot revive an earlier pass.
    #[serde(default, skip_serializing_if = "is_false")]
    pub failed: bool,
    pub before: Option<Ref<TreeState>>,
    pub after: Option<Ref<TreeState>>,
}

/// The newest runs of one worktree, on any line. Bounded, and oldest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Runs {
    pub runs: Vec<RunOnTrees>,
}

/// A run, with the digests of the trees before and after it, so that a reader opens only those it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunOnTrees {
    pub event: Ref<Event>,
    pub trees: Vec<Oid>,
}

/// The newest comments of one worktree. Bounded, and oldest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Comments {
    pub comments: Vec<Comment>,
}

/// An answer to a snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Comment {
    pub author: Author,
    pub text: TextId,
    pub on: Id,
    /// If that is a checkpoint, its slot, since the next one replaces it.
    pub slot: Option<String>,
}

/// Which tree a checkout held, without its content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TreeState {
    pub(crate) head: Option<Oid>,
    /// The tree id that `git add -A && git write-tree` would give, were no secret withheld.
    pub(crate) digest: Oid,
    /// Paths that differ from `head`, with what each holds. Only used to name differences.
    pub(crate) changes: BTreeMap<RepoPath, String>,
    /// What the digest leaves out, each with a hash that is keyed on one clone: withheld files, dirty
    /// submodules, and edits that git was told to overlook.
    pub(crate) hidden: BTreeMap<RepoPath, String>,
    /// For each check whose inputs the project declares, a hash of what the tree has there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) inputs: BTreeMap<String, Id>,
}

impl TreeState {
    pub(crate) fn same_as(&self, other: &Self) -> bool {
        self.digest == other.digest && self.hidden == other.hidden
    }
}

/// The bytes of a file: its chunks, joined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Content {
    /// In bytes.
    pub size: u64,
    /// In order.
    pub chunks: Vec<ChunkId>,
}

/// One version of one path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Version {
    pub mode: Mode,
    /// The id that git gives it, after line-end conversion and filters.
    pub oid: Oid,
    /// Absent for a submodule, and for a committed version that was too large to carry.
    pub content: Option<Content>,
    /// The content is the file as it lay on disk, rather than as git would store it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub raw: bool,
}

impl Version {
    /// Of the content that is carried.
    pub(crate) fn size(&self) -> u64 {
        self.content.as_ref().map_or(0, |content| content.size)
    }
}

/// One path as the commit, the index and the disk each have it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileChange {
    /// From the root of the checkout.
    pub path: RepoPath,
    pub(crate) base: Option<Version>,
    pub(crate) staged: Option<Version>,
    pub(crate) disk: Option<Version>,
    /// The mode that `git add --intent-to-add` noted.
    pub(crate) intended: Option<Mode>,
    /// It holds a secret that the commit already had.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) committed_secret: bool,
}

impl FileChange {
    /// Whether the disk differs from the commit.
    pub fn is_changed(&self) -> bool {
        self.base.as_ref().map(Version::entry) != self.disk.as_ref().map(Version::entry)
    }

    pub(crate) fn status(&self) -> &'static str {
        status_of(
            self.base.is_some(),
            self.staged.is_some() || self.intended.is_some(),
            self.disk.is_some(),
        )
    }
}

pub(crate) fn status_of(in_head: bool, in_index: bool, on_disk: bool) -> &'static str {
    match (in_head, in_index, on_disk) {
        (_, _, false) => "deleted",
        (false, false, _) => "untracked",
        (false, true, _) => "added",
        _ => "modified",
    }
}

/// A path whose state is unknown to the snapshot. It was not deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    /// A file, or a folder with all that it holds.
    pub path: RepoPath,
    /// Why it is not carried.
    pub reason: String,
}

/// The unfinished work of a checkout: unpushed commits, the index and the files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub(crate) branch: Option<String>,
    /// The commit that `files` are changes to. It is `tree.head` unless commits were flattened.
    pub head: Option<Oid>,
    pub(crate) commits: Option<Ref<Commits>>,
    /// Why unpushed commits were carried as file changes.
    pub(crate) flattened: Option<String>,
    /// The default branch had all of it already, so finding it there later does not mean "finished".
    pub(crate) on_default: bool,
    /// Its commits are carried even if a git remote seems to have them.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) with_commits: bool,
    /// Absent where it shares no commit with a default branch, and in format 1.
    pub(crate) committed: Option<Ref<Committed>>,
    /// Sorted by path.
    pub files: Vec<FileChange>,
    /// Those of `files` that `nests init` wrote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) set_up: Vec<RepoPath>,
    /// The LFS objects behind staged pointers.
    pub(crate) lfs: Vec<Content>,
    /// Sorted by path, as `files` is.
    pub(crate) skipped: Vec<Skipped>,
    pub(crate) tree: TreeState,
}

impl Work {
    /// The uncommitted changes that are someone's work.
    pub(crate) fn own_files(&self) -> impl Iterator<Item = &FileChange> {
        self.files
            .iter()
            .filter(|file| !self.set_up.contains(&file.path))
    }

    pub(crate) fn file(&self, path: &RepoPath) -> Option<&FileChange> {
        let at = self.files.binary_search_by(|file| file.path.cmp(path));
        self.files.get(at.ok()?)
    }

    /// Whether `path`, or a folder that holds it, was skipped.
    pub(crate) fn skips(&self, path: &RepoPath) -> bool {
        let is_skipped = |path: &RepoPath| {
            self.skipped
                .binary_search_by(|skipped| skipped.path.cmp(path))
                .is_ok()
        };
        !self.skipped.is_empty()
            && (is_skipped(path) || path.folders().any(|folder| is_skipped(&folder)))
    }
}

/// What a branch changed in its commits, pushed or not, since it left the default branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Committed {
    /// Where it left.
    pub fork: Oid,
    /// The default branch's tips then.
    pub tips: Vec<Oid>,
    /// Pushed commits that the branch once stood on, and so may have rewritten.
    pub stood_on: Vec<Oid>,
    pub count: usize,
    /// Of the newest commits, newest first.
    pub subjects: Vec<TextId>,
    /// Sorted by path.
    pub files: Vec<CommittedFile>,
    /// How many more files changed.
    pub unlisted: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CommittedFile {
    pub path: RepoPath,
    pub old: Option<Version>,
    pub new: Option<Version>,
    /// It holds a secret, so neither version is given.
    #[serde(default, skip_serializing_if = "is_false")]
    pub withheld: bool,
}

/// Commits that no git remote had, as git's own objects.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Commits {
    /// The commits that they build on.
    pub bases: Vec<Oid>,
    pub objects: Vec<GitObject>,
    /// The LFS objects behind the pointers among them.
    pub lfs: Vec<Content>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GitObject {
    pub kind: GitKind,
    pub oid: Oid,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GitKind {
    Blob,
    Commit,
    Tree,
}

impl GitKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Blob => "blob",
            Self::Commit => "commit",
            Self::Tree => "tree",
        }
    }
}

/// A file or folder that is attached to a handoff.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Artifact {
    pub(crate) author: Author,
    pub(crate) name: String,
    pub(crate) size: u64,
    /// Of the file; for a folder, of its listing in the format of `sha256sum`.
    pub(crate) sha256: String,
    /// Whether it is a folder.
    pub folder: bool,
    /// In the order of a sorted walk.
    pub files: Vec<ArtifactFile>,
}

/// One file or symlink of an artifact.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArtifactFile {
    /// Empty when the artifact is a single file.
    pub path: RepoPath,
    pub(crate) mode: Mode,
    /// Its bytes, or a symlink's target.
    pub content: Content,
}
