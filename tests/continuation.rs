//! `nests continue`, with a stand-in for the harness. `harnesses` has the real ones.

use serde_json::json;

use crate::support::{Machine, World};

const AWKWARD: &str = "Mind `id`, $(touch pwned), 'quotes' and @notes.txt.";

/// Its `codex` prints each argument on a line, and exits 7.
fn with_stand_in(machine: &Machine) -> Machine {
    machine.sh(r#"mkdir ../bin && printf '#!/bin/sh\nprintf "%%s\\n" "$CLAUDECODE" "$@"; exit 7\n' > ../bin/codex && chmod +x ../bin/codex"#);
    machine.with("PATH", machine.sh(r#"echo "$PWD/../bin:$PATH""#).trim())
}

#[test]
fn the_harness_gets_the_context_as_one_argument_and_print_shows_the_same_command() {
    let world = World::new();
    let machine = with_stand_in(&world.nest("a"));
    machine.ok(&["snapshot", "-m", AWKWARD]);
    let machine = machine.with("NESTS_NOW", "2030-01-01T00:00:00Z");
    let ran = machine
        .with("CLAUDECODE", "1")
        .nests(&["continue", "codex", "--", "exec", "--json"]);
    assert_eq!(ran.code, 7);
    assert!(
        ran.stdout
            .starts_with("\nexec\n--json\n--\n<nests-context>\n"),
        "{ran:?}"
    );
    assert!(ran.stdout.contains(AWKWARD) && ran.stdout.contains("you are codex-"));

    let printed = machine.ok(&["continue", "codex", "--print", "--", "exec", "--json"]);
    assert_eq!(machine.feed("sh", &["-c", &printed], "").stdout, ran.stdout);
    assert_eq!(machine.sh("git status --porcelain"), "");
}

#[test]
fn the_prompt_goes_where_each_harness_takes_it() {
    let world = World::new();
    let machine = world.nest("a");
    machine.ok(&["snapshot", "-m", AWKWARD]);
    for (typed, expected) in [
        ("claude", "claude --"),
        ("gemini", "gemini --prompt-interactive"),
        ("gemini -- -y -p", "gemini -y -p"),
        ("copilot -- --yolo", "copilot --yolo --interactive"),
        ("opencode", "opencode --prompt"),
        ("opencode -- run --auto", "opencode run --auto"),
        ("cursor", "cursor-agent --"),
    ] {
        let printed = machine.sh(&format!("nests --json continue --print {typed}"));
        let mut result: serde_json::Value = serde_json::from_str(&printed).unwrap();
        let argv = result["argv"].as_array_mut().unwrap();
        let prompt = argv.pop().unwrap();
        assert!(
            prompt.as_str().unwrap().contains(r" \@notes.txt"),
            "{prompt}"
        );
        assert_eq!(json!(argv), json!(expected.split(' ').collect::<Vec<_>>()));
    }
}

#[test]
fn with_no_session_or_no_program_it_says_so() {
    let world = World::new();
    let machine = world.clone("a");
    machine.fails(
        &["continue", "codex", "--print"],
        1,
        "no harness has a transcript",
    );
    assert!(!machine.root.join(".git/nests").exists());
    machine.ok(&["init"]);
    machine.fails(&["continue", "agent"], 2, "nests context");
    machine.sh(r#"mkdir ../bin && ln -s "$(command -v git)" ../bin"#);
    let bare = machine.with("PATH", world.path("bin"));
    bare.fails(
        &["continue", "cursor"],
        1,
        "cursor-agent is not on the PATH",
    );
}
