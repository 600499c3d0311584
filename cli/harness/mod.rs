//! Claude Code, Codex and Gemini CLI. Each adapter says which hooks to install, and turns its
//! harness's payloads into [`Happening`]s; `hook` does the rest for all of them.

mod claude;
mod codex;
mod cursor;
mod edits;
mod gemini;
mod hook;
pub(crate) mod install;
mod payload;
mod trace;

use std::path::PathBuf;

use clap::ValueEnum;
pub(crate) use hook::hook;
use nests_engine::context::Reader;
use nests_engine::nest::CommandSeen;
use serde_json::Value;
pub(crate) use trace::{last_fired, logged_problems, silent_hooks};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Harness {
    Claude,
    Codex,
    Gemini,
    /// Any other agent
    Agent,
}

/// What Nests needs to know of one harness.
struct Adapter {
    instructions_file: &'static str,
    hooks_file: &'static str,
    mcp_file: &'static str,
    /// Each event, its matcher, and its timeout in the harness's own unit.
    hooks: &'static [(&'static str, &'static str, u32)],
    read: fn(&Value) -> Happening,
}

enum Happening {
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

impl Harness {
    pub(crate) const HOOKED: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::from_str(name, true).ok()
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Agent => "agent",
        }
    }

    pub(crate) fn reader(self) -> Reader {
        match self {
            Self::Claude => Reader::Claude,
            Self::Codex => Reader::Codex,
            Self::Gemini => Reader::Gemini,
            Self::Agent => Reader::Agent,
        }
    }

    fn adapter(self) -> Option<&'static Adapter> {
        match self {
            Self::Claude => Some(&claude::ADAPTER),
            Self::Codex => Some(&codex::ADAPTER),
            Self::Gemini => Some(&gemini::ADAPTER),
            Self::Agent => None,
        }
    }
}

/// The string at a JSON pointer, or an empty one.
fn text<'a>(payload: &'a Value, pointer: &str) -> &'a str {
    payload
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

fn stop(payload: &Value, field: &str) -> Happening {
    Happening::Stop {
        last_message: payload[field].as_str().map(Into::into),
    }
}

fn command(payload: &Value, exit_code: Option<i32>, output: &str) -> Box<CommandSeen> {
    let mut seen = Box::<CommandSeen>::default();
    (seen.line, seen.exit_code) = (text(payload, "/tool_input/command").into(), exit_code);
    seen.output.push(output.as_bytes());
    seen
}
