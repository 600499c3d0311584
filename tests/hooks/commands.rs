//! What hooks record of commands and edits, and how they take bad input.

use serde_json::{Value, json};

use super::{FAILED, assert_holds, bash, fire, start, stop, work};
use crate::support::{Machine, NESTS, World, holders_of};

fn newest(machine: &Machine) -> Value {
    machine.items(&["events", "--limit", "1"]).remove(0)
}

#[test]
fn the_end_of_a_background_command_is_an_event_and_not_a_prompt() {
    let world = World::new();
    let machine = world.nest("a");
    bash(
        &machine,
        "./job --all",
        json!({"tool_response": {"stdout": "", "backgroundTaskId": "b1"}}),
    );
    let prompt = "<task-notification>\n<tool-use-id>call-1</tool-use-id>\n\
        <summary>Background command \"Run the job\" failed with exit code 4</summary>\n</task-notification>";
    fire(
        &machine,
        "claude",
        "UserPromptSubmit",
        json!({ "prompt": prompt }),
    );
    let event = newest(&machine);
    assert_eq!(
        (&event["command"], &event["exit_code"]),
        (&json!("./job --all"), &json!(4))
    );
    assert!(!start(&machine, "codex").contains("last asked"));
    machine.ok(&["snapshot", "-m", "work"]);
    let events = machine.json(&["events"]).to_string();
    assert!(events.contains(" (unsigned)"), "{events}");
}

#[test]
fn the_whole_of_a_long_output_is_read_from_claude_codes_file() {
    let world = World::new();
    let machine = world.nest("a");
    machine.write(world.path("saved"), "compiling\n".repeat(20_000) + FAILED);
    let response = json!({"stdout": "compiling\n", "persistedOutputPath": world.path("saved")});
    bash(
        &machine,
        "cargo test 2>&1 | cat",
        json!({ "tool_response": response }),
    );
    assert_eq!(
        machine.json(&["report", "All tests pass"])["verdict"],
        "contradicted"
    );
}

#[test]
fn edits_are_recorded_from_the_root_unless_they_failed_or_lie_outside() {
    let world = World::new();
    let machine = world.nest("a");
    let patch = json!({"tool_name": "apply_patch", "tool_response": "Updated:\nM file.txt\nD ../README.md\n"});
    fire(&machine.at("sub"), "codex", "PostToolUse", patch);
    let outside = json!({"tool_name": "Write", "tool_input": {"file_path": world.path("plan.md")}});
    fire(&machine, "claude", "PostToolUse", outside);
    let failed = json!({"tool_name": "replace", "tool_input": {"file_path": "README.md"}, "tool_response": {"error": {}}});
    fire(&machine, "gemini", "AfterTool", failed);
    let events = machine.items(&["events"]);
    assert_eq!(
        (events.len(), &events[0]["paths"]),
        (1, &json!(["sub/file.txt", "README.md"]))
    );
}

#[test]
fn nests_own_commands_and_a_plain_commands_output_are_not_captured() {
    let world = World::new();
    let machine = world.nest("a");
    machine.ok(&["run", "--", "echo", "once"]);
    bash(
        &machine,
        "nests run -- echo once",
        json!({"tool_response": {"stdout": "once"}}),
    );
    bash(
        &machine,
        "nests context",
        json!({"tool_response": {"stdout": machine.ok(&["context"])}}),
    );
    assert_eq!(machine.items(&["events"]).len(), 1);
    bash(
        &machine,
        "cat diary",
        json!({"tool_response": {"stdout": "dear diary"}}),
    );
    stop(&machine, "Read it.");
    assert_eq!(newest(&machine)["command"], "cat diary");
    assert!(holders_of("dear diary", &machine.root).is_empty());
}

#[test]
fn an_ordinary_command_is_recorded_without_git() {
    let world = World::new();
    let machine = world.nest("a");
    bash(
        &machine.with("PATH", world.folder("empty")),
        "ls",
        json!({"tool_response": {"stdout": ""}}),
    );
    assert_eq!(newest(&machine)["command"], "ls");
}

#[test]
fn hooks_that_fire_at_once_lose_no_event() {
    let world = World::new();
    let machine = &world.nest("a");
    std::thread::scope(|scope| {
        for n in 0..12 {
            scope.spawn(move || {
                bash(
                    machine,
                    &format!("./job {n}"),
                    json!({"error": format!("Exit code 1\n{}", "no ".repeat(9000))}),
                );
                if n % 4 == 0 {
                    stop(machine, "Paused.");
                }
            });
        }
    });
    assert_eq!(machine.items(&["events", "--limit", "100"]).len(), 12);
    let doctor = machine.ok(&["doctor"]);
    assert!(!doctor.contains("hook log"), "{doctor}");
}

#[test]
fn bad_payloads_and_arguments_exit_0_in_silence_and_reach_doctor_through_a_bounded_log() {
    let world = World::new();
    let machine = world.nest("a");
    machine.write(".git/nests/notes/hook-log", "an old problem\n".repeat(500));
    let oversized = vec![b' '; 65 << 20];
    let cases: [(&[&str], &[u8]); 8] = [
        (&["hook", "claude"], b"[1]"),
        (
            &["hook", "codex"],
            br#"{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": 3, "cwd": []}"#,
        ),
        (&["hook", "gemini", "--from-the-future"], b"{}"),
        (&["-C", "absent", "hook", "claude"], b"{}"),
        (&["hook"], b""),
        (&["hook", "pager"], b"{}"),
        (&["hook", "claude"], b"{\"prompt\": \"\xff"),
        (&["hook", "claude"], &oversized),
    ];
    for (args, payload) in cases {
        let ran = machine.feed(NESTS, args, payload);
        assert_eq!(
            (ran.code, ran.stdout + &ran.stderr),
            (0, String::new()),
            "{args:?}"
        );
    }
    assert_holds(
        &machine.ok(&["doctor"]),
        &["unknown harness", "not JSON", "the payload was dropped"],
    );
    assert_eq!(
        machine.read(".git/nests/notes/hook-log").lines().count(),
        100
    );
}

#[test]
fn a_payload_with_a_huge_list_or_deep_nesting_is_recorded_within_a_memory_cap() {
    let world = World::new();
    let machine = world.nest("a");
    let list = "0,".repeat(6 << 20);
    let deep = "[".repeat(9000) + &"]".repeat(9000);
    let payload = format!(
        r#"{{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {{"command": "ls"}},
            "list": [{list}0], "deep": {deep}}}"#
    );
    machine.feed(
        "sh",
        &["-c", "ulimit -d 150000; exec nests hook claude"],
        payload,
    );
    assert_eq!(newest(&machine)["command"], "ls");
}

#[test]
fn hooks_do_nothing_without_a_nest_or_a_repository() {
    let world = World::new();
    for machine in [world.clone("clone"), world.machine("folder")] {
        assert_eq!(fire(&machine, "claude", "SessionStart", json!({})), "");
        work(&machine);
        stop(&machine, "Done.");
        assert!(!machine.root.join(".git/nests").exists() && !machine.root.join(".nests").exists());
    }
}

#[test]
fn a_store_that_cannot_be_written_blocks_nothing_and_loses_nothing() {
    let world = World::new();
    let machine = world.nest("a");
    work(&machine);
    // No file may grow, as on a full disk.
    let full = "trap '' XFSZ; ulimit -f 0; exec nests hook claude";
    let ran = machine.feed("sh", &["-c", full], r#"{"hook_event_name": "Stop"}"#);
    assert_eq!((ran.code, ran.stdout + &ran.stderr), (0, String::new()));
    assert!(machine.items(&["log"]).is_empty());
    assert_holds(
        &start(&machine, "codex"),
        &["price.txt", "`cargo test` fails"],
    );
}

#[test]
fn a_failure_is_kept_when_the_harness_cut_an_emoji_in_half() {
    let world = World::new();
    let machine = world.nest("a");
    let mut call = json!({"tool_name": "Bash", "tool_use_id": "call-1", "tool_input": {"command": "cargo test"}});
    fire(&machine, "claude", "PreToolUse", call.clone());
    call["hook_event_name"] = "PostToolUseFailure".into();
    call["error"] = format!("Exit code 101\nLOW whole: PAIR\n{FAILED}HIGH\nHIGH").into();
    let payload = call
        .to_string()
        .replace("HIGH", r"\ud83d")
        .replace("LOW", r"\ude00")
        .replace("PAIR", r"\ud83d\ude00");
    machine.feed(NESTS, &["hook", "claude"], payload);
    assert_holds(
        newest(&machine)["output"].as_str().unwrap(),
        &["\u{fffd} whole: 😀\n"],
    );
    assert_eq!(
        machine.json(&["report", "All tests pass"])["verdict"],
        "contradicted"
    );
}

#[test]
fn what_cursor_sends_to_two_hooks_is_one_event_under_its_name() {
    let world = World::new();
    let machine = world.clone("a");
    machine.ok(&["init", "--claude"]);
    let twice = |event: &str, mut payload: Value| {
        let common = json!({
            "hook_event_name": event, "cursor_version": "3.0", "conversation_id": "c1",
            "cwd": "", "workspace_roots": [machine.root],
        });
        payload
            .as_object_mut()
            .unwrap()
            .extend(common.as_object().unwrap().clone());
        let send = |hook| {
            machine
                .at("..")
                .feed(NESTS, &["hook", hook], format!("\u{feff}{payload}"))
        };
        std::thread::scope(|scope| {
            ["claude", "cursor"]
                .map(|hook| scope.spawn(move || send(hook)))
                .map(|hook| hook.join().unwrap())
        })
    };
    let [one, other] = twice("sessionStart", json!({}));
    let answer: Value = serde_json::from_str(&(one.stdout + &other.stdout)).unwrap();
    let context = answer["additional_context"].as_str().unwrap();
    assert_holds(context, &["you are cursor-"]);
    twice(
        "beforeSubmitPrompt",
        json!({"prompt": "Round prices to cents."}),
    );
    for id in ["first", "second"] {
        let call = json!({
            "tool_name": "Shell", "tool_use_id": id, "tool_input": {"command": "cargo test"},
            "tool_output": json!({"exitCode": 101, "stdout": FAILED}).to_string(),
        });
        twice("preToolUse", call.clone());
        twice("postToolUse", call);
    }
    twice("stop", json!({}));
    let seen: Vec<_> = machine
        .items(&["events"])
        .iter()
        .map(|event| json!([event["observer"], event["exit_code"]]))
        .collect();
    assert_eq!(seen, [json!(["cursor", 101]), json!(["cursor", 101])]);
    assert_eq!(
        machine.json(&["context"])["task"],
        json!(["Round prices to cents."])
    );
    assert_eq!(
        machine.json(&["report", "All tests pass"])["verdict"],
        "contradicted"
    );
    assert_holds(&machine.ok(&["doctor"]), &["warning: claude hooks"]);
}

#[test]
#[ignore = "needs strace"]
fn an_ordinary_hook_starts_no_process_or_thread_and_reads_neither_the_store_nor_the_tree() {
    let world = World::new();
    let machine = world.nest("a");
    machine.sh("nests snapshot -m First; mkdir build; touch build/object; echo build > .gitignore");
    let payload = json!({
        "hook_event_name": "PostToolUse", "tool_name": "Bash",
        "tool_input": {"command": "ls"}, "tool_response": {"stdout": ""},
    });
    machine.feed(
        "strace",
        &["-f", "-o", "../trace", NESTS, "hook", "claude"],
        payload.to_string(),
    );
    assert_eq!(newest(&machine)["command"], "ls");
    let trace = machine.read("../trace");
    assert_holds(&trace, &["/journal"]);
    for sign in [
        " clone(",
        " clone3(",
        "fork(",
        " epoll_create",
        " getdents",
        "/store/",
        "/build",
    ] {
        let calls: Vec<_> = trace
            .lines()
            .filter(|call| call.contains(sign) && !call.contains(NESTS))
            .collect();
        assert!(calls.is_empty(), "{calls:#?}");
    }
}

/// As `/tmp` is on macOS.
#[test]
fn a_checkout_behind_a_symlink_is_the_same_checkout() {
    let world = World::new();
    let a = world.clone("a");
    a.sh(r#"nests init --claude; ln -s a ../link; cd ../link; echo edit >> README.md
        printf '{"hook_event_name": "PostToolUse", "session_id": "s", "cwd": "%s", "tool_name": "Edit",
            "tool_input": {"file_path": "%s/README.md"}}' "$PWD" "$PWD" | nests hook claude
        nests artifact add "$PWD/README.md"; nests -C "$PWD" snapshot -m Edited
        git checkout -q README.md; nests restore -- "$PWD/README.md""#);
    assert_eq!(a.items(&["events"])[0]["paths"][0], "README.md");
    assert!(a.read("README.md").ends_with("edit\n"));
}
