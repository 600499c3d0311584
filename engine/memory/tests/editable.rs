//! The editable copy, as people and their editors leave it.

use super::{RECENT, assert_holds, fact, texts};

use crate::testing::{World, assert_fails};

#[test]
fn whatever_a_person_typed_survives_a_round_trip() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    let typed = "# Notes\r\n\r\n* star item\r\n  - nested detail\r\n\r\nProse between.\r\n\r\n1. numbered item\r\n\r\n```\r\n- in a fence\r\n```\r\n+ no line end";
    a.write(RECENT, typed);
    a.exchange(&b);
    assert_eq!(b.read(RECENT), typed);
    assert_eq!(b.found("nested"), ["star item\n- nested detail"]);
    assert_eq!(b.found("prose"), ["Prose between."]);

    b.remember("added later");
    let file = b.read(RECENT);
    assert!(
        file.starts_with(&format!("{typed}\r\n- added later <!--")) && file.ends_with("-->\r\n"),
        "{file:?}"
    );
    b.forget(&b.search("numbered")[0].id);
    assert_eq!(b.read(RECENT), file.replace("1. numbered item\r\n", ""));
}

#[test]
fn a_file_reads_the_same_however_an_editor_saved_it() {
    let world = World::new();
    let a = world.clone("a");
    let clean = "---\ndescription: Dates\n---\n\n- In UTC <!-- id=abc123 type=decision -->\n- By hand\n  and indented\n";
    let read = |bytes: &[u8]| {
        a.write(".nests/memory/knowledge/dates.md", bytes);
        (serde_json::json!(a.entries()), a.context_text())
    };
    let expected = read(clean.as_bytes());
    assert_eq!(texts(&a.entries()), ["By hand\nand indented", "In UTC"]);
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
    read("- 10\u{a0}km\n".as_bytes());
    assert_eq!(texts(&a.entries()), ["10\u{a0}km"]);

    a.write("../MEMORY.md", "-\u{a0}one\r-\u{a0}two\r");
    assert_eq!(
        a.memory(|memory| memory.import(&world.path("MEMORY.md")))
            .taken[0]
            .entries,
        2
    );
}

#[test]
fn a_file_named_in_another_case_hides_nothing() {
    let world = World::new();
    let a = world.clone("a");
    a.write(".nests/memory/MEMORY.MD", "- typed in capitals\n");
    a.remember("said later");
    let context = a.context_text();
    assert!(
        context.contains("typed in capitals") && context.contains("said later"),
        "{context}"
    );
}

#[test]
fn an_editor_that_saves_an_old_copy_undoes_nothing() {
    let world = World::new();
    let a = world.clone("a");
    let [_, _, _, gone, changed] =
        ["one", "two", "three", "forgotten", "old wording"].map(|text| a.remember(text));
    let buffer = a.read(RECENT);
    a.remember("added meanwhile");
    a.forget(&gone);
    a.update(&changed, &super::new_text("new wording"));
    a.write(RECENT, buffer.clone() + "- typed\n");
    assert_eq!(
        texts(&a.entries()),
        [
            "added meanwhile",
            "new wording",
            "three",
            "two",
            "one",
            "typed"
        ]
    );
    assert!(a.warnings().contains("older copy"));
    a.write(RECENT, buffer + "- typed\n- typed later\n");
    assert_eq!(a.found("meanwhile"), ["added meanwhile"]);
    assert_eq!(a.found("typed").len(), 2);

    let before = a.read(RECENT);
    a.remember("regretted");
    a.write(RECENT, before);
    assert!(
        a.found("regretted").is_empty(),
        "a deletion by itself is meant"
    );
    a.remember("summed up");
    a.write(RECENT, "- all afresh\n");
    assert_eq!(texts(&a.entries()), ["all afresh"]);
}

#[test]
fn a_missing_folder_comes_back_but_a_deleted_file_is_a_change() {
    let world = World::new();
    let a = world.clone("a");
    a.save("kept safe");
    a.sh("git clean -qfdx");
    assert_eq!(a.found("safe"), ["kept safe"]);
    a.sh("rm .nests/memory/knowledge/fact.md");
    assert!(a.found("safe").is_empty());
    a.revert_newest(None);
    assert!(
        a.read(".nests/memory/knowledge/fact.md")
            .contains("kept safe")
    );
}

#[test]
fn files_that_cannot_be_memory_are_named_and_left_alone() {
    let world = World::new();
    let a = world.clone("a");
    a.write(RECENT, b"- caf\xe9\n");
    a.write(".nests/memory/journal/mine.md", "- misplaced\n");
    a.write(".nests/memory/.MEMORY.md.swp", "- swapped\n");
    a.sh("ln -s ../../README.md .nests/memory/link.md");
    assert_eq!(a.changes(), 0);
    let warnings = a.warnings();
    assert_holds(
        &warnings,
        &["MEMORY.md is left out", "journal/mine.md", "link.md"],
    );
    assert!(!warnings.contains("swp"), "{warnings}");
    assert_fails(
        a.try_memory(|memory| memory.remember(&fact("more"))),
        "cannot be read",
    );
    assert_eq!(std::fs::read(a.root.join(RECENT)).unwrap(), b"- caf\xe9\n");
}

#[test]
fn worktrees_share_memory_and_an_edit_of_an_old_copy_loses_nothing() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("git worktree add -q ../tree -b other");
    let tree = a.at("../tree");
    a.remember("first fact");
    assert_eq!(tree.found("first"), ["first fact"]);
    a.remember("second one");
    tree.write(
        RECENT,
        tree.read(RECENT).replace("first fact", "first, corrected") + "- typed by hand\n",
    );
    tree.remember("third thing");
    assert_eq!(a.entries().len(), 4);
    assert_eq!(a.found("first"), ["first, corrected"]);
    assert_eq!(a.read(RECENT), tree.read(RECENT));
}

#[test]
fn what_is_written_to_a_file_as_it_is_replaced_is_kept() {
    use std::io::Write as _;
    let world = World::new();
    let a = world.clone("a");
    let id = a.remember("first");
    let mut editor = std::fs::File::options()
        .append(true)
        .open(a.root.join(RECENT))
        .unwrap();
    a.forget(&id);
    editor.write_all(b"- typed late\n").unwrap();
    for _ in 0..2 {
        assert_eq!(texts(&a.entries()), ["typed late"]);
    }
    a.forget(&a.entries()[0].id);
    assert!(a.entries().is_empty());
}

#[test]
fn a_copy_without_its_record_brings_back_nothing_and_keeps_what_was_typed() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("git worktree add -q ../tree -b other");
    let tree = a.at("../tree");
    let [gone, changed] = ["forgotten", "old wording"].map(|text| a.remember(text));
    tree.entries();
    a.forget(&gone);
    a.update(&changed, &super::new_text("new wording"));
    tree.sh("rm .nests/memory/.checkout; echo '- typed' >> .nests/memory/MEMORY.md");
    assert_eq!(texts(&tree.entries()), ["new wording", "typed"]);
}

#[test]
fn an_editors_backup_is_no_memory() {
    let world = World::new();
    let a = world.clone("a");
    for name in [
        "MEMORY.md.bak",
        "MEMORY.md-e",
        "#MEMORY.md#",
        "knowledge/a.md.orig",
        "knowledge/a.bak",
    ] {
        a.write(format!(".nests/memory/{name}"), "- old\n");
    }
    assert!(a.entries().is_empty());
}
