//! How entries change a session, and which part of it may leave the machine.

use super::entry::{MAX_STEPS, TaskEntry};
use crate::clock::Time;
use crate::object::{Answer, Cause, Id, ListedStep, Prompt, Session, StepStatus, SubagentResult};

/// The first prompts set the task, so they stay when the list is full.
const FIRST_PROMPTS: usize = 4;
const MAX_PROMPTS: usize = 40;
const MAX_ANSWERS: usize = 40;
const MAX_MESSAGES: usize = 4;
const MAX_SUBAGENTS: usize = 4;

impl Session<String> {
    /// Takes in an entry that is fit to record. Only a prompt counts again when it is repeated.
    pub(super) fn apply(&mut self, entry: TaskEntry, time: Time) {
        self.waiting = entry == TaskEntry::Waiting;
        match entry {
            TaskEntry::Waiting => {}
            TaskEntry::Prompt(text) => self.add_prompt(text, time),
            TaskEntry::Answer { question, answer } => {
                let answer = Answer { question, answer };
                if !self.answers.contains(&answer) {
                    push_bounded(&mut self.answers, answer, MAX_ANSWERS);
                }
            }
            TaskEntry::Plan(text) => self.set_plan(text, false),
            TaskEntry::TypedPlan(text) => self.set_plan(text, true),
            TaskEntry::Steps(steps) => {
                self.steps.clear();
                for step in steps {
                    self.steps.push(ListedStep {
                        key: None,
                        text: step.text,
                        detail: step.detail,
                        status: step.status,
                    });
                }
            }
            TaskEntry::StepChange {
                key,
                text,
                detail,
                status,
            } => {
                self.change_step(&key, text, detail, status);
            }
            TaskEntry::Message(text) => {
                self.messages.retain(|known| *known != text);
                push_bounded(&mut self.messages, text, MAX_MESSAGES);
            }
            TaskEntry::Summary(text) => self.summary = Some(text),
            TaskEntry::Subagent { name, result } => {
                if self.subagents.iter().all(|known| known.result != result) {
                    let report = SubagentResult { name, result };
                    push_bounded(&mut self.subagents, report, MAX_SUBAGENTS);
                }
            }
            // Every session ends, so that is the cause only where there is no other.
            TaskEntry::Stopped(Cause::SessionEnded) if self.stopped.is_some() => {}
            TaskEntry::Stopped(cause) => self.stopped = Some(cause),
        }
        self.steps.retain(|step| step.status != StepStatus::Dropped);
    }

    fn add_prompt(&mut self, text: String, time: Time) {
        self.prompts.push(Prompt { text, time });
        if self.prompts.len() > MAX_PROMPTS {
            self.prompts.remove(FIRST_PROMPTS);
        }
        self.asked += 1;
        self.stopped = None;
        if let Some(last) = self.messages.pop() {
            self.preceding = Some(last);
        }
        self.messages.clear();
    }

    fn set_plan(&mut self, text: String, is_typed: bool) {
        self.plan = Some(text);
        self.plan_is_typed = is_typed;
    }

    fn change_step(
        &mut self,
        key: &str,
        text: Option<String>,
        detail: Option<String>,
        status: Option<StepStatus>,
    ) {
        let key = Some(Id::of(key.as_bytes()).short());
        if let Some(step) = self.steps.iter_mut().find(|step| step.key == key) {
            if let Some(text) = text {
                step.text = text;
            }
            step.detail = detail.or(step.detail.take());
            step.status = status.unwrap_or(step.status);
        } else if let Some(text) = text {
            let status = status.unwrap_or(StepStatus::Pending);
            self.steps.push(ListedStep {
                key,
                text,
                detail,
                status,
            });
        }
        if self.steps.len() > MAX_STEPS {
            let done = self.steps.iter().position(|step| !step.status.is_open());
            self.steps.remove(done.unwrap_or(0));
        }
    }

    /// Joins a session that was read from its transcript with what hooks `heard` of it.
    pub(super) fn join(mut self, mut heard: Self) -> Self {
        self.author.actor.clone_from(&heard.author.actor);
        if self.asked < heard.asked {
            // The transcript is an earlier copy, or has lost its beginning.
            heard.transcript = self.transcript.take();
            heard.complete_from(self);
            return heard;
        }
        if self.asked == heard.asked {
            self.prompts = std::mem::take(&mut heard.prompts);
            if self.stopped.is_none() && heard.author.time >= self.author.time {
                self.stopped = heard.stopped;
            }
            if self.messages.is_empty() {
                self.messages = std::mem::take(&mut heard.messages);
            }
        }
        self.complete_from(heard);
        self
    }

    /// Takes what only `other` has.
    fn complete_from(&mut self, other: Self) {
        self.author.time = self.author.time.max(other.author.time);
        self.worked |= other.worked;
        self.summary = self.summary.take().or(other.summary);
        if self.plan.is_none() {
            self.plan = other.plan;
            self.plan_is_typed = other.plan_is_typed;
        }
        if self.steps.is_empty() {
            self.steps = other.steps;
        }
        if self.answers.len() < other.answers.len() {
            self.answers = other.answers;
        }
        if self.subagents.len() <= other.subagents.len() {
            self.subagents = other.subagents;
        }
    }
}

impl<T> Session<T> {
    /// What may go into a view. A compaction summary quotes the prompts, so it goes only with them.
    pub(super) fn shareable(mut self, with_prompts: bool) -> Self {
        self.transcript = None;
        self.place = None;
        self.waiting = false;
        if !with_prompts {
            self.prompts.clear();
            self.answers.clear();
            self.summary = None;
            if self.plan_is_typed {
                self.plan = None;
            }
        }
        self
    }

    /// A view may come from anyone. It holds no more than a writer would keep, and names no local file.
    pub(super) fn within_bounds(mut self) -> Self {
        self.prompts.truncate(MAX_PROMPTS);
        self.answers.truncate(MAX_ANSWERS);
        self.steps.truncate(MAX_STEPS);
        self.messages.truncate(MAX_MESSAGES);
        self.subagents.truncate(MAX_SUBAGENTS);
        self.shareable(true)
    }

    /// Whether it stopped in the middle of a turn, is still in one, or left steps open.
    pub(super) fn is_unfinished(&self) -> bool {
        self.stopped != Some(Cause::TurnEnded)
            || self.steps.iter().any(|step| step.status.is_open())
    }

    /// Whether the next agent needs it although it changed nothing.
    pub(super) fn is_worth_a_checkpoint(&self) -> bool {
        self.plan.is_some()
            || !self.steps.is_empty()
            || matches!(self.stopped, Some(Cause::UsageLimit | Cause::Error))
    }

    /// Whether anything but its end was heard of it.
    pub(super) fn has_content(&self) -> bool {
        self.worked
            || self.asked > 0
            || self.is_worth_a_checkpoint()
            || !self.messages.is_empty()
            || !self.answers.is_empty()
            || !self.subagents.is_empty()
            || self.summary.is_some()
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T, max: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(max));
}
