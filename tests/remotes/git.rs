//! A Nest under `refs/nests/` of a git remote.

use std::net::TcpListener;

use super::wire::{Wire, answer};
use super::{Kind, Site, messages, publish, random_bytes, record, state};
use crate::support::{Background, World, eventually, files_in, holders_of};

/// Serves the world's repositories with `git http-backend`; if private, only to `me:sesame`.
pub(super) fn host(world: &World, private: bool) -> Wire {
    let machine = world.machine("host");
    let root = world.path("");
    Wire::start(move |request, _| {
        if private && request.header("authorization") != "Basic bWU6c2VzYW1l" {
            return answer("401 Unauthorized", "WWW-Authenticate: Basic\r\n", "");
        }
        request.pass_to_git(machine.command("git"), &root)
    })
}

fn nest_refs(site: &Site) -> usize {
    site.world
        .machine("host")
        .sh("git -C ../origin.git for-each-ref refs/nests")
        .lines()
        .count()
}

#[test]
fn the_repository_gains_nothing_and_its_hooks_do_not_run() {
    let site = Site::new(Kind::Git);
    let a = site.clone("a");
    a.sh(r#"mkdir -p .git/hooks ~/hooks; printf '#!/bin/sh\ntouch ~/ran; exit 1\n' > ~/hooks/pre-push
        chmod +x ~/hooks/pre-push; cp ~/hooks/pre-push .git/hooks; git config --global core.hooksPath ~/hooks"#);
    let repository = || {
        (
            a.sh("git for-each-ref; git ls-remote --heads --tags origin"),
            files_in(&a.root.join(".git/objects")),
        )
    };
    let before = repository();
    let said = a.nests(&["init", "--remote", "origin"]).stderr;
    assert!(
        said.contains("everyone who can read origin") && said.contains("--encrypt"),
        "{said}"
    );
    publish(&a, "one");
    publish(&site.member("b"), "two");
    a.ok(&["pull", "--all"]);
    assert!(repository() == before);
    a.sh("test ! -e ~/ran; test ! -e .git/FETCH_HEAD");
    assert!(nest_refs(&site) > 0);
    assert_eq!(files_in(&site.world.path("tmp")).keys().next(), None);
}

#[test]
fn origin_is_never_chosen_for_the_user() {
    let site = Site::new(Kind::Git);
    let a = site.world.nest("a");
    record(&a, "one");
    a.fails(&["push"], 1, "no remote");
    assert_eq!((state(&a).as_str(), nest_refs(&site)), ("local", 0));
}

#[test]
fn origin_is_no_fallback_for_a_remote_that_cannot_be_used() {
    let site = Site::new(Kind::Git);
    let a = site.clone("a");
    a.ok(&["init", "--remote", "git+../absent.git"]);
    record(&a, "one");
    a.fails(&["push"], 3, "absent.git");
    a.fails(&["share"], 3, "absent.git");
    assert_eq!(nest_refs(&site), 0);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs script, of util-linux"]
fn ssh_finds_no_terminal_to_ask_for_a_passphrase_on() {
    let site = Site::new(Kind::Git);
    let a = site.founder("a");
    let nobody = TcpListener::bind("127.0.0.1:0").unwrap();
    a.write(
        "../ssh",
        "(: < /dev/tty) && echo asked >&2; echo askpass $SSH_ASKPASS_REQUIRE >&2; exit 255",
    );
    a.with("AT", nobody.local_addr().unwrap().to_string())
        .sh(r#"git remote set-url origin ssh://$AT/repo.git
        git config core.sshCommand "sh $PWD/../ssh"; git config ssh.variant ssh"#);
    let ran = a.feed(
        "script",
        &["-qec", ": < /dev/tty && nests push", "/dev/null"],
        "",
    );
    assert!(ran.code == 3 && !ran.stdout.contains("asked"), "{ran:?}");
    assert!(
        ran.stdout.contains("askpass never") && ran.stdout.contains("load the SSH key"),
        "{ran:?}"
    );
}

#[test]
fn a_separate_repository_keeps_the_nest_off_origin() {
    let site = Site::new(Kind::Git);
    let a = site.clone("a");
    a.sh("git init -q --bare ../private.git");
    a.ok(&["init", "--remote", "git+../private.git"]);
    record(&a, "one");
    let link = a.json(&["share"])["agent_link"]
        .as_str()
        .unwrap()
        .to_owned();
    let b = site.clone("b");
    b.ok(&["resume", &link]);
    assert_eq!(
        (b.read("one.txt").as_str(), nest_refs(&site)),
        ("the work of one\n", 0)
    );
}

#[test]
fn discovery_asks_each_git_remote_once() {
    let site = Site::new(Kind::Git);
    site.founder("a");
    let b = site.clone("b");
    b.sh("git config remote.origin.uploadpack 'echo >> ../asked; git upload-pack'");
    assert!(
        b.ok(&["status"])
            .starts_with("Discovered remote: nests://origin\nRun: nests pull nests://origin")
    );
    assert_eq!(b.read("../asked"), "\n");
    b.sh("test ! -e .nests; test ! -e .git/nests");
}

#[test]
fn a_fork_finds_the_nest_of_upstream() {
    let site = Site::new(Kind::Git);
    site.founder("a");
    let b = site.clone("b");
    b.sh("git clone -q --bare ../origin.git ../fork.git; git remote rename origin upstream; git remote add origin ../fork.git");
    assert_eq!(state(&b), "discovered");
    b.ok(&["resume"]);
    assert_eq!(b.read("first.txt"), "the work of first\n");
}

#[test]
fn a_renamed_repository_keeps_its_nest() {
    let site = Site::new(Kind::Git);
    let a = site.founder("a");
    let b = site.world.machine("b");
    b.sh("mv ../origin.git ../renamed.git; git clone -q ../renamed.git .");
    assert_eq!(state(&b), "discovered");
    b.ok(&["resume"]);
    publish(&b, "second");
    assert_eq!(state(&a), "unknown");
    a.sh("git remote set-url origin ../renamed.git");
    a.ok(&["resume"]);
    assert_eq!(a.read("second.txt"), "the work of second\n");
}

#[test]
fn refs_that_vanish_are_pushed_again() {
    let site = Site::new(Kind::Git);
    let a = site.founder("a");
    a.sh("git push -q --mirror origin");
    assert_eq!((state(&a).as_str(), nest_refs(&site)), ("ahead", 0));
    a.ok(&["push"]);
    assert_eq!(messages(&site.member("b")), messages(&a));
}

#[test]
fn a_host_that_rejects_the_namespace_is_named_as_the_cause() {
    let site = Site::new(Kind::Git);
    let a = site.clone("a");
    a.sh(r#"cd ../origin.git; mkdir -p hooks; printf '#!/bin/sh\necho only branches here; exit 1\n' > hooks/update; chmod +x hooks/update"#);
    a.ok(&["init", "--remote", "origin"]);
    record(&a, "one");
    a.fails(&["push"], 1, "rejected the push to refs/nests/");
    a.fails(&["push"], 1, "only branches here");
    assert_eq!((state(&a).as_str(), nest_refs(&site)), ("ahead", 0));
}

#[test]
fn the_checkouts_url_rules_and_ssh_command_apply() {
    let site = Site::new(Kind::Git);
    let nobody = TcpListener::bind("127.0.0.1:0").unwrap();
    let a = site
        .clone("a")
        .with("AT", nobody.local_addr().unwrap().to_string());
    a.sh(r#"echo 'for last; do :; done; echo "$last" >> ~/calls; exec sh -c "git ${last#git-}"' > ~/ssh
        git config core.sshCommand "sh $HOME/ssh"; git config ssh.variant ssh
        git config "url.ssh://$AT$(dirname "$PWD")/.insteadOf" "$PWD/alias/"
        git remote set-url origin "$PWD/alias/origin.git""#);
    a.ok(&["init", "--remote", "origin"]);
    a.fails(&["push"], 1, "nests init --remote origin --plain");
    a.ok(&["init", "--remote", "origin", "--plain"]);
    publish(&a, "one");
    publish(&site.member("b"), "two");
    a.ok(&["resume"]);
    assert_eq!(a.read("two.txt"), "the work of two\n");
    assert!(a.sh("cat ~/calls").contains("git-receive-pack"));
}

#[test]
fn a_public_repository_takes_no_plain_push_unless_told_to() {
    let site = Site::new(Kind::Git);
    let host = host(&site.world, false);
    let [plain, encrypted] = ["plain", "encrypted"].map(|name| {
        let machine = site.clone(name);
        machine.sh(&format!(
            "git remote set-url origin {}/origin.git",
            host.url
        ));
        machine.ok(&["init", "--new", "--name", name, "--remote", "origin"]);
        record(&machine, name);
        machine.fails(&["push"], 1, "is public");
        machine.fails(&["share"], 1, "is public");
        machine
    });
    let mirrored = site.clone("mirrored");
    mirrored.sh(&format!(
        "git remote set-url --push origin {}/origin.git",
        host.url
    ));
    mirrored.ok(&["init", "--new", "--name", "mirrored", "--remote", "origin"]);
    record(&mirrored, "mirrored");
    mirrored.fails(&["push"], 1, "is public");
    assert_eq!(nest_refs(&site), 0);
    encrypted.ok(&["init", "--encrypt"]);
    encrypted.ok(&["push"]);
    assert!(nest_refs(&site) > 0 && site.holders_of("the work of").is_empty());
    plain.ok(&["push", "--public"]);
    publish(&plain, "again");
    assert!(!site.holders_of("the work of again").is_empty());
}

#[test]
fn credentials_reach_a_private_repository_and_nothing_else() {
    let site = Site::new(Kind::Git);
    let host = host(&site.world, true);
    let with_password = format!("{}/origin.git", host.url.replace("//", "//me:sesame@"));
    let a = site.clone("a");
    let b = site.clone("b");
    a.sh(&format!("git remote set-url origin {with_password}"));
    a.fails(
        &["init", "--remote", &format!("git+{with_password}")],
        1,
        "holds a credential",
    );
    a.ok(&["init", "--remote", "origin"]);
    record(&a, "one");
    let shared = a.nests(&["share"]);
    assert!(
        shared.code == 0 && !format!("{shared:?}").contains("sesame"),
        "{shared:?}"
    );
    assert_eq!(holders_of("sesame", &a.root), [a.root.join(".git/config")]);
    assert!(site.holders_of("sesame").is_empty());

    b.sh(&format!(
        "git remote set-url origin {}/origin.git",
        host.url
    ));
    assert_eq!(state(&b), "unknown");
    b.sh("git config credential.helper '!f() { echo username=me; echo password=sesame; }; f'");
    b.ok(&["resume", "origin"]);
    publish(&b, "two");
    assert_eq!(a.json(&["pull"])["snapshots"], 1);
}

#[test]
fn a_transport_that_hangs_is_ended_with_all_that_it_started() {
    let site = Site::new(Kind::Git);
    let a = site.founder("a");
    a.sh("mkfifo ../held; git config remote.origin.uploadpack 'sleep 300 3> ../held; :'");
    for command in ["status", "push"] {
        // The pipe is at its end once no process has it open.
        let mut reader = Background(a.command("cat").arg("../held").spawn().unwrap());
        let ran = a.with("NESTS_TIMEOUT", "3").nests(&[command]);
        assert!(
            ran.code == 3 && format!("{ran:?}").contains("did not answer in time"),
            "{ran:?}"
        );
        eventually("the transport ends", || {
            reader.0.try_wait().unwrap().is_some()
        });
    }
}

#[test]
fn pushes_send_only_what_is_new_and_refs_stay_few() {
    let site = Site::new(Kind::Git);
    let a = site.founder("a");
    a.write("large.bin", random_bytes(6, 3 << 20));
    publish(&a, "large");
    let size = || {
        files_in(&site.world.path("origin.git/objects"))
            .values()
            .map(Vec::len)
            .sum::<usize>()
    };
    let before = size();
    for number in 0..20 {
        publish(&a, &format!("step{number}"));
        assert!(nest_refs(&site) <= 24);
    }
    assert!(size() - before < 1 << 20);
}
