//! A pass needs three proofs. Each is a type that only this module can make, out of the one before.
//!
//! 1. [`OnTree`]: the run stands on this very tree.
//! 2. [`Own`]: its result was shown to belong to its check.
//! 3. [`Pass`]: such runs passed, and together they cover the claim's scope.

use super::question::{Fit, Question};
use crate::config::CheckKind;
use crate::evidence::claims::Subject;
use crate::evidence::ledger::{Ledger, Seen};
use crate::evidence::runs::{Outcome, Run, is_test_named, left_out_by_all};
use crate::object::TreeState;
use crate::text::some_of;

/// The most runs whose counts are added up to match a claim.
const MAX_SUMMED: usize = 8;

const PARTIAL: &str = "passed, but it checks only a part";
const UNSEEN: &str = "passed, but no test was seen to run";

#[derive(Clone, Copy)]
pub(super) struct OnTree<'a>(Seen<'a>);

#[derive(Clone, Copy)]
pub(super) struct Own<'a>(Seen<'a>);

pub(super) struct Pass<'a> {
    runs: Vec<Own<'a>>,
    /// What the runs leave open, although they bear the claim out.
    pub caveat: Option<String>,
}

impl<'a> OnTree<'a> {
    /// Oldest first.
    pub(super) fn all(ledger: &'a Ledger, tree: &TreeState) -> Vec<Self> {
        ledger.standing(tree).into_iter().map(Self).collect()
    }

    pub(super) fn seen(self) -> Seen<'a> {
        self.0
    }

    /// Earlier rules passed runs that they should not have, so only their failures count.
    pub(super) fn own(self) -> Option<Own<'a>> {
        let counts = match self.0.run.outcome {
            Outcome::Passed => self.0.has_current_rules(),
            Outcome::Failed => true,
            Outcome::Inconclusive => false,
        };
        counts.then_some(Own(self.0))
    }
}

impl<'a> Own<'a> {
    pub(super) fn seen(self) -> Seen<'a> {
        self.0
    }

    pub(super) fn run(self) -> &'a Run {
        self.0.run
    }

    pub(super) fn passed(self) -> bool {
        self.run().outcome == Outcome::Passed
    }
}

impl<'a> Pass<'a> {
    fn of(runs: impl IntoIterator<Item = Own<'a>>) -> Self {
        Self {
            runs: runs.into_iter().collect(),
            caveat: None,
        }
    }

    pub(super) fn runs(&self) -> &[Own<'a>] {
        &self.runs
    }

    /// A run that shows one test passing, whatever became of the others.
    pub(super) fn of_test(own: Own<'a>, test: &str) -> Option<Self> {
        let run = own.run();
        let picks_cases = ["[", "/", " and "].map(|joint| format!("{test}{joint}"));
        let is_shown = own.0.has_current_rules()
            && run.passing.iter().any(|name| is_test_named(name, test))
            && !picks_cases.iter().any(|picked| run.check.contains(picked));
        is_shown.then(|| Self::of([own]))
    }

    /// The runs that counted just the tests that the claim counts. A count names its own scope.
    pub(super) fn by_count(question: &Question, results: &[Own<'a>]) -> Option<Self> {
        let said = question.count()?;
        let counts = question.claim.counts;
        let may_be_meant = |own: &Own| {
            let run = own.run();
            let is_named = question.topics.is_empty() || question.fit(run) != Fit::Unknown;
            // That a run has as many tests does not show that they are the new ones.
            let may_be_subset = run.scope.has_changed_tests
                || run.scope.is_filtered
                || question.fit(run) == Fit::Same;
            own.passed()
                && run.runs_tests()
                && is_named
                && (may_be_subset || !question.claim.subset)
        };
        if question.claim.entire {
            let passes: Vec<_> = results.iter().copied().filter(may_be_meant).collect();
            Self::whole(question, &passes).ok()?;
        }
        let passes: Vec<_> = results.iter().copied().filter(may_be_meant).collect();
        let has_the_count = |own: &&Own| {
            let is_total = own.run().counts.is_some_and(|it| {
                let includes_skipped = counts.passed.is_none() && said == it.passed + it.skipped;
                (it.passed == said || includes_skipped)
                    && counts
                        .skipped
                        .is_none_or(|n| n == it.skipped + it.filtered || n == it.skipped)
            });
            is_total || own.run().subtotals.contains(&said)
        };
        if let Some(own) = passes.iter().rfind(has_the_count) {
            return Some(Self::of([*own]));
        }
        let counted: Vec<_> = passes
            .into_iter()
            .filter(|it| it.run().counts.is_some())
            .collect();
        (0..counted.len())
            .rev()
            .find_map(|last| Self::by_sum(&counted[..=last], said))
    }

    /// The last few of `runs`, if none holds another and their counts add up to `said`.
    fn by_sum(runs: &[Own<'a>], said: u64) -> Option<Self> {
        let mut taken = Vec::<Own>::new();
        let mut sum = 0;
        for own in runs.iter().rev() {
            let overlaps = |other: &Own| may_overlap(own.run(), other.run());
            let is_same_command = taken
                .first()
                .is_some_and(|it| it.0.event.event == own.0.event.event);
            if (taken.len() >= MAX_SUMMED && !is_same_command) || taken.iter().any(overlaps) {
                return None;
            }
            taken.push(*own);
            sum += own.run().counts?.passed;
            if sum == said && taken.len() > 1 {
                return Some(Self::of(taken));
            }
        }
        None
    }

    /// The passing runs that cover the claim's scope, or what they lack.
    pub(super) fn by_scope(question: &Question, results: &[Own<'a>]) -> Result<Self, String> {
        let passes: Vec<_> = results
            .iter()
            .copied()
            .rev()
            .filter(|it| it.passed())
            .collect();
        if !question.wanted.is_empty() {
            return Self::by_wanted(question, &passes);
        }
        let seen: Vec<_> = passes
            .iter()
            .copied()
            .filter(|it| !it.run().unseen)
            .collect();
        if seen.is_empty() {
            return Err(UNSEEN.into());
        }
        if question.is_general() {
            return Self::whole(question, &seen);
        }
        if question.topics.is_empty() {
            let has_them =
                |own: &&Own| own.run().scope.has_changed_tests && question.count().is_some();
            return match seen.iter().find(has_them) {
                Some(own) => Ok(Self::of([*own])),
                None => Self::whole(question, &seen),
            };
        }
        let fitting = |fit| seen.iter().find(|own| question.fit(own.run()) == fit);
        match fitting(Fit::Same).or_else(|| fitting(Fit::Holds)) {
            Some(own) => Ok(Self::of([*own])),
            None => Err(not_covered(question)),
        }
    }

    fn by_wanted(question: &Question, passes: &[Own<'a>]) -> Result<Self, String> {
        let mut runs = Vec::new();
        for wanted in &question.wanted {
            let answers = |own: &&Own| question.answers(wanted, own.run());
            runs.push(*passes.iter().find(answers).ok_or(PARTIAL)?);
        }
        let is_step = |own: &&Own| {
            let is_of = |task: &Own| {
                task.0.event.event == own.0.event.event && task.run().check == own.run().task
            };
            runs.iter().any(is_of)
        };
        let steps: Vec<_> = passes.iter().filter(is_step).copied().collect();
        runs.extend(steps);
        if matches!(question.subject, Subject::Command(_)) {
            if !question.topics.is_empty()
                && runs
                    .iter()
                    .all(|own| question.fit(own.run()) == Fit::Unknown)
            {
                return Err(not_covered(question));
            }
            if question.claim.entire {
                let checks: Vec<_> = runs
                    .iter()
                    .copied()
                    .filter(|own| !own.run().kinds.is_empty())
                    .collect();
                Self::whole(question, &checks)?;
            }
            return Ok(Self::of(runs));
        }
        // An unknown command is the claimant's word. A known check proves only its own kind.
        let is_known = |own: &Own| own.run().is_task || !own.run().runner.is_empty();
        if !runs.iter().any(is_known) {
            return Ok(Self::of(runs));
        }
        let has_kind = |own: &&Own| {
            question.has_subject(own.run())
                && (question.claim.kind != Some(CheckKind::Test) || own.run().runs_tests())
        };
        let fitting: Vec<_> = runs.iter().filter(has_kind).copied().collect();
        if fitting.is_empty() {
            return Err("passed, but it does not check what is asserted".into());
        }
        let is_of_all =
            question.claim.all && question.claim.scope.is_empty() && question.count().is_none();
        if is_of_all || (question.is_general() && question.count().is_none()) {
            let seen: Vec<_> = fitting.into_iter().filter(|it| !it.run().unseen).collect();
            if seen.iter().all(|own| own.run().scope.narrowed) {
                return Err(if seen.is_empty() { UNSEEN } else { PARTIAL }.into());
            }
            if is_of_all {
                Self::whole(question, &seen)?;
            }
        }
        Ok(Self::of(runs))
    }

    /// The newest runs that together leave nothing out.
    fn whole(question: &Question, passes: &[Own<'a>]) -> Result<Self, String> {
        let is_runner = matches!(question.subject, Subject::Runner(_));
        let mut taken: Vec<Own> = Vec::new();
        let mut missing: Option<Vec<String>> = None;
        for own in passes.iter().filter(|own| !own.run().scope.narrowed) {
            let scope = &own.run().scope;
            let scopes = taken.iter().map(|it| &it.run().scope).chain([scope]);
            let mut left = left_out_by_all(scopes).unwrap_or_default();
            // A runner answers only for its own language, and at the root for whatever it finds.
            left.retain(|place| !is_runner || (scope.is_own(place) && !scope.folder.is_empty()));
            if missing.as_ref() != Some(&left) {
                taken.push(*own);
            }
            if left.is_empty() {
                return Ok(Self::of(taken));
            }
            missing = Some(left);
        }
        let places: Vec<_> = missing
            .ok_or(PARTIAL)?
            .iter()
            .map(|it| describe(it))
            .collect();
        Err(format!(
            "passed, but nothing on this tree checked {}",
            some_of(&places, 3)
        ))
    }
}

fn not_covered(question: &Question) -> String {
    let scope = question.claim.scope.join(" ");
    format!("passed, but nothing shows that it covers \"{scope}\"")
}

/// Whether some test may have been counted by both runs.
fn may_overlap(a: &Run, b: &Run) -> bool {
    let holds = |outer: &Run, inner: &Run| {
        let is_above = |path: &String| {
            let folder = format!("{}/", path.trim_end_matches("/...").trim_end_matches('/'));
            inner
                .scope
                .names
                .iter()
                .any(|name| name.starts_with(&folder))
        };
        let chose_by_name = outer.scope.is_filtered || !outer.scope.exclusions.is_empty();
        outer.covers(inner)
            || (outer.scope.folder == inner.scope.folder
                && (chose_by_name || outer.scope.names.iter().any(is_above)))
    };
    holds(a, b) || holds(b, a)
}

/// Words for an entry of a scope's `left_out`.
fn describe(place: &str) -> String {
    match place.trim_end_matches("/.").split_once('/') {
        Some((language, path)) => format!("{path} ({language})"),
        None if place.ends_with(" doc") => format!("the {place} tests"),
        None => format!("the {} code", place.trim_end_matches("/.")),
    }
}
