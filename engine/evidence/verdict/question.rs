//! What a claim asks of the runs: which of them bear on it, and how their scope compares with its own.

use std::collections::BTreeSet;

use crate::config::CheckKind;
use crate::evidence::claims::{Claim, Subject};
use crate::evidence::runners::has;
use crate::evidence::runs::{Outcome, Run, Wanted, topics, topics_and_compounds};

/// Tests that a project usually keeps apart, so that a plain run may leave them out.
const TIERS: &str = "e2e integration smoke acceptance browser ui live slow";

pub(super) struct Question<'c> {
    pub claim: &'c Claim,
    /// The claim's own, unless its command only names a runner.
    pub subject: Subject,
    /// The checks that are to prove it, if it names any.
    pub wanted: Vec<Wanted>,
    /// The words of its scope.
    pub topics: Vec<String>,
    /// The folder in which it was made.
    pub folder: &'c str,
}

/// How a run's scope compares with the words that limit a claim.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    /// The run was asked for just that.
    Same,
    /// The run checked that and more.
    Holds,
    Unknown,
}

impl<'c> Question<'c> {
    pub(super) fn new(claim: &'c Claim, mut wanted: Vec<Wanted>, folder: &'c str) -> Self {
        let mut subject = claim.subject.clone();
        let mut words: Vec<_> = claim.scope.iter().flat_map(|word| topics(word)).collect();
        // Any build that is not called something else is the one for production.
        words.retain(|word| !has("production prod", word) || claim.kind == Some(CheckKind::Test));
        let is_limited = !words.is_empty() || claim.subset || claim.counts != Default::default();
        if let (Subject::Command(_), [only]) = (&subject, &wanted[..])
            && let Some(runner) = only.bare_runner().filter(|_| is_limited)
        {
            subject = Subject::Runner(runner);
            wanted.clear();
        }
        Self {
            claim,
            subject,
            wanted,
            topics: words,
            folder,
        }
    }

    /// The number of tests that it says passed.
    pub(super) fn count(&self) -> Option<u64> {
        let counts = self.claim.counts;
        let rest = counts
            .total
            .map(|total| total.saturating_sub(counts.failed.unwrap_or(0)));
        counts.passed.or(rest).filter(|_| self.claim.passes)
    }

    /// Whether it speaks of a whole kind of check, or of all that a runner checks.
    pub(super) fn is_general(&self) -> bool {
        matches!(
            self.subject,
            Subject::Kind(_) | Subject::Runner(_) | Subject::AllChecks
        ) && self
            .claim
            .scope
            .iter()
            .all(|word| has("production prod", word))
            && !self.claim.subset
    }

    /// Whether a run is of the kind, or by the runner, that the claim speaks of.
    pub(super) fn has_subject(&self, run: &Run) -> bool {
        match &self.subject {
            // Code that does not compile does not build.
            Subject::Kind(CheckKind::Build) if run.shows_failure() => {
                run.kinds.contains(&CheckKind::Compile)
            }
            Subject::Kind(kind) => run.kinds.contains(kind),
            Subject::Test(_) => run.runs_tests(),
            Subject::Runner(name) => run.runner == *name,
            Subject::AllChecks => !run.kinds.is_empty(),
            Subject::Command(_) | Subject::TheCheck => true,
        }
    }

    /// Whether `run` is the check that the claim names, in a folder that it may have meant.
    pub(super) fn answers(&self, wanted: &Wanted, run: &Run) -> bool {
        self.is_in_place(wanted, &run.scope.folder, run) && wanted.is_answered_by(run)
    }

    /// A command in a message seldom says where it ran.
    fn is_in_place(&self, wanted: &Wanted, folder: &str, run: &Run) -> bool {
        let says_where = wanted.folder != self.folder;
        let is_quoted = matches!(self.subject, Subject::Command(_));
        let may_be_anywhere = is_quoted
            && (run.runner.is_empty()
                || !run.task.is_empty()
                || run.scope.is_whole()
                || wanted.bare_runner().is_none());
        folder == wanted.folder || (!says_where && (folder.is_empty() || may_be_anywhere))
    }

    /// Whether `run` is, or is a step of, a check that the claim names.
    pub(super) fn is_wanted(&self, run: &Run) -> bool {
        self.wanted.iter().any(|wanted| {
            self.answers(wanted, run)
                || (wanted.leads_to(run) && self.is_in_place(wanted, &run.folder, run))
        })
    }

    /// Whether a run may bear on the claim at all.
    pub(super) fn is_about(&self, run: &Run) -> bool {
        if self.wanted.is_empty() {
            return self.has_subject(run);
        }
        let speaks_for_itself = match self.subject {
            Subject::Test(_) => true,
            _ => self.is_general() && run.outcome != Outcome::Passed,
        };
        self.is_wanted(run) || (speaks_for_itself && self.has_subject(run))
    }

    /// Whether a run was made under the conditions that the claim states.
    pub(super) fn meets_conditions(&self, run: &Run) -> bool {
        self.claim.conditions.iter().all(|condition| {
            let words = topics(condition);
            let is_named = |mode: &String| {
                let own = topics(mode);
                !own.is_empty() && own.iter().all(|word| words.contains(word))
            };
            words
                .first()
                .is_some_and(|first| has("with under in", first))
                && run.scope.modes.iter().any(is_named)
        })
    }

    pub(super) fn fit(&self, run: &Run) -> Fit {
        let scope = &run.scope;
        let excluded = words_of(&scope.exclusions);
        let skipped = run.counts.map_or(0, |counts| counts.skipped);
        if self.topics.is_empty() || self.topics.iter().any(|word| excluded.contains(word)) {
            return Fit::Unknown;
        }
        let focus = words_of(&scope.focus);
        let mut names = words_of(
            scope
                .names
                .iter()
                .chain(&scope.modes)
                .chain([&scope.folder, &run.runner]),
        );
        if run.runner == "playwright" {
            names.extend(["e2e".into(), "browser".into()]);
        }
        if let Some(language) = scope.language.filter(|_| scope.is_whole()) {
            names.extend(topics(&language.name().to_lowercase()));
        }
        // Unit tests are what a runner runs when it is not asked for others.
        let is_plain = !scope.narrowed && (scope.folder.is_empty() || scope.is_whole());
        let has_units = is_plain && !names.iter().any(|name| has(TIERS, name));
        let mut rest = self
            .topics
            .iter()
            .filter(|word| !(has_units && *word == "unit"))
            .peekable();
        let is_all_named = self
            .topics
            .iter()
            .all(|it| names.contains(it) || focus.contains(it));
        // A count says how many of them are meant.
        let is_complete = scope.exclusions.is_empty() || self.count().is_some();
        if is_all_named
            && is_complete
            && (focus.is_empty() || self.topics.iter().any(|it| focus.contains(it)))
        {
            return Fit::Same;
        }
        if rest.peek().is_none() {
            return Fit::Holds;
        }
        let rest: Vec<_> = rest
            .filter(|word| !(focus.is_empty() && names.contains(*word)))
            .collect();
        let holds_all = |name: &String| {
            let own = topics_and_compounds(name);
            rest.iter().all(|word| own.contains(word))
        };
        let is_in_files = skipped == 0
            && rest
                .iter()
                .all(|it| *it != "e2e" && scope.topics.contains(*it));
        // A run of one folder shows a part of what lies above it.
        let is_printed = focus.is_empty() && run.groups.iter().chain(&run.passing).any(holds_all);
        if !scope.is_filtered && is_complete && (is_in_files || is_printed) {
            Fit::Holds
        } else {
            Fit::Unknown
        }
    }

    /// Whether a failure is known to lie within what the claim speaks of.
    pub(super) fn holds_failure(&self, run: &Run) -> bool {
        let is_unlimited = self.is_general() || (self.is_wanted(run) && self.topics.is_empty());
        !self.claim.subset
            && (is_unlimited || self.fit(run) == Fit::Same || self.names_failing_test(run))
    }

    /// Only the file or module of a failing test says where it is. Its own name may hold any word.
    fn names_failing_test(&self, run: &Run) -> bool {
        let is_within = |test: &String| {
            let (place, _) = test
                .rsplit_once("::")
                .or(test.split_once(" > "))
                .unwrap_or_default();
            let own = topics_and_compounds(place);
            self.topics.iter().all(|word| own.contains(word))
        };
        !self.topics.is_empty() && run.failing.iter().any(is_within)
    }
}

fn words_of<'a>(texts: impl IntoIterator<Item = &'a String>) -> BTreeSet<String> {
    texts
        .into_iter()
        .flat_map(|text| topics_and_compounds(text))
        .collect()
}
