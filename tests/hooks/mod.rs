//! Setting up harnesses, and what hooks do with their payloads.

mod commands;
mod fuzz;
mod gate;
mod install;
mod rewind;
mod sessions;
mod task;

use serde_json::{Value, json};

use crate::support::{Machine, NESTS};

const FAILED: &str = "running 1 test\ntest rounds_to_cents ... FAILED\n\nfailures:\n    rounds_to_cents\n\n\
    test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n";

/// Sends one payload, and returns what the hook printed.
#[track_caller]
pub(crate) fn fire(machine: &Machine, harness: &str, event: &str, mut payload: Value) -> String {
    payload["hook_event_name"] = event.into();
    if payload["session_id"].is_null() {
        payload["session_id"] = format!("{harness}-session").into();
    }
    payload["cwd"] = json!(machine.root);
    let ran = machine.feed(NESTS, &["hook", harness], payload.to_string());
    assert!(ran.code == 0 && ran.stderr.is_empty(), "{ran:?}");
    assert!(event == "SessionStart" || ran.stdout.is_empty(), "{ran:?}");
    ran.stdout
}

/// The context that a new session gets.
#[track_caller]
fn start(machine: &Machine, harness: &str) -> String {
    let answer: Value = serde_json::from_str(&fire(
        machine,
        harness,
        "SessionStart",
        json!({"source": "startup"}),
    ))
    .unwrap();
    assert_eq!(
        answer["hookSpecificOutput"]["hookEventName"],
        "SessionStart"
    );
    answer["hookSpecificOutput"]["additionalContext"]
        .as_str()
        .unwrap()
        .into()
}

/// Both ends of a command in Claude Code. `ending` has `error` or `tool_response`.
fn bash(machine: &Machine, line: &str, mut ending: Value) {
    let call =
        json!({"tool_name": "Bash", "tool_use_id": "call-1", "tool_input": {"command": line}});
    fire(machine, "claude", "PreToolUse", call.clone());
    let event = if ending["error"].is_null() {
        "PostToolUse"
    } else {
        "PostToolUseFailure"
    };
    ending
        .as_object_mut()
        .unwrap()
        .extend(call.as_object().unwrap().clone());
    fire(machine, "claude", event, ending);
}

/// A session of Claude Code that is given a task, edits a file and sees a test fail.
fn work(machine: &Machine) {
    fire(
        machine,
        "claude",
        "UserPromptSubmit",
        json!({"prompt": "Round prices to cents."}),
    );
    machine.write("price.txt", "99\n");
    let edit =
        json!({"tool_name": "Write", "tool_input": {"file_path": machine.root.join("price.txt")}});
    fire(machine, "claude", "PostToolUse", edit);
    bash(
        machine,
        "cargo test",
        json!({"error": format!("Exit code 101\n{FAILED}")}),
    );
}

fn stop(machine: &Machine, message: &str) {
    fire(
        machine,
        "claude",
        "Stop",
        json!({ "last_assistant_message": message }),
    );
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
