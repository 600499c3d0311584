//! Recording what a transcript says was done. No tree was scanned, so none of it supports a claim.

use std::path::PathBuf;

use super::{CommandSeen, Observer};
use crate::clock::Time;
use crate::error::Result;
use crate::history::History;
use crate::journal::{Journal, RecordKind, State};
use crate::object::{Event, Id, to_cbor};
use crate::store::Draft;

/// The observer of an event that was read from a transcript.
const TRANSCRIPT: &str = "transcript";
/// How many of the newest events are searched for those that are known already.
const SEARCHED: usize = 10_000;

/// Something that an agent did, by its transcript.
pub struct Past {
    /// When it ended.
    pub time: Time,
    /// Where the agent was.
    pub folder: PathBuf,
    /// What it was.
    pub action: PastAction,
}

/// What an agent can be seen to do.
pub enum PastAction {
    /// It ran a command.
    Command(Box<CommandSeen>),
    /// It edited these files.
    Edit(Vec<PathBuf>),
}

/// What tells an event from the others of its session.
struct Identity {
    time: Time,
    /// A hash of its line or its paths.
    subject: Id,
}

impl Identity {
    fn of(event: &Event, line: Option<String>) -> Self {
        Self {
            time: event.author.time,
            subject: Id::of(&to_cbor(&(line, &event.paths))),
        }
    }
}

impl Observer<'_> {
    /// Records those of the caller's `actions` that neither a hook nor an earlier import has, and
    /// returns their number.
    pub fn record_past(&self, actions: Vec<Past>) -> Result<usize> {
        let mut drafts = Vec::new();
        for past in actions {
            let mut draft = Draft::default();
            if let Some(event) = self.past_event(&mut draft, past) {
                let line = event
                    .command
                    .as_ref()
                    .and_then(|command| draft.read_text(command.line));
                drafts.push((Identity::of(&event, line), event, draft));
            }
        }
        // A hook's clock differs a little from the transcript's, so each known event takes the nearest.
        for known in self.known_events()? {
            let same = drafts
                .iter()
                .enumerate()
                .filter(|(_, (own, ..))| own.subject == known.subject);
            let nearest = same.min_by_key(|(_, (own, ..))| own.time.0.abs_diff(known.time.0));
            if let Some((at, _)) = nearest {
                drafts.remove(at);
            }
        }
        let mut records = Vec::new();
        for (_, event, mut draft) in drafts {
            let id = draft.node(&[], &event).id();
            records.push((RecordKind::Event(id), draft));
        }
        let count = records.len();
        Journal::of(self.workspace).record_all(records)?;
        Ok(count)
    }

    /// `None` for what happened outside the checkout.
    fn past_event(&self, draft: &mut Draft, past: Past) -> Option<Event> {
        let mut event = match past.action {
            PastAction::Edit(paths) => {
                let paths = Some(self.edited_paths(&paths)).filter(|paths| !paths.is_empty())?;
                self.event("edit", TRANSCRIPT, None, paths)
            }
            PastAction::Command(seen) => {
                let mut checkout = self.workspace.checkout.clone();
                let folder = checkout.relative(&past.folder)?;
                checkout.cwd = folder.under(&checkout.root);
                if checkout.cwd != checkout.root && !folder.is_safe() {
                    return None;
                }
                let command =
                    self.draft_command(draft, TRANSCRIPT, checkout, *seen, Some(past.time))?;
                self.event("command", TRANSCRIPT, Some(command), Vec::new())
            }
        };
        event.author.time = past.time;
        Some(event)
    }

    /// The events of the caller's session, newest first.
    fn known_events(&self) -> Result<Vec<Identity>> {
        let mut state = State::load(self.workspace)?;
        let author = self.workspace.author();
        let events = History::new(self.workspace).newest_events(&mut state, SEARCHED)?;
        let objects = &state.objects;
        let mut known = Vec::new();
        for event in events
            .iter()
            .filter(|event| event.author.session == author.session)
        {
            let line = event
                .command
                .as_ref()
                .map(|command| objects.text(command.line));
            known.push(Identity::of(event, line.transpose()?));
        }
        Ok(known)
    }
}
