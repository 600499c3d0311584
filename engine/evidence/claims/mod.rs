//! What a message claims about checks.
//!
//! `markdown` gives the lines that a reader sees, and `tokens` their words and punctuation. `sentence` cuts
//! those into clauses, each read as a `subject`, an `outcome` and a `tail`, and `link` joins the clauses that
//! share one of them into a `draft` of a claim. `frame` holds what a heading, a label or a hedge does to the words that it governs.
//!
//! A clause is understood only if every word of it has a place in the grammar. The only open places narrow a
//! claim (its scope and its conditions), so an unknown word can never widen one.

mod clause;
mod draft;
mod frame;
mod gist;
mod link;
mod markdown;
mod outcome;
mod sentence;
mod subject;
mod tail;
#[cfg(test)]
mod tests;
mod tokens;
mod words;

use std::ops::Range;

use crate::config::CheckKind;
use frame::Outline;
use markdown::Role;

/// How to tell the name of a tool from an ordinary word.
#[derive(Clone, Copy)]
pub(crate) struct Names {
    /// The runner that goes by these lowercase words, such as "clippy" or "go vet".
    pub runner: fn(&str) -> Option<&'static str>,
    /// Whether these words, as typed, call a runner or a task.
    pub is_command: fn(&[&str]) -> bool,
}

/// A stretch of a message that says one thing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    /// Its bytes in the message.
    pub span: Range<usize>,
    /// Its words without markup. An item of a list gains the verb that the list shares.
    pub text: String,
    pub meaning: Meaning,
}

/// What a part says.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Meaning {
    /// A check has this result.
    Claim(Claim),
    /// Something else, such as "the race is fixed". A check that the claimant names must bear this out.
    Other(Claim),
    /// It speaks of a check or of failure in unknown words, so no result is known to agree with it.
    Unclear,
    /// A hope, plan, condition, question, quotation or memory.
    Nothing,
}

/// What a claim is about.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Subject {
    Kind(CheckKind),
    Runner(&'static str),
    Command(String),
    /// One test, by its name.
    Test(String),
    /// "It", "the check": whichever the claimant names.
    #[default]
    TheCheck,
    /// "All green", "all checks pass".
    AllChecks,
}

/// The numbers of tests that a claim states.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Counts {
    pub passed: Option<u64>,
    pub failed: Option<u64>,
    pub skipped: Option<u64>,
    /// It may or may not include the skipped ones.
    pub total: Option<u64>,
}

/// A statement that a check passes or fails.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Claim {
    pub subject: Subject,
    /// The kind that the words give, also where the subject is a tool or a command.
    pub kind: Option<CheckKind>,
    pub passes: bool,
    pub counts: Counts,
    /// The number of tasks or packages that it states, which no run counts.
    pub units: Option<u64>,
    /// It says "all", "the full suite" or "47/47".
    pub all: bool,
    /// It says "the full suite" or "all packages", so that not even a count limits it.
    pub entire: bool,
    /// It says "clean". Of tests, that means only that they pass.
    pub clean: bool,
    /// It says in so many words that there are no warnings.
    pub no_warnings: bool,
    /// The words, paths and labels that narrow the subject, in lower case.
    pub scope: Vec<String>,
    /// It is about some tests that it does not name, such as "the new tests".
    pub subset: bool,
    /// Where or how it is said to hold, such as "in CI".
    pub conditions: Vec<String>,
    /// It allows that other tests fail: "80/84", "except the flaky one".
    pub admits_failures: bool,
    /// The check or its result is inferred: "264 passed", an unknown command, or a bare command under "Verified".
    pub implied: bool,
}

/// The parts of a message, in order. Every word of the message is in one.
pub(crate) fn read(message: &str, names: &Names) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut outline = Outline::default();
    for line in markdown::lines(message) {
        if line.role == Role::Quoted {
            parts.push(line.part(0..line.text.len(), Meaning::Nothing));
            outline.pass_quotation();
            continue;
        }
        let first = parts.len();
        let mut tokens = tokens::of(&line.text);
        sentence::join_bare_results(&mut tokens, names);
        let frame = outline.frame_of(&line);
        let mut last: &[tokens::Token] = &[];
        for sentence in sentence::split(&tokens) {
            let clauses = sentence::clauses(sentence, &frame, names);
            parts.extend(link::parts(&clauses, &line, &tokens, &frame, names));
            last = sentence;
        }
        if line.role == Role::Status {
            // Output is pasted to show what went wrong before, so only a pass there is asserted.
            for part in &mut parts[first..] {
                if !matches!(&part.meaning, Meaning::Claim(claim) if claim.passes && !claim.admits_failures)
                {
                    part.meaning = Meaning::Nothing;
                }
            }
            continue;
        }
        outline.enter(&line, last, frame);
    }
    forget_mended_failures(&mut parts);
    parts.iter_mut().for_each(note_entire);
    parts
}

fn note_entire(part: &mut Part) {
    let prose = part
        .text
        .split('`')
        .step_by(2)
        .collect::<String>()
        .to_lowercase();
    let is_entire =
        |word: &str| matches!(word, "full" | "entire" | "whole" | "workspace" | "monorepo");
    if let Meaning::Claim(claim) = &mut part.meaning {
        let says_so = prose.split(|c: char| !c.is_alphanumeric()).any(is_entire)
            || ["all packages", "all crates", "every package"]
                .iter()
                .any(|it| prose.contains(it));
        claim.entire = says_so && claim.scope.is_empty();
    }
}

/// A message often tells of a failure and then of the pass that followed. Only the pass is about this tree.
fn forget_mended_failures(parts: &mut [Part]) {
    let mut later_passes: Vec<Option<CheckKind>> = Vec::new();
    for part in parts.iter_mut().rev() {
        let Meaning::Claim(claim) = &part.meaning else {
            continue;
        };
        let is_whole = claim.scope.is_empty() && !claim.subset && !claim.admits_failures;
        let is_one_test = matches!(claim.subject, Subject::Test(_));
        if !claim.passes && later_passes.contains(&claim.kind) && claim.kind.is_some() {
            part.meaning = Meaning::Nothing;
        } else if claim.passes && is_whole && !is_one_test && !later_passes.contains(&claim.kind) {
            later_passes.push(claim.kind);
        }
    }
}
