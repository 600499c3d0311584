//! A rewind is exact, and safe.

use super::RewindOptions;
use crate::testing::{World, assert_fails, names};
use crate::work::RestoreOptions;

#[test]
fn a_wipe_is_rewound_to_the_byte_and_rewinds_are_undone_in_turn() {
    let world = World::new();
    let a = world.clone("a");
    let clean = a.seen();
    let first = a.keep();
    a.sh(
        "echo staged >> README.md; git add README.md; echo more >> README.md; rm sub/file.txt
        mkdir .claude; echo {} > .claude/settings.json; ln -s src link; echo x > run; chmod 700 run
        printf 'a\\r\\nb\\r\\n' > dos; echo later > later; git add -N later",
    );
    let wanted = a.seen();
    a.agent_runs("git reset -q --hard; git clean -qfd; echo junk > junk");
    a.nest().snapshots().checkpoint(None).unwrap();
    let wiped = a.seen();

    let dry_run = RewindOptions {
        dry_run: true,
        ..RewindOptions::default()
    };
    let planned = a.nest().checkpoints().rewind(None, &dry_run).unwrap();
    assert_eq!(
        (names(&planned.restored.deleted), a.seen() == wiped),
        (names(["junk", "sub/file.txt"]), true)
    );
    a.rewind(None);
    assert_eq!(a.seen(), wanted);
    assert!(a.sh("ls -l run").starts_with("-rwx------"));
    a.rewind(first);
    assert_eq!(a.seen(), clean);
    a.undo();
    assert_eq!(a.seen(), wanted);
    a.undo();
    assert_eq!(a.seen(), wiped);
}

#[test]
fn paths_go_back_to_their_own_last_difference_and_nothing_else_does() {
    let world = World::new();
    let a = world.clone("a");
    a.write("sub/notes", "good");
    a.agent_runs("echo bad > sub/notes; echo 1 > other");
    a.agent_runs("echo 2 > other");
    a.keep();
    a.at("sub").try_rewind(None, &["."]).unwrap();
    assert_eq!([a.read("sub/notes"), a.read("other")], ["good", "2\n"]);
    assert_fails(a.try_rewind(None, &["README.md"]), "no checkpoint differs");
}

#[test]
fn new_commits_stay_and_dropped_ones_come_back_even_when_pruned() {
    let world = World::new();
    let a = world.clone("a");
    a.write("draft", "1");
    let files = a.seen().files;
    let first = a.keep();
    a.sh("echo 2 > draft; echo new > new; git add -A; git commit -qm work; echo 3 > draft");
    let committed = a.seen();
    let head = a.sh("git rev-parse HEAD");
    let rewound = a.rewind(first);
    assert_ne!(rewound.head_then, rewound.restored.head);
    assert_eq!((a.seen().files, a.sh("git rev-parse HEAD")), (files, head));
    a.undo();

    a.agent_runs(
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    assert!(a.rewind(None).restored.moved_head);
    assert_eq!(a.seen(), committed);
    a.sh("git fsck --no-dangling");
}

#[test]
fn another_branch_stays_checked_out() {
    let world = World::new();
    let a = world.clone("a");
    a.write("draft", "1");
    a.agent_runs("git switch -qc other; echo 2 > draft; git add draft; git commit -qm draft");
    let rewound = a.rewind(None);
    assert_eq!(
        [
            rewound.branch_then.unwrap(),
            rewound.restored.branch.unwrap()
        ],
        ["main", "other"]
    );
    assert_eq!(
        [a.read("draft"), a.sh("git show other:draft")],
        ["1", "2\n"]
    );
}

#[test]
fn what_no_checkpoint_could_hold_is_named_and_never_deleted() {
    let world = World::new();
    let a = world.clone("a");
    a.nest();
    a.write(".nests/config.json", r#"{"limits": {"file_bytes": 1000}}"#);
    a.sh(
        "printf 'data/\\n*.log\\n' > .gitignore; echo '*.db' > sub/.gitignore; mkdir data
        echo 1 > data/set; echo 2 > sub/my.db; echo 3 > src/run.log; echo mine > draft",
    );
    a.agent_runs(
        "echo draft > .gitignore; rm sub/.gitignore src/run.log; git add data
        echo changed > draft; seq 1000 > large; echo A=1 > .env; echo junk > junk",
    );
    let before = a.seen();

    let rewound = a.rewind(None);
    let left_alone = rewound.restored.left_alone.iter().map(|file| &file.path);
    assert_eq!(
        names(left_alone),
        [".env", "data/set", "large", "sub/my.db"]
    );
    assert_eq!(names(&rewound.restored.deleted), ["junk"]);
    assert_eq!(
        names(&rewound.ignored),
        ["data", "src/run.log", "sub/my.db"]
    );
    assert_eq!(names(&rewound.ignored_gone), ["src/run.log"]);
    assert_eq!([a.read("draft"), a.read("data/set")], ["mine\n", "1\n"]);
    a.undo();
    assert_eq!(a.seen(), before);
}

#[test]
fn edits_since_the_last_checkpoint_outlive_an_undo_that_is_no_longer_possible() {
    let world = World::new();
    let a = world.clone("a");
    a.keep();
    a.write("mine", "typed by hand");
    a.rewind(None);
    a.sh("git commit -q --allow-empty -m later");
    assert_fails(a.nest().restorer().undo(true), "HEAD has moved");
    a.try_rewind(None, &["mine"]).unwrap();
    assert_eq!(a.read("mine"), "typed by hand");
}

#[test]
fn each_session_is_told_once_which_files_went_back() {
    let world = World::new();
    let mut a = world.clone("a");
    a.agent_runs("echo 1 > '<b>'");
    a.rewind(None);
    a.undo();
    assert_eq!(a.nest().restorer().news_for_session(), None);
    a.rewind(Some(
        a.nest().checkpoints().list(9, &a.paths(&[])).unwrap()[1].id,
    ));
    for session in ["one", "two"] {
        a.caller.session = Some(session.into());
        let news = a.nest().restorer().news_for_session().unwrap();
        assert!(
            news.contains(r#"1 file went back"#) && news.contains(r#""\x3cb>""#),
            "{news}"
        );
        assert_eq!(a.nest().restorer().news_for_session(), None);
    }
}

#[test]
fn a_snapshot_is_restored_exactly_or_by_path() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    a.sh("git switch -qc work; echo 21 >> src/main.txt; git commit -qam 21; echo theirs > README.md; echo 1 > new");
    a.snapshot("Half done");
    a.send_to(&b);
    b.sh("echo ours > README.md; echo mine > mine; (echo 0; seq 1 20) > src/main.txt");
    let own = b.seen();

    let by_path = RestoreOptions {
        paths: b.paths(&["src", "new"]),
        ..RestoreOptions::default()
    };
    let restored = b.restore_with(&by_path).unwrap();
    assert_eq!(
        (names(&restored.written), restored.moved_head),
        (names(["new", "src/main.txt"]), false)
    );
    assert_eq!(b.read("src/main.txt"), b.sh("seq 0 21"));
    b.undo();
    assert_fails(b.restore_with(&RestoreOptions::default()), "README.md");
    b.restore_with(&RestoreOptions {
        exact: true,
        ..RestoreOptions::default()
    })
    .unwrap();
    assert_eq!(b.seen(), a.seen());
    b.undo();
    assert_eq!(b.seen(), own);
}

#[test]
fn a_rewind_to_another_machines_snapshot_holds_back_what_would_run() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    a.write(".envrc", "echo hello");
    a.write("new", "1");
    let id = a.snapshot("Half done").details.summary.id;
    a.sync_to(&b);
    assert_eq!(names(&b.rewind(Some(id)).restored.held_back), [".envrc"]);
    assert!(b.has("new") && !b.has(".envrc"));
}

#[test]
fn the_log_of_a_path_has_the_handoffs_that_changed_it_in_files_or_in_commits() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    for (message, script) in [
        ("first", "echo 1 >> README.md; git commit -qam one"),
        ("second", "echo 2 >> sub/file.txt"),
        ("third", "echo 3 >> README.md; git commit -qam three"),
        ("fourth", "echo 4 > other"),
    ] {
        a.sh(script);
        a.snapshot(message);
    }
    a.sync_to(&b);
    for (path, expected) in [
        ("README.md", &["third", "first"][..]),
        ("sub", &["second"]),
        ("src", &[]),
    ] {
        let log = b.nest().history().log_of(&b.paths(&[path]), 9).unwrap();
        assert_eq!(names(log.iter().map(|item| &item.message)), expected);
    }
}

#[test]
fn an_edit_during_a_restore_is_set_aside() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("echo '*.dat filter=slow' > .gitattributes; echo 1 > table.dat; git add -A; git commit -qm table");
    a.agent_runs("rm table.dat; echo junk > README.md");
    a.sh("git config filter.slow.smudge 'echo typed >> README.md; cat'");
    a.rewind(None);
    assert!(
        a.warnings()
            .contains("README.md changed during the restore")
    );
    assert_eq!(a.sh("cat .nests/undone/*/README.md"), "junk\ntyped\n");
}

#[test]
fn a_forced_undo_keeps_what_was_staged_and_works_in_a_moved_folder() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("echo 1 > README.md; git add README.md");
    a.agent_runs("git reset -q --hard");
    a.rewind(None);
    a.sh("echo staged > README.md; git add README.md; echo typed > README.md; mv ../a ../moved");
    let moved = world.machine("moved");
    assert_fails(moved.nest().restorer().undo(false), "README.md");
    moved.nest().restorer().undo(true).unwrap();
    assert_eq!(
        moved.sh("cat README.md .nests/undone/*/README.md*"),
        "# Demo\ntyped\nstaged\n"
    );
}

#[test]
fn a_file_that_was_excluded_by_other_means_stays() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("mkdir -p .git/info; echo local > .git/info/exclude; echo mine > local");
    a.agent_runs(": > .git/info/exclude; echo built > .gitignore; echo 1 > built");
    let rewound = a.rewind(None);
    assert_eq!(names(&rewound.restored.deleted), [".gitignore"]);
    assert_eq!(names(&rewound.ignored), ["built", "local"]);
}

#[test]
fn a_resolution_comes_back_in_the_middle_of_a_merge() {
    let world = World::new();
    let a = world.clone("a");
    a.sh(
        "git switch -qc other; echo theirs > README.md; git commit -qam theirs; git switch -q main
        echo ours > README.md; git commit -qam ours; git merge -q other || echo both > README.md",
    );
    a.agent_runs("git checkout -q --theirs README.md");
    assert_fails(a.try_rewind(None, &[]), "git merge --abort");
    a.try_rewind(None, &["README.md"]).unwrap();
    assert_eq!(
        a.sh("cat README.md; git status --short"),
        "both\nUU README.md\n"
    );
}

#[test]
fn a_command_in_another_worktree_and_a_soft_reset_are_rewound() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("git worktree add -qb other '../the other'; echo 1 > '../the other/draft'");
    a.agent_runs("cd '../the other' && git clean -qfd");
    let other = a.at("../the other");
    other.rewind(None);
    other.sh("git add draft; git commit -qm draft");
    other.agent_runs("git reset -q --soft HEAD~");
    assert!(other.rewind(None).restored.moved_head);
}
