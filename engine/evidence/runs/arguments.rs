//! Sorting a runner's arguments by what they do to the run.

use crate::evidence::runners::{Runner, has};

/// Flags that make any command check nothing.
const ALWAYS_INERT: &str = "-h -V --dry-run --list --watch --watchAll";

#[derive(Clone, Debug, Default)]
pub(super) struct Arguments {
    /// It was told to check nothing.
    pub is_inert: bool,
    pub skips_tests: bool,
    pub rewrites: bool,
    pub mutes_warnings: bool,
    pub denies_warnings: bool,
    /// An argument stood for everything in its folder.
    pub says_everything: bool,
    /// Files and folders to check.
    pub paths: Vec<String>,
    /// Flags that choose files or packages, with their values.
    pub selections: Vec<String>,
    /// What chooses tests by name.
    pub filters: Vec<String>,
    pub exclusions: Vec<String>,
    /// Flags that check more or differently, joined with their values.
    pub modes: Vec<String>,
    /// Flags that the runner's row does not list, and the words that may be their values.
    pub unknown: Vec<String>,
    /// Where flags tell it to run.
    pub moves: Vec<String>,
}

impl Arguments {
    pub(super) fn read(runner: &Runner, args: &[String]) -> Self {
        let mut read = Self {
            rewrites: !runner.checks_with.is_empty(),
            ..Self::default()
        };
        read.add(runner, args);
        read
    }

    pub(super) fn add(&mut self, runner: &Runner, args: &[String]) {
        let mut args = args.iter().filter(|arg| *arg != "--").peekable();
        while let Some(arg) = args.next() {
            if runner.harmless.has(arg) || arg.starts_with('+') {
                self.note_warnings(runner, arg);
            } else if arg.starts_with('-') {
                let (flag, joined) = split(runner, arg);
                let takes_next = joined.is_none() && runner.takes_value(flag);
                let next = args.next_if(|next| takes_next && !next.starts_with('-'));
                let value = joined.or(next.map(String::as_str)).unwrap_or_default();
                if !self.add_flag(runner, flag, value) {
                    self.unknown.push(arg.clone());
                    let is_value = |next: &&String| joined.is_none() && !may_select(next);
                    self.unknown.extend(args.next_if(is_value).cloned());
                }
            } else if runner.everything.has(arg) {
                self.says_everything = true;
            } else if runner.takes_names {
                self.filters.push(arg.clone());
            } else {
                let (path, test) = arg.split_once("::").unwrap_or((arg, ""));
                self.paths.push(path.into());
                if !test.is_empty() {
                    self.filters.push(test.into());
                }
            }
        }
    }

    /// Returns whether the runner's row lists the flag.
    fn add_flag(&mut self, runner: &Runner, flag: &str, value: &str) -> bool {
        let valued = format!("{flag}=");
        let is_in = |list: &crate::evidence::runners::Words| list.has(flag) || list.has(&valued);
        let joined = format!("{flag}{value}");
        let spaced = format!("{flag} {value}").trim_end().to_owned();
        self.note_warnings(runner, &joined);
        if runner.skips_tests.has(&joined) {
            self.skips_tests = true;
        } else if is_in(&runner.checks_with) {
            self.rewrites = false;
        } else if is_in(&runner.rewrites) {
            self.rewrites = true;
        } else if is_in(&runner.inert) || has(ALWAYS_INERT, flag) {
            self.is_inert = true;
        } else if is_in(&runner.moves) {
            self.moves.push(value.into());
        } else if is_in(&runner.stricter) {
            self.modes.push(joined);
        } else if is_in(&runner.excludes) || (is_in(&runner.filters) && is_negated(value)) {
            self.exclusions.push(spaced);
        } else if is_in(&runner.filters) {
            self.filters.push(spaced);
        } else if is_in(&runner.selects) {
            self.selections.push(spaced);
        } else {
            return is_in(&runner.harmless) || is_harmless_cluster(runner, flag);
        }
        true
    }

    fn note_warnings(&mut self, runner: &Runner, flag: &str) {
        let plain = flag.split("::").next().unwrap_or(flag);
        self.mutes_warnings |= runner.mutes_warnings.has(plain);
        self.denies_warnings |= runner.denies_warnings.has(flag);
    }

    /// Whether they limit the run in a way that paths do not show.
    pub(super) fn narrow(&self) -> bool {
        !(self.selections.is_empty() && self.filters.is_empty() && self.exclusions.is_empty())
    }
}

/// A flag, and the value that is written into the same word.
fn split<'a>(runner: &Runner, arg: &'a str) -> (&'a str, Option<&'a str>) {
    for joint in ['=', ':'] {
        if let Some((flag, value)) = arg.split_once(joint)
            && (runner.takes_value(flag) || (joint == '=' && arg.starts_with("--")))
        {
            return (flag, Some(value));
        }
    }
    match arg.split_at_checked(2) {
        Some((short, value)) if is_short_with_value(runner, arg, short) => (short, Some(value)),
        _ => match arg.split_once('=') {
            Some((flag, value)) => (flag, Some(value)),
            None => (arg, None),
        },
    }
}

fn is_short_with_value(runner: &Runner, arg: &str, short: &str) -> bool {
    // Go and xcodebuild write long flags with one dash, so `-cover` is not `-c over`.
    let has_long_flags = runner.takes_value("-timeout") || runner.takes_value("-scheme");
    arg.len() > 2 && !has_long_flags && !runner.takes_value(arg) && runner.takes_value(short)
}

/// Such as `-xvs`.
fn is_harmless_cluster(runner: &Runner, flag: &str) -> bool {
    let mut letters = flag.chars().skip(1);
    flag.len() > 1 && letters.all(|letter| runner.harmless.has(&format!("-{letter}")))
}

fn is_negated(value: &str) -> bool {
    value.starts_with('!') || value.split([' ', '(']).any(|word| word == "not")
}

/// Whether a word after an unknown flag may be something other than its value.
fn may_select(word: &str) -> bool {
    let is_setting = word.contains("config") || word.ends_with(".json");
    word.starts_with('-')
        || (!is_setting && (word.contains(['/', '.']) || has("src test tests", word)))
}
