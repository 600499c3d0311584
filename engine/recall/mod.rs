//! Asking memory and history a question, in plain words.

mod index;
mod rank;
mod relevant;
mod sources;
mod terms;
#[cfg(all(test, unix))]
mod tests;

use std::collections::HashSet;
use std::str::FromStr;

use serde::Serialize;

use self::index::{Index, Row};
use self::rank::{Ranked, rank};
pub(crate) use self::relevant::relevant_memory;
use self::sources::{forget_purged, index_history, index_memory};
use crate::clock::Time;
use crate::error::{Error, ErrorKind, Result};
use crate::evidence::is_checkable;
use crate::history::{LogItem, RepeatedClaim, log};
use crate::journal::{LocalStore, State};
use crate::memory::{Entry, Memory, Scope};
use crate::object::{Id, Node, Snapshot};
use crate::store::Objects;
use crate::text::{one_line, shell_word};
use crate::workspace::Workspace;

/// Of a longer question, the first terms are used.
const MAX_TERMS: usize = 48;
const SNIPPET: usize = 280;

/// What can be recalled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// An entry or a journal note, of any scope.
    Memory,
    /// The message of a handoff.
    Handoff,
    /// What an agent said last in a turn, or a comment on a handoff.
    Message,
    /// What the user typed.
    Prompt,
    /// An approved plan.
    Plan,
    /// A command that failed.
    Command,
}

impl Kind {
    /// In the order of their numbers.
    pub const ALL: [Self; 6] = [
        Self::Memory,
        Self::Handoff,
        Self::Message,
        Self::Prompt,
        Self::Plan,
        Self::Command,
    ];

    /// As JSON and the command line have it.
    pub fn name(self) -> &'static str {
        ["memory", "handoff", "message", "prompt", "plan", "command"][self as usize]
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || {
            ErrorKind::Usage.error(format!(
                "a kind is one of: {}",
                Self::ALL.map(Self::name).join(", ")
            ))
        };
        Self::ALL
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(unknown)
    }
}

/// Something that answers a question. It is what someone said, not a fact.
#[derive(Serialize)]
pub struct Hit {
    /// What it is.
    pub kind: Kind,
    /// Of the entry, the snapshot, the event or the text.
    pub id: String,
    /// All of it.
    pub text: String,
    /// The part that answers best, on one line.
    pub snippet: String,
    /// The headings that an entry stands under.
    pub heading: Option<String>,
    /// Who said or ran it. For a prompt, the agent that it was put to.
    pub actor: String,
    /// `None` for an entry that was typed into its file.
    pub time: Option<Time>,
    /// A file that the entry is about has changed.
    pub stale: bool,
    /// The claims in a handoff, or in a checkpoint's last message, judged on its tree.
    pub verdicts: Vec<RepeatedClaim>,
    /// The command that shows it whole.
    pub show: String,
}

/// The memory and the index of one Nest.
struct Shelf<'a> {
    memories: Vec<Memory<'a>>,
    index: Index,
}

impl<'a> Shelf<'a> {
    /// With `state`, it covers history too.
    fn open(workspace: &'a Workspace, mut state: Option<&mut State>) -> Result<Self> {
        let mut memories = vec![Memory::open(workspace, Scope::Project)?];
        if LocalStore::Private.folder(workspace).exists() || workspace.is_sandboxed() {
            memories.push(Memory::open(workspace, Scope::Private)?);
        }
        let index = Index::open(&workspace.checkout.state_dir().join("cache"), |index| {
            forget_purged(index, memories[0].objects())?;
            memories
                .iter()
                .try_for_each(|memory| index_memory(index, memory))?;
            state.as_mut().map_or(Ok(()), |state| {
                index_history(index, workspace, &mut state.objects)
            })
        })?;
        Ok(Self { memories, index })
    }

    fn entry(&self, row: &Row) -> Result<Option<Entry>> {
        let (scope, path) = row.source.split_once('/').unwrap_or_default();
        let memory = self.memories.iter().find(|memory| memory.scope() == scope);
        memory.map_or(Ok(None), |memory| memory.entry_in(path, &row.id))
    }
}

/// Runs `work` on this Nest's shelf and on the personal Nest's.
fn with_shelves<T>(
    workspace: &Workspace,
    state: Option<&mut State>,
    work: impl FnOnce(&[Shelf]) -> Result<T>,
) -> Result<T> {
    let personal = Workspace::find_personal(&workspace.home, &workspace.caller)?
        .filter(|_| !workspace.is_personal());
    let mut shelves = vec![Shelf::open(workspace, state)?];
    shelves.extend(
        personal
            .as_ref()
            .map(|personal| Shelf::open(personal, None))
            .transpose()?,
    );
    work(&shelves)
}

/// Searches memory of every scope, handoffs, last messages, plans, prompts and failed commands.
pub struct Recall<'a> {
    workspace: &'a Workspace,
}

impl<'a> Recall<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// Best first.
    pub fn ask(&self, question: &str, kind: Option<Kind>, limit: usize) -> Result<Vec<Hit>> {
        if question.trim().is_empty() {
            return Err(ErrorKind::Usage
                .error("the question is empty")
                .with_hint("Ask in plain words."));
        }
        let mut terms = terms::of_question(question);
        terms.truncate(MAX_TERMS);
        let mut state = State::load(self.workspace)?;
        let objects = Objects::from(state.store().clone());
        with_shelves(self.workspace, Some(&mut state), |shelves| {
            let indexes: Vec<_> = shelves.iter().map(|shelf| &shelf.index).collect();
            // One text may be in a session, in its snapshots and in a claim.
            let mut wanted = limit;
            loop {
                let ranked = rank(&indexes, &terms, kind, wanted)?;
                let is_all = ranked.len() <= wanted;
                let mut seen = HashSet::new();
                let mut hits = Vec::new();
                for Ranked { index, row, .. } in ranked {
                    let key = if row.kind == Kind::Memory {
                        format!("{} {}", row.source, row.id)
                    } else {
                        row.text.clone()
                    };
                    if hits.len() < limit && seen.insert((row.kind, key)) {
                        hits.extend(hit(&shelves[index], &objects, row, &terms)?);
                    }
                }
                if hits.len() == limit || is_all {
                    return Ok(hits);
                }
                wanted = wanted.saturating_mul(8);
            }
        })
    }

    /// The one item whose id begins with `prefix`.
    pub fn show(&self, prefix: &str) -> Result<Hit> {
        let prefix = prefix.trim().to_lowercase();
        let mut state = State::load(self.workspace)?;
        let objects = Objects::from(state.store().clone());
        with_shelves(self.workspace, Some(&mut state), |shelves| {
            let mut hits: Vec<Hit> = Vec::new();
            for shelf in shelves.iter().filter(|_| !prefix.is_empty()) {
                for row in shelf.index.with_id(&prefix)? {
                    if hits.iter().all(|known| known.id != row.id) {
                        hits.extend(hit(shelf, &objects, row, &[])?);
                    }
                }
            }
            match hits.len() {
                0 => Err(ErrorKind::NotFound
                    .error(format!("nothing has the id {prefix:?}"))
                    .with_hint("Ask again, and take an id from the answer.")),
                1 => Ok(hits.swap_remove(0)),
                _ => Err(ErrorKind::Ambiguous
                    .error(format!("{prefix} begins several ids"))
                    .with_hint("Give more of the id.")),
            }
        })
    }
}

/// `None` for an entry that has gone since it was indexed.
fn hit(shelf: &Shelf, objects: &Objects, row: Row, terms: &[String]) -> Result<Option<Hit>> {
    let command = match row.kind {
        Kind::Memory => "memory show",
        Kind::Handoff => "show",
        Kind::Command => "events",
        Kind::Message | Kind::Prompt | Kind::Plan => "recall --id",
    };
    let id = Id::parse(&row.id);
    let mut hit = Hit {
        kind: row.kind,
        show: format!(
            "nests {command} {}",
            id.map_or_else(|| shell_word(&row.id), |id| id.short())
        ),
        id: row.id.clone(),
        text: row.text.clone(),
        snippet: String::new(),
        heading: None,
        actor: row.actor.clone(),
        time: row.time,
        stale: false,
        verdicts: Vec::new(),
    };
    match row.kind {
        Kind::Memory => {
            let Some(entry) = shelf.entry(&row)? else {
                return Ok(None);
            };
            hit = Hit {
                text: entry.text,
                heading: entry.heading,
                actor: entry.actor,
                stale: entry.stale,
                ..hit
            };
        }
        Kind::Handoff => {
            if let Some(snapshot) = id
                .map(|id| objects.find::<Snapshot>(id))
                .transpose()?
                .flatten()
            {
                hit.verdicts = LogItem::with_all_runs(objects, &snapshot)?.claims;
            }
        }
        Kind::Message if is_checkable(&hit.text) => {
            // Only a checkpoint knows the tree that its message spoke of.
            for snapshot in checkpoints(objects)? {
                if snapshot.author.actor == hit.actor
                    && LogItem::of(objects, &snapshot)?.message == hit.text
                {
                    hit.verdicts = LogItem::with_all_runs(objects, &snapshot)?.claims;
                }
            }
        }
        _ => {}
    }
    hit.snippet = snippet(&hit.text, terms);
    Ok(Some(hit))
}

fn checkpoints(objects: &Objects) -> Result<Vec<Node<Snapshot>>> {
    const NEWEST: usize = 50;
    log(objects)
        .take(NEWEST)
        .filter(|snapshot| snapshot.as_ref().is_ok_and(|snapshot| snapshot.checkpoint))
        .collect()
}

/// From the line or sentence that holds the most of `terms`.
fn snippet(text: &str, terms: &[String]) -> String {
    let mut best = (0, 0);
    let mut at = 0;
    for sentence in text
        .split_inclusive('\n')
        .flat_map(|line| line.split_inclusive(". "))
        .filter(|_| text.len() > SNIPPET)
    {
        let own = terms::of_text(sentence);
        let held = terms
            .iter()
            .filter(|term| own.split(' ').any(|word| word == *term))
            .count();
        if held > best.0 {
            best = (held, at);
        }
        at += sentence.len();
    }
    format!(
        "{}{}",
        if best.1 > 0 { "… " } else { "" },
        one_line(&text[best.1..], SNIPPET)
    )
}
