//! Weighing one assertion against the findings on one tree.

use serde::Serialize;

use super::findings::{Finding, Outcome, Run};
use super::recognise::has;
use super::statements::{Assertion, Subject};
use crate::config::CheckKind;
use crate::text::one_line;

/// Ordered from worst to best: a claim is as good as its worst part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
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
    Ruling {
        verdict: Verdict::Unverified,
        reason: reason.into(),
        by: Vec::new(),
    }
}

/// An assertion, and the checks that are to prove it if the claim names them.
pub(super) struct Question {
    pub assertion: Assertion,
    pub required: Option<Vec<Finding>>,
    /// The sentence admits failures too, so a count of passes is meant literally.
    pub admits_failures: bool,
}

fn said_of((run, finding): Seen, what: &str) -> String {
    let folder = if finding.folder.is_empty() {
        String::new()
    } else {
        format!(" in {}/", finding.folder)
    };
    format!(
        "`{}`{folder} {what} (observed {})",
        one_line(&finding.command, 120),
        run.observed
    )
}

fn doubt<'a>(seen: Seen<'a>, what: &str) -> Ruling<'a> {
    Ruling {
        verdict: Verdict::Unverified,
        reason: said_of(seen, what),
        by: vec![seen],
    }
}

pub(super) fn inconclusive(seen: Seen) -> Ruling {
    Ruling {
        verdict: Verdict::Unverified,
        reason: format!("{}: {}", said_of(seen, "was inconclusive"), seen.1.doubt),
        by: vec![seen],
    }
}

impl Question {
    pub(super) fn has_subject(&self, finding: &Finding) -> bool {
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
        self.required
            .iter()
            .flatten()
            .any(|check| check.runner.is_empty() || self.has_subject(check))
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
        // Failures that a later pass covers, though it may not have run the tests that failed.
        let mut unsettled: Vec<Seen> = Vec::new();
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
            let overturned = standing.extract_if(.., |(_, earlier)| overturns(earlier));
            unsettled.extend(overturned.filter(|(_, earlier)| earlier.outcome == Outcome::Failed));
            unsettled.retain(|(_, failure)| !(overturns(failure) && finding.repeats(failure)));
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
        let (passed, mut failed) = (with(Outcome::Passed), with(Outcome::Failed));
        let ruling = |holds, by, what: &str| self.ruling(holds, by, what);
        let Assertion {
            subject,
            passes,
            clean,
            no_warnings,
            count,
            all,
        } = &self.assertion;
        if let Subject::Test(test) = subject {
            return self.weigh_test(test, findings, known);
        }
        if *subject == Subject::Kind(CheckKind::Build) {
            // A bundler builds what the type checker rejects.
            let builds = |finding: &Finding| finding.kinds.contains(&CheckKind::Build);
            let was_built = |failure: &Finding| {
                passed.iter().any(|(_, pass)| {
                    pass.full
                        && builds(pass)
                        && pass.folder == failure.folder
                        && pass.ecosystem == failure.ecosystem
                })
            };
            failed.retain(|(_, failure)| builds(failure) || !was_built(failure));
        }

        if let Some(&seen @ (_, finding)) = failed.first() {
            let counts = finding
                .counts
                .filter(|_| failed.len() == 1 && (finding.full || self.required.is_some()));
            let counted = counts.map(|counts| {
                if *passes {
                    counts.passed
                } else {
                    counts.failed
                }
            });
            let what = counts.map_or("failed".into(), |counts| {
                format!(
                    "had {} passing and {} failing",
                    counts.passed, counts.failed
                )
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
        if let Some(seen) = unsettled.last() {
            return doubt(
                *seen,
                "failed, and the pass after it may have left those tests out",
            );
        }
        let Some(newest) = passed.first().copied() else {
            return findings.last().map_or_else(
                || unverified("no run on this tree was observed"),
                |seen| inconclusive(*seen),
            );
        };
        let covering = match self.covering(&passed, known) {
            Ok(covering) => covering,
            Err(gap) => return doubt(newest, &gap),
        };
        if let Some(warned) = covering.iter().find(|(_, finding)| {
            let is_of_tests = finding.kinds.contains(&CheckKind::Test)
                && !matches!(
                    subject,
                    Subject::Kind(CheckKind::Build | CheckKind::Compile)
                );
            (*no_warnings || (*clean && !is_of_tests))
                && !finding.runner.is_empty()
                && finding.warned != Some(false)
        }) {
            return match warned.1.warned {
                Some(_) => ruling(false, vec![*warned], "printed warnings"),
                None => doubt(*warned, "passed, but its warnings could not all be seen"),
            };
        }
        // Most tools warn only of what they compile, and a second build compiles nothing.
        let warned_before = findings.iter().find(|(_, earlier)| {
            earlier.warned != Some(false)
                && earlier.outcome == Outcome::Passed
                && !has("rust go javascript", &earlier.ecosystem)
                && earlier.kinds.contains(&CheckKind::Build)
                && covering.iter().any(|(_, finding)| finding.covers(earlier))
        });
        if let Some(seen) = warned_before.filter(|_| *clean) {
            return doubt(
                *seen,
                "may have warned of files that the later build left alone",
            );
        }
        let counted: Option<u64> = covering
            .iter()
            .map(|(_, finding)| Some(finding.counts?.passed))
            .sum();
        match (count.filter(|_| *passes), counted) {
            (Some(_), None) => doubt(newest, "passed, but its tests could not be counted"),
            (Some(said), Some(counted)) if said != counted && *subject == Subject::SomeTests => {
                doubt(newest, &format!("counted {counted} tests"))
            }
            (Some(said), Some(counted)) if said != counted => ruling(
                false,
                covering,
                &format!("counted {counted} passing, not {said}"),
            ),
            _ => ruling(true, covering, "passed"),
        }
    }

    fn ruling<'a>(&self, holds: bool, by: Vec<Seen<'a>>, what: &str) -> Ruling<'a> {
        Ruling {
            verdict: if holds == self.assertion.passes {
                Verdict::Supported
            } else {
                Verdict::Contradicted
            },
            reason: by
                .iter()
                .take(3)
                .map(|seen| said_of(*seen, what))
                .collect::<Vec<_>>()
                .join(", "),
            by,
        }
    }

    /// The newest run that says anything of a named test decides.
    fn weigh_test<'a>(&self, test: &str, findings: &[Seen<'a>], known: &[Seen<'a>]) -> Ruling<'a> {
        for (at, seen @ (_, finding)) in findings.iter().copied().enumerate().rev() {
            let nothing_skipped =
                finding.full && finding.counts.is_none_or(|counts| counts.skipped == 0);
            let failed_before = known
                .iter()
                .any(|(_, other)| Finding::names(&other.failing, test) && finding.covers(other));
            match finding.outcome {
                Outcome::Inconclusive if Finding::names(&finding.failing, test) => {
                    return inconclusive(seen);
                }
                Outcome::Inconclusive => {}
                _ if Finding::names(&finding.failing, test) => {
                    return self.ruling(false, vec![seen], &format!("shows {test} failing"));
                }
                _ if Finding::names(&finding.passing, test) && !finding.picks_cases_of(test) => {
                    return match failing_namesake(test, &findings[..=at]) {
                        Some(other) => doubt(other, &format!("shows another {test} failing")),
                        None if self.assertion.no_warnings && finding.warned != Some(false) => {
                            doubt(
                                seen,
                                &format!("shows {test} passing, but not that it gave no warning"),
                            )
                        }
                        None => self.ruling(true, vec![seen], &format!("shows {test} passing")),
                    };
                }
                Outcome::Passed
                    if !self.assertion.passes
                        && nothing_skipped
                        && !finding.unseen
                        && (failed_before || finding.covers_repository) =>
                {
                    return self.ruling(true, vec![seen], "passed");
                }
                Outcome::Failed if finding.failing.is_empty() => {
                    return doubt(seen, "failed without naming a test");
                }
                _ => {}
            }
        }
        unverified(format!("no run on this tree names {test}"))
    }
}

/// A run in which a test of this name failed, if no later one shows that very test passing.
fn failing_namesake<'a>(test: &str, findings: &[Seen<'a>]) -> Option<Seen<'a>> {
    findings
        .iter()
        .copied()
        .enumerate()
        .find_map(|(at, seen @ (_, failure))| {
            let is_mended = |name: &[String]| {
                findings[at + 1..]
                    .iter()
                    .filter(|(_, later)| later.outcome != Outcome::Inconclusive)
                    .any(|(_, later)| {
                        (later.outcome == Outcome::Passed && later.covers(failure))
                            || Finding::names(&later.passing, &name[0])
                            || later
                                .passing
                                .iter()
                                .any(|passing| Finding::names(name, passing))
                    })
            };
            failure
                .failing
                .chunks(1)
                .any(|name| Finding::names(name, test) && !is_mended(name))
                .then_some(seen)
        })
}
