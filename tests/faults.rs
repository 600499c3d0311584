//! The real binary under failing system calls, kills at random moments, and skewed clocks.

use std::collections::BTreeSet;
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
    let (a, b) = (world.clone("a"), world.clone("b"));
    a.ok(&["init", "--remote", "../hub"]);
    a.sh("echo oops-1234 > ../leak; nests report 'said oops-1234'; nests remember 'a kept fact'; nests snapshot -m First; nests push");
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
    for expected in ["First", "Theirs", "Unpushed", "echo pending", "a kept fact", "ours"] {
        assert!(held.contains(expected), "{operation:?}, {fault}: {expected} is lost: {held}");
    }
    assert_eq!(held.matches("echo pending").count(), 1, "{operation:?}, {fault}");
    match operation[0] {
        "restore" => assert_eq!(a.sh("cat theirs.txt README.md"), "theirs\n# Demo\nmore\n", "{fault}"),
        "purge" => assert!(
            ["../a", "../hub"].iter().all(|folder| holders_of("oops-1234", &a.root.join(folder)).is_empty()),
            "{fault}"
        ),
        _ => {}
    }
}

#[test]
#[ignore = "needs strace"]
fn a_full_disk_or_a_kill_at_any_file_operation_loses_nothing() {
    let world = World::new();
    let (a, mut injected) = (scene(&world), 0);
    let calls = [
        "write",
        "fdatasync",
        "fsync",
        "?mkdir,?mkdirat",
        "?rename,?renameat,?renameat2",
        "?unlink,?unlinkat",
    ];
    let faults = calls
        .iter()
        .map(|call| (call, "error=ENOSPC"))
        .chain(calls[4..].iter().map(|call| (call, "signal=KILL")));
    for (operation, (call, effect)) in
        OPERATIONS.iter().flat_map(|operation| faults.clone().map(move |fault| (operation, fault)))
    {
        for nth in 1.. {
            reset(&a);
            let fault = format!("inject={call}:{effect}:when={nth}");
            a.feed(
                "strace",
                &[&["-o", "../trace", "-e", &format!("trace={call}"), "-e", &fault, NESTS], *operation]
                    .concat(),
                "",
            );
            if !["(INJECTED)", "killed by SIGKILL"].iter().any(|sign| a.read("../trace").contains(sign)) {
                break;
            }
            injected += 1;
            assert_nothing_lost(&a, operation, &fault);
        }
    }
    println!("{injected} faults injected");
    assert!(injected > 200);
}

#[test]
fn a_kill_at_a_random_moment_loses_nothing() {
    let world = World::new();
    let (a, mut rng) = (scene(&world), fastrand::Rng::with_seed(1));
    for operation in OPERATIONS.iter().cycle().take(28) {
        reset(&a);
        let mut child =
            a.command(NESTS).args(*operation).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let delay = Duration::from_micros(rng.u64(5_000..80_000));
        std::thread::sleep(delay);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_nothing_lost(&a, operation, &format!("killed after {delay:?}"));
    }
}

#[test]
fn machines_with_skewed_clocks_converge_whatever_they_do() {
    for seed in 0..crate::support::fuzz_rounds(2) {
        let (world, mut rng) = (World::new(), fastrand::Rng::with_seed(seed));
        let machines = [("a", 2001), ("b", 2030), ("c", 2090)]
            .map(|(name, year)| world.clone(name).with("NESTS_NOW", format!("{year}-01-01T00:00:00Z")));
        machines[0].sh("nests init --remote ../hub; nests push");
        machines[1..].iter().for_each(|machine| drop(machine.ok(&["pull", "../hub"])));
        let (mut messages, mut facts, mut leaks) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for step in 0..45 {
            let (machine, word) = (&machines[rng.usize(..3)], format!("word-{step}-end"));
            match rng.u8(..12) {
                0..3 => {
                    machine.sh(&format!("echo {word} > {}.txt; nests snapshot -m {word}", rng.u8(..3)));
                    messages.insert(word)
                }
                3..5 => {
                    facts.insert(machine.json(&["memory", "save", &word, "--type", "fact"])["id"].to_string())
                }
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
        assert!(leaks.iter().all(|leak| holders_of(leak, &world.path("")).is_empty()), "seed {seed}");
    }
}
