//! What Nests needs to know of one harness, and what an adapter makes of its payloads.

use std::path::PathBuf;

use nests_engine::context::Reader;
use nests_engine::observe::CommandSeen;
use serde_json::Value;

pub(crate) struct Adapter {
    pub name: &'static str,
    /// Says how much of a context the harness takes from a hook.
    pub reader: Reader,
    /// A variable that it sets for every command, and the one that holds the session's id.
    pub sign_variable: &'static str,
    pub session_variable: &'static str,
    pub instructions_file: &'static str,
    pub hooks_file: &'static str,
    pub mcp_file: &'static str,
    /// Each event, its matcher, and its timeout in the harness's own unit.
    pub hooks: &'static [(&'static str, &'static str, u32)],
    /// What the user must do before it runs the hooks.
    pub how_to_trust: &'static str,
    pub read: fn(&Value) -> Happening,
}

pub(crate) enum Happening {
    SessionStart,
    Prompt(String),
    /// `call` ties the two ends of a command together.
    BeforeCommand {
        call: String,
        line: String,
    },
    AfterCommand {
        call: String,
        seen: Box<CommandSeen>,
    },
    /// A command that went on in the background has ended.
    BackgroundEnded {
        call: String,
        exit_code: Option<i32>,
    },
    Edited(Vec<PathBuf>),
    /// A turn or a session ends, or is about to be compacted.
    Stop {
        last_message: Option<String>,
    },
    Nothing,
}

/// The string at a JSON pointer, or an empty one.
pub(super) fn text<'a>(payload: &'a Value, pointer: &str) -> &'a str {
    payload
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

pub(super) fn stop(payload: &Value, field: &str) -> Happening {
    Happening::Stop {
        last_message: payload[field].as_str().map(Into::into),
    }
}

pub(super) fn command(payload: &Value, exit_code: Option<i32>, output: &str) -> Box<CommandSeen> {
    let mut seen = Box::new(CommandSeen {
        line: text(payload, "/tool_input/command").into(),
        exit_code,
        ..CommandSeen::default()
    });
    seen.output.push(output.as_bytes());
    seen
}
