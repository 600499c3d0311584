//! The start and the end of a session: context, checkpoints, prompts, pulls and pushes.

use serde_json::json;

use super::{assert_holds, fire, start, stop, work};
use crate::support::{Machine, World, eventually, holders_of};

fn with_remote(world: &World, flags: &[&str]) -> Machine {
    let machine = world.clone("a");
    machine.ok(&[&["init", "--remote", &world.folder("remote")], flags].concat());
    machine
}

#[test]
fn the_last_message_reaches_the_next_harness_as_a_judged_claim() {
    let world = World::new();
    let machine = world.nest("a");
    work(&machine);
    stop(&machine, "I rewrote the rounding. All tests pass.");
    fire(&machine, "claude", "SessionEnd", json!({}));
    assert_holds(
        &start(&machine, "codex"),
        &[
            "you are codex-",
            "I rewrote the rounding.",
            "contradicted: claude-",
            "rounds_to_cents",
            "Round prices to cents.",
        ],
    );
}

#[test]
fn every_kind_of_stop_takes_a_checkpoint_but_an_errors_text_is_no_claim() {
    let world = World::new();
    let machine = world.nest("a");
    for (harness, event) in [
        ("claude", "StopFailure"),
        ("claude", "PreCompact"),
        ("claude", "SessionEnd"),
        ("codex", "PreCompact"),
        ("codex", "SessionEnd"),
        ("gemini", "PreCompress"),
        ("gemini", "SessionEnd"),
    ] {
        let file = format!("{harness}-{event}");
        machine.write(&file, "work\n");
        fire(
            &machine,
            harness,
            event,
            json!({"last_assistant_message": "API Error: 429", "trigger": "manual"}),
        );
        let shown = machine.ok(&["show"]);
        assert!(
            shown.contains(&file) && !shown.contains("API Error"),
            "{shown}"
        );
    }
}

#[test]
fn a_killed_sessions_work_is_checkpointed_under_its_name_at_the_next_start() {
    let world = World::new();
    let machine = world.nest("a");
    work(&machine);
    let context = start(&machine, "codex");
    assert_holds(
        &context,
        &[
            "you are codex-",
            " by claude-",
            "Round prices to cents.",
            "price.txt",
            "`cargo test` fails",
        ],
    );
    assert_eq!(
        machine.json(&["show"])["work"]["files"][0]["path"],
        "price.txt"
    );
}

#[test]
fn idle_sessions_neither_hide_a_handoff_nor_grow_the_context() {
    let world = World::new();
    let machine = world.nest("a").with("NESTS_NOW", "2031-03-01T09:00:00Z");
    work(&machine);
    machine.ok(&["snapshot", "-m", "Rounding is half done."]);
    let idle = || {
        let context = start(&machine, "claude");
        fire(
            &machine,
            "claude",
            "UserPromptSubmit",
            json!({ "prompt": context }),
        );
        // Gemini CLI puts the context, escaped, in front of the prompt.
        let escaped = context.replace('<', "&lt;").replace('>', "&gt;");
        fire(
            &machine,
            "gemini",
            "BeforeAgent",
            json!({"prompt": format!("<hook_context>{escaped}</hook_context>\n\n")}),
        );
        stop(&machine, "Hello.");
        context
    };
    let first = idle();
    assert_holds(&first, &["Rounding is half done."]);
    (0..3).for_each(|_| assert_eq!(idle(), first));
    assert_eq!(machine.items(&["log"]).len(), 1);
}

#[test]
fn the_context_fits_each_harness_in_its_own_unit() {
    let world = World::new();
    let machine = world.nest("a");
    machine.ok(&[
        "snapshot",
        "-m",
        &"Округление 🪙🪙 готово.\n\n".repeat(1200),
    ]);
    let claude = start(&machine, "claude");
    let codex = start(&machine, "codex");
    assert!(
        (5000..=10_000).contains(&claude.encode_utf16().count()),
        "{claude}"
    );
    assert!((5000..=10_000).contains(&codex.len()), "{codex}");
}

#[test]
fn prompts_leave_the_machine_only_if_the_user_opts_in() {
    for flags in [&[][..], &["--share-prompts"]] {
        let world = World::new();
        let machine = with_remote(&world, flags);
        work(&machine);
        stop(&machine, "Half done.");
        machine.ok(&["push"]);
        let held = |text| !holders_of(text, &world.path("remote")).is_empty();
        assert_eq!(
            (held("Half done."), held("Round prices")),
            (true, !flags.is_empty())
        );
    }
}

#[test]
fn a_start_pulls_only_where_someone_opted_in_and_never_restores() {
    let world = World::new();
    let first = world.clone("a");
    first.ok(&["init", "--remote", "origin"]);
    work(&first);
    first.sh("nests snapshot -m 'Rounding is half done.' && nests push");

    // A busy machine can miss the hook's deadline, so each start may be tried again.
    let second = world.clone("b");
    let hears = |text: &str| {
        eventually(text, || {
            fire(&second, "codex", "SessionStart", json!({})).contains(text)
        })
    };
    hears("Run: nests pull nests://");
    assert!(!second.root.join(".git/nests/store").exists());

    first.sh("git add -f .nests/config.json && git commit -qm 'Opt in' && git push -q");
    second.sh("git pull -q");
    hears("Rounding is half done.");
    assert_eq!(second.sh("git status --porcelain"), "");
}

#[test]
fn a_start_names_a_cloned_config_that_it_cannot_read() {
    let world = World::new();
    let machine = world.clone("a");
    machine.write(".nests/config.json", r#"{"name": "shop",}"#);
    let told = fire(&machine, "codex", "SessionStart", json!({}));
    assert!(
        told.contains("config.json") && told.contains("records nothing"),
        "{told}"
    );
}

#[test]
fn a_users_own_setting_lets_a_start_pull_what_it_discovers() {
    let world = World::new();
    world
        .clone("a")
        .sh("nests init --remote origin && nests snapshot -m 'Rounding is next.' && nests push");
    let second = world.clone("b").with("NESTS_HOME", world.path("settings"));
    second.write(world.path("settings/config.json"), r#"{"auto_pull": true}"#);
    eventually("the pull", || {
        fire(&second, "claude", "SessionStart", json!({})).contains("Rounding is next.")
    });
}

#[test]
fn detached_worktrees_each_keep_their_own_task() {
    let world = World::new();
    let main = world.nest("a");
    let trees = ["north", "south"].map(|name| {
        main.sh(&format!("git worktree add -q --detach ../{name}"));
        let tree = Machine {
            root: world.path(name),
            ..main.clone()
        };
        fire(
            &tree,
            "codex",
            "UserPromptSubmit",
            json!({"session_id": name, "prompt": format!("Map the {name}.")}),
        );
        tree.write(format!("{name}.txt"), "map\n");
        let last =
            json!({"session_id": name, "last_assistant_message": format!("Mapped the {name}.")});
        fire(&tree, "codex", "Stop", last);
        tree
    });
    for (tree, (own, other)) in trees.iter().zip([("north", "south"), ("south", "north")]) {
        let context = start(tree, "claude");
        assert_holds(
            &context,
            &[&format!("Map the {own}."), &format!("Mapped the {own}.")],
        );
        assert!(!context.contains(other), "{context}");
    }
}

#[test]
fn a_start_says_that_the_context_may_be_behind_when_the_remote_is_gone() {
    let world = World::new();
    let machine = with_remote(&world, &[]);
    machine.sh("nests snapshot -m 'Rounding is next.' && nests push && rm -r ../remote");
    assert_holds(
        &start(&machine, "claude"),
        &["Rounding is next.", "The context may be behind"],
    );
}

#[test]
fn a_stop_pushes_only_once_auto_push_is_on_and_a_failure_shows() {
    let world = World::new();
    let machine = world.clone("a");
    assert_holds(
        &machine
            .nests(&["init", "--remote", &world.folder("remote")])
            .stderr,
        &["--auto-push"],
    );
    work(&machine);
    stop(&machine, "Half done.");
    assert_eq!(machine.json(&["status"])["state"], "ahead");

    machine.ok(&["init", "--auto-push"]);
    stop(&machine, "Still half done.");
    eventually("the push", || {
        machine.nests(&["status"]).stdout.starts_with("Up to date")
    });

    machine.sh("mv ../remote ../unplugged && touch ../remote && echo 100 > price.txt");
    stop(&machine, "Done.");
    eventually("the failure", || {
        machine
            .nests(&["status"])
            .stdout
            .contains("automatic push failed")
    });
    assert_holds(&machine.ok(&["context"]), &["automatic push failed"]);
}

#[test]
fn a_push_that_is_killed_as_the_session_ends_loses_nothing_and_leaves_no_lock() {
    let world = World::new();
    let machine = world.clone("a");
    machine.ok(&["init", "--remote", "origin", "--auto-push"]);
    // A git that kills the `nests` that asks it to push. It dies with that, so it leaves its mark first.
    let real = machine.sh("command -v git");
    let killed = world.path("killed");
    let git = format!(
        "#!/bin/sh\ncase \" $* \" in *' push '*) touch '{}'; kill -9 $PPID; exit 1;; esac\nexec '{}' \"$@\"\n",
        killed.display(),
        real.trim()
    );
    machine.write("../bin/git", git);
    machine.sh("chmod +x ../bin/git");
    work(&machine);
    let path = format!(
        "{}:{}",
        world.path("bin").display(),
        machine.env["PATH"].display()
    );
    let end = json!({"hook_event_name": "SessionEnd", "session_id": "claude-session", "cwd": machine.root});
    machine
        .with("PATH", path)
        .feed("nests", &["hook", "claude"], end.to_string());
    assert!(killed.exists());

    assert_eq!(
        machine.json(&["show"])["work"]["files"][0]["path"],
        "price.txt"
    );
    machine.sh("nests push && nests fsck");
    let next = world.clone("b");
    next.ok(&["resume"]);
    assert_eq!(next.read("price.txt"), "99\n");
}
