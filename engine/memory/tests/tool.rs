//! The `memory_20250818` tool.

use serde_json::{Value, json};

use crate::testing::{Machine, World, files_in};

#[track_caller]
fn answer(machine: &Machine, call: &Value) -> String {
    machine.memory(|memory| memory.tool(&call.to_string())) + "\n"
}

#[track_caller]
fn refusal(machine: &Machine, call: &Value) -> String {
    let result = machine.try_memory(|memory| memory.tool(&call.to_string()));
    result.unwrap_err().to_string()
}

fn create(path: &str, text: &str) -> Value {
    json!({"command": "create", "path": path, "file_text": text})
}

#[test]
fn every_command_works_on_the_memory_folder_and_is_a_change() {
    let world = World::new();
    let a = world.clone("a");
    let path = "/memories/notes/a.md";
    answer(&a, &create(path, "- one\n- three\n"));
    assert!(refusal(&a, &create(path, "other")).contains("already exists"));
    answer(
        &a,
        &json!({"command": "insert", "path": path, "insert_line": 1, "insert_text": "- too\n"}),
    );
    answer(
        &a,
        &json!({"command": "str_replace", "path": path, "old_str": "too", "new_str": "two"}),
    );
    assert!(
        answer(
            &a,
            &json!({"command": "view", "path": path, "view_range": [2, -1]})
        )
        .ends_with(":\n     2\t- two\n     3\t- three\n")
    );
    refusal(
        &a,
        &json!({"command": "rename", "old_path": "/memories/notes", "new_path": "/memories/notes/in"}),
    );
    answer(
        &a,
        &json!({"command": "rename", "old_path": "/memories/notes", "new_path": "/memories/knowledge"}),
    );
    assert!(
        answer(&a, &json!({"command": "view", "path": "/memories"}))
            .ends_with("\t/memories/knowledge/a.md\n")
    );
    assert_eq!(
        a.read(".nests/memory/knowledge/a.md"),
        "- one\n- two\n- three\n"
    );
    assert_eq!(a.found("two"), ["two"]);
    answer(
        &a,
        &json!({"command": "delete", "path": "/memories/knowledge"}),
    );
    assert!(a.found("two").is_empty());
    assert_eq!(a.changes(), 5);
    let said = refusal(&a, &create("/memories/MEMORY.md", &"- x\n".repeat(81)));
    assert!(
        said.contains("budget") && said.contains("knowledge/"),
        "{said}"
    );
}

#[test]
fn no_path_leads_out_of_the_memory_folder() {
    let world = World::new();
    let a = world.clone("a");
    a.remember("kept");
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
        assert!(refusal(&a, &create(path, "x")).contains("not allowed"));
        refusal(&a, &json!({"command": "view", "path": path}));
    }
    refusal(
        &a,
        &json!({"command": "view", "path": "/memories/link/file.txt"}),
    );
    refusal(&a, &create("/memories/link/new.txt", "x"));
    refusal(&a, &json!({"command": "delete", "path": "/memories"}));
    refusal(&a, &json!({"command": "format"}));
    assert_eq!(
        (files_in(&a.root.join("sub")).len(), a.found("kept").len()),
        (1, 1)
    );
}

#[test]
fn a_path_in_the_journal_is_refused_for_that_reason() {
    let world = World::new();
    let refused = refusal(
        &world.clone("a"),
        &create("/memories/Journal/monday.md", "x"),
    );
    assert!(
        refused.contains("/memories/journal/ is reserved"),
        "{refused}"
    );
}
