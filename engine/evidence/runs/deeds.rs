//! Telling a command that does something from one that only looks.

use super::commands::is_trivial;
use super::plan::{Plan, Step};
use crate::evidence::runners::has;

/// What a line sets out to do: each program that does more than look, with its first argument. Nothing
/// if it only looks, since a search that finds nothing is no failed attempt.
pub(crate) fn deeds(line: &str) -> Vec<String> {
    let plan = Plan::new(line, "", None, &[]);
    if plan.steps.is_empty() {
        return vec![line.into()];
    }
    let mut deeds = Vec::new();
    for step in plan.steps.iter().filter(|step| !only_looks(step)) {
        let first = step.args().first().map_or("", String::as_str);
        deeds.push(format!("{} {first}", step.program()));
    }
    deeds
}

fn only_looks(step: &Step) -> bool {
    const ALWAYS: &str = "ls grep egrep fgrep rg ag ack fd tree stat file du df test [ [[ diff cmp comm type \
        command whereis readlink realpath basename dirname jq yq awk nl less more bat od xxd hexdump strings \
        column ps pgrep lsof uname man md5sum sha256sum shasum";
    const GIT: &str = "status log show diff grep blame ls-files ls-tree ls-remote cat-file rev-parse rev-list \
        describe check-ignore merge-base reflog shortlog";
    let says = |list: &str| step.args().iter().any(|arg| has(list, arg));
    let looks = match step.program() {
        "git" => has(GIT, git_verb(step.args())) || says("--get --list"),
        "gh" => step
            .args()
            .iter()
            .take(2)
            .any(|word| has("view list status checks diff search", word)),
        "npm" | "pnpm" | "yarn" | "pip" | "pip3" | "brew" | "cargo" | "go" | "docker" => step
            .args()
            .first()
            .is_some_and(|verb| has("ls list show info view why tree ps", verb)),
        "sed" => !step
            .args()
            .iter()
            .any(|arg| arg.starts_with("-i") || arg == "--in-place"),
        "xargs" => says("grep rg wc cat ls head"),
        "find" => !says("-delete -exec -execdir") || says("grep rg wc cat ls head"),
        program => has(ALWAYS, program),
    };
    let is_scratch = |file: &String| file.starts_with("/dev/") || file.starts_with("/tmp/");
    (looks || is_trivial(step)) && step.around.writes.iter().all(is_scratch)
}

fn git_verb(args: &[String]) -> &str {
    let mut rest = args.iter();
    while let Some(arg) = rest.next() {
        if has("-C -c", arg) {
            rest.next();
        } else if !arg.starts_with('-') {
            return arg;
        }
    }
    ""
}

#[cfg(test)]
mod tests {
    use super::deeds;

    #[test]
    fn looking_around_is_no_deed_however_it_is_wrapped() {
        for line in [
            "grep -rn total src | head -5",
            "cd docs && ls old 2>/dev/null",
            "git -C lib --no-pager show v2:README.md",
            "find . -name '*.rs' | xargs grep -l total",
            "test -f .env || cat missing.txt",
            "sed -n 1,20p gone.py",
            "gh pr checks 12",
        ] {
            assert_eq!(deeds(line), [""; 0], "{line}");
        }
        assert_eq!(
            deeds("ls db && python3 migrate.py --dry | tail"),
            ["python3 migrate.py"]
        );
        assert_eq!(
            deeds("sed -i s/a/b/ x.py; git push"),
            ["sed -i", "git push"]
        );
        assert_eq!(deeds("grep x a > b"), ["grep x"]);
    }
}
