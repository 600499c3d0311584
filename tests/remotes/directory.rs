//! A folder as the remote, which also makes it easy to damage one.

use super::{Kind, Site, damage, messages, publish, random_bytes, record, state, stored};

#[test]
fn a_folder_that_is_not_mounted_is_unknown() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    record(&a, "offline");
    for unmount in ["mv ../remote ../away", "mkdir ../remote"] {
        a.sh(unmount);
        assert_eq!(state(&a), "unknown");
        a.fails(&["push"], 3, "Mount");
        a.fails(&["pull"], 3, "Mount");
    }
    a.sh("rmdir ../remote; mv ../away ../remote");
    assert_eq!(a.json(&["push"])["snapshots"], 1);
}

#[test]
fn a_damaged_pack_of_content_is_named_and_stays_out() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    a.write("data.bin", random_bytes(7, 100_000));
    publish(&a, "data");
    let pack = damage(&stored(&site.world.path("remote"), "packs")[0]);
    let b = site.member("b");
    b.fails(&["restore"], 1, &pack[..12]);
    b.fails(&["pull", "--all"], 1, &pack[..12]);
    assert_eq!(b.sh("git status --porcelain"), "");
    b.ok(&["fsck"]);

    assert_eq!(a.nests(&["fsck", "--remote"]).code, 1);
    assert!(a.ok(&["fsck", "--repair"]).contains(&pack[..12]));
    b.ok(&["resume"]);
    assert!(std::fs::read(b.root.join("data.bin")).unwrap() == random_bytes(7, 100_000));
}

#[test]
fn a_snapshot_dated_before_the_last_push_is_still_sent() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    publish(&a.with("NESTS_NOW", "2001-01-01T00:00:00Z"), "backdated");
    assert!(messages(&site.member("b")).contains("backdated"));
}

#[test]
fn removing_a_remote_first_fetches_what_only_it_has() {
    let site = Site::new(Kind::Directory);
    site.founder("a");
    let b = site.member("b");
    b.sh("mv ../remote ../away");
    b.fails(&["remote", "remove", "default"], 3, "last source");
    b.sh("mv ../away ../remote");
    b.ok(&["remote", "remove", "default"]);
    b.sh("rm -r ../remote");
    b.ok(&["restore"]);
    assert_eq!(
        (b.read("first.txt").as_str(), state(&b).as_str()),
        ("the work of first\n", "local")
    );
}

#[test]
fn a_second_remote_gets_content_that_was_only_promised() {
    let site = Site::new(Kind::Directory);
    site.founder("a");
    let b = site.member("b");
    b.ok(&["remote", "add", "backup", "../backup"]);
    b.ok(&["push", "backup"]);
    b.sh("rm -r ../remote");
    let c = site.clone("c");
    c.ok(&["resume", "../backup"]);
    assert_eq!(c.read("first.txt"), "the work of first\n");
}

#[test]
fn what_is_no_remote_is_refused_with_the_reason() {
    let site = Site::new(Kind::Directory);
    let a = site.world.nest("a");
    for (remote, reason) in [
        ("", "is empty"),
        ("ftp://127.0.0.1/x", "unknown kind"),
        ("me@127.0.0.1:repo.git", "git+URL"),
        ("git+--upload-pack=x", "not a git URL"),
        ("s3://me:sesame@bucket/x", "holds a credential"),
    ] {
        a.fails(&["remote", "add", "team", remote], 1, reason);
    }
    assert!(a.items(&["remote", "list"]).is_empty());
}

#[test]
fn resuming_a_link_shows_its_handoff_although_the_sender_has_moved_on() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    let link = a.json(&["share"])["agent_link"].take();
    publish(&a, "second thoughts");
    let b = site.clone("b");
    let ran = b.nests(&["resume", link.as_str().unwrap()]);
    assert!(
        ran.stdout.contains("first") && !ran.stdout.contains("second thoughts"),
        "{ran:?}"
    );
    assert!(ran.stderr.contains("is later"), "{ran:?}");
    assert!(b.ok(&["resume"]).contains("second thoughts"));
}
