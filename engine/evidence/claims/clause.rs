//! The grammar of one clause: openers, a subject, then outcomes and qualifying phrases in any order.

use super::outcome::{Force, Outcome};
use super::subject::Noun;
use super::tail::Tail;
use super::tokens::{Cursor, Token};
use super::words;
use super::{Counts, Names, Subject};
use crate::config::CheckKind;

/// No claim takes more tokens than this, which bounds the work on each clause.
const MAX_TOKENS: usize = 40;

/// What the words of one clause give. Its neighbours may supply the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Reading {
    pub noun: Noun,
    pub outcome: Outcome,
    pub tail: Tail,
    /// It opens with "ran" or "verified", so the next clause may give its result.
    pub was_run: bool,
    /// It opens with "verified", which stands for a pass if no other result is given.
    pub is_verified: bool,
    /// Its number is of something other than tests, as in "all 5 files pass".
    pub counts_other_things: bool,
    /// The 52 of "52/52 tasks pass".
    pub units: Option<u64>,
}

impl Reading {
    /// Reads a clause, if every token of it has a place.
    pub(super) fn of(tokens: &[Token], names: &Names) -> Option<Self> {
        if tokens.len() > MAX_TOKENS {
            return None;
        }
        let mut cursor = Cursor { rest: tokens };
        let mut reading = Self::default();
        let mut is_new = reading.read_openers(&mut cursor)?;
        if is_clean_check(cursor, names) {
            reading.outcome.read(&mut cursor, names)?;
        }
        reading.noun = Noun::read(&mut cursor, names);
        is_new |= reading.noun.is_written;
        reading.noun.subset |= is_new;
        while !cursor.rest.is_empty() {
            // "With no warnings" is more of the outcome.
            if words::NONE.has(cursor.word(1)) || super::outcome::is_status(cursor.word(2)) {
                cursor.take_phrase(&["with"]);
            }
            if !reading.outcome.read(&mut cursor, names)? && !reading.tail.read(&mut cursor, names)
            {
                return None;
            }
        }
        // "✅ Added tests" says that they were written.
        if is_new && reading.outcome.force == Force::Sign && reading.outcome.counts.passed.is_none()
        {
            reading.outcome = Outcome::default();
        }
        reading.settle(is_new)
    }

    /// Reads what stands before the subject, and says whether that calls it newly written.
    fn read_openers(&mut self, cursor: &mut Cursor) -> Option<bool> {
        let mut is_new = false;
        loop {
            let is_recipe =
                cursor.word(0) == "just" && super::subject::kind_named(cursor.word(1)).is_some();
            if let Some(passes) = cursor.take_mark() {
                self.outcome.set(passes, Force::Sign)?;
            } else if cursor.take(&words::RAN) {
                self.was_run = true;
            } else if cursor.take(&words::VERIFIED)
                || cursor.take_phrase(&["tested with", "tested via", "checked with"])
            {
                cursor.take_phrase(&["locally"]);
                cursor.take_phrase(&["that", "with", "via", "by running", "by", "using"]);
                self.was_run = true;
                self.is_verified = true;
            } else if cursor.take(&words::WROTE) {
                is_new = true;
            } else if is_recipe || is_phrase_with(*cursor) || !cursor.take(&words::OPENERS) {
                return Some(is_new);
            }
        }
    }

    /// Moves each fact to its place, whichever half of the clause gave it.
    fn settle(mut self, is_new: bool) -> Option<Self> {
        if let Some(mut named) = self.outcome.noun.take() {
            if self.noun.check.is_none() {
                named.scope.append(&mut self.noun.scope);
                named.all |= self.noun.all;
                named.subset |= self.noun.subset;
                self.noun = named;
            } else if self.outcome.counts.passed.is_some() {
                self.noun.scope.append(&mut named.scope);
                self.noun.subset |= named.subset;
            }
            // "Added 2 failing tests" and "added 3 passing tests" describe the tests, not a run.
            if is_new {
                return None;
            }
        }
        let counts = &mut self.outcome.counts;
        // In "2 skipped for lack of docker" the phrase is about those two alone.
        if counts.skipped.is_some()
            && counts.passed.or(counts.failed).is_none()
            && self.outcome.passes.is_none()
        {
            self.tail.scope.clear();
            self.tail.conditions.retain(|it| !it.starts_with("for "));
        }
        if self.noun.is_groups && self.noun.check.is_some() && self.noun.count.is_some() {
            // Which of them is not said, unless it is all.
            self.noun.subset |= !self.noun.all;
            self.noun.count = None;
            self.noun.is_groups = false;
        }
        if let Some(count) = self.noun.count.take() {
            self.counts_other_things = self.noun.is_foreign();
            let is_stated = counts.passed.is_some() || counts.failed.is_some();
            match self.outcome.passes {
                Some(false) if !is_stated => counts.failed = Some(count),
                Some(true) if counts.passed.is_none() && self.outcome.force != Force::Praise => {
                    counts.passed = Some(count)
                }
                None if self.noun.out_of.is_some() => {
                    counts.passed = Some(count);
                    self.outcome.force = Force::Sign;
                }
                _ => counts.total = Some(count),
            }
            counts.total = self.noun.out_of.or(counts.total);
        }
        self.outcome.finish();
        Some(self)
    }

    /// The kind of check that its words give.
    pub(super) fn kind(&self) -> Option<CheckKind> {
        self.noun.kind.or(self.outcome.kind)
    }

    /// Both readings as one, unless they give different results or numbers.
    pub(super) fn merged(&self, other: &Self) -> Option<Self> {
        let mut both = self.clone();
        let noun = &mut both.noun;
        let is_vaguer = matches!(
            noun.check,
            None | Some(Subject::Kind(_) | Subject::TheCheck | Subject::AllChecks)
        );
        if other.noun.check.is_some()
            && (is_vaguer || matches!(other.noun.check, Some(Subject::Command(_))))
        {
            noun.check = other.noun.check.clone();
            noun.is_unknown_command = other.noun.is_unknown_command;
        }
        noun.kind = noun.kind.or(other.noun.kind);
        noun.scope.extend_from_slice(&other.noun.scope);
        noun.is_groups |= other.noun.is_groups;
        noun.all |= other.noun.all;
        noun.subset |= other.noun.subset;
        both.outcome.absorb(&other.outcome)?;
        both.tail.absorb(&other.tail);
        both.was_run |= other.was_run;
        both.is_verified |= other.is_verified;
        both.units = both.units.or(other.units);
        both.counts_other_things |= other.counts_other_things;
        Some(both)
    }

    /// Its bare result, if it says that each unit of a check passed: "52/52 tasks pass", "all packages clean".
    pub(super) fn for_all_units(&self) -> Option<Self> {
        let Counts { passed, total, .. } = self.outcome.counts;
        let is_each = self.noun.all || (passed.is_some() && passed == total);
        let is_units = matches!(&self.noun.scope[..], [word] if words::UNITS.has(word));
        let is_whole = is_units && is_each && self.noun.check.is_none() && !self.noun.subset;
        (is_whole && self.outcome.passes == Some(true)).then(|| Self {
            outcome: Outcome {
                counts: Counts::default(),
                ..self.outcome.clone()
            },
            tail: self.tail.clone(),
            units: passed.or(total),
            ..Self::default()
        })
    }

    /// Whether it only qualifies its neighbour, as "in 3s" and "on Linux" do.
    pub(super) fn is_only_tail(&self) -> bool {
        self.noun == Noun::default() && self.outcome == Outcome::default() && !self.was_run
    }
}

/// "With all tests passing" is a claim, and "with the fix reverted" a condition.
fn is_phrase_with(cursor: Cursor) -> bool {
    cursor.word(0) == "with"
        && !cursor
            .rest
            .iter()
            .any(|token| super::outcome::is_status(&token.word) || words::NONE.has(&token.word))
}

/// "Clean build." puts the result first. "Clean build folder" is a chore, and "try this: clean build" advice.
fn is_clean_check(mut cursor: Cursor, names: &Names) -> bool {
    if cursor
        .advance(1)
        .first()
        .is_none_or(|token| token.text != "Clean")
    {
        return false;
    }
    let noun = Noun::read(&mut cursor, names);
    let is_check = noun.is_tool() || noun.kind.is_some_and(|kind| kind != CheckKind::Test);
    is_check && !noun.is_unknown_command && noun.scope.is_empty() && cursor.rest.is_empty()
}
