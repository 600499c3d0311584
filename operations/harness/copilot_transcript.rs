//! Copilot CLI's transcripts: a folder for each session, with its events, and its steps in a database.

use std::path::{Path, PathBuf};

use nests_engine::task::{Cause, Step, StepStatus, TaskEntry};
use serde_json::{Value, json};

use super::adapter::{Happening, TurnEnd, command, exit_code, items, text};
use super::transcript::{Calls, Heard, Reader, Transcripts, paths_below};
use super::{copilot, database};

pub(super) const TRANSCRIPTS: Transcripts = Transcripts {
    find,
    recognises: |record| {
        record["type"] == "session.start" && record["data"]["sessionId"].is_string()
    },
    reader: || Box::<CopilotReader>::default(),
};

/// The first words of the types of the events that say nothing of the task.
const BOOKKEEPING: &str = "assistant external_tool hook human_response mcp permission session skill subagent system tool tool_search user";
const STEPS_RECORD: &str = "steps";

fn find(_: &Path) -> Vec<PathBuf> {
    let Some(sessions) = copilot::sessions_folder() else {
        return Vec::new();
    };
    let folders = paths_below(&sessions, 1);
    folders
        .map(|folder| folder.join(copilot::TRANSCRIPT))
        .collect()
}

/// The model keeps its steps with SQL of its own, so only the database knows how they stand. This
/// is a record of them, if `transcript` is Copilot's and has one beside it.
pub(super) fn steps_beside(transcript: &Path) -> Option<Value> {
    if !transcript.ends_with(copilot::TRANSCRIPT) {
        return None;
    }
    let database = database::open(&transcript.with_file_name("session.db")).ok()?;
    let mut query = database
        .prepare("SELECT title, status, description FROM todos ORDER BY rowid LIMIT 1000")
        .ok()?;
    let rows = query.query_map([], |row| {
        let field = |at: usize| row.get::<_, String>(at).ok();
        Ok(json!({"title": field(0), "status": field(1), "description": field(2)}))
    });
    let steps: Vec<_> = rows.ok()?.collect::<Result<_, _>>().ok()?;
    Some(json!({"type": STEPS_RECORD, "steps": steps}))
}

pub(super) fn steps_in(record: &Value) -> TaskEntry {
    let mut steps = Vec::new();
    for step in items(&record["steps"]) {
        steps.push(Step {
            text: text(step, "/title").into(),
            status: StepStatus::named(text(step, "/status")),
            detail: step["description"].as_str().map(Into::into),
        });
    }
    TaskEntry::Steps(steps)
}

#[derive(Default)]
struct CopilotReader {
    calls: Calls,
    /// The steps as they stand at the end.
    steps: Option<TaskEntry>,
    /// The text of the plan that the user was shown last.
    plan: Option<String>,
}

impl Reader for CopilotReader {
    fn read(&mut self, record: &Value, into: &mut Heard) -> bool {
        into.set_time(&record["timestamp"]);
        let data = &record["data"];
        let is_subagent = record["agentId"].is_string();
        match text(record, "/type") {
            STEPS_RECORD => self.steps = Some(steps_in(record)),
            "tool.execution_start" => self.start(data),
            "tool.execution_complete" => self.complete(data, is_subagent, into),
            _ if is_subagent => {}
            "session.start" => {
                into.session = data["sessionId"].as_str().map(Into::into);
                into.set_folder(&data["context"]["cwd"]);
            }
            "session.context_changed" => into.set_folder(&data["cwd"]),
            "user.message" if is_typed(data) => {
                into.push(Happening::Prompt(text(data, "/content").into()));
            }
            "assistant.message" if items(&data["toolRequests"]).is_empty() => {
                into.push(turn_end(text(data, "/content")));
            }
            "assistant.message" => into.entry(TaskEntry::Message(text(data, "/content").into())),
            "session.task_complete" => into.push(turn_end(text(data, "/summary"))),
            "human_response.recorded" => {
                self.plan = data["response"]["planContent"].as_str().map(Into::into);
            }
            "session.compaction_complete" => {
                into.entry(TaskEntry::Summary(text(data, "/summaryContent").into()));
            }
            "session.error" => {
                let is_limit = ["quota", "rate_limit"].contains(&text(data, "/errorType"));
                let cause = if is_limit {
                    Cause::UsageLimit
                } else {
                    Cause::Error
                };
                into.push(Happening::Stop(Some(cause)));
            }
            "abort" => into.push(Happening::Stop(Some(Cause::Interrupted))),
            other => {
                let subject = other.split('.').next().unwrap_or_default();
                return BOOKKEEPING.split(' ').any(|known| known == subject);
            }
        }
        true
    }
}

/// Skills and autopilot send messages in the user's name.
fn is_typed(message: &Value) -> bool {
    message["source"]
        .as_str()
        .is_none_or(|source| source == "user")
        && message["isAutopilotContinuation"] != true
}

fn turn_end(message: &str) -> Happening {
    Happening::TurnEnd(TurnEnd::with(message))
}

impl CopilotReader {
    fn start(&mut self, data: &Value) {
        let mut input = data["arguments"].clone();
        // An edit's text can be large, and its result names the files.
        if ["create", "edit", "apply_patch"].contains(&text(data, "/toolName")) {
            input = json!({"path": input["path"]});
        }
        let call = json!({"tool_name": data["toolName"], "tool_input": input});
        self.calls.add(text(data, "/toolCallId"), call);
    }

    fn complete(&mut self, data: &Value, is_subagent: bool, into: &mut Heard) {
        let Some(call) = self.calls.take(text(data, "/toolCallId")) else {
            return;
        };
        if data["success"] != true {
            return;
        }
        let input = &call["tool_input"];
        let result = text(data, "/result/content");
        match text(&call, "/tool_name") {
            "bash" | "powershell" => {
                let (output, in_status) = copilot::without_status(result);
                let code = exit_code(&data["shellExecution"]["exitCode"]).or(in_status);
                into.push(Happening::AfterCommand {
                    call: String::new(),
                    seen: command(&call, code, output),
                });
            }
            "create" | "edit" | "apply_patch" => {
                let mut paths: Vec<PathBuf> = vec![text(input, "/path").into()];
                if let Some(edits) = data["fileEdits"].as_array() {
                    paths = edits
                        .iter()
                        .map(|edit| text(edit, "/path").into())
                        .collect();
                }
                into.push(Happening::Edited(paths));
            }
            "ask_user" => into.push(copilot::answer(input, result)),
            _ if is_subagent => {}
            "sql" if copilot::touches_steps(input) => {
                into.push(Happening::Task(self.steps.iter().cloned().collect()));
            }
            "exit_plan_mode" => into.push(copilot::approved_plan(input, result, self.plan.take())),
            "task" if input["mode"] != "background" => into.entry(TaskEntry::Subagent {
                name: text(input, "/agent_type").into(),
                result: result.into(),
            }),
            _ => {}
        }
    }
}
