use crate::evidence::{Outcome, Verdict};
use crate::observe::CommandSeen;
use crate::testing::{Machine, World, is_stored};
use crate::upkeep::Purge;

const PASSED: (i32, &str) = (0, "..\n2 passed in 0.01s\n");
const FAILED: (i32, &str) = (
    1,
    ".F\nFAILED test_a.py::test_b - assert rumpus\n1 failed, 1 passed in 0.01s\n",
);

/// Records a run of pytest, as a hook would.
fn pytest(machine: &Machine, (exit_code, output): (i32, &str)) {
    let nest = machine.nest();
    let observer = nest.observer();
    observer.park_before("call", "pytest -q").unwrap();
    let mut seen = CommandSeen {
        line: "pytest -q".into(),
        exit_code: Some(exit_code),
        before: observer.take_before("call"),
        ..CommandSeen::default()
    };
    seen.output.push(output.as_bytes());
    observer.record_command("claude", seen).unwrap();
}

fn publish_to(from: &Machine, to: &Machine) {
    from.nest().snapshots().publish_runs().unwrap();
    from.sync_to(to);
}

fn verdict(machine: &Machine) -> Verdict {
    machine
        .nest()
        .reports()
        .judge_message("All tests pass.")
        .unwrap()[0]
        .verdict
}

/// An author who has handed over untested work, and a reviewer who has restored it.
fn author_and_reviewer(world: &World) -> (Machine, Machine) {
    let author = world.clone("author");
    let reviewer = world.clone("reviewer");
    author.write("test_a.py", "def test_a(): pass\ndef test_b(): pass\n");
    author.snapshot("All tests pass.");
    author.send_to(&reviewer);
    reviewer.restore();
    (author, reviewer)
}

#[test]
fn a_reviewers_run_counts_for_the_author_and_displaces_no_handoff() {
    let world = World::new();
    let (author, reviewer) = author_and_reviewer(&world);
    let handoff = author.nest().history().find(None).unwrap().id;
    pytest(&reviewer, FAILED);
    publish_to(&reviewer, &author);

    let nest = author.nest();
    assert_eq!(nest.history().log(10).unwrap().len(), 1);
    for at in [None, Some(handoff.to_string())] {
        let at = at.as_deref();
        assert_eq!(
            nest.reports().claims(at).unwrap()[0].verdict,
            Verdict::Contradicted
        );
        assert_eq!(
            nest.context(at).unwrap().claims[0].verdict,
            Verdict::Contradicted
        );
        let board = nest.reports().checks(at).unwrap();
        let [row] = &board[..] else {
            panic!("{board:?}")
        };
        assert!(
            row.current && row.outcome == Outcome::Failed && row.machine != "here",
            "{row:?}"
        );
        assert!(
            nest.history()
                .event(&row.event.to_string())
                .unwrap()
                .output
                .unwrap()
                .contains("rumpus")
        );
        assert_eq!(nest.history().events(10, false).unwrap()[0].id, row.event);
    }
}

#[test]
fn a_run_on_another_tree_is_not_on_this_board() {
    let world = World::new();
    let (author, reviewer) = author_and_reviewer(&world);
    reviewer.write("other.py", "");
    pytest(&reviewer, PASSED);
    publish_to(&reviewer, &author);
    assert!(author.nest().reports().checks(None).unwrap().is_empty());
    assert_eq!(verdict(&author), Verdict::Unverified);
    author.write("other.py", "");
    assert_eq!(verdict(&author), Verdict::Supported);
}

#[test]
fn a_run_counts_on_another_branch_before_and_after_a_snapshot() {
    let world = World::new();
    let (author, _) = author_and_reviewer(&world);
    author.sh("git checkout -qb topic");
    pytest(&author, PASSED);
    author.sh("git checkout -q main");
    assert_eq!(verdict(&author), Verdict::Supported);
    author.sh("git checkout -q topic");
    author.snapshot("On the topic");
    author.sh("git checkout -q main");
    assert_eq!(verdict(&author), Verdict::Supported);
}

#[test]
fn machines_agree_on_the_run_that_stands_in_any_order_of_syncs() {
    let world = World::new();
    let (author, reviewer) = author_and_reviewer(&world);
    let third = world.clone("third");
    author.send_to(&third);
    third.restore();
    pytest(&author, PASSED);
    publish_to(&author, &reviewer);
    pytest(&reviewer, FAILED);
    publish_to(&reviewer, &third);
    publish_to(&author, &third);
    publish_to(&third, &author);
    for machine in [&author, &reviewer, &third] {
        assert_eq!(verdict(machine), Verdict::Contradicted);
        machine.snapshot("Seen");
        assert_eq!(verdict(machine), Verdict::Contradicted);
    }
}

#[test]
fn a_slot_stays_bounded_and_is_not_rewritten_for_nothing() {
    let world = World::new();
    let machine = world.clone("a");
    let root = || machine.nest().state().unwrap().store().root().clone();
    for round in 0..30 {
        machine.write("test_a.py", format!("def test_{round}(): pass\n"));
        pytest(&machine, PASSED);
    }
    machine.nest().snapshots().publish_runs().unwrap();
    let published = root();
    machine.nest().snapshots().publish_runs().unwrap();
    assert_eq!(root(), published);
    let slots = super::events(&machine.nest().state().unwrap().objects).unwrap();
    assert!(
        slots.len() == 1 && (1..=10).contains(&slots[0].len()),
        "{slots:?}"
    );
}

#[test]
fn purge_reaches_a_run_that_only_a_slot_holds_and_revives_no_pass() {
    let world = World::new();
    let (author, reviewer) = author_and_reviewer(&world);
    pytest(&author, PASSED);
    publish_to(&author, &reviewer);
    pytest(&reviewer, FAILED);
    publish_to(&reviewer, &author);
    assert!(is_stored("rumpus", &author.root));
    author
        .nest()
        .upkeep()
        .purge(&Purge::Text(b"rumpus"))
        .unwrap();
    assert!(!is_stored("rumpus", &author.root));
    assert_eq!(verdict(&author), Verdict::Unverified);
}
