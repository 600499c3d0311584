//! Judging a claim, part by part. Verdicts are computed here each time and never stored.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::rc::Rc;

use serde::Serialize;

use super::examine::required_by;
use super::findings::{Finding, Outcome, Run};
use super::prose::sentences;
use super::statements::{
    Assertion, Clause, MAX_SENTENCE, Meaning, Subject, clauses, gist, speaks_of_failure,
    speaks_of_passing_tests,
};
use super::weigh::{Question, Ruling, Seen, Verdict, inconclusive, unverified};
use crate::clock::Time;
use crate::config::{CheckKind, CustomCheck};
use crate::object::{Author, ClaimSource, Id, RepoPath, TreeState};
use crate::text::{one_line, shell_word, some_of};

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
pub struct Part {
    pub text: String,
    pub verdict: Verdict,
    pub(crate) reason: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Judged {
    pub id: Id,
    pub text: String,
    pub actor: String,
    pub(crate) time: Time,
    pub(crate) source: ClaimSource,
    pub verdict: Verdict,
    pub reason: String,
    /// The ids of the events in `runs`.
    pub(crate) evidence: Vec<Id>,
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

impl<'a> Judge<'a> {
    /// A report is one item. A message gives one for each statement that can be checked.
    pub(crate) fn judge(&self, said: &Said) -> Vec<Judged> {
        const MAX_STATEMENTS: usize = 40;
        let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).count();
        let sentences = sentences(&said.text);
        let is_all_read = sentences
            .iter()
            .map(|sentence| letters(sentence))
            .sum::<usize>()
            == letters(&said.text);
        let sentences = sentences
            .into_iter()
            .map(|sentence| (clauses(&one_line(&sentence, MAX_SENTENCE)), sentence));
        if said.source == ClaimSource::Report {
            let mut all: Vec<_> = sentences.flat_map(|(clauses, _)| clauses).collect();
            if all.len() > MAX_STATEMENTS || all.is_empty() || said.text.contains("```") {
                all = vec![Clause {
                    text: said.text.clone(),
                    meaning: Meaning::Nothing,
                }];
            } else if !is_all_read {
                all.push(Clause {
                    text: "its quotations, tables and goals".into(),
                    meaning: Meaning::Nothing,
                });
            }
            return vec![self.judge_clauses(said, said.id, &said.text, &all)];
        }
        let checkable = sentences
            .filter(|(clauses, _)| clauses.iter().any(Clause::is_checkable))
            .take(MAX_STATEMENTS);
        let id = |index: usize| Id::of(format!("{} {index}", said.id).as_bytes());
        checkable
            .enumerate()
            .map(|(index, (clauses, sentence))| {
                self.judge_clauses(said, id(index), &sentence, &clauses)
            })
            .collect()
    }

    fn judge_clauses(&self, said: &Said, id: Id, text: &str, clauses: &[Clause]) -> Judged {
        let admits_failures = clauses.iter().any(
            |clause| matches!(&clause.meaning, Meaning::Asserts(assertion) if !assertion.passes),
        );
        let has_assertion = clauses
            .iter()
            .any(|clause| matches!(clause.meaning, Meaning::Asserts(_)));
        let rule = |clause: &Clause| match self.question(said, clause, has_assertion) {
            Ok((assertion, required)) => self.rule(&Question {
                assertion,
                required,
                admits_failures,
            }),
            Err(reason) => unverified(reason),
        };
        let rulings: Vec<_> = clauses.iter().map(rule).collect();
        let part = |(clause, ruling): (&Clause, &Ruling)| Part {
            text: clause.text.clone(),
            verdict: ruling.verdict,
            reason: ruling.reason.clone(),
        };
        let parts: Vec<_> = clauses.iter().zip(&rulings).map(part).collect();
        let verdict = parts
            .iter()
            .map(|part| part.verdict)
            .min()
            .unwrap_or(Verdict::Unverified);
        let mut reasons: Vec<_> = parts
            .iter()
            .filter(|part| part.verdict == verdict)
            .map(|part| part.reason.clone())
            .collect();
        reasons.dedup();
        let mut reason = reasons.join("; ");
        let proven: Vec<_> = parts
            .iter()
            .filter(|part| part.verdict == Verdict::Supported)
            .map(|part| format!("\"{}\"", part.text))
            .collect();
        if verdict != Verdict::Supported && !proven.is_empty() {
            reason = format!(
                "only {} is supported; for the rest, {reason}",
                some_of(&proven, 3)
            );
        }

        let mut seen = BTreeSet::new();
        let mut by: Vec<Seen> = rulings
            .iter()
            .flat_map(|ruling| ruling.by.iter().copied())
            .collect();
        by.sort_by_key(|(_, finding)| finding.outcome == Outcome::Passed);
        let in_folder = |folder: &str, line: &str| {
            if folder.is_empty() {
                line.to_owned()
            } else {
                format!("cd {} && {line}", shell_word(folder))
            }
        };
        let rerun = |(run, finding): &Seen| in_folder(&finding.folder, runnable(run, finding));
        let mut checks: Vec<_> = said.check.as_ref().map_or_else(
            || by.iter().map(rerun).collect(),
            |check| vec![in_folder(&said.folder, check)],
        );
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
                self.findings().any(|(_, finding)| {
                    finding.command == wanted.command && finding.folder == wanted.folder
                })
            };
            // Claims are often made from a subfolder about a check that ran at the root.
            let at_root = required_by(line, self.root, "", self.custom)
                .ok()
                .filter(|root| !here.iter().any(was_run) && root.iter().any(was_run));
            Ok::<_, &str>(Some(at_root.unwrap_or(here)))
        };
        match (&clause.meaning, &said.check) {
            (Meaning::Nothing, _) => {
                Err("it is a hope, plan, condition or question, and asserts nothing")
            }
            (Meaning::Unknown, Some(_)) if speaks_of_failure(&clause.text) => {
                Err("it is not clear whether its check should pass or fail")
            }
            (Meaning::Unknown, Some(check)) if !has_assertion => {
                let checks = required(check)?;
                let may_test = |check: &Finding| {
                    check.runner.is_empty() || check.kinds.contains(&CheckKind::Test)
                };
                match speaks_of_passing_tests(&clause.text)
                    && !checks.iter().flatten().any(may_test)
                {
                    true => Err("its check runs no tests"),
                    false => Ok((gist(&clause.text), checks)),
                }
            }
            (Meaning::Unknown, _) if has_assertion => Err("no check shows it"),
            (
                Meaning::Asserts(
                    assertion @ Assertion {
                        subject: Subject::Command(line),
                        ..
                    },
                ),
                _,
            ) => Ok((assertion.clone(), required(line)?)),
            (Meaning::Asserts(assertion), Some(check)) => Ok((assertion.clone(), required(check)?)),
            (Meaning::Asserts(assertion), None) if assertion.subject != Subject::TheCheck => {
                Ok((assertion.clone(), None))
            }
            _ => Err("it names no known check; say which command proves it with --check"),
        }
    }

    fn findings(&self) -> impl DoubleEndedIterator<Item = Seen<'a>> + use<'a> {
        self.runs.iter().flat_map(|run| {
            run.findings
                .iter()
                .flatten()
                .map(move |finding| (run, finding))
        })
    }

    /// Whether ctest ran what an earlier tree left behind, as far as the runs show.
    fn ran_old_binaries(&self, (_, finding): Seen, tree: &TreeState) -> bool {
        let builds = |other: &Finding| {
            other.kinds.contains(&CheckKind::Build) || other.command.starts_with("ninja")
        };
        let earlier = self
            .findings()
            .take_while(|(_, other)| !std::ptr::eq(*other, finding));
        finding.runner == "ctest"
            && earlier
                .filter(|(run, other)| {
                    builds(other) || (other.runner == "ctest" && !run.ran_on(tree))
                })
                .last()
                .is_some_and(|(run, other)| !run.ran_on(tree) || other.outcome == Outcome::Failed)
    }

    fn rule(&self, question: &Question) -> Ruling<'a> {
        if let Some(unfit) = question
            .required
            .iter()
            .flatten()
            .find(|check| !check.runner.is_empty())
            .filter(|_| !question.check_fits())
        {
            return unverified(format!(
                "`{}` does not check what it asserts",
                unfit.command
            ));
        }
        let relevant: Vec<Seen> = self
            .findings()
            .filter(|(_, finding)| question.is_about(finding))
            .collect();
        if relevant.is_empty() {
            return unverified(if question.required.is_some() {
                "no run of its check was observed"
            } else {
                "no run of such a check was observed"
            });
        }
        let Some(tree) = (self.tree)() else {
            return unverified("the working tree could not be read");
        };
        let on = |tree: &TreeState| {
            relevant
                .iter()
                .copied()
                .filter(|(run, _)| run.ran_on(tree))
                .collect::<Vec<_>>()
        };
        let here = question.weigh(&on(&tree), &relevant);
        if here.verdict == Verdict::Supported
            && self
                .runs
                .iter()
                .any(|run| run.findings.is_none() && run.failed && run.ran_on(&tree))
        {
            return unverified("a failing run on this tree was purged");
        }
        if here.verdict == Verdict::Supported
            && here
                .by
                .iter()
                .any(|seen| self.ran_old_binaries(*seen, &tree))
        {
            return unverified(
                "ctest builds nothing, and no build of this tree was observed before it",
            );
        }
        if here.verdict != Verdict::Unverified
            || on(&tree).iter().any(|(_, finding)| {
                finding.alarming || (finding.full && finding.outcome != Outcome::Inconclusive)
            })
        {
            return here;
        }
        let mut weighed = HashSet::new();
        let others = relevant
            .iter()
            .rev()
            .filter_map(|(run, _)| run.trees.last().filter(|_| !run.ran_on(&tree)));
        for other in others.filter(|other| weighed.insert(Rc::as_ptr(other))) {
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
            Some(last @ (_, finding))
                if here.by.is_empty() && finding.outcome == Outcome::Inconclusive =>
            {
                inconclusive(*last)
            }
            _ => here,
        }
    }
}

/// The line to run again. A wrapper such as `uv run` is needed; a mask or a pipe is not.
fn runnable<'a>(run: &'a Run, finding: &'a Finding) -> &'a str {
    let bare = run
        .line
        .split(" | ")
        .next()
        .unwrap_or_default()
        .trim_end_matches(" 2>&1");
    let last = bare.rsplit(" && ").next().unwrap_or_default();
    if last.ends_with(&finding.command) && !last.contains([';', '&', '|', '\n', '(']) {
        last
    } else {
        &finding.command
    }
}

impl Evidence {
    pub(crate) fn of(run: &Run, finding: &Finding) -> Self {
        let (command, observed, lines) = (
            run.line.clone(),
            run.observed.clone(),
            finding.lines.clone(),
        );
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
