//! Where a session stands at this moment, and its task in a line.

use serde::Serialize;

use super::line::{LineSessions, SessionRefs};
use super::local::LocalSession;
use crate::clock::{HOUR, Time};
use crate::error::Result;
use crate::object::{Author, Cause, Session, StepStatus};
use crate::store::Objects;
use crate::workspace::Workspace;

/// A session that is in the middle of a turn and silent for longer was killed.
const SILENCE: i64 = 2 * HOUR;

/// What an agent is doing. Those that need the user most come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AgentState {
    /// For a permission or an answer.
    Waiting,
    /// By a limit, an error or the end of its process.
    CutOff,
    /// In the middle of a turn.
    Working,
    /// It ended its turn, and wrote no handoff.
    Stopped,
    /// Its last work is in a handoff.
    HandedOver,
}

impl AgentState {
    /// As JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::CutOff => "cut-off",
            Self::Working => "working",
            Self::Stopped => "stopped",
            Self::HandedOver => "handed-over",
        }
    }
}

/// One session, in brief.
pub(crate) struct Presence {
    pub author: Author,
    /// Its first prompt, or else what the agent wrote of its task.
    pub task: Option<String>,
    /// The worktree and line that it was last heard on, if it is this clone's.
    pub place: Option<(String, String)>,
    stopped: Option<Cause>,
    is_waiting: bool,
    has_asked: bool,
}

impl Presence {
    /// The sessions of this clone. Their texts join `objects`.
    pub(crate) fn of_clone(workspace: &Workspace, objects: &mut Objects) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for local in LocalSession::all(workspace)? {
            objects.draft.0.extend(local.draft.0);
            let place = local.session.place.clone().map(|place| (place, local.line));
            all.push(Self {
                place,
                ..Self::of(objects, local.session)?
            });
        }
        Ok(all)
    }

    /// The latest of the sessions that make up a view's task.
    pub(crate) fn in_view(objects: &Objects, references: &SessionRefs) -> Result<Option<Self>> {
        let mut sessions = LineSessions::stored(objects, references)?;
        let latest = sessions.roles().task.pop();
        latest
            .map(|at| Self::of(objects, sessions.0.swap_remove(at)))
            .transpose()
    }

    fn of(objects: &Objects, session: Session) -> Result<Self> {
        let step = session
            .steps
            .iter()
            .find(|step| step.status == StepStatus::InProgress);
        let task = session
            .prompts
            .first()
            .map(|prompt| prompt.text)
            .or(step.map(|step| step.text))
            .or(session.plan);
        let last_message = session
            .messages
            .last()
            .map(|text| objects.text(*text))
            .transpose()?;
        Ok(Self {
            task: task.map(|text| objects.text(text)).transpose()?,
            place: None,
            stopped: session.stopped,
            is_waiting: session.waiting,
            has_asked: last_message.is_some_and(|text| {
                text.trim_end_matches(['*', '_', ')'])
                    .ends_with(['?', '？'])
            }),
            author: session.author,
        })
    }

    /// Notes that it ran a command or edited a file at `time`.
    pub(crate) fn acted_at(&mut self, time: Time) {
        if time > self.author.time {
            self.author.time = time;
            self.is_waiting = false;
        }
    }

    pub(crate) fn state(&self, now: Time) -> AgentState {
        match self.stopped {
            _ if self.is_waiting => AgentState::Waiting,
            None if now.since(self.author.time) < SILENCE => AgentState::Working,
            Some(Cause::TurnEnded) if self.has_asked => AgentState::Waiting,
            Some(Cause::TurnEnded | Cause::Interrupted) => AgentState::Stopped,
            _ => AgentState::CutOff,
        }
    }
}
