//! The task: what was asked, what the user corrected, the plan, how far the steps have got, and why
//! the work stopped.
//!
//! ```text
//! hook or transcript ──▶ entry ──▶ session, on this machine ──▶ view, without the user's words
//! the sessions of a line ──▶ task
//! ```

mod entry;
mod line;
mod local;
mod model;
mod presence;
mod session;
#[cfg(all(test, unix))]
mod tests;

use std::path::Path;

pub use self::entry::{Step, TaskEntry};
pub(crate) use self::line::{LineSessions, SessionRefs};
pub use self::model::{Asked, OtherSession, Stopped, Task};
pub use self::presence::AgentState;
pub(crate) use self::presence::Presence;
use crate::clock::Time;
use crate::error::Result;
use crate::object::Session;
pub use crate::object::{Answer, Cause, StepStatus, SubagentResult};
use crate::workspace::Workspace;

/// Records the caller's side of a conversation.
pub struct Conversation<'a> {
    workspace: &'a Workspace,
}

impl<'a> Conversation<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// Whether anything of the caller's session was recorded in this clone.
    pub fn is_known(&self) -> bool {
        local::exists(self.workspace, self.workspace.author().session_key())
    }

    /// What the user last asked in the caller's session.
    pub(crate) fn latest_prompt(&self) -> Option<String> {
        let local =
            local::LocalSession::read(self.workspace, self.workspace.author().session_key())?;
        local.draft.read_text(local.session.prompts.last()?.text)
    }

    /// Records what has just happened. `transcript` is the harness's own record of the session.
    pub fn record(&self, entries: Vec<TaskEntry>, transcript: Option<&Path>) -> Result<()> {
        let secrets = self.workspace.secrets();
        let entries: Vec<_> = entries
            .into_iter()
            .filter_map(|entry| entry.recordable(secrets))
            .collect();
        // A session that only began and ended would take the place of one that matters.
        let only_ends = |entry: &TaskEntry| *entry == TaskEntry::Stopped(Cause::SessionEnded);
        if entries.is_empty() || (entries.iter().all(only_ends) && !self.is_known()) {
            return Ok(());
        }
        let author = self.workspace.author();
        let key = author.session_key().to_owned();
        local::update(self.workspace, &key, |known| {
            let mut session = known.unwrap_or_else(|| Session::new(author.clone()));
            // A window that is closed hours after its last turn is no later work.
            if session.stopped.is_none() || !entries.iter().any(only_ends) {
                session.author = author.clone();
            }
            for entry in entries {
                session.apply(entry, author.time);
            }
            if let Some(path) = transcript {
                session.transcript = Some(path.to_string_lossy().into_owned());
            }
            session
        })?;
        Ok(())
    }

    /// Begins to read a session from its transcript, in constant memory.
    pub fn replay(&self) -> Replay {
        let mut author = self.workspace.author();
        author.time = Time::default();
        Replay(Session::new(author))
    }

    /// Takes in the next entry of a transcript.
    pub fn add_to(&self, replay: &mut Replay, entry: TaskEntry, time: Time) {
        if let Some(entry) = entry.recordable(self.workspace.secrets()) {
            replay.0.apply(entry, time);
        }
    }

    /// Makes what was read the caller's session, as of `time`. Returns whether any of it was new.
    pub fn adopt(&self, replay: Replay, transcript: &Path, time: Time) -> Result<bool> {
        let mut session = replay.0;
        session.author = self.workspace.author();
        session.author.time = time;
        session.transcript = Some(transcript.to_string_lossy().into_owned());
        let key = session.author.session_key().to_owned();
        local::update(self.workspace, &key, |known| match known {
            Some(known) => session.join(known),
            None => session,
        })
    }
}

/// A session as far as its transcript has been read.
pub struct Replay(Session<String>);

impl Replay {
    /// Notes that the session changed files of the checkout.
    pub fn note_edit(&mut self) {
        self.0.worked = true;
    }

    /// Notes that the agent went on after whatever had stopped it.
    pub fn note_activity(&mut self) {
        self.0.stopped = None;
    }

    /// Whether the session changed files of the checkout.
    pub fn has_worked(&self) -> bool {
        self.0.worked
    }

    /// Whether it holds anything of a conversation.
    pub fn has_content(&self) -> bool {
        self.0.has_content()
    }
}
