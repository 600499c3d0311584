//! Whether the runs that passed add up to all that an assertion speaks of.

use std::collections::BTreeSet;

use super::findings::{Finding, Outcome};
use super::statements::{Assertion, Subject};
use super::weigh::{Question, Seen};
use crate::config::CheckKind;

impl Question {
    /// The passing runs that together cover the whole assertion, or what they leave out.
    pub(super) fn covering<'a>(
        &self,
        passed: &[Seen<'a>],
        known: &[Seen<'a>],
    ) -> Result<Vec<Seen<'a>>, String> {
        const PARTIAL: &str = "passed, but it checks only a part";
        let Assertion {
            subject,
            all,
            count,
            ..
        } = &self.assertion;
        if let Some(required) = &self.required {
            let find = |check: &Finding| {
                passed
                    .iter()
                    .copied()
                    .find(|(_, finding)| finding.stands_for(check))
            };
            let found: Vec<Seen> = required
                .iter()
                .map(find)
                .collect::<Option<_>>()
                .ok_or(PARTIAL)?;
            let is_filtered =
                |(_, finding): &Seen| finding.counts.is_some_and(|counts| counts.filtered > 0);
            let is_general = match subject {
                Subject::Kind(_) | Subject::Runner(_) => *all || count.is_none(),
                Subject::SomeTests => *all && count.is_none() && found.iter().all(is_filtered),
                _ => false,
            };
            let suffices = |(_, finding): &Seen| {
                finding.runner.is_empty()
                    || (self.has_subject(finding)
                        && finding.full
                        && (finding.covers_repository || !all))
            };
            if found.iter().any(|(_, finding)| finding.unseen) && is_general {
                return Err("passed, but no test was seen to run".into());
            }
            if *all
                && *subject == Subject::Kind(CheckKind::Test)
                && found
                    .iter()
                    .all(|(_, finding)| !finding.ecosystem.is_empty())
            {
                let others = found
                    .iter()
                    .flat_map(|(_, finding)| &finding.other_ecosystems);
                untested(others, &found, "tests")?;
                nested_runs(&found, &found)?;
            }
            return if !is_general || found.iter().any(suffices) {
                Ok(found)
            } else {
                Err(PARTIAL.into())
            };
        }
        let mut whole: Vec<Seen> = passed
            .iter()
            .copied()
            .filter(|(_, finding)| finding.full && finding.covers_repository)
            .collect();
        if whole.is_empty() {
            return Err(PARTIAL.into());
        }
        whole.retain(|(_, finding)| !finding.unseen);
        if whole.is_empty() {
            return Err("passed, but no test was seen to run".into());
        }
        if let Some(script) = whole
            .iter()
            .find(|(_, finding)| finding.ecosystem.is_empty())
        {
            return Ok(vec![*script]);
        }
        let is_of_tests = matches!(subject, Subject::Kind(CheckKind::Test) | Subject::SomeTests);
        if is_of_tests || matches!(subject, Subject::Kind(_)) {
            let in_files = whole
                .iter()
                .filter(|_| is_of_tests)
                .flat_map(|(_, finding)| &finding.other_ecosystems);
            let in_runs = known
                .iter()
                .filter(|(_, finding)| finding.outcome != Outcome::Inconclusive)
                .map(|(_, finding)| &finding.ecosystem);
            untested(
                in_files.chain(in_runs),
                &whole,
                if is_of_tests { "tests" } else { "check" },
            )?;
        }
        if is_of_tests {
            let mut languages = BTreeSet::new();
            whole.retain(|(_, finding)| languages.insert(&finding.ecosystem));
            whole.extend(nested_runs(&whole, passed)?);
        }
        Ok(whole)
    }
}

/// The runs in the nested projects that `whole` does not reach, or the first project that has none.
fn nested_runs<'a>(whole: &[Seen<'a>], passed: &[Seen<'a>]) -> Result<Vec<Seen<'a>>, String> {
    let projects = whole.iter().flat_map(|(_, outer)| {
        outer
            .other_projects
            .iter()
            .map(|folder| (folder, &outer.ecosystem))
    });
    let run_in =
        |(folder, ecosystem): (&String, &String)| {
            let is_there = |(_, run): &Seen| {
                run.full && !run.unseen && (&run.folder, &run.ecosystem) == (folder, ecosystem)
            };
            passed.iter().copied().find(is_there).ok_or_else(|| {
                format!("passed, but the tests in {folder}/ did not run on this tree")
            })
        };
    projects.map(run_in).collect()
}

/// Fails with the first of the languages that none of the runs is in.
fn untested<'a>(
    mut languages: impl Iterator<Item = &'a String>,
    runs: &[Seen],
    what: &str,
) -> Result<(), String> {
    let missing = languages
        .find(|name| !name.is_empty() && !runs.iter().any(|(_, run)| run.ecosystem == **name));
    missing.map_or(Ok(()), |name| {
        Err(format!(
            "passed, but the {name} {what} did not run on this tree"
        ))
    })
}
