//! The real binary under failing system calls, read-only folders, kills at random moments, and skewed clocks.

use std::collections::BTreeSet;
use std::io::Write as _;
use std::os::unix::process::CommandExt as _;
use std::process::Stdio;
use std::time::Duration;

use crate::support::{Machine, NESTS, World, holders_of};

const OPERATIONS: [&[&str]; 7] = [
    &["snapshot", "-m", "New"],
    &["push"],
    &["pull", "--all"],
    &["restore"],
    &["gc", "--grace", "0s"],
    &["purge", "--text-file", "../leak", "--force"],
    &["memory", "save", "a new decision", "--type", "decision"],
];

/// A machine with work to snapshot, push, pull, restore, collect and purge, saved for [`reset`].
fn scene(world: &World) -> Machine {
    let a = world.clone("a");
    let b = world.clone("b");
    a.ok(&["init", "--remote", "../hub"]);
    a.sh("echo oops-1234 > ../leak; nests report 'said oops-1234'; nests remember 'a kept fact, and oops-1234'; nests snapshot -m First; nests push");
    b.sh("nests resume ../hub; echo theirs > theirs.txt; echo more >> README.md; nests snapshot -m Theirs; nests push");
    a.sh("git switch -qc side; nests snapshot -m Unpushed; git switch -q main; nests pull; echo ours > ours.txt; nests run -- echo pending");
    b.sh("git switch -qc other; nests snapshot -m Unpulled; nests push");
    a.sh("mkdir ../saved; cp -a ../a ../hub ../saved");
    a
}

fn reset(a: &Machine) {
    a.at("..").sh("rm -rf a hub; cp -a saved/a saved/hub .");
}

#[track_caller]
fn assert_nothing_lost(a: &Machine, operation: &[&str], fault: &str) {
    let check = a.nests(&["fsck", "--remote"]);
    assert_eq!(check.code, 0, "{operation:?}, {fault}: {check:?}");
    let again = a.nests(operation);
    assert_eq!(again.code, 0, "{operation:?} again, {fault}: {again:?}");
    let held = a.sh("nests log; nests events; nests memory recent; cat ours.txt");
    for expected in [
        "First",
        "Theirs",
        "Unpushed",
        "echo pending",
        "a kept fact",
        "ours",
    ] {
        assert!(
            held.contains(expected),
            "{operation:?}, {fault}: {expected} is lost: {held}"
        );
    }
    assert_eq!(
        held.matches("echo pending").count(),
        1,
        "{operation:?}, {fault}"
    );
    assert_done(a, operation, fault);
}

#[track_caller]
fn assert_done(a: &Machine, operation: &[&str], fault: &str) {
    let is_gone = |folder: &&str| holders_of("oops-1234", &a.root.join(folder)).is_empty();
    let is_done = match operation[0] {
        "snapshot" => a.ok(&["log"]).contains("New"),
        "push" => !holders_of("Unpushed", &a.root.join("../hub")).is_empty(),
        "pull" => !holders_of("Unpulled", &a.root.join(".git/nests/store")).is_empty(),
        "restore" => a.sh("cat theirs.txt README.md") == "theirs\n# Demo\nmore\n",
        "purge" => ["../a", "../hub"].iter().all(is_gone),
        "memory" => a.ok(&["memory", "recent"]).contains("a new decision"),
        _ => return,
    };
    assert!(
        is_done,
        "{operation:?}, {fault}: it succeeded and had no effect"
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_full_disk_or_a_kill_at_every_eighth_file_operation_loses_nothing() {
    inject_faults(8);
}

#[test]
#[ignore = "takes minutes, and needs Linux"]
fn a_full_disk_or_a_kill_at_any_file_operation_loses_nothing() {
    inject_faults(1);
}

/// Fails every `stride`th file operation of each of the [`OPERATIONS`], one at a time.
fn inject_faults(stride: usize) {
    let world = World::new();
    let a = scene(&world);
    let mut injected = 0;
    a.write("../inject.c", include_str!("inject.c"));
    let trial = "cc -o inject inject.c && { timeout 60 ./inject full 1 /bin/sh -c :; [ $? = 1 ]; }";
    let tried = a.at("..").feed("sh", &["-c", trial], "");
    if tried.code != 0 {
        assert!(
            std::env::var_os("NESTS_TEST_TOOLS").is_none(),
            "CI allows no skip: {tried:?}"
        );
        // Past the test runner, which hides what a passing test prints.
        let notice = b"SKIPPED: injecting faults needs Linux 5.5 with seccomp\n";
        return std::io::stderr().write_all(notice).unwrap();
    }
    for (round, (operation, effect)) in OPERATIONS
        .iter()
        .flat_map(|operation| [(operation, "full"), (operation, "kill")])
        .enumerate()
    {
        for nth in (1 + round % stride..).step_by(stride) {
            reset(&a);
            let ran = a.feed(
                world.path("inject"),
                &[&[effect, &nth.to_string(), NESTS], *operation].concat(),
                "",
            );
            if ran.code != 0 {
                assert!(ran.code == 1 && nth > 1, "{operation:?}: {ran:?}");
                break;
            }
            injected += 1;
            assert_nothing_lost(
                &a,
                operation,
                &format!("{effect} at call {nth}, {}", ran.stdout),
            );
        }
    }
    println!("{injected} faults injected");
    assert!(injected > 200 / stride);
}

#[test]
fn a_read_only_folder_is_named_or_worked_around_and_loses_nothing() {
    const NOBODY: u32 = 65534;
    let world = World::new();
    let is_root = rustix::process::geteuid().is_root();
    let a = scene(&world);
    // Permissions do not bind root, and another user may not reach the binary where it was built.
    a.with("NESTS", NESTS).sh(r#"cp "$NESTS" ../nests"#);
    let give_to = |user: u32| is_root.then(|| a.sh(&format!("chown -R {user}:{user} ..")));
    for (folder, protect) in [
        ("the store", "chmod -R a-w .git/nests"),
        ("the git directory", "chmod -R a-w .git"),
        ("the remote", "chmod -R a-w ../hub"),
        ("the work folder", "chmod a-w .; chmod -R a-w * .nests"),
        ("the whole checkout", "chmod -R a-w ."),
    ] {
        let mut refused = 0;
        for operation in OPERATIONS {
            reset(&a);
            give_to(NOBODY);
            a.sh(protect);
            let mut command = a.command(world.path("nests"));
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            let ran = command.args(operation).output().unwrap();
            a.sh("chmod -R u+w . ../hub");
            give_to(0);
            let said = String::from_utf8_lossy(&ran.stderr);
            let fault = format!("{folder} is read-only");
            if ran.status.success() {
                assert_done(&a, operation, &fault);
            } else {
                let names_it = ["permission denied", "read-only"]
                    .iter()
                    .any(|cause| said.to_lowercase().contains(cause));
                let is_refusal =
                    matches!(ran.status.code(), Some(1 | 3)) && said.contains("hint: ");
                assert!(is_refusal && names_it, "{operation:?}, {fault}: {said}");
                refused += 1;
            }
            assert_nothing_lost(&a, operation, &fault);
        }
        assert!(refused > 0, "{folder} could be written");
    }
}

#[test]
fn a_kill_at_a_random_moment_loses_nothing() {
    let world = World::new();
    let a = scene(&world);
    let mut rng = fastrand::Rng::with_seed(1);
    for operation in OPERATIONS.iter().cycle().take(28) {
        reset(&a);
        let mut child = a
            .command(NESTS)
            .args(*operation)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let delay = Duration::from_micros(rng.u64(5_000..80_000));
        std::thread::sleep(delay);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_nothing_lost(&a, operation, &format!("killed after {delay:?}"));
    }
}

#[test]
fn machines_with_skewed_clocks_converge_whatever_they_do() {
    for seed in 0..crate::support::fuzz_rounds(2) {
        let world = World::new();
        let mut rng = fastrand::Rng::with_seed(seed);
        let machines = [("a", 2001), ("b", 2030), ("c", 2090)].map(|(name, year)| {
            world
                .clone(name)
                .with("NESTS_NOW", format!("{year}-01-01T00:00:00Z"))
        });
        machines[0].sh("nests init --remote ../hub; nests push");
        machines[1..]
            .iter()
            .for_each(|machine| drop(machine.ok(&["pull", "../hub"])));
        let mut messages = BTreeSet::new();
        let mut facts = BTreeSet::new();
        let mut leaks = Vec::new();
        for step in 0..45 {
            let machine = &machines[rng.usize(..3)];
            let word = format!("word-{step}-end");
            match rng.u8(..12) {
                0..3 => {
                    machine.sh(&format!(
                        "echo {word} > {}.txt; nests snapshot -m {word}",
                        rng.u8(..3)
                    ));
                    messages.insert(word)
                }
                3..5 => facts.insert(
                    machine.json(&["memory", "save", &word, "--type", "fact"])["id"].to_string(),
                ),
                5..7 => machine.ok(&["push"]).is_empty(),
                7..10 => machine.ok(&["pull"]).is_empty(),
                10 => machine.ok(&["gc", "--grace", "0s"]).is_empty(),
                _ => {
                    leaks.push(format!("leak-{step}-end"));
                    machine.sh(&format!("nests report leak-{step}-end; nests snapshot -m {word}; nests push; echo leak-{step}-end | nests purge --text-file - --force"));
                    messages.insert(word)
                }
            };
        }
        for script in [
            "nests pull; nests push",
            "nests pull; nests push",
            "nests pull --all; nests gc --grace 0s; nests fsck --remote",
        ] {
            machines.iter().for_each(|machine| drop(machine.sh(script)));
        }
        for machine in &machines {
            assert_eq!(machine.json(&["status"])["state"], "current", "seed {seed}");
            assert_eq!(
                machine
                    .items(&["log"])
                    .iter()
                    .map(|item| item["message"].as_str().unwrap().to_owned())
                    .collect::<BTreeSet<_>>(),
                messages,
                "seed {seed}"
            );
            assert_eq!(
                machine
                    .items(&["memory", "recent", "--limit", "99"])
                    .iter()
                    .map(|item| item["id"].to_string())
                    .collect::<BTreeSet<_>>(),
                facts,
                "seed {seed}"
            );
        }
        assert!(
            leaks
                .iter()
                .all(|leak| holders_of(leak, &world.path("")).is_empty()),
            "seed {seed}"
        );
    }
}
