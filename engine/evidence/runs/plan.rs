//! What a command line would run: its steps, with each task opened up, and how they hang together.

use std::rc::Rc;

use super::arguments::Arguments;
use super::commands::{is_read_only, is_trivial};
use super::planner::Planner;
use super::tasks::Task;
use crate::config::{CheckKind, CustomCheck};
use crate::evidence::project::Project;
use crate::evidence::runners::{Runner, has};
use crate::text::shell_word;

/// Variables that change how a run looks, and not what it does.
const COSMETIC: &str = "CI NO_COLOR FORCE_COLOR TERM RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR \
    PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE";

/// A command line, ready to be compared with what came of it.
#[derive(Default)]
pub(crate) struct Plan {
    /// In the order in which they would start. A task comes before its own steps.
    pub(super) steps: Vec<Step>,
    pub(super) flow: Flow,
}

/// One simple command.
#[derive(Clone, Default)]
pub(super) struct Step {
    /// Unquoted, and without wrappers such as `env` and `uv run`.
    pub words: Vec<String>,
    /// The words before those, which a second run would need.
    pub wrappers: Vec<String>,
    pub env: Rc<Vec<(String, String)>>,
    /// `None` if it is outside the checkout, or cannot be told.
    pub folder: Option<String>,
    /// The folder that it checks, which a flag may set apart from that.
    pub target: Option<String>,
    pub role: Role,
    /// The task that runs it.
    pub parent: Option<usize>,
    /// The name of the definition that it stands in.
    pub defined_in: String,
    pub around: Surroundings,
    /// A runner that is known only by its summary. It has no place in the flow.
    pub is_inferred: bool,
}

#[derive(Clone, Default)]
pub(super) enum Role {
    Runner(&'static Runner, Rc<Arguments>),
    Task(Task),
    /// It neither changes the tree nor fails in a way that says anything about it.
    Trivial,
    #[default]
    Unknown,
}

/// What a step has from the commands and redirections around it.
#[derive(Clone, Default)]
pub(super) struct Surroundings {
    /// The commands that its output passes through.
    pub filters: Rc<Vec<Vec<String>>>,
    /// It reads another step's output.
    pub is_filter: bool,
    pub stdout_hidden: bool,
    pub stderr_hidden: bool,
    /// The files that it is redirected to.
    pub writes: Rc<Vec<String>>,
    /// Typed with `!`, `&` or `||`, so that its result is not meant to count.
    pub masked: bool,
    /// In a branch of an `if` or a `case`.
    pub is_conditional: bool,
    /// In a loop, so one summary does not speak for every round.
    pub repeated: bool,
    /// Followed by `|| exit 1`.
    pub bails_out: bool,
    pub has_timeout: bool,
}

/// How the exit status of a whole follows from those of its steps.
pub(super) enum Flow {
    Step(usize),
    Task(usize, Box<Flow>),
    /// One after another. It exits as the last one that ran.
    List(Vec<(Flow, OnFailure)>),
    /// The second runs only if the first fails.
    Either(Box<Flow>, Box<Flow>),
    /// All run. It exits as the last one, or with `true` as any that failed.
    Pipe(Vec<Flow>, bool),
    /// In any order, or at once. It fails if one does, and then the others may not run.
    Together(Vec<Flow>),
    /// Any of them may run, and the exit status says nothing of them.
    Unsure(Vec<Flow>),
    /// It may succeed without running; with `true`, only if a cache says that it would.
    Skippable(Box<Flow>, bool),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnFailure {
    Stops,
    Continues,
    /// After a typed `set -e`, which has no effect in Claude Code's shell.
    MayStop,
}

impl Default for Flow {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Plan {
    /// Plans `line`, typed in `folder`. With no project, no task is opened up. A line that is not
    /// bash, or too involved to follow, has no steps.
    pub(crate) fn new(
        line: &str,
        folder: &str,
        project: Option<&Project>,
        custom: &[CustomCheck],
    ) -> Self {
        Planner::new(project, custom)
            .plan(line, folder)
            .unwrap_or_default()
    }

    /// Whether the tree is worth scanning before and after it.
    pub(crate) fn has_check(&self) -> bool {
        self.steps.iter().any(|step| match &step.role {
            Role::Runner(..) => true,
            Role::Task(task) => !task.kinds.is_empty() || task.may_check,
            _ => false,
        })
    }

    pub(crate) fn calls_nests(&self) -> bool {
        self.steps.iter().any(|step| step.program() == "nests")
    }

    /// Whether it does nothing of note but call Nests.
    pub(crate) fn only_calls_nests(&self) -> bool {
        let is_idle =
            |step: &Step| is_read_only(step) && (is_trivial(step) || step.around.is_filter);
        self.calls_nests() && self.steps.iter().all(is_idle)
    }

    /// The tasks that lead to a step, from the nearest outwards.
    pub(super) fn tasks_above(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.steps[at].parent, |at| self.steps[*at].parent)
    }

    /// The step that was typed, and that is this one or leads to it.
    pub(super) fn typed(&self, at: usize) -> &Step {
        &self.steps[self.tasks_above(at).last().unwrap_or(at)]
    }
}

impl Step {
    pub(super) fn program(&self) -> &str {
        let first = self.words.first().map_or("", String::as_str);
        first.rsplit('/').next().unwrap_or(first)
    }

    pub(super) fn args(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    pub(super) fn runner(&self) -> Option<&'static Runner> {
        match self.role {
            Role::Runner(runner, _) => Some(runner),
            _ => None,
        }
    }

    pub(super) fn kinds(&self) -> &[CheckKind] {
        match &self.role {
            Role::Runner(runner, _) => &runner.kinds,
            Role::Task(task) => &task.kinds,
            _ => &[],
        }
    }

    /// Its variables, but for the cosmetic ones.
    pub(super) fn variables(&self) -> impl Iterator<Item = &(String, String)> {
        self.env.iter().filter(|(name, _)| !has(COSMETIC, name))
    }

    /// A line that runs it again.
    pub(super) fn command(&self) -> String {
        self.line_of(self.wrappers.iter().chain(&self.words))
    }

    /// The same for all the spellings of one check.
    pub(super) fn check(&self) -> String {
        let is_manager = has("npm pnpm yarn bun mise", self.program());
        let says_run = is_manager && self.args().first().is_some_and(|word| word == "run");
        // `bun test` is a runner, and `bun run test` a script.
        let is_needed = self.program() == "bun"
            && self
                .args()
                .get(1)
                .is_some_and(|word| has("test build", word));
        let program = match self.role {
            Role::Runner(..) => self.program().to_owned(),
            _ => self.words[0].trim_start_matches("./").to_owned(),
        };
        let args = &self.args()[usize::from(says_run && !is_needed)..];
        self.line_of([&program].into_iter().chain(args))
    }

    fn line_of<'a>(&self, words: impl Iterator<Item = &'a String>) -> String {
        let mut line: Vec<String> = Vec::new();
        for (name, value) in self.variables() {
            // A value such as `$PATH:bin` has to be expanded again.
            match value.contains('$') && !value.contains(['"', '`', '\\', '(']) {
                true => line.push(format!("{name}=\"{value}\"")),
                false => line.push(format!("{name}={}", shell_word(value))),
            }
        }
        line.extend(words.map(|word| shell_word(word)));
        line.join(" ")
    }
}
