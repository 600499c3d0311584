//! Restore and undo in a checkout that has a life of its own.

use serde_json::json;

use crate::capture::state_of;
use crate::remotes::{damage, random_bytes, stored};
use crate::support::{Machine, NESTS, World};

/// A sender that ran `script`, and a fresh clone that has pulled its snapshot.
fn sent(world: &World, script: &str) -> (Machine, Machine) {
    let a = world.nest("a");
    let b = world.clone("b");
    a.sh(script);
    b.ok(&["pull", &a.bundle("Half done")]);
    (a, b)
}

#[track_caller]
fn refuses(machine: &Machine, args: &[&str], expected: &str) {
    let before = state_of(machine);
    machine.fails(args, 1, expected);
    assert_eq!(state_of(machine), before);
}

#[test]
fn a_dry_run_shows_the_plan_and_changes_nothing() {
    let world = World::new();
    let (_, b) = sent(
        &world,
        "git switch -qc topic; git rm -q README.md; git commit -qm gone; echo new > new",
    );
    let look = || (state_of(&b), b.sh("git count-objects; git for-each-ref"));
    let before = look();
    let plan = b.ok(&["restore", "--dry-run"]);
    assert!(
        ["on topic", "write  new", "delete README.md"]
            .iter()
            .all(|step| plan.contains(step)),
        "{plan}"
    );
    assert_eq!(look(), before);
    b.fails(&["undo"], 1, "no restore");
}

#[test]
fn a_conflict_touches_nothing_and_a_worktree_gets_around_it() {
    let world = World::new();
    let (a, b) = sent(
        &world,
        "git switch -qc topic; echo sent > README.md; echo sent > new; echo fine > fine",
    );
    b.sh("echo mine > README.md; echo mine > new");
    refuses(&b, &["restore"], "README.md, new");
    assert!(b.nests(&["restore"]).stderr.contains("--worktree"));
    refuses(&b, &["restore", "--worktree", "src"], "already exists");
    let before = state_of(&b);
    b.ok(&["restore", "--worktree", "../beside"]);
    assert_eq!(
        (state_of(&b), state_of(&b.at("../beside"))),
        (before, state_of(&a))
    );
    refuses(&b, &["restore"], "another worktree");
}

#[test]
fn content_that_is_damaged_is_found_before_any_file_moves() {
    let world = World::new();
    let a = world.nest("a");
    let b = world.clone("b");
    a.write("z.bin", random_bytes(1, 50_000));
    a.sh("echo first > a.txt; rm README.md");
    b.ok(&["pull", &a.bundle("Half done")]);
    let packs = stored(&b.root.join(".git/nests"), "packs");
    damage(
        packs
            .iter()
            .max_by_key(|pack| pack.metadata().unwrap().len())
            .unwrap(),
    );
    refuses(&b, &["restore"], "z.bin");
}

#[test]
fn undo_protects_what_was_done_since() {
    let world = World::new();
    let (_, b) = sent(&world, "echo sent > new");
    let before = state_of(&b);
    b.ok(&["restore"]);
    b.sh("git commit -q --allow-empty -m later");
    refuses(&b, &["undo"], "drop commits");
    b.sh("git reset -q HEAD~; echo later >> new");
    refuses(&b, &["undo"], "changed since the restore: new");
    b.ok(&["undo", "--force"]);
    assert_eq!(
        (state_of(&b), b.sh("cat .nests/undone/*/new")),
        (before, "sent\nlater\n".into())
    );
}

#[test]
fn undo_reverses_a_restore_that_was_killed_at_any_step() {
    let world = World::new();
    let (a, b) = sent(
        &world,
        "git switch -qc topic; echo '* -text' > .gitattributes; git rm -q README.md; git add -A; git commit -qm one
        echo staged >> src/main.txt; git add src; echo more >> src/main.txt; echo new > new; git add -N new",
    );
    // A git that kills the restore which called it, in place of the nth command that writes.
    let shimmed = b.with_git_wrapper(
        "case $1 in checkout-index|update-index|add|update-ref|symbolic-ref)
            echo >> ../calls
            if [ $(wc -l < ../calls) -eq $KILL_AT ]; then kill -9 $PPID; exit 1; fi
        esac",
    );
    b.sh("echo mine >> sub/file.txt");
    let look = || (state_of(&b), b.sh("git for-each-ref"));
    let before = look();
    let mut half_done = 0;
    for step in 1.. {
        b.write("../calls", "");
        let ran = shimmed
            .with("KILL_AT", step.to_string())
            .feed(NESTS, &["restore"], "");
        if ran.code == 0 {
            break;
        }
        assert_eq!(ran.code, -1, "{ran:?}");
        half_done += usize::from(look() != before);
        b.ok(&["undo"]);
        assert_eq!(look(), before, "step {step}");
    }
    assert!(half_done >= 4, "{half_done}");
    b.sh("git checkout -q sub");
    assert_eq!(state_of(&b), state_of(&a));
}

/// A script that commits `folder`/planted, which `git add` would refuse.
fn commit_into(folder: &str) -> String {
    format!(
        r"inner=$(printf '100644 blob %s\tplanted\n' $(git rev-parse HEAD:README.md) | git mktree)
        tree=$({{ git ls-tree HEAD; printf '040000 tree %s\t{folder}\n' $inner; }} | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m odd $tree)"
    )
}

#[test]
fn a_path_that_leaves_the_tree_is_refused() {
    let world = World::new();
    // Git cannot work with such a path, so the sender reads all through a git that sees the commit before.
    let a = world.nest("a");
    let b = world.clone("b");
    a.sh(&format!(
        "{}; git push -q; git replace HEAD HEAD~
        git config core.ignoreCase true; git config remote.origin.promisor true",
        commit_into("..")
    ));
    b.ok(&[
        "pull",
        &a.with_git_wrapper("unset GIT_NO_REPLACE_OBJECTS")
            .bundle("Half done"),
    ]);
    refuses(&b, &["restore"], "unsafe path");
    assert!(!world.path("planted").exists());
}

#[test]
fn config_that_runs_code_is_held_back_until_allowed() {
    let files =
        "mkdir .claude .vscode; echo '{}' > .claude/settings.json; echo '{ }' > .vscode/tasks.json
        cp README.md .envrc; echo '[]' > .mcp.json; echo plain > plain";
    for then in [":", "git add -A", "git add -A; git commit -qm config"] {
        let world = World::new();
        let (a, b) = sent(&world, &format!("{files}; {then}"));
        for _ in 0..2 {
            let held = json!([
                ".claude/settings.json",
                ".envrc",
                ".mcp.json",
                ".vscode/tasks.json"
            ]);
            assert_eq!(b.json(&["restore"])["held_back"], held, "{then}");
            assert_eq!(
                b.sh("LC_ALL=C ls -A"),
                ".git\n.nests\nREADME.md\nplain\nsrc\nsub\n"
            );
        }
        b.ok(&["restore", "--allow-config"]);
        assert_eq!(state_of(&b), state_of(&a), "{then}");
    }
}

#[test]
fn config_is_held_back_from_a_worktree_of_an_unrelated_history() {
    let world = World::new();
    let (_, b) = sent(
        &world,
        "git switch -q --orphan fresh; echo run > .envrc; echo x > x; git add -A; git commit -qm root",
    );
    assert_eq!(
        b.json(&["restore", "--worktree", "../beside"])["held_back"],
        json!([".envrc"])
    );
    assert_eq!(
        b.at("../beside")
            .sh("git branch --show-current; git status --porcelain"),
        "fresh\n D .envrc\n"
    );
}

#[test]
fn a_held_back_file_does_not_come_back_as_a_deletion() {
    let world = World::new();
    let (a, b) = sent(&world, "echo run > .envrc; echo a > notes");
    b.ok(&["restore"]);
    b.sh("echo b >> notes");
    a.ok(&["resume", &b.bundle("Went on")]);
    assert_eq!(a.sh("cat .envrc notes"), "run\na\nb\n");
}

#[test]
fn what_init_writes_needs_no_holding() {
    let world = World::new();
    let (a, b) = sent(&world, "nests init --claude --codex --gemini");
    assert_eq!(b.json(&["restore"])["held_back"], json!([]));
    assert!(b.root.join(".claude").exists());
    assert_eq!(state_of(&b), state_of(&a));
}
