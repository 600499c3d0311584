//! What a snapshot carries, where the environment or the output matters. The engine tests the rest.

mod large;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Machine, World, files_in};

/// HEAD, the branch, the status, the index and every file that is not Nests' or git's own.
#[derive(Debug, PartialEq)]
pub(crate) struct State {
    git: Vec<String>,
    files: BTreeMap<PathBuf, String>,
}

pub(crate) fn state_of(machine: &Machine) -> State {
    let git = machine.sh(
        "git rev-parse -q --verify HEAD || true; git symbolic-ref -q HEAD || true
        git --no-optional-locks status --porcelain=v2 -uall; git ls-files --stage",
    );
    let git = git.lines().map(String::from).collect();
    let mut files = BTreeMap::new();
    list(&machine.root, Path::new(""), &mut files);
    State { git, files }
}

fn list(root: &Path, folder: &Path, files: &mut BTreeMap<PathBuf, String>) {
    for entry in fs::read_dir(root.join(folder)).unwrap().map(Result::unwrap) {
        let path = folder.join(entry.file_name());
        let meta = entry.metadata().unwrap();
        if entry.file_name() == ".git" || entry.file_name() == ".nests" {
            continue;
        }
        if meta.is_dir() {
            list(root, &path, files);
        } else if meta.is_symlink() {
            files.insert(
                path,
                format!("link to {:?}", fs::read_link(entry.path()).unwrap()),
            );
        } else {
            let bytes = fs::read(entry.path()).unwrap();
            let executable = meta.permissions().mode() & 0o100;
            files.insert(path, format!("{executable:o} {}", bytes.escape_ascii()));
        }
    }
}

/// Takes a snapshot, and checks that it changed nothing and that its digest is git's tree id.
#[track_caller]
fn capture(machine: &Machine) -> Value {
    let git_dir = PathBuf::from(
        machine
            .sh("git rev-parse --path-format=absolute --git-common-dir")
            .trim(),
    );
    let everything = || {
        let state = state_of(machine);
        let mut of_git = files_in(&git_dir);
        of_git.retain(|path, _| !path.starts_with(git_dir.join("nests")));
        (state, of_git)
    };
    let before = everything();
    let work = machine.json(&["snapshot", "-m", "Half done"])["work"].take();
    let after = everything();
    assert_eq!(before.0, after.0);
    let paths = before.1.keys().chain(after.1.keys());
    let changed: Vec<_> = paths
        .filter(|path| before.1.get(*path) != after.1.get(*path))
        .collect();
    assert!(changed.is_empty(), "the snapshot changed {changed:?}");
    let tree = machine.sh(
        r#"copy=$(mktemp -u); index=$(git rev-parse --git-path index)
        if [ -f "$index" ]; then cp -p "$index" "$copy"; fi
        export GIT_INDEX_FILE="$copy"; git add -A && git write-tree"#,
    );
    assert_eq!(work["tree"], tree.trim());
    work
}

/// Gives `to` the newest snapshot of `from`.
#[track_caller]
fn send(from: &Machine, to: &Machine) {
    to.ok(&[
        "pull",
        from.json(&["share", "--bundle"])["agent_link"]
            .as_str()
            .unwrap(),
    ]);
}

/// The `path` of each item of a list.
pub(crate) fn paths(items: &Value) -> Vec<&str> {
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["path"].as_str().unwrap())
        .collect()
}

#[test]
fn a_held_index_lock_and_inherited_git_settings_make_no_difference() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("echo staged >> README.md; git add README.md; touch src/main.txt .git/index.lock
        git config diff.external false; git config diff.noprefix true; git config status.showUntrackedFiles no
        echo new > new");
    let plain = capture(&a);
    assert_eq!(paths(&plain["files"]), ["README.md", "new"]);
    let other = a
        .with("GIT_INDEX_FILE", world.path("other-index"))
        .at("src");
    assert_eq!(other.json(&["snapshot", "-m", "Again"])["work"], plain);
    assert!(!world.path("other-index").exists());
}

#[test]
fn submodules_and_nested_repositories_are_named_everywhere() {
    let world = World::new();
    let a = world.nest("a");
    a.sh(
        "git -c protocol.file.allow=always submodule -q add \"$PWD/../origin.git\" module
        git commit -qm module; echo edit >> module/README.md
        git clone -q ../origin.git nested; git init -q unborn; echo x > unborn/x; echo own > own",
    );
    let said = a.ok(&["snapshot", "-m", "With repositories inside"]);
    let work = a.json(&["show"])["work"].take();
    let context = a.ok(&["context"]);
    assert_eq!(paths(&work["skipped"]), ["module", "nested", "unborn"]);
    for name in ["module", "nested", "unborn"] {
        assert!(
            said.contains(&format!("Skipped {name}")) && context.contains(name),
            "{said}\n{context}"
        );
    }
    let b = world.clone("b");
    send(&a, &b);
    b.ok(&["restore"]);
    assert_eq!(
        b.sh("git rev-parse HEAD; git status --porcelain"),
        a.sh("git rev-parse HEAD; echo '?? own'")
    );
}

#[test]
fn an_artifact_comes_back_as_it_was_when_added() {
    let world = World::new();
    let a = world.nest("a");
    let b = world.clone("b");
    a.sh("echo out > .git/info/exclude; mkdir -p out/site/deep; cd out; printf abc > report.txt
        echo run > site/deep/run.sh; chmod +x site/deep/run.sh; ln -s deep site/link; : > site/empty");
    let site = state_of(&a.at("out/site")).files;
    let added = a
        .at("out")
        .items(&["artifact", "add", "report.txt"])
        .remove(0);
    assert_eq!(
        (&added["name"], &added["size"]),
        (&"out/report.txt".into(), &3.into())
    );
    assert_eq!(
        added["sha256"],
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    a.ok(&["artifact", "add", "out/site", "--name", "site"]);
    a.sh("rm -r out");

    b.ok(&["resume", &a.bundle("With artifacts")]);
    assert_eq!(b.items(&["artifact", "list"]).len(), 2);
    b.ok(&["artifact", "get", "out/report.txt", "-o", "got/report"]);
    b.ok(&["artifact", "get", "site", "-o", "got/site"]);
    assert_eq!(
        (b.read("got/report"), state_of(&b.at("got/site")).files),
        ("abc".into(), site)
    );
    b.fails(
        &["artifact", "get", "site", "-o", "src"],
        1,
        "already exists",
    );
    b.fails(
        &["artifact", "get", "other", "-o", "x"],
        1,
        "no artifact named",
    );
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_files_travel_as_their_content() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    a.sh("git lfs install --skip-repo; nests init");
    b.sh("git lfs install --skip-repo");
    a.sh(
        "git lfs track '*.bin'; seq 100 > committed.bin; git add -A; git commit -qm large
        seq 200 > staged.bin; git add staged.bin; seq 300 > untracked.bin",
    );
    let work = a.json(&["snapshot", "-m", "Large files"])["work"].take();
    assert_eq!(paths(&work["files"]), ["staged.bin", "untracked.bin"]);
    send(&a, &b);
    b.ok(&["restore"]);
    assert_eq!(state_of(&b), state_of(&a));
    assert_eq!(work["tree"], a.sh("git add -A; git write-tree").trim());
}

#[test]
fn several_artifacts_are_added_together_or_not_at_all() {
    let world = World::new();
    let a = world.nest("a");
    a.fails(
        &["artifact", "add", "README.md", "missing"],
        1,
        "missing does not exist",
    );
    a.fails(
        &["artifact", "add", "README.md", "sub", "--name", "both"],
        2,
        "one artifact",
    );
    assert!(a.items(&["artifact", "list"]).is_empty());
}
