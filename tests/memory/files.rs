//! The editable copy, where several commands or processes meet in it.

use super::{found, id_of, save, texts};
use crate::support::{World, holders_of, noise};

const RECENT: &str = ".nests/memory/MEMORY.md";

#[test]
fn a_copied_line_is_an_entry_of_its_own_and_a_repeated_one_is_kept_once() {
    let world = World::new();
    let a = world.nest("a");
    let id = id_of(&a.json(&["remember", "the original"]));
    let line = a.read(RECENT);
    a.write(
        RECENT,
        line.clone() + &line.replace("the original", "reworded copy") + "- twice\n- twice\n",
    );
    a.ok(&["memory", "forget", &id, "--force"]);
    a.sh(a.items(&["memory", "review"])[0]["command"]
        .as_str()
        .unwrap());
    assert_eq!(
        texts(&a.items(&["memory", "recent"])),
        ["reworded copy", "twice"]
    );
}

#[test]
fn whatever_search_finds_is_listed() {
    let world = World::new();
    let a = world.nest("a");
    a.write(
        ".nests/memory/knowledge/notes.md",
        "# Notes\n\nPlain prose.\n",
    );
    save(&a, "A dated item", &[]);
    let listed = a.items(&["memory", "recent"]);
    assert_eq!(texts(&listed), ["A dated item", "Plain prose."]);
    assert_eq!(
        a.json(&["memory", "context"])["entries"],
        serde_json::json!(listed)
    );
}

#[test]
fn a_secret_is_named_and_never_stored() {
    let world = World::new();
    let a = world.nest("a");
    let [typed, given] = [1, 2].map(|seed| format!("ghp_{}", noise(seed, 36)));
    a.write(RECENT, format!("- harmless\n- deploy with {typed}\n"));
    let ran = a.nests(&["memory", "search", "deploy"]);
    assert!(
        ran.stderr.contains("MEMORY.md, line 2") && !ran.stdout.contains(&typed),
        "{ran:?}"
    );
    let ran = a.nests(&["memory", "log", &format!("it was {given}")]);
    assert!(
        ran.stderr.contains("redacted") && !ran.stdout.contains(&given),
        "{ran:?}"
    );
    assert!(!holders_of("harmless", &a.root.join(".git")).is_empty());
    for secret in [typed, given] {
        assert!(holders_of(&secret, &a.root.join(".git")).is_empty());
    }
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
