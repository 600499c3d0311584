//! The context as a value. Rendering it for a reader is a separate step.

use std::collections::HashSet;
use std::rc::Rc;

use serde::Serialize;

use super::activity::{Action, Activity, LastCheck, Tried};
use crate::artifacts::ArtifactItem;
use crate::clock::Time;
use crate::error::Result;
use crate::evidence::{BoardRow, Evidence, Judged, Outcome, Verdict};
use crate::history::{
    BranchItem, ChangedFile, CommentItem, Handoff, Overlap, ViewRuns, as_skipped, stored_task,
};
use crate::memory::Resident;
use crate::object::{Id, Node, Skipped, Snapshot, TreeState, View};
use crate::store::Objects;
use crate::task::Task;

/// All that the next agent should know.
#[derive(Serialize)]
pub struct Context {
    /// The reader's name. A link has no reader to name.
    pub(crate) actor: Option<String>,
    pub(crate) time: Time,
    /// The current line's open handoffs. The first is the one to act on.
    pub handoffs: Vec<Handoff>,
    /// Answers to those that no handoff was written after, newest first.
    pub comments: Vec<CommentItem>,
    /// The current line's handoffs whose work the default branch has by now.
    pub(crate) finished: Vec<Id>,
    /// The user's prompts, oldest first.
    pub task: Vec<String>,
    /// The whole state of the conversation.
    pub conversation: Task,
    #[serde(rename = "checkout")]
    pub(crate) fit: Option<Fit>,
    pub(crate) commits_since: usize,
    pub(crate) judged_against_handoff: bool,
    /// The board, on the tree that the claims were judged against.
    pub checks: Vec<BoardRow>,
    /// The open claims with their verdicts, newest first.
    pub claims: Vec<Judged>,
    /// The observed commands that fail on that tree, known as checks or not.
    pub failing: Vec<Evidence>,
    /// Those that pass on it.
    pub passing: Vec<Evidence>,
    pub(crate) last_check: Option<LastCheck>,
    pub(crate) actions: Vec<Action>,
    pub(crate) tried: Vec<Tried>,
    pub(crate) files: Vec<ChangedFile>,
    /// What the branch changed in commits.
    pub branch: BranchItem,
    /// Files that the first handoff does not carry.
    pub skipped: Vec<Skipped>,
    /// The line's artifacts, newest first.
    pub artifacts: Vec<ArtifactItem>,
    /// Other open lines that change some of the same files.
    pub overlaps: Vec<Overlap>,
    pub(crate) other_lines: Vec<Handoff>,
    pub(crate) hidden_lines: usize,
    pub(crate) memory: Resident,
    /// What the reader should know about the context itself, such as that it may be behind.
    pub notices: Vec<String>,
}

/// How the checkout stands to the first handoff.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fit {
    Matches,
    MovedOn,
    NotRestored,
}

impl Context {
    /// The context of one snapshot by itself, as a link or a page shows it.
    pub fn of_snapshot(objects: &Objects, snapshot: &Node<Snapshot>, now: Time) -> Result<Self> {
        let mut view = objects.get(snapshot.view)?.body;
        let tree = Rc::new(objects.get(snapshot.work)?.body.tree);
        view.add_runs_on(&tree, objects, &[])?;
        Self::compile(
            objects,
            &ViewRuns::new(objects, &view, None)?,
            &view,
            stored_task(objects, snapshot)?,
            std::slice::from_ref(snapshot),
            &tree,
            now,
        )
    }

    pub(crate) fn compile(
        objects: &Objects,
        runs: &ViewRuns,
        view: &View,
        task: Task,
        handoffs: &[Node<Snapshot>],
        tree: &Rc<TreeState>,
        now: Time,
    ) -> Result<Self> {
        let work = handoffs
            .first()
            .map(|first| objects.get(first.work))
            .transpose()?
            .map(|work| work.body);
        let branch = work
            .as_ref()
            .map(|work| BranchItem::of(objects, work))
            .transpose()?;
        let (files, mut skipped) = work
            .map(|work| (work.files, work.skipped))
            .unwrap_or_default();
        if let Some(first) = handoffs.first() {
            skipped.extend(as_skipped(&objects.get(first.view)?.body));
        }
        let activity = Activity::of(objects, view, &runs.ledger, tree)?;
        let mut context = Self {
            actor: None,
            time: now,
            handoffs: handoffs
                .iter()
                .map(|snapshot| Handoff::of(objects, snapshot))
                .collect::<Result<_>>()?,
            task: task
                .prompts
                .iter()
                .map(|prompt| prompt.text.clone())
                .collect(),
            comments: CommentItem::open_on(objects, handoffs, now)?,
            finished: Vec::new(),
            branch: branch.unwrap_or_default(),
            conversation: task,
            fit: None,
            commits_since: 0,
            judged_against_handoff: true,
            checks: runs.ledger.board(tree),
            claims: runs.judge_view(objects, view, &|| Some(tree.clone()))?,
            failing: Vec::new(),
            passing: Vec::new(),
            last_check: LastCheck::of(&runs.ledger, tree),
            actions: activity.actions,
            tried: activity.tried,
            files: files
                .iter()
                .map(|file| ChangedFile::new(&file.path, file.status()))
                .collect(),
            skipped,
            artifacts: ArtifactItem::all(objects, view)?,
            overlaps: Vec::new(),
            other_lines: Vec::new(),
            hidden_lines: 0,
            memory: Resident::of_view(objects, view)?,
            notices: Vec::new(),
        };
        context.add_runs(runs, tree);
        Ok(context)
    }

    /// The claims with this verdict, each once.
    pub fn with_verdict(&self, verdict: Verdict) -> Vec<&Judged> {
        let mut seen = HashSet::new();
        self.claims
            .iter()
            .filter(|claim| claim.verdict == verdict && seen.insert((&claim.text, &claim.reason)))
            .collect()
    }

    /// The board in the order that it is shown: this tree first, and failures first.
    pub fn board_in_order(&self) -> Vec<&BoardRow> {
        let mut rows: Vec<_> = self.checks.iter().collect();
        rows.sort_by_key(|row| {
            (
                !row.current,
                row.outcome != Outcome::Failed,
                row.outcome == Outcome::Passed,
            )
        });
        rows
    }

    /// What ran on that tree and is not on the board, failures first.
    pub fn other_commands(&self) -> impl Iterator<Item = &Evidence> {
        let runs = self.failing.iter().chain(&self.passing);
        runs.filter(|run| self.checks.iter().all(|row| row.event != run.event))
    }

    /// Each check once, by its newest run on this tree.
    fn add_runs(&mut self, runs: &ViewRuns, tree: &TreeState) {
        let mut shown = HashSet::new();
        let mut standing = runs.ledger.standing(tree);
        standing.sort_by_key(|seen| seen.run.outcome != Outcome::Passed);
        for seen in standing.into_iter().rev() {
            if seen.run.is_conclusive() && shown.insert(seen.event.event) {
                match seen.run.outcome {
                    Outcome::Passed if seen.has_current_rules() => {
                        self.passing.push(Evidence::of(seen))
                    }
                    Outcome::Passed => {}
                    _ => self.failing.push(Evidence::of(seen)),
                }
            }
        }
    }
}
