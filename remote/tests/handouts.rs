//! What anyone can open holds no secret, even one that git already has.

use nests_engine::ErrorKind::Secret;
use nests_engine::history::SnapshotOptions;
use nests_engine::object::RepoPath;
use serde_json::json;

use super::support::{ADMIN, Machine, TestServer, World, fails, token};

/// Pushes `settings.py` with a token to origin.
fn commit_secret(machine: &Machine) {
    machine.write("settings.py", format!("TOKEN = \"{}\"\n", token(1)));
    machine.sh("git add settings.py; git commit -qm settings; git push -q");
}

fn page_of(machine: &Machine) -> String {
    std::fs::read_to_string(
        machine
            .share()
            .unwrap()
            .human_link
            .trim_start_matches("file://"),
    )
    .unwrap()
}

#[test]
fn no_link_or_plain_bundle_is_made_of_a_change_to_a_file_with_a_committed_secret() {
    let world = World::new();
    let server = TestServer::start(&world);
    let a = server.nest(&world, "shop");
    commit_secret(&a);
    for change in [
        "echo 'TOKEN = None' > settings.py",
        "echo 'DEBUG = True' >> settings.py",
        "rm settings.py",
        "git mv settings.py config.py",
        "echo more >> settings.py; git add settings.py; git restore --source=HEAD settings.py",
        "echo more >> settings.py; git commit -qam unpushed",
    ] {
        a.sh(change);
        let snapshot = a.snapshot(change);
        fails(a.share(), Secret, "already committed: settings.py");
        fails(
            a.share_with(|options| options.bundle = true),
            Secret,
            "already committed: settings.py",
        );
        a.push().unwrap();
        let direct = server
            .request("POST", "/v1/links", ADMIN)
            .json(&json!({"nest": a.id(), "snapshot": snapshot}));
        assert_eq!(direct.send().unwrap().status(), 400, "{change}");
        a.sh("git reset -q --hard origin/main");
    }
    assert!(!a.root.join(".nests/shared").exists() && !world.path("store/server/links").exists());

    a.record("unrelated");
    assert_eq!(server.status("GET", &a.link(), ""), 200);
}

#[test]
fn a_secret_that_was_allowed_for_the_team_goes_into_a_bundle_and_not_into_a_link() {
    let world = World::new();
    let server = TestServer::start(&world);
    let a = server.nest(&world, "shop");
    a.write("fixture.txt", token(2));
    let options = SnapshotOptions {
        allow_secrets: vec![RepoPath::new("fixture.txt")],
        ..Default::default()
    };
    a.nest()
        .snapshots()
        .hand_off("with a fixture", &options)
        .unwrap();
    fails(a.share(), Secret, "own readers: fixture.txt");
    let bundled = a.share_with(|options| options.bundle = true).unwrap();
    let page = std::fs::read_to_string(bundled.human_link.trim_start_matches("file://")).unwrap();
    assert!(!page.contains(&token(2)));

    let insisted = a.share_with(|options| options.with_secrets = true).unwrap();
    let patch = server
        .request("GET", &format!("{}/patch", insisted.agent_link), "")
        .send()
        .unwrap();
    assert!(patch.text().unwrap().contains(&token(2)));
}

#[test]
fn the_nests_own_readers_get_the_file_and_the_page_leaves_it_out() {
    let world = World::new();
    let plain = world.clone("plain");
    commit_secret(&plain);
    plain.init_at(&world.remote());
    let sealed = world.clone("sealed");
    sealed.init(|options| options.encrypt = true).unwrap();
    for (number, machine) in [plain, sealed].iter().enumerate() {
        machine.sh("echo 'DEBUG = True' >> settings.py");
        machine.record("other");
        let page = page_of(machine);
        assert!(page.contains("it holds a secret") && page.contains("the work of other"));
        assert!(!page.contains(&token(1)));

        let b = world.clone(&format!("b{number}"));
        if machine.config().key_check.is_some() {
            b.take_key_of(machine);
        }
        b.resume(&machine.link()).unwrap();
        assert_eq!(b.read("settings.py"), machine.read("settings.py"));
    }
}

#[test]
fn a_link_from_before_links_were_screened_opens_only_a_snapshot_without_a_secret() {
    let world = World::new();
    let server = TestServer::start(&world);
    let a = server.nest(&world, "shop");
    let clean = a.link();
    commit_secret(&a);
    a.sh("rm settings.py");
    a.snapshot("took the key out");
    let leaking = a.share_with(|options| options.with_secrets = true).unwrap();
    for (path, record) in super::support::files_in(&world.path("store/server/links")) {
        let record = String::from_utf8(record).unwrap();
        std::fs::write(path, record.replace(r#","screened":true"#, "")).unwrap();
    }
    assert_eq!(server.status("GET", &clean, ""), 200);
    for url in [
        leaking.human_link + "/diff",
        leaking.agent_link.clone() + "/patch",
        leaking.agent_link + "/bundle",
    ] {
        assert_eq!(server.status("GET", &url, ""), 409);
    }
}
