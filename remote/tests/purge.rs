//! A purge reaches every place that this checkout put the Nest, or fails.

use std::sync::atomic::Ordering::SeqCst;

use nests_engine::ErrorKind::Unknown;
use serde_json::Value;

use super::readers::Host;
use super::support::{ADMIN, Machine, TestServer, World, fails};

const LEAK: &str = "heron quartz lantern";

fn leak(machine: &Machine) {
    machine.write("deploy.cfg", LEAK);
    machine.publish("leak");
    machine.sh("rm deploy.cfg");
}

fn trash_of(server: &TestServer, machine: &Machine) -> Vec<Value> {
    let listing = server.ask(
        "GET",
        &format!("/v1/trash/{}", machine.id()),
        ADMIN,
        &Value::Null,
    );
    listing["items"].as_array().unwrap().clone()
}

#[test]
fn a_writers_purge_empties_the_servers_trash() {
    let world = World::new();
    let server = TestServer::start(&world);
    let a = server.nest(&world, "shop");
    leak(&a);
    assert!(world.holds("store", LEAK));
    assert!(!a.purge(LEAK).unwrap().concat().contains("trash"));
    assert!(trash_of(&server, &a).is_empty() && !world.holds("store", LEAK) && a.fsck(false).ok);
}

#[test]
fn a_writer_cannot_empty_a_trash_that_the_nest_needs() {
    for deleted in ["heads", "packs", "the newest head"] {
        let world = World::new();
        let server = TestServer::start(&world);
        let a = server.nest(&world, "shop");
        let writer = server.token("write", None);
        let folder = format!(
            "nests/{}/{}/",
            a.id(),
            if deleted == "packs" { "packs" } else { "heads" }
        );
        let older = server.files(&folder, ADMIN).remove(0);
        let older_bytes = std::fs::read(world.path("store").join(&older)).unwrap();
        a.publish("second");
        for name in server.files(&folder, ADMIN) {
            assert_eq!(
                server.status("DELETE", &format!("/v1/files/{name}"), &writer),
                200
            );
        }
        if deleted == "the newest head" {
            // The Nest is whole again, as it was before the second push.
            let put_back = server
                .request("PUT", &format!("/v1/files/{older}"), &writer)
                .body(older_bytes);
            assert_eq!(put_back.send().unwrap().status(), 200);
        }
        let trash = format!("/v1/trash/{}", a.id());
        assert_eq!(
            server.status("POST", &format!("{trash}/purge"), &writer),
            403,
            "{deleted}"
        );
        assert_eq!(
            server.status("POST", &format!("{trash}/restore"), ADMIN),
            200
        );
        let b = server.sign_in(world.clone("b"), &writer);
        b.pull_all().unwrap();
        assert_eq!(b.messages(), ["first", "second"]);
    }
}

#[test]
fn a_purge_of_an_encrypted_nest_fails_until_an_admin_has_emptied_the_trash() {
    let world = World::new();
    let server = TestServer::start(&world);
    let a = server.sign_in(world.clone("a"), &server.token("write", None));
    a.init_new("shop", &server.url, true);
    leak(&a);
    fails(a.purge(LEAK), Unknown, "still in the server's trash");
    let a = server.sign_in(a, ADMIN);
    a.purge(LEAK).unwrap();
    assert!(trash_of(&server, &a).is_empty());
}

#[test]
fn a_purge_reaches_the_trash_of_a_nest_that_gave_way_to_this_one() {
    let world = World::new();
    let server = TestServer::start(&world);
    let [a, b] =
        ["a", "b"].map(|name| server.sign_in(world.clone(name), &server.token("write", None)));
    a.init_at(&server.url);
    b.init_at(&server.url);
    a.publish("first");
    // The second does not find the first, and learns of it when it is refused the name.
    world.sh("rm store/fingerprints/*/*-origin");
    let gave_way = b.id();
    leak(&b);
    assert!(world.holds(&format!("store/server/trash/{gave_way}"), LEAK));
    a.purge(LEAK).unwrap();
    assert!(!world.holds("store", LEAK));
}

#[test]
fn a_repository_that_became_public_is_purged_and_is_sent_nothing_new() {
    let world = World::new();
    let host = Host::start(&world, 401);
    let a = host.user(&world, "a");
    leak(&a);
    a.record("unsent");
    host.anonymous.store(200, SeqCst);
    a.purge(LEAK).unwrap();
    world.sh("git -C origin.git gc -q --prune=now");
    assert!(!world.holds("origin.git", LEAK) && !world.holds("origin.git", "unsent"));
    assert!(a.fsck(false).ok);
}

#[test]
fn a_purge_reaches_a_push_that_was_not_recorded() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    leak(&a);
    a.nest()
        .update_config(|config| config.remotes[0].synced = false)
        .unwrap();
    a.purge(LEAK).unwrap();
    assert!(!world.holds("remote", LEAK));
}

#[test]
fn a_purge_reaches_the_copies_that_the_checkout_has_left_or_names_them() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    leak(&a);
    for folder in ["gone", "moved"] {
        a.init_at(&world.folder(folder));
        a.push().unwrap();
    }
    a.init_new("sealed", &world.folder("moved"), true);
    a.push().unwrap();
    world.sh("rm -r gone");
    let beyond = a.purge(LEAK).unwrap().concat();
    assert!(
        beyond.contains("/gone") && !beyond.contains("/moved"),
        "{beyond}"
    );
    assert!(!world.holds("remote", LEAK) && !world.holds("moved", LEAK));
    assert!(world.holds("remote", "the work of first"));
}
