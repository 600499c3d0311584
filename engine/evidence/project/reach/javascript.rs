//! How JavaScript's runners find their configuration and their files.
//!
//! A setting that chooses files and is computed reaches no file, since none can be shown.

use std::rc::Rc;

use regex::Regex;
use serde_json::Value;

use super::{Pattern, Reach};
use crate::evidence::project::args::Args;
use crate::evidence::project::formats::{is_on, items, strings};
use crate::evidence::project::literals::{computed, first_list_in};
use crate::evidence::project::paths::{ancestors, child, glob, glob_in, join, parent};
use crate::evidence::project::{Call, Language, Project};

const EXTENSIONS: [&str; 7] = ["ts", "js", "mts", "mjs", "cts", "cjs", "json"];
const TESTS_AND_SPECS: &str = "**/*.{test,spec}.*";

/// A runner's settings, and the folder from which their paths lead.
struct Config {
    folder: String,
    settings: Rc<Value>,
}

impl Config {
    /// The file that the call names, or the first with one of the stems in the nearest package.
    fn find(project: &Project, call: &Call, stems: &[&str]) -> Self {
        let named = Args::all(call.args(), "-c --config").value("-c --config");
        let path = match named {
            Some(named) => project.resolve(call.folder, named),
            None => config_near(project, call.folder, stems),
        };
        match path {
            Some(path) => Self {
                folder: parent(&path).into(),
                settings: project.document(&path),
            },
            None => Self {
                folder: call.folder.into(),
                settings: Rc::default(),
            },
        }
    }
}

fn config_near(project: &Project, folder: &str, stems: &[&str]) -> Option<String> {
    for folder in ancestors(folder) {
        for stem in stems {
            for extension in EXTENSIONS {
                let path = child(folder, &format!("{stem}.{extension}"));
                if project.is_file(&path) {
                    return Some(path);
                }
            }
        }
        if project.is_file(&child(folder, "package.json")) {
            break;
        }
    }
    None
}

/// The patterns of a list. `None` if one of them is computed or cannot be read.
fn patterns(list: &Value, read: impl Fn(&str) -> Option<Pattern>) -> Option<Vec<Pattern>> {
    // A runner's own defaults exclude no test.
    let is_default = |item: &&Value| computed(item).is_some_and(|it| it.contains("efault"));
    let own = items(list).iter().filter(|item| !is_default(item));
    own.map(|item| read(item.as_str()?)).collect()
}

fn globs(folder: &str, list: &Value) -> Option<Vec<Pattern>> {
    patterns(list, |pattern| {
        let pattern = pattern.replace("<rootDir>/", "");
        glob_in(folder, &pattern).map(Pattern::Glob)
    })
}

fn regexes(folder: &str, list: &Value) -> Option<Vec<Pattern>> {
    let root = format!("^/{}", regex::escape(folder));
    patterns(list, |pattern| {
        let pattern = pattern.replace("<rootDir>", root.trim_end_matches('/'));
        Regex::new(&pattern).ok().map(Pattern::Regex)
    })
}

/// A folder that a setting names from `base`. `None` if it is computed or lies outside.
fn folder_of(base: &str, setting: &Value) -> Option<String> {
    match setting {
        Value::Null => Some(base.into()),
        path => join(base, &path.as_str()?.replace("<rootDir>", ".")),
    }
}

fn or_default(setting: &Value, default: &str) -> Value {
    match setting {
        Value::Null => default.into(),
        given => given.clone(),
    }
}

/// The reach of a runner with several projects.
fn union(projects: impl Iterator<Item = Option<Reach>>) -> Reach {
    Reach {
        projects: Some(projects.flatten().collect()),
        ..Reach::default()
    }
}

pub(super) fn jest(project: &Project, call: &Call) -> Reach {
    let mut config = Config::find(project, call, &["jest.config"]);
    if config.settings.is_null()
        && let Some(manifest) = project.nearest(call.folder, &["package.json"])
    {
        config.folder = parent(&manifest).into();
        config.settings = Rc::new(project.document(&manifest)["jest"].clone());
    }
    let mut reach = match &config.settings["projects"] {
        Value::Null => jest_project(&config.folder, &config.settings).unwrap_or_default(),
        list => {
            let projects = listed_projects(project, &config.folder, list, &["jest.config"]);
            union(
                projects
                    .iter()
                    .map(|it| jest_project(&it.folder, &it.settings)),
            )
        }
    };
    if let Some(pattern) = config.settings["testNamePattern"].as_str() {
        reach.args = vec!["-t".into(), pattern.into()];
    }
    reach
}

fn jest_project(folder: &str, settings: &Value) -> Option<Reach> {
    let root = folder_of(folder, &settings["rootDir"])?;
    let mut reach = Reach::below(&root, Language::JavaScript);
    if !settings["roots"].is_null() {
        let roots = items(&settings["roots"]).iter();
        reach.roots = roots.filter_map(|it| folder_of(&root, it)).collect();
    }
    reach.include = Some(match &settings["testRegex"] {
        Value::Null => globs(&root, &or_default(&settings["testMatch"], TESTS_AND_SPECS))?,
        list => regexes(&root, list)?,
    });
    reach.exclude = regexes(&root, &settings["testPathIgnorePatterns"])?;
    Some(reach)
}

/// The projects of a list, each given in place or by a glob of folders or configuration files.
fn listed_projects(project: &Project, folder: &str, list: &Value, stems: &[&str]) -> Vec<Config> {
    let mut configs = Vec::new();
    for item in items(list).iter().filter(|item| computed(item).is_none()) {
        let Some(pattern) = item.as_str() else {
            configs.push(Config {
                folder: folder.into(),
                settings: Rc::new(item.clone()),
            });
            continue;
        };
        let Some(glob) = glob_in(folder, &pattern.replace("<rootDir>", ".")) else {
            continue;
        };
        for path in project.files_in(folder) {
            let config = if glob.is_match(path) {
                Some(path.clone())
            } else if path.ends_with("package.json") && glob.is_match(parent(path)) {
                config_near(project, parent(path), stems)
            } else {
                continue;
            };
            configs.push(Config {
                folder: parent(path).into(),
                settings: config.map(|it| project.document(&it)).unwrap_or_default(),
            });
        }
    }
    configs
}

pub(super) fn vitest(project: &Project, call: &Call) -> Reach {
    let stems = ["vitest.config", "vite.config"];
    let config = Config::find(project, call, &stems);
    let test = &config.settings["test"];
    let in_file = config_near(project, call.folder, &["vitest.workspace"])
        .and_then(|path| project.read(&path))
        .map(|source| first_list_in(&source));
    let listed = test.get("projects").or(test.get("workspace"));
    let mut reach = match listed.or(in_file.as_ref()) {
        None => vitest_project(call.folder, &config.settings, &Value::Null).unwrap_or_default(),
        Some(list) => {
            let projects = listed_projects(project, &config.folder, list, &stems);
            let each = projects.iter();
            union(each.map(|own| vitest_project(&own.folder, &own.settings, test)))
        }
    };
    if let Some(pattern) = test.get("testNamePattern") {
        reach.args = vec!["-t".into(), pattern.to_string()];
    }
    reach
}

/// `shared` holds the settings that a project may extend.
fn vitest_project(folder: &str, settings: &Value, shared: &Value) -> Option<Reach> {
    let test = &settings["test"];
    if computed(test).is_some() {
        return None;
    }
    let root = test.get("root").unwrap_or(&settings["root"]);
    let root = match computed(root) {
        Some("__dirname" | "import.meta.dirname") => folder.into(),
        _ => folder_of(folder, root)?,
    };
    let root = folder_of(&root, &test["dir"])?;
    let mut reach = Reach::below(&root, Language::JavaScript);
    let extends = settings["extends"] == true;
    let include = match &test["include"] {
        Value::Null if extends => &shared["include"],
        own => own,
    };
    reach.include = Some(globs(&root, &or_default(include, TESTS_AND_SPECS))?);
    reach.exclude = globs(&root, &test["exclude"])?;
    if extends {
        reach.exclude.extend(globs(&root, &shared["exclude"])?);
    }
    Some(reach)
}

pub(super) fn playwright(project: &Project, call: &Call) -> Reach {
    let config = Config::find(project, call, &["playwright.config"]);
    let top = &*config.settings;
    let mut reach = match &top["projects"] {
        Value::Array(projects) => {
            let each = projects.iter();
            union(each.map(|own| playwright_project(&config.folder, own, top)))
        }
        _ => playwright_project(&config.folder, top, top).unwrap_or_default(),
    };
    if let Some(pattern) = top.get("grep").or(top.get("grepInvert")) {
        reach.args = vec!["--grep".into(), pattern.to_string()];
    }
    reach
}

fn playwright_project(folder: &str, own: &Value, top: &Value) -> Option<Reach> {
    let setting = |key: &str| own.get(key).unwrap_or(&top[key]);
    let root = folder_of(folder, setting("testDir"))?;
    let anywhere = |pattern: &str| glob(&format!("**/{pattern}")).map(Pattern::Glob);
    let mut reach = Reach::below(&root, Language::JavaScript);
    let include = or_default(setting("testMatch"), "*.{test,spec}.*");
    reach.include = Some(patterns(&include, anywhere)?);
    reach.exclude = patterns(setting("testIgnore"), anywhere)?;
    Some(reach)
}

pub(super) fn mocha(project: &Project, call: &Call) -> Reach {
    let names = ["cjs", "js", "yaml", "yml", "jsonc", "json"].map(|it| format!(".mocharc.{it}"));
    let config = match project.nearest(call.folder, &names.each_ref().map(String::as_str)) {
        Some(path) => (*project.document(&path)).clone(),
        None => project.document_in(call.folder, "package.json")["mocha"].clone(),
    };
    let args = Args::all(
        call.args(),
        "-r --require -R --reporter -t --timeout -g --grep",
    );
    let mut reach = Reach::below(call.folder, Language::JavaScript);
    for filter in ["grep", "fgrep"] {
        if let Some(pattern) = config.get(filter) {
            reach
                .args
                .extend([format!("--{filter}"), pattern.to_string()]);
        }
    }
    if is_on(&config["dry-run"]) || is_on(&config["pass-on-failing-test-suite"]) {
        reach.disarmed = Some("its configuration lets it pass whatever the tests do".into());
    }
    let mut specs = strings(&config["spec"]);
    specs.extend(&args.operands);
    if specs.is_empty() {
        specs.push("test");
    }
    let is_recursive = is_on(&config["recursive"]) || args.has("--recursive");
    let mut include = Vec::new();
    for spec in specs {
        let is_folder = join(call.folder, spec).is_some_and(|path| project.is_folder(&path));
        let pattern = if is_folder && !is_recursive {
            format!("{spec}/*.*")
        } else {
            spec.to_owned()
        };
        include.extend(glob_in(call.folder, &pattern).map(Pattern::Glob));
    }
    reach.include = Some(include);
    let ignored = config.get("ignore").unwrap_or(&config["exclude"]);
    match globs(call.folder, ignored) {
        Some(exclude) => reach.exclude = exclude,
        None => reach.roots.clear(),
    }
    reach
}

pub(super) fn bun(project: &Project, call: &Call) -> Reach {
    let test = &project.document_in(call.folder, "bunfig.toml")["test"];
    let mut reach = Reach::below(call.folder, Language::JavaScript);
    reach.roots = Vec::from_iter(folder_of(call.folder, &test["root"]));
    reach.exclude = globs(call.folder, &test["pathIgnorePatterns"]).unwrap_or_default();
    reach
}

pub(super) fn deno(project: &Project, call: &Call) -> Reach {
    let mut reach = Reach::below(call.folder, Language::JavaScript);
    reach.include = globs("", &"**/*{_,.}test.*".into());
    let Some(path) = project.nearest(call.folder, &["deno.json", "deno.jsonc"]) else {
        return reach;
    };
    let config = project.document(&path);
    let own = &config[call.args().first().map_or("", String::as_str)];
    if own["include"].is_array() {
        reach.include = globs(parent(&path), &own["include"]);
    }
    for list in [&config["exclude"], &own["exclude"]] {
        reach
            .exclude
            .extend(globs(parent(&path), list).into_iter().flatten());
    }
    reach
}
