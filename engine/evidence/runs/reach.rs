//! Working out a step's scope from its arguments and from the project.

use std::collections::HashSet;

use super::arguments::Arguments;
use super::plan::{Plan, Role, Step};
use super::scope::{Scope, topics};
use super::simple::{is_in_other_checkout, resolve};
use super::tasks::{Task, is_package_script, names_a_part};
use crate::config::CheckKind;
use crate::evidence::project::{
    Call, Discovery, Language, Package, Project, Reach, TestFile, glob, is_within, join,
};
use crate::evidence::runners::{Runner, has};

/// Parts of an assignment through which any run can be narrowed or softened unseen.
const NARROWING: &str = "SPEC_OPTS= ARGS= MAKEFLAGS= TESTS= TEST= SKIP FILTER PATTERN GREP ONLY \
    SHARD PYTHONWARNINGS= =--test- =-A --cap-lints";
/// Endings of variables that say where or with what a run happens. A script may give any other
/// variable any meaning.
const SETTINGS: &str = "PATH _URL _URI _DSN _ENV _HOME _HOST _PORT _KEY _TOKEN _MODULE _ENABLED \
    TARGET_DIR CC CXX PYTHON TZ LANG LC_ALL";
/// Folders that stand for all of a project's tests, if none lies elsewhere. Any other path was
/// chosen to leave something out, perhaps in files that Nests does not know as tests.
const TEST_FOLDERS: &str = "test tests spec __tests__ src";
const MAX_TOPICS: usize = 300;

pub(super) const OUTSIDE: &str = "it ran outside this checkout";

pub(super) struct Surveyor<'a> {
    pub plan: &'a Plan,
    pub project: &'a Project,
    /// The test files that differ from the last commit.
    pub changed_tests: Vec<&'a TestFile>,
}

impl Surveyor<'_> {
    /// A runner's arguments with those that its configuration adds, and what it would reach.
    pub(super) fn configure(
        &self,
        step: &Step,
        runner: &Runner,
        typed: &Arguments,
    ) -> Result<(Arguments, Reach), String> {
        // The project follows these runners' own flags to their manifest.
        let finds_manifest = matches!(
            runner.discovery,
            Discovery::Cargo | Discovery::Nextest | Discovery::Tsc
        );
        let (folder, target) = step
            .folder
            .as_ref()
            .zip(step.target.as_ref())
            .ok_or(OUTSIDE)?;
        let call = Call {
            words: &step.words,
            folder: if finds_manifest { folder } else { target },
            env: &step.env,
        };
        let reach = self.project.reach(runner.discovery, &call);
        let mut arguments = typed.clone();
        arguments.add(runner, &reach.args);
        // What the project's own configuration asks for is not somebody's choice of tests.
        arguments.unknown.clone_from(&typed.unknown);
        if arguments
            .paths
            .iter()
            .any(|path| self.is_outside(target, path))
        {
            return Err(OUTSIDE.into());
        }
        Ok((arguments, reach))
    }

    fn is_outside(&self, folder: &str, word: &str) -> bool {
        let word = word.rsplit('=').next().unwrap_or(word);
        match resolve(Some(self.project), Some(folder), word) {
            Some(path) => is_in_other_checkout(self.project, &path),
            // A variable may hold anything, unless it begins a path.
            None => !word.contains(['$', '`']) || (word.contains('/') && !word.contains("$(")),
        }
    }

    pub(super) fn of_runner(
        &self,
        at: usize,
        runner: &Runner,
        args: &Arguments,
        reach: &Reach,
    ) -> Scope {
        let step = &self.plan.steps[at];
        let mut scope = self.named(at, runner.language);
        scope
            .names
            .extend(args.paths.iter().chain(&args.selections).cloned());
        scope.is_filtered = !args.filters.is_empty();
        scope.focus = focus(args, self.plan.typed(at));
        scope.exclusions.clone_from(&args.exclusions);
        scope.modes.clone_from(&args.modes);
        scope.switches.extend(args.unknown.iter().cloned());

        // A task with a plain name is the project's own word on what its check is.
        let is_trusted = match &self.plan.typed(at).role {
            Role::Task(task) => !names_a_part(&step.defined_in) && self.adds_nothing(task, runner),
            _ => false,
        };
        let takes_all = args.says_everything || (is_trusted && !runner.runs_tests());
        let paths = self.paths(&scope.folder, if takes_all { &[] } else { &args.paths });
        scope.narrowed |= args.narrow()
            || args.paths.iter().any(|path| path.contains(['$', '`']))
            || (!is_trusted && !args.unknown.is_empty())
            || (runner.needs_everything && !takes_all && !spells_out_trees(&args.paths));

        let patterns = paths.iter().filter(|path| path.contains('*'));
        let globs: Vec<_> = patterns.filter_map(|pattern| glob(pattern)).collect();
        let is_asked = |path: &str| {
            paths.is_empty()
                || paths.iter().any(|asked| is_within(path, asked))
                || globs.iter().any(|glob| glob.is_match(path))
        };
        let apart = self.packages_apart(runner, &scope.folder);
        let is_run = |test: &TestFile| {
            reach.includes(test) && is_asked(&test.path) && !apart.contains(test.package.as_str())
        };
        if runner.runs_tests() {
            let is_usual = |path: &String| has(TEST_FOLDERS, path.trim_matches(['.', '/']));
            let knows_tests = || self.project.tests().iter().any(is_run);
            scope.narrowed |= !paths.is_empty()
                && !((is_trusted || args.paths.iter().all(is_usual)) && knows_tests());
            scope.has_changed_tests = args.filters.is_empty()
                && args.exclusions.is_empty()
                && (args.selections.is_empty() || runner.takes_names)
                && self.changed_tests.iter().any(|test| is_run(test))
                && (!scope.narrowed || self.changed_tests.iter().all(|test| is_run(test)));
        } else if !paths.is_empty() {
            scope.narrowed =
                scope.narrowed || !self.hold_all_sources(&paths, runner, &scope.folder);
        }
        if !scope.narrowed {
            let is_own = |language| runner.language.is_none_or(|own| own == language);
            let runs = |test: &TestFile| is_own(test.language) && is_run(test);
            self.survey(&mut scope, runner.runs_tests(), &runs, &|it| {
                reach.includes_package(it)
            });
        }
        scope
    }

    /// The scope of a task that is taken at its name.
    pub(super) fn of_task(
        &self,
        at: usize,
        task: &Task,
        runner: Option<&Runner>,
    ) -> Result<Scope, String> {
        let step = &self.plan.steps[at];
        let folder = step.folder.as_deref().ok_or(OUTSIDE)?;
        let mut typed = step.words[..1]
            .iter()
            .chain(&task.options)
            .chain(&task.arguments);
        if typed.any(|word| word.contains(['/', '.']) && self.is_outside(folder, word)) {
            return Err(OUTSIDE.into());
        }
        let mut scope = self.named(at, is_package_script(step).then_some(Language::JavaScript));
        let is_setting = |name: &str| SETTINGS.split_whitespace().any(|end| name.ends_with(end));
        let has_own_variables = scope.language.is_none()
            && self
                .plan
                .typed(at)
                .variables()
                .any(|(name, _)| !is_setting(name));
        let adds_nothing = match runner {
            Some(runner) => self.adds_nothing(task, runner),
            None => task.arguments.is_empty(),
        };
        scope.narrowed |= task.is_part || has_own_variables || !adds_nothing;
        scope.narrowed |= !task.options.is_empty() && !task.is_open;
        if !adds_nothing {
            scope.focus.clone_from(&task.arguments);
        }

        let mut folders = HashSet::from([folder]);
        if task.is_open && !task.options.is_empty() {
            let own = self.plan.steps[at..]
                .iter()
                .filter(|it| it.parent == Some(at));
            folders = own.filter_map(|step| step.folder.as_deref()).collect();
        }
        if !scope.narrowed && !task.is_declared {
            let language = scope.language;
            let holds = |other, path: &str| {
                language.is_none_or(|own| own == other)
                    && folders.iter().any(|folder| is_within(path, folder))
            };
            self.survey(
                &mut scope,
                task.kinds.contains(&CheckKind::Test),
                &|test| holds(test.language, &test.path),
                &|package| holds(package.language, &package.folder),
            );
        }
        Ok(scope)
    }

    /// Whether what was typed after a task's name leaves its runner's work as it is.
    fn adds_nothing(&self, task: &Task, runner: &Runner) -> bool {
        let added = Arguments::read(runner, &task.arguments);
        !added.narrow() && !added.is_inert && added.paths.is_empty() && added.unknown.is_empty()
    }

    /// What a step's place, tasks and variables say of its scope.
    pub(super) fn named(&self, at: usize, language: Option<Language>) -> Scope {
        let step = &self.plan.steps[at];
        let mut scope = Scope {
            language,
            folder: step.target.clone().unwrap_or_default(),
            narrowed: step.around.repeated,
            ..Scope::default()
        };
        for own in [at].into_iter().chain(self.plan.tasks_above(at)) {
            let own = &self.plan.steps[own];
            if let Role::Task(task) = &own.role {
                scope
                    .names
                    .extend([&task.name].into_iter().chain(&task.options).cloned());
            }
            scope.names.push(own.defined_in.clone());
        }
        scope.names.retain(|name| !name.is_empty());
        scope.names.dedup();
        for (name, value) in step.variables() {
            let assignment = format!("{name}={value}");
            scope.narrowed |= NARROWING
                .split_whitespace()
                .any(|it| assignment.contains(it));
            scope.switches.push(name.clone());
        }
        scope
    }

    /// What the words name, from the root. One that cannot be told stays as it is, and fits nothing.
    fn paths(&self, folder: &str, words: &[String]) -> Vec<String> {
        let path = |word: &String| {
            let word = word.trim_end_matches("/...");
            resolve(Some(self.project), Some(folder), word).unwrap_or_else(|| word.into())
        };
        words.iter().map(path).collect()
    }

    fn hold_all_sources(&self, paths: &[String], runner: &Runner, folder: &str) -> bool {
        if !paths.iter().all(|path| self.project.is_folder(path)) {
            return false;
        }
        let is_source = |file: &&String| {
            is_within(file, folder) && runner.sources.iter().any(|ending| file.ends_with(ending))
        };
        let mut sources = self.project.files().iter().filter(is_source).peekable();
        sources.peek().is_some() && sources.all(|file| paths.iter().any(|it| is_within(file, it)))
    }

    /// Compares what a run reaches with what the repository has.
    fn survey(
        &self,
        scope: &mut Scope,
        runs_tests: bool,
        runs: &dyn Fn(&TestFile) -> bool,
        checks: &dyn Fn(&Package) -> bool,
    ) {
        let tests = self.project.tests();
        let mut units = Vec::new();
        for test in tests.iter().filter(|_| runs_tests) {
            let doc = if test.doc_tests { " doc" } else { "" };
            let is_run = runs(test);
            units.push((
                format!("{}{doc}/{}", test.language.name(), test.path),
                is_run,
            ));
            if is_run && scope.topics.len() < MAX_TOPICS {
                scope.topics.extend(topics(&test.path));
            }
        }
        let tested: HashSet<_> = tests.iter().map(|it| (it.language, &it.package)).collect();
        for package in self.project.packages() {
            let has_tests = tested.contains(&(package.language, &package.folder));
            let is_beside = !is_within(&package.folder, &scope.folder)
                && !is_within(&scope.folder, &package.folder);
            // Its tests may be in files that Nests does not know as tests.
            let is_owed = match runs_tests {
                true => !has_tests && is_beside && self.may_have_tests(package),
                false => has_tests || is_beside,
            };
            let is_own = scope.language.is_none_or(|own| own == package.language);
            let is_checked = checks(package);
            if is_own && is_checked && !runs_tests && scope.topics.len() < MAX_TOPICS {
                scope.topics.extend(topics(&package.folder));
            }
            if is_own && (is_owed || (is_checked && !(runs_tests && has_tests))) {
                let unit = format!("{}/{}/.", package.language.name(), package.folder);
                units.push((unit.replace("//", "/"), is_checked));
            }
        }
        scope.leave_out(&units);
    }

    fn may_have_tests(&self, package: &Package) -> bool {
        package.language != Language::JavaScript || self.test_script(&package.folder).is_some()
    }

    /// The text of a package's `test` script, unless it has none that does more than print.
    fn test_script(&self, folder: &str) -> Option<String> {
        let manifest = self.project.read(&join(folder, "package.json")?)?;
        let manifest: serde_json::Value = serde_json::from_str(&manifest).ok()?;
        let script = manifest["scripts"]["test"].as_str()?;
        (!script.starts_with("echo ")).then(|| script.into())
    }

    /// The packages below a JavaScript runner's folder whose tests are another runner's.
    fn packages_apart(&self, runner: &Runner, folder: &str) -> HashSet<&str> {
        let mut apart = HashSet::new();
        if runner.language != Some(Language::JavaScript) || !runner.runs_tests() {
            return apart;
        }
        let program = runner.name.split(' ').next().unwrap_or_default();
        for package in self.project.packages() {
            let is_below = package.folder != folder && is_within(&package.folder, folder);
            if is_below
                && self
                    .test_script(&package.folder)
                    .is_some_and(|it| !it.contains(program))
            {
                apart.insert(package.folder.as_str());
            }
        }
        apart
    }
}

/// The filters of a run, or else the last telling part of each path that was typed for it.
fn focus(args: &Arguments, typed: &Step) -> Vec<String> {
    if !args.filters.is_empty() {
        return args.filters.clone();
    }
    // `--lib` takes a part of whatever else was chosen.
    let mut focus: Vec<_> = args
        .selections
        .iter()
        .filter(|it| !it.contains(' '))
        .cloned()
        .collect();
    if !focus.is_empty() {
        return focus;
    }
    for chosen in args.paths.iter().chain(&args.selections) {
        let value = chosen.rsplit(' ').next().unwrap_or(chosen);
        if typed.words.iter().any(|word| word.ends_with(value)) {
            let last = value.rsplit('/').find(|part| !topics(part).is_empty());
            focus.extend(last.map(Into::into));
        }
    }
    focus
}

/// Whether Go's packages are named with all below them.
fn spells_out_trees(paths: &[String]) -> bool {
    !paths.is_empty() && paths.iter().all(|path| path.ends_with("/..."))
}

/// Whether a test file of the project defines a function of exactly this name.
pub(super) fn defines_test(project: &Project, language: Option<Language>, name: &str) -> bool {
    let own = |test: &&TestFile| language.is_none_or(|own| own == test.language);
    let heads = ["def", "fn", "func", "void", "fun"].map(|keyword| format!("{keyword} {name}("));
    let mut sources = project
        .tests()
        .iter()
        .filter(own)
        .filter_map(|it| project.read(&it.path));
    sources.any(|source| heads.iter().any(|head| source.contains(head)))
}
