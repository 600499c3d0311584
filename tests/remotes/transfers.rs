//! Remotes that hang or refuse.

use std::net::TcpListener;

use super::wire::{Wire, answer};
use super::{record, state};
use crate::support::{World, holders_of, noise};

/// Each kind of remote that speaks HTTP, at `url`, is unknown, and work goes on without it.
fn is_unknown_over_http(url: &str) {
    let world = World::new();
    let token = noise(4, 40);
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
            let a = settings
                .iter()
                .fold(a, |a, (name, value)| a.with(name, value));
            let token = &token;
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

#[test]
fn a_token_passes_no_proxy_that_no_proxy_rules_out_or_on_its_way_to_this_machine() {
    let [server, proxy] =
        [(); 2].map(|()| Wire::start(|_, _| answer("200 OK", "", r#"{"items": []}"#)));
    let world = World::new();
    let a = world
        .clone("a")
        .with("NESTS_TOKEN", noise(5, 40))
        .with("http_proxy", &proxy.url);
    for no_proxy in ["*", "example.org, *", ""] {
        assert_eq!(
            state(
                &a.with("NESTS_SERVER", &server.url)
                    .with("no_proxy", no_proxy)
            ),
            "none"
        );
        assert!(server.take_count() > 0 && proxy.take_count() == 0);
    }
}
