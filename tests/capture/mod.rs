//! What a snapshot carries, with git itself as the judge.

mod kinds;
mod large;
mod random;

use std::collections::{BTreeMap, BTreeSet};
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
        let (path, meta) = (folder.join(entry.file_name()), entry.metadata().unwrap());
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
            let (bytes, executable) = (
                fs::read(entry.path()).unwrap(),
                meta.permissions().mode() & 0o100,
            );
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
        let (state, mut of_git) = (state_of(machine), files_in(&git_dir));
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

/// Captures `from`, then checks that a restore makes `to` equal to it and that undo reverses that.
#[track_caller]
fn reproduces(from: &Machine, to: &Machine) {
    assert_eq!(capture(from)["skipped"], Value::Array(Vec::new()));
    send(from, to);
    let (sent, before) = (state_of(from), state_of(to));
    to.ok(&["restore"]);
    assert_eq!(state_of(to), sent);
    if sent != before {
        to.ok(&["undo"]);
        assert_eq!(state_of(to), before);
    }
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
fn every_kind_of_change_travels_at_once() {
    let world = World::new();
    let a = world.nest("a");
    a.sh(r#"git switch -qc feature; echo one > one; git add one; git commit -qm one
        git mv README.md READ.md
        echo staged >> src/main.txt; git add src; echo unstaged >> src/main.txt
        rm sub/file.txt; mkdir sub/file.txt; echo inner > sub/file.txt/inner
        chmod +x one; ln -s /nowhere link; : > empty; printf '\0\1\377' > binary
        echo soon > intended; ln -s soon intended-link; git add -N intended intended-link; chmod +x intended
        echo a > 'with space'; echo b > 日本.txt; echo c > 'new
line'"#);
    reproduces(&a, &world.clone("b"));
}

#[test]
fn ignored_files_and_the_targets_of_symlinks_stay_out() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("echo '*.log' > .gitignore; echo ignored-text > run.log; echo outside-text > ../private; ln -s ../private link");
    assert_eq!(paths(&capture(&a)["files"]), [".gitignore", "link"]);
    for text in ["ignored-text", "outside-text"] {
        assert_eq!(
            crate::support::holders_of(text, &a.root.join(".git")),
            Vec::<PathBuf>::new()
        );
    }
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
fn a_commit_that_git_replaces_here_travels_as_itself() {
    let world = World::new();
    let (a, b) = (world.nest("a"), world.clone("b"));
    a.sh("git commit -q --allow-empty -m original
        git replace HEAD $(git commit-tree -p HEAD~ -m replacement HEAD^{tree})");
    reproduces(&a, &b);
}

#[test]
fn more_unpushed_commits_than_a_short_walk_sees_all_travel() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("for n in $(seq 70); do git commit -q --allow-empty -m $n; done");
    assert_eq!(capture(&a)["commits"], 70);
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_of_the_last_scan_is_seen() {
    let world = World::new();
    let a = world.nest("a");
    // Enough bytes for their hashes to be cached.
    a.write("large.txt", "line\n".repeat(1 << 20));
    let mut trees = BTreeSet::new();
    for round in 0..4 {
        a.sh(&format!(
            "for file in README.md large.txt; do
                touch -r $file ../time; printf {round} | dd of=$file conv=notrunc 2>/dev/null; touch -r ../time $file
            done; touch -r README.md .git/index"
        ));
        let work = a.json(&["snapshot", "-m", "Again"])["work"].take();
        assert_eq!(
            work["tree"],
            a.sh("git add -A; git write-tree; git rm -q --cached large.txt")
                .trim()
        );
        trees.insert(work["tree"].to_string());
    }
    assert_eq!(trees.len(), 4);
}

#[test]
fn a_file_of_over_a_million_lines_is_diffed_as_a_binary_patch() {
    let world = World::new();
    let (a, b) = (world.nest("a"), world.clone("b"));
    a.write("lines.txt", "\n".repeat(1_000_001));
    assert!(
        a.sh("nests snapshot -m Long; nests diff | tee ../patch")
            .contains("GIT binary patch")
    );
    assert_eq!(
        b.sh("git apply ../patch; wc -l < lines.txt").trim(),
        "1000001"
    );
}

#[test]
fn what_is_over_a_limit_is_skipped_and_named() {
    let world = World::new();
    let a = world.nest("a");
    a.write(
        ".nests/config.json",
        r#"{"limits": {"file_bytes": 1000, "work_files": 3}}"#,
    );
    a.sh("seq 1000 > large; mkdir many; for n in 1 2 3 4; do echo $n > many/$n; done; echo kept > kept");
    let work = capture(&a);
    assert_eq!(
        (paths(&work["files"]), paths(&work["skipped"])),
        (vec!["kept"], vec!["large", "many"])
    );
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_named() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("git update-index --assume-unchanged README.md; echo local >> README.md");
    assert_eq!(paths(&capture(&a)["skipped"]), ["README.md"]);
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
    let (work, context) = (a.json(&["show"])["work"].take(), a.ok(&["context"]));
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
fn a_merge_or_rebase_in_progress_brings_its_conflict_markers() {
    for operation in ["merge", "rebase"] {
        let world = World::new();
        let (a, b) = (world.nest("a"), world.clone("b"));
        a.sh(&format!(
            "git switch -qc other; echo theirs > README.md; git commit -qam theirs
            git switch -q main; echo ours > README.md; git commit -qam ours; git {operation} other || true"
        ));
        let work = capture(&a);
        assert!(paths(&work["skipped"]).contains(&"README.md"), "{work}");
        assert!(
            work["skipped"]
                .to_string()
                .contains(&format!("{operation} is in progress")),
            "{work}"
        );
        assert!(a.ok(&["context"]).contains(operation));
        send(&a, &b);
        b.ok(&["restore"]);
        assert!(b.read("README.md").contains("<<<<<<<"));
        assert_eq!(b.read("README.md"), a.read("README.md"));
    }
}

#[test]
fn an_artifact_comes_back_as_it_was_when_added() {
    let world = World::new();
    let (a, b) = (world.nest("a"), world.clone("b"));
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
fn an_artifact_longer_than_one_read_is_exact() {
    let world = World::new();
    let a = world.nest("a");
    let mut bytes = vec![0; 9 << 20];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    a.write("../large", &bytes);
    a.ok(&["artifact", "add", "../large"]);
    a.ok(&["artifact", "get", "large", "-o", "../copy"]);
    assert!(fs::read(world.path("copy")).unwrap() == bytes);
}

#[test]
fn an_artifact_that_is_missing_special_or_too_large_is_refused() {
    let world = World::new();
    let a = world.nest("a");
    a.write(
        ".nests/config.json",
        r#"{"limits": {"artifact_bytes": 10}}"#,
    );
    a.sh("mkfifo pipe");
    a.fails(
        &["artifact", "add", "README.md", "missing"],
        1,
        "missing does not exist",
    );
    a.fails(&["artifact", "add", "pipe"], 1, "not a regular file");
    a.fails(&["artifact", "add", "src"], 1, "over the limit");
    a.fails(
        &["artifact", "add", "README.md", "sub", "--name", "both"],
        2,
        "one artifact",
    );
    assert!(a.items(&["artifact", "list"]).is_empty());
}
