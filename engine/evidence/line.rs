//! An observed shell line, and which of its steps its exit status belongs to.

use super::findings::Outcome;
use super::recognise::{Check, has, is_trivial};
use super::shell::Step;
use crate::config::CustomCheck;
use crate::git::Checkout;
use crate::object::RepoPath;
use crate::secrets::Recorded;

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

pub(super) struct Line<'a> {
    pub seen: &'a Observation<'a>,
    pub steps: &'a [Step],
    pub subjects: &'a [(&'a Step, Option<Check>)],
}

impl Line<'_> {
    pub(super) fn by_exit_code(&self) -> Result<Outcome, String> {
        match self.seen.exit_code {
            Some(0) => Ok(Outcome::Passed),
            Some(126 | 127) => Err("the command could not be run".into()),
            Some(124 | 129 | 130 | 137 | 141 | 143) => {
                Err("it was stopped before it finished".into())
            }
            Some(_) => Ok(Outcome::Failed),
            None => Err("its exit status was not observed".into()),
        }
    }

    /// Whether a non-zero exit status can only have been this step's.
    pub(super) fn owns_failure(&self, step: &Step) -> bool {
        let could_fail = |other: &&Step| !is_trivial(other) || has("source .", other.program());
        let only_prints_after = step.implied
            && step.filters.is_empty()
            && self
                .after(step)
                .all(|other| has("echo printf true", other.program()));
        (step.decides || only_prints_after)
            && !self
                .before(step)
                .filter(could_fail)
                .any(|other| other.implied)
    }

    pub(super) fn before(&self, step: &Step) -> impl Iterator<Item = &Step> {
        self.steps
            .iter()
            .take_while(move |other| !std::ptr::eq(*other, step))
    }

    pub(super) fn after(&self, step: &Step) -> impl Iterator<Item = &Step> {
        self.steps
            .iter()
            .skip_while(move |other| !std::ptr::eq(*other, step))
            .skip(1)
    }
}
