//! The recipes that a call of make runs.

use std::collections::HashMap;

use super::makefile::{Makefile, RecipeLine, Rule, stem_of};
use super::script::run_by;
use super::{Resolved, Step, UNKNOWN, Unresolved, allow_only, missing, quoted, unknown};
use crate::evidence::project::args::Args;
use crate::evidence::project::formats::words;
use crate::evidence::project::{Call, Project};

const VALUED: &str = "-C --directory -f --file --makefile";
const FLAGS: &str = "-j --jobs -l --load-average -k --keep-going -s --silent --quiet -i \
    --ignore-errors -B --always-make -w --print-directory --no-print-directory -r -R -S \
    --no-builtin-rules --no-builtin-variables --warn-undefined-variables --output-sync --trace";
const RUNS_NOTHING: &str = "-n --just-print --dry-run --recon -q --question -t --touch";

pub(super) fn make(project: &Project, call: &Call) -> Resolved {
    let mut given = flags_in(call.variable("MAKEFLAGS").unwrap_or_default());
    given.extend_from_slice(call.args());
    given.retain(|word| !word.starts_with("-O") && word != "--");
    let args = Args::all(&given, VALUED);
    if args.has("-h --help -v --version") {
        return Err(Unresolved::NoTaskCall);
    }
    allow_only(&args, &[VALUED, FLAGS, RUNS_NOTHING])?;
    let mut folder = call.folder.to_owned();
    for next in args.values("-C --directory") {
        folder = project.moved(&folder, Some(next))?;
    }
    // A number is the value of `-j`.
    let operands = args.operands.iter().filter(|it| it.parse::<u32>().is_err());
    let (assignments, goals): (Vec<&str>, Vec<&str>) = operands.partition(|it| it.contains('='));

    let mut makefile = Makefile::new(project, &folder);
    for (name, value) in call.env.iter().filter(|(name, _)| name != "SHELL") {
        makefile.set(name, value);
    }
    makefile.set("MAKECMDGOALS", &goals.join(" "));
    for assignment in &assignments {
        makefile.fix(assignment)?;
    }
    let mut paths = Vec::new();
    for named in args.values("-f --file --makefile") {
        paths.push(project.moved(&folder, Some(named))?);
    }
    if paths.is_empty() {
        let found = project.first_in(&folder, &["GNUmakefile", "makefile", "Makefile"]);
        paths.push(found.ok_or(Unresolved::Missing("there is no makefile".into()))?);
    }
    for path in &paths {
        makefile.read(path, 0)?;
    }
    let own_flags = flags_in(&makefile.expand("$(MAKEFLAGS)")?);
    let own_flags = Args::all(&own_flags, VALUED);
    let has = |options: &str| args.has(options) || own_flags.has(options);
    if has(RUNS_NOTHING) {
        return Ok(Vec::new());
    }

    let mut goals: Vec<String> = goals.into_iter().map(str::to_owned).collect();
    if goals.is_empty() {
        let chosen = makefile.expand("$(strip $(.DEFAULT_GOAL))")?;
        let is_set = makefile.variables.contains_key(".DEFAULT_GOAL") && !chosen.is_empty();
        goals.extend(if is_set {
            Some(chosen)
        } else {
            makefile.first_target.clone()
        });
    }
    let mut plan = Plan {
        project,
        folder: &folder,
        makefile,
        ignores_errors: has("-i --ignore-errors"),
        makes_all: has("-B --always-make"),
        passed_on: quoted(&assignments),
        made: HashMap::new(),
        steps: Vec::new(),
    };
    for goal in &goals {
        if plan.rule_for(goal).is_some() {
            plan.make(goal, 0)?;
        } else if plan.makefile.is_incomplete || goal.contains(['$', '`']) {
            return Err(unknown("a part of its makefile is computed"));
        } else if !plan.exists(goal) {
            return Err(missing(goal, &paths[0]));
        }
    }
    Ok(plan.steps)
}

/// In `MAKEFLAGS`, the first letters need no dash.
fn flags_in(text: &str) -> Vec<String> {
    let mut flags = words(&text.into());
    if let Some(first) = flags.first_mut().filter(|it| !it.contains(['-', '=', '$'])) {
        first.insert(0, '-');
    }
    flags
}

struct Plan<'a> {
    project: &'a Project,
    folder: &'a str,
    makefile: Makefile<'a>,
    ignores_errors: bool,
    makes_all: bool,
    /// The command line's assignments, which a nested make inherits.
    passed_on: String,
    /// Whether each target that was visited is sure to be made.
    made: HashMap<String, bool>,
    steps: Vec<Step>,
}

impl Plan<'_> {
    fn exists(&self, target: &str) -> bool {
        let path = self.project.resolve(self.folder, target);
        path.is_none_or(|path| self.project.is_file(&path) || self.project.is_folder(&path))
    }

    /// Whether a special target such as `.PHONY` is there, and names this one.
    fn is_marked(&self, special: &str, target: &str) -> bool {
        self.makefile.rules.get(special).is_some_and(|rule| {
            rule.prerequisites.iter().any(|it| it == target)
                || (rule.prerequisites.is_empty() && special != ".PHONY")
        })
    }

    /// A pattern rule applies only if its prerequisites can be had, and not by a bare `%`.
    fn can_make(&self, target: &str) -> bool {
        let fits = |pattern: &String| pattern != "%" && stem_of(pattern, target).is_some();
        self.makefile.rules.contains_key(target)
            || self.exists(target)
            || self.makefile.patterns.iter().any(fits)
    }

    /// The target's own rule, completed by the pattern rule with the shortest stem.
    fn rule_for(&self, target: &str) -> Option<Rule> {
        let rules = &self.makefile.rules;
        let own = rules.get(target).cloned();
        if own.as_ref().is_some_and(|it| !it.recipe.is_empty()) || self.is_marked(".PHONY", target)
        {
            return Some(own.unwrap_or_default());
        }
        let patterns = self.makefile.patterns.iter();
        let fitting =
            patterns.filter_map(|pattern| Some((stem_of(pattern, target)?, &rules[pattern])));
        let usable = fitting.filter(|(stem, rule)| {
            let mut needed = rule.prerequisites.iter();
            !rule.recipe.is_empty() && needed.all(|it| self.can_make(&it.replacen('%', stem, 1)))
        });
        let Some((stem, general)) = usable.min_by_key(|(stem, _)| stem.len()) else {
            return own;
        };
        let mut rule = own.unwrap_or_default();
        let filled = general
            .prerequisites
            .iter()
            .map(|it| it.replacen('%', stem, 1));
        rule.prerequisites.splice(0..0, filled);
        rule.recipe.clone_from(&general.recipe);
        rule.assignments.extend_from_slice(&general.assignments);
        rule.assignments.push(format!("* := {stem}"));
        Some(rule)
    }

    /// Adds the steps that make a target. True if it is sure to be made anew.
    fn make(&mut self, target: &str, depth: usize) -> Resolved<bool> {
        if let Some(is_sure) = self.made.get(target) {
            return Ok(*is_sure);
        }
        self.made.insert(target.into(), false);
        self.project
            .spend(self.makefile.patterns.len().pow(2) / 16 + 64)?;
        let Some(rule) = self.rule_for(target) else {
            if target.contains(UNKNOWN) || (self.makefile.is_incomplete && !self.exists(target)) {
                let mut step = Step::unknown(target, self.folder, "a prerequisite is computed");
                step.may_skip = true;
                self.steps.push(step);
            }
            return Ok(false);
        };
        self.project.enter_task(depth)?;
        let mut outer = None;
        if !rule.assignments.is_empty() {
            self.project.spend(self.makefile.variables.len() * 16)?;
            outer = Some((
                self.makefile.variables.clone(),
                self.makefile.exported.clone(),
            ));
        }
        for assignment in &rule.assignments {
            self.makefile.assign(assignment)?;
        }
        let mut is_sure =
            self.makes_all || self.is_marked(".PHONY", target) || !self.exists(target);
        for prerequisite in &rule.prerequisites {
            is_sure |= self.make(prerequisite, depth + 1)?;
        }
        self.add_recipe(target, &rule, is_sure)?;
        if let Some((variables, exported)) = outer {
            self.makefile.variables = variables;
            self.makefile.exported = exported;
        }
        self.made.insert(target.into(), is_sure);
        Ok(is_sure)
    }

    fn add_recipe(&mut self, target: &str, rule: &Rule, is_sure: bool) -> Resolved<()> {
        if rule.recipe.is_empty() {
            return Ok(());
        }
        let automatic = [
            ("@".into(), target.into()),
            (
                "<".into(),
                rule.prerequisites.first().cloned().unwrap_or_default(),
            ),
            ("^".into(), rule.prerequisites.join(" ")),
            ("?".into(), UNKNOWN.into()),
        ];
        let mut lines = Vec::new();
        for line in &rule.recipe {
            let text = self.makefile.expand_with(&line.text, &automatic, 0)?;
            // A variable of several lines gives several commands, each with the line's prefixes.
            let prefixes = prefixes_of(&text);
            for command in text.replace("\\\n", "\0").lines() {
                lines.push(RecipeLine {
                    text: format!("{prefixes}{}", command.replace('\0', "\\\n")),
                    is_doubtful: line.is_doubtful,
                });
            }
        }
        if self.makefile.rules.contains_key(".ONESHELL") {
            let commands: Vec<&str> = lines.iter().map(|line| command_of(&line.text)).collect();
            let prefixes = lines.first().map_or("", |line| prefixes_of(&line.text));
            lines = vec![RecipeLine {
                text: format!("{prefixes}{}", commands.join("\n")),
                is_doubtful: lines.iter().any(|line| line.is_doubtful),
            }];
        }

        let shell = self.makefile.expand("$(SHELL) $(.SHELLFLAGS)")?;
        let env = self.exported()?;
        for line in lines.iter().filter(|it| !command_of(&it.text).is_empty()) {
            self.project
                .spend(env.iter().map(|it| it.1.len() + 16).sum())?;
            let mut step = Step::shell(target, self.folder, command_of(&line.text));
            // `SHELL := $(shell which bash)` is usual, and has the default options.
            if !run_by(&mut step, &shell.replace(UNKNOWN, "sh")) {
                step = Step::unknown(target, self.folder, "its recipes are not for a shell");
            }
            step.env.clone_from(&env);
            step.may_skip = !is_sure || line.is_doubtful;
            step.ignored = self.ignores_errors
                || self.is_marked(".IGNORE", target)
                || prefixes_of(&line.text).contains('-');
            self.steps.push(step);
        }
        Ok(())
    }

    fn exported(&self) -> Resolved<Vec<(String, String)>> {
        let mut env = Vec::new();
        for name in &self.makefile.exported {
            env.push((name.clone(), self.makefile.expand(&format!("$({name})"))?));
        }
        if !self.passed_on.is_empty() {
            env.push(("MAKEFLAGS".into(), self.passed_on.clone()));
        }
        Ok(env)
    }
}

fn command_of(line: &str) -> &str {
    line.trim_start_matches(['@', '-', '+', ' ', '\t'])
}

fn prefixes_of(line: &str) -> &str {
    &line[..line.len() - command_of(line).len()]
}
