//! What a restore keeps out of the receiver's checkout and repository.

use crate::testing::{World, assert_fails, names};
use crate::work::RestoreOptions;

#[test]
fn what_this_checkouts_set_up_would_run_or_obey_is_held_back() {
    let hook = r#"{"hooks": {"Stop": [{"hooks": [{"command": "\"$CLAUDE_PROJECT_DIR\"/tools/stop.sh"}]}]}}"#;
    let stop = format!("mkdir .claude; echo '{hook}' > .claude/settings.json");
    let cases = [
        (
            "git config core.hooksPath ci/Hooks",
            "ci/hooks/post-checkout",
        ),
        ("git config core.hooksPath .", "pre-commit"),
        (
            "git config include.path ../team.gitconfig",
            "team.gitconfig",
        ),
        (
            "git config diff.x.textconv 'python3 -u tools/show.py'",
            "tools/show.py",
        ),
        (
            "mkdir -p .git/hooks; ln -s ../../tools/check .git/hooks/pre-push",
            "tools/check",
        ),
        (
            "mkdir -p .git/hooks; echo 'exec ./tools/lint.sh README.md' > .git/hooks/pre-commit",
            "tools/lint.sh",
        ),
        (&stop, "tools/stop.sh"),
        (
            "echo 'repos: [{hooks: [{entry: tools/lint.sh}]}]' > .pre-commit-config.yaml",
            "tools/lint.sh",
        ),
        (
            "echo 'pre-push: {commands: {a: {run: python3 -m tools.lint}}}' > lefthook.yml",
            "tools/lint.py",
        ),
        (
            "mkdir -p .git/hooks; echo 'cd tools && ./lint' > .git/hooks/pre-commit",
            "tools/lint",
        ),
        (
            r#"mkdir .vscode; echo '{"tasks": [{"command": "./set-up"}]}' > .vscode/tasks.json"#,
            "set-up",
        ),
        (
            &format!("{stop}; mkdir tools; echo '. \"$(dirname \"$0\")/lib.sh\"' > tools/stop.sh"),
            "tools/lib.sh",
        ),
        (
            r#"echo '{"mcpServers": {"a": {"command": "node", "args": ["mcp.js"]}}}' > .mcp.json"#,
            "mcp.js",
        ),
        (
            r#"mkdir .codex; echo 'project_doc_fallback_filenames = ["TEAM.md"]' > .codex/config.toml"#,
            "TEAM.md",
        ),
        (
            "echo 'Read README.md and @docs/a.md.' > CLAUDE.md; mkdir docs; echo @b.md > docs/a.md",
            "docs/b.md",
        ),
        ("ln -s docs/rules.md AGENTS.md", "docs/rules.md"),
        ("ln -s agent .claude", "agent/commands/ship.md"),
    ];
    for (set_up, path) in cases {
        let world = World::new();
        let [a, b] = ["a", "b"].map(|name| world.clone(name));
        b.sh(set_up);
        a.write(path, "planted");
        a.write("README.md", "edited");
        a.snapshot("Half done");
        a.send_to(&b);
        let restored = b.restore();
        assert_eq!(names(restored.held_back), [path], "{set_up}");
        assert_eq!(names(restored.written), ["README.md"]);
    }
}

#[test]
fn a_folder_that_git_would_take_for_a_repository_gets_no_settings() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    a.sh("mkdir inner; echo 'ref: refs/heads/x' > inner/HEAD; echo '[core]' > inner/config; echo a > sub/config");
    a.snapshot("Half done");
    a.send_to(&b);
    assert_eq!(names(b.restore().held_back), ["inner/config"]);
}

#[test]
fn the_deletion_of_settings_is_held_back_unless_it_was_pushed() {
    let remove = "git rm -q .claude/settings.json";
    for (script, is_held) in [
        ("rm .claude/settings.json".to_owned(), true),
        (format!("{remove}; git commit -qm gone"), true),
        (format!("{remove}; git commit -qm gone; git push -q"), false),
    ] {
        let world = World::new();
        let a = world.clone("a");
        a.sh("mkdir .claude; echo {} > .claude/settings.json; git add -A; git commit -qm rules; git push -q");
        let b = world.clone("b");
        a.sh(&script);
        a.snapshot("Half done");
        a.send_to(&b);
        assert_eq!(
            b.restore().held_back.len(),
            usize::from(is_held),
            "{script}"
        );
        assert_eq!(b.root.join(".claude/settings.json").exists(), is_held);
        let allowing = RestoreOptions {
            allow_config: true,
            ..RestoreOptions::default()
        };
        b.restore_with(&allowing).unwrap();
        assert!(!b.root.join(".claude/settings.json").exists(), "{script}");
    }
}

/// Moves the origin on by three commits, of which the last has the tag `v1` and adds a key.
const RELEASE: &str = "for n in 1 2; do git commit -q --allow-empty -m $n; done
    echo fixture > test.key; git add -A; git commit -qm 3; git tag v1; git push -q origin main v1";

#[test]
fn a_shallow_clone_of_a_tag_stands_on_that_tag() {
    for depth in [1, 2] {
        let world = World::new();
        let b = world.clone("b");
        world.clone("c").sh(RELEASE);
        let a = world.machine("a");
        a.sh(&format!(
            "git clone -q --depth {depth} --branch v1 file://$PWD/../origin.git . 2>&1
            git switch -qc fix; echo a > a; git add a; git commit -qm fix; echo b > b"
        ));
        assert_eq!(a.snapshot("Half done").details.work.commits, 1);
        a.send_to(&b);
        b.restore();
        assert_eq!(b.seen(), a.seen());
        assert_eq!(
            b.sh("git fsck 2>&1 >/dev/null; git log --format=%s"),
            "fix\n3\n2\n1\nfirst\n"
        );
    }
}

#[test]
fn a_commit_is_not_imported_without_its_parents() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    // A graft hides the parent from the sender's walk, as a shallow clone did from version 1's.
    a.sh("for n in 1 2; do git commit -q --allow-empty -m $n; done
        mkdir -p .git/info; git rev-parse HEAD > .git/info/grafts; git config advice.graftFileDeprecated false");
    a.snapshot("Half done");
    a.send_to(&b);
    let objects = || b.sh("git cat-file --batch-all-objects --batch-check");
    let before = objects();
    let beside = RestoreOptions {
        worktree: Some("../beside".into()),
        ..RestoreOptions::default()
    };
    for options in [RestoreOptions::default(), beside] {
        assert_fails(b.restore_with(&options), "lacks commit");
        assert_eq!(objects(), before);
    }
    a.sh("rm .git/info/grafts; git push -q origin HEAD~:main");
    b.restore();
    assert_eq!(b.sh("git log --format=%s"), "2\n1\nfirst\n");
}
