//! Keys, and what a remote sees without one.

use super::{Kind, Site, messages, publish, record, state};
use crate::support::{Machine, NESTS, files_in, holders_of};

/// Also returns the key.
fn encrypted(site: &Site) -> (Machine, String) {
    let a = site.clone("a");
    a.ok(&["init", "--encrypt", "--remote", &site.remote]);
    publish(&a, "first");
    let key = a.ok(&["key", "export"]).trim().to_owned();
    (a, key)
}

#[test]
fn a_missing_or_wrong_key_says_just_that() {
    let site = Site::new(Kind::Directory);
    let ((a, key), b, pull) = (encrypted(&site), site.clone("b"), ["pull", &site.remote]);
    let wrong = format!("nests-key-1-{}", "0".repeat(64));
    b.fails(&pull, 1, "key is missing");
    b.with("NESTS_KEY", &wrong).fails(&pull, 1, "wrong key");
    b.with("NESTS_KEY", "open up").fails(&pull, 1, "not a key");
    b.fails(&["key", "import"], 1, "not a key");
    assert_eq!(b.feed(NESTS, &["key", "import"], &wrong).code, 0);
    b.fails(&pull, 1, "wrong key");
    b.sh("test ! -e .git/nests");

    b.with("NESTS_KEY", &key).ok(&["resume", &site.remote]);
    assert_eq!(b.read("first.txt"), "the work of first\n");
    record(&b, "second");
    b.fails(&["push"], 1, "key is missing");
    for folder in [a.root, b.root, site.world.path("remote")] {
        assert_eq!(holders_of(&key, &folder).first(), None);
    }
}

#[test]
fn the_remote_sees_no_id_of_a_snapshot() {
    let site = Site::new(Kind::Directory);
    let id = encrypted(&site).0.json(&["show"])["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let raw: Vec<_> = (0..8)
        .map(|at| u8::from_str_radix(&id[2 * at..][..2], 16).unwrap())
        .collect();
    let shows_it = |folder| {
        files_in(&site.world.path(folder))
            .values()
            .any(|bytes| bytes.windows(8).any(|window| window == raw))
    };
    assert!(shows_it("a/.git/nests") && !shows_it("remote"));
}

#[test]
fn a_nest_that_was_pushed_plain_is_encrypted_only_as_a_new_one() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    a.fails(&["key", "export"], 1, "not encrypted");
    a.fails(&["init", "--encrypt"], 1, "nests encrypt");
    a.ok(&["init", "--new", "--encrypt"]);
    publish(&a, "confidential");
    assert_eq!(state(&a), "current");
    assert!(site.holders_of("confidential").is_empty());
    assert_eq!(messages(&a).len(), 2);
}
