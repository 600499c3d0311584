//! Copilot CLI, whose hooks get Claude Code's names for events and tools. The exit code is in a
//! status line that it puts after the output.

use std::path::{Path, PathBuf};
use std::time::Duration;

use nests_engine::context::Reader;
use nests_engine::object::Id;
use nests_engine::task::{Cause, TaskEntry};
use serde_json::Value;

use super::adapter::{
    Adapter, Happening, HooksForm, Launch, ServerForm, TurnEnd, UserFiles, command, cwd,
    flat_answer, folder_in, notification, patched_files, push_saved_output, read_plan, text,
    transcript_path, turn_end,
};
use super::copilot_transcript;
use super::transcript::own_folder;

pub(super) static ADAPTER: Adapter = Adapter {
    name: "copilot",
    reader: Reader::Agent,
    sign_variable: "COPILOT_CLI",
    session_variable: Some("COPILOT_AGENT_SESSION_ID"),
    instructions_file: "AGENTS.md",
    hooks_file: ".github/hooks/nests.json",
    mcp_file: ".github/mcp.json",
    user_files,
    hooks_form: HooksForm::Flat {
        through_shell: true,
    },
    server_form: ServerForm::Json,
    hooks: &[
        ("SessionStart", "", 30),
        ("UserPromptSubmit", "", 10),
        ("PreToolUse", "Bash", 30),
        (
            "PostToolUse",
            "Bash|Write|Edit|AskUserQuestion|exit_plan_mode|sql",
            30,
        ),
        (
            "Notification",
            "shell_completed|permission_prompt|elicitation_dialog",
            30,
        ),
        ("ErrorOccurred", "", 60),
        ("PreCompact", "", 60),
        ("SubagentStop", "", 60),
        ("Stop", "", 60),
        ("SessionEnd", "", 30),
    ],
    how_to_trust: "Start it here, and trust the folder. With -p, add --trust-folder.",
    launch: Launch {
        program: "copilot",
        before_prompt: "--interactive",
        takes_prompt: &["-p", "--prompt", "-i", "--interactive"],
        attaches_mentions: true,
    },
    read,
    transcripts: Some(copilot_transcript::TRANSCRIPTS),
    folder: cwd,
    transcript,
    // It runs the hooks of Claude Code too. A payload has its time, to the millisecond.
    identity: |payload| Some(Id::of(payload.to_string().as_bytes())),
    answer: flat_answer,
};

pub(super) const TRANSCRIPT: &str = "events.jsonl";

pub(super) fn sessions_folder() -> Option<PathBuf> {
    Some(own_folder("COPILOT_HOME", ".copilot")?.join("session-state"))
}

/// Only some payloads name it.
fn transcript(payload: &Value) -> Option<PathBuf> {
    let is_id = |id: &&str| id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    transcript_path(payload).or_else(|| {
        let session = payload["parent_agent_id"]
            .as_str()
            .or(payload["session_id"].as_str());
        Some(
            sessions_folder()?
                .join(session.filter(is_id)?)
                .join(TRANSCRIPT),
        )
    })
}

fn user_files(home: &Path) -> UserFiles {
    let folder = folder_in("COPILOT_HOME").unwrap_or(home.join(".copilot"));
    UserFiles {
        hooks: folder.join("hooks/nests.json"),
        mcp: folder.join("mcp-config.json"),
    }
}

/// Claude Code's own payloads have no time, and always name one of its transcripts.
pub(super) fn sent(payload: &Value) -> bool {
    payload["timestamp"].is_string()
        && payload["transcript_path"]
            .as_str()
            .is_none_or(|path| Path::new(path).ends_with(TRANSCRIPT))
}

fn read(payload: &Value) -> Happening {
    let is_subagent = !payload["agent_id"].is_null();
    match text(payload, "/hook_event_name") {
        "SessionStart" => Happening::SessionStart,
        // A subagent's prompt is not the user's.
        "UserPromptSubmit" | "Stop" if is_subagent => Happening::Nothing,
        "UserPromptSubmit" => Happening::Prompt(typed(text(payload, "/prompt")).into()),
        "PreToolUse" if payload["tool_name"] == "Bash" => Happening::BeforeCommand {
            call: call(payload),
            line: text(payload, "/tool_input/command").into(),
        },
        "PostToolUse" => after_tool(payload),
        "Notification" if payload["notification_type"] == "shell_completed" => {
            shell_ended(text(payload, "/sessionId"), text(payload, "/message"))
        }
        "Notification" => notification(payload),
        "SubagentStop" => turn_end(payload, "last_assistant_message"),
        "Stop" => Happening::TurnEnd(TurnEnd {
            last_message: transcript(payload).and_then(|path| last_message(&path)),
            was_sent_back: payload["stop_hook_active"] == true,
            is_subagent: false,
        }),
        "ErrorOccurred" if payload["error_context"] == "model_call" => failure(payload),
        "SessionEnd" => Happening::Stop(Some(Cause::SessionEnded)),
        "PreCompact" => Happening::Stop(None),
        _ => Happening::Nothing,
    }
}

/// Only the transcript has it. Copilot does not wait for that to be written, so this does, briefly.
fn last_message(transcript: &Path) -> Option<String> {
    for pause in [0, 30, 200] {
        std::thread::sleep(Duration::from_millis(pause));
        if let [
            ..,
            TaskEntry::Message(message),
            TaskEntry::Stopped(Cause::TurnEnded),
        ] = &copilot_transcript::TRANSCRIPTS.last_entries(transcript)[..]
        {
            return Some(message.clone());
        }
    }
    None
}

/// It reports each failed try, and never that it gave up. If a later try succeeds, the end of the turn
/// replaces this cause.
fn failure(payload: &Value) -> Happening {
    let message = text(payload, "/error/message")
        .to_lowercase()
        .replace('_', " ");
    let limits = ["quota", "rate limit", "usage limit", "too many requests"];
    if limits.iter().any(|words| message.contains(words)) {
        Happening::Stop(Some(Cause::UsageLimit))
    } else if payload["recoverable"] == false {
        Happening::Stop(Some(Cause::Error))
    } else {
        Happening::Nothing
    }
}

/// Its calls have no id.
fn call(payload: &Value) -> String {
    ["/session_id", "/agent_id", "/tool_input/command"]
        .map(|field| text(payload, field))
        .join(" ")
}

/// What the user typed, without the request for a plan that plan mode puts in front of it.
fn typed(prompt: &str) -> &str {
    let Some(rest) = prompt.strip_prefix("[[PLAN]]") else {
        return prompt;
    };
    rest.split_once("\n\nMy request: ")
        .map_or(rest, |(_, typed)| typed)
}

fn after_tool(payload: &Value) -> Happening {
    let input = &payload["tool_input"];
    let result = text(payload, "/tool_result/text_result_for_llm");
    match text(payload, "/tool_name") {
        "Bash" => after_command(payload, result),
        "Write" | "Edit" => match input["path"].as_str() {
            Some(path) => Happening::Edited(vec![path.into()]),
            None => Happening::Edited(patched_files(
                input.as_str().unwrap_or(text(input, "/input")),
            )),
        },
        "AskUserQuestion" => answer(input, result),
        "exit_plan_mode" => {
            let plan =
                transcript(payload).and_then(|path| read_plan(&path.with_file_name("plan.md")));
            approved_plan(input, result, plan)
        }
        "sql" if touches_steps(input) => {
            let record =
                transcript(payload).and_then(|path| copilot_transcript::steps_beside(&path));
            Happening::Task(record.iter().map(copilot_transcript::steps_in).collect())
        }
        _ => Happening::Nothing,
    }
}

pub(super) fn answer(input: &Value, result: &str) -> Happening {
    let given = ["User responded:", "User selected:"]
        .into_iter()
        .find_map(|label| result.strip_prefix(label));
    let Some(given) = given else {
        return Happening::Nothing;
    };
    let question = input["message"]
        .as_str()
        .unwrap_or(text(input, "/question"));
    Happening::Task(vec![TaskEntry::Answer {
        question: question.into(),
        answer: given.trim().into(),
    }])
}

/// The call has only a summary of the plan, which stands in if `whole` is not known.
pub(super) fn approved_plan(input: &Value, result: &str, whole: Option<String>) -> Happening {
    if !result.starts_with("Plan approved") {
        return Happening::Nothing;
    }
    let plan = whole.unwrap_or_else(|| text(input, "/summary").into());
    Happening::Task(vec![TaskEntry::Plan(plan)])
}

pub(super) fn touches_steps(input: &Value) -> bool {
    text(input, "/query").to_lowercase().contains("todos")
}

/// The output and the exit code. The last line is always Copilot's own, so the output cannot imitate it.
pub(super) fn without_status(result: &str) -> (&str, Option<i32>) {
    let (output, status) = result.rsplit_once('\n').unwrap_or(("", result));
    let exit_code = status
        .strip_prefix("<shellId: ")
        .and_then(|rest| rest.rsplit_once(" completed with exit code "))
        .and_then(|(_, code)| code.strip_suffix('>')?.parse().ok());
    (if exit_code.is_some() { output } else { result }, exit_code)
}

fn after_command(payload: &Value, result: &str) -> Happening {
    let status = result.lines().last().unwrap_or_default();
    if status.starts_with("<command ")
        && let Some((_, rest)) = status.split_once("shellId: ")
    {
        let shell = rest.split([' ', '>']).next().unwrap_or_default();
        return Happening::Backgrounded {
            call: call(payload),
            job: format!("{} {shell}", text(payload, "/session_id")),
            line: text(payload, "/tool_input/command").into(),
        };
    }
    let (output, exit_code) = without_status(result);
    let mut seen = command(payload, exit_code, "");
    let saved = saved_output(output);
    if !saved.is_some_and(|path| push_saved_output(&mut seen, path)) {
        seen.lost_end = saved.is_some();
        seen.output.push(output.as_bytes());
    }
    Happening::AfterCommand {
        call: call(payload),
        seen,
    }
}

/// The file that holds an output of which the hook gets only the start.
fn saved_output(output: &str) -> Option<&str> {
    let notice = output.lines().next()?.strip_prefix("Output too large")?;
    let (_, path) = notice.split_once("Saved to: ")?;
    let name = Path::new(path).file_name()?.to_str()?;
    name.contains("-copilot-tool-output-").then_some(path)
}

/// The message quotes the model's description of the command first, so it is read from its end.
fn shell_ended(session: &str, message: &str) -> Happening {
    let parts = message
        .rsplit_once("(shellId: ")
        .and_then(|(_, rest)| rest.split_once(") "));
    let Some((shell, outcome)) = parts else {
        return Happening::Nothing;
    };
    let exit_code = match outcome.split_once("exit code ") {
        Some((_, code)) => code.trim_end_matches('.').parse().ok(),
        None => outcome.contains("completed successfully").then_some(0),
    };
    Happening::BackgroundEnded {
        call: format!("{session} {shell}"),
        exit_code,
    }
}
