//! Starting, bounds, the log and stopping.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::TcpStream;

use nests_engine::object::Id;

use super::{ADMIN, Server, get, share, status, text};
use crate::support::{World, eventually, holders_of};

fn pack_path(content: &[u8]) -> String {
    format!(
        "/v1/files/nests/{}/packs/{}",
        "0".repeat(32),
        Id::of(content)
    )
}

/// Sends the head of an upload, and returns the first answer's status.
fn begin_upload(server: &Server, path: &str, token: &str, length: usize) -> (TcpStream, String) {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let head = format!(
        "PUT {path} HTTP/1.1\r\nhost: nests\r\nauthorization: Bearer {token}\r\nexpect: 100-continue\r\ncontent-length: {length}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    let mut start = [0; "HTTP/1.1 100".len()];
    stream.read_exact(&mut start).unwrap();
    (stream, String::from_utf8_lossy(&start[9..]).into_owned())
}

#[test]
fn it_starts_with_no_set_up_and_shows_its_admin_token_once() {
    let world = World::new();
    let machine = world.machine("server");
    let token = text(&Server::run(&machine, &["serve"]).greeting["admin_token"]);
    let again = Server::run(&machine, &["serve"]);
    assert!(again.greeting["admin_token"].is_null());
    assert_eq!(again.status("GET", "/v1/tokens", &token), 200);
    assert!(get(&format!("{}/agents/nests.md", again.url)).contains("nests status"));

    machine.fails(
        &["serve", "--listen", again.url.trim_start_matches("http://")],
        1,
        "cannot listen",
    );
    let serve = ["serve", "--listen", "127.0.0.1:0"];
    machine.fails(
        &[&serve[..], &["--store", &again.url]].concat(),
        2,
        "a folder or s3://",
    );
    machine.fails(
        &[&serve[..], &["--public-url", "nests.example.com"]].concat(),
        2,
        "public URL",
    );
}

#[test]
fn behind_a_proxy_links_and_cookies_follow_the_public_url() {
    let world = World::new();
    let public = "https://nests.example.com/team";
    let server = Server::on(
        &world.machine("server"),
        &world.folder("store"),
        &["--public-url", public],
    );
    let a = server.nest(&world, "shop");
    let (agent, human) = share(&a, &[]);
    let page = get(&format!(
        "{}{}",
        server.url,
        human.strip_prefix(public).unwrap()
    ));
    assert!(page.contains(&format!("nests resume {agent}")) && page.contains("href=\"/team/h/"));
    let signed_in = server
        .request("POST", "/admin/sign-in", "")
        .body(format!("token={ADMIN}"))
        .send()
        .unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap();
    assert!(
        cookie.contains("Path=/team/admin;")
            && cookie.ends_with("HttpOnly; SameSite=Strict; Secure")
    );
}

#[test]
fn no_token_or_link_is_logged_or_stored() {
    let world = World::new();
    let server = Server::start(&world);
    let (agent, human) = share(&server.nest(&world, "shop"), &[]);
    let token = server.token("admin", None);
    let secret = agent.rsplit('/').next().unwrap();
    get(&format!("{agent}/patch"));
    get(&human);
    for path in [
        format!("/v1/tokens/{token}"),
        format!("/{secret}"),
        format!("/v1/whoami?token={token}"),
    ] {
        server.status("GET", &path, &token);
    }
    status(
        server
            .request("POST", "/admin/sign-in", "")
            .body(format!("token={token}")),
    );
    let log = server.log();
    assert!(
        log.contains("127.0.0.1 GET /h/… 200") && log.contains("POST /admin/sign-in 303"),
        "{log}"
    );
    for secret in [ADMIN, &token[..14], &secret[..12]] {
        assert!(!log.contains(secret), "{log}");
        assert!(holders_of(secret, &world.path("store")).is_empty());
    }
}

#[test]
fn bodies_are_bounded_and_refused_before_they_are_sent() {
    let world = World::new();
    let server = Server::start(&world);
    let path = pack_path(b"");
    assert_eq!(begin_upload(&server, &path, ADMIN, 32 << 20).1, "100");
    assert_eq!(begin_upload(&server, &path, ADMIN, (32 << 20) + 1).1, "413");
    assert_eq!(begin_upload(&server, &path, "wrong", 100).1, "401");
    assert_eq!(
        begin_upload(&server, "/v1/links", ADMIN, (16 << 10) + 1).1,
        "413"
    );
    assert_eq!(
        status(server.request("POST", "/v1/tokens", ADMIN).body("{")),
        400
    );
    assert_eq!(server.files("", ADMIN), [""; 0]);
}

#[test]
fn slow_readers_past_the_memory_budget_hold_nobody_up() {
    let world = World::new();
    let server = Server::start(&world);
    let pack = vec![7; 32 << 20];
    let path = pack_path(&pack);
    assert_eq!(
        status(server.request("PUT", &path, ADMIN).body(pack.clone())),
        200
    );
    let mut unread: Vec<_> = (0..10)
        .map(|_| server.request("GET", &path, ADMIN).send().unwrap())
        .collect();
    assert!(unread.pop().unwrap().bytes().unwrap() == pack);
}

#[test]
fn stalled_downloads_make_way_and_are_not_taken_for_whole() {
    const SIZE: usize = 24 << 20;
    let world = World::new();
    let server = Server::start(&world);
    let a = server.nest(&world, "shop");
    a.write("../large", vec![0; SIZE]);
    a.sh("nests artifact add ../large --name large; nests snapshot -m Large");
    let url = format!("{}/artifact/large", share(&a, &[]).0);
    let stalled: Vec<_> = (0..8)
        .map(|_| server.client.get(&url).send().unwrap())
        .collect();
    let pack = vec![7; 2 << 20];
    assert_eq!(
        status(server.request("PUT", &pack_path(&pack), ADMIN).body(pack)),
        200
    );
    assert_eq!(get(&url).len(), SIZE);
    let whole: Vec<_> = stalled
        .into_iter()
        .filter_map(|answer| answer.bytes().ok())
        .collect();
    assert!(whole.len() < 8 && whole.iter().all(|bytes| bytes.len() == SIZE));
}

#[test]
fn a_silent_connection_is_closed_and_half_an_upload_is_not_stored() {
    let world = World::new();
    let server = Server::on(
        &world.machine("server").with("NESTS_TIMEOUT", "1"),
        &world.folder("store"),
        &[],
    );
    let idle = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let (mut upload, _) = begin_upload(&server, &pack_path(b"half"), ADMIN, 8);
    upload.write_all(b"half").unwrap();
    for mut stream in [idle, upload] {
        stream
            .set_read_timeout(Some(std::time::Duration::from_secs(50)))
            .unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    assert_eq!(server.files("", ADMIN), [""; 0]);
}

#[test]
fn idle_connections_cannot_take_every_slot() {
    let world = World::new();
    let server = Server::start(&world);
    let is_kept_open = |stream: &mut TcpStream| {
        stream
            .write_all(b"GET /healthz HTTP/1.1\r\nhost: nests\r\n\r\n")
            .unwrap();
        let lines = BufReader::new(stream).lines().map(Result::unwrap);
        !lines
            .take_while(|line| !line.is_empty())
            .any(|line| line == "connection: close")
    };
    let idle: Vec<_> = (0..300)
        .map(|_| TcpStream::connect(server.url.trim_start_matches("http://")).unwrap())
        .map_while(|mut stream| is_kept_open(&mut stream).then_some(stream))
        .collect();
    assert!((250..=256).contains(&idle.len()), "{}", idle.len());
    assert_eq!(server.status("GET", "/healthz", ""), 200);
}

#[test]
fn failed_sign_ins_are_throttled_without_locking_out_issued_tokens() {
    let world = World::new();
    let server = Server::start(&world);
    let token = server.token("read", None);
    let answers: Vec<_> = (0..21)
        .map(|_| server.status("GET", "/v1/whoami", "wrong"))
        .collect();
    assert_eq!(answers, [&[401; 20][..], &[429]].concat());
    assert_eq!(server.status("GET", "/v1/whoami", ADMIN), 429);
    assert_eq!(server.status("GET", "/v1/whoami", &token), 200);
}

#[test]
fn it_finishes_an_upload_before_it_stops() {
    let world = World::new();
    let mut server = Server::start(&world);
    let content = b"sent after the signal";
    let (mut upload, answer) = begin_upload(&server, &pack_path(content), ADMIN, content.len());
    assert_eq!(answer, "100");
    server
        .machine
        .sh(&format!("kill -TERM {}", server.process.0.id()));
    let address = upload.peer_addr().unwrap();
    eventually("it stops listening", || {
        TcpStream::connect(address).is_err()
    });
    upload.write_all(content).unwrap();
    let mut rest = String::new();
    upload.read_to_string(&mut rest).unwrap();
    assert!(rest.contains("HTTP/1.1 200"), "{rest}");
    assert!(server.process.0.wait().unwrap().success());
    assert_eq!(
        holders_of("after the signal", &world.path("store")).len(),
        1
    );
}
