//! Commands that a project adds to its build tool: those of cargo, Composer and Mix.

use super::{Resolved, Step, Unresolved, allow_only, quoted, unknown, with_args};
use crate::evidence::project::args::{Args, listed};
use crate::evidence::project::formats::{items, words};
use crate::evidence::project::literals::{Syntax, Token, bracketed, tokens};
use crate::evidence::project::paths::{ancestors, parent};
use crate::evidence::project::{Call, Project};

/// An alias cannot take one of these names.
const CARGO_COMMANDS: &str = "add bench build check clean doc fetch fix info init install \
    metadata new package publish remove run rustc rustdoc search test tree uninstall update vendor";
const COMPOSER_COMMANDS: &str =
    "audit dump-autoload install outdated remove require show update validate";

pub(super) fn cargo(project: &Project, call: &Call) -> Resolved {
    let is_leading = |word: &&String| word.starts_with(['+', '-']);
    let (leading, rest) = call
        .args()
        .split_at(call.args().iter().take_while(is_leading).count());
    let (name, given) = rest.split_first().ok_or(Unresolved::NoTaskCall)?;
    if listed(CARGO_COMMANDS, name) {
        return Err(Unresolved::NoTaskCall);
    }
    let variable = format!("CARGO_ALIAS_{}", name.to_uppercase().replace('-', "_"));
    let in_config = || {
        ancestors(call.folder).find_map(|folder| {
            let path = project.first_in(folder, &[".cargo/config", ".cargo/config.toml"])?;
            project.document(&path)["alias"].get(name).cloned()
        })
    };
    let alias = call.variable(&variable).map(Into::into).or_else(in_config);
    // cargo splits a string at white space, and knows no quotes.
    let alias = match alias.ok_or(Unresolved::NoTaskCall)? {
        serde_json::Value::String(line) => line.split_whitespace().map(str::to_owned).collect(),
        list => words(&list),
    };
    let text = with_args("cargo", &[leading, &alias, given].concat());
    Ok(vec![Step::shell(name, call.folder, text)])
}

pub(super) fn composer(project: &Project, call: &Call) -> Resolved {
    const VALUED: &str = "-d --working-dir --timeout";
    let args = Args::all(call.args(), VALUED);
    let folder = project.moved(call.folder, args.value("-d --working-dir"))?;
    let (name, operands) = match args.operands.as_slice() {
        ["exec", program @ ..] => {
            let text = with_args(&quoted(program), args.rest);
            return Ok(vec![Step::shell("exec", &folder, text.trim_start())]);
        }
        ["run" | "run-script", name, operands @ ..] => (*name, operands),
        [name, operands @ ..] if !listed(COMPOSER_COMMANDS, name) => (*name, operands),
        _ => return Err(Unresolved::NoTaskCall),
    };
    let manifest = project.document_in(&folder, "composer.json");
    let script = manifest["scripts"]
        .get(name)
        .ok_or(Unresolved::NoTaskCall)?;
    allow_only(
        &args,
        &[
            VALUED,
            "-n --no-interaction --ansi --no-ansi -q --quiet -v --dev",
        ],
    )?;
    let mut given = operands.to_vec();
    given.extend(args.rest.iter().map(String::as_str));

    let mut env = Vec::new();
    let mut steps = Vec::new();
    for line in items(script).iter().filter_map(|line| line.as_str()) {
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        let command = match first {
            "@putenv" => {
                env.extend(
                    rest.split_once('=')
                        .map(|(name, value)| (name.into(), value.into())),
                );
                continue;
            }
            "Composer\\Config::disableProcessTimeout" => continue,
            "@php" | "@composer" => line[1..].to_owned(),
            other if other.starts_with('@') => format!("composer run {} -- {rest}", &other[1..]),
            _ => line.to_owned(),
        };
        let text = if command.contains("@no_additional_args") {
            command.replace("@no_additional_args", "")
        } else if command.contains("@additional_args") {
            command.replace("@additional_args", &quoted(&given))
        } else {
            with_args(&command, &given)
        };
        project.enter_task(0)?;
        let mut step = if first.contains("::") {
            Step::unknown(name, &folder, format!("{first} is PHP"))
        } else {
            Step::shell(name, &folder, text.trim_end())
        };
        step.env.clone_from(&env);
        steps.push(step);
    }
    Ok(steps)
}

/// An alias may name the task that it replaces, as `test` often does. The variable tells that
/// call from one of the alias.
pub(super) fn mix(project: &Project, call: &Call) -> Resolved {
    const WITHIN: &str = "NESTS_MIX_ALIAS";
    let (name, given) = call.args().split_first().ok_or(Unresolved::NoTaskCall)?;
    let path = project
        .nearest(call.folder, &["mix.exs"])
        .ok_or(Unresolved::NoTaskCall)?;
    if call.variable(WITHIN) == Some(name) {
        return Err(Unresolved::NoTaskCall);
    }
    let source = project.read(&path).ok_or(Unresolved::NoTaskCall)?;
    project.spend(source.len())?;
    let tokens = tokens(&source, Syntax::Python);
    let tasks = mix_alias(&tokens, name).ok_or(Unresolved::NoTaskCall)?;
    let mut steps = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        let [Token::Text(line)] = task else {
            return Err(unknown(format!("the alias `{name}` runs code of its own")));
        };
        let command = line
            .strip_prefix("cmd ")
            .map_or(format!("mix {line}"), str::to_owned);
        let forwarded = if index + 1 == tasks.len() { given } else { &[] };
        let mut step = Step::shell(name, parent(&path), with_args(&command, forwarded));
        step.env.push((WITHIN.into(), name.clone()));
        steps.push(step);
    }
    Ok(steps)
}

/// The tasks of an alias, from `aliases: […]` or `defp aliases do […] end`.
fn mix_alias<'t, 's>(tokens: &'t [Token<'s>], name: &str) -> Option<Vec<&'t [Token<'s>]>> {
    use Token::{Mark, Text, Word};
    let list = (0..tokens.len()).find_map(|at| match &tokens[at..] {
        [Word("aliases"), Mark(':') | Word("do"), Mark('['), ..] => Some(&tokens[at + 2..]),
        [
            Word("aliases"),
            Mark('('),
            Mark(')'),
            Word("do"),
            Mark('['),
            ..,
        ] => Some(&tokens[at + 4..]),
        _ => None,
    })?;
    let value = bracketed(list)
        .0
        .into_iter()
        .find_map(|entry| match entry {
            [Word(key), Mark(':'), value @ ..] if *key == name => Some(value),
            [Text(key), Mark(':'), value @ ..] if key == name => Some(value),
            _ => None,
        })?;
    match value {
        [Mark('['), ..] => Some(bracketed(value).0),
        one => Some(vec![one]),
    }
}
