//! A justfile's recipes, variables and settings.

use std::collections::HashMap;

use super::{MAX_DEPTH, Resolved, UNKNOWN, unknown};
use crate::evidence::project::Project;
use crate::evidence::project::args::listed;
use crate::evidence::project::literals::{Syntax, Token, bracketed, is_open, tokens};
use crate::evidence::project::paths::parent;

/// Its expressions stay source text until they are needed.
#[derive(Default)]
pub(super) struct Justfile {
    pub folder: String,
    pub recipes: HashMap<String, Recipe>,
    pub default: Option<String>,
    pub aliases: HashMap<String, String>,
    pub variables: HashMap<String, String>,
    pub exported: Vec<String>,
    pub settings: HashMap<String, String>,
    /// Each module's name, and its path if one is given.
    pub modules: HashMap<String, Option<String>>,
}

#[derive(Default)]
pub(super) struct Recipe {
    /// The line that has its name, parameters and dependencies.
    pub header: String,
    pub attributes: Vec<(String, Option<String>)>,
    pub lines: Vec<String>,
}

impl Recipe {
    pub(super) fn attribute(&self, name: &str) -> Option<&Option<String>> {
        let found = self.attributes.iter().find(|(own, _)| own == name);
        found.map(|(_, argument)| argument)
    }

    /// Whether it is for another system than the one that Nests runs on, where the call was made.
    fn is_for_elsewhere(&self) -> bool {
        let names = self.attributes.iter().map(|(name, _)| name.as_str());
        let systems: Vec<_> = names
            .filter(|it| listed("linux macos unix windows", it))
            .collect();
        let here = [std::env::consts::OS, std::env::consts::FAMILY];
        !systems.is_empty() && !systems.iter().any(|system| here.contains(system))
    }
}

impl Justfile {
    pub(super) fn load(project: &Project, path: &str) -> Resolved<Self> {
        let mut justfile = Self {
            folder: parent(path).into(),
            ..Self::default()
        };
        justfile.read(project, path, 0)?;
        Ok(justfile)
    }

    fn read(&mut self, project: &Project, path: &str, depth: usize) -> Resolved<()> {
        let text = project.read(path);
        let text = text.ok_or_else(|| unknown(format!("{path} cannot be read")))?;
        project.enter_task(depth)?;
        project.spend(text.len())?;
        let mut attributes = Vec::new();
        let mut imports = Vec::new();
        let mut lines = text.lines().peekable();
        while let Some(first) = lines.next() {
            let mut item = first.to_owned();
            while is_unfinished(&item)
                && let Some(next) = lines.next()
            {
                project.spend(item.len())?;
                item = format!("{}\n{next}", item.trim_end_matches('\\'));
            }
            let value = item
                .split_once(":=")
                .map_or("true", |(_, value)| value)
                .to_owned();
            use Token::{Mark, Text, Word};
            match tokens(&item, Syntax::Just).as_slice() {
                [] => continue,
                all @ [Mark('['), ..] => {
                    attributes.extend(bracketed(all).0.into_iter().filter_map(attribute));
                    continue;
                }
                [Word("set"), Word(name)] | [Word("set"), Word(name), Mark(':'), Mark('='), ..] => {
                    self.settings.insert(name.to_string(), value);
                }
                [Word("alias"), Word(name), Mark(':'), Mark('='), ..] => {
                    let target = value.split_whitespace().next().unwrap_or_default();
                    self.aliases.insert(name.to_string(), target.into());
                }
                [Word("export"), Word(name), Mark(':'), Mark('='), ..] => {
                    self.exported.push(name.to_string());
                    self.variables.entry(name.to_string()).or_insert(value);
                }
                [Word(name), Mark(':'), Mark('='), ..] => {
                    self.variables.insert(name.to_string(), value);
                }
                [Word("import"), .., Text(file)] if !item.contains(':') => {
                    imports.push(file.clone())
                }
                [Word("mod"), rest @ ..] if !item.contains(':') => {
                    match rest.strip_prefix(&[Mark('?')]).unwrap_or(rest) {
                        [Word(name), Text(file)] => {
                            self.modules.insert(name.to_string(), Some(file.clone()))
                        }
                        [Word(name)] => self.modules.insert(name.to_string(), None),
                        _ => None,
                    };
                }
                [Mark('@'), Word(name), ..] | [Word(name), ..] => {
                    let is_body = |line: &&str| line.is_empty() || line.starts_with([' ', '\t']);
                    let body: Vec<&str> = std::iter::from_fn(|| lines.next_if(is_body)).collect();
                    let recipe = Recipe {
                        header: item.clone(),
                        attributes: std::mem::take(&mut attributes),
                        lines: dedented(&body),
                    };
                    self.add(name, recipe, depth);
                }
                _ => return Err(unknown(format!("{path} cannot be read"))),
            }
            attributes.clear();
        }
        // What a file defines itself goes before what it imports.
        for file in imports {
            let found = project.resolve(parent(path), &file);
            if let Some(imported) = found.filter(|it| project.is_file(it)) {
                let own = self.variables.clone();
                self.read(project, &imported, depth + 1)?;
                self.variables.extend(own);
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &str, recipe: Recipe, depth: usize) {
        if recipe.is_for_elsewhere() || (depth > 0 && self.recipes.contains_key(name)) {
            return;
        }
        if (self.default.is_none() && depth == 0) || recipe.attribute("default").is_some() {
            self.default = Some(name.into());
        }
        self.recipes.insert(name.into(), recipe);
    }

    pub(super) fn is_set(&self, setting: &str) -> bool {
        self.settings
            .get(setting)
            .is_some_and(|it| it.trim().starts_with("true"))
    }
}

fn attribute(tokens: &[Token]) -> Option<(String, Option<String>)> {
    match tokens {
        [Token::Word(name), _, Token::Text(argument), ..] => {
            Some((name.to_string(), Some(argument.clone())))
        }
        [Token::Word(name), ..] => Some((name.to_string(), None)),
        _ => None,
    }
}

/// Whether an item goes on in the next line.
fn is_unfinished(item: &str) -> bool {
    let tokens = tokens(item, Syntax::Just);
    !tokens.is_empty() && (item.ends_with('\\') || is_open(&tokens))
}

fn dedented(body: &[&str]) -> Vec<String> {
    let first = body.iter().find(|line| !line.trim().is_empty());
    let indent = first.map_or("", |line| &line[..line.len() - line.trim_start().len()]);
    let lines = body.iter().skip_while(|line| line.trim().is_empty());
    lines
        .map(|line| line.strip_prefix(indent).unwrap_or(line).to_owned())
        .collect()
}

/// What an expression can see.
pub(super) struct Scope<'a> {
    pub project: &'a Project,
    pub justfile: &'a Justfile,
    pub env: &'a [(String, String)],
    /// The command line's assignments, and then the recipe's parameters.
    pub bound: Vec<(String, String)>,
}

impl Scope<'_> {
    pub(super) fn evaluate(&self, source: &str) -> Resolved<String> {
        self.value_of(&tokens(source, Syntax::Just), 0)
    }

    pub(super) fn value_of(&self, tokens: &[Token], depth: usize) -> Resolved<String> {
        if depth > MAX_DEPTH {
            return Err(unknown("its variables are nested too deeply to follow"));
        }
        if let [Token::Word("if"), rest @ ..] = tokens {
            return self.conditional(rest, depth + 1);
        }
        let mut value = String::new();
        let mut rest = tokens;
        while let Some((first, after)) = rest.split_first() {
            let (term, following) = match (first, after) {
                (Token::Text(text), _) => (text.clone(), after),
                (Token::Mark('+'), _) => (String::new(), after),
                (Token::Mark('/'), _) => ("/".into(), after),
                (Token::Word("if"), _) => (self.value_of(rest, depth + 1)?, &[][..]),
                (Token::Mark('('), _) => self.call("", rest, depth + 1)?,
                (Token::Word(name), [Token::Mark('('), ..]) => self.call(name, after, depth + 1)?,
                (Token::Word(name), _) => (self.variable(name, depth + 1)?, after),
                _ => return Ok(UNKNOWN.into()),
            };
            self.project.spend(term.len() + 16)?;
            value.push_str(&term);
            rest = following;
        }
        Ok(value)
    }

    fn variable(&self, name: &str, depth: usize) -> Resolved<String> {
        if let Some((_, value)) = self.bound.iter().rfind(|(own, _)| own == name) {
            return Ok(value.clone());
        }
        match self.justfile.variables.get(name) {
            Some(source) => {
                self.project.spend(source.len())?;
                self.value_of(&tokens(source, Syntax::Just), depth)
            }
            None => Ok(UNKNOWN.into()),
        }
    }

    /// `a == b { … } else { … }`
    fn conditional(&self, tokens: &[Token], depth: usize) -> Resolved<String> {
        let equals = tokens
            .iter()
            .position(|it| matches!(it, Token::Mark('=' | '!')));
        let open = tokens.iter().position(|it| *it == Token::Mark('{'));
        let Some((equals, open)) = equals.zip(open).filter(|(equals, open)| equals + 2 < *open)
        else {
            return Ok(UNKNOWN.into());
        };
        let left = self.value_of(&tokens[..equals], depth)?;
        let right = self.value_of(&tokens[equals + 2..open], depth)?;
        if tokens[equals + 1] != Token::Mark('=')
            || left.contains(UNKNOWN)
            || right.contains(UNKNOWN)
        {
            return Ok(UNKNOWN.into());
        }
        let (mut chosen, after) = bracketed(&tokens[open..]);
        if (left == right) != (tokens[equals] == Token::Mark('=')) {
            match after {
                [_, Token::Word("if"), ..] => return self.value_of(&after[1..], depth),
                _ => chosen = bracketed(after.get(1..).unwrap_or_default()).0,
            }
        }
        self.value_of(chosen.first().copied().unwrap_or_default(), depth)
    }

    /// The value of a function, or of brackets alone, and the tokens after it.
    fn call<'t, 's>(
        &self,
        name: &str,
        tokens: &'t [Token<'s>],
        depth: usize,
    ) -> Resolved<(String, &'t [Token<'s>])> {
        let (parts, after) = bracketed(tokens);
        let mut arguments = Vec::new();
        for part in parts {
            arguments.push(self.value_of(part, depth)?);
        }
        let value = match (name, arguments.as_slice()) {
            ("", [value]) => value.clone(),
            ("quote", [value]) => super::quoted(&[value]),
            ("env" | "env_var" | "env_var_or_default", [variable, default @ ..]) => {
                let set = self.env.iter().rfind(|(own, _)| own == variable);
                let value = set.map(|(_, value)| value).or(default.first());
                value.cloned().unwrap_or_else(|| UNKNOWN.into())
            }
            ("justfile_directory" | "justfile_dir", []) => {
                self.project.absolute(&self.justfile.folder)
            }
            ("just_executable", []) => "just".into(),
            ("os", []) => std::env::consts::OS.into(),
            ("os_family", []) => std::env::consts::FAMILY.into(),
            _ => UNKNOWN.into(),
        };
        Ok((value, after))
    }
}
