//! What happens in a conversation, in terms that are the same for every harness.

use serde::Serialize;

use crate::object::{Cause, StepStatus};
use crate::secrets::Secrets;
use crate::text::{plain, without_context};

/// The most bytes that are kept of each kind of text.
const MAX_PROMPT: usize = 8 << 10;
const MAX_DOCUMENT: usize = 32 << 10;
const MAX_MESSAGE: usize = 8 << 10;
const MAX_ANSWER: usize = 2 << 10;
const MAX_LINE: usize = 1 << 10;
pub(super) const MAX_STEPS: usize = 100;
/// Of a longer text, only this much of each end is even read.
const MAX_READ: usize = 512 << 10;

/// One thing that was said or settled, as the harness gave it. Recording redacts and bounds it.
#[derive(Clone, Debug, PartialEq)]
pub enum TaskEntry {
    /// What the user typed.
    Prompt(String),
    /// The user's reply to a question of the agent's.
    Answer {
        /// In the agent's words.
        question: String,
        /// In the user's.
        answer: String,
    },
    /// The plan that the agent wrote.
    Plan(String),
    /// A plan that the user may have written.
    TypedPlan(String),
    /// The whole list of steps.
    Steps(Vec<Step>),
    /// Adds one step, or changes it.
    StepChange {
        /// The harness's name for the step.
        key: String,
        /// Needed for a new step.
        text: Option<String>,
        /// What it involves.
        detail: Option<String>,
        /// A new step is pending unless this says otherwise.
        status: Option<StepStatus>,
    },
    /// What the agent said.
    Message(String),
    /// What the harness put in place of the conversation when it compacted it.
    Summary(String),
    /// What a subagent reported.
    Subagent {
        /// Its type or its job.
        name: String,
        /// Its last message.
        result: String,
    },
    /// The agent needs the user's permission or answer to go on.
    Waiting,
    /// The agent stopped.
    Stopped(Cause),
}

/// An item of the agent's own list.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    /// What is to be done.
    pub text: String,
    /// How far it has got.
    pub status: StepStatus,
    /// What it involves, if the agent wrote that down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Step {
    /// A step with no detail.
    pub fn new(text: impl Into<String>, status: StepStatus) -> Self {
        Self {
            text: text.into(),
            status,
            detail: None,
        }
    }
}

impl StepStatus {
    /// Reads any harness's word for it. A word that is not known leaves the step open.
    pub fn named(name: &str) -> Self {
        match name.to_lowercase().replace(['_', '-', ' '], "").as_str() {
            "inprogress" => Self::InProgress,
            "completed" | "done" => Self::Completed,
            "deleted" | "cancelled" | "canceled" => Self::Dropped,
            _ => Self::Pending,
        }
    }

    /// In a word or two.
    pub fn words(self) -> &'static str {
        match self {
            Self::Pending => "to do",
            Self::InProgress => "in progress",
            Self::Completed => "done",
            Self::Dropped => "dropped",
        }
    }

    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::InProgress)
    }
}

impl Cause {
    /// What happened to the agent, to follow "it".
    pub fn words(self) -> &'static str {
        match self {
            Self::TurnEnded => "ended its turn",
            Self::UsageLimit => "was cut off by a usage limit",
            Self::Interrupted => "was interrupted by the user",
            Self::SessionEnded => "was cut off by the end of its session",
            Self::Error => "was cut off by an error of the model's service",
        }
    }
}

impl TaskEntry {
    /// With each text redacted and bounded. `None` if nothing is left of it.
    pub(super) fn recordable(self, secrets: &Secrets) -> Option<Self> {
        let clean = |text: String, max| recordable(secrets, &text, max);
        Some(match self {
            Self::Waiting => Self::Waiting,
            Self::Prompt(text) => Self::Prompt(clean(without_preamble(&text).into(), MAX_PROMPT)?),
            Self::Answer { question, answer } => Self::Answer {
                answer: recordable_answer(secrets, &question, &answer)?,
                question: clean(question, MAX_LINE).unwrap_or_default(),
            },
            Self::Plan(text) => Self::Plan(clean(text, MAX_DOCUMENT)?),
            Self::TypedPlan(text) => Self::TypedPlan(clean(text, MAX_DOCUMENT)?),
            Self::Steps(steps) => Self::Steps(recordable_steps(secrets, steps)),
            Self::StepChange {
                key,
                text,
                detail,
                status,
            } => Self::StepChange {
                key,
                text: text.and_then(|text| clean(text, MAX_LINE)),
                detail: detail.and_then(|detail| clean(detail, MAX_LINE)),
                status,
            },
            Self::Message(text) => Self::Message(clean(text, MAX_MESSAGE)?),
            Self::Summary(text) => Self::Summary(clean(text, MAX_DOCUMENT)?),
            Self::Subagent { name, result } => Self::Subagent {
                name: clean(name, MAX_LINE).unwrap_or_default(),
                result: clean(result, MAX_MESSAGE)?,
            },
            Self::Stopped(cause) => Self::Stopped(cause),
        })
    }
}

/// Apps that host an agent put their own instructions before what the user typed.
fn without_preamble(mut prompt: &str) -> &str {
    let after_block = |text, tag| {
        let inside = str::trim_start(text).strip_prefix(&format!("<{tag}>"))?;
        Some(inside.split_once(&format!("</{tag}>"))?.1)
    };
    let tags = ["system_instruction", "system-instruction"];
    while let Some(rest) = tags.iter().find_map(|tag| after_block(prompt, tag)) {
        prompt = rest;
    }
    prompt
}

/// A bare password is known for one only by the question that asked for it.
fn recordable_answer(secrets: &Secrets, question: &str, answer: &str) -> Option<String> {
    let question =
        &question[question.ceil_char_boundary(question.len().saturating_sub(MAX_LINE))..];
    let start = &answer[..answer.floor_char_boundary(MAX_ANSWER)];
    let together = format!(
        "{}: {start}",
        question.trim_end_matches(['?', ':', '.', ' '])
    );
    recordable(&secrets.clone().learn_from(&together), answer, MAX_ANSWER)
}

/// Of a list that is too long, the open steps are kept first.
fn recordable_steps(secrets: &Secrets, mut steps: Vec<Step>) -> Vec<Step> {
    if steps.len() > MAX_STEPS {
        steps.retain(|step| step.status.is_open());
        steps.truncate(MAX_STEPS);
    }
    let mut kept = Vec::new();
    for step in steps {
        if let Some(text) = recordable(secrets, &step.text, MAX_LINE) {
            kept.push(Step {
                text,
                status: step.status,
                detail: step
                    .detail
                    .and_then(|detail| recordable(secrets, &detail, MAX_LINE)),
            });
        }
    }
    kept
}

/// Redacted, and then cut in the middle, since a long text ends with what is wanted or left to do.
fn recordable(secrets: &Secrets, text: &str, max: usize) -> Option<String> {
    let text = without_context(&plain(&ends(text, 2 * MAX_READ)));
    let text = ends(&secrets.redact(text.trim()), max);
    Some(text).filter(|text| !text.is_empty())
}

fn ends(text: &str, max: usize) -> String {
    const CUT: &str = "\n[…]\n";
    if text.len() <= max {
        return text.into();
    }
    let half = max.saturating_sub(CUT.len()) / 2;
    let start = &text[..text.floor_char_boundary(half)];
    let end = &text[text.ceil_char_boundary(text.len() - half)..];
    format!("{start}{CUT}{end}")
}
