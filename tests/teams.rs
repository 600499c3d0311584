//! Several people, worktrees and a CI clone on one encrypted Nest.

use serde_json::{Value, json};

use crate::hooks::fire;
use crate::remotes::{Kind, Site, messages, publish};
use crate::support::{Machine, NESTS, World};

/// A clone whose user has an SSH key in the usual place. Its public half is `../NAME.pub`.
fn person(site: &Site, name: &str, kind: &str) -> Machine {
    let machine = site.clone(name).with("NESTS_MACHINE", name);
    machine.sh(&format!("mkdir ~/.ssh; ssh-keygen -q -t {kind} -N '' -C {name} -f ~/.ssh/id_{kind}; cp ~/.ssh/id_{kind}.pub ../{name}.pub"));
    machine
}

fn agent_on(machine: &Machine, branch: &str) -> Value {
    let agents = machine.items(&["agents"]);
    agents
        .iter()
        .find(|agent| agent["branch"] == branch)
        .unwrap_or_else(|| panic!("no {branch} in {agents:#?}"))
        .clone()
}

fn prompt(machine: &Machine, session: &str, text: &str) {
    fire(
        machine,
        "claude",
        "UserPromptSubmit",
        json!({"session_id": session, "prompt": text}),
    );
}

/// A shallow, detached clone of `branch` with an empty HOME, in which the action's script runs.
fn run_action(world: &World, name: &str, branch: &str, key: &str) -> (i32, String) {
    let ci = world
        .machine(name)
        .with("NESTS_KEY", key)
        .with("NESTS_CHECKS", "\r\nsh check.sh\r\n")
        .with("GITHUB_ACTIONS", "true");
    ci.sh(&format!("git clone -q --depth 1 --branch {branch} \"file://$PWD/../origin.git\" .; git switch -q --detach"));
    let ran = ci.feed(
        "bash",
        &[
            concat!(env!("CARGO_MANIFEST_DIR"), "/action/verify.sh"),
            "../summary.md",
        ],
        "",
    );
    assert!(
        ran.stdout.starts_with("::stop-commands::") && !ran.stderr.contains("not sent"),
        "{ran:?}"
    );
    (ran.code, ci.sh("cat ../summary.md; rm ../summary.md"))
}

#[test]
#[ignore = "needs ssh-keygen"]
fn two_people_three_worktrees_and_ci_work_together_until_one_is_removed() {
    let site = Site::new(Kind::Git);
    let lead = person(&site, "lead", "ed25519");
    let guest = person(&site, "guest", "rsa");
    lead.ok(&["init", "--remote", "origin", "--encrypt"]);
    lead.ok(&["key", "add", "../lead.pub"]);
    lead.sh("git worktree add -q ../docs -b docs; git worktree add -q ../lexer -b lexer; git switch -qc fix
echo 'grep -q fixed src/main.txt' > check.sh; echo fixed > src/main.txt; git add -A; git commit -qm fix; git push -q origin fix");
    let claim = lead.json(&["report", "the bug is fixed", "--check", "sh check.sh"]);
    assert_eq!(claim["verdict"], "unverified");
    lead.ok(&["snapshot", "-m", "Ready, @everyone <b>"]);
    lead.ok(&["push"]);

    guest.fails(&["resume"], 1, "key add");
    guest.fails(
        &["init", "--remote", "origin", "--encrypt"],
        1,
        "already has a Nest",
    );
    lead.ok(&["key", "add", "../guest.pub"]);
    guest.ok(&["resume"]);
    assert_eq!(guest.read("src/main.txt"), "fixed\n");
    assert_eq!(guest.json(&["key", "list"]), lead.json(&["key", "list"]));
    guest.sh("git switch -qc other origin/main; echo other > src/main.txt");
    publish(&guest, "other");

    let [docs, lexer] = ["../docs", "../lexer"].map(|folder| lead.at(folder));
    prompt(&docs, "one", "Write the manual");
    prompt(&lexer, "two", "Speed up the lexer");
    fire(
        &lexer,
        "claude",
        "Notification",
        json!({"session_id": "two", "notification_type": "permission_prompt"}),
    );
    let first_key = lead.ok(&["key", "export"]);
    let (code, summary) = run_action(&site.world, "ci", "fix", &first_key);
    assert!(
        code == 0 && summary.contains("**supported**") && summary.contains("observed on ci"),
        "{summary}"
    );

    lead.ok(&["pull"]);
    let claims = lead.items(&["claims"]);
    let claim = claims.iter().find(|one| one["id"] == claim["id"]).unwrap();
    assert!(
        claim["verdict"] == "supported" && claim["reason"].as_str().unwrap().contains("on ci"),
        "{claim}"
    );
    let states: Vec<_> = lead
        .items(&["agents"])
        .iter()
        .map(|agent| {
            format!(
                "{} {} {}",
                agent["branch"], agent["machine"], agent["state"]
            )
            .replace('"', "")
        })
        .collect();
    assert_eq!(
        states,
        [
            "lexer lead waiting",
            "docs lead working",
            "other guest handed-over",
            "fix lead handed-over"
        ]
    );
    assert_eq!(agent_on(&lead, "fix")["overlaps"], json!(["src/main.txt"]));
    for machine in [&lead, &guest] {
        assert!(
            machine
                .ok(&["context"])
                .contains("also changes `src/main.txt`")
        );
    }

    lead.fails(&["key", "remove", "lead"], 1, "that is you");
    lead.ok(&["key", "remove", "guest"]);
    lead.sh("echo broken > src/main.txt; git commit -qam break; git push -q origin fix");
    lead.ok(&["report", "the bug is fixed", "--check", "sh check.sh"]);
    lead.ok(&["snapshot", "-m", "After the removal"]);
    lead.ok(&["push"]);
    for command in ["pull", "push"] {
        guest.fails(&[command], 1, "was replaced");
    }
    assert!(!messages(&guest).contains("After the removal"));
    site.clone("stale")
        .with("NESTS_KEY", first_key)
        .fails(&["resume"], 1, "was replaced");
    let (code, summary) = run_action(&site.world, "ci-2", "fix", &lead.ok(&["key", "export"]));
    assert!(
        code == 1 && summary.contains("**contradicted**"),
        "{summary}"
    );
}

#[test]
#[ignore = "needs ssh-keygen"]
fn compaction_and_bundles_after_a_removal_use_the_new_key_on_every_remote() {
    for kind in [Kind::Directory, Kind::Git, Kind::Server] {
        let site = Site::new(kind);
        let [a, b, c] = ["a", "b", "c"].map(|name| person(&site, name, "ed25519"));
        a.ok(&["init", "--remote", &site.remote, "--encrypt"]);
        publish(&a, "first");
        let before = crate::support::files_in(&site.world.path("remote"));
        for name in ["a", "b", "c"] {
            a.ok(&["key", "add", &format!("../{name}.pub")]);
        }
        let after = crate::support::files_in(&site.world.path("remote"));
        assert!(
            before
                .iter()
                .filter(|(path, _)| path.to_string_lossy().contains("/nests/"))
                .all(|(path, bytes)| after.get(path) == Some(bytes))
        );
        for member in [&b, &c] {
            member.ok(&["resume", &site.remote]);
        }
        b.ok(&["key", "remove", "c"]);
        let bundle = a.bundle("not pulled yet");
        c.fails(&["pull", &bundle], 1, "was replaced");
        for round in 0..10 {
            publish(&a, &format!("round-{round}"));
        }
        b.ok(&["gc", "--grace", "0s"]);
        b.ok(&["fsck", "--remote"]);
        let fresh = site
            .clone("fresh")
            .with("NESTS_IDENTITY", site.world.path("b-home/.ssh/id_ed25519"));
        fresh.ok(&["resume", &site.remote]);
        assert_eq!(fresh.read("first.txt"), "the work of first\n");
        let bundle = a.bundle("bundled");
        fresh.ok(&["pull", &bundle]);
        c.fails(&["pull", &bundle], 1, "was replaced");

        // With the keyring hidden, the heads are still another key's, and no repair deletes them.
        c.sh(
            "rm -r ~/.config/nests/keyrings; mkdir -p ../remote; find ../remote -name keyring -prune -exec rm -r {} +
            cd ../origin.git; git for-each-ref --format='delete %(refname)' | grep /keyring/ | git update-ref --stdin");
        c.fails(&["fsck", "--repair"], 1, "was replaced");
        a.ok(&["push"]);
        b.ok(&["pull"]);
        assert!(messages(&b).contains("bundled"));
    }
}

#[test]
#[ignore = "needs ssh-keygen and script"]
fn a_passphrase_is_asked_for_once_and_only_in_a_terminal() {
    let site = Site::new(Kind::Directory);
    let a = site.clone("a");
    a.ok(&["init", "--remote", &site.remote, "--encrypt"]);
    publish(&a, "first");
    let b = person(&site, "b", "ed25519");
    b.sh("ssh-keygen -q -p -a 1 -N sesame -f ~/.ssh/id_ed25519");
    a.fails(
        &["key", "add", "../b-home/.ssh/id_ed25519"],
        1,
        "private key",
    );
    assert_eq!(
        a.feed(NESTS, &["key", "add", "-"], b.read("../b.pub")).code,
        0
    );
    b.fails(&["pull", &site.remote], 1, "needs its passphrase");
    // Typed again and again, since a prompt drops what came before it.
    b.with("REMOTE", &site.remote).sh(
        "while sleep 0.3; do echo sesame; done | script -qec 'nests pull \"$REMOTE\"' /dev/null",
    );
    b.ok(&["resume"]);
}

#[test]
fn an_agent_goes_through_every_state() {
    let world = World::new();
    let a = world.nest("a");
    let state = || agent_on(&a, "main")["state"].as_str().unwrap().to_owned();
    let send = |event, payload| fire(&a, "claude", event, payload);
    send(
        "UserPromptSubmit",
        json!({"prompt": "Round prices\nto cents."}),
    );
    a.write("price.txt", "99\n");
    let agent = agent_on(&a, "main");
    assert_eq!(
        [&agent["state"], &agent["task"], &agent["files"]],
        [
            &json!("working"),
            &json!("Round prices to cents."),
            &json!(["price.txt"])
        ]
    );
    send(
        "Notification",
        json!({"notification_type": "permission_prompt"}),
    );
    assert_eq!(state(), "waiting");
    send(
        "PostToolUse",
        json!({"tool_name": "Write", "tool_input": {"file_path": a.root.join("price.txt")}}),
    );
    assert_eq!(state(), "working");
    for (event, payload, expected) in [
        (
            "Stop",
            json!({"last_assistant_message": "Up or down?"}),
            "waiting",
        ),
        ("StopFailure", json!({"error": "rate_limit"}), "cut-off"),
        (
            "Stop",
            json!({"last_assistant_message": "Done."}),
            "stopped",
        ),
    ] {
        send("UserPromptSubmit", json!({"prompt": "Go on."}));
        a.write("price.txt", expected);
        send(event, payload);
        assert_eq!(state(), expected);
    }
    a.ok(&["snapshot", "-m", "All tests pass."]);
    assert_eq!(state(), "handed-over");
    assert!(a.ok(&["log"]).contains("[unverified: All tests pass"));
    a.sh("git add -A; git commit -qm done; git push -q");
    assert!(a.items(&["agents"]).is_empty());
}
