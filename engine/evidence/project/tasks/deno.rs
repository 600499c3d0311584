//! The tasks of Deno.

use serde_json::Value;

use super::node::{Request, borrowed};
use super::{Resolved, Step, Unresolved, allow_only, missing, with_args};
use crate::evidence::project::args::Args;
use crate::evidence::project::formats::{entries, strings};
use crate::evidence::project::paths::{child, fits, parent};
use crate::evidence::project::{Call, Project};

/// `deno task` reads deno.json first, and then package.json.
pub(super) fn task(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "--cwd -c --config";
    let mut args = Args::leading(call.args(), VALUED);
    if !args.subcommand("task", VALUED) {
        return Err(Unresolved::NoTaskCall);
    }
    let name = args.take().ok_or(Unresolved::NoTaskCall)?;
    allow_only(&args, &[VALUED, "-q --quiet"])?;
    let path = match args.value("-c --config") {
        Some(named) => project.resolve(call.folder, named),
        None => project.nearest(call.folder, &["deno.json", "deno.jsonc", "package.json"]),
    };
    let path = path.ok_or(missing(name, "deno.json"))?;
    let config = project.definitions(&path)?;
    let folder = match args.value("--cwd") {
        None => parent(&path).to_owned(),
        cwd => project.moved(call.folder, cwd)?,
    };
    let names = entries(&config["tasks"]).map(|(name, _)| name.as_str());
    let mut order = Vec::new();
    for task in names.filter(|task| fits(name, task)) {
        add_with_dependencies(project, &config["tasks"], task, 0, &mut order)?;
    }
    if order.is_empty() && project.is_file(&child(parent(&path), "package.json")) {
        let request = Request {
            name,
            args: borrowed(args.rest),
            with_hooks: true,
            ..Request::default()
        };
        return request.run_near(project, parent(&path));
    }
    if order.is_empty() {
        return Err(missing(name, &path));
    }
    let mut steps = Vec::new();
    for task in order {
        let definition = &config["tasks"][task];
        if let Some(text) = definition.as_str().or(definition["command"].as_str()) {
            let forwarded = if fits(name, task) { args.rest } else { &[] };
            let mut step = Step::shell(task, &folder, with_args(text, forwarded));
            step.cached = definition.get("files").is_some();
            steps.push(step);
        }
    }
    Ok(steps)
}

fn add_with_dependencies<'a>(
    project: &Project,
    tasks: &'a Value,
    name: &'a str,
    depth: usize,
    order: &mut Vec<&'a str>,
) -> Resolved<()> {
    project.enter_task(depth)?;
    if !order.contains(&name) {
        for dependency in strings(&tasks[name]["dependencies"]) {
            add_with_dependencies(project, tasks, dependency, depth + 1, order)?;
        }
        order.push(name);
    }
    Ok(())
}
