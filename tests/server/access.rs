//! Who may do what: tokens, roles, the trash and the admin's forms.

use nests_engine::object::Id;
use serde_json::{Value, json};

use super::{ADMIN, Server, share, status, text};
use crate::support::{NESTS, World, holders_of};

/// The cookie that signing in gives; empty if that fails.
fn session(server: &Server, token: &str) -> String {
    let answer = server
        .request("POST", "/admin/sign-in", "")
        .body(format!("token={token}"))
        .send()
        .unwrap();
    let cookie = answer
        .headers()
        .get("set-cookie")
        .map_or("", |cookie| cookie.to_str().unwrap());
    cookie.split(';').next().unwrap().into()
}

fn form_key(server: &Server, cookie: &str) -> String {
    let page = server
        .request("GET", "/admin", "")
        .header("cookie", cookie)
        .send()
        .unwrap();
    let page = page.text().unwrap();
    page.split_once("name=\"key\" value=\"")
        .map_or("", |(_, rest)| &rest[..64])
        .into()
}

#[test]
fn every_route_checks_every_role() {
    let world = World::new();
    let server = Server::start(&world);
    let a = server.nest(&world, "shop");
    let nest = server.nest_id("shop");
    let snapshot = text(&a.json(&["show"])["id"]);
    let link = json!({"nest": nest, "snapshot": snapshot});
    let (agent, human) = share(&a, &[]);
    let [agent, human] = [agent, human].map(|link| link.replace(&server.url, ""));
    let [own, other] = [nest.clone(), "0".repeat(32)];
    let callers = [
        ("nobody", String::new()),
        ("a link's secret", agent.replace("/a/", "")),
        ("read", server.token("read", Some(&own))),
        ("write", server.token("write", Some(&own))),
        ("another Nest's admin", server.token("admin", Some(&other))),
        ("this Nest's admin", server.token("admin", Some(&own))),
        ("admin", server.token("admin", None)),
    ];
    // Unlike `ADMIN`, a token that the server made is never throttled.
    let admin = &callers[6].1;
    const ANYONE: [u16; 7] = [200; 7];
    const ANY_TOKEN: [u16; 7] = [401, 401, 200, 200, 200, 200, 200];
    const READ: [u16; 7] = [401, 401, 200, 200, 404, 200, 200];
    const WRITE: [u16; 7] = [401, 401, 403, 200, 404, 200, 200];
    const OWN_ADMIN: [u16; 7] = [401, 401, 403, 403, 404, 200, 200];
    const ANY_ADMIN: [u16; 7] = [401, 401, 403, 403, 200, 200, 200];
    const REDIRECT: [u16; 7] = [401, 401, 403, 403, 404, 303, 303];
    const SIGN: [u16; 7] = [401, 401, 303, 303, 303, 303, 303];
    let pack = format!("/v1/files/nests/{nest}/packs/{}", Id::of(b"a pack"));
    let marker = format!(
        "/v1/files/fingerprints/{}/{nest}-shop",
        Id::of(b"a repository")
    );

    for (column, (caller, token)) in callers.iter().enumerate() {
        let made = |path: &str, body: &Value| text(&server.ask("POST", path, admin, body)["id"]);
        let a_token = || made("/v1/tokens", &json!({"role": "read", "nest": nest}));
        let cookie = session(&server, token);
        let key = form_key(&server, &cookie);
        let form = |fields: &str| format!("key={key}&{fields}");
        let none = String::new;
        let mut routes = vec![
            ("GET", "/".into(), none(), [303; 7]),
            ("GET", "/healthz".into(), none(), ANYONE),
            ("GET", "/agents/nests.md".into(), none(), ANYONE),
            ("GET", "/v1/whoami".into(), none(), ANY_TOKEN),
            ("GET", "/v1/files".into(), none(), ANY_TOKEN),
            (
                "GET",
                format!("/v1/files/nests/{nest}/descriptor"),
                none(),
                READ,
            ),
            ("PUT", pack.clone(), "a pack".into(), WRITE),
            ("DELETE", pack.clone(), none(), WRITE),
            ("PUT", marker.clone(), none(), WRITE),
            ("DELETE", marker.clone(), none(), OWN_ADMIN),
            ("GET", "/v1/tokens".into(), none(), ANY_ADMIN),
            (
                "POST",
                "/v1/tokens".into(),
                json!({"role": "admin", "nest": "shop"}).to_string(),
                OWN_ADMIN,
            ),
            (
                "DELETE",
                format!("/v1/tokens/{}", a_token()),
                none(),
                OWN_ADMIN,
            ),
            (
                "GET",
                "/v1/links".into(),
                none(),
                [401, 401, 403, 200, 200, 200, 200],
            ),
            ("POST", "/v1/links".into(), link.to_string(), WRITE),
            (
                "DELETE",
                format!("/v1/links/{}", made("/v1/links", &link)),
                none(),
                WRITE,
            ),
            ("GET", format!("/v1/trash/{nest}"), none(), OWN_ADMIN),
            (
                "POST",
                format!("/v1/trash/{nest}/restore"),
                none(),
                OWN_ADMIN,
            ),
            ("DELETE", format!("/v1/trash/{nest}"), none(), OWN_ADMIN),
            ("POST", format!("/v1/trash/{nest}/purge"), none(), WRITE),
            (
                "POST",
                "/admin/sign-in".into(),
                format!("token={token}"),
                SIGN,
            ),
            ("GET", "/admin".into(), none(), ANY_TOKEN),
            (
                "GET",
                format!("/admin/nests/{nest}"),
                none(),
                [401, 401, 303, 303, 404, 303, 303],
            ),
            (
                "POST",
                "/admin/tokens".into(),
                form("role=read&nest=shop"),
                OWN_ADMIN,
            ),
            (
                "POST",
                format!("/admin/tokens/{}/revoke", a_token()),
                form(""),
                REDIRECT,
            ),
            (
                "POST",
                "/admin/links".into(),
                form(&format!("nest={nest}&days=1")),
                WRITE,
            ),
            (
                "POST",
                format!("/admin/links/{}/revoke", made("/v1/links", &link)),
                form(""),
                [401, 401, 403, 303, 404, 303, 303],
            ),
            (
                "POST",
                format!("/admin/trash/{nest}/restore"),
                form(""),
                REDIRECT,
            ),
            (
                "GET",
                format!("/admin/tokens/{}/revoke", a_token()),
                none(),
                OWN_ADMIN,
            ),
            (
                "GET",
                format!("/admin/links/{}/revoke", made("/v1/links", &link)),
                none(),
                WRITE,
            ),
            (
                "GET",
                format!("/admin/trash/{nest}/restore"),
                none(),
                OWN_ADMIN,
            ),
            (
                "GET",
                format!("/admin/nests/{nest}/{snapshot}/agents"),
                none(),
                READ,
            ),
            ("GET", format!("{human}/agents"), none(), [404; 7]),
        ];
        for view in ["", "/timeline", "/diff", "/artifacts", "/patch"] {
            routes.push(("GET", format!("{human}{view}"), none(), ANYONE));
            routes.push((
                "GET",
                format!("/admin/nests/{nest}/{snapshot}{view}"),
                none(),
                READ,
            ));
        }
        routes.extend(
            ["", "/patch", "/bundle"].map(|part| ("GET", format!("{agent}{part}"), none(), ANYONE)),
        );
        routes.push(("POST", "/admin/sign-out".into(), form(""), SIGN));
        routes.push(("GET", "/admin".into(), none(), [401; 7]));
        for (method, path, body, expected) in routes {
            let mut request = server.request(method, &path, token).body(body);
            if !token.is_empty() {
                request = request.header("cookie", &cookie);
            }
            // So many failures from one address are throttled, which refuses them too.
            let answer = match status(request) {
                429 => 401,
                code => code,
            };
            assert_eq!(answer, expected[column], "{method} {path} as {caller}");
        }
    }
}

#[test]
fn a_nest_that_one_may_not_see_looks_like_none() {
    let world = World::new();
    let server = Server::start(&world);
    share(&server.nest(&world, "shop"), &[]);
    let token = server.token("admin", Some(&"0".repeat(32)));
    let b = server.sign_in(world.clone("b"), &token);
    assert_eq!(b.json(&["status"])["state"], "none");
    assert_eq!(server.files("", &token), [""; 0]);
    assert_eq!(
        server.ask("GET", "/v1/links", &token, &().into())["items"],
        json!([])
    );
    assert_eq!(b.items(&["token", "list"]).len(), 1);
    let answer = |nest: String| {
        server
            .request("GET", &format!("/v1/files/nests/{nest}/descriptor"), &token)
            .send()
            .unwrap()
            .text()
            .unwrap()
    };
    assert_eq!(answer(server.nest_id("shop")), answer("1".repeat(32)));
    assert_eq!(
        b.json(&["token", "create", "--role", "admin"])["nest"],
        "0".repeat(32)
    );
}

#[test]
fn tokens_are_made_used_and_revoked_from_the_command_line() {
    let world = World::new();
    let server = Server::start(&world);
    server.nest(&world, "shop");
    let admin = world.machine("admin");
    admin.fails(&["token", "list"], 1, "not signed in");
    for (input, code, said) in [
        ("wrong", 3, "refused the token"),
        ("", 1, "did not hold a token"),
    ] {
        let ran = admin.feed(NESTS, &["login", &server.url], input);
        assert!(ran.code == code && ran.stderr.contains(said), "{ran:?}");
    }
    let admin = server.sign_in(admin, ADMIN);
    admin.fails(
        &["token", "create", "--role", "read", "--nest", "absent"],
        1,
        "no such Nest",
    );
    let made = admin.json(&["token", "create", "--role", "read", "--nest", "shop"]);
    assert_eq!(admin.items(&["token", "list"])[0]["id"], made["id"]);

    let b = world
        .clone("b")
        .with("NESTS_SERVER", &server.url)
        .with("NESTS_TOKEN", text(&made["token"]));
    b.ok(&["resume"]);
    b.write("new.txt", "changed\n");
    b.ok(&["snapshot", "-m", "By a reader"]);
    b.fails(&["push"], 3, "needs a write token");
    admin.ok(&["token", "revoke", &text(&made["id"])]);
    let ran = b.nests(&["status"]);
    assert!(
        ran.code == 3 && ran.stdout.starts_with("Nest status unknown: "),
        "{ran:?}"
    );
    admin.fails(&["token", "revoke", &text(&made["id"])], 1, "no such token");

    admin.ok(&["logout", &server.url]);
    admin.fails(&["token", "list"], 1, "not signed in");
    assert!(holders_of(ADMIN, &world.path("admin-home")).is_empty());
}

#[test]
fn the_trash_keeps_a_file_for_thirty_days() {
    let world = World::new();
    let at = |day: &str| {
        let machine = world
            .machine("server")
            .with("NESTS_NOW", format!("2030-01-{day}T00:00:00Z"));
        Server::on(&machine, &world.folder("store"), &[])
    };
    let nest = "0".repeat(32);
    for (day, content) in [("01", "deleted first"), ("03", "deleted later")] {
        let server = at(day);
        let path = format!(
            "/v1/files/nests/{nest}/packs/{}",
            Id::of(content.as_bytes())
        );
        assert_eq!(
            status(server.request("PUT", &path, ADMIN).body(content)),
            200
        );
        assert_eq!(server.status("DELETE", &path, ADMIN), 200);
    }
    let machine = world
        .machine("server")
        .with("NESTS_NOW", "2030-02-01T00:00:00Z");
    let server = Server::on(&machine, &world.folder("store"), &[]);
    let holds = |content| !holders_of(content, &world.path("store")).is_empty();
    crate::support::eventually("the older file is swept", || !holds("deleted first"));
    assert!(holds("deleted later"));
    assert_eq!(
        server.ask("DELETE", &format!("/v1/trash/{nest}"), ADMIN, &().into())["erased"],
        1
    );
    assert!(!holds("deleted later"));
}

#[test]
fn forms_refuse_other_sites() {
    let world = World::new();
    let server = Server::start(&world);
    let cookie = session(&server, ADMIN);
    let create = |key: &str, site: &str| {
        let request = server
            .request("POST", "/admin/tokens", "")
            .header("cookie", &cookie);
        status(
            request
                .header("sec-fetch-site", site)
                .body(format!("role=admin&key={key}")),
        )
    };
    let key = form_key(&server, &cookie);
    assert_eq!(
        [
            create("", "same-origin"),
            create(&key, "cross-site"),
            create(&key, "same-site")
        ],
        [403; 3]
    );
    assert_eq!(
        server.ask("GET", "/v1/tokens", ADMIN, &().into())["items"],
        json!([])
    );
    assert_eq!(create(&key, "same-origin"), 200);
    // The cookie is good for the pages alone.
    assert_eq!(
        status(
            server
                .request("GET", "/v1/tokens", "")
                .header("cookie", &cookie)
        ),
        401
    );
}

#[test]
fn a_session_is_no_token_and_ends_with_time_and_with_its_token() {
    let world = World::new();
    let server = Server::start(&world);
    let token = server.token("read", None);
    let cookie = session(&server, &token);
    let opens = |server: &Server| {
        status(
            server
                .request("GET", "/admin", "")
                .header("cookie", &cookie),
        )
    };
    let secret = cookie.split_once('=').unwrap().1;
    assert_eq!(
        [opens(&server), server.status("GET", "/v1/whoami", secret)],
        [200, 401]
    );
    assert!(holders_of(secret, &world.path("store")).is_empty());
    let id = text(&server.ask("GET", "/v1/whoami", &token, &().into())["id"]);
    server.ask("DELETE", &format!("/v1/tokens/{id}"), ADMIN, &().into());
    assert_eq!(opens(&server), 401);

    let cookie = session(&server, ADMIN);
    let later = Server::on(
        &world
            .machine("later")
            .with("NESTS_NOW", "2099-01-01T00:00:00Z"),
        &world.folder("store"),
        &[],
    );
    assert_eq!(
        status(later.request("GET", "/admin", "").header("cookie", &cookie)),
        401
    );
}
