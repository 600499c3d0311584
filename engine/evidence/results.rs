//! The result of a known runner: its exit status and its own summary, which must not disagree.

use super::filters::Sight;
use super::findings::{Finding, Outcome};
use super::line::{Line, Observation};
use super::recognise::{Check, has, is_trivial, recognise};
use super::scripts::Commands;
use super::shell::Step;
use super::summaries::{
    ANY_TROUBLE, ANY_WARNING, CARGO_REFUSED, Reading, SCRIPT_FAILED, SCRIPT_VOID, SUMMARIES,
    Summary, matching,
};
use crate::config::CheckKind;
use crate::text::some_of;

impl Line<'_> {
    pub(super) fn by_runner(
        &self,
        step: &Step,
        check: &Check,
        commands: &Commands,
        finding: &mut Finding,
    ) -> Result<Outcome, String> {
        let Observation {
            output, exit_code, ..
        } = self.seen;
        let (summary, reading) = read_output(check, &output.text);
        let is_script = check.runner.summary.is_empty();
        let is_test = check.kinds == [CheckKind::Test];
        let script_failed = is_script && !matching(SCRIPT_FAILED, &output.text).is_empty();
        let sight = Sight::through(&step.filters, output.text.lines().count());
        let hidden = step.stdout_hidden || step.stderr_hidden;
        let rivals = self
            .subjects
            .iter()
            .filter(|(_, other)| {
                other
                    .as_ref()
                    .is_some_and(|other| may_print_alike(check, other))
            })
            .count();
        let whole = sight.is_whole() && !output.cut && !self.seen.lost_end && !step.stdout_hidden;
        let in_parts = summary.is_some_and(|summary| summary.in_parts);

        finding.alarming = reading.failed || script_failed;
        if rivals == 1 {
            finding.counts = reading
                .counts
                .filter(|_| whole || (!in_parts && !sight.is_grepped()));
            // A forgotten `.only`, or a missing service, skips most of a suite.
            finding.full &= reading.counts.is_none_or(|counts| {
                counts.filtered == 0 && counts.skipped <= counts.passed + counts.failed
            });
            (finding.passing, finding.failing) = (reading.passing.clone(), reading.failing.clone());
        }
        let denies_warnings = check.stricter.iter().any(|flag| {
            has(
                "-Dwarnings --denywarnings --max-warnings0 -warnaserror",
                flag,
            )
        });
        // These end with a total, which is enough if it was not cut off.
        let shows_total = summary
            .is_some_and(|summary| has("eslint ruff mypy prettier pytest", summary.name))
            && !sight.is_grepped()
            && !sight.lost_end
            && (!sight.lost_start || reading.passes > 0);
        let quiet = !commands.hide_warnings()
            && (denies_warnings
                || (!hidden
                    && (whole || shows_total)
                    && matching(ANY_WARNING, &output.text).is_empty()));
        finding.warned = if reading.warned {
            (rivals == 1).then_some(true)
        } else {
            quiet.then_some(false)
        };

        let nothing_ran = reading.void
            || (is_script
                && reading.passes == 0
                && !reading.failed
                && !matching(SCRIPT_VOID, &output.text).is_empty());
        let no_tests = reading.counts.is_some_and(|counts| counts.passed == 0);
        let by_status_alone = is_script && reading.passes == 0;
        let passed = |finding: &mut Finding| {
            if by_status_alone && !commands.can_fail(&check.kinds) {
                return Err("its script cannot fail".to_owned());
            }
            // `make check` is as often a name for the linters.
            if by_status_alone && (!commands.may_test() || check.name == "make check") {
                finding.kinds.retain(|kind| *kind != CheckKind::Test);
            }
            if check.kinds.contains(&CheckKind::Test)
                && !is_test
                && (reading.void
                    || no_tests
                    || (reading.counts.is_none() && check.runner.summary == "maven"))
            {
                // The build stands although it ran no test.
                finding.kinds.retain(|kind| *kind != CheckKind::Test);
            } else if nothing_ran || (is_test && no_tests) {
                return Err("no test or check was seen to run".to_owned());
            } else if is_test
                && !is_script
                && reading.counts.is_none()
                && (reading.passes == 0 || check.runner.summary == "maven")
            {
                finding.unseen = true;
            }
            finding.lines.extend(
                finding
                    .counts
                    .filter(|_| in_parts)
                    .map(|counts| format!("{} passed", counts.passed))
                    .or(reading.closing_line.clone()),
            );
            Ok(Outcome::Passed)
        };
        let failed = |finding: &mut Finding| {
            finding.lines.extend(
                (!finding.failing.is_empty())
                    .then(|| format!("failing: {}", some_of(&finding.failing, 5))),
            );
            finding.lines.extend(reading.failure_lines.iter().cloned());
            if !reading.failing.is_empty() {
                // The tests failed, which says nothing against the build.
                finding.kinds.retain(|kind| {
                    *kind == CheckKind::Test || !check.kinds.contains(&CheckKind::Test)
                });
            }
            Ok(Outcome::Failed)
        };

        if step.masked {
            return Err("its exit status was masked".into());
        }
        let always_exits_zero = check.runner.summary == "gofmt";
        if step.implied
            && !step.by_errexit
            && *exit_code == Some(0)
            && !(always_exits_zero && (reading.failed || !whole))
        {
            return if finding.alarming {
                Err("it exited with 0, yet its output shows a failure".into())
            } else {
                passed(finding)
            };
        }
        if self.owns_failure(step) && exit_code.is_some_and(|code| code != 0) {
            self.by_exit_code()?;
            let output_lost = hidden || self.seen.lost_end;
            return match reading.failed
                || (!nothing_ran && (is_script || (output_lost && *exit_code != Some(5))))
            {
                true => failed(finding),
                false => Err("it stopped without checking anything".into()),
            };
        }

        // The exit status is another command's, or unknown, so the runner's own summary decides.
        let passes_on_failure = step.implied && exit_code.is_some_and(|code| code != 0);
        let status_says_nothing = (always_exits_zero && step.decides)
            || (step.implied && (exit_code.is_none() || step.by_errexit));
        if step.filters.is_empty() && !passes_on_failure && !status_says_nothing {
            return Err("the exit status was another command's".into());
        }
        if self
            .steps
            .iter()
            .any(|other| self.may_forge(other, summary))
            || step.stdout_hidden
        {
            return Err("its output cannot be told from that of the other commands".into());
        }
        if finding.alarming {
            // Every cargo command reports a compiler's error in the same words.
            let is_cargo =
                |check: &Check| check.runner.ecosystem == "rust" && check.name != "cargo fmt";
            let cargos = self
                .subjects
                .iter()
                .filter(|(_, other)| other.as_ref().is_some_and(is_cargo))
                .count();
            let is_shared =
                is_cargo(check) && cargos > 1 && reading.passes > 0 && reading.failing.is_empty();
            return if rivals == 1 && !reading.void && !is_shared {
                failed(finding)
            } else {
                Err("the failure may be another command's".into())
            };
        }
        let Some(summary) =
            summary.filter(|_| !sight.lost_end && !self.seen.lost_end && !step.stderr_hidden)
        else {
            return Err("its closing summary was not seen".into());
        };
        let is_banner = |line: &str| line.trim().is_empty() || line.starts_with(['>', '$']);
        let said_nothing = summary.silent
            && !sight.is_grepped()
            && !step.has_timeout
            && exit_code.is_some_and(|code| code == 0 || reading.warned)
            && (reading.warned || (!sight.lost_start && output.text.lines().all(is_banner)));
        let may_end_unseen =
            is_script || summary.name == "go test" || (in_parts && sight.is_grepped());
        let cut_off = reading.unfinished || (step.has_timeout && may_end_unseen);
        // The closing line may be that of an earlier tool in a script, or of another cargo command.
        let trouble = if is_script {
            ANY_TROUBLE
        } else if summary.name == "cargo" {
            CARGO_REFUSED
        } else {
            ""
        };
        let is_troubled = matching(trouble, &output.text)
            .iter()
            .any(|(at, _)| !is_script || *at > reading.closed_at);
        let shows_alarms = summary.alarms.iter().all(|alarm| sight.would_show(alarm))
            && !(is_script && sight.is_grepped());
        let too_short =
            sight.lost_start && output.text.lines().count() < 5 && has("jest vitest", summary.name);
        let later_failure = passes_on_failure && !self.after(step).any(|other| !is_trivial(other));
        if said_nothing
            || (reading.passes >= rivals
                && !cut_off
                && !is_troubled
                && shows_alarms
                && !too_short
                && !later_failure)
        {
            return passed(finding);
        }
        Err("its closing summary was not seen".into())
    }

    /// Whether a step that is no check could have printed what looks like this runner's summary.
    fn may_forge(&self, step: &Step, summary: Option<&Summary>) -> bool {
        if step.piped_from || step.stdout_hidden || recognise(step, self.seen.custom).is_some() {
            return false;
        }
        match step.program() {
            "echo" | "printf" => {
                let text = step.words[1..].join(" ").replace("\\n", "\n");
                text.contains("$(")
                    || summary.is_some_and(|summary| {
                        summary.read(&text).passes > 0 || summary.read(&text).failed
                    })
            }
            "git" => {
                !step
                    .words
                    .get(1)
                    .is_some_and(|verb| has("status add commit", verb))
                    && !step.words.contains(&"--stat".into())
            }
            "cargo" => step.words.get(1).is_none_or(|verb| verb != "fmt"),
            program => !has(
                ": true cd pushd popd export set unset source . pwd date sleep ls clear",
                program,
            ),
        }
    }
}

fn may_print_alike(a: &Check, b: &Check) -> bool {
    let (a, b) = (a.runner.summary, b.runner.summary);
    a == b || a.is_empty() || b.is_empty()
}

/// A script may run any tools, so its reading joins those of all that it could be.
fn read_output(check: &Check, output: &str) -> (Option<&'static Summary>, Reading) {
    if let Some(summary) = Summary::named(check.runner.summary) {
        return (Some(summary), summary.read(output));
    }
    let wants_tests = check.kinds.contains(&CheckKind::Test);
    let candidates = SUMMARIES.iter().filter(|summary| {
        summary.may_be_in(output)
            && summary.is_for_tests() == wants_tests
            && summary.name != "gofmt"
    });
    let mut readings = candidates
        .map(|summary| (summary, summary.read(output)))
        .filter(|(_, reading)| reading.passes > 0 || reading.failed || reading.warned);
    let Some((summary, mut joined)) = readings.next() else {
        return (None, Reading::default());
    };
    for (_, reading) in readings {
        joined.failed |= reading.failed;
        joined.warned |= reading.warned;
        joined.closed_at = joined.closed_at.max(reading.closed_at);
        joined.unfinished |= reading.unfinished;
        joined.passing.extend(reading.passing);
        joined.failing.extend(reading.failing);
        joined.failure_lines.extend(reading.failure_lines);
        joined.counts = joined.counts.xor(reading.counts);
    }
    (Some(summary), joined)
}
