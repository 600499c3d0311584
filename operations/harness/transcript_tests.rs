//! What each reader makes of its harness's transcript.

use nests_engine::task::{Cause, Step, StepStatus, TaskEntry};
use serde_json::{Value, json};

use super::transcript::{Heard, Records};
use super::{Happening, Harness};

/// The entries, and each command with its exit code.
fn read(harness: Harness, records: &[Value]) -> (Vec<TaskEntry>, Vec<(String, Option<i32>)>) {
    let transcripts = harness.adapter().unwrap().transcripts.as_ref().unwrap();
    assert!((transcripts.recognises)(&records[0]));
    let mut reader = (transcripts.reader)();
    let mut heard = Heard::default();
    for record in records {
        assert!(reader.read(record, &mut heard), "{record}");
    }
    assert!(!reader.read(&json!({"type": "from the future"}), &mut heard));
    reader.finish(&mut heard);
    let mut entries = Vec::new();
    let mut commands = Vec::new();
    for happening in heard.happenings {
        match happening {
            Happening::AfterCommand { seen, .. } => commands.push((seen.line, seen.exit_code)),
            other => entries.extend(other.into_entries()),
        }
    }
    (entries, commands)
}

fn prompt(text: &str) -> TaskEntry {
    TaskEntry::Prompt(text.into())
}

fn answer(question: &str, answer: &str) -> TaskEntry {
    TaskEntry::Answer {
        question: question.into(),
        answer: answer.into(),
    }
}

fn one_step(text: &str) -> TaskEntry {
    TaskEntry::Steps(vec![Step::new(text, StepStatus::InProgress)])
}

fn claude(role: &str, content: Value) -> Value {
    json!({"type": role, "sessionId": "s", "message": {"role": role, "content": content}})
}

/// A string stands for an error.
fn claude_call(tool: &str, input: Value, response: Value) -> [Value; 2] {
    let call = json!([{"type": "tool_use", "id": "1", "name": tool, "input": input}]);
    let result = json!([{"type": "tool_result", "tool_use_id": "1", "is_error": response.is_string(), "content": response}]);
    let mut result = claude("user", result);
    result["toolUseResult"] = response;
    [claude("assistant", call), result]
}

#[test]
fn claude_codes_transcript_gives_the_users_words_and_none_of_the_harnesss() {
    let mut records = vec![
        claude("user", json!("<command-name>/clear</command-name>")),
        claude(
            "user",
            json!(
                "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>dates</command-args>"
            ),
        ),
        claude("assistant", json!([{"type": "text", "text": "Looking."}])),
        json!({"type": "queue-operation", "operation": "enqueue", "content": "Use UTC"}),
        json!({"type": "queue-operation", "operation": "remove"}),
        json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Use UTC"}}),
    ];
    records.extend(claude_call(
        "AskUserQuestion",
        json!({}),
        json!({"answers": {"Which format?": "ISO"}}),
    ));
    records.extend(claude_call(
        "TodoWrite",
        json!({"todos": [{"content": "Parse", "status": "in_progress"}]}),
        json!({}),
    ));
    records.extend(claude_call(
        "Bash",
        json!({"command": "make"}),
        json!("Exit code 2\nno rule"),
    ));
    records.extend(claude_call(
        "Bash",
        json!({"command": "rm -r data"}),
        json!("The user doesn't want that, and the user said:keep it"),
    ));
    let mut limit = claude("assistant", json!([{"type": "text", "text": "API Error"}]));
    limit["isApiErrorMessage"] = true.into();
    limit["error"] = "rate_limit".into();
    records.push(limit);

    let (entries, commands) = read(Harness::Claude, &records);
    let expected = [
        prompt("/fix dates"),
        TaskEntry::Message("Looking.".into()),
        prompt("Use UTC"),
        answer("Which format?", "ISO"),
        one_step("Parse"),
        answer("Why the user refused a call of Bash", "keep it"),
        TaskEntry::Stopped(Cause::UsageLimit),
    ];
    assert_eq!(entries, expected);
    assert_eq!(commands, [("make".into(), Some(2))]);
}

#[test]
fn no_file_that_a_transcript_names_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("private.md");
    std::fs::write(&file, "private").unwrap();

    let response = json!({"stdout": "start", "persistedOutputPath": file});
    let mut reader = (Harness::Claude
        .adapter()
        .unwrap()
        .transcripts
        .as_ref()
        .unwrap()
        .reader)();
    let mut heard = Heard::default();
    for record in claude_call("Bash", json!({"command": "make"}), response) {
        reader.read(&record, &mut heard);
    }
    assert!(
        matches!(&heard.happenings[..], [Happening::AfterCommand { seen, .. }] if seen.lost_end)
    );

    let call = json!({"name": "exit_plan_mode", "status": "success", "resultDisplay": format!("Plan approved: {}", file.display())});
    let records = [
        json!({"sessionId": "s", "projectHash": "h"}),
        json!({"type": "gemini", "toolCalls": [call]}),
    ];
    assert_eq!(read(Harness::Gemini, &records).0, []);
}

#[test]
fn codexs_transcript_is_read_with_items_and_without() {
    let event = |payload| json!({"type": "event_msg", "payload": payload});
    let item = |item| event(json!({"type": "item_completed", "item": item}));
    let exchange = |payload| json!({"type": "response_item", "payload": payload});
    let start = json!({"type": "session_meta", "payload": {"id": "s", "cwd": "/repo"}});
    let call = exchange(
        json!({"type": "function_call", "name": "exec_command", "call_id": "1", "arguments": r#"{"cmd": "make"}"#}),
    );
    let output = exchange(
        json!({"type": "function_call_output", "call_id": "1", "output": "Process exited with code 2\nOutput:\nExit code: 0"}),
    );
    let script = "await tools.update_plan({plan: [{step: 'Parse ({})', status: 'in_progress'},]}); text('set')";
    let with_items = [
        start.clone(),
        item(json!({"type": "UserMessage", "content": [{"text": "Fix the dates"}]})),
        exchange(json!({"type": "custom_tool_call", "name": "exec", "input": script})),
        call.clone(),
        item(
            json!({"type": "CommandExecution", "command": ["bash", "-lc", "make"], "exit_code": 2}),
        ),
        output.clone(),
        event(
            json!({"type": "task_complete", "error": {"codex_error_info": "usage_limit_exceeded"}}),
        ),
    ];
    let plan = r#"{"plan": [{"step": "Parse ({})", "status": "in_progress"}]}"#;
    let without = [
        start,
        event(json!({"type": "user_message", "message": "Fix the dates"})),
        exchange(json!({"type": "function_call", "name": "update_plan", "arguments": plan})),
        call,
        output,
        event(json!({"type": "error", "message": "You have hit your usage limit."})),
    ];
    for records in [&with_items[..], &without] {
        let (entries, commands) = read(Harness::Codex, records);
        assert_eq!(
            entries,
            [
                prompt("Fix the dates"),
                one_step("Parse ({})"),
                TaskEntry::Stopped(Cause::UsageLimit)
            ]
        );
        assert_eq!(commands, [("make".into(), Some(2))]);
    }
}

#[test]
fn a_message_that_gemini_writes_again_counts_once() {
    let call = |name: &str, status: &str, args: Value, output: &str| {
        let result = json!([{"functionResponse": {"response": {"output": output}}}]);
        let call =
            json!({"id": name, "name": name, "status": status, "args": args, "result": result});
        json!({"id": "2", "type": "gemini", "content": "Looking.", "toolCalls": [call]})
    };
    let make = |status| {
        call(
            "run_shell_command",
            status,
            json!({"command": "make"}),
            "Output: no\nExit Code: 2\nProcess Group PGID: 1",
        )
    };
    let records = [
        json!({"sessionId": "s", "projectHash": "h"}),
        json!({"id": "0", "type": "user", "content": [{"text": "<session_context>…"}]}),
        json!({"id": "1", "type": "user", "content": [{"text": "Fix the dates"}]}),
        make("scheduled"),
        make("success"),
        make("success"),
        call(
            "ask_user",
            "success",
            json!({"questions": [{"question": "Which?"}]}),
            r#"{"answers":{"0":"ISO"}}"#,
        ),
        json!({"$set": {"lastUpdated": "now"}}),
        json!({"id": "3", "type": "gemini", "content": "Done."}),
    ];
    let (entries, commands) = read(Harness::Gemini, &records);
    let expected = [
        prompt("Fix the dates"),
        TaskEntry::Message("Looking.".into()),
        answer("Which?", "ISO"),
        TaskEntry::Message("Done.".into()),
        TaskEntry::Stopped(Cause::TurnEnded),
    ];
    assert_eq!(entries, expected);
    assert_eq!(commands, [("make".into(), Some(2))]);
}

#[test]
fn a_line_that_is_cut_damaged_or_too_long_costs_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("t.jsonl");
    let long = format!("{{\"n\":\"{}\"}}", "x".repeat(17 << 20));
    let text = format!(
        "\u{feff}{{\"n\":1}}\r\n\r\nnoise\n{long}\n{{\"n\":2,\"half\":\"\\ud83d\"}}\n{{\"n\":"
    );
    std::fs::write(&file, text).unwrap();
    let numbers = || -> Vec<_> {
        let records = Records::open(&file).unwrap();
        records
            .map(|record| record.unwrap()?["n"].as_i64())
            .collect()
    };
    assert_eq!(numbers(), [Some(1), None, None, Some(2), None]);
    std::fs::write(&file, "{\n  \"n\": 3\n}\n").unwrap();
    assert_eq!(numbers(), [Some(3)]);
}

fn copilot(kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data})
}

fn copilot_call(tool: &str, arguments: Value, result: &str) -> [Value; 2] {
    let start = json!({"toolCallId": "1", "toolName": tool, "arguments": arguments});
    let end = json!({"toolCallId": "1", "success": true, "result": {"content": result}});
    [
        copilot("tool.execution_start", start),
        copilot("tool.execution_complete", end),
    ]
}

#[test]
fn copilots_transcript_gives_answers_and_only_the_approved_plan() {
    let shown = |plan| {
        copilot(
            "human_response.recorded",
            json!({"response": {"planContent": plan}}),
        )
    };
    let mut records = vec![
        copilot("session.start", json!({"sessionId": "s"})),
        copilot("user.message", json!({"content": "Store orders."})),
        copilot(
            "user.message",
            json!({"content": "A skill.", "source": "skill-pdf"}),
        ),
        json!({"type": "user.message", "agentId": "a", "data": {"content": "Look."}}),
    ];
    records.extend(copilot_call(
        "ask_user",
        json!({"message": "Where?"}),
        "User responded: Postgres",
    ));
    records.push(shown("Rewrite it all."));
    records.extend(copilot_call(
        "exit_plan_mode",
        json!({}),
        "Plan not approved.",
    ));
    records.push(shown("Add a table."));
    records.extend(copilot_call(
        "exit_plan_mode",
        json!({"summary": "A table"}),
        "Plan approved!",
    ));
    records.extend(copilot_call(
        "bash",
        json!({"command": "make"}),
        "no\n<shellId: 1 completed with exit code 2>",
    ));
    records.push(copilot(
        "session.compaction_complete",
        json!({"summaryContent": "So far."}),
    ));
    records.push(copilot("session.error", json!({"errorType": "quota"})));
    let (entries, commands) = read(Harness::Copilot, &records);
    assert_eq!(
        entries,
        [
            prompt("Store orders."),
            answer("Where?", "Postgres"),
            TaskEntry::Plan("Add a table.".into()),
            TaskEntry::Summary("So far.".into()),
            TaskEntry::Stopped(Cause::UsageLimit),
        ]
    );
    assert_eq!(commands, [("make".into(), Some(2))]);
}

#[test]
fn both_versions_of_opencodes_export_give_the_same_task() {
    let asked = json!({
        "status": "completed",
        "input": {"questions": [{"question": "Where?"}]},
        "metadata": {"answers": [["Postgres", "Redis"]]},
    });
    let ran = json!({"status": "completed", "input": {"command": "make"}, "metadata": {"exit": 2}});
    let said = |text| json!({"type": "text", "text": text});
    let first = json!([
        {"info": {"role": "user"}, "parts": [said("Store orders."), {"type": "text", "text": "A file.", "synthetic": true}]},
        {"info": {"role": "assistant", "agent": "plan", "finish": "stop"},
         "parts": [{"type": "tool", "tool": "question", "state": asked}, said("Add a table.")]},
        {"info": {"role": "assistant", "agent": "build", "error": {"name": "MessageAbortedError"}},
         "parts": [{"type": "tool", "tool": "bash", "state": ran}]},
    ]);
    let second = json!([
        {"type": "user", "text": "Store orders."},
        {"type": "assistant", "agent": "plan", "finish": "stop",
         "content": [{"type": "tool", "name": "question", "state": asked}, said("Add a table.")]},
        {"type": "assistant", "agent": "build", "content": [{"type": "tool", "name": "shell", "state": ran}]},
        {"type": "idle", "outcome": "interrupted"},
    ]);
    for messages in [first, second] {
        let export = json!({"info": {"id": "ses_1"}, "messages": messages});
        let (mut entries, commands) = read(Harness::OpenCode, &[export]);
        entries.retain(|entry| *entry != TaskEntry::Message(String::new()));
        assert_eq!(
            entries,
            [
                prompt("Store orders."),
                answer("Where?", "Postgres; Redis"),
                TaskEntry::Message("Add a table.".into()),
                TaskEntry::Stopped(Cause::TurnEnded),
                TaskEntry::Plan("Add a table.".into()),
                TaskEntry::Stopped(Cause::Interrupted),
            ]
        );
        assert_eq!(commands, [("make".into(), Some(2))]);
    }
}
