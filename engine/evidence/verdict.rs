//! Judging assertions by findings. Verdicts are computed here each time and never stored.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use serde::Serialize;

use super::findings::{Finding, Outcome, required_by};
use super::runners::CheckKind;
use super::statements::{
    Assertion, Clause, MAX_SENTENCE, Meaning, Subject, clauses, sentences, speaks_of_failure,
};
use crate::clock::Time;
use crate::object::{Author, ClaimSource, Id, RepoPath, TreeState};
use crate::repo::CustomCheck;
use crate::text::{one_line, shell_word, some_of};

/// Ordered from worst to best: a claim is as good as its worst part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    Contradicted,
    Unverified,
    Stale,
    Supported,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// An observed command that may be evidence.
pub(crate) struct Run {
    pub event: Id,
    pub time: Time,
    pub line: String,
    pub observed: String,
    /// The trees before and after it.
    pub trees: Vec<Rc<TreeState>>,
    /// `None` once purged.
    pub findings: Option<Vec<Finding>>,
    pub failed: bool,
}

impl Run {
    pub(crate) fn ran_on(&self, tree: &TreeState) -> bool {
        self.trees.iter().any(|own| own.same_as(tree))
    }
}

/// A claim as it was made.
pub(crate) struct Said {
    pub id: Id,
    pub author: Author,
    pub source: ClaimSource,
    pub text: String,
    pub check: Option<String>,
    pub folder: String,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    pub event: Id,
    pub command: String,
    /// "here", or the machine that signed it.
    pub observed: String,
    pub time: Time,
    pub passed: bool,
    /// The lines of its output that decide.
    pub lines: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Part {
    pub text: String,
    pub verdict: Verdict,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Judged {
    pub id: Id,
    pub text: String,
    pub actor: String,
    pub time: Time,
    pub source: ClaimSource,
    pub verdict: Verdict,
    pub reason: String,
    /// The ids of the events in `runs`.
    pub evidence: Vec<Id>,
    pub runs: Vec<Evidence>,
    /// Each part's own verdict, if it has several.
    pub parts: Vec<Part>,
    /// The shell lines that would check it, from the root of the checkout.
    pub checks: Vec<String>,
}

pub(crate) struct Judge<'a> {
    /// Oldest first.
    pub runs: &'a [Run],
    /// Asked for only if there is something to check.
    pub tree: &'a dyn Fn() -> Option<Rc<TreeState>>,
    pub differences: &'a dyn Fn(&TreeState, &TreeState) -> Vec<RepoPath>,
    pub root: &'a Path,
    pub custom: &'a [CustomCheck],
}

type Seen<'a> = (&'a Run, &'a Finding);

struct Ruling<'a> {
    verdict: Verdict,
    reason: String,
    by: Vec<Seen<'a>>,
}

fn unverified<'a>(reason: impl Into<String>) -> Ruling<'a> {
    Ruling { verdict: Verdict::Unverified, reason: reason.into(), by: Vec::new() }
}

/// An assertion, and the checks that are to prove it if the claim names them.
struct Question {
    assertion: Assertion,
    required: Option<Vec<Finding>>,
    /// The sentence admits failures too, so a count of passes is meant literally.
    admits_failures: bool,
}

impl<'a> Judge<'a> {
    /// A report is one item. A message gives one for each statement that can be checked.
    pub(crate) fn judge(&self, said: &Said) -> Vec<Judged> {
        const MAX_STATEMENTS: usize = 40;
        let sentences = sentences(&said.text)
            .into_iter()
            .map(|sentence| (clauses(&one_line(&sentence, MAX_SENTENCE)), sentence));
        if said.source == ClaimSource::Report {
            let mut all: Vec<_> = sentences.flat_map(|(clauses, _)| clauses).collect();
            if all.len() > MAX_STATEMENTS || all.is_empty() || said.text.contains("```") {
                all = vec![Clause { text: said.text.clone(), meaning: Meaning::Nothing }];
            }
            return vec![self.judge_clauses(said, said.id, &said.text, &all)];
        }
        let checkable =
            sentences.filter(|(clauses, _)| clauses.iter().any(Clause::is_checkable)).take(MAX_STATEMENTS);
        let id = |index: usize| Id::of(format!("{} {index}", said.id).as_bytes());
        checkable
            .enumerate()
            .map(|(index, (clauses, sentence))| self.judge_clauses(said, id(index), &sentence, &clauses))
            .collect()
    }

    fn judge_clauses(&self, said: &Said, id: Id, text: &str, clauses: &[Clause]) -> Judged {
        let admits_failures = clauses
            .iter()
            .any(|clause| matches!(&clause.meaning, Meaning::Asserts(assertion) if !assertion.passes));
        let has_assertion = clauses.iter().any(|clause| matches!(clause.meaning, Meaning::Asserts(_)));
        let rule = |clause: &Clause| match self.question(said, clause, has_assertion) {
            Ok((assertion, required)) => self.rule(&Question { assertion, required, admits_failures }),
            Err(reason) => unverified(reason),
        };
        let rulings: Vec<_> = clauses.iter().map(rule).collect();
        let part = |(clause, ruling): (&Clause, &Ruling)| Part {
            text: clause.text.clone(),
            verdict: ruling.verdict,
            reason: ruling.reason.clone(),
        };
        let parts: Vec<_> = clauses.iter().zip(&rulings).map(part).collect();
        let verdict = parts.iter().map(|part| part.verdict).min().unwrap_or(Verdict::Unverified);
        let mut reasons: Vec<_> =
            parts.iter().filter(|part| part.verdict == verdict).map(|part| part.reason.clone()).collect();
        reasons.dedup();
        let mut reason = reasons.join("; ");
        let proven: Vec<_> = parts
            .iter()
            .filter(|part| part.verdict == Verdict::Supported)
            .map(|part| format!("\"{}\"", part.text))
            .collect();
        if verdict != Verdict::Supported && !proven.is_empty() {
            reason = format!("only {} is supported; for the rest, {reason}", some_of(&proven, 3));
        }

        let mut seen = BTreeSet::new();
        let mut by: Vec<Seen> = rulings.iter().flat_map(|ruling| ruling.by.iter().copied()).collect();
        by.sort_by_key(|(_, finding)| finding.outcome == Outcome::Passed);
        let in_folder = |folder: &str, line: &str| {
            if folder.is_empty() { line.to_owned() } else { format!("cd {} && {line}", shell_word(folder)) }
        };
        let rerun = |(run, finding): &Seen| in_folder(&finding.folder, runnable(run, finding));
        let mut checks: Vec<_> = said
            .check
            .as_ref()
            .map_or_else(|| by.iter().map(rerun).collect(), |check| vec![in_folder(&said.folder, check)]);
        checks.dedup();
        let runs: Vec<_> = by
            .iter()
            .filter(|(run, _)| seen.insert(run.event))
            .map(|(run, finding)| Evidence::of(run, finding))
            .collect();
        Judged {
            id,
            text: text.into(),
            actor: said.author.actor.clone(),
            time: said.author.time,
            source: said.source,
            verdict,
            reason,
            evidence: runs.iter().map(|run| run.event).collect(),
            runs,
            parts: if parts.len() > 1 { parts } else { Vec::new() },
            checks,
        }
    }

    fn question(
        &self,
        said: &Said,
        clause: &Clause,
        has_assertion: bool,
    ) -> Result<(Assertion, Option<Vec<Finding>>), &'static str> {
        let required = |line: &str| {
            let here = required_by(line, self.root, &said.folder, self.custom)?;
            let was_run = |wanted: &Finding| {
                self.findings()
                    .any(|(_, finding)| finding.command == wanted.command && finding.folder == wanted.folder)
            };
            // Claims are often made from a subfolder about a check that ran at the root.
            let at_root = required_by(line, self.root, "", self.custom)
                .ok()
                .filter(|root| !here.iter().any(was_run) && root.iter().any(was_run));
            Ok::<_, &str>(Some(at_root.unwrap_or(here)))
        };
        match (&clause.meaning, &said.check) {
            (Meaning::Nothing, _) => Err("it is a hope, plan, condition or question, and asserts nothing"),
            (Meaning::Unknown, Some(_)) if speaks_of_failure(&clause.text) => {
                Err("it is not clear whether its check should pass or fail")
            }
            (Meaning::Unknown, Some(check)) if !has_assertion => Ok((
                Assertion { subject: Subject::TheCheck, passes: true, clean: false, count: None, all: false },
                required(check)?,
            )),
            (Meaning::Unknown, _) if has_assertion => Err("no check shows it"),
            (Meaning::Asserts(assertion @ Assertion { subject: Subject::Command(line), .. }), _) => {
                Ok((assertion.clone(), required(line)?))
            }
            (Meaning::Asserts(assertion), Some(check)) => Ok((assertion.clone(), required(check)?)),
            (Meaning::Asserts(assertion), None) if assertion.subject != Subject::TheCheck => {
                Ok((assertion.clone(), None))
            }
            _ => Err("it names no known check; say which command proves it with --check"),
        }
    }

    fn findings(&self) -> impl DoubleEndedIterator<Item = Seen<'a>> + use<'a> {
        self.runs.iter().flat_map(|run| run.findings.iter().flatten().map(move |finding| (run, finding)))
    }

    fn rule(&self, question: &Question) -> Ruling<'a> {
        if let Some(unfit) = question
            .required
            .iter()
            .flatten()
            .find(|check| !check.runner.is_empty())
            .filter(|_| !question.check_fits())
        {
            return unverified(format!("`{}` does not check what it asserts", unfit.command));
        }
        let relevant: Vec<Seen> = self.findings().filter(|(_, finding)| question.is_about(finding)).collect();
        if relevant.is_empty() {
            return unverified(if question.required.is_some() {
                "no run of its check was observed"
            } else {
                "no run of such a check was observed"
            });
        }
        let Some(tree) = (self.tree)() else { return unverified("the working tree could not be read") };
        let on = |tree: &TreeState| {
            relevant.iter().copied().filter(|(run, _)| run.ran_on(tree)).collect::<Vec<_>>()
        };
        let here = question.weigh(&on(&tree), &relevant);
        if here.verdict == Verdict::Supported
            && self.runs.iter().any(|run| run.findings.is_none() && run.failed && run.ran_on(&tree))
        {
            return unverified("a failing run on this tree was purged");
        }
        if here.verdict != Verdict::Unverified
            || on(&tree).iter().any(|(_, finding)| {
                finding.alarming || (finding.full && finding.outcome != Outcome::Inconclusive)
            })
        {
            return here;
        }
        for other in
            relevant.iter().rev().filter_map(|(run, _)| run.trees.last().filter(|_| !run.ran_on(&tree)))
        {
            let there = question.weigh(&on(other), &relevant);
            if there.verdict != Verdict::Unverified {
                let files = match (self.differences)(other, &tree) {
                    files if files.is_empty() => "the commits differ".into(),
                    files => format!("changed since: {}", some_of(&files, 5)),
                };
                return Ruling {
                    verdict: Verdict::Stale,
                    reason: format!("on another tree, {}; {files}", there.reason),
                    by: there.by,
                };
            }
        }
        match relevant.last() {
            Some(last @ (_, finding)) if here.by.is_empty() && finding.outcome == Outcome::Inconclusive => {
                inconclusive(*last)
            }
            _ => here,
        }
    }
}

/// The line to run again. A wrapper such as `uv run` is needed; a mask or a pipe is not.
fn runnable<'a>(run: &'a Run, finding: &'a Finding) -> &'a str {
    let bare = run.line.split(" | ").next().unwrap_or_default().trim_end_matches(" 2>&1");
    let last = bare.rsplit(" && ").next().unwrap_or_default();
    if last.ends_with(&finding.command) && !last.contains([';', '&', '|', '\n', '(']) {
        last
    } else {
        &finding.command
    }
}

impl Evidence {
    pub(crate) fn of(run: &Run, finding: &Finding) -> Self {
        let (command, observed, lines) = (run.line.clone(), run.observed.clone(), finding.lines.clone());
        Self {
            event: run.event,
            command,
            observed,
            time: run.time,
            passed: finding.outcome == Outcome::Passed,
            lines,
        }
    }
}

fn said_of((run, finding): Seen, what: &str) -> String {
    let folder = if finding.folder.is_empty() { String::new() } else { format!(" in {}/", finding.folder) };
    format!("`{}`{folder} {what} (observed {})", one_line(&finding.command, 120), run.observed)
}

fn inconclusive(seen: Seen) -> Ruling {
    Ruling {
        verdict: Verdict::Unverified,
        reason: format!("{}: {}", said_of(seen, "was inconclusive"), seen.1.doubt),
        by: vec![seen],
    }
}

impl Finding {
    /// Whether this run checked all that `other` does, at least as strictly.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let is_test = |finding: &Self| finding.kinds.contains(&CheckKind::Test);
        let same_job = self.runner == other.runner
            || (is_test(self)
                && is_test(other)
                && self.ecosystem == other.ecosystem
                && !self.ecosystem.is_empty());
        let left_out_by_default =
            other.command.contains("--ignored") || other.command.contains("--no-default-features");
        self.folder == other.folder
            && (self.command == other.command
                || (self.full
                    && same_job
                    && !left_out_by_default
                    && other.stricter.iter().all(|flag| self.stricter.contains(flag))))
    }

    fn names(list: &[String], test: &str) -> bool {
        let ends_with = |name: &String| {
            name.strip_suffix(test)
                .is_some_and(|front| front.is_empty() || front.ends_with([':', '.', ' ', '/']))
        };
        list.iter().any(|name| {
            ends_with(name) || name.split_once('[').is_some_and(|(plain, _)| ends_with(&plain.to_owned()))
        })
    }

    /// Whether the command singles out this test.
    fn selects(&self, test: &str) -> bool {
        self.command.split(' ').any(|word| {
            word == test || word.ends_with(&format!("::{test}")) || word.ends_with(&format!(".{test}"))
        }) && !["--skip", "--deselect", "--ignore", "not "].iter().any(|flag| self.command.contains(flag))
    }
}

impl Question {
    fn has_subject(&self, finding: &Finding) -> bool {
        match &self.assertion.subject {
            // Code that does not compile does not build.
            Subject::Kind(CheckKind::Build) if finding.outcome == Outcome::Failed => {
                finding.kinds.contains(&CheckKind::Compile)
            }
            Subject::Kind(kind) => finding.kinds.contains(kind),
            Subject::SomeTests | Subject::Test(_) => finding.kinds.contains(&CheckKind::Test),
            Subject::Runner(name) => finding.runner == *name,
            Subject::Command(_) | Subject::TheCheck => true,
        }
    }

    /// A known runner proves only its own kind of claim. An unknown command is the claimant's word.
    fn check_fits(&self) -> bool {
        self.required.iter().flatten().any(|check| check.runner.is_empty() || self.has_subject(check))
    }

    fn is_about(&self, finding: &Finding) -> bool {
        match &self.required {
            None => self.has_subject(finding),
            Some(required) => {
                let speaks_against = finding.outcome != Outcome::Passed
                    && matches!(self.assertion.subject, Subject::Kind(_))
                    && self.has_subject(finding);
                speaks_against || required.iter().any(|check| finding.covers(check) || check.covers(finding))
            }
        }
    }

    /// The ruling by the findings on one tree. `known` are those on any.
    fn weigh<'a>(&self, findings: &[Seen<'a>], known: &[Seen<'a>]) -> Ruling<'a> {
        let mut standing: Vec<Seen> = Vec::new();
        for seen @ (_, finding) in findings
            .iter()
            .copied()
            .filter(|(_, finding)| finding.outcome != Outcome::Inconclusive || finding.alarming)
        {
            // A pass whose output was hidden does not replace one that was read.
            let overturns = |earlier: &Finding| {
                finding.outcome != Outcome::Inconclusive
                    && finding.covers(earlier)
                    && !(finding.unseen && earlier.outcome == Outcome::Passed)
            };
            standing.retain(|(_, earlier)| !overturns(earlier));
            standing.push(seen);
        }
        let with = |outcome| {
            standing
                .iter()
                .copied()
                .rev()
                .filter(|(_, finding)| finding.outcome == outcome)
                .collect::<Vec<_>>()
        };
        let (passed, failed) = (with(Outcome::Passed), with(Outcome::Failed));
        let ruling = |holds: bool, by: Vec<Seen<'a>>, what: &str| Ruling {
            verdict: if holds == self.assertion.passes { Verdict::Supported } else { Verdict::Contradicted },
            reason: by.iter().take(3).map(|seen| said_of(*seen, what)).collect::<Vec<_>>().join(", "),
            by,
        };
        let doubt = |seen: Seen<'a>, what: &str| Ruling {
            verdict: Verdict::Unverified,
            reason: said_of(seen, what),
            by: vec![seen],
        };
        let Assertion { subject, passes, clean, count, all } = &self.assertion;

        if let Subject::Test(test) = subject {
            for seen @ (_, finding) in findings.iter().copied().rev() {
                let alone = finding.selects(test)
                    && finding.counts.is_some_and(|counts| counts.passed == 1 && counts.skipped == 0);
                let nothing_skipped = finding.full && finding.counts.is_none_or(|counts| counts.skipped == 0);
                let failed_before = known
                    .iter()
                    .any(|(_, other)| Finding::names(&other.failing, test) && finding.covers(other));
                match finding.outcome {
                    Outcome::Inconclusive if Finding::names(&finding.failing, test) => {
                        return inconclusive(seen);
                    }
                    Outcome::Inconclusive => {}
                    _ if Finding::names(&finding.failing, test) => {
                        return ruling(false, vec![seen], &format!("shows {test} failing"));
                    }
                    _ if Finding::names(&finding.passing, test) => {
                        return ruling(true, vec![seen], &format!("shows {test} passing"));
                    }
                    Outcome::Passed if alone && finding.passing.is_empty() => {
                        return ruling(true, vec![seen], "passed");
                    }
                    Outcome::Passed
                        if !passes
                            && nothing_skipped
                            && !finding.unseen
                            && (failed_before || finding.covers_repository) =>
                    {
                        return ruling(true, vec![seen], "passed");
                    }
                    Outcome::Failed if finding.failing.is_empty() => {
                        return doubt(seen, "failed without naming a test");
                    }
                    _ => {}
                }
            }
            return unverified(format!("no run on this tree names {test}"));
        }

        if let Some(&seen @ (_, finding)) = failed.first() {
            let counts =
                finding.counts.filter(|_| failed.len() == 1 && (finding.full || self.required.is_some()));
            let counted = counts.map(|counts| if *passes { counts.passed } else { counts.failed });
            let what = counts.map_or("failed".into(), |counts| {
                format!("had {} passing and {} failing", counts.passed, counts.failed)
            });
            return match count {
                Some(_) if *passes && *all => ruling(false, failed, "failed"),
                Some(count) if counted == Some(*count) && (!passes || self.admits_failures) => {
                    ruling(*passes, vec![seen], &what)
                }
                Some(_) if *passes && !self.admits_failures && counted != *count => {
                    ruling(false, failed, &what)
                }
                Some(_) => doubt(seen, &what),
                None if *subject == Subject::SomeTests && finding.full => {
                    doubt(seen, "failed, perhaps in other tests")
                }
                None if !passes && *all && counts.is_none_or(|counts| counts.passed > 0) => {
                    doubt(seen, &what)
                }
                None => ruling(false, failed, "failed"),
            };
        }
        if let Some(seen) = with(Outcome::Inconclusive).first() {
            return inconclusive(*seen);
        }
        let Some(newest) = passed.first().copied() else {
            return findings
                .last()
                .map_or_else(|| unverified("no run on this tree was observed"), |seen| inconclusive(*seen));
        };
        let covering = match self.covering(&passed, known) {
            Ok(covering) => covering,
            Err(gap) => return doubt(newest, &gap),
        };
        if let Some(warned) = covering.iter().find(|(_, finding)| {
            *clean
                && !finding.kinds.contains(&CheckKind::Test)
                && !finding.runner.is_empty()
                && finding.warned != Some(false)
        }) {
            return match warned.1.warned {
                Some(_) => ruling(false, vec![*warned], "printed warnings"),
                None => doubt(*warned, "passed, but its warnings could not all be seen"),
            };
        }
        let counted: Option<u64> = covering.iter().map(|(_, finding)| Some(finding.counts?.passed)).sum();
        match (count.filter(|_| *passes), counted) {
            (Some(_), None) => doubt(newest, "passed, but its tests could not be counted"),
            (Some(said), Some(counted)) if said != counted && *subject == Subject::SomeTests => {
                doubt(newest, &format!("counted {counted} tests"))
            }
            (Some(said), Some(counted)) if said != counted => {
                ruling(false, covering, &format!("counted {counted} passing, not {said}"))
            }
            _ => ruling(true, covering, "passed"),
        }
    }

    /// The passing runs that together cover the whole assertion, or what they leave out.
    fn covering<'a>(&self, passed: &[Seen<'a>], known: &[Seen<'a>]) -> Result<Vec<Seen<'a>>, String> {
        const PARTIAL: &str = "passed, but it checks only a part";
        let Assertion { subject, all, count, .. } = &self.assertion;
        if let Some(required) = &self.required {
            let find = |check: &Finding| passed.iter().copied().find(|(_, finding)| finding.covers(check));
            let found: Vec<Seen> = required.iter().map(find).collect::<Option<_>>().ok_or(PARTIAL)?;
            let is_general =
                matches!(subject, Subject::Kind(_) | Subject::Runner(_)) && (*all || count.is_none());
            let suffices = |(_, finding): &Seen| {
                finding.runner.is_empty()
                    || (self.has_subject(finding) && finding.full && (finding.covers_repository || !all))
            };
            if found.iter().any(|(_, finding)| finding.unseen) && is_general {
                return Err("passed, but no test was seen to run".into());
            }
            return if !is_general || found.iter().any(suffices) { Ok(found) } else { Err(PARTIAL.into()) };
        }
        let mut whole: Vec<Seen> =
            passed.iter().copied().filter(|(_, finding)| finding.full && finding.covers_repository).collect();
        if whole.is_empty() {
            return Err(PARTIAL.into());
        }
        whole.retain(|(_, finding)| !finding.unseen);
        if whole.is_empty() {
            return Err("passed, but no test was seen to run".into());
        }
        if let Some(script) = whole.iter().find(|(_, finding)| finding.ecosystem.is_empty()) {
            return Ok(vec![*script]);
        }
        if matches!(subject, Subject::Kind(CheckKind::Test) | Subject::SomeTests) {
            let in_files = whole.iter().flat_map(|(_, finding)| &finding.other_ecosystems);
            let in_runs = known
                .iter()
                .filter(|(_, finding)| finding.outcome != Outcome::Inconclusive)
                .map(|(_, finding)| &finding.ecosystem);
            let is_untested = |name: &&String| {
                !name.is_empty() && !whole.iter().any(|(_, finding)| finding.ecosystem == **name)
            };
            if let Some(untested) = in_files.chain(in_runs).find(is_untested) {
                return Err(format!("passed, but the {untested} tests did not run on this tree"));
            }
            let mut languages = BTreeSet::new();
            whole.retain(|(_, finding)| languages.insert(&finding.ecosystem));
        }
        Ok(whole)
    }
}
