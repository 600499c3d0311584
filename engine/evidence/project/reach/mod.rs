//! What a runner reaches when it is given no filter, as the project's configuration has it.

mod cargo;
mod javascript;
mod others;
mod python;
mod typescript;

use std::collections::BTreeSet;

use globset::GlobMatcher;
use regex::Regex;
use serde::Deserialize;

use super::args::Args;
use super::formats::{is_on, scalar};
use super::paths::{ancestors, below, parent};
use super::{Call, Language, Package, Project, TestFile, is_within};

/// The rules by which a runner finds its configuration and its files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Discovery {
    /// Everything below the folder, in any language.
    #[default]
    Folder,
    Cargo,
    Nextest,
    Go,
    Golangci,
    Pytest,
    Unittest,
    Mypy,
    Pyright,
    Ruff,
    Jest,
    Vitest,
    Playwright,
    Mocha,
    Bun,
    Deno,
    Tsc,
    Rspec,
    Minitest,
    Phpunit,
    Maven,
}

/// What one call of a runner would check if it had no filter and no path.
#[derive(Debug, Default)]
pub(crate) struct Reach {
    /// The arguments that configuration and variables add to those that were typed.
    pub args: Vec<String>,
    /// Why it checks nothing, or cannot fail.
    pub disarmed: Option<String>,
    language: Option<Language>,
    /// It looks nowhere else.
    roots: Vec<String>,
    /// The folders of the only packages that it enters.
    packages: Option<BTreeSet<String>>,
    /// A file must fit one of these.
    include: Option<Vec<Pattern>>,
    exclude: Vec<Pattern>,
    /// A runner's projects, of which one must reach a file, if it has any.
    projects: Option<Vec<Reach>>,
    skips_doc_tests: bool,
    only_doc_tests: bool,
}

#[derive(Debug)]
enum Pattern {
    /// A file, or a folder with all below it.
    Path(String),
    /// The same, for each path that fits.
    Glob(GlobMatcher),
    /// Searched for in the path, which is given a leading `/`.
    Regex(Regex),
}

impl Pattern {
    fn matches(&self, path: &str) -> bool {
        match self {
            Self::Path(folder) => is_within(path, folder),
            Self::Glob(glob) => ancestors(path).any(|path| glob.is_match(path)),
            Self::Regex(regex) => regex.is_match(&format!("/{path}")),
        }
    }
}

impl Reach {
    /// Everything of one language in a folder.
    fn below(folder: &str, language: Language) -> Self {
        Self {
            language: Some(language),
            roots: vec![folder.into()],
            ..Self::default()
        }
    }

    /// The same, with the settings in `path`. If that is there and cannot be read, it may say anything.
    fn configured(project: &Project, path: &str, folder: &str, language: Language) -> Self {
        let mut reach = Self::below(folder, language);
        if project.is_malformed(path) {
            reach.disarmed = Some(format!("{path} cannot be read"));
        }
        reach
    }

    /// Whether the call would run the tests of this file.
    pub(crate) fn includes(&self, test: &TestFile) -> bool {
        if let Some(projects) = &self.projects {
            return projects.iter().any(|project| project.includes(test));
        }
        let matches = |patterns: &[Pattern]| patterns.iter().any(|it| it.matches(&test.path));
        let is_skipped = if test.doc_tests {
            self.skips_doc_tests
        } else {
            self.only_doc_tests || matches(&self.exclude)
        };
        !is_skipped
            && self.enters(test.language, &test.package, &test.path)
            && self.include.as_deref().is_none_or(matches)
    }

    /// Whether the call would check this package as a whole.
    pub(crate) fn includes_package(&self, package: &Package) -> bool {
        self.enters(package.language, &package.folder, &package.folder)
            && !self.exclude.iter().any(|it| it.matches(&package.folder))
    }

    fn enters(&self, language: Language, package: &str, path: &str) -> bool {
        self.language.is_none_or(|own| own == language)
            && self.packages.as_ref().is_none_or(|it| it.contains(package))
            && self.roots.iter().any(|root| is_within(path, root))
    }
}

impl Project {
    /// What a runner reaches. The call's words are the runner's own, with its program first.
    pub(crate) fn reach(&self, discovery: Discovery, call: &Call) -> Reach {
        match discovery {
            Discovery::Folder => Reach {
                roots: vec![call.folder.into()],
                ..Reach::default()
            },
            Discovery::Cargo => cargo::cargo(self, call),
            Discovery::Nextest => cargo::nextest(self, call),
            Discovery::Go => go(self, call),
            Discovery::Golangci => golangci(self, call),
            Discovery::Pytest => python::pytest(self, call),
            Discovery::Unittest => python::unittest(self, call),
            Discovery::Mypy => python::mypy(self, call),
            Discovery::Pyright => python::pyright(self, call),
            Discovery::Ruff => python::ruff(self, call),
            Discovery::Jest => javascript::jest(self, call),
            Discovery::Vitest => javascript::vitest(self, call),
            Discovery::Playwright => javascript::playwright(self, call),
            Discovery::Mocha => javascript::mocha(self, call),
            Discovery::Bun => javascript::bun(self, call),
            Discovery::Deno => javascript::deno(self, call),
            Discovery::Tsc => typescript::tsc(self, call),
            Discovery::Rspec => others::rspec(self, call),
            Discovery::Minitest => others::minitest(call),
            Discovery::Phpunit => others::phpunit(self, call),
            Discovery::Maven => others::maven(self, call),
        }
    }
}

/// The words of a variable that holds arguments.
fn words_of(call: &Call, variable: &str) -> Vec<String> {
    super::formats::words(&call.variable(variable).unwrap_or_default().into())
}

/// `./...` stops at a folder that is a module of its own, even within a workspace.
fn go(project: &Project, call: &Call) -> Reach {
    let mut reach = Reach::below(call.folder, Language::Go);
    reach.args = words_of(call, "GOFLAGS");
    let manifest = project.nearest(call.folder, &["go.mod"]);
    let module = manifest.as_deref().map_or("", parent);
    reach.packages = Some(BTreeSet::from([module.to_owned()]));

    let flags: Vec<String> = [&reach.args, call.args()].concat();
    let tags = go_tags(&flags);
    if call.args().first().is_some_and(|word| word == "test") {
        for path in project.files_in(call.folder) {
            if path.ends_with("_test.go") && go_skips(project, call.folder, path, &tags) {
                reach.exclude.push(Pattern::Path(path.clone()));
            }
        }
    }
    reach
}

/// The value of the last `-tags`.
fn go_tags(flags: &[String]) -> Vec<&str> {
    let mut list = "";
    for (at, flag) in flags.iter().enumerate() {
        match flag.trim_start_matches('-').strip_prefix("tags") {
            Some("") => list = flags.get(at + 1).map_or("", String::as_str),
            Some(rest) => list = rest.strip_prefix('=').unwrap_or(list),
            None => {}
        }
    }
    list.split([',', ' ']).collect()
}

/// Whether a test file is in a folder that go passes over, or needs a build tag that is not given.
fn go_skips(project: &Project, folder: &str, path: &str, tags: &[&str]) -> bool {
    const PLATFORMS: &str = "linux darwin windows unix freebsd openbsd netbsd js wasm wasip1 \
        amd64 arm64 arm 386 cgo race ignore";
    let mut parts = below(path, folder).unwrap_or_default().split('/');
    if parts.any(|part| part.starts_with(['_', '.'])) {
        return true;
    }
    let source = project.read(path).unwrap_or_default();
    let mut header = source.lines().take_while(|it| !it.starts_with("package "));
    let Some(constraint) = header.find_map(|line| line.strip_prefix("//go:build ")) else {
        return false;
    };
    let is_lacking = |term: &str| {
        term.starts_with(char::is_alphabetic)
            && !term.starts_with("go1")
            && !tags.contains(&term)
            && !super::args::listed(PLATFORMS, term)
    };
    constraint.split([' ', '(', ')', '&', '|']).any(is_lacking)
}

fn golangci(project: &Project, call: &Call) -> Reach {
    let mut reach = go(project, call);
    let names = [
        ".golangci.yml",
        ".golangci.yaml",
        ".golangci.toml",
        ".golangci.json",
    ];
    let path = match Args::all(call.args(), "-c --config").value("-c --config") {
        Some(named) => project.resolve(call.folder, named),
        None => project.nearest(call.folder, &names),
    };
    if let Some(path) = path {
        let config = project.document(&path);
        let issues = &config["issues"];
        if scalar(&config["run"]["issues-exit-code"]).as_deref() == Some("0") {
            reach.disarmed = Some(format!("{path} makes it exit with 0 whatever it finds"));
        } else if is_on(&issues["new"]) || issues["new-from-rev"].is_string() {
            reach.args.push("--new".into());
        }
    }
    reach
}
