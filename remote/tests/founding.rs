//! What becomes of two Nests that were founded for one repository.

use nests_engine::ErrorKind::Ambiguous;

use super::support::{ADMIN, Machine, TestServer, World, fails};
use crate::client::{InitOptions, SyncState};

/// Two clones whose first pushes did not see each other, the one with the lower id first.
fn founded_at_once(world: &World, second: fn(&mut InitOptions)) -> [Machine; 2] {
    let mut machines = ["a", "b"].map(|name| {
        let machine = world.clone(name);
        machine.init_at(&world.remote());
        if name == "b" {
            machine.init(second).unwrap();
        }
        machine.publish(name);
        world.sh("mkdir -p aside; cp -R remote/. aside; rm -r remote/*");
        machine
    });
    world.sh("cp -R aside/. remote");
    machines.sort_by_cached_key(|machine| machine.pull("").unwrap().nest);
    machines
}

fn nests_on(world: &World) -> usize {
    std::fs::read_dir(world.path("remote/slugs/origin"))
        .unwrap()
        .count()
}

#[test]
fn either_founder_merges_two_nests_that_were_first_pushed_at_once() {
    for pusher in 0..2 {
        let world = World::new();
        let machines = founded_at_once(&world, |_| {});
        machines[pusher].push().unwrap();
        assert_eq!(nests_on(&world), 1);
        let files = super::support::files_in(&world.path("remote")).into_values();
        assert_eq!(
            files
                .filter(|bytes| super::support::with_frames(bytes).contains("the work of b"))
                .count(),
            1
        );
        assert_eq!(
            world.member("fresh", &world.remote()).messages(),
            ["a", "b"]
        );

        let other = &machines[1 - pusher];
        assert_eq!(other.state(), SyncState::Differs);
        other.publish("later");
        for machine in &machines {
            machine.pull_all().unwrap();
            assert_eq!(
                (machine.messages().len(), machine.state()),
                (3, SyncState::Current)
            );
            assert!(machine.fsck(false).ok);
        }
    }
}

#[test]
fn a_merge_that_was_cut_is_finished_by_the_next_push() {
    let world = World::new();
    let [staying, leaving] = founded_at_once(&world, |_| {});
    let id = leaving.id();
    leaving.push().unwrap();
    world.sh(&format!(
        "cd aside; cp -R slugs fingerprints ../remote; cp -R nests/{id}/packs ../remote/nests/{id}"
    ));
    assert_eq!(nests_on(&world), 2);
    staying.push().unwrap();
    assert_eq!(world.sh(&format!("find remote/nests/{id} -type f")), "");
    assert_eq!(world.member("fresh", &world.remote()).messages().len(), 2);
}

#[test]
fn nests_that_are_meant_to_be_apart_or_have_other_keys_are_not_merged() {
    let apart: fn(&mut InitOptions) = |options| options.new = true;
    let encrypted: fn(&mut InitOptions) = |options| options.encrypt = true;
    for (second, is_told) in [(apart, false), (encrypted, true)] {
        let world = World::new();
        for machine in founded_at_once(&world, second) {
            machine.push().unwrap();
            assert_eq!(machine.notices().contains("encrypted differently"), is_told);
            machine.pull("").unwrap();
            assert_eq!((machine.messages().len(), nests_on(&world)), (1, 2));
        }
        fails(
            world.clone("c").pull(&world.remote()),
            Ambiguous,
            "several Nests match",
        );
    }
}

#[test]
fn a_first_push_that_lost_the_name_to_a_twin_joins_it() {
    let world = World::new();
    let server = TestServer::start(&world);
    let [a, b] = ["a", "b"].map(|name| {
        let machine = server.sign_in(world.clone(name), &server.token("write", None));
        machine.init_at(&server.url);
        machine.snapshot(name);
        machine
    });
    // The first has its name, and has yet to say which repository it is for.
    a.push().unwrap();
    world.sh("rm store/fingerprints/*/*-origin");
    b.push().unwrap();
    a.pull("").unwrap();
    assert_eq!(a.messages(), ["a", "b"]);
    assert!(
        server
            .files("nests/", ADMIN)
            .iter()
            .all(|name| name.starts_with(&a.id().prefix()))
    );
}
