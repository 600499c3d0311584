//! Cursor. This follows its documentation, and has not been tried against Cursor itself.

use std::path::{Path, PathBuf};

use nests_engine::context::Reader;
use nests_engine::object::Id;
use nests_engine::task::Cause;
use serde_json::{Value, json};

use super::adapter::{
    Adapter, Happening, HooksForm, Launch, Reply, ServerForm, TurnEnd, UserFiles, command,
    exit_code, text, transcript_path,
};
use super::json;

pub(super) static ADAPTER: Adapter = Adapter {
    name: "cursor",
    reader: Reader::Agent,
    sign_variable: "CURSOR_AGENT",
    session_variable: None,
    instructions_file: "AGENTS.md",
    hooks_file: ".cursor/hooks.json",
    mcp_file: ".cursor/mcp.json",
    user_files,
    hooks_form: HooksForm::Flat {
        through_shell: false,
    },
    server_form: ServerForm::Json,
    hooks: &[
        ("sessionStart", "", 30),
        ("beforeSubmitPrompt", "", 10),
        ("preToolUse", "Shell", 30),
        ("postToolUse", "Shell", 30),
        ("postToolUseFailure", "Shell", 30),
        ("afterFileEdit", "", 30),
        ("afterAgentResponse", "", 60),
        ("subagentStop", "", 60),
        ("preCompact", "", 60),
        ("stop", "", 60),
        ("sessionEnd", "", 30),
    ],
    how_to_trust: "Open the root of the checkout in Cursor, and trust the workspace.",
    launch: Launch {
        program: "cursor-agent",
        before_prompt: "--",
        takes_prompt: &[],
        attaches_mentions: true,
    },
    read,
    folder,
    transcripts: None,
    transcript: transcript_path,
    identity,
    answer,
};

fn user_files(home: &Path) -> UserFiles {
    UserFiles {
        hooks: home.join(".cursor/hooks.json"),
        mcp: home.join(".cursor/mcp.json"),
    }
}

/// Cursor runs the hooks of Claude Code too, with payloads of its own.
pub(super) fn sent(payload: &Value) -> bool {
    payload["cursor_version"].is_string()
}

fn folder(payload: &Value) -> PathBuf {
    let places = [
        "/workspace_roots/0",
        "/cwd",
        "/tool_input/cwd",
        "/tool_input/working_directory",
    ];
    // Any of them may be missing, and a later one that is absolute replaces the others.
    places
        .into_iter()
        .map(|place| text(payload, place))
        .collect()
}

fn read(payload: &Value) -> Happening {
    let call = text(payload, "/tool_use_id").to_owned();
    match (
        text(payload, "/hook_event_name"),
        text(payload, "/tool_name"),
    ) {
        ("sessionStart", _) => Happening::SessionStart,
        ("beforeSubmitPrompt", _) => Happening::Prompt(text(payload, "/prompt").into()),
        ("preToolUse", "Shell") => Happening::BeforeCommand {
            call,
            line: text(payload, "/tool_input/command").into(),
        },
        ("postToolUse", "Shell") => {
            let result = json::parse(text(payload, "/tool_output")).unwrap_or_default();
            let output = ["/output", "/stdout", "/stderr"]
                .map(|stream| text(&result, stream))
                .concat();
            Happening::AfterCommand {
                call,
                seen: command(payload, exit_code(&result["exitCode"]), &output),
            }
        }
        ("postToolUseFailure", "Shell") => {
            let mut seen = command(payload, None, text(payload, "/error_message"));
            seen.interrupted =
                payload["is_interrupt"] == true || payload["failure_type"] == "timeout";
            seen.lost_end = true;
            Happening::AfterCommand { call, seen }
        }
        ("afterFileEdit", _) => Happening::Edited(vec![text(payload, "/file_path").into()]),
        // Only through Claude Code's hooks.
        ("postToolUse", "Write") => {
            Happening::Edited(vec![text(payload, "/tool_input/file_path").into()])
        }
        ("afterAgentResponse", _) => Happening::TurnEnd(TurnEnd::with(text(payload, "/text"))),
        ("subagentStop", _) if payload["status"] == "completed" => Happening::TurnEnd(TurnEnd {
            is_subagent: true,
            ..TurnEnd::with(text(payload, "/summary"))
        }),
        ("stop", _) => Happening::Stop(Some(match text(payload, "/status") {
            "aborted" => Cause::Interrupted,
            "error" => Cause::Error,
            _ => Cause::TurnEnded,
        })),
        ("sessionEnd", _) => Happening::Stop(Some(Cause::SessionEnded)),
        ("preCompact", _) => Happening::Stop(None),
        _ => Happening::Nothing,
    }
}

/// Cursor sends each payload to its own hooks and to Claude Code's, perhaps at the same time.
fn identity(payload: &Value) -> Option<Id> {
    if !payload["tool_name"].is_null() && text(payload, "/tool_use_id").is_empty() {
        return None;
    }
    let fields = [
        "hook_event_name",
        "conversation_id",
        "generation_id",
        "tool_use_id",
        "tool_input",
        "prompt",
        "text",
        "summary",
        "file_path",
        "edits",
    ];
    let values = fields.map(|field| payload[field].to_string());
    Some(Id::of(values.join("\n").as_bytes()))
}

/// The hook that has the last message takes no answer, so the agent cannot be sent back.
fn answer(reply: Reply) -> Option<Value> {
    match reply {
        Reply::Context(text) => Some(json!({"additional_context": text})),
        Reply::Note(_) | Reply::SendBack(_) => None,
    }
}
