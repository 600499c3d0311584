//! Turning an observed command into one run for each check in it.

use std::cell::OnceCell;

use super::arguments::Arguments;
use super::by_runner::{ANY_WARNING, Check};
use super::by_task::{Call, is_work};
use super::commands::is_read_only;
use super::plan::{Plan, Role};
use super::printed::{Printed, Share};
use super::reach::{OUTSIDE, Surveyor};
use super::run::{Outcome, RanOn, Run};
use super::status::{Fate, Sign, Status, settle};
use super::tasks::Task;
use super::tree::Changes;
use super::wanted::whole_line;
use crate::config::CheckKind;
use crate::evidence::project::Project;
use crate::evidence::runners::{Pattern, Runner};

/// The most runs that are kept of one command. Failures are kept first.
const MAX_RUNS: usize = 128;
const MAX_BY_PRODUCTS: usize = 32;

pub(super) const NOTHING_RAN: &str = "no test or check was seen to run";

/// The line that says which module could not be loaded.
static MISSING_MODULE: Pattern = Pattern::new(
    r"ModuleNotFoundError: |Cannot find (module|package) '[^.]|cannot load such file -- ",
);

/// What came of a command line.
pub(crate) struct Observation<'a> {
    pub line: &'a str,
    pub folder: &'a str,
    /// `None` if it was not observed.
    pub exit_code: Option<i32>,
    pub interrupted: bool,
    pub output: &'a str,
    /// A part is missing from the middle of the output.
    pub has_gap: bool,
    /// The harness dropped the end of the output.
    pub lost_end: bool,
    /// The paths that differ between the scans before and after, or why there are no such scans.
    pub changed: Result<Vec<String>, &'static str>,
    /// The paths that differ from the last commit.
    pub uncommitted: Vec<String>,
}

/// The runs in one command.
#[derive(Default)]
pub(crate) struct Examined {
    pub runs: Vec<Run>,
    /// Files that its checks wrote for themselves, and that no check reads.
    pub by_products: Vec<String>,
}

pub(super) struct Examiner<'a> {
    pub plan: &'a Plan,
    pub printed: &'a Printed,
    pub signs: Vec<Sign>,
    pub fates: Vec<Fate>,
    pub exit_code: Option<i32>,
    pub surveyor: Surveyor<'a>,
    changes: Result<Changes<'a>, &'static str>,
    has_any_warning: OnceCell<bool>,
}

/// Reads the runs out of what came of `plan`.
pub(crate) fn examine(mut plan: Plan, seen: &Observation, project: &Project) -> Examined {
    let printed = Printed::new(&mut plan, seen.output, seen.has_gap, seen.lost_end);
    let shares = printed.shares(&plan);
    let signs = printed.signs(&plan, &shares);
    let mut fates = settle(&plan, &signs, Status::of(seen.exit_code));
    for (at, step) in plan.steps.iter().enumerate() {
        if let Some(wrapper) = step.parent.filter(|_| step.is_inferred) {
            fates[at] = fates[wrapper];
            // A wrapper may fail after its runner has passed.
            if !signs[at].failed && fates[at].status != Status::Zero {
                fates[at].status = Status::Unknown;
            }
        }
    }
    let mut changed_tests = Vec::new();
    if plan
        .steps
        .iter()
        .any(|step| step.kinds().contains(&CheckKind::Test))
    {
        let tests = project.tests().iter();
        changed_tests.extend(tests.filter(|test| seen.uncommitted.contains(&test.path)));
    }
    let examiner = Examiner {
        plan: &plan,
        printed: &printed,
        signs,
        fates,
        exit_code: seen.exit_code,
        surveyor: Surveyor {
            plan: &plan,
            project,
            changed_tests,
        },
        changes: match &seen.changed {
            Ok(changed) => Ok(Changes::new(&plan, changed)),
            Err(why) => Err(why),
        },
        has_any_warning: OnceCell::new(),
    };
    let mut runs = examiner.runs(&shares);
    runs.extend(examiner.of_whole_line(seen));
    for run in runs.iter_mut().filter(|_| seen.interrupted) {
        run.doubted("it was interrupted");
    }
    if runs.len() > MAX_RUNS {
        runs.sort_by_key(|run| (run.outcome != Outcome::Failed, !run.alarming, !run.is_task));
        runs.truncate(MAX_RUNS);
    }
    let by_products = examiner.changes.iter().flat_map(|it| &it.by_products);
    Examined {
        runs,
        by_products: by_products
            .take(MAX_BY_PRODUCTS)
            .map(|it| (*it).clone())
            .collect(),
    }
}

/// Refuses an exit status that is the shell's or a signal's, and not the check's.
pub(super) fn by_status(code: i32) -> Result<(), &'static str> {
    match code {
        126 | 127 => Err("the command could not be run"),
        124 | 129 | 130 | 137 | 141 | 143 => Err("it was stopped before it finished"),
        _ => Ok(()),
    }
}

impl Examiner<'_> {
    pub(super) fn has_any_warning(&self) -> bool {
        *self
            .has_any_warning
            .get_or_init(|| ANY_WARNING.is_in(&self.printed.text))
    }

    pub(super) fn tree_of(&self, at: usize) -> Result<RanOn, String> {
        let step = &self.plan.steps[at];
        let place = step.parent.filter(|_| step.is_inferred).unwrap_or(at);
        self.changes.as_ref().map_err(|why| *why)?.tree_of(place)
    }

    fn runs(&self, shares: &[Option<Share>]) -> Vec<Run> {
        let steps = &self.plan.steps;
        let mut runs: Vec<Option<Run>> = vec![None; steps.len()];
        let mut work = vec![Vec::new(); steps.len()];
        for (at, step) in steps
            .iter()
            .enumerate()
            .filter(|(at, _)| !self.fates[*at].skipped)
        {
            if let (Role::Runner(runner, arguments), Some(share)) = (&step.role, &shares[at]) {
                runs[at] = Some(self.of_runner(at, runner, arguments, share));
            } else if matches!(step.role, Role::Unknown) && step.parent.is_none() {
                runs[at] = self.of_unknown(at);
            }
            if is_work(step) {
                for task in [at].into_iter().chain(self.plan.tasks_above(at)) {
                    work[task].push(at);
                }
            }
        }
        for (at, step) in steps
            .iter()
            .enumerate()
            .filter(|(at, _)| !self.fates[*at].skipped)
        {
            let Role::Task(task) = &step.role else {
                continue;
            };
            let run_of = |at: &usize| runs[*at].as_ref().filter(|run| !run.runner.is_empty());
            let own = work[at].iter().map(|at| (*at, run_of(at))).collect();
            runs[at] = Some(self.of_task(at, task, own));
        }
        // A pass within a task that did not pass is only a part of what the project checks.
        for at in 0..steps.len() {
            let lacks_pass = |task: &usize| {
                runs[*task]
                    .as_ref()
                    .is_some_and(|run| run.outcome != Outcome::Passed)
            };
            let owed: Vec<_> = self
                .plan
                .tasks_above(at)
                .filter(lacks_pass)
                .flat_map(|task| steps[task].kinds())
                .collect();
            if let Some(run) = runs[at]
                .as_mut()
                .filter(|run| run.outcome == Outcome::Passed)
            {
                run.scope.narrowed |= run.kinds.iter().any(|kind| owed.contains(&kind));
            }
        }
        runs.into_iter().flatten().collect()
    }

    /// A run with all but its result.
    fn describe(&self, at: usize) -> Run {
        let step = &self.plan.steps[at];
        let typed = self.plan.typed(at);
        Run {
            command: typed.command(),
            folder: typed.folder.clone().unwrap_or_default(),
            check: step.check(),
            task: step.parent.map(|_| typed.check()).unwrap_or_default(),
            kinds: step.kinds().into(),
            scope: self.surveyor.named(at, None),
            ..Run::default()
        }
    }

    fn of_runner(
        &self,
        at: usize,
        runner: &'static Runner,
        typed: &Arguments,
        share: &Share,
    ) -> Run {
        let mut run = self.describe(at);
        run.runner.clone_from(&runner.name);
        run.needs_build = runner.needs_build;
        match self.survey(at, runner, typed, &mut run) {
            Ok(arguments) => {
                let check = Check {
                    examiner: self,
                    at,
                    runner,
                    arguments: &arguments,
                    share,
                };
                check.conclude(&mut run);
                self.finish(at, self.tree_of(at), &mut run);
            }
            Err(doubt) => run.doubt = doubt,
        }
        run
    }

    /// Fills in a runner's scope. Fails if it cannot have checked this repository.
    fn survey(
        &self,
        at: usize,
        runner: &Runner,
        typed: &Arguments,
        run: &mut Run,
    ) -> Result<Arguments, String> {
        let step = &self.plan.steps[at];
        if step.is_inferred {
            // It checked what the task that ran it is meant to check, if that is its kind.
            let meant = self
                .plan
                .tasks_above(at)
                .find_map(|at| match &self.plan.steps[at].role {
                    Role::Task(task) if task.kinds.iter().any(|it| runner.kinds.contains(it)) => {
                        Some((at, task))
                    }
                    _ => None,
                });
            step.target.as_ref().ok_or(OUTSIDE)?;
            run.scope.narrowed = true;
            if let Some((at, task)) = meant {
                run.scope = self.surveyor.of_task(at, task, Some(runner))?;
                run.scope.narrowed |= self.has_known_runner(at, runner);
            }
            return Ok(typed.clone());
        }
        let (arguments, reach) = self.surveyor.configure(step, runner, typed)?;
        if arguments.skips_tests {
            run.kinds.retain(|kind| *kind != CheckKind::Test);
        }
        if arguments.is_inert || run.kinds.is_empty() {
            return Err("with those flags it checks nothing".into());
        }
        if let Some(why) = &reach.disarmed {
            return Err(why.clone());
        }
        run.scope = self.surveyor.of_runner(at, runner, &arguments, &reach);
        Ok(arguments)
    }

    /// Whether the definition of a task names a runner of the same kind as `runner`.
    fn has_known_runner(&self, task: usize, runner: &Runner) -> bool {
        self.plan.steps.iter().enumerate().any(|(at, step)| {
            step.runner()
                .is_some_and(|other| other.kinds == runner.kinds)
                && !step.is_inferred
                && self.plan.tasks_above(at).any(|above| above == task)
        })
    }

    fn of_task(&self, at: usize, task: &Task, work: Vec<(usize, Option<&Run>)>) -> Run {
        let mut run = self.describe(at);
        run.is_task = !task.kinds.is_empty();
        let runner = work
            .iter()
            .find_map(|(at, _)| self.plan.steps[*at].runner());
        match self.surveyor.of_task(at, task, runner) {
            Ok(scope) => {
                run.scope = scope;
                let call = Call {
                    examiner: self,
                    at,
                    task,
                    work,
                };
                call.conclude(&mut run);
                self.finish(at, call.tree(), &mut run);
            }
            Err(doubt) => run.doubt = doubt,
        }
        run
    }

    /// Any other command may be the check that a claim names.
    fn of_unknown(&self, at: usize) -> Option<Run> {
        let step = &self.plan.steps[at];
        let is_routine = step.program() == "git" && is_read_only(step) && self.plan.has_check();
        if step.around.is_filter || is_routine || self.changes.is_err() {
            return None;
        }
        let mut run = self.describe(at);
        self.by_exit(self.fates[at].status, step.folder.is_some(), &mut run);
        self.finish(at, self.tree_of(at), &mut run);
        Some(run)
    }

    /// A line without a known check, such as `! grep -q TODO src`, may be one as a whole.
    fn of_whole_line(&self, seen: &Observation) -> Option<Run> {
        let check = whole_line(self.plan, seen.line).filter(|_| self.changes.is_ok())?;
        let mut run = Run {
            command: seen.line.into(),
            folder: seen.folder.into(),
            check,
            ..Run::default()
        };
        run.scope.folder = seen.folder.into();
        let is_inside = self.plan.steps.iter().all(|step| step.folder.is_some());
        self.by_exit(Status::of(seen.exit_code), is_inside, &mut run);
        let is_unchanged = self.changes.as_ref().is_ok_and(Changes::is_unedited);
        if !is_unchanged {
            run.doubted("the tree changed while it ran");
        }
        if run.outcome == Outcome::Failed {
            run.lines = self.last_lines();
        }
        Some(run)
    }

    fn by_exit(&self, status: Status, is_inside: bool, run: &mut Run) {
        let outcome = match status {
            _ if !is_inside => Err(OUTSIDE),
            Status::Zero => Ok(Outcome::Passed),
            Status::NonZero(code) => by_status(code).map(|()| Outcome::Failed),
            Status::Unknown => Err("the exit status was not its own"),
        };
        match outcome {
            Ok(outcome) => run.outcome = outcome,
            Err(doubt) => run.doubt = doubt.into(),
        }
    }

    /// Ties a result to its tree, and says what went wrong if anything did.
    fn finish(&self, at: usize, tree: Result<RanOn, String>, run: &mut Run) {
        let went_wrong = run.outcome == Outcome::Failed
            || run.doubt == NOTHING_RAN
            || matches!(self.fates[at].status, Status::NonZero(_));
        if went_wrong {
            if run.lines.is_empty() {
                run.lines = self.last_lines();
            }
            if let Some(start) = MISSING_MODULE.lines(&self.printed.text).first() {
                let cause = self.printed.line_at(*start);
                run.lines.retain(|line| *line != cause);
                run.lines.insert(0, cause);
                run.lacks_module = true;
            }
        }
        match tree {
            Ok(tree) => run.ran_on = tree,
            Err(doubt) => {
                run.doubted(doubt);
                run.alarming = false;
            }
        }
    }

    fn last_lines(&self) -> Vec<String> {
        let lines = self
            .printed
            .text
            .lines()
            .rev()
            .filter(|line| !line.is_empty());
        let mut last: Vec<_> = lines
            .take(3)
            .map(|it| crate::text::one_line(it, 200))
            .collect();
        last.reverse();
        last
    }
}
