//! Seeded sequences of edits. Each rewind must give the state that was seen, and each undo the one before.

use fastrand::Rng;

use crate::fuzz_rounds;
use crate::testing::World;

fn any_edit(rng: &mut Rng) -> String {
    let path = ["README.md", "new", "sub", "sub/file.txt", "src/deep/er"][rng.usize(..5)];
    let clear = format!("rm -rf {path}; mkdir -p $(dirname {path})");
    let edit = match rng.u8(..9) {
        0 | 1 => format!("{clear}; echo {} > {path}", rng.u8(..)),
        2 => format!("{clear}; ln -s elsewhere {path}"),
        3 => format!("{clear}; mkdir {path}; echo 1 > {path}/inner"),
        4 => format!("rm -rf {path}"),
        5 => format!("chmod +x {path}"),
        6 => format!("git add -A {path}"),
        7 => format!("git rm -rqf --cached {path}"),
        _ => "git reset -q --hard; git clean -qfd".into(),
    };
    format!("({edit}) 2>/dev/null || true")
}

#[test]
fn any_checkpoint_comes_back_exactly_from_any_state() {
    for seed in 0..fuzz_rounds(4) {
        let mut rng = Rng::with_seed(seed);
        let world = World::new();
        let a = world.clone("a");
        let mut kept = Vec::new();
        for _ in 0..5 {
            if let Some(id) = a.keep() {
                kept.push((id, a.seen()));
            }
            a.sh(&[(); 3].map(|()| any_edit(&mut rng)).join("\n"));
        }
        let mut states = vec![a.seen()];
        rng.shuffle(&mut kept);
        for (id, wanted) in kept {
            a.rewind(Some(id));
            assert_eq!(a.seen(), wanted, "seed {seed}");
            if states.last() != Some(&wanted) {
                states.push(wanted);
            }
        }
        for before in states.iter().rev().skip(1) {
            a.undo();
            assert_eq!(a.seen(), *before, "seed {seed}");
        }
    }
}
