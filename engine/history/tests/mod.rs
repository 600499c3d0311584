//! Work from its first snapshot to its merge, on real repositories.

mod finishing;
mod following;
mod model;
mod review;

use crate::context::Reader;
use crate::testing::{Machine, World};

const COMMIT: &str = "git add -A; git commit -qm work";

/// Ways to bring the branch `fix`, which is checked out, into main.
const MERGES: [&str; 4] = [
    "git switch -q main; git pull -q --ff-only; git merge -q --no-ff -m merged fix",
    "git switch -q main; git pull -q --ff-only; git merge -q --squash fix; git commit -qm squashed",
    "git fetch -q; git rebase -q origin/main; git switch -q main; git merge -q --ff-only fix",
    "git switch -q main; git pull -q --ff-only; git cherry-pick main..fix",
];

fn two_clones(world: &World) -> [Machine; 2] {
    ["a", "b"].map(|name| world.clone(name))
}

fn context(machine: &Machine) -> String {
    machine
        .nest()
        .context(None)
        .unwrap()
        .render(Reader::Agent, None)
}

fn hand_over(from: &Machine, to: &Machine) {
    from.snapshot("Half done");
    from.sync_to(to);
}

fn is_open(machine: &Machine) -> bool {
    machine.nest().history().open_handoff().unwrap().is_some()
}
