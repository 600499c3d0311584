//! The handoff. Its first screen says what was asked, what is false, what the board says and how to
//! carry on. Below that stands what was said, and beside it, what was observed.

use maud::{Markup, html};
use nests_engine::Result;
use nests_engine::context::Context;
use nests_engine::evidence::{BoardRow, Evidence, Judged, Outcome, Verdict};
use nests_engine::history::EventItem;
use nests_engine::object::Id;
use nests_engine::task::Cause;
use nests_engine::text::{count, one_line, plain};

use super::Site;
use super::markdown::markdown;

/// How many false claims, and how many checks, the first screen names.
const IN_BRIEF: usize = 2;

/// A check and its outcome, on one line.
pub(super) fn standing(row: &BoardRow) -> Markup {
    let is = |outcome| row.current && row.outcome == outcome;
    html! {
        span.mark.pass[is(Outcome::Passed)].fail[is(Outcome::Failed)] { (row.standing()) } " "
        code { (one_line(&row.command, 300)) }
    }
}

fn badge(verdict: Verdict) -> Markup {
    html! { span class={ "badge " (verdict) } { (verdict) } }
}

fn and_more(total: usize, target: &str) -> Markup {
    html! { @if total > IN_BRIEF { a href=(target) { "and " (total - IN_BRIEF) " more" } } }
}

/// The user's first request or, where that stayed on their machine, the agent's plan or first step.
fn asked(context: &Context) -> Option<(&'static str, &str)> {
    let task = &context.conversation;
    let own_words = task
        .plan
        .as_ref()
        .or(task.steps.first().map(|step| &step.text));
    let handoff = context
        .handoffs
        .first()
        .and_then(|first| first.message.as_ref().or(first.last_message.as_ref()));
    [
        ("Asked", context.task.first()),
        ("Planned", own_words),
        ("Said", handoff),
    ]
    .into_iter()
    .find_map(|(label, text)| Some((label, text?.as_str())))
}

impl Site<'_> {
    pub(super) fn handoff(&self) -> Result<Markup> {
        let context = Context::of_snapshot(self.objects, self.snapshot, self.now)?;
        let verdicts = [
            Verdict::Contradicted,
            Verdict::Stale,
            Verdict::Supported,
            Verdict::Unverified,
        ];
        Ok(html! {
            (self.brief(&context))
            div.columns { (said(&context)) (self.observed(&context)?) }
            h2 #claims { "Claims" }
            @for claim in verdicts.into_iter().flat_map(|verdict| context.with_verdict(verdict)) { (self.claim(claim)?) }
            @if context.claims.is_empty() { p.muted { "None was made." } }
            @if !context.skipped.is_empty() {
                h2 { "Not carried" }
                ul { @for file in &context.skipped { li { code { (one_line(&file.path.to_string(), 200)) } ": " (one_line(&file.reason, 400)) } } }
            }
        })
    }

    fn brief(&self, context: &Context) -> Markup {
        let false_claims = context.with_verdict(Verdict::Contradicted);
        let board = context.board_in_order();
        html! {
            dl.brief {
                @if let Some((label, text)) = asked(context) { dt.label { (label) } dd { p { q { (one_line(text, 140)) } } } }
                dt.label { "False" }
                dd {
                    @for claim in false_claims.iter().take(IN_BRIEF) {
                        p { (badge(claim.verdict)) " " a href="#claims" { q { (one_line(&claim.text, 80)) } } }
                    }
                    (and_more(false_claims.len(), "#claims"))
                    @if false_claims.is_empty() { p { "No claim is contradicted." } }
                }
                dt.label { "Checks" }
                dd {
                    @for row in board.iter().take(IN_BRIEF) { p.line { (standing(row)) } }
                    (and_more(board.len(), "#observed"))
                    @if board.is_empty() { p { "None is on the board." } }
                }
                dt.label { "Carry on" }
                dd { p { code.copy { (self.resume) } } }
            }
        }
    }

    fn observed(&self, context: &Context) -> Result<Markup> {
        let (current, stale): (Vec<_>, Vec<_>) = context
            .board_in_order()
            .into_iter()
            .partition(|row| row.current);
        let other_commands: Vec<_> = context.other_commands().collect();
        Ok(html! {
            div.panel.observed #observed {
                h2 { "Observed" } p.muted { "Checks that ran on exactly this tree." }
                @for row in &current { (self.check(row)?) }
                @for run in &other_commands { (self.run(run, false)?) }
                @if current.is_empty() && other_commands.is_empty() { p { "No check ran on this tree." } }
                @if !stale.is_empty() {
                    details { summary.muted { (count(stale.len(), "check")) " ran only on another tree" } @for row in &stale { (self.check(row)?) } }
                }
            }
        })
    }

    fn check(&self, row: &BoardRow) -> Result<Markup> {
        Ok(html! {
            div.run {
                p { (standing(row)) }
                p.muted { (one_line(&row.circumstances(&row.time.to_string()), 300)) }
                @for remark in row.remarks() { p { (plain(remark)) } }
                (lines(&row.lines))
                @if row.outcome != Outcome::Passed { (self.output(row.event, false)?) }
            }
        })
    }

    fn claim(&self, claim: &Judged) -> Result<Markup> {
        Ok(html! {
            details.card open[claim.verdict == Verdict::Contradicted] {
                summary { (badge(claim.verdict)) q { (plain(&claim.text)) } span.muted { (one_line(&claim.actor, 64)) } }
                div.inside {
                    p { @for (index, piece) in plain(&claim.reason).split('`').enumerate() { @if index % 2 == 1 { code { (piece) } } @else { (piece) } } }
                    @for part in &claim.parts { p { (badge(part.verdict)) " " q { (plain(&part.text)) } } }
                    @for run in &claim.runs { (self.run(run, true)?) }
                }
            }
        })
    }

    fn run(&self, run: &Evidence, with_output: bool) -> Result<Markup> {
        Ok(html! {
            div.run {
                p {
                    span.mark.pass[run.passed].fail[!run.passed] { @if run.passed { "passed" } @else { "did not pass" } } " "
                    code { (plain(&run.command)) }
                    @if !run.folder.is_empty() { " in " code { (one_line(&run.folder, 200)) } }
                }
                p.muted { "Observed " (run.observed) ", " (run.time) }
                (lines(&run.lines))
                @if with_output { (self.output(run.event, !run.passed)?) }
            }
        })
    }

    /// All that was kept of it.
    fn output(&self, event: Id, is_open: bool) -> Result<Markup> {
        let output = EventItem::load(self.objects, event)?
            .output
            .map(|text| plain(&text))
            .filter(|text| !text.trim().is_empty());
        Ok(html! {
            @if let Some(output) = output { details open[is_open] { summary.muted { "Its output" } pre tabindex="0" { (output) } } }
        })
    }
}

fn lines(lines: &[String]) -> Markup {
    html! { @if !lines.is_empty() { pre tabindex="0" { (plain(&lines.join("\n"))) } } }
}

fn said(context: &Context) -> Markup {
    let words = context.handoffs.iter().flat_map(|handoff| {
        let writer = handoff
            .written_by
            .as_ref()
            .map_or(&handoff.actor, |(actor, _)| actor);
        [
            (writer, &handoff.message),
            (&handoff.actor, &handoff.last_message),
        ]
    });
    let task = &context.conversation;
    html! {
        div.panel.said {
            h2 { "Said" } p.muted { "An agent's own words. They may be wrong." }
            @for comment in &context.comments { blockquote { (markdown(&comment.text)) footer { "a comment by " (one_line(&comment.actor, 64)) } } }
            @for (actor, text) in words {
                @if let Some(text) = text { blockquote { (markdown(text)) footer { (one_line(actor, 64)) } } }
            }
            @for prompt in &context.task { blockquote { p.typed { (plain(prompt)) } footer { "the user" } } }
            @if let Some(plan) = &task.plan { details { summary.muted { "The plan" } blockquote { (markdown(plan)) } } }
            @if !task.steps.is_empty() { ul { @for step in &task.steps { li { (step.status.words()) ": " (plain(&step.text)) } } } }
            @if let Some(stop) = task.stopped.as_ref().filter(|stop| stop.cause != Cause::TurnEnded) {
                p.muted { (one_line(&stop.actor, 64)) " " (stop.cause.words()) "." }
            }
        }
    }
}
