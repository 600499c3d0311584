//! A plain Nest goes only to readers who are shown to be restricted, or whom the user accepted.

use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};

use nests_engine::ErrorKind::{Refused, Usage};

use super::support::wire::{Wire, answer};
use super::support::{Machine, World, fails};
use crate::backend::Readers;
use crate::client::Consent;

const NOT_KNOWN: &str = "nests init --remote origin --plain";
const PLAIN: Consent = Consent {
    plain: true,
    public: false,
};

/// The world's repositories over HTTP.
pub(super) struct Host {
    pub url: String,
    /// The status that a request without credentials gets.
    pub anonymous: Arc<AtomicU16>,
}

impl Host {
    pub(super) fn start(world: &World, anonymous: u16) -> Self {
        let anonymous = Arc::new(AtomicU16::new(anonymous));
        let status = anonymous.clone();
        let root = world.path("");
        let wire = Wire::start(move |request, _| match status.load(SeqCst) {
            refused if refused != 200 && request.header("authorization").is_empty() => {
                let challenge = if refused == 401 {
                    "WWW-Authenticate: Basic\r\n"
                } else {
                    ""
                };
                answer(&format!("{refused} No"), challenge, "")
            }
            _ => request.pass_to_git(Command::new("git"), &root),
        });
        Self {
            url: wire.url,
            anonymous,
        }
    }

    /// A clone with credentials for the host, a Nest on it, and one snapshot that is not pushed.
    pub(super) fn user(&self, world: &World, name: &str) -> Machine {
        let machine = world.clone(name);
        machine.sh(&format!(
            "git remote set-url origin {}/origin.git; git config http.extraHeader 'Authorization: Basic bWU6'",
            self.url
        ));
        machine.init_new(name, "origin", false);
        machine.record(name);
        machine
    }
}

/// Has git reach every SSH URL by running its command here. Returns one for `origin.git`.
fn over_ssh(machine: &Machine, reserved: &TcpListener) -> String {
    machine.write(
        "../ssh",
        r#"for last; do :; done; exec sh -c "git ${last#git-}""#,
    );
    machine.sh(r#"git config core.sshCommand "sh $PWD/../ssh"; git config ssh.variant ssh"#);
    format!(
        "ssh://{}{}",
        reserved.local_addr().unwrap(),
        machine.root.with_file_name("origin.git").display()
    )
}

#[test]
fn only_a_demand_for_credentials_shows_that_a_host_is_private() {
    let world = World::new();
    let host = Host::start(&world, 401);
    let a = host.user(&world, "a");
    for status in [403, 404, 429, 500, 503] {
        host.anonymous.store(status, SeqCst);
        fails(a.push(), Refused, NOT_KNOWN);
    }
    assert!(!world.holds("origin.git", "the work of a"));
    host.anonymous.store(401, SeqCst);
    a.push().unwrap();
}

#[test]
fn accepting_unknown_readers_does_not_accept_a_host_that_turns_out_public() {
    let world = World::new();
    let host = Host::start(&world, 403);
    let a = host.user(&world, "a");
    a.init(|options| options.consent = PLAIN).unwrap();
    a.push().unwrap();
    host.anonymous.store(200, SeqCst);
    a.record("later");
    fails(a.push(), Refused, "is public");
    a.client().push(&mut a.nest(), None, true).unwrap();
    a.publish("again");
}

#[test]
fn an_ssh_host_takes_a_nest_that_is_encrypted_or_that_the_user_calls_plain() {
    let world = World::new();
    let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
    for (name, encrypt) in [("sealed", true), ("plain", false)] {
        let a = world.clone(name);
        a.sh(&format!(
            "git remote set-url origin {}",
            over_ssh(&a, &reserved)
        ));
        a.init_new(name, "origin", false);
        assert!(a.notices().contains(NOT_KNOWN));
        a.record(name);
        fails(a.push(), Refused, NOT_KNOWN);
        fails(a.share(), Refused, NOT_KNOWN);
        assert!(!world.holds("origin.git", "the work of"));
        a.init(|options| {
            options.encrypt = encrypt;
            options.consent.plain = !encrypt;
        })
        .unwrap();
        assert_eq!(a.push().unwrap().snapshots, 1);
    }
    assert!(world.holds("origin.git", "the work of plain"));
}

#[test]
fn consent_is_for_the_repository_that_it_was_given_for() {
    let world = World::new();
    let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
    let a = world.clone("a");
    let url = over_ssh(&a, &reserved);
    a.sh(&format!(
        "git clone -q --bare . ../other.git; git remote set-url origin {url}"
    ));
    a.init_at("origin");
    a.init(|options| options.consent = PLAIN).unwrap();
    a.publish("first");
    a.sh(&format!(
        "git remote set-url origin {}",
        url.replace("origin.git", "other.git")
    ));
    fails(a.push(), Refused, NOT_KNOWN);
    a.init_at("origin");
    fails(a.push(), Refused, NOT_KNOWN);
    assert!(!world.holds("other.git", "the work of"));
}

#[test]
fn a_rule_that_sends_pushes_elsewhere_is_followed_to_its_end() {
    let world = World::new();
    let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
    let a = world.clone("a");
    let folder = world.path("private.git");
    a.sh(&format!(
        "git init -q --bare ../private.git; git config url.{}.pushInsteadOf {}",
        over_ssh(&a, &reserved),
        folder.display()
    ));
    a.init_at("git+../private.git");
    a.record("first");
    fails(a.push(), Refused, "cannot tell who can read");
}

#[test]
fn a_second_remote_needs_its_own_consent() {
    let world = World::new();
    let host = Host::start(&world, 403);
    let a = host.user(&world, "a");
    a.init_at(&world.remote());
    a.init(|options| options.consent = PLAIN).unwrap();
    let client = a.client();
    client
        .add_remote(&mut a.nest(), "backup", "origin", Consent::default())
        .unwrap();
    fails(
        client.push(&mut a.nest(), Some("backup"), false),
        Refused,
        "nests remote add backup origin --plain",
    );
    client
        .add_remote(&mut a.nest(), "backup", "origin", PLAIN)
        .unwrap();
    client.push(&mut a.nest(), Some("backup"), false).unwrap();
}

#[test]
fn credentials_restrict_nothing_on_a_network_without_tls() {
    for url in [
        "https://example.org/nests",
        "http://127.0.0.1:7411",
        "http://localhost",
        "http://[::1]:80",
    ] {
        assert_eq!(Readers::behind_credentials_at(url), Readers::Restricted);
    }
    for url in [
        "http://example.org",
        "http://192.0.2.1:7411",
        "http://localhost.example.org",
    ] {
        assert!(matches!(
            Readers::behind_credentials_at(url),
            Readers::Unknown(_)
        ));
    }
}

#[test]
fn plain_without_a_remote_is_refused() {
    let world = World::new();
    let a = world.clone("a");
    fails(
        a.init(|options| options.consent = PLAIN),
        Usage,
        "--remote REMOTE --plain",
    );
    assert!(!a.has_nest());
}

#[test]
#[cfg(unix)]
fn other_accounts_cannot_enter_a_servers_store_or_a_folder_that_init_made() {
    use std::os::unix::fs::PermissionsExt as _;
    let world = World::new();
    world.sh("mkdir -p store/nests; chmod 755 store store/nests");
    let server = super::support::TestServer::start(&world);
    server.nest(&world, "shop").link();
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    let folders = std::fs::read_dir(world.path("store")).unwrap();
    assert_eq!(
        folders
            .map(|folder| mode(folder.unwrap().path()))
            .collect::<Vec<_>>(),
        [0o700; 4]
    );

    world.clone("b").init_new("b", "../made", false);
    assert_eq!(mode(world.path("made")) & 0o007, 0);
}
