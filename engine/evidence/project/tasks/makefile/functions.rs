//! The expansion of make's variables and functions.

use super::{Makefile, split_outside, stem_of};
use crate::evidence::project::paths::{ancestors, below, glob_in, name_of, parent};
use crate::evidence::project::tasks::{MAX_DEPTH, Resolved, UNKNOWN, unknown};

/// Values that a function or a recipe binds to names: `$1`, `$@`, the variable of a `foreach`.
type Bindings<'a> = &'a [(String, String)];

impl Makefile<'_> {
    pub(in super::super) fn expand(&self, text: &str) -> Resolved<String> {
        self.expand_with(text, &[], 0)
    }

    pub(in super::super) fn expand_with(
        &self,
        text: &str,
        bound: Bindings,
        depth: usize,
    ) -> Resolved<String> {
        if depth > MAX_DEPTH {
            return Err(unknown("its variables are nested too deeply to follow"));
        }
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            expanded.push_str(before);
            let Some(first) = after.chars().next() else {
                return Ok(expanded);
            };
            let (mut reference, mut following) = after.split_at(first.len_utf8());
            if first == '(' || first == '{' {
                let closed = split_outside(following, |c| c == ')' || c == '}');
                let (inside, end) = closed.ok_or_else(|| unknown("a `$(` is never closed"))?;
                reference = inside;
                following = &end[1..];
            }
            let value = self.reference(reference, bound, depth + 1)?;
            self.project.spend(value.len() + reference.len())?;
            expanded.push_str(&value);
            rest = following;
        }
        Ok(expanded + rest)
    }

    fn reference(&self, reference: &str, bound: Bindings, depth: usize) -> Resolved<String> {
        if reference == "$" {
            return Ok("$".into());
        }
        if let Some((function, arguments)) = split_outside(reference, char::is_whitespace) {
            return self.function(function, arguments.trim_start(), bound, depth);
        }
        let name = self.expand_with(reference, bound, depth)?;
        if let Some((name, change)) = name.split_once(':')
            && let Some((from, to)) = change.split_once('=')
        {
            let value = self.value(name, bound, depth)?;
            let any = if from.contains('%') { "" } else { "%" };
            return self.substituted(&format!("{any}{from}"), &format!("{any}{to}"), &value);
        }
        self.value(&name, bound, depth)
    }

    fn value(&self, name: &str, bound: Bindings, depth: usize) -> Resolved<String> {
        if let Some((_, value)) = bound.iter().rfind(|(own, _)| own == name) {
            return Ok(value.clone());
        }
        match self.variables.get(name) {
            Some(variable) if variable.is_simple => Ok(variable.text.clone()),
            Some(variable) => self.expand_with(&variable.text, bound, depth),
            None if self.is_incomplete || name == "unknown" || name.contains(UNKNOWN) => {
                Ok(UNKNOWN.into())
            }
            None => Ok(String::new()),
        }
    }

    /// The functions that choose which of their arguments to expand.
    fn function(&self, name: &str, text: &str, bound: Bindings, depth: usize) -> Resolved<String> {
        let arguments = split_arguments(text);
        let expand = |text: &str| self.expand_with(text, bound, depth);
        match (name, arguments.as_slice()) {
            ("info" | "warning" | "error", _) => Ok(String::new()),
            ("shell", ["pwd"]) => expand("$(CURDIR)"),
            ("shell" | "eval", _) => Ok(UNKNOWN.into()),
            ("if", [condition, then, otherwise @ ..]) => match expand(condition)?.trim() {
                "" => expand(&otherwise.join(",")),
                value if value.contains(UNKNOWN) => Ok(UNKNOWN.into()),
                _ => expand(then),
            },
            ("foreach", [variable, list, body @ ..]) => {
                let mut results = Vec::new();
                for word in expand(list)?.split_whitespace() {
                    self.project.spend(text.len() + size_of_bindings(bound))?;
                    let mut inner = bound.to_vec();
                    inner.push((variable.trim().into(), word.into()));
                    results.push(self.expand_with(&body.join(","), &inner, depth)?);
                }
                Ok(results.join(" "))
            }
            ("call", [variable, given @ ..]) => {
                self.project.spend(size_of_bindings(bound))?;
                let mut inner = bound.to_vec();
                inner.retain(|(name, _)| name.parse::<u8>().is_err());
                for (index, argument) in given.iter().enumerate() {
                    inner.push(((index + 1).to_string(), expand(argument)?));
                }
                self.value(expand(variable)?.trim(), &inner, depth)
            }
            _ => {
                let values: Vec<String> =
                    arguments.into_iter().map(expand).collect::<Resolved<_>>()?;
                if values.iter().any(|value| value.contains(UNKNOWN)) {
                    return Ok(UNKNOWN.into());
                }
                let values: Vec<&str> = values.iter().map(String::as_str).collect();
                self.text_function(name, &values)
            }
        }
    }

    fn text_function(&self, name: &str, arguments: &[&str]) -> Resolved<String> {
        let last = arguments.last().copied().unwrap_or_default();
        let mut words: Vec<String> = last.split_whitespace().map(str::to_owned).collect();
        match (name, arguments) {
            ("strip", [_]) => {}
            ("subst", [from, to, text]) => {
                self.project.spend(text.matches(from).count() * to.len())?;
                return Ok(text.replace(from, to));
            }
            ("patsubst", [from, to, text]) => {
                return self.substituted(from.trim(), to.trim(), text);
            }
            ("addprefix", [prefix, text]) => {
                return self.substituted("%", &format!("{prefix}%"), text);
            }
            ("addsuffix", [suffix, text]) => {
                return self.substituted("%", &format!("%{suffix}"), text);
            }
            ("findstring", [part, text]) if text.contains(part) => return Ok(part.to_string()),
            ("findstring", _) => words.clear(),
            ("or", _) => {
                let first = arguments
                    .iter()
                    .map(|it| it.trim())
                    .find(|it| !it.is_empty());
                return Ok(first.unwrap_or_default().into());
            }
            ("filter" | "filter-out", [patterns, _]) => {
                self.project.spend(patterns.len() * words.len() / 16)?;
                words.retain(|word| {
                    let mut patterns = patterns.split_whitespace();
                    patterns.any(|it| it == word || stem_of(it, word).is_some())
                        == (name == "filter")
                });
            }
            ("firstword", [_]) => words.truncate(1),
            ("lastword", [_]) => words = Vec::from_iter(words.pop()),
            ("sort", [_]) => {
                words.sort();
                words.dedup();
            }
            ("notdir", [_]) => words = words.iter().map(|word| name_of(word).into()).collect(),
            ("dir", [_]) => {
                for word in &mut words {
                    *word = word.rfind('/').map_or("./", |at| &word[..=at]).to_owned();
                }
            }
            ("abspath" | "realpath", [_]) => {
                for word in &mut words {
                    let path = self.project.resolve(self.folder, word);
                    *word = path.map_or(UNKNOWN.into(), |path| self.project.absolute(&path));
                }
            }
            ("wildcard", [_]) => {
                let mut found = Vec::new();
                for word in &words {
                    for path in self.wildcard(word)? {
                        let relative = below(&path, self.folder);
                        found.push(relative.map_or(self.project.absolute(&path), str::to_owned));
                    }
                }
                words = found;
            }
            _ => return Ok(UNKNOWN.into()),
        }
        Ok(words.join(" "))
    }

    fn substituted(&self, from: &str, to: &str, text: &str) -> Resolved<String> {
        let mut words = Vec::new();
        for word in text.split_whitespace() {
            self.project.spend(to.len())?;
            words.push(match stem_of(from, word) {
                Some(stem) => to.replacen('%', stem, 1),
                None if word == from => to.to_owned(),
                None => word.to_owned(),
            });
        }
        Ok(words.join(" "))
    }

    /// The paths that a word names, which may be a glob.
    pub(super) fn wildcard(&self, word: &str) -> Resolved<Vec<String>> {
        let project = self.project;
        let Some(path) = project.resolve(self.folder, word) else {
            return Ok(Vec::new());
        };
        if !word.contains(['*', '?', '[']) {
            let exists = project.is_file(&path) || project.is_folder(&path);
            return Ok(if exists { vec![path] } else { Vec::new() });
        }
        let fixed = path.split(['*', '?', '[']).next().unwrap_or_default();
        let files = project.files_in(parent(fixed));
        project.spend(files.len() + 1024)?;
        let mut found = Vec::new();
        if let Some(glob) = glob_in("", &path) {
            for file in files {
                let mut paths = ancestors(file);
                found.extend(paths.find(|path| glob.is_match(path)).map(str::to_owned));
            }
        }
        found.dedup();
        Ok(found)
    }
}

fn size_of_bindings(bound: Bindings) -> usize {
    bound.iter().map(|(_, value)| value.len() + 1).sum()
}

fn split_arguments(text: &str) -> Vec<&str> {
    let mut arguments = Vec::new();
    let mut rest = text;
    while let Some((argument, after)) = split_outside(rest, |c| c == ',') {
        arguments.push(argument);
        rest = &after[1..];
    }
    arguments.push(rest);
    arguments
}
