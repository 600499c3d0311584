//! The timeline: snapshots, runs and claims, and each check going red and green.

use std::collections::BTreeMap;

use maud::{Markup, html};
use nests_engine::Result;
use nests_engine::history::{Moment, timeline};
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
            self.history.is_none().then_some(self.snapshot),
            page * per_page + 1,
        )?;
        let moments = all.chunks(per_page).nth(page - 1).unwrap_or_default();
        let mut checks = BTreeMap::<&str, Vec<_>>::new();
        for moment in moments.iter().rev() {
            if let Moment::Event(event) = moment {
                for (check, passed) in &event.checks {
                    checks.entry(check).or_default().push((event.time, *passed));
                }
            }
        }
        Ok(html! {
            h2 { "Timeline" }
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
            ol.timeline { @for moment in moments { (self.moment(moment)) } }
            @if self.base.is_some() {
                p.pager {
                    @if page > 1 { a href={ "?page=" (page - 1) } { "Newer" } }
                    @if all.len() > page * per_page { a href={ "?page=" (page + 1) } { "Older" } }
                }
            }
        })
    }

    fn moment(&self, moment: &Moment) -> Markup {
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
                    @if let Some(code) = event.exit_code { " " span.mark.pass[code == 0].fail[code != 0] { "exit " (code) } }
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
