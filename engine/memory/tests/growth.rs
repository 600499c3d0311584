//! Memory over many writes and many machines.

use std::collections::BTreeSet;

use super::{fact, new_text};
use crate::memory::stored::{store_text, text_of};
use crate::memory::{NewEntry, Scope};
use crate::object::Pieces;
use crate::testing::{World, is_stored};
use crate::upkeep::Purge;

#[test]
fn any_edits_read_back_and_appending_stores_little() {
    let world = World::new();
    let mut objects = world.clone("a").nest().state().unwrap().objects;
    let mut rng = fastrand::Rng::with_seed(22);
    let mut lines: Vec<String> = Vec::new();
    let mut file = Pieces::default();
    for round in 0..1500 {
        let line = format!("- {} é{}", rng.u8(..8), "x".repeat(rng.usize(..200)));
        match (round >= 1000).then(|| rng.usize(..lines.len())) {
            None => lines.push(line + "\n"),
            Some(at) if rng.bool() => lines.insert(at, line + ["\n", "\r\n", ""][rng.usize(..3)]),
            Some(at) => drop(lines.remove(at)),
        }
        let text = lines.concat();
        file = store_text(&mut objects, "knowledge/a.md", &text, Some(&file)).unwrap();
        assert!(text_of(&objects, Some(&file)).unwrap() == text && file.0.len() < 40);
        if round == 999 {
            let stored: usize = objects.draft.0.values().map(|bytes| bytes.len()).sum();
            assert!(stored < 12 * text.len(), "{stored} for {}", text.len());
        }
    }
}

#[test]
fn machines_that_sync_in_any_order_agree_and_lose_nothing() {
    for seed in 0..crate::fuzz_rounds(2) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let world = World::new();
        let team = ["a", "b", "c", "d"].map(|name| world.clone(name));
        let mut expected = BTreeSet::new();
        let mut own = [const { Vec::<(String, String)>::new() }; 4];
        for step in 0..70 {
            let at = rng.usize(..4);
            let machine = &team[at];
            let text = format!("fact{step}");
            match (rng.u8(..6), own[at].pop()) {
                (0, Some((id, old))) => {
                    machine.forget(&id);
                    expected.remove(&old);
                }
                (1, Some((id, old))) => {
                    machine.update(&id, &new_text(&text));
                    expected.remove(&old);
                    expected.insert(text.clone());
                    own[at].push((id, text));
                }
                (_, last) => {
                    let new = NewEntry {
                        topic: Some(format!("t{}", rng.u8(..6))),
                        ..fact(&text)
                    };
                    own[at].extend(last);
                    own[at].push((
                        machine.memory(|memory| memory.save(&new)).entry.id,
                        text.clone(),
                    ));
                    expected.insert(text);
                }
            }
            let [from, to] = [rng.usize(..4), rng.usize(..4)].map(|at| &team[at]);
            from.sync_to(to);
            to.entries();
        }
        for other in team[1..].iter().chain(&team[1..]) {
            team[0].exchange(other);
        }
        let held: Vec<_> = team[0]
            .entries()
            .into_iter()
            .map(|entry| entry.text)
            .collect();
        assert_eq!(
            (held.len(), BTreeSet::from_iter(held)),
            (expected.len(), expected),
            "seed {seed}"
        );
    }
}

#[test]
fn a_purge_finds_a_text_that_lies_in_two_pieces_and_keeps_the_entries_beside_it() {
    let world = World::new();
    let a = world.clone("a");
    let path = ".nests/memory/knowledge/notes.md";
    let start = "- an entry that stays\n".repeat(9) + "\nfirsthalf\n";
    for text in [start.clone(), start + "secondhalf\n"] {
        a.write(path, text);
        a.entries();
    }
    assert_eq!(
        a.nest().memory(Scope::Project).unwrap().files["knowledge/notes.md"]
            .0
            .len(),
        2
    );
    a.nest()
        .upkeep()
        .purge(&Purge::Text(b"firsthalf\nsecondhalf"))
        .unwrap();
    assert!(!is_stored("firsthalf", &a.root) && !is_stored("secondhalf", &a.root));
    assert_eq!(a.found("stays").len(), 9);
}
