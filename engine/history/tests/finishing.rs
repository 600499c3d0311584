//! When a line ends, and its task with it.

use super::{COMMIT, MERGES, context, hand_over, is_open, two_clones};
use crate::task::{Cause, TaskEntry};
use crate::testing::{Machine, World};

#[test]
fn every_way_to_merge_ends_a_line_although_main_has_moved_and_moves_on() {
    for merge in MERGES {
        let world = World::new();
        let [a, b] = two_clones(&world);
        a.sh(&format!("git switch -qc fix; sed -i.old s/^2$/two/ src/main.txt; rm src/*.old sub/file.txt; {COMMIT}; echo new > new"));
        hand_over(&a, &b);
        b.sh(&format!(
            "sed -i.old s/^19$/nineteen/ src/main.txt; rm src/*.old; {COMMIT}; git push -q"
        ));
        assert!(is_open(&b));
        a.sh(&format!(
            "{COMMIT}; {merge}; git mv new newer; {COMMIT}; git push -q"
        ));
        b.sh("git fetch -q");
        assert!(!is_open(&b), "{merge}");
        assert!(!context(&b).contains("Half done"));
    }
}

#[test]
fn work_that_is_merged_only_in_part_or_not_yet_pushed_stays_open() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh("echo one > one; echo two > two");
    hand_over(&a, &b);
    a.sh("git add one; git commit -qm one; git push -q; git add two; git commit -qm two");
    b.sh("git fetch -q");
    assert!(is_open(&a) && is_open(&b));
    b.restore();
    assert_eq!(
        b.sh("git log -1 --format=%s; git status --porcelain"),
        "one\n?? two\n"
    );
    a.sh("git push -q");
    b.sh("git fetch -q");
    assert!(!is_open(&a) && !is_open(&b));
    assert!(context(&b).contains("is finished"));
    assert!(context(&b).contains("Every uncommitted change here is merged into main"));
}

#[test]
fn a_handoff_that_is_written_after_the_push_stays_open() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("echo one > one");
    a.snapshot("Step 1 is written");
    a.sh(&format!("{COMMIT}; git push -q"));
    a.snapshot("Step 2 is next");
    assert!(context(&a).contains("Step 2 is next"));
}

fn session(machine: &Machine, name: &str) -> Machine {
    let mut agent = machine.clone();
    agent.caller.session = Some(name.into());
    agent
}

/// One turn, in which the agent edits `file` if it names one, and runs `script`.
fn turn(agent: &Machine, prompt: &str, file: &str, script: &str, cause: Cause) {
    let nest = agent.nest();
    nest.conversation()
        .record(vec![TaskEntry::Prompt(prompt.into())], None)
        .unwrap();
    if !file.is_empty() {
        agent.write(file, prompt);
        nest.observer().record_edit("test", &[file.into()]).unwrap();
    }
    agent.sh(script);
    let end = vec![
        TaskEntry::Message("All tests pass.".into()),
        TaskEntry::Stopped(cause),
    ];
    nest.conversation().record(end, None).unwrap();
    nest.snapshots()
        .checkpoint(Some("All tests pass."))
        .unwrap();
}

#[test]
fn a_finished_request_does_not_come_back_in_later_sessions() {
    let world = World::new();
    let a = world.clone("a");
    let first = session(&a, "first");
    turn(&first, "Add the export", "", ":", Cause::TurnEnded);
    first.sh("git switch -qc fix");
    turn(&first, "Go on", "export", COMMIT, Cause::TurnEnded);
    assert!(context(&a).contains("Add the export"));
    turn(
        &first,
        "Merge it",
        "",
        &format!("{}; git push -q", MERGES[1]),
        Cause::TurnEnded,
    );
    assert!(!context(&a).contains("Add the export"), "{}", context(&a));
    for name in ["second", "third"] {
        turn(
            &session(&a, name),
            "What does it do?",
            "",
            ":",
            Cause::TurnEnded,
        );
        assert!(!context(&a).contains("Add the export"), "{}", context(&a));
    }
}

#[test]
fn a_session_that_is_cut_off_after_a_push_keeps_its_task() {
    let world = World::new();
    let agent = session(&world.clone("a"), "first");
    turn(
        &agent,
        "Add the export, then the import",
        "export",
        ":",
        Cause::TurnEnded,
    );
    turn(
        &agent,
        "Go on",
        "export",
        &format!("{COMMIT}; git push -q"),
        Cause::UsageLimit,
    );
    assert!(context(&agent).contains("then the import"));
}

#[test]
fn work_that_was_committed_and_pushed_in_its_first_turn_is_open_in_a_fresh_clone() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh("git switch -qc fix");
    turn(
        &session(&a, "first"),
        "Add the export",
        "export",
        &format!("{COMMIT}; git push -q origin fix"),
        Cause::TurnEnded,
    );
    a.sync_to(&b);
    assert!(is_open(&b));
}

#[test]
fn what_init_wrote_keeps_nothing_open_but_an_edit_of_the_same_file_does() {
    for (guidance, stays_open) in [("from init", false), ("by hand", true)] {
        let world = World::new();
        let mut a = world.clone("a");
        a.caller.own_config = Some(|_, _, new| new == b"from init");
        a.sh(&format!("git switch -qc fix; echo new > new; {COMMIT}"));
        a.write("CLAUDE.md", guidance);
        a.snapshot("Ready for review");
        a.sh(&format!("{}; git push -q", MERGES[1]));
        assert_eq!(is_open(&a), stays_open);
    }
}

#[test]
fn a_task_ends_when_what_another_machine_made_of_it_is_merged() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh("git switch -qc fix");
    turn(
        &session(&a, "first"),
        "Add the export",
        "export",
        ":",
        Cause::UsageLimit,
    );
    a.sync_to(&b);
    b.restore();
    b.sh(&format!("echo reviewed > export; {COMMIT}"));
    hand_over(&b, &a);
    b.sh(&format!("{}; git push -q", MERGES[1]));
    a.sh("git fetch -q");
    assert!(!context(&a).contains("Add the export"), "{}", context(&a));
}

#[test]
fn a_checkpoint_follows_a_rename_on_both_machines() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    let agent = session(&a, "first");
    a.sh("git switch -qc fix");
    turn(&agent, "Add the export", "export", ":", Cause::TurnEnded);
    a.sync_to(&b);
    b.restore();
    a.sh("git branch -m fix2");
    assert!(!context(&a).contains("does not have that work"));
    turn(&agent, "Go on", "import", ":", Cause::TurnEnded);
    a.sync_to(&b);
    assert_eq!(
        b.nest().history().open_handoff().unwrap().unwrap().line,
        "fix2"
    );
}

#[test]
fn a_checkout_of_the_merge_has_the_work() {
    let world = World::new();
    let [a, ci] = two_clones(&world);
    a.sh(&format!(
        "git switch -qc fix; echo new > new; {COMMIT}; git push -q origin fix"
    ));
    hand_over(&a, &ci);
    ci.sh("git fetch -q; git switch -q --detach; git merge -q --no-ff -m merge origin/fix");
    let nest = ci.nest();
    assert!(
        nest.history()
            .is_merged_here(&nest.history().find(None).unwrap())
            .unwrap()
    );
    assert!(!context(&ci).contains("nests restore"));
}
