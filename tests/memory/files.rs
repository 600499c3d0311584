//! The editable copy, and the settings beside it.

use super::{found, id_of, save, texts};
use crate::support::{World, holders_of, noise};

const RECENT: &str = ".nests/memory/MEMORY.md";

#[test]
fn whatever_a_person_typed_survives_a_round_trip() {
    let world = World::new();
    let (a, b, remote) = (world.clone("a"), world.clone("b"), world.folder("remote"));
    a.ok(&["init", "--remote", &remote]);
    let typed = "# Notes\r\n\r\n* star item\r\n  - nested detail\r\n\r\nProse between.\r\n\r\n1. numbered item\r\n\r\n```\r\n- in a fence\r\n```\r\n+ no line end";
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
    b.ok(&[
        "memory",
        "forget",
        &id_of(&b.items(&["memory", "search", "numbered"])[0]),
        "--force",
    ]);
    assert_eq!(b.read(RECENT), file.replace("1. numbered item\r\n", ""));
}

#[test]
fn a_file_reads_the_same_however_an_editor_saved_it() {
    let world = World::new();
    let a = world.nest("a");
    let clean = "---\ndescription: Dates\n---\n\n- In UTC <!-- id=abc123 type=decision -->\n- By hand\n  and indented\n";
    let read = |bytes: &[u8]| {
        a.write(".nests/memory/knowledge/dates.md", bytes);
        (a.items(&["memory", "recent"]), a.ok(&["context"]))
    };
    let expected = read(clean.as_bytes());
    assert_eq!(texts(&expected.0), ["By hand\nand indented", "In UTC"]);
    for text in [
        clean.replace('\n', "\r"),
        clean.replace('\n', "\r\n"),
        clean.replace(' ', "\u{a0}"),
        clean.replace("<!-- ", "<!--\u{a0}"),
        format!("\u{feff}{clean}"),
    ] {
        assert_eq!(read(text.as_bytes()), expected, "{text:?}");
    }
    let wide: Vec<_> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(read(&wide), expected);
    assert_eq!(texts(&read("- 10\u{a0}km\n".as_bytes()).0), ["10\u{a0}km"]);

    a.write("../MEMORY.md", "-\u{a0}one\r-\u{a0}two\r");
    assert_eq!(
        a.json(&["memory", "import", "../MEMORY.md"])["taken"][0]["entries"],
        2
    );
}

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
fn a_file_named_in_another_case_hides_nothing() {
    let world = World::new();
    let a = world.nest("a");
    a.write(".nests/memory/MEMORY.MD", "- typed in capitals\n");
    a.ok(&["remember", "said later"]);
    let context = a.ok(&["context"]);
    assert!(
        context.contains("typed in capitals") && context.contains("said later"),
        "{context}"
    );
}

#[test]
fn an_editor_that_saves_an_old_copy_is_pointed_to_what_it_dropped() {
    let world = World::new();
    let a = world.nest("a");
    a.ok(&["remember", "there from the start"]);
    let buffer = a.read(RECENT);
    let id = id_of(&a.json(&["remember", "added meanwhile"]));
    a.write(RECENT, buffer.clone() + "- typed by hand\n");
    let warning = a.nests(&["memory", "recent"]).stderr;
    assert!(
        warning.contains("added meanwhile") && warning.contains(&format!("history {id}")),
        "{warning}"
    );
    assert!(
        a.ok(&["memory", "history", &id])
            .contains("added meanwhile")
    );

    a.write(RECENT, "- typed by hand\n");
    assert_eq!(
        a.nests(&["memory", "recent"]).stderr,
        "",
        "a deletion by itself is meant"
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
fn a_missing_folder_comes_back_but_a_deleted_file_is_a_change() {
    let world = World::new();
    let a = world.nest("a");
    save(&a, "kept safe", &[]);
    a.sh("git clean -qfdx");
    assert_eq!(found(&a, "safe"), ["kept safe"]);
    a.sh("rm .nests/memory/knowledge/fact.md");
    assert!(found(&a, "safe").is_empty());
    a.ok(&[
        "memory",
        "revert",
        &id_of(&a.items(&["memory", "history"])[0]),
    ]);
    assert!(
        a.read(".nests/memory/knowledge/fact.md")
            .contains("kept safe")
    );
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
        ["MEMORY.md is left out", "journal/mine.md", "link.md"]
            .iter()
            .all(|name| ran.stderr.contains(name)),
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
    tree.write(
        RECENT,
        tree.read(RECENT).replace("first fact", "first, corrected") + "- typed by hand\n",
    );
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
    a.write(
        ".nests/config.json",
        format!("\u{feff}{}", settings.replace('\n', "\r\n")),
    );
    save(&a, "still works", &[]);
    a.write("eleven.txt", "x".repeat(11));
    for ten in ["10.0", "1e1", "\"10\""] {
        a.write(
            ".nests/config.json",
            format!(r#"{{"limits": {{"file_bytes": {ten}}}}}"#),
        );
        assert!(
            a.ok(&["snapshot", "-m", "work"])
                .contains("over the limit of 10 B")
        );
    }
    for (text, cause) in [
        (r#"{"limits": {"file_byte": 1}}"#, "file_byte"),
        (
            r#"{"limits": {"file_bytes": "5 MB"}}"#,
            "no unit, not \"5 MB\" at line 1",
        ),
        (r#"{"limits": {"work_files": -1}}"#, "whole number"),
        (r#"{"limits": {"work_bytes": 1.5}}"#, "whole number"),
        ("// Ours\n{}", "no comments"),
        ("", "empty"),
    ] {
        a.write(".nests/config.json", text);
        a.fails(&["snapshot", "-m", "work"], 1, cause);
    }
}
