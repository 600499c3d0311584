//! Transfers that are cut, and remotes that hang or refuse.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::wire::{Wire, answer};
use super::{Kind, Site, messages, random_bytes, record, state};
use crate::support::{Machine, World, holders_of, noise};

/// A server, behind a wire that passes so many requests and bytes. Of the first request too many,
/// only the answer is lost.
struct Fragile {
    site: Site,
    wire: Wire,
    requests: Arc<AtomicUsize>,
    bytes: Arc<AtomicUsize>,
}

const PLENTY: usize = 1 << 30;

impl Fragile {
    fn new() -> Self {
        let mut site = Site::new(Kind::Server);
        let [requests, bytes] = [PLENTY; 2].map(|left| Arc::new(AtomicUsize::new(left)));
        let (server, allowed, left) = (site.remote.clone(), requests.clone(), bytes.clone());
        let wire = Wire::start(move |request, number| {
            let spend = |size: usize| {
                left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(size))
                    .is_ok()
            };
            if number > allowed.load(SeqCst) || !spend(request.body.len()) {
                return Vec::new();
            }
            let answer = request.forward(&server);
            if number < allowed.load(SeqCst) && spend(answer.len()) {
                answer
            } else {
                Vec::new()
            }
        });
        site.remote.clone_from(&wire.url);
        Self {
            site,
            wire,
            requests,
            bytes,
        }
    }

    /// Whether the command got through on that many requests.
    fn survives(&self, requests: usize, machine: &Machine, args: &[&str]) -> bool {
        self.wire.take_count();
        self.requests.store(requests, SeqCst);
        let ran = machine.nests(args);
        self.requests.store(PLENTY, SeqCst);
        assert!(matches!(ran.code, 0 | 3), "after {requests}: {ran:?}");
        ran.code == 0
    }

    /// Cuts the command after `bytes`, runs it again, and returns the bytes that moved then.
    fn cost_of_retry(&self, bytes: usize, machine: &Machine, args: &[&str]) -> usize {
        self.bytes.store(bytes, SeqCst);
        assert_eq!(machine.nests(args).code, 3);
        self.bytes.store(PLENTY, SeqCst);
        machine.ok(args);
        PLENTY - self.bytes.load(SeqCst)
    }
}

#[test]
fn a_push_cut_at_any_request_leaves_the_remote_whole() {
    let fragile = Fragile::new();
    let (a, b) = (fragile.site.founder("a"), fragile.site.member("b"));
    for requests in 0.. {
        record(&a, &format!("cut{requests}"));
        let survived = fragile.survives(requests, &a, &["push"]);
        b.ok(&["pull", "--all"]);
        b.ok(&["fsck", "--remote"]);
        a.ok(&["push"]);
        if survived {
            assert!(requests > 4);
            break;
        }
    }
    b.ok(&["pull"]);
    assert_eq!(messages(&b), messages(&a));
}

#[test]
fn a_first_push_cut_at_any_request_is_finished_by_the_next() {
    let fragile = Fragile::new();
    for requests in 0.. {
        let (a, name) = (
            fragile.site.clone(&format!("a{requests}")),
            format!("n{requests}"),
        );
        a.ok(&[
            "init",
            "--new",
            "--name",
            &name,
            "--remote",
            &fragile.site.remote,
        ]);
        record(&a, &name);
        let survived = fragile.survives(requests, &a, &["push"]);
        a.ok(&["push"]);
        let b = fragile.site.clone(&format!("b{requests}"));
        b.ok(&[
            "resume",
            &format!("nests://{name}?remote={}", fragile.site.remote),
        ]);
        assert_eq!(messages(&b), [name].into());
        if survived {
            break;
        }
    }
}

#[test]
fn a_pull_cut_at_any_request_leaves_the_clone_whole() {
    let fragile = Fragile::new();
    fragile.site.founder("a");
    for requests in 0.. {
        let (b, pull) = (
            fragile.site.clone(&format!("b{requests}")),
            ["pull", "--all", &fragile.site.remote],
        );
        let survived = fragile.survives(requests, &b, &pull);
        let checked = b.nests(&["fsck"]);
        assert!(
            checked.code == 0 || checked.stderr.contains("no Nest yet"),
            "{checked:?}"
        );
        b.ok(&pull);
        assert_eq!(b.json(&["fsck"])["promised"], 0);
        assert_eq!(messages(&b).len(), 1);
        if survived {
            break;
        }
    }
}

#[test]
fn a_retry_moves_only_the_rest() {
    const MIB: usize = 1 << 20;
    let fragile = Fragile::new();
    let (a, b) = (fragile.site.founder("a"), fragile.site.member("b"));
    a.write("../large.bin", random_bytes(3, 44 * MIB));
    a.ok(&["artifact", "add", "../large.bin", "--name", "large"]);
    record(&a, "large");
    assert!(fragile.cost_of_retry(42 * MIB, &a, &["push"]) < 20 * MIB);
    assert!(fragile.cost_of_retry(42 * MIB, &b, &["pull", "--all"]) < 20 * MIB);
    b.ok(&["artifact", "get", "large", "-o", "../copy.bin"]);
    assert!(std::fs::read(b.root.join("../copy.bin")).unwrap() == random_bytes(3, 44 * MIB));
}

/// Each kind of remote that speaks HTTP, at `url`, is unknown, and work goes on without it.
fn is_unknown_over_http(url: &str) {
    let (world, token) = (World::new(), noise(4, 40));
    let remotes = [
        url.into(),
        format!("git+{url}/repo.git"),
        "s3://bucket/prefix".to_owned(),
    ];
    std::thread::scope(|scope| {
        for (number, remote) in remotes.iter().enumerate() {
            let settings = [
                ("NESTS_TIMEOUT", "1"),
                ("NESTS_SERVER", url),
                ("NESTS_TOKEN", &token),
                ("AWS_ENDPOINT_URL", url),
                ("AWS_ACCESS_KEY_ID", "test"),
                ("AWS_SECRET_ACCESS_KEY", &token),
            ];
            let a = world.clone(&format!("a{number}"));
            let (a, token) = (
                settings
                    .iter()
                    .fold(a, |a, (name, value)| a.with(name, value)),
                &token,
            );
            scope.spawn(move || {
                a.with("NESTS_TIMEOUT", "120")
                    .ok(&["init", "--new", "--remote", remote]);
                record(&a, "offline");
                for command in ["status", "push", "pull"] {
                    let ran = a.nests(&[command]);
                    assert!(
                        ran.code == 3 && !format!("{ran:?}").contains(token),
                        "{remote} {command}: {ran:?}"
                    );
                    assert!(command != "status" || ran.stdout.starts_with("Nest status unknown: "));
                }
                assert!(a.ok(&["context"]).contains("offline"));
                assert_eq!(holders_of(token, &a.root).first(), None);
            });
        }
    });
}

#[test]
fn a_remote_that_never_answers_is_unknown() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    is_unknown_over_http(&format!("http://{}", silent.local_addr().unwrap()));
}

#[test]
fn a_remote_that_hangs_up_is_unknown() {
    is_unknown_over_http(&Wire::start(|_, _| Vec::new()).url);
}

#[test]
fn a_remote_that_wants_other_credentials_is_unknown() {
    is_unknown_over_http(
        &Wire::start(|_, _| answer("401 Unauthorized", "WWW-Authenticate: Basic\r\n", "")).url,
    );
}

#[test]
fn a_sign_in_page_is_not_taken_for_an_empty_remote() {
    let page = "<html><body>Sign in to use this network</body></html>";
    let portal = Wire::start(|_, _| answer("200 OK", "Content-Type: text/html\r\n", page));
    let world = World::new();
    let a = world
        .clone("a")
        .with("NESTS_SERVER", &portal.url)
        .with("NESTS_TOKEN", noise(5, 40));
    assert_eq!(state(&a), "unknown");
}
