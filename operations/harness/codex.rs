//! Codex. Its payloads cannot tell success from failure, so the exit code comes from its transcript.

use std::io::{Read as _, Seek as _, SeekFrom};
use std::path::Path;

use nests_engine::context::Reader;
use nests_engine::object::Id;
use nests_engine::task::{Cause, TaskEntry};
use serde_json::Value;

use super::Harness;
use super::adapter::{
    Adapter, Happening, HooksForm, Launch, ServerForm, UserFiles, command, cwd, exit_code,
    folder_in, items, nested_answer, steps, text, transcript_path, turn_end,
};
use super::install::{self, Scope};
use super::{codex_transcript, json};

pub(super) static ADAPTER: Adapter = Adapter {
    name: "codex",
    reader: Reader::Codex,
    sign_variable: "CODEX_THREAD_ID",
    session_variable: Some("CODEX_SESSION_ID"),
    instructions_file: "AGENTS.md",
    hooks_file: ".codex/hooks.json",
    mcp_file: ".codex/config.toml",
    user_files,
    hooks_form: HooksForm::Grouped,
    server_form: ServerForm::Toml,
    hooks: &[
        ("SessionStart", "", 30),
        ("UserPromptSubmit", "", 10),
        ("PreToolUse", "Bash", 30),
        (
            "PostToolUse",
            "Bash|apply_patch|update_plan|request_user_input",
            30,
        ),
        ("PreCompact", "", 60),
        ("PostCompact", "", 10),
        ("SubagentStop", "", 60),
        ("Stop", "", 60),
        ("SessionEnd", "", 3),
    ],
    how_to_trust: "Start Codex here, trust the project, and approve the hooks in /hooks.",
    launch: Launch {
        program: "codex",
        before_prompt: "--",
        takes_prompt: &[],
        attaches_mentions: false,
    },
    read,
    transcripts: Some(codex_transcript::TRANSCRIPTS),
    folder: cwd,
    transcript: transcript_path,
    identity,
    answer: |reply| Some(nested_answer(reply, "UserPromptSubmit")),
};

fn user_files(home: &Path) -> UserFiles {
    let folder = folder_in("CODEX_HOME").unwrap_or(home.join(".codex"));
    UserFiles {
        hooks: folder.join("hooks.json"),
        mcp: folder.join("config.toml"),
    }
}

/// Codex runs a line twice if it is among both the user's hooks and the project's.
fn identity(payload: &Value) -> Option<Id> {
    install::has_hooks(Scope::User, Harness::Codex).then(|| Id::of(payload.to_string().as_bytes()))
}

fn read(payload: &Value) -> Happening {
    let call = text(payload, "/tool_use_id").to_owned();
    let response = text(payload, "/tool_response");
    match (
        text(payload, "/hook_event_name"),
        text(payload, "/tool_name"),
    ) {
        ("SessionStart", _) => Happening::SessionStart,
        ("UserPromptSubmit", _) => Happening::Prompt(text(payload, "/prompt").into()),
        ("PreToolUse", "Bash") => Happening::BeforeCommand {
            call,
            line: text(payload, "/tool_input/command").into(),
        },
        ("PostToolUse", "Bash") => {
            // With no line in the transcript the status is unknown, never 0.
            let item = completed(text(payload, "/transcript_path"), &call).unwrap_or_default();
            let whole = item["aggregated_output"]
                .as_str()
                .filter(|whole| whole.len() < 60 << 10);
            let output = whole.unwrap_or(response);
            let mut seen = command(payload, exit_code(&item["exit_code"]), output);
            seen.output.has_gap = whole.is_none();
            Happening::AfterCommand { call, seen }
        }
        ("PostToolUse", "apply_patch") => patched(response),
        // A subagent's list is its own, and would replace that of the session.
        ("PostToolUse", "update_plan") if payload["agent_id"].is_null() => {
            steps(&payload["tool_input"]["plan"], "step")
        }
        ("PostToolUse", "request_user_input") => answers(&payload["tool_input"], response),
        ("PostCompact", _) => {
            let transcript = Path::new(text(payload, "/transcript_path"));
            let mut entries = codex_transcript::TRANSCRIPTS.last_entries(transcript);
            entries.retain(|entry| matches!(entry, TaskEntry::Summary(_)));
            Happening::Task(entries)
        }
        ("Stop" | "SubagentStop", _) => turn_end(payload, "last_assistant_message"),
        ("SessionEnd", _) => Happening::Stop(Some(Cause::SessionEnded)),
        ("PreCompact", _) => Happening::Stop(None),
        _ => Happening::Nothing,
    }
}

/// The files that the report of a patch lists.
pub(super) fn patched(report: &str) -> Happening {
    let changed = report.lines().filter_map(|line| {
        ["A ", "M ", "D "]
            .iter()
            .find_map(|mark| line.strip_prefix(mark))
    });
    Happening::Edited(changed.map(Into::into).collect())
}

/// `response` is JSON that lists the answers under each question's id.
pub(super) fn answers(input: &Value, response: &str) -> Happening {
    let response = json::parse_record(response).unwrap_or_default();
    let mut entries = Vec::new();
    for question in items(&input["questions"]) {
        let given = items(&response["answers"][text(question, "/id")]["answers"]);
        let given: Vec<_> = given.iter().filter_map(Value::as_str).collect();
        entries.push(TaskEntry::Answer {
            question: text(question, "/question").into(),
            answer: given.join("; "),
        });
    }
    Happening::Task(entries)
}

/// The transcript's record of a command. Codex does not wait for it to be written, so this does, briefly.
fn completed(transcript: &str, call: &str) -> Option<Value> {
    if call.is_empty() || !Path::new(transcript).is_file() {
        return None;
    }
    [0, 30, 200].into_iter().find_map(|pause| {
        std::thread::sleep(std::time::Duration::from_millis(pause));
        search(transcript, call)
    })
}

/// The record is almost always the last line, so that is read first.
fn search(transcript: &str, call: &str) -> Option<Value> {
    let size = std::fs::metadata(transcript).ok()?.len();
    let mut file = std::fs::File::open(transcript).ok()?;
    [16 << 10, 512 << 10, 8 << 20]
        .into_iter()
        .find_map(|reach| {
            let mut end = Vec::new();
            file.seek(SeekFrom::Start(size.saturating_sub(reach)))
                .and_then(|_| file.by_ref().take(2 * reach).read_to_end(&mut end))
                .ok()?;
            let is_it = |record: &Value| {
                record["type"] == "item_completed"
                    && record["item"]["type"] == "CommandExecution"
                    && record["item"]["id"] == call
            };
            let parse = |line: &str| {
                Some(
                    serde_json::from_str::<Value>(line)
                        .ok()?
                        .get_mut("payload")?
                        .take(),
                )
            };
            String::from_utf8_lossy(&end)
                .lines()
                .rev()
                .filter(|line| line.contains(call))
                .filter_map(parse)
                .find(is_it)
                .map(|record| record["item"].clone())
        })
}
