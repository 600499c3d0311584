//! The task, from hooks and from transcripts, through the binary.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{FAILED, assert_holds, bash, fire, start, stop, work};
use crate::support::{Machine, World};

/// Writes a transcript where Claude Code keeps those of the session's folder. It ends at a usage limit.
fn transcript(
    machine: &Machine,
    folder: &Path,
    session: &str,
    prompt: &str,
    edits: bool,
) -> PathBuf {
    let said = |role: &str, content: Value| json!({"type": role, "sessionId": session, "cwd": folder, "message": {"role": role, "content": content}});
    let mut records = vec![said("user", prompt.into())];
    let calls = [
        (
            "Write",
            json!({"file_path": folder.join("price.txt")}),
            None,
        ),
        (
            "Bash",
            json!({"command": "cargo test"}),
            Some(format!("Exit code 101\n{FAILED}")),
        ),
    ];
    for (tool, input, error) in calls.into_iter().filter(|_| edits) {
        records.push(said(
            "assistant",
            json!([{"type": "tool_use", "id": tool, "name": tool, "input": input}]),
        ));
        let result = json!({"type": "tool_result", "tool_use_id": tool, "is_error": error.is_some(), "content": error});
        records.push(said("user", json!([result])));
    }
    records.push(said(
        "assistant",
        json!([{"type": "text", "text": "The half cent is wrong."}]),
    ));
    let mut limit = said("assistant", json!("API Error"));
    limit["isApiErrorMessage"] = true.into();
    limit["error"] = "rate_limit".into();
    records.push(limit);

    let home = machine.sh("printf %s \"$HOME\"");
    let project = folder
        .to_str()
        .unwrap()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let path = Path::new(&home).join(format!(".claude/projects/{project}/{session}.jsonl"));
    let lines: Vec<_> = records.iter().map(Value::to_string).collect();
    machine.write(&path, lines.join("\n") + "\n{\"cut");
    path
}

#[test]
fn each_harnesss_steps_are_recorded_with_why_it_stopped() {
    let step = |field: &str| json!([{field: "Round the totals", "status": "in_progress"}]);
    for (harness, event, tool, input) in [
        (
            "claude",
            "PostToolUse",
            "TodoWrite",
            json!({"todos": step("content")}),
        ),
        (
            "claude",
            "PostToolUse",
            "TaskCreate",
            json!({"subject": "Round the totals"}),
        ),
        (
            "codex",
            "PostToolUse",
            "update_plan",
            json!({"plan": step("step")}),
        ),
        (
            "gemini",
            "AfterTool",
            "write_todos",
            json!({"todos": step("description")}),
        ),
    ] {
        let world = World::new();
        let machine = world.nest("a");
        fire(
            &machine,
            harness,
            event,
            json!({"tool_name": tool, "tool_input": input}),
        );
        fire(&machine, harness, "SessionEnd", json!({}));
        let taken = machine.json(&["show"]);
        let task = machine.json(&["task", "--at", taken["id"].as_str().unwrap()]);
        assert_eq!(task["steps"][0]["text"], "Round the totals");
        assert_eq!(task["stopped"]["cause"], "session_ended");
    }
}

#[test]
fn import_needs_no_set_up_changes_no_file_and_can_be_repeated() {
    let world = World::new();
    let machine = world.clone("a");
    machine.fails(&["import"], 1, "no harness has a transcript");
    machine.write(world.path("notes.jsonl"), "{\"type\": \"user\"}\n");
    machine.fails(&["import", "../notes.jsonl"], 1, "is not a transcript");
    assert!(!machine.root.join(".git/nests").exists());

    transcript(
        &machine,
        &machine.root,
        "one",
        "Round prices to cents.",
        true,
    );
    let neighbour = world.clone("a-too");
    transcript(&machine, &neighbour.root, "other", "Something else.", true);
    assert_eq!(machine.items(&["import", "--list"]).len(), 1);
    let first = machine.json(&["import"]);
    assert_eq!(
        (&first["events"], &first["skipped"]),
        (&json!(2), &json!(1))
    );
    assert_eq!(machine.sh("git status --porcelain"), "");
    assert!(machine.json(&["import"])["checkpoint"].is_null());
    assert_holds(
        &machine.ok(&["context"]),
        &[
            "Round prices to cents.",
            "usage limit",
            "The half cent is wrong.",
            "`cargo test`, failed, by the transcript",
            "one.jsonl",
        ],
    );
}

#[test]
fn import_looks_past_a_session_that_was_cut_off_before_it_changed_anything() {
    let world = World::new();
    let machine = world.clone("a");
    transcript(
        &machine,
        &machine.root,
        "one",
        "Round prices to cents.",
        true,
    );
    transcript(&machine, &machine.root, "two", "continue", false);
    assert_eq!(machine.json(&["import"])["earlier"]["session"], "one");
    assert_holds(
        &machine.ok(&["task"]),
        &["Round prices to cents.", "continue"],
    );
}

#[test]
fn what_hooks_heard_is_not_stored_again_and_a_cut_off_takes_its_last_words_from_the_transcript() {
    let world = World::new();
    let machine = world.nest("a");
    work(&machine);
    let path = transcript(
        &machine,
        &machine.root,
        "claude-session",
        "Round prices to cents.",
        true,
    );
    fire(
        &machine,
        "claude",
        "SessionEnd",
        json!({"transcript_path": path}),
    );
    let heard = machine.json(&["task"]);
    assert_eq!(heard["messages"], json!(["The half cent is wrong."]));
    assert_eq!(heard["stopped"]["cause"], "usage_limit");

    assert_eq!(machine.json(&["import"])["events"], 0);
    assert_eq!(machine.json(&["task"])["prompts"], heard["prompts"]);
}

#[test]
fn a_subagents_claim_is_judged_and_the_log_marks_a_false_one() {
    let world = World::new();
    let machine = world.nest("a");
    work(&machine);
    for (kind, message) in [
        ("Explore", "All tests pass."),
        ("", "A summary for compaction."),
    ] {
        let payload = json!({"agent_type": kind, "last_assistant_message": message});
        fire(&machine, "claude", "SubagentStop", payload);
    }
    assert_eq!(machine.items(&["claims"])[0]["verdict"], "contradicted");
    let reports = json!([{"name": "Explore", "result": "All tests pass."}]);
    assert_eq!(machine.json(&["task"])["subagents"], reports);
    stop(&machine, "The tests pass.");
    assert_holds(&machine.ok(&["log"]), &["[contradicted: The tests pass"]);
}

#[test]
fn a_repository_within_the_checkout_is_heard_only_from_the_checkouts_own_sessions() {
    let world = World::new();
    let machine = world.nest("a");
    machine.sh(
        "git -c protocol.file.allow=always submodule -q add ../origin.git lib && git init -q other",
    );
    let run = |folder: &str, line: &str| {
        bash(
            &machine.at(folder),
            line,
            json!({"tool_response": {"stdout": ""}}),
        );
        machine.ok(&["events"]).contains(line)
    };
    assert!(run("lib", "./in-the-submodule"));
    assert!(!run("other", "./by-a-stranger"));
    fire(
        &machine,
        "claude",
        "UserPromptSubmit",
        json!({"prompt": "Look around."}),
    );
    assert!(run("other", "./by-its-own-session"));
    assert_holds(&start(&machine, "codex"), &["Look around."]);
}
