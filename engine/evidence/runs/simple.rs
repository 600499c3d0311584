//! Following one simple command: a builtin changes the shell, a task is opened up, and anything else
//! is a step.

use std::rc::Rc;

use brush_parser::ast::{CommandPrefixOrSuffixItem as Item, SimpleCommand};

use super::arguments::Arguments;
use super::commands::{is_trivial, take_wrappers};
use super::plan::{Flow, OnFailure, Role, Step};
use super::planner::{Place, Planner, Shell, is_failing_status};
use super::syntax::{ROOT, Variables};
use super::tasks::Task;
use crate::evidence::project::{self, Body, Call, Expansion, Project};
use crate::evidence::runners::{has, recognise};

const MAX_EXPORTED: usize = 64;

/// The path in the checkout that `word` names from `folder`.
pub(super) fn resolve(
    project: Option<&Project>,
    folder: Option<&str>,
    word: &str,
) -> Option<String> {
    if word.contains(['$', '`']) || word.starts_with('~') {
        return None;
    }
    if let Some(rest) = word.strip_prefix(ROOT) {
        return project::join("", rest.trim_start_matches('/'));
    }
    let folder = if word.starts_with('/') { "" } else { folder? };
    match project {
        Some(project) => project.resolve(folder, word),
        None => project::join(folder, word),
    }
}

impl Planner<'_> {
    pub(super) fn simple(
        &mut self,
        simple: &SimpleCommand,
        shell: &mut Shell,
        place: &Place,
    ) -> Option<Flow> {
        let (mut step, assignments) = shell.read(simple, place);
        if step.words.is_empty() {
            for (name, value) in &assignments {
                Rc::make_mut(&mut shell.variables).set(name, value);
            }
            return Some(Flow::default());
        }
        export(&mut step.env, assignments)?;
        let place = &Place {
            around: step.around.clone(),
            tested: place.tested,
        };
        if let Some(body) = shell.functions.get(&step.words[0]).cloned() {
            let mut inner = shell.clone();
            inner.depth += 1;
            inner.exported = step.env.clone();
            Rc::make_mut(&mut inner.variables).arguments = step.args().to_vec();
            let flow = self.block(&body, &mut inner, place);
            shell.folder = inner.folder;
            shell.may_have_left |= inner.may_have_left;
            return flow;
        }
        shell.may_have_left |= step.program() == "exec" && step.words.len() > 1;
        let wrapped = take_wrappers(&mut step);
        export(&mut step.env, wrapped.variables)?;
        for folder in &wrapped.moves {
            step.folder = self.enter(step.folder.as_deref(), folder);
        }
        step.target.clone_from(&step.folder);
        if let Some((options, script)) = inline_script(&step) {
            let mut inner = shell.child(&step);
            inner.set_options(options);
            let place = Place {
                around: step.around.clone(),
                tested: false,
            };
            return Some(self.script(script, &mut inner, &place));
        }
        self.builtin(&step, shell)?;
        self.read_back(&mut step);
        Some(self.classify(step, shell))
    }

    /// The folder that `cd word` leads to, unless it belongs to another checkout.
    fn enter(&self, from: Option<&str>, word: &str) -> Option<String> {
        let folder = resolve(self.project, from, word).filter(|_| !word.contains('*'))?;
        let is_nested = self
            .project
            .is_some_and(|project| is_in_other_checkout(project, &folder));
        (!is_nested).then_some(folder)
    }

    fn builtin(&self, step: &Step, shell: &mut Shell) -> Option<()> {
        let args = step.args();
        match step.program() {
            "export" => {
                for arg in args {
                    let (name, value) = match arg.split_once('=') {
                        Some((name, value)) => (name, value.to_owned()),
                        None => (
                            &arg[..],
                            shell.variables.get(arg).cloned().unwrap_or_default(),
                        ),
                    };
                    Rc::make_mut(&mut shell.variables).set(name, &value);
                    export(&mut shell.exported, vec![(name.into(), value)])?;
                }
            }
            "local" | "readonly" | "declare" => {
                for (name, value) in args.iter().filter_map(|arg| arg.split_once('=')) {
                    Rc::make_mut(&mut shell.variables).set(name, value);
                }
            }
            "shift" if !shell.variables.arguments.is_empty() => {
                Rc::make_mut(&mut shell.variables).arguments.remove(0);
            }
            "cd" | "pushd" | "popd" => {
                let next = match args.iter().find(|arg| *arg != "--") {
                    Some(word) if word != "-" => self.enter(shell.folder.as_deref(), word),
                    None if step.program() == "cd" => None,
                    _ => shell.earlier_folder.clone(),
                };
                let left = std::mem::replace(&mut shell.folder, next);
                shell.earlier_folder = left.filter(|_| step.program() != "popd");
            }
            "set" => shell.set_options(args),
            "exit" | "return" => {
                shell.may_have_left |= !args.first().is_some_and(|code| is_failing_status(code));
            }
            "trap" => shell.may_have_left |= args.iter().any(|arg| arg.contains("exit")),
            "alias" | "break" | "continue" => shell.may_have_left = true,
            _ => {}
        }
        Some(())
    }

    /// In `pytest > log; tail log`, the second command is a filter of the first.
    fn read_back(&mut self, reader: &mut Step) {
        let Some((file, filter)) = reader.words.split_last() else {
            return;
        };
        if !has("cat tail head grep", reader.program()) || reader.around.stdout_hidden {
            return;
        }
        let writers = self.steps.iter_mut().rev().take_while(|step| {
            step.around.stdout_hidden && step.around.writes.last() == Some(file)
        });
        for writer in writers {
            let mut filters = writer.around.filters.to_vec();
            filters.push(filter.to_vec());
            filters.extend(reader.around.filters.iter().cloned());
            writer.around.filters = Rc::new(filters);
            writer.around.stdout_hidden = false;
            writer.around.stderr_hidden &= writer.around.writes.len() > 1;
            reader.around.is_filter = true;
        }
    }

    fn classify(&mut self, mut step: Step, shell: &Shell) -> Flow {
        if let Some(task) = Task::declared(&step, self.custom) {
            step.role = Role::Task(task);
            return self.push(step);
        }
        if is_trivial(&step) {
            step.role = Role::Trivial;
            return self.push(step);
        }
        let expansion = self.project.zip(step.folder.as_deref());
        let expansion = expansion.and_then(|(project, folder)| {
            project.expand(&Call {
                words: &step.words,
                folder,
                env: &step.env,
            })
        });
        // An alias or a script of the project goes before the runner whose name it takes.
        if expansion.is_none()
            && let Some((runner, args)) = recognise(&step.words)
        {
            let arguments = Arguments::read(runner, &args);
            for path in &arguments.moves {
                step.target = self.enter(step.target.as_deref(), folder_of(path));
            }
            step.role = Role::Runner(runner, Rc::new(arguments));
            return self.push(step);
        }
        let Some(task) = Task::called(&step, expansion.as_ref()) else {
            return self.push(step);
        };
        step.role = Role::Task(task);
        let Some(Expansion::Steps(definitions)) = expansion else {
            return self.push(step);
        };
        let is_parallel =
            |arg: &String| arg.starts_with("-j") || has("--jobs -k --keep-going", arg);
        let in_turn = has("make just", step.program()) && !step.args().iter().any(is_parallel);
        let at = self.steps.len();
        self.steps.push(step);
        // Only the steps of one definition are known to run in turn.
        let is_one = |a: &project::Step, b: &project::Step| {
            in_turn || (&a.task, &a.folder) == (&b.task, &b.folder)
        };
        let mut groups = Vec::new();
        for group in definitions.chunk_by(is_one) {
            let items = group.iter().map(|it| self.definition(it, at, shell));
            groups.push(Flow::List(items.collect()));
        }
        let mut body = vec![(Flow::Together(groups), OnFailure::Stops)];
        // A commit can fail by itself, after its hook has passed.
        if self.steps[at].program() == "git" {
            let mut commit = self.steps[at].clone();
            commit.role = Role::Unknown;
            commit.parent = Some(at);
            body.push((self.push(commit), OnFailure::Stops));
        }
        Flow::Task(at, Flow::List(body).into())
    }

    fn definition(
        &mut self,
        definition: &project::Step,
        task: usize,
        outer: &Shell,
    ) -> (Flow, OnFailure) {
        let mut shell = outer.child(&self.steps[task]);
        let place = Place {
            around: self.steps[task].around.clone(),
            tested: false,
        };
        shell.parent = Some(task);
        shell.defined_in.clone_from(&definition.task);
        shell.folder = Some(definition.folder.clone());
        shell.errexit = definition.errexit;
        shell.pipefail = definition.pipefail;
        let variables = Rc::make_mut(&mut shell.variables);
        variables.arguments.clone_from(&definition.args);
        let (script_folder, _) = definition.task.rsplit_once('/').unwrap_or_default();
        variables.script_folder = Some(script_folder.into());
        for (name, value) in &definition.env {
            variables.set(name, value);
        }
        let has_room = export(&mut shell.exported, definition.env.clone()).is_some();
        let flow = match &definition.body {
            Body::Shell(text) if has_room => self.script(text, &mut shell, &place),
            _ => self.unknown(&shell, &place),
        };
        if definition.ignored {
            return (Flow::Unsure(vec![flow]), OnFailure::Continues);
        }
        if definition.may_skip || definition.cached {
            let skippable = Flow::Skippable(flow.into(), !definition.may_skip);
            return (skippable, OnFailure::Stops);
        }
        (flow, OnFailure::Stops)
    }
}

/// Whether a folder lies in a submodule, a worktree or another repository below the root.
pub(super) fn is_in_other_checkout(project: &Project, folder: &str) -> bool {
    let ends = folder.match_indices('/').map(|(at, _)| at);
    !folder.is_empty()
        && ends.chain([folder.len()]).any(|end| {
            let git = format!("{}/.git", &folder[..end]);
            project.is_file(&git) || project.is_folder(&git)
        })
}

/// The folder of a path that names a folder or a manifest.
fn folder_of(path: &str) -> &str {
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    let is_manifest = name
        .rsplit_once('.')
        .is_some_and(|(_, ending)| has("toml json xml xcodeproj xcworkspace", ending));
    if is_manifest { folder } else { path }
}

fn export(env: &mut Rc<Vec<(String, String)>>, variables: Vec<(String, String)>) -> Option<()> {
    for (name, value) in variables {
        let env = Rc::make_mut(env);
        env.retain(|(other, _)| *other != name);
        env.push((name, value));
        if env.len() > MAX_EXPORTED {
            return None;
        }
    }
    Some(())
}

/// The options and the text of `bash -c TEXT`.
fn inline_script(step: &Step) -> Option<(&[String], &str)> {
    let is_option = |arg: &&String| arg.starts_with('-') || *arg == "pipefail";
    let (options, rest) = step
        .args()
        .split_at(step.args().iter().take_while(is_option).count());
    let takes_text = |arg: &String| !arg.starts_with("--") && arg.ends_with('c');
    let is_shell = has("bash sh zsh dash", step.program()) && options.iter().any(takes_text);
    Some((options, rest.first().filter(|_| is_shell)?))
}

impl Shell {
    /// The command as a step, and the assignments before it.
    pub(super) fn read(
        &self,
        simple: &SimpleCommand,
        place: &Place,
    ) -> (Step, Vec<(String, String)>) {
        let mut step = self.step(Vec::new(), place);
        let mut assignments = Vec::new();
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(_, word) => {
                    let (name, value) = word.value.split_once('=').unwrap_or_default();
                    assignments.push((name.into(), self.variables.word(value)));
                }
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut step.around),
                _ => {}
            }
        }
        if let Some(word) = &simple.word_or_name {
            step.words = self.variables.words(&word.value);
        }
        // `false || failed=1` sets a variable or not, so a test of it is taken as able to fail.
        let unknown = Variables::default();
        let variables = match has("[ test exit return", step.program()) {
            true => &unknown,
            false => &*self.variables,
        };
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            match item {
                Item::AssignmentWord(_, word) | Item::Word(word) => {
                    step.words.extend(variables.words(&word.value));
                }
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut step.around),
                Item::ProcessSubstitution(_, inner) => step.words.push(format!("${inner}")),
            }
        }
        (step, assignments)
    }

    /// The shell that `step` starts.
    fn child(&self, step: &Step) -> Self {
        let mut variables = Variables::default();
        for (name, value) in step.env.iter() {
            variables.set(name, value);
        }
        Self {
            folder: step.folder.clone(),
            exported: step.env.clone(),
            variables: Rc::new(variables),
            parent: self.parent,
            defined_in: self.defined_in.clone(),
            depth: self.depth,
            ..Self::default()
        }
    }

    fn set_options(&mut self, args: &[String]) {
        let mut is_on = true;
        for arg in args {
            let is_short = arg.starts_with(['-', '+']) && !arg.starts_with("--");
            if is_short {
                is_on = arg.starts_with('-');
            }
            if arg == "pipefail" {
                self.pipefail = is_on;
            } else if arg == "errexit" || (is_short && arg.contains('e')) {
                self.errexit = is_on;
            }
        }
    }
}
