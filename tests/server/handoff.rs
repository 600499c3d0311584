//! Work that goes from one clone to another through a server.

use super::{ADMIN, Server, get, share};
use crate::support::s3::S3;
use crate::support::{World, holders_of, noise};

/// A writes to `first` and B to `second`, which have one store.
fn hand_over(world: &World, first: &Server, second: &Server) {
    let a = first.sign_in(world.clone("a"), &second.token("write", None));
    a.ok(&["init", "--name", "shop", "--remote", &first.url]);
    a.sh(
        "echo edit >> src/main.txt; echo 'grep -q fixed new.txt' > check.sh; echo broken > new.txt",
    );
    assert_eq!(a.nests(&["run", "--", "sh", "check.sh"]).code, 1);
    assert_eq!(
        a.json(&["report", "it works", "--check", "sh check.sh"])["verdict"],
        "contradicted"
    );
    a.write("new.txt", "fixed\n");
    a.ok(&["run", "--", "sh", "check.sh"]);
    let report = noise(1, 600_000);
    a.write("../report.txt", &report);
    a.ok(&["artifact", "add", "../report.txt", "--name", "report"]);
    a.ok(&["snapshot", "-m", "Mended the check"]);
    let link = share(&a, &[]).0.replace(&first.url, &second.url);

    let b = second.sign_in(world.clone("b"), &first.token("write", Some("shop")));
    assert!(
        b.ok(&["status"])
            .starts_with("Discovered remote: nests://shop\nRun: nests pull nests://shop")
    );
    b.ok(&["pull", "nests://shop"]);
    assert!(
        b.ok(&["context", "--for", "codex"])
            .contains("Mended the check")
    );
    b.ok(&["restore"]);
    let work = "git status --short; git diff; cat new.txt";
    assert_eq!(b.sh(work), a.sh(work));
    b.ok(&["artifact", "get", "report", "-o", "../got.txt"]);
    assert!(b.read("../got.txt") == report);
    assert_eq!(b.items(&["claims"])[0]["verdict"], "supported");

    let stranger = world.clone("c");
    assert!(stranger.ok(&["resume", &link]).contains("Mended the check"));
    assert_eq!(stranger.sh(work), a.sh(work));
    a.ok(&["share", "revoke", &link]);
    assert_eq!(super::status(second.client.get(&link)), 404);

    b.write("new.txt", "fixed twice\n");
    assert_eq!(b.items(&["claims"])[0]["verdict"], "stale");
    b.ok(&["snapshot", "-m", "From B"]);
    b.ok(&["push"]);
    assert!(
        a.ok(&["status"])
            .starts_with("Remote differs. Run: nests pull")
    );

    for (machine, message) in [(&a, "A at once"), (&b, "B at once")] {
        machine.write("new.txt", message);
        machine.ok(&["snapshot", "-m", message]);
    }
    std::thread::scope(|scope| {
        scope.spawn(|| a.ok(&["push"]));
        b.ok(&["push"]);
    });
    for machine in [&a, &b] {
        machine.ok(&["pull"]);
        let context = machine.ok(&["context"]);
        assert!(
            context.contains("A at once") && context.contains("B at once"),
            "{context}"
        );
    }
}

#[test]
fn work_goes_through_a_server_and_back() {
    let world = World::new();
    let server = Server::start(&world);
    hand_over(&world, &server, &server);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn two_replicas_on_one_bucket_act_as_one_server() {
    let world = World::new();
    let s3 = S3::start(&world);
    let [first, second] = ["first", "second"]
        .map(|name| Server::on(&s3.admit(&world.machine(name)), "s3://nests/team", &[]));
    hand_over(&world, &first, &second);

    let token = first.token("read", None);
    let id = super::text(&second.ask("GET", "/v1/whoami", &token, &().into())["id"]);
    assert_eq!(
        second.status("DELETE", &format!("/v1/tokens/{id}"), ADMIN),
        200
    );
    assert_eq!(first.status("GET", "/v1/whoami", &token), 401);
}

#[test]
fn claims_of_one_name_at_once_never_both_win() {
    let world = World::new();
    let replicas = ["first", "second"]
        .map(|name| Server::on(&world.machine(name), &world.folder("store"), &[]));
    for round in 0..20 {
        // Claims on one replica always have a winner. On two, all may lose.
        let used = 1 + round % 2;
        let start = std::sync::Barrier::new(4);
        let claim = |number: usize| {
            let marker = format!("slugs/name{round}/{number:032}");
            start.wait();
            let answer =
                replicas[number % used].status("PUT", &format!("/v1/files/{marker}"), ADMIN);
            assert!([200, 409].contains(&answer), "{answer}");
            (answer == 200).then_some(marker)
        };
        let won: Vec<_> = std::thread::scope(|scope| {
            let claims = [0, 1, 2, 3].map(|number| scope.spawn(move || claim(number)));
            claims
                .into_iter()
                .filter_map(|claim| claim.join().unwrap())
                .collect()
        });
        assert!(won.len() == 1 || (won.is_empty() && used == 2), "{won:?}");
        assert_eq!(
            replicas[0].files(&format!("slugs/name{round}/"), ADMIN),
            won
        );
    }
}

#[test]
fn an_encrypted_nest_has_no_views_and_share_says_so() {
    let world = World::new();
    let server = Server::start(&world);
    let a = server.sign_in(world.clone("a"), ADMIN);
    a.ok(&[
        "init",
        "--name",
        "shop",
        "--encrypt",
        "--remote",
        &server.url,
    ]);
    let snapshot = a.json(&["snapshot", "-m", "Words for the team alone"])["id"].clone();
    let ran = a.nests(&["share"]);
    assert!(
        ran.stderr.contains("encrypted, so the server has no views"),
        "{ran:?}"
    );
    assert!(
        ran.stdout.contains("Agent link: nests://shop/")
            && ran.stdout.contains("Human link: file://")
    );
    a.fails(&["share", "--expires", "1d"], 1, "not encrypted");
    let link = serde_json::json!({"nest": server.nest_id("shop"), "snapshot": snapshot});
    assert_eq!(
        super::status(server.request("POST", "/v1/links", ADMIN).json(&link)),
        409
    );
    assert!(holders_of("for the team alone", &world.path("store")).is_empty());
}

#[test]
fn open_shows_the_local_nest_under_a_secret_path() {
    let world = World::new();
    let a = world.nest("a");
    a.fails(&["open"], 1, "snapshot");
    for message in ["The older one", "The newer one"] {
        a.write("new.txt", format!("{message}, in a file\n"));
        a.ok(&["snapshot", "-m", message]);
    }
    let viewer = Server::run(&a, &["open"]);
    assert!(get(&viewer.url).contains("The newer one"));
    assert!(get(&format!("{}/diff", viewer.url)).contains("The newer one, in a file"));
    assert!(get(&format!("{}/timeline", viewer.url)).contains("The older one"));
    let secret = viewer.url.rsplit('/').nth(1).unwrap();
    assert_eq!(
        super::status(
            viewer
                .client
                .get(viewer.url.replace(secret, &"0".repeat(32)))
        ),
        404
    );
    assert_eq!(viewer.status("POST", "", ""), 404);
}
