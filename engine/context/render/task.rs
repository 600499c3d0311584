//! The task in the context: in brief for the opening, and then as far as there is room.

use super::quote::{code, in_folder, inline, paragraphs, quoted};
use super::section::{Section, Share};
use crate::context::activity::{Action, LastCheck};
use crate::context::model::Context;
use crate::evidence::Outcome;
use crate::task::{Asked, Cause, OtherSession, StepStatus};
use crate::text::{count, some_of};

const MORE: &str = "nests task";
/// The most characters of a text that is shown on one line.
const BRIEF: usize = 240;
/// How many paragraphs of a long text are worth showing before the rest has had its turn.
const MAX_PARAGRAPHS: usize = 8;

impl Context {
    /// Whether the conversation went on after the written handoff, or there is none.
    fn is_task_ahead(&self) -> bool {
        let task = &self.conversation;
        let Some((_, written)) = self
            .handoffs
            .first()
            .and_then(|first| first.written_by.as_ref())
        else {
            return task.time.is_some();
        };
        let is_cut_off = |cause: Cause| cause != Cause::TurnEnded;
        task.prompts
            .last()
            .is_some_and(|prompt| prompt.time > *written)
            || task
                .stopped
                .as_ref()
                .is_some_and(|stop| is_cut_off(stop.cause) && stop.time >= *written)
    }

    /// Whether the latest session stopped in the middle of a turn, or has not stopped.
    fn is_in_mid_turn(&self) -> bool {
        let stopped = self.conversation.stopped.as_ref();
        self.is_task_ahead() && stopped.is_none_or(|stop| stop.cause != Cause::TurnEnded)
    }

    /// What the agent said last, if that was after any written handoff, and who it was.
    pub(super) fn last_words(&self) -> Option<(&str, &str)> {
        let task = &self.conversation;
        if self.is_task_ahead() {
            return task
                .actor
                .as_deref()
                .zip(task.messages.last().map(String::as_str));
        }
        let first = self.handoffs.first()?;
        Some((&first.actor, first.last_message.as_deref()?))
    }

    /// The prompts that the opening quotes: the first that says anything, and the latest.
    fn opening_prompts(&self) -> (Option<usize>, Option<usize>) {
        let prompts = &self.conversation.prompts;
        let is_bare_command = |prompt: &Asked| {
            prompt.text.starts_with('/') && !prompt.text.contains(char::is_whitespace)
        };
        let latest = prompts.len().checked_sub(1);
        let first = prompts.iter().position(|prompt| !is_bare_command(prompt));
        (first.filter(|first| Some(*first) != latest), latest)
    }

    /// What was asked, why the work stopped, and what is left.
    pub(super) fn task_in_brief(&self) -> Vec<String> {
        let task = &self.conversation;
        let mut items = Vec::new();
        let (first, latest) = self.opening_prompts();
        if let Some(at) = first {
            let prompt = &task.prompts[at];
            // An unfinished task may have been given up, so the reader should see how old it is.
            let when = match task.prompts[at + 1..]
                .iter()
                .any(|later| later.opens_session)
            {
                true => format!(", in an earlier session {}", prompt.time.ago(self.time)),
                false => String::new(),
            };
            items.push(format!(
                "The user first asked{when}: {}",
                quoted(&prompt.text, BRIEF)
            ));
        }
        if let Some(at) = latest {
            items.push(format!(
                "The user last asked: {}",
                quoted(&task.prompts[at].text, BRIEF)
            ));
        }
        if task.prompts_elsewhere > 0 {
            let prompts = count(task.prompts_elsewhere, "prompt");
            items.push(format!(
                "{prompts} of this task stayed on the machine where the user typed. If the task is unclear, ask."
            ));
        }
        if self.is_in_mid_turn() {
            let actor = inline(task.actor.as_deref().unwrap_or_default(), 64);
            items.push(match &task.stopped {
                Some(stop) => format!(
                    "Unfinished: {actor} {}, {}.",
                    stop.cause.words(),
                    stop.time.ago(self.time)
                ),
                None => format!(
                    "Unfinished: {actor} has not ended its turn. It is at work, or was killed."
                ),
            });
        }
        let mut open: Vec<_> = task.open_steps().collect();
        open.sort_by_key(|step| step.status != StepStatus::InProgress);
        if let Some(next) = open.first() {
            let steps = count(task.steps.len(), "step");
            items.push(format!(
                "Left: {} of {steps}, starting with {}",
                open.len(),
                quoted(&next.text, 120)
            ));
        }
        if let Some(check) = self.last_check.as_ref().filter(|_| !task.is_empty()) {
            items.push(last_check(check));
        }
        items
    }

    /// What is left, and what the user has settled.
    pub(super) fn open_matters(&self) -> [Section; 2] {
        [self.steps(), self.answers()]
    }

    /// What the user and the agent said last.
    pub(super) fn conversation_sections(&self) -> Vec<Section> {
        let task = &self.conversation;
        let (first, latest) = self.opening_prompts();
        let preceding = task.preceding.as_deref().filter(|_| self.is_task_ahead());
        let preceding = preceding.map(paragraphs).unwrap_or_default();
        let mut transcripts = Vec::new();
        for path in task.transcripts.iter().rev() {
            transcripts.push(format!("- `{}`", inline(path, 400).replace('`', "'")));
        }
        vec![
            Share::Prompts
                .prose(
                    "The user's last prompt, in full",
                    MORE,
                    self.long_prompt(latest),
                )
                .at_most(MAX_PARAGRAPHS),
            self.other_prompts(),
            Share::Prompts
                .prose(
                    "The user's first prompt, in full",
                    MORE,
                    self.long_prompt(first),
                )
                .at_most(MAX_PARAGRAPHS / 2),
            self.latest_actions(),
            Share::Words
                .prose(
                    "What the agent had said before the last prompt",
                    MORE,
                    preceding,
                )
                .at_most(MAX_PARAGRAPHS),
            Share::Rest
                .section("The whole transcript, on this machine", MORE, transcripts)
                .at_most(2),
        ]
    }

    /// The longer texts, and the sessions around the task.
    pub(super) fn background_sections(&self) -> Vec<Section> {
        let task = &self.conversation;
        let prose = |text: Option<&str>| text.map(paragraphs).unwrap_or_default();
        let mut reports = Vec::new();
        for report in task.subagents.iter().rev() {
            reports.push(format!(
                "- {}: {}",
                quoted(&report.name, 60),
                quoted(&report.result, BRIEF)
            ));
        }
        vec![
            Share::Plan.outline("The plan", MORE, prose(task.plan.as_deref())),
            Share::Plan.prose(
                "The summary at the last compaction",
                MORE,
                prose(task.summary.as_deref()),
            ),
            Share::Words
                .prose(
                    "Its last report of work",
                    "nests show",
                    prose(self.earlier_report()),
                )
                .at_most(MAX_PARAGRAPHS / 2),
            Share::Words.section("What subagents reported", MORE, reports),
            Share::Rest.section("Other sessions on this branch", MORE, self.other_sessions()),
        ]
    }

    fn steps(&self) -> Section {
        let task = &self.conversation;
        let mut items = Vec::new();
        // The open steps come first, then what the next ones involve, then the steps that are done.
        let mut ranks = Vec::new();
        for step in &task.steps {
            items.push(format!(
                "- {}: {}",
                step.status.words(),
                quoted(&step.text, 160)
            ));
            ranks.push(if step.status.is_open() { 0 } else { 2 });
            let has_room = ranks.iter().filter(|rank| **rank == 1).count() < 3;
            if let Some(detail) = step
                .detail
                .as_deref()
                .filter(|_| step.status.is_open() && has_room)
            {
                items.push(format!("  {}", quoted(detail, BRIEF)));
                ranks.push(1);
            }
        }
        let title = match &task.steps_left_by {
            Some(actor) => format!(
                "Steps, as {} left them before a later session worked",
                inline(actor, 64)
            ),
            None => "Steps, by the agent's own list".into(),
        };
        let most = ranks.iter().filter(|rank| **rank < 2).count() + 8;
        Share::Steps
            .section(&title, MORE, items)
            .ranked(&ranks)
            .at_most(most)
    }

    fn answers(&self) -> Section {
        let mut items = Vec::new();
        for answer in &self.conversation.answers {
            items.push(format!(
                "- {} → {}",
                quoted(&answer.question, 140),
                quoted(&answer.answer, 300)
            ));
        }
        let newest_first = (0..items.len()).rev();
        Share::Answers
            .section("What the user answered", MORE, items)
            .in_order(newest_first)
    }

    /// Nothing if the opening shows it whole, or if it is the plan.
    fn long_prompt(&self, at: Option<usize>) -> Vec<String> {
        let task = &self.conversation;
        let Some(text) = at.map(|at| &task.prompts[at].text) else {
            return Vec::new();
        };
        let is_plan = task
            .plan
            .as_deref()
            .is_some_and(|plan| text.contains(start(plan)));
        if is_plan || text.chars().count() <= BRIEF {
            return Vec::new();
        }
        paragraphs(text)
    }

    /// They hold the user's corrections. The latest matter most, with those that set a session going.
    fn other_prompts(&self) -> Section {
        let (first, latest) = self.opening_prompts();
        let mut items = Vec::new();
        let mut openers = Vec::new();
        for (at, prompt) in self.conversation.prompts.iter().enumerate() {
            if first != Some(at) && latest != Some(at) {
                if prompt.opens_session || items.is_empty() {
                    openers.push(items.len());
                }
                items.push(format!("- {}", quoted(&prompt.text, 400)));
            }
        }
        let newest_first = (0..items.len()).rev();
        let order = newest_first
            .clone()
            .take(3)
            .chain(openers.into_iter().rev())
            .chain(newest_first);
        Share::Prompts
            .section("The user's other prompts, oldest first", MORE, items)
            .in_order(order)
            .at_most(16)
    }

    /// Where a turn that was cut off had got to.
    fn latest_actions(&self) -> Section {
        let mut items = Vec::new();
        if self.is_in_mid_turn() {
            let messages = &self.conversation.messages;
            for message in &messages[..messages.len().saturating_sub(1)] {
                items.push(format!("- said {}", quoted(message, BRIEF)));
            }
            items.extend(self.actions.iter().map(action));
        }
        let newest_first = (0..items.len()).rev();
        Share::Words
            .section("What the agent said and did last", "nests events", items)
            .in_order(newest_first)
    }

    /// The last message of a turn that did something, unless it is shown already.
    fn earlier_report(&self) -> Option<&str> {
        let task = &self.conversation;
        let report = self.handoffs.first()?.last_message.as_deref()?;
        let others = [&task.earlier, &task.aside].into_iter().flatten();
        let mut shown = others
            .filter_map(|other| other.message.as_ref())
            .chain(&task.messages)
            .chain(&task.preceding);
        let is_shown = shown.any(|text| start(text) == start(report));
        Some(report).filter(|_| self.is_task_ahead() && !is_shown)
    }

    fn other_sessions(&self) -> Vec<String> {
        let task = &self.conversation;
        let mut items = Vec::new();
        if let Some(earlier) = &task.earlier {
            items.push(self.other_session("Before this task", earlier));
        }
        if let Some(aside) = task.aside.as_ref().filter(|aside| aside.prompt.is_some()) {
            items.push(self.other_session("Later, changing nothing", aside));
        }
        items
    }

    fn other_session(&self, when: &str, session: &OtherSession) -> String {
        let mut item = format!(
            "- {when}: {}, {}.",
            inline(&session.actor, 64),
            session.time.ago(self.time)
        );
        if let Some(prompt) = &session.prompt {
            item += &format!(" It was asked {}.", quoted(prompt, 160));
        }
        if let Some(message) = &session.message {
            item += &format!(" It said last {}.", quoted(message, BRIEF));
        }
        item
    }
}

/// Enough of a text to know it by, however it was cut.
fn start(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

fn last_check(check: &LastCheck) -> String {
    let outcome = match check.outcome {
        Outcome::Passed => "passed",
        Outcome::Failed => "failed",
        Outcome::Inconclusive => "was inconclusive",
    };
    let tree = match (check.current, check.imported) {
        (true, _) => " on this tree",
        (_, true) => ", by the transcript, which proves nothing of this tree",
        _ if check.outcome == Outcome::Inconclusive => "",
        _ => " on an earlier tree",
    };
    let command = inline(&check.command, BRIEF).replace('`', "'");
    format!(
        "The last check, `{command}`{}, {outcome}{tree}.",
        in_folder(&check.folder)
    )
}

fn action(action: &Action) -> String {
    match action {
        Action::Edited { paths } => {
            let paths: Vec<_> = paths.iter().map(|path| code(&path.to_string())).collect();
            format!("- edited {}", some_of(&paths, 5))
        }
        Action::Ran {
            command,
            folder,
            exit_code,
        } => {
            let result = match exit_code {
                Some(0) => String::new(),
                Some(exit) => format!(", exit {exit}"),
                None => ", with no result seen".into(),
            };
            format!("- ran {}{}{result}", code(command), in_folder(folder))
        }
    }
}
