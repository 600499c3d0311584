//! The timeline: snapshots, runs and claims, and each check going red and green.

use std::collections::{BTreeMap, HashSet};

use maud::{Markup, html};
use nests_engine::Result;
use nests_engine::history::{Moment, timeline};
use nests_engine::object::Id;
use nests_engine::text::{one_line, some_of};

use super::Site;

const PER_PAGE: usize = 50;

impl Site<'_> {
    pub(super) fn timeline(&self, page: usize) -> Result<Markup> {
        let per_page = if self.base.is_some() {
            PER_PAGE
        } else {
            4 * PER_PAGE
        };
        let all = timeline(
            self.objects,
            self.snapshot,
            self.history.is_some(),
            page * per_page + 1,
        )?;
        let moments = all.chunks(per_page).nth(page - 1).unwrap_or_default();
        let mut checks = BTreeMap::<&str, Vec<_>>::new();
        let mut went_red = HashSet::new();
        for moment in moments.iter().rev() {
            if let Moment::Event(event) = moment {
                for (check, passed) in &event.checks {
                    let runs: &mut Vec<(_, bool)> = checks.entry(check).or_default();
                    if !passed && runs.last().is_some_and(|(_, passed)| *passed) {
                        went_red.insert(event.id);
                    }
                    runs.push((event.time, *passed));
                }
            }
        }
        Ok(html! {
            h2 { "Timeline of " (one_line(&self.snapshot.line, 80)) }
            @if !checks.is_empty() {
                div.card.inside.chart role="group" aria-label="Checks, oldest run first" {
                    @for (check, runs) in &checks {
                        code { (one_line(check, 60)) }
                        span { @for (time, passed) in runs {
                            span.dot.pass[*passed].fail[!passed] role="img" title=(time) aria-label=(if *passed { "passed" } else { "failed" }) { @if *passed { "✓" } @else { "✕" } }
                        } }
                    }
                }
            }
            ol.timeline { @for moment in moments { (self.moment(moment, &went_red)) } }
            @if self.base.is_some() {
                p.pager {
                    @if page > 1 { a href={ "?page=" (page - 1) } { "Newer" } }
                    @if all.len() > page * per_page { a href={ "?page=" (page + 1) } { "Older" } }
                }
            }
        })
    }

    fn moment(&self, moment: &Moment, went_red: &HashSet<Id>) -> Markup {
        let (kind, actor, what) = match moment {
            Moment::Snapshot(snapshot) => {
                let id = html! { code { (snapshot.id.short()) } };
                let what = html! {
                    @if let Some(history) = &self.history { a href={ (history) "/" (snapshot.id.short()) } { (id) } } @else { (id) }
                    " " (one_line(&snapshot.message, 200))
                };
                (
                    if snapshot.checkpoint {
                        "checkpoint"
                    } else {
                        "snapshot"
                    },
                    one_line(&snapshot.actor, 64),
                    what,
                )
            }
            Moment::Claim { text, actor, .. } => (
                "said",
                one_line(actor, 64),
                html! { q { (one_line(text, 200)) } },
            ),
            Moment::Event(event) => {
                let what = html! {
                    code { (event.command.as_ref().map_or_else(|| some_of(&event.paths, 5), |command| one_line(command, 200))) }
                    " "
                    // A pipe hides a check's exit code, so its own result comes first.
                    @match (event.checks.iter().all(|(_, passed)| *passed), event.exit_code) {
                        (false, _) => span.mark.fail { @if went_red.contains(&event.id) { "went red: " } "failed" },
                        (true, Some(0) | None) if !event.checks.is_empty() => span.mark.pass { "passed" },
                        (true, Some(code)) => span.mark.fail[code != 0] { "exit " (code) },
                        (true, None) => {}
                    }
                };
                let machine = if event.checks.is_empty() {
                    String::new()
                } else {
                    format!(" {}", event.observed)
                };
                (
                    if event.command.is_some() {
                        "ran"
                    } else {
                        "edited"
                    },
                    one_line(&event.actor, 64) + &machine,
                    what,
                )
            }
        };
        html! { li class=(kind) { span.kind { (kind) } div { p { (what) } p.muted { (actor) ", " (moment.time()) } } } }
    }
}
