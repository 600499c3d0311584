//! What one observed command shows about each check in it. A result counts only if it belongs to the
//! check: whatever could have come between them leaves the finding inconclusive.

use std::cell::LazyCell;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::recognise::{Check, has, is_read_only, is_trivial, recognise};
use super::runners::{CheckKind, ECOSYSTEMS, SCRIPT};
use super::shell::{Step, parse};
use super::summaries::Counts;
use crate::object::RepoPath;
use crate::repo::{Checkout, CustomCheck, nul_separated};
use crate::secrets::Recorded;
use crate::text::{one_line, shell_word, some_of};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Passed,
    Failed,
    #[default]
    #[serde(other)]
    Inconclusive,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Finding {
    /// The check by itself, without wrappers, pipes or redirections.
    pub command: String,
    pub folder: String,
    /// The runner's name; empty for a command that is not a known check.
    pub runner: String,
    pub ecosystem: String,
    pub kinds: Vec<CheckKind>,
    /// It checked everything in its folder.
    pub full: bool,
    /// Its language has nothing outside its folder.
    pub covers_repository: bool,
    /// Other languages that have tests in the repository.
    pub other_ecosystems: Vec<String>,
    pub stricter: Vec<String>,
    pub outcome: Outcome,
    /// Why it is inconclusive.
    pub doubt: String,
    /// Inconclusive, yet it showed a failure, so an earlier pass is in doubt.
    pub alarming: bool,
    /// It passed, but nothing shows that any test ran.
    pub unseen: bool,
    /// Present only if they cover the whole run.
    pub counts: Option<Counts>,
    pub passing: Vec<String>,
    pub failing: Vec<String>,
    /// `None` if warnings could have gone unseen.
    pub warned: Option<bool>,
    pub lines: Vec<String>,
}

pub(crate) struct Observation<'a> {
    pub checkout: &'a Checkout,
    pub line: &'a str,
    pub exit_code: Option<i32>,
    pub interrupted: bool,
    pub output: &'a Recorded,
    /// The harness dropped the end of the output.
    pub lost_end: bool,
    /// The paths that differ between the scans before and after, or why there are no such scans.
    pub changed: Result<Vec<RepoPath>, &'static str>,
    pub custom: &'a [CustomCheck],
}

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
            && steps.iter().all(|step| is_read_only(step) && (is_trivial(step) || step.piped_from)),
    }
}

/// Variables that change how a run looks, not what it does.
const COSMETIC_VARIABLES: &str = "CI NO_COLOR FORCE_COLOR TERM RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE";

fn command_of(step: &Step) -> String {
    let env = step
        .env
        .iter()
        .filter(|variable| !has(COSMETIC_VARIABLES, variable.split('=').next().unwrap_or_default()));
    let assignment = |variable: &String| {
        variable.split_once('=').map(|(name, value)| format!("{name}={}", shell_word(value)))
    };
    env.filter_map(assignment)
        .chain(step.words.iter().map(|word| shell_word(word)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Joins without touching the disk. `None` if it depends on the shell's state.
fn resolve(start: &Path, moves: &[String]) -> Option<PathBuf> {
    let mut path = start.to_owned();
    for next in moves {
        if next.contains(['$', '`', '*']) || next.starts_with(['~', '-']) {
            return None;
        }
        for part in Path::new(next).components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                Component::CurDir => {}
                other => path.push(other),
            }
        }
    }
    Some(path)
}

/// The steps whose result is worth a finding, and whether the line only has a result as a whole.
fn subjects<'a>(steps: &'a [Step], custom: &[CustomCheck]) -> (Vec<(&'a Step, Option<Check>)>, bool) {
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
        && steps.iter().all(|step| step.piped_from || std::ptr::eq(step, &steps[0]));
    steps.iter().any(|step| !is_trivial(step) && (step.implied || is_negation))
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
        let whole = Finding { command: whole_line(line), folder: folder.into(), ..Finding::default() };
        return if can_fail(line, &steps) { Ok(vec![whole]) } else { Err(CANNOT_FAIL) };
    }
    let mut required = Vec::new();
    for (step, check) in subjects {
        let has_summary = check.is_some() && !step.masked && !step.filters.is_empty();
        if !(step.implied || has_summary) || check.as_ref().is_some_and(|check| check.inert) {
            return Err(CANNOT_FAIL);
        }
        let place = resolve(&root.join(folder), &step.moves)
            .and_then(|place| Some(RepoPath::from_relative(place.strip_prefix(root).ok()?)));
        required.push(describe(
            step,
            check.as_ref(),
            place.ok_or("its check runs outside this checkout")?.to_string(),
        ));
    }
    Ok(required)
}

fn describe(step: &Step, check: Option<&Check>, folder: String) -> Finding {
    let finding = Finding { command: command_of(step), folder, ..Finding::default() };
    let Some(check) = check else { return finding };
    Finding {
        runner: check.name.clone(),
        ecosystem: check.runner.ecosystem.into(),
        kinds: check.kinds.clone(),
        full: !check.narrowed && check.selection.is_empty(),
        stricter: check.stricter.clone(),
        ..finding
    }
}

pub(crate) fn findings(seen: &Observation) -> Vec<Finding> {
    let Some(steps) = parse(seen.line) else { return Vec::new() };
    let (subjects, as_a_whole) = subjects(&steps, seen.custom);
    let run = Run { seen, steps: &steps, subjects: &subjects };
    let scanned = seen.changed.is_ok();
    let mut found: Vec<_> = subjects
        .iter()
        .filter(|(_, check)| scanned || check.is_some())
        .map(|(step, check)| run.examine(step, check.as_ref()))
        .collect();
    if as_a_whole && scanned && can_fail(seen.line, &steps) {
        let mut whole =
            Finding { command: whole_line(seen.line), folder: seen.checkout.folder(), ..Finding::default() };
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

pub(super) struct Run<'a> {
    pub seen: &'a Observation<'a>,
    pub steps: &'a [Step],
    pub subjects: &'a [(&'a Step, Option<Check>)],
}

impl Run<'_> {
    fn examine(&self, step: &Step, check: Option<&Check>) -> Finding {
        let folder = self.folder_of(step).filter(|folder| !self.reaches_outside(step, check, folder));
        let mut finding = describe(step, check, folder.as_ref().map(RepoPath::to_string).unwrap_or_default());
        let Some(folder) = folder else {
            return Finding { doubt: "it ran outside this checkout".into(), ..finding };
        };
        if check.is_some_and(|check| check.inert) {
            return Finding { doubt: "with those flags it checks nothing".into(), ..finding };
        }
        let outcome = match check {
            Some(check) => {
                self.measure_scope(check, &folder, &mut finding);
                self.by_runner(step, check, &mut finding)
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

    fn conclude(&self, finding: &mut Finding, outcome: Result<Outcome, String>) {
        match outcome {
            _ if self.seen.interrupted => finding.doubt = "it was interrupted".into(),
            Ok(outcome) => (finding.outcome, finding.alarming) = (outcome, false),
            Err(doubt) => finding.doubt = doubt,
        }
        if finding.outcome == Outcome::Failed && finding.lines.is_empty() {
            let last: Vec<_> =
                self.seen.output.text.lines().rev().filter(|line| !line.trim().is_empty()).take(3).collect();
            finding.lines = last.into_iter().rev().map(|line| one_line(line, 200)).collect();
        }
    }

    pub(super) fn by_exit_code(&self) -> Result<Outcome, String> {
        match self.seen.exit_code {
            Some(0) => Ok(Outcome::Passed),
            Some(126 | 127) => Err("the command could not be run".into()),
            Some(124 | 129 | 130 | 137 | 141 | 143) => Err("it was stopped before it finished".into()),
            Some(_) => Ok(Outcome::Failed),
            None => Err("its exit status was not observed".into()),
        }
    }

    /// Whether a non-zero exit status can only have been this step's.
    pub(super) fn owns_failure(&self, step: &Step) -> bool {
        let could_fail = |other: &&Step| !is_trivial(other) || has("source .", other.program());
        let before = self.steps.iter().take_while(|other| !std::ptr::eq(*other, step));
        let only_prints_after = step.implied
            && step.filters.is_empty()
            && self.after(step).all(|other| has("echo printf true", other.program()));
        (step.decides || only_prints_after) && !before.filter(could_fail).any(|other| other.implied)
    }

    pub(super) fn after(&self, step: &Step) -> impl Iterator<Item = &Step> {
        self.steps.iter().skip_while(move |other| !std::ptr::eq(*other, step)).skip(1)
    }

    fn folder_of(&self, step: &Step) -> Option<RepoPath> {
        let place = resolve(&self.seen.checkout.cwd, &step.moves)?;
        let there = Checkout::find(&place).ok().filter(|there| there.root == self.seen.checkout.root)?;
        Some(RepoPath::new(there.folder()))
    }

    fn reaches_outside(&self, step: &Step, check: Option<&Check>, folder: &RepoPath) -> bool {
        let root = &self.seen.checkout.root;
        let is_outside = |arg: &String| {
            let path = arg.rsplit('=').next().unwrap_or(arg);
            let place = resolve(&folder.under(root), &[path.to_owned()]);
            let elsewhere = |place: PathBuf| {
                place
                    .ancestors()
                    .find_map(|folder| Checkout::find(folder).ok())
                    .is_none_or(|there| there.root != *root)
            };
            path.starts_with(['~', '$'])
                || (path.contains('/') || path == "..") && place.is_some_and(elsewhere)
        };
        let program_elsewhere =
            step.words.first().is_some_and(|program| program.starts_with("../") && is_outside(program));
        program_elsewhere || check.is_some_and(|check| check.unexplained.iter().any(is_outside))
    }

    /// The run counts for the trees before and after it if only the runners' own files differ.
    fn tree_held(&self) -> Result<(), String> {
        let changed = self.seen.changed.as_ref().map_err(|why| (*why).to_owned())?;
        let runners =
            || self.subjects.iter().map(|(_, check)| check.as_ref().map_or(&SCRIPT, |check| check.runner));
        let tee_targets =
            self.steps.iter().filter(|step| step.program() == "tee").flat_map(|step| &step.words[1..]);
        let logs: Vec<_> = self
            .steps
            .iter()
            .flat_map(|step| &step.writes)
            .chain(tee_targets)
            .filter(|file| {
                [".log", ".out", "log.txt", "out.txt", "output.txt"].iter().any(|end| file.ends_with(end))
            })
            .collect();
        let is_own = |path: &&RepoPath| {
            let path = path.to_string();
            runners().any(|runner| path.split('/').any(|part| has(runner.own, part)))
                || logs.iter().any(|log| Path::new(&path).file_name() == Path::new(log).file_name())
        };
        match changed.iter().filter(|path| !is_own(path)).collect::<Vec<_>>() {
            edited if edited.is_empty() => Ok(()),
            edited => Err(format!("{} changed while it ran", some_of(&edited, 3))),
        }
    }

    /// `git stash && test && git stash pop` leaves the tree as it found it, and tests another.
    fn tree_not_swapped(&self, step: &Step) -> Result<(), String> {
        let may_edit = |other: &&Step| {
            !is_read_only(other) && !other.piped_from && recognise(other, self.seen.custom).is_none()
        };
        let before = self.steps.iter().take_while(|other| !std::ptr::eq(*other, step)).find(may_edit);
        match before.zip(self.after(step).find(may_edit)) {
            Some((first, _))
                if first.program() == "git"
                    || recognise(step, self.seen.custom).is_some()
                    || step.program() != first.program() =>
            {
                Err("commands around it may have swapped the tree".into())
            }
            _ => Ok(()),
        }
    }

    fn measure_scope(&self, check: &Check, folder: &RepoPath, finding: &mut Finding) {
        let checkout = self.seen.checkout;
        let files = |patterns: &str| -> Vec<RepoPath> {
            let mut args = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
                .map(String::from)
                .to_vec();
            args.extend(patterns.split_ascii_whitespace().map(|pattern| format!(":(glob)**/{pattern}")));
            let listing =
                if patterns.is_empty() { Vec::new() } else { checkout.git().run(&args).unwrap_or_default() };
            let is_vendored = |path: &RepoPath| {
                path.parts().any(|part| {
                    has(
                        "node_modules vendor third_party fixtures testdata .venv",
                        &String::from_utf8_lossy(part),
                    )
                })
            };
            nul_separated(&listing).map(RepoPath::new).filter(|path| !is_vendored(path)).collect()
        };
        let (place, at_root) = (folder.under(&checkout.root), folder.as_bytes().is_empty());
        let inside = |path: &RepoPath| at_root || path.is_within(folder);
        let chosen: Vec<_> = check
            .selection
            .iter()
            .filter(|arg| place.join(arg).is_dir())
            .filter_map(|arg| checkout.relative(&place.join(arg)))
            .collect();
        if !check.narrowed && !chosen.is_empty() && chosen.len() == check.selection.len() {
            let sources = files(check.runner.sources);
            finding.full = !sources.is_empty()
                && sources
                    .iter()
                    .filter(|path| inside(path))
                    .all(|path| chosen.iter().any(|folder| path.is_within(folder)));
        }
        if check.runner.ecosystem == "rust"
            && !check.stricter.iter().any(|flag| flag == "--workspace")
            && check.name != "cargo fmt"
        {
            // In a workspace whose root is a package, cargo checks that package alone.
            let manifest = std::fs::read_to_string(place.join("Cargo.toml")).unwrap_or_default();
            let has_members = manifest.contains("[package]") && manifest.contains("\nmembers");
            finding.full &= !has_members && !manifest.contains("default-members");
        }
        let own = ECOSYSTEMS.iter().find(|(name, ..)| *name == check.runner.ecosystem);
        let projects = LazyCell::new(|| files(own.map_or("", |(.., projects)| projects)));
        finding.covers_repository = at_root || (!projects.is_empty() && projects.iter().all(inside));
        if finding.full && own.is_some() && check.kinds.contains(&CheckKind::Test) {
            let others: Vec<_> =
                ECOSYSTEMS.iter().filter(|(name, ..)| *name != check.runner.ecosystem).collect();
            if !files(&others.iter().map(|(_, tests, _)| *tests).collect::<Vec<_>>().join(" ")).is_empty() {
                finding.other_ecosystems = others
                    .iter()
                    .filter(|(_, tests, _)| !files(tests).is_empty())
                    .map(|(name, ..)| (*name).into())
                    .collect();
            }
        }
    }
}
