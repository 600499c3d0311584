//! The scripts that Poe, PDM and Hatch keep in pyproject.toml.

use serde_json::Value;

use super::{
    Resolved, Step, Unresolved, allow_only, missing, quoted, unknown, variables, with_args,
};
use crate::evidence::project::args::{Args, listed};
use crate::evidence::project::formats::{items, words};
use crate::evidence::project::paths::parent;
use crate::evidence::project::{Call, Project};

const PDM_COMMANDS: &str = "add build cache config export import info init install list lock \
    outdated publish python remove search self show sync update use venv";

pub(super) fn script(project: &Project, call: &Call) -> Resolved {
    let tool = call.program();
    let mut args = Args::leading(call.args(), "");
    let is_run = tool != "poe" && args.subcommand("run", "");
    let name = args.take().ok_or(Unresolved::NoTaskCall)?;
    if !is_run && (tool == "hatch" || (tool == "pdm" && listed(PDM_COMMANDS, name))) {
        return Err(Unresolved::NoTaskCall);
    }
    allow_only(&args, &["-q --quiet -v --verbose"])?;
    let path = project.nearest(call.folder, &["pyproject.toml"]);
    let path = path.ok_or(missing(name, "pyproject.toml"))?;
    let settings = &project.definitions(&path)?["tool"][tool];
    let (scripts, name) = match tool {
        "poe" => (&settings["tasks"], name),
        "pdm" => (&settings["scripts"], name),
        _ => {
            let (environment, name) = name.split_once(':').unwrap_or(("default", name));
            (&settings["envs"][environment]["scripts"], name)
        }
    };
    if scripts.get(name).is_none() {
        if is_run {
            let text = with_args(&quoted(&[name]), args.rest);
            return Ok(vec![Step::shell(name, call.folder, text)]);
        }
        return Err(unknown(format!("{path} does not define `{name}` itself")));
    }
    let plan = Plan {
        project,
        tool,
        root: parent(&path),
        scripts,
    };
    plan.named(name, args.rest, 0)
}

struct Plan<'a> {
    project: &'a Project,
    tool: &'a str,
    root: &'a str,
    scripts: &'a Value,
}

impl Plan<'_> {
    fn named(&self, name: &str, given: &[String], depth: usize) -> Resolved {
        let mut steps = Vec::new();
        for (prefix, given) in [("pre_", &[][..]), ("", given), ("post_", &[])] {
            let name = format!("{prefix}{name}");
            if let Some(script) = self
                .scripts
                .get(&name)
                .filter(|_| prefix.is_empty() || self.tool == "pdm")
            {
                steps.extend(self.steps(&name, script, given, depth + 1)?);
            }
        }
        Ok(steps)
    }

    fn steps(&self, name: &str, script: &Value, given: &[String], depth: usize) -> Resolved {
        self.project.enter_task(depth)?;
        let mut steps = Vec::new();
        for dependency in items(&script["deps"]) {
            steps.extend(self.part(name, dependency, &[], depth)?);
        }
        let start = steps.len();
        let list = ["sequence", "parallel", "composite", "ref"]
            .iter()
            .find_map(|key| script.get(key));
        if let Some(list) = list.or(Some(script).filter(|it| it.is_array())) {
            // Only PDM hands the arguments to each part.
            let given = if self.tool == "pdm" || list.is_string() {
                given
            } else {
                &[]
            };
            for part in items(list) {
                steps.extend(self.part(name, part, given, depth)?);
            }
        } else if script.is_string() && self.tool == "hatch" {
            steps.extend(self.part(name, script, given, depth)?);
        } else {
            let command = script.get("cmd").or(script.get("shell")).unwrap_or(script);
            steps.push(self.command(name, command, given));
        }
        let folder = script
            .get("cwd")
            .or(script.get("working_dir"))
            .and_then(Value::as_str);
        for step in &mut steps[start..] {
            step.folder = self.project.moved(&step.folder, folder)?;
            step.env.extend(variables(&script["env"]));
            step.ignored |= script
                .get("ignore_fail")
                .is_some_and(|it| *it != false && it != "return_non_zero");
        }
        Ok(steps)
    }

    /// A part of a sequence: another script's name with arguments, a command, or a table.
    fn part(&self, name: &str, part: &Value, given: &[String], depth: usize) -> Resolved {
        let Some(line) = part.as_str() else {
            return self.steps(name, part, given, depth + 1);
        };
        let (line, ignored) = line
            .strip_prefix("- ")
            .map_or((line, false), |rest| (rest, true));
        let line = filled(line, given);
        let mut steps = match words(&line.as_str().into()).split_first() {
            Some((other, own)) if other != name && self.scripts.get(other).is_some() => {
                self.named(other, own, depth)?
            }
            _ => vec![Step::shell(name, self.root, line)],
        };
        for step in &mut steps {
            step.ignored |= ignored;
        }
        Ok(steps)
    }

    fn command(&self, name: &str, command: &Value, given: &[String]) -> Step {
        match command {
            Value::String(line) => Step::shell(name, self.root, filled(line, given)),
            Value::Array(_) => {
                Step::shell(name, self.root, with_args(&quoted(&words(command)), given))
            }
            _ => Step::unknown(name, self.root, format!("`{name}` is no shell command")),
        }
    }
}

/// Puts the arguments where `{args}` or `{args:default}` stands, or else at the end.
fn filled(line: &str, given: &[String]) -> String {
    if let Some((before, rest)) = line.split_once("{args")
        && let Some((default, after)) = rest.split_once('}')
    {
        return match given {
            [] => format!("{before}{}{after}", default.trim_start_matches(':')),
            _ => format!("{before}{}{after}", quoted(given)),
        };
    }
    with_args(line, given)
}
