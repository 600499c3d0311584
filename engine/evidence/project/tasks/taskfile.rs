//! The tasks of a Taskfile, as Task runs them.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;

use super::{
    Resolved, Step, UNKNOWN, Unresolved, allow_only, interpolate, missing, quoted, unknown,
};
use crate::evidence::project::args::Args;
use crate::evidence::project::formats::{entries, items, scalar, strings};
use crate::evidence::project::paths::parent;
use crate::evidence::project::{Call, Project};

const NAMES: [&str; 8] = [
    "Taskfile.yml",
    "taskfile.yml",
    "Taskfile.yaml",
    "taskfile.yaml",
    "Taskfile.dist.yml",
    "taskfile.dist.yml",
    "Taskfile.dist.yaml",
    "taskfile.dist.yaml",
];
const VALUED: &str = "-d --dir -t --taskfile -o --output -C --concurrency";
const FLAGS: &str =
    "-f --force -p --parallel -s --silent -v --verbose -x --exit-code -y --yes -c --color";
/// Settings with which a task or a command may be passed over.
const CONDITIONS: [&str; 3] = ["if", "platforms", "for"];

type Variables = HashMap<String, String>;

pub(super) fn task(project: &Project, call: &Call) -> Resolved {
    let args = Args::all(call.args(), VALUED);
    let folder = project.moved(call.folder, args.value("-d --dir"))?;
    let path = match args.value("-t --taskfile") {
        Some(named) => taskfile_at(project, project.moved(&folder, Some(named))?),
        None => project.nearest(&folder, &NAMES),
    };
    // Without a Taskfile, `task` is another program.
    let path = path.ok_or(Unresolved::NoTaskCall)?;
    if args.has("-l --list -a --list-all --summary -h --help --version -i --init") {
        return Err(Unresolved::NoTaskCall);
    }
    if args.has("-n --dry --status") {
        return Ok(Vec::new());
    }
    allow_only(&args, &[VALUED, FLAGS])?;

    let mut given: Variables = call.env.iter().cloned().collect();
    given.insert("CLI_ARGS".into(), quoted(args.rest));
    given.insert("ROOT_DIR".into(), project.absolute(parent(&path)));
    given.insert("USER_WORKING_DIR".into(), project.absolute(call.folder));
    let (assignments, mut names): (Vec<&str>, _) =
        args.operands.iter().partition(|it| it.contains('='));
    let assignments = assignments.iter().filter_map(|it| it.split_once('='));
    let assignments: Variables = assignments
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    given.extend(assignments.clone());
    let mut root = Taskfile::load(project, &path, parent(&path), given)?;
    root.variables.extend(assignments);
    let mut plan = Plan {
        project,
        root: &root,
        is_forced: args.has("-f --force"),
        steps: Vec::new(),
    };
    if names.is_empty() {
        names.push("default");
    }
    for name in names {
        plan.run(&root, name, &Variables::new(), 0)?;
    }
    Ok(plan.steps)
}

fn taskfile_at(project: &Project, place: String) -> Option<String> {
    project
        .first_in(&place, &NAMES)
        .or_else(|| project.is_file(&place).then_some(place))
}

struct Taskfile {
    path: String,
    /// Where its tasks run.
    folder: String,
    config: Rc<Value>,
    variables: Variables,
}

impl Taskfile {
    fn load(
        project: &Project,
        path: &str,
        folder: &str,
        mut variables: Variables,
    ) -> Resolved<Self> {
        let config = project.definitions(path)?;
        variables.insert("TASKFILE_DIR".into(), project.absolute(parent(path)));
        define(project, &config["env"], &mut variables)?;
        define(project, &config["vars"], &mut variables)?;
        Ok(Self {
            path: path.into(),
            folder: folder.into(),
            config,
            variables,
        })
    }

    fn included(&self, project: &Project, include: &Value) -> Resolved<Self> {
        let named = include
            .as_str()
            .or(include["taskfile"].as_str())
            .unwrap_or_default();
        let named = render(project, named, &self.variables)?;
        let path = taskfile_at(project, project.moved(parent(&self.path), Some(&named))?);
        let path = path.ok_or_else(|| unknown(format!("{named} cannot be read")))?;
        let folder = match include["dir"].as_str() {
            Some(dir) => project.moved(
                parent(&self.path),
                Some(&render(project, dir, &self.variables)?),
            )?,
            None => self.folder.clone(),
        };
        let mut variables = self.variables.clone();
        define(project, &include["vars"], &mut variables)?;
        Self::load(project, &path, &folder, variables)
    }
}

/// Adds a table of variables. The table has lost its order, so those that need none of the
/// others go first.
fn define(project: &Project, table: &Value, variables: &mut Variables) -> Resolved<()> {
    let mut waiting: Vec<_> = entries(table)
        .map(|(name, value)| (name, scalar(value)))
        .collect();
    while !waiting.is_empty() {
        project.spend(waiting.len() * 16)?;
        let is_ready = |(name, template): &(&String, Option<String>)| {
            let Some(template) = template.as_ref().filter(|it| it.contains("{{")) else {
                return true;
            };
            let mut others = waiting.iter().filter(|(other, _)| other != name);
            !others.any(|(other, _)| template.contains(&format!(".{other}")))
        };
        let (name, template) = waiting.remove(waiting.iter().position(is_ready).unwrap_or(0));
        let value = render(project, template.as_deref().unwrap_or(UNKNOWN), variables)?;
        variables.insert(name.clone(), value);
    }
    Ok(())
}

/// Fills in `{{.NAME}}`, with or without a `default`.
fn render(project: &Project, template: &str, variables: &Variables) -> Resolved<String> {
    let mut has_logic = false;
    let text = interpolate(project, template, |action| {
        let value_of = |word: &str| match word.strip_prefix('.') {
            Some(name) => variables.get(name).cloned().unwrap_or_default(),
            None => word.to_owned(),
        };
        let words = shlex::split(action.trim_matches('-')).unwrap_or_default();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        Ok(match words.as_slice() {
            [name] if name.starts_with('.') => value_of(name),
            ["exeExt"] => String::new(),
            [name, "|", "default", default] | ["default", default, name] => Some(value_of(name))
                .filter(|it| !it.is_empty())
                .unwrap_or_else(|| value_of(default)),
            other => {
                has_logic |= matches!(other, ["if" | "range" | "with", ..]);
                UNKNOWN.into()
            }
        })
    })?;
    Ok(if has_logic { UNKNOWN.into() } else { text })
}

struct Plan<'a> {
    project: &'a Project,
    root: &'a Taskfile,
    is_forced: bool,
    steps: Vec<Step>,
}

impl Plan<'_> {
    fn run(
        &mut self,
        file: &Taskfile,
        name: &str,
        given: &Variables,
        depth: usize,
    ) -> Resolved<()> {
        self.project.enter_task(depth)?;
        if let Some(name) = name.strip_prefix(':') {
            return self.run(self.root, name, given, depth + 1);
        }
        let is_called = |own: &str, entry: &Value, name: &str| {
            own == name || strings(&entry["aliases"]).contains(&name)
        };
        if let Some((name, task)) =
            entries(&file.config["tasks"]).find(|it| is_called(it.0, it.1, name))
        {
            return self.add_task(file, name, task, given, depth);
        }
        let (namespace, inner) = name.split_once(':').unwrap_or((name, "default"));
        for (own, include) in entries(&file.config["includes"]) {
            if is_called(own, include, namespace) {
                return self.run(
                    &file.included(self.project, include)?,
                    inner,
                    given,
                    depth + 1,
                );
            }
            if include["flatten"] == true {
                match self.run(
                    &file.included(self.project, include)?,
                    name,
                    given,
                    depth + 1,
                ) {
                    Err(Unresolved::Missing(_)) => {}
                    found => return found,
                }
            }
        }
        if name.contains(UNKNOWN) || entries(&file.config["tasks"]).any(|it| it.0.contains('*')) {
            return Err(unknown("a task's name is computed"));
        }
        Err(missing(name, &file.path))
    }

    fn add_task(
        &mut self,
        file: &Taskfile,
        name: &str,
        task: &Value,
        given: &Variables,
        depth: usize,
    ) -> Resolved<()> {
        let project = self.project;
        project.spend(file.variables.values().map(|it| it.len() + 16).sum())?;
        let mut variables = file.variables.clone();
        variables.extend(given.clone());
        variables.insert("TASK".into(), name.into());
        variables.insert("ITEM".into(), UNKNOWN.into());
        define(project, &task["vars"], &mut variables)?;
        let dir = task["dir"]
            .as_str()
            .map(|dir| render(project, dir, &variables))
            .transpose()?;
        let mut blank = Step::shell(name, &project.moved(&file.folder, dir.as_deref())?, "");
        blank.errexit = true;
        for (name, value) in entries(&file.config["env"]).chain(entries(&task["env"])) {
            let template = scalar(value).unwrap_or_else(|| UNKNOWN.into());
            blank
                .env
                .push((name.clone(), render(project, &template, &variables)?));
        }

        let start = self.steps.len();
        for dependency in items(&task["deps"]) {
            let before = self.steps.len();
            self.call(file, dependency, &variables, depth)?;
            self.mark(before, dependency);
        }
        let own_start = self.steps.len();
        let commands = match task {
            Value::Object(table) => table.get("cmds").unwrap_or(&task["cmd"]),
            short => short,
        };
        for command in items(commands) {
            let before = self.steps.len();
            let action = command.get("defer").unwrap_or(command);
            if action.get("task").is_some() {
                self.call(file, action, &variables, depth)?;
            } else if let Some(template) = scalar(action).or_else(|| scalar(&action["cmd"])) {
                project.spend(blank.env.len() * 64)?;
                let mut step = blank.clone();
                step.body = super::Body::Shell(render(project, &template, &variables)?);
                let sets = [&*file.config, task, command];
                step.pipefail = sets
                    .iter()
                    .any(|it| strings(&it["set"]).contains(&"pipefail"));
                self.steps.push(step);
            }
            self.mark(before, command);
        }
        if !self.is_forced {
            for step in &mut self.steps[own_start..] {
                step.may_skip |= task.get("status").is_some();
                step.cached |= task.get("sources").is_some();
            }
        }
        self.mark(start, task);
        Ok(())
    }

    /// Runs the task that a dependency or a command names.
    fn call(
        &mut self,
        file: &Taskfile,
        entry: &Value,
        variables: &Variables,
        depth: usize,
    ) -> Resolved<()> {
        let name = entry
            .as_str()
            .or(entry["task"].as_str())
            .unwrap_or_default();
        let name = render(self.project, name, variables)?;
        let mut given = variables.clone();
        define(self.project, &entry["vars"], &mut given)?;
        given.retain(|name, _| entry["vars"].get(name).is_some());
        self.run(file, &name, &given, depth + 1)
    }

    /// Applies the settings of a task or a command to the steps that it added from `start` on.
    fn mark(&mut self, start: usize, entry: &Value) {
        for step in &mut self.steps[start..] {
            step.ignored |= entry["ignore_error"] == true || entry.get("defer").is_some();
            step.may_skip |= CONDITIONS.iter().any(|key| entry.get(key).is_some());
        }
    }
}
