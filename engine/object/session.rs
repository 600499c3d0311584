//! What is kept of one conversation. Every text is a leaf of its own, so that purge can drop it.

use serde::{Deserialize, Serialize};

use super::{Author, Kind, TextId};
use crate::clock::Time;

/// The state of one conversation. `T` is a text's id as stored, or the text itself while it is changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Session<T = TextId> {
    /// With the time of its last entry.
    pub author: Author,
    /// It changed files or made a commit.
    pub worked: bool,
    /// The first prompts and the latest, oldest first.
    pub prompts: Vec<Prompt<T>>,
    /// How many prompts there were, with those that were dropped or kept back.
    pub asked: usize,
    pub answers: Vec<Answer<T>>,
    pub plan: Option<T>,
    /// The user typed the plan, so it goes only where prompts go.
    pub plan_is_typed: bool,
    pub steps: Vec<ListedStep<T>>,
    /// What the agent said last before the latest prompt, which may be a mere "yes" to it.
    pub preceding: Option<T>,
    /// The last things that it said since that prompt.
    pub messages: Vec<T>,
    pub summary: Option<T>,
    pub subagents: Vec<SubagentResult<T>>,
    pub stopped: Option<Cause>,
    /// Its last entry asked the user for a permission or an answer. Never in a view.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waiting: bool,
    /// The path of the harness's own transcript. Never in a view.
    pub transcript: Option<T>,
    /// The worktree that it was last heard in. Never in a view.
    pub place: Option<String>,
}

impl Kind for Session {
    const NAME: &'static str = "session";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Prompt<T> {
    pub text: T,
    pub time: Time,
}

/// What the user replied when the agent asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer<T = String> {
    /// In the agent's words.
    pub question: T,
    /// The option that the user chose, or their own words.
    pub answer: T,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ListedStep<T> {
    /// A hash of the harness's name for it, if steps are changed one by one.
    pub key: Option<String>,
    pub text: T,
    pub detail: Option<T>,
    pub status: StepStatus,
}

/// What a subagent reported when it finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SubagentResult<T = String> {
    /// Its type or its job.
    pub name: T,
    /// Its last message.
    pub result: T,
}

/// How far a step has got, by the agent's own account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    /// Begun.
    InProgress,
    /// Done.
    Completed,
    /// No longer wanted. Such a step leaves the list.
    Dropped,
    /// Not begun.
    #[serde(other)]
    Pending,
}

/// Why a session stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The agent ended its turn by itself.
    TurnEnded,
    /// A usage limit, a rate limit or a lack of credit cut it off.
    UsageLimit,
    /// The user interrupted it.
    Interrupted,
    /// The session ended in the middle of a turn.
    SessionEnded,
    /// Another error of the model's service cut it off.
    #[serde(other)]
    Error,
}

impl<T> Session<T> {
    pub(crate) fn new(author: Author) -> Self {
        Self {
            author,
            worked: false,
            prompts: Vec::new(),
            asked: 0,
            answers: Vec::new(),
            plan: None,
            plan_is_typed: false,
            steps: Vec::new(),
            preceding: None,
            messages: Vec::new(),
            summary: None,
            subagents: Vec::new(),
            stopped: None,
            waiting: false,
            transcript: None,
            place: None,
        }
    }

    /// The same session, with each text in another form.
    pub(crate) fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Session<U> {
        let mut prompts = Vec::new();
        for Prompt { text, time } in self.prompts {
            let text = convert(text);
            prompts.push(Prompt { text, time });
        }
        let mut answers = Vec::new();
        for Answer { question, answer } in self.answers {
            answers.push(Answer {
                question: convert(question),
                answer: convert(answer),
            });
        }
        let mut steps = Vec::new();
        for step in self.steps {
            steps.push(ListedStep {
                key: step.key,
                text: convert(step.text),
                detail: step.detail.map(&mut convert),
                status: step.status,
            });
        }
        let mut subagents = Vec::new();
        for SubagentResult { name, result } in self.subagents {
            subagents.push(SubagentResult {
                name: convert(name),
                result: convert(result),
            });
        }
        Session {
            author: self.author,
            worked: self.worked,
            prompts,
            asked: self.asked,
            answers,
            plan: self.plan.map(&mut convert),
            plan_is_typed: self.plan_is_typed,
            steps,
            preceding: self.preceding.map(&mut convert),
            messages: self.messages.into_iter().map(&mut convert).collect(),
            summary: self.summary.map(&mut convert),
            subagents,
            stopped: self.stopped,
            waiting: self.waiting,
            transcript: self.transcript.map(&mut convert),
            place: self.place,
        }
    }
}

impl Author {
    /// Tells its session from others. A caller that has no session is known by its name.
    pub(crate) fn session_key(&self) -> &str {
        self.session.as_deref().unwrap_or(&self.actor)
    }
}
