//! OpenCode's sessions, as it exports them: `info`, then `messages`. In version 1 a message has `info`
//! and `parts`. In version 2 it has a `type`, and an assistant's has `content`.

use nests_engine::Time;
use nests_engine::task::TaskEntry;
use serde_json::{Value, json};

use super::adapter::{Happening, TurnEnd, items, text};
use super::transcript::{Heard, Reader, Transcripts};
use super::{opencode, opencode_database};

pub(super) const TRANSCRIPTS: Transcripts = Transcripts {
    find: opencode_database::find,
    recognises: is_session,
    reader: || Box::<OpenCodeReader>::default(),
};

const BOOKKEEPING: &str =
    "synthetic system skill shell agent-switched model-switched location-switched";

fn is_session(record: &Value) -> bool {
    text(record, "/info/id").starts_with("ses") && record["messages"].is_array()
}

#[derive(Default)]
struct OpenCodeReader {
    /// The last message of the plan agent. Leaving that agent is how a user approves it.
    plan: Option<String>,
}

impl Reader for OpenCodeReader {
    fn read(&mut self, record: &Value, into: &mut Heard) -> bool {
        if !is_session(record) {
            return self.message(record, into);
        }
        let info = &record["info"];
        into.session = info["id"].as_str().map(Into::into);
        into.is_subagent = info["parentID"].is_string();
        into.set_folder(&info["directory"]);
        into.set_folder(&info["location"]["directory"]);
        for message in items(&record["messages"]) {
            self.message(message, into);
        }
        true
    }
}

impl OpenCodeReader {
    fn message(&mut self, message: &Value, into: &mut Heard) -> bool {
        let (info, parts, kind) = match message.get("info") {
            Some(info) => (info, &message["parts"], text(info, "/role")),
            None => (message, &message["content"], text(message, "/type")),
        };
        into.time = info["time"]["created"].as_i64().map(Time).or(into.time);
        match kind {
            "user" => {
                let typed = info["text"]
                    .as_str()
                    .map_or_else(|| words(parts), Into::into);
                into.push(Happening::Prompt(typed));
            }
            "assistant" if info["summary"] == true => into.entry(TaskEntry::Summary(words(parts))),
            "assistant" => self.assistant(info, parts, into),
            "compaction" => into.entry(TaskEntry::Summary(text(info, "/summary").into())),
            "idle" if info["outcome"] == "interrupted" => {
                into.push(opencode::failure(&json!({"type": "aborted"})));
            }
            "idle" if info["error"].is_object() => into.push(opencode::failure(&info["error"])),
            "idle" => {}
            other => return BOOKKEEPING.split(' ').any(|known| known == other),
        }
        true
    }

    fn assistant(&mut self, info: &Value, parts: &Value, into: &mut Heard) {
        let is_planning = info["agent"] == "plan";
        if !is_planning && let Some(plan) = self.plan.take() {
            into.entry(TaskEntry::Plan(plan));
        }
        let said = words(parts);
        let has_ended_turn = info["finish"] == "stop";
        if !has_ended_turn {
            into.entry(TaskEntry::Message(said.clone()));
        }
        for part in items(parts) {
            if part["type"] == "tool" && part["state"]["status"] == "completed" {
                into.push(call(part));
            }
        }
        if info["error"].is_object() {
            into.push(opencode::failure(&info["error"]));
        } else if has_ended_turn {
            into.push(Happening::TurnEnd(TurnEnd::with(&said)));
            if is_planning {
                self.plan = Some(said);
            }
        }
    }
}

/// The text among the parts, without what OpenCode itself added.
fn words(parts: &Value) -> String {
    let mut texts = Vec::new();
    for part in items(parts) {
        if part["type"] == "text" && part["synthetic"] != true {
            texts.push(text(part, "/text"));
        }
    }
    texts.join("\n")
}

fn call(part: &Value) -> Happening {
    let state = &part["state"];
    let tool = part["tool"].as_str().unwrap_or(text(part, "/name"));
    let output = state["output"]
        .as_str()
        .unwrap_or(text(state, "/content/0/text"));
    if tool == "task" || tool == "subagent" {
        let input = &state["input"];
        let name = input["agent"]
            .as_str()
            .unwrap_or(text(input, "/subagent_type"));
        let is_frame = |line: &&str| {
            let tag = line.trim_start_matches(['<', '/']);
            line.starts_with('<') && (tag.starts_with("task") || tag.starts_with("subagent"))
        };
        let lines: Vec<_> = output.lines().filter(|line| !is_frame(line)).collect();
        return Happening::Task(vec![TaskEntry::Subagent {
            name: name.into(),
            result: lines.join("\n"),
        }]);
    }
    // The rest of the metadata names files, and a transcript must not make anything be read.
    let metadata = &state["metadata"];
    opencode::after_tool(&json!({
        "tool_name": tool,
        "tool_input": state["input"],
        "output": output,
        "metadata": {"exit": metadata["exit"], "answers": metadata["answers"]},
    }))
}
