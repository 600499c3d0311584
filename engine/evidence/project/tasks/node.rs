//! Package scripts, as each of JavaScript's package managers runs them.

use regex::Regex;

use super::selectors::{self, Selection};
use super::{
    Resolved, Step, Unresolved, allow_only, missing, past_dashes, quoted, unknown, with_args,
};
use crate::evidence::project::args::{Args, listed};
use crate::evidence::project::formats::{entries, is_on};
use crate::evidence::project::paths::{fits, name_of, parent};
use crate::evidence::project::workspaces::Member;
use crate::evidence::project::{Call, Project, is_within};

/// The commands that a package manager has itself, and never takes for a script's name.
const BUILT_IN: &str = "add audit bin cache config create dedupe dlx help i import info init \
    install licenses link list login logout ls outdated pack patch prune publish rebuild remove \
    rm uninstall unlink up update upgrade version view why";
const HELP: &str = "-h --help -v --version";

/// One script name, to be run in some packages.
#[derive(Default)]
pub(super) struct Request<'a> {
    pub name: &'a str,
    pub args: Vec<&'a str>,
    /// `preNAME` and `postNAME` run around it.
    pub with_hooks: bool,
    /// A package may lack the script.
    pub if_present: bool,
    /// Without such a script, a program of that name runs.
    pub or_program: bool,
}

impl Request<'_> {
    /// The steps in one package; none if it lacks the script.
    pub(super) fn steps_in(&self, member: &Member) -> Vec<Step> {
        let scripts = &member.manifest["scripts"];
        let Some(text) = scripts[self.name].as_str() else {
            return Vec::new();
        };
        let hook = |prefix: &str| {
            let name = format!("{prefix}{}", self.name);
            let text = scripts[&name].as_str().filter(|_| self.with_hooks)?;
            Some(Step::shell(&name, &member.folder, text))
        };
        let main = Step::shell(self.name, &member.folder, with_args(text, &self.args));
        let steps = [hook("pre"), Some(main), hook("post")];
        steps.into_iter().flatten().collect()
    }

    /// Runs in the package around `folder`.
    pub(super) fn run_near(&self, project: &Project, folder: &str) -> Resolved {
        let mut steps = Vec::new();
        if let Some(manifest) = project.nearest(folder, &["package.json"]) {
            project.definitions(&manifest)?;
            steps = self.steps_in(&project.member(parent(&manifest)));
        }
        if !steps.is_empty() || self.if_present {
            Ok(steps)
        } else if self.or_program {
            Ok(vec![self.as_program(folder)])
        } else {
            Err(missing(self.name, "package.json"))
        }
    }

    /// Runs in each of the packages that has the script.
    fn run_in(&self, selection: &Selection) -> Resolved {
        let members = selection.members.iter();
        let mut steps: Vec<Step> = members.flat_map(|it| self.steps_in(it)).collect();
        if steps.is_empty() && !self.if_present && !selection.members.is_empty() {
            if !self.or_program {
                return Err(missing(self.name, "the workspace"));
            }
            steps = self.program_in(selection);
        }
        Ok(selection.mark(steps))
    }

    /// Runs in each of the packages, of which one without the script fails the call.
    fn run_in_all(&self, selection: &Selection) -> Resolved {
        let mut steps = self.run_in(selection)?;
        for member in &selection.members {
            if !self.if_present && member.manifest["scripts"][self.name].is_null() {
                let why = format!("{} has no script `{}`", member.name(), self.name);
                steps.push(Step::unknown(self.name, &member.folder, why));
            }
        }
        Ok(steps)
    }

    fn as_program(&self, folder: &str) -> Step {
        let text = with_args(&quoted(&[self.name]), &self.args);
        Step::shell(self.name, folder, text)
    }

    fn program_in(&self, selection: &Selection) -> Vec<Step> {
        let members = selection.members.iter();
        selection.mark(members.map(|it| self.as_program(&it.folder)).collect())
    }
}

pub(super) fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

/// Whether pre and post scripts run. Another shell than a usual one could do anything.
fn npmrc_allows_hooks(project: &Project, folder: &str) -> Resolved<bool> {
    let Some(path) = project.nearest(folder, &[".npmrc"]) else {
        return Ok(true);
    };
    let settings = &project.document(&path)["default"];
    if let Some(shell) = settings["script-shell"].as_str()
        && !listed("sh bash zsh dash", name_of(shell))
    {
        return Err(unknown(format!("{path} has `{shell}` run the scripts")));
    }
    Ok(!is_on(&settings["ignore-scripts"]) && settings["enable-pre-post-scripts"] != "false")
}

/// npm takes every option before `--` for itself.
pub(super) fn npm(project: &Project, call: &Call) -> Resolved {
    let long = |word: &String| match word.as_str() {
        "-ws" => "--workspaces".to_owned(),
        _ => word.clone(),
    };
    let words: Vec<String> = call.args().iter().map(long).collect();
    let valued = "-w --workspace --prefix -C --loglevel --script-shell --package -c --call";
    let args = Args::all(&words, valued);
    let mut operands = args.operands.iter().copied().chain(borrowed(args.rest));
    let command = operands.next().filter(|_| !args.has(HELP));
    let name = match command.ok_or(Unresolved::NoTaskCall)? {
        "run" | "run-script" | "rum" | "urn" | "exec" | "x" => operands.next(),
        "test" | "t" | "tst" => Some("test"),
        "start" => Some("start"),
        _ => None,
    };
    let name = name.ok_or(Unresolved::NoTaskCall)?;
    if args.has("--script-shell -c --call") {
        return Err(unknown("another shell runs its script"));
    }
    let folder = project.moved(call.folder, args.value("--prefix -C"))?;
    let request = Request {
        name,
        args: operands.collect(),
        with_hooks: npmrc_allows_hooks(project, &folder)? && !args.has("--ignore-scripts"),
        if_present: args.has("--if-present"),
        or_program: false,
    };
    let is_exec = matches!(command, Some("exec" | "x"));
    if !args.has("-w --workspace --workspaces") {
        if is_exec {
            return Ok(vec![request.as_program(call.folder)]);
        }
        return request.run_near(project, &folder);
    }

    let workspace = project.workspace(&folder);
    let mut named = args.values("-w --workspace");
    let is_in = |member: &Member| is_within(&folder, &member.folder);
    let own = workspace.members.iter().rfind(|member| is_in(member));
    if named.is_empty() {
        named.extend(own.map(Member::name));
    }
    let is_chosen = |member: &&Member| {
        let at = |word: &&str| project.resolve(&folder, word);
        let mut places = named.iter().filter_map(at);
        named.is_empty()
            || named.contains(&member.name())
            || places.any(|place| member.folder == place || parent(&member.folder) == place)
    };
    let mut selection = Selection::of(workspace.members.iter().filter(is_chosen));
    if selection.members.is_empty() {
        return Err(missing(&named.join(", "), "the workspace"));
    }
    if args.has("--include-workspace-root") {
        selection.members.insert(0, workspace.root.clone());
    }
    if is_exec {
        return Ok(request.program_in(&selection));
    }
    request.run_in_all(&selection)
}

/// pnpm hands all that follows the script's name to the script, `--` included.
pub(super) fn pnpm(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "-F --filter --filter-prod -C --dir --prefix --reporter --loglevel \
        --workspace-concurrency";
    const FLAGS: &str = "-r --recursive -w --workspace-root --if-present --parallel --sequential \
        --stream --aggregate-output --bail --no-bail -s --silent --color --no-color --sort \
        --no-sort --reverse --include-workspace-root --fail-if-no-match --report-summary \
        --reporter-hide-prefix --use-stderr";
    let mut args = Args::leading(call.args(), VALUED);
    let is_recursive = args.subcommand("recursive multi m", VALUED) || args.has("-r --recursive");
    let is_exec = args.subcommand("exec", VALUED);
    let is_run = !is_exec && args.subcommand("run run-script", VALUED);
    args.subcommand("--", "");
    let name = args.take().filter(|_| !args.has(HELP));
    let name = match name.ok_or(Unresolved::NoTaskCall)? {
        name if is_run || is_exec => name,
        "t" | "tst" => "test",
        name if listed(BUILT_IN, name) => return Err(Unresolved::NoTaskCall),
        name if listed("ci deploy env fetch root setup store", name) => {
            return Err(Unresolved::NoTaskCall);
        }
        name => name,
    };
    allow_only(&args, &[VALUED, FLAGS])?;
    let mut folder = project.moved(call.folder, args.value("-C --dir --prefix"))?;
    let filters = args.values("-F --filter --filter-prod");
    let selection = if is_recursive || args.has("-r --recursive --parallel") || !filters.is_empty()
    {
        let with_root = args.has("-w --workspace-root --include-workspace-root");
        Some(selectors::filtered(project, &folder, &filters, with_root)?)
    } else {
        None
    };
    if args.has("-w --workspace-root") {
        folder = project.workspace(&folder).root.folder;
    }
    let mut request = Request {
        name,
        args: borrowed(args.rest),
        with_hooks: npmrc_allows_hooks(project, &folder)?,
        if_present: args.has("--if-present") || (selection.is_some() && name == "test"),
        or_program: !is_run && name != "test",
    };
    if let Some(pattern) = name.strip_prefix('/').and_then(|it| it.strip_suffix('/')) {
        let pattern = Regex::new(pattern).map_err(|_| unknown("its pattern cannot be read"))?;
        let selection = selection.unwrap_or_else(|| Selection::near(project, &folder));
        let mut steps = Vec::new();
        for member in &selection.members {
            let names = entries(&member.manifest["scripts"]).map(|(name, _)| name);
            for name in names.filter(|name| pattern.is_match(name)) {
                request.name = name;
                steps.extend(request.steps_in(member));
            }
        }
        return Ok(selection.mark(steps));
    }
    match selection {
        Some(selection) if is_exec => Ok(request.program_in(&selection)),
        Some(selection) => request.run_in(&selection),
        None if is_exec => Ok(vec![request.as_program(&folder)]),
        None => request.run_near(project, &folder),
    }
}

/// Yarn 1, and the later ones, which run no pre or post scripts.
pub(super) fn yarn(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "--cwd --include --exclude --from -j --jobs";
    const FLAGS: &str = "-s --silent --non-interactive --offline --no-progress --ignore-engines \
        -T --top-level -A --all -W --worktree -R --recursive -p --parallel -t --topological \
        --topological-dev -i --interlaced -v --verbose --since --no-private";
    let mut args = Args::leading(call.args(), VALUED);
    let mut folder = project.moved(call.folder, args.value("--cwd"))?;
    if args.subcommand("workspace", VALUED) {
        let name = args.take().ok_or(Unresolved::NoTaskCall)?;
        let workspace = project.workspace(&folder);
        let member = workspace.members.iter().find(|it| it.name() == name);
        folder.clone_from(&member.ok_or(missing(name, "the workspace"))?.folder);
        args.read_options(VALUED);
    }
    let is_everywhere = args.subcommand("workspaces", VALUED);
    let is_foreach = is_everywhere && args.subcommand("foreach", VALUED);
    let is_exec = args.subcommand("exec", VALUED);
    let is_run = args.subcommand("run", VALUED);
    let name = args.take().ok_or(Unresolved::NoTaskCall)?;
    let is_own = listed(BUILT_IN, name) || listed("check global node npm plugin set", name);
    if is_own && !is_run && !is_exec {
        return Err(Unresolved::NoTaskCall);
    }
    allow_only(&args, &[VALUED, FLAGS])?;
    if args.has("-T --top-level") {
        folder = project.workspace(&folder).root.folder;
    }
    let forwarded = args.rest.iter().map(String::as_str);
    let is_classic = project.nearest(&folder, &[".yarnrc.yml"]).is_none();
    let request = Request {
        name,
        args: forwarded.filter(|it| !is_classic || *it != "--").collect(),
        with_hooks: is_classic,
        if_present: is_foreach,
        or_program: !is_everywhere && name != "test",
    };
    if !is_everywhere {
        if is_exec {
            return Ok(vec![request.as_program(&folder)]);
        }
        return request.run_near(project, &folder);
    }
    let workspace = project.workspace(&folder);
    if !is_foreach {
        return request.run_in_all(&Selection::of(&workspace.members));
    }
    let is_named = |member: &Member, option: &str| {
        let mut patterns = args.values(option).into_iter();
        patterns.any(|it| fits(it, member.name()) || fits(it, &member.folder))
    };
    // The script that holds this call does not run itself again.
    let root = Some(&workspace.root).filter(|root| {
        let own = root.manifest["scripts"][name].as_str();
        !own.is_some_and(|text| text.contains("workspaces foreach"))
    });
    let mut selection = Selection::of(root.into_iter().chain(&workspace.members));
    selection.members.retain(|member| {
        (!args.has("--include") || is_named(member, "--include")) && !is_named(member, "--exclude")
    });
    selection.may_skip = args.has("--since --from -R --recursive --no-private");
    if is_exec {
        return Ok(request.program_in(&selection));
    }
    request.run_in(&selection)
}

pub(super) fn bun(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "--cwd -F --filter --elide-lines --env-file --shell";
    const FLAGS: &str = "--silent -b --bun --if-present --workspaces --smol";
    let mut args = Args::leading(call.args(), VALUED);
    let is_run = args.subcommand("run", VALUED);
    let name = args.take().ok_or(Unresolved::NoTaskCall)?;
    let is_everywhere = args.has("-F --filter --workspaces");
    let is_own = listed(BUILT_IN, name) || listed("test build x pm repl exec", name);
    if (is_own && !is_run && !is_everywhere) || args.has("-e --eval -p --print") {
        return Err(Unresolved::NoTaskCall);
    }
    let folder = project.moved(call.folder, args.value("--cwd"))?;
    let extension = name.rsplit_once('.').unwrap_or_default().1;
    if listed("ts tsx mts cts js jsx mjs cjs", extension) && !name.contains(':') {
        return Err(Unresolved::NoTaskCall);
    }
    allow_only(&args, &[VALUED, FLAGS])?;
    let request = Request {
        name,
        args: borrowed(past_dashes(args.rest)),
        with_hooks: true,
        if_present: args.has("--if-present"),
        or_program: !is_everywhere && name != "test",
    };
    if !is_everywhere {
        return request.run_near(project, &folder);
    }
    let mut selection = selectors::filtered(project, &folder, &args.values("-F --filter"), false)?;
    let root = project.workspace(&folder).root.folder;
    selection.members.retain(|member| member.folder != root);
    request.run_in(&selection)
}

/// `node --run test`
pub(super) fn node(project: &Project, call: &Call) -> Resolved {
    let args = Args::leading(call.args(), "--run");
    let request = Request {
        name: args.value("--run").ok_or(Unresolved::NoTaskCall)?,
        args: borrowed(past_dashes(args.rest)),
        ..Request::default()
    };
    request.run_near(project, call.folder)
}

/// `corepack pnpm@9 test`
pub(super) fn corepack(call: &Call) -> Resolved {
    let (first, rest) = call.args().split_first().ok_or(Unresolved::NoTaskCall)?;
    let manager = first.split('@').next().unwrap_or_default();
    if !listed("npm npx pnpm pnpx yarn", manager) {
        return Err(Unresolved::NoTaskCall);
    }
    let text = with_args(manager, rest);
    Ok(vec![Step::shell(manager, call.folder, text)])
}
