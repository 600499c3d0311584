//! `init` for a harness, `uninstall` and `doctor`.

use serde_json::{Value, json};

use super::{assert_holds, start};
use crate::support::{Machine, World};

const ALL: [&str; 5] = ["init", "--claude", "--codex", "--gemini", "--mcp"];

fn settings(machine: &Machine, path: &str) -> Value {
    serde_json::from_str(&machine.read(path)).unwrap()
}

#[test]
fn init_lists_its_files_a_repeat_changes_none_and_uninstall_leaves_no_trace() {
    let world = World::new();
    let machine = world.clone("a");
    let ran = machine.nests(&ALL);
    assert_holds(&ran.stderr, &["review and trust"]);
    let files = machine.sh("git ls-files --others --exclude-standard");
    assert_eq!(files.lines().count(), 8, "{files}");
    for file in files.lines() {
        assert_holds(&ran.stdout, &[&format!("Changed {file}")]);
        assert!(
            !machine
                .read(file)
                .contains(world.path("").to_str().unwrap()),
            "{file}"
        );
    }
    assert!(
        !world.path("a-home/.codex").exists(),
        "trust is the user's to grant"
    );
    assert_eq!(machine.json(&ALL)["changed"], json!([]));

    assert_eq!(
        machine.json(&["uninstall", "--gemini"])["changed"],
        json!(["GEMINI.md", ".gemini/settings.json"])
    );
    machine.ok(&["uninstall"]);
    assert_eq!(
        machine.sh("LC_ALL=C ls -A"),
        ".git\n.nests\nREADME.md\nsrc\nsub\n"
    );
    assert_holds(&machine.ok(&["uninstall"]), &["Nothing was installed."]);
}

#[test]
fn a_users_comments_order_line_ends_and_modes_survive_and_come_back_exactly() {
    let world = World::new();
    let machine = world.clone("a");
    let own = [
        ("AGENTS.md", "\u{feff}# Rules\r\n\r\nBe brief."),
        ("CLAUDE.md", ""),
        (
            ".claude/settings.json",
            r#"{"z":1,"hooks":{"Stop":[{"hooks":[{"type":"command","command":"chime"}]}]},"a":2}"#,
        ),
        (
            ".gemini/settings.json",
            "{\r\n\t// dark is easier\r\n\t\"theme\": \"dark\"\r\n}\r\n",
        ),
        (
            ".codex/config.toml",
            "# ours\n[mcp_servers.docs]\ncommand = 'docs'",
        ),
        (".mcp.json", "{}"),
    ];
    own.iter()
        .for_each(|(path, text)| machine.write(path, text));
    machine.sh("chmod 600 .claude/settings.json");
    machine.ok(&ALL);

    let claude = machine.read(".claude/settings.json");
    let places =
        ["\"z\"", "chime", "nests hook claude", "\"a\""].map(|part| claude.find(part).unwrap());
    assert!(places.is_sorted(), "{claude}");
    assert!(
        machine
            .sh("ls -l .claude/settings.json")
            .starts_with("-rw-------")
    );
    assert_holds(
        &machine.read(".gemini/settings.json"),
        &["\t// dark is easier\r\n", "nests hook gemini"],
    );
    for path in ["AGENTS.md", ".gemini/settings.json"] {
        assert!(
            !machine.read(path).replace("\r\n", "").contains('\n'),
            "{path}"
        );
    }
    machine.ok(&["uninstall"]);
    own.iter()
        .for_each(|(path, text)| assert_eq!(machine.read(path), *text));
}

#[test]
fn uninstall_keeps_what_the_user_added_since() {
    let world = World::new();
    let machine = world.clone("a");
    machine.ok(&["init", "--claude"]);
    let mut edited = settings(&machine, ".claude/settings.json");
    edited["model"] = "small".into();
    edited["hooks"]["Stop"][0]["hooks"]
        .as_array_mut()
        .unwrap()
        .push(json!({"command": "chime"}));
    machine.write(".claude/settings.json", edited.to_string());
    machine.sh("echo 'Be brief.' >> CLAUDE.md");
    machine.ok(&["uninstall", "--claude"]);
    assert_eq!(
        settings(&machine, ".claude/settings.json"),
        json!({"model": "small", "hooks": {"Stop": [{"hooks": [{"command": "chime"}]}]}})
    );
    assert_eq!(machine.read("CLAUDE.md"), "Be brief.\n");
}

#[test]
fn a_symlink_stays_one_and_a_shared_file_gets_one_block() {
    let world = World::new();
    let machine = world.clone("a");
    machine.sh("printf 'Be brief.' > AGENTS.md && ln -s AGENTS.md CLAUDE.md");
    machine.ok(&["init", "--claude", "--codex"]);
    assert_eq!(machine.read("AGENTS.md").matches("nests:begin").count(), 1);
    machine.ok(&["uninstall"]);
    assert!(machine.root.join("CLAUDE.md").is_symlink());
    assert_eq!(machine.read("AGENTS.md"), "Be brief.");
}

#[test]
fn a_new_claude_md_does_not_hide_the_projects_agents_md() {
    let world = World::new();
    let machine = world.clone("a");
    machine.write("AGENTS.md", "Be brief.\n");
    machine.ok(&["init", "--claude", "--agent"]);
    assert_holds(&machine.read("CLAUDE.md"), &["\n@AGENTS.md\n"]);
    assert_holds(
        &machine.read("AGENTS.md"),
        &["Be brief.\n", "nests snapshot"],
    );
    assert_eq!(machine.json(&["init", "--claude"])["changed"], json!([]));
}

#[test]
fn a_file_that_cannot_be_parsed_stops_init_before_any_change() {
    let world = World::new();
    let machine = world.clone("a");
    for (path, text) in [
        (".claude/settings.json", r#"{"a": 1,}"#),
        (".claude/settings.json", r#"{"hooks": []}"#),
        (".codex/config.toml", "[unclosed"),
        ("GEMINI.md", "<!-- nests:begin -->\nMine.\n"),
    ] {
        machine.write(path, text);
        machine.fails(&ALL, 1, path);
        assert_eq!(machine.read(path), text);
        assert_eq!(machine.sh("git ls-files --others"), format!("{path}\n"));
        machine.sh("git clean -qfd");
    }
}

#[test]
fn the_installed_hook_is_silent_for_a_teammate_without_nests() {
    let world = World::new();
    let machine = world.clone("a");
    machine.ok(&["init", "--codex"]);
    let hook =
        settings(&machine, ".codex/hooks.json")["hooks"]["SessionStart"][0]["hooks"][0].clone();
    let run = |machine: &Machine| {
        machine.feed(
            "/bin/sh",
            &["-c", hook["command"].as_str().unwrap()],
            r#"{"hook_event_name": "SessionStart"}"#,
        )
    };
    assert_holds(&run(&machine).stdout, &["additionalContext"]);
    let ran = run(&machine.with("PATH", world.folder("empty")));
    assert_eq!((ran.code, ran.stdout + &ran.stderr), (0, String::new()));
}

#[test]
fn doctor_tells_configured_hooks_from_ones_seen_firing() {
    let world = World::new();
    let machine = world.clone("a");
    machine.ok(&["init", "--claude", "--codex"]);
    start(&machine, "claude");
    assert_holds(
        &machine.ok(&["doctor"]),
        &[
            "ok: git",
            "ok: claude hooks: last seen firing",
            "warning: codex hooks",
            "/hooks",
            "gemini hooks: not installed",
        ],
    );
    let status = machine.nests(&["status"]);
    assert_holds(&(status.stdout + &status.stderr), &["codex"]);

    machine.sh("git worktree add -q ../other");
    assert_holds(
        &machine.at("../other").ok(&["doctor"]),
        &["warning: claude hooks", "Commit"],
    );
}

#[test]
fn doctor_fails_with_a_fix_for_a_missing_hook_and_a_lost_remote() {
    let world = World::new();
    let machine = world.clone("a");
    machine.ok(&["init", "--claude", "--remote", &world.folder("remote")]);
    let mut edited = settings(&machine, ".claude/settings.json");
    edited["hooks"].as_object_mut().unwrap().remove("Stop");
    machine.write(".claude/settings.json", edited.to_string());
    machine.sh("rm -r ../remote");
    let ran = machine.nests(&["doctor"]);
    assert_eq!(ran.code, 1);
    assert_holds(
        &ran.stdout,
        &[
            "error: remote",
            "error: claude hooks",
            "Run: nests init --claude",
        ],
    );
}
