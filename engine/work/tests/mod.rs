//! What a snapshot carries and a restore puts in place, with git itself as the judge.

mod capture;
mod held;
mod kinds;
mod random;
mod restore;
mod secrets;
mod sweep;

use std::path::PathBuf;

use crate::history::WorkItem;
use crate::testing::{Machine, files_in, names};

/// Takes a snapshot, and checks that it changed nothing and that its digest is git's tree id.
#[track_caller]
fn capture(machine: &Machine) -> WorkItem {
    let git_dir = machine.sh("git rev-parse --path-format=absolute --git-common-dir");
    let git_dir = PathBuf::from(git_dir.trim());
    let gits_own_files = || {
        let mut files = files_in(&git_dir);
        files.retain(|path, _| !path.starts_with(git_dir.join("nests")));
        files
    };
    let seen = machine.seen();
    let before = gits_own_files();
    let work = machine.snapshot("Half done").details.work;
    assert_eq!(machine.seen(), seen);
    let after = gits_own_files();
    let paths = before.keys().chain(after.keys());
    let changed: Vec<_> = paths
        .filter(|path| before.get(*path) != after.get(*path))
        .collect();
    assert!(changed.is_empty(), "the snapshot changed {changed:?}");
    let tree = machine.sh(
        r#"copy=$(mktemp -u); index=$(git rev-parse --git-path index)
        if [ -f "$index" ]; then cp -p "$index" "$copy"; fi
        export GIT_INDEX_FILE="$copy"; git add -A && git write-tree"#,
    );
    assert_eq!(work.tree.to_string(), tree.trim());
    work
}

/// Captures `from`, then checks that a restore makes `to` equal to it and that undo reverses that.
#[track_caller]
fn reproduces(from: &Machine, to: &Machine) {
    assert_eq!(capture(from).skipped, []);
    from.send_to(to);
    let sent = from.seen();
    let before = to.seen();
    to.restore();
    assert_eq!(to.seen(), sent);
    if sent != before {
        to.undo();
        assert_eq!(to.seen(), before);
    }
}

/// Takes a snapshot of `from`, and has `to` restore it.
#[track_caller]
fn hand_over(from: &Machine, to: &Machine) {
    from.snapshot("Handed over");
    from.send_to(to);
    to.restore();
}

fn carried(work: &WorkItem) -> Vec<String> {
    names(work.files.iter().map(|file| &file.path))
}

fn skipped(work: &WorkItem) -> Vec<String> {
    names(work.skipped.iter().map(|file| &file.path))
}

/// The uncommitted changes of the newest snapshot, as a patch.
fn patch(machine: &Machine) -> Vec<u8> {
    let files = machine.nest().history().diff(None, None).unwrap();
    files
        .iter()
        .flat_map(|file| file.patch().unwrap())
        .collect()
}
