//! The recipes that a call of just runs.

use std::collections::HashSet;

use super::justfile::{Justfile, Recipe, Scope};
use super::script::{run_by, task_script};
use super::{Resolved, Step, Unresolved, allow_only, interpolate, missing, unknown};
use crate::evidence::project::args::Args;
use crate::evidence::project::formats::strings;
use crate::evidence::project::literals::{Syntax, Token, bracketed, tokens, value};
use crate::evidence::project::{Call, Project};

const NAMES: [&str; 4] = ["justfile", "Justfile", ".justfile", "JUSTFILE"];
const VALUED: &str = "-f --justfile -d --working-directory --color -E --dotenv-path";
const FLAGS: &str = "-q --quiet -v --verbose --yes --unstable --no-deps --no-dotenv --timestamp \
    --highlight --no-highlight --explain --one";
const OWN_COMMANDS: &str = "-l --list -s --show --summary --dump --evaluate --variables --fmt \
    --init --groups -h --help -V --version";

pub(super) fn just(project: &Project, call: &Call) -> Resolved {
    let args = Args::leading(call.args(), VALUED);
    if args.has(OWN_COMMANDS) {
        return Err(Unresolved::NoTaskCall);
    }
    if args.has("-n --dry-run") {
        return Ok(Vec::new());
    }
    allow_only(&args, &[VALUED, FLAGS])?;
    let path = match args.value("-f --justfile") {
        Some(named) => Some(project.moved(call.folder, Some(named))?),
        None => project.nearest(call.folder, &NAMES),
    };
    let path = path.ok_or(Unresolved::Missing("there is no justfile".into()))?;
    let mut justfile = Justfile::load(project, &path)?;
    if let named @ Some(_) = args.value("-d --working-directory") {
        justfile.folder = project.moved(call.folder, named)?;
    }
    let mut plan = Plan {
        project,
        call,
        overrides: Vec::new(),
        with_dependencies: !args.has("--no-deps"),
        done: HashSet::new(),
        steps: Vec::new(),
    };
    let mut words = super::past_dashes(args.rest);
    while let Some((name, value)) = words.first().and_then(|word| word.split_once('=')) {
        plan.overrides.push((name.into(), value.into()));
        words = &words[1..];
    }
    loop {
        let used = plan.invoke(&justfile, words, 0)?;
        words = &words[used..];
        if words.is_empty() {
            return Ok(plan.steps);
        }
    }
}

struct Plan<'a> {
    project: &'a Project,
    call: &'a Call<'a>,
    overrides: Vec<(String, String)>,
    with_dependencies: bool,
    /// A recipe runs once for the same arguments.
    done: HashSet<(String, Vec<String>)>,
    steps: Vec<Step>,
}

struct Parameter<'t, 's> {
    name: &'s str,
    is_variadic: bool,
    is_exported: bool,
    default: &'t [Token<'s>],
}

impl Plan<'_> {
    /// Runs the recipe that the words start with. Gives the number of words that it takes.
    fn invoke(&mut self, justfile: &Justfile, words: &[String], depth: usize) -> Resolved<usize> {
        self.project.enter_task(depth)?;
        let Some((first, given)) = words.split_first() else {
            let default = justfile
                .default
                .clone()
                .ok_or(missing("default", "the justfile"))?;
            return self.invoke(justfile, &[default], depth + 1).map(|_| 0);
        };
        let name = justfile.aliases.get(first).unwrap_or(first);
        if let Some((module, inner)) = name.split_once("::") {
            let words = [&[inner.to_owned()], given].concat();
            return self.invoke(&self.module(justfile, module)?, &words, depth + 1);
        }
        let Some(recipe) = justfile.recipes.get(name) else {
            return Ok(1 + self.invoke(&self.module(justfile, name)?, given, depth + 1)?);
        };
        let header = tokens(&recipe.header, Syntax::Just);
        let (parameters, dependencies) = parameters_of(&header);
        let is_variadic = parameters.iter().any(|it| it.is_variadic);
        let taken = if is_variadic {
            given
        } else {
            &given[..given.len().min(parameters.len())]
        };
        if !self
            .done
            .insert((format!("{}:{name}", justfile.folder), taken.to_vec()))
        {
            return Ok(1 + taken.len());
        }

        let mut scope = Scope {
            project: self.project,
            justfile,
            env: self.call.env,
            bound: self.overrides.clone(),
        };
        let mut exported: Vec<&str> = justfile.exported.iter().map(String::as_str).collect();
        for (index, parameter) in parameters.iter().enumerate() {
            let value = match taken.get(index..).unwrap_or_default() {
                [] => scope.value_of(parameter.default, 0)?,
                all if parameter.is_variadic => all.join(" "),
                [one, ..] => one.clone(),
            };
            scope.bound.push((parameter.name.into(), value));
            if parameter.is_exported || justfile.is_set("export") {
                exported.push(parameter.name);
            }
        }
        if justfile.is_set("export") {
            exported.extend(justfile.variables.keys().map(String::as_str));
        }
        let mut env = Vec::new();
        for name in exported {
            env.push((name.to_owned(), scope.evaluate(name)?));
        }

        let mut groups = dependencies.splitn(2, |token| *token == Token::Mark('&'));
        self.depend(&scope, groups.next().unwrap_or_default(), depth)?;
        for mut step in steps_of(&scope, name, recipe, self.call.folder)? {
            self.project
                .spend(env.iter().map(|it| it.1.len() + 16).sum())?;
            step.env.clone_from(&env);
            if justfile.is_set("positional-arguments")
                || recipe.attribute("positional-arguments").is_some()
            {
                step.args = taken.to_vec();
            }
            self.steps.push(step);
        }
        self.depend(&scope, groups.next().unwrap_or_default(), depth)?;
        Ok(1 + taken.len())
    }

    /// `lint (build "debug") docs::check`
    fn depend(&mut self, scope: &Scope, mut rest: &[Token], depth: usize) -> Resolved<()> {
        while self.with_dependencies && !rest.is_empty() {
            let mut arguments = &[][..];
            let name;
            if rest[0] == Token::Mark('(') {
                let (parts, after) = bracketed(rest);
                (name, arguments) = path_in(parts.first().copied().unwrap_or_default());
                rest = after;
            } else {
                (name, rest) = path_in(rest);
            }
            let mut words = vec![name];
            while !arguments.is_empty() {
                let (argument, after) = arguments.split_at(expression_length(arguments));
                words.push(scope.value_of(argument, 0)?);
                arguments = after;
            }
            if !words[0].is_empty() {
                self.invoke(scope.justfile, &words, depth + 1)?;
            }
        }
        Ok(())
    }

    fn module(&self, justfile: &Justfile, name: &str) -> Resolved<Justfile> {
        let given = justfile
            .modules
            .get(name)
            .ok_or(missing(name, "the justfile"))?;
        let place = self
            .project
            .moved(&justfile.folder, Some(given.as_deref().unwrap_or(name)))?;
        let mut files = [place.clone(), format!("{place}.just")].into_iter();
        let path = files
            .find(|path| self.project.is_file(path))
            .or_else(|| self.project.first_in(&place, &["mod.just"]))
            .or_else(|| self.project.first_in(&place, &NAMES));
        let path = path.ok_or_else(|| unknown(format!("the module `{name}` cannot be read")))?;
        Justfile::load(self.project, &path)
    }
}

/// The name, such as `docs::check`, that the tokens start with, and those that follow.
fn path_in<'t, 's>(tokens: &'t [Token<'s>]) -> (String, &'t [Token<'s>]) {
    let mut name = String::new();
    let mut rest = tokens;
    while let [
        Token::Word(module),
        Token::Mark(':'),
        Token::Mark(':'),
        after @ ..,
    ] = rest
    {
        name = format!("{name}{module}::");
        rest = after;
    }
    if let [Token::Word(last), ..] = rest {
        name.push_str(last);
    }
    (name, rest.get(1..).unwrap_or_default())
}

/// The number of tokens in the first of several expressions. At least one, unless there is none.
fn expression_length(tokens: &[Token]) -> usize {
    let mut rest = tokens;
    loop {
        rest = match rest {
            [Token::Mark('('), ..] => bracketed(rest).1,
            [Token::Word(_), Token::Mark('('), ..] => bracketed(&rest[1..]).1,
            _ => rest.get(1..).unwrap_or_default(),
        };
        match rest {
            [Token::Mark('+' | '/'), after @ ..]
                if !matches!(after, [Token::Word(_), Token::Mark(':' | '='), ..]) =>
            {
                rest = after
            }
            _ => return tokens.len() - rest.len(),
        }
    }
}

/// The parameters of a header, and the tokens after its colon.
fn parameters_of<'t, 's>(header: &'t [Token<'s>]) -> (Vec<Parameter<'t, 's>>, &'t [Token<'s>]) {
    let header = header.strip_prefix(&[Token::Mark('@')]).unwrap_or(header);
    let mut rest = header.get(1..).unwrap_or_default();
    let mut parameters = Vec::new();
    let mut marks = String::new();
    while let Some((first, after)) = rest.split_first() {
        rest = after;
        match first {
            Token::Mark(':') => break,
            Token::Mark(mark) => marks.push(*mark),
            Token::Word(name) => {
                let mut default = &[][..];
                if let [Token::Mark('='), after @ ..] = rest {
                    (default, rest) = after.split_at(expression_length(after));
                }
                parameters.push(Parameter {
                    name,
                    is_variadic: marks.contains(['+', '*']),
                    is_exported: marks.contains('$'),
                    default,
                });
                marks.clear();
            }
            Token::Text(_) => {}
        }
    }
    (parameters, rest)
}

/// One step for a script, or else one for each line.
fn steps_of(scope: &Scope, name: &str, recipe: &Recipe, called_from: &str) -> Resolved {
    let Scope {
        project, justfile, ..
    } = scope;
    let mut folder = justfile.folder.clone();
    if let Some(setting) = justfile.settings.get("working-directory") {
        folder = project.moved(&folder, Some(&scope.evaluate(setting)?))?;
    }
    if let Some(own) = recipe.attribute("working-directory") {
        folder = project.moved(&folder, own.as_deref())?;
    }
    if recipe.attribute("no-cd").is_some() {
        folder = called_from.into();
    }
    let body = recipe.lines.join("\n").replace("{{{{", "\0");
    let body = interpolate(project, &body, |source| scope.evaluate(source))?.replace('\0', "{{");
    if body.starts_with("#!") {
        return Ok(vec![task_script(name, &folder, &body)]);
    }
    let setting = |name: &str| {
        let list = value(&tokens(justfile.settings.get(name)?, Syntax::Just));
        Some(strings(&list).join(" "))
    };
    let (shell, commands) = match recipe.attribute("script") {
        Some(own) => {
            let interpreter = own.clone().or_else(|| setting("script-interpreter"));
            (interpreter.unwrap_or("sh -eu".into()), vec![body])
        }
        None => {
            let joined = body.replace("\\\n", "");
            let lines = joined.lines().map(str::to_owned).collect();
            (setting("shell").unwrap_or("sh -cu".into()), lines)
        }
    };
    let mut steps = Vec::new();
    for line in &commands {
        let command = line.trim_start_matches(['@', '-']);
        if command.trim().is_empty() || (command.starts_with('#') && !command.contains('\n')) {
            continue;
        }
        let mut step = Step::shell(name, &folder, command.trim_end());
        if !run_by(&mut step, &shell) {
            step = Step::unknown(name, &folder, format!("`{name}` is no shell script"));
        }
        step.ignored = line[..line.len() - command.len()].contains('-');
        steps.push(step);
    }
    Ok(steps)
}
