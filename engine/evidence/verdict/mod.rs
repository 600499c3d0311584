//! Judging what was said by the runs in the ledger. Verdicts are computed each time, and never stored.
//!
//! A claim becomes a `question`, which is decided by the runs on one tree (`decide`, `one_test`).
//! Only a `proof` gives a `ruling` for or against it. If this tree decides nothing, another may make
//! the claim stale (`judge`).

mod decide;
mod judge;
mod one_test;
mod proof;
mod question;
mod ruling;

use std::collections::HashSet;

use serde::Serialize;

pub(crate) use judge::Judge;
use ruling::Ruling;
pub use ruling::{Gap, Verdict};

use super::claims::{self, Meaning, Names, Subject};
use super::ledger::Seen;
use super::runs::Outcome;
use super::{runners, runs};
use crate::clock::Time;
use crate::object::{Author, ClaimSource, Id};
use crate::text::{shell_word, some_of};

/// The most claims that are judged in one message.
const MAX_CLAIMS: usize = 40;

const NAMES: Names = Names {
    runner: runners::called,
    is_command: runs::is_command,
};

/// A report or a message, as it was made.
pub(crate) struct Said {
    pub id: Id,
    pub author: Author,
    pub source: ClaimSource,
    pub text: String,
    pub check: Option<String>,
    pub folder: String,
}

/// A run that bears on a claim.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The event that holds its output.
    pub event: Id,
    /// The whole line that was observed.
    pub command: String,
    /// Where that began, from the repository's root.
    pub folder: String,
    /// "here", or the machine that signed it.
    pub observed: String,
    /// When it ended.
    pub time: Time,
    /// Whether the check passed.
    pub passed: bool,
    /// The lines of its output that decide.
    pub lines: Vec<String>,
}

/// One of several things that a report says.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Part {
    /// Its words, without markup.
    pub text: String,
    /// The verdict on it alone.
    pub verdict: Verdict,
    pub(crate) reason: String,
}

/// A claim with its verdict.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Judged {
    /// The same each time that it is judged.
    pub id: Id,
    /// What was claimed.
    pub text: String,
    /// Who claimed it.
    pub actor: String,
    pub(crate) time: Time,
    pub(crate) source: ClaimSource,
    /// The worst of its parts' verdicts.
    pub verdict: Verdict,
    /// What the runs showed, or which proof is missing.
    pub reason: String,
    /// What a reader should know before trusting it, such as that a failing test was deleted.
    pub caveats: Vec<String>,
    /// Why it is neither supported nor contradicted.
    #[serde(skip)]
    pub gap: Option<Gap>,
    /// The ids of the events in `runs`.
    pub(crate) evidence: Vec<Id>,
    /// The runs that decide it, failures first.
    pub runs: Vec<Evidence>,
    /// Each part's own verdict, if it has several.
    pub parts: Vec<Part>,
    /// The shell lines that would check it, from the root of the checkout.
    pub checks: Vec<String>,
}

/// Whether a text claims anything of a check.
pub(crate) fn is_checkable(text: &str) -> bool {
    claims::read(text, &NAMES).iter().any(is_claim)
}

fn is_claim(part: &claims::Part) -> bool {
    matches!(&part.meaning, Meaning::Claim(claim) if claim.subject != Subject::TheCheck)
}

impl Judge<'_> {
    /// A report is one item. A message gives one for each claim in it.
    pub(crate) fn judge(&self, said: &Said) -> Vec<Judged> {
        let parts = claims::read(&said.text, &NAMES);
        if said.source == ClaimSource::Report {
            return vec![self.judge_report(said, &parts)];
        }
        let claims = parts.iter().filter(|part| is_claim(part)).take(MAX_CLAIMS);
        let mut items = Vec::new();
        for (index, part) in claims.enumerate() {
            let id = Id::of(format!("{} {index}", said.id).as_bytes());
            let ruling = self.rule_on_part(said, &part.meaning, true);
            let mut text = part.text.clone();
            if said
                .text
                .get(part.span.end..)
                .is_some_and(|rest| rest.starts_with('.'))
            {
                text.push('.');
            }
            items.push(judged(said, id, &text, &[(&text, ruling)]));
        }
        items
    }

    fn judge_report(&self, said: &Said, parts: &[claims::Part]) -> Judged {
        let has_claim = parts
            .iter()
            .any(|it| matches!(it.meaning, Meaning::Claim(_)));
        let mut rulings = Vec::new();
        if parts.is_empty() || parts.len() > MAX_CLAIMS {
            rulings.push((
                &said.text,
                self.rule_on_part(said, &Meaning::Nothing, false),
            ));
        } else {
            for part in parts {
                rulings.push((
                    &part.text,
                    self.rule_on_part(said, &part.meaning, has_claim),
                ));
            }
        }
        judged(said, said.id, &said.text, &rulings)
    }
}

fn judged(said: &Said, id: Id, text: &str, rulings: &[(&String, Ruling)]) -> Judged {
    let verdicts = rulings.iter().map(|(_, ruling)| ruling.verdict());
    let verdict = verdicts.min().unwrap_or(Verdict::Unverified);
    let worst = || {
        rulings
            .iter()
            .map(|(_, it)| it)
            .filter(|it| it.verdict() == verdict)
    };
    let mut reasons: Vec<_> = worst().map(|ruling| ruling.reason.as_str()).collect();
    reasons.dedup();
    let mut reason = reasons.join("; ");
    let proven: Vec<_> = rulings
        .iter()
        .filter(|(_, ruling)| ruling.verdict() == Verdict::Supported)
        .map(|(text, _)| format!("\"{text}\""))
        .collect();
    if verdict != Verdict::Supported && !proven.is_empty() {
        reason = format!(
            "only {} is supported; for the rest, {reason}",
            some_of(&proven, 3)
        );
    }
    let mut caveats: Vec<_> = rulings
        .iter()
        .flat_map(|(_, it)| it.caveats.clone())
        .collect();
    caveats.dedup();
    // Wherever a verdict is shown, its reason is, so a caveat cannot be left behind.
    if !caveats.is_empty() {
        reason = format!("{reason}, but {}", caveats.join("; "));
    }

    let mut by: Vec<Seen> = rulings
        .iter()
        .flat_map(|(_, it)| it.by.iter().copied())
        .collect();
    by.sort_by_key(|seen| seen.run.outcome == Outcome::Passed);
    let mut events = HashSet::new();
    let first_of_event = by.iter().filter(|seen| events.insert(seen.event.event));
    let runs: Vec<_> = first_of_event.map(|seen| Evidence::of(*seen)).collect();
    let mut parts = Vec::new();
    for (text, ruling) in rulings.iter().filter(|_| rulings.len() > 1) {
        parts.push(Part {
            text: (*text).clone(),
            verdict: ruling.verdict(),
            reason: ruling.reason.clone(),
        });
    }
    Judged {
        id,
        text: text.into(),
        actor: said.author.actor.clone(),
        time: said.author.time,
        source: said.source,
        verdict,
        reason,
        caveats,
        gap: worst().filter_map(|ruling| ruling.gap).min(),
        evidence: runs.iter().map(|run| run.event).collect(),
        runs,
        parts,
        checks: checks_to_run(said, &by),
    }
}

fn checks_to_run(said: &Said, by: &[Seen]) -> Vec<String> {
    let named = said.check.iter().map(|check| (&said.folder, check));
    let observed = by.iter().map(|seen| (&seen.run.folder, &seen.run.command));
    let mut lines = Vec::new();
    for (folder, command) in named.chain(observed.filter(|_| said.check.is_none())) {
        let line = match folder.as_str() {
            "" => command.clone(),
            folder => format!("cd {} && {command}", shell_word(folder)),
        };
        // With a secret cut out, it is no longer the command that was meant.
        if !line.contains("[redacted") && !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines
}

impl Evidence {
    pub(crate) fn of(Seen { event, run }: Seen) -> Self {
        Self {
            event: event.event,
            command: event.line.clone(),
            folder: event.folder.clone(),
            observed: event.machine.clone(),
            time: event.time,
            passed: run.outcome == Outcome::Passed,
            lines: run.lines.clone(),
        }
    }
}
