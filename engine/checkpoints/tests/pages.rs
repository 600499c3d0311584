//! Pages that are shared unread must hold what reading the files would give.

use fastrand::Rng;

use crate::checkpoints::Checkpoint;
use crate::fuzz_rounds;
use crate::journal::LocalStore;
use crate::object::{Id, Ref, Work};
use crate::store::Objects;
use crate::testing::{Machine, World, names};
use crate::upkeep::Purge;

const FILES: usize = 120;

fn with_many_files(world: &World, name: &str) -> Machine {
    let machine = world.clone(name);
    machine.sh(&format!(
        "for n in $(seq 0 {FILES}); do echo file $n. > f$n; done"
    ));
    machine
}

/// The ids of its pages, its totals, and its work.
fn stored(machine: &Machine, id: Id) -> ((Vec<Id>, usize, u64), Work) {
    let objects = Objects::from(LocalStore::Private.open(&machine.nest()).unwrap());
    let checkpoint = objects.get(Ref::<Checkpoint>::new(id)).unwrap();
    let pages = checkpoint.pages.iter().map(|page| page.id()).collect();
    let summary = (pages, checkpoint.files, checkpoint.bytes);
    (summary, checkpoint.work(&objects).unwrap())
}

#[test]
fn a_checkpoint_is_the_same_whether_or_not_pages_are_remembered() {
    for seed in 0..fuzz_rounds(2) {
        let mut rng = Rng::with_seed(seed);
        let world = World::new();
        let [a, b] = ["a", "b"].map(|name| with_many_files(&world, name));
        for round in 0..8 {
            let [file, other] = [(); 2].map(|()| format!("f{}", rng.usize(..FILES)));
            let edit = match (round + seed) % 8 {
                0 => format!("echo more >> {file}"),
                1 => format!("chmod 600 {file}"),
                2 => format!("git add {file}"),
                3 => format!("mv {file} {other}.moved"),
                4 => "mv README.md .env".into(),
                5 => format!("ln -sf elsewhere {file}"),
                6 => "git commit -qam saved".into(),
                _ => "mv .env README.md".into(),
            };
            let [remembered, forgotten] = [&a, &b].map(|machine| {
                machine.sh(&format!("({edit}) || true; echo {round} > round"));
                b.sh("rm -f .git/nests/worktrees/.main/pages");
                let (summary, work) = stored(machine, machine.keep().unwrap());
                (summary, work.skipped, work.tree.digest)
            });
            assert_eq!(remembered, forgotten, "seed {seed}: {edit}");
        }
    }
}

#[test]
fn a_page_is_not_shared_once_a_file_on_it_is_purged() {
    let world = World::new();
    let a = with_many_files(&world, "a");
    a.write("door", "heron-quartz-5521");
    a.keep();
    a.nest()
        .upkeep()
        .purge(&Purge::Text(b"heron-quartz-5521"))
        .unwrap();
    a.write("f1", "edited");
    let (_, work) = stored(&a, a.keep().unwrap());
    assert_eq!(names(work.skipped.iter().map(|file| &file.path)), ["door"]);
    assert_eq!(work.files.len(), FILES + 1);
}
