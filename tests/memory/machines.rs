//! Memory between machines: what travels, how it merges, and what stays.

use super::{found, id_of, remarks, save, texts};
use crate::support::{Machine, World, eventually, holders_of};

fn pair(world: &World, flags: &[&str]) -> (Machine, Machine) {
    let (a, b, remote) = (world.clone("a"), world.clone("b"), world.folder("remote"));
    a.ok(&[&["init", "--remote", &remote], flags].concat());
    a.ok(&["push"]);
    b.ok(&["pull", &remote]);
    (a, b)
}

fn exchange(a: &Machine, b: &Machine) {
    for (machine, command) in [(a, "push"), (b, "push"), (a, "pull"), (b, "pull")] {
        machine.ok(&[command]);
    }
    assert_eq!(
        a.items(&["memory", "recent"]),
        b.items(&["memory", "recent"])
    );
}

#[test]
fn a_decision_saved_in_one_clone_is_found_and_indexed_in_another() {
    let world = World::new();
    let (a, b) = pair(&world, &["--auto-push"]);
    a.ok(&[
        "memory",
        "save",
        "Sessions live in Postgres",
        "--type",
        "decision",
        "--actor",
        "ann",
    ]);
    eventually("the automatic push", || {
        b.ok(&["pull"]);
        !found(&b, "postgres").is_empty()
    });
    let context = b.ok(&["context"]);
    assert!(
        context.contains("knowledge/decision.md") && context.contains("Postgres (ann, "),
        "{context}"
    );
}

#[test]
fn concurrent_saves_survive_and_concurrent_edits_are_flagged() {
    let world = World::new();
    let (a, b) = pair(&world, &[]);
    let [port, tagged] = ["The port is 80", "Labels join"].map(|text| save(&a, text, &[]));
    exchange(&a, &b);
    for (machine, name) in [(&a, "left"), (&b, "right")] {
        save(machine, &format!("saved {name}"), &["--topic", "new"]);
        machine.ok(&["remember", &format!("remembered {name}")]);
        machine.ok(&["memory", "log", &format!("logged {name}")]);
        machine.ok(&[
            "memory",
            "update",
            &port,
            "--text",
            &format!("The port is {name}"),
        ]);
        machine.ok(&["memory", "update", &tagged, "--add-tag", name]);
    }
    exchange(&a, &b);
    assert_eq!(
        [
            found(&a, "saved").len(),
            found(&a, "remembered").len(),
            a.items(&["memory", "promote"]).len()
        ],
        [2; 3]
    );
    assert_eq!(
        a.json(&["memory", "show", &tagged])["tags"],
        serde_json::json!(["left", "right"])
    );
    let both = a.items(&["memory", "search", "port"]);
    assert_eq!(
        [&both[0]["conflict"], &both[1]["conflict"]],
        [&both[1]["id"], &both[0]["id"]]
    );
    assert_eq!(remarks(&b), ["conflict", "conflict"]);

    b.ok(&["memory", "forget", &id_of(&both[0]), "--force"]);
    exchange(&a, &b);
    assert_eq!(found(&a, "port"), texts(&both[1..]));
    assert!(remarks(&a).is_empty());
}

#[test]
fn a_forgotten_entry_stays_gone_and_a_moved_one_takes_its_edit_along() {
    let world = World::new();
    let (a, b) = pair(&world, &[]);
    let [edited, moved, corrected, twice] =
        ["gone one", "gone two", "old wording", "moved twice"].map(|text| save(&a, text, &[]));
    exchange(&a, &b);
    a.ok(&["memory", "update", &edited, "--text", "gone but edited"]);
    for id in [&moved, &corrected, &twice] {
        a.ok(&["memory", "update", id, "--topic", "here"]);
    }
    b.ok(&["memory", "forget", &edited, "--force"]);
    b.ok(&["memory", "forget", &moved, "--force"]);
    b.ok(&["memory", "update", &corrected, "--text", "new wording"]);
    b.ok(&["memory", "update", &twice, "--topic", "there"]);
    exchange(&a, &b);
    exchange(&b, &a);
    assert_eq!(
        texts(&a.items(&["memory", "recent"])),
        ["moved twice", "new wording"]
    );
    assert_eq!(
        b.json(&["memory", "show", &corrected])["file"],
        "knowledge/here.md"
    );
}

#[test]
fn prose_added_on_two_machines_stays_two_paragraphs() {
    let world = World::new();
    let (a, b) = pair(&world, &[]);
    let path = ".nests/memory/knowledge/notes.md";
    a.write(path, "# Notes\n\nShared start.\n");
    exchange(&a, &b);
    a.write(path, a.read(path) + "\nProse left.\n");
    b.write(path, b.read(path) + "\nProse right.\n");
    exchange(&a, &b);
    assert_eq!(found(&a, "prose").len(), 2);
    assert_eq!(a.read(path), b.read(path));
}

#[test]
fn private_and_personal_memory_never_leave_with_the_project() {
    let world = World::new();
    let (a, b) = pair(&world, &[]);
    for (text, flags) in [
        ("marker sharedword", &[][..]),
        ("marker privateword", &["--private"]),
        ("marker globalword", &["--global"]),
    ] {
        a.ok(&[&["remember", text], flags].concat());
        save(&a, &format!("{text} in the cold"), flags);
    }
    assert_eq!(found(&a, "marker").len(), 6);
    assert_eq!(
        a.items(&["memory", "search", "marker", "--private"]).len(),
        2
    );
    let context = a.ok(&["context"]);
    assert!(
        context.contains("privateword") && context.contains("globalword"),
        "{context}"
    );

    let bundle = a.bundle("handoff");
    a.ok(&["push"]);
    let shares = std::path::Path::new(bundle.strip_prefix("file://").unwrap())
        .parent()
        .unwrap();
    for place in [shares, &world.path("remote")] {
        assert!(!holders_of("sharedword", place).is_empty());
        assert!(
            holders_of("privateword", place).is_empty()
                && holders_of("globalword", place).is_empty()
        );
    }
    b.ok(&["pull"]);
    assert_eq!(found(&b, "marker").len(), 2);
}

#[test]
fn the_personal_nest_has_its_own_remote_and_loads_in_every_repository() {
    let world = World::new();
    let (a, b, remote) = (world.nest("a"), world.nest("b"), world.folder("personal"));
    a.at("..").ok(&["remember", "--global", "I prefer tabs"]);
    a.write(
        format!("{}/USER.md", personal_folder(&a)),
        "- Answers in French\n",
    );
    a.ok(&["remember", "a project fact"]);
    a.ok(&["remote", "add", "--global", "mine", &remote]);
    a.ok(&["push", "--global"]);
    b.ok(&["pull", "--global", &remote]);
    let context = b.ok(&["context"]);
    assert!(
        context.contains("prefer tabs") && context.contains("in French"),
        "{context}"
    );
    assert!(holders_of("a project fact", &world.path("personal")).is_empty());
    b.ok(&[
        "memory",
        "forget",
        &id_of(&b.items(&["memory", "search", "tabs"])[0]),
        "--force",
    ]);
    assert!(found(&b, "tabs").is_empty());
}

fn personal_folder(machine: &Machine) -> String {
    machine
        .sh(r#"find "$HOME" -path '*/personal/.nests/memory'"#)
        .trim()
        .into()
}
