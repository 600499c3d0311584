//! What one command showed of one check, as it is stored with the event.

use serde::{Deserialize, Serialize};

use super::scope::Scope;
use crate::config::CheckKind;
use crate::evidence::runners::Counts;

/// What came of a check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Its own exit status or summary says so.
    Passed,
    /// Its own exit status or output says so.
    Failed,
    /// The result could not be shown to belong to the check.
    #[default]
    #[serde(other)]
    Inconclusive,
}

/// Which of the trees before and after its command a check ran on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RanOn {
    #[default]
    Both,
    Before,
    After,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Warnings {
    None,
    /// The runner reports none of its own, but the output may have held another tool's.
    Possible,
    /// The runner's own would not have been seen.
    #[default]
    Hidden,
    Seen,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Run {
    /// What was typed for it, without pipes or redirections. It can be run again in `folder`.
    pub command: String,
    pub folder: String,
    /// The check itself, as found within that command, in one spelling.
    pub check: String,
    /// The typed task that led to it, in the same spelling.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub task: String,
    /// Empty for a task, and for a command that is no known check.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub runner: String,
    /// Empty if it only counts for a claim that names its command.
    pub kinds: Vec<CheckKind>,
    /// It is a task of the project's, and so proves no more than its kinds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_task: bool,
    pub scope: Scope,
    /// The key of its declared inputs among those of a tree, if it has any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub inputs: String,
    pub ran_on: RanOn,
    pub outcome: Outcome,
    /// Why it is inconclusive.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub doubt: String,
    /// Inconclusive, yet it showed a failure, so an earlier pass is in doubt.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub alarming: bool,
    /// It passed, but nothing shows that any test ran.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unseen: bool,
    /// It failed for want of a module, which may be the machine's fault.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_module: bool,
    /// It ran what an earlier build left behind.
    #[serde(skip)]
    pub needs_build: bool,
    /// Present only if they cover the whole run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// Other numbers of passing tests that it showed, such as those of each test binary.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subtotals: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passing: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failing: Vec<String>,
    /// Files, packages and classes that it showed passing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    pub warnings: Warnings,
    /// The lines of its output that decide.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weakened: Option<Weakened>,
}

/// What earlier runs of a check had that this one lacks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Weakened {
    /// The most tests that ran before, if that was more.
    pub ran_before: Option<u64>,
    /// Tests that failed, and have not been seen to run since.
    pub lost: Vec<String>,
    /// More tests are skipped than before.
    pub skips_more: bool,
}

impl Run {
    pub(crate) fn runs_tests(&self) -> bool {
        self.kinds.contains(&CheckKind::Test)
    }

    pub(crate) fn is_conclusive(&self) -> bool {
        self.outcome != Outcome::Inconclusive
    }

    pub(crate) fn shows_failure(&self) -> bool {
        self.outcome == Outcome::Failed || self.alarming
    }

    /// Whether both are runs of one check.
    pub(crate) fn is_same_check(&self, other: &Self) -> bool {
        self.check == other.check
            && self.runner == other.runner
            && self.scope.folder == other.scope.folder
    }

    /// Whether this run checked all that `other` does, at least as strictly.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let same_job = self.runner == other.runner && !self.runner.is_empty();
        self.is_same_check(other) || (same_job && self.scope.covers(&other.scope))
    }

    pub(crate) fn doubted(&mut self, doubt: impl Into<String>) {
        self.outcome = Outcome::Inconclusive;
        self.doubt = doubt.into();
    }

    /// The texts that may come from the project's files, and so have not been redacted yet.
    pub(crate) fn quoted_definitions(&mut self) -> impl Iterator<Item = &mut String> {
        let scope = &mut self.scope;
        let lists = [
            &mut scope.names,
            &mut scope.focus,
            &mut scope.exclusions,
            &mut scope.modes,
            &mut scope.switches,
        ];
        lists.into_iter().flatten().chain([&mut self.check])
    }

    /// What a reader should know before trusting its pass.
    pub(crate) fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        let Some(weakened) = &self.weakened else {
            return caveats;
        };
        if !weakened.lost.is_empty() {
            let how = if weakened.skips_more {
                "may now be skipped"
            } else {
                "may have been deleted"
            };
            let tests = crate::text::some_of(&weakened.lost, 3);
            caveats.push(format!("{tests} failed earlier and {how}"));
        }
        if let Some((before, counts)) = weakened.ran_before.zip(self.counts) {
            caveats.push(format!(
                "{} of the tests ran, down from {before}",
                counts.passed
            ));
        }
        caveats
    }
}

/// Whether `name`, as a runner printed it, is the test that a claim calls `test`.
pub(crate) fn is_test_named(name: &str, test: &str) -> bool {
    let ends_with = |name: &str| {
        name.strip_suffix(test)
            .is_some_and(|front| front.is_empty() || front.ends_with([':', '.', ' ', '/']))
    };
    ends_with(name)
        || name
            .split_once('[')
            .is_some_and(|(plain, _)| ends_with(plain))
}
