//! Restore and undo in a checkout that has a life of its own.

use super::hand_over;
use crate::testing::{Machine, World, assert_fails, names};
use crate::work::RestoreOptions;

/// A sender that ran `script`, and a fresh clone that has its snapshot.
fn sent(world: &World, script: &str) -> (Machine, Machine) {
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    a.sh(script);
    a.snapshot("Half done");
    a.send_to(&b);
    (a, b)
}

/// A script that replaces one line of src/main.txt, which holds the numbers 1 to 20.
fn edit(line: u32, text: &str) -> String {
    format!("sed '{line}s/.*/{text}/' src/main.txt > ../edited; cat ../edited > src/main.txt")
}

/// A script that commits `folder`/planted, which `git add` would refuse.
fn commit_into(folder: &str) -> String {
    format!(
        r"inner=$(printf '100644 blob %s\tplanted\n' $(git rev-parse HEAD:README.md) | git mktree)
        tree=$({{ git ls-tree HEAD; printf '040000 tree %s\t{folder}\n' $inner; }} | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m odd $tree)"
    )
}

fn beside() -> RestoreOptions {
    RestoreOptions {
        worktree: Some("../beside".into()),
        ..RestoreOptions::default()
    }
}

#[track_caller]
fn refuses(machine: &Machine, options: &RestoreOptions, expected: &str) {
    let before = machine.seen();
    assert_fails(machine.restore_with(options), expected);
    assert_eq!(machine.seen(), before);
}

#[test]
fn the_default_options_hold_back_what_a_tool_would_run() {
    let world = World::new();
    let (_, b) = sent(&world, "echo run > .envrc; echo plain > plain");
    let restored = b.restore();
    assert_eq!(names(restored.held_back), [".envrc"]);
    assert_eq!(names(restored.written), ["plain"]);
    assert!(!b.root.join(".envrc").exists());
}

#[test]
fn a_missing_base_is_fetched_or_named() {
    let world = World::new();
    let (a, b) = sent(
        &world,
        "echo pushed >> README.md; git commit -qam pushed; git push -q; echo new > new",
    );
    b.sh("mv ../origin.git ../away.git");
    refuses(
        &b,
        &RestoreOptions::default(),
        a.sh("git rev-parse HEAD").trim(),
    );
    b.sh("mv ../away.git ../origin.git");
    b.restore();
    assert_eq!(b.seen(), a.seen());
}

#[test]
fn local_commits_edits_and_staging_are_merged_and_undo_brings_them_back() {
    let world = World::new();
    let (_, b) = sent(&world, &edit(1, "sent"));
    b.sh(&format!(
        "{}; git commit -qam local; {}; chmod 600 src/main.txt
        echo staged >> README.md; git add README.md; echo '*.log' > .gitignore; echo kept > run.log",
        edit(10, "committed"),
        edit(20, "edited")
    ));
    let before = b.seen();
    let head = b.sh("git rev-parse HEAD");
    assert_eq!(names(b.restore().merged), ["src/main.txt"]);
    assert_eq!(
        b.sh("grep '[a-z]' src/main.txt; cat run.log"),
        "sent\ncommitted\nedited\nkept\n"
    );
    assert_eq!(
        b.sh("git status --porcelain"),
        "M  README.md\n M src/main.txt\n?? .gitignore\n"
    );
    assert_eq!(b.sh("git rev-parse HEAD"), head);
    assert!(b.sh("ls -l src/main.txt").starts_with("-rw-------"));
    b.undo();
    assert_eq!(b.seen(), before);
}

#[test]
fn the_round_trip_needs_no_cleaning_up() {
    for in_between in [":", "git add -A", "git add -A; git commit -qm both"] {
        let world = World::new();
        let (a, b) = sent(
            &world,
            &format!("{}; echo draft > draft; echo a > notes", edit(1, "first")),
        );
        b.restore();
        b.sh(&format!(
            "{}; rm draft; echo b >> notes; {in_between}",
            edit(1, "second")
        ));
        hand_over(&b, &a);
        assert_eq!(a.seen(), b.seen(), "{in_between}");
    }
}

#[test]
fn the_round_trip_keeps_what_the_first_agent_did_meanwhile() {
    let world = World::new();
    let (a, b) = sent(&world, &edit(1, "first"));
    b.restore();
    b.sh(&edit(1, "second"));
    a.sh(&edit(20, "meanwhile"));
    hand_over(&b, &a);
    assert_eq!(a.sh("grep '[a-z]' src/main.txt"), "second\nmeanwhile\n");
}

#[test]
fn no_local_commit_is_ever_dropped() {
    let world = World::new();
    let (a, b) = sent(&world, "echo a > a; git add a; git commit -qm a");
    b.sh("git switch -q --detach; echo b > b; git add b; git commit -qm b");
    refuses(&b, &RestoreOptions::default(), "on no branch");
    b.sh("git switch -qC main");
    refuses(&b, &RestoreOptions::default(), "diverged");
    b.restore_with(&beside()).unwrap();
    assert_eq!(
        b.sh("git -C ../beside rev-parse HEAD"),
        a.sh("git rev-parse HEAD")
    );
    assert_eq!(b.sh("git log -1 --format=%s main"), "b\n");
}

#[test]
fn an_ignored_file_in_the_way_is_a_conflict() {
    let world = World::new();
    let (_, b) = sent(&world, "echo sent > out; echo sent > cache");
    b.sh("printf 'out\ncache\n' > .git/info/exclude; echo mine > out; mkdir cache; echo mine > cache/x");
    refuses(&b, &RestoreOptions::default(), "cache, out");
}

#[test]
fn a_held_lock_or_a_failing_filter_leaves_the_checkout_as_it_was() {
    let world = World::new();
    let (_, b) = sent(
        &world,
        "echo '*.x filter=broken' > .gitattributes; echo x > a.x; git rm -q README.md; git add -A; git commit -qm x",
    );
    b.sh("touch .git/index.lock");
    refuses(&b, &RestoreOptions::default(), "index.lock");
    b.sh("rm .git/index.lock; git config filter.broken.clean cat; git config filter.broken.smudge false
        git config filter.broken.required true");
    refuses(&b, &RestoreOptions::default(), "put back as it was");
}

#[test]
fn of_two_names_that_differ_only_in_case_one_arrives_where_the_disk_ignores_it() {
    let world = World::new();
    let (_, b) = sent(&world, "echo upper > A; echo lower > a; git add a");
    // This is how Nests knows such a disk.
    b.sh("ln -s .git .GIT; echo .GIT > .git/info/exclude");
    let restored = b.restore();
    assert_eq!(
        restored.skipped[0].reason,
        "this disk cannot tell it from A"
    );
    assert_eq!(b.sh("git status --porcelain"), "?? A\n");
}

#[test]
fn paths_that_enter_git_or_nests_are_refused() {
    for folder in [".git", ".GiT", ".nests", ".NESTS"] {
        let world = World::new();
        let (_, b) = sent(&world, &commit_into(folder));
        refuses(
            &b,
            &RestoreOptions {
                allow_config: true,
                ..RestoreOptions::default()
            },
            "unsafe path",
        );
        refuses(&b, &beside(), "unsafe path");
        assert!(!b.root.join(folder).join("planted").exists() && !world.path("beside").exists());
    }
}

#[test]
fn nothing_is_written_through_a_symlink() {
    let world = World::new();
    let (_, b) = sent(&world, "mkdir out; echo sent > out/file");
    b.sh("mkdir ../elsewhere; ln -s ../elsewhere out");
    refuses(&b, &RestoreOptions::default(), "in: out");
    assert_eq!(b.sh("ls ../elsewhere"), "");
}

#[test]
fn the_receivers_limits_hold_for_what_arrives() {
    let world = World::new();
    let (a, b) = (world.clone("a"), world.clone("b"));
    a.write("large", vec![0; 3000]);
    a.sh("echo one > one; echo two > two");
    a.snapshot("Half done");
    a.send_to(&b);
    b.write(".nests/.gitignore", "*\n");
    b.write(
        ".nests/config.json",
        r#"{"limits": {"file_bytes": 2000, "work_files": 1}}"#,
    );
    crate::testing::assert_fails(
        b.restore_with(&RestoreOptions::default()),
        "pass this checkout's limits",
    );
    b.write(".nests/config.json", r#"{"limits": {"file_bytes": 2000}}"#);
    let restored = b.restore();
    assert_eq!(crate::testing::names(&restored.written), ["one", "two"]);
    assert!(
        restored.skipped[0].reason.contains("limit"),
        "{}",
        restored.skipped[0].reason
    );
}

#[test]
fn a_committed_path_that_the_disk_cannot_hold_is_named_and_the_rest_arrives() {
    let world = World::new();
    let (a, b) = (world.clone("a"), world.clone("b"));
    // By this link, the disk seems to fold case.
    b.sh("ln -s .git .GIT || true; mkdir -p .git/info; echo .GIT > .git/info/exclude");
    a.sh(
        "git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:README.md),readme.md
        git commit -qm twin; git checkout -q .; echo new > new",
    );
    a.snapshot("Half done");
    a.send_to(&b);
    let restored = b.restore();
    assert_eq!(crate::testing::names(&restored.written), ["new"]);
    assert_eq!(
        restored.skipped[0].reason,
        "this disk cannot tell it from README.md"
    );
}
