//! What a server keeps from whom: its own records, a Nest's history, and a Nest's name.

use nests_engine::ErrorKind::Conflict;
use serde_json::{Value, json};

use super::support::{ADMIN, TestServer, World, fails};

#[test]
fn the_servers_own_records_are_out_of_reach() {
    let world = World::new();
    let server = TestServer::start(&world);
    server.token("read", None);
    let record = world.sh("ls store/server/tokens");
    for folder in ["server/tokens", "nests/..%2Fserver%2Ftokens"] {
        assert_eq!(server.files(&format!("{folder}/"), ADMIN), [""; 0]);
        let path = format!("/v1/files/{folder}/{}", record.trim());
        for method in ["GET", "PUT", "DELETE"] {
            assert_eq!(server.status(method, &path, ADMIN), 404);
        }
    }
}

#[test]
fn a_stray_slash_is_ignored_and_an_unknown_route_still_wants_a_token() {
    let world = World::new();
    let server = TestServer::start(&world);
    for (method, path, token, status) in [
        ("GET", "//v1//whoami/", ADMIN, 200),
        ("HEAD", "/healthz/", "", 200),
        ("GET", "/v1/absent", "", 401),
        ("GET", "/v1/absent", ADMIN, 404),
        ("PATCH", "/v1/tokens", "", 401),
        ("PATCH", "/v1/tokens", ADMIN, 404),
        ("DELETE", "/v1/tokens/%ff", ADMIN, 404),
        ("POST", "/healthz", "", 404),
        ("GET", "/admin/absent", "", 401),
    ] {
        assert_eq!(
            server.status(method, path, token),
            status,
            "{method} {path}"
        );
    }
}

#[test]
fn a_write_token_cannot_destroy_history() {
    let world = World::new();
    let server = TestServer::start(&world);
    let nest = server.nest(&world, "shop").id();
    let writer = server.token("write", None);
    let before = server.files("", ADMIN);
    for name in &before {
        let path = format!("/v1/files/{name}");
        let overwrite = server.request("PUT", &path, &writer).body("other bytes");
        assert_eq!(overwrite.send().unwrap().status(), 400, "{name}");
        let is_kept_in_trash = name.contains("/heads/") || name.contains("/packs/");
        assert_eq!(
            server.status("DELETE", &path, &writer),
            if is_kept_in_trash { 200 } else { 403 }
        );
    }
    let rename = server.request(
        "PUT",
        &format!("/v1/files/nests/{nest}/descriptor"),
        &writer,
    );
    let renamed = json!({"format": 1, "id": nest, "name": "renamed"});
    assert_eq!(rename.json(&renamed).send().unwrap().status(), 409);
    assert_eq!(
        server.status("POST", &format!("/v1/trash/{nest}/purge"), &writer),
        403
    );

    let restore = |since: &str| format!("/v1/trash/{nest}/restore?since={since}");
    assert_eq!(server.status("POST", &restore("yesterday"), ADMIN), 400);
    assert_eq!(
        server.ask(
            "POST",
            &restore("2999-01-01T00:00:00Z"),
            ADMIN,
            &Value::Null
        )["restored"],
        0
    );
    assert_eq!(
        server.status("POST", &restore("2000-01-01T00:00:00Z"), ADMIN),
        200
    );
    let after = server.files("", ADMIN);
    assert!(before.iter().all(|name| after.contains(name)));
    let b = server.sign_in(world.clone("b"), &writer);
    b.resume("").unwrap();
    assert_eq!(b.read("first.txt"), "the work of first\n");
}

#[test]
fn a_name_belongs_to_one_nest() {
    let world = World::new();
    let server = TestServer::start(&world);
    server.nest(&world, "shop");
    let other = format!("/v1/files/slugs/shop/{}", "0".repeat(32));
    assert_eq!(server.status("PUT", &other, ADMIN), 409);
    let b = server.sign_in(world.clone("b"), ADMIN);
    b.sh("git remote set-url origin ../b");
    b.init_at(&server.url);
    b.init(|options| options.name = Some("shop".into()))
        .unwrap();
    fails(b.push(), Conflict, "is taken");
    assert_eq!(server.files("slugs/", ADMIN).len(), 1);
    b.init(|options| options.name = Some("stall".into()))
        .unwrap();
    assert!(b.push().unwrap().changed);
}
