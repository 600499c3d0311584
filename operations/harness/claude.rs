//! Claude Code. Which event fires says whether a command failed; no payload has an exit code field.

use std::io::Read as _;

use nests_engine::context::Reader;
use serde_json::Value;

use super::adapter::{Adapter, Happening, command, text, turn_end};

pub(super) static ADAPTER: Adapter = Adapter {
    name: "claude",
    reader: Reader::Claude,
    sign_variable: "CLAUDECODE",
    session_variable: "CLAUDE_CODE_SESSION_ID",
    instructions_file: "CLAUDE.md",
    hooks_file: ".claude/settings.json",
    mcp_file: ".mcp.json",
    hooks: &[
        ("SessionStart", "", 30),
        ("UserPromptSubmit", "", 10),
        ("PreToolUse", "Bash", 30),
        ("PostToolUse", "Bash|Write|Edit|MultiEdit|NotebookEdit", 30),
        ("PostToolUseFailure", "Bash", 30),
        ("PreCompact", "", 60),
        ("Stop", "", 60),
        ("StopFailure", "", 60),
        ("SessionEnd", "", 30),
    ],
    gate_hooks: &[("SubagentStop", "", 60)],
    how_to_trust: "Start it in the root of the checkout, and trust the folder.",
    read,
};

fn read(payload: &Value) -> Happening {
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
        ("Stop" | "SubagentStop", _) => turn_end(payload, "last_assistant_message"),
        // After an API error, the last message is the error's text and not the agent's words.
        ("StopFailure" | "SessionEnd" | "PreCompact", _) => Happening::Stop,
        _ => Happening::Nothing,
    }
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
    match saved
        .filter(|path| std::path::Path::new(path).is_file())
        .and_then(|path| std::fs::File::open(path).ok())
    {
        Some(mut file) => {
            let mut buffer = vec![0; 256 << 10];
            while let Ok(read @ 1..) = file.read(&mut buffer) {
                seen.output.push(&buffer[..read]);
            }
        }
        None => {
            seen.lost_end = saved.is_some();
            ["/stdout", "/stderr"]
                .into_iter()
                .for_each(|stream| seen.output.push(text(response, stream).as_bytes()));
        }
    }
    Happening::AfterCommand { call, seen }
}

/// The end of a background command arrives as if the user had typed it.
fn prompt(prompt: &str) -> Happening {
    if !prompt.trim_start().starts_with("<task-notification>") {
        return Happening::Prompt(prompt.into());
    }
    let field = |name: &str| {
        Some(
            prompt
                .split_once(&format!("<{name}>"))?
                .1
                .split_once(&format!("</{name}>"))?
                .0,
        )
    };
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
