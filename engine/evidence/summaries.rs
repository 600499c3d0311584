//! Reading what a runner says of its own run: whether it finished, the counts, and the tests' names.

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::text::one_line;

/// Patterns are matched line by line. An empty one matches nothing.
pub(super) struct Summary {
    pub name: &'static str,
    /// A word that its output always has. It saves trying every pattern on a script's output.
    marker: &'static str,
    /// The closing line of a run, or of one part of it, that went well.
    passed: &'static str,
    failed: &'static str,
    /// The run checked nothing, or was interrupted.
    void: &'static str,
    /// A part of the run begins. Its closing line must follow.
    begins: &'static str,
    /// Lines that hold counts, which are added up.
    counts: &'static str,
    /// These two capture a test's name.
    test_passed: &'static str,
    test_failed: &'static str,
    warning: &'static str,
    /// Lines that a filter must let through, for their absence to mean anything.
    pub alarms: &'static [&'static str],
    /// It closes each part of a run, so the end of its output does not count all the tests.
    pub in_parts: bool,
    /// It prints nothing when all is well, and something whenever it is not.
    pub silent: bool,
}

const NONE: Summary = Summary {
    name: "",
    marker: "",
    passed: "",
    failed: "",
    void: "",
    begins: "",
    counts: "",
    test_passed: "",
    test_failed: "",
    warning: "",
    alarms: &[],
    in_parts: false,
    silent: false,
};

/// What make, just and the package managers print when their script failed.
pub(super) const SCRIPT_FAILED: &str = r"^make(\[\d+\])?: (\*\*\* )?\[.*Error \d|^error: Recipe .* failed|^npm (ERR!|error) (code [1-9E]|Lifecycle|Test failed)|ELIFECYCLE|^error Command failed|^error: script .* exited|^\s*[1-9]\d* failing$";
/// What they print when there was no script to run.
pub(super) const SCRIPT_VOID: &str = r"(?i)missing script|no rule to make target|nothing to be done|^make.* is up to date|does not contain recipe|no justfile|no makefile|no tests? (yet|specified|found|configured)|command .{1,40} not found|: (command )?not found$|No module named (pytest|mypy|ruff)$|\[no test(s to run| files)\]|no tests ran|^\s*0 passing";
/// A failure in a tool that has no row here.
pub(super) const ANY_TROUBLE: &str = r"(?i-u)\b[1-9]\d* (\w+ )?(fail|error)|\b(error|fatal):|\bfailed[.!]?$|^traceback |: \*\*\* |(?-i:\bFAIL)";
/// Cargo gave up before it compiled anything.
pub(super) const CARGO_REFUSED: &str = r"^error: (no such command|unexpected argument|package ID|could not find|failed to|.* is not installed|.* does not (have|contain))";
/// A warning from a tool that has no row here, such as a C compiler under make.
pub(super) const ANY_WARNING: &str = r#"(?i-u)warning(:|\]|")|\bwarn\b|\b[1-9]\d* warning"#;

pub(super) static SUMMARIES: &[Summary] = &[
    Summary {
        name: "libtest",
        marker: "test",
        passed: r"^test result: ok\. ",
        failed: r"^test result: FAILED|^error: (test failed|doctest failed|could not compile|\d+ targets? failed)|^error\[E\d+\]",
        begins: r"^running \d+ tests?$",
        counts: r"^test result: ",
        test_passed: r"^test (\S+) (?:- should panic )?\.\.\. ok$",
        test_failed: r"^test (\S+) (?:- should panic )?\.\.\. FAILED$|^---- (\S+) stdout ----$",
        warning: r"^warning: ",
        alarms: &[
            "test result: FAILED. 1 passed; 1 failed; 0 ignored",
            "error: test failed, to rerun pass `--lib`",
        ],
        in_parts: true,
        ..NONE
    },
    Summary {
        name: "nextest",
        marker: "Summary [",
        passed: r"^\s*Summary \[.*\] \d+ tests? run: ",
        failed: r"^\s*Summary \[.*[1-9]\d* (failed|timed out)|^error: (test run failed|could not compile)",
        counts: r"^\s*Summary \[",
        test_passed: r"^\s*PASS \[.* (\S+)$",
        test_failed: r"^\s*FAIL \[.* (\S+)$",
        ..NONE
    },
    Summary {
        name: "cargo",
        marker: "",
        passed: r"^\s*Finished .*target\(s\) in ",
        failed: r"^error(\[E\d+\])?: could not compile|^error\[E\d+\]|^error: (failed to (parse|run custom)|linking with)",
        warning: r"^warning: ",
        ..NONE
    },
    Summary {
        name: "rustfmt",
        marker: "Diff in ",
        failed: r"^Diff in ",
        silent: true,
        ..NONE
    },
    Summary {
        name: "pytest",
        marker: " in ",
        passed: r"^=* ?\d+ (passed|skipped|deselected|xfailed)(, \d+ \w+)* in [\d.]+s",
        failed: r"^=* ?(\d+ \w+, )*\d+ (failed|errors?)(, \d+ \w+)* in [\d.]+s|^(FAILED|ERROR) \S+\.py|^FAIL Required test coverage",
        void: r"^=* ?no tests ran in |! KeyboardInterrupt !|! _pytest.outcomes.Exit",
        counts: r"^=* ?\d+ \w+(, \d+ \w+)* in [\d.]+s",
        test_passed: r"^(\S+::\S+) PASSED|^PASSED (\S+::\S+)",
        test_failed: r"^(?:FAILED|ERROR) (\S+::\S+)|^(\S+::\S+) FAILED",
        warning: r"^=* ?(\d+ \w+, )*\d+ warnings?(, \d+ \w+)* in [\d.]+s",
        ..NONE
    },
    Summary {
        name: "unittest",
        marker: "Ran ",
        passed: r"^OK( \(.*\))?$",
        failed: r"^FAILED \(\w",
        counts: r"^Ran \d+ tests? in [\d.]+s|^(OK|FAILED) \(",
        test_passed: r"^(\w+) \(.*\) \.\.\. ok$",
        test_failed: r"^(?:FAIL|ERROR): (\w+) \(",
        ..NONE
    },
    Summary {
        name: "ruff",
        marker: "",
        passed: r"^All checks passed!$|^\d+ files? (already formatted|would be left unchanged\.)$",
        failed: r"^Found \d+ errors?\.$|^\d+ files? would be reformatted",
        void: r"^warning: No Python files found",
        ..NONE
    },
    Summary {
        name: "mypy",
        marker: "",
        passed: r"^Success: no issues found in ",
        failed: r"^Found \d+ errors? in |^\S+:\d+: error: ",
        ..NONE
    },
    Summary {
        name: "go test",
        marker: "\t",
        passed: r"^ok  \t\S+\t[^\[]*$",
        failed: r"^FAIL($|\t)|^--- FAIL: ",
        test_passed: r"^\s*--- PASS: (\S+)",
        test_failed: r"^\s*--- FAIL: (\S+)",
        alarms: &["FAIL\texample.com/app\t0.004s"],
        in_parts: true,
        ..NONE
    },
    Summary {
        name: "go",
        marker: ".go:",
        failed: r"^(vet: )?\S+\.go:\d+:\d+: ",
        silent: true,
        ..NONE
    },
    Summary {
        name: "gofmt",
        marker: "gofmt",
        failed: r"\.go$",
        silent: true,
        ..NONE
    },
    Summary {
        name: "jest",
        marker: "Tests:",
        passed: r"^Tests: +.*\d+ total$",
        failed: r"^(Test Suites|Tests|Snapshots): +\d+ failed|^FAIL \S+\.[mc]?[jt]sx?|^Jest: .*threshold",
        void: r"^No tests found",
        counts: r"^Tests: ",
        test_passed: r"^\s+[✓√] (.+?)(?: \(\d+ m?s\))?$",
        test_failed: r"^\s+[✕×] (.+?)(?: \(\d+ m?s\))?$|^  ● (.+ › .+|\w+)$",
        alarms: &["Test Suites: 1 failed, 1 total"],
        ..NONE
    },
    Summary {
        name: "vitest",
        marker: "Test Files",
        passed: r"^\s+Tests  \d+ .*\(\d+\)$",
        failed: r"^\s*(Test Files|Tests)  \d+ failed|^\s+Errors  \d+ error|^ FAIL  \S",
        void: r"^No test files found",
        counts: r"^\s+Tests  \d",
        test_passed: r"^ {3}✓ (.+?)(?: \d+ms)?$|^ ✓ \S+ > (.+?)(?: \d+ms)?$",
        test_failed: r"^ {3}× (.+?)(?: \d+ms)?$|^ FAIL  \S+ > (.+)$",
        alarms: &[" Test Files  1 failed (1)"],
        ..NONE
    },
    Summary {
        name: "node",
        marker: "duration_ms",
        passed: r"^(#|ℹ) fail 0$",
        failed: r"^(#|ℹ) (fail|cancelled) [1-9]|^✖ failing tests:",
        counts: r"^(#|ℹ) (pass|fail|skipped) \d+$",
        test_passed: r"^\s*ok \d+ - ([^#]+)$|^\s*✔ (.+) \([\d.]+ms\)$",
        test_failed: r"^\s*not ok \d+ - ([^#]+)$|^\s*✖ (.+) \([\d.]+ms\)$",
        alarms: &["# cancelled 1"],
        ..NONE
    },
    Summary {
        name: "bun",
        marker: " across ",
        passed: r"^ 0 fail$",
        failed: r"^ [1-9]\d* (fail|errors?)$",
        void: r"^No tests found",
        counts: r"^ \d+ (pass|fail|skip|filtered out)$",
        test_passed: r"^\(pass\) (.+?)(?: \[.*\])?$",
        test_failed: r"^\(fail\) (.+?)(?: \[.*\])?$",
        ..NONE
    },
    Summary {
        name: "tsc",
        marker: "error TS",
        failed: r"error TS\d+: |^Found [1-9]\d* errors?",
        silent: true,
        ..NONE
    },
    Summary {
        name: "eslint",
        marker: "problem",
        failed: r"^✖ \d+ problems? \([1-9]|^ESLint found too many warnings",
        warning: r"^✖ \d+ problems? \(0 errors",
        silent: true,
        ..NONE
    },
    Summary {
        name: "prettier",
        marker: "Prettier",
        passed: r"^All matched files use Prettier",
        failed: r"^\[warn\] Code style issues",
        ..NONE
    },
    Summary {
        name: "maven",
        marker: "Tests run:",
        passed: r"^\[INFO\] BUILD SUCCESS$",
        failed: r"^\[INFO\] BUILD FAILURE$|^\[ERROR\] (Tests run: |Failed to execute goal|COMPILATION ERROR)",
        counts: r"^(\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$",
        test_failed: r"^\[ERROR\] +\w+\.(\w+):\d+",
        warning: r"^\[WARNING\] ",
        in_parts: true,
        ..NONE
    },
    Summary {
        name: "gradle",
        marker: "BUILD ",
        passed: r"^BUILD SUCCESSFUL in ",
        failed: r"^BUILD FAILED in |^\d+ tests? completed, \d+ failed",
        void: r"^> Task :test (NO-SOURCE|SKIPPED)",
        test_failed: r"^\S+ > (\w+)\S* FAILED$",
        ..NONE
    },
    Summary {
        name: "dotnet test",
        marker: "Total:",
        passed: r"^Passed! +- Failed: +0,|^Test summary: total: \d+, failed: 0,",
        failed: r"^Failed! +- Failed: |^Test summary: .*failed: [1-9]|^Build FAILED|: error \w+\d+: |^Test Run Aborted",
        counts: r"^(Passed|Failed)! +- |^Test summary: ",
        test_failed: r"^  Failed (\S+) \[",
        alarms: &["Failed!  - Failed: 1"],
        in_parts: true,
        ..NONE
    },
    Summary {
        name: "dotnet",
        marker: "Error(s)",
        passed: r"^Build succeeded|^ +0 Error\(s\)$",
        failed: r"^Build (FAILED|failed)|^ +[1-9]\d* Error\(s\)$",
        warning: r"^ +[1-9]\d* Warning\(s\)$|: warning \w+\d+: ",
        ..NONE
    },
    Summary {
        name: "rspec",
        marker: " example",
        passed: r"^\d+ examples?, 0 failures(, \d+ pending)?$",
        failed: r"^\d+ examples?, ([1-9]\d* failures?|.*errors? occurred)|^rspec \./\S+ # ",
        counts: r"^\d+ examples?, \d+ failures?",
        test_failed: r"^rspec \S+ # (.+)$",
        ..NONE
    },
    Summary {
        name: "ctest",
        marker: "tests failed out of",
        passed: r"^100% tests passed",
        failed: r"^\d+% tests passed, [1-9]|^The following tests FAILED",
        void: r"^No tests were found",
        counts: r"^\d+% tests passed|^\s+\d+ - \S+ \((Skipped|Disabled)\)$",
        test_passed: r"Test +#\d+: (\S+) \.+ +Passed",
        test_failed: r"^\s+\d+ - (\S+) \((?:Failed|SEGFAULT|Timeout|Subprocess aborted)\)",
        ..NONE
    },
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    pub filtered: u64,
}

#[derive(Debug, Default)]
pub(super) struct Reading {
    /// Closing lines of runs that went well.
    pub passes: usize,
    pub failed: bool,
    pub void: bool,
    pub unfinished: bool,
    pub warned: bool,
    pub counts: Option<Counts>,
    pub passing: Vec<String>,
    pub failing: Vec<String>,
    /// The lines that decide it.
    pub failure_lines: Vec<String>,
    pub closing_line: Option<String>,
    /// The number of that line.
    pub closed_at: usize,
}

fn pattern(source: &str) -> Option<Regex> {
    (!source.is_empty()).then(|| Regex::new(source).expect("the tables' patterns are tested"))
}

/// The lines of `output` that match, with their numbers.
pub(super) fn matching<'a>(source: &str, output: &'a str) -> Vec<(usize, &'a str)> {
    let Some(regex) = pattern(source) else {
        return Vec::new();
    };
    output
        .lines()
        .map(str::trim_end)
        .enumerate()
        .filter(|(_, line)| regex.is_match(line))
        .collect()
}

impl Summary {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        SUMMARIES.iter().find(|summary| summary.name == name)
    }

    pub(super) fn may_be_in(&self, output: &str) -> bool {
        output.contains(self.marker)
    }

    pub(super) fn is_for_tests(&self) -> bool {
        !self.test_failed.is_empty()
    }

    pub(super) fn read(&self, output: &str) -> Reading {
        const NAMES: usize = 400;
        let names = |source: &str| {
            let Some(regex) = pattern(source) else {
                return Vec::new();
            };
            let name = |line: &str| {
                Some(one_line(
                    regex
                        .captures(line.trim_end())?
                        .iter()
                        .skip(1)
                        .flatten()
                        .next()?
                        .as_str(),
                    200,
                ))
            };
            let mut seen = std::collections::HashSet::new();
            output
                .lines()
                .filter_map(name)
                .filter(|name| seen.insert(name.clone()))
                .take(NAMES)
                .collect()
        };
        let (passed, failed, count_lines) = (
            matching(self.passed, output),
            matching(self.failed, output),
            matching(self.counts, output),
        );
        let mut reading = Reading {
            passes: passed.len(),
            failed: !failed.is_empty(),
            void: !matching(self.void, output).is_empty(),
            unfinished: matching(self.begins, output)
                .last()
                .is_some_and(|begun| passed.last().is_none_or(|closed| closed.0 < begun.0)),
            warned: !matching(self.warning, output).is_empty(),
            counts: (!count_lines.is_empty())
                .then(|| count(count_lines.iter().map(|(_, line)| *line))),
            passing: names(self.test_passed),
            failing: names(self.test_failed),
            failure_lines: failed
                .iter()
                .map(|(_, line)| one_line(line.trim_matches(['=', ' ']), 200))
                .take(3)
                .collect(),
            closed_at: passed.last().map_or(0, |(at, _)| *at),
            closing_line: passed
                .last()
                .map(|(_, line)| one_line(line.trim_matches(['=', ' ']), 200)),
        };
        // Go prints no counts, but names every test when it is verbose.
        if self.name == "go test" && output.contains("=== RUN") {
            let tests = |verdict: &str| {
                output
                    .lines()
                    .filter(|line| line.starts_with(verdict))
                    .count() as u64
            };
            reading.counts = Some(Counts {
                passed: tests("--- PASS"),
                failed: tests("--- FAIL"),
                skipped: tests("--- SKIP"),
                filtered: 0,
            });
        }
        reading
    }
}

/// Adds up "3 passed", "Failures: 1" and "# pass 3", whichever way round the runner puts them.
fn count<'a>(lines: impl Iterator<Item = &'a str>) -> Counts {
    let (mut counts, mut passed, mut total) = (Counts::default(), None, 0u64);
    for line in lines {
        let line = line
            .to_lowercase()
            .replace("tests failed", "failed")
            .replace("out of", "of")
            .replace("tests run", "run");
        if line.ends_with("(skipped)") || line.ends_with("(disabled)") {
            counts.skipped += 1;
            continue;
        }
        let words: Vec<_> = line
            .split(|c: char| !c.is_alphanumeric() && c != '%' && c != '.')
            .filter(|word| !word.is_empty())
            .collect();
        let label_first = line.starts_with(['#', 'ℹ'])
            || line.contains("=") && line.contains('(') && !line.contains(" in ")
            || line.contains("skipped:");
        for (at, number) in words
            .iter()
            .enumerate()
            .filter_map(|(at, word)| Some((at, word.parse::<u32>().ok()?)))
        {
            let (before, after) = (
                at.checked_sub(1).map(|at| words[at]),
                words.get(at + 1).copied(),
            );
            let expected = label_first && at >= 2 && words[at - 2] == "expected";
            let slot = match if label_first || matches!(before, Some("ran" | "of")) {
                before
            } else {
                after
            } {
                _ if expected => &mut counts.skipped,
                Some("passed" | "pass" | "succeeded") => passed.get_or_insert(0),
                Some("failed" | "fail" | "failure" | "failures" | "error" | "errors") => {
                    &mut counts.failed
                }
                Some("skipped" | "skip" | "ignored" | "pending" | "xfailed") => &mut counts.skipped,
                Some("filtered" | "deselected") => &mut counts.filtered,
                Some("total" | "ran" | "run" | "of" | "example" | "examples") => &mut total,
                _ => continue,
            };
            *slot += u64::from(number);
        }
    }
    counts.passed = passed.unwrap_or(total.saturating_sub(counts.failed + counts.skipped));
    counts
}
