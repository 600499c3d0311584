//! OpenCode. It has no hooks that run commands, so a plugin sends what it sees as payloads.

use std::path::Path;

use nests_engine::context::Reader;
use nests_engine::task::{Cause, TaskEntry};
use serde_json::Value;

use super::adapter::{
    Adapter, Happening, HooksForm, Launch, ServerForm, UserFiles, command, cwd, exit_code,
    flat_answer, folder_in, items, patched_files, push_saved_output, steps, text, turn_end,
};
use super::opencode_transcript;

pub(super) static ADAPTER: Adapter = Adapter {
    name: "opencode",
    reader: Reader::Agent,
    sign_variable: "OPENCODE",
    session_variable: Some("OPENCODE_SESSION_ID"),
    instructions_file: "AGENTS.md",
    hooks_file: ".opencode/plugins/nests.js",
    mcp_file: ".opencode/opencode.json",
    user_files,
    hooks_form: HooksForm::Plugin(include_str!("opencode_plugin.js")),
    server_form: ServerForm::CommandList,
    hooks: &[],
    how_to_trust: "Start OpenCode here. If its background service was running, run: opencode reload",
    launch: Launch {
        program: "opencode",
        before_prompt: "--prompt",
        takes_prompt: &["run", "--prompt"],
        attaches_mentions: true,
    },
    read,
    folder: |payload| cwd(payload).join(text(payload, "/tool_input/workdir")),
    transcripts: Some(opencode_transcript::TRANSCRIPTS),
    transcript: |_| None,
    identity: |_| None,
    answer: flat_answer,
};

fn user_files(home: &Path) -> UserFiles {
    let config = folder_in("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
    UserFiles {
        hooks: config.join("opencode/plugins/nests.js"),
        mcp: config.join("opencode/opencode.json"),
    }
}

fn read(payload: &Value) -> Happening {
    match (
        text(payload, "/hook_event_name"),
        text(payload, "/tool_name"),
    ) {
        ("SessionStart", _) => Happening::SessionStart,
        ("Prompt", _) => Happening::Prompt(text(payload, "/prompt").into()),
        ("BeforeTool", "bash" | "shell") => Happening::BeforeCommand {
            call: call(payload),
            line: text(payload, "/tool_input/command").into(),
        },
        ("AfterTool", _) => after_tool(payload),
        ("ShellEnd", _) => Happening::BackgroundEnded {
            call: text(payload, "/metadata/shellID").into(),
            exit_code: exit_code(&payload["metadata"]["exit"]),
        },
        ("Stop" | "SubagentStop", _) => turn_end(payload, "last_assistant_message"),
        ("Plan", _) => Happening::Task(vec![TaskEntry::Plan(text(payload, "/plan").into())]),
        ("StopFailure", _) => failure(&payload["error"]),
        ("PreCompact", _) => Happening::Stop(None),
        ("PostCompact", _) => {
            Happening::Task(vec![TaskEntry::Summary(text(payload, "/summary").into())])
        }
        _ => Happening::Nothing,
    }
}

/// The model chooses a call's id, so it may come again in another session.
fn call(payload: &Value) -> String {
    ["/session_id", "/agent_id", "/tool_use_id"]
        .map(|field| text(payload, field))
        .join(" ")
}

/// Versions 1 and 2 name some tools and fields differently.
pub(super) fn after_tool(payload: &Value) -> Happening {
    let input = &payload["tool_input"];
    match text(payload, "/tool_name") {
        "bash" | "shell" => after_command(payload),
        "write" | "edit" => {
            let path = input["path"].as_str().unwrap_or(text(input, "/filePath"));
            Happening::Edited(vec![path.into()])
        }
        "patch" | "apply_patch" => Happening::Edited(patched_files(text(input, "/patchText"))),
        // A subagent's list is its own, and would replace that of the session.
        "todowrite" if payload["agent_id"].is_null() => steps(&input["todos"], "content"),
        "question" => answers(payload),
        _ => Happening::Nothing,
    }
}

/// Each question has a list of the options that the user chose.
fn answers(payload: &Value) -> Happening {
    let questions = items(&payload["tool_input"]["questions"]);
    let mut entries = Vec::new();
    for (question, chosen) in questions.iter().zip(items(&payload["metadata"]["answers"])) {
        let chosen: Vec<_> = items(chosen).iter().filter_map(Value::as_str).collect();
        entries.push(TaskEntry::Answer {
            question: text(question, "/question").into(),
            answer: chosen.join("; "),
        });
    }
    Happening::Task(entries)
}

pub(super) fn failure(error: &Value) -> Happening {
    let is_limit = error["type"] == "provider.quota"
        || error["status"] == 429
        || error["data"]["statusCode"] == 429;
    let cause = if is_limit {
        Cause::UsageLimit
    } else if error["type"] == "aborted" || error["name"] == "MessageAbortedError" {
        Cause::Interrupted
    } else {
        Cause::Error
    };
    Happening::Stop(Some(cause))
}

fn after_command(payload: &Value) -> Happening {
    let metadata = &payload["metadata"];
    if metadata["status"] == "running" {
        return Happening::Backgrounded {
            call: call(payload),
            job: text(metadata, "/shellID").into(),
            line: text(payload, "/tool_input/command").into(),
        };
    }
    let mut seen = command(payload, exit_code(&metadata["exit"]), "");
    seen.interrupted = metadata["timeout"] == true || metadata["signal"].is_string();
    let output = text(payload, "/output");
    let is_cut = metadata["truncated"] == true;
    if !(is_cut && push_saved_output(&mut seen, saved_output(metadata, output))) {
        if output != "(no output)" {
            seen.output.push(output.as_bytes());
        }
        seen.output.has_gap |= is_cut;
    }
    Happening::AfterCommand {
        call: call(payload),
        seen,
    }
}

/// Where the whole of a cut output is. Version 2 says so only in a last line of its own.
fn saved_output<'a>(metadata: &'a Value, output: &'a str) -> &'a str {
    let in_last_line = || {
        let (_, path) = output.lines().last()?.split_once("full output saved to ")?;
        path.strip_suffix(']')
    };
    let path = metadata["outputPath"].as_str().or_else(in_last_line);
    path.unwrap_or_default()
}
