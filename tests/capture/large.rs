//! Large checkouts whose status git gives, with two processes.

use super::paths;
use crate::support::World;

/// Long names make the index large with few files.
fn large_world() -> World {
    let world = World::new();
    let seed = world.machine("seed");
    let folder = ["a", "b", "c"].map(|letter| letter.repeat(250)).join("/");
    (0..350).for_each(|number| seed.write(format!("{folder}/{number}"), ""));
    seed.sh("git add -A; git commit -qm padding; git push -q ../origin.git main");
    assert!(seed.root.join(".git/index").metadata().unwrap().len() > 256 << 10);
    world
}

#[test]
fn a_file_that_is_staged_during_the_scan_is_not_missed() {
    let world = large_world();
    let a = world.nest("a");
    a.write("new.txt", "new\n");
    // On such a disk, git gives the status.
    a.sh("git config core.ignoreCase true");
    // Status ends, then the file is staged, and only then are the folders walked.
    let racing = a.with_git_wrapper(
        r#"case "$*" in
            status*) "$git" "$@"; touch ../done; exit ;;
            *--others*) until [ -e ../done ]; do sleep 0.05; done; "$git" add new.txt ;;
        esac"#,
    );
    let work = racing.json(&["snapshot", "-m", "Racing"])["work"].take();
    assert_eq!(a.sh("git status --porcelain"), "A  new.txt\n");
    assert_eq!(paths(&work["files"]), ["new.txt"]);
}
