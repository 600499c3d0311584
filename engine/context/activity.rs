//! What the agent did last, and which of its failures still matter. Looking around counts as neither.

use std::collections::HashSet;

use serde::Serialize;

use crate::error::Result;
use crate::evidence::{Ledger, Outcome, deeds};
use crate::object::{Command, Event, Id, Node, RepoPath, TreeState, View};
use crate::store::Objects;

const MAX_ACTIONS: usize = 6;
/// A longer line is shown from its first check on.
const LONG_LINE: usize = 200;

/// A command that changed or checked something, or a run of edits.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Action {
    Ran {
        command: String,
        folder: String,
        exit_code: Option<i32>,
    },
    Edited {
        paths: Vec<RepoPath>,
    },
}

/// A command that failed and has not worked since, and how often.
#[derive(Serialize)]
pub(crate) struct Tried {
    pub(crate) command: String,
    pub(crate) folder: String,
    pub(crate) times: usize,
    pub(crate) outcome: String,
}

/// The newest command that held a check, on any tree.
#[derive(Serialize)]
pub(crate) struct LastCheck {
    pub command: String,
    pub folder: String,
    /// The worst of its checks.
    pub outcome: Outcome,
    /// It ran on the tree that the claims were judged against.
    pub current: bool,
    /// It was read from a transcript.
    pub imported: bool,
}

impl LastCheck {
    pub(super) fn of(ledger: &Ledger, tree: &TreeState) -> Option<Self> {
        let mut checks: Vec<_> = ledger
            .runs()
            .filter(|seen| !seen.run.kinds.is_empty())
            .collect();
        let event = checks.last()?.event;
        checks.retain(|seen| seen.event.event == event.event);
        let command = match event.line.find(&checks[0].run.command) {
            Some(start @ 1..) if event.line.len() > LONG_LINE => {
                format!("… {}", &event.line[start..])
            }
            _ => event.line.clone(),
        };
        Some(Self {
            command,
            folder: event.folder.clone(),
            outcome: crate::evidence::worst_of(&checks),
            current: checks.iter().all(|seen| seen.ran_on(tree)),
            imported: event.reading.imported,
        })
    }
}

#[derive(Default)]
pub(super) struct Activity {
    /// Oldest first.
    pub actions: Vec<Action>,
    /// Newest first. A check is never among them, since the board has those.
    pub tried: Vec<Tried>,
    /// The deeds of the commands that worked, each after its folder.
    done: HashSet<(String, String)>,
    /// The runs on other trees that are of no known kind, and so are on no board.
    unlisted: HashSet<Id>,
}

impl Activity {
    pub(super) fn of(
        objects: &Objects,
        view: &View,
        ledger: &Ledger,
        tree: &TreeState,
    ) -> Result<Self> {
        let mut activity = Self::default();
        activity
            .unlisted
            .extend(ledger.runs().map(|seen| seen.event.event));
        for seen in ledger.runs() {
            if !seen.run.kinds.is_empty() || seen.ran_on(tree) {
                activity.unlisted.remove(&seen.event.event);
            }
        }
        for event in view.recent.iter().rev() {
            let event = objects.get(*event)?;
            match &event.command {
                Some(command) => activity.add_earlier_command(objects, &event, command)?,
                None => activity.add_earlier_edit(event.paths.clone()),
            }
        }
        activity.actions.truncate(MAX_ACTIONS);
        activity.actions.reverse();
        Ok(activity)
    }

    fn add_earlier_edit(&mut self, mut earlier: Vec<RepoPath>) {
        match self.actions.last_mut() {
            Some(Action::Edited { paths }) => {
                earlier.retain(|path| !paths.contains(path));
                paths.extend(earlier);
            }
            _ => self.actions.push(Action::Edited { paths: earlier }),
        }
    }

    fn add_earlier_command(
        &mut self,
        objects: &Objects,
        event: &Node<Event>,
        command: &Command,
    ) -> Result<()> {
        let line = objects.text(command.line)?;
        // Whoever asked for a command to be observed meant something by it.
        let deeds = if event.observer == "run" {
            vec![line.clone()]
        } else {
            deeds(&line)
        };
        let is_listed = command.findings.is_some() && !self.unlisted.contains(&event.id);
        if deeds.is_empty() {
            return Ok(());
        }
        let deeds: Vec<_> = deeds
            .into_iter()
            .map(|deed| (command.folder.clone(), deed))
            .collect();
        let has_worked_since = deeds.iter().all(|deed| self.done.contains(deed));
        match command.exit_code {
            Some(0) => self.done.extend(deeds),
            Some(code) if !is_listed && !command.interrupted && !has_worked_since => {
                self.add_failure(objects, command, &line, code)?;
            }
            _ => {}
        }
        self.actions.push(Action::Ran {
            command: line,
            folder: command.folder.clone(),
            exit_code: command.exit_code,
        });
        Ok(())
    }

    fn add_failure(
        &mut self,
        objects: &Objects,
        command: &Command,
        line: &str,
        code: i32,
    ) -> Result<()> {
        if let Some(tried) = self
            .tried
            .iter_mut()
            .find(|tried| tried.command == line && tried.folder == command.folder)
        {
            tried.times += 1;
            return Ok(());
        }
        let output = command
            .output
            .map(|output| objects.lazy_text(output))
            .transpose()?;
        let output = output.flatten().unwrap_or_default();
        let outcome = match output.lines().map(str::trim).rfind(|line| !line.is_empty()) {
            Some(last) => format!("exit {code}: {}", &last[..last.floor_char_boundary(400)]),
            None => format!("exit {code}"),
        };
        self.tried.push(Tried {
            command: line.into(),
            folder: command.folder.clone(),
            times: 1,
            outcome,
        });
        Ok(())
    }
}
