//! The repository's own shell scripts.

use super::{Resolved, Step, Unresolved, unknown};
use crate::evidence::project::args::{Args, listed};
use crate::evidence::project::paths::name_of;
use crate::evidence::project::{Call, Project};

const SHELLS: &str = "sh bash dash zsh ksh";
/// Scripts that only start a tool, and are known by that tool's name.
const LAUNCHERS: &str = "gradlew mvnw node_modules .venv venv vendor";

/// `./scripts/check.sh`
pub(super) fn by_path(project: &Project, call: &Call) -> Resolved {
    let word = call.words.first().filter(|word| word.contains('/'));
    let path = word.and_then(|word| own_script(project, call.folder, word));
    let path = path.ok_or(Unresolved::NoTaskCall)?;
    let text = project.read(&path).ok_or(Unresolved::NoTaskCall)?;
    if !text.starts_with("#!") && !path.ends_with(".sh") {
        return Err(Unresolved::NoTaskCall);
    }
    let mut step = with_shebang(&path, call.folder, &text).ok_or(Unresolved::NoTaskCall)?;
    step.args = call.args().to_vec();
    Ok(vec![step])
}

/// `bash -e scripts/check.sh`
pub(super) fn under_shell(project: &Project, call: &Call) -> Resolved {
    let mut args = Args::leading(call.args(), "-o -O");
    if args.has("-c -s") {
        return Err(Unresolved::NoTaskCall);
    }
    args.subcommand("--", "");
    let word = args.take().ok_or(Unresolved::NoTaskCall)?;
    let path = own_script(project, call.folder, word).ok_or(Unresolved::NoTaskCall)?;
    if args.has("-n") {
        return Ok(Vec::new());
    }
    let text = project.read(&path);
    let text = text.ok_or_else(|| unknown(format!("{path} cannot be read")))?;
    let mut step = Step::shell(&path, call.folder, &*text);
    set_options(&mut step, &args);
    step.args = args.rest.to_vec();
    Ok(vec![step])
}

fn own_script(project: &Project, folder: &str, word: &str) -> Option<String> {
    let path = project.resolve(folder, word)?;
    let is_launcher = path.split('/').any(|part| listed(LAUNCHERS, part));
    (!is_launcher).then_some(path)
}

/// A script as its first line has it run. `None` if that names no shell.
pub(super) fn with_shebang(task: &str, folder: &str, text: &str) -> Option<Step> {
    let mut step = Step::shell(task, folder, text);
    match text.strip_prefix("#!") {
        Some(rest) => run_by(&mut step, rest.lines().next()?).then_some(step),
        None => Some(step),
    }
}

/// The same, for a task's script, where another language is an answer too.
pub(super) fn task_script(task: &str, folder: &str, text: &str) -> Step {
    with_shebang(task, folder, text)
        .unwrap_or_else(|| Step::unknown(task, folder, format!("`{task}` is no shell script")))
}

/// Gives a step the options of the command that runs it, such as `/usr/bin/env bash -e`.
/// False if that is no shell, or one that only parses.
pub(super) fn run_by(step: &mut Step, command: &str) -> bool {
    let words = command.split_whitespace().map(str::to_owned);
    let words: Vec<String> = words
        .skip_while(|word| name_of(word) == "env" || word == "-S" || word.contains('='))
        .collect();
    let Some((program, options)) = words.split_first() else {
        return false;
    };
    let args = Args::all(options, "-o -O");
    set_options(step, &args);
    listed(SHELLS, name_of(program)) && !args.has("-n")
}

fn set_options(step: &mut Step, args: &Args) {
    let named = args.values("-o");
    step.errexit = args.has("-e") || named.contains(&"errexit");
    step.pipefail = named.contains(&"pipefail");
}
