//! Sharing one command's output out among its steps.

use std::collections::HashMap;

use super::arguments::Arguments;
use super::by_task::{TASK_CLOSINGS, TASK_FAILED};
use super::commands::quotes;
use super::filters::Sight;
use super::plan::{Plan, Role, Step};
use super::status::{Fate, Sign, Status};
use super::tasks::announces_failure;
use crate::evidence::runners::{self, Counts, Report, Runner};
use crate::text::one_line;

/// The output of a command line.
pub(super) struct Printed {
    pub text: String,
    line_count: usize,
    /// A part is missing from its middle.
    has_gap: bool,
    lost_end: bool,
    /// One for each runner in the plan.
    reports: Vec<(&'static Runner, Report)>,
    /// The steps that are runners, each with the index of its report.
    checks: Vec<(usize, usize)>,
    /// The calls of turbo and its like that printed their closing line.
    closed_tasks: Vec<usize>,
    /// For two reports, whether they share a closing line, and whether they share a failure.
    overlaps: HashMap<(usize, usize), (bool, bool)>,
    /// Some step prints text that could pass for a summary.
    pub may_be_forged: bool,
}

/// One runner's part of the output.
pub(super) struct Share<'a> {
    pub report: &'a Report,
    pub sight: Sight,
    /// The steps that close with the same words, itself included, and its place among them.
    pub same_closing: usize,
    rank: usize,
    /// The other steps that could have printed every line of failure that it could.
    sharers: Vec<usize>,
}

/// Whose the lines of failure in the output are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Blame {
    None,
    Own,
    Unclear,
}

impl Printed {
    /// Adds to the plan the runners that only their summaries show.
    pub(super) fn new(plan: &mut Plan, text: &str, has_gap: bool, lost_end: bool) -> Self {
        let closed_tasks = closed_tasks(plan, text);
        let text = without_prefixes(plan, text);
        infer_runners(plan, &text);
        let mut reports: Vec<(&Runner, Report)> = Vec::new();
        let mut checks = Vec::new();
        for (at, step) in plan.steps.iter().enumerate() {
            let Some(runner) = step.runner() else {
                continue;
            };
            let known = reports.iter().position(|(it, _)| std::ptr::eq(*it, runner));
            checks.push((at, known.unwrap_or(reports.len())));
            if known.is_none() {
                reports.push((runner, runner.output.read(&text)));
            }
        }
        let mut overlaps = HashMap::new();
        for (a, (_, own)) in reports.iter().enumerate() {
            for (b, (_, other)) in reports.iter().enumerate() {
                let is_in = |lines: &[usize], line| lines.binary_search(line).is_ok();
                let closes_alike =
                    a == b || own.closings.iter().any(|it| is_in(&other.closings, it));
                let fails_alike = own.failures.iter().all(|it| is_in(&other.failures, it));
                overlaps.insert((a, b), (closes_alike, fails_alike));
            }
        }
        let imitates = |step: &Step| {
            let said = echoed(step).unwrap_or_default();
            let mut outputs = reports.iter().map(|(runner, _)| &runner.output);
            !said.is_empty() && outputs.any(|it| it.passed.is_in(&said) || it.failed.is_in(&said))
        };
        // What a task prints is the project's own word, as its definition is.
        let mut typed = plan.steps.iter().filter(|step| step.parent.is_none());
        let may_be_forged = typed.any(|step| quotes(step) || imitates(step));
        Self {
            line_count: text.lines().count(),
            text,
            has_gap,
            lost_end,
            reports,
            checks,
            closed_tasks,
            overlaps,
            may_be_forged,
        }
    }

    pub(super) fn sight(&self, step: &Step) -> Sight {
        let mut sight = Sight::through(&step.around.filters, self.line_count);
        sight.lost_start |= self.has_gap;
        sight.lost_end |= self.lost_end || step.around.stdout_hidden;
        sight
    }

    pub(super) fn line_count(&self) -> usize {
        self.line_count
    }

    /// The line that starts at an offset, fit to be shown.
    pub(super) fn line_at(&self, start: usize) -> String {
        let line = self.text[start..].lines().next().unwrap_or_default();
        one_line(line.trim_matches(['=', ' ']), 200)
    }

    /// Each step's share, if it is a runner.
    pub(super) fn shares(&self, plan: &Plan) -> Vec<Option<Share<'_>>> {
        let mut shares: Vec<_> = plan.steps.iter().map(|_| None).collect();
        for (at, index) in &self.checks {
            let mut share = Share {
                report: &self.reports[*index].1,
                sight: self.sight(&plan.steps[*at]),
                same_closing: 1,
                rank: 0,
                sharers: Vec::new(),
            };
            let overlaps: Vec<_> = (0..self.reports.len())
                .map(|other| self.overlaps[&(*index, other)])
                .collect();
            for (other, other_index) in self.checks.iter().filter(|(other, _)| other != at) {
                let around = &plan.steps[*other].around;
                let (closes_alike, fails_alike) = overlaps[*other_index];
                if closes_alike && !(around.stdout_hidden && around.stderr_hidden) {
                    share.same_closing += 1;
                    share.rank += usize::from(other < at);
                }
                if fails_alike && !share.report.failures.is_empty() {
                    share.sharers.push(*other);
                }
            }
            shares[*at] = Some(share);
        }
        shares
    }

    /// What the output shows of each step's fate.
    pub(super) fn signs(&self, plan: &Plan, shares: &[Option<Share>]) -> Vec<Sign> {
        let mut signs = vec![Sign::default(); plan.steps.len()];
        if self.may_be_forged {
            return signs;
        }
        for (at, step) in plan.steps.iter().enumerate() {
            if let Some((share, runner)) = shares[at].as_ref().zip(step.runner()) {
                signs[at] = share.sign(runner);
            }
            // An inferred runner has no place in the flow, so the step that ran it speaks for it.
            if let Some(parent) = step.parent.filter(|_| step.is_inferred) {
                signs[parent].ran |= signs[at].ran;
                signs[parent].failed |= signs[at].failed;
            }
        }
        self.note_quiet_ends(plan, &mut signs);
        self.note_echoes(plan, &mut signs);
        signs
    }

    /// make and its like say so when a task fails. So one that got as far as a summary, and whose last
    /// lines were seen, has succeeded unless they say otherwise.
    fn note_quiet_ends(&self, plan: &Plan, signs: &mut [Sign]) {
        let checks = self.checks.iter().map(|(at, _)| *at);
        let mut ended: Vec<_> = checks
            .filter(|at| signs[*at].ran)
            .chain(self.closed_tasks.iter().copied())
            .filter_map(|at| plan.tasks_above(at).last())
            .filter(|typed| announces_failure(&plan.steps[*typed]))
            .chain(self.closed_tasks.iter().copied())
            .collect();
        ended.dedup();
        if ended.is_empty()
            || self.reports.iter().any(|(_, it)| !it.failures.is_empty())
            || TASK_FAILED.is_in(&self.text)
        {
            return;
        }
        for at in ended {
            let step = &plan.steps[at];
            let around = &step.around;
            let sight = self.sight(step);
            let is_seen = !(sight.lost_end || sight.is_grepped() || around.stderr_hidden);
            signs[at].succeeded = is_seen && !around.has_timeout && !around.masked;
        }
    }

    /// `check && echo OK` and `check; echo "exit: $?"` show how the check exited.
    fn note_echoes(&self, plan: &Plan, signs: &mut [Sign]) {
        const MAX_TEXTS: usize = 32;
        let mut echoes: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, step) in plan.steps.iter().enumerate() {
            if let Some(text) = echoed(step).filter(|text| !text.trim().is_empty())
                && (echoes.len() < MAX_TEXTS || echoes.contains_key(text.trim()))
            {
                echoes.entry(text.trim().into()).or_default().push(at);
            }
        }
        for (text, steps) in echoes {
            let (front, back) = text.split_once("$?").unwrap_or((&text, ""));
            let mut found = Vec::new();
            for line in self.text.lines() {
                match line
                    .trim()
                    .strip_prefix(front)
                    .and_then(|it| it.strip_suffix(back))
                {
                    Some("") if front == text => found.push(Status::Unknown),
                    Some(code) if front != text => {
                        found.extend(code.parse().ok().map(|code| Status::of(Some(code))));
                    }
                    _ => {}
                }
            }
            // With more lines or fewer, which echo printed which is not known.
            if found.len() == steps.len() {
                for (at, echoed) in steps.into_iter().zip(found) {
                    signs[at].ran = true;
                    signs[at].echoed = echoed;
                }
            }
        }
    }
}

impl Share<'_> {
    /// Whether every step that closes in its words did so.
    pub(super) fn is_closed(&self) -> bool {
        self.report.closings.len() >= self.same_closing
    }

    pub(super) fn is_first(&self) -> bool {
        self.rank == 0
    }

    /// Its own counts, if the output has them all.
    pub(super) fn counts(&self, runner: &Runner) -> Option<Counts> {
        let tallies = &self.report.tallies;
        match self.same_closing {
            1 if runner.output.in_parts => self.report.sum.filter(|_| self.sight.is_whole()),
            1 => tallies.last().copied().filter(|_| !self.sight.lost_end),
            same_closing if same_closing == tallies.len() && !runner.output.in_parts => {
                Some(tallies[self.rank])
            }
            _ => None,
        }
    }

    fn sign(&self, runner: &Runner) -> Sign {
        let report = self.report;
        let has_failure = !report.failures.is_empty();
        if has_failure && self.sharers.is_empty() {
            return Sign {
                ran: true,
                failed: true,
                ..Sign::default()
            };
        }
        let endings = match runner.output.in_parts {
            true => report.closings.len().min(1),
            false => report.closings.len().max(report.tallies.len()),
        };
        let is_in_order = self.sight.is_whole() && !runner.output.in_parts;
        let tallied = report.tallies.get(self.rank).filter(|_| is_in_order);
        let never_closed = self.sight.is_whole()
            && !runner.output.silent
            && self.rank == endings
            && (is_in_order || self.same_closing == 1);
        Sign {
            ran: self.rank < endings,
            failed: has_failure && (never_closed || tallied.is_some_and(|it| it.failed > 0)),
            ..Sign::default()
        }
    }

    pub(super) fn blame(&self, at: usize, signs: &[Sign], fates: &[Fate]) -> Blame {
        if self.report.failures.is_empty() {
            return Blame::None;
        }
        let could_fail = |at: &&usize| !fates[**at].skipped && fates[**at].status != Status::Zero;
        let others: Vec<_> = self.sharers.iter().filter(could_fail).collect();
        let seems_well = |at: usize| signs[at].ran && !signs[at].failed;
        if others.is_empty() || matches!(fates[at].status, Status::NonZero(_)) {
            Blame::Own
        } else if fates[at].status == Status::Zero {
            Blame::None
        } else if signs[at].failed && others.iter().all(|other| seems_well(**other)) {
            Blame::Own
        } else if seems_well(at) && others.iter().any(|other| signs[**other].failed) {
            Blame::None
        } else {
            Blame::Unclear
        }
    }
}

/// What a step prints, if it only echoes its words.
pub(super) fn echoed(step: &Step) -> Option<String> {
    let prints = matches!(step.program(), "echo" | "printf") && !step.around.stdout_hidden;
    let words = step.args().iter().skip_while(|word| *word == "-e");
    prints.then(|| {
        words
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
            .replace("\\n", "\n")
    })
}

/// Each outermost call prints one closing line. With more lines or fewer, whose they are is not known.
fn closed_tasks(plan: &Plan, text: &str) -> Vec<usize> {
    let mut closed = Vec::new();
    for (program, closing) in &TASK_CLOSINGS {
        let is_call = |at: &usize| {
            let step = &plan.steps[*at];
            matches!(step.role, Role::Task(_)) && step.program() == *program
        };
        let calls: Vec<_> = (0..plan.steps.len())
            .filter(|at| is_call(at) && !plan.tasks_above(*at).any(|above| is_call(&above)))
            .collect();
        let is_complete = |counts: &regex::Captures| {
            let count = |group| counts.get(group).map(|it| it.as_str());
            count(1) == count(2)
        };
        let complete = || closing.regex().captures_iter(text).filter(is_complete);
        if !calls.is_empty() && complete().count() == calls.len() {
            closed.extend(calls);
        }
    }
    closed
}

/// Takes out what turbo, pnpm, bun and mise put before each line of a task's output.
fn without_prefixes(plan: &Plan, text: &str) -> String {
    let mut names: Vec<_> = plan.steps.iter().map(|step| &step.defined_in[..]).collect();
    names.retain(|name| !name.is_empty());
    names.sort_unstable();
    names.dedup();
    let is_task = |name: &str| names.binary_search(&name).is_ok();
    let mut plain = String::with_capacity(text.len());
    for line in text.lines() {
        let bracketed = line
            .strip_prefix('[')
            .and_then(|rest| rest.split_once("] "));
        let labelled = line
            .split_once(": ")
            .or(line.strip_suffix(':').map(|it| (it, "")));
        let rest = match (bracketed, labelled) {
            (Some((name, rest)), _) if is_task(name) => rest,
            (_, Some((label, rest))) => match label.split_once([' ', ':']) {
                Some((package, name)) if !package.is_empty() && is_task(name) => rest,
                _ => line,
            },
            _ => line,
        };
        plain.push_str(rest.trim_end());
        plain.push('\n');
    }
    plain
}

/// Gives each runner whose summary is in the output, and that no step accounts for, to the step
/// that could have run it.
fn infer_runners(plan: &mut Plan, text: &str) {
    let is_opaque = |step: &Step| match &step.role {
        Role::Task(task) => !task.is_open,
        Role::Unknown => step.parent.is_some() && !step.around.is_filter,
        _ => false,
    };
    let opaque: Vec<_> = (0..plan.steps.len())
        .filter(|at| is_opaque(&plan.steps[*at]))
        .collect();
    if opaque.is_empty() {
        return;
    }
    for runner in runners::all() {
        let is_planned = |step: &Step| step.runner().is_some_and(|it| it.name == runner.name);
        if runner.marker.is_empty()
            || !text.contains(&runner.marker)
            || plan.steps.iter().any(is_planned)
            || !(runner.output.passed.is_in(text) || runner.output.failed.is_in(text))
            || !has_own_lines(plan, runner, text)
        {
            continue;
        }
        let is_of_its_kind = |at: &&usize| {
            let mut tasks = [**at].into_iter().chain(plan.tasks_above(**at));
            tasks.any(|task| {
                plan.steps[task]
                    .kinds()
                    .iter()
                    .any(|it| runner.kinds.contains(it))
            })
        };
        let fitting: Vec<_> = opaque.iter().filter(is_of_its_kind).collect();
        let candidates = if fitting.is_empty() {
            opaque.iter().collect()
        } else {
            fitting
        };
        let first = *candidates[0];
        let last = *candidates[candidates.len() - 1];
        if std::ptr::eq(plan.typed(first), plan.typed(last)) {
            let mut step = plan.steps[last].clone();
            step.role = Role::Runner(runner, Arguments::default().into());
            step.parent = Some(last);
            step.is_inferred = true;
            plan.steps.push(step);
        }
    }
}

/// Whether some line that `runner` could have printed is no other runner's. A marker alone, such
/// as "test", may stand in the compiler errors of a build.
fn has_own_lines(plan: &Plan, runner: &Runner, text: &str) -> bool {
    let lines_of =
        |it: &Runner| [it.output.passed.lines(text), it.output.failed.lines(text)].concat();
    let mut planned: Vec<_> = plan.steps.iter().filter_map(Step::runner).collect();
    planned.sort_unstable_by_key(|it| &it.name);
    planned.dedup_by_key(|it| &it.name);
    let taken: std::collections::HashSet<_> = planned.into_iter().flat_map(lines_of).collect();
    lines_of(runner).iter().any(|line| !taken.contains(line))
}
