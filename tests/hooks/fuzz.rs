//! Payloads with any field missing, mistyped or jumbled. `NESTS_FUZZ` multiplies the number of seeds.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::fire;
use crate::support::World;

const EVENTS: [(&str, &str, &str); 14] = [
    ("claude", "UserPromptSubmit", ""),
    ("claude", "PreToolUse", "Bash"),
    ("claude", "PostToolUse", "Bash"),
    ("claude", "PostToolUse", "Write"),
    ("claude", "PostToolUseFailure", "Bash"),
    ("claude", "Stop", ""),
    ("codex", "PreToolUse", "Bash"),
    ("codex", "PostToolUse", "Bash"),
    ("codex", "PostToolUse", "apply_patch"),
    ("gemini", "BeforeAgent", ""),
    ("gemini", "BeforeTool", "run_shell_command"),
    ("gemini", "AfterTool", "run_shell_command"),
    ("gemini", "AfterTool", "write_file"),
    ("gemini", "AfterAgent", ""),
];

/// What the adapters look for, and what tends to break a parser.
const PIECES: &str = "Exit code ~Exit Code: ~Signal: ~Output: ~\nProcess Group PGID: ~<task-notification>~\
    <tool-use-id>~</tool-use-id>~<summary>~</summary>~<hook_context>~M ~cargo test~All tests pass.~\
    2147483647~-1~ && ~ | ~$(~\"~'~\\~\n~\r~\0~\u{1b}[~é~😀~README.md";

fn value(rng: &mut Rng) -> Value {
    let pieces: Vec<_> = PIECES.split('~').collect();
    match rng.u8(..12) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.i64(..).into(),
        3 => json!([{}]),
        _ => (0..rng.usize(..8))
            .map(|_| pieces[rng.usize(..pieces.len())])
            .collect::<String>()
            .into(),
    }
}

fn object(rng: &mut Rng, fields: &str) -> Value {
    let field = |name: &str| (rng.u8(..5) > 0).then(|| (name.to_owned(), value(rng)));
    fields
        .split(' ')
        .filter_map(field)
        .collect::<Map<_, _>>()
        .into()
}

#[test]
fn no_payload_crashes_a_hook_or_damages_the_store() {
    let world = World::new();
    let machine = world.nest("a");
    for seed in 0..crate::support::fuzz_rounds(12) {
        let rng = &mut Rng::with_seed(seed);
        for (harness, event, tool) in EVENTS {
            let mut payload = object(
                rng,
                "prompt error tool_use_id tool_response transcript_path last_assistant_message prompt_response",
            );
            payload["tool_name"] = tool.into();
            payload["tool_input"] = object(rng, "command file_path dir_path is_background");
            if harness != "codex" {
                payload["tool_response"] =
                    object(rng, "stdout stderr interrupted llmContent returnDisplay");
            }
            fire(&machine, harness, event, payload);
        }
        // A hook hides a panic from its harness, and logs it.
        let log = std::fs::read_to_string(machine.root.join(".git/nests/notes/hook-log"))
            .unwrap_or_default();
        assert!(!log.contains("crashed"), "seed {seed}: {log}");
    }
    assert!(!machine.items(&["events"]).is_empty());
    machine.sh("nests snapshot -m Fuzzed; nests context; nests fsck");
}
