//! What Nests needs to know of one harness, and what an adapter makes of its payloads.

use std::path::PathBuf;

use nests_engine::context::Reader;
use nests_engine::observe::CommandSeen;
use serde_json::Value;

/// An event, its matcher, and its timeout in the harness's own unit.
pub(crate) type Hook = (&'static str, &'static str, u32);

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
    pub hooks: &'static [Hook],
    /// Those that only the gate needs.
    pub gate_hooks: &'static [Hook],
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
    /// An agent has said its last words of a turn, and could be sent back.
    TurnEnd(TurnEnd),
    /// A session ends, is cut off, or is about to be compacted.
    Stop,
    Nothing,
}

pub(crate) struct TurnEnd {
    pub last_message: Option<String>,
    /// A stop hook has sent it back already in this turn.
    pub was_sent_back: bool,
    pub is_subagent: bool,
}

/// The string at a JSON pointer, or an empty one.
pub(super) fn text<'a>(payload: &'a Value, pointer: &str) -> &'a str {
    payload
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

/// `field` holds the last message.
pub(super) fn turn_end(payload: &Value, field: &str) -> Happening {
    Happening::TurnEnd(TurnEnd {
        last_message: payload[field].as_str().map(Into::into),
        was_sent_back: !matches!(
            payload["stop_hook_active"],
            Value::Bool(false) | Value::Null
        ),
        is_subagent: payload["hook_event_name"] == "SubagentStop",
    })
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
