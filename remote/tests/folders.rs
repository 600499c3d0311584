//! A folder as the remote, which makes it easy to damage one or to tamper with it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use nests_engine::ErrorKind::{Damaged, Key, NotFound, Refused, Unknown, Unsupported};

use super::support::{World, fails, files_in};
use crate::client::SyncState;

/// The remote's `packs` or `heads`.
fn stored(world: &World, sort: &str) -> BTreeSet<PathBuf> {
    let files = files_in(&world.path("remote")).into_keys();
    files
        .filter(|path| path.parent().unwrap().ends_with(sort))
        .collect()
}

#[test]
fn a_snapshot_whose_pack_is_damaged_or_missing_is_left_out_and_the_rest_is_pulled() {
    for missing in [false, true] {
        let world = World::new();
        let a = world.founder("a", &world.remote());
        let before = stored(&world, "packs");
        a.sh("git checkout -qb other");
        a.publish("second");
        let after = stored(&world, "packs");
        let pack = after
            .difference(&before)
            .max_by_key(|pack| pack.metadata().unwrap().len())
            .unwrap();
        let mut bytes = fs::read(pack).unwrap();
        fs::remove_file(pack).unwrap();
        if !missing {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
            fs::write(pack, bytes).unwrap();
        }
        let b = world.clone("b");
        fails(
            b.pull(&world.remote()),
            Damaged,
            &pack.file_name().unwrap().to_str().unwrap()[..12],
        );
        assert_eq!(b.messages(), ["first"]);
        assert_eq!(b.nest().upkeep().fsck(false).unwrap().problems, [""; 0]);
        assert!(a.fsck(true).ok);
        b.pull_all().unwrap();
        assert_eq!(b.messages(), a.messages());
    }
}

#[test]
fn a_remote_without_a_head_is_unknown_until_it_is_repaired() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    fs::remove_file(stored(&world, "heads").first().unwrap()).unwrap();
    assert_eq!(a.state(), SyncState::Unknown);
    fails(world.clone("b").pull(&world.remote()), Unknown, "no head");
    assert!(a.fsck(true).ok);
    assert_eq!(world.member("c", &world.remote()).messages(), a.messages());
}

#[test]
fn a_newer_format_is_refused_plainly() {
    let world = World::new();
    world.founder("a", &world.remote());
    world.sh(r#"for file in remote/nests/*/descriptor; do rm $file; echo '{"format": 99}' > $file; done"#);
    fails(
        world.clone("b").pull(&world.remote()),
        Unsupported,
        "format version 99",
    );
}

#[test]
fn a_remote_named_by_a_committed_file_gets_nothing_until_it_is_approved() {
    let world = World::new();
    world
        .founder("a", &world.remote())
        .sh("git add -f .nests/config.json; git commit -qm nest; git push -q");
    let b = world.clone("b");
    let before = files_in(&world.path("remote"));
    assert_eq!(b.state(), SyncState::Differs);
    b.pull("").unwrap();
    b.record("second");
    fails(b.push(), Refused, "nothing is sent");
    b.client().gc(&b.nest(), Default::default(), false).unwrap();
    assert!(files_in(&world.path("remote")) == before);
    b.init_at(&world.remote());
    assert_eq!(b.push().unwrap().snapshots, 1);
}

#[test]
fn one_remote_keeps_the_nests_of_two_projects_apart() {
    let world = World::new();
    let remote = world.remote();
    world.founder("a", &remote);
    world.sh("git clone -q --bare origin.git template.git");
    let other = world.clone_of("template", "other");
    fails(other.pull(&remote), NotFound, "no Nest for this repository");
    other.init_at(&remote);
    other.publish("elsewhere");
    assert_eq!(world.member("b", &remote).messages(), ["first"]);
    fails(
        world
            .clone("c")
            .init(|options| options.remote = Some(remote.clone())),
        Refused,
        "nests pull",
    );
}

#[test]
fn a_remote_cannot_downgrade_an_encrypted_nest() {
    for same_id in [true, false] {
        let world = World::new();
        let a = world.clone("a");
        a.init_at(&world.remote());
        a.init(|options| options.encrypt = true).unwrap();
        a.publish("sealed");
        world.sh("mv remote sealed; mkdir remote");
        world.founder("other", &world.remote());
        if same_id {
            world.sh("mv remote/nests/* remote/nests/$(ls sealed/nests)");
        }
        let before = files_in(&world.path("remote"));
        a.record("confidential");
        fails(a.push(), Key, "plain");
        fails(a.pull(""), Key, "plain");
        assert!(files_in(&world.path("remote")) == before);
        assert_eq!(a.messages(), ["confidential", "sealed"]);
    }
}
