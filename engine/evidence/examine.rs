//! What one observed command shows about each check in it. A result counts only if it belongs to the
//! check: whatever could have come between them leaves the finding inconclusive.

use std::path::Path;

use super::findings::{Finding, Outcome};
use super::line::{Line, Observation};
use super::recognise::{Check, has, is_read_only, is_trivial, name_of, recognise, variables};
use super::runners::SELECTING_FLAGS;
use super::scope::resolve;
use super::scripts::Commands;
use super::shell::{Step, parse};
use crate::config::CustomCheck;
use crate::object::RepoPath;
use crate::text::{one_line, shell_word};

/// What a line is, before it runs.
#[derive(Default)]
pub(crate) struct Shape {
    pub has_check: bool,
    pub calls_nests: bool,
    /// It does nothing of note but call Nests.
    pub only_nests: bool,
}

pub(crate) fn shape_of(line: &str, custom: &[CustomCheck]) -> Shape {
    let steps = parse(line).unwrap_or_default();
    let calls_nests = steps.iter().any(|step| step.program() == "nests");
    Shape {
        has_check: steps.iter().any(|step| recognise(step, custom).is_some()),
        calls_nests,
        only_nests: calls_nests
            && steps
                .iter()
                .all(|step| is_read_only(step) && (is_trivial(step) || step.piped_from)),
    }
}

fn command_of(step: &Step) -> String {
    let assignment = |variable: &String| {
        variable
            .split_once('=')
            .map(|(name, value)| format!("{name}={}", shell_word(value)))
    };
    variables(step)
        .filter_map(assignment)
        .chain(step.words.iter().map(|word| shell_word(word)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The steps whose result is worth a finding, and whether the line only has a result as a whole.
fn subjects<'a>(
    steps: &'a [Step],
    custom: &[CustomCheck],
) -> (Vec<(&'a Step, Option<Check>)>, bool) {
    let all: Vec<_> = steps
        .iter()
        .map(|step| (step, recognise(step, custom)))
        .filter(|(step, check)| check.is_some() || !is_trivial(step))
        .collect();
    let has_known = all.iter().any(|(_, check)| check.is_some());
    let as_a_whole = !has_known
        && !matches!(&all[..], [(only, _)] if only.implied && !only.piped_from && !only.words.is_empty());
    (
        all.into_iter()
            .filter(|(step, check)| check.is_some() || !(step.piped_from || step.words.is_empty()))
            .collect(),
        as_a_whole,
    )
}

fn can_fail(line: &str, steps: &[Step]) -> bool {
    let is_negation = line.trim_start().starts_with("! ")
        && steps
            .iter()
            .all(|step| step.piped_from || std::ptr::eq(step, &steps[0]));
    steps
        .iter()
        .any(|step| !is_trivial(step) && (step.implied || is_negation))
}

fn whole_line(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The findings that a run of `line` in `folder` would have to show as passed, without outcomes.
pub(super) fn required_by(
    line: &str,
    root: &Path,
    folder: &str,
    custom: &[CustomCheck],
) -> Result<Vec<Finding>, &'static str> {
    const CANNOT_FAIL: &str = "its check cannot fail, so passing proves nothing";
    let steps = parse(line).ok_or("its check is not a shell line that Nests can follow")?;
    let (subjects, as_a_whole) = subjects(&steps, custom);
    if as_a_whole {
        let whole = Finding {
            command: whole_line(line),
            folder: folder.into(),
            ..Finding::default()
        };
        return if can_fail(line, &steps) {
            Ok(vec![whole])
        } else {
            Err(CANNOT_FAIL)
        };
    }
    let mut required = Vec::new();
    for (step, check) in subjects {
        let has_summary = check.is_some() && !step.masked && !step.filters.is_empty();
        if !(step.implied || has_summary) || check.as_ref().is_some_and(|check| check.inert) {
            return Err(CANNOT_FAIL);
        }
        let place = resolve(&root.join(folder), &step.moves)
            .and_then(|place| Some(RepoPath::from_relative(place.strip_prefix(root).ok()?)));
        let mut finding = describe(
            step,
            check.as_ref(),
            place
                .ok_or("its check runs outside this checkout")?
                .to_string(),
        );
        // A variable may turn on tests that a plain run leaves out.
        finding.full &= variables(step).next().is_none();
        required.push(finding);
    }
    Ok(required)
}

fn describe(step: &Step, check: Option<&Check>, folder: String) -> Finding {
    let finding = Finding {
        command: command_of(step),
        folder,
        ..Finding::default()
    };
    let Some(check) = check else { return finding };
    let flags = check.unexplained.iter().filter(|arg| arg.starts_with('-'));
    let names = variables(step).chain(flags).map(|word| name_of(word));
    Finding {
        runner: check.name.clone(),
        ecosystem: check.runner.ecosystem.into(),
        kinds: check.kinds.clone(),
        full: !check.narrowed && check.selection.is_empty(),
        stricter: check.stricter.clone(),
        switches: names
            .filter(|name| !has(SELECTING_FLAGS, name))
            .map(Into::into)
            .collect(),
        ..finding
    }
}

pub(crate) fn findings(seen: &Observation) -> Vec<Finding> {
    let Some(steps) = parse(seen.line) else {
        return Vec::new();
    };
    let (subjects, as_a_whole) = subjects(&steps, seen.custom);
    let run = Line {
        seen,
        steps: &steps,
        subjects: &subjects,
    };
    let scanned = seen.changed.is_ok();
    let mut found: Vec<_> = subjects
        .iter()
        .filter(|(_, check)| scanned || check.is_some())
        .map(|(step, check)| run.examine(step, check.as_ref()))
        .collect();
    if as_a_whole && scanned && can_fail(seen.line, &steps) {
        let mut whole = Finding {
            command: whole_line(seen.line),
            folder: seen.checkout.folder(),
            ..Finding::default()
        };
        let elsewhere = steps.iter().any(|step| run.folder_of(step).is_none());
        let outcome = if elsewhere {
            Err("it ran outside this checkout".into())
        } else {
            run.tree_held().and_then(|()| run.by_exit_code())
        };
        run.conclude(&mut whole, outcome);
        found.retain(|finding| finding.command != whole.command);
        found.push(whole);
    }
    found
}

impl Line<'_> {
    fn examine(&self, step: &Step, check: Option<&Check>) -> Finding {
        let folder = self
            .folder_of(step)
            .filter(|folder| !self.reaches_outside(step, check, folder));
        let mut finding = describe(
            step,
            check,
            folder.as_ref().map(RepoPath::to_string).unwrap_or_default(),
        );
        let Some(folder) = folder else {
            return Finding {
                doubt: "it ran outside this checkout".into(),
                ..finding
            };
        };
        if check.is_some_and(|check| check.inert) {
            return Finding {
                doubt: "with those flags it checks nothing".into(),
                ..finding
            };
        }
        let outcome = match check {
            Some(check) => {
                self.measure_scope(check, &folder, &mut finding);
                let place = folder.under(&self.seen.checkout.root);
                let commands = Commands::of(step, &place);
                let outcome = self.by_runner(step, check, &commands, &mut finding);
                finding
                    .passing
                    .extend(self.test_singled_out(check, &folder, &finding));
                match outcome {
                    Ok(Outcome::Passed) if commands.check_no_files(&place) => {
                        Err("tsconfig.json lists no files, so only `tsc -b` checks any".into())
                    }
                    outcome => outcome,
                }
            }
            // Only a line with a known check is weighed when a hook saw it.
            None if step.by_errexit && self.subjects.iter().any(|(_, check)| check.is_some()) => {
                Err("`set -e` may have had no effect".into())
            }
            None if step.implied && self.seen.exit_code == Some(0) => Ok(Outcome::Passed),
            None if self.owns_failure(step) => self.by_exit_code(),
            None => Err("the exit status was not its own".into()),
        };
        let context = self.tree_held().and_then(|()| self.tree_not_swapped(step));
        finding.alarming &= context.is_ok();
        self.conclude(&mut finding, context.and(outcome));
        finding
    }

    /// The one test that a quiet run passed. A filter matches parts of names too, so it counts only if
    /// a test is defined with exactly that name.
    fn test_singled_out(
        &self,
        check: &Check,
        folder: &RepoPath,
        finding: &Finding,
    ) -> Option<String> {
        let counts = finding.counts?;
        let excludes = ["--skip", "--deselect", "--ignore", "not "]
            .iter()
            .any(|flag| finding.command.contains(flag));
        if (counts.passed, counts.failed, counts.skipped) != (1, 0, 0)
            || !finding.passing.is_empty()
            || excludes
        {
            return None;
        }
        let place = folder.under(&self.seen.checkout.root);
        let (paths, names): (Vec<_>, Vec<_>) = check
            .selection
            .iter()
            .partition(|arg| place.join(arg).exists());
        let [name] = names[..] else { return None };
        let is_exact = match check.runner.summary {
            "pytest" => name.contains("::"),
            "unittest" => name.contains('.'),
            _ => has(&finding.command, "--exact"),
        };
        let is_defined = || {
            let own = name.rsplit("::").next().unwrap_or(name);
            let mut args = ["grep", "-qIwF", "--untracked"].map(String::from).to_vec();
            args.extend(["def", "fn", "func"].map(|keyword| format!("-e{keyword} {own}")));
            args.push("--".into());
            args.extend(
                paths
                    .iter()
                    .map(|path| place.join(path).display().to_string()),
            );
            self.seen.checkout.git().run(&args).is_ok()
        };
        (is_exact || is_defined()).then(|| name.clone())
    }

    fn conclude(&self, finding: &mut Finding, outcome: Result<Outcome, String>) {
        match outcome {
            _ if self.seen.interrupted => finding.doubt = "it was interrupted".into(),
            Ok(outcome) => (finding.outcome, finding.alarming) = (outcome, false),
            Err(doubt) => finding.doubt = doubt,
        }
        if finding.outcome == Outcome::Failed && finding.lines.is_empty() {
            let last: Vec<_> = self
                .seen
                .output
                .text
                .lines()
                .rev()
                .filter(|line| !line.trim().is_empty())
                .take(3)
                .collect();
            finding.lines = last
                .into_iter()
                .rev()
                .map(|line| one_line(line, 200))
                .collect();
        }
    }
}
