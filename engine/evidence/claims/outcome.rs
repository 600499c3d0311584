//! What a clause says of its subject: "are all green", "12 passed", "compiles with no warnings".

use super::subject::{Noun, kind_named, name_length};
use super::tokens::Cursor;
use super::words::{self, number};
use super::{Counts, Names, Subject};
use crate::config::CheckKind;

/// How firmly words say that a check was run with some result. Later ones say more.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) enum Force {
    #[default]
    None,
    /// A check mark or "7/7", which also serve for "done".
    Sign,
    /// "Clean" or "no errors", which are said of many things.
    Praise,
    /// "Passes", "green", "fails".
    Verb,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Outcome {
    pub passes: Option<bool>,
    pub force: Force,
    pub counts: Counts,
    pub all: bool,
    pub clean: bool,
    /// It says "works", which of "everything" says more than any check does.
    pub works: bool,
    pub no_warnings: bool,
    /// The kind that its verb gives, as "compiles" does.
    pub kind: Option<CheckKind>,
    /// The check that it names itself, as "no clippy warnings" does.
    pub noun: Option<Noun>,
    /// "Failed", which may be the start of a story.
    pub is_past_failure: bool,
    /// Its verb of a kind is "builds" or "compiles", not "built".
    pub is_present: bool,
    /// It says "12 total" or "12 tests", not just "12".
    pub says_total: bool,
}

/// Whether a number before this word counts tests with that result.
pub(super) fn is_status(word: &str) -> bool {
    words::PASSES.has(word)
        || words::FAILS.has(word)
        || words::SKIPS.has(word)
        || matches!(word, "failure" | "failures")
}

impl Outcome {
    /// Reads one word or phrase of an outcome. Gives `None` if it conflicts with those before it.
    pub(super) fn read(&mut self, cursor: &mut Cursor, names: &Names) -> Option<bool> {
        let word = cursor.word(0);
        if let Some(passes) = cursor.take_mark() {
            self.set(passes, Force::Sign)?;
        } else if self.read_no_problems(cursor, names) {
            self.set(true, Force::Praise)?;
        } else if self.read_count(cursor, names) {
        } else if cursor.take_phrase(EXITS_WITH_ZERO) {
            self.set(true, Force::Verb)?;
        } else if let Some(kind) = read_failure_to(cursor) {
            self.kind = Some(kind);
            self.is_past_failure = word == "failed";
            self.set(false, Force::Verb)?;
        } else if let Some(kind) = read_verb_of_kind(cursor) {
            self.kind = Some(kind);
            self.is_present = word.ends_with('s');
            self.set(true, Force::Praise)?;
        } else if cursor.take_phrase(&["clean", "cleanly", "warning-free"]) {
            self.clean = true;
            self.no_warnings |= word == "warning-free";
            self.set(true, Force::Praise)?;
        } else if cursor.take_phrase(&["works", "error-free"])
            || (self.passes.is_some() && cursor.take_phrase(&["fine", "correctly"]))
        {
            self.works |= word == "works";
            self.set(true, Force::Praise)?;
        } else if cursor.take_phrase(&["to pass"]) || cursor.take(&words::PASSES) {
            let is_praise = word.starts_with("succe") || word.starts_with("ok") || word == "happy";
            self.set(
                true,
                if is_praise && self.kind.is_none() {
                    Force::Praise
                } else {
                    Force::Verb
                },
            )?;
        } else if cursor.take(&words::FAILS) {
            self.is_past_failure = word == "failed";
            self.set(false, Force::Verb)?;
        } else if cursor.take(&words::LINKS)
            || cursor.take_phrase(&["total", "in total", "100%", "as well"])
        {
            self.all |= word == "all";
        } else {
            return Some(false);
        }
        Some(true)
    }

    pub(super) fn set(&mut self, passes: bool, force: Force) -> Option<()> {
        if force > self.force {
            self.force = force;
        }
        (self.passes.replace(passes) != Some(!passes)).then_some(())
    }

    /// "12 passed", "2 failing tests", "3 skipped", "7/7".
    fn read_count(&mut self, cursor: &mut Cursor, names: &Names) -> bool {
        let mut ahead = *cursor;
        let fraction = ahead.take_fraction();
        let count = match (fraction, number(ahead.word(0))) {
            (Some((count, _)), _) => count,
            (None, Some(count)) => {
                ahead.advance(1);
                count
            }
            (None, None) => return false,
        };
        let names_tests = ahead.take_phrase(&["tests", "test"]);
        let status = ahead.word(0);
        if words::PASSES.has(status) || (fraction.is_some() && !is_status(status)) {
            self.counts.passed = Some(count);
        } else if words::SKIPS.has(status) {
            self.counts.skipped = Some(count);
        } else if is_status(status) {
            self.counts.failed = Some(count);
        } else if status == "total" || (names_tests && fraction.is_none()) {
            self.counts.total = Some(count);
            self.says_total = true;
        } else {
            return false;
        }
        if let Some((_, total)) = fraction {
            self.counts.total = Some(total);
        }
        if is_status(status) {
            ahead.advance(1);
            self.force = Force::Verb;
            let mut after = ahead;
            let noun = Noun::read(&mut after, names);
            if noun.kind == Some(CheckKind::Test) && noun.count.is_none() {
                self.noun = Some(noun);
                ahead = after;
            }
        } else if fraction.is_some() && self.force == Force::None {
            self.force = Force::Sign;
        }
        *cursor = ahead;
        true
    }

    /// "No errors or warnings", "0 clippy warnings", "without any failing tests".
    fn read_no_problems(&mut self, cursor: &mut Cursor, names: &Names) -> bool {
        let mut ahead = *cursor;
        if !ahead.take(&words::NONE) {
            return false;
        }
        ahead.take_phrase(&["any", "more", "remaining"]);
        if ahead.take_phrase(&[
            "failing tests",
            "failed tests",
            "test failures",
            "tests failing",
            "tests failed",
            "tests fail",
        ]) {
            self.kind = Some(CheckKind::Test);
            self.counts.failed = Some(0);
            *cursor = ahead;
            return true;
        }
        let is_problems = |word: &str| word.split('/').all(|piece| words::PROBLEMS.has(piece));
        let Some(length) = (0..name_length(ahead)).find(|at| is_problems(ahead.word(*at))) else {
            return false;
        };
        if length > 0 {
            let mut noun = Noun::default();
            match ahead.advance(length) {
                [only] if matches!(only.word.as_str(), "type" | "ts") => {
                    noun.check = Some(Subject::Kind(CheckKind::Types));
                    noun.kind = Some(CheckKind::Types);
                }
                name => noun.name(name, names),
            }
            // "No new warnings" is true of a check that fails.
            if noun.check.is_none() || noun.subset {
                return false;
            }
            self.noun = Some(noun);
        }
        while is_problems(ahead.word(0)) {
            let problem = ahead.word(0);
            self.no_warnings |= problem.contains("warning");
            self.clean |= !problem.starts_with("error") && !problem.starts_with("failure")
                || self.no_warnings;
            if problem.starts_with("failure") {
                self.counts.failed = Some(0);
            }
            ahead.advance(1);
            if is_problems(ahead.word(1)) {
                ahead.take_phrase(&["or"]);
            }
        }
        *cursor = ahead;
        true
    }

    /// Adds what another clause says of the same check, unless the two disagree.
    pub(super) fn absorb(&mut self, other: &Self) -> Option<()> {
        if other.works && self.passes.is_some() {
            return None;
        }
        let counts = &mut self.counts;
        let more = other.counts;
        // "3 pass, 1 fails" is one result, but "all pass, 1 fails" is two.
        let is_tally = (counts.passed.is_some() || counts.failed.is_some())
            && (more.passed.is_some() || more.failed.is_some());
        let pairs = [
            (&mut counts.passed, more.passed),
            (&mut counts.failed, more.failed),
            (&mut counts.skipped, more.skipped),
            (&mut counts.total, more.total),
        ];
        for (count, more) in pairs {
            if count.is_some() && more.is_some() && *count != more {
                return None;
            }
            *count = count.or(more);
        }
        if let Some(passes) = other.passes {
            self.set(passes, other.force).or(is_tally.then_some(()))?;
        }
        self.all |= other.all;
        self.clean |= other.clean;
        self.no_warnings |= other.no_warnings;
        self.kind = self.kind.or(other.kind);
        self.is_past_failure |= other.is_past_failure;
        self.is_present |= other.is_present;
        self.finish();
        Some(())
    }

    /// Settles what the counts say, once the whole clause is read.
    pub(super) fn finish(&mut self) {
        if self.counts.failed.is_some_and(|failed| failed > 0) || self.counts.passed == Some(0) {
            self.passes = Some(false);
        } else if self.counts.passed.is_some() || self.counts.failed.is_some() {
            self.passes.get_or_insert(true);
        }
    }
}

const EXITS_WITH_ZERO: &[&str] = &[
    "exit 0",
    "exits 0",
    "exited 0",
    "exit code 0",
    "exit status 0",
    "exits with 0",
    "exited with 0",
    "exits with code 0",
    "exited with code 0",
    "exits cleanly",
];

/// "Fails to build", "does not compile".
fn read_failure_to(cursor: &mut Cursor) -> Option<CheckKind> {
    let mut ahead = *cursor;
    if !ahead.take_phrase(&["fails to", "fail to", "failed to", "does not", "doesn't"]) {
        return None;
    }
    let kind = kind_named(ahead.word(0)).filter(|kind| {
        matches!(
            kind,
            CheckKind::Build | CheckKind::Compile | CheckKind::Types
        )
    })?;
    ahead.advance(1);
    *cursor = ahead;
    Some(kind)
}

fn read_verb_of_kind(cursor: &mut Cursor) -> Option<CheckKind> {
    let kind = match cursor.word(0) {
        "builds" | "built" => CheckKind::Build,
        "compiles" | "compiled" | "compiling" => CheckKind::Compile,
        "typechecks" | "type-checks" => CheckKind::Types,
        "formatted" => CheckKind::Format,
        _ => return None,
    };
    cursor.advance(1);
    Some(kind)
}
