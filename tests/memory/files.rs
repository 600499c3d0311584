//! The editable copy, and the settings beside it.

use super::{found, id_of, save};
use crate::support::{World, holders_of, noise};

const RECENT: &str = ".nests/memory/MEMORY.md";

#[test]
fn whatever_a_person_typed_survives_a_round_trip() {
    let world = World::new();
    let (a, b, remote) = (world.clone("a"), world.clone("b"), world.folder("remote"));
    a.ok(&["init", "--remote", &remote]);
    let typed = "\u{feff}# Notes\r\n\r\n* star item\r\n  - nested detail\r\n\r\nProse between.\r\n\r\n1. numbered item\r\n\r\n```\r\n- in a fence\r\n```\r\n+ no line end";
    a.write(RECENT, typed);
    a.ok(&["push"]);
    b.ok(&["pull", &remote]);
    assert_eq!(b.read(RECENT), typed);
    assert_eq!(found(&b, "nested"), ["star item\n- nested detail"]);
    assert_eq!(found(&b, "prose"), ["Prose between."]);

    b.ok(&["remember", "added later"]);
    let file = b.read(RECENT);
    assert!(
        file.starts_with(&format!("{typed}\r\n- added later <!--")) && file.ends_with("-->\r\n"),
        "{file:?}"
    );
    b.ok(&["memory", "forget", &id_of(&b.items(&["memory", "search", "numbered"])[0]), "--force"]);
    assert_eq!(b.read(RECENT), file.replace("1. numbered item\r\n", ""));
}

#[test]
fn a_secret_is_named_and_never_stored() {
    let world = World::new();
    let a = world.nest("a");
    let [typed, given] = [1, 2].map(|seed| format!("ghp_{}", noise(seed, 36)));
    a.write(RECENT, format!("- harmless\n- deploy with {typed}\n"));
    let ran = a.nests(&["memory", "search", "deploy"]);
    assert!(ran.stderr.contains("MEMORY.md, line 2") && !ran.stdout.contains(&typed), "{ran:?}");
    let ran = a.nests(&["memory", "log", &format!("it was {given}")]);
    assert!(ran.stderr.contains("redacted") && !ran.stdout.contains(&given), "{ran:?}");
    assert!(!holders_of("harmless", &a.root.join(".git")).is_empty());
    for secret in [typed, given] {
        assert!(holders_of(&secret, &a.root.join(".git")).is_empty());
    }
}

#[test]
fn a_missing_folder_comes_back_but_a_deleted_file_is_a_change() {
    let world = World::new();
    let a = world.nest("a");
    save(&a, "kept safe", &[]);
    a.sh("git clean -qfdx");
    assert_eq!(found(&a, "safe"), ["kept safe"]);
    a.sh("rm .nests/memory/knowledge/fact.md");
    assert!(found(&a, "safe").is_empty());
    a.ok(&["memory", "revert", &id_of(&a.items(&["memory", "history"])[0])]);
    assert!(a.read(".nests/memory/knowledge/fact.md").contains("kept safe"));
}

#[test]
fn files_that_cannot_be_memory_are_named_and_left_alone() {
    let world = World::new();
    let a = world.nest("a");
    a.write(RECENT, b"- caf\xe9\n");
    a.write(".nests/memory/journal/mine.md", "- misplaced\n");
    a.write(".nests/memory/.MEMORY.md.swp", "- swapped\n");
    a.sh("ln -s ../../README.md .nests/memory/link.md");
    let ran = a.nests(&["memory", "recent"]);
    assert!(
        ["MEMORY.md is left out", "journal/mine.md", "link.md"].iter().all(|name| ran.stderr.contains(name)),
        "{ran:?}"
    );
    assert!(!ran.stderr.contains("swp") && a.items(&["memory", "history"]).is_empty());
    a.fails(&["remember", "more"], 1, "cannot be read");
    assert_eq!(std::fs::read(a.root.join(RECENT)).unwrap(), b"- caf\xe9\n");
}

#[test]
fn worktrees_share_memory_and_an_edit_of_an_old_copy_loses_nothing() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("git worktree add -q ../tree -b other");
    let tree = a.at("../tree");
    a.ok(&["remember", "first fact"]);
    assert_eq!(found(&tree, "first"), ["first fact"]);
    a.ok(&["remember", "second one"]);
    tree.write(RECENT, tree.read(RECENT).replace("first fact", "first, corrected") + "- typed by hand\n");
    tree.ok(&["remember", "third thing"]);
    assert_eq!(a.items(&["memory", "recent"]).len(), 4);
    assert_eq!(found(&a, "first"), ["first, corrected"]);
    assert_eq!(a.read(RECENT), tree.read(RECENT));
}

#[test]
fn simultaneous_saves_in_two_worktrees_all_survive() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("git worktree add -q ../tree -b other");
    std::thread::scope(|threads| {
        for n in 0..12 {
            let place = a.at(if n % 2 == 0 { "." } else { "../tree" });
            threads.spawn(move || save(&place, &format!("parallel n{n}"), &[]));
        }
    });
    assert_eq!(found(&a, "parallel").len(), 12);
    assert_eq!(found(&a.at("../tree"), "parallel").len(), 12);
    a.ok(&["fsck"]);
}

#[test]
fn settings_may_come_from_windows_and_a_mistake_in_them_is_named() {
    let world = World::new();
    let a = world.nest("a");
    let settings = a.read(".nests/config.json");
    a.write(".nests/config.json", format!("\u{feff}{}", settings.replace('\n', "\r\n")));
    save(&a, "still works", &[]);
    a.write(".nests/config.json", settings.replace("file_bytes", "file_byte"));
    a.fails(&["snapshot", "-m", "work"], 1, "file_byte");
}
