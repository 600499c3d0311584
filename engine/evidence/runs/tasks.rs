//! A call of something that the project defines, and what its name says of it.

use super::plan::Step;
use super::syntax::Variables;
use crate::config::{CheckKind, CustomCheck};
use crate::evidence::project::Expansion;
use crate::evidence::runners::has;

/// Words in a task's name that do not limit what it checks.
const NEUTRAL: &str = "all ci run check checks verify validate full strict fix cov coverage \
    verbose once quiet dev prod production release sh";
/// Flags of a task runner that do not limit it either.
const NEUTRAL_FLAGS: &str = "run run-script exec -- -s --silent -r --recursive --workspaces -ws \
    --parallel --stream -k --keep-going -B --no-print-directory --force --run --continue --bun";
const MANAGERS: &str = "npm pnpm yarn bun";

#[derive(Clone, Default)]
pub(super) struct Task {
    pub name: String,
    /// What its name, or the repository's settings, say that it checks.
    pub kinds: Vec<CheckKind>,
    /// Its name sets it apart from the whole, as `test:unit` does.
    pub is_part: bool,
    /// What was typed between the program and the name, other than neutral flags.
    pub options: Vec<String>,
    /// What was typed after the name.
    pub arguments: Vec<String>,
    /// Its own steps follow it in the plan.
    pub is_open: bool,
    /// The settings say that it checks the whole repository.
    pub is_declared: bool,
    /// Only its output can show whether it ran a check.
    pub may_check: bool,
}

impl Task {
    /// The check of the repository's settings that `step` runs.
    pub(super) fn declared(step: &Step, custom: &[CustomCheck]) -> Option<Self> {
        let tidy = |word: &str| Variables::default().word(word.trim_start_matches("./"));
        let length_of = |check: &CustomCheck| {
            check.whole_kind()?;
            let own: Vec<_> = check.command.split_whitespace().map(tidy).collect();
            let wrapped = step
                .wrappers
                .iter()
                .chain(&step.words)
                .map(|word| tidy(word));
            let wrapped: Vec<_> = wrapped.collect();
            let start = (0..=step.wrappers.len()).find(|at| wrapped[*at..].starts_with(&own))?;
            (start + own.len())
                .checked_sub(step.wrappers.len())
                .filter(|length| *length > 0)
        };
        let length = custom.iter().filter_map(length_of).max()?;
        let matching = custom.iter().filter(|it| length_of(it) == Some(length));
        Some(Self {
            kinds: matching
                .filter_map(CustomCheck::whole_kind)
                .flat_map(with_implied)
                .collect(),
            arguments: step.words[length..].to_vec(),
            is_declared: true,
            ..Self::default()
        })
    }

    /// The task that `step` calls, if it calls one or may be a wrapper of some runner.
    pub(super) fn called(step: &Step, expansion: Option<&Expansion>) -> Option<Self> {
        let Some(expansion) = expansion else {
            let is_local = step.words[0].contains('/') && !step.words[0].starts_with('/');
            let interprets = has("python python3 node tsx ruby bun", step.program());
            let names_check = |word: &String| !word.starts_with('-') && kind_of(word).is_some();
            let may_check = is_local || (interprets && step.args().iter().take(2).any(names_check));
            return may_check.then(|| Self {
                may_check,
                is_part: true,
                ..Self::default()
            });
        };
        let mut task = Self {
            is_open: matches!(expansion, Expansion::Steps(_)),
            is_part: true,
            ..Self::default()
        };
        task.may_check = match expansion {
            Expansion::Steps(_) => step.program() == "git" || is_check_name(&step.words),
            _ => true,
        };
        if step.program() == "git" {
            return Some(task);
        }
        let is_option = |word: &&String| !is_neutral_flag(word);
        // make's default goal.
        if step.program() == "make"
            && step
                .args()
                .iter()
                .filter(is_option)
                .all(|word| word == "all")
        {
            task.kinds = with_implied(CheckKind::Build);
            task.is_part = false;
            return Some(task);
        }
        let Some((at, name)) = name_in(step, expansion) else {
            return Some(task);
        };
        task.kinds = kind_of(name).map(with_implied).unwrap_or_default();
        task.name = name.into();
        task.is_part = names_a_part(name);
        task.options = step.words[..at]
            .iter()
            .skip(1)
            .filter(is_option)
            .cloned()
            .collect();
        task.arguments = step.words[at + 1..]
            .iter()
            .filter(is_option)
            .cloned()
            .collect();
        Some(task)
    }
}

/// The word that names the check that is called, and its place.
fn name_in<'a>(step: &'a Step, expansion: &Expansion) -> Option<(usize, &'a str)> {
    let is_defined = |word: &str| match expansion {
        Expansion::Steps(steps) => steps.iter().any(|step| step.task == word),
        _ => false,
    };
    let mut words = step.words.iter().map(String::as_str).enumerate();
    let is_value = |at: usize| {
        at > 0
            && has(
                "--filter -F -C -w --workspace --prefix --cwd --dir workspace",
                &step.words[at - 1],
            )
    };
    words.find(|(at, word)| {
        let is_name = !word.starts_with('-') && !word.contains('=') && !is_value(*at);
        is_name && (is_defined(word) || is_check_name(&[word]))
    })
}

fn is_neutral_flag(word: &str) -> bool {
    let number = word.trim_start_matches("--jobs=").trim_start_matches("-j");
    has(NEUTRAL_FLAGS, word) || number.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_check_name(words: &[impl AsRef<str>]) -> bool {
    words.iter().map(AsRef::as_ref).any(|word| {
        kind_of(word).is_some() || parts_of(word).any(|it| has("check verify validate ci", it))
    })
}

fn with_implied(kind: CheckKind) -> Vec<CheckKind> {
    match kind {
        CheckKind::Build => vec![CheckKind::Build, CheckKind::Compile],
        kind => vec![kind],
    }
}

/// The words of a task's name, or of a script's file name.
fn parts_of(name: &str) -> impl Iterator<Item = &str> {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.split(|c: char| !c.is_alphanumeric())
        .filter(|part| !part.is_empty())
}

fn kind_of_word(word: &str) -> Option<CheckKind> {
    match word {
        "test" | "tests" | "e2e" | "spec" => Some(CheckKind::Test),
        "build" => Some(CheckKind::Build),
        "compile" => Some(CheckKind::Compile),
        "lint" | "linter" => Some(CheckKind::Lint),
        "format" | "fmt" => Some(CheckKind::Format),
        "typecheck" | "type" | "types" | "tsc" => Some(CheckKind::Types),
        _ => None,
    }
}

/// The kind of check that a name speaks of. `build:types` is a build, and `gen:types` is nothing.
pub(super) fn kind_of(name: &str) -> Option<CheckKind> {
    const CHORES: &str = "gen generate clean setup seed watch serve start install update report";
    if parts_of(name).any(|part| has(CHORES, part)) {
        return None;
    }
    parts_of(name).find_map(kind_of_word)
}

/// Whether a name says more than a kind of check.
pub(super) fn names_a_part(name: &str) -> bool {
    let is_plain =
        |part: &str| has(NEUTRAL, part) || (part != "e2e" && kind_of_word(part).is_some());
    !parts_of(name).all(is_plain)
}

/// Whether a word can only be the name of a script that checks something, as `test:unit` is.
pub(super) fn is_script_name(word: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || ":-".contains(c);
    word.split_once(':').is_some_and(|(first, rest)| {
        kind_of_word(first).is_some()
            && kind_of(word).is_some()
            && rest.starts_with(char::is_alphabetic)
            && rest.chars().all(is_in_name)
    })
}

/// Whether the program says so when its task fails, so that the end of its output shows it.
pub(super) fn announces_failure(step: &Step) -> bool {
    let is_silent = step
        .args()
        .iter()
        .any(|arg| has("-s -q --quiet", arg) || arg.ends_with("silent"));
    has("make just mise task pnpm bun", step.program()) && !is_silent
}

pub(super) fn is_package_script(step: &Step) -> bool {
    has(MANAGERS, step.program())
}
