//! Programs that run several package scripts or commands: npm-run-all and concurrently.

use super::selectors::Selection;
use super::{Resolved, Step, Unresolved, allow_only, missing, quoted, unknown};
use crate::evidence::project::args::{Args, listed};
use crate::evidence::project::formats::entries;
use crate::evidence::project::paths::{fits, glob};
use crate::evidence::project::{Call, Project};

fn script_names(project: &Project, folder: &str) -> Vec<String> {
    let package = Selection::near(project, folder);
    let members = package.members.iter();
    let scripts = members.flat_map(|member| entries(&member.manifest["scripts"]));
    scripts.map(|(name, _)| name.clone()).collect()
}

pub(super) fn run_all(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "--max-parallel --npm-path";
    const FLAGS: &str = "-s --sequential --serial -p --parallel -c --continue-on-error -l \
        --print-label -n --print-name --silent --aggregate-output -r --race";
    let args = Args::all(call.args(), VALUED);
    allow_only(&args, &[VALUED, FLAGS])?;
    let names = script_names(project, call.folder);
    let mut steps = Vec::new();
    for operand in &args.operands {
        let (pattern, own_args) = operand.split_once(' ').unwrap_or((operand, ""));
        let mut own_args = own_args.replace("{@}", &quoted(args.rest));
        own_args = own_args.replace("{*}", &quoted(&[args.rest.join(" ")]));
        for index in 0..9 {
            let given = args.rest.get(index..=index).unwrap_or_default();
            own_args = own_args.replace(&format!("{{{}}}", index + 1), &quoted(given));
        }
        // Its globs have `:` where paths have `/`.
        let matcher = glob(&pattern.replace(':', "/"));
        let matcher = matcher.ok_or_else(|| unknown("its pattern cannot be read"))?;
        let is_match = |name: &&String| matcher.is_match(name.replace(':', "/"));
        if !pattern.contains('*') && !names.iter().any(|name| is_match(&name)) {
            return Err(missing(pattern, "package.json"));
        }
        project.spend(names.len() * (own_args.len() + 16))?;
        for name in names.iter().filter(is_match) {
            let text = format!("npm run {} {own_args}", quoted(&[name]));
            let mut step = Step::shell(name, call.folder, text.trim_end());
            step.may_skip = args.has("-r --race");
            steps.push(step);
        }
    }
    Ok(steps)
}

pub(super) fn concurrently(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "-n --names -c --prefix-colors -p --prefix -s --success -m \
        --max-processes -l --prefix-length -t --timestamp-format --name-separator --kill-signal \
        --hide";
    const FLAGS: &str = "-k --kill-others --kill-others-on-fail -r --raw -g --group --no-color \
        --timings --pad-prefix";
    let args = Args::all(call.args(), VALUED);
    allow_only(&args, &[VALUED, FLAGS])?;
    let mut commands = Vec::new();
    let rest = args.rest.iter().map(String::as_str);
    for command in args.operands.iter().copied().chain(rest) {
        let shorthand = command.split_once(':');
        let Some((manager, script)) = shorthand.filter(|it| listed("npm pnpm yarn bun", it.0))
        else {
            commands.push(command.to_owned());
            continue;
        };
        let (pattern, own_args) = script.split_once(' ').unwrap_or((script, ""));
        let (pattern, omitted) = pattern.split_once("(!").unwrap_or((pattern, ""));
        let omitted = omitted.trim_end_matches(')').split('|');
        let mut names = vec![pattern.to_owned()];
        if pattern.contains('*') {
            names = script_names(project, call.folder);
            names.retain(|name| fits(pattern, name));
            names.retain(|name| {
                !omitted
                    .clone()
                    .any(|it| !it.is_empty() && name.contains(it))
            });
        }
        project.spend(names.len() * (own_args.len() + 16))?;
        for name in names {
            commands.push(format!("{manager} run {} {own_args}", quoted(&[name])));
        }
    }
    if commands.is_empty() {
        return Err(Unresolved::NoTaskCall);
    }
    let counts_all = args.value("-s --success").is_none_or(|it| it == "all");
    let mut steps = Vec::new();
    for command in &commands {
        let mut step = Step::shell("concurrently", call.folder, command.trim_end());
        step.ignored = !counts_all;
        steps.push(step);
    }
    Ok(steps)
}
