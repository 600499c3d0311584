//! What each released format version stored, as `fixtures/make.sh` wrote it. The fixtures never change.

use serde_json::Value;

use crate::support::{Machine, World, files_in};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const VERSIONS: [&str; 2] = ["v1", "v2"];

fn empty_repository(world: &World) -> Machine {
    let machine = world.machine("a").with("NESTS_NOW", "2026-01-02T00:00:00Z");
    machine.sh(&format!("git init -q; cp -R '{FIXTURES}'/v* .."));
    machine.with("NESTS_KEY", format!("nests-key-1-{:064}", 1))
}

/// Each version, with the path of each of its `files`.
fn each_with(files: [&str; 2]) -> impl Iterator<Item = (&'static str, String)> {
    VERSIONS
        .into_iter()
        .flat_map(move |version| files.map(|file| (version, format!("../{version}/{file}"))))
}

fn column(machine: &Machine, args: &[&str], field: &str) -> Vec<String> {
    let text = |item: &Value| item[field].as_str().unwrap_or_default().to_owned();
    let mut column: Vec<_> = machine.items(args).iter().map(text).collect();
    column.sort();
    column
}

/// All that a bundle brings too.
#[track_caller]
fn assert_holds_the_work(machine: &Machine, version: &str) {
    assert_eq!(machine.json(&["fsck"])["ok"], true);
    machine.ok(&["restore"]);
    assert_eq!(
        machine.sh("git log --format=%s; git status --porcelain; git show :edited.txt; cat link; ./check.sh"),
        "first\n A check.sh\n D deleted.txt\nMM edited.txt\n?? chunked.txt\n?? link\n\
         one\nstaged\none\nstaged\nunstaged\nchecked\n"
    );
    assert!(machine.read("chunked.txt") == "line\n".repeat(300_000));
    assert_eq!(
        machine.json(&["show"])["work"]["skipped"][0]["path"],
        ".env"
    );

    machine
        .sh("nests artifact get report -o ../report; nests artifact get edited.txt -o ../single");
    assert_eq!(
        machine.sh("cat ../report/inner.txt ../single"),
        "inner\none\nstaged\nunstaged\n"
    );
    let events = machine.items(&["events"]);
    assert!(
        events
            .iter()
            .any(|event| event["command"] == "./check.sh" && event["output"] == "checked\n")
    );
    assert!(
        events
            .iter()
            .any(|event| event["kind"] == "edit" && event["paths"][0] == "edited.txt")
    );
    let claims = machine.items(&[
        "claims",
        "--at",
        machine.json(&["show"])["id"].as_str().unwrap(),
    ]);
    // The run is still there, but a pass by format 1's rules supports nothing.
    let claim = claims.iter().find(|it| it["text"] == "The check passes");
    let claim = claim.unwrap();
    assert_eq!(
        claim["verdict"],
        if version == "v1" {
            "unverified"
        } else {
            "supported"
        }
    );
    assert_eq!(claim["runs"][0]["passed"], true, "{claim}");
    let context = machine.ok(&["context"]);
    assert!(
        context.contains("The second handoff") && context.contains("A resident fact"),
        "{context}"
    );
}

/// All that a whole store has, and that it can still be written to and collected.
#[track_caller]
fn assert_holds_the_history(machine: &Machine) {
    assert_eq!(
        column(machine, &["log"], "message"),
        [
            "A closed line",
            "Some last words",
            "The first handoff",
            "The second handoff"
        ]
    );
    assert_eq!(
        column(
            machine,
            &["memory", "search", "decision", "--tag", "format"],
            "text"
        ),
        ["A stored decision"]
    );
    assert_eq!(
        column(
            machine,
            &["memory", "search", "note", "--collection", "journal"],
            "text"
        ),
        ["A journal note"]
    );
    let log = machine.items(&["log"]);
    let first = log
        .iter()
        .find(|item| item["message"] == "The first handoff")
        .unwrap();
    let claims = machine.ok(&["claims", "--at", first["id"].as_str().unwrap()]);
    assert!(!claims.contains("leaked-word") && !machine.ok(&["context"]).contains("A closed line"));

    machine.sh("nests snapshot -m Later; nests gc --grace 0s; nests fsck");
    assert!(machine.ok(&["log"]).contains("A closed line"));
}

#[test]
fn released_bundles_open_whole() {
    for (version, bundle) in each_with(["plain.nest", "encrypted.nest"]) {
        let world = World::new();
        let machine = empty_repository(&world);
        machine.ok(&["pull", &bundle]);
        assert_holds_the_work(&machine, version);
    }
}

#[test]
fn released_remotes_open_whole() {
    for (version, remote) in each_with(["plain-remote", "encrypted-remote"]) {
        let world = World::new();
        let machine = empty_repository(&world);
        machine.ok(&[
            "pull",
            "--all",
            &format!(
                "nests://fixture?remote={}",
                machine.root.join(&remote).display()
            ),
        ]);
        if remote == "../v2/encrypted-remote" {
            assert!(machine.ok(&["key", "list"]).contains("member"));
        }
        assert_holds_the_work(&machine, version);
        assert_holds_the_history(&machine);
    }
}

#[test]
fn a_released_checkout_opens_whole() {
    for version in VERSIONS {
        let world = World::new();
        let machine = empty_repository(&world);
        machine.sh(&format!(
            "cp -R ../{version}/state .git/nests; mkdir .nests; cp ../{version}/settings.json .nests/config.json
            echo '*' > .nests/.gitignore"
        ));
        assert_eq!(
            column(&machine, &["memory", "search", "private"], "text"),
            ["A private note"]
        );
        assert!(column(&machine, &["events"], "command").contains(&"echo pending".into()));
        assert!(machine.ok(&["context"]).contains("A prompt"));
        if version != "v1" {
            assert!(machine.ok(&["checkpoints"]).contains("./check.sh"));
            assert!(machine.ok(&["context"]).contains("A comment"));
        }
        assert_holds_the_work(&machine, version);
        assert_holds_the_history(&machine);
    }
}

/// The versions that a head asks of its readers. They stand outside any encryption.
fn head_versions(store: &std::path::Path) -> Vec<u8> {
    let heads = files_in(store)
        .into_iter()
        .filter(|(path, _)| path.parent().unwrap().ends_with("heads"));
    heads.map(|(_, bytes)| bytes[11]).collect()
}

#[test]
fn a_version_1_checkout_stays_so_until_it_is_written_to() {
    let world = World::new();
    let machine = empty_repository(&world);
    machine.sh("cp -R ../v1/state .git/nests");
    let version = || {
        serde_json::from_str::<Value>(&machine.read(".git/nests/config.json")).unwrap()["format"]
            .clone()
    };
    let store = machine.root.join(".git/nests/store");

    machine.sh("nests log; nests events; nests claims");
    assert_eq!((version(), head_versions(&store)), (1.into(), vec![1]));
    machine.ok(&["run", "--", "true"]);
    assert_eq!((version(), head_versions(&store)), (2.into(), vec![1]));
    machine.ok(&["snapshot", "-m", "Later"]);
    assert_eq!(head_versions(&store), [2]);
}

#[test]
fn a_version_1_remote_stays_so_until_it_is_pushed_to() {
    let world = World::new();
    let machine = empty_repository(&world);
    let remote = machine.root.join("../v1/encrypted-remote");
    let location = remote.to_str().unwrap();
    machine.ok(&[
        "pull",
        "--all",
        &format!("nests://fixture?remote={location}"),
    ]);
    assert_eq!(head_versions(&remote), [1]);
    machine.ok(&["init", "--remote", location]);
    machine.sh("nests snapshot -m Later; nests push");
    assert_eq!(head_versions(&remote), [2]);
}
