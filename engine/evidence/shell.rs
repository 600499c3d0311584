//! A shell line as a flat list of steps, each knowing what the line's exit status says about it.

use brush_parser::ast::{
    AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, Pipeline, SeparatorOperator,
    SimpleCommand,
};
use brush_parser::{Parser, ParserOptions};

const MAX_LINE: usize = 16 << 10;
/// The parser backtracks, so its time doubles with each level of nesting.
const MAX_NESTING: usize = 6;

#[derive(Clone, Debug, Default)]
pub(super) struct Step {
    /// Unquoted, and without wrappers such as `env` and `timeout`. Empty for a loop or the like.
    pub words: Vec<String>,
    pub env: Vec<String>,
    /// The arguments of each `cd` that led here.
    pub moves: Vec<String>,
    /// If the line exited with 0, so did this step.
    pub implied: bool,
    /// Only the line's own `set -e` implies that, and Claude Code runs lines where it has no effect.
    pub by_errexit: bool,
    /// Nothing runs after it that could have changed a failure's exit status.
    pub decides: bool,
    /// Negated, in the background, or beside an `||`.
    pub masked: bool,
    /// On the left of `&&` or `||`, where the shell ignores `set -e`.
    pub tested: bool,
    pub piped_from: bool,
    /// The commands that its output passes through.
    pub filters: Vec<Vec<String>>,
    pub stdout_hidden: bool,
    pub stderr_hidden: bool,
    pub has_timeout: bool,
    pub writes: Vec<String>,
}

impl Step {
    pub(super) fn program(&self) -> &str {
        self.words
            .first()
            .map_or("", |word| word.rsplit('/').next().unwrap_or(word))
    }
}

/// State of the shell that outlives one step.
#[derive(Clone, Default)]
struct Shell {
    moves: Vec<String>,
    exported: Vec<String>,
    pipefail: bool,
    errexit: bool,
    /// After `exit`, `exec`, `trap` or a function's definition, the text no longer shows what runs.
    opaque: bool,
    depth: usize,
}

/// `None` if the line is not bash, or too involved to follow.
pub(super) fn parse(line: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    Shell::default().line(
        line,
        &Step {
            implied: true,
            decides: true,
            ..Step::default()
        },
        &mut steps,
    )?;
    Some(steps)
}

/// The parser recurses without a bound of its own.
fn is_tame(line: &str) -> bool {
    let depth = |bytes: &mut dyn Iterator<Item = u8>| {
        let step = |depth: &mut usize, byte| {
            *depth = if b"({".contains(&byte) {
                *depth + 1
            } else {
                depth.saturating_sub(b")}".contains(&byte).into())
            };
            Some(*depth)
        };
        bytes.scan(0, step).max().unwrap_or(0)
    };
    // A quoted bracket must not hide the depth of the real ones.
    let mut unquoted = line.split(['\'', '"']).step_by(2).flat_map(str::bytes);
    let opens = |word: &&str| {
        [
            "if", "elif", "while", "until", "for", "case", "coproc", "function", "!",
        ]
        .contains(word)
    };
    line.len()
        <= if line.contains("[[") {
            MAX_LINE / 8
        } else {
            MAX_LINE
        }
        && line.matches(['(', '{']).count() <= 200
        && depth(&mut line.bytes()).max(depth(&mut unquoted)) <= MAX_NESTING
        && line
            .split(|c: char| c.is_whitespace() || ";&|(".contains(c))
            .filter(opens)
            .count()
            <= 2 * MAX_NESTING
}

impl Shell {
    fn line(&mut self, line: &str, outer: &Step, steps: &mut Vec<Step>) -> Option<()> {
        let program = Parser::new(
            is_tame(line).then_some(line.as_bytes())?,
            &ParserOptions::default(),
        )
        .parse_program()
        .ok()?;
        self.list(
            &CompoundList(
                program
                    .complete_commands
                    .into_iter()
                    .flat_map(|list| list.0)
                    .collect(),
            ),
            outer,
            steps,
        )
    }

    fn list(&mut self, list: &CompoundList, outer: &Step, steps: &mut Vec<Step>) -> Option<()> {
        for (index, item) in list.0.iter().enumerate() {
            let (is_last, background) = (
                index + 1 == list.0.len(),
                matches!(item.1, SeparatorOperator::Async),
            );
            let links = item.0.additional.iter().map(|link| match link {
                AndOr::And(pipeline) => (false, pipeline),
                AndOr::Or(pipeline) => (true, pipeline),
            });
            let mut chain: Vec<(bool, &Pipeline)> =
                [(false, &item.0.first)].into_iter().chain(links).collect();
            // `|| exit 1` keeps a failure a failure.
            let bails_out = chain
                .last()
                .is_some_and(|(or, pipeline)| *or && is_failing_exit(pipeline));
            chain.truncate(chain.len() - usize::from(bails_out));
            for (at, (_, pipeline)) in chain.iter().enumerate() {
                let masked = outer.masked
                    || self.opaque
                    || background
                    || pipeline.bang
                    || chain[at..].iter().any(|(or, _)| *or);
                let ends_chain = at + 1 == chain.len();
                // A group that fails on the left of its own `&&` does not trip `set -e`.
                let is_group = matches!(
                    pipeline.seq[..],
                    [Command::Compound(CompoundCommand::BraceGroup(_), _)]
                );
                let trips = self.errexit && !outer.tested && chain.len() == 1 && !is_group;
                let reaches_exit = is_last || bails_out || trips;
                let step = Step {
                    masked,
                    by_errexit: outer.by_errexit
                        || (trips && !is_last && !bails_out && self.depth == 0),
                    tested: outer.tested || !ends_chain || bails_out,
                    implied: outer.implied && !masked && reaches_exit,
                    decides: outer.decides && !masked && is_last && ends_chain,
                    ..outer.clone()
                };
                self.pipeline(pipeline, &step, steps)?;
            }
        }
        Some(())
    }

    fn pipeline(&mut self, pipeline: &Pipeline, outer: &Step, steps: &mut Vec<Step>) -> Option<()> {
        if pipeline.seq.len() > 2 * MAX_NESTING {
            return None;
        }
        for (at, command) in pipeline.seq.iter().enumerate() {
            let later = &pipeline.seq[at + 1..];
            let mut step = outer.clone();
            step.piped_from |= at > 0;
            step.implied &= later.is_empty() || self.pipefail;
            step.decides &= later.is_empty();
            let words = |command: &Command| {
                if let Command::Simple(simple) = command {
                    read(simple, &mut Step::default())
                } else {
                    Vec::new()
                }
            };
            step.filters = later
                .iter()
                .map(words)
                .chain(outer.filters.iter().cloned())
                .collect();
            if let Some(Command::Simple(last)) = later.last() {
                let mut end = Step::default();
                read(last, &mut end);
                step.stdout_hidden |= end.stdout_hidden;
            }
            match command {
                Command::Simple(simple) => self.simple(simple, step, steps)?,
                Command::Compound(compound, redirects) => {
                    redirects
                        .iter()
                        .flat_map(|list| &list.0)
                        .for_each(|redirect| read_redirect(redirect, &mut step));
                    match compound {
                        CompoundCommand::Subshell(inner) => {
                            self.clone().list(&inner.list, &step, steps)?
                        }
                        CompoundCommand::BraceGroup(inner) => {
                            self.list(&inner.list, &step, steps)?
                        }
                        _ => self.unknown(step, steps),
                    }
                }
                Command::ExtendedTest(test, _) => {
                    let words = ["test".to_owned()]
                        .into_iter()
                        .chain(test.to_string().split_whitespace().map(Into::into))
                        .collect();
                    steps.push(Step {
                        words,
                        moves: self.moves.clone(),
                        ..step
                    });
                }
                Command::Function(_) => self.unknown(step, steps),
            }
        }
        Some(())
    }

    fn unknown(&mut self, step: Step, steps: &mut Vec<Step>) {
        self.opaque = true;
        steps.push(Step {
            moves: self.moves.clone(),
            ..step
        });
    }

    fn simple(
        &mut self,
        simple: &SimpleCommand,
        mut step: Step,
        steps: &mut Vec<Step>,
    ) -> Option<()> {
        step.words = read(simple, &mut step);
        step.moves.clone_from(&self.moves);
        self.opaque |= step.program() == "exec" && step.words.len() > 1;
        unwrap(&mut step);
        let args = step.words.get(1..).unwrap_or_default();
        match step.program() {
            "" => self.exported.append(&mut step.env.clone()),
            "export" => self.exported.extend(args.iter().cloned()),
            "cd" | "pushd" => self.moves.push(
                args.iter()
                    .find(|arg| *arg != "--")
                    .cloned()
                    .unwrap_or("~".into()),
            ),
            "popd" => self.moves.push("-".into()),
            "exit" | "return" | "trap" | "alias" | "eval" => self.opaque = true,
            "set" => self.set_options(args),
            "bash" | "sh" | "zsh" | "dash" if self.depth < 3 => {
                let is_script_flag = |arg: &String| {
                    arg.starts_with('-') && !arg.starts_with("--") && arg.ends_with('c')
                };
                let is_option = |arg: &&String| arg.starts_with('-') || *arg == "pipefail";
                let options = args.iter().take_while(is_option).count();
                if let Some(script) = args
                    .get(options)
                    .filter(|_| args[..options].iter().any(is_script_flag))
                {
                    let exported = [&self.exported[..], &step.env].concat();
                    let mut inner = Self {
                        moves: step.moves.clone(),
                        exported,
                        depth: self.depth + 1,
                        ..Self::default()
                    };
                    inner.set_options(&args[..options]);
                    return inner.line(
                        script,
                        &Step {
                            env: Vec::new(),
                            tested: false,
                            ..step.clone()
                        },
                        steps,
                    );
                }
            }
            _ => {}
        }
        if step.words.is_empty() {
            step.words.push(":".into());
        }
        step.env.extend(self.exported.iter().cloned());
        steps.push(step);
        Some(())
    }

    fn set_options(&mut self, args: &[String]) {
        let on = !args.iter().any(|arg| arg.starts_with('+'));
        if args.iter().any(|arg| arg == "pipefail") {
            self.pipefail = on;
        }
        let is_short = |arg: &str| arg.starts_with(['-', '+']) && !arg.starts_with("--");
        if args
            .iter()
            .any(|arg| arg == "errexit" || (is_short(arg) && arg.contains('e')))
        {
            self.errexit = on;
        }
    }
}

fn is_failing_exit(pipeline: &Pipeline) -> bool {
    let [Command::Simple(simple)] = &pipeline.seq[..] else {
        return false;
    };
    let words = read(simple, &mut Step::default());
    matches!(&words[..], [exit, code] if exit == "exit" && code.parse::<u8>().is_ok_and(|code| code > 0))
}

fn unquote(word: &str) -> String {
    shlex::split(word)
        .filter(|words| words.len() == 1)
        .and_then(|mut words| words.pop())
        .unwrap_or_else(|| word.into())
}

/// Returns the words, and notes the assignments and redirections in `step`.
fn read(simple: &SimpleCommand, step: &mut Step) -> Vec<String> {
    let mut words: Vec<String> = simple
        .word_or_name
        .iter()
        .map(|word| unquote(&word.value))
        .collect();
    let before = simple
        .prefix
        .iter()
        .flat_map(|prefix| &prefix.0)
        .map(|item| (true, item));
    for (is_prefix, item) in before.chain(
        simple
            .suffix
            .iter()
            .flat_map(|suffix| &suffix.0)
            .map(|item| (false, item)),
    ) {
        match item {
            Item::AssignmentWord(_, word) if is_prefix => step.env.push(unquote(&word.value)),
            Item::AssignmentWord(_, word) | Item::Word(word) => words.push(unquote(&word.value)),
            Item::IoRedirect(redirect) => read_redirect(redirect, step),
            Item::ProcessSubstitution(_, inner) => words.push(format!("${inner}")),
        }
    }
    words
}

fn read_redirect(redirect: &IoRedirect, step: &mut Step) {
    use IoFileRedirectKind::{Append, Clobber, DuplicateOutput, Write};
    match redirect {
        IoRedirect::File(Some(2), DuplicateOutput, target) => {
            step.stderr_hidden = step.stdout_hidden || target.to_string() == "-"
        }
        IoRedirect::File(fd, Write | Append | Clobber, target) => {
            *(if *fd == Some(2) {
                &mut step.stderr_hidden
            } else {
                &mut step.stdout_hidden
            }) = true;
            if let IoFileRedirectTarget::Filename(file) = target {
                step.writes.push(unquote(&file.value));
            }
        }
        IoRedirect::OutputAndError(file, _) => {
            (step.stdout_hidden, step.stderr_hidden) = (true, true);
            step.writes.push(unquote(&file.value));
        }
        _ => {}
    }
}

/// Commands that run another and exit as it does: their words, and their flags that take a value.
const WRAPPERS: [(&str, &str); 28] = [
    ("env", "-u --unset"),
    ("timeout", "-k -s --signal --kill-after"),
    ("time", "-f -o"),
    ("nice", "-n"),
    ("stdbuf", ""),
    ("exec", ""),
    ("command", ""),
    ("xvfb-run", ""),
    ("cross-env", ""),
    ("uv run", "--with --python -p --extra --group --env-file"),
    ("uvx", "--with --python --from"),
    ("poetry run", ""),
    ("pipenv run", ""),
    ("pdm run", ""),
    ("hatch run", ""),
    ("pipx run", ""),
    ("python -m", ""),
    ("coverage run", "--source"),
    ("npx", "-p --package"),
    ("bunx", ""),
    ("bun x", ""),
    ("npm exec", ""),
    ("pnpm exec", ""),
    ("pnpm dlx", ""),
    ("yarn exec", ""),
    ("yarn dlx", ""),
    ("bundle exec", ""),
    ("rustup run stable", ""),
];

/// How the flags begin with which a wrapper runs its command in another folder or project.
const ELSEWHERE: &str = "--chdir= --directory= --project= --prefix --workspace --filter= -C";

fn unwrap(step: &mut Step) {
    loop {
        let program = step.program();
        let program =
            if program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python" {
                "python"
            } else {
                program
            };
        let begins = |(name, _): &&(&str, &str)| {
            let words = [program]
                .into_iter()
                .chain(step.words.iter().skip(1).map(String::as_str));
            words.take(name.split(' ').count()).eq(name.split(' '))
        };
        let Some((name, valued)) = WRAPPERS.iter().find(begins) else {
            return;
        };
        let mut at = name.split(' ').count();
        let (mut env, mut moves) = (Vec::new(), Vec::new());
        while let Some(word) = step.words.get(at) {
            match word.as_str() {
                // These only look the command up, or run it for another project.
                "-v" | "-V" if *name == "command" => return,
                "--project" | "--package" | "-r" | "--filter" if name.contains(' ') => return,
                "-C" | "--chdir" | "--directory" => {
                    moves.extend(step.words.get(at + 1).cloned());
                    at += 2;
                }
                flag if ELSEWHERE.split(' ').any(|start| flag.starts_with(start)) => return,
                flag if flag.starts_with("--package=") && name.contains(' ') => return,
                flag if flag.starts_with('-') => {
                    at += 1 + usize::from(valued.split(' ').any(|valued| valued == flag))
                }
                assignment if assignment.contains('=') => {
                    env.push(assignment.to_owned());
                    at += 1;
                }
                _ => break,
            }
        }
        at += usize::from(*name == "timeout");
        if at >= step.words.len() {
            return;
        }
        step.has_timeout |= *name == "timeout";
        step.env.extend(env);
        step.moves.extend(moves);
        step.words.drain(..at);
    }
}
