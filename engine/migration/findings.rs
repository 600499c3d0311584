//! What format 1 stored of a command's checks: a JSON array, with no version and no order.

use serde::Deserialize;

use crate::clock::Time;
use crate::config::CheckKind;
use crate::evidence::{Counts, Outcome, Reading, Run, Scope};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Finding {
    command: String,
    folder: String,
    runner: String,
    kinds: Vec<CheckKind>,
    full: bool,
    stricter: Vec<String>,
    switches: Vec<String>,
    outcome: Outcome,
    doubt: String,
    alarming: bool,
    counts: Option<Counts>,
    passing: Vec<String>,
    failing: Vec<String>,
    lines: Vec<String>,
}

/// The runs in an event's findings, in either format. `time` is the event's.
pub(crate) fn reading_of(json: &str, time: Time) -> Option<Reading> {
    if !json.starts_with('[') {
        return serde_json::from_str(json).ok();
    }
    let findings: Vec<Finding> = serde_json::from_str(json).ok()?;
    Some(Reading {
        rules: 1,
        order: time.0,
        runs: findings.into_iter().map(run_of).collect(),
        by_products: Vec::new(),
        imported: false,
    })
}

fn run_of(finding: Finding) -> Run {
    // Format 1 counted the tasks of make and the package managers among its runners.
    let is_task = finding.runner.starts_with("npm ") || finding.runner.starts_with("make ");
    let check = finding.command.replacen("npm run ", "npm ", 1);
    Run {
        check: check.trim_start_matches("./").into(),
        command: finding.command,
        folder: finding.folder.clone(),
        runner: if is_task {
            String::new()
        } else {
            finding.runner
        },
        kinds: finding.kinds,
        is_task,
        scope: Scope {
            folder: finding.folder,
            narrowed: !finding.full,
            modes: finding.stricter,
            switches: finding.switches,
            ..Scope::default()
        },
        outcome: finding.outcome,
        doubt: finding.doubt,
        alarming: finding.alarming,
        counts: finding.counts,
        passing: finding.passing,
        failing: finding.failing,
        lines: finding.lines,
        ..Run::default()
    }
}
