//! How a runner reports on its own run, and reading such a report.

use std::collections::HashSet;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::text::one_line;

/// The most test names that are kept of one run.
const MAX_NAMES: usize = 400;

/// "3 passed", "1 fail" and the like, which is how most runners count.
static USUAL_COUNTS: Pattern = Pattern::new(
    r"(?<passed>\d+) (pass|flaky)|(?<failed>\d+) (fail|error|timed out)|(?<total>\d+) total|(?<skipped>\d+) (skip|ignored|pending|todo|xfailed|did not run)|(?<filtered>\d+) (filtered|deselected)",
);

/// What a runner prints. In a pattern, `^` and `$` match at every line, and `\n` joins two lines.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Output {
    /// The closing summary of a run, or of one part of it, unless `failed` matches too.
    pub passed: Pattern,
    pub failed: Pattern,
    /// It checked nothing or was interrupted, whatever else it says.
    pub void: Pattern,
    /// A part of the run begins, so a closing summary must follow.
    pub begins: Pattern,
    /// All the text that counts the tests of one run or part.
    pub tally: Pattern,
    /// Searched for in each tally, with the groups `passed`, `failed`, `skipped`, `filtered` and
    /// `total`. A group that holds no number counts as one. By default, "3 passed" and the like.
    pub counts: Pattern,
    /// Captures the name of a test that passed.
    pub test_passed: Pattern,
    /// Captures the name of a test that failed.
    pub test_failed: Pattern,
    /// Captures a file, package or class whose tests passed.
    pub group_passed: Pattern,
    pub warning: Pattern,
    /// Lines that a `grep` must let through, for their absence to mean anything.
    pub alarms: Vec<String>,
    /// How many of its last lines must be seen for the same reason.
    pub last_lines: usize,
    /// It sums up each part of a run, so the end of its output does not count all the tests.
    pub in_parts: bool,
    /// It prints nothing when all is well, and something whenever it is not.
    pub silent: bool,
    /// Its last lines count its warnings.
    pub totals_warnings: bool,
    /// It exits with 0 whatever it finds.
    pub always_succeeds: bool,
}

/// A regular expression that is compiled when first used. An empty one matches nothing.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Pattern {
    source: std::borrow::Cow<'static, str>,
    #[serde(skip)]
    regex: OnceLock<Regex>,
}

impl Pattern {
    pub(crate) const fn new(source: &'static str) -> Self {
        Self {
            source: std::borrow::Cow::Borrowed(source),
            regex: OnceLock::new(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.source.is_empty()
    }

    pub(crate) fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            // Unicode classes would take most of a hook's time to compile.
            let source = self.source.replace(r"\d", "[0-9]");
            RegexBuilder::new(&source.replace(r"\w", "[[:word:]]"))
                .multi_line(true)
                .build()
                .expect("a test compiles every pattern")
        })
    }

    pub(crate) fn is_in(&self, text: &str) -> bool {
        !self.is_empty() && self.regex().is_match(text)
    }

    /// The start of each line in which a match begins.
    pub(crate) fn lines(&self, text: &str) -> Vec<usize> {
        let mut starts = Vec::new();
        let mut from = 0;
        while !self.is_empty()
            && let Some(found) = self.regex().find_at(text, from)
        {
            starts.push(text[..found.start()].rfind('\n').map_or(0, |at| at + 1));
            match text[found.end()..].find('\n') {
                Some(length) => from = found.end() + length + 1,
                None => break,
            }
        }
        starts
    }

    fn names(&self, text: &str) -> Vec<String> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut seen = HashSet::new();
        self.regex()
            .captures_iter(text)
            .map(|groups| groups.iter().skip(1).flatten().next())
            .map(|name| one_line(name.map_or("", |name| name.as_str()), 200))
            .filter(|name| seen.insert(name.clone()))
            .take(MAX_NAMES)
            .collect()
    }
}

/// How many tests ended each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    pub filtered: u64,
}

/// What some output says, read as one runner's. A line is known by where it starts.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub closings: Vec<usize>,
    pub failures: Vec<usize>,
    pub void: bool,
    /// A part began and was not closed.
    pub unfinished: bool,
    pub warned: bool,
    /// One for each tally.
    pub tallies: Vec<Counts>,
    /// Of all the tallies together.
    pub sum: Option<Counts>,
    pub passing: Vec<String>,
    pub failing: Vec<String>,
    pub groups: Vec<String>,
}

impl Output {
    pub(crate) fn read(&self, text: &str) -> Report {
        let closings = self.passed.lines(text);
        let mut tallies = Vec::new();
        if !self.tally.is_empty() {
            tallies.extend(self.tally.regex().find_iter(text).map(|it| it.as_str()));
        }
        Report {
            failures: self.failed.lines(text),
            void: self.void.is_in(text),
            unfinished: self.begins.lines(text).last() > closings.last(),
            closings,
            warned: self.warning.is_in(text),
            sum: (!tallies.is_empty()).then(|| self.count(&tallies.join("\n"))),
            tallies: tallies.iter().map(|tally| self.count(tally)).collect(),
            passing: self.test_passed.names(text),
            failing: self.test_failed.names(text),
            groups: self.group_passed.names(text),
        }
    }

    fn count(&self, tally: &str) -> Counts {
        let pattern = if self.counts.is_empty() {
            &USUAL_COUNTS
        } else {
            &self.counts
        };
        let found: Vec<_> = pattern.regex().captures_iter(tally).collect();
        let sum = |group: &str| {
            found
                .iter()
                .filter_map(|groups| groups.name(group))
                .map(|number| u64::from(number.as_str().parse::<u32>().unwrap_or(1)))
                .reduce(|a, b| a + b)
        };
        let failed = sum("failed").unwrap_or(0);
        let skipped = sum("skipped").unwrap_or(0);
        let rest = sum("total").unwrap_or(0).saturating_sub(failed + skipped);
        Counts {
            passed: sum("passed").unwrap_or(rest),
            failed,
            skipped,
            filtered: sum("filtered").unwrap_or(0),
        }
    }
}
