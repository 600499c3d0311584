//! Two clones, one of them shallow, take turns at features from the first edit to the merge.

use std::collections::BTreeMap;

use super::{MERGES, is_open};
use crate::testing::{Machine, World};

const COMMIT: &str = "git add -A; git diff --cached --quiet || git commit -qm work";

struct Model {
    rng: fastrand::Rng,
    /// The first is at work.
    clones: [Machine; 2],
    /// What the folder `f` should hold.
    files: BTreeMap<String, String>,
    branch: String,
    edits: usize,
}

impl Model {
    fn sh(&self, script: &str) {
        println!("{:?}: {script}", self.clones[0].root.file_name());
        self.clones[0].sh(&format!(
            "exec 2>&1; {}",
            script.replace("fix", &self.branch)
        ));
    }

    fn edit(&mut self) {
        let path = format!("f/{}", self.rng.u8(..5));
        self.edits += 1;
        if self.files.len() > 1 && self.rng.u8(..3) == 0 && self.files.remove(&path).is_some() {
            self.sh(&format!("rm {path}"));
        } else {
            self.sh(&format!("mkdir -p f; printf {} > {path}", self.edits));
            self.files.insert(path, self.edits.to_string());
        }
    }

    fn work(&mut self) {
        match self.rng.u8(..7) {
0 => self.sh(COMMIT),
1 => self.sh("git add -A; [ $(git rev-list --count origin/main..) = 0 ] || git commit -q --amend --allow-empty -m amended"),
2 => self.sh(&format!("{COMMIT}; git push -qf origin fix")),
3 => {
self.sh("cd ../seed; git pull -q ../origin.git main; echo more >> README.md; git commit -qam more; git push -q ../origin.git main");
self.sh(&format!("{COMMIT}; git fetch -q; git rebase -q origin/main"));
}
_ => self.edit(),
}
    }

    fn save(&mut self) {
        let [sender, receiver] = &self.clones;
        let is_handoff = self.rng.bool();
        println!("saved; as a handoff: {is_handoff}");
        if is_handoff {
            sender.snapshot("Half done");
        } else {
            sender.nest().snapshots().checkpoint(None).unwrap();
        }
        sender.sync_to(receiver);
    }

    fn hand_over(&mut self) {
        self.edit();
        self.save();
        if self.rng.u8(..3) == 0 {
            self.sh(&format!("{COMMIT}; git push -qf origin fix"));
        }
        self.clones.swap(0, 1);
        self.sh("git fetch -q");
        self.clones[0].restore();
        self.check();
    }

    fn finish(&mut self) {
        self.sh("echo fix > done");
        self.save();
        let merge = MERGES[self.rng.usize(..MERGES.len())]
            .replace("cherry-pick", "cherry-pick --keep-redundant-commits");
        self.sh(&format!("{COMMIT}; {merge}"));
        self.edit();
        self.sh(&format!("{COMMIT}; git push -q origin main"));
        for _ in 0..2 {
            self.clones.swap(0, 1);
            self.sh("git fetch -q");
            assert!(!is_open(&self.clones[0]));
            self.sh(
                "git stash -qu; git switch -q main; git pull -q --ff-only; git fsck --no-dangling",
            );
            assert!(!is_open(&self.clones[0]));
            self.check();
        }
    }

    fn check(&self) {
        let held = self.clones[0]
            .seen()
            .files
            .into_iter()
            .filter(|(path, _)| path.starts_with("f"));
        let held: BTreeMap<_, _> = held
            .map(|(path, content)| (path.display().to_string(), content[2..].to_owned()))
            .collect();
        assert_eq!(held, self.files);
    }
}

#[test]
fn nothing_is_lost_or_brought_back_through_commits_rewrites_and_merges() {
    for seed in 0..crate::fuzz_rounds(3) {
        println!("seed {seed}");
        let world = World::new();
        let full = world.clone("full");
        full.sh("git commit -q --allow-empty -m second; git push -q");
        let shallow = world.machine("shallow");
        shallow.sh("git clone -q --depth 1 --no-single-branch file://$PWD/../origin.git .");
        let mut model = Model {
            rng: fastrand::Rng::with_seed(seed),
            clones: [full, shallow],
            files: BTreeMap::new(),
            branch: String::new(),
            edits: 0,
        };
        for feature in 0..2 {
            model.branch = format!("feature-{feature}");
            model.sh("git switch -qc fix");
            for _ in 0..3 {
                for _ in 0..3 {
                    model.work();
                }
                model.hand_over();
            }
            model.finish();
        }
    }
}
