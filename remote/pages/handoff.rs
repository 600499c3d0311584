//! The handoff: what was said, and beside it, what was observed.

use maud::{Markup, html};
use nests_engine::Result;
use nests_engine::context::Context;
use nests_engine::evidence::{BoardRow, Evidence, Judged, Outcome, Verdict};
use nests_engine::history::EventItem;
use nests_engine::task::Cause;
use nests_engine::text::{count, one_line, plain};

use super::Site;
use super::markdown::markdown;

/// How much of the end of a command's output a page shows.
const OUTPUT: usize = 4000;

impl Site<'_> {
    pub(super) fn handoff(&self) -> Result<Markup> {
        let mut context = Context::of_snapshot(self.objects, self.snapshot, self.now)?;
        context.claims.sort_by_key(|claim| {
            (
                claim.verdict != Verdict::Contradicted,
                std::cmp::Reverse(claim.verdict),
            )
        });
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
        let (current, stale): (Vec<_>, Vec<_>) = context.checks.iter().partition(|row| row.current);
        let other_commands: Vec<_> = context.other_commands().collect();
        Ok(html! {
            div.resume { span.label { "Carry on from here" } code.copy tabindex="0" { (self.resume) } }
            div.columns {
                div.panel.said {
                    h2 { "Said" } p.muted { "An agent's own words. They may be wrong." }
                    @for (actor, text) in words {
                        @if let Some(text) = text { blockquote { (markdown(text)) footer { (one_line(actor, 64)) } } }
                    }
                    @for comment in &context.comments { blockquote { (markdown(&comment.text)) footer { "a comment by " (one_line(&comment.actor, 64)) } } }
                    @for prompt in &context.task { blockquote { p { (plain(prompt)) } footer { "the user" } } }
                    @if !context.conversation.steps.is_empty() {
                        ul { @for step in &context.conversation.steps { li { (step.status.words()) ": " (one_line(&step.text, 200)) } } }
                    }
                    @if let Some(stop) = context.conversation.stopped.as_ref().filter(|stop| stop.cause != Cause::TurnEnded) {
                        p.muted { (one_line(&stop.actor, 64)) " " (stop.cause.words()) "." }
                    }
                }
                div.panel.observed {
                    h2 { "Observed" } p.muted { "Checks that ran on exactly this tree." }
                    @for row in &current { (self.check(row)) }
                    @for run in &other_commands { (self.run(run, false)?) }
                    @if current.is_empty() && other_commands.is_empty() { p { "No check ran on this tree." } }
                    @if !stale.is_empty() {
                        details { summary.muted { (count(stale.len(), "check")) " ran only on another tree" } @for row in &stale { (self.check(row)) } }
                    }
                }
            }
            h2 { "Claims" }
            @for claim in &context.claims { (self.claim(claim)?) }
            @if context.claims.is_empty() { p.muted { "None was made." } }
            @if !context.skipped.is_empty() {
                h2 { "Not carried" }
                ul { @for file in &context.skipped { li { code { (one_line(&file.path.to_string(), 200)) } ": " (one_line(&file.reason, 200)) } } }
            }
        })
    }

    fn check(&self, row: &BoardRow) -> Markup {
        let is = |outcome| row.current && row.outcome == outcome;
        html! {
            div.run {
                p {
                    span.mark.pass[is(Outcome::Passed)].fail[is(Outcome::Failed)] { (row.standing()) } " "
                    code { (one_line(&row.command, 300)) }
                }
                p.muted { (one_line(&row.circumstances(&row.time.to_string()), 300)) }
                @for remark in row.remarks() { p { (one_line(remark, 400)) } }
                @if !row.lines.is_empty() { pre { (plain(&row.lines.join("\n"))) } }
            }
        }
    }

    fn claim(&self, claim: &Judged) -> Result<Markup> {
        let badge = |verdict: Verdict| html! { span class={ "badge " (verdict) } { (verdict) } };
        Ok(html! {
            details.card open[claim.verdict == Verdict::Contradicted] {
                summary { (badge(claim.verdict)) q { (one_line(&claim.text, 400)) } span.muted { (one_line(&claim.actor, 64)) } }
                div.inside {
                    p { @for (index, piece) in plain(&claim.reason).split('`').enumerate() { @if index % 2 == 1 { code { (piece) } } @else { (piece) } } }
                    @for part in &claim.parts { p { (badge(part.verdict)) " " q { (one_line(&part.text, 200)) } } }
                    @for run in &claim.runs { (self.run(run, true)?) }
                }
            }
        })
    }

    fn run(&self, run: &Evidence, with_output: bool) -> Result<Markup> {
        let output = if with_output {
            EventItem::load(self.objects, run.event)?.output
        } else {
            None
        };
        let end = output
            .map(|text| plain(&text[text.ceil_char_boundary(text.len().saturating_sub(OUTPUT))..]))
            .filter(|text| !text.trim().is_empty());
        Ok(html! {
            div.run {
                p {
                    span.mark.pass[run.passed].fail[!run.passed] { @if run.passed { "passed" } @else { "did not pass" } } " "
                    code { (one_line(&run.command, 300)) }
                    @if !run.folder.is_empty() { " in " code { (one_line(&run.folder, 200)) } }
                }
                p.muted { "Observed " (run.observed) ", " (run.time) }
                @if !run.lines.is_empty() { pre { (plain(&run.lines.join("\n"))) } }
                @if let Some(end) = end { details { summary.muted { "The end of its output" } pre tabindex="0" { (end) } } }
            }
        })
    }
}
