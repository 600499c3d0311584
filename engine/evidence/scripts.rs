//! What a package script, or a recipe of make or just, runs. Its name alone promises nothing.

use std::path::Path;

use super::recognise::{has, is_trivial, name_of, recognise};
use super::shell::{Step, parse};
use crate::config::CheckKind;
use crate::disk;

/// Flags with which the script is read from another file.
const ELSEWHERE: &str =
    "-w --workspace --workspaces -ws -r --recursive --filter -F -C -f --file --prefix --cwd";
/// Flags with which a known runner passes whatever the code is like.
const NEVER_FAILS: &str =
    "--exit-zero --no-run --collect-only --listTests --noCheck --dry-run --version";
/// How many scripts are followed from one command. It also ends cycles.
const MAX_SCRIPTS: usize = 24;

/// The commands that a step comes down to. Those that cannot be followed stand for themselves.
pub(super) struct Commands(pub Vec<Step>);

impl Commands {
    pub(super) fn of(step: &Step, place: &Path) -> Self {
        let start = Step {
            words: step.words.clone(),
            implied: true,
            ..Step::default()
        };
        Self(
            Reader {
                place,
                budget: MAX_SCRIPTS,
            }
            .follow(start),
        )
    }

    /// Whether a failed check of these kinds would show in the exit status.
    pub(super) fn can_fail(&self, kinds: &[CheckKind]) -> bool {
        let steers = |step: &Step| {
            step.words.is_empty()
                || step.program() == "trap"
                || (step.program() == "exit" && step.words.get(1).is_some_and(|code| code != "0"))
        };
        let is_wanted = |step: &&Step| {
            recognise(step, &[])
                .is_some_and(|check| check.kinds.iter().any(|kind| kinds.contains(kind)))
        };
        let wanted: Vec<_> = self.0.iter().filter(is_wanted).collect();
        let checks = |step: &Step| !step.words.iter().any(|word| has(NEVER_FAILS, word));
        self.0.iter().any(steers)
            || match wanted.is_empty() {
                true => self.0.iter().any(|step| step.implied && !is_trivial(step)),
                false => wanted.iter().any(|step| step.implied && checks(step)),
            }
    }

    pub(super) fn may_test(&self) -> bool {
        // A goal that could not be followed may be anything.
        let may_test = |step| {
            recognise(step, &[]).is_none_or(|check| {
                check.kinds.contains(&CheckKind::Test) || check.name == "make build"
            })
        };
        self.0
            .iter()
            .any(|step| !is_trivial(step) && may_test(step))
    }

    pub(super) fn hide_warnings(&self) -> bool {
        self.0.iter().any(|step| {
            let says = |list: &str| step.words.iter().any(|word| has(list, word));
            let ignores =
                |word: &String| word.trim_start_matches("-W").split(':').next() == Some("ignore");
            match step.program() {
                "pytest" => says("no:warnings -pno:warnings") || step.words.iter().any(ignores),
                program => !has("cargo ruff make just", program) && says("-q --quiet"),
            }
        })
    }

    /// Without `--build`, tsc does not follow references, and project templates list no files of their own.
    pub(super) fn check_no_files(&self, place: &Path) -> bool {
        let is_plain_tsc = |step: &Step| {
            let is_plain = |word: &String| {
                has(
                    "tsc --noEmit --pretty --skipLibCheck -p . tsconfig.json",
                    word,
                )
            };
            step.moves.is_empty()
                && step.words.iter().skip(1).all(is_plain)
                && recognise(step, &[]).is_some_and(|check| check.name == "tsc")
        };
        let has_no_files = || {
            let text = project_file(place, "tsconfig.json").unwrap_or_default();
            text.split_whitespace()
                .collect::<String>()
                .contains(r#""files":[]"#)
                && !text.contains(r#""include""#)
        };
        self.0
            .iter()
            .filter(|step| !is_trivial(step))
            .all(is_plain_tsc)
            && has_no_files()
    }
}

pub(super) fn project_file(place: &Path, name: &str) -> Option<String> {
    Some(disk::decode(&disk::read(&place.join(name)).ok()??).replace("\r\n", "\n"))
}

pub(super) fn package_in(place: &Path) -> serde_json::Value {
    serde_json::from_str(&project_file(place, "package.json").unwrap_or_default())
        .unwrap_or_default()
}

struct Reader<'a> {
    place: &'a Path,
    budget: usize,
}

impl Reader<'_> {
    fn follow(&mut self, step: Step) -> Vec<Step> {
        let Some(body) = self.body_of(&step) else {
            return vec![step];
        };
        body.into_iter()
            .flat_map(|inner| {
                self.follow(Step {
                    implied: inner.implied && step.implied,
                    ..inner
                })
            })
            .collect()
    }

    fn body_of(&mut self, step: &Step) -> Option<Vec<Step>> {
        let (program, args) = (step.program(), step.words.get(1..)?);
        let is_elsewhere = args.iter().any(|arg| has(ELSEWHERE, name_of(arg)));
        if !has("npm pnpm yarn bun make just", program) || is_elsewhere || !step.moves.is_empty() {
            return None;
        }
        self.budget = self.budget.checked_sub(1)?;
        let mut names = args.iter().map(String::as_str).filter(|arg| {
            !arg.starts_with('-') && !arg.contains('=') && arg.parse::<u32>().is_err()
        });
        if has("make just", program) {
            let files = if program == "make" {
                "GNUmakefile makefile Makefile"
            } else {
                "justfile Justfile"
            };
            let text = files
                .split(' ')
                .find_map(|file| project_file(self.place, file))?;
            let text = text.replace("\\\n", " ");
            return match (names.next(), names.next()) {
                (_, Some(_)) => None,
                (Some(goal), _) => recipe(program, &text, goal),
                _ => recipe(program, &text, default_goal(&text)?),
            };
        }
        let name = match names.next()? {
            "run" => names.next()?,
            "test" if program == "bun" => return None,
            "t" => "test",
            name => name,
        };
        parse(package_in(self.place)["scripts"][name].as_str()?)
    }
}

/// The targets and prerequisites of a line that begins a rule.
fn rule(line: &str) -> Option<(&str, &str)> {
    let (targets, rest) = line.split('#').next()?.split_once(':')?;
    let is_assignment = targets.contains('=') || rest.contains('=');
    (!line.starts_with(char::is_whitespace) && !is_assignment).then_some((targets, rest))
}

fn default_goal(text: &str) -> Option<&str> {
    let chosen = text
        .lines()
        .find_map(|line| line.strip_prefix(".DEFAULT_GOAL")?.split_once('='));
    let first = || {
        let mut lines = text
            .lines()
            .take_while(|line| !line.trim_start_matches('-').starts_with("include"));
        lines.find_map(|line| {
            rule(line)
                .map(|rule| rule.0)
                .filter(|targets| !targets.starts_with(['.', '%']))
        })
    };
    chosen
        .map(|(_, goal)| goal)
        .or_else(first)?
        .split_whitespace()
        .next()
}

/// A prerequisite becomes a step that makes it. `None` if the rule is missing or beyond this reading.
fn recipe(program: &str, text: &str, goal: &str) -> Option<Vec<Step>> {
    if goal == "help" {
        return Some(Vec::new());
    }
    let (mut steps, mut found, mut within) = (Vec::new(), false, false);
    for line in text
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
    {
        if !line.starts_with(char::is_whitespace) {
            if within && line.starts_with("if") {
                return None;
            }
            let own = rule(line).filter(|(targets, _)| has(targets, goal));
            within = own.is_some();
            found |= within;
            let make = |name: &str| Step {
                words: vec![program.into(), name.into()],
                implied: true,
                ..Step::default()
            };
            steps.extend(
                own.into_iter()
                    .flat_map(|(_, needed)| needed.split_whitespace())
                    .map(make),
            );
        } else if within {
            let command = line.trim_start().trim_start_matches(['@', '+', '-']);
            let counts = !line[..line.len() - command.len()].contains('-');
            let parsed = parse(&command.replace("$(MAKE)", "make").replace("$$", "$"))?;
            steps.extend(parsed.into_iter().map(|step| Step {
                implied: step.implied && counts,
                ..step
            }));
        }
    }
    found.then_some(steps)
}
