//! The task as people and programs see it.

use std::path::Path;

use serde::Serialize;

use super::entry::Step;
use super::line::LineSessions;
use crate::clock::Time;
use crate::error::Result;
use crate::object::{Answer, Cause, Session, SubagentResult};
use crate::store::Objects;

/// The state of the conversation on a line of work. It spans several sessions if they took over from
/// each other. Lists are oldest first.
#[derive(Debug, Default, Serialize)]
pub struct Task {
    /// What the user asked.
    pub prompts: Vec<Asked>,
    /// Prompts that stayed on another machine, as did the user's answers.
    pub prompts_elsewhere: usize,
    /// Prompts from the middle of a long session that were not kept.
    pub prompts_dropped: usize,
    /// What the user replied to the agent's questions.
    pub answers: Vec<Answer>,
    /// The latest plan.
    pub plan: Option<String>,
    /// The agent's own list.
    pub steps: Vec<Step>,
    /// Who kept that list, if a later session has worked since without keeping one.
    pub steps_left_by: Option<String>,
    /// What the agent said last before the latest prompt.
    pub preceding: Option<String>,
    /// The last things that it said since that prompt.
    pub messages: Vec<String>,
    /// What the harness put in place of the conversation when it last compacted it.
    pub summary: Option<String>,
    /// The latest reports of subagents.
    pub subagents: Vec<SubagentResult>,
    /// The agent of the latest session.
    pub actor: Option<String>,
    /// When that session was last heard.
    pub time: Option<Time>,
    /// `None` while the agent is at work, and if it was killed.
    pub stopped: Option<Stopped>,
    /// The harness's own transcripts, where they are on this machine.
    pub transcripts: Vec<String>,
    /// The session that finished its own work before this task began.
    pub earlier: Option<OtherSession>,
    /// A later session that changed nothing.
    pub aside: Option<OtherSession>,
}

/// A prompt.
#[derive(Debug, Serialize)]
pub struct Asked {
    /// What the user typed.
    pub text: String,
    /// The agent that it was put to.
    pub actor: String,
    /// When.
    pub time: Time,
    /// It was the first of its session.
    pub opens_session: bool,
}

/// How the latest session stopped.
#[derive(Debug, Serialize)]
pub struct Stopped {
    /// Why.
    pub cause: Cause,
    /// The agent.
    pub actor: String,
    /// When.
    pub time: Time,
}

/// A session that is no part of the task, in brief.
#[derive(Debug, Serialize)]
pub struct OtherSession {
    /// The agent.
    pub actor: String,
    /// When it was last heard.
    pub time: Time,
    /// Its first prompt, unless that stayed on another machine.
    pub prompt: Option<String>,
    /// Its last message.
    pub message: Option<String>,
}

impl Task {
    pub(crate) fn of(objects: &Objects, sessions: &LineSessions) -> Result<Self> {
        let roles = sessions.roles();
        let read = |at: usize| read(objects, &sessions.0[at]);
        let mut task = Self {
            earlier: roles.earlier.map(read).transpose()?.map(OtherSession::of),
            aside: roles.aside.map(read).transpose()?.map(OtherSession::of),
            ..Self::default()
        };
        let mut listed_by = None;
        for at in roles.task {
            let session = read(at)?;
            if !session.steps.is_empty() {
                listed_by = Some(session.author.actor.clone());
                task.steps_left_by = None;
            } else if session.worked {
                task.steps_left_by.clone_from(&listed_by);
            }
            task.take_in(session);
        }
        Ok(task)
    }

    /// Goes on with a later session.
    fn take_in(&mut self, session: Session<String>) {
        let actor = session.author.actor;
        if session.prompts.is_empty() {
            self.prompts_elsewhere = self.prompts_elsewhere.saturating_add(session.asked);
        } else {
            let dropped = session.asked.saturating_sub(session.prompts.len());
            self.prompts_dropped = self.prompts_dropped.saturating_add(dropped);
        }
        for (at, prompt) in session.prompts.into_iter().enumerate() {
            self.prompts.push(Asked {
                text: prompt.text,
                actor: actor.clone(),
                time: prompt.time,
                opens_session: at == 0,
            });
        }
        self.answers.extend(session.answers);
        self.subagents.extend(session.subagents);
        self.plan = session.plan.or(self.plan.take());
        self.summary = session.summary.or(self.summary.take());
        // Only a session that did the work can say that the earlier list no longer holds.
        if session.worked && !session.steps.is_empty() {
            self.steps.clear();
        }
        for step in session.steps {
            self.steps.push(Step {
                text: step.text,
                status: step.status,
                detail: step.detail,
            });
        }
        let said_before = self.messages.pop().or(self.preceding.take());
        self.preceding = session.preceding.or(said_before);
        self.messages = session.messages;
        self.actor = Some(actor.clone());
        self.time = Some(session.author.time);
        self.stopped = session.stopped.map(|cause| Stopped {
            cause,
            actor,
            time: session.author.time,
        });
        if let Some(path) = session.transcript.filter(|path| Path::new(path).is_file()) {
            self.transcripts.push(path);
        }
    }

    /// With prompts that belong to no session, if it has no others.
    pub(crate) fn or_bare(mut self, prompts: Vec<String>, time: Option<Time>) -> Self {
        if self.prompts.is_empty() {
            for text in prompts {
                self.prompts.push(Asked {
                    text,
                    actor: "an agent".into(),
                    time: time.unwrap_or_else(Time::now),
                    opens_session: false,
                });
            }
        }
        self
    }

    /// Whether nothing is known of any conversation.
    pub fn is_empty(&self) -> bool {
        self.time.is_none() && self.prompts.is_empty()
    }

    /// The steps that are not done.
    pub fn open_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.status.is_open())
    }
}

impl OtherSession {
    fn of(mut session: Session<String>) -> Self {
        Self {
            actor: session.author.actor,
            time: session.author.time,
            prompt: session.prompts.into_iter().next().map(|prompt| prompt.text),
            message: session.messages.pop(),
        }
    }
}

fn read(objects: &Objects, session: &Session) -> Result<Session<String>> {
    let mut problem = None;
    let session = session.clone().map(|id| {
        objects.text(id).unwrap_or_else(|error| {
            problem = Some(error);
            String::new()
        })
    });
    problem.map_or(Ok(session), Err)
}
