//! Reading never changes where a Nest writes, and what came encrypted stays encrypted.

use nests_engine::ErrorKind::Refused;

use super::support::{Machine, World, fails, files_in};
use crate::client::Consent;

const ONLY_READ: &str = "nothing is sent";

/// A Nest of its own on the folder `vault`, with one snapshot, `sealed`.
fn encrypted(world: &World) -> Machine {
    let machine = world.clone("sealed");
    machine.init_new("sealed", &world.folder("vault"), true);
    machine.publish("sealed");
    machine
}

#[test]
fn a_local_nest_that_reads_from_anywhere_still_has_no_remote() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    for (number, source) in [a.link(), a.bundle(), world.remote(), String::new()]
        .iter()
        .enumerate()
    {
        let b = world.clone(&format!("b{number}"));
        b.init(|_| {}).unwrap();
        b.record("mine");
        b.add_user_remote(&world.remote());
        let id = b.id();
        b.pull(source).unwrap();
        assert_eq!(b.messages(), ["first", "mine"]);
        fails(b.push(), Refused, "has no remote");
        assert!(b.link().starts_with("file://") && b.id() == id);
    }
    assert!(!world.holds("remote", "mine"));
}

#[test]
fn a_local_nest_joins_what_it_read_with_the_command_that_it_is_told() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    let b = world.clone("b");
    b.init(|_| {}).unwrap();
    b.record("mine");
    b.pull(&world.remote()).unwrap();
    let told = b.notices();
    b.init_at(
        told.split_once("nests init --remote ")
            .unwrap()
            .1
            .trim_matches('\''),
    );
    b.push().unwrap();
    a.pull("").unwrap();
    assert_eq!(a.messages(), ["first", "mine"]);
}

#[test]
fn a_fresh_checkout_pushes_to_a_remote_that_it_named_and_not_to_a_links() {
    let world = World::new();
    let link = world.founder("a", &world.remote()).link();
    world.member("named", &world.remote()).publish("named");
    assert!(world.holds("remote", "the work of named"));

    let b = world.member("b", &link);
    b.record("linked");
    let before = files_in(&world.path("remote"));
    fails(
        b.push(),
        Refused,
        &format!("nests init --remote {}", world.remote()),
    );
    fails(
        b.client().push(&mut b.nest(), None, true),
        Refused,
        ONLY_READ,
    );
    assert!(b.link().starts_with("file://") && b.notices().contains(ONLY_READ));
    assert!(
        b.client()
            .gc(&b.nest(), Default::default(), false)
            .unwrap()
            .remote
            .is_none()
    );
    assert!(b.fsck(true).ok);
    assert!(
        b.purge("the work of first")
            .unwrap()
            .concat()
            .contains("only reads")
    );
    b.pull(&world.remote()).unwrap();
    fails(b.push(), Refused, ONLY_READ);
    assert!(files_in(&world.path("remote")) == before);

    b.init_at(&world.remote());
    b.push().unwrap();
    assert!(world.holds("remote", "the work of linked"));
}

#[test]
fn a_link_to_another_nest_on_the_same_remote_does_not_redirect_pushes() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    let b = world.clone("b");
    b.init_new("apart", &world.remote(), false);
    for round in ["unpushed", "pushed"] {
        b.pull(&a.link()).unwrap();
        b.publish(round);
    }
    a.pull("").unwrap();
    assert_eq!(a.messages(), ["first"]);
}

#[test]
fn a_fork_reads_its_upstream_and_pushes_only_where_it_is_told() {
    let world = World::new();
    let link = world.founder("a", "origin").link();
    let fork = world.fork("fork");
    for source in ["", "upstream", "nests://origin", &link] {
        fork.sh("rm -rf .git/nests .nests");
        fork.pull(source).unwrap();
        fork.record("private");
        fails(fork.push(), Refused, ONLY_READ);
    }
    fork.init_at("origin");
    fork.push().unwrap();
    assert!(world.holds("fork.git", "private"));
    assert!(!world.holds("origin.git", "private"));
}

#[test]
fn a_fork_does_not_feed_its_upstreams_nest_on_a_remote_that_both_use() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    let reader = world.fork("reader");
    reader.add_user_remote(&world.remote());
    reader.pull("").unwrap();
    reader.record("read first");
    fails(reader.push(), Refused, ONLY_READ);

    let writer = world.fork("writer");
    writer.init(|_| {}).unwrap();
    writer.init_at(&world.remote());
    writer.publish("of the fork");
    a.pull("").unwrap();
    assert_eq!(a.messages(), ["first"]);
}

#[test]
fn a_nest_that_was_found_on_origin_or_on_the_users_remote_is_pushed_there() {
    for remote in ["origin.git", "remote"] {
        let world = World::new();
        let b = world.clone("b");
        if remote == "remote" {
            world.founder("a", &world.remote());
            b.add_user_remote(&world.remote());
        } else {
            world.founder("a", "origin");
        }
        b.pull("").unwrap();
        b.publish("reply");
        assert!(world.holds(remote, "the work of reply"));
    }
}

#[test]
fn a_git_remote_that_was_named_gets_nothing_once_it_leads_elsewhere() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("git init -q --bare ../private.git; git remote add private ../private.git");
    a.init_at("private");
    a.publish("first");
    a.sh("git remote set-url private ../origin.git");
    fails(a.push(), Refused, "nests init --remote private");
    assert!(!world.holds("origin.git", "the work of first"));
}

#[test]
fn an_upstream_that_format_1_approved_by_itself_must_be_named() {
    let world = World::new();
    world.founder("a", "origin");
    let fork = world.fork("fork");
    fork.pull("").unwrap();
    fork.nest()
        .update_config(|config| config.remotes[0].approved = true)
        .unwrap();
    fork.record("patch");
    fails(fork.push(), Refused, "nests init --remote upstream");
    fork.init_at("upstream");
    assert_eq!(fork.push().unwrap().snapshots, 1);
}

#[test]
fn a_plain_nest_with_a_remote_reads_nothing_encrypted_until_it_is_encrypted_too() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    let sealed = encrypted(&world);
    a.take_key_of(&sealed);
    for source in [sealed.link(), sealed.bundle(), world.folder("vault")] {
        fails(a.pull(&source), Refused, "nests encrypt");
    }
    assert!(!world.holds("a/.git/nests/store", "sealed"));

    a.init_new("again", &world.remote(), true);
    a.resume(&sealed.link()).unwrap();
    a.publish("onward");
    assert_eq!(a.messages(), ["first", "onward", "sealed"]);
    assert!(!world.holds("remote", "the work of sealed"));
}

#[test]
fn a_nest_with_no_remote_takes_the_key_of_what_it_reads() {
    let world = World::new();
    let sealed = encrypted(&world);
    for (number, source) in [sealed.link(), sealed.bundle()].iter().enumerate() {
        let name = format!("b{number}");
        let b = world.clone(&name);
        b.init(|_| {}).unwrap();
        b.record("mine");
        b.take_key_of(&sealed);
        b.resume(source).unwrap();
        assert!(b.notices().contains("from now on"));
        b.snapshot("onward");
        let bundle = std::fs::read(b.bundle().trim_start_matches("file://")).unwrap();
        assert!(!super::support::with_frames(&bundle).contains("the work of sealed"));
        b.client()
            .add_remote(
                &mut b.nest(),
                "backup",
                &world.folder("backup"),
                Consent::default(),
            )
            .unwrap();
        b.init(|options| options.new = true).unwrap();
        b.push().unwrap();
    }
    assert!(!world.holds("backup", "the work of"));
}

#[test]
fn an_upstream_that_is_pulled_by_its_url_is_still_only_read() {
    let world = World::new();
    let upstream = world.path("origin.git").display().to_string();
    world.founder("a", "origin");
    let fork = world.clone("fork");
    fork.sh("git remote rename origin upstream; git init -q --bare ../own.git; git remote add origin ../own.git");
    fork.pull(&format!("git+{upstream}")).unwrap();
    fork.record("mine");
    fails(fork.push(), Refused, ONLY_READ);
    assert!(
        fork.client()
            .status(false)
            .unwrap()
            .text()
            .contains(ONLY_READ)
    );
}

#[test]
fn a_mistyped_git_remote_or_a_bare_repository_is_not_taken_for_a_folder() {
    let world = World::new();
    let a = world.clone("a");
    for (remote, said) in [
        ("orign", "no git remote or folder"),
        ("../origin.git", "is a git repository"),
    ] {
        let error = a
            .init(|options| options.remote = Some(remote.into()))
            .unwrap_err();
        assert!(error.to_string().contains(said), "{error}");
    }
    assert_eq!(
        a.sh("git status --porcelain --ignored; test ! -e ../origin.git/nests"),
        ""
    );
}
