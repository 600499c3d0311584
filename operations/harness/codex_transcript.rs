//! Codex's transcripts. They hold what went to the model, and beside it the items that the user saw.
//! An item tells more; earlier versions wrote none, so the calls and their outputs are read too.

use std::path::{Path, PathBuf};

use nests_engine::observe::CommandSeen;
use nests_engine::secrets::OutputBuffer;
use nests_engine::task::{Cause, TaskEntry};
use nests_engine::text::shell_word;
use serde_json::{Value, json};

use super::adapter::{Happening, TurnEnd, items, joined_text, steps, text};
use super::transcript::{
    Calls, Heard, Reader, Transcripts, is_json_lines, own_folder, paths_below,
};
use super::{codex, json};

pub(super) const TRANSCRIPTS: Transcripts = Transcripts {
    find,
    recognises: |record| record["type"] == "session_meta" && record["payload"].is_object(),
    reader: || Box::<CodexReader>::default(),
};

/// How many places are tried for the end of a list of steps in a script.
const MAX_TRIES: usize = 16;

/// They are filed by date, and only their first record names the folder.
fn find(_root: &Path) -> Vec<PathBuf> {
    let Some(home) = own_folder("CODEX_HOME", ".codex") else {
        return Vec::new();
    };
    let all = paths_below(&home.join("sessions"), 4);
    all.filter(|path| is_json_lines(path)).collect()
}

#[derive(Default)]
struct CodexReader {
    calls: Calls,
    /// The session's own folder. A command may run in another.
    folder: Value,
    /// It writes an item for each command and patch.
    has_items: bool,
}

impl Reader for CodexReader {
    fn read(&mut self, record: &Value, into: &mut Heard) -> bool {
        let payload = &record["payload"];
        into.set_time(&record["timestamp"]);
        into.set_folder(&self.folder);
        match text(record, "/type") {
            "session_meta" | "turn_context" => {
                // A fork repeats the record of the session that it came from.
                if into.session.is_none() && record["type"] == "session_meta" {
                    into.session = payload["id"].as_str().map(Into::into);
                    into.is_subagent = !payload["source"]["subagent"].is_null();
                }
                self.folder = payload["cwd"].clone();
                into.set_folder(&self.folder);
            }
            "event_msg" => self.event(payload, into),
            "response_item" => self.exchange(payload, into),
            "compacted" => {
                let message = text(payload, "/message");
                // The first line speaks to the model that got the summary.
                let is_framed = message.starts_with("Another language model");
                let bare = message.split_once('\n').filter(|_| is_framed);
                into.entry(TaskEntry::Summary(
                    bare.map_or(message, |(_, summary)| summary).into(),
                ));
            }
            "token_usage_record" | "world_state" => {}
            _ => return false,
        }
        true
    }
}

impl CodexReader {
    fn event(&mut self, event: &Value, into: &mut Heard) {
        match text(event, "/type") {
            "item_completed" => self.item(&event["item"], into),
            "user_message" => into.push(Happening::Prompt(text(event, "/message").into())),
            "agent_message" => into.entry(TaskEntry::Message(text(event, "/message").into())),
            "turn_aborted" => into.push(Happening::Stop(Some(Cause::Interrupted))),
            "error" => into.push(failure(event)),
            "task_complete" if event["error"].is_object() => into.push(failure(&event["error"])),
            "task_complete" if event["last_agent_message"].is_string() => {
                into.push(Happening::TurnEnd(TurnEnd {
                    last_message: Some(text(event, "/last_agent_message").into()),
                    was_sent_back: false,
                    is_subagent: false,
                }));
            }
            _ => {}
        }
    }

    fn item(&mut self, item: &Value, into: &mut Heard) {
        match text(item, "/type") {
            "UserMessage" => into.push(Happening::Prompt(joined_text(&item["content"]))),
            "AgentMessage" => into.entry(TaskEntry::Message(joined_text(&item["content"]))),
            "Plan" => into.entry(TaskEntry::Plan(text(item, "/text").into())),
            "CommandExecution" => {
                self.has_items = true;
                let folder = text(item, "/cwd");
                let path = url::Url::parse(folder)
                    .ok()
                    .and_then(|url| url.to_file_path().ok());
                into.folder = Some(path.unwrap_or_else(|| folder.into()));
                let output = text(item, "/aggregated_output");
                into.push(ended(&item["command"], item["exit_code"].as_i64(), output));
            }
            "FileChange" if item["status"] == "completed" => {
                self.has_items = true;
                let changes = item["changes"].as_object().into_iter().flatten();
                into.push(Happening::Edited(
                    changes.map(|(path, _)| path.into()).collect(),
                ));
            }
            _ => {}
        }
    }

    /// A call by the model, or what it got back.
    fn exchange(&mut self, payload: &Value, into: &mut Heard) {
        let id = text(payload, "/call_id");
        match (text(payload, "/type"), text(payload, "/name")) {
            ("function_call", name) => {
                let input = json::parse_record(text(payload, "/arguments")).unwrap_or_default();
                if name == "update_plan" {
                    into.push(steps(&input["plan"], "step"));
                } else {
                    self.calls.add(id, json!({"name": name, "input": input}));
                }
            }
            ("custom_tool_call", "exec") => {
                if let Some(input) = plan_in_script(text(payload, "/input")) {
                    into.push(steps(&input["plan"], "step"));
                }
            }
            ("custom_tool_call", name) => self.calls.add(id, json!({"name": name})),
            ("function_call_output" | "custom_tool_call_output", _) => {
                if let Some(call) = self.calls.take(id) {
                    self.output(&call, &joined_text(&payload["output"]), into);
                }
            }
            _ => {}
        }
    }

    fn output(&self, call: &Value, output: &str, into: &mut Heard) {
        let input = &call["input"];
        match text(call, "/name") {
            "request_user_input" => into.push(codex::answers(input, output)),
            _ if self.has_items => {}
            "apply_patch" => into.push(codex::patched(&outcome(output).1)),
            "exec_command" | "shell" | "shell_command" => {
                let (exit_code, output) = outcome(output);
                if let Some(folder) = &mut into.folder {
                    folder.push(text(input, "/workdir"));
                }
                let line = input.get("cmd").unwrap_or(&input["command"]);
                into.push(ended(line, exit_code, &output));
            }
            _ => {}
        }
    }
}

fn failure(error: &Value) -> Happening {
    let said = format!("{} {}", error["codex_error_info"], error["message"]).to_lowercase();
    let is_limit = ["usage_limit", "usage limit", "rate limit", "quota"]
        .iter()
        .any(|words| said.contains(words));
    Happening::Stop(Some(if is_limit {
        Cause::UsageLimit
    } else {
        Cause::Error
    }))
}

/// `command` is a shell line, or the words of a call.
fn ended(command: &Value, exit_code: Option<i64>, output: &str) -> Happening {
    let words: Vec<_> = items(command).iter().filter_map(Value::as_str).collect();
    let line = match words[..] {
        [] => command.as_str().unwrap_or_default().into(),
        [_, "-c" | "-lc", line] => line.into(),
        _ => words
            .into_iter()
            .map(shell_word)
            .collect::<Vec<_>>()
            .join(" "),
    };
    let seen = CommandSeen {
        line,
        exit_code: exit_code.and_then(|code| code.try_into().ok()),
        output: OutputBuffer::of(output),
        ..CommandSeen::default()
    };
    Happening::AfterCommand {
        call: String::new(),
        seen: Box::new(seen),
    }
}

/// The exit code and the output in what the model was told: JSON, or a header and then the output.
fn outcome(told: &str) -> (Option<i64>, String) {
    if let Ok(told) = json::parse_record(told) {
        return (
            told["metadata"]["exit_code"].as_i64(),
            text(&told, "/output").into(),
        );
    }
    let (header, output) = told.split_once("Output:\n").unwrap_or(("", told));
    let code = header.lines().find_map(|line| {
        let code = line.strip_prefix("Exit code: ");
        code.or(line.strip_prefix("Process exited with code "))?
            .parse()
            .ok()
    });
    (code, output.into())
}

/// In code mode the steps are only in the script's source. It is parsed as a literal, and never run.
fn plan_in_script(script: &str) -> Option<Value> {
    let (_, rest) = script.rsplit_once("tools.update_plan(")?;
    let rest = &rest[..rest.floor_char_boundary(64 << 10)];
    let ends = rest.match_indices(')').map(|(at, _)| rest[..at].trim_end());
    let mut literals = ends
        .filter(|literal| literal.ends_with('}'))
        .take(MAX_TRIES);
    literals
        .find_map(|literal| jsonc_parser::parse_to_serde_value(literal, &Default::default()).ok())
}
