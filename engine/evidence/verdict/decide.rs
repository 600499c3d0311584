//! Deciding one claim by the runs that stand on one tree.

use super::proof::{OnTree, Own, Pass};
use super::question::{Fit, Question};
use super::ruling::Ruling;
use crate::config::CheckKind;
use crate::evidence::claims::Subject;
use crate::evidence::ledger::Seen;
use crate::evidence::runs::{Outcome, Run, Warnings};

/// The runs on one tree that bear on a claim, oldest first.
pub(super) struct BearingRuns<'q, 'a> {
    pub question: &'q Question<'q>,
    pub runs: Vec<OnTree<'a>>,
    /// Those with a result of their own.
    pub results: Vec<Own<'a>>,
    /// The runs on any tree that bear on it.
    pub known: &'q [Seen<'a>],
}

impl<'q, 'a> BearingRuns<'q, 'a> {
    pub(super) fn new(
        question: &'q Question<'q>,
        standing: &[OnTree<'a>],
        known: &'q [Seen<'a>],
    ) -> Self {
        let bears = |it: &&OnTree| {
            question.is_about(it.seen().run) && question.meets_conditions(it.seen().run)
        };
        let runs: Vec<_> = standing.iter().filter(bears).copied().collect();
        let mut results: Vec<_> = runs.iter().filter_map(|it| it.own()).collect();
        let passes: Vec<_> = results
            .iter()
            .filter(|it| it.passed())
            .map(|it| it.run())
            .collect();
        results.retain(|own| own.passed() || !is_excused(question, own.run(), &passes));
        Self {
            question,
            runs,
            results,
            known,
        }
    }

    pub(super) fn decide(&self) -> Ruling<'a> {
        let Some(newest) = self.runs.last() else {
            return Ruling::unverified("no run on this tree was observed");
        };
        if let Subject::Test(test) = &self.question.subject {
            return self.decide_test(test);
        }
        if self.results.is_empty() {
            let alarming = self.runs.iter().rfind(|it| it.seen().run.alarming);
            return Ruling::inconclusive(alarming.unwrap_or(newest).seen());
        }
        if let Some(ruling) = self.by_count() {
            return ruling;
        }
        if let Some(ruling) = self.by_failure() {
            return ruling;
        }
        let Some(newest) = self.results.iter().rfind(|own| own.passed()) else {
            let failure = self.results[self.results.len() - 1];
            return Ruling::doubted(failure.seen(), "failed, perhaps outside what is claimed");
        };
        match self.covering() {
            Ok(pass) => self.by_size(pass),
            Err(lack) => Ruling::doubted(newest.seen(), &lack),
        }
    }

    fn failures(&self) -> impl DoubleEndedIterator<Item = Own<'a>> {
        self.results.iter().copied().filter(|own| !own.passed())
    }

    /// The ruling, if a run counted just what the claim counts.
    fn by_count(&self) -> Option<Ruling<'a>> {
        let claim = self.question.claim;
        let said = claim.counts;
        if !claim.passes || claim.admits_failures {
            let agrees = |own: &Own| {
                own.run().counts.is_some_and(|it| {
                    let ran = it.passed + it.failed;
                    said.passed.is_none_or(|n| n == it.passed)
                        && said.failed.is_none_or(|n| n == it.failed)
                        && said.total.is_none_or(|n| n == ran || n == ran + it.skipped)
                })
            };
            let agrees = |own: &Own| {
                agrees(own)
                    && (self.question.topics.is_empty() || self.question.holds_failure(own.run()))
            };
            let is_counted = said.passed.or(said.failed).is_some();
            if let Some(failure) = self.failures().rfind(agrees).filter(|_| is_counted) {
                return Some(Ruling::admitted(failure, &how_it_failed(failure.run())));
            }
        }
        let is_all_passing = said.total.zip(said.passed).is_none_or(|(total, passed)| {
            total == passed || total == passed + said.skipped.unwrap_or(0)
        });
        let pass = Pass::by_count(self.question, &self.results).filter(|_| is_all_passing)?;
        let is_within = |it: &OnTree| {
            let failure = it.seen().run;
            failure.shows_failure()
                && (self.failures().any(|own| std::ptr::eq(own.run(), failure)) || failure.alarming)
                && pass
                    .runs()
                    .iter()
                    .any(|own| has_failure(own.run(), failure))
        };
        (!self.runs.iter().any(is_within)).then(|| self.by_warnings(pass))
    }

    /// The ruling, if a failure on this tree may lie within the claim.
    fn by_failure(&self) -> Option<Ruling<'a>> {
        let question = self.question;
        let claim = self.question.claim;
        let (within, beside): (Vec<_>, Vec<_>) = self
            .failures()
            .rev()
            .partition(|own| question.holds_failure(own.run()));
        let (settled, open): (Vec<Own>, Vec<Own>) =
            within.iter().partition(|own| self.was_passed_over(**own));
        if let Some(&failure) = open.first() {
            let counts = failure.run().counts;
            let what = how_it_failed(failure.run());
            if !claim.passes {
                let is_more = claim.counts != Default::default()
                    || (claim.all && counts.is_none_or(|it| it.passed > 0));
                return Some(match is_more {
                    true => Ruling::doubted(failure.seen(), &what),
                    false => Ruling::admitted(failure, &what),
                });
            }
            // Fewer than those that passed may be some part that holds no failure.
            let may_be_part = question.count().is_some_and(|said| {
                claim.implied
                    || counts.map_or(!claim.all, |it| {
                        said < it.passed || (said == it.passed && !claim.all)
                    })
            });
            // "All green" is often said of the last command alone.
            let is_earlier = question.subject == Subject::AllChecks
                && self
                    .results
                    .iter()
                    .any(|own| own.passed() && own.seen().is_after(failure.seen()));
            return Some(match claim.admits_failures || may_be_part || is_earlier {
                true => Ruling::doubted(failure.seen(), &what),
                false => Ruling::against(&open, &what),
            });
        }
        if let Some(failure) = settled.first() {
            let what = "failed, and the pass after it may have left those tests out";
            return Some(Ruling::doubted(failure.seen(), what));
        }
        let is_same = |own: &Own| own.passed() && question.fit(own.run()) == Fit::Same;
        let has_own_pass = self.results.iter().any(is_same);
        let is_unplaced =
            |own: &&Own| claim.subset || (question.fit(own.run()) == Fit::Holds && !has_own_pass);
        if let Some(failure) = beside.iter().find(is_unplaced) {
            return Some(Ruling::doubted(
                failure.seen(),
                "failed, perhaps outside what is claimed",
            ));
        }
        let is_alarming = |it: &&OnTree| {
            it.seen().run.alarming && (claim.subset || question.holds_failure(it.seen().run))
        };
        let alarming = self.runs.iter().rfind(is_alarming)?;
        Some(Ruling::inconclusive(alarming.seen()))
    }

    /// Whether a later pass covers a failure, but did not overturn it.
    fn was_passed_over(&self, failure: Own) -> bool {
        self.results.iter().any(|own| {
            own.passed() && own.seen().is_after(failure.seen()) && own.run().covers(failure.run())
        })
    }

    fn covering(&self) -> Result<Pass<'a>, String> {
        let question = self.question;
        let pass = Pass::by_scope(question, &self.results)?;
        if !question.is_general() || !question.wanted.is_empty() {
            return Ok(pass);
        }
        let passes = || {
            self.results
                .iter()
                .filter(|own| own.passed())
                .map(|own| own.run())
        };
        let mut known = self
            .known
            .iter()
            .map(|seen| seen.run)
            .filter(|run| run.is_conclusive());
        if question.subject == Subject::AllChecks {
            // A check that was never run is not claimed. Whatever failed is, and so are the tests,
            // unless it only says "all clean".
            let is_owed = |run: &&Run| {
                let is_done = |own: &Run| {
                    own.kinds.iter().any(|kind| run.kinds.contains(kind))
                        && !own.scope.narrowed
                        && !own.unseen
                };
                ((run.runs_tests() && !question.claim.clean) || run.outcome == Outcome::Failed)
                    && !passes().any(is_done)
            };
            return match known.find(is_owed) {
                Some(run) => Err(format!(
                    "passed, but no whole {} check ran on this tree",
                    run.kinds[0].name()
                )),
                None => Ok(pass),
            };
        }
        // Which languages have tests is known from the files, and which have other checks from the runs.
        let is_owed = |run: &&Run| {
            let language = run.scope.language;
            let is_done = |own: &Run| {
                !own.scope.narrowed
                    && (own.scope.language == language || own.scope.language.is_none())
            };
            !run.runs_tests() && language.is_some() && !passes().any(is_done)
        };
        match known.find(is_owed).and_then(|run| run.scope.language) {
            Some(language) => Err(format!(
                "passed, but the {} check did not run on this tree",
                language.name()
            )),
            None => Ok(pass),
        }
    }

    /// The ruling by a pass of the claim's scope, whose count, if it has one, no run matched.
    fn by_size(&self, mut pass: Pass<'a>) -> Ruling<'a> {
        let question = self.question;
        let claim = self.question.claim;
        let Some(said) = question.count() else {
            pass.caveat = claim.units.map(uncounted);
            return self.by_warnings(pass);
        };
        let tests: Vec<_> = pass
            .runs()
            .iter()
            .copied()
            .filter(|own| own.run().runs_tests())
            .collect();
        let counted: Option<u64> = tests.iter().map(|own| Some(own.run().counts?.passed)).sum();
        let counted = counted.filter(|_| !tests.is_empty());
        let is_among = tests.iter().any(|own| match claim.subset {
            true => own.run().scope.has_changed_tests,
            false => question.fit(own.run()) == Fit::Holds,
        });
        if is_among
            && !claim.admits_failures
            && counted.is_none_or(|counted| said <= counted)
            && (claim.subset || counted.is_some())
        {
            pass.caveat = Some(uncounted(said));
            return self.by_warnings(pass);
        }
        let first = pass.runs()[0].seen();
        let Some(counted) = counted else {
            return Ruling::doubted(first, "passed, but its tests could not be counted");
        };
        // A smaller number may be that of some part. A larger one than all runs together is wrong.
        let all = self
            .runs
            .iter()
            .map(|it| it.seen().run)
            .filter(|run| run.runs_tests());
        let most: Option<u64> = all
            .map(|run| run.counts.map(|it| it.passed + it.skipped))
            .sum();
        let is_whole = tests.iter().all(|own| !own.run().scope.narrowed);
        let what = format!("counted {counted} passing, not {said}");
        match most.is_some_and(|most| said > most)
            && is_whole
            && !claim.implied
            && !claim.admits_failures
        {
            true => Ruling::against(&tests, &what),
            false => Ruling::doubted(first, &what),
        }
    }

    /// The ruling by a pass, unless the claim says more than that.
    pub(super) fn by_warnings(&self, pass: Pass<'a>) -> Ruling<'a> {
        let claim = self.question.claim;
        for own in pass.runs() {
            let run = own.run();
            // Of tests, "clean" means only that they pass.
            let is_clean =
                claim.clean && !(run.runs_tests() && claim.kind != Some(CheckKind::Build));
            let is_known = run.is_task || !run.runner.is_empty();
            if !is_known || !claim.passes || !(claim.no_warnings || is_clean) {
                continue;
            }
            match run.warnings {
                Warnings::Seen if claim.no_warnings => {
                    return Ruling::against(&[*own], "printed warnings");
                }
                Warnings::Seen => {
                    return Ruling::doubted(own.seen(), "passed, but printed warnings");
                }
                Warnings::Possible if !claim.no_warnings => {}
                Warnings::Possible | Warnings::Hidden => {
                    return Ruling::doubted(
                        own.seen(),
                        "passed, but not every warning could be seen",
                    );
                }
                Warnings::None => {}
            }
        }
        Ruling::passed(claim, &pass, "passed")
    }
}

/// Whether a failure says nothing against the claim, given the passes on the same tree.
fn is_excused(question: &Question, failure: &Run, passes: &[&Run]) -> bool {
    let builds = |run: &Run| run.kinds.contains(&CheckKind::Build);
    // A bundler builds what the type checker rejects.
    let was_built =
        |pass: &&Run| builds(pass) && !pass.scope.narrowed && pass.folder == failure.folder;
    (failure.lacks_module && passes.iter().any(|pass| pass.covers(failure)))
        || (question.subject == Subject::Kind(CheckKind::Build)
            && !builds(failure)
            && passes.iter().any(was_built))
}

/// Whether a failure lies among the tests of a run that passed.
fn has_failure(pass: &Run, failure: &Run) -> bool {
    let is_own = |test: &String| {
        pass.passing.contains(test)
            || pass
                .scope
                .names
                .iter()
                .any(|path| test.starts_with(path) && path.contains('.'))
    };
    pass.covers(failure) || failure.failing.iter().any(is_own)
}

fn how_it_failed(run: &Run) -> String {
    match run
        .counts
        .filter(|counts| counts.failed > 0 && counts.passed > 0)
    {
        Some(counts) => format!(
            "failed, with {} passing and {} failing",
            counts.passed, counts.failed
        ),
        None => "failed".into(),
    }
}

fn uncounted(said: u64) -> String {
    format!("the run does not show that there are {said} of them")
}
