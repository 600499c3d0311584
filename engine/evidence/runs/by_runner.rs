//! The result of a known runner: its own exit status, or else its own summary. They must not
//! disagree.

use super::arguments::Arguments;
use super::examiner::{Examiner, NOTHING_RAN, by_status};
use super::printed::{Blame, Share, echoed};
use super::reach::defines_test;
use super::run::{Outcome, Run, Warnings};
use super::status::Status;
use crate::config::CheckKind;
use crate::evidence::runners::{Pattern, Runner};
use crate::text::some_of;

/// A warning from a tool that has no row, such as a C compiler under make.
pub(super) static ANY_WARNING: Pattern =
    Pattern::new(r#"(?i-u)warning(:|\]|")|\bwarn\b|\b[1-9]\d* warning"#);
/// A failure in a tool that has no row.
static ANY_TROUBLE: Pattern = Pattern::new(
    r"(?i-u)\b[1-9]\d* (\w+ )?(fail|error)|\b(error|fatal):|\bfailed[.!]?$|^traceback |: \*\*\* |(?-i:\bFAIL)",
);

const NO_SUMMARY: &str = "its closing summary was not seen";

/// One step that is a runner, with all that is known of it.
pub(super) struct Check<'a> {
    pub examiner: &'a Examiner<'a>,
    pub at: usize,
    pub runner: &'static Runner,
    pub arguments: &'a Arguments,
    pub share: &'a Share<'a>,
}

impl Check<'_> {
    /// Fills in what came of it.
    pub(super) fn conclude(&self, run: &mut Run) {
        let examiner = self.examiner;
        let blame = self.share.blame(self.at, &examiner.signs, &examiner.fates);
        if !examiner.printed.may_be_forged {
            self.note_tests(run, blame);
        }
        run.warnings = self.warnings();
        match self
            .outcome(blame)
            .and_then(|it| self.with_tests_seen(run, it))
        {
            Ok(outcome) => run.outcome = outcome,
            Err(doubt) => {
                run.doubt = doubt.into();
                run.alarming = blame != Blame::None && !self.share.report.void;
            }
        }
        self.note_lines(run, blame);
    }

    fn outcome(&self, blame: Blame) -> Result<Outcome, &'static str> {
        let step = &self.examiner.plan.steps[self.at];
        let Share { report, sight, .. } = self.share;
        let is_void = report.void && (self.share.same_closing == 1 || report.closings.is_empty());
        match self.examiner.fates[self.at].status {
            _ if is_void => Err(NOTHING_RAN),
            Status::Zero if self.arguments.rewrites => Ok(Outcome::Passed),
            Status::Zero if self.runner.output.always_succeeds => match blame {
                Blame::Own => Ok(Outcome::Failed),
                Blame::None if sight.is_whole() => Ok(Outcome::Passed),
                _ => Err("it exits with 0 whatever it finds, and its output was not seen"),
            },
            Status::Zero if blame == Blame::None => Ok(Outcome::Passed),
            Status::Zero => Err("it exited with 0, yet its output shows a failure"),
            Status::NonZero(code) => {
                by_status(code)?;
                let is_hidden = sight.lost_end || step.around.stderr_hidden;
                let is_refusal = self.runner.refusals.contains(&code);
                if blame == Blame::Own || (is_hidden && !is_refusal) {
                    return Ok(Outcome::Failed);
                }
                Err("it stopped without checking anything")
            }
            Status::Unknown if step.around.masked => Err("its exit status was masked"),
            Status::Unknown if self.examiner.printed.may_be_forged || step.around.stdout_hidden => {
                Err("its output cannot be told from that of the other commands")
            }
            Status::Unknown => match blame {
                Blame::Own => Ok(Outcome::Failed),
                Blame::Unclear => Err("the failure may be another command's"),
                Blame::None if self.summary_is_enough() || self.was_silent() => Ok(Outcome::Passed),
                Blame::None => Err(NO_SUMMARY),
            },
        }
    }

    /// Whether its closing summary is there, and any failure would have been seen beside it.
    fn summary_is_enough(&self) -> bool {
        let step = &self.examiner.plan.steps[self.at];
        let Share { report, sight, .. } = self.share;
        let output = &self.runner.output;
        let printed = self.examiner.printed;
        // A run in parts that was killed between two of them looks finished.
        let sees_parts_begin = !output.begins.is_empty() && !sight.is_grepped();
        let may_be_cut_off = step.around.has_timeout && output.in_parts && !sees_parts_begin;
        // An unknown wrapper may have gone on to something else.
        let after = &printed.text[report.closings.last().map_or(0, |at| *at)..];
        let has_sequel = step.is_inferred
            && (sight.is_grepped()
                || ANY_TROUBLE.is_in(after.split_once('\n').unwrap_or_default().1));
        self.share.is_closed()
            && !(sight.lost_end || step.around.stderr_hidden || report.unfinished)
            && !(may_be_cut_off || has_sequel)
            && !(sight.lost_start && printed.line_count() < output.last_lines)
            && output.alarms.iter().all(|alarm| sight.would_show(alarm))
    }

    /// Whether a runner that says nothing when all is well was heard to say nothing.
    fn was_silent(&self) -> bool {
        let Examiner { plan, printed, .. } = self.examiner;
        let around = &plan.steps[self.at].around;
        if !self.runner.output.silent || !self.examiner.fates[self.at].started {
            return false;
        }
        let echoes: Vec<_> = plan.steps.iter().filter_map(echoed).collect();
        let is_banner = |line: &str| {
            line.is_empty() || line.starts_with(['>', '$']) || echoes.iter().any(|it| it == line)
        };
        self.share.sight.is_whole()
            && !(around.has_timeout || around.stderr_hidden)
            && self.examiner.exit_code == Some(0)
            && printed.text.lines().all(is_banner)
    }

    /// A pass that ran no test is none, and a failing test says nothing against a build.
    fn with_tests_seen(&self, run: &mut Run, outcome: Outcome) -> Result<Outcome, &'static str> {
        if !run.runs_tests() {
            return Ok(outcome);
        }
        let Share { report, sight, .. } = self.share;
        if outcome == Outcome::Failed {
            let is_of_coverage = |at: &usize| {
                self.examiner
                    .printed
                    .line_at(*at)
                    .to_lowercase()
                    .contains("coverage")
            };
            let failures = &report.failures;
            if run.counts.is_some_and(|it| it.failed == 0)
                && !failures.is_empty()
                && failures.iter().all(is_of_coverage)
            {
                return Err("no test failed, but too little of the code was covered");
            }
            if !run.failing.is_empty() {
                run.kinds = vec![CheckKind::Test];
            }
            return Ok(outcome);
        }
        let none_passed = run.counts.is_some_and(|counts| counts.passed == 0);
        let output = &self.runner.output;
        let was_seen = !self.examiner.printed.may_be_forged
            && (run.counts.is_some()
                || report.sum.is_some_and(|sum| sum.passed > 0)
                || !report.groups.is_empty()
                || !report.passing.is_empty()
                // The last part of a long run often has no tests of its own.
                || (output.in_parts && sight.lost_start && !report.tallies.is_empty() && self.has_tests(run)));
        if run.kinds.len() > 1 && (none_passed || !was_seen) {
            run.kinds.retain(|kind| *kind != CheckKind::Test);
        } else if none_passed {
            return Err(NOTHING_RAN);
        } else {
            run.unseen = !was_seen;
        }
        Ok(outcome)
    }

    fn has_tests(&self, run: &Run) -> bool {
        let tests = self.examiner.surveyor.project.tests();
        !run.scope.narrowed
            && tests
                .iter()
                .any(|it| Some(it.language) == self.runner.language)
    }

    fn note_tests(&self, run: &mut Run, blame: Blame) {
        let report = self.share.report;
        run.counts = self.share.counts(self.runner);
        // A forgotten `.only`, or a missing service, skips most of a suite.
        run.scope.narrowed |= run.counts.is_some_and(|counts| {
            counts.filtered > 0 || counts.skipped > counts.passed + counts.failed
        });
        if blame != Blame::None {
            run.failing.clone_from(&report.failing);
        }
        // The steps of one typed command are one run to whoever typed it.
        let is_task = self.examiner.plan.steps[self.at].parent.is_some();
        if self.share.same_closing > 1 && !(is_task && self.share.is_first()) {
            return;
        }
        run.passing.clone_from(&report.passing);
        run.groups.clone_from(&report.groups);
        let tallies = report.tallies.iter().map(|tally| tally.passed);
        let names = report.passing.len() as u64;
        let all = report.sum.filter(|_| is_task).map(|sum| sum.passed);
        let is_listed = self.share.sight.is_whole() && self.runner.output.in_parts;
        for count in tallies.chain(all).chain(is_listed.then_some(names)) {
            let is_new =
                !run.subtotals.contains(&count) && run.counts.is_none_or(|it| it.passed != count);
            if count > 1 && is_new && run.subtotals.len() < 64 {
                run.subtotals.push(count);
            }
        }
        run.passing.extend(self.test_singled_out(run));
    }

    /// The one test that a quiet run passed. A filter matches parts of names too, so it counts only
    /// if a test is defined with exactly that name.
    fn test_singled_out(&self, run: &Run) -> Option<String> {
        let counts = run.counts?;
        let Arguments {
            filters,
            paths,
            exclusions,
            ..
        } = self.arguments;
        if (counts.passed, counts.failed, counts.skipped) != (1, 0, 0)
            || !run.passing.is_empty()
            || !exclusions.is_empty()
        {
            return None;
        }
        let chosen = match (&filters[..], &paths[..]) {
            ([filter], [path]) if !filter.starts_with('-') => {
                return Some(format!("{path}::{filter}"));
            }
            ([filter], _) => filter.rsplit(' ').next()?,
            ([], [dotted]) => dotted,
            _ => return None,
        };
        let name = chosen.rsplit([':', '.']).next()?;
        let project = self.examiner.surveyor.project;
        defines_test(project, self.runner.language, name).then(|| chosen.into())
    }

    fn warnings(&self) -> Warnings {
        let Share { report, sight, .. } = self.share;
        let output = &self.runner.output;
        let around = &self.examiner.plan.steps[self.at].around;
        let shows_total = output.totals_warnings
            && !(sight.lost_end || sight.is_grepped())
            && !report.closings.is_empty();
        let is_heard = (sight.is_whole() || shows_total) && !around.stderr_hidden;
        if self.arguments.denies_warnings && !self.arguments.mutes_warnings {
            Warnings::None
        } else if report.warned && self.share.same_closing == 1 {
            Warnings::Seen
        } else if report.warned
            || self.arguments.mutes_warnings
            || (!is_heard && !output.warning.is_empty())
        {
            Warnings::Hidden
        } else if !is_heard || (output.warning.is_empty() && self.examiner.has_any_warning()) {
            Warnings::Possible
        } else {
            Warnings::None
        }
    }

    fn note_lines(&self, run: &mut Run, blame: Blame) {
        let report = self.share.report;
        let printed = self.examiner.printed;
        if run.outcome == Outcome::Passed {
            let closing = report
                .closings
                .last()
                .filter(|_| self.share.same_closing == 1);
            run.lines.extend(match run.counts {
                Some(counts) => Some(format!("{} passed", counts.passed)),
                None => closing.map(|at| printed.line_at(*at)),
            });
        } else if blame != Blame::None {
            if !run.failing.is_empty() {
                run.lines
                    .push(format!("failing: {}", some_of(&run.failing, 5)));
            }
            let failures = report.failures.iter().take(3);
            run.lines.extend(failures.map(|at| printed.line_at(*at)));
        }
    }
}
