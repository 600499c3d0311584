//! Gemini CLI's transcripts. A message is written again each time that one of its calls moves on.
//! Earlier versions wrote one JSON value, with the messages in a list.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nests_engine::object::Id;
use nests_engine::task::{Cause, TaskEntry};
use serde_json::{Value, json};

use super::adapter::{Happening, TurnEnd, items, joined_text, text};
use super::gemini;
use super::transcript::{Heard, Reader, Transcripts, own_folder, paths_below};

pub(super) const TRANSCRIPTS: Transcripts = Transcripts {
    find,
    recognises: |record| record["sessionId"].is_string() && record["projectHash"].is_string(),
    reader: || Box::<GeminiReader>::default(),
};

const MAX_SEEN: usize = 1 << 16;

/// A project's folder has a file that names its root. The transcripts themselves name none.
fn find(root: &Path) -> Vec<PathBuf> {
    let Some(home) = own_folder("GEMINI_CLI_HOME", "") else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for project in paths_below(&home.join(".gemini/tmp"), 1) {
        let named = std::fs::read_to_string(project.join(".project_root"));
        let folder = named.and_then(|named| Path::new(named.trim()).canonicalize());
        if folder.is_ok_and(|folder| folder.starts_with(root)) {
            found.extend(paths_below(&project.join("chats"), 1));
        }
    }
    found
}

#[derive(Default)]
struct GeminiReader {
    /// The messages and the calls that were passed on.
    seen: HashSet<Id>,
    /// What the agent said last, until it is known whether that ended its turn.
    said: Option<String>,
    /// The Markdown file that it wrote last, and its text. A plan is approved by its file's name.
    written: (PathBuf, String),
}

impl Reader for GeminiReader {
    fn read(&mut self, record: &Value, into: &mut Heard) -> bool {
        if let Some(session) = record["sessionId"].as_str() {
            into.session = Some(session.into());
            into.is_subagent = record["kind"] == "subagent";
            for message in items(&record["messages"]) {
                self.message(message, into);
            }
            return true;
        }
        let is_bookkeeping = record["$set"].is_object() || record["$rewindTo"].is_string();
        is_bookkeeping || self.message(record, into)
    }

    fn finish(&mut self, into: &mut Heard) {
        self.end_turn(into);
    }
}

impl GeminiReader {
    fn message(&mut self, message: &Value, into: &mut Heard) -> bool {
        into.set_time(&message["timestamp"]);
        let said = joined_text(&message["content"]);
        let is_new = !said.trim().is_empty() && self.is_new(&[text(message, "/id"), &said]);
        match text(message, "/type") {
            "user" if is_new => self.user_said(&said, into),
            "gemini" => {
                if is_new {
                    self.go_on(into);
                    self.said = Some(said);
                }
                for call in items(&message["toolCalls"]) {
                    self.go_on(into);
                    let has_ended = call["status"] == "success" || call["status"] == "error";
                    if has_ended && self.is_new(&[text(message, "/id"), text(call, "/id")]) {
                        self.call(call, into);
                    }
                }
            }
            "error" => {
                self.go_on(into);
                let said = said.to_lowercase();
                let is_limit = ["quota", "limit", "429"]
                    .iter()
                    .any(|word| said.contains(word));
                into.push(Happening::Stop(Some(if is_limit {
                    Cause::UsageLimit
                } else {
                    Cause::Error
                })));
            }
            "user" | "info" | "warning" => {}
            _ => return false,
        }
        true
    }

    fn is_new(&mut self, parts: &[&str]) -> bool {
        if self.seen.len() == MAX_SEEN {
            self.seen.clear();
        }
        self.seen.insert(Id::of(parts.join("\n").as_bytes()))
    }

    fn user_said(&mut self, said: &str, into: &mut Heard) {
        if said.trim_start().starts_with("<state_snapshot>") {
            into.entry(TaskEntry::Summary(said.into()));
        } else if !said.starts_with("<session_context>") {
            self.end_turn(into);
            // What a hook adds to a prompt comes after it.
            let typed = gemini::typed(said);
            let typed = typed
                .split_once("<hook_context>")
                .map_or(typed, |(typed, _)| typed);
            into.push(Happening::Prompt(typed.into()));
        }
    }

    /// What the agent said last did not end its turn.
    fn go_on(&mut self, into: &mut Heard) {
        if let Some(said) = self.said.take() {
            into.entry(TaskEntry::Message(said));
        }
    }

    fn end_turn(&mut self, into: &mut Heard) {
        if let Some(said) = self.said.take() {
            into.push(Happening::TurnEnd(TurnEnd {
                last_message: Some(said),
                was_sent_back: false,
                is_subagent: false,
            }));
        }
    }

    fn call(&mut self, call: &Value, into: &mut Heard) {
        into.set_time(&call["timestamp"]);
        let response = &call["result"][0]["functionResponse"]["response"];
        let payload = json!({
            "hook_event_name": "AfterTool",
            "tool_name": call["name"],
            "tool_input": call["args"],
            "tool_response": {
                "llmContent": response["output"],
                "returnDisplay": call["resultDisplay"],
                "error": response["error"],
            },
        });
        let file = Path::new(text(call, "/args/file_path"));
        if call["name"] == "write_file"
            && file.extension().is_some_and(|extension| extension == "md")
        {
            self.written = (file.into(), text(call, "/args/content").into());
        }
        // The hook reads the plan's file. A transcript must not make anything be read.
        if call["name"] != "exit_plan_mode" {
            into.push(gemini::read(&payload));
        } else if gemini::approved_plan(&payload)
            .is_some_and(|plan| plan.file_name() == self.written.0.file_name())
        {
            into.entry(TaskEntry::Plan(self.written.1.clone()));
        }
    }
}
