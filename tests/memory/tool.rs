//! `memory tool`, Anthropic's `memory_20250818`.

use serde_json::{Value, json};

use super::found;
use crate::support::{Machine, NESTS, World, files_in, tool};

#[track_caller]
fn call(machine: &Machine, call: &Value, code: i32) -> String {
    let ran = machine.feed(NESTS, &["memory", "tool"], call.to_string());
    assert_eq!(ran.code, code, "{call}: {ran:?}");
    ran.stdout
}

fn create(path: &str, text: &str) -> Value {
    json!({"command": "create", "path": path, "file_text": text})
}

#[test]
fn every_command_works_on_the_memory_folder_and_is_a_change() {
    let world = World::new();
    let a = world.nest("a");
    let path = "/memories/notes/a.md";
    call(&a, &create(path, "- one\n- three\n"), 0);
    assert!(call(&a, &create(path, "other"), 1).contains("already exists"));
    call(
        &a,
        &json!({"command": "insert", "path": path, "insert_line": 1, "insert_text": "- too\n"}),
        0,
    );
    call(
        &a,
        &json!({"command": "str_replace", "path": path, "old_str": "too", "new_str": "two"}),
        0,
    );
    assert!(
        call(
            &a,
            &json!({"command": "view", "path": path, "view_range": [2, -1]}),
            0
        )
        .ends_with(":\n     2\t- two\n     3\t- three\n")
    );
    call(
        &a,
        &json!({"command": "rename", "old_path": "/memories/notes", "new_path": "/memories/notes/in"}),
        1,
    );
    call(
        &a,
        &json!({"command": "rename", "old_path": "/memories/notes", "new_path": "/memories/knowledge"}),
        0,
    );
    assert!(
        call(&a, &json!({"command": "view", "path": "/memories"}), 0)
            .ends_with("\t/memories/knowledge/a.md\n")
    );
    assert_eq!(
        a.read(".nests/memory/knowledge/a.md"),
        "- one\n- two\n- three\n"
    );
    assert_eq!(found(&a, "two"), ["two"]);
    call(
        &a,
        &json!({"command": "delete", "path": "/memories/knowledge"}),
        0,
    );
    assert!(found(&a, "two").is_empty());
    assert_eq!(a.items(&["memory", "history"]).len(), 5);
    let refusal = call(&a, &create("/memories/MEMORY.md", &"- x\n".repeat(81)), 1);
    assert!(
        refusal.contains("budget") && refusal.contains("knowledge/"),
        "{refusal}"
    );
}

#[test]
fn no_path_leads_out_of_the_memory_folder() {
    let world = World::new();
    let a = world.nest("a");
    a.ok(&["remember", "kept"]);
    a.sh("ln -s ../../sub .nests/memory/link");
    for path in [
        "/memories/../config.json",
        "/memories/%2e%2e/x",
        "/memories/..\\x",
        "/memoriesx/y",
        "README.md",
        "/memories/.checkout",
        "/memories/journal/x.md",
        "/memories/a/b/c/d/e/f/g.md",
    ] {
        assert!(call(&a, &create(path, "x"), 1).contains("not allowed"));
        call(&a, &json!({"command": "view", "path": path}), 1);
    }
    call(
        &a,
        &json!({"command": "view", "path": "/memories/link/file.txt"}),
        1,
    );
    call(&a, &create("/memories/link/new.txt", "x"), 1);
    call(&a, &json!({"command": "delete", "path": "/memories"}), 1);
    call(&a, &json!({"command": "format"}), 1);
    assert_eq!(
        (files_in(&a.root.join("sub")).len(), found(&a, "kept").len()),
        (1, 1)
    );
}

#[test]
#[ignore = "needs Python with the anthropic package"]
fn the_official_sdk_gets_what_its_own_memory_tool_gives() {
    let world = World::new();
    let a = world.nest("a");
    let ran = a.feed(
        tool("venv/bin/python"),
        &["-", &world.folder("reference")],
        include_str!("sdk.py"),
    );
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_eq!(found(&a, "oolong"), ["Likes oolong"]);
}
