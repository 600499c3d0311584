//! What is known of the programs around a check: wrappers, and commands that only look or print.

use super::plan::Step;
use crate::evidence::runners::has;

/// Commands that run another and exit as it does: their words, and their flags that take a value.
const WRAPPERS: &[(&str, &str)] = &[
    ("env", "-u --unset"),
    ("timeout", "-k -s --signal --kill-after"),
    ("gtimeout", "-k -s --signal --kill-after"),
    ("time", "-f -o"),
    ("nice", "-n"),
    ("stdbuf", ""),
    ("exec", ""),
    ("command", ""),
    ("xvfb-run", ""),
    ("xcrun", "--sdk"),
    ("cross-env", ""),
    ("dotenv", "-e -c"),
    ("dotenvx run", "-f --env-file"),
    ("uv run", "--with --python -p --extra --group --env-file"),
    ("uvx", "--with --python --from"),
    ("poetry run", ""),
    ("pipenv run", ""),
    ("pipx run", ""),
    ("python -m", ""),
    ("python -u -m", ""),
    ("python -B -m", ""),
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
    ("go tool", ""),
    ("rustup run stable", ""),
    ("rustup run nightly", ""),
];

/// Flags with which a wrapper runs its command for another project, or only looks it up.
const NOT_WRAPPING: &str = "--project --package --prefix --workspace --filter -r -w -v -V";

/// What a step's wrappers do before they start it.
#[derive(Default)]
pub(super) struct Wrapped {
    pub variables: Vec<(String, String)>,
    pub moves: Vec<String>,
}

/// Moves the words of wrappers out of the step's own.
pub(super) fn take_wrappers(step: &mut Step) -> Wrapped {
    let mut all = Wrapped::default();
    // No real command has more.
    for _ in 0..8 {
        let Some((length, wrapped)) = wrapper(step) else {
            break;
        };
        step.around.has_timeout |= step.program().ends_with("timeout");
        step.wrappers.extend(step.words.drain(..length));
        all.variables.extend(wrapped.variables);
        all.moves.extend(wrapped.moves);
    }
    // The step has its folder already, so a second run must not move again.
    if let Some(at) = step.wrappers.iter().position(|word| has(MOVING, word)) {
        step.wrappers.drain(at..(at + 2).min(step.wrappers.len()));
    }
    all
}

const MOVING: &str = "-C --chdir --directory";

fn wrapper(step: &Step) -> Option<(usize, Wrapped)> {
    let unversioned = step
        .program()
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let (name, valued) = WRAPPERS.iter().find(|(name, _)| {
        let args = step.args().iter().map(String::as_str);
        let words = [unversioned].into_iter().chain(args);
        words.take(name.split(' ').count()).eq(name.split(' '))
    })?;
    let mut at = name.split(' ').count();
    let mut wrapped = Wrapped::default();
    loop {
        let word = step.words.get(at)?;
        let (flag, value) = word.split_once('=').unwrap_or((word, ""));
        if has(valued, word) {
            at += 1;
        } else if has(MOVING, word) {
            at += 1;
            wrapped.moves.push(step.words.get(at)?.clone());
        } else if !has(valued, flag) && (has(NOT_WRAPPING, flag) || has(MOVING, flag)) {
            return None;
        } else if !word.starts_with('-') && word.contains('=') {
            wrapped.variables.push((flag.into(), value.into()));
        } else if !word.starts_with('-') {
            break;
        }
        at += 1;
    }
    at += usize::from(name.ends_with("timeout"));
    (at < step.words.len()).then_some((at, wrapped))
}

/// Whether it neither changes the tree nor fails in a way that says anything about it.
pub(super) fn is_trivial(step: &Step) -> bool {
    const ALWAYS: &str = ": true echo printf cd pushd popd export set unset source . pwd date sleep \
        cat head tail tee wc sort uniq cut tr yes whoami id env printenv clear which nests local \
        readonly declare shift trap wait";
    let args = step.args();
    let says = |list: &str| args.iter().any(|arg| has(list, arg));
    let verb = args.first().map_or("", String::as_str);
    match step.program() {
        "ls" => args.iter().all(|arg| arg.starts_with('-') || arg == "."),
        // It exits with 0 whatever it finds.
        "find" => !says("-delete -exec -execdir -ok -fprint"),
        "git" if verb == "diff" => !says("--exit-code --quiet --check"),
        "git" => has("status log show branch rev-parse", verb),
        "exit" | "return" => has("0", verb) || verb.is_empty(),
        "test" | "[" => {
            !says("-e -f -d -s -x -r -w -L -h -nt -ot")
                && !args.iter().any(|arg| arg.contains(['$', '`']))
        }
        "python" | "python3" | "node" | "ruby" | "perl" if has("-c -e", verb) => {
            only_prints(&args.join(" "))
        }
        program => has(ALWAYS, program) || says("--version --help"),
    }
}

/// Whether an inline program has no way to fail.
fn only_prints(code: &str) -> bool {
    let ways = ["assert", "raise", "throw", "import", "require", "open"];
    !code.contains("if ") && (code.contains("exit(0)") || !ways.iter().any(|it| code.contains(it)))
}

/// Whether it is known to leave the working tree alone.
pub(super) fn is_read_only(step: &Step) -> bool {
    let verb = step.args().first().map_or("", String::as_str);
    let only_looks = match step.program() {
        "git" => has("add commit diff push fetch", verb),
        program => has(
            "grep rg ls test [ diff cmp exit mkdir kill pkill gh curl",
            program,
        ),
    };
    let is_elsewhere = |file: &String| file.starts_with("/dev/") || file.starts_with("/tmp/");
    (only_looks || is_trivial(step)) && step.around.writes.iter().all(is_elsewhere)
}

/// Whether it prints text from elsewhere, which may be the summary of some other run.
pub(super) fn quotes(step: &Step) -> bool {
    const READERS: &str = "cat head tail less more grep egrep rg awk sed jq sort gh curl wget ssh \
        kubectl journalctl tmux xargs";
    let says = |list: &str| step.args().iter().any(|arg| has(list, arg));
    match step.program() {
        _ if step.around.is_filter || step.around.stdout_hidden => false,
        "echo" | "printf" => step.args().iter().any(|arg| arg.contains("$(")),
        "git" => says("log show diff") && !says("--stat --oneline --name-only --quiet"),
        "sed" => !step.args().iter().any(|arg| arg.starts_with("-i")),
        "docker" => says("logs"),
        program => has(READERS, program) && !says("-q -c"),
    }
}
