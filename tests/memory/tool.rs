//! `memory tool`, Anthropic's `memory_20250818`.

use serde_json::{Value, json};

use super::found;
use crate::support::{Machine, NESTS, World, tool};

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
fn a_result_and_a_failure_both_go_where_the_model_reads_them() {
    let world = World::new();
    let a = world.nest("a");
    let path = "/memories/knowledge/a.md";
    assert_eq!(
        call(&a, &create(path, "- one\n"), 0),
        format!("File created successfully at: {path}\n")
    );
    assert_eq!(
        call(&a, &create(path, "other"), 1),
        format!("Error: File {path} already exists\n")
    );
    assert_eq!(found(&a, "one"), ["one"]);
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
