//! The memory tools of `nests mcp`, called over its stdio. `harnesses` has the real clients.

use std::io::{BufRead as _, BufReader, Lines, Write as _};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Background, Machine, NESTS, World, holders_of};

struct Connection {
    server: Background,
    asked: u32,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Connection {
    fn to(machine: &Machine) -> Self {
        let mut command = machine.command(NESTS);
        command
            .args(["mcp", "--for", "codex"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut server = Background(command.spawn().unwrap());
        let answers = BufReader::new(server.0.stdout.take().unwrap()).lines();
        let mut connection = Self {
            server,
            asked: 0,
            answers,
        };
        let client = json!({"name": "test", "version": "1"});
        connection.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        connection.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        connection
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.asked += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.asked, "method": method, "params": params}));
        serde_json::from_str::<Value>(&self.answers.next().unwrap().unwrap()).unwrap()["result"]
            .take()
    }

    #[track_caller]
    fn answer(&mut self, tool: &str, arguments: Value, is_error: bool) -> String {
        let result = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(result["isError"] == true, is_error, "{tool}: {result}");
        result["content"][0]["text"].as_str().unwrap().into()
    }

    #[track_caller]
    fn says(&mut self, tool: &str, arguments: Value, expected: &str) {
        let text = self.answer(tool, arguments, false);
        assert!(text.contains(expected), "{tool}: {text}");
    }
}

fn found(machine: &Machine, word: &str) -> Vec<Value> {
    machine.items(&["memory", "search", word, "--collection", "all"])
}

#[test]
fn an_entry_is_saved_corrected_forgotten_and_brought_back() {
    let world = World::new();
    let machine = world.nest("a");
    let mut mcp = Connection::to(&machine);
    let note = json!({"text": "Refunds round down.", "type": "decision", "tags": ["money"], "about": ["README.md"]});
    mcp.says("memory_save", note, "knowledge/");
    let entry = found(&machine, "refunds").remove(0);
    assert!(
        entry["type"] == "decision" && entry["actor"].as_str().unwrap().starts_with("codex-"),
        "{entry}"
    );
    let id = &entry["id"];

    mcp.says(
        "memory_context",
        json!({"tags": ["money"]}),
        "Refunds round down.",
    );
    mcp.says(
        "memory_context",
        json!({"tags": ["other"]}),
        "Nothing found.",
    );
    machine.write("README.md", "changed\n");
    mcp.says("memory_review", json!({}), "stale");
    mcp.says(
        "memory_update",
        json!({"id": id, "text": "Refunds round up.", "verified": true}),
        "round up",
    );
    mcp.says("memory_show", json!({ "id": id }), "Refunds round up.");
    mcp.says("memory_forget", json!({ "id": id }), "Forgot");
    mcp.says(
        "memory_search",
        json!({"query": "refunds"}),
        "Nothing found.",
    );

    let history = mcp.answer("memory_history", json!({}), false);
    let newest: Value = serde_json::from_str(history.lines().next().unwrap()).unwrap();
    mcp.answer("memory_revert", json!({"id": newest["id"]}), false);
    mcp.says(
        "memory_search",
        json!({"query": "refunds"}),
        "Refunds round up.",
    );
}

#[test]
fn notes_are_promoted_and_files_are_imported_and_distilled() {
    let world = World::new();
    let machine = world.nest("a");
    let mut mcp = Connection::to(&machine);
    mcp.says(
        "memory_log",
        json!({"text": "The cache is cold on Mondays."}),
        "Mondays",
    );
    mcp.says("memory_search", json!({"query": "cache"}), "Nothing found.");
    mcp.says(
        "memory_search",
        json!({"query": "cache", "journal": true}),
        "Mondays",
    );
    mcp.says("memory_promote", json!({}), "Mondays");
    mcp.says(
        "memory_promote",
        json!({"id": found(&machine, "cache")[0]["id"]}),
        "Mondays",
    );
    mcp.says("memory_promote", json!({}), "Nothing found.");
    mcp.says("memory_search", json!({"query": "cache"}), "Mondays");

    machine.write("old/MEMORY.md", "- Invoices are numbered by year.\n");
    mcp.answer("memory_import", json!({"path": "old"}), false);
    mcp.says(
        "memory_search",
        json!({"query": "invoices"}),
        "numbered by year",
    );
    for apply in [false, true] {
        let answer: Value =
            serde_json::from_str(&mcp.answer("memory_distill", json!({ "apply": apply }), false))
                .unwrap();
        let by_command = machine.json(&["memory", "distill"]);
        assert!(
            answer
                .as_object()
                .unwrap()
                .keys()
                .eq(by_command.as_object().unwrap().keys()),
            "{answer}"
        );
    }
}

#[test]
fn only_the_projects_scope_reaches_the_remote() {
    let world = World::new();
    let machine = world.clone("a");
    machine.ok(&["init", "--remote", &world.folder("remote")]);
    let mut mcp = Connection::to(&machine);
    let scopes = ["project", "private", "global"];
    for scope in scopes {
        mcp.answer(
            "remember",
            json!({"text": format!("A {scope} kumquat."), "scope": scope}),
            false,
        );
        mcp.says("context", json!({}), &format!("A {scope} kumquat."));
    }
    machine.ok(&["push"]);
    let sent =
        |scope| !holders_of(&format!("A {scope} kumquat."), &world.path("remote")).is_empty();
    assert_eq!(scopes.map(sent), [true, false, false]);
}

#[test]
fn bad_input_is_a_tools_error_and_the_server_goes_on() {
    let world = World::new();
    let machine = world.nest("a");
    machine.write("../elsewhere/MEMORY.md", "- Not the project's.\n");
    machine.sh("ln -s ../elsewhere door");
    let mut mcp = Connection::to(&machine);
    for (tool, arguments, expected) in [
        ("remember", json!({"text": " "}), "empty"),
        (
            "remember",
            json!({"text": "A fact.", "scope": "team"}),
            "project, private or global",
        ),
        (
            "memory_save",
            json!({"text": "A fact.", "about": ["../elsewhere"]}),
            "outside the repository",
        ),
        (
            "memory_forget",
            json!({"id": "ffff0000"}),
            "nothing in memory",
        ),
        (
            "memory_import",
            json!({"path": "door"}),
            "outside the repository",
        ),
        (
            "memory_import",
            json!({"path": ".git"}),
            "outside the repository",
        ),
    ] {
        let text = mcp.answer(tool, arguments, true);
        assert!(text.contains(expected), "{tool}: {text}");
    }
    mcp.says("memory_context", json!({}), "Nothing found.");
}
