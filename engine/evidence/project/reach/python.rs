//! How Python's runners find their configuration and their files.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Pattern, Reach, words_of};
use crate::evidence::project::args::Args;
use crate::evidence::project::formats::{is_on, items, strings, words};
use crate::evidence::project::literals::{Syntax, Token, bracketed, tokens, value};
use crate::evidence::project::paths::{ancestors, child, glob, glob_in, name_of, parent};
use crate::evidence::project::{Call, Language, Project, is_within};

/// The files that may configure a tool, each with the place of the tool's table in it.
type Places = [(&'static str, &'static str)];

const PYTEST: &Places = &[
    ("pytest.toml", "/pytest"),
    (".pytest.toml", "/pytest"),
    ("pytest.ini", "/pytest"),
    (".pytest.ini", "/pytest"),
    ("pyproject.toml", "/tool/pytest/ini_options"),
    ("pyproject.toml", "/tool/pytest"),
    ("tox.ini", "/pytest"),
    ("setup.cfg", "/tool:pytest"),
];
const MYPY: &Places = &[
    ("mypy.ini", "/mypy"),
    (".mypy.ini", "/mypy"),
    ("pyproject.toml", "/tool/mypy"),
    ("setup.cfg", "/mypy"),
];
const PYRIGHT: &Places = &[
    ("pyrightconfig.json", ""),
    ("pyproject.toml", "/tool/pyright"),
    ("pyproject.toml", "/tool/basedpyright"),
];
const RUFF: &Places = &[
    (".ruff.toml", ""),
    ("ruff.toml", ""),
    ("pyproject.toml", "/tool/ruff"),
];
const PYTEST_SKIPS: &str = "*.egg .* _darcs build CVS dist node_modules venv";

/// The path and the table of the file that the call names, or else of the nearest one.
fn settings(
    project: &Project,
    folder: &str,
    named: Option<&str>,
    places: &Places,
) -> (String, Value) {
    let mut candidates = Vec::new();
    if let Some(path) = named.and_then(|named| project.resolve(folder, named)) {
        candidates.extend(places.iter().map(|(_, at)| (path.clone(), *at)));
        candidates.sort_by_key(|(_, pointer)| std::cmp::Reverse(pointer.len()));
    } else {
        for folder in ancestors(folder) {
            candidates.extend(places.iter().map(|(name, at)| (child(folder, name), *at)));
        }
    }
    for (path, pointer) in candidates {
        if project.is_malformed(&path) {
            return (path, Value::Null);
        }
        if let Some(table @ Value::Object(_)) = project.document(&path).pointer(pointer) {
            return (path, table.clone());
        }
    }
    (child(folder, "pyproject.toml"), Value::Null)
}

pub(super) fn pytest(project: &Project, call: &Call) -> Reach {
    let args = Args::all(call.args(), "-c --config-file -k -m -p -o -W -n -r");
    let paths = args.operands.iter().filter_map(|operand| {
        let path = project.resolve(call.folder, operand.split("::").next()?)?;
        (project.is_file(&path) || project.is_folder(&path)).then_some(path)
    });
    let paths: Vec<String> = paths.collect();
    // The search for configuration starts where the paths meet.
    let holds_all = |folder: &&str| paths.iter().all(|path| is_within(path, folder));
    let common = paths.first().and_then(|it| ancestors(it).find(holds_all));
    let named = args.value("-c --config-file");
    let start = common.filter(|_| named.is_none()).unwrap_or(call.folder);
    let (path, mut config) = settings(project, start, named, PYTEST);
    for (key, text) in args.values("-o").iter().filter_map(|it| it.split_once('=')) {
        config[key] = text.into();
    }

    let mut reach = Reach::configured(project, &path, call.folder, Language::Python);
    reach.args = words(&config["addopts"]);
    reach.args.extend(words_of(call, "PYTEST_ADDOPTS"));
    let setting = |key: &str, default: &str| match &config[key] {
        Value::Null => words(&default.into()),
        given => words(given),
    };
    let files = project.files_in(call.folder);
    if paths.is_empty() && parent(&path) == call.folder {
        let found = named_by(files, call.folder, &setting("testpaths", ""));
        // pytest falls back to the whole folder when `testpaths` names nothing that exists.
        if !found.is_empty() {
            reach.roots = found;
        }
    }
    let names = setting("python_files", "test_*.py *_test.py");
    let names = names.iter().filter_map(|name| glob(&format!("**/{name}")));
    let mut include: Vec<_> = names.map(Pattern::Glob).collect();
    let named_files = paths.iter().filter(|path| project.is_file(path));
    include.extend(named_files.cloned().map(Pattern::Path));
    reach.include = Some(include);
    for skipped in setting("norecursedirs", PYTEST_SKIPS) {
        let pattern = glob_in(start, &format!("**/{skipped}/*"));
        reach.exclude.extend(pattern.map(Pattern::Glob));
    }
    for conftest in files.iter().filter(|file| name_of(file) == "conftest.py") {
        reach.exclude.extend(ignored_by(project, conftest));
    }
    reach
}

/// The files and folders that the globs name from `folder`.
fn named_by(files: &[String], folder: &str, patterns: &[String]) -> Vec<String> {
    let mut found = BTreeSet::new();
    for glob in patterns.iter().filter_map(|it| glob_in(folder, it)) {
        for file in files {
            found.extend(ancestors(file).find(|path| glob.is_match(path)));
        }
    }
    found.into_iter().map(str::to_owned).collect()
}

/// What a `conftest.py` may put into `collect_ignore`, under whichever condition.
fn ignored_by(project: &Project, conftest: &str) -> Vec<Pattern> {
    let source = project.read(conftest).unwrap_or_default();
    if !source.contains("collect_ignore") {
        return Vec::new();
    }
    let tokens = tokens(&source, Syntax::Python);
    let mut ignored = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if !matches!(token, Token::Word("collect_ignore" | "collect_ignore_glob")) {
            continue;
        }
        let mut near = tokens[at..].iter().take(4);
        let Some(open) = near.position(|it| matches!(it, Token::Mark('[' | '('))) else {
            continue;
        };
        for part in bracketed(&tokens[at + open..]).0 {
            let listed = value(part);
            let globs = strings(&listed).into_iter();
            ignored.extend(globs.filter_map(|it| glob_in(parent(conftest), it)));
        }
    }
    ignored.into_iter().map(Pattern::Glob).collect()
}

/// Discovery enters only packages, and runs only the classes that derive from `TestCase`.
pub(super) fn unittest(project: &Project, call: &Call) -> Reach {
    let valued = "-s --start-directory -p --pattern -t --top-level-directory -k";
    let args = Args::all(call.args(), valued);
    let mut operands = args.operands.iter().copied().peekable();
    operands.next_if_eq(&"unittest");
    let is_discovery = operands.peek().is_none() || operands.next_if_eq(&"discover").is_some();
    let mut reach = Reach::below(call.folder, Language::Python);
    if !is_discovery {
        return reach;
    }
    let start = args.value("-s --start-directory").or(operands.next());
    let pattern = args.value("-p --pattern").or(operands.next());
    let Some(start) = project.resolve(call.folder, start.unwrap_or(".")) else {
        return Reach::default();
    };
    let pattern = glob(&format!("**/{}", pattern.unwrap_or("test*.py")));
    reach.include = Some(pattern.map(Pattern::Glob).into_iter().collect());

    let mut unentered = BTreeSet::new();
    for test in project.tests().iter().filter(|it| reach.includes(it)) {
        let mut folders = ancestors(parent(&test.path)).take_while(|it| it.len() > start.len());
        let source = project.read(&test.path).unwrap_or_default();
        if source.lines().any(|line| line.starts_with("def test"))
            || folders.any(|folder| !project.is_file(&child(folder, "__init__.py")))
        {
            unentered.insert(test.path.clone());
        }
    }
    reach.exclude = unentered.into_iter().map(Pattern::Path).collect();
    reach.roots = vec![start];
    reach
}

pub(super) fn mypy(project: &Project, call: &Call) -> Reach {
    let named = Args::all(call.args(), "--config-file").value("--config-file");
    let (path, config) = settings(project, call.folder, named, MYPY);
    let document = project.document(&path);
    let ignores_all =
        |table: &Value| is_on(&table["ignore_errors"]) && strings(&table["module"]).contains(&"*");
    let mut reach = Reach::configured(project, &path, call.folder, Language::Python);
    if is_on(&config["ignore_errors"])
        || is_on(&document["mypy-*"]["ignore_errors"])
        || items(&config["overrides"]).iter().any(ignores_all)
    {
        reach.disarmed = Some(format!("{path} ignores all errors"));
    }
    reach
}

pub(super) fn pyright(project: &Project, call: &Call) -> Reach {
    let named = Args::all(call.args(), "-p --project").value("-p --project");
    let named = named.filter(|path| path.ends_with(".json") || path.ends_with(".toml"));
    let (path, config) = settings(project, call.folder, named, PYRIGHT);
    let mut reach = Reach::configured(project, &path, call.folder, Language::Python);
    if config["typeCheckingMode"] == "off" {
        reach.disarmed = Some(format!("{path} turns type checking off"));
    }
    reach
}

pub(super) fn ruff(project: &Project, call: &Call) -> Reach {
    let args = Args::all(call.args(), "--config");
    let named = args.value("--config").filter(|it| it.ends_with(".toml"));
    let (path, config) = settings(project, call.folder, named, RUFF);
    let mut reach = Reach::configured(project, &path, call.folder, Language::Python);
    if !args.operands.contains(&"format") {
        let lint = config.get("lint").unwrap_or(&config);
        let selects_nothing = lint["select"].as_array().is_some_and(Vec::is_empty)
            && lint["extend-select"].is_null()
            && !args.has("--select --extend-select");
        if selects_nothing || is_on(&config["fix-only"]) {
            reach.disarmed = Some(format!("{path} has it report nothing"));
        }
    }
    reach
}
