//! The whole change, comments on it, and checks in a repository with several parts.

use super::{COMMIT, context, hand_over, two_clones};
use crate::evidence::Verdict;
use crate::observe::CommandSeen;
use crate::testing::{Machine, World, is_stored, names, token};
use crate::work::{diff_of, whole_change};

#[test]
fn the_whole_change_has_commits_and_files_but_no_committed_secret() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.write("key.txt", token(1));
    a.sh(
        "git switch -qc fix; echo one > one; rm sub/file.txt; git add -A; git commit -qm 'Add one'
git push -q origin fix; echo more >> one; echo two > two",
    );
    hand_over(&a, &b);
    let said = context(&b);
    assert!(
        said.contains("\"Add one\"") && said.contains("deleted `sub/file.txt`"),
        "{said}"
    );
    assert!(!is_stored(&token(1), &b.root.join(".git/nests")));

    let nest = b.nest();
    let objects = nest.state().unwrap().objects;
    let work = objects
        .get(nest.history().find(None).unwrap().work)
        .unwrap()
        .body;
    let whole = whole_change(&objects, work).unwrap();
    let stored = diff_of(&objects, &whole, u64::MAX).map(|file| file.unwrap().path);
    assert_eq!(names(stored), ["one", "sub/file.txt", "two"]);
    let patches = nest.history().diff_of_branch(None).unwrap();
    b.write(
        "../patch",
        patches
            .iter()
            .flat_map(|file| file.patch().unwrap())
            .collect::<Vec<_>>(),
    );
    b.sh("git apply ../patch");
    assert_eq!(b.seen().files, a.seen().files);
}

#[test]
fn an_ignored_file_that_an_agent_wrote_is_named_until_it_is_attached() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh("echo plan.md > .gitignore; echo steps > plan.md");
    a.nest()
        .observer()
        .record_edit("test", &["plan.md".into(), "README.md".into()])
        .unwrap();
    a.snapshot("Begun");
    hand_over(&a, &b);
    assert!(context(&b).contains("nests artifact add ./plan.md"));
    a.nest()
        .artifacts()
        .add(&a.root.join("plan.md"), None, &[])
        .unwrap();
    assert!(a.snapshot("Attached").details.work.skipped.is_empty());
}

#[test]
fn a_comment_leads_the_authors_context_until_a_handoff_is_written_after_it() {
    let world = World::new();
    let [a, b] = two_clones(&world);
    a.sh("git switch -qc fix; echo one > one");
    hand_over(&a, &b);
    b.nest()
        .history()
        .comment(None, "# Name it better")
        .unwrap();
    a.snapshot("Written before the comment came");
    b.sync_to(&a);
    a.write("two", "two");
    a.nest().snapshots().checkpoint(None).unwrap();
    let said = context(&a);
    let [comment, handoff] =
        ["> \\# Name it better", "Written before"].map(|text| said.find(text).unwrap());
    assert!(comment < handoff && a.nest().history().log(9).unwrap().len() == 3);
    hand_over(&a, &b);
    assert!(!context(&a).contains("Name it") && !context(&b).contains("Name it"));
}

fn pass_in(machine: &Machine, folder: &str) {
    const LINE: &str = "python3 -m unittest";
    let nest = machine.at(folder).nest();
    let mut seen = CommandSeen {
        line: LINE.into(),
        exit_code: Some(0),
        before: Some(nest.observer().before_command(LINE).unwrap()),
        ..CommandSeen::default()
    };
    seen.output
        .push(b"..\n------\nRan 2 tests in 0.001s\n\nOK\n");
    nest.observer().record_command("run", seen).unwrap();
}

#[test]
fn a_run_stands_until_one_of_its_declared_inputs_changes() {
    let world = World::new();
    let a = world.clone("a");
    a.sh("mkdir api lib; echo 'def test_a(): pass' > api/test_api.py; echo x > lib/a.py");
    let judged = || a.nest().reports().add("The api tests pass", None).unwrap();
    pass_in(&a, "api");
    assert!(context(&a).contains("in api"));
    a.write("README.md", "edited");
    assert_eq!(judged().verdict, Verdict::Stale);
    assert!(judged().reason.contains("nothing changed under api"));

    let check = r#"{"command": "python3 -m unittest", "folder": "./api/", "inputs": ["api/**/*.py", "lib", "setup.cfg"]}"#;
    a.write(".nests/config.json", format!(r#"{{"checks": [{check}]}}"#));
    for input in ["api/new.py", "lib/a.py", "setup.cfg"] {
        pass_in(&a, "api");
        a.sh(&format!("echo {input} > README.md; {COMMIT}"));
        a.snapshot("Half done");
        assert_eq!(
            (judged().verdict, judged().caveats.len()),
            (Verdict::Supported, 1)
        );
        a.write(input, "changed");
        assert_eq!(judged().verdict, Verdict::Stale, "{input}");
    }
}
