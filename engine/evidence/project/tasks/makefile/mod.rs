//! A makefile's rules and variables, read as GNU make reads them.
//!
//! make evaluates while it parses, so this does too. Whatever depends on a command's output is
//! [`UNKNOWN`], and both branches of a condition on such a value are read, as doubtful.

mod functions;
mod syntax;

use std::collections::{BTreeSet, HashMap};

pub(super) use syntax::stem_of;
use syntax::{assignment, continued, first_word, split_outside, without_comment};

use super::{MAX_DEPTH, Resolved, UNKNOWN, unknown};
use crate::evidence::project::Project;
use crate::evidence::project::args::listed;

/// The variables that make defines itself, as far as recipes of checks use them.
const PREDEFINED: [(&str, &str); 6] = [
    ("MAKE", "make"),
    ("CC", "cc"),
    ("CXX", "g++"),
    ("RM", "rm -f"),
    ("SHELL", "/bin/sh"),
    (".SHELLFLAGS", "-c"),
];

#[derive(Clone, Default)]
pub(super) struct Rule {
    pub prerequisites: Vec<String>,
    pub recipe: Vec<RecipeLine>,
    /// The assignments that hold for this target and for what it makes.
    pub assignments: Vec<String>,
}

#[derive(Clone)]
pub(super) struct RecipeLine {
    pub text: String,
    pub is_doubtful: bool,
}

#[derive(Clone)]
pub(super) struct Variable {
    text: String,
    /// It was expanded when it was set.
    is_simple: bool,
}

/// One `ifeq` … `endif`. `None` stands for what cannot be told.
struct Condition {
    holds: Option<bool>,
    /// Whether an earlier branch, or this one, was taken.
    taken: Option<bool>,
}

pub(super) struct Makefile<'a> {
    project: &'a Project,
    folder: &'a str,
    pub variables: HashMap<String, Variable>,
    /// Set on the command line, so that the file cannot change them.
    fixed: BTreeSet<String>,
    pub exported: BTreeSet<String>,
    pub rules: HashMap<String, Rule>,
    /// The targets with a `%`, in their order.
    pub patterns: Vec<String>,
    pub first_target: Option<String>,
    /// A part of it could not be read, so a target or a variable may be defined there.
    pub is_incomplete: bool,
    conditions: Vec<Condition>,
    /// The targets to which a recipe line belongs.
    open: Vec<String>,
    /// Whether the next recipe line replaces an earlier recipe.
    replaces: bool,
}

impl<'a> Makefile<'a> {
    pub(super) fn new(project: &'a Project, folder: &'a str) -> Self {
        let mut makefile = Self {
            project,
            folder,
            variables: HashMap::new(),
            fixed: BTreeSet::new(),
            exported: BTreeSet::new(),
            rules: HashMap::new(),
            patterns: Vec::new(),
            first_target: None,
            is_incomplete: false,
            conditions: Vec::new(),
            open: Vec::new(),
            replaces: false,
        };
        for (name, value) in PREDEFINED {
            makefile.set(name, value);
        }
        makefile.set("CURDIR", &project.absolute(folder));
        makefile.set("PWD", &project.absolute(folder));
        makefile
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        let variable = Variable {
            text: value.into(),
            is_simple: true,
        };
        self.variables.insert(name.into(), variable);
    }

    /// Applies an assignment from the command line.
    pub(super) fn fix(&mut self, assignment: &str) -> Resolved<()> {
        if let Some(name) = self.assign(assignment)? {
            self.exported.insert(name.clone());
            self.fixed.insert(name);
        }
        Ok(())
    }

    pub(super) fn read(&mut self, path: &str, depth: usize) -> Resolved<()> {
        let text = self.project.read(path);
        let text = text.ok_or_else(|| unknown(format!("{path} cannot be read")))?;
        self.project.enter_task(depth)?;
        self.project.spend(text.len())?;
        self.assign(&format!("MAKEFILE_LIST += {}", self.project.absolute(path)))?;
        let mut lines = text.lines();
        while let Some(first) = lines.next() {
            let is_recipe = first.starts_with('\t') && !self.open.is_empty();
            let line = continued(first, &mut lines, is_recipe);
            if is_recipe {
                self.add_to_recipe(&line[1..])?;
                continue;
            }
            let statement = without_comment(&line);
            let statement = statement.trim_start();
            let bare = statement
                .trim_start_matches("override ")
                .trim_start_matches("export ");
            if let Some(header) = bare.strip_prefix("define ") {
                let body: Vec<_> = lines
                    .by_ref()
                    .take_while(|it| it.trim() != "endef")
                    .collect();
                let name = header.trim_end_matches([' ', '=', ':']);
                if self.is_active() != Some(false) {
                    self.assign(&format!("{name} = {}", body.join("\n")))?;
                }
            } else if !statement.is_empty()
                && !self.read_condition(statement)?
                && self.is_active() != Some(false)
            {
                self.read_statement(statement, depth)?;
            }
        }
        self.open.clear();
        Ok(())
    }

    fn is_active(&self) -> Option<bool> {
        if self.conditions.iter().any(|it| it.holds == Some(false)) {
            return Some(false);
        }
        self.conditions
            .iter()
            .all(|it| it.holds.is_some())
            .then_some(true)
    }

    /// False if the line is no conditional directive.
    fn read_condition(&mut self, line: &str) -> Resolved<bool> {
        let (keyword, rest) = first_word(line);
        match keyword {
            "endif" => drop(self.conditions.pop()),
            "else" => {
                let taken = self.conditions.pop().and_then(|it| it.taken);
                let (keyword, rest) = first_word(rest);
                let own = self.test(keyword, rest)?;
                let holds = match taken {
                    Some(true) => Some(false),
                    Some(false) => own,
                    None => own.filter(|holds| !holds),
                };
                let taken = if taken == Some(false) { own } else { taken };
                self.conditions.push(Condition { holds, taken });
            }
            "ifeq" | "ifneq" | "ifdef" | "ifndef" if self.conditions.len() < MAX_DEPTH => {
                let holds = self.test(keyword, rest)?;
                self.conditions.push(Condition {
                    holds,
                    taken: holds,
                });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn test(&self, keyword: &str, argument: &str) -> Resolved<Option<bool>> {
        let argument = argument.trim();
        let (left, right) = if keyword.is_empty() {
            return Ok(Some(true));
        } else if keyword.ends_with("def") {
            (self.expand(&format!("$({argument})"))?, String::new())
        } else if let Some(inside) = argument
            .strip_prefix('(')
            .and_then(|it| it.strip_suffix(')'))
        {
            let (left, right) = split_outside(inside, |c| c == ',').unwrap_or((inside, ","));
            (
                self.expand(left.trim_end())?,
                self.expand(right[1..].trim_start())?,
            )
        } else {
            let (left, right) = first_word(argument);
            let unquoted = |text: &str| self.expand(text.trim_matches(['"', '\'']));
            (unquoted(left)?, unquoted(right)?)
        };
        if left.contains(UNKNOWN) || right.contains(UNKNOWN) {
            return Ok(None);
        }
        Ok(Some((left == right) == listed("ifeq ifndef", keyword)))
    }

    fn read_statement(&mut self, line: &str, depth: usize) -> Resolved<()> {
        self.open.clear();
        let (keyword, rest) = first_word(line);
        if listed("include -include sinclude", keyword) {
            for word in self.expand(rest)?.split_whitespace() {
                self.include(word, keyword == "include", depth)?;
            }
            return Ok(());
        }
        if self.assign(line)?.is_some() {
            return Ok(());
        }
        if keyword == "export" {
            let names = self.expand(rest)?;
            self.exported
                .extend(names.split_whitespace().map(str::to_owned));
        } else if let Some((targets, rest)) = split_outside(line, |c| c == ':') {
            self.read_rule(targets, &rest[1..])?;
        } else if !listed("unexport vpath undefine", keyword) {
            // A line of functions alone, such as `$(eval …)`, may define anything.
            self.is_incomplete |= !self.expand(line)?.trim().is_empty();
        }
        Ok(())
    }

    fn include(&mut self, word: &str, is_required: bool, depth: usize) -> Resolved<()> {
        let paths = self.wildcard(word)?;
        self.is_incomplete |= word.contains(UNKNOWN) || (paths.is_empty() && is_required);
        for path in paths {
            self.read(&path, depth + 1)?;
        }
        Ok(())
    }

    /// Applies a line if it is an assignment, and gives the variable's name.
    pub(super) fn assign(&mut self, line: &str) -> Resolved<Option<String>> {
        let Some((left, operator, value)) = assignment(line) else {
            return Ok(None);
        };
        let modifiers: Vec<&str> = left.split_whitespace().collect();
        let name = self.expand(modifiers.last().unwrap_or(&""))?;
        if modifiers.contains(&"export") {
            self.exported.insert(name.clone());
        }
        let old = self.variables.get(&name);
        if (self.fixed.contains(&name) && !modifiers.contains(&"override"))
            || (operator == "?=" && old.is_some())
        {
            return Ok(Some(name));
        }
        let old = old.filter(|_| operator == "+=");
        let is_simple = operator.starts_with(':') || old.is_some_and(|old| old.is_simple);
        let mut text = if operator == "!=" || self.is_active().is_none() {
            UNKNOWN.to_owned()
        } else if is_simple {
            self.expand(value)?
        } else {
            value.to_owned()
        };
        if let Some(old) = old.filter(|old| !old.text.is_empty()) {
            // make appends in place; this copies, so only a part of that is charged.
            self.project.spend(old.text.len() / 16)?;
            text = format!("{} {text}", old.text);
        }
        self.variables
            .insert(name.clone(), Variable { text, is_simple });
        Ok(Some(name))
    }

    fn read_rule(&mut self, targets: &str, rest: &str) -> Resolved<()> {
        let targets = self.expand(targets)?;
        self.is_incomplete |= targets.contains(UNKNOWN);
        self.project
            .spend(targets.split_whitespace().count() * rest.len())?;
        self.replaces = !rest.starts_with(':');
        let rest = rest.trim_start_matches(':');
        let (head, recipe) = split_outside(rest, |c| c == ';').unwrap_or((rest, ""));
        if assignment(head).is_some() {
            for target in targets.split_whitespace() {
                let rule = self.rules.entry(target.into()).or_default();
                rule.assignments.push(rest.trim_start().into());
            }
            return Ok(());
        }
        let head = self.expand(head)?;
        // In `targets: pattern: prerequisites`, each target's stem fills the prerequisites.
        let (pattern, prerequisites) = head.split_once(':').unwrap_or(("", &head));
        self.project
            .spend(targets.split_whitespace().count() * head.len())?;
        for target in targets.split_whitespace() {
            if target.contains('%') {
                self.patterns.push(target.into());
            } else if self.first_target.is_none() && !target.starts_with('.') {
                let is_certain = self.is_active().is_some() && !self.is_incomplete;
                self.first_target = Some(if is_certain { target } else { UNKNOWN }.into());
            }
            let stem = stem_of(pattern.trim(), target);
            let rule = self.rules.entry(target.into()).or_default();
            for word in prerequisites.split_whitespace().filter(|word| *word != "|") {
                rule.prerequisites
                    .push(word.replacen('%', stem.unwrap_or("%"), 1));
            }
            if let Some(stem) = stem {
                rule.assignments.push(format!("* := {stem}"));
            }
            self.open.push(target.into());
        }
        match recipe.strip_prefix(';') {
            Some(line) => self.add_to_recipe(line),
            None => Ok(()),
        }
    }

    fn add_to_recipe(&mut self, line: &str) -> Resolved<()> {
        let is_active = self.is_active();
        if is_active == Some(false) {
            return Ok(());
        }
        self.project.spend(self.open.len() * (line.len() + 16))?;
        for target in &self.open {
            let recipe = &mut self.rules.entry(target.clone()).or_default().recipe;
            if self.replaces && is_active.is_some() {
                recipe.clear();
            } else if self.replaces {
                recipe.iter_mut().for_each(|line| line.is_doubtful = true);
            }
            recipe.push(RecipeLine {
                text: line.into(),
                is_doubtful: is_active.is_none(),
            });
        }
        self.replaces = false;
        Ok(())
    }
}
