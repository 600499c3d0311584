//! Weighing one assertion against the findings on one tree.

use std::collections::BTreeSet;

use serde::Serialize;

use super::findings::{Finding, Outcome, Run};
use super::runners::CheckKind;
use super::statements::{Assertion, Subject};
use crate::text::one_line;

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

pub(super) type Seen<'a> = (&'a Run, &'a Finding);

pub(super) struct Ruling<'a> {
    pub verdict: Verdict,
    pub reason: String,
    pub by: Vec<Seen<'a>>,
}

pub(super) fn unverified<'a>(reason: impl Into<String>) -> Ruling<'a> {
    Ruling { verdict: Verdict::Unverified, reason: reason.into(), by: Vec::new() }
}

/// An assertion, and the checks that are to prove it if the claim names them.
pub(super) struct Question {
    pub assertion: Assertion,
    pub required: Option<Vec<Finding>>,
    /// The sentence admits failures too, so a count of passes is meant literally.
    pub admits_failures: bool,
}

fn said_of((run, finding): Seen, what: &str) -> String {
    let folder = if finding.folder.is_empty() { String::new() } else { format!(" in {}/", finding.folder) };
    format!("`{}`{folder} {what} (observed {})", one_line(&finding.command, 120), run.observed)
}

pub(super) fn inconclusive(seen: Seen) -> Ruling {
    Ruling {
        verdict: Verdict::Unverified,
        reason: format!("{}: {}", said_of(seen, "was inconclusive"), seen.1.doubt),
        by: vec![seen],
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
    pub(super) fn check_fits(&self) -> bool {
        self.required.iter().flatten().any(|check| check.runner.is_empty() || self.has_subject(check))
    }

    pub(super) fn is_about(&self, finding: &Finding) -> bool {
        match &self.required {
            None => self.has_subject(finding),
            Some(required) => {
                let speaks_against = finding.outcome != Outcome::Passed
                    && matches!(self.assertion.subject, Subject::Kind(_))
                    && self.has_subject(finding);
                let names_a_test = matches!(self.assertion.subject, Subject::Test(_));
                let bears_on = |check: &Finding| {
                    finding.stands_for(check)
                        || check.covers(finding)
                        || (names_a_test && finding.covers(check))
                };
                speaks_against || required.iter().any(bears_on)
            }
        }
    }

    /// The ruling by the findings on one tree. `known` are those on any.
    pub(super) fn weigh<'a>(&self, findings: &[Seen<'a>], known: &[Seen<'a>]) -> Ruling<'a> {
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
        let Assertion { subject, passes, clean, no_warnings, count, all } = &self.assertion;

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
            let is_of_tests = finding.kinds.contains(&CheckKind::Test)
                && !matches!(subject, Subject::Kind(CheckKind::Build | CheckKind::Compile));
            (*no_warnings || (*clean && !is_of_tests))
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
            let find =
                |check: &Finding| passed.iter().copied().find(|(_, finding)| finding.stands_for(check));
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
        let is_of_tests = matches!(subject, Subject::Kind(CheckKind::Test) | Subject::SomeTests);
        if is_of_tests || matches!(subject, Subject::Kind(_)) {
            let in_files =
                whole.iter().filter(|_| is_of_tests).flat_map(|(_, finding)| &finding.other_ecosystems);
            let in_runs = known
                .iter()
                .filter(|(_, finding)| finding.outcome != Outcome::Inconclusive)
                .map(|(_, finding)| &finding.ecosystem);
            let is_untested = |name: &&String| {
                !name.is_empty() && !whole.iter().any(|(_, finding)| finding.ecosystem == **name)
            };
            if let Some(untested) = in_files.chain(in_runs).find(is_untested) {
                let what = if is_of_tests { "tests" } else { "check" };
                return Err(format!("passed, but the {untested} {what} did not run on this tree"));
            }
        }
        if is_of_tests {
            let mut languages = BTreeSet::new();
            whole.retain(|(_, finding)| languages.insert(&finding.ecosystem));
        }
        Ok(whole)
    }
}
