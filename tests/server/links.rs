//! What a link grants, and for how long.

use serde_json::Value;

use super::{Server, get, share, status, text};
use crate::support::{World, holders_of, http};

#[test]
fn an_agent_without_nests_gets_the_context_the_patch_and_the_artifacts() {
    let world = World::new();
    let server = Server::start(&world);
    let a = server.nest(&world, "shop");
    a.sh(
        "echo edit >> src/main.txt; rm sub/file.txt; printf '\\0\\1' > blob; mkdir -p ../site/css
        echo plain > ../site/css/a.css; echo numbers > ../report",
    );
    a.ok(&[
        "artifact",
        "add",
        "../report",
        "--name",
        "out/a report?.txt",
    ]);
    a.ok(&["artifact", "add", "../site", "--name", "site"]);
    a.ok(&["snapshot", "-m", "Half done"]);
    let (link, _) = share(&a, &[]);

    let markdown = get(&link);
    let answer = http()
        .get(&link)
        .header("accept", "application/json")
        .send()
        .unwrap();
    let answer: Value = answer.json().unwrap();
    let patch = text(&answer["patch"]);
    assert!(
        markdown.contains("Half done") && markdown.contains(&patch),
        "{markdown}"
    );
    let url = |name: &str| {
        let artifacts = answer["artifacts"].as_array().unwrap();
        text(
            &artifacts
                .iter()
                .find(|artifact| artifact["name"] == name)
                .unwrap()["url"],
        )
    };
    assert!(markdown.contains(&url("out/a report?.txt")));
    assert_eq!(get(&url("out/a report?.txt")), "numbers\n");
    assert!(get(&url("site")).contains("css/a.css"));
    assert_eq!(get(&format!("{}?file=css/a.css", url("site"))), "plain\n");
    assert_eq!(status(http().get(format!("{link}/artifact/absent"))), 404);

    let b = world.clone("b");
    assert_eq!(b.feed("git", &["apply"], get(&patch)).code, 0);
    let work = "git status --short; git diff; cksum new.txt blob";
    assert_eq!(b.sh(work), a.sh(work));
}

#[test]
fn a_link_grants_one_snapshot() {
    let world = World::new();
    let server = Server::start(&world);
    let a = server.nest(&world, "shop");
    let snapshot = |word: &str| {
        a.write("new.txt", format!("{word} file\n"));
        text(&a.json(&["snapshot", "-m", &format!("{word} handoff")])["id"])
    };
    let earlier = snapshot("hidden-earlier");
    let granted = snapshot("granted");
    snapshot("hidden-later");
    a.sh("git checkout -qb side");
    a.write("../side", "hidden-artifact");
    a.ok(&["artifact", "add", "../side", "--name", "side"]);
    snapshot("hidden-beside");
    let (agent, human) = share(&a, &[&granted]);

    let pages = ["", "/timeline", "/diff", "/artifacts"].map(|view| format!("{human}{view}"));
    let for_agents = ["", "?format=json", "/patch"].map(|part| format!("{agent}{part}"));
    let all: String = pages
        .iter()
        .chain(&for_agents)
        .map(|url| get(url))
        .collect();
    assert!(
        all.contains("granted handoff") && all.contains("granted file") && !all.contains("hidden-")
    );
    for beyond in [
        format!("{human}/{earlier}"),
        format!("{agent}/artifact/side"),
    ] {
        assert_eq!(status(http().get(beyond)), 404);
    }
    let b = world.clone("b");
    b.ok(&["pull", &agent]);
    assert_eq!(b.items(&["log"]).len(), 1);
    assert!(!holders_of("granted file", &b.root).is_empty());
    assert!(holders_of("hidden-", &b.root).is_empty());
}

#[test]
fn links_expire_after_a_week_unless_told_otherwise() {
    let world = World::new();
    let at = |time: &str| {
        let machine = world
            .machine("server")
            .with("NESTS_NOW", format!("2030-01-{time}:00Z"));
        Server::on(&machine, &world.folder("store"), &[])
    };
    let server = at("01T00:00");
    let a = server.nest(&world, "shop");
    a.fails(
        &["share", "--expires", "0s"],
        1,
        "from a second to ten years",
    );
    let links = [share(&a, &["--expires", "2h"]), share(&a, &[])];
    for (time, expected) in [
        ("01T01:59", [200, 200]),
        ("01T02:00", [404, 200]),
        ("07T23:59", [404, 200]),
        ("08T00:00", [404, 404]),
    ] {
        let later = at(time);
        for ((agent, human), expected) in links.iter().zip(expected) {
            for link in [agent, human] {
                assert_eq!(
                    later.status("GET", &link.replace(&server.url, ""), ""),
                    expected,
                    "{time}"
                );
            }
        }
    }
}

#[test]
fn revoking_either_link_ends_both_even_after_the_local_nest_is_gone() {
    let world = World::new();
    let server = Server::start(&world);
    let a = server.nest(&world, "shop");
    let pairs = [share(&a, &[]), share(&a, &[]), share(&a, &[])];
    let listed = a.items(&["share", "list"]);
    let id = text(
        &listed
            .iter()
            .find(|link| link["agent_link"] == pairs[2].0)
            .unwrap()["id"],
    );

    let again = server.sign_in(world.clone("again"), &server.token("write", None));
    again.ok(&["pull"]);
    std::fs::remove_dir_all(&a.root).unwrap();
    for (left, (name, (agent, human))) in [&pairs[0].0, &pairs[1].1, &id]
        .into_iter()
        .zip(&pairs)
        .enumerate()
    {
        assert_eq!(again.items(&["share", "list"]).len(), 3 - left);
        assert_eq!(status(http().get(human)), 200);
        again.ok(&["share", "revoke", name]);
        for url in [
            agent.clone(),
            human.clone(),
            format!("{agent}/bundle"),
            format!("{human}/patch"),
        ] {
            assert_eq!(status(http().get(url)), 404);
        }
    }
    again.fails(&["share", "revoke", &id], 1, "no such link");
    world
        .clone("b")
        .fails(&["resume", &pairs[0].0], 1, "revoked");
}

#[test]
fn pages_have_one_strict_policy_and_artifacts_are_only_downloaded() {
    let world = World::new();
    let server = Server::start(&world);
    let a = server.nest(&world, "shop");
    a.write("page.html", "<script>alert(1)</script>");
    a.ok(&["artifact", "add", "page.html"]);
    a.ok(&["snapshot", "-m", "With a page"]);
    let (_, human) = share(&a, &[]);
    for (path, kind, policy) in [
        (
            "",
            "text/html; charset=utf-8",
            "default-src 'none'; style-src 'sha256-",
        ),
        (
            "/artifact/page.html",
            "application/octet-stream",
            "default-src 'none'; sandbox",
        ),
    ] {
        let answer = http().get(format!("{human}{path}")).send().unwrap();
        let headers = answer.headers();
        let policies: Vec<_> = headers.get_all("content-security-policy").iter().collect();
        assert!(
            policies.len() == 1 && policies[0].to_str().unwrap().starts_with(policy),
            "{policies:?}"
        );
        assert_eq!(headers["content-type"], kind);
        assert_eq!(headers["referrer-policy"], "no-referrer");
        assert_eq!(headers["x-content-type-options"], "nosniff");
    }
}

#[test]
fn a_long_timeline_is_paged_and_large_and_binary_files_fold() {
    let world = World::new();
    let server = Server::start(&world);
    let a = server.nest(&world, "shop");
    a.sh("for n in $(seq 1 55); do nests report \"claim $n.\"; done; seq 1 400 > long.txt; printf '\\0' > blob");
    a.ok(&["snapshot", "-m", "Many claims"]);
    let (_, human) = share(&a, &[]);
    let [first, second] = [1, 2].map(|page| get(&format!("{human}/timeline?page={page}")));
    assert!(
        first.contains("claim 55.") && first.contains(">Older<") && !first.contains("claim 1.")
    );
    assert!(
        second.contains("claim 1.") && second.contains(">Newer<") && !second.contains(">Older<")
    );
    let diff = get(&format!("{human}/diff"));
    assert!(diff.contains("A binary file.") && diff.contains("<td>400</td>"));
    assert_eq!(
        (
            diff.matches("<details").count(),
            diff.matches(" open>").count()
        ),
        (3, 2)
    );
}

#[test]
fn a_link_to_a_checkpoint_outlives_gc_and_one_without_memory_gives_none() {
    let world = World::new();
    let server = Server::start(&world);
    let a = server.nest(&world, "shop");
    a.ok(&["remember", "The vendor is paid late"]);
    let stop = |words: &str| {
        a.write("new.txt", words);
        crate::hooks::fire(
            &a,
            "claude",
            "Stop",
            serde_json::json!({"last_assistant_message": words}),
        );
        a.ok(&["push"]);
        text(&a.json(&["show"])["id"])
    };
    stop("Shared from the command line");
    assert!(text(&a.json(&["share"])["audience"]).contains("MEMORY.md"));
    let [whole, bare] = [&[][..], &["--no-memory"]].map(|flags| share(&a, flags).0);
    assert_eq!(a.json(&["status"])["state"], "current");
    let wanted = serde_json::json!({"nest": server.nest_id("shop"), "snapshot": stop("Shared by the server"), "without_memory": true});
    let by_server = text(&server.ask("POST", "/v1/links", super::ADMIN, &wanted)["agent_link"]);
    stop("Replaced");
    a.ok(&["gc", "--grace", "0s"]);
    assert!(get(&whole).contains("paid late"));
    for (name, link) in [("b", &bare), ("c", &by_server)] {
        let other = world.clone(name);
        assert!(get(link).contains("Shared ") && !get(link).contains("paid late"));
        other.ok(&["resume", link]);
        assert!(other.read("new.txt").starts_with("Shared "));
        assert!(crate::support::holders_of("paid late", &other.root).is_empty());
    }
    a.ok(&["pull"]);
    let later = a.with("NESTS_NOW", "2099-01-01T00:00:00Z");
    later.sh("nests gc --offline && nests push && nests gc --grace 0s");
    assert_eq!(
        server.status("GET", &whole.replace(&server.url, ""), ""),
        404
    );
}
