//! Git hosts with limits, many refs and their own ways of signing in; and machines with no set-up.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::git::host;
use super::wire::{Wire, answer};
use super::{Kind, Site, messages, publish, random_bytes, record, state};
use crate::support::{Machine, files_in};

const NO_ATOMIC: &str = "git config receive.advertiseAtomic false";
const TWO_REFS: &str = r#"printf '#!/bin/sh\n[ $(wc -l) -le 2 ]\n' > hooks/pre-receive"#;
const FIVE_REFS: &str =
    r#"printf '#!/bin/sh\n[ $(wc -l) -le 5 ] || { touch refused; exit 1; }\n' > hooks/pre-receive"#;
const SMALL_PUSHES: &str = "git config receive.maxInputSize 21m";
const OWN_COMMITS: &str = r#"cat > hooks/update <<'END'
#!/bin/sh
case $3 in *[!0]*) [ "$(git log -1 --format='%ae %ce' $3)" = 'test@example.com test@example.com' ];; esac
END"#;
const SLOW: &str = r#"printf '#!/bin/sh\nsleep 0.2\n' > hooks/pre-receive"#;
pub(super) const LIMITS: [&str; 6] = [
    NO_ATOMIC,
    TWO_REFS,
    FIVE_REFS,
    SMALL_PUSHES,
    OWN_COMMITS,
    SLOW,
];

fn over_http(site: &Site, name: &str, url: &str) -> Machine {
    let machine = site.clone(name);
    machine.sh(&format!("git remote set-url origin {url}/origin.git"));
    machine
}

#[test]
fn a_host_with_a_limit_carries_a_nest() {
    for limit in [NO_ATOMIC, TWO_REFS, OWN_COMMITS] {
        let site = Site::new(Kind::LimitedGit(limit));
        publish(&site.founder("a"), "second");
        assert_eq!(messages(&site.member("b")).len(), 2, "{limit}");
    }
}

#[test]
fn merging_packs_never_passes_five_refs() {
    let site = Site::new(Kind::LimitedGit(FIVE_REFS));
    let a = site.founder("a");
    for step in 0..10 {
        publish(&a, &format!("step{step}"));
    }
    assert!(!site.world.path("origin.git/refused").exists());
}

#[test]
#[ignore = "takes a minute"]
fn a_large_artifact_goes_in_pushes_of_one_pack() {
    let site = Site::new(Kind::LimitedGit(SMALL_PUSHES));
    let a = site.founder("a");
    a.write("../large", random_bytes(1, 50 << 20));
    a.ok(&["artifact", "add", "../large"]);
    publish(&a, "large");
    site.member("b")
        .ok(&["artifact", "get", "large", "-o", "../copy"]);
    a.sh("cmp ../large ../copy");
}

#[test]
fn a_hook_may_think_for_longer_than_a_host_may_be_silent() {
    let site = Site::new(Kind::Git);
    let a = site.founder("a");
    a.sh(r"cd ../origin.git; mkdir -p hooks; printf '#!/bin/sh\nsleep 3\n' > hooks/pre-receive; chmod +x hooks/*");
    publish(&a.with("NESTS_TIMEOUT", "2"), "slow");
}

#[test]
fn a_refused_push_names_its_cause_and_doctor_the_step() {
    for (status, code, said) in [
        ("403 Forbidden", 3, "right to write"),
        ("413 Too Large", 1, "client_max_body_size"),
    ] {
        let site = Site::new(Kind::Git);
        let machine = site.world.machine("host");
        let root = site.world.path("");
        let host = Wire::start(move |request, _| {
            match request.lines[0].starts_with("POST /origin.git/git-receive-pack") {
                true => answer(status, "", ""),
                false => request.pass_to_git(machine.command("git"), &root),
            }
        });
        let a = over_http(&site, "a", &host.url);
        a.ok(&["init", "--remote", "origin", "--encrypt"]);
        a.fails(&["push"], code, said);
        let report = a.nests(&["doctor", "--remote"]).stdout;
        assert!(
            report.contains("ok: remote list") && report.contains("error: remote write"),
            "{report}"
        );
    }
}

#[test]
fn doctor_tries_every_kind_of_remote_and_leaves_nothing() {
    for kind in [Kind::Directory, Kind::Git, Kind::Server] {
        let site = Site::new(kind);
        let a = site.founder("a");
        assert!(a.ok(&["doctor", "--remote"]).contains("ok: remote delete"));
        a.ok(&["fsck", "--remote"]);
    }
}

#[test]
fn a_cold_resume_connects_four_times_and_hears_of_no_other_ref() {
    let site = Site::new(Kind::Git);
    site.founder("a");
    let b = site.clone("b");
    b.sh("git -C ../origin.git update-ref refs/pull/1/head main; git -C ../origin.git branch other main
git config remote.origin.uploadpack 'f() { echo >> ../asked; git upload-pack \"$@\" | tee -a ../heard; }; f'");
    b.ok(&["resume"]);
    assert!(
        b.read("../asked").len() <= 4,
        "{}",
        b.read("../asked").len()
    );
    b.sh("grep -qa refs/nests/ ../heard; ! grep -a -e refs/pull -e heads/other ../heard");
}

#[test]
fn askpass_and_a_reset_of_the_helpers_apply() {
    let site = Site::new(Kind::Git);
    let host = host(&site.world, true);
    let a = over_http(&site, "a", &host.url);
    a.sh(r#"printf '#!/bin/sh\ncase $1 in U*) echo me;; *) echo sesame;; esac\n' > ~/ask; chmod +x ~/ask
git config --global credential.helper ''; git config --global --add credential.helper '!touch ~/asked; :'
git config credential.helper ''"#);
    let a = a.with("GIT_ASKPASS", site.world.path("a-home/ask"));
    a.ok(&["init", "--remote", "origin"]);
    publish(&a, "one");
    a.sh("test ! -e ~/asked");
}

#[test]
fn restore_gives_up_on_a_silent_origin() {
    let site = Site::new(Kind::Directory);
    let b = site.clone("b");
    let a = site.founder("a");
    a.sh("git commit -q --allow-empty -m more; git push -q");
    publish(&a, "second");
    b.ok(&["pull", &site.remote]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    b.sh(&format!(
        "git remote set-url origin git://{}/repo.git",
        silent.local_addr().unwrap()
    ));
    b.with("NESTS_TIMEOUT", "1")
        .fails(&["restore"], 3, "did not answer in time");
}

#[test]
fn a_repository_that_became_public_is_named_and_moved_to_an_encrypted_copy() {
    let site = Site::new(Kind::Git);
    let is_public = Arc::new(AtomicBool::new(false));
    let machine = site.world.machine("host");
    let root = site.world.path("");
    let answers_anyone = is_public.clone();
    let host = Wire::start(move |request, _| {
        if request.header("authorization").is_empty() && !answers_anyone.load(Ordering::SeqCst) {
            return answer("401 Unauthorized", "WWW-Authenticate: Basic\r\n", "");
        }
        request.pass_to_git(machine.command("git"), &root)
    });
    let [a, b] =
        ["a", "b"].map(|name| over_http(&site, name, &host.url.replace("//", "//me:sesame@")));
    a.ok(&["init", "--remote", "origin"]);
    publish(&a, "one");
    b.ok(&["pull"]);
    publish(&b, "two");
    is_public.store(true, Ordering::SeqCst);
    assert!(a.ok(&["status"]).contains("is public now"));
    a.fails(&["push"], 1, "nests encrypt");
    a.ok(&["encrypt"]);
    record(&b, "three");
    assert!(b.nests(&["push"]).code != 0 && site.holders_of("the work of").is_empty());
    b.fails(&["pull"], 1, "key");
    let b = b.with("NESTS_KEY", a.ok(&["key", "export"]).trim());
    b.ok(&["pull"]);
    b.ok(&["push"]);
    a.ok(&["pull"]);
    assert!(messages(&a).len() == 3 && site.holders_of("the work of").is_empty());
}

#[test]
fn encrypt_replaces_the_plain_copy_in_a_folder_and_on_a_server() {
    for kind in [Kind::Directory, Kind::Server] {
        let site = Site::new(kind);
        let a = site.founder("a");
        a.ok(&["encrypt"]);
        assert!(site.holders_of("the work of").is_empty() && state(&a) == "current");
        let b = site
            .clone("b")
            .with("NESTS_KEY", a.ok(&["key", "export"]).trim());
        b.ok(&["resume", &site.remote]);
        assert_eq!(b.read("first.txt"), "the work of first\n");
    }
}

#[test]
fn a_machine_that_lost_its_key_goes_on_and_the_others_are_told() {
    let site = Site::new(Kind::Directory);
    let a = site.clone("a");
    a.ok(&["init", "--remote", &site.remote, "--encrypt"]);
    publish(&a, "one");
    let lost = a.with("NESTS_HOME", site.world.folder("empty"));
    let b = site
        .clone("b")
        .with("NESTS_KEY", a.ok(&["key", "export"]).trim());
    b.ok(&["pull", &site.remote]);
    lost.ok(&["init", "--new", "--encrypt", "--name", "second"]);
    lost.ok(&["push"]);
    assert!(b.ok(&["status"]).contains("another Nest there"));
}

#[test]
fn the_environment_alone_is_enough_and_the_last_push_is_done_when_the_session_ends() {
    let site = Site::new(Kind::Directory);
    let [a, b] = ["a", "b"].map(|name| site.clone(name).with("NESTS_REMOTE", &site.remote));
    a.ok(&["push"]);
    publish(&a, "one");
    b.ok(&["resume"]);
    b.ok(&["init", "--auto-push"]);
    b.write("last", "edit");
    let end =
        serde_json::json!({"hook_event_name": "SessionEnd", "session_id": "s", "cwd": b.root});
    b.feed("nests", &["hook", "claude"], end.to_string());
    a.ok(&["resume"]);
    assert_eq!(a.read("last"), "edit");
}

#[test]
fn a_folder_stays_open_to_its_group_whatever_the_umask() {
    let site = Site::new(Kind::Directory);
    site.clone("a").sh(&format!(
        "chmod 2770 {0}; umask 077; nests init --remote {0}; nests snapshot -m one; nests push",
        site.remote
    ));
    let remote = site.world.path("remote");
    let files = files_in(&remote);
    assert!(files.len() > 4);
    for file in files.keys() {
        let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o077;
        assert_eq!((mode(file), mode(file.parent().unwrap())), (0o040, 0o070));
    }
}
