//! Weighing a claim about one named test.

use super::decide::BearingRuns;
use super::proof::{Own, Pass};
use super::ruling::Ruling;
use crate::evidence::runs::{Run, Warnings, is_test_named};

impl<'a> BearingRuns<'_, 'a> {
    /// The newest run that says anything of the test decides.
    pub(super) fn decide_test(&self, test: &str) -> Ruling<'a> {
        let claim = self.question.claim;
        let fails = |run: &Run| run.failing.iter().any(|name| is_test_named(name, test));
        for on_tree in self.runs.iter().rev() {
            let seen = on_tree.seen();
            let run = on_tree.seen().run;
            let own = match on_tree.own() {
                Some(own) => own,
                None if fails(run) => return Ruling::inconclusive(seen),
                None => continue,
            };
            if fails(run) {
                let what = format!("shows {test} failing");
                return match claim.passes {
                    true => Ruling::against(&[own], &what),
                    false => Ruling::admitted(own, &what),
                };
            }
            if let Some(pass) = Pass::of_test(own, test) {
                if let Some(other) = self.failing_namesake(test, run) {
                    return Ruling::doubted(other.seen(), &format!("shows another {test} failing"));
                }
                if claim.no_warnings && run.warnings != Warnings::None {
                    let what = format!("shows {test} passing, but not that it gave no warning");
                    return Ruling::doubted(seen, &what);
                }
                return Ruling::passed(claim, &pass, &format!("shows {test} passing"));
            }
            let ran_all =
                run.scope.is_whole() && !run.unseen && run.counts.is_none_or(|it| it.skipped == 0);
            let failed_before = self
                .known
                .iter()
                .any(|it| fails(it.run) && run.covers(it.run));
            if own.passed()
                && !claim.passes
                && ran_all
                && (failed_before || run.scope.left_out.is_empty())
            {
                return Ruling::against(&[own], "passed");
            }
            if !own.passed() && run.failing.is_empty() && !run.is_task {
                return Ruling::doubted(seen, "failed without naming a test");
            }
        }
        Ruling::unverified(format!("no run on this tree names {test}"))
    }

    /// A run in which a test of this name failed, other than those that `pass` shows passing.
    fn failing_namesake(&self, test: &str, pass: &Run) -> Option<Own<'a>> {
        let is_mended = |name: &String| {
            let is_it =
                |passing: &String| is_test_named(passing, name) || is_test_named(name, passing);
            pass.passing.iter().any(is_it)
        };
        let is_namesake = |name: &String| is_test_named(name, test) && !is_mended(name);
        let mut results = self.results.iter().copied();
        results.find(|own| own.run().failing.iter().any(is_namesake))
    }
}
