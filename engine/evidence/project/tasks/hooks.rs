//! The hooks that `git commit` and `git push` run, and the programs that manage them.

use serde_json::Value;

use super::script::task_script;
use super::{Resolved, Step, UNKNOWN, Unresolved, allow_only, missing, unknown, with_args};
use crate::evidence::project::args::Args;
use crate::evidence::project::formats::{entries, items, strings, words};
use crate::evidence::project::paths::{child, name_of, parent};
use crate::evidence::project::{Call, Project};

/// What the published hooks of these names run.
const PUBLISHED: [(&str, &str); 10] = [
    ("ruff", "ruff check"),
    ("ruff-check", "ruff check"),
    ("ruff-format", "ruff format"),
    ("black", "black"),
    ("isort", "isort"),
    ("flake8", "flake8"),
    ("mypy", "mypy"),
    ("pyright", "pyright"),
    ("eslint", "eslint"),
    ("shellcheck", "shellcheck"),
];

pub(super) fn git(project: &Project, call: &Call) -> Resolved {
    let mut global = Args::leading(call.args(), "-C -c");
    let (name, skips) = match global.take() {
        Some("commit") => ("pre-commit", "-n --no-verify --dry-run -h --help"),
        Some("push") => ("pre-push", "--no-verify -h --help"),
        _ => return Err(Unresolved::NoTaskCall),
    };
    let own = Args::all(
        global.rest,
        "-m --message -F --file -C -c -t --author --date -o",
    );
    let is_redirected = global.other_than(&["-C --no-pager"]).is_some()
        || project.moved(call.folder, global.value("-C")).is_err();
    if own.has(skips) || is_redirected {
        return Err(Unresolved::NoTaskCall);
    }
    let mut path = project.source.hook(name).ok_or(Unresolved::NoTaskCall)?;
    let is_husky = name_of(parent(&path)) == "_";
    if is_husky {
        path = child(parent(parent(&path)), name);
    }
    let text = project.read(&path).ok_or(Unresolved::NoTaskCall)?;
    let is_off = |variable: &str| matches!(call.variable(variable), Some("0" | "false"));
    if is_off("HUSKY") || is_off("LEFTHOOK") {
        return Err(Unresolved::NoTaskCall);
    }
    let step = if is_husky {
        Step {
            errexit: true,
            ..Step::shell(&path, "", &*text)
        }
    } else if text.contains("hook-impl") {
        Step::shell(name, "", format!("pre-commit run --hook-stage {name}"))
    } else if text.contains("call_lefthook") {
        Step::shell(name, "", format!("lefthook run {name}"))
    } else {
        task_script(&path, "", &text)
    };
    Ok(vec![step])
}

/// Without `--all-files` a hook sees only the staged files, and is skipped if none is for it.
pub(super) fn pre_commit(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "--hook-stage --color -c --config";
    let args = Args::all(call.args(), VALUED);
    let only = match args.operands.as_slice() {
        [] | ["run"] if !args.has("-h --help -V --version") => None,
        ["run", id] => Some(*id),
        ["run", ..] => return Err(unknown("it checks the files that it is given")),
        _ => return Err(Unresolved::NoTaskCall),
    };
    allow_only(
        &args,
        &[VALUED, "-a --all-files -v --verbose --show-diff-on-failure"],
    )?;
    let path = match args.value("-c --config") {
        Some(named) => project.resolve(call.folder, named),
        None => project.first_in("", &[".pre-commit-config.yaml"]),
    };
    let config =
        project.definitions(&path.ok_or(missing(".pre-commit-config.yaml", "the project"))?)?;
    let stage = args
        .value("--hook-stage")
        .unwrap_or("pre-commit")
        .trim_start_matches("pre-");
    let skipped: Vec<&str> = call
        .variable("SKIP")
        .unwrap_or_default()
        .split(',')
        .collect();

    let mut steps = Vec::new();
    for hook in items(&config["repos"])
        .iter()
        .flat_map(|repo| items(&repo["hooks"]))
    {
        let id = hook["id"].as_str().unwrap_or_default();
        let stages = strings(hook.get("stages").unwrap_or(&config["default_stages"]));
        let is_due = stages.is_empty()
            || stages
                .iter()
                .any(|it| it.trim_start_matches("pre-") == stage);
        if !is_due
            || skipped.contains(&id)
            || only.is_some_and(|it| it != id && hook["alias"] != it)
        {
            continue;
        }
        let published = PUBLISHED
            .iter()
            .find(|(name, _)| *name == id)
            .map(|(_, entry)| *entry);
        let Some(entry) = hook["entry"].as_str().or(published) else {
            steps.push(Step::unknown(
                id,
                "",
                format!("the hook `{id}` is defined elsewhere"),
            ));
            continue;
        };
        let is_limited = [hook, &*config]
            .iter()
            .any(|it| it.get("files").is_some() || it.get("exclude").is_some());
        let sees_all = args.has("-a --all-files") && !is_limited;
        let mut given = words(&hook["args"]);
        if hook["pass_filenames"] != false {
            given.push(if sees_all { "." } else { UNKNOWN }.into());
        }
        let mut step = Step::shell(id, "", with_args(entry, &given));
        step.may_skip = !(sees_all || (args.has("-a --all-files") && hook["always_run"] == true));
        steps.push(step);
    }
    Ok(steps)
}

/// Any of its commands may be skipped, by the files that changed or by a setting of this machine.
pub(super) fn lefthook(project: &Project, call: &Call) -> Resolved {
    let args = Args::all(call.args(), "");
    let ["run", name] = args.operands.as_slice() else {
        return Err(Unresolved::NoTaskCall);
    };
    let names = [
        "lefthook.yml",
        ".lefthook.yml",
        "lefthook.yaml",
        ".lefthook.yaml",
        "lefthook.toml",
        "lefthook.json",
    ];
    let path = project
        .first_in("", &names)
        .ok_or(missing(name, "lefthook.yml"))?;
    let hook = &project.definitions(&path)?[name];
    let commands = entries(&hook["commands"]).map(|(_, command)| command);
    let mut steps = Vec::new();
    for job in commands.chain(items(&hook["jobs"])) {
        let folder = project.moved("", job["root"].as_str())?;
        let mut step = Step::unknown(name, &folder, "the job is no single command");
        if let Some(line) = job["run"].as_str() {
            let lists = ["{staged_files}", "{push_files}", "{all_files}", "{files}"];
            let text = lists
                .iter()
                .fold(line.to_owned(), |text, list| text.replace(list, UNKNOWN));
            step = Step::shell(name, &folder, text);
        }
        step.may_skip = true;
        steps.push(step);
    }
    Ok(steps)
}

/// Each command gets the staged files that fit its glob, and is skipped if there are none.
pub(super) fn lint_staged(project: &Project, call: &Call) -> Resolved {
    let names = [
        ".lintstagedrc",
        ".lintstagedrc.json",
        ".lintstagedrc.yaml",
        ".lintstagedrc.yml",
    ];
    let manifest = project.document_in(call.folder, "package.json");
    let file = project
        .first_in(call.folder, &names)
        .map(|path| project.document(&path));
    let config = manifest.get("lint-staged").or(file.as_deref());
    let config = config.filter(|it| Value::is_object(it));
    let config = config.ok_or_else(|| unknown("its configuration is a program"))?;
    let mut steps = Vec::new();
    for command in entries(config).flat_map(|(_, commands)| strings(commands)) {
        let mut step = Step::shell("lint-staged", call.folder, with_args(command, &[UNKNOWN]));
        step.may_skip = true;
        steps.push(step);
    }
    Ok(steps)
}
