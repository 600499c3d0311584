//! All open work side by side, each piece with the way to its own pages.

use maud::{Markup, html};
use nests_engine::history::Agent;
use nests_engine::task::AgentState;
use nests_engine::text::{count, one_line, some_of};

use super::Site;
use super::handoff::standing;

impl Site<'_> {
    pub(super) fn agents(&self) -> Markup {
        html! {
            h2 { "Agents" }
            @for agent in &self.agents { (self.agent(agent)) }
            @if self.agents.is_empty() { p.muted { "No work is open." } }
        }
    }

    fn agent(&self, agent: &Agent) -> Markup {
        let branch = one_line(agent.branch.as_deref().unwrap_or("HEAD"), 80);
        let href = self
            .history
            .as_ref()
            .zip(agent.snapshot)
            .map(|(history, id)| format!("{history}/{}", id.short()));
        html! {
            div.card.inside {
                h3 {
                    span.badge.stale[agent.state <= AgentState::CutOff] { (agent.state.name()) } " "
                    @if let Some(href) = href { a href=(href) { (branch) } } @else { (branch) }
                }
                p.muted {
                    (one_line(&agent.actor, 64)) " on " (agent.machine) ", " (agent.time.ago(self.now)) ", "
                    (count(agent.files.len(), "file"))
                }
                @if !agent.task.is_empty() { p { q { (agent.task) } } }
                @for claim in &agent.false_claims { p { span.badge.contradicted { "contradicted" } " " q { (one_line(claim, 200)) } } }
                @for row in agent.checks.iter().take(4) { p { (standing(row)) } }
                @if !agent.overlaps.is_empty() { p { "Another line also changes " code { (some_of(&agent.overlaps, 5)) } } }
                p { code.copy { (one_line(&agent.take_up, 400)) } }
            }
        }
    }
}
