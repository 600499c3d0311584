//! Task runners over a JavaScript workspace: turbo, nx and lerna. Each may answer from a cache.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use serde_json::Value;

use super::node::Request;
use super::selectors::{self, Selection};
use super::{Resolved, Step, Unresolved, allow_only, missing, unknown, variables, with_args};
use crate::evidence::project::args::{Args, listed};
use crate::evidence::project::formats::{items, strings};
use crate::evidence::project::paths::{fits, name_of, parent};
use crate::evidence::project::workspaces::{Member, Workspace};
use crate::evidence::project::{Call, Project, is_within};

fn script(member: &Member, name: &str, args: &[String]) -> Vec<Step> {
    let request = Request {
        name,
        args: args.iter().map(String::as_str).collect(),
        with_hooks: true,
        ..Request::default()
    };
    request.steps_in(member)
}

pub(super) fn turbo(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "-F --filter --concurrency --cache-dir --output-logs --log-order \
        --log-prefix --env-mode --ui --cwd --cache";
    const FLAGS: &str = "--force --continue --parallel --only --affected --no-cache --daemon \
        --no-daemon --summarize --color --no-color --no-update-notifier --remote-only -v";
    const OWN: &str = "prune login logout link unlink daemon gen generate ls query info watch \
        telemetry bin boundaries scan";
    let args = Args::all(call.args(), VALUED);
    let names = match args.operands.as_slice() {
        ["run", names @ ..] => names,
        [first, ..] if listed(OWN, first) => &[],
        names => names,
    };
    if names.is_empty() {
        return Err(Unresolved::NoTaskCall);
    }
    if args.has("--dry --dry-run --graph") {
        return Ok(Vec::new());
    }
    allow_only(&args, &[VALUED, FLAGS])?;
    let folder = project.moved(call.folder, args.value("--cwd"))?;
    let workspace = project.workspace(&folder);
    let path = project.first_in(&workspace.root.folder, &["turbo.json", "turbo.jsonc"]);
    let config = project.definitions(&path.ok_or(missing(names[0], "turbo.json"))?)?;

    let filters = args.values("-F --filter");
    let mut selection = selectors::filtered(project, &workspace.root.folder, &filters, false)?;
    let mut members = workspace.members.iter();
    if filters.is_empty() {
        match members.rfind(|member| is_within(&folder, &member.folder)) {
            Some(own) => selection = Selection::of([own]),
            None => selection.members.push(workspace.root.clone()),
        }
    }
    selection.may_skip |= args.has("--affected");
    let mut graph = Turbo {
        project,
        workspace: &workspace,
        tasks: config.get("tasks").unwrap_or(&config["pipeline"]),
        args: &args,
        asked: names,
        done: HashSet::new(),
        steps: Vec::new(),
    };
    for name in names {
        if name.contains('#') {
            graph.add_reference(&workspace.root, name, 0)?;
            continue;
        }
        for member in &selection.members {
            graph.add(member, name, 0)?;
        }
    }
    Ok(selection.mark(graph.steps))
}

struct Turbo<'a> {
    project: &'a Project,
    workspace: &'a Workspace,
    tasks: &'a Value,
    args: &'a Args<'a>,
    asked: &'a [&'a str],
    done: HashSet<(String, String)>,
    steps: Vec<Step>,
}

impl Turbo<'_> {
    fn add(&mut self, member: &Member, name: &str, depth: usize) -> Resolved<()> {
        if !self.done.insert((member.folder.clone(), name.into())) {
            return Ok(());
        }
        self.project.enter_task(depth)?;
        let is_root = member.folder == self.workspace.root.folder;
        let shared = if is_root && !self.workspace.members.is_empty() {
            &self.tasks[format!("//#{name}")]
        } else {
            let specific = self.tasks.get(format!("{}#{name}", member.name()));
            specific.unwrap_or(&self.tasks[name])
        };
        let local = self.project.document_in(&member.folder, "turbo.json");
        let own = if is_root {
            shared
        } else {
            &local["tasks"][name]
        };
        if shared.is_null() && own.is_null() {
            return Ok(());
        }
        let setting = |key: &str| own.get(key).unwrap_or(&shared[key]);
        if !self.args.has("--only") {
            for reference in strings(setting("dependsOn")) {
                self.add_reference(member, reference, depth + 1)?;
            }
        }
        let is_asked = self
            .asked
            .iter()
            .any(|it| it.rsplit('#').next() == Some(name));
        let forwarded = if is_asked { self.args.rest } else { &[] };
        for mut step in script(member, name, forwarded) {
            step.cached = *setting("cache") != false && !self.args.has("--force");
            self.steps.push(step);
        }
        Ok(())
    }

    /// `task`, `^task` in the dependencies, `package#task`, or `//#task` at the root.
    fn add_reference(&mut self, from: &Member, reference: &str, depth: usize) -> Resolved<()> {
        let members = self.workspace.members.iter();
        if let Some(name) = reference.strip_prefix('^') {
            for member in members.filter(|member| from.depends_on(member)) {
                self.add(member, name, depth)?;
            }
            return Ok(());
        }
        match reference.split_once('#') {
            None => self.add(from, reference, depth),
            Some(("//", name)) => self.add(&self.workspace.root, name, depth),
            Some((package, name)) => match members.clone().find(|it| it.name() == package) {
                Some(member) => self.add(member, name, depth),
                None => Err(missing(package, "the workspace")),
            },
        }
    }
}

/// A project of nx: a package, a folder with a project.json, or both.
struct NxProject {
    member: Member,
    config: Rc<Value>,
}

impl NxProject {
    fn name(&self) -> &str {
        let own = self.config["name"].as_str();
        own.or(self.member.manifest["nx"]["name"].as_str())
            .unwrap_or(self.member.name())
    }

    fn is_named(&self, patterns: &[&str]) -> bool {
        patterns
            .iter()
            .any(|pattern| match pattern.strip_prefix("tag:") {
                Some(tag) => strings(&self.config["tags"]).iter().any(|it| fits(tag, it)),
                None => fits(pattern, self.name()) || fits(pattern, &self.member.folder),
            })
    }

    /// `None` if the project's own files do not define the target.
    fn steps(
        &self,
        project: &Project,
        root: &str,
        name: &str,
        args: &[String],
    ) -> Option<Vec<Step>> {
        let folder = &self.member.folder;
        let in_manifest = self.member.manifest["nx"]["targets"].get(name);
        let target = self.config["targets"].get(name).or(in_manifest);
        let target = target.unwrap_or(&Value::Null);
        let options = &target["options"];
        let commands = target.get("command").or(options.get("command"));
        let Some(commands) = commands.or(options.get("commands")) else {
            let named = options["script"].as_str().unwrap_or(name);
            return match target["executor"].as_str() {
                None | Some("nx:run-script") => {
                    Some(script(&self.member, named, args)).filter(|steps| !steps.is_empty())
                }
                Some(executor) => {
                    let why = format!("the executor {executor} decides what it runs");
                    Some(vec![Step::unknown(name, folder, why)])
                }
            };
        };
        let filled = |text: &str| {
            text.replace(
                "{projectRoot}",
                if folder.is_empty() { "." } else { folder },
            )
            .replace("{workspaceRoot}", ".")
            .replace("{projectName}", self.name())
        };
        let cwd = project.resolve(root, &filled(options["cwd"].as_str().unwrap_or(".")))?;
        let mut steps = Vec::new();
        for command in items(commands) {
            let text = filled(command.as_str().or(command["command"].as_str())?);
            let text = with_args(&with_args(&text, &strings(&options["args"])), args);
            let mut step = Step::shell(name, &cwd, text);
            step.env = variables(&options["env"]);
            steps.push(step);
        }
        Some(steps)
    }
}

fn nx_projects(project: &Project, root: &str) -> Vec<NxProject> {
    let members = project.workspace(root).members.into_iter();
    let mut found: BTreeMap<_, _> = members.map(|it| (it.folder.clone(), it)).collect();
    for path in project.files_in(root) {
        if name_of(path) == "project.json" {
            found.insert(parent(path).into(), project.member(parent(path)));
        }
    }
    let with_config = |member: Member| NxProject {
        config: project.document_in(&member.folder, "project.json"),
        member,
    };
    found.into_values().map(with_config).collect()
}

/// The targets that a target depends on are not followed, since plugins add to them.
pub(super) fn nx(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "-t --target --targets -p --projects --exclude --base --head \
        --output-style --outputStyle --parallel";
    const FLAGS: &str = "--all --skip-nx-cache --skipNxCache --verbose --nx-bail --nxBail --no-tui";
    const OWN: &str = "add daemon exec format format:check format:write g generate graph init \
        list migrate release repair report reset show sync watch";
    let words = with_lists_joined(call.args());
    let args = Args::all(&words, VALUED);
    let listed_in = |options: &str| -> Vec<&str> {
        let values = args.values(options).into_iter();
        values.flat_map(|list| list.split(',')).collect()
    };
    let (targets, named) = match args.operands.as_slice() {
        ["run-many" | "affected"] => (
            listed_in("-t --target --targets"),
            listed_in("-p --projects"),
        ),
        [first, ..] if listed(OWN, first) => return Err(Unresolved::NoTaskCall),
        ["run", both] => match both.split_once(':') {
            Some((name, target)) => (vec![target], vec![name]),
            None => return Err(unknown("it names no project")),
        },
        [target, name] => (vec![*target], vec![*name]),
        [] => return Err(Unresolved::NoTaskCall),
        _ => return Err(unknown("it names no project")),
    };
    allow_only(&args, &[VALUED, FLAGS])?;
    let path = project.nearest(call.folder, &["nx.json"]);
    let path = path.ok_or_else(|| unknown("there is no nx.json"))?;
    let has_plugins = !items(&project.definitions(&path)?["plugins"]).is_empty();
    let (unwanted, named): (Vec<&str>, _) = named.iter().partition(|it| it.starts_with('!'));
    let mut excluded = listed_in("--exclude");
    excluded.extend(unwanted.iter().map(|pattern| &pattern[1..]));

    let mut steps = Vec::new();
    for each in nx_projects(project, parent(&path)) {
        if each.is_named(&excluded) || !(named.is_empty() || each.is_named(&named)) {
            continue;
        }
        for target in &targets {
            project.enter_task(0)?;
            match each.steps(project, parent(&path), target, args.rest) {
                Some(own) => steps.extend(own),
                None if has_plugins => {
                    let why = "a plugin may define the target";
                    steps.push(Step::unknown(target, &each.member.folder, why));
                }
                None => {}
            }
        }
    }
    for step in &mut steps {
        step.may_skip = args.operands[0] == "affected";
        step.cached = !args.has("--skip-nx-cache --skipNxCache");
    }
    Ok(steps)
}

/// nx lets a list go on over several words: `-t lint test` is `-t lint,test`.
fn with_lists_joined(words: &[String]) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    for word in words {
        match joined.as_mut_slice() {
            [.., option, list]
                if listed("-t --target --targets -p --projects --exclude", option)
                    && !word.starts_with('-') =>
            {
                *list = format!("{list},{word}");
            }
            [.., option] if option == "--parallel" && word.starts_with('-') => {
                word.clone_into(option)
            }
            _ => joined.push(word.clone()),
        }
    }
    joined
}

pub(super) fn lerna(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "--scope --ignore --concurrency --loglevel";
    const FLAGS: &str = "--stream --parallel --no-prefix --no-sort --no-bail --skip-nx-cache";
    let args = Args::all(call.args(), VALUED);
    let ["run", names] = args.operands.as_slice() else {
        return Err(Unresolved::NoTaskCall);
    };
    allow_only(&args, &[VALUED, FLAGS])?;
    let is_named = |member: &Member, option: &str| {
        let patterns = args.values(option);
        patterns.iter().any(|pattern| fits(pattern, member.name()))
    };
    let mut selection = Selection::of(&project.workspace(call.folder).members);
    selection.members.retain(|member| {
        (!args.has("--scope") || is_named(member, "--scope")) && !is_named(member, "--ignore")
    });
    let is_cached =
        !args.has("--skip-nx-cache") && project.nearest(call.folder, &["nx.json"]).is_some();
    let mut steps = Vec::new();
    for name in names.split(',') {
        project.enter_task(0)?;
        steps.extend(
            selection
                .members
                .iter()
                .flat_map(|it| script(it, name, args.rest)),
        );
    }
    for step in &mut steps {
        step.cached = is_cached;
    }
    Ok(steps)
}
