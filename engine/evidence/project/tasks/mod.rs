//! What a task call runs. Its name alone promises nothing.
//!
//! Each task runner has a module that reads its definitions as the runner would. A call expands
//! by one level, into shell text, whose commands may be task calls again. An option that is not
//! known may change what runs, so it ends the reading.

mod aliases;
mod deno;
mod hooks;
mod just;
mod justfile;
mod make;
mod makefile;
mod mise;
mod monorepo;
mod node;
mod nox;
mod parallel;
mod python;
mod script;
mod selectors;
mod taskfile;
mod tox;

use std::cell::Cell;

use serde_json::Value;

use super::args::Args;
use super::formats::{entries, scalar};
use super::{Call, Project};

/// Stands in shell text for a value that only running something would give.
pub(crate) const UNKNOWN: &str = "${unknown}";
/// The bytes that all of a project's expansions may read and produce.
const BUDGET: usize = 4 << 20;
/// What a call or a task counts as at least. This also ends cycles.
const TASK_COST: usize = 2 << 10;
/// How far tasks or variables may refer to each other within one call.
const MAX_DEPTH: usize = 32;

/// What a task call comes down to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expansion {
    /// Some may run at the same time, so their order proves nothing. With none, it runs nothing.
    Steps(Vec<Step>),
    /// There is no such task, so a failure of the call is no check's failure.
    Missing(String),
    /// Why the definitions do not tell.
    Unknown(String),
}

/// One shell that a task starts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    /// The task's name, or a script's path.
    pub task: String,
    pub folder: String,
    pub body: Body,
    /// The variables that it gains.
    pub env: Vec<(String, String)>,
    /// Its positional parameters. Arguments that a runner appends are part of the body.
    pub args: Vec<String>,
    pub errexit: bool,
    pub pipefail: bool,
    /// Its failure does not fail the call.
    pub ignored: bool,
    /// The call can succeed without running it, whatever it would have found.
    pub may_skip: bool,
    /// It is skipped if it succeeded before, on the inputs that its definition lists.
    pub cached: bool,
}

/// What a step runs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    /// Shell text, with [`UNKNOWN`] for each part that is computed.
    Shell(String),
    /// Why the definitions do not tell.
    Unknown(String),
}

impl Step {
    fn shell(task: &str, folder: &str, text: impl Into<String>) -> Self {
        Self {
            task: task.into(),
            folder: folder.into(),
            body: Body::Shell(text.into()),
            env: Vec::new(),
            args: Vec::new(),
            errexit: false,
            pipefail: false,
            ignored: false,
            may_skip: false,
            cached: false,
        }
    }

    fn unknown(task: &str, folder: &str, why: impl Into<String>) -> Self {
        Self {
            body: Body::Unknown(why.into()),
            ..Self::shell(task, folder, "")
        }
    }
}

/// Why a call has no steps.
enum Unresolved {
    NoTaskCall,
    Missing(String),
    Unknown(String),
}

type Resolved<T = Vec<Step>> = Result<T, Unresolved>;

fn missing(task: &str, place: &str) -> Unresolved {
    Unresolved::Missing(format!("{place} defines no `{task}`"))
}

fn unknown(why: impl Into<String>) -> Unresolved {
    Unresolved::Unknown(why.into())
}

/// The bytes spent so far.
#[derive(Default)]
pub(super) struct Budget(Cell<usize>);

impl Project {
    /// What a command runs, if it calls a task or a shell script of the repository.
    pub(crate) fn expand(&self, call: &Call) -> Option<Expansion> {
        let steps = self.steps_of(call).and_then(|steps| {
            self.spend(TASK_COST + steps.iter().map(size_of_step).sum::<usize>())?;
            Ok(steps)
        });
        match steps {
            Ok(steps) => Some(Expansion::Steps(steps)),
            Err(Unresolved::NoTaskCall) => None,
            Err(Unresolved::Missing(why)) => Some(Expansion::Missing(why)),
            Err(Unresolved::Unknown(why)) => Some(Expansion::Unknown(why)),
        }
    }

    fn steps_of(&self, call: &Call) -> Resolved {
        match call.program() {
            "npm" => node::npm(self, call),
            "pnpm" => node::pnpm(self, call),
            "yarn" => node::yarn(self, call),
            "bun" => node::bun(self, call),
            "node" => node::node(self, call),
            "deno" => deno::task(self, call),
            "corepack" => node::corepack(call),
            "npm-run-all" | "npm-run-all2" | "run-s" | "run-p" => parallel::run_all(self, call),
            "concurrently" | "conc" => parallel::concurrently(self, call),
            "turbo" => monorepo::turbo(self, call),
            "nx" => monorepo::nx(self, call),
            "lerna" => monorepo::lerna(self, call),
            "make" | "gmake" => make::make(self, call),
            "just" => just::just(self, call),
            "mise" => mise::mise(self, call),
            "task" | "go-task" => taskfile::task(self, call),
            "tox" => tox::tox(self, call),
            "nox" => nox::nox(self, call),
            "poe" | "pdm" | "hatch" => python::script(self, call),
            "cargo" => aliases::cargo(self, call),
            "composer" | "composer.phar" => aliases::composer(self, call),
            "mix" => aliases::mix(self, call),
            "git" => hooks::git(self, call),
            "pre-commit" | "prek" => hooks::pre_commit(self, call),
            "lefthook" => hooks::lefthook(self, call),
            "lint-staged" => hooks::lint_staged(self, call),
            "sh" | "bash" | "dash" | "zsh" => script::under_shell(self, call),
            _ => script::by_path(self, call),
        }
    }

    fn spend(&self, bytes: usize) -> Resolved<()> {
        let spent = self.budget.0.get().saturating_add(bytes);
        self.budget.0.set(spent);
        if spent > BUDGET {
            return Err(unknown("its tasks are too many to follow"));
        }
        Ok(())
    }

    /// Pays for one more task, `depth` levels below the call.
    fn enter_task(&self, depth: usize) -> Resolved<()> {
        if depth > MAX_DEPTH {
            return Err(unknown("its tasks are nested too deeply to follow"));
        }
        self.spend(TASK_COST)
    }

    /// The folder that an option or a setting moves to, or `folder` if there is none.
    fn moved(&self, folder: &str, to: Option<&str>) -> Resolved<String> {
        let Some(to) = to else {
            return Ok(folder.into());
        };
        let moved = self.resolve(folder, to);
        moved
            .ok_or_else(|| unknown("it runs in a folder that is computed, or outside the checkout"))
    }

    /// A file of definitions that is there, and must be well formed.
    fn definitions(&self, path: &str) -> Resolved<std::rc::Rc<Value>> {
        let document = self.document(path);
        if !document.is_object() {
            return Err(unknown(format!("{path} cannot be read")));
        }
        Ok(document)
    }
}

fn size_of_step(step: &Step) -> usize {
    let (Body::Shell(text) | Body::Unknown(text)) = &step.body;
    let variables = step
        .env
        .iter()
        .map(|(name, value)| name.len() + value.len());
    size_of::<Step>() + text.len() + variables.sum::<usize>()
}

/// Ends the reading at an option that none of the lists holds.
fn allow_only(args: &Args, lists: &[&str]) -> Resolved<()> {
    match args.other_than(lists) {
        Some(option) => Err(unknown(format!("`{option}` may change what it runs"))),
        None => Ok(()),
    }
}

/// Words as a shell would read them back. One that is computed stays so.
fn quoted<S: AsRef<str>>(words: &[S]) -> String {
    let mut line = Vec::new();
    for word in words.iter().map(AsRef::as_ref) {
        let is_plain = |c: char| c.is_alphanumeric() || "-_./:=,@+%".contains(c);
        if word.contains(UNKNOWN) {
            line.push(UNKNOWN.to_owned());
        } else if !word.is_empty() && word.chars().all(is_plain) {
            line.push(word.to_owned());
        } else {
            line.push(format!("'{}'", word.replace('\'', r"'\''")));
        }
    }
    line.join(" ")
}

/// Shell text with arguments appended.
fn with_args<S: AsRef<str>>(text: &str, args: &[S]) -> String {
    if args.is_empty() {
        return text.to_owned();
    }
    format!("{} {}", text.trim_end(), quoted(args))
}

/// The words without a `--` that leads them.
fn past_dashes(words: &[String]) -> &[String] {
    match words {
        [first, rest @ ..] if first == "--" => rest,
        _ => words,
    }
}

/// The variables of a table. One that is no plain value is unknown.
fn variables(table: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (name, value) in entries(table) {
        let plain = scalar(value).filter(|text| !text.contains("{{"));
        found.push((name.clone(), plain.unwrap_or_else(|| UNKNOWN.into())));
    }
    found
}

/// Replaces each `{{ … }}` of a template by what `evaluate` makes of its inside.
fn interpolate(
    project: &Project,
    template: &str,
    mut evaluate: impl FnMut(&str) -> Resolved<String>,
) -> Resolved<String> {
    let mut text = String::new();
    let mut rest = template;
    while let Some((before, opened)) = rest.split_once("{{")
        && let Some((inside, after)) = opened.split_once("}}")
    {
        let value = evaluate(inside.trim())?;
        project.spend(value.len() + inside.len() + 16)?;
        text.push_str(before);
        text.push_str(&value);
        rest = after;
    }
    Ok(text + rest)
}
