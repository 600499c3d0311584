//! `init` for a harness, `uninstall` and `doctor`.

use serde_json::{Value, json};

use super::{assert_holds, fire, start};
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

#[test]
fn set_up_for_the_user_touches_no_repository_and_uninstall_leaves_no_file() {
    let world = World::new();
    let machine = world.clone("a");
    machine.sh(
        "mkdir ~/dotfiles ~/.claude && echo '{\"model\": \"small\"}' > ~/dotfiles/claude
        ln -s ../dotfiles/claude ~/.claude/settings.json",
    );
    let flags = "init --user --mcp --claude --codex --gemini --copilot --opencode --cursor";
    let flags: Vec<_> = flags.split(' ').collect();
    let outside = machine.at("..");
    assert_eq!(
        outside.json(&flags)["changed"].as_array().unwrap().len(),
        11
    );
    assert_eq!(machine.json(&flags)["changed"], json!([]));
    assert_eq!(machine.sh("git status --porcelain --ignored"), "");
    assert_holds(&machine.sh("cat ~/dotfiles/claude"), &["nests hook claude"]);

    // The hooks are silent where there is no Nest, even if the remote is out of reach.
    machine.sh("git remote set-url origin ../gone.git");
    assert_eq!(fire(&machine, "claude", "SessionStart", json!({})), "");
    machine.ok(&["init"]);
    assert_holds(&start(&machine, "claude"), &["<nests-context>"]);
    let doctor = machine.nests(&["doctor"]).stdout;
    assert_holds(&doctor, &["ok: claude hooks: last seen firing"]);

    assert_holds(&machine.nests(&["uninstall"]).stderr, &["--user"]);
    outside.ok(&["uninstall", "--user"]);
    let left =
        machine.sh("cd && find . -type f ! -path './.config/nests/*' ! -path './.cache/*' | sort");
    assert_eq!(left, "./.gitconfig\n./dotfiles/claude\n");
    assert_eq!(
        settings(&machine, "../a-home/.claude/settings.json"),
        json!({"model": "small"})
    );
    machine.fails(&["init", "--user"], 2, "needs a harness");
}

#[test]
#[ignore = "needs script"]
fn on_a_terminal_a_new_remote_comes_with_two_offers() {
    let world = World::new();
    for (name, flags, typed, expected) in [
        ("a", "", "\ny\n", [true, true]),
        ("b", "", "n\n\n", [false, false]),
        ("c", "--auto-push=false", "yes\n", [false, true]),
    ] {
        let machine = world.clone(name);
        let remote = world.folder(&format!("remote-{name}"));
        let line = format!("nests init --remote {remote} {flags}");
        let ran = machine.feed("script", &["-qec", &line, "/dev/null"], typed);
        assert_holds(&ran.stdout, &["next machine", "nests resume "]);
        let config = settings(&machine, ".git/nests/config.json");
        let chosen = ["auto_push", "share_prompts"].map(|name| config[name] == true);
        assert_eq!(chosen, expected, "{}", ran.stdout);
    }
}

#[test]
fn what_init_prints_for_the_next_machine_brings_the_work_there() {
    let world = World::new();
    let machine = world.clone("a");
    let ran = machine.nests(&["init", "--remote", "origin", "--encrypt"]);
    assert!(!ran.stderr.contains("[y/N]"), "nobody is there to ask");
    machine.write("draft.txt", "half\n");
    machine.sh("nests snapshot -m 'Half done.' && nests push");
    let next = world.clone("b");
    let key = machine.ok(&["key", "export"]);
    for line in ran
        .stderr
        .lines()
        .filter(|line| line.starts_with("  nests "))
    {
        let ran = next.feed("sh", &["-c", line], &key);
        assert_eq!(ran.code, 0, "{line}: {ran:?}");
    }
    assert_eq!(next.read("draft.txt"), "half\n");
}

#[test]
fn hooks_find_a_packaged_nests_that_is_not_on_the_path() {
    let world = World::new();
    let a = world.clone("a");
    a.sh(r#"mkdir -p ../node_modules/bin; cp "$(command -v nests)" ../node_modules/bin
        ../node_modules/bin/nests init --claude; mkdir ../tools; ln -s "$(command -v git)" ../tools"#);
    let settings = settings(&a, ".claude/settings.json");
    a.write(
        "../line",
        settings["hooks"]["PostToolUse"][0]["hooks"][0]["command"]
            .as_str()
            .unwrap(),
    );
    a.sh(r#"printf '{"hook_event_name": "PostToolUse", "session_id": "s", "cwd": "%s", "tool_name": "Bash",
        "tool_input": {"command": "make"}, "tool_response": {"stdout": ""}}' "$PWD" | PATH="$PWD/../tools" /bin/sh ../line"#);
    assert_eq!(a.items(&["events"])[0]["command"], "make");
}
