//! Each kind of change, and what is left out.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::random::work;
use super::{capture, carried, patch, reproduces, skipped};
use crate::testing::{World, is_stored};

#[test]
fn every_kind_of_change_travels_at_once() {
    let world = World::new();
    let a = world.clone("a");
    a.sh(r#"git switch -qc feature; echo one > one; git add one; git commit -qm one
        git mv README.md READ.md
        echo staged >> src/main.txt; git add src; echo unstaged >> src/main.txt
        rm sub/file.txt; mkdir sub/file.txt; echo inner > sub/file.txt/inner
        chmod +x one; ln -s /nowhere link; : > empty; printf '\0\1\377' > binary
        echo soon > intended; ln -s soon intended-link; git add -N intended intended-link; chmod +x intended
        echo a > 'with space'; echo b > 日本.txt; echo c > 'new
line'"#);
    reproduces(&a, &world.clone("b"));
}

#[test]
fn ignored_files_and_the_targets_of_symlinks_stay_out() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("echo '*.log' > .gitignore; echo ignored-text > run.log; echo outside-text > ../private; ln -s ../private link");
    assert_eq!(carried(&capture(&a)), [".gitignore", "link"]);
    for text in ["ignored-text", "outside-text"] {
        assert!(!is_stored(text, &a.root.join(".git")));
    }
}

#[test]
fn a_commit_that_git_replaces_here_travels_as_itself() {
    let world = World::new();
    let a = world.clone("a");
    let b = world.clone("b");
    a.sh("git commit -q --allow-empty -m original
        git replace HEAD $(git commit-tree -p HEAD~ -m replacement HEAD^{tree})");
    reproduces(&a, &b);
}

#[test]
fn more_unpushed_commits_than_a_short_walk_sees_all_travel() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("for n in $(seq 70); do git commit -q --allow-empty -m $n; done");
    assert_eq!(capture(&a).commits, 70);
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_of_the_last_scan_is_seen() {
    let world = World::new();
    let a = world.clone("a");
    // Enough bytes for their hashes to be cached.
    a.write("large.txt", "line\n".repeat(1 << 20));
    let mut trees = BTreeSet::new();
    for round in 0..4 {
        a.sh(&format!(
            "for file in README.md large.txt; do
                touch -r $file ../time; printf {round} | dd of=$file conv=notrunc 2>/dev/null; touch -r ../time $file
            done; touch -r README.md .git/index"
        ));
        let work = a.snapshot("Again").details.work;
        assert_eq!(
            work.tree.to_string(),
            a.sh("git add -A; git write-tree; git rm -q --cached large.txt")
                .trim()
        );
        trees.insert(work.tree);
    }
    assert_eq!(trees.len(), 4);
}

#[test]
fn what_is_over_a_limit_is_skipped_and_named() {
    let world = World::new();
    let a = world.clone("a");
    a.nest();
    a.write(
        ".nests/config.json",
        r#"{"limits": {"file_bytes": 1000, "work_files": 3}}"#,
    );
    a.sh("seq 1000 > large; mkdir many; for n in 1 2 3 4; do echo $n > many/$n; done; echo kept > kept");
    let work = capture(&a);
    assert_eq!(carried(&work), ["kept"]);
    assert_eq!(skipped(&work), ["large", "many"]);
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_named() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("git update-index --assume-unchanged README.md; echo local >> README.md");
    assert_eq!(skipped(&capture(&a)), ["README.md"]);
}

#[test]
fn a_file_of_over_a_million_lines_is_diffed_as_a_binary_patch() {
    let world = World::new();
    let a = world.clone("a");
    a.write("lines.txt", "\n".repeat(1_000_001));
    a.snapshot("Long");
    a.write("../patch", patch(&a));
    assert!(a.read("../patch").contains("GIT binary patch"));
    let lines = world.clone("b").sh("git apply ../patch; wc -l < lines.txt");
    assert_eq!(lines.trim(), "1000001");
}

#[test]
fn a_merge_or_rebase_in_progress_brings_its_conflict_markers() {
    for operation in ["merge", "rebase"] {
        let world = World::new();
        let [a, b] = ["a", "b"].map(|name| world.clone(name));
        a.sh(&format!(
            "git switch -qc other; echo theirs > README.md; git commit -qam theirs
            git switch -q main; echo ours > README.md; git commit -qam ours; git {operation} other || true"
        ));
        let work = capture(&a);
        assert!(skipped(&work).contains(&"README.md".into()));
        let in_progress = format!("{operation} is in progress");
        assert!(
            work.skipped
                .iter()
                .any(|file| file.reason.contains(&in_progress))
        );
        let context = a.nest().context(None).unwrap();
        assert!(context.render(Default::default(), None).contains(operation));
        a.send_to(&b);
        b.restore();
        assert!(b.read("README.md").contains("<<<<<<<"));
        assert_eq!(b.read("README.md"), a.read("README.md"));
    }
}

/// A checkout where two git processes share the scan. Long names make the index large with few files.
fn large_world() -> World {
    let world = World::new();
    let seed = world.machine("seed");
    let folder = ["a", "b", "c"].map(|letter| letter.repeat(250)).join("/");
    (0..350).for_each(|number| seed.write(format!("{folder}/{number}"), ""));
    seed.sh("git add -A; git commit -qm padding; git push -q ../origin.git main");
    assert!(seed.root.join(".git/index").metadata().unwrap().len() > 256 << 10);
    world
}

#[test]
fn any_work_state_of_a_large_checkout_travels_exactly() {
    let world = large_world();
    for seed in 0..crate::fuzz_rounds(4) {
        println!("seed {seed}");
        let a = world.clone(&format!("a{seed}"));
        work(&a, &mut Rng::with_seed(seed), 40);
        reproduces(&a, &world.clone(&format!("b{seed}")));
    }
}

#[test]
fn ignored_files_nested_repositories_and_dirty_submodules_are_seen_as_in_a_small_checkout() {
    let world = large_world();
    let a = world.clone("a");
    a.sh("git -c protocol.file.allow=always submodule add -q ../origin.git inner; git commit -qm inner
        echo new > inner/untracked; git clone -q ../origin.git nested
        echo '*.log' > .gitignore; echo ignored > run.log; git rm -q --cached README.md");
    let work = capture(&a);
    assert_eq!(carried(&work), [".gitignore", "README.md"]);
    assert_eq!(skipped(&work), ["inner", "nested"]);
}
