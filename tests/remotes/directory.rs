//! A folder as the remote, which also makes it easy to damage one.

use super::{Kind, Site, damage, messages, publish, random_bytes, record, state, stored};
use crate::support::files_in;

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
fn a_snapshot_whose_pack_is_damaged_or_missing_is_left_out_and_the_rest_is_pulled() {
    for missing in [false, true] {
        let site = Site::new(Kind::Directory);
        let (a, remote) = (site.founder("a"), site.world.path("remote"));
        let before = stored(&remote, "packs");
        a.sh("git checkout -qb other");
        publish(&a, "second");
        let pack = stored(&remote, "packs")
            .into_iter()
            .find(|pack| !before.contains(pack))
            .unwrap();
        let name = damage(&pack);
        if missing {
            std::fs::remove_file(pack).unwrap();
        }
        let b = site.clone("b");
        b.fails(&["pull", &site.remote], 1, &name[..12]);
        assert_eq!(messages(&b), ["first".to_owned()].into());
        b.ok(&["fsck"]);
        a.ok(&["fsck", "--repair"]);
        b.ok(&["pull", "--all"]);
        assert_eq!(messages(&b), messages(&a));
    }
}

#[test]
fn a_remote_without_a_head_is_unknown_until_it_is_repaired() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    std::fs::remove_file(&stored(&site.world.path("remote"), "heads")[0]).unwrap();
    assert_eq!(state(&a), "unknown");
    site.clone("b").fails(&["pull", &site.remote], 3, "no head");
    a.ok(&["fsck", "--repair"]);
    assert_eq!(messages(&site.member("c")), messages(&a));
}

#[test]
fn a_newer_format_is_refused_plainly() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    a.sh(r#"for file in ../remote/nests/*/descriptor; do rm $file; echo '{"format": 99}' > $file; done"#);
    site.clone("b")
        .fails(&["pull", &site.remote], 1, "format version 99");
}

#[test]
fn a_snapshot_dated_before_the_last_push_is_still_sent() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    publish(&a.with("NESTS_NOW", "2001-01-01T00:00:00Z"), "backdated");
    assert!(messages(&site.member("b")).contains("backdated"));
}

#[test]
fn a_remote_named_by_a_committed_file_gets_nothing_until_it_is_approved() {
    let site = Site::new(Kind::Directory);
    site.founder("a")
        .sh("git add -f .nests/config.json; git commit -qm nest; git push -q");
    let (b, before) = (site.clone("b"), files_in(&site.world.path("remote")));
    assert_eq!(state(&b), "differs");
    b.ok(&["pull"]);
    record(&b, "second");
    b.fails(&["push"], 1, "nothing is sent");
    b.fails(&["gc"], 1, "nothing is sent");
    assert!(files_in(&site.world.path("remote")) == before);
    b.ok(&["init", "--remote", &site.remote]);
    assert_eq!(b.json(&["push"])["snapshots"], 1);
}

#[test]
fn one_remote_keeps_the_nests_of_two_projects_apart() {
    let site = Site::new(Kind::Directory);
    site.founder("a");
    let other = site.clone("other");
    other.sh("git clone -q --bare . ../template.git; git remote set-url origin ../template.git");
    other.fails(&["pull", &site.remote], 1, "no Nest for this repository");
    other.ok(&["init", "--remote", &site.remote]);
    publish(&other, "elsewhere");
    assert_eq!(messages(&site.member("b")), ["first".to_owned()].into());
    site.clone("c")
        .fails(&["init", "--remote", &site.remote], 1, "nests pull");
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
