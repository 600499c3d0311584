//! Claude Code. Which event fires says whether a command failed; no payload has an exit code field.

use std::path::Path;

use nests_engine::context::Reader;
use nests_engine::task::{Cause, StepStatus, TaskEntry};
use serde_json::Value;

use super::adapter::{
    Adapter, Happening, HooksForm, Launch, ServerForm, UserFiles, command, cwd, folder_in,
    nested_answer, notification, push_saved_output, steps, text, transcript_path, turn_end,
};
use super::claude_transcript;

/// How Claude Code hands an approved plan to a fresh session, and what it puts after the plan.
const PLAN_OPENING: &str = "Implement the following plan:";
const PLAN_CLOSING: &str = "If you need specific details from before exiting plan mode";

pub(super) static ADAPTER: Adapter = Adapter {
    name: "claude",
    reader: Reader::Claude,
    sign_variable: "CLAUDECODE",
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    instructions_file: "CLAUDE.md",
    hooks_file: ".claude/settings.json",
    mcp_file: ".mcp.json",
    user_files,
    hooks_form: HooksForm::Grouped,
    server_form: ServerForm::Json,
    hooks: &[
        ("SessionStart", "", 30),
        ("UserPromptSubmit", "", 10),
        ("PreToolUse", "Bash", 30),
        (
            "PostToolUse",
            "Bash|Write|Edit|MultiEdit|NotebookEdit|TodoWrite|TaskCreate|TaskUpdate|ExitPlanMode|AskUserQuestion",
            30,
        ),
        ("PostToolUseFailure", "Bash", 30),
        ("Notification", "permission_prompt|elicitation_dialog", 10),
        ("PreCompact", "", 60),
        ("PostCompact", "", 10),
        ("SubagentStop", "", 60),
        ("Stop", "", 60),
        ("StopFailure", "", 60),
        ("SessionEnd", "", 30),
    ],
    how_to_trust: "Start it in the root of the checkout, and trust the folder.",
    launch: Launch {
        program: "claude",
        before_prompt: "--",
        takes_prompt: &[],
        attaches_mentions: true,
    },
    read,
    transcripts: Some(claude_transcript::TRANSCRIPTS),
    folder: cwd,
    transcript: transcript_path,
    identity: |_| None,
    answer: |reply| Some(nested_answer(reply, "UserPromptSubmit")),
};

fn user_files(home: &Path) -> UserFiles {
    let chosen = folder_in("CLAUDE_CONFIG_DIR");
    UserFiles {
        mcp: chosen.as_deref().unwrap_or(home).join(".claude.json"),
        hooks: chosen.unwrap_or(home.join(".claude")).join("settings.json"),
    }
}

pub(super) fn read(payload: &Value) -> Happening {
    let call = text(payload, "/tool_use_id").to_owned();
    match (
        text(payload, "/hook_event_name"),
        text(payload, "/tool_name"),
    ) {
        ("SessionStart", _) => Happening::SessionStart,
        ("UserPromptSubmit", _) => prompt(text(payload, "/prompt")),
        ("PreToolUse", "Bash") => Happening::BeforeCommand {
            call,
            line: text(payload, "/tool_input/command").into(),
        },
        ("PostToolUse", "Bash") => succeeded(payload, call),
        ("PostToolUseFailure", "Bash") => {
            let error = text(payload, "/error");
            let (first, output) = error.split_once('\n').unwrap_or((error, ""));
            let exit_code = first
                .strip_prefix("Exit code ")
                .and_then(|code| code.trim().parse().ok());
            let mut seen = command(
                payload,
                exit_code,
                if exit_code.is_some() { output } else { error },
            );
            seen.interrupted = payload["is_interrupt"] == true;
            seen.lost_end = output.contains(" characters truncated]");
            Happening::AfterCommand { call, seen }
        }
        ("PostToolUse", "Write" | "Edit" | "MultiEdit") => {
            Happening::Edited(vec![text(payload, "/tool_input/file_path").into()])
        }
        ("PostToolUse", "NotebookEdit") => {
            Happening::Edited(vec![text(payload, "/tool_input/notebook_path").into()])
        }
        // A subagent's list is its own, and would replace that of the session.
        ("PostToolUse", "TodoWrite") if payload["agent_id"].is_null() => {
            steps(&payload["tool_input"]["todos"], "content")
        }
        ("PostToolUse", "TaskCreate") => step_change(payload, "/tool_response/task/id"),
        ("PostToolUse", "TaskUpdate") => step_change(payload, "/tool_input/taskId"),
        ("PostToolUse", "ExitPlanMode") => {
            let approved = payload["tool_response"]["plan"].as_str();
            let plan = approved.unwrap_or(text(payload, "/tool_input/plan"));
            Happening::Task(vec![TaskEntry::Plan(plan.into())])
        }
        ("PostToolUse", "AskUserQuestion") => answers(payload),
        ("PostCompact", _) => {
            let summary = text(payload, "/compact_summary");
            // What comes before the summary is the model's thinking.
            let summary = between(summary, "summary").unwrap_or(summary);
            Happening::Task(vec![TaskEntry::Summary(summary.into())])
        }
        // It compacts with a subagent of no type, whose message is the summary.
        ("SubagentStop", _) if payload["agent_type"] == "" => Happening::Nothing,
        ("Stop" | "SubagentStop", _) => turn_end(payload, "last_assistant_message"),
        // After an API error, the last message is the error's text and not the agent's words.
        ("StopFailure", _) => Happening::Stop(Some(cause_of(text(payload, "/error")))),
        ("SessionEnd", _) => Happening::Stop(Some(Cause::SessionEnded)),
        ("PermissionRequest", _) | ("PreToolUse", "AskUserQuestion" | "ExitPlanMode") => {
            Happening::Task(vec![TaskEntry::Waiting])
        }
        ("Notification", _) => notification(payload),
        ("PreCompact", _) => Happening::Stop(None),
        _ => Happening::Nothing,
    }
}

pub(super) fn cause_of(error: &str) -> Cause {
    match error {
        "rate_limit" | "billing_error" => Cause::UsageLimit,
        _ => Cause::Error,
    }
}

/// `key` points to the step's id.
fn step_change(payload: &Value, key: &str) -> Happening {
    let key = match payload.pointer(key) {
        _ if payload["tool_response"]["success"] == false => return Happening::Nothing,
        Some(Value::String(key)) => key.clone(),
        Some(number) => number.to_string(),
        None => text(payload, "/tool_use_id").into(),
    };
    let field = |name: &str| payload["tool_input"][name].as_str();
    Happening::Task(vec![TaskEntry::StepChange {
        key,
        text: field("subject").map(Into::into),
        detail: field("description").map(Into::into),
        status: field("status").map(StepStatus::named),
    }])
}

fn answers(payload: &Value) -> Happening {
    let given = payload["tool_response"]["answers"].as_object();
    let given = given.or(payload["tool_input"]["answers"].as_object());
    let mut entries = Vec::new();
    for (question, answer) in given.into_iter().flatten() {
        let mut answer = answer
            .as_str()
            .map_or_else(|| answer.to_string(), Into::into);
        if let Some(notes) = payload["tool_response"]["annotations"][question]["notes"].as_str() {
            answer += &format!(" ({notes})");
        }
        entries.push(TaskEntry::Answer {
            question: question.clone(),
            answer,
        });
    }
    Happening::Task(entries)
}

fn succeeded(payload: &Value, call: String) -> Happening {
    let response = &payload["tool_response"];
    let mut seen = command(payload, None, "");
    seen.detached = !response["backgroundTaskId"].is_null();
    seen.interrupted = response["interrupted"] == true;
    // It reports exit status 1 from grep and the like as a success, with an interpretation.
    let is_finished = response["stdout"].is_string() && !seen.detached && !seen.interrupted;
    seen.exit_code =
        is_finished.then_some(i32::from(!response["returnCodeInterpretation"].is_null()));
    let saved = response["persistedOutputPath"].as_str();
    if !saved.is_some_and(|path| push_saved_output(&mut seen, path)) {
        seen.lost_end = saved.is_some();
        for stream in ["/stdout", "/stderr"] {
            seen.output.push(text(response, stream).as_bytes());
        }
    }
    Happening::AfterCommand { call, seen }
}

/// What stands between the first pair of these tags.
pub(super) fn between<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>"))?.0)
}

/// What a session, a teammate or a subagent sent comes in a tag that says so, perhaps after one line.
fn from_another_agent(prompt: &str) -> Option<TaskEntry> {
    const SENDERS: [&str; 6] = [
        "agent",
        "channel",
        "cross-session",
        "peer",
        "subagent",
        "teammate",
    ];
    let (lead, rest) = prompt.trim_start().split_once('<')?;
    let (opening, body) = rest.split_once('>')?;
    let tag = opening.split_whitespace().next()?;
    let sender = tag.strip_suffix("-message").unwrap_or(tag);
    let is_announced =
        lead.trim_end().ends_with("sent a message:") && lead.trim_end().lines().count() == 1;
    if !SENDERS.contains(&sender) || !(lead.is_empty() || is_announced) {
        return None;
    }
    Some(TaskEntry::Subagent {
        name: opening.split('"').nth(1).unwrap_or(sender).into(),
        result: body.rsplit_once(&format!("</{tag}>"))?.0.into(),
    })
}

/// An approved plan, another agent's message and the end of a background command arrive as if the user had typed them.
pub(super) fn prompt(prompt: &str) -> Happening {
    if let Some(plan) = prompt.strip_prefix(PLAN_OPENING) {
        let plan = match plan.rsplit_once(PLAN_CLOSING) {
            Some((plan, _)) => TaskEntry::Plan(plan.into()),
            None => TaskEntry::TypedPlan(plan.into()),
        };
        return Happening::Task(vec![TaskEntry::Prompt(prompt.into()), plan]);
    }
    if let Some(message) = from_another_agent(prompt) {
        return Happening::Task(vec![message]);
    }
    if !prompt.trim_start().starts_with("<task-notification>") {
        return Happening::Prompt(prompt.into());
    }
    let field = |name: &str| between(prompt, name);
    // The summary quotes the model's description of the command, if it gave one, and not its line.
    let code = |summary: &str| {
        summary
            .rsplit_once('"')?
            .1
            .split_once("exit code ")?
            .1
            .trim_end_matches(')')
            .parse()
            .ok()
    };
    field("tool-use-id").map_or(Happening::Nothing, |call| Happening::BackgroundEnded {
        call: call.into(),
        exit_code: field("summary").and_then(code),
    })
}
