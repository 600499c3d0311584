//! Matching a step of a shell line against the table of runners, and telling how much it checks.

use super::runners::{
    ALWAYS_INERT, NARROWING_VARIABLES, RUNNERS, Runner, SCRIPT, SETTING_VARIABLES,
};
use super::shell::{Step, parse};
use crate::config::{CheckKind, CustomCheck};

pub(super) struct Check {
    pub runner: &'static Runner,
    pub name: String,
    pub kinds: Vec<CheckKind>,
    /// It was told to check nothing.
    pub inert: bool,
    /// A flag or variable may have narrowed it.
    pub narrowed: bool,
    /// Arguments that name what to check, other than those that mean everything.
    pub selection: Vec<String>,
    pub stricter: Vec<String>,
    /// The arguments that are not known to be harmless.
    pub unexplained: Vec<String>,
}

pub(super) fn has(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}

/// The step's words, with spellings that make no difference evened out.
fn canonical_words(step: &Step) -> Vec<&str> {
    let program = match step.program() {
        "gradlew" => "gradle",
        "mvnw" => "mvn",
        other => other,
    };
    let is_noise = |word: &&str| {
        (program == "cargo" && word.starts_with('+'))
            || (matches!(program, "mvn" | "gradle") && *word == "clean")
    };
    [program]
        .into_iter()
        .chain(
            step.words
                .iter()
                .skip(1)
                .map(String::as_str)
                .filter(|word| !is_noise(word)),
        )
        .collect()
}

/// The arguments left once `command` is taken from `words`. Flags may stand between its words.
pub(super) fn arguments<'a>(command: &str, words: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut wanted = command.split(' ');
    let (program, mut rest) = words.split_first()?;
    let mut may_say_run = false;
    match wanted.next()? {
        "PM" if has("npm pnpm yarn bun", program) => may_say_run = true,
        "MAKE" if has("make just", program) => {}
        name if name == *program => {}
        _ => return None,
    }
    let mut flags = Vec::new();
    for word in wanted {
        loop {
            let next;
            (next, rest) = rest.split_first()?;
            if *next == word {
                break;
            } else if next.starts_with('-') || (!flags.is_empty() && next.parse::<u32>().is_ok()) {
                flags.push(*next);
            } else if !(std::mem::take(&mut may_say_run) && *next == "run") {
                return None;
            }
        }
    }
    Some([&flags, rest].concat())
}

pub(super) fn recognise(step: &Step, custom: &[CustomCheck]) -> Option<Check> {
    let tidy = |words: &[String]| {
        words
            .iter()
            .map(|word| word.trim_start_matches("./").to_owned())
            .collect::<Vec<_>>()
    };
    let words = tidy(&step.words);
    let declared = |check: &CustomCheck| {
        Some(tidy(&parse(&check.command)?.pop()?.words))
            .filter(|own| !own.is_empty() && words.starts_with(own))
    };
    let own: Vec<_> = custom
        .iter()
        .filter_map(|check| Some((declared(check)?, check.kind)))
        .collect();
    let (mut check, args) = match own
        .iter()
        .map(|(command, _)| command)
        .max_by_key(|command| command.len())
    {
        Some(command) => {
            let mut kinds: Vec<_> = own
                .iter()
                .filter(|(other, _)| other == command)
                .map(|(_, kind)| *kind)
                .collect();
            kinds.extend(
                kinds
                    .contains(&CheckKind::Build)
                    .then_some(CheckKind::Compile),
            );
            (
                Check::new(&SCRIPT, command.join(" "), kinds),
                step.words[command.len()..]
                    .iter()
                    .map(String::as_str)
                    .collect(),
            )
        }
        None => {
            let words = canonical_words(step);
            let matching = |runner: &'static Runner| {
                Some((
                    runner,
                    runner
                        .commands
                        .split(", ")
                        .find_map(|command| arguments(command, &words))?,
                ))
            };
            let (runner, args) = RUNNERS.iter().find_map(matching)?;
            let is_other_target = runner.name() == "make build"
                && args.iter().any(|arg| arg.starts_with(char::is_alphabetic));
            if is_other_target
                || !(runner.needs.is_empty() || args.iter().any(|arg| has(runner.needs, arg)))
            {
                return None;
            }
            (
                Check::new(runner, runner.name().into(), runner.kinds.into()),
                args,
            )
        }
    };
    check.read_arguments(&args);
    let narrows = |variable: &String| {
        let name = name_of(variable);
        let is_setting = SETTING_VARIABLES.split(' ').any(|end| name.ends_with(end));
        let is_known_to = NARROWING_VARIABLES
            .split_ascii_whitespace()
            .any(|part| variable.contains(part));
        is_known_to || (check.runner.ecosystem.is_empty() && !is_setting)
    };
    check.narrowed |= variables(step).any(narrows);
    Some(check)
}

/// The name of `NAME=value` or `--flag=value`.
pub(super) fn name_of(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

/// The step's variables, but for those that change how a run looks and not what it does.
pub(super) fn variables(step: &Step) -> impl Iterator<Item = &String> {
    const COSMETIC: &str = "CI NO_COLOR FORCE_COLOR TERM RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE";
    step.env
        .iter()
        .filter(|variable| !has(COSMETIC, name_of(variable)))
}

impl Check {
    fn new(runner: &'static Runner, name: String, kinds: Vec<CheckKind>) -> Self {
        Self {
            runner,
            name,
            kinds,
            inert: false,
            narrowed: false,
            selection: Vec::new(),
            stricter: Vec::new(),
            unexplained: Vec::new(),
        }
    }

    fn read_arguments(&mut self, args: &[&str]) {
        let runner = self.runner;
        let (mut args, mut said_everything) = (
            args.iter().copied().filter(|arg| *arg != "--").peekable(),
            false,
        );
        while let Some(arg) = args.next() {
            if !arg.starts_with('-') {
                said_everything |= has(runner.everything, arg);
                self.selection
                    .extend((!has(runner.everything, arg)).then(|| arg.to_owned()));
                self.unexplained.push(arg.into());
                continue;
            }
            let name = name_of(arg);
            let short = arg
                .get(..2)
                .filter(|_| !arg.starts_with("--"))
                .unwrap_or(name);
            let takes_value = |list: &str, flag: &str| has(list, &format!("{flag}="));
            let is_cluster = || {
                !arg.starts_with("--")
                    && arg
                        .chars()
                        .skip(1)
                        .all(|letter| has(runner.harmless, &format!("-{letter}")))
            };
            let skips_tests = matches!(name, "-DskipTests" | "-Dmaven.test.skip")
                || (runner.summary == "gradle"
                    && name == "-x"
                    && args.next_if_eq(&"test").is_some());
            if has(runner.harmless, arg) {
                continue;
            }
            if skips_tests {
                self.kinds.retain(|kind| *kind != CheckKind::Test);
                self.inert |= self.kinds.is_empty();
            } else if [ALWAYS_INERT, runner.inert]
                .iter()
                .any(|list| has(list, name))
                || (short == "-A" && has(runner.inert, short))
            {
                self.inert = true;
            } else if let Some(list) = [runner.harmless, runner.stricter]
                .into_iter()
                .find(|list| has(list, arg) || takes_value(list, name) || takes_value(list, short))
            {
                let value = args.next_if(|next| takes_value(list, arg) && !next.starts_with('-'));
                if name == "--test-dir" {
                    self.unexplained.push(value.unwrap_or(arg).into());
                }
                if list == runner.stricter {
                    let flag = format!("{arg}{}", value.unwrap_or_default()).replace('=', "");
                    self.stricter.push(if flag == "--all" {
                        "--workspace".into()
                    } else {
                        flag
                    });
                }
            } else if !is_cluster() {
                self.narrowed = true;
                self.unexplained.push(arg.into());
            }
        }
        self.narrowed |= runner.everything.starts_with('!') && !said_everything;
        if said_everything && !self.narrowed && runner.ecosystem == "go" {
            self.selection.clear();
        }
    }
}

/// Commands that neither change the tree nor fail in a way that says anything about it.
pub(super) fn is_trivial(step: &Step) -> bool {
    const ALWAYS: &str = ": true echo printf cd pushd popd export set unset source . pwd date sleep cat head tail tee wc \
        sort uniq cut tr yes whoami id env printenv exit clear which nests";
    let args = step.words.get(1..).unwrap_or_default();
    match step.program() {
        "ls" => args.iter().all(|arg| arg.starts_with('-') || arg == "."),
        // It exits with 0 whatever it finds.
        "find" => !args
            .iter()
            .any(|arg| has("-delete -exec -execdir -ok -fprint", arg)),
        "git" => {
            args.first()
                .is_some_and(|verb| has("status log show branch rev-parse", verb))
                || (args.first().is_some_and(|verb| verb == "diff")
                    && !args
                        .iter()
                        .any(|arg| has("--exit-code --quiet --check", arg)))
        }
        "test" | "[" => !args
            .iter()
            .any(|arg| arg.contains(['$', '`']) || has("-e -f -d -s -x -r -w -L -h -nt -ot", arg)),
        // An inline program that only prints or exits.
        "python" | "python3" | "node" | "ruby" | "perl"
            if args.first().is_some_and(|flag| has("-c -e", flag)) =>
        {
            !args.iter().any(|code| {
                [
                    "assert", "raise", "throw", "import", "require", "open", "if ",
                ]
                .iter()
                .any(|word| code.contains(word))
            }) || args
                .iter()
                .any(|code| code.contains("exit(0)") && !code.contains("if "))
        }
        program => has(ALWAYS, program) || args.iter().any(|arg| has("--version --help", arg)),
    }
}

/// Whether it is known to leave the working tree alone.
pub(super) fn is_read_only(step: &Step) -> bool {
    let stages = step.program() == "git"
        && step
            .words
            .get(1)
            .is_some_and(|verb| has("add commit diff push fetch", verb));
    let only_looks =
        is_trivial(step) || stages || has("grep rg ls test [ diff cmp", step.program());
    only_looks
        && step
            .writes
            .iter()
            .all(|file| file.starts_with("/dev/") || file.starts_with("/tmp/"))
}
