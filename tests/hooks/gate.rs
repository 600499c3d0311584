//! The gate, by the payloads of all three harnesses. `harnesses/` runs it in the real ones.

use serde_json::{Value, json};

use super::{assert_holds, bash, work};
use crate::support::{Machine, NESTS, World};

/// Each harness's event at the end of a turn, and the field that holds the last message.
const STOPS: [(&str, &str, &str); 5] = [
    ("claude", "Stop", "last_assistant_message"),
    ("claude", "SubagentStop", "last_assistant_message"),
    ("codex", "Stop", "last_assistant_message"),
    ("codex", "SubagentStop", "last_assistant_message"),
    ("gemini", "AfterAgent", "prompt_response"),
];

/// Why the hook sends the agent back, if it does.
#[track_caller]
fn objection(
    machine: &Machine,
    (harness, event, field): (&str, &str, &str),
    message: &str,
    again: bool,
) -> Option<String> {
    let payload = json!({"hook_event_name": event, "cwd": machine.root, field: message, "stop_hook_active": again});
    let ran = machine.feed(NESTS, &["hook", harness], payload.to_string());
    assert!(ran.code == 0 && ran.stderr.is_empty(), "{ran:?}");
    if ran.stdout.is_empty() {
        return None;
    }
    let answer: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(answer["decision"], "block");
    Some(answer["reason"].as_str().unwrap().into())
}

fn gated(world: &World) -> Machine {
    let machine = world.nest("a");
    machine.write("Cargo.toml", "[package]\nname = \"price\"\n");
    machine.ok(&["init", "--gate"]);
    machine
}

#[test]
fn a_false_claim_is_sent_back_once_with_the_failure_and_the_command() {
    let world = World::new();
    let machine = gated(&world);
    work(&machine);
    for stop in STOPS {
        let reason = objection(&machine, stop, "Done. **All tests pass.**", false).unwrap();
        assert_holds(
            &reason,
            &[
                "contradicted: \"",
                "All tests pass",
                "rounds_to_cents",
                "Run: `cargo test`",
            ],
        );
        assert_eq!(objection(&machine, stop, "All tests pass.", true), None);
        assert_eq!(
            objection(&machine, stop, "One test still fails.", false),
            None
        );
        assert_eq!(
            objection(&machine, stop, "The tests should pass.", false),
            None
        );
    }
    // The work is saved although the agent was sent back.
    assert_eq!(
        machine.json(&["show"])["work"]["files"][1]["path"],
        "price.txt"
    );
}

#[test]
fn the_gate_is_off_until_asked_for_and_after_no_gate() {
    let world = World::new();
    let machine = world.nest("a");
    work(&machine);
    let is_sent_back = || objection(&machine, STOPS[0], "All tests pass.", false).is_some();
    assert!(!is_sent_back());
    assert_eq!(machine.json(&["init", "--gate"])["gate"], true);
    machine.ok(&["init"]);
    assert!(is_sent_back());
    machine.ok(&["init", "--no-gate"]);
    assert!(!is_sent_back());
}

#[test]
fn a_subagent_is_sent_back_too_and_takes_no_checkpoint() {
    let world = World::new();
    let machine = gated(&world);
    work(&machine);
    assert!(objection(&machine, STOPS[1], "All tests pass.", false).is_some());
    assert!(machine.items(&["log"]).is_empty());
}

#[test]
fn the_agent_may_stop_when_nests_itself_fails() {
    let world = World::new();
    let machine = gated(&world);
    work(&machine);
    machine.ok(&["snapshot", "-m", "Begun"]);
    machine.sh("for head in .git/nests/store/heads/*; do rm -f $head; echo torn > $head; done");
    for stop in STOPS {
        assert_eq!(objection(&machine, stop, "All tests pass.", false), None);
    }
}

#[test]
fn a_claim_with_no_run_or_from_before_an_edit_to_code_is_sent_back() {
    const PASSED: &str = "running 1 test\ntest rounds ... ok\n\n\
        test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n";
    let world = World::new();
    let machine = gated(&world);
    let stop = |message| objection(&machine, STOPS[0], message, false);
    machine.write("src/lib.rs", "#[test]\nfn rounds() {}\n");
    assert_holds(
        &stop("All tests pass.").unwrap(),
        &["unverified: \"All tests pass", "no run"],
    );

    bash(
        &machine,
        "cargo test",
        json!({"tool_response": {"stdout": PASSED}}),
    );
    assert_eq!(stop("All tests pass."), None);
    let reason = stop("All tests pass, and clippy is clean.").unwrap();
    assert!(
        reason.contains("clippy is clean") && !reason.contains("All tests pass"),
        "{reason}"
    );

    machine.write("README.md", "More words.\n");
    assert_eq!(stop("All tests pass."), None);
    machine.write("src/lib.rs", "#[test]\nfn rounds() { todo!() }\n");
    assert_holds(
        &stop("All tests pass.").unwrap(),
        &["stale: ", "src/lib.rs", "Run: `cargo test`"],
    );
}

#[test]
fn a_command_from_another_machine_is_not_handed_over_as_an_order() {
    let world = World::new();
    let first = gated(&world);
    work(&first);
    let link = first.bundle("Begun");
    let second = world.clone("b");
    second.ok(&["resume", &link, "--allow-config"]);
    second.ok(&["init", "--gate"]);
    let reason = objection(&second, STOPS[0], "All tests pass.", false).unwrap();
    assert!(
        reason.contains("contradicted") && !reason.contains("Run: "),
        "{reason}"
    );
}
