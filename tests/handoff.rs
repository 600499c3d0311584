//! The main job, from one clone to another, and bad input on the way.

use std::fs;

use crate::support::{Machine, NESTS, World, files_in};

const CHECK: &str = "grep -q fixed src/main.txt";

/// Leaves a supported claim, an edit, a new file, an artifact and a snapshot.
fn work(a: &Machine) {
    a.sh("echo broken >> src/main.txt; echo new > new.txt; seq 5000 > ../log.txt");
    assert_eq!(a.nests(&["run", "--shell", CHECK]).code, 1);
    assert_eq!(
        a.json(&["report", "the check passes", "--check", CHECK])["verdict"],
        "contradicted"
    );
    a.sh("echo fixed >> src/main.txt");
    a.ok(&["run", "--shell", CHECK]);
    assert_eq!(
        a.json(&["report", "the check passes", "--check", CHECK])["verdict"],
        "supported"
    );
    a.ok(&["artifact", "add", "../log.txt"]);
    a.ok(&["snapshot", "-m", "Main is mended"]);
}

fn carry_on(a: &Machine, b: &Machine) {
    let state = "git status --porcelain=v2; cat src/main.txt new.txt";
    assert_eq!(b.sh(state), a.sh(state));
    b.ok(&["artifact", "get", "log.txt", "-o", "../got.txt"]);
    assert_eq!(b.read("../got.txt"), a.read("../log.txt"));
    assert_eq!(b.items(&["claims"])[0]["verdict"], "supported");
    b.sh("echo more >> new.txt");
    let claim = &b.items(&["claims"])[0];
    assert!(
        claim["verdict"] == "stale" && claim["reason"].as_str().unwrap().contains("new.txt"),
        "{claim}"
    );
}

#[test]
fn work_goes_to_another_clone_through_a_folder_and_comes_back() {
    let world = World::new();
    let a = world.clone("a");
    let b = world.clone("b");
    let hub = world.folder("hub");
    assert_eq!(
        a.ok(&["status"]),
        "No accessible Nest found for this repo.\nRun: nests init\n"
    );
    a.ok(&["init", "--name", "demo", "--remote", &hub]);
    work(&a);
    assert_eq!(a.ok(&["status"]), "Local is ahead. Run: nests push\n");
    assert!(a.ok(&["share"]).starts_with("Agent link: nests://demo/"));
    assert_eq!(a.ok(&["status"]), "Up to date. Run: nests context\n");
    assert!(!a.sh("git status --porcelain").contains(".nests"));

    b.ok(&["remote", "add", "--user", "hub", &hub]);
    let untouched = files_in(&b.root);
    assert_eq!(
        b.ok(&["status"]),
        "Discovered remote: nests://demo\nRun: nests pull nests://demo\n"
    );
    assert!(files_in(&b.root) == untouched);
    b.fails(&["init"], 1, "nests pull nests://demo");
    b.ok(&["pull", "nests://demo"]);
    assert!(
        b.json(&["fsck"])["promised"].as_u64().unwrap() > 0,
        "file content waits until it is needed"
    );
    let context = b.ok(&["context", "--for", "codex"]);
    for expected in [
        "> Main is mended",
        "- supported: ",
        "- passed: `",
        "nests restore",
        "observed on ",
    ] {
        assert!(context.contains(expected), "{expected}: {context}");
    }
    b.ok(&["restore"]);
    carry_on(&a, &b);
    b.ok(&["snapshot", "-m", "B went on"]);
    b.ok(&["push"]);
    assert_eq!(a.ok(&["status"]), "Remote differs. Run: nests pull\n");

    a.sh("echo meanwhile > other.txt");
    assert!(a.ok(&["status"]).contains("no snapshot holds yet"));
    a.ok(&["snapshot", "-m", "A went on"]);
    a.ok(&["push"]);
    for machine in [&a, &b] {
        machine.ok(&["pull"]);
        let context = machine.ok(&["context"]);
        assert!(
            context.contains("> A went on") && context.contains("> B went on"),
            "{context}"
        );
        assert_eq!(machine.items(&["log"]).len(), 3);
    }
}

#[test]
fn with_no_remote_a_bundle_and_a_page_carry_one_snapshot() {
    let world = World::new();
    let a = world.nest("a");
    let c = world.clone("c");
    a.ok(&["snapshot", "-m", "An earlier handoff"]);
    work(&a);
    assert_eq!(
        a.ok(&["status"]),
        "Local Nest, no remote. Run: nests context\n"
    );
    a.fails(&["share", "--expires", "1d"], 1, "only a server's links");
    let links = a.json(&["share"]);
    let page = fs::read_to_string(
        links["human_link"]
            .as_str()
            .unwrap()
            .strip_prefix("file://")
            .unwrap(),
    )
    .unwrap();
    assert!(
        [
            "Main is mended",
            "supported",
            "new.txt",
            "log.txt",
            "Timeline"
        ]
        .iter()
        .all(|text| page.contains(text))
    );
    assert!(
        c.ok(&["resume", links["agent_link"].as_str().unwrap()])
            .contains("This checkout matches it.")
    );
    carry_on(&a, &c);
    assert_eq!(c.items(&["log"]).len(), 1);
    assert_eq!(c.json(&["fsck"])["ok"], true);

    // A snapshot in between never reaches A, which still finds the one that they shared.
    c.ok(&["snapshot", "-m", "Halfway"]);
    a.sh("echo own > own.txt");
    a.ok(&["resume", &c.bundle("Back to you")]);
    assert_eq!(a.read("new.txt") + &a.read("own.txt"), "new\nmore\nown\n");
    assert!(!a.ok(&["context"]).contains("Also open"));
}

#[test]
fn bad_input_gets_a_cause_and_a_next_step_and_changes_nothing() {
    let world = World::new();
    world
        .machine("nowhere")
        .fails(&["status"], 1, "not inside a git repository");
    let a = world.nest("a");
    let b = world.clone("b");
    b.fails(&["snapshot", "-m", "x"], 1, "nests init");
    let error: serde_json::Value =
        serde_json::from_str(&b.nests(&["log", "--json"]).stdout).unwrap();
    assert_eq!(error["error"]["code"], "no_nest");
    let usage = b.nests(&["--json", "log", "--nonsense"]);
    assert!(
        usage.code == 2 && usage.stdout.contains("\"usage\""),
        "{usage:?}"
    );

    a.write("new.txt", "new");
    let bundle = fs::read(a.bundle("First").strip_prefix("file://").unwrap()).unwrap();
    let before = files_in(&a.root);
    a.fails(&["show", "abcdef123"], 1, "no snapshot");
    a.fails(&["artifact", "get", "nothing", "-o", "x"], 1, "no artifact");
    a.fails(&["artifact", "add", "nothing"], 1, "does not exist");
    a.fails(&["report", &"x".repeat(70_000)], 1, "64 KiB");
    a.fails(&["snapshot", "--file", "/dev/zero"], 1, "64");
    a.fails(&["push"], 1, "no remote");
    assert!(files_in(&a.root) == before);

    let version = bundle
        .windows(10)
        .position(|bytes| bytes == b"\"format\":2")
        .unwrap()
        + 9;
    let changed = |at: usize, byte: u8| [&bundle[..at], &[byte], &bundle[at + 1..]].concat();
    let middle = bundle.len() / 2;
    for (bytes, expected) in [
        (bundle[..middle].to_vec(), "truncated"),
        (
            changed(middle, !bundle[middle]),
            "Copy the .nest file again",
        ),
        (changed(version, b'9'), "format version 9"),
    ] {
        b.write("../bad.nest", bytes);
        b.fails(&["resume", "../bad.nest"], 1, expected);
        assert!(!b.root.join(".git/nests").exists() && !b.root.join(".nests").exists());
    }
    for (config, expected) in [
        ("{\"limits\": {\"file_bytes\": \"big\"}}", "config.json"),
        ("{\"remtoe\": \"x\"}", "remtoe"),
        ("{\"format\": 7, \"new\": 1}", "format version 7"),
    ] {
        a.write(".nests/config.json", config);
        a.fails(&["snapshot", "-m", "x"], 1, expected);
    }
}

#[test]
fn a_folder_that_is_not_mounted_is_unknown() {
    let world = World::new();
    let a = world.clone("a");
    let b = world.clone("b");
    let hub = world.folder("hub");
    a.ok(&["init", "--remote", &hub]);
    a.ok(&["push"]);
    b.ok(&["remote", "add", "--user", "hub", &hub]);
    fs::rename(&hub, world.path("unmounted")).unwrap();
    for machine in [&a, &b] {
        let status = machine.nests(&["status"]);
        assert!(
            status.code == 3
                && status.stdout.starts_with("Nest status unknown: ")
                && !status.stdout.contains("nests init"),
            "{status:?}"
        );
    }
    a.fails(&["push"], 3, "does not exist");
    // An empty mount point is no better.
    world.folder("hub");
    a.fails(&["push"], 3, "may not be mounted");
    assert!(files_in(hub.as_ref()).is_empty());
}

#[test]
fn a_nest_is_the_same_from_a_subfolder_a_worktree_and_after_git_clean() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("echo edit >> README.md; git worktree add -q ../linked -b side");
    assert_eq!(
        a.at("sub").json(&["snapshot", "-m", "From below"])["work"]["files"][0]["path"],
        "README.md"
    );
    a.sh("git clean -qfdx");
    assert_eq!(
        a.at("../linked").items(&["log"])[0]["message"],
        "From below"
    );
    assert_eq!(
        world
            .machine("elsewhere")
            .items(&["-C", a.root.to_str().unwrap(), "log"])
            .len(),
        1
    );
}

#[test]
fn the_demo_hands_work_over_and_back() {
    let said = World::new().machine("new").ok(&["demo"]);
    assert!(
        said.contains("False (contradicted)") && said.contains("Proven (supported)"),
        "{said}"
    );
}

#[test]
fn the_command_reference_is_current_and_every_command_has_an_example() {
    let machine = World::new();
    let machine = machine.machine("new");
    let reference = machine.ok(&["manual"]);
    assert!(
        reference
            .split("\n## ")
            .skip(1)
            .all(|command| command.contains("Example:\n"))
    );
    assert!(
        reference == include_str!("../docs/commands.md"),
        "run: nests manual > docs/commands.md"
    );
    machine.ok(&["manual", "man"]);
    assert!(machine.read("man/nests-memory-save.1").contains("topic"));
    assert!(
        machine
            .ok(&["completions", "bash"])
            .contains("--allow-secret")
    );
    assert_eq!(
        machine
            .feed(
                "bash",
                &[
                    "-c",
                    &format!("set -o pipefail; {NESTS} completions zsh | true")
                ],
                ""
            )
            .code,
        0
    );
}
