//! A Nest belongs to one project, known by its history.

use nests_engine::ErrorKind::{Refused, Unknown};

use super::support::{Machine, TestServer, World, fails, files_in};

const FOREIGN: &str = "is of another project";

/// A checkout of another project, whose Nest is on the folder `vault`.
fn payroll(world: &World) -> Machine {
    world.project("payroll");
    let machine = world.clone_of("payroll", "payroll");
    machine.init_at(&world.folder("vault"));
    machine
}

/// Takes a snapshot on a new commit that origin has, and its other clones lack.
fn move_on(a: &Machine) {
    a.sh("git commit -q --allow-empty -m next; git push -q");
    a.record("ahead");
}

#[test]
fn another_projects_link_or_bundle_is_refused_before_anything_is_stored() {
    let world = World::new();
    let server = TestServer::start(&world);
    let theirs = payroll(&world);
    theirs.record("salaries");
    let mut sources = vec![theirs.link(), theirs.bundle()];
    let theirs = server.sign_in(theirs, super::support::ADMIN);
    theirs.init_at(&server.url);
    sources.push(theirs.link());

    let a = world.founder("a", &world.remote());
    let fresh = world.clone("fresh");
    let before = files_in(&a.root.join(".git"));
    for source in &sources {
        fails(a.pull(source), Refused, FOREIGN);
        fails(fresh.pull(source), Refused, FOREIGN);
    }
    fails(
        a.init(|options| options.remote = Some(sources[0].clone())),
        Refused,
        FOREIGN,
    );
    assert!(files_in(&a.root.join(".git")) == before && !fresh.has_nest());
}

#[test]
fn another_projects_unpushed_commits_and_memory_do_not_pass_for_this_one() {
    let world = World::new();
    let theirs = payroll(&world);
    let a = world.founder("a", &world.remote());
    let link = format!("nests://payroll?remote={}", world.folder("vault"));
    theirs.remember("The office closes in March");
    theirs.push().unwrap();
    fails(a.pull(&link), Refused, "nothing shows");
    theirs.sh("git commit -q --allow-empty -m unpushed");
    theirs.publish("salaries");
    fails(a.pull(&link), Refused, FOREIGN);
    assert!(!world.holds("a", "office closes"));
}

#[test]
fn the_personal_nest_and_a_project_do_not_read_each_other() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    let personal = a.personal();
    fails(personal.pull(&a.link()), Refused, FOREIGN);
    personal.init_at(&world.folder("mine"));
    personal.remember("I work mornings");
    personal.push().unwrap();
    fails(
        a.pull(&format!("nests://personal?remote={}", world.folder("mine"))),
        Refused,
        "nothing shows",
    );

    let elsewhere = world.clone("b").personal();
    elsewhere.pull(&world.folder("mine")).unwrap();
    assert_eq!(elsewhere.id(), personal.id());
    elsewhere.push().unwrap();
}

#[test]
fn a_clone_that_is_behind_or_shallow_is_the_same_project_and_gains_no_commit() {
    let world = World::new();
    let a = world.clone("a");
    let behind = world.clone("behind");
    a.init(|_| {}).unwrap();
    move_on(&a);
    a.sh("git commit -q --allow-empty -m later; git push -q");
    world.sh("git clone -q --depth 1 file://$PWD/origin.git shallow");
    let bundle = a.bundle();
    for machine in [behind, world.machine("shallow")] {
        let before = files_in(&machine.root.join(".git/objects"));
        assert_eq!(machine.pull(&bundle).unwrap().snapshots, 1);
        assert!(files_in(&machine.root.join(".git/objects")) == before);
    }
}

#[test]
fn a_clone_that_is_behind_and_cannot_ask_its_origin_goes_by_the_fingerprint_or_says_so() {
    let world = World::new();
    let a = world.clone("a");
    let b = world.clone("b");
    a.init_at(&world.remote());
    move_on(&a);
    let link = a.link();
    b.sh("git config remote.origin.uploadpack false");
    fails(b.pull(&a.bundle()), Unknown, "git fetch");
    assert!(!b.has_nest());
    b.pull(&link).unwrap();
}

#[test]
fn work_on_an_orphan_branch_is_of_the_project_whose_branch_that_is() {
    let world = World::new();
    let a = world.clone("a");
    a.init(|_| {}).unwrap();
    a.sh("git switch -q --orphan pages; git commit -q --allow-empty -m site");
    a.record("site");
    world.clone("b").pull(&a.bundle()).unwrap();
    fails(payroll(&world).pull(&a.bundle()), Refused, FOREIGN);
}

#[test]
fn a_copied_config_neither_reads_nor_feeds_the_nest_that_it_names() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    world.project("unrelated");
    world.sh("git clone -q --bare origin.git template.git");
    for project in ["unrelated", "template"] {
        let before = files_in(&world.path("remote"));
        let b = world.clone_of(project, project);
        b.write(".nests/config.json", a.read(".nests/config.json"));
        b.add_user_remote(&world.remote());
        b.record("prices");
        for _ in 0..2 {
            fails(b.pull(""), Refused, "nests init --new");
            fails(b.pull(&world.remote()), Refused, "nests init --new");
            fails(b.push(), Refused, "nests init --new");
            b.init_at(&world.remote());
        }
        assert!(files_in(&world.path("remote")) == before && b.messages() == ["prices"]);

        b.init(|options| options.new = true).unwrap();
        b.push().unwrap();
        assert!(b.id() != a.id() && b.config().name.as_str() == project);
    }
    a.pull("").unwrap();
    assert_eq!(a.messages(), ["first"]);
}

#[test]
fn a_copied_config_that_format_1_followed_is_followed_no_further() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    world.project("shop");
    let b = world.clone_of("shop", "b");
    b.write(".nests/config.json", a.read(".nests/config.json"));
    b.nest();
    let mut config: serde_json::Value =
        serde_json::from_str(&b.read(".git/nests/config.json")).unwrap();
    config["format"] = 1.into();
    config["remotes"][0]["synced"] = true.into();
    config.as_object_mut().unwrap().remove("unconfirmed");
    b.write(".git/nests/config.json", config.to_string());
    fails(b.pull(""), Refused, "nests init --new");
}

#[test]
fn a_renamed_repository_with_a_committed_config_takes_up_its_nest_by_the_link() {
    let world = World::new();
    let a = world.founder("a", &world.remote());
    a.sh("git add -f .nests/config.json; git commit -qm nest; git push -q; mv ../origin.git ../renamed.git");
    let b = world.clone_of("renamed", "b");
    let link = format!("nests://{}?remote={}", a.id(), world.remote());
    fails(b.pull(""), Refused, &link);
    b.pull(&link).unwrap();
    b.init_at(&world.remote());
    b.publish("second");
    assert_eq!(b.sh("git status --porcelain .nests"), "");

    let c = world.clone_of("renamed", "c");
    assert_eq!(c.pull("").unwrap().snapshots, 2);
}

#[test]
fn a_nest_that_another_project_keeps_in_this_repository_is_not_joined() {
    let world = World::new();
    let a = world.clone("a");
    a.init_at("origin");
    a.record("ours");
    let theirs = payroll(&world);
    theirs.init_at("git+../origin.git");
    theirs.publish("salaries");
    fails(a.push(), Refused, FOREIGN);
    fails(a.pull(""), Refused, FOREIGN);
    assert!(!world.holds("origin.git", "the work of ours"));
}
