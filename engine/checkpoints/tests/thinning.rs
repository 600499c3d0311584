//! Which checkpoints stay, and that the others' space is freed.

use std::time::Duration;

use crate::checkpoints::Cause;
use crate::checkpoints::list::Entry;
use crate::checkpoints::thinning::{Rank, ranks};
use crate::clock::{DAY, HOUR, Time};
use crate::object::{Id, Ref};
use crate::testing::{World, files_in};

const NOW: Time = Time(1000 * DAY);

/// One every hour, newest first.
fn hourly(hours: i64) -> Vec<Entry> {
    let entry = |age| Entry {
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
