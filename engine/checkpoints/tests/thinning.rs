//! Which checkpoints stay, and that the others' space is freed.

use std::time::Duration;

use crate::checkpoints::Cause;
use crate::checkpoints::list::{List, Listed};
use crate::checkpoints::thinning::{Rank, ranks};
use crate::clock::{DAY, HOUR, Time};
use crate::journal::LocalStore;
use crate::object::{Id, Ref};
use crate::store::Objects;
use crate::testing::{World, assert_fails, files_in};
use crate::work::forget_old_restores;

const NOW: Time = Time(1000 * DAY);

/// One every hour, newest first.
fn hourly(hours: i64) -> Vec<Listed> {
    let entry = |age| Listed {
        checkpoint: Ref::new(Id::of(&[])),
        time: Time(NOW.0 - age * HOUR),
        scan: Id::of(&[]),
        snapshots: Vec::new(),
        loss: None,
    };
    (0..hours).map(entry).collect()
}

#[test]
fn all_stay_for_two_days_then_fewer_and_none_after_a_month() {
    let ranks = ranks(&hourly(40 * 24), true, NOW);
    let staying = |days: std::ops::Range<usize>| {
        ranks[24 * days.start + 1..=24 * days.end]
            .iter()
            .flatten()
            .count()
    };
    assert_eq!(
        [
            staying(0..2),
            staying(2..7),
            staying(7..30),
            staying(30..39)
        ],
        [48, 30, 23, 0]
    );
}

#[test]
fn the_newest_and_those_before_a_loss_go_last() {
    let mut entries = hourly(40 * 24);
    for age in [100, 300, 800] {
        entries[age].loss = Some(entries[age - 1].time);
    }
    let ranked = ranks(&entries, true, NOW);
    assert_eq!(
        [0, 100, 300, 800].map(|age| ranked[age]),
        [
            Some(Rank::Certain),
            Some(Rank::Certain),
            Some(Rank::BeforeLoss),
            None
        ]
    );
    let much_later = Time(NOW.0 + 90 * DAY);
    assert_eq!(
        ranks(&entries, true, much_later).iter().flatten().count(),
        1
    );
    assert_eq!(
        ranks(&entries, false, much_later).iter().flatten().count(),
        0
    );
}

#[test]
fn the_store_keeps_to_its_limit_by_itself_and_spares_the_checkpoint_before_a_wipe() {
    let world = World::new();
    let a = world.clone("a");
    a.nest();
    a.write(
        ".nests/config.json",
        r#"{"limits": {"checkpoint_bytes": 500000}}"#,
    );
    a.write("notes", "an hour of work");
    a.agent_runs("git clean -qfd");
    let mut rng = fastrand::Rng::with_seed(1);
    for turn in 0..14 {
        a.write(
            "plot.png",
            (0..100_000).map(|_| rng.u8(..)).collect::<Vec<_>>(),
        );
        a.nest()
            .checkpoints()
            .keep(Cause::Stop, &turn.to_string())
            .unwrap();
        let stored: usize = files_in(&a.root.join(".git/nests/private"))
            .values()
            .map(Vec::len)
            .sum();
        assert!(stored < 560_000, "{stored}");
    }
    let labels = a.labels(&[]);
    assert_eq!(
        [&labels[0], &labels[1], labels.last().unwrap()],
        ["13", "12", "git clean -qfd"]
    );
    a.try_rewind(None, &["notes"]).unwrap();
    assert_eq!(a.read("notes"), "an hour of work");

    a.write(
        ".nests/config.json",
        r#"{"limits": {"checkpoint_bytes": 0}}"#,
    );
    let collected = a.nest().upkeep().gc(Duration::from_secs(86_400)).unwrap();
    assert!(
        collected.bytes_after < 150_000 && collected.bytes_before > 300_000,
        "{collected:?}"
    );
    assert!(a.nest().upkeep().fsck(false).unwrap().problems.is_empty());
}

#[test]
fn a_loss_is_told_from_an_edit_or_a_commit() {
    let world = World::new();
    let a = world.clone("a");
    let is_loss = |script: &str| {
        a.keep();
        a.sh(script);
        a.keep().unwrap();
        let nest = a.nest();
        let private = Objects::from(LocalStore::Private.open(&nest).unwrap());
        let before = List::of(&nest).entries(&private).nth(1).unwrap();
        before.unwrap().loss.is_some()
    };
    for (script, expected) in [
        ("seq 10000 19999 > draft", false),
        ("echo more >> draft; git add draft", false),
        ("seq 20000 29999 > draft", true),
        ("git reset -q", true),
        ("git add draft; git commit -qm draft", false),
        ("git reset -q --hard HEAD~", true),
    ] {
        assert_eq!(is_loss(script), expected, "{script}");
    }
}

#[test]
fn old_undo_copies_go_except_the_last() {
    let world = World::new();
    let a = world.clone("a");
    let first = a.keep();
    for text in ["one", "two"] {
        a.write("draft", text);
        a.rewind(first);
    }
    let forget = |before| forget_old_restores(&a.nest(), before).unwrap();
    assert_eq!([forget(Time(0)), forget(Time(i64::MAX))], [0, 1]);
    a.undo();
    assert_eq!(a.read("draft"), "two");
    assert_fails(a.nest().restorer().undo(false), "no restore");
}
