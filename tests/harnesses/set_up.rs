//! What `init` writes, as the real harnesses and shells take it.

use serde_json::{Value, json};

use super::driver::Harness::{Codex, Copilot, Gemini, OpenCode};
use super::driver::offline;
use super::model::Step;
use super::{EVERY, FLAGS, TASK, assert_holds, project, shell};
use crate::support::{World, tool};

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn the_users_hooks_record_a_command_once_with_or_without_the_projects() {
    offline(|| {
        for harness in EVERY {
            let world = World::new();
            let machine = world.nest("a");
            let flag = format!("--{}", harness.name());
            machine.ok(&["init", "--user", &flag]);
            assert_eq!(machine.sh("git status --porcelain"), "");
            harness.run_at_home(&machine, TASK, &[shell("sh -c 'exit 3'")]);
            machine.ok(&["init", &flag]);
            let session = harness.run_at_home(&machine, TASK, &[shell("sh -c 'exit 4'")]);
            let events = machine.items(&["events"]);
            let codes: Vec<_> = events.iter().map(|event| &event["exit_code"]).collect();
            assert_eq!(codes, [4, 3], "{harness:?}");
            let contexts = session.requests[0].matches("# Nests").count();
            assert_eq!(contexts, 1, "{harness:?}");
        }
    });
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn the_mcp_server_gets_the_credentials_that_a_push_needs() {
    offline(|| {
        for harness in [Codex, Gemini] {
            let world = World::new();
            let seen = world.path("seen");
            let machine = project(&world, &["--mcp", "--remote", &world.folder("remote")])
                .with("SSH_AUTH_SOCK", world.path("no-agent"))
                .with("NESTS_TOKEN", "made-up")
                .with_git_wrapper(&format!(
                    r#"echo "$(tr '\0' ' ' < /proc/$PPID/cmdline)$SSH_AUTH_SOCK $NESTS_TOKEN" >> '{}'"#,
                    seen.display()
                ));
            let steps = [shell("sleep 2"), Step::Mcp("context", json!({}))];
            harness.run(&machine, TASK, &steps);
            let expected = format!(
                "mcp --for {} {} made-up",
                harness.name(),
                world.path("no-agent").display()
            );
            assert_holds(&machine.read(seen), &[&expected]);
        }
    });
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn the_end_of_a_background_command_is_heard() {
    offline(|| {
        let line = "sleep 1; exit 4";
        let in_copilot = json!({"command": line, "description": "Wait", "mode": "async"});
        for (harness, start) in [
            (Copilot, Step::Tool("bash", in_copilot)),
            (
                OpenCode,
                Step::Tool("shell", json!({"command": line, "background": true})),
            ),
        ] {
            let world = World::new();
            let machine = project(&world, &[]);
            harness.run(&machine, TASK, &[start, shell("sleep 4"), shell("sleep 1")]);
            let mut events = machine.items(&["events"]);
            events.retain(|event| event["command"] == line);
            let codes: Vec<_> = events.iter().map(|event| &event["exit_code"]).collect();
            assert_eq!(codes, [&json!(4), &Value::Null], "{harness:?}");
        }
    });
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn a_summary_at_the_end_of_a_long_output_is_read() {
    offline(|| {
        for harness in [Copilot, OpenCode] {
            let world = World::new();
            let machine = project(&world, &[]);
            machine.write("price.py", "CENTS = 100\nprint('noise\\n' * 20000)\n");
            // Through two pipes, the summary could overtake the noise.
            harness.run(
                &machine,
                TASK,
                &[shell("PYTHONUNBUFFERED=1 python -m unittest 2>&1")],
            );
            let claim = machine.json(&["report", "1 test passes"]);
            assert_eq!(claim["verdict"], "supported", "{harness:?}: {claim}");
        }
    });
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn a_teammate_without_nests_can_work_in_copilot_and_opencode() {
    offline(|| {
        let world = World::new();
        let machine = project(&world, &[]).with("PATH", std::env::var_os("PATH").unwrap());
        assert_ne!(machine.feed("sh", &["-c", "command -v nests"], "").code, 0);
        for harness in [Copilot, OpenCode] {
            harness.run(&machine, TASK, &[shell(&format!("touch {harness:?}"))]);
            assert!(machine.root.join(format!("{harness:?}")).exists());
        }
    });
}

#[test]
#[ignore = "needs PowerShell"]
fn the_hook_line_works_under_powershell_with_or_without_nests() {
    let world = World::new();
    let machine = world
        .clone("a")
        .with("POWERSHELL_TELEMETRY_OPTOUT", "1")
        .with("POWERSHELL_UPDATECHECK", "Off");
    machine.ok(&[&["init"], &FLAGS[..]].concat());
    let settings: Value = serde_json::from_str(&machine.read(".claude/settings.json")).unwrap();
    let line = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str();
    let args = ["-NoProfile", "-NonInteractive", "-Command", line.unwrap()];
    let payload = r#"{"hook_event_name": "SessionStart"}"#;
    let ran = machine.feed(tool("powershell/bin/pwsh"), &args, payload);
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    assert_eq!(ran.stdout.matches("additionalContext").count(), 1);

    let teammate = machine.with("PATH", "/usr/bin:/bin");
    let ran = teammate.feed(tool("powershell/bin/pwsh"), &args, payload);
    assert_eq!((ran.code, ran.stdout + &ran.stderr), (0, String::new()));
}
