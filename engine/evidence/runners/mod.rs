//! The programs that check code, as data: how each is called, how it narrows, how it sums up and
//! what it writes.
//!
//! To teach Nests another, add a `[[runner]]` to the file of its language and real output to
//! `samples/`. A row with `like = "NAME"` starts as a copy of an earlier row of its file.

mod output;
#[cfg(test)]
pub(super) mod tests;

use std::collections::HashSet;
use std::sync::OnceLock;

use serde::Deserialize;

pub(crate) use output::Counts;
pub(super) use output::{Output, Pattern, Report};

use super::project::{Discovery, Language};
use crate::config::CheckKind;

static FILES: [File; 11] = [
    File::new(include_str!("rust.toml")),
    File::new(include_str!("python.toml")),
    File::new(include_str!("go.toml")),
    File::new(include_str!("javascript.toml")),
    File::new(include_str!("bundlers.toml")),
    File::new(include_str!("swift.toml")),
    File::new(include_str!("ruby.toml")),
    File::new(include_str!("elixir.toml")),
    File::new(include_str!("php.toml")),
    File::new(include_str!("shell.toml")),
    File::new(include_str!("others.toml")),
];

/// One way to call one program.
///
/// A flag that ends in `=` takes a value. A typed flag that no list names makes the run partial, so
/// a gap in a list can never widen what a run proves.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Runner {
    /// Its name in runs and claims. Rows with one name do one job.
    pub name: String,
    /// The words that call it, on one line of the file. Flags may stand between them. A row with
    /// none is only there to be copied.
    pub commands: Vec<String>,
    /// Other names for it in a claim, on one line.
    pub called: Vec<String>,
    /// Text that its summary always has, by which it is known under an unknown wrapper.
    pub marker: String,
    pub kinds: Vec<CheckKind>,
    pub language: Option<Language>,
    /// How it finds what to check.
    pub discovery: Discovery,
    /// Flags, and words such as `clean`, that change neither what is checked nor how strictly.
    pub harmless: Words,
    /// Flags that check more or differently. Their failure stands until a run with them passes.
    pub stricter: Words,
    /// Flags that choose files or packages.
    pub selects: Words,
    /// Flags that choose tests by name, or some of the rules.
    pub filters: Words,
    /// Flags that leave out what they name.
    pub excludes: Words,
    /// Flags that name the folder to run in, or a file in that folder.
    pub moves: Words,
    /// Flags with which it checks nothing, or cannot fail.
    pub inert: Words,
    /// Flags with which it builds, but runs no test.
    pub skips_tests: Words,
    /// Flags with which it changes the files that it checks.
    pub rewrites: Words,
    /// It rewrites files unless it is given one of these.
    pub checks_with: Words,
    /// Flags, joined with their values, that hide warnings.
    pub mutes_warnings: Words,
    /// Flags, joined with their values, that make a warning a failure.
    pub denies_warnings: Words,
    /// Arguments that stand for everything in its folder.
    pub everything: Words,
    /// With no argument, it checks only the top of its folder.
    pub needs_everything: bool,
    /// Its arguments are parts of test names, not paths.
    pub takes_names: bool,
    /// It runs what an earlier build left behind.
    pub needs_build: bool,
    /// Endings of the files that it checks, unless it runs tests.
    pub sources: Words,
    /// What it leaves in its folder or one above, or with `**/` anywhere, and never reads as code.
    pub writes: Words,
    /// Lock files, which it both reads and updates.
    pub locks: Words,
    /// Exit statuses that mean wrong usage, or nothing to check.
    pub refusals: Vec<i32>,
    pub output: Output,
}

/// A list that is written with spaces between its words.
#[derive(Debug, Default, Deserialize)]
pub(super) struct Words(String);

impl Words {
    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_ascii_whitespace()
    }

    pub(super) fn has(&self, word: &str) -> bool {
        has(&self.0, word)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Whether `word` is one of the space-separated words of `list`.
pub(super) fn has(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}

struct File {
    text: &'static str,
    runners: OnceLock<Vec<Runner>>,
    /// The first word of each of its names and commands, in lower case.
    first_words: OnceLock<HashSet<String>>,
}

impl File {
    const fn new(text: &'static str) -> Self {
        Self {
            text,
            runners: OnceLock::new(),
            first_words: OnceLock::new(),
        }
    }

    fn first_words(&self) -> &HashSet<String> {
        let keys = ["name = ", "called = ", "commands = "];
        let lines = self
            .text
            .lines()
            .filter(|line| keys.iter().any(|key| line.starts_with(key)));
        let strings = lines.flat_map(|line| line.split('"').skip(1).step_by(2));
        self.first_words
            .get_or_init(|| strings.map(first_word).collect())
    }

    fn runners(&self) -> &[Runner] {
        self.runners
            .get_or_init(|| parse(self.text).expect("a test parses every file of runners"))
    }
}

fn first_word(phrase: &str) -> String {
    phrase
        .split(' ')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase()
}

/// The runners that `phrase` may name or call. No file is parsed for `ls`, `git` or a word of prose.
fn candidates(phrase: &str) -> impl Iterator<Item = &'static Runner> {
    let word = first_word(phrase);
    FILES
        .iter()
        .filter(move |file| file.first_words().contains(&word))
        .flat_map(File::runners)
        .filter(|runner| !runner.commands.is_empty())
}

fn parse(text: &str) -> Result<Vec<Runner>, toml::de::Error> {
    #[derive(Deserialize)]
    struct Rows {
        runner: Vec<toml::Table>,
    }
    let mut rows: Vec<toml::Table> = Vec::new();
    for mut row in toml::from_str::<Rows>(text)?.runner {
        if let Some(name) = row.remove("like") {
            let model = rows.iter().find(|other| other.get("name") == Some(&name));
            let model =
                model.ok_or_else(|| serde::de::Error::custom(format!("no row {name:?}")))?;
            for (key, value) in model {
                if !has("commands called marker", key) {
                    row.entry(key).or_insert_with(|| value.clone());
                }
            }
        }
        rows.push(row);
    }
    rows.into_iter().map(toml::Table::try_into).collect()
}

/// Every runner that can be called.
pub(super) fn all() -> impl Iterator<Item = &'static Runner> {
    FILES
        .iter()
        .flat_map(File::runners)
        .filter(|runner| !runner.commands.is_empty())
}

/// The runner that a phrase of a claim names, such as `cargo clippy` for "clippy".
pub(super) fn called(phrase: &str) -> Option<&'static str> {
    let is_it = |name: &String| name.eq_ignore_ascii_case(phrase);
    candidates(phrase)
        .find(|runner| is_it(&runner.name) || runner.called.iter().any(is_it))
        .map(|runner| runner.name.as_str())
}

/// The runner that `words` call, and its arguments.
pub(super) fn recognise(words: &[String]) -> Option<(&'static Runner, Vec<String>)> {
    let (program, rest) = words.split_first()?;
    let program = program.rsplit('/').next()?;
    candidates(program).find_map(|runner| Some((runner, runner.arguments(program, rest)?)))
}

impl Runner {
    fn arguments(&self, program: &str, words: &[String]) -> Option<Vec<String>> {
        self.commands.iter().find_map(|command| {
            let mut wanted = command.split(' ').peekable();
            wanted.next_if_eq(&program)?;
            let mut arguments: Vec<String> = Vec::new();
            for word in words {
                if wanted.next_if_eq(&word.as_str()).is_some() {
                    continue;
                }
                let is_value = arguments.last().is_some_and(|flag| self.takes_value(flag));
                let is_option = word.starts_with(['-', '+']) || self.harmless.has(word);
                if wanted.peek().is_some() && !is_option && !is_value {
                    return None;
                }
                arguments.push(word.clone());
            }
            wanted.peek().is_none().then_some(arguments)
        })
    }

    /// Whether a list says that `flag` takes a value.
    pub(super) fn takes_value(&self, flag: &str) -> bool {
        let valued = format!("{flag}=");
        [
            &self.harmless,
            &self.stricter,
            &self.selects,
            &self.filters,
            &self.excludes,
            &self.moves,
            &self.inert,
        ]
        .iter()
        .any(|list| list.has(&valued))
    }

    pub(super) fn runs_tests(&self) -> bool {
        self.kinds.contains(&CheckKind::Test)
    }
}
