//! The tasks of mise, in its TOML files and in its folders of scripts.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::script::{run_by, task_script};
use super::{
    Resolved, Step, UNKNOWN, Unresolved, allow_only, interpolate, missing, past_dashes, quoted,
    unknown, variables, with_args,
};
use crate::evidence::project::args::{Args, listed};
use crate::evidence::project::formats::{entries, items, scalar, strings, words};
use crate::evidence::project::paths::{ancestors, below, child, fits, join};
use crate::evidence::project::{Call, Project};

/// From the weakest to the strongest.
const CONFIGS: [&str; 8] = [
    ".config/mise/config.toml",
    ".config/mise.toml",
    ".mise/config.toml",
    "mise/config.toml",
    "mise.toml",
    ".mise.toml",
    "mise.local.toml",
    ".mise.local.toml",
];
const SCRIPT_FOLDERS: [&str; 5] = [
    "mise-tasks",
    ".mise-tasks",
    "mise/tasks",
    ".mise/tasks",
    ".config/mise/tasks",
];
const OWN_COMMANDS: &str = "activate backends bin-paths cache completion config deactivate doctor \
    edit en env fmt generate i implode install latest link lock ls ls-remote outdated plugins \
    prepare prune registry reshim search self-update set settings shell sync tasks tool trust \
    uninstall unset unuse up upgrade use version watch where which";
const VALUED: &str = "-C --cd -j --jobs -o --output -t --tool";
const FLAGS: &str = "-c --continue-on-error -f --force -q --quiet -r --raw -S --silent -v \
    --verbose -y --yes --no-timings --no-cache --no-prepare --skip-deps -n --dry-run";

pub(super) fn mise(project: &Project, call: &Call) -> Resolved {
    let mut args = Args::leading(call.args(), VALUED);
    if args.subcommand("exec x", VALUED) {
        let folder = project.moved(call.folder, args.value("-C --cd"))?;
        let dashes = args.rest.iter().position(|word| word == "--");
        let command = &args.rest[dashes.ok_or(Unresolved::NoTaskCall)? + 1..];
        let mut step = Step::shell("exec", &folder, quoted(command));
        step.env = Tasks::load(project, &folder)?.env;
        return Ok(vec![step]);
    }
    if args.rest.get(1).is_some_and(|word| word == "run") {
        args.subcommand("tasks task", VALUED);
    }
    let is_run = args.subcommand("run r", VALUED);
    if !is_run && args.rest.first().is_none_or(|it| listed(OWN_COMMANDS, it)) {
        return Err(Unresolved::NoTaskCall);
    }
    allow_only(&args, &[VALUED, FLAGS])?;
    if args.has("-n --dry-run") {
        return Ok(Vec::new());
    }
    let folder = project.moved(call.folder, args.value("-C --cd"))?;
    let mut plan = Plan {
        project,
        tasks: &Tasks::load(project, &folder)?,
        args: &args,
        called_from: &folder,
        done: HashSet::new(),
        steps: Vec::new(),
    };
    for invocation in args.rest.split(|word| word == ":::") {
        match invocation.split_first() {
            Some((name, given)) => plan.run(name, past_dashes(given), 0)?,
            None => plan.run("default", &[], 0)?,
        }
    }
    Ok(plan.steps)
}

#[derive(Default)]
struct Tasks {
    by_name: BTreeMap<String, Task>,
    env: Vec<(String, String)>,
    vars: BTreeMap<String, String>,
}

struct Task {
    /// The folder whose configuration defines it.
    root: String,
    /// A table, in which a script's path is `file`.
    settings: Value,
}

impl Tasks {
    fn load(project: &Project, folder: &str) -> Resolved<Self> {
        let mut tasks = Self::default();
        let roots: Vec<&str> = ancestors(folder).collect();
        for root in roots.into_iter().rev() {
            let paths = CONFIGS.iter().map(|name| child(root, name));
            let paths = paths.filter(|path| project.is_file(path));
            let configs: Vec<_> = paths
                .map(|it| project.definitions(&it))
                .collect::<Resolved<_>>()?;
            let shared = |key: &str| {
                configs
                    .iter()
                    .rev()
                    .find_map(|it| it["task_config"].get(key))
            };
            let includes = shared("includes").map_or(SCRIPT_FOLDERS.to_vec(), strings);
            for path in includes.iter().filter_map(|it| join(root, it)) {
                if project.is_folder(&path) {
                    tasks.add_scripts(project, root, &path)?;
                } else if path.ends_with(".toml") {
                    tasks.add_table(project, root, &project.document(&path))?;
                }
            }
            for config in &configs {
                tasks.add_table(project, root, &config["tasks"])?;
                tasks.env.extend(
                    variables(&config["env"])
                        .into_iter()
                        .filter(|it| it.0 != "_"),
                );
                tasks.vars.extend(variables(&config["vars"]));
            }
            if let Some(dir) = shared("dir") {
                for task in tasks.by_name.values_mut().filter(|it| it.root == root) {
                    if task.settings["dir"].is_null() {
                        task.settings["dir"] = dir.clone();
                    }
                }
            }
        }
        Ok(tasks)
    }

    fn add_table(&mut self, project: &Project, root: &str, table: &Value) -> Resolved<()> {
        for (name, definition) in entries(table) {
            project.spend(64)?;
            let settings = match definition {
                Value::Object(_) => definition.clone(),
                run => json!({ "run": run }),
            };
            let is_script = |task: &Task| task.settings.get("file").is_some();
            if settings["run"].is_null() && self.by_name.get(name).is_some_and(is_script) {
                // It only describes the script of that name.
                continue;
            }
            let root = root.to_owned();
            self.by_name.insert(name.clone(), Task { root, settings });
        }
        Ok(())
    }

    /// A script is named by its path, and has its settings in `#MISE` comments.
    fn add_scripts(&mut self, project: &Project, root: &str, folder: &str) -> Resolved<()> {
        for path in project.files_in(folder) {
            let Some(text) = project.read(path) else {
                continue;
            };
            project.spend(text.len() / 16)?;
            let prefixes = ["#MISE ", "# [MISE] ", "#[MISE] ", "//MISE "];
            let header = text
                .lines()
                .filter_map(|line| prefixes.iter().find_map(|prefix| line.strip_prefix(prefix)));
            let header = header.collect::<Vec<_>>().join("\n");
            let mut settings: Value = toml::from_str(&header).unwrap_or(json!({}));
            settings["file"] = below(path, root).into();
            let inside = below(path, folder).unwrap_or_default();
            let stem = inside.rsplit_once('.').map_or(inside, |(stem, _)| stem);
            let name = stem.trim_end_matches("/_default").replace('/', ":");
            let root = root.to_owned();
            self.by_name.insert(name, Task { root, settings });
        }
        Ok(())
    }

    fn named(&self, pattern: &str) -> Vec<(&String, &Task)> {
        let is_named = |(name, task): &(&String, &Task)| {
            fits(pattern, name) || strings(&task.settings["alias"]).contains(&pattern)
        };
        self.by_name.iter().filter(is_named).collect()
    }
}

struct Plan<'a> {
    project: &'a Project,
    tasks: &'a Tasks,
    args: &'a Args<'a>,
    called_from: &'a str,
    done: HashSet<(String, Vec<String>)>,
    steps: Vec<Step>,
}

impl Plan<'_> {
    fn run(&mut self, pattern: &str, given: &[String], depth: usize) -> Resolved<()> {
        self.project.enter_task(depth)?;
        if pattern.starts_with("//") || pattern.starts_with(':') || pattern.contains("{{") {
            return Err(unknown(format!(
                "the task `{pattern}` is defined elsewhere"
            )));
        }
        let found = self.tasks.named(pattern);
        if found.is_empty() && !pattern.contains('*') {
            return Err(missing(pattern, "mise's configuration"));
        }
        for (name, task) in found {
            if !self.done.insert((name.clone(), given.to_vec())) {
                continue;
            }
            let with_dependencies = !self.args.has("--skip-deps");
            if with_dependencies {
                self.run_each(&task.settings["depends"], depth)?;
            }
            let start = self.steps.len();
            self.add_steps(name, task, given, depth)?;
            let is_cached = task.settings.get("sources").is_some() && !self.args.has("-f --force");
            for step in &mut self.steps[start..] {
                step.cached |= is_cached;
            }
            if with_dependencies {
                self.run_each(&task.settings["depends_post"], depth)?;
            }
        }
        Ok(())
    }

    /// Each item is a task's name with its arguments, as a line, a list or a table.
    fn run_each(&mut self, list: &Value, depth: usize) -> Resolved<()> {
        for item in items(list) {
            let mut line = words(item.get("task").unwrap_or(item));
            line.extend(words(&item["args"]));
            if let Some((name, given)) = line.split_first() {
                self.run(name, given, depth + 1)?;
            }
        }
        Ok(())
    }

    fn add_steps(
        &mut self,
        name: &str,
        task: &Task,
        given: &[String],
        depth: usize,
    ) -> Resolved<()> {
        let settings = &task.settings;
        let dir = scalar(&settings["dir"])
            .map(|dir| self.render(&dir, task))
            .transpose()?;
        let folder = self.project.moved(&task.root, dir.as_deref())?;
        let mut env = self.tasks.env.clone();
        env.extend(variables(&settings["env"]));
        if let Some(file) = settings["file"].as_str() {
            let path = self.project.resolve(&task.root, file);
            let found = path.and_then(|path| Some((self.project.read(&path)?, path)));
            let (text, path) = found.ok_or_else(|| unknown(format!("{file} cannot be read")))?;
            let mut step = task_script(&path, &folder, &text);
            step.args = given.to_vec();
            step.env = env;
            self.steps.push(step);
            return Ok(());
        }
        let scripts = items(&settings["run"]);
        for (index, script) in scripts.iter().enumerate() {
            let Some(template) = script.as_str() else {
                self.run_each(script.get("tasks").unwrap_or(script), depth)?;
                continue;
            };
            let text = self.render(template.trim_start(), task)?;
            let mut step;
            if text.starts_with("#!") {
                step = task_script(name, &folder, &text);
                step.args = given.to_vec();
            } else {
                // Arguments follow the last script, unless the task declares its own.
                let appends = index + 1 == scripts.len() && settings["usage"].is_null();
                step = Step::shell(
                    name,
                    &folder,
                    with_args(&text, if appends { given } else { &[] }),
                );
                if !run_by(
                    &mut step,
                    settings["shell"].as_str().unwrap_or("sh -c -o errexit"),
                ) {
                    step = Step::unknown(name, &folder, format!("`{name}` is no shell script"));
                }
            }
            step.may_skip = template.contains("{%");
            step.env.clone_from(&env);
            self.project.spend(env.len() * 64)?;
            self.steps.push(step);
        }
        Ok(())
    }

    fn render(&self, template: &str, task: &Task) -> Resolved<String> {
        interpolate(self.project, template, |name| {
            let variable = name
                .strip_prefix("vars.")
                .and_then(|it| self.tasks.vars.get(it));
            Ok(match name {
                "config_root" => self.project.absolute(&task.root),
                "cwd" => self.project.absolute(self.called_from),
                _ => variable.cloned().unwrap_or_else(|| UNKNOWN.into()),
            })
        })
    }
}
