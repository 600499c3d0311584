//! Random work states, made with real git. `NESTS_FUZZ` multiplies the number of seeds.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::PermissionsExt as _;

use fastrand::Rng;

use super::{hand_over, patch, reproduces};
use crate::error::Remedy;
use crate::testing::{Machine, World};
use crate::work::RestoreOptions;

/// Few enough that they collide, also as a file and a folder of one name.
const NAMES: [&[u8]; 12] = [
    b"README.md",
    b"src/main.txt",
    b"src",
    b"sub/file.txt",
    b"sub/file.txt/inner",
    b"sub.txt",
    b"deep/er/file",
    b"with space",
    b"new\nline",
    b"-dash \"[*]\"",
    "日本.txt".as_bytes(),
    // macOS refuses names that are not UTF-8.
    if cfg!(target_os = "macos") {
        b"latin"
    } else {
        b"latin\xe9"
    },
];

pub(super) fn change_something(machine: &Machine, rng: &mut Rng) {
    let name = OsStr::from_bytes(NAMES[rng.usize(..NAMES.len())]);
    let place = machine.root.join(name);
    // Git refuses some of these, such as adding a file that is not there, and that is fine.
    let git = |args: &[&str], paths: &[&OsStr]| {
        machine
            .git()
            .arg("--literal-pathspecs")
            .args(args)
            .args(paths)
            .output()
            .unwrap();
    };
    let make_way = || {
        for folder in place
            .ancestors()
            .take_while(|folder| *folder != machine.root)
        {
            let _ = fs::remove_file(folder);
        }
        let _ = fs::remove_dir_all(&place);
        fs::create_dir_all(place.parent().unwrap()).unwrap();
    };
    match rng.u8(..16) {
        0..=6 => {
            let bytes = match rng.u8(..6) {
                0 => Vec::new(),
                1 => (0..200).map(|_| rng.u8(..)).chain([0]).collect(),
                2 => format!("one\r\n{}\r\nno end", rng.u8(..)).into(),
                _ => (1..=20)
                    .filter(|_| rng.u8(..8) > 0)
                    .flat_map(|n| format!("{n}\n").into_bytes())
                    .collect(),
            };
            make_way();
            fs::write(&place, bytes).unwrap();
            let mode = if rng.u8(..4) == 0 { 0o755 } else { 0o644 };
            fs::set_permissions(&place, fs::Permissions::from_mode(mode)).unwrap();
            match rng.u8(..5) {
                0 | 1 => git(&["add", "--"], &[name]),
                2 => git(&["add", "-N", "--"], &[name]),
                _ => {}
            }
        }
        7 => {
            make_way();
            std::os::unix::fs::symlink(["nowhere", "../out"][rng.usize(..2)], &place).unwrap();
        }
        8 => drop(fs::remove_file(&place)),
        9 => git(&["rm", "-rf", "--cached", "--"], &[name]),
        10 => git(
            &["mv", "--"],
            &[name, OsStr::from_bytes(NAMES[rng.usize(..NAMES.len())])],
        ),
        11 => git(&["add", "-A"], &[]),
        12 | 13 => git(&["commit", "-m", "A step"], &[]),
        14 => git(&["switch", "-c", &format!("topic/{}", rng.u8(..))], &[]),
        _ => git(&["switch", "--detach"], &[]),
    }
}

pub(super) fn work(machine: &Machine, rng: &mut Rng, most: usize) {
    for _ in 0..rng.usize(3..most) {
        change_something(machine, rng);
    }
}

/// Runs `check` on two fresh clones, once for each seed.
fn for_seeds(count: u64, check: impl Fn(&World, Machine, Machine, &mut Rng)) {
    for seed in 0..crate::fuzz_rounds(count) {
        println!("seed {seed}");
        let world = World::new();
        check(
            &world,
            world.clone("a"),
            world.clone("b"),
            &mut Rng::with_seed(seed),
        );
    }
}

#[test]
fn any_round_trip_ends_with_the_second_agents_state() {
    for_seeds(8, |_, a, b, rng| {
        work(&a, rng, 20);
        hand_over(&a, &b);
        work(&b, rng, 20);
        reproduces(&b, &a);
    });
}

#[test]
fn a_restore_over_other_work_is_refused_whole_or_can_be_undone() {
    for_seeds(8, |_, a, b, rng| {
        work(&a, rng, 8);
        work(&b, rng, 8);
        a.snapshot("First");
        a.send_to(&b);
        let before = b.seen();
        match b.restore_with(&RestoreOptions::default()) {
            Err(error) => assert_eq!(error.remedy(), Some(&Remedy::RestoreBeside), "{error}"),
            Ok(_) if b.seen() != before => b.undo(),
            Ok(_) => {}
        }
        assert_eq!(b.seen(), before);
    });
}

#[test]
fn any_work_state_is_captured_restored_undone_and_diffed_exactly() {
    for_seeds(16, |world, a, b, rng| {
        work(&a, rng, 40);
        reproduces(&a, &b);

        a.write("../patch", patch(&a));
        let patched = world.machine("patched");
        patched.sh(
            "git clone -q ../a .; git checkout -q --detach $(git -C ../a rev-parse HEAD)
            git apply --allow-empty ../patch",
        );
        assert_eq!(patched.seen().files, a.seen().files);
    });
}
