//! The task as text, whole, for the command and the MCP tool.

use nests_engine::task::{OtherSession, Task};
use nests_engine::text::{count, one_line};

use crate::views::quoted;

/// What is most needed comes first, since a harness may cut a long answer.
pub(crate) fn task(task: &Task) -> String {
    if task.is_empty() {
        return "No task is recorded on this branch. `nests import` reads one from a harness's transcript.".into();
    }
    let mut parts = Vec::new();
    if let Some(stopped) = &task.stopped {
        parts.push(format!(
            "{}  {} {}.",
            stopped.time,
            one_line(&stopped.actor, 64),
            stopped.cause.words()
        ));
    }
    if !task.steps.is_empty() {
        parts.push(steps(task));
    }
    if task.prompts_elsewhere > 0 {
        let prompts = count(task.prompts_elsewhere, "prompt");
        parts.push(format!(
            "{prompts} and the user's answers stayed on the machine where they were typed."
        ));
    }
    for prompt in &task.prompts {
        let title = format!(
            "The user to {}, {}",
            one_line(&prompt.actor, 64),
            prompt.time
        );
        parts.push(titled(&title, &prompt.text));
    }
    if task.prompts_dropped > 0 {
        parts.push(format!(
            "Not kept: {} from the middle.",
            count(task.prompts_dropped, "prompt")
        ));
    }
    for answer in &task.answers {
        parts.push(format!(
            "{}\n{}",
            titled("The agent asked", &answer.question),
            titled("The user answered", &answer.answer)
        ));
    }
    if let Some(plan) = &task.plan {
        parts.push(titled("The plan", plan));
    }
    if let Some(message) = &task.preceding {
        parts.push(titled("The agent, before the latest prompt", message));
    }
    for message in &task.messages {
        parts.push(titled("The agent, since the latest prompt", message));
    }
    if let Some(summary) = &task.summary {
        parts.push(titled("The summary at the last compaction", summary));
    }
    for report in &task.subagents {
        parts.push(titled(
            &format!("A subagent ({})", one_line(&report.name, 64)),
            &report.result,
        ));
    }
    if let Some(earlier) = &task.earlier {
        parts.push(other_session("Before this task", earlier));
    }
    if let Some(aside) = &task.aside {
        parts.push(other_session("Later, changing nothing", aside));
    }
    for path in &task.transcripts {
        parts.push(format!("Transcript: {}", one_line(path, 1000)));
    }
    parts.join("\n\n")
}

fn titled(title: &str, text: &str) -> String {
    format!("{title}:\n{}", quoted(text))
}

fn steps(task: &Task) -> String {
    let mut lines = vec![match &task.steps_left_by {
        Some(actor) => format!(
            "Steps, as {} left them before a later session worked:",
            one_line(actor, 64)
        ),
        None => "Steps:".into(),
    }];
    for step in &task.steps {
        lines.push(format!(
            "  [{}] {}",
            step.status.words(),
            one_line(&step.text, 1000)
        ));
        lines.extend(step.detail.as_deref().map(quoted));
    }
    lines.join("\n")
}

fn other_session(title: &str, session: &OtherSession) -> String {
    let mut lines = vec![format!(
        "{title}: {}, {}",
        one_line(&session.actor, 64),
        session.time
    )];
    if let Some(prompt) = &session.prompt {
        lines.push(titled("It was asked", prompt));
    }
    if let Some(message) = &session.message {
        lines.push(titled("It said last", message));
    }
    lines.join("\n")
}
