//! Joining clauses into claims. "Lint and tests pass" shares a result, "`pytest`: 12 passed, 0 failed" a subject.

use std::ops::Range;

use super::clause::Reading;
use super::frame::{Frame, MAX_TITLE_WORDS};
use super::markdown::Line;
use super::outcome::{Force, Outcome};
use super::sentence::Clause;
use super::tokens::{Joint, Token, span_of};
use super::{Counts, Meaning, Names, Part, Subject, gist, words};
use crate::config::CheckKind;

/// A claim draws on no more clauses than this, so that a long sentence costs no more per word than a short one.
const MAX_CLAUSES: usize = 16;

/// A claim that is being put together.
#[derive(Clone)]
pub(super) struct Draft {
    pub reading: Reading,
    /// The clauses that it covers.
    pub clauses: Range<usize>,
    /// The clause whose result it shares, if that is not one of its own.
    pub shared: Option<usize>,
    /// Its result is inferred from a heading or from "verified".
    pub is_implied: bool,
    /// What it follows is something else, which a bare result would be about.
    pub follows_unknown: bool,
    /// Tests are the only check among those unknown words, so a bare "all pass" is about them.
    pub follows_tests: bool,
}

impl Draft {
    fn has_result(&self) -> bool {
        self.reading.outcome.passes.is_some()
    }

    fn names_check(&self) -> bool {
        self.reading.noun.check.is_some()
    }
}

/// The parts of a sentence. `tokens` are those of its whole line.
pub(super) fn parts(
    clauses: &[Clause],
    line: &Line,
    tokens: &[Token],
    frame: &Frame,
    names: &Names,
) -> Vec<Part> {
    let mut linker = Linker {
        clauses,
        drafts: Vec::new(),
        list_start: 0,
    };
    for at in 0..clauses.len() {
        linker.take(at);
    }
    let setting = super::draft::Setting::of(clauses, &linker.drafts, frame);
    let mut drafts = linker.drafts;
    assume_passes(&mut drafts, clauses, frame);
    for draft in drafts
        .iter_mut()
        .filter(|it| it.follows_unknown && it.has_result() && !it.names_check())
    {
        let own = clauses[draft.clauses.start].tokens;
        let before = tokens.partition_point(|token| token.span.start < own[0].span.start);
        draft.follows_tests = own.iter().any(|token| token.word.starts_with("pass"))
            && gist::ends_on_tests(&tokens[..before], names);
    }

    let mut parts = Vec::new();
    let mut drafts = drafts.iter().peekable();
    let mut at = 0;
    while at < clauses.len() {
        let draft = drafts.next_if(|draft| draft.clauses.start == at);
        let end = draft.map_or(at + 1, |draft| draft.clauses.end);
        match draft.and_then(|draft| Some((draft, setting.meaning(draft)?))) {
            Some((draft, meaning)) => parts.push(part_of(draft, meaning, clauses, line)),
            None => {
                for clause in &clauses[at..end] {
                    let meaning = if clause.is_hedged {
                        Meaning::Nothing
                    } else {
                        gist::meaning(clause.tokens, names)
                    };
                    parts.push(line.part(span_of(clause.tokens), meaning));
                }
            }
        }
        at = end;
    }
    parts
}

fn part_of(draft: &Draft, meaning: Meaning, clauses: &[Clause], line: &Line) -> Part {
    let own = &clauses[draft.clauses.clone()];
    let mut span = span_of(own[0].tokens).start..span_of(own[own.len() - 1].tokens).end;
    if own[own.len() - 1].is_aside && !own[0].is_aside && line.text[span.end..].starts_with(')') {
        span.end += 1;
    }
    let mut part = line.part(span, meaning);
    if let Some(shared) = draft.shared.filter(|shared| *shared >= draft.clauses.end) {
        let tokens = clauses[shared].tokens;
        let verb = tokens.iter().position(|token| {
            words::is_reserved(&token.word)
                && !words::DETERMINERS.has(&token.word)
                && token.word != "all"
        });
        let verb = &line.text[span_of(&tokens[verb.unwrap_or(0)..])];
        part.text = format!("{} … {verb}", part.text);
    }
    part
}

/// A command with no result passed, if it stands under "Verified" and nothing beside it raises a doubt.
fn assume_passes(drafts: &mut [Draft], clauses: &[Clause], frame: &Frame) {
    let is_all_read = drafts
        .iter()
        .map(|draft| draft.clauses.len())
        .sum::<usize>()
        == clauses.len();
    let mut is_proof = frame.is_proof && is_all_read;
    for draft in drafts.iter_mut() {
        let reading = &draft.reading;
        let tokens = clauses[draft.clauses.start].tokens;
        let is_label = clauses
            .get(draft.clauses.start + 1)
            .is_some_and(|next| next.joint == Joint::Colon);
        let announces = !reading.noun.is_tool() && is_label && Frame::of(tokens, frame).is_proof;
        is_proof |= is_all_read && (reading.is_verified || announces);
        if is_proof
            && !draft.has_result()
            && reading.noun.is_tool()
            && !reading.noun.is_unknown_command
        {
            draft.reading.outcome.passes = Some(true);
            draft.reading.outcome.force = Force::Verb;
            draft.is_implied = true;
        }
    }
}

struct Linker<'a> {
    clauses: &'a [Clause<'a>],
    drafts: Vec<Draft>,
    /// The first of the drafts that may be items of the list now being read.
    list_start: usize,
}

impl Linker<'_> {
    fn take(&mut self, at: usize) {
        let clause = &self.clauses[at];
        let reading = clause.reading.as_ref().filter(|_| !clause.is_hedged);
        let Some(reading) = reading else {
            if !clause.is_aside {
                self.list_start = self.drafts.len();
            }
            return;
        };
        let mut draft = Draft {
            reading: reading.clone(),
            clauses: at..at + 1,
            shared: None,
            is_implied: false,
            follows_unknown: false,
            follows_tests: false,
        };
        if self.join_to_last(&draft) {
            return self.share_result(at);
        }
        if clause.is_aside && !(draft.has_result() && draft.names_check()) {
            return;
        }
        draft.follows_unknown = self.follows_unknown(at);
        if !clause.continues() && !clause.is_aside {
            self.list_start = self.drafts.len();
        }
        self.drafts.push(draft);
        self.share_result(at);
    }

    /// Whether the clause before this one, asides apart, is about something that is no check.
    fn follows_unknown(&self, at: usize) -> bool {
        let mut before = self.clauses[..at].iter().rev().take(MAX_CLAUSES);
        let Some(before) = before.find(|clause| !clause.is_aside || self.clauses[at].is_aside)
        else {
            return at > 0;
        };
        let is_announcement = before
            .tokens
            .iter()
            .all(|token| is_announcement(&token.word));
        !is_announcement
            && before
                .reading
                .as_ref()
                .is_none_or(|reading| reading.noun.is_foreign())
    }

    /// Makes a clause part of the draft before it, if it says more of the same check.
    fn join_to_last(&mut self, next: &Draft) -> bool {
        let at = next.clauses.start;
        let clause = &self.clauses[at];
        let Some(last) = self
            .drafts
            .last_mut()
            .filter(|last| at - last.clauses.start < MAX_CLAUSES)
        else {
            return false;
        };
        let is_adjacent = self.clauses[last.clauses.end..at]
            .iter()
            .all(|between| between.is_aside);
        let leaves_aside = self.clauses[last.clauses.start].is_aside && !clause.is_aside;
        if !is_adjacent || leaves_aside {
            return false;
        }
        let Some(joined) = joined(last, next, clause, &self.clauses[last.clauses.start]) else {
            return false;
        };
        last.reading = joined;
        last.clauses.end = at + 1;
        true
    }

    /// Gives the last draft's result, without its counts, to the items of the list that it ends.
    fn share_result(&mut self, at: usize) {
        let Some((last, earlier)) = self.drafts.split_last_mut() else {
            return;
        };
        let Some(result) = self.clauses[at]
            .reading
            .as_ref()
            .filter(|_| self.clauses[at].has_result())
        else {
            return;
        };
        // A mark belongs to the item that it stands beside.
        if result.outcome.force == Force::Sign || self.clauses[at].is_aside {
            return;
        }
        let mut next = last.clauses.start;
        let mut has_and = false;
        for item in earlier
            .iter_mut()
            .skip(self.list_start)
            .rev()
            .take(MAX_CLAUSES)
        {
            let joint = self.clauses[next].joint;
            has_and |= joint == Joint::And;
            // In "updated the docs and tests, and lint passes", the tests end another list.
            let ends_other_list =
                item.follows_unknown && self.clauses[item.clauses.start].joint == Joint::And;
            let has_own_verb = self.clauses[item.clauses.clone()]
                .iter()
                .any(|clause| clause.has_result() && !clause.is_aside);
            if has_own_verb || item.shared.is_some() || ends_other_list {
                break;
            }
            next = item.clauses.start;
            if item.has_result() {
                continue;
            }
            if !item.names_check() {
                // "The unit and integration tests pass."
                let is_modifier = has_and
                    && last.reading.noun.kind == Some(CheckKind::Test)
                    && !last.reading.noun.scope.is_empty();
                let scope = &item.reading.noun.scope;
                if !is_modifier
                    || !(1..=2).contains(&scope.len())
                    || scope.iter().any(|word| word.ends_with("ed"))
                {
                    break;
                }
                item.reading.noun.check = last.reading.noun.check.clone();
                item.reading.noun.kind = last.reading.noun.kind;
            }
            let total = item.reading.outcome.counts.total;
            item.reading.outcome = Outcome {
                counts: Counts {
                    total,
                    ..Counts::default()
                },
                kind: None,
                ..result.outcome.clone()
            };
            item.reading
                .tail
                .conditions
                .extend_from_slice(&last.reading.tail.conditions);
            item.reading.tail.has_exception |= last.reading.tail.has_exception;
            item.shared = Some(at);
        }
    }
}

fn is_announcement(word: &str) -> bool {
    word.is_empty()
        || words::ANNOUNCEMENTS.has(word)
        || words::DONE.has(word)
        || words::VERIFIED.has(word)
}

/// The reading of a draft together with the clause after it, if both speak of one check.
fn joined(last: &Draft, next: &Draft, clause: &Clause, first: &Clause) -> Option<Reading> {
    let old = &last.reading;
    let is_labelled = matches!(clause.joint, Joint::Colon | Joint::Dash);
    let of_units = next
        .reading
        .for_all_units()
        .filter(|_| last.names_check() && (is_labelled || clause.is_aside));
    let new = of_units.as_ref().unwrap_or(&next.reading);
    let is_open = old.outcome.force <= Force::Sign && old.outcome.counts.passed.is_none();
    if new.is_only_tail() {
        let is_own = clause.joint != Joint::Break || new.tail.has_exception;
        return is_own.then(|| old.merged(new))?;
    }
    if old.is_only_tail() {
        return old.merged(new);
    }
    if !last.names_check() && is_open && old.outcome.counts.total.is_none() {
        return is_labelled.then(|| labelled(old, new, first))?;
    }
    let is_bare_number = !next.names_check()
        && !next.has_result()
        && new.outcome.counts.total.is_some()
        && !new.outcome.says_total;
    if new.noun.is_foreign() || is_bare_number {
        // A remark such as "(26 new)" or "(478 API + 225 crypto)" is passed over with its brackets.
        return None;
    }
    let old_kind = old.kind();
    let new_kind = new.kind();
    let is_other_kind = old_kind.is_some() && new_kind.is_some() && old_kind != new_kind;
    let is_counted = new.outcome.counts != Counts::default();
    if is_other_kind && (next.names_check() || !is_open)
        || (is_counted && old_kind.is_some_and(|kind| kind != CheckKind::Test))
    {
        return None;
    }
    if new.noun.subset && !is_open {
        return None;
    }
    if !next.names_check() {
        // "It builds and type-checks" are two claims, and "12 pass, all green" speaks of no more than the 12.
        if !is_open && new.outcome.kind.is_some() {
            return None;
        }
        let mut both = old.merged(new)?;
        if !is_open && !is_counted {
            both.noun.all = old.noun.all;
        }
        return Some(both);
    }
    let is_detail = clause.is_aside
        && (last.names_check() || old.outcome.counts != Counts::default())
        && new.noun.scope.is_empty()
        && (new.noun.is_tool() != old.noun.is_tool()
            || old_kind == new_kind && !new.noun.is_tool());
    let gives_result =
        is_open && (is_labelled || (old.was_run && next.has_result() && !new.noun.is_tool()));
    let gives_counts = old_kind == Some(CheckKind::Test)
        && new_kind == old_kind
        && is_counted
        && new.noun.scope.is_empty()
        && !new.noun.is_tool();
    let gives_command = is_labelled
        && new.noun.is_tool()
        && !old.noun.is_tool()
        && !next.has_result()
        && old_kind.is_some();
    let are_two_tools = old.noun.is_tool() && new.noun.is_tool() && !(is_open && is_labelled);
    let is_same = (is_detail || gives_result || gives_counts || gives_command)
        && !are_two_tools
        && !new.noun.is_unknown_command;
    is_same.then(|| old.merged(new))?
}

/// A label that names no check narrows the claim after it: "api: 7/7".
fn labelled(label: &Reading, new: &Reading, first: &Clause) -> Option<Reading> {
    let mut label = label.clone();
    let scope = &label.noun.scope;
    let is_progress = scope
        .iter()
        .any(|word| word.ends_with("ed") || words::DONE.has(word));
    if first
        .tokens
        .iter()
        .all(|token| is_announcement(&token.word))
    {
        // "Verified: `a`, `b`" governs more than its first item.
        if new.outcome.passes.is_none() && new.noun.is_tool() {
            return None;
        }
        label.noun = Default::default();
    } else if is_progress || first.continues() || first.tokens.len() >= MAX_TITLE_WORDS {
        return None;
    } else if new.noun.check.is_none()
        && new.outcome.counts == Counts::default()
        && new.outcome.kind.is_none()
    {
        // "Merge: clean" is about the merge.
        return None;
    }
    if matches!(new.noun.check, Some(Subject::Command(_) | Subject::Test(_))) {
        label.noun.scope.retain(|word| words::ELSEWHERE.has(word));
    }
    label.noun.is_product = false;
    label.merged(new)
}
