//! A purge finds its text in every form and place, and the text stays out.

use std::path::Path;

use super::{Purge, Purged};
use crate::error::Result;
use crate::memory::{NewEntry, Scope};
use crate::observe::CommandSeen;
use crate::testing::{Machine, World, assert_fails, is_stored, names};
use crate::workspace::Workspace;

/// No rule knows it.
const ODD: &str = "heron-quartz-5521";

fn purge(machine: &Machine, text: &str) -> Result<Purged> {
    machine.nest().upkeep().purge(&Purge::Text(text.as_bytes()))
}

fn keeps(machine: &Machine, text: &str) -> bool {
    [".git/nests", ".nests"]
        .iter()
        .any(|folder| is_stored(text, &machine.root.join(folder)))
}

fn note() -> NewEntry {
    NewEntry {
        text: format!("The door opens with {ODD}"),
        kind: "fact".into(),
        ..NewEntry::default()
    }
}

#[test]
fn a_purge_that_finds_nothing_fails_unless_it_repeats_one() {
    let world = World::new();
    let a = world.clone("a");
    a.snapshot(&format!("Use {ODD}"));
    for _ in 0..2 {
        assert_fails(purge(&a, "another text"), "nothing was erased");
    }
    assert_eq!(
        purge(&a, &format!("\u{feff} {ODD} \r\n\r\n"))
            .unwrap()
            .texts,
        1
    );
    assert!(purge(&a, ODD).unwrap().erased_before && !keeps(&a, ODD));
}

#[test]
fn a_text_is_found_in_any_encoding_and_with_either_line_end_and_then_stays_out() {
    let text = "clé 5521\nheron";
    let windows = "\u{feff}a clé 5521\r\nheron\r\n";
    for content in [
        windows.as_bytes().to_vec(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        b"cl\xe9 5521\nheron".to_vec(),
        r#"{"a": "clé 5521\nheron"}"#.into(),
        r#"{"a": "cl\u00e9 5521\nheron"}"#.into(),
        "?door=cl%C3%A9%205521%0Aheron".into(),
        // The base64 of `door: ` and of `a door: ` before it.
        "ZG9vcjogY2zDqSA1NTIxCmhlcm9u".into(),
        "YSBkb29yOiBjbMOpIDU1MjEKaGVyb24=".into(),
    ] {
        let world = World::new();
        let a = world.clone("a");
        a.write("door", &content);
        a.snapshot("Half done");
        assert_eq!(purge(&a, text).unwrap().files, 1);
        a.write("door", [&content, &b"\n\n"[..]].concat());
        assert!(a.snapshot("Edited").details.work.files.is_empty());
    }
}

#[test]
fn a_purged_text_is_not_stored_again_in_any_way() {
    let world = World::new();
    let a = world.clone("a");
    a.write("door", ODD);
    a.snapshot("Half done");
    purge(&a, ODD).unwrap();
    a.write(".nests/config.json", r#"{"allow_secrets": ["door"]}"#);
    a.sh("echo more >> door; git add door; git commit -qm door; echo harmless-text > notes");
    let nest = a.nest();
    let seen = CommandSeen {
        line: format!("grep -r {ODD} ."),
        ..CommandSeen::default()
    };
    nest.observer().record_command("claude", seen).unwrap();
    let prompt = crate::task::TaskEntry::Prompt(ODD.into());
    nest.conversation().record(vec![prompt], None).unwrap();
    nest.memory(Scope::Project).unwrap().save(&note()).unwrap();
    a.sh("cp door ../copy");
    assert_fails(
        nest.artifacts().add(Path::new("../copy"), None, &[]),
        "purged text",
    );
    let work = a.snapshot(&format!("I purged {ODD}")).details.work;
    assert_eq!(names(work.skipped.iter().map(|file| &file.path)), ["door"]);
    // Once git has it, it could come back as the version that an edit starts from.
    a.sh("git push -q; echo clean > door");
    assert_eq!(a.snapshot("Cleaned").details.work.files.len(), 2);
    assert!(keeps(&a, "harmless-text") && !keeps(&a, ODD));
}

#[test]
fn a_purge_reaches_other_worktrees_the_personal_nest_and_loose_copies() {
    let world = World::new();
    let a = world.clone("a");
    a.nest()
        .memory(Scope::Project)
        .unwrap()
        .save(&note())
        .unwrap();
    a.sh("git worktree add -q ../beside");
    let beside = a.at("../beside");
    drop(beside.nest().memory(Scope::Project).unwrap());
    beside.write(".nests/shared/page.html", ODD);
    beside.write(".nests/undone/1/door", ODD);
    beside.write(".nests/undone/1/other", "harmless-text");
    beside
        .nest()
        .observer()
        .park_background("1", &format!("open {ODD}"))
        .unwrap();
    let personal = Workspace::personal(&a.home, &a.caller).unwrap();
    crate::memory::Memory::open(&personal, Scope::Project)
        .unwrap()
        .save(&note())
        .unwrap();
    assert!(is_stored(ODD, &beside.root.join(".nests/memory")));

    assert!(purge(&a, ODD).unwrap().in_personal);
    assert!(!is_stored(ODD, &world.path("")));
    assert!(keeps(&beside, "harmless-text"));
}

#[test]
fn an_artifact_is_not_purged_at_the_cost_of_work_with_the_same_content() {
    let world = World::new();
    let a = world.clone("a");
    a.write("door", ODD);
    a.write("../built", ODD);
    a.nest()
        .artifacts()
        .add(Path::new("../built"), None, &[])
        .unwrap();
    a.snapshot("Half done");
    assert_fails(
        a.nest().upkeep().purge(&Purge::Artifact("built")),
        "the same content",
    );
    assert!(keeps(&a, ODD));
}

#[test]
fn purging_a_moved_file_does_not_leave_only_its_deletion() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    a.sh(&format!("mv src/main.txt sub; echo {ODD} >> sub/main.txt"));
    a.snapshot("Moved");
    purge(&a, ODD).unwrap();
    a.send_to(&b);
    assert_eq!(b.restore().skipped.len(), 2);
    assert_eq!(b.sh("git status --porcelain"), "");
}
