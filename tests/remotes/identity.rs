//! Which Nest is a repository's, and what becomes of two.

use super::wire::{Wire, answer};
use super::{Kind, Site, messages, publish, record, state};
use crate::support::{Machine, holders_of, noise};

/// Two clones whose first pushes did not see each other, the one with the lower id first.
fn founded_at_once(site: &Site, options: [&[&str]; 2]) -> [Machine; 2] {
    let mut machines = [("a", options[0]), ("b", options[1])].map(|(name, options)| {
        let machine = site.clone(name);
        machine.ok(&[&["init", "--remote", &site.remote], options].concat());
        publish(&machine, name);
        machine.sh("mkdir -p ../aside; cp -R ../remote/. ../aside; rm -r ../remote/*");
        machine
    });
    machines[0].sh("cp -R ../aside/. ../remote");
    machines.sort_by_cached_key(|machine| machine.json(&["pull"])["nest"].to_string());
    machines
}

fn nests_on(site: &Site) -> usize {
    std::fs::read_dir(site.world.path("remote/slugs/origin"))
        .unwrap()
        .count()
}

#[test]
fn either_founder_merges_two_nests_that_were_first_pushed_at_once() {
    for pusher in 0..2 {
        let site = Site::new(Kind::Directory);
        let machines = founded_at_once(&site, [&[], &[]]);
        machines[pusher].ok(&["push"]);
        assert_eq!(nests_on(&site), 1);
        assert_eq!(
            holders_of("the work of b", &site.world.path("remote")).len(),
            1
        );
        assert_eq!(
            messages(&site.member("fresh")),
            ["a", "b"].map(String::from).into()
        );

        let other = &machines[1 - pusher];
        assert_eq!(state(other), "differs");
        publish(other, "later");
        for machine in &machines {
            machine.ok(&["pull", "--all"]);
            assert_eq!(
                (messages(machine).len(), state(machine).as_str()),
                (3, "current")
            );
            machine.ok(&["fsck", "--remote"]);
        }
    }
}

#[test]
fn a_merge_that_was_cut_is_finished_by_the_next_push() {
    let site = Site::new(Kind::Directory);
    let [staying, leaving] = founded_at_once(&site, [&[], &[]]);
    let leaving = leaving.with("ID", leaving.json(&["pull"])["nest"].as_str().unwrap());
    leaving.sh(
        "nests push; cd ../aside; rm nests/$ID/descriptor; cp -R slugs fingerprints ../remote
        cp -R nests/$ID/packs ../remote/nests/$ID",
    );
    assert_eq!(nests_on(&site), 2);
    staying.ok(&["push"]);
    assert_eq!(leaving.sh("find ../remote/nests/$ID -type f"), "");
    assert_eq!(messages(&site.member("fresh")).len(), 2);
}

#[test]
fn nests_that_are_meant_to_be_apart_or_have_other_keys_are_not_merged() {
    for options in [["--new"], ["--encrypt"]] {
        let site = Site::new(Kind::Directory);
        for machine in founded_at_once(&site, [&[], &options]) {
            let ran = machine.nests(&["push"]);
            assert_eq!(
                (ran.code, ran.stderr.contains("encrypted differently")),
                (0, options == ["--encrypt"])
            );
            machine.ok(&["pull"]);
            assert_eq!((messages(&machine).len(), nests_on(&site)), (1, 2));
        }
        site.clone("c")
            .fails(&["pull", &site.remote], 1, "several Nests match");
    }
}

#[test]
#[ignore = "needs ssh"]
fn https_and_an_ssh_alias_find_one_nest_and_a_mismatch_is_offered_its_link() {
    let site = Site::new(Kind::Directory);
    // The URLs are only names: git may reach nothing but folders.
    let clone = |name: &str, url: &str| {
        let machine = site.clone(name).with("GIT_ALLOW_PROTOCOL", "file");
        machine.sh(&format!("git remote set-url origin {url}"));
        machine
    };
    let a = clone("a", "https://localhost/team/tool");
    a.ok(&["init", "--new", "--remote", &site.remote]);
    publish(&a, "first");
    let b = clone("b", "git@office:team/tool.git");
    b.fails(
        &["pull", &site.remote],
        1,
        "Pull one by its link: tool (nests://",
    );
    b.sh("mkdir ~/.ssh; printf 'Host office\\nHostName localhost\\n' > ~/.ssh/config");
    b.ok(&["pull", &site.remote]);
    assert_eq!(messages(&b), messages(&a));
}

#[test]
fn a_flag_that_points_at_another_repository_takes_its_identity_and_its_work() {
    let site = Site::new(Kind::Directory);
    let (meant, here) = (site.founder("meant"), site.clone("here"));
    here.sh("git remote set-url origin ../elsewhere.git; nests init --new; echo wrong > wrong.txt");
    let (there, own) = (
        here.json(&["-C", "../meant/sub", "status"]),
        meant.json(&["status"]),
    );
    assert_eq!(
        (&there["nest"], &there["fingerprint"]),
        (&own["nest"], &own["fingerprint"])
    );
    let files =
        here.json(&["-C", "../meant/sub", "snapshot", "-m", "There"])["work"]["files"].take();
    assert_eq!(
        (files.as_array().unwrap().len(), files[0]["path"].as_str()),
        (1, Some("first.txt"))
    );
    assert!(messages(&here).is_empty());
}

#[test]
fn a_server_named_by_a_committed_file_gets_no_token_and_no_data() {
    let (site, named) = (
        Site::new(Kind::Server),
        Wire::start(|_, _| answer("404 Not Found", "", "")),
    );
    let b = site.clone("b");
    let settings =
        serde_json::json!({"nest": "0".repeat(32), "name": noise(1, 8), "remote": named.url});
    b.write(".nests/config.json", settings.to_string());
    record(&b, "private");
    assert_eq!(state(&b), "unknown");
    b.fails(&["pull"], 3, "not signed in");
    b.fails(&["push"], 1, "nothing is sent");
    b.fails(&["token", "list"], 3, "not signed in");
    assert_eq!(named.take_count(), 0);
}
