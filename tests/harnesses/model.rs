//! A model that follows a script, served on loopback in each harness's wire format.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::driver::Harness;

#[derive(Clone)]
pub(super) enum Step {
    Shell(String),
    /// Makes a one-line file with the harness's own file tool.
    Create(String, String),
    /// Calls a tool of the `nests` MCP server.
    Mcp(&'static str, Value),
    /// Starts a subagent, which takes the next steps until it stops.
    Delegate(String),
    /// Calls one of the harness's own tools.
    Tool(&'static str, Value),
    Say(String),
    /// Answers this request and all later ones with HTTP 429.
    UsageLimit,
}

pub(super) struct Model {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

struct Script {
    harness: Harness,
    root: PathBuf,
    steps: Vec<Step>,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    pub(super) fn start(harness: Harness, root: &Path, steps: &[Step]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<_>>::default();
        let script = Arc::new(Script {
            harness,
            root: root.into(),
            steps: steps.into(),
            requests: requests.clone(),
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let script = script.clone();
                std::thread::spawn(move || script.serve(&stream));
            }
        });
        Self { url, requests }
    }

    /// The text of each request that the agent made, oldest first.
    pub(super) fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(text_of).collect()
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(text_of).collect(),
        Value::Object(fields) => fields.values().map(text_of).collect(),
        _ => String::new(),
    }
}

impl Script {
    fn serve(&self, mut stream: &TcpStream) -> std::io::Result<()> {
        let mut reader = BufReader::new(stream);
        let head: Vec<String> = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head.iter().find_map(|line| {
            line.to_lowercase()
                .strip_prefix("content-length: ")?
                .parse()
                .ok()
        });
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let (status, body) = self.answer(
            head.first().map_or("", |line| line),
            serde_json::from_slice(&body).unwrap_or_default(),
        );
        let kind = if status == 200 {
            "text/event-stream"
        } else {
            "application/json"
        };
        write!(
            stream,
            "HTTP/1.1 {status} -\r\ncontent-type: {kind}\r\ncontent-length: {}\r\nretry-after: 0\r\nconnection: close\r\n\r\n{body}",
            body.len()
        )
    }

    fn answer(&self, request_line: &str, request: Value) -> (u16, String) {
        let is_turn = match self.harness {
            Harness::Claude => {
                !request_line.contains("count_tokens") && request["tools"].get(0).is_some()
            }
            Harness::Codex => request_line.starts_with("POST /v1/responses"),
            Harness::Gemini => request_line.contains(":streamGenerateContent"),
            Harness::Copilot | Harness::OpenCode | Harness::OpenCode1 => {
                request["tools"].get(0).is_some()
            }
        };
        if !is_turn {
            return (404, "{}".into());
        }
        let mut requests = self.requests.lock().unwrap();
        let turn = requests.len();
        requests.push(request);
        if self
            .steps
            .iter()
            .take(turn + 1)
            .any(|step| matches!(step, Step::UsageLimit))
        {
            let error = json!({"type": "usage_limit_reached", "code": "insufficient_quota", "message": "The quota is spent."});
            return (429, json!({"type": "error", "error": error}).to_string());
        }
        let step = self
            .steps
            .get(turn)
            .cloned()
            .unwrap_or(Step::Say("Over to you.".into()));
        let id = format!("turn_{turn}");
        let events = match self.harness {
            Harness::Claude => self.claude(step, &id),
            Harness::Codex => codex(step, &id),
            Harness::Gemini => self.gemini(step),
            Harness::Copilot | Harness::OpenCode | Harness::OpenCode1 => self.chat(step, &id),
        };
        let frame = |event: &Value| {
            let name = event["type"]
                .as_str()
                .map(|name| format!("event: {name}\n"));
            format!("{}data: {event}\n\n", name.unwrap_or_default())
        };
        let mut stream: String = events.iter().map(frame).collect();
        if events[0]["choices"].is_array() {
            stream += "data: [DONE]\n\n";
        }
        (200, stream)
    }

    fn claude(&self, step: Step, id: &str) -> Vec<Value> {
        let call = |name: &str, input: Value| {
            (
                json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": input.to_string()}),
                "tool_use",
            )
        };
        let (block, delta, reason) = match step {
            Step::Shell(line) => call("Bash", json!({ "command": line })),
            Step::Create(path, line) => call(
                "Write",
                json!({"file_path": self.root.join(path), "content": line + "\n"}),
            ),
            Step::Mcp(tool, input) => call(&format!("mcp__nests__{tool}"), input),
            Step::Tool(tool, input) => call(tool, input),
            Step::Delegate(prompt) => call(
                "Agent",
                json!({"description": "A part of the task", "prompt": prompt, "run_in_background": false}),
            ),
            Step::Say(text) => (
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": text}),
                "end_turn",
            ),
            Step::UsageLimit => unreachable!(),
        };
        let usage = json!({"input_tokens": 5, "output_tokens": 5});
        let message = json!({"id": id, "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
        vec![
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
            json!({"type": "message_stop"}),
        ]
    }

    /// OpenAI's chat completions.
    fn chat(&self, step: Step, id: &str) -> Vec<Value> {
        let (delta, reason) = match step {
            Step::Say(text) => (json!({"role": "assistant", "content": text}), "stop"),
            step => {
                let (name, input) = self.chat_call(step);
                let function = json!({"name": name, "arguments": input.to_string()});
                let call = json!({"index": 0, "id": id, "type": "function", "function": function});
                (
                    json!({"role": "assistant", "tool_calls": [call]}),
                    "tool_calls",
                )
            }
        };
        let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
        vec![json!({
            "id": id, "object": "chat.completion.chunk", "created": 1, "model": "scripted",
            "choices": [choice],
            "usage": {"prompt_tokens": 5, "completion_tokens": 5, "total_tokens": 10},
        })]
    }

    fn chat_call(&self, step: Step) -> (String, Value) {
        use Harness::{Copilot, OpenCode};
        let (name, input) = match (step, self.harness) {
            (Step::Shell(line), OpenCode) => ("shell", json!({ "command": line })),
            (Step::Shell(line), _) => ("bash", json!({"command": line, "description": "A step"})),
            (Step::Create(path, line), harness) => {
                let (tool, path_field, text_field) = match harness {
                    Copilot => ("create", "path", "file_text"),
                    OpenCode => ("write", "path", "content"),
                    _ => ("write", "filePath", "content"),
                };
                (
                    tool,
                    json!({path_field: self.root.join(path), text_field: line + "\n"}),
                )
            }
            (Step::Delegate(prompt), harness) => {
                let (tool, field, agent) = match harness {
                    Copilot => ("task", "agent_type", "task"),
                    OpenCode => ("subagent", "agent", "general"),
                    _ => ("task", "subagent_type", "general"),
                };
                let input = json!({"description": "A part", "name": "part", "prompt": prompt, field: agent});
                (tool, input)
            }
            (Step::Mcp(tool, input), Copilot) => return (format!("nests-{tool}"), input),
            (Step::Mcp(tool, input), OpenCode) => (
                "execute",
                json!({"code": format!("return await tools.nests.{tool}({input})")}),
            ),
            (Step::Mcp(tool, input), _) => return (format!("nests_{tool}"), input),
            (Step::Tool(tool, input), _) => (tool, input),
            (Step::Say(_) | Step::UsageLimit, _) => unreachable!(),
        };
        (name.into(), input)
    }

    fn gemini(&self, step: Step) -> Vec<Value> {
        let call = |name: &str, args: Value| json!({"functionCall": {"name": name, "args": args}});
        let part = match step {
            Step::Shell(line) => call("run_shell_command", json!({ "command": line })),
            Step::Create(path, line) => call(
                "write_file",
                json!({"file_path": self.root.join(path), "content": line + "\n"}),
            ),
            Step::Mcp(tool, input) => call(&format!("mcp_nests_{tool}"), input),
            Step::Tool(tool, input) => call(tool, input),
            Step::Say(text) => json!({ "text": text }),
            Step::Delegate(_) | Step::UsageLimit => unreachable!(),
        };
        vec![json!({
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 5, "totalTokenCount": 10},
        })]
    }
}

/// Codex's default model reaches every tool through a line of JavaScript.
fn codex(step: Step, id: &str) -> Vec<Value> {
    let call = |tool: &str, input: Value| {
        let source =
            format!("// @exec: {{\"yield_time_ms\": 120000}}\ntext(await tools.{tool}({input}))");
        json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": source})
    };
    let collaborate = |tool: &str, input: Value| {
        let call_id = format!("{id}_{tool}");
        json!({"type": "function_call", "call_id": call_id, "namespace": "collaboration", "name": tool, "arguments": input.to_string()})
    };
    let mut items = Vec::new();
    let last = match step {
        Step::Shell(line) => call(
            "exec_command",
            json!({"cmd": line, "login": false, "yield_time_ms": 30_000}),
        ),
        Step::Create(path, line) => call(
            "apply_patch",
            format!("*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n").into(),
        ),
        Step::Mcp(tool, input) => call(&format!("mcp__nests__{tool}"), input),
        Step::Tool(tool, input) => call(tool, input),
        Step::Say(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        // Waiting in the same response keeps the requests of the two agents in order.
        Step::Delegate(prompt) => {
            items.push(collaborate(
                "spawn_agent",
                json!({"task_name": "part", "message": prompt, "fork_turns": "none"}),
            ));
            collaborate("wait_agent", json!({"timeout_ms": 200_000}))
        }
        Step::UsageLimit => unreachable!(),
    };
    let usage = json!({"input_tokens": 5, "output_tokens": 5, "total_tokens": 10});
    items.push(last);
    let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
    for item in items {
        events.push(json!({"type": "response.output_item.done", "item": item}));
    }
    events.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
    events
}
