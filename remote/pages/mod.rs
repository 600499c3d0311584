//! The pages that a server and the offline file share. They use no script and load nothing.
//!
//! All that they show is untrusted. Maud escapes it, and `markdown` is the only other way in.

pub(crate) mod admin;
mod agents;
mod artifacts;
mod diff;
mod handoff;
mod highlight;
mod markdown;
mod timeline;

use base64::Engine as _;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use nests_engine::context::Context;
use nests_engine::evidence::Outcome;
use nests_engine::history::{Agent, Details, artifact_in, holds_secret, output_of};
use nests_engine::object::{ChunkId, Node, RepoPath, Snapshot};
use nests_engine::secrets::Secrets;
use nests_engine::store::Objects;
use nests_engine::text::{one_line, shell_word};
use nests_engine::work::chunks_for_diff;
use nests_engine::{Result, Time};
use sha2::{Digest as _, Sha256};

const STYLE: &str = include_str!("style.css");

pub(crate) fn content_policy() -> String {
    let style = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(STYLE));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; img-src data:; form-action 'self'; base-uri 'none'"
    )
}

fn document(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(content_policy());
                meta name="referrer" content="no-referrer";
                meta name="robots" content="noindex";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Nests" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

pub(crate) fn message_page(message: &str, hint: &str) -> String {
    document(
        message,
        &html! { main.narrow { h1 { (message) } p { (hint) } } },
    )
}

/// Below a snapshot's pages or its agent link.
pub(crate) fn artifact_path(name: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    format!(
        "/artifact/{}",
        percent_encoding::utf8_percent_encode(name, KEPT)
    )
}

/// Which part of a view is meant.
#[derive(Clone, Default)]
pub(crate) struct Position {
    /// From 1.
    pub page: usize,
    /// One file of the diff by itself.
    pub file: Option<String>,
}

/// The chunks that one page of a snapshot reads, or with `None`, that the offline file does.
pub(crate) fn chunks_needed(
    objects: &Objects,
    snapshot: &Node<Snapshot>,
    view: Option<(Tab, &Position)>,
) -> Result<Vec<ChunkId>> {
    let shows = |tab| view.is_none_or(|(shown, _)| shown == tab);
    let mut chunks = Vec::new();
    if shows(Tab::Diff) {
        chunks.extend(chunks_for_diff(
            &diff::Listing::of(objects, snapshot, view.map(|(_, position)| position))?.shown,
        ));
    }
    if shows(Tab::Handoff) {
        let context = Context::of_snapshot(objects, snapshot, snapshot.author.time)?;
        let failed = context
            .checks
            .iter()
            .filter(|row| row.outcome != Outcome::Passed)
            .map(|row| row.event);
        for event in context
            .claims
            .iter()
            .flat_map(|claim| &claim.runs)
            .map(|run| run.event)
            .chain(failed)
        {
            chunks.extend(output_of(objects, event)?);
        }
    }
    if shows(Tab::Artifacts) {
        for item in Details::of(objects, snapshot)?
            .artifacts
            .iter()
            .filter(|item| item.size <= artifacts::PREVIEW)
        {
            let files = artifact_in(objects, snapshot, &item.name)?
                .into_iter()
                .flat_map(|artifact| artifact.files);
            chunks.extend(files.flat_map(|file| file.content.chunks));
        }
    }
    Ok(chunks)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tab {
    Handoff,
    Timeline,
    Diff,
    Artifacts,
    Agents,
}

const TABS: [(Tab, &str, &str); 5] = [
    (Tab::Handoff, "Handoff", ""),
    (Tab::Timeline, "Timeline", "/timeline"),
    (Tab::Diff, "Diff", "/diff"),
    (Tab::Artifacts, "Artifacts", "/artifacts"),
    (Tab::Agents, "Agents", "/agents"),
];

/// The pages of one snapshot.
pub(crate) struct Site<'a> {
    pub objects: &'a Objects,
    pub snapshot: &'a Node<Snapshot>,
    pub name: &'a str,
    /// The path that they are served under. `None` for the offline file, which holds them all.
    pub base: Option<String>,
    pub resume: String,
    /// The path that other snapshots' pages lie under, if the reader may see those.
    pub history: Option<String>,
    /// All open work, on the page that shows it.
    pub agents: Vec<Agent>,
    /// Why the page may lack something.
    pub note: Option<String>,
    pub now: Time,
}

impl<'a> Site<'a> {
    pub(crate) fn offline(
        objects: &'a Objects,
        snapshot: &'a Node<Snapshot>,
        name: &'a str,
        agent_link: &str,
        now: Time,
    ) -> Self {
        // The bundle will lie elsewhere by the time the page is read.
        let source = agent_link
            .strip_prefix("file://")
            .and_then(|path| path.rsplit('/').next())
            .unwrap_or(agent_link);
        Self {
            objects,
            snapshot,
            name,
            base: None,
            resume: format!("nests resume {}", shell_word(source)),
            history: None,
            agents: Vec::new(),
            note: None,
            now,
        }
    }

    /// The offline file has no lock: whoever gets it reads it. So it shows no file with a secret.
    fn withholds(&self, path: &RepoPath, content: &[u8]) -> bool {
        self.base.is_none() && holds_secret(&Secrets::from_environment(), path, content)
    }

    /// A link opens one snapshot, and shows nothing of the others.
    fn tabs(&self) -> impl Iterator<Item = (Tab, &'static str, &'static str)> {
        TABS.into_iter()
            .filter(|(tab, ..)| *tab != Tab::Agents || self.history.is_some())
    }

    pub(crate) fn whole_page(&self) -> Result<String> {
        let sections = self.tabs().map(|(tab, ..)| self.section(tab, None));
        self.frame(None, &sections.collect::<Result<Vec<_>>>()?)
    }

    pub(crate) fn page(&self, tab: Tab, position: &Position) -> Result<String> {
        self.frame(Some(tab), &[self.section(tab, Some(position))?])
    }

    fn section(&self, tab: Tab, position: Option<&Position>) -> Result<Markup> {
        let (id, content) = match tab {
            Tab::Handoff => ("handoff", self.handoff()?),
            Tab::Timeline => (
                "timeline",
                self.timeline(position.map_or(1, |position| position.page.min(1000)))?,
            ),
            Tab::Diff => ("diff", self.diff(position)?),
            Tab::Artifacts => ("artifacts", self.artifacts()?),
            Tab::Agents => ("agents", self.agents()),
        };
        Ok(html! { section id=(id) { (content) } })
    }

    fn frame(&self, current: Option<Tab>, sections: &[Markup]) -> Result<String> {
        let Snapshot {
            author,
            line,
            checkpoint,
            ..
        } = &self.snapshot.body;
        let title = format!("{} · {}", self.name, one_line(line, 80));
        let body = html! {
            header {
                h1 { (self.name) " " span.branch { (one_line(line, 80)) } }
                p.muted {
                    @if *checkpoint { "Checkpoint " } @else { "Snapshot " }
                    code { (self.snapshot.id.short()) } " by " (one_line(&author.actor, 64)) ", " (author.time)
                }
                nav aria-label="Views" {
                    @for (tab, label, path) in self.tabs() {
                        @let href = self.base.as_ref().map_or(format!("#{}", label.to_lowercase()), |base| format!("{base}{path}"));
                        a href=(href) aria-current=[(current == Some(tab)).then_some("page")] { (label) }
                    }
                }
            }
            main { @if let Some(note) = &self.note { p.note role="status" { (one_line(note, 400)) } } @for section in sections { (section) } }
        };
        Ok(document(&title, &body))
    }
}
