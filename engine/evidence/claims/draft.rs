//! Deciding whether joined clauses make a claim, given the rest of their sentence.

use super::frame::Frame;
use super::link::Draft;
use super::outcome::Force;
use super::sentence::Clause;
use super::{Claim, Counts, Meaning, Subject, gist, words};
use crate::config::CheckKind;

/// What holds for every claim of a sentence.
pub(super) struct Setting<'a> {
    frame: &'a Frame,
    /// Some clause says that something fails.
    mentions_failure: bool,
    /// Some clause is about something else, so a failure in the past tense is part of a story.
    tells_more: bool,
    /// Some other clause speaks of warnings, so "clean" does not mean that there are none.
    mentions_warnings: bool,
    /// Some clause excuses errors as old or unrelated.
    excuses_errors: bool,
    is_about_tests: bool,
    /// The first clause that is about another place, such as CI, and that place.
    elsewhere: Option<(usize, String)>,
}

impl<'a> Setting<'a> {
    pub(super) fn of(clauses: &[Clause], drafts: &[Draft], frame: &'a Frame) -> Self {
        let fails = |clause: &Clause| match &clause.reading {
            Some(reading) if reading.outcome.passes.is_some() => {
                reading.outcome.passes == Some(false)
            }
            _ => gist::speaks_of_failure(clause.tokens),
        };
        let place = |(at, clause): (usize, &Clause)| {
            let is_subject =
                !clause.is_aside && clause.tokens.len() <= super::frame::MAX_TITLE_WORDS;
            let place = clause
                .tokens
                .iter()
                .take(2)
                .find(|token| words::ELSEWHERE.has(&token.word))?;
            let leads_on = clauses
                .get(at + 1)
                .is_some_and(|next| !next.continues() && next.joint != super::tokens::Joint::Break);
            (is_subject && leads_on).then(|| (at, place.text.to_owned()))
        };
        let remarks = clauses.iter().filter(|clause| !clause.has_result());
        let remarked: Vec<_> = remarks
            .flat_map(|clause| clause.tokens)
            .map(|token| token.word.as_str())
            .collect();
        let is_remarked = |stems: &[&str]| {
            remarked
                .iter()
                .any(|word| stems.iter().any(|stem| word.starts_with(stem)))
        };
        Self {
            mentions_warnings: is_remarked(&["warning"]),
            excuses_errors: is_remarked(&["error"])
                && is_remarked(&["pre-existing", "preexisting", "unrelated"]),
            frame,
            mentions_failure: clauses.iter().any(fails),
            tells_more: clauses.iter().any(|clause| {
                clause
                    .reading
                    .as_ref()
                    .is_none_or(|reading| reading.noun.is_foreign())
            }),
            is_about_tests: frame.is_about_tests
                || drafts
                    .iter()
                    .any(|draft| draft.reading.kind() == Some(CheckKind::Test)),
            elsewhere: clauses.iter().enumerate().find_map(place),
        }
    }

    /// The meaning of a draft, unless it turns out to say nothing of a check.
    pub(super) fn meaning(&self, draft: &Draft) -> Option<Meaning> {
        let noun = &draft.reading.noun;
        let outcome = &draft.reading.outcome;
        let tail = &draft.reading.tail;
        let passes = outcome.passes?;
        if outcome.works && noun.all {
            return None;
        }
        let subject = self.subject(draft)?;
        if outcome.is_past_failure && self.tells_more {
            return Some(Meaning::Nothing);
        }
        let kind = match (&subject, draft.reading.kind()) {
            (Subject::Kind(kind), _) => Some(*kind),
            (_, None) if outcome.counts.passed.is_some() => Some(CheckKind::Test),
            // A tool's own kind is what counts in "`cargo build` compiles".
            (_, kind) => kind.filter(|kind| noun.kind.is_some() || *kind == CheckKind::Test),
        };
        let mut counts = outcome.counts;
        if kind.is_some_and(|kind| kind != CheckKind::Test)
            || subject == Subject::AllChecks
            || noun.is_groups
        {
            counts = Counts::default();
        }
        let is_short = counts
            .passed
            .zip(counts.total)
            .is_some_and(|(passed, total)| {
                passed.saturating_add(counts.skipped.unwrap_or(0)) < total
            });
        let all = noun.all
            || outcome.all
            || tail.all
            || (counts.passed.is_some() && counts.passed == counts.total);
        if passes && counts.passed.is_none() && counts.failed.is_none() && counts.skipped.is_none()
        {
            counts.passed = counts.total.take();
        }

        let (places, scope): (Vec<_>, Vec<_>) = noun
            .scope
            .iter()
            .chain(&tail.scope)
            .chain(
                self.frame
                    .part
                    .iter()
                    .filter(|part| !noun.scope.contains(part)),
            )
            .cloned()
            .partition(|word| words::ELSEWHERE.has(word));
        let mut conditions = tail.conditions.clone();
        conditions.extend(places);
        conditions.extend(self.frame.condition.clone());
        if let Some((_, place)) = self
            .elsewhere
            .as_ref()
            .filter(|(at, _)| *at < draft.clauses.start)
        {
            conditions.push(place.clone());
        }
        // "Wrote tests for the parser, all passing" speaks of those alone.
        let is_of_those = draft.follows_tests && counts == Counts::default();
        let subset = noun.subset || tail.subset || is_of_those;
        // A flat "all tests pass" stands as said, whatever excuse follows it.
        let is_flat = all && scope.is_empty() && !subset;
        let may_be_tests = kind.is_none_or(|kind| kind == CheckKind::Test);
        let is_excused =
            !is_flat && (self.excuses_errors || (self.mentions_failure && may_be_tests));
        Some(Meaning::Claim(Claim {
            entire: false,
            subject: tail.tool.clone().unwrap_or(subject),
            kind,
            passes,
            counts,
            units: draft.reading.units,
            all,
            clean: outcome.no_warnings
                || (outcome.clean && !self.mentions_warnings && !tail.allows_warnings),
            no_warnings: outcome.no_warnings,
            scope,
            subset,
            conditions,
            admits_failures: passes && (tail.has_exception || is_short || is_excused),
            implied: draft.is_implied
                || noun.is_unknown_command
                || (noun.check.is_none() && tail.tool.is_none() && outcome.kind.is_none()),
        }))
    }

    fn subject(&self, draft: &Draft) -> Option<Subject> {
        let noun = &draft.reading.noun;
        let outcome = &draft.reading.outcome;
        let is_counted = outcome.counts.passed.is_some()
            || outcome
                .counts
                .failed
                .is_some_and(|failed| failed > 0 || outcome.counts.total.is_some());
        if let Some(check) = &noun.check {
            // A mark beside "parser tests" or beside some code may mean "written".
            let is_described = noun.subset
                || !draft.reading.tail.scope.is_empty()
                || noun.scope.iter().any(|word| !words::TEST_LEVELS.has(word));
            let is_vague = match check {
                Subject::Kind(CheckKind::Test) => is_described && outcome.counts.total.is_none(),
                Subject::Kind(_) => is_described,
                _ => noun.is_unknown_command,
            };
            // "The tests compile" does not say that they pass.
            let verb_kind = outcome
                .kind
                .filter(|kind| noun.kind == Some(CheckKind::Test) && *kind != CheckKind::Test);
            let is_unsure = outcome.force == Force::Sign && is_vague;
            return (!is_unsure && verb_kind.is_none()).then(|| check.clone());
        }
        if let Some(kind) = outcome.kind {
            // "Formatted" and "built" alone tell of work done, not of a check.
            let is_result = outcome.force == Force::Verb
                || outcome.clean
                || outcome.no_warnings
                || outcome.is_present;
            let is_bare = noun.scope.is_empty() && !draft.follows_unknown;
            let is_firm = outcome.force == Force::Verb
                || outcome.clean
                || kind != CheckKind::Build
                || is_bare
                || noun.is_product;
            return (is_result && is_firm && kind != CheckKind::Format)
                .then_some(Subject::Kind(kind));
        }
        if is_counted {
            let is_path = noun.scope.iter().any(|word| word.contains('/'));
            let is_firm = outcome.force == Force::Verb || self.is_about_tests || is_path;
            return (is_firm && !draft.reading.counts_other_things)
                .then_some(Subject::Kind(CheckKind::Test));
        }
        if draft.follows_tests
            && !noun.is_foreign()
            && (noun.all || outcome.all)
            && draft.reading.tail.tool.is_none()
        {
            return Some(Subject::Kind(CheckKind::Test));
        }
        if noun.is_foreign() || draft.follows_unknown || outcome.force == Force::Sign {
            return None;
        }
        if draft.reading.tail.tool.is_some() {
            return draft.reading.tail.tool.clone();
        }
        match (noun.all || outcome.all, outcome.force) {
            (true, Force::Verb) if outcome.passes == Some(true) => Some(Subject::AllChecks),
            (true, _) if outcome.clean && outcome.passes == Some(true) => Some(Subject::AllChecks),
            (false, Force::Verb) => Some(Subject::TheCheck),
            _ => (outcome.clean || outcome.no_warnings).then_some(Subject::TheCheck),
        }
    }
}
