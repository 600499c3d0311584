//! The runs that a command named in a claim would give, to be looked for among those observed.

use super::arguments::Arguments;
use super::plan::{Plan, Role, Step};
use super::run::Run;
use super::status::{Sign, Status, settle};
use super::tasks::is_script_name;
use crate::config::{CheckKind, CustomCheck};
use crate::evidence::runners::{Runner, has, recognise};

/// Flags that a run may lack: they change what is printed, or when a failed run stops.
const DISPENSABLE: &str = "-- -q --quiet -v -vv --verbose -s --silent -x -xvs --tb --color \
    --no-color --nocapture --no-fail-fast --reporter --run --watch --watchAll --all --check --noEmit \
    -B --output-on-failure";
const TASK_RUNNERS: &str = "npm pnpm yarn bun make just mise task tox nox turbo nx deno";

/// One check that a claim names.
pub(crate) struct Wanted {
    check: String,
    pub folder: String,
    runner: Option<(&'static Runner, Arguments)>,
}

/// The checks in `line`, typed in `folder`. Fails if passing it would prove nothing.
pub(crate) fn wanted(
    line: &str,
    folder: &str,
    custom: &[CustomCheck],
) -> Result<Vec<Wanted>, &'static str> {
    const CANNOT_FAIL: &str = "its check cannot fail, so passing proves nothing";
    let plan = Plan::new(line, folder, None, custom);
    if plan.steps.is_empty() {
        return Err("its check is not a shell line that Nests can follow");
    }
    if let Some(check) = whole_line(&plan, line) {
        let folder = folder.into();
        return Ok(vec![Wanted {
            check,
            folder,
            runner: None,
        }]);
    }
    let fates = settle(
        &plan,
        &vec![Sign::default(); plan.steps.len()],
        Status::Zero,
    );
    let mut all = Vec::new();
    for (step, fate) in plan
        .steps
        .iter()
        .zip(fates)
        .filter(|(step, _)| counts(step))
    {
        let runner = match &step.role {
            Role::Runner(runner, arguments) => Some((*runner, Arguments::clone(arguments))),
            _ => None,
        };
        let has_summary = is_check(step) && !step.around.masked && !step.around.filters.is_empty();
        let is_inert = runner.as_ref().is_some_and(|(_, it)| it.is_inert);
        if is_inert || !(fate.status == Status::Zero || has_summary) {
            return Err(CANNOT_FAIL);
        }
        all.push(Wanted {
            check: step.check(),
            folder: step
                .target
                .clone()
                .ok_or("its check runs outside this checkout")?,
            runner,
        });
    }
    if all.is_empty() {
        return Err(CANNOT_FAIL);
    }
    Ok(all)
}

fn counts(step: &Step) -> bool {
    !matches!(step.role, Role::Trivial) && !step.around.is_filter && step.parent.is_none()
}

/// Whether it is a check whatever the project defines.
fn is_check(step: &Step) -> bool {
    step.runner().is_some() || has(TASK_RUNNERS, step.program())
}

/// The check that a line is as a whole, if it has no known one and its result is no single step's.
pub(super) fn whole_line(plan: &Plan, line: &str) -> Option<String> {
    let typed = || plan.steps.iter().filter(|step| step.parent.is_none());
    let is_declared = |step: &Step| matches!(&step.role, Role::Task(task) if task.is_declared);
    if typed().any(|step| is_check(step) || is_declared(step)) {
        return None;
    }
    let fates = settle(plan, &vec![Sign::default(); plan.steps.len()], Status::Zero);
    let is_real = |step: &Step| !matches!(step.role, Role::Trivial) && step.parent.is_none();
    let real: Vec<_> = plan
        .steps
        .iter()
        .zip(fates)
        .filter(|(step, _)| is_real(step))
        .collect();
    let decides = real.iter().any(|(_, fate)| fate.status == Status::Zero);
    let is_negation = line.trim_start().starts_with("! ")
        && !real.is_empty()
        && typed().skip(1).all(|step| step.around.is_filter);
    let is_one_step = matches!(real[..], [(only, _)] if !only.around.is_filter);
    (is_negation || (decides && !is_one_step))
        .then(|| line.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Whether words in a message are the command of some check.
pub(crate) fn is_command(words: &[&str]) -> bool {
    if matches!(words, [word] if is_script_name(word)) {
        return true;
    }
    let plan = Plan::new(&words.join(" "), "", None, &[]);
    let is_call = |step: &Step| step.words.len() > 1 || step.program() == "make";
    let is_script = |step: &Step| step.words[0].starts_with("./") || step.words[0].ends_with(".sh");
    plan.steps
        .iter()
        .any(|step| step.runner().is_some() || (is_check(step) && is_call(step)) || is_script(step))
}

impl Wanted {
    /// The kinds of check that it is, if it is a known runner.
    pub(crate) fn kinds(&self) -> Option<&'static [CheckKind]> {
        self.runner.as_ref().map(|(runner, _)| &runner.kinds[..])
    }

    /// The runner's name, if it is called with nothing that limits or changes it.
    pub(crate) fn bare_runner(&self) -> Option<&'static str> {
        let (runner, arguments) = self.runner.as_ref()?;
        let is_bare = arguments.paths.is_empty()
            && arguments.modes.is_empty()
            && arguments.unknown.is_empty()
            && !arguments.narrow();
        is_bare.then_some(&runner.name[..])
    }

    /// Whether `run` is a step of the task that this is.
    pub(crate) fn leads_to(&self, run: &Run) -> bool {
        self.is(&run.task)
    }

    /// A script's bare name stands for a call of it by any task runner, with nothing added.
    fn is(&self, check: &str) -> bool {
        let calls_script = || {
            let call = check
                .split_once(' ')
                .filter(|(program, _)| has(TASK_RUNNERS, program))
                .map(|(_, rest)| rest.trim_start_matches("run "));
            call == Some(&self.check) && is_script_name(&self.check)
        };
        self.check == check || calls_script()
    }

    /// Whether `run` is this check, or this check and more. A full run does not answer for a partial
    /// one, whose arguments may turn on more, or name what does not exist.
    pub(crate) fn is_answered_by(&self, run: &Run) -> bool {
        if self.is(&run.check) {
            return true;
        }
        let Some((runner, wanted)) = &self.runner else {
            let added = run.check.strip_prefix(&self.check);
            return run.runner.is_empty()
                && !run.scope.narrowed
                && run.is_task
                && added.is_some_and(|added| added.starts_with(' '));
        };
        let Some(own) = self.arguments_of(run) else {
            return false;
        };
        let tidy = |paths: &[String]| -> Vec<String> {
            paths
                .iter()
                .map(|path| path.trim_start_matches("./").trim_end_matches('/').into())
                .collect()
        };
        // What fails only under a stricter flag says nothing against the command without it.
        if run.shows_failure() && own.modes != wanted.modes {
            return false;
        }
        let is_unlimited = wanted.paths.is_empty() && !wanted.narrow();
        let checks_the_same = tidy(&own.paths) == tidy(&wanted.paths)
            && (&own.selections, &own.filters) == (&wanted.selections, &wanted.filters)
            && own.exclusions == wanted.exclusions
            && own.unknown == wanted.unknown
            && (own.says_everything || !wanted.says_everything || !runner.needs_everything);
        // `-count=100` or `-n 4` selects nothing, yet may be the point of the check.
        let is_there = |word: &str| {
            let name = word.split('=').next().unwrap_or(word);
            let is_option =
                word.starts_with('-') || word.contains('=') || word.parse::<u32>().is_ok();
            !is_option || has(DISPENSABLE, name) || has(&run.check, word)
        };
        (checks_the_same || (is_unlimited && !run.scope.narrowed))
            && wanted.modes.iter().all(|mode| own.modes.contains(mode))
            && self.check.split(' ').all(is_there)
    }

    /// The arguments of a run, if it is one of the same runner.
    fn arguments_of(&self, run: &Run) -> Option<Arguments> {
        let (wanted, _) = self
            .runner
            .as_ref()
            .filter(|(it, _)| it.name == run.runner)?;
        let mut words = shlex::split(&run.check)?;
        let variables = words.iter().take_while(|word| word.contains('=')).count();
        words.drain(..variables);
        let (runner, args) = recognise(&words).filter(|(it, _)| it.name == wanted.name)?;
        Some(Arguments::read(runner, &args))
    }
}
