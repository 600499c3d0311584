//! The cases in `cases/` are small projects, each with commands and what they come down to.
//!
//! `== ` starts a case, `-- PATH` a file, and `$ ` a command, which may start with `cd FOLDER; `
//! and with variables. The lines that follow a command are what is expected of it.

mod bounds;
mod on_disk;
mod real_programs;

use super::{Body, Call, Discovery, Expansion, Project, Step};

const TASKS: [&str; 5] = [
    include_str!("cases/packages.txt"),
    include_str!("cases/make.txt"),
    include_str!("cases/runners.txt"),
    include_str!("cases/python.txt"),
    include_str!("cases/others.txt"),
];
const REACH: &str = include_str!("cases/reach.txt");

#[derive(Default)]
struct Case {
    title: &'static str,
    files: Vec<(&'static str, String)>,
    /// Each command, and the lines expected of it.
    commands: Vec<(&'static str, Vec<&'static str>)>,
}

impl Case {
    /// The project, with each file as `saved` has it.
    fn project(&self, saved: impl Fn(&str) -> String) -> Project {
        let texts: Vec<String> = self.files.iter().map(|(_, text)| saved(text)).collect();
        let paths = self.files.iter().map(|(path, _)| *path);
        let files: Vec<_> = paths.zip(texts.iter().map(String::as_str)).collect();
        Project::in_memory(&files)
    }
}

fn cases(texts: &[&'static str]) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for line in texts.iter().flat_map(|text| text.lines()) {
        if let Some(title) = line.strip_prefix("== ") {
            cases.push(Case {
                title,
                ..Case::default()
            });
            continue;
        }
        let case = cases.last_mut().unwrap();
        if let Some(path) = line.strip_prefix("-- ") {
            case.files.push((path, String::new()));
        } else if let Some(command) = line.strip_prefix("$ ") {
            case.commands.push((command, Vec::new()));
        } else if let Some((_, expected)) = case.commands.last_mut() {
            if !line.is_empty() {
                expected.push(line);
            }
        } else {
            let (_, text) = case.files.last_mut().unwrap();
            text.push_str(line);
            text.push('\n');
        }
    }
    cases
}

struct Typed {
    folder: String,
    env: Vec<(String, String)>,
    words: Vec<String>,
}

impl Typed {
    fn new(line: &str) -> Self {
        let moved = line.strip_prefix("cd ").and_then(|it| it.split_once("; "));
        let (folder, line) = moved.unwrap_or(("", line));
        let mut words = shlex::split(line).unwrap();
        let mut env = Vec::new();
        while let Some((name, value)) = words[0].split_once('=') {
            env.push((name.to_owned(), value.to_owned()));
            words.remove(0);
        }
        let folder = folder.to_owned();
        Self { folder, env, words }
    }

    fn call(&self) -> Call<'_> {
        Call {
            words: &self.words,
            folder: &self.folder,
            env: &self.env,
        }
    }
}

fn shown(step: &Step) -> String {
    let mut line = match &step.body {
        Body::Shell(text) => text.trim().replace('\n', " ⏎ "),
        Body::Unknown(why) => format!("? {why}"),
    };
    if !step.folder.is_empty() {
        line = format!("{}: {line}", step.folder);
    }
    let mut notes: Vec<String> = step
        .env
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    notes.extend(step.args.iter().map(|arg| format!("arg {arg}")));
    let flags = [
        (step.errexit, "errexit"),
        (step.pipefail, "pipefail"),
        (step.ignored, "ignored"),
        (step.may_skip, "may skip"),
        (step.cached, "cached"),
    ];
    notes.extend(flags.iter().filter(|it| it.0).map(|it| it.1.to_owned()));
    if notes.is_empty() {
        return line;
    }
    format!("{line}  [{}]", notes.join(", "))
}

fn expanded(project: &Project, command: &str) -> Vec<String> {
    match project.expand(&Typed::new(command).call()) {
        None => vec!["no task".into()],
        Some(Expansion::Missing(why)) => vec![format!("missing: {why}")],
        Some(Expansion::Unknown(why)) => vec![format!("unknown: {why}")],
        Some(Expansion::Steps(steps)) if steps.is_empty() => vec!["nothing".into()],
        Some(Expansion::Steps(steps)) => steps.iter().map(shown).collect(),
    }
}

/// The command is `DISCOVERY: LINE`, or `packages DISCOVERY: LINE`.
fn reached(project: &Project, command: &str) -> Vec<String> {
    let (name, line) = command.split_once(": ").unwrap();
    let discovery: Discovery =
        serde_json::from_value(name.trim_start_matches("packages ").into()).unwrap();
    let reach = project.reach(discovery, &Typed::new(line).call());
    let mut found = Vec::new();
    if name.starts_with("packages ") {
        for package in project
            .packages()
            .iter()
            .filter(|it| reach.includes_package(it))
        {
            found.push(format!("{}/", package.folder));
        }
    } else {
        for test in project.tests().iter().filter(|it| reach.includes(it)) {
            let kind = if test.doc_tests { "(doc)" } else { "" };
            found.push(format!("{}{kind}", test.path));
        }
    }
    if found.is_empty() {
        found.push("nothing".into());
    }
    let mut lines = vec![found.join(" ")];
    if !reach.args.is_empty() {
        lines.push(format!("adds {}", reach.args.join(" ")));
    }
    lines.extend(reach.disarmed.map(|why| format!("disarmed: {why}")));
    lines
}

fn assert_all(
    texts: &[&'static str],
    answer: fn(&Project, &str) -> Vec<String>,
    saved: fn(&str) -> String,
) {
    let mut wrong = Vec::new();
    for case in cases(texts) {
        for (command, expected) in &case.commands {
            let found = answer(&case.project(saved), command);
            if found != *expected {
                wrong.push(format!(
                    "== {}\n$ {command}\n{}",
                    case.title,
                    found.join("\n")
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "found instead:\n{}", wrong.join("\n"));
}

#[test]
fn a_task_call_expands_as_it_is_defined() {
    assert_all(&TASKS, expanded, str::to_owned);
}

#[test]
fn a_runner_reaches_what_its_configuration_lets_it() {
    assert_all(&[REACH], reached, str::to_owned);
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let saved = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    assert_all(&TASKS, expanded, saved);
    assert_all(&[REACH], reached, saved);
}
