//! Memory between machines: what travels and what stays.

use super::{found, id_of, save};
use crate::support::{Machine, World, eventually, holders_of};

fn pair(world: &World, flags: &[&str]) -> (Machine, Machine) {
    let a = world.clone("a");
    let b = world.clone("b");
    let remote = world.folder("remote");
    a.ok(&[&["init", "--remote", &remote], flags].concat());
    a.ok(&["push"]);
    b.ok(&["pull", &remote]);
    (a, b)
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
    let a = world.nest("a");
    let b = world.nest("b");
    let remote = world.folder("personal");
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
