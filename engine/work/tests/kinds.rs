//! One handoff in each kind of repository.

use super::{capture, carried, hand_over, reproduces, skipped};
use crate::history::SnapshotOptions;
use crate::testing::{Machine, World, assert_fails, is_stored};
use crate::work::RestoreOptions;

/// A commit on a new branch, staged and unstaged edits of one file, a deletion and a new file.
const WORK: &str = "git switch -qc feature; echo one > src/one; git add src; git commit -qm one
    echo staged >> src/main.txt; git add src; echo unstaged >> src/main.txt; rm README.md; echo new > src/new";

/// Two machines that `setup` prepared.
fn pair(world: &World, setup: &str) -> [Machine; 2] {
    let machines = ["a", "b"].map(|name| world.machine(name));
    for machine in &machines {
        machine.sh(setup);
    }
    machines
}

fn work_travels(world: &World, setup: &str) {
    let [a, b] = pair(world, setup);
    a.sh(WORK);
    reproduces(&a, &b);
}

fn push(world: &World, script: &str) {
    world.machine("seed").sh(&format!(
        "{script}; git add -A; git commit -qm more; git push -q ../origin.git main"
    ));
}

#[test]
fn no_commits_yet() {
    let world = World::new();
    let [a, b] = pair(&world, "git init -q");
    a.sh("echo staged > one; git add one; echo more >> one; echo two > two");
    reproduces(&a, &b);
}

#[test]
fn no_remote_carries_commits_only_when_asked() {
    let world = World::new();
    let [a, b] = pair(
        &world,
        "git clone -q ../origin.git .; git remote remove origin",
    );
    a.sh("echo edit >> README.md");
    reproduces(&a, &b);

    a.sh("git commit -qam edit");
    capture(&a);
    a.send_to(&b);
    assert_fails(
        b.restore_with(&RestoreOptions::default()),
        a.sh("git rev-parse HEAD").trim(),
    );
    let options = SnapshotOptions {
        with_commits: true,
        ..SnapshotOptions::default()
    };
    a.nest()
        .snapshots()
        .hand_off("With commits", &options)
        .unwrap();
    a.sh("git commit -q --allow-empty -m later");
    reproduces(&a, &b);
}

#[test]
fn shallow() {
    let world = World::new();
    push(&world, "echo more >> README.md");
    work_travels(
        &world,
        "git clone -q --depth 1 file://$PWD/../origin.git .; test -f .git/shallow",
    );
}

#[test]
fn partial() {
    let world = World::new();
    push(
        &world,
        "git -C ../origin.git config uploadpack.allowFilter true; echo more >> README.md",
    );
    work_travels(
        &world,
        "git clone -q --filter=blob:none file://$PWD/../origin.git .",
    );
}

#[test]
fn sparse() {
    work_travels(
        &World::new(),
        "git clone -q ../origin.git .; git sparse-checkout set --sparse-index src",
    );
}

#[test]
fn a_sparse_checkout_stays_sparse_when_commits_reach_outside_it() {
    let world = World::new();
    let a = world.clone("a");
    let b = world.clone("b");
    a.sh("echo more >> sub/file.txt; git commit -qam more; echo edit >> src/main.txt");
    b.sh("git sparse-checkout set src");
    hand_over(&a, &b);
    assert_eq!(
        b.sh("git status --porcelain; ls"),
        " M src/main.txt\nREADME.md\nsrc\n"
    );
}

#[test]
fn linked_worktree() {
    work_travels(
        &World::new(),
        "git clone -q ../origin.git $PWD-main; git -C $PWD-main worktree add -q --detach $PWD",
    );
}

#[test]
#[ignore = "needs git 2.45"]
fn reftable() {
    work_travels(
        &World::new(),
        "git clone -q --ref-format=reftable ../origin.git .",
    );
}

#[test]
fn sha256() {
    let world = World::new();
    world
        .machine("seed")
        .sh("rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm first");
    work_travels(&world, "git clone -q ../seed .");
}

#[test]
fn split_index() {
    work_travels(
        &World::new(),
        "git clone -q -c core.splitIndex=true ../origin.git .",
    );
}

#[test]
fn autocrlf() {
    let world = World::new();
    let [a, b] = pair(&world, "git clone -q -c core.autocrlf=true ../origin.git .");
    a.sh(
        r"printf 'staged\r\n' >> README.md; git add README.md; printf 'more\r\n' >> README.md
        printf 'unix\n' > unix.sh; printf 'dos\r\n' > dos.txt; printf 'mixed\n' >> src/main.txt",
    );
    reproduces(&a, &b);
}

#[test]
fn a_clean_filter_keeps_the_plain_text_out_of_the_store() {
    let world = World::new();
    push(
        &world,
        "echo '*.enc filter=rot' > .gitattributes; echo byq > old.enc",
    );
    let rot = "'tr a-z n-za-m'";
    let [a, b] = pair(
        &world,
        &format!(
            "git clone -q -c filter.rot.clean={rot} -c filter.rot.smudge={rot} ../origin.git ."
        ),
    );
    a.sh("echo plainwords >> old.enc; git add old.enc; echo again >> old.enc; echo plainwords > new.enc");
    reproduces(&a, &b);
    assert!(!is_stored("plainwords", &a.root.join(".git/nests")));
}

#[test]
fn a_secret_file_is_carried_for_its_filter_only_if_that_has_run() {
    let world = World::new();
    push(&world, "echo '.env filter=rot text ident' > .gitattributes");
    let a = world.clone("a");
    let rot = "git config filter.rot.clean 'tr a-z n-za-m'";
    let staged_plain =
        format!("git config --unset filter.rot.clean; git add .env; {rot}; echo B=1 >> .env");
    for set_up in [
        r"printf 'A=plainwords\r\n' > .env",
        "git config filter.rot.clean cat",
        "git config filter.rot.clean false; echo '# $Id: 1 $' >> .env",
        &staged_plain,
    ] {
        a.sh(set_up);
        assert_eq!(
            skipped(&a.snapshot("Plain").details.work),
            [".env"],
            "{set_up}"
        );
    }
    a.sh("git add .env");
    assert_eq!(carried(&a.snapshot("Filtered").details.work), [".env"]);
    assert!(!is_stored("plainwords", &a.root.join(".git/nests")));
}
