//! Which shell lines are known to change no file. Every other line gets a checkpoint first, so a
//! doubt costs only a scan. It is a list of what is safe, since no list of dangers could name a script.

use brush_parser::{ParserOptions, Token};

const MAX_LINE: usize = 8 << 10;
/// The tokenizer recurses on each substitution.
const MAX_DOLLARS: usize = 32;

/// Programs that write no file, whatever their arguments.
const READERS: &str = ": [ basename cat cd cmp column comm cut date df diff dirname du echo egrep \
    false fgrep fold grep head hostname id jq ls md5sum nl nproc od paste pgrep printenv printf ps \
    pwd readlink realpath rev seq sha1sum sha256sum shasum sleep stat strings tac tail test tr true \
    type uname wc which whoami";
/// Programs that only read, unless they get one of these options.
const READERS_UNLESS: [(&str, &[&str]); 6] = [
    ("fd", &["-x", "-X", "--exec"]),
    ("file", &["-C", "--compile"]),
    ("find", &["-delete", "-exec", "-ok", "-fprint", "-fls"]),
    ("rg", &["--pre", "--hostname-bin"]),
    ("sort", &["-o", "--o", "--co"]),
    ("tree", &["-o", "-R"]),
];
const GIT_READERS: &str = "blame cat-file check-ignore describe diff diff-tree for-each-ref \
    grep log ls-files ls-remote ls-tree merge-base rev-list rev-parse shortlog show show-ref status";
const GIT_READERS_UNLESS: [&str; 3] = ["--ou", "-O", "--op"];
/// A rewind keeps a checkpoint itself.
const NESTS_READERS: &str =
    "checkpoints checks claims context diff events log rewind show status task";

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|item| item == word)
}

/// Whether `line` is only pipelines and lists of programs that read.
pub(super) fn is_read_only(line: &str) -> bool {
    let hides_a_command = ["`", "$(", "$[", "${"]
        .iter()
        .any(|start| line.contains(start));
    if line.len() > MAX_LINE || hides_a_command || line.matches('$').count() > MAX_DOLLARS {
        return false;
    }
    let options = ParserOptions::default().tokenizer_options();
    let Ok(tokens) = brush_parser::uncached_tokenize_str(line, &options) else {
        return false;
    };
    let mut tokens = tokens.iter();
    let mut words = Vec::new();
    while let Some(token) = tokens.next() {
        let operator = match token {
            Token::Word(word, _) => {
                words.push(word.as_str());
                continue;
            }
            Token::Operator(operator, _) => operator.as_str(),
        };
        if has("; && || | \n", operator) {
            if !only_reads(&std::mem::take(&mut words)) {
                return false;
            }
            continue;
        }
        // The 2 of `2>` is no argument.
        words.pop_if(|word| has("1 2", word));
        if !tokens
            .next()
            .is_some_and(|target| writes_nothing(operator, target.to_str()))
        {
            return false;
        }
    }
    only_reads(&words)
}

fn writes_nothing(redirection: &str, target: &str) -> bool {
    match redirection {
        "<" => !target.starts_with('('),
        ">&" => has("1 2", target),
        ">" | ">>" | "&>" => target == "/dev/null",
        _ => false,
    }
}

/// `raw` is a simple command's words, as they were typed.
fn only_reads(raw: &[&str]) -> bool {
    let Some(program) = raw.first() else {
        return true;
    };
    if has(READERS, program) {
        return true;
    }
    // From here on the arguments matter, and a variable or a brace could become any option.
    let expands = |word: &&str| !word.starts_with('\'') && word.contains(['$', '{']);
    let words = shlex::split(&raw.join(" ")).filter(|_| !raw.iter().any(expands));
    let Some((program, args)) = words.as_deref().and_then(<[String]>::split_first) else {
        return false;
    };
    match program.as_str() {
        "git" => git_only_reads(args),
        "nests" => args
            .first()
            .is_some_and(|command| has(NESTS_READERS, command)),
        "sed" => sed_only_prints(args),
        // Its second file is its output.
        "uniq" => args.iter().all(|arg| arg.starts_with('-') && arg.len() > 1),
        program => READERS_UNLESS
            .iter()
            .any(|(name, options)| *name == program && !has_option(args, options)),
    }
}

/// A short option also counts inside a group, as the `o` of `-ro`.
fn has_option(args: &[String], options: &[&str]) -> bool {
    let is_option = |arg: &str, option: &str| {
        let is_group = option.len() == 2 && arg.starts_with('-') && !arg.starts_with("--");
        arg.starts_with(option) || (is_group && arg.contains(&option[1..]))
    };
    args.iter()
        .any(|arg| options.iter().any(|option| is_option(arg, option)))
}

fn git_only_reads(args: &[String]) -> bool {
    match args {
        [option, _, rest @ ..] if option == "-C" => git_only_reads(rest),
        [option, rest @ ..] if option == "--no-pager" => git_only_reads(rest),
        // Deleting or moving a branch changes no file, but may drop commits.
        [command, rest @ ..] if command == "branch" => rest
            .iter()
            .all(|arg| has("-a -r -v -vv --all --list --show-current", arg)),
        [command, rest @ ..] => has(GIT_READERS, command) && !has_option(rest, &GIT_READERS_UNLESS),
        [] => false,
    }
}

/// The `sed -n 10,20p FILE` with which agents read a file.
fn sed_only_prints(args: &[String]) -> bool {
    let [quiet, script, files @ ..] = args else {
        return false;
    };
    quiet == "-n"
        && script
            .chars()
            .all(|c| c.is_ascii_digit() || ",;$p ".contains(c))
        && files.iter().all(|file| !file.starts_with('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_ways_of_looking_are_read_only() {
        for line in [
            "ls -la",
            "cd src && grep -rn 'a > b' . 2>/dev/null | sort | uniq -c | head -20",
            "git -C sub --no-pager log --oneline -5; git status --short\ngit diff --stat 2>&1",
            "git branch --show-current",
            "sed -n '10,$p' src/main.rs",
            "find . -name '*.rs' -not -path './target/*' | wc -l",
            "rg -n \"fn main\" --type rust || echo none",
            "cat \"$HOME/notes\" < /dev/null",
            "nests context",
        ] {
            assert!(is_read_only(line), "{line}");
        }
    }

    #[test]
    fn whatever_may_write_is_not() {
        for line in [
            "./clean.sh",
            "make",
            "echo > a.txt",
            "cat a 2>b",
            "cat a >> b",
            "cat a >& b",
            "cat <> a",
            "cat <<EOF > a\ntext\nEOF",
            "ls; rm a",
            "ls\nrm a",
            "ls & rm a",
            "ls | xargs rm",
            "ls | tee a",
            "(rm a)",
            "cat <(rm a)",
            "echo $(rm a)",
            "echo \"`rm a`\"",
            "ls() { rm a; }; ls",
            "PATH=. ls",
            "./ls",
            "find . -delete",
            "find . '-exec' rm {} +",
            "find . $ACTION",
            "fd -Hx rm",
            "sort -ro a a",
            "sort --output=a b",
            "uniq a b",
            "sed -i s/a/b/ c",
            "sed -n 1p -i c",
            "sed -n 'w b' a",
            "rg --pre ./clean.sh x",
            "git reset --hard",
            "git -c core.pager=./clean.sh log",
            "git diff --output=a",
            "git branch -D old",
            "git stash",
            "nests restore",
            "nests run -- rm a",
            "echo 'unclosed",
        ] {
            assert!(!is_read_only(line), "{line}");
        }
    }
}
