//! The scan beside `git status` and `git write-tree`, on random checkouts.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::random::change_something;
use crate::git::Checkout;
use crate::testing::{Machine, World};
use crate::work::Scan;

/// `$F` is a file that may be tracked, and `$D` a folder.
const STEPS: [&str; 20] = [
    "tr 1-8a-y 2-9b-z < $F > ../edited; cat ../edited > $F",
    "touch -r $F ../time; tr 1-8a-y 2-9b-z < $F > ../edited; cat ../edited > $F; touch -r ../time $F",
    "echo one > $F; git add $F; echo two > $F",
    "echo one > $F; touch -t 203701010000 $F; git add $F; echo two > $F; touch -t 203701010000 $F",
    "cp $F ../copy; mv ../copy $F",
    "chmod +x $F",
    ": > $F; git add $F",
    "git status",
    "git commit -am step; git gc -q",
    "git reset -q --soft HEAD~",
    "mkdir -p $D/out; echo a > $D/out/a.log; echo b > $D/keep.log; echo c > $D/c.txt",
    "printf '*.log\\n!keep.log\\n' > $D/.gitignore",
    "printf '\\357\\273\\277out/\\r\\n/sub\\n!sub/c.txt\\n**/er\\n' > .gitignore",
    "rm -f $D/.gitignore .gitignore; mkdir -p .git/info; echo 'c.*' > .git/info/exclude",
    "echo '*.txt text' > .gitattributes; printf 'a\\r\\n' > $F",
    "mkdir -p $D; cd $D; git init -q --template=; echo n > n; git add n; git commit -qm n",
    "rm -rf $D/.git",
    "rm -rf $D; ln -s src $D",
    "rm -rf $F; mkdir $F; echo in > $F/in",
    "git config core.fileMode false",
];

/// Git's answer from an index without stamps, since git itself can miss an edit within one second.
const AFRESH: &str = r#"export GIT_INDEX_FILE="$PWD/../afresh"; rm -f "$GIT_INDEX_FILE"
GIT_INDEX_FILE=.git/index git ls-files -z --stage | git update-index -z --index-info"#;

fn check(machine: &Machine) {
    // An intent to add would be lost in the copy, and is left to git anyway.
    machine.sh("git diff -z --name-only --diff-filter=A | xargs -0 sh -c 'git --literal-pathspecs rm -qf --cached -- \"$@\" || true' sh");
    let mut scan = Scan::new(&Checkout::find(&machine.root).unwrap()).unwrap();
    let listed = machine.sh(&format!(
        "{AFRESH}; git status --porcelain -z -uall --no-renames --ignore-submodules=none"
    ));
    let listed: BTreeSet<_> = listed
        .split_terminator('\0')
        .map(|line| line[3..].trim_end_matches('/').to_owned())
        .collect();
    let differing = scan.changes.iter().filter(|(path, change)| {
        change.disk != change.base
            || change.staged != change.base
            || scan.hidden.contains_key(*path)
    });
    let found: BTreeSet<_> = differing
        .map(|(path, _)| String::from_utf8_lossy(path.as_bytes()).into_owned())
        .collect();
    assert_eq!(found, listed);

    let tree = machine.sh(&format!("{AFRESH}; git add -A; git write-tree"));
    let changes = scan.changes.clone();
    let state = scan
        .state_of(scan.head, &changes, Default::default())
        .unwrap();
    assert_eq!(state.digest.to_string(), tree.trim());
}

#[test]
fn a_scan_finds_what_git_status_lists_and_the_tree_that_git_writes() {
    for seed in 0..crate::fuzz_rounds(6) {
        let mut rng = Rng::with_seed(seed);
        let world = World::new();
        let machine = world.clone("a");
        for _ in 0..20 {
            let file = rng
                .choice(["README.md", "src/main.txt", "sub/file.txt"])
                .unwrap();
            let folder = rng.choice(["sub", "deep", "deep/er", "vendor"]).unwrap();
            if rng.u8(..3) == 0 {
                println!("seed {seed}: a random change");
                change_something(&machine, &mut rng);
            } else {
                let step = rng.choice(STEPS).unwrap();
                println!("seed {seed}: F={file} D={folder}; {step}");
                machine.sh(&format!(
                    "F={file} D={folder} sh -ec \"$(cat <<'END'\n{step}\nEND\n)\" || true"
                ));
            }
            check(&machine);
        }
    }
}

#[test]
fn a_large_checkout_and_every_declared_format_give_the_same() {
    let world = World::new();
    let machine = world.clone("a");
    machine.sh("for d in $(seq 30); do mkdir d$d; (cd d$d; touch $(seq 70)); done; git add -A; git commit -qm many");
    let formats = [
        "echo '*.o' > ../ignored; git config core.excludesFile ../ignored",
        "git update-index --index-version 4",
        ": > .git/refs/remotes/origin/main; printf 'new\\r' > d3/.gitignore",
        "rm d3/.gitignore; echo 'd4**/w' > .gitignore; mkdir d4/x; touch d4/x/w",
        "git update-index --split-index",
        "git config core.ignoreCase true",
    ];
    for (n, format) in (1..).zip(formats) {
        machine.sh(&format!("{format}; echo x > d{n}/1; git add d{n}; echo y > d{n}/2; rm d{n}/3; touch d{n}/new d{n}/new.o"));
        check(&machine);
    }
}

#[test]
fn the_users_monitor_is_asked() {
    let world = World::new();
    let machine = world.clone("a");
    machine.sh(
        r#"printf '#!/bin/sh\ntouch ../asked\nexit 1\n' > ../monitor; chmod +x ../monitor
        git config core.fsmonitor "$PWD/../monitor"; git status; git status; rm ../asked"#,
    );
    Scan::new(&Checkout::find(&machine.root).unwrap()).unwrap();
    assert!(world.path("asked").exists());
}

#[test]
fn a_checkpoint_is_spared_only_while_no_stamp_has_changed() {
    let world = World::new();
    let machine = world.clone("a");
    let keep = || {
        machine
            .nest()
            .checkpoints()
            .keep(crate::checkpoints::Cause::Command, "make")
            .unwrap()
            .is_some()
    };
    let looked = machine.root.join(".git/nests/worktrees/.main/looked");
    machine.sh("echo one > new; touch -r new ../time");
    assert!(keep());
    machine.sh("sleep 2.1");
    assert!(!keep() && looked.exists() && !keep());
    machine.sh("git add new");
    assert!(keep());
    machine.sh("echo two > new; touch -r ../time new; sleep 2.1");
    assert!(keep());
    machine.sh("echo 'new filter=upper' > .git/info/attributes; git config filter.upper.clean 'tr a-z A-Z'");
    assert!(keep());
}

#[test]
fn a_broken_tracking_ref_or_submodule_stops_no_snapshot() {
    let world = World::new();
    let machine = world.clone("a");
    machine.sh("git -c protocol.file.allow=always submodule add -q ../origin.git lib; git commit -qm lib; git push -q
        mkdir .git/refs/remotes/upstream; : > .git/refs/remotes/upstream/HEAD; mv .git/modules .git/gone");
    let work = machine.snapshot("Half done").details.work;
    assert_eq!(work.skipped[0].path.to_string(), "lib");
}
