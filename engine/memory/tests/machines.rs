//! How memory merges between machines.

use serde_json::json;

use super::{fact, new_text, texts, to_topic};
use crate::memory::{Edit, NewEntry};
use crate::testing::{Machine, World};

impl Machine {
    /// Syncs both ways, after each has taken in its hand edits, and checks that they then agree.
    pub(super) fn exchange(&self, other: &Self) {
        self.entries();
        other.entries();
        self.sync_to(other);
        other.sync_to(self);
        assert_eq!(json!(self.entries()), json!(other.entries()));
    }
}

#[test]
fn concurrent_saves_survive_and_concurrent_edits_are_flagged() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    let [port, tagged] = ["The port is 80", "Labels join"].map(|text| a.save(text));
    a.exchange(&b);
    for (machine, name) in [(&a, "left"), (&b, "right")] {
        let new = NewEntry {
            topic: Some("new".into()),
            ..fact(&format!("saved {name}"))
        };
        machine.memory(|memory| memory.save(&new));
        machine.remember(&format!("remembered {name}"));
        machine.memory(|memory| memory.log(&format!("logged {name}")));
        machine.update(&port, &new_text(&format!("The port is {name}")));
        machine.update(
            &tagged,
            &Edit {
                add_tags: vec![name.into()],
                ..Edit::default()
            },
        );
    }
    a.exchange(&b);
    assert_eq!(a.found("saved").len(), 2);
    assert_eq!(a.found("remembered").len(), 2);
    assert_eq!(a.memory(|memory| memory.unpromoted()).len(), 2);
    assert_eq!(a.show(&tagged).tags, ["left", "right"]);
    let both = a.search("port");
    assert_eq!(both[0].conflict.as_ref(), Some(&both[1].id));
    assert_eq!(both[1].conflict.as_ref(), Some(&both[0].id));
    assert_eq!(b.remarks(), ["conflict", "conflict"]);

    b.forget(&both[0].id);
    a.exchange(&b);
    assert_eq!(a.found("port"), texts(&both[1..]));
    assert!(a.remarks().is_empty());
}

#[test]
fn a_forgotten_entry_stays_gone_and_a_moved_one_takes_its_edit_along() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    let [edited, moved, corrected, twice] =
        ["gone one", "gone two", "old wording", "moved twice"].map(|text| a.save(text));
    a.exchange(&b);
    a.update(&edited, &new_text("gone but edited"));
    for id in [&moved, &corrected, &twice] {
        a.update(id, &to_topic("here"));
    }
    b.forget(&edited);
    b.forget(&moved);
    b.update(&corrected, &new_text("new wording"));
    b.update(&twice, &to_topic("there"));
    a.exchange(&b);
    b.exchange(&a);
    assert_eq!(texts(&a.entries()), ["moved twice", "new wording"]);
    assert_eq!(b.show(&corrected).file, "knowledge/here.md");
}

#[test]
fn prose_added_on_two_machines_stays_two_paragraphs() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    let path = ".nests/memory/knowledge/notes.md";
    a.write(path, "# Notes\n\nShared start.\n");
    a.exchange(&b);
    a.write(path, a.read(path) + "\nProse left.\n");
    b.write(path, b.read(path) + "\nProse right.\n");
    a.exchange(&b);
    assert_eq!(a.found("prose").len(), 2);
    assert_eq!(a.read(path), b.read(path));
}
