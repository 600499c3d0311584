//! The context as a value. Rendering it for a reader is a separate step.

use std::collections::HashSet;
use std::rc::Rc;

use serde::Serialize;

use crate::artifacts::ArtifactItem;
use crate::clock::Time;
use crate::error::Result;
use crate::evidence::{BoardRow, Evidence, Judged, Outcome};
use crate::history::{ChangedFile, Handoff, ViewRuns};
use crate::memory::Resident;
use crate::object::{Node, Skipped, Snapshot, TreeState, View};
use crate::store::Objects;

/// All that the next agent should know.
#[derive(Serialize)]
pub struct Context {
    /// The reader's name. A link has no reader to name.
    pub(crate) actor: Option<String>,
    pub(crate) time: Time,
    /// The current line's open handoffs. The first is the one to act on.
    pub handoffs: Vec<Handoff>,
    /// The user's prompts, oldest first.
    pub task: Vec<String>,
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
    pub(crate) tried: Vec<Tried>,
    pub(crate) files: Vec<ChangedFile>,
    /// Files that the first handoff does not carry.
    pub skipped: Vec<Skipped>,
    /// The line's artifacts, newest first.
    pub artifacts: Vec<ArtifactItem>,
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

/// A command that failed earlier, and how often.
#[derive(Serialize)]
pub(crate) struct Tried {
    pub(crate) command: String,
    pub(crate) times: usize,
    pub(crate) outcome: String,
}

impl Context {
    /// The context of one snapshot by itself, as a link or a page shows it.
    pub fn of_snapshot(objects: &Objects, snapshot: &Node<Snapshot>, now: Time) -> Result<Self> {
        let view = objects.get(snapshot.view)?.body;
        let tree = Rc::new(objects.get(snapshot.work)?.body.tree);
        Self::compile(
            objects,
            &ViewRuns::new(objects, &view, None)?,
            &view,
            std::slice::from_ref(snapshot),
            &tree,
            now,
        )
    }

    pub(crate) fn compile(
        objects: &Objects,
        runs: &ViewRuns,
        view: &View,
        handoffs: &[Node<Snapshot>],
        tree: &Rc<TreeState>,
        now: Time,
    ) -> Result<Self> {
        let work = handoffs
            .first()
            .map(|first| objects.get(first.work))
            .transpose()?
            .map(|work| work.body);
        let (files, skipped) = work
            .map(|work| (work.files, work.skipped))
            .unwrap_or_default();
        let mut context = Self {
            actor: None,
            time: now,
            handoffs: handoffs
                .iter()
                .map(|snapshot| Handoff::of(objects, snapshot))
                .collect::<Result<_>>()?,
            task: view
                .task
                .iter()
                .map(|prompt| objects.text(*prompt))
                .collect::<Result<_>>()?,
            fit: None,
            commits_since: 0,
            judged_against_handoff: true,
            checks: runs.ledger.board(tree),
            claims: runs.judge_view(objects, view, &|| Some(tree.clone()))?,
            failing: Vec::new(),
            passing: Vec::new(),
            tried: Vec::new(),
            files: files
                .iter()
                .map(|file| ChangedFile::new(&file.path, file.status()))
                .collect(),
            skipped,
            artifacts: ArtifactItem::all(objects, view)?,
            other_lines: Vec::new(),
            hidden_lines: 0,
            memory: Resident::of_view(objects, view)?,
            notices: Vec::new(),
        };
        context.add_runs(runs, tree);
        for event in view
            .recent
            .iter()
            .rev()
            .filter(|event| !view.runs.contains(event))
        {
            if let Some((command, code)) = objects
                .get(*event)?
                .body
                .command
                .filter(|command| command.findings.is_none())
                .and_then(|command| {
                    Some((command.line, command.exit_code.filter(|code| *code != 0)?))
                })
            {
                context.add_tried(objects.text(command)?, format!("exit {code}"));
            }
        }
        Ok(context)
    }

    /// What ran on that tree and is not on the board, failures first.
    pub fn other_commands(&self) -> impl Iterator<Item = &Evidence> {
        let runs = self.failing.iter().chain(&self.passing);
        runs.filter(|run| self.checks.iter().all(|row| row.event != run.event))
    }

    /// Each check once, by its newest run on this tree. Failures on other trees were attempts.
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
        for seen in runs.ledger.runs().rev() {
            let when = match seen.run.outcome {
                Outcome::Failed if !seen.ran_on(tree) => "on an earlier tree",
                Outcome::Inconclusive if seen.run.alarming || !seen.run.lines.is_empty() => {
                    "inconclusive"
                }
                _ => continue,
            };
            if shown.insert(seen.event.event) {
                let line = seen.run.lines.first();
                let outcome = line.map_or(when.into(), |line| format!("{when}: {line}"));
                self.add_tried(seen.run.command.clone(), outcome);
            }
        }
    }

    fn add_tried(&mut self, command: String, outcome: String) {
        match self.tried.iter_mut().find(|tried| tried.command == command) {
            Some(tried) => tried.times += 1,
            None => self.tried.push(Tried {
                command,
                times: 1,
                outcome,
            }),
        }
    }
}
