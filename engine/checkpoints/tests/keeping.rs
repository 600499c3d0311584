//! What is kept, when, and at what cost.

use std::time::Duration;

use crate::journal::LocalStore;
use crate::testing::{Machine, World, files_in, is_stored, names};
use crate::upkeep::Purge;
use crate::work::RestoreOptions;

fn private_size(machine: &Machine) -> u64 {
    let store = LocalStore::Private.open(&machine.nest());
    store.unwrap().heads().size()
}

#[test]
fn a_checkpoint_is_kept_before_each_command_that_may_write_if_there_is_something_new() {
    let world = World::new();
    let a = world.clone("a");
    a.agent_runs("echo 1 > one");
    a.agent_runs("cat one");
    a.agent_runs("echo 2 > sub/two");
    a.agent_runs("touch one");
    let stored = files_in(&a.root.join(".git/nests/private"));
    a.agent_runs("rm one");
    assert_eq!(files_in(&a.root.join(".git/nests/private")), stored);
    let prompt = crate::task::TaskEntry::Prompt("Tidy up".into());
    a.nest().conversation().record(vec![prompt], None).unwrap();
    a.nest().snapshots().checkpoint(Some("Done")).unwrap();

    assert_eq!(
        a.labels(&[]),
        ["Tidy up", "touch one", "echo 2 > sub/two", "echo 1 > one"]
    );
    assert_eq!(a.labels(&["one"]), ["Tidy up", "echo 2 > sub/two"]);
    assert_eq!(a.labels(&["sub"]), ["touch one"]);
    a.sh("git add -A; git commit -qm two");
    a.keep().unwrap();
    assert_eq!(a.labels(&["sub"]), ["touch one"]);
}

#[test]
fn kept_checkpoints_stay_on_the_machine_and_hold_no_secret() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    let token = format!("ghp_{}", "x7Kq2Lm9Vb4Nc8Zr5Tw1Ys6Ud3Hj0Fg2Pa9E");
    a.write("draft", "only-here");
    a.write(".env", format!("TOKEN={token}\n"));
    a.agent_runs(&format!("rm draft .env # {token}"));
    a.snapshot("Nothing left");
    a.sync_to(&b);
    assert!(is_stored("only-here", &a.root.join(".git/nests/private")));
    assert!(
        !is_stored("only-here", &a.root.join(".git/nests/store"))
            && !is_stored("only-here", &b.root)
    );
    assert!(!is_stored(&token, &a.root));
    let rewound = a.rewind(None);
    assert_eq!(
        names(rewound.restored.skipped.iter().map(|file| &file.path)),
        [".env"]
    );
}

#[test]
fn an_edit_costs_little_however_much_else_is_uncommitted() {
    let world = World::new();
    let a = world.clone("a");
    let mut rng = fastrand::Rng::with_seed(1);
    let mut line = || format!("{} {}\n", rng.u64(..), rng.u64(..));
    let mut large: Vec<_> = (0..5000).map(|_| line()).collect();
    a.write("large", large.concat());
    for n in 0..300 {
        a.write(format!("many/{n}"), line());
    }
    a.keep();
    let before = private_size(&a);
    for n in 0..5 {
        large[n * 900] = line();
        a.write("large", large.concat());
        a.keep().unwrap();
    }
    assert!(private_size(&a) - before < 5 * (20 << 10));
}

#[test]
fn a_replaced_checkpoint_is_still_shown_and_restored_by_its_id_after_gc() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("git worktree add -q --detach ../job");
    let job = a.at("../job");
    job.write("first", "the first task\n");
    job.nest().snapshots().checkpoint(None).unwrap();
    let id = job.nest().history().log(1).unwrap()[0].id.short();
    a.sh("git worktree remove --force ../job; git worktree add -q --detach ../job");
    job.write("second", "another\n");
    job.nest().snapshots().checkpoint(None).unwrap();
    a.sh("git worktree remove --force ../job");
    let nest = a.nest();
    nest.upkeep().gc(Duration::ZERO).unwrap();

    let files = nest.history().show(Some(&id)).unwrap().work.files;
    assert_eq!(names(files.iter().map(|file| &file.path)), ["first"]);
    let patch = nest.history().diff(Some(&id), None).unwrap()[0]
        .patch()
        .unwrap();
    assert!(patch.ends_with(b"+the first task\n"));
    let source = nest.history().source(Some(&id)).unwrap();
    nest.restorer()
        .restore(source, &RestoreOptions::default())
        .unwrap();
    assert_eq!(a.read("first"), "the first task\n");
}

#[test]
fn a_copy_of_a_clone_at_the_same_path_does_not_replace_its_checkpoint() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    a.nest();
    a.sh("cp -a . ../image");
    for name in ["one", "two"] {
        a.write(name, name);
        a.nest().snapshots().checkpoint(Some(name)).unwrap();
        a.sync_to(&b);
        b.sh("rm -rf ../a; cp -a ../image ../a");
    }
    let log = b.nest().history().log(9).unwrap();
    assert_eq!(names(log.iter().map(|item| &item.message)), ["two", "one"]);
}

#[test]
fn a_purge_takes_only_the_file_and_the_label_that_hold_the_text() {
    let world = World::new();
    let a = world.clone("a");
    let lines: String = (0..20_000).map(|n| format!("line {n}\n")).collect();
    a.write("door", lines.replace("line 9000\n", "heron-quartz-5521\n"));
    a.write("notes", "an hour of work");
    a.agent_runs("rm door notes # heron-quartz-5521");
    let nest = a.nest();
    let id = nest.checkpoints().list(1, &a.paths(&[])).unwrap()[0].id;
    nest.upkeep()
        .purge(&Purge::Text(b"heron-quartz-5521"))
        .unwrap();

    assert!(!is_stored("heron-quartz", &a.root));
    assert!(nest.upkeep().fsck(false).unwrap().problems.is_empty());
    assert_eq!(a.labels(&[]), ["[purged]"]);
    assert_eq!(names(&a.rewind(Some(id)).restored.written), ["notes"]);
    a.write("door", &lines);
    a.agent_runs("rm door");
    a.rewind(None);
    assert_eq!(a.read("door"), lines);
}

#[test]
fn a_file_that_is_too_large_is_not_read_and_is_left_alone() {
    let world = World::new();
    let a = world.clone("a");
    let first = a.keep();
    // Reading all of it would take an hour.
    let huge = std::fs::File::create(a.root.join("huge")).unwrap();
    huge.set_len(1 << 40).unwrap();
    a.write("small", "1");
    let work = a.snapshot("Half done").details.work;
    assert_eq!(names(work.skipped.iter().map(|file| &file.path)), ["huge"]);
    assert_eq!(names(&a.rewind(first).restored.deleted), ["small"]);
    assert!(a.has("huge"));
}
