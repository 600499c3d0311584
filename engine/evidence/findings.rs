//! What a run showed about one check, as it is stored with the event.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::recognise::{has, name_of};
use super::runners::DISPENSABLE_FLAGS;
use super::summaries::Counts;
use crate::clock::Time;
use crate::config::CheckKind;
use crate::object::{Id, TreeState};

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
    /// Folders within its own that hold tested projects which it does not reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_projects: Vec<String>,
    pub stricter: Vec<String>,
    /// The names of its variables and unknown flags, which may have turned on more tests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub switches: Vec<String>,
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

impl Finding {
    /// Whether this run checked all that `other` does, at least as strictly.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let is_test = |finding: &Self| finding.kinds.contains(&CheckKind::Test);
        let is_its_script = is_test(self)
            && is_test(other)
            && self.ecosystem == other.ecosystem
            && [self, other]
                .iter()
                .any(|finding| finding.runner == "npm test");
        let same_job = self.runner == other.runner || is_its_script;
        // Despite its name, `--all-targets` leaves out the doc tests.
        let skips_docs =
            |finding: &Self| is_test(finding) && finding.command.contains("--all-targets");
        let left_out_by_default = other.command.contains("--ignored")
            || other.command.contains("--no-default-features")
            || (skips_docs(self) && !skips_docs(other));
        self.folder == other.folder
            && (self.command == other.command
                || (self.full
                    && same_job
                    && !left_out_by_default
                    && other
                        .stricter
                        .iter()
                        .all(|flag| self.stricter.contains(flag))))
    }

    /// Whether this pass shows that what failed in a run which it covers has run again.
    pub(super) fn repeats(&self, failure: &Self) -> bool {
        let ran_fewer = self.counts.zip(failure.counts).is_some_and(|(now, then)| {
            now.passed < then.passed || (now.passed == then.passed && now.skipped > then.skipped)
        });
        !self.kinds.contains(&CheckKind::Test)
            || (!ran_fewer
                && failure
                    .switches
                    .iter()
                    .all(|switch| self.switches.contains(switch)))
    }

    /// Whether this run answers for the check that a claim names. A full run does not answer for a
    /// partial one, whose arguments may turn on more, as `--target` does, or name what does not exist.
    pub(super) fn stands_for(&self, check: &Self) -> bool {
        // `-count=100` or `-n 4` selects nothing, yet may be the point of the check.
        let is_dispensable = |word: &str| {
            let name = name_of(word);
            let is_option = word.starts_with('-') || word.parse::<u32>().is_ok();
            let is_compared = check.stricter.iter().any(|flag| flag.starts_with(name));
            check.full && (!is_option || is_compared || has(DISPENSABLE_FLAGS, name))
        };
        let has_its_words = check
            .command
            .split(' ')
            .all(|word| has(&self.command, word) || is_dispensable(word));
        self.covers(check)
            && (self.command == check.command || (self.runner == check.runner && has_its_words))
    }

    pub(super) fn names(list: &[String], test: &str) -> bool {
        let ends_with = |name: &String| {
            name.strip_suffix(test)
                .is_some_and(|front| front.is_empty() || front.ends_with([':', '.', ' ', '/']))
        };
        list.iter().any(|name| {
            ends_with(name)
                || name
                    .split_once('[')
                    .is_some_and(|(plain, _)| ends_with(&plain.to_owned()))
        })
    }

    /// Whether the command picks only some cases of this test.
    pub(super) fn picks_cases_of(&self, test: &str) -> bool {
        ["[", "/", " and "]
            .iter()
            .any(|joint| self.command.contains(&format!("{test}{joint}")))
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
