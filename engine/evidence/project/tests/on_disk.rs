//! What only a real checkout shows.

use std::fs;
use std::path::Path;

use super::{Project, expanded};
use crate::git::{Checkout, git_command};

pub(super) fn write(root: &Path, path: &str, text: &str) {
    let path = root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    #[cfg(unix)]
    if text.starts_with("#!") {
        use std::os::unix::fs::PermissionsExt as _;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

pub(super) fn git(root: &Path, args: &[&str]) {
    assert!(git_command(root).args(args).status().unwrap().success());
}

fn project_at(root: &Path) -> Project {
    Project::on_disk(&Checkout::find(root).unwrap())
}

#[test]
fn tests_are_those_that_exist_and_are_not_ignored() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    git(root, &["init", "-q"]);
    write(root, ".gitignore", "/out\n");
    for path in ["test_kept.py", "gone_test.go", "out/test_built.py"] {
        write(root, path, "");
    }
    git(root, &["add", "."]);
    fs::remove_file(root.join("gone_test.go")).unwrap();
    write(root, "new é.test.ts", "");

    let project = project_at(root);
    let paths: Vec<&str> = project.tests().iter().map(|test| &*test.path).collect();
    assert_eq!(paths, ["new é.test.ts", "test_kept.py"]);
    assert_eq!(
        project.resolve("a", &project.absolute("out")).unwrap(),
        "out"
    );
    assert_eq!(project.resolve("a", "/etc"), None);
    assert_eq!(project.resolve("a", "../.."), None);
}

#[test]
fn a_commit_runs_the_hook_that_git_would_run() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    git(root, &["init", "-q"]);
    write(root, "hooks/pre-commit", "#!/bin/sh -e\npytest\n");
    assert_eq!(expanded(&project_at(root), "git commit"), ["no task"]);
    git(root, &["config", "core.hooksPath", "hooks"]);
    assert_eq!(
        expanded(&project_at(root), "git commit"),
        ["#!/bin/sh -e ⏎ pytest  [errexit]"]
    );
}

#[test]
fn a_file_that_is_too_large_is_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    git(root, &["init", "-q"]);
    write(root, "Makefile", &"# padding\n".repeat(200_000));
    assert_eq!(
        expanded(&project_at(root), "make"),
        ["unknown: Makefile cannot be read"]
    );
}
