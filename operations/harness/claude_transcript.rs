//! Claude Code's transcripts. A tool's call and its result are two records, which together make the
//! payload that its hook would have had.

use std::collections::{HashSet, VecDeque};
use std::hash::BuildHasher as _;
use std::path::{Path, PathBuf};

use nests_engine::task::{Cause, TaskEntry};
use serde_json::{Value, json};

use super::adapter::{Happening, TurnEnd, items, joined_text, text};
use super::claude::{self, between, cause_of};
use super::transcript::{
    Calls, Heard, Reader, Transcripts, is_json_lines, own_folder, paths_below,
};

pub(super) const TRANSCRIPTS: Transcripts = Transcripts {
    find,
    recognises: |record| {
        matches!(text(record, "/type"), "user" | "assistant")
            && !record["message"]["content"].is_null()
    },
    reader: || Box::<ClaudeReader>::default(),
};

/// Kinds of record that say nothing of the task.
const BOOKKEEPING: &[&str] = &[
    "agent-name",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "call-started",
    "cost-state",
    "custom-title",
    "file-history-snapshot",
    "last-prompt",
    "permission-mode",
    "pr-link",
    "summary",
    "tag",
    "tools-used",
];
/// How the messages begin that the harness writes in the user's name.
const NOT_TYPED: &[&str] = &[
    "<local-command",
    "<command-name>",
    "<bash-",
    "<system-reminder>",
];
/// How the result of a call begins that was never made.
const REFUSALS: &[&str] = &[
    "<tool_use_error>",
    "The user doesn't",
    "Permission ",
    "Hook PreToolUse",
    "PreToolUse:",
];
/// The fields of a call that hold a file's text, which nothing here reads.
const FILE_TEXTS: &[&str] = &[
    "content",
    "old_string",
    "new_string",
    "edits",
    "new_source",
    "prompt",
];
const MAX_SEEN: usize = 1 << 19;
const MAX_QUEUED: usize = 16;

/// A project's folder is named for the path that the session began in, cut at 200 characters.
fn find(root: &Path) -> Vec<PathBuf> {
    let Some(home) = own_folder("CLAUDE_CONFIG_DIR", ".claude") else {
        return Vec::new();
    };
    let letters = |path: &Path| -> String {
        let path = path.to_string_lossy();
        path.chars().filter(char::is_ascii_alphanumeric).collect()
    };
    let wanted = letters(root);
    let mut found = Vec::new();
    for project in paths_below(&home.join("projects"), 1) {
        let name = letters(Path::new(project.file_name().unwrap_or_default()));
        if name.starts_with(&wanted[..wanted.len().min(80)]) {
            found.extend(paths_below(&project, 1).filter(|path| is_json_lines(path)));
        }
    }
    found
}

#[derive(Default)]
struct ClaudeReader {
    calls: Calls,
    /// Hashes of the messages' ids, since a resumed session repeats some.
    seen: HashSet<u64>,
    /// What the agent said last, until it is known whether that ended its turn.
    said: Option<String>,
    /// What the user typed while the agent was at work.
    queue: VecDeque<String>,
    /// The last of those that reached it in mid-turn, which two records may tell of.
    delivered: String,
}

impl Reader for ClaudeReader {
    fn read(&mut self, record: &Value, into: &mut Heard) -> bool {
        if let Some(session) = record["sessionId"].as_str() {
            into.session = Some(session.into());
        }
        into.set_folder(&record["cwd"]);
        into.set_time(&record["timestamp"]);
        match text(record, "/type") {
            "user" | "assistant" => self.message(record, record["isSidechain"] == true, into),
            "progress" if record["data"]["type"] == "agent_progress" => {
                self.message(&record["data"]["message"], true, into);
            }
            "queue-operation" => self.queue_operation(record, into),
            "attachment" if record["attachment"]["type"] == "queued_command" => {
                self.deliver(joined_text(&record["attachment"]["prompt"]), into);
            }
            "progress" | "attachment" | "system" => {}
            kind => return BOOKKEEPING.contains(&kind),
        }
        true
    }

    fn finish(&mut self, into: &mut Heard) {
        self.end_turn(into);
    }
}

impl ClaudeReader {
    fn message(&mut self, record: &Value, by_subagent: bool, into: &mut Heard) {
        if self.is_repeat(text(record, "/uuid")) {
            return;
        }
        let content = &record["message"]["content"];
        if record["type"] == "assistant" && !by_subagent {
            self.agent_said(record, into);
        }
        let mut has_result = false;
        for block in items(content) {
            match text(block, "/type") {
                "tool_use" => {
                    if !by_subagent {
                        self.go_on(into);
                    }
                    self.call(block);
                }
                "tool_result" => {
                    has_result = true;
                    self.result(block, &record["toolUseResult"], by_subagent, into);
                }
                _ => {}
            }
        }
        if record["type"] == "user" && !by_subagent && !has_result && record["isMeta"] != true {
            self.user_said(record, into);
        }
    }

    fn is_repeat(&mut self, id: &str) -> bool {
        if self.seen.len() == MAX_SEEN {
            self.seen.clear();
        }
        let hash = self.seen.hasher().hash_one(id);
        !id.is_empty() && !self.seen.insert(hash)
    }

    fn agent_said(&mut self, record: &Value, into: &mut Heard) {
        let said = joined_text(&record["message"]["content"]);
        if record["isApiErrorMessage"] == true {
            self.go_on(into);
            let cause = match record["error"].as_str() {
                Some(error) => cause_of(error),
                // Earlier versions give only the message.
                None if said.to_lowercase().contains("limit") => Cause::UsageLimit,
                None => Cause::Error,
            };
            into.push(Happening::Stop(Some(cause)));
        } else if record["message"]["model"] != "<synthetic>" && !said.trim().is_empty() {
            self.go_on(into);
            self.said = Some(said);
            if record["message"]["stop_reason"] == "tool_use" {
                self.go_on(into);
            }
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

    fn user_said(&mut self, record: &Value, into: &mut Heard) {
        let said = joined_text(&record["message"]["content"]);
        if record["isCompactSummary"] == true {
            into.entry(TaskEntry::Summary(bare_summary(&said).into()));
        } else if said.starts_with("[Request interrupted") {
            self.go_on(into);
            into.push(Happening::Stop(Some(Cause::Interrupted)));
        } else {
            self.end_turn(into);
            typed(&record["message"]["content"], into);
        }
    }

    /// What is taken off the queue at the end of a turn comes again as a message. What is removed from
    /// it went to the agent in mid-turn, and is in no message.
    fn queue_operation(&mut self, record: &Value, into: &mut Heard) {
        let content = joined_text(&record["content"]);
        match text(record, "/operation") {
            "enqueue" if self.queue.len() < MAX_QUEUED => {
                self.queue
                    .push_back(content[..content.floor_char_boundary(1 << 20)].into());
            }
            "dequeue" => drop(self.queue.pop_front()),
            "remove" => {
                let at = self.queue.iter().position(|queued| *queued == content);
                let removed = self.queue.remove(at.unwrap_or(0));
                self.deliver(removed.unwrap_or_default(), into);
            }
            "popAll" => self.queue.clear(),
            _ => {}
        }
    }

    fn deliver(&mut self, queued: String, into: &mut Heard) {
        // The harness queues notices of its own, as JSON or in tags.
        if !queued.is_empty() && !queued.starts_with(['{', '<']) && queued != self.delivered {
            self.go_on(into);
            into.push(Happening::Prompt(queued.clone()));
            self.delivered = queued;
        }
    }

    fn call(&mut self, block: &Value) {
        let mut input = serde_json::Map::new();
        for (name, value) in block["input"].as_object().into_iter().flatten() {
            if !FILE_TEXTS.contains(&name.as_str()) {
                input.insert(name.clone(), value.clone());
            }
        }
        let call =
            json!({"tool_name": block["name"], "tool_input": input, "tool_use_id": block["id"]});
        self.calls.add(text(block, "/id"), call);
    }

    fn result(&mut self, block: &Value, response: &Value, by_subagent: bool, into: &mut Heard) {
        let Some(mut payload) = self.calls.take(text(block, "/tool_use_id")) else {
            return;
        };
        let said = joined_text(&block["content"]);
        if block["is_error"] != true {
            if payload["tool_name"] == "Task" || payload["tool_name"] == "Agent" {
                return into.entry(TaskEntry::Subagent {
                    name: text(&payload, "/tool_input/subagent_type").into(),
                    result: joined_text(&response["content"]),
                });
            }
            payload["hook_event_name"] = "PostToolUse".into();
            payload["tool_response"] = without_saved_output(response, said);
        } else if REFUSALS.iter().any(|refusal| said.starts_with(refusal)) {
            if let Some((_, reason)) = said.split_once("the user said:") {
                into.entry(TaskEntry::Answer {
                    question: format!(
                        "Why the user refused a call of {}",
                        text(&payload, "/tool_name")
                    ),
                    answer: reason.into(),
                });
            }
            return;
        } else {
            payload["hook_event_name"] = "PostToolUseFailure".into();
            payload["error"] = said.into();
        }
        if by_subagent {
            payload["agent_id"] = "subagent".into();
        }
        into.push(claude::read(&payload));
    }
}

/// The response as a hook gets it, naming no file to read. A subagent's result has only its text.
fn without_saved_output(response: &Value, said: String) -> Value {
    if !response.is_object() {
        return json!({"stdout": said});
    }
    let mut response = response.clone();
    if let Some(path) = response.get_mut("persistedOutputPath") {
        *path = "".into();
    }
    response
}

/// Passes on what the user typed, leaving out the parts that the harness added.
fn typed(content: &Value, into: &mut Heard) {
    let mut parts: Vec<_> = items(content)
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect();
    parts.extend(content.as_str());
    parts.retain(|part| {
        !NOT_TYPED
            .iter()
            .any(|mark| part.trim_start().starts_with(mark))
    });
    parts.retain(|part| !part.starts_with("<ide_"));
    let mut prompt = parts.join("\n");
    if prompt.starts_with("<command-message>") {
        let words =
            ["command-name", "command-args"].map(|tag| between(&prompt, tag).unwrap_or_default());
        prompt = words.join(" ");
    }
    if prompt.starts_with("<task-notification>")
        && let Some(result) = between(&prompt, "result")
    {
        into.entry(TaskEntry::Subagent {
            name: between(&prompt, "summary").unwrap_or_default().into(),
            result: result.into(),
        });
    } else if !prompt.trim().is_empty() {
        into.push(claude::prompt(&prompt));
    }
}

/// A summary without the instructions around it, which were meant for the session that it went to.
fn bare_summary(message: &str) -> &str {
    let mut summary = message;
    if summary.starts_with("This session is being continued") {
        summary = summary
            .split_once('\n')
            .map_or(summary, |(_, rest)| rest.trim_start());
    }
    if summary.starts_with("<system-reminder>") {
        summary = summary
            .split_once("</system-reminder>")
            .map_or(summary, |(_, rest)| rest);
    }
    let closing = summary.rsplit_once("If you need specific details from before compaction");
    closing.map_or(summary, |(summary, _)| summary)
}
