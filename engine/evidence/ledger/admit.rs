//! What the runs before it add to a new run. It is stored with the run, so that it stays true when
//! those are gone.

use super::{Ledger, RULES, Reading, Seen};
use crate::clock::Time;
use crate::config::CheckKind;
use crate::evidence::project::{Project, TestFile};
use crate::evidence::runs::{Examined, Outcome, Run, Warnings, Weakened, is_test_named};
use crate::object::TreeState;

const MAX_LOST: usize = 20;

impl Ledger {
    /// The reading to store for a command that has just ended on `tree`.
    pub(crate) fn admit(
        &self,
        examined: Examined,
        tree: Option<&TreeState>,
        project: &Project,
        now: Time,
    ) -> Reading {
        let standing = tree.map(|tree| self.standing(tree)).unwrap_or_default();
        let builds =
            |run: &Run| run.outcome == Outcome::Passed && run.kinds.contains(&CheckKind::Build);
        let mut is_built = standing.iter().any(|seen| builds(seen.run));
        let mut runs = examined.runs;
        for run in runs.iter_mut().filter(|run| run.outcome == Outcome::Passed) {
            is_built |= builds(run);
            if run.needs_build && !is_built {
                run.doubted("it builds nothing, and no build of this tree was observed before it");
                continue;
            }
            // make warns only of what it compiles, and a second time it compiles nothing.
            let may_have_warned =
                |seen: &Seen| seen.run.is_same_check(run) && seen.run.warnings != Warnings::None;
            if run.runner.is_empty() && standing.iter().any(may_have_warned) {
                run.warnings = run.warnings.max(Warnings::Possible);
            }
            if run.runs_tests() {
                run.weakened = self.weakening(run, project);
            }
        }
        let newest = self.events.last().map(|observed| observed.reading.order);
        Reading {
            rules: RULES,
            order: newest.map_or(now.0, |order| now.0.max(order.saturating_add(1))),
            runs,
            by_products: examined.by_products,
            imported: false,
        }
    }

    /// What a passing run of tests lacks, against the runs since it last passed.
    fn weakening(&self, run: &Run, project: &Project) -> Option<Weakened> {
        let mut weakened = Weakened::default();
        let covered =
            |seen: &Seen| seen.run.is_conclusive() && run.covers(seen.run) && seen.run.runs_tests();
        let mut is_newest = true;
        for Seen { run: earlier, .. } in self.runs().rev().filter(covered) {
            let before = earlier.weakened.clone().unwrap_or_default();
            let is_comparable = earlier.covers(run);
            let counts = run.counts.zip(earlier.counts);
            let ran = counts.map(|(_, then)| then.passed + then.failed);
            let has_fewer = counts
                .zip(ran)
                .is_some_and(|((now, _), ran)| now.passed < ran);
            let skips_more =
                is_comparable && counts.is_some_and(|(now, then)| now.skipped > then.skipped);
            let has_not_grown = counts.is_some_and(|(now, then)| now.passed <= then.passed);
            if is_comparable && is_newest {
                is_newest = false;
                let most = ran.max(before.ran_before.filter(|_| has_not_grown));
                weakened.ran_before =
                    most.filter(|most| run.counts.is_some_and(|now| now.passed < *most));
            }
            let carried = before.lost.iter().filter(|_| has_not_grown);
            for test in earlier.failing.iter().chain(carried).take(MAX_LOST) {
                let is_suspect = (has_fewer && is_comparable) || before.lost.contains(test);
                if weakened.lost.len() < MAX_LOST
                    && !weakened.lost.contains(test)
                    && is_lost(test, is_suspect, run, project)
                {
                    weakened.lost.push(test.clone());
                    weakened.skips_more |= skips_more || before.skips_more;
                }
            }
            if earlier.outcome == Outcome::Passed && is_comparable {
                break;
            }
        }
        (weakened.ran_before.is_some() || !weakened.lost.is_empty()).then_some(weakened)
    }
}

/// Whether a test that once failed is missing from a passing run.
fn is_lost(test: &str, is_suspect: bool, run: &Run, project: &Project) -> bool {
    if run.passing.iter().any(|name| is_test_named(name, test)) {
        return false;
    }
    let function = test
        .split(['[', '/'])
        .rfind(|part| !part.ends_with(']'))
        .unwrap_or(test);
    let function = function.rsplit([':', '.']).next().unwrap_or(function);
    let is_function = function.to_lowercase().starts_with("test")
        && function.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_own = |test: &&TestFile| run.scope.language.is_none_or(|own| own == test.language);
    let files = project.tests().iter().filter(is_own);
    let mut sources = files.filter_map(|file| project.read(&file.path)).peekable();
    is_suspect
        || (is_function && sources.peek().is_some() && sources.all(|it| !it.contains(function)))
}
