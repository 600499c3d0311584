//! A line through commits, rewrites and renames, and checkouts that are unusual.

use super::{COMMIT, context, hand_over, is_open, two_clones};
use crate::history::SnapshotOptions;
use crate::testing::{World, assert_fails, names};
use crate::work::RestoreOptions;

#[test]
fn work_that_was_committed_and_pushed_since_arrives_as_that_commit() {
    for (restored_before, later) in [
        (false, ":"),
        (true, ":"),
        (true, "echo two > one; git commit -qam two"),
    ] {
        let world = World::new();
        let [a, b] = two_clones(&world);
        a.sh("git switch -qc fix; echo one > one; echo rest > rest");
        hand_over(&a, &b);
        if restored_before {
            b.restore();
        }
        a.sh(&format!(
            "git add one; git commit -qm one; {later}; git push -q origin fix"
        ));
        b.sh("git fetch -q");
        b.restore();
        assert_eq!(b.seen(), a.seen());
    }
}

#[test]
fn a_rewrite_by_the_sender_replaces_only_commits_that_the_sender_had() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh(&format!("git switch -qc fix; echo one > one; {COMMIT}"));
    hand_over(&a, &b);
    b.restore();
    let before = b.seen();
    a.sh("echo amended > one; git commit -qa --amend --no-edit");
    hand_over(&a, &b);
    b.restore();
    assert_eq!(b.seen(), a.seen());
    b.undo();
    assert_eq!(b.seen(), before);
    b.sh(&format!("echo own > own; {COMMIT}"));
    assert_fails(b.restore_with(&RestoreOptions::default()), "has diverged");
}

#[test]
fn a_renamed_branch_keeps_its_handoff_and_its_receiver_follows() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh("git switch -qc wip; echo one > one");
    hand_over(&a, &b);
    b.restore();
    a.sh("git branch -m draft; git branch -m fix; echo two > two");
    for _ in 0..2 {
        assert!(
            context(&a).contains("Half done") && !context(&a).contains("Other open lines"),
            "{}",
            context(&a)
        );
        a.nest().snapshots().checkpoint(None).unwrap();
    }
    a.sync_to(&b);
    b.restore();
    assert_eq!(b.seen(), a.seen());
}

#[test]
fn a_snapshot_from_the_middle_of_a_rebase_names_its_commits_and_is_followed() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh(&format!("git switch -qc fix; echo one > one; {COMMIT}; echo ours > README.md; {COMMIT}
git switch -q main; echo theirs > README.md; {COMMIT}; git push -q; git switch -q fix; ! git rebase main 2>&1"));
    let skipped = a.snapshot("Stuck").details.work.skipped;
    assert!(
        skipped
            .iter()
            .any(|file| file.reason.contains("yet to replay"))
    );
    a.sync_to(&b);
    b.restore();
    a.sh("echo both > README.md; git add -A; GIT_EDITOR=true git rebase --continue 2>&1");
    hand_over(&a, &b);
    b.restore();
    assert_eq!(b.seen(), a.seen());
}

#[test]
fn a_detached_checkout_gets_the_handoff_of_its_own_commit_or_none() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    for branch in ["docs", "spike"] {
        a.sh(&format!(
            "git switch -qc {branch} main; echo x > {branch}; {COMMIT}; git push -q origin {branch}"
        ));
        a.snapshot(branch);
    }
    a.sync_to(&b);
    b.sh("git fetch -q; git switch -q --detach main");
    assert!(!is_open(&b));
    for checkout in [
        "git merge -q --no-ff -m test origin/docs",
        "git switch -q --detach origin/docs",
    ] {
        b.sh(checkout);
        assert_eq!(b.nest().history().find(None).unwrap().line, "docs");
    }
}

#[test]
fn the_merge_base_may_be_far_back_or_a_checkpoint_that_was_replaced() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh("echo 0 > plan; echo debug > debug");
    a.nest().snapshots().checkpoint(None).unwrap();
    a.sync_to(&b);
    b.restore();
    b.write("own", "kept");
    a.sh("rm debug");
    a.nest().snapshots().checkpoint(None).unwrap();
    a.sync_to(&b);
    assert_eq!(names(b.restore().deleted), ["debug"]);
    hand_over(&a, &b);
    b.restore();
    for step in 1..=34 {
        a.write("plan", step.to_string());
        a.snapshot("A step");
    }
    a.sync_to(&b);
    b.restore();
    assert_eq!([b.read("plan"), b.read("own")], ["34", "kept"]);
}

#[test]
fn with_commits_trusts_no_tracking_branch_but_the_default_and_goes_on() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh(&format!(
        "git switch -qc fix; echo one > one; {COMMIT}; git update-ref refs/remotes/origin/fix HEAD"
    ));
    let options = SnapshotOptions {
        with_commits: true,
        ..SnapshotOptions::default()
    };
    a.nest()
        .snapshots()
        .hand_off("Half done", &options)
        .unwrap();
    a.sh(&format!("echo two > two; {COMMIT}"));
    hand_over(&a, &b);
    b.restore();
    assert_eq!(b.seen(), a.seen());
}

#[test]
fn a_files_kind_survives_a_checkout_that_cannot_see_it() {
    let world = World::new();
    let a = world.clone("a");
    a.sh(&format!("ln -s README.md link; {COMMIT}; git push -q; rm link; echo text > link; echo x > run; chmod +x run README.md"));
    let b = world.machine("b");
    b.sh("git clone -q -c core.symlinks=false ../origin.git .; git config core.fileMode false");
    let before = a.seen();
    hand_over(&a, &b);
    b.restore();
    hand_over(&b, &a);
    a.restore();
    assert_eq!(a.seen(), before);
}

#[test]
fn a_branch_that_another_worktree_is_rebasing_is_left_alone() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh(&format!("git switch -qc fix; echo one > one; {COMMIT}; git push -q origin fix; echo two > two; {COMMIT}"));
    hand_over(&a, &b);
    b.sh("git fetch -q; git worktree add -q ../other fix; cd ../other; ! git rebase -x false HEAD~ 2>&1");
    assert_fails(
        b.restore_with(&RestoreOptions::default()),
        "another worktree",
    );
}

#[test]
fn a_failing_checkout_hook_does_not_stop_a_restore_beside() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.write("one", "one");
    hand_over(&a, &b);
    b.sh("mkdir -p .git/hooks; printf '#!/bin/sh\\nexit 1' > .git/hooks/post-checkout; chmod +x .git/hooks/*");
    let options = RestoreOptions {
        worktree: Some("../beside".into()),
        ..RestoreOptions::default()
    };
    b.restore_with(&options).unwrap();
    assert_eq!(b.read("../beside/one"), "one");
}

#[test]
fn a_checkout_that_git_would_not_take_for_this_one_is_refused() {
    let world = World::new();
    let a = world.clone("a");
    a.write("inner/.git", "gitdir: /nowhere\n");
    assert_fails(a.at("inner").open(), "worktree repair");
    a.sh("mkdir ../files; git config core.worktree ../../files");
    assert_fails(a.open(), "core.worktree");
}

#[test]
fn neither_warnings_nor_settings_of_git_hide_anything() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("git -c protocol.file.allow=always submodule add -q ../origin.git lib; git commit -qm lib
git -C lib config status.showUntrackedFiles no; git config core.fsyncObjectFiles true; echo x > lib/new; echo x > one");
    let work = a.snapshot("Half done").details.work;
    assert_eq!(names(work.skipped.iter().map(|file| &file.path)), ["lib"]);
    assert_eq!(work.files.len(), 1);
}
