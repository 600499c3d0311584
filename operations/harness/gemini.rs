//! Gemini CLI. The exit code is a line of text after the output, which the output can imitate.

use std::path::Path;

use nests_engine::context::Reader;
use nests_engine::task::{Cause, TaskEntry};
use serde_json::Value;

use super::adapter::{
    Adapter, Happening, HooksForm, Launch, ServerForm, UserFiles, command, cwd, folder_in, items,
    joined_text, nested_answer, notification, read_plan, steps, text, transcript_path, turn_end,
};
use super::{gemini_transcript, json};

pub(super) static ADAPTER: Adapter = Adapter {
    name: "gemini",
    reader: Reader::Gemini,
    sign_variable: "GEMINI_CLI",
    session_variable: Some("GEMINI_SESSION_ID"),
    instructions_file: "GEMINI.md",
    hooks_file: ".gemini/settings.json",
    mcp_file: ".gemini/settings.json",
    user_files,
    hooks_form: HooksForm::Grouped,
    server_form: ServerForm::JsonWithCredentials,
    hooks: &[
        ("SessionStart", "", 30_000),
        ("BeforeAgent", "", 10_000),
        ("BeforeTool", "^run_shell_command$", 30_000),
        (
            "AfterTool",
            "^(run_shell_command|write_file|replace|write_todos|ask_user|exit_plan_mode|invoke_agent)$",
            30_000,
        ),
        ("Notification", "", 10_000),
        ("PreCompress", "", 60_000),
        ("AfterAgent", "", 60_000),
        ("SessionEnd", "", 30_000),
    ],
    how_to_trust: "Start it in the root of the checkout, and trust the folder.",
    launch: Launch {
        program: "gemini",
        before_prompt: "--prompt-interactive",
        takes_prompt: &["-p", "--prompt", "-i", "--prompt-interactive"],
        attaches_mentions: true,
    },
    read,
    transcripts: Some(gemini_transcript::TRANSCRIPTS),
    folder: |payload| cwd(payload).join(text(payload, "/tool_input/dir_path")),
    transcript: transcript_path,
    identity: |_| None,
    answer: |reply| Some(nested_answer(reply, "BeforeAgent")),
};

fn user_files(home: &Path) -> UserFiles {
    let home = folder_in("GEMINI_CLI_HOME").unwrap_or(home.into());
    let settings = home.join(".gemini/settings.json");
    UserFiles {
        hooks: settings.clone(),
        mcp: settings,
    }
}

pub(super) fn read(payload: &Value) -> Happening {
    let line = text(payload, "/tool_input/command");
    // Its calls have no id.
    let call = format!(
        "{} {} {line}",
        text(payload, "/session_id"),
        text(payload, "/tool_input/dir_path")
    );
    match (
        text(payload, "/hook_event_name"),
        text(payload, "/tool_name"),
    ) {
        ("SessionStart", _) => Happening::SessionStart,
        ("BeforeAgent", _) => Happening::Prompt(typed(text(payload, "/prompt")).into()),
        ("BeforeTool", "run_shell_command") => Happening::BeforeCommand {
            call,
            line: line.into(),
        },
        ("AfterTool", "run_shell_command") => {
            let (exit_code, output) = outcome(
                text(payload, "/tool_response/llmContent"),
                text(payload, "/tool_response/returnDisplay"),
            );
            let mut seen = command(payload, exit_code, output);
            seen.detached = payload["tool_input"]["is_background"] == true;
            Happening::AfterCommand { call, seen }
        }
        ("AfterTool", "write_file" | "replace") if payload["tool_response"]["error"].is_null() => {
            Happening::Edited(vec![text(payload, "/tool_input/file_path").into()])
        }
        ("AfterTool", _) if !payload["tool_response"]["error"].is_null() => Happening::Nothing,
        ("AfterTool", "write_todos") => steps(&payload["tool_input"]["todos"], "description"),
        ("AfterTool", "ask_user") => answers(payload),
        ("AfterTool", "exit_plan_mode") => {
            let plan = approved_plan(payload).and_then(read_plan);
            Happening::Task(plan.map(TaskEntry::Plan).into_iter().collect())
        }
        ("AfterTool", "invoke_agent") => Happening::Task(vec![TaskEntry::Subagent {
            name: text(payload, "/tool_input/agent_name").into(),
            result: joined_text(&payload["tool_response"]["llmContent"]),
        }]),
        ("Notification", _) => notification(payload),
        ("AfterAgent", _) => turn_end(payload, "prompt_response"),
        // `PreCompress` with the trigger "auto" comes before every request, compacting or not.
        ("PreCompress", _) if payload["trigger"] == "auto" => Happening::Nothing,
        ("PreCompress", _) => Happening::Stop(None),
        ("SessionEnd", _) => Happening::Stop(Some(Cause::SessionEnded)),
        _ => Happening::Nothing,
    }
}

/// The response is JSON that has each answer under its question's number.
fn answers(payload: &Value) -> Happening {
    let response = json::parse(text(payload, "/tool_response/llmContent")).unwrap_or_default();
    let mut entries = Vec::new();
    for (number, question) in items(&payload["tool_input"]["questions"])
        .iter()
        .enumerate()
    {
        entries.push(TaskEntry::Answer {
            question: text(question, "/question").into(),
            answer: text(&response, &format!("/answers/{number}")).into(),
        });
    }
    Happening::Task(entries)
}

/// The file that holds the plan, if the user approved it.
pub(super) fn approved_plan(payload: &Value) -> Option<&Path> {
    let shown = text(payload, "/tool_response/returnDisplay");
    shown.strip_prefix("Plan approved: ").map(Path::new)
}

/// What the user typed, without the injected context that a headless session puts in front of it.
pub(super) fn typed(prompt: &str) -> &str {
    let rest = prompt
        .strip_prefix("<hook_context>")
        .and_then(|rest| rest.split_once("</hook_context>"));
    rest.map_or(prompt, |(_, typed)| typed)
}

/// `display` is the output alone, so a status line that it ends with too is the command's own.
fn outcome<'a>(content: &'a str, display: &str) -> (Option<i32>, &'a str) {
    let Some((body, _)) = content
        .split_once("Output: ")
        .and_then(|(_, rest)| rest.rsplit_once("\nProcess Group PGID: "))
    else {
        return (None, content);
    };
    let body = body
        .rsplit_once("\nBackground PIDs: ")
        .filter(|(_, pids)| !pids.contains('\n'))
        .map_or(body, |(body, _)| body);
    let (output, last) = body.rsplit_once('\n').unwrap_or(("", body));
    let is_output =
        display.trim_end().ends_with(last) && !output.trim_end().ends_with(display.trim_end());
    let number = |label: &str| {
        last.strip_prefix(label)
            .filter(|_| !is_output)
            .map(|number| number.parse::<u8>().ok().map(i32::from))
    };
    let (exit_code, output) = match (number("Exit Code: "), number("Signal: "), number("Error: ")) {
        (Some(code), ..) => (code, output),
        (_, Some(signal), _) => (signal.map(|signal| 128 + signal), output),
        (.., Some(_)) => (None, body),
        _ => (Some(0), body),
    };
    (exit_code, if output == "(empty)" { "" } else { output })
}
