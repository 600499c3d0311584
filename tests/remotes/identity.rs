//! Which Nest is a repository's.

use super::wire::{Wire, answer};
use super::{Kind, Site, messages, publish, record, state};
use crate::support::noise;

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
    let meant = site.founder("meant");
    let here = site.clone("here");
    here.sh("git remote set-url origin ../elsewhere.git; nests init --new; echo wrong > wrong.txt");
    let there = here.json(&["-C", "../meant/sub", "status"]);
    let own = meant.json(&["status"]);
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
    let site = Site::new(Kind::Server);
    let named = Wire::start(|_, _| answer("404 Not Found", "", ""));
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
