//! The board: for each check, the run that stands. It needs no claim, in any language.

use std::collections::HashSet;

use serde::Serialize;

use super::{Ledger, Seen};
use crate::clock::Time;
use crate::config::CheckKind;
use crate::evidence::runs::Outcome;
use crate::object::{Id, TreeState};

pub(in crate::evidence) const OLD_RULES: &str =
    "an earlier version of Nests read it, so it has to run again";

/// One kind of check by one command.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BoardRow {
    /// What was typed, without pipes or redirections.
    pub command: String,
    /// Where it was typed, from the repository's root.
    pub folder: String,
    /// `test`, `build`, `compile`, `lint`, `format` or `types`.
    pub kind: &'static str,
    /// What came of it.
    pub outcome: Outcome,
    /// It ran on the tree that was asked about.
    pub current: bool,
    /// It was read from a transcript, so nothing shows which tree it ran on.
    pub imported: bool,
    /// It checked only a part of the repository.
    pub partial: bool,
    /// "here", or the machine that signed it.
    pub machine: String,
    /// The event that holds its output.
    pub event: Id,
    /// When it ended.
    pub time: Time,
    /// The lines of its output that decide.
    pub lines: Vec<String>,
    /// Why it is inconclusive.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub doubt: String,
    /// What a reader should know before trusting its pass.
    pub caveats: Vec<String>,
}

impl Ledger {
    /// The runs that stand on `tree`, then the newest run of each other check. Newest first in both.
    pub(crate) fn board(&self, tree: &TreeState) -> Vec<BoardRow> {
        let standing = self.standing(tree);
        let mut rows = rows_of(standing.iter().copied().rev(), true);
        let is_outdone = |seen: &Seen| {
            let outdoes = |own: &Seen| own.run.is_conclusive() && own.run.covers(seen.run);
            seen.ran_on(tree) || standing.iter().any(outdoes)
        };
        let mut commands: HashSet<_> = standing.iter().map(|it| key(*it)).collect();
        let mut events = HashSet::new();
        let mut others = Vec::new();
        for seen in self.runs().rev().filter(|seen| !is_outdone(seen)) {
            if commands.insert(key(seen)) {
                events.insert((key(seen), seen.event.event));
            }
            if events.contains(&(key(seen), seen.event.event)) {
                others.push(seen);
            }
        }
        rows.extend(rows_of(others.into_iter(), false));
        rows
    }
}

/// The worst outcome that the board gives for the runs of one event.
pub(crate) fn worst_of(runs: &[Seen]) -> Outcome {
    let rows = rows_of(runs.iter().copied().rev(), true);
    [Outcome::Failed, Outcome::Inconclusive]
        .into_iter()
        .find(|worse| rows.iter().any(|row| row.outcome == *worse))
        .unwrap_or(Outcome::Passed)
}

fn key(seen: Seen<'_>) -> (&str, &str) {
    (&seen.run.command, &seen.run.folder)
}

/// One row for each command and kind, which shows the worst of its runs.
fn rows_of<'a>(runs: impl Iterator<Item = Seen<'a>>, current: bool) -> Vec<BoardRow> {
    let mut groups: Vec<(CheckKind, Vec<Seen>)> = Vec::new();
    for seen in runs {
        let Some(kind) = seen.run.kinds.first() else {
            continue;
        };
        let own = groups
            .iter_mut()
            .find(|(other, runs)| other == kind && key(runs[0]) == key(seen));
        match own {
            Some((_, runs)) => runs.push(seen),
            None => groups.push((*kind, vec![seen])),
        }
    }
    groups
        .iter()
        .map(|(kind, runs)| row(*kind, runs, current))
        .collect()
}

fn row(kind: CheckKind, runs: &[Seen], current: bool) -> BoardRow {
    let has_passed = |event: Id| {
        let own = |seen: &&Seen| seen.event.event == event && seen.run.is_task;
        runs.iter()
            .filter(own)
            // The typed task speaks for its parts.
            .min_by_key(|seen| !seen.run.task.is_empty())
            .is_some_and(|seen| seen.run.outcome == Outcome::Passed)
    };
    let badness = |seen: &&Seen| match seen.run.outcome {
        Outcome::Failed => 4,
        _ if seen.run.alarming => 3,
        // A step that is in doubt counts against its own command, but not against an earlier pass.
        Outcome::Inconclusive
            if !has_passed(seen.event.event)
                && runs.iter().all(|it| it.event.event == seen.event.event) =>
        {
            2
        }
        Outcome::Passed => 1,
        Outcome::Inconclusive => 0,
    };
    let worst = runs.iter().rev().max_by_key(badness).unwrap_or(&runs[0]);
    let Seen { event, run } = *worst;
    let is_outdated = run.outcome == Outcome::Passed && !worst.has_current_rules();
    let left_out = crate::evidence::runs::left_out_by_all(runs.iter().map(|seen| &seen.run.scope));
    BoardRow {
        command: run.command.clone(),
        folder: run.folder.clone(),
        kind: kind.name(),
        outcome: if is_outdated {
            Outcome::Inconclusive
        } else {
            run.outcome
        },
        current,
        imported: event.reading.imported,
        partial: left_out.is_none_or(|places| !places.is_empty()),
        machine: event.machine.clone(),
        event: event.event,
        time: event.time,
        lines: run.lines.clone(),
        doubt: if is_outdated {
            OLD_RULES.into()
        } else {
            run.doubt.clone()
        },
        caveats: runs.iter().flat_map(|seen| seen.run.caveats()).collect(),
    }
}
