//! What Nests needs to know of one harness, and what an adapter makes of its payloads.

use std::path::PathBuf;

use nests_engine::context::Reader;
use nests_engine::observe::CommandSeen;
use nests_engine::task::{Cause, Entry, Step, StepStatus};
use serde_json::Value;

use super::transcript::Transcripts;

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
    /// `None` if it keeps none that Nests can read.
    pub transcripts: Option<Transcripts>,
}

pub(crate) enum Happening {
    SessionStart,
    Prompt(String),
    /// The plan, the steps, an answer or a summary.
    Task(Vec<Entry>),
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
    /// A session ends or is cut off; with no cause, it is about to be compacted.
    Stop(Option<Cause>),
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

/// The items of a JSON list, or none.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the texts in a list of parts.
pub(super) fn joined_text(content: &Value) -> String {
    if let Some(text) = content.as_str() {
        return text.into();
    }
    let texts = items(content)
        .iter()
        .filter_map(|part| part["text"].as_str());
    texts.collect::<Vec<_>>().join("\n")
}

/// A whole list of steps. Each has a `status`, and its text in `field`.
pub(super) fn steps(list: &Value, field: &str) -> Happening {
    let Some(list) = list.as_array() else {
        return Happening::Nothing;
    };
    let mut steps = Vec::new();
    for item in list {
        let status = StepStatus::named(text(item, "/status"));
        steps.push(Step::new(item[field].as_str().unwrap_or_default(), status));
    }
    Happening::Task(vec![Entry::Steps(steps)])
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
