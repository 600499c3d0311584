//! What Nests needs to know of one harness, and what an adapter makes of its payloads.

use std::io::Read as _;
use std::path::{Path, PathBuf};

use nests_engine::context::Reader;
use nests_engine::object::Id;
use nests_engine::observe::CommandSeen;
use nests_engine::task::{Cause, Step, StepStatus, TaskEntry};
use serde_json::{Value, json};

use super::transcript::Transcripts;

const MAX_PLAN: u64 = 1 << 20;

/// An event, its matcher, and its timeout in the harness's own unit.
pub(crate) type Hook = (&'static str, &'static str, u32);

pub(crate) struct Adapter {
    pub name: &'static str,
    /// Says how much of a context the harness takes from a hook.
    pub reader: Reader,
    /// A variable that it sets for every command, and the one that holds the session's id.
    pub sign_variable: &'static str,
    pub session_variable: Option<&'static str>,
    pub instructions_file: &'static str,
    pub hooks_file: &'static str,
    pub mcp_file: &'static str,
    /// The two files in the user's own settings, given the home folder.
    pub user_files: fn(&Path) -> UserFiles,
    pub hooks_form: HooksForm,
    pub server_form: ServerForm,
    pub hooks: &'static [Hook],
    /// What the user must do before it runs the hooks.
    pub how_to_trust: &'static str,
    pub launch: Launch,
    pub read: fn(&Value) -> Happening,
    /// `None` if it keeps none that Nests can read.
    pub transcripts: Option<Transcripts>,
    /// The folder that a payload is about.
    pub folder: fn(&Value) -> PathBuf,
    /// The transcript of the session that a payload is from.
    pub transcript: fn(&Value) -> Option<PathBuf>,
    /// What tells a payload from any other, if the harness may send it to two hooks of Nests.
    pub identity: fn(&Value) -> Option<Id>,
    /// The JSON that a hook prints to give a reply, if the harness takes one of that kind.
    pub answer: fn(Reply) -> Option<Value>,
}

pub(crate) struct UserFiles {
    pub hooks: PathBuf,
    pub mcp: PathBuf,
}

pub(crate) enum HooksForm {
    /// Each event lists groups, and a group has a matcher and its handlers.
    Grouped,
    /// Each event lists handlers. Without `through_shell`, a command is only a program and its
    /// arguments, and the harness goes on if the program is missing.
    Flat { through_shell: bool },
    /// The whole file is this source text.
    Plugin(&'static str),
}

/// How a harness's settings name an MCP server.
#[derive(PartialEq)]
pub(crate) enum ServerForm {
    /// `mcpServers`, with `command` and `args`.
    Json,
    /// The same, and `env` has to name each credential.
    JsonWithCredentials,
    /// `mcp`, with the program and its arguments in one list.
    CommandList,
    /// `mcp_servers`, whose `env_vars` has to name each variable.
    Toml,
}

/// How to start a harness with a first prompt.
pub(crate) struct Launch {
    pub program: &'static str,
    /// The argument that comes before the prompt.
    pub before_prompt: &'static str,
    /// With one of these among the user's arguments, the prompt follows them bare.
    pub takes_prompt: &'static [&'static str],
    /// It reads `@path` in a prompt as an order to attach that file.
    pub attaches_mentions: bool,
}

/// What a hook has to say to the agent.
#[derive(Clone, Copy)]
pub(crate) enum Reply<'a> {
    /// At the start of a session.
    Context(&'a str),
    /// With the user's prompt.
    Note(&'a str),
    /// At the end of a turn: why the agent has to go on.
    SendBack(&'a str),
}

pub(crate) enum Happening {
    SessionStart,
    Prompt(String),
    /// The plan, the steps, an answer or a summary.
    Task(Vec<TaskEntry>),
    /// `call` ties the two ends of a command together.
    BeforeCommand {
        call: String,
        line: String,
    },
    AfterCommand {
        call: String,
        seen: Box<CommandSeen>,
    },
    /// A command goes on in the background, and its end will name `job` as its call.
    Backgrounded {
        call: String,
        job: String,
        line: String,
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

impl TurnEnd {
    /// That of a session's own agent, which no hook has sent back.
    pub(super) fn with(message: &str) -> Self {
        Self {
            last_message: Some(message.into()),
            was_sent_back: false,
            is_subagent: false,
        }
    }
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
    Happening::Task(vec![TaskEntry::Steps(steps)])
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

pub(super) fn exit_code(number: &Value) -> Option<i32> {
    number.as_i64()?.try_into().ok()
}

/// Adds the output that a harness saved in a file. Returns whether that could be opened.
pub(super) fn push_saved_output(seen: &mut CommandSeen, path: &str) -> bool {
    if !Path::new(path).is_file() {
        return false;
    }
    let Ok(mut file) = std::fs::File::open(path) else {
        return false;
    };
    let mut buffer = vec![0; 256 << 10];
    while let Ok(read @ 1..) = file.read(&mut buffer) {
        seen.output.push(&buffer[..read]);
    }
    true
}

pub(super) fn read_plan(path: &Path) -> Option<String> {
    if !path.is_file() || path.extension()? != "md" {
        return None;
    }
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).ok()?;
    file.take(MAX_PLAN).read_to_end(&mut bytes).ok()?;
    Some(nests_engine::disk::decode(&bytes))
}

/// The files that a patch in OpenAI's format names.
pub(super) fn patched_files(patch: &str) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for line in patch.lines() {
        if let Some((action, path)) = line.strip_prefix("*** ").and_then(|it| it.split_once(": "))
            && ["Add File", "Update File", "Delete File", "Move to"].contains(&action)
        {
            paths.push(path.trim().into());
        }
    }
    paths
}

pub(super) fn cwd(payload: &Value) -> PathBuf {
    text(payload, "/cwd").into()
}

pub(super) fn transcript_path(payload: &Value) -> Option<PathBuf> {
    payload["transcript_path"].as_str().map(Into::into)
}

/// The folder that a variable names, if it is set.
pub(super) fn folder_in(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable).filter(|value| !value.is_empty())?;
    std::path::absolute(value).ok()
}

/// The form that Claude Code, Codex and Gemini CLI share. They differ in the name of the prompt's event.
pub(super) fn nested_answer(reply: Reply, prompt_event: &str) -> Value {
    let (event, text) = match reply {
        Reply::Context(text) => ("SessionStart", text),
        Reply::Note(text) => (prompt_event, text),
        Reply::SendBack(reason) => return json!({"decision": "block", "reason": reason}),
    };
    json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
}

/// The form that Copilot CLI and the plugin for OpenCode take.
pub(super) fn flat_answer(reply: Reply) -> Option<Value> {
    Some(match reply {
        Reply::Context(text) | Reply::Note(text) => json!({"additionalContext": text}),
        Reply::SendBack(reason) => json!({"decision": "block", "reason": reason}),
    })
}

/// A harness's notice to the user, which may be that the agent cannot go on without them.
pub(super) fn notification(payload: &Value) -> Happening {
    match text(payload, "/notification_type") {
        "permission_prompt" | "elicitation_dialog" | "idle_prompt" | "ToolPermission" => {
            Happening::Task(vec![TaskEntry::Waiting])
        }
        _ => Happening::Nothing,
    }
}
