//! What stays on the machine for a secret, and what must not follow from that.

use super::{carried, hand_over, skipped};
use crate::history::SnapshotOptions;
use crate::object::{RepoPath, TreeState};
use crate::observe::CommandSeen;
use crate::testing::{Machine, World, is_stored, token};
use crate::work::Scan;

fn stores(machine: &Machine, text: &str) -> bool {
    is_stored(text, &machine.root.join(".git/nests/store"))
}

fn tree(machine: &Machine) -> TreeState {
    let nest = machine.nest();
    Scan::new(&nest.checkout).unwrap().state(&nest).unwrap()
}

fn run_tests(machine: &Machine) {
    let nest = machine.nest();
    let seen = CommandSeen {
        line: "pytest".into(),
        exit_code: Some(0),
        before: Some(nest.observer().before_command("pytest").unwrap()),
        ..CommandSeen::default()
    };
    nest.observer().record_command("run", seen).unwrap();
}

#[test]
fn no_hash_of_a_withheld_file_is_stored_and_the_digest_is_the_receivers() {
    let secret = token(1);
    for (path, script) in [
        (".env", "echo PIN=1234 > .env".to_owned()),
        ("README.md", format!("echo {secret} >> README.md")),
        (
            "README.md",
            "git update-index --assume-unchanged README.md; echo PIN=1 > README.md".into(),
        ),
        (
            "key",
            format!("echo {secret} > key; git add key; git commit -qm key"),
        ),
    ] {
        let world = World::new();
        let [a, b] = ["a", "b"].map(|name| world.clone(name));
        a.sh(&format!("{script}; echo plain > notes"));
        run_tests(&a);
        let work = a.snapshot("Half done").details.work;
        assert_eq!(skipped(&work), [path]);
        let blob = |path| a.sh(&format!("git hash-object {path} | cut -c1-8"));
        assert!(stores(&a, blob("notes").trim()));
        assert!(!stores(&a, blob(path).trim()), "{script}");
        a.send_to(&b);
        b.restore();
        assert_eq!(
            b.sh("git add -A; git write-tree").trim(),
            work.tree.to_string()
        );
        assert_eq!(tree(&a).head, tree(&b).head);
    }
}

#[test]
fn an_edit_of_a_withheld_file_changes_the_tree_by_a_hash_of_this_clone_alone() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    for machine in [&a, &b] {
        machine.write(".env", "PIN=1");
    }
    let before = tree(&a);
    assert!(before.same_as(&tree(&a)) && !before.same_as(&tree(&b)));
    a.write(".env", "PIN=2");
    assert!(!before.same_as(&tree(&a)));
    assert_eq!(before.digest, tree(&a).digest);
}

#[test]
fn both_sides_see_one_tree_where_a_secret_was_allowed() {
    for commit in ["true", "git add key; git commit -qm key"] {
        let world = World::new();
        let [a, b] = ["a", "b"].map(|name| world.clone(name));
        a.sh(&format!("echo {} > key; {commit}", token(1)));
        let options = SnapshotOptions {
            allow_secrets: vec![RepoPath::new("key")],
            ..SnapshotOptions::default()
        };
        let taken = a
            .nest()
            .snapshots()
            .hand_off("With a key", &options)
            .unwrap();
        a.send_to(&b);
        b.restore();
        assert_eq!(b.seen(), a.seen());
        assert_eq!(tree(&a).digest, taken.details.work.tree);
        assert!(tree(&a).same_as(&tree(&b)), "{commit}");
    }
}

#[test]
fn a_file_whose_secret_was_pushed_can_be_renamed() {
    for (old, new, edit) in [
        ("old.py", "sub/new.py", "echo more >> sub/new.py"),
        ("a.key", "sub/b.key", "true"),
    ] {
        let world = World::new();
        let a = world.clone("a");
        a.sh(&format!(
            "echo {} > {old}; git add -A; git commit -qm old; git push -q",
            token(1)
        ));
        let b = world.clone("b");
        a.sh(&format!("git mv {old} {new}; {edit}"));
        hand_over(&a, &b);
        assert_eq!(b.seen(), a.seen());
    }
}

#[test]
fn a_rename_to_a_file_that_is_left_out_deletes_nothing() {
    let secret = token(1);
    for script in [
        "git mv src/main.txt .env".to_owned(),
        format!("mv src/main.txt other; echo {secret} >> other"),
        format!("mv src/main.txt sub; echo {secret} > sub/main.txt"),
        format!("git mv src/main.txt other; echo {secret} >> other; git commit -qam moved"),
        "mv src/main.txt long; seq 1 2000 >> long".into(),
    ] {
        let world = World::new();
        let [a, b] = ["a", "b"].map(|name| world.clone(name));
        a.nest();
        a.write(".nests/config.json", r#"{"limits": {"file_bytes": 1000}}"#);
        a.sh(&format!("{script}; rm README.md"));
        let work = a.snapshot("Half done").details.work;
        assert_eq!(carried(&work), ["README.md"], "{script}");
        assert!(skipped(&work).contains(&"src/main.txt".into()));
        a.send_to(&b);
        b.restore();
        assert_eq!(b.sh("git status --porcelain"), " D README.md\n");
    }
}

#[test]
fn a_secret_that_only_a_local_commit_has_stays_out_of_every_version() {
    let secret = token(1);
    for (edit, expected) in [
        ("echo gone > key", 1),
        ("rm key", 1),
        ("echo more >> key", 0),
        ("mv key moved", 0),
    ] {
        let world = World::new();
        let a = world.clone("a");
        a.sh(&format!(
            "git remote remove origin; echo {secret} > key; git add key; git commit -qm key; {edit}"
        ));
        assert_eq!(
            carried(&a.snapshot("Half done").details.work).len(),
            expected,
            "{edit}"
        );
        assert!(stores(&a, "Half done") && !stores(&a, &secret), "{edit}");
    }
}

#[test]
fn commits_that_add_a_secret_are_flattened() {
    let secret = token(1);
    for commits in [
        format!(
            "echo {secret} > key; git add key; git commit -qm add; git rm -q key; git commit -qm remove"
        ),
        format!("echo {secret} > key; git add key; git commit -qm add"),
        format!("git commit -q --allow-empty -m 'Use {secret}'"),
    ] {
        let world = World::new();
        let [a, b] = ["a", "b"].map(|name| world.clone(name));
        a.sh(&format!(
            "{commits}; echo harmless-text > notes; git add notes; git commit -qm notes"
        ));
        assert!(a.snapshot("Halfway there").details.work.flattened.is_some());
        assert!(stores(&a, "harmless-text") && !is_stored(&secret, &a.root.join(".git/nests")));
        hand_over(&a, &b);
        assert_eq!(
            b.sh("git log --format=%s; git status --porcelain"),
            "first\nA  notes\n"
        );
    }
}

#[test]
fn hashes_ids_and_placeholders_are_carried() {
    let world = World::new();
    let a = world.clone("a");
    a.write("Cargo.lock", include_str!("../../../Cargo.lock"));
    a.write("app.yml", "id: 123e4567-e89b-12d3-a456-426614174000\npassword: ${DB_PASSWORD}\napi_key: your-key-here\n");
    assert_eq!(
        carried(&a.snapshot("Ordinary").details.work),
        ["Cargo.lock", "app.yml"]
    );
}

#[cfg(unix)]
#[test]
fn what_nests_keeps_is_closed_to_other_accounts_also_after_an_upgrade() {
    let world = World::new();
    let a = world.clone("a");
    let modes = || a.sh("ls -ld .git/nests .nests | cut -c1-10");
    a.snapshot("Half done");
    assert_eq!(modes(), "drwx------\ndrwx------\n");
    a.sh("chmod 755 .git/nests .nests");
    a.nest();
    assert_eq!(modes(), "drwx------\ndrwx------\n");
}

#[test]
fn a_secret_that_was_allowed_once_does_not_travel_with_the_next_commit() {
    let world = World::new();
    let a = world.clone("a");
    a.sh(&format!(
        "echo {} > key; git add key; git commit -qm key",
        token(1)
    ));
    let options = SnapshotOptions {
        allow_secrets: vec![RepoPath::new("key")],
        ..SnapshotOptions::default()
    };
    a.nest()
        .snapshots()
        .hand_off("With a key", &options)
        .unwrap();
    a.sh("git commit -q --allow-empty -m more");
    assert_eq!(
        a.snapshot("Without").details.work.skipped[0]
            .path
            .to_string(),
        "key"
    );
}
