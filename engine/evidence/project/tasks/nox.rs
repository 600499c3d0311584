//! The sessions of a noxfile, as far as their calls of `session.run` are written out.

use super::{Resolved, Step, UNKNOWN, Unresolved, allow_only, missing, quoted, unknown, variables};
use crate::evidence::project::args::Args;
use crate::evidence::project::formats::strings;
use crate::evidence::project::literals::{Syntax, Token, bracketed, is_open, tokens, value};
use crate::evidence::project::paths::parent;
use crate::evidence::project::{Call, Project};

use Token::{Mark, Text, Word};

const VALUED: &str = "-f --noxfile -p --python --default-venv-backend --force-venv-backend";
const FLAGS: &str = "-s -e --session --sessions -r -R --reuse-existing-virtualenvs --no-venv \
    --no-install -x --stop-on-first-error -v --verbose --non-interactive --forcecolor --nocolor \
    --error-on-missing-interpreters";

/// A line of Python, with those that its brackets span.
struct Statement {
    indent: usize,
    source: String,
}

struct Session<'a> {
    name: String,
    /// The name of its function's first parameter.
    object: String,
    is_default: bool,
    /// It names interpreters, and is skipped where they are missing.
    may_skip: bool,
    body: &'a [Statement],
}

pub(super) fn nox(project: &Project, call: &Call) -> Resolved {
    let args = Args::all(call.args(), VALUED);
    if args.has("-l --list --list-sessions -h --help --version") {
        return Err(Unresolved::NoTaskCall);
    }
    allow_only(&args, &[VALUED, FLAGS])?;
    let path = project.moved(
        call.folder,
        Some(args.value("-f --noxfile").unwrap_or("noxfile.py")),
    )?;
    let source = project.read(&path).ok_or(missing(&path, "the project"))?;
    let statements = statements(project, &source)?;
    let sessions = sessions(&statements);

    let mut names: Vec<String> = args.operands.iter().map(|it| it.to_string()).collect();
    names.extend(
        args.values("--session --sessions")
            .into_iter()
            .map(str::to_owned),
    );
    if names.is_empty() {
        names = default_sessions(&statements, &sessions)?;
    }
    let mut steps = Vec::new();
    let mut next = 0;
    while let Some(name) = names.get(next).cloned() {
        project.enter_task(0)?;
        // `tests-3.12` and `tests(django='5')` are variants of `tests`.
        let is_named = |session: &&Session| {
            name.strip_prefix(&session.name).is_some_and(|rest| {
                rest.is_empty() || rest.starts_with("-3") || rest.starts_with('(')
            })
        };
        let session = sessions.iter().find(is_named);
        let session = session.ok_or_else(|| unknown(format!("no function defines `{name}`")))?;
        steps.extend(steps_of(
            project,
            session,
            parent(&path),
            args.rest,
            &mut names,
        )?);
        next += 1;
    }
    Ok(steps)
}

fn statements(project: &Project, source: &str) -> Resolved<Vec<Statement>> {
    let mut statements = Vec::new();
    let mut lines = source.lines();
    while let Some(first) = lines.next() {
        let mut source = first.to_owned();
        loop {
            project.spend(source.len())?;
            let tokens = tokens(&source, Syntax::Python);
            if is_open(&tokens)
                && let Some(next) = lines.next()
            {
                source = format!("{source}\n{next}");
                continue;
            }
            if !tokens.is_empty() {
                let indent = first.len() - first.trim_start().len();
                statements.push(Statement { indent, source });
            }
            break;
        }
    }
    Ok(statements)
}

/// The value of a keyword argument.
fn keyword<'t, 's>(arguments: &[&'t [Token<'s>]], name: &str) -> Option<&'t [Token<'s>]> {
    arguments.iter().find_map(|argument| match argument {
        [Word(own), Mark('='), value @ ..] if *own == name => Some(value),
        _ => None,
    })
}

fn sessions(statements: &[Statement]) -> Vec<Session<'_>> {
    let mut sessions = Vec::new();
    let mut decorator = None;
    for (index, statement) in statements.iter().enumerate().filter(|it| it.1.indent == 0) {
        let tokens = tokens(&statement.source, Syntax::Python);
        match tokens.as_slice() {
            [
                Mark('@'),
                Word("nox"),
                Mark('.'),
                Word("session"),
                rest @ ..,
            ]
            | [Mark('@'), Word("session"), rest @ ..] => decorator = Some(rest.to_vec()),
            [Word("def"), Word(function), Mark('('), Word(object), ..] => {
                let Some(decorator) = decorator.take() else {
                    continue;
                };
                let options = bracketed(&decorator).0;
                let following = &statements[index + 1..];
                let length = following.iter().take_while(|it| it.indent > 0).count();
                sessions.push(Session {
                    name: match keyword(&options, "name") {
                        Some([Text(name)]) => name.clone(),
                        _ => function.to_string(),
                    },
                    object: object.to_string(),
                    is_default: keyword(&options, "default") != Some(&[Word("False")]),
                    may_skip: keyword(&options, "python").is_some_and(|it| it != [Word("False")]),
                    body: &following[..length],
                });
            }
            _ => {}
        }
    }
    sessions
}

fn default_sessions(statements: &[Statement], sessions: &[Session]) -> Resolved<Vec<String>> {
    let is_choice = |it: &&Statement| it.source.contains("options.sessions");
    let choices: Vec<&Statement> = statements.iter().filter(is_choice).collect();
    let [choice] = choices.as_slice() else {
        if !choices.is_empty() {
            return Err(unknown("its default sessions are computed"));
        }
        return Ok(sessions
            .iter()
            .filter(|it| it.is_default)
            .map(|it| it.name.clone())
            .collect());
    };
    let list = choice.source.split_once('=').unwrap_or_default().1;
    let mut names = Vec::new();
    for token in tokens(list, Syntax::Python) {
        match token {
            Text(name) => names.push(name),
            Mark('[' | ']' | '(' | ')' | ',') => {}
            _ => return Err(unknown("its default sessions are computed")),
        }
    }
    Ok(names)
}

/// `queue` gains the sessions that this one notifies.
fn steps_of(
    project: &Project,
    session: &Session,
    root: &str,
    posargs: &[String],
    queue: &mut Vec<String>,
) -> Resolved {
    let name = &session.name;
    let mut steps = Vec::new();
    let mut folder = root.to_owned();
    let mut may_have_left = session.may_skip;
    let base = session.body.first().map_or(0, |it| it.indent);
    let has_handler = session
        .body
        .iter()
        .any(|it| it.source.trim_start().starts_with("except"));
    for statement in session.body {
        project.spend(statement.source.len())?;
        let tokens = tokens(&statement.source, Syntax::Python);
        let is_nested = statement.indent > base;
        let (method, arguments) = match tokens.as_slice() {
            [Word(object), Mark('.'), Word(method), rest @ ..]
            | [
                Word("with"),
                Word(object),
                Mark('.'),
                Word(method),
                rest @ ..,
            ] if *object == session.object => (*method, bracketed(rest).0),
            all => {
                may_have_left |= all.contains(&Word("return")) || all.contains(&Word("skip"));
                let passes_session =
                    |it: &[Token]| it[0] == Word(&session.object) && it[1] != Mark('.');
                if all.windows(2).any(passes_session) || all.contains(&Word("run")) {
                    steps.push(Step::unknown(
                        name,
                        &folder,
                        "the session runs code of its own",
                    ));
                }
                continue;
            }
        };
        match (method, arguments.as_slice()) {
            ("skip", _) => may_have_left = true,
            ("chdir" | "cd", [[Text(to)]]) if tokens[0] != Word("with") && !is_nested => {
                folder = project.moved(&folder, Some(to))?;
            }
            ("chdir" | "cd", _) => return Err(unknown("its folder is computed")),
            ("notify", [[Text(other)], ..]) if !is_nested && !queue.contains(other) => {
                queue.push(other.clone())
            }
            ("run", _) => {
                let mut step = Step::shell(name, &folder, quoted(&command(&arguments, posargs)));
                if let Some(table @ [Mark('{'), ..]) = keyword(&arguments, "env") {
                    step.env = variables(&value(table));
                }
                step.may_skip = may_have_left || is_nested;
                step.ignored =
                    keyword(&arguments, "success_codes").is_some() || (is_nested && has_handler);
                steps.push(step);
            }
            _ => {}
        }
    }
    Ok(steps)
}

/// The words of `session.run("pytest", *session.posargs)`.
fn command(arguments: &[&[Token]], posargs: &[String]) -> Vec<String> {
    let mut words = Vec::new();
    for argument in arguments {
        match argument {
            [Text(word)] => words.push(word.clone()),
            [Word(_), Mark('='), ..] => {}
            [Mark('*'), Word(_), Mark('.'), Word("posargs")] => words.extend_from_slice(posargs),
            [
                Mark('*'),
                Mark('('),
                Word(_),
                Mark('.'),
                Word("posargs"),
                Word("or"),
                default @ ..,
                Mark(')'),
            ] if value(default)
                .as_array()
                .is_some_and(|all| all.iter().all(|it| it.is_string())) =>
            {
                words.extend_from_slice(posargs);
                if posargs.is_empty() {
                    words.extend(strings(&value(default)).into_iter().map(str::to_owned));
                }
            }
            _ => words.push(UNKNOWN.into()),
        }
    }
    words
}
