//! The result of a task as a whole, from its exit status and from the results of its steps.

use super::examiner::{Examiner, NOTHING_RAN, by_status};
use super::plan::{Role, Step};
use super::run::{Outcome, RanOn, Run, Warnings};
use super::status::Status;
use super::tasks::Task;
use crate::config::CheckKind;
use crate::evidence::runners::{Pattern, has};

/// What make, just, mise and the package managers print when their task failed.
pub(super) static TASK_FAILED: Pattern = Pattern::new(
    r"^g?make(\[\d+\])?: (\*\*\* )?\[.*(Error \d|Killed|Terminated)|^error: Recipe .* failed|^npm (ERR!|error) (code [1-9E]|Lifecycle|Test failed)|ELIFECYCLE|ERR_PNPM_|^error Command failed|^error: .* (exited with code|was terminated)|ERROR +(task|run) failed|^Failed: +\S+#|^ *NX +Running target.* failed|^task: Failed to run|Exited with code [1-9]|^ *[1-9]\d* failing$",
);
/// The line with which a runner of many tasks closes. A failure is announced beside it. Where it counts the
/// tasks that succeeded and all tasks, the two must agree, since an interruption is not announced.
pub(super) static TASK_CLOSINGS: [(&str, Pattern); 3] = [
    (
        "turbo",
        Pattern::new(r"^ *Tasks: +([1-9]\d*) successful, (\d+) total"),
    ),
    ("nx", Pattern::new(r"^ *NX +Successfully ran target")),
    ("mise", Pattern::new(r"^Finished in [0-9.]+(?:µs|ms|s|m)")),
];
/// What they, or a shell, print when there was nothing to run.
static TASK_VOID: Pattern = Pattern::new(
    r"(?i-u)missing script|script not found|no rule to make target|nothing to be done|^make[ -~]* is up to date|does not contain recipe|no justfile|no makefile|no task [ -~]* found|no tests? (yet|specified|found|configured)|command [ -~]{1,40} not found|: (command )?not found$|^make[ -~]*: No such file or directory$|Error 12[67]$|No module named (pytest|mypy|ruff)$|no tests ran|^ *0 passing",
);

/// Programs that get a check ready, and are none.
const CHORES: &str = "rm rimraf mkdir cp mv ln touch chmod git kill pkill";

/// A step that calls a task, with the steps below it and their runs.
pub(super) struct Call<'a> {
    pub examiner: &'a Examiner<'a>,
    pub at: usize,
    pub task: &'a Task,
    /// The steps that may check something, in order. Only runners have runs.
    pub work: Vec<(usize, Option<&'a Run>)>,
}

/// Whether a step inside a task may be, or hide, a check.
pub(super) fn is_work(step: &Step) -> bool {
    match &step.role {
        Role::Runner(..) => true,
        Role::Task(task) => !task.is_open,
        Role::Unknown => !step.around.is_filter && !has(CHORES, step.program()),
        Role::Trivial => false,
    }
}

impl Call<'_> {
    /// Fills in what came of it.
    pub(super) fn conclude(&self, run: &mut Run) {
        let announced = TASK_FAILED.is_in(&self.examiner.printed.text);
        match self.outcome(announced) {
            Ok(outcome) => run.outcome = outcome,
            Err(doubt) => {
                run.doubt = doubt.into();
                run.alarming = self.runs().any(|run| run.alarming)
                    || (announced && self.is_alone() && !self.is_void());
            }
        }
        let step = &self.examiner.plan.steps[self.at];
        let is_heard = self.examiner.printed.sight(step).is_whole() && !step.around.stderr_hidden;
        run.warnings = self
            .runs()
            .map(|run| run.warnings)
            .max()
            .unwrap_or(Warnings::None);
        if self.has_unknown_work() && (!is_heard || self.examiner.has_any_warning()) {
            run.warnings = run.warnings.max(Warnings::Possible);
        }
        let telling = self.runs().filter(|own| own.outcome == run.outcome).last();
        run.lines = telling.map(|own| own.lines.clone()).unwrap_or_default();
        // Known test runners speak for themselves, unless something else in the task went wrong.
        let has_own_failure =
            run.outcome != Outcome::Passed && self.runs().all(|own| own.outcome == Outcome::Passed);
        let may_test =
            self.has_unknown_work() && (has_own_failure || !self.runs().any(Run::runs_tests));
        if !may_test && (!self.work.is_empty() || run.is_conclusive()) {
            run.kinds.retain(|kind| *kind != CheckKind::Test);
        }
    }

    /// The tree that all its work ran on.
    pub(super) fn tree(&self) -> Result<RanOn, String> {
        let mut trees = self.work.iter().map(|(at, _)| self.examiner.tree_of(*at));
        let first = trees
            .next()
            .unwrap_or_else(|| self.examiner.tree_of(self.at))?;
        for tree in trees {
            if tree? != first {
                return Err("the tree changed while it ran".into());
            }
        }
        Ok(first)
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.work.iter().filter_map(|(_, run)| *run)
    }

    fn has_unknown_work(&self) -> bool {
        self.work.iter().any(|(_, run)| run.is_none())
    }

    /// Whether no other task was typed, so that an announced failure is this one's.
    fn is_alone(&self) -> bool {
        let plan = self.examiner.plan;
        let is_typed_task =
            |step: &&Step| step.parent.is_none() && matches!(step.role, Role::Task(_));
        plan.steps[self.at].parent.is_none() && plan.steps.iter().filter(is_typed_task).count() == 1
    }

    fn is_void(&self) -> bool {
        !self.runs().any(Run::is_conclusive) && TASK_VOID.is_in(&self.examiner.printed.text)
    }

    fn outcome(&self, announced: bool) -> Result<Outcome, &'static str> {
        let step = &self.examiner.plan.steps[self.at];
        let has_failed_run = self.runs().any(|run| run.outcome == Outcome::Failed);
        let is_alarming = has_failed_run || self.runs().any(|run| run.alarming);
        match self.examiner.fates[self.at].status {
            _ if self.is_void() => Err(NOTHING_RAN),
            Status::Zero if is_alarming || (announced && self.is_alone()) => {
                Err("it exited with 0, yet its output shows a failure")
            }
            Status::Zero if self.has_succeeded() => Ok(Outcome::Passed),
            Status::Zero => Err("nothing in it was seen to check anything, or it cannot fail"),
            Status::NonZero(code) => {
                by_status(code)?;
                let may_have_failed = |(at, run): &(usize, Option<&Run>)| {
                    let fate = self.examiner.fates[*at];
                    run.is_none() && fate.status != Status::Zero && !fate.skipped
                };
                if has_failed_run || self.work.iter().any(may_have_failed) {
                    return Ok(Outcome::Failed);
                }
                Err("it stopped without checking anything")
            }
            Status::Unknown if step.around.masked => Err("its exit status was masked"),
            Status::Unknown if has_failed_run => Ok(Outcome::Failed),
            Status::Unknown if !is_alarming && !announced && self.was_seen_to_end() => {
                Ok(Outcome::Passed)
            }
            Status::Unknown => Err("neither its exit status nor a closing summary was seen"),
        }
    }

    /// Whether its exit status of 0 rests on a check. Where it always runs runners of its own kind, a
    /// command that only prepares for them will not do.
    fn has_succeeded(&self) -> bool {
        let is_its_job = |(at, run): &&(usize, Option<&Run>)| {
            !self.examiner.plan.steps[*at].around.is_conditional
                && run
                    .is_some_and(|run| run.kinds.iter().any(|kind| self.task.kinds.contains(kind)))
        };
        let mut own = self.work.iter().filter(is_its_job).peekable();
        let can_fail_later = self
            .work
            .last()
            .is_some_and(|last| last.1.is_none() && self.succeeded(last));
        match own.peek() {
            Some(_) => can_fail_later || own.any(|work| self.succeeded(work)),
            None => self.work.iter().any(|work| self.succeeded(work)),
        }
    }

    /// Whether a piece of its work is known to have gone well.
    fn succeeded(&self, (at, run): &(usize, Option<&Run>)) -> bool {
        let fate = self.examiner.fates[*at];
        let tests = self.task.kinds.contains(&CheckKind::Test);
        let step = &self.examiner.plan.steps[*at];
        let is_inert = matches!(&step.role, Role::Runner(_, it) if it.is_inert);
        match run {
            _ if fate.cached => !tests && !is_inert,
            Some(run) => run.outcome == Outcome::Passed,
            // Whether it ran is not known, but its failure would have ended the task.
            None if step.around.bails_out || step.program() == "exit" => true,
            None => fate.status == Status::Zero && !self.ran_inferred(*at),
        }
    }

    /// Whether each piece of its work was seen to pass.
    fn was_seen_to_end(&self) -> bool {
        let step = &self.examiner.plan.steps[self.at];
        let has_passed = |work @ (at, run): &(usize, Option<&Run>)| match run {
            _ if self.examiner.fates[*at].cached => self.succeeded(work),
            Some(run) => run.outcome == Outcome::Passed,
            None => self.examiner.fates[*at].status == Status::Zero || self.ran_inferred(*at),
        };
        self.runs().next().is_some()
            && self.work.iter().all(has_passed)
            && !(step.around.has_timeout && self.has_unknown_work())
    }

    fn ran_inferred(&self, wrapper: usize) -> bool {
        let steps = &self.examiner.plan.steps;
        self.work
            .iter()
            .any(|(at, _)| steps[*at].is_inferred && steps[*at].parent == Some(wrapper))
    }
}
