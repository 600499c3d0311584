//! `.nests/config.json` can stop a push, and can never widen what leaves.

use nests_engine::ErrorKind::Refused;
use serde_json::{Value, json};

use super::support::{Machine, World, fails, token};

const ALLOW_ENV: &str = r#"{"allow_secrets": [".env"]}"#;

fn edit(machine: &Machine, field: &str, value: Value) {
    let mut settings: Value = serde_json::from_str(&machine.read(".nests/config.json")).unwrap();
    settings[field] = value;
    machine.write(".nests/config.json", settings.to_string());
}

/// Whether a snapshot takes a new secret in `path`.
fn carries_secret(machine: &Machine, path: &str) -> bool {
    machine.write(path, format!("GITHUB_TOKEN={}\n", token(1)));
    machine.snapshot("work");
    let work = machine.nest().history().show(None).unwrap().work;
    work.files.iter().any(|file| file.path.to_string() == path)
}

#[test]
fn a_push_stops_while_the_file_names_another_remote_nest_or_key() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    a.record("second");
    let agreed = a.read(".nests/config.json");
    for (field, value, follow) in [
        ("remote", json!("../private"), "/private`"),
        ("remote", Value::Null, "nests remote remove default"),
        (
            "nest",
            json!("0".repeat(32)),
            "nests init --remote 'nests://0000",
        ),
        ("key_check", json!("00"), "nests encrypt"),
    ] {
        a.write(".nests/config.json", &agreed);
        edit(&a, field, value);
        a.init(|options| options.auto_push = Some(false)).unwrap();
        fails(a.push(), Refused, follow);
        fails(a.share(), Refused, follow);
    }
    assert!(!world.holds("remote", "the work of second"));

    a.init_at(&world.remote());
    edit(&a, "remote", json!("../remote/"));
    assert_eq!(a.push().unwrap().snapshots, 1);
}

#[test]
fn a_checkout_follows_its_team_to_an_encrypted_nest_by_the_link() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    let b = world.member("b", &world.remote());
    a.init_new("sealed", &world.remote(), true);
    a.push().unwrap();
    b.write(".nests/config.json", a.read(".nests/config.json"));
    b.record("confidential");
    let link = format!("nests://{}?remote={}", a.id(), world.remote());
    fails(b.push(), Refused, &link);
    b.take_key_of(&a);
    b.init_at(&link);
    b.push().unwrap();
    a.pull("").unwrap();
    assert!(
        a.messages().contains(&"confidential".into()) && !world.holds("remote", "confidential")
    );
}

#[test]
fn secrets_that_a_file_from_elsewhere_allows_stay_here_until_the_user_trusts_it() {
    let world = World::new();
    let commit = "git add -f .nests; git commit -qm config";
    for (name, is_there_first, arrives) in [
        ("cloned", true, commit),
        ("copied", true, ":"),
        ("pulled", false, commit),
        (
            "switched",
            false,
            "git switch -qc side; git add -f .nests; git commit -qm config",
        ),
    ] {
        let a = world.clone(name);
        if !is_there_first {
            a.init(|_| {}).unwrap();
        }
        a.write(".nests/config.json", ALLOW_ENV);
        a.sh(arrives);
        a.init(|_| {}).unwrap();
        assert!(a.notices().contains("--trust-config"), "{name}");
        if name == "switched" {
            a.sh("git switch -qf main");
        }
        assert!(!carries_secret(&a, ".env"), "{name}");
        assert!(
            a.client()
                .status(true)
                .unwrap()
                .text()
                .contains("--trust-config")
        );
        a.init(|options| options.trust_config = true).unwrap();
        assert!(carries_secret(&a, ".env"), "{name}");
    }
}

#[test]
fn an_edit_of_the_users_own_file_is_trusted_for_what_it_adds() {
    let world = World::new();
    let a = world.clone("a");
    a.write(".nests/config.json", ALLOW_ENV);
    a.init(|_| {}).unwrap();
    edit(&a, "allow_secrets", json!([".env", "fixtures"]));
    assert!(carries_secret(&a, "fixtures/key") && !carries_secret(&a, ".env"));

    // Committing it takes nothing back, and what a later commit adds is not the user's.
    edit(&a, "allow_secrets", json!([".env", "fixtures", "deploy"]));
    a.sh("git add -f .nests/config.json; git commit -qm config");
    assert!(carries_secret(&a, "fixtures/key") && !carries_secret(&a, "deploy/key"));
}

#[test]
fn a_cloned_file_lowers_limits_and_does_not_raise_them() {
    let world = World::new();
    for (name, limit, is_trusted) in [("lower", 10_u64, true), ("higher", 1 << 40, false)] {
        let a = world.clone(name);
        a.write(
            ".nests/config.json",
            json!({"limits": {"file_bytes": limit}}).to_string(),
        );
        a.init(|_| {}).unwrap();
        assert_eq!(a.config().has_untrusted_settings(), !is_trusted);
        a.sh("dd if=/dev/null of=dump bs=1048576 seek=101 2> /dev/null");
        a.record("small");
        let work = a.nest().history().show(None).unwrap().work;
        assert_eq!(work.files.len(), usize::from(!is_trusted), "{name}");
    }
}

#[test]
fn a_committed_file_that_names_origin_pushes_there_only_if_the_nest_is_there() {
    let world = World::new();
    world
        .founder("a", "origin")
        .sh("git add -f .nests/config.json; git commit -qm nest; git push -q");
    world.clone("b").publish("second");
    let fork = world.fork("fork");
    fork.record("third");
    fails(fork.push(), Refused, "nothing is sent");
}
