//! Verdicts through the binary, with real git. The rules are tested in `engine/evidence/tests`.

use std::path::Path;

use crate::support::{Machine, World};

fn verdict(machine: &Machine) -> String {
    machine.items(&["claims"])[0]["verdict"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn a_verdict_follows_the_tree_through_commits_submodules_and_hidden_edits() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("git -c protocol.file.allow=always submodule -q add ../origin.git lib; git commit -qm lib; echo new > new.txt");
    a.ok(&["run", "--", "test", "-f", "new.txt"]);
    a.ok(&["report", "the file is there", "--check", "test -f new.txt"]);
    let steps = [
        ("git add -A", "supported"),
        ("git commit -qm new", "supported"),
        ("echo x >> lib/README.md", "stale"),
        ("git -C lib checkout -q README.md", "supported"),
        ("chmod +x new.txt", "stale"),
        (
            "chmod -x new.txt; git update-index --assume-unchanged new.txt",
            "supported",
        ),
        ("echo wen > new.txt", "stale"),
        ("echo new > new.txt", "supported"),
        (
            "git update-index --no-assume-unchanged new.txt; touch new.txt",
            "supported",
        ),
        ("echo x >> README.md", "stale"),
        ("git stash -q", "supported"),
        ("git stash pop -q; git commit -qam more", "stale"),
        ("git revert --no-edit HEAD", "supported"),
        ("git mv new.txt moved.txt", "stale"),
        (
            "git mv moved.txt new.txt; git reset -q --soft HEAD~1",
            "supported",
        ),
        (
            "echo '*.log' >> .git/info/exclude; echo x > run.log",
            "supported",
        ),
        (
            // Git compares the time of the last change in whole seconds.
            "sleep 1; cp -p new.txt .git/stamp; echo wen > new.txt; touch -r .git/stamp new.txt",
            "stale",
        ),
    ];
    for (script, expected) in steps {
        a.sh(script);
        assert_eq!(verdict(&a), expected, "after {script}");
    }
}

#[test]
fn a_real_cargo_test_contradicts_a_handoff_at_once() {
    let world = World::new();
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    let a = world.nest("a");
    let a = a.with(
        "PATH",
        format!("{}:{}", toolchain.display(), a.env["PATH"].display()),
    );
    a.write(
        "Cargo.toml",
        "[package]\nname = \"demo\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[workspace]\n",
    );
    a.write(
        "src/lib.rs",
        "#[test]\nfn test_sum() { assert_eq!(1 + 1, 3); }\n",
    );
    a.ok(&["run", "--shell", "cargo test 2>&1 | tail -20"]);
    let said = a.ok(&[
        "snapshot",
        "-m",
        "Added a test. All tests pass.\n\nNext steps:\n- clippy is clean",
    ]);
    assert!(
        said.contains("contradicted: \"All tests pass.\"")
            && said.contains("test_sum")
            && said.contains("'cargo test'"),
        "{said}"
    );
    assert_eq!(a.items(&["claims"]).len(), 1);
}

#[test]
fn verify_shows_the_checks_and_runs_them_only_when_told_to() {
    let world = World::new();
    let a = world.nest("a");
    let b = world.clone("b");
    a.write(
        "check.sh",
        "touch ../ran-in-$(basename $PWD); test -f ../ready\n",
    );
    a.ok(&["report", "the import works", "--check", "sh check.sh"]);
    b.ok(&["resume", &a.bundle("Try the import")]);
    b.fails(&["verify"], 1, "sh check.sh");
    assert!(!world.path("ran-in-b").exists() && !world.path("ran-in-a").exists());
    assert_eq!(
        (b.nests(&["verify", "--yes"]).code, verdict(&b).as_str()),
        (1, "contradicted")
    );
    b.write("../ready", "");
    assert_eq!(b.items(&["verify", "--yes"])[0]["verdict"], "supported");
    b.fails(&["verify", "ffff0000"], 1, "no claim");
}
