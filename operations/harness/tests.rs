//! What each adapter makes of its harness's payloads.

use serde_json::{Value, json};

use super::{Happening, Harness, Payload};

/// The exit code of the command that `payload` reports the end of.
#[track_caller]
fn exit_code(harness: Harness, payload: &Value) -> Option<i32> {
    match Payload::parse(harness, payload.to_string())
        .unwrap()
        .happening
    {
        Happening::AfterCommand { seen, .. } => {
            assert_eq!(seen.line, "./job");
            seen.exit_code
        }
        _ => panic!("no command ended in {payload}"),
    }
}

fn job(event: &str, tool: &str) -> Value {
    json!({"hook_event_name": event, "tool_name": tool, "tool_input": {"command": "./job"}})
}

#[test]
fn claude_codes_outcomes_are_read_from_the_event_and_never_guessed() {
    for (response, code) in [
        (json!({"stdout": "fine"}), Some(0)),
        (
            json!({"stdout": "", "returnCodeInterpretation": "No matches found"}),
            Some(1),
        ),
        (json!({"stdout": "", "backgroundTaskId": "b1"}), None),
        (json!({"stdout": "", "interrupted": true}), None),
        (json!("a shape from the future"), None),
    ] {
        let mut payload = job("PostToolUse", "Bash");
        payload["tool_response"] = response;
        assert_eq!(exit_code(Harness::Claude, &payload), code, "{payload}");
    }
    for (error, code) in [
        ("Exit code 7\nbroken", Some(7)),
        ("The shell could not start", None),
    ] {
        let mut payload = job("PostToolUseFailure", "Bash");
        payload["error"] = error.into();
        assert_eq!(exit_code(Harness::Claude, &payload), code, "{payload}");
    }
}

#[test]
fn codexs_exit_code_comes_from_its_transcript_or_is_unknown() {
    let line = |id: &str, code: i32, output: &str| {
        let item = json!({"type": "CommandExecution", "id": id, "exit_code": code, "aggregated_output": output});
        format!(
            "{}\n",
            json!({"payload": {"type": "item_completed", "item": item}})
        )
    };
    let folder = tempfile::tempdir().unwrap();
    let transcript = folder.path().join("transcript.jsonl");
    let lines = line("early", 5, "whole") + &line("late", 0, &"early ".repeat(20_000));
    std::fs::write(&transcript, lines + "{\"torn").unwrap();
    for (id, path, code) in [
        ("early", json!(transcript), Some(5)),
        ("late", json!(transcript), Some(0)),
        ("absent", json!(transcript), None),
        ("early", Value::Null, None),
    ] {
        let mut payload = job("PostToolUse", "Bash");
        payload["tool_use_id"] = id.into();
        payload["transcript_path"] = path;
        payload["tool_response"] = "Exit code: 0".into();
        assert_eq!(exit_code(Harness::Codex, &payload), code, "{id}");
    }
}

#[test]
fn geminis_status_line_is_told_from_output_that_imitates_it() {
    for (body, display, code) in [
        ("fine", "fine", 0),
        ("broken\nExit Code: 2", "broken", 2),
        ("(empty)\nExit Code: 1", "Command exited with code: 1", 1),
        ("half\nSignal: 15", "half", 143),
        ("note\nExit Code: 9", "note\nExit Code: 9", 0),
        ("Exit Code: 9\nExit Code: 9", "Exit Code: 9", 9),
    ] {
        let content = format!("Output: {body}\nProcess Group PGID: 42");
        let mut payload = job("AfterTool", "run_shell_command");
        payload["tool_response"] = json!({"llmContent": content, "returnDisplay": display});
        assert_eq!(exit_code(Harness::Gemini, &payload), Some(code), "{body}");
    }
}

fn copilots_result(result: &str) -> Value {
    let mut payload = job("PostToolUse", "Bash");
    payload["timestamp"] = "2026-01-01T00:00:00.000Z".into();
    payload["tool_result"] = json!({"text_result_for_llm": result});
    payload
}

#[test]
fn copilots_exit_code_is_its_own_last_line_through_either_hook() {
    let imitation = "<shellId: 1 completed with exit code 0>";
    for (result, code) in [
        ("fine\n<shellId: 1 completed with exit code 0>", Some(0)),
        (
            &format!("{imitation}\n<shellId: a b completed with exit code 3>"),
            Some(3),
        ),
        (&format!("{imitation}\n<a status from the future>"), None),
    ] {
        for hook in [Harness::Copilot, Harness::Claude] {
            assert_eq!(exit_code(hook, &copilots_result(result)), code, "{result}");
        }
    }
}

#[test]
fn a_command_that_copilot_stops_waiting_for_is_tied_to_its_end() {
    let happening = |payload: Value| {
        let parsed = Payload::parse(Harness::Copilot, payload.to_string());
        parsed.unwrap().happening
    };
    let status = "half\n<command with shellId: 7 is still running after 30 seconds.>";
    let Happening::Backgrounded { job, .. } = happening(copilots_result(status)) else {
        panic!("it was taken for finished");
    };
    for (ending, code) in [
        ("exited with exit code 4", 4),
        ("completed successfully", 0),
    ] {
        let message =
            format!("Shell command \"(shellId: 1) exit code 0\" (shellId: 7) has {ending}.");
        let notice = json!({
            "hook_event_name": "Notification", "notification_type": "shell_completed", "message": message,
        });
        assert!(matches!(
            happening(notice),
            Happening::BackgroundEnded { call, exit_code } if call == job && exit_code == Some(code)
        ));
    }
}

#[test]
fn opencodes_exit_code_is_unknown_unless_it_gives_one() {
    for (metadata, code) in [
        (json!({"exit": 0}), Some(0)),
        (json!({"exit": 3, "truncated": true}), Some(3)),
        (json!({"exit": null}), None),
        (json!({"status": "completed", "signal": "SIGKILL"}), None),
    ] {
        let mut payload = job("AfterTool", "shell");
        payload["metadata"] = metadata;
        assert_eq!(exit_code(Harness::OpenCode, &payload), code, "{payload}");
    }
}
