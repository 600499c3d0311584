//! `nests mcp`, called over its stdio. `harnesses` has the real clients.

use std::io::{BufRead as _, BufReader, Lines, Write as _};
use std::path::PathBuf;
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Background, Machine, NESTS, World, holders_of};

struct Connection {
    server: Background,
    asked: u32,
    roots: Vec<PathBuf>,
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
            roots: Vec::new(),
            answers,
        };
        let client = json!({"name": "test", "version": "1"});
        connection.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {"roots": {}}, "clientInfo": client}),
        );
        connection.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        connection
    }

    fn send(&mut self, message: impl std::fmt::Display) {
        writeln!(self.server.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.asked += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.asked, "method": method, "params": params}));
        self.receive()["result"].take()
    }

    /// The next line that is not a request for the roots.
    fn receive(&mut self) -> Value {
        loop {
            let line: Value = serde_json::from_str(&self.answers.next().unwrap().unwrap()).unwrap();
            if line["method"] != "roots/list" {
                return line;
            }
            let root = |path| json!({"uri": url::Url::from_file_path(path).unwrap().as_str()});
            let roots: Vec<_> = self.roots.iter().map(root).collect();
            self.send(json!({"jsonrpc": "2.0", "id": line["id"], "result": {"roots": roots}}));
        }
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

#[test]
fn the_server_follows_its_session_by_the_hooks_or_the_roots() {
    let world = World::new();
    let machine = world.nest("a").with("CODEX_SESSION_ID", "mine");
    machine.sh("git worktree add -q ../hooked && git worktree add -q -b offered '../with space'");
    let mut mcp = Connection::to(&machine);
    let branch_of_snapshot = |mcp: &mut Connection| {
        let message = format!("Handoff {}.", mcp.asked);
        mcp.answer("snapshot", json!({ "message": message }), false);
        let log = machine.items(&["log"]);
        log.iter().find(|item| item["message"] == message).unwrap()["branch"].clone()
    };
    let seen_in = |folder: &str, session: &str, agent: Option<&str>| {
        let payload = json!({"session_id": session, "agent_id": agent, "cwd": world.path(folder)});
        machine.feed(NESTS, &["hook", "codex"], payload.to_string());
    };
    seen_in("hooked", "another", None);
    seen_in("hooked", "mine", Some("a subagent"));
    mcp.roots = vec![world.path("with space"), machine.root.clone()];
    assert_eq!(branch_of_snapshot(&mut mcp), "main");

    seen_in("hooked", "mine", None);
    assert_eq!(branch_of_snapshot(&mut mcp), "hooked");
    mcp.says("status", json!({}), "where the session works now");

    seen_in("a", "mine", None);
    assert_eq!(branch_of_snapshot(&mut mcp), "main");
    mcp.roots = vec![world.path("tmp"), world.path("with space")];
    assert_eq!(branch_of_snapshot(&mut mcp), "offered");

    let mut started_elsewhere = Connection::to(&machine.at(".."));
    started_elsewhere.roots = vec![machine.root.clone()];
    assert_eq!(branch_of_snapshot(&mut started_elsewhere), "main");
}

#[test]
fn a_long_answer_is_cut_and_says_so() {
    let world = World::new();
    let mut mcp = Connection::to(&world.nest("a"));
    for n in 0..40 {
        let text = format!("Rule {n}: {}", "größer als nötig. ".repeat(30));
        mcp.answer("memory_save", json!({ "text": text }), false);
    }
    let answer = mcp.answer(
        "memory_search",
        json!({"query": "rule", "limit": 100}),
        false,
    );
    assert!(
        answer.len() <= 20_000 && answer.contains("left out here"),
        "{answer}"
    );
}

#[test]
fn every_request_is_answered_under_its_id_and_a_batch_as_one() {
    let world = World::new();
    let mut mcp = Connection::to(&world.nest("a"));
    let call = |id: &str, text: &str| {
        format!(
            r#"{{"jsonrpc": "2.0", "id": "{id}", "method": "tools/call", "params": {{"name": "remember", "arguments": {{"text": {text}}}}}}}"#
        )
    };
    mcp.send(call("half", r#""Cut \ud83c""#));
    let answer = mcp.receive();
    assert_eq!(answer["id"], "half");
    mcp.says("context", json!({}), "Cut \u{fffd}");

    mcp.send("not JSON");
    let deep = "[".repeat(500) + &"]".repeat(500);
    let long = format!("\"{}\"", "x".repeat(17 << 20));
    for (id, text) in [("deep", &*deep), ("huge number", "1e999"), ("long", &long)] {
        mcp.send(call(id, text));
        let answer = mcp.receive();
        assert!(
            answer["id"] == id && answer["error"].is_object(),
            "{answer}"
        );
    }

    let notification = json!({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"});
    mcp.send(format!("[{notification}]"));
    let ping = json!({"jsonrpc": "2.0", "id": 77, "method": "ping"});
    mcp.send(format!(
        "[{}, {notification}, {ping}, 5]",
        call("slow", "\"A fact.\"")
    ));
    let answers = mcp.receive();
    let mut ids: Vec<_> = answers
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["id"].to_string())
        .collect();
    ids.sort();
    assert_eq!(ids, ["\"slow\"", "77", "null"]);
    mcp.send("[]");
    assert_eq!(mcp.receive()["error"]["code"], -32600);
}
