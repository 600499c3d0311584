//! `nests run` behaves as if it were not there.

use std::io::Read as _;
use std::os::unix::process::ExitStatusExt as _;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::{NESTS, World, eventually};

#[test]
fn streams_and_the_exit_status_pass_through_and_are_recorded() {
    let world = World::new();
    let a = world.nest("a");
    let ran = a.feed(
        NESTS,
        &[
            "run",
            "--",
            "sh",
            "-c",
            "cat; printf '\\033[31merr' >&2; exit 7",
        ],
        "in\n",
    );
    assert_eq!(
        (ran.code, ran.stdout.as_str(), ran.stderr.as_str()),
        (7, "in\n", "\x1b[31merr")
    );
    let event = &a.items(&["events"])[0];
    assert!(
        event["exit_code"] == 7
            && event["observer"] == "run"
            && event["output"].as_str().unwrap().contains("err"),
        "{event}"
    );
    a.fails(&["run", "--", "no-such-program"], 127, "cannot run");
    assert_eq!(a.json(&["run", "--", "echo", "--json"])["exit_code"], 0);
    assert_eq!(a.sh("nests run -- yes | head -n 1"), "y\n");
}

#[test]
fn a_gigabyte_of_output_fits_a_small_memory_cap_and_keeps_both_ends() {
    let world = World::new();
    let a = world.nest("a");
    let bytes =
        a.sh("ulimit -d 200000; nests run --shell 'echo first; yes | head -c 1073741824; echo last' | wc -c");
    assert_eq!(bytes.trim(), "1073741835");
    let output = a.items(&["events"])[0]["output"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        output.starts_with("first")
            && output.contains("cut")
            && output.ends_with("last\n")
            && output.len() <= 64 << 10,
        "{output:?}"
    );
}

#[test]
fn a_signal_reaches_the_command_and_the_run_proves_nothing() {
    let world = World::new();
    let a = world.nest("a");
    a.write("slow.sh", "touch ../started; exec sleep 100");
    let mut child = a
        .command(NESTS)
        .args(["run", "--", "sh", "slow.sh"])
        .spawn()
        .unwrap();
    eventually("the command starts", || world.path("started").exists());
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(a.items(&["events"])[0]["interrupted"], true);
    assert_eq!(
        a.json(&["report", "it works", "--check", "sh slow.sh"])["verdict"],
        "unverified"
    );
}

#[test]
fn a_command_has_a_terminal_if_nests_had_one() {
    let world = World::new();
    let a = world.nest("a");
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&terminal)
        .and_then(|()| unlockpt(&terminal))
        .unwrap();
    let end = std::fs::File::options()
        .write(true)
        .open(ptsname(&terminal, Vec::new()).unwrap().to_str().unwrap())
        .unwrap();
    let line = "test -t 1 && ! test -t 2 && echo yes";
    assert!(
        a.command(NESTS)
            .args(["run", "--shell", line])
            .stdout(end.try_clone().unwrap())
            .stderr(Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    let mut shown = [0; 5];
    std::fs::File::from(terminal)
        .read_exact(&mut shown)
        .unwrap();
    assert_eq!(&shown, b"yes\r\n");
}

#[test]
fn sixteen_processes_in_one_checkout_lose_no_event() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("for n in $(seq 16); do (for i in 1 2 3; do nests run -- echo $n-$i; done; nests snapshot -m $n) >/dev/null & done; wait");
    let commands: std::collections::BTreeSet<_> = a
        .items(&["events"])
        .iter()
        .map(|event| event["command"].to_string())
        .collect();
    assert_eq!((commands.len(), a.items(&["log"]).len()), (48, 16));
}

#[test]
fn a_torn_journal_costs_only_the_torn_record() {
    let world = World::new();
    let a = world.nest("a");
    a.ok(&["run", "--", "echo", "before"]);
    a.sh("cd .git/nests/worktrees/.main; head -c 40 journal > torn; cat torn >> journal");
    a.ok(&["run", "--", "echo", "after"]);
    assert!(a.nests(&["events"]).stderr.contains("1 damaged record"));
    a.ok(&["snapshot", "-m", "On we go"]);
    assert!(a.items(&["events"]).len() == 2 && a.nests(&["events"]).stderr.is_empty());
}

#[test]
fn one_event_is_shown_with_its_output_before_and_after_a_snapshot() {
    let world = World::new();
    let a = world.nest("a");
    a.nests(&["run", "--shell", "seq 300; exit 3"]);
    let id = a.items(&["events"])[0]["id"].as_str().unwrap().to_owned();
    for _ in 0..2 {
        let event = a.json(&["events", &id[..8]]);
        assert!(
            event["id"] == id.as_str() && event["exit_code"] == 3,
            "{event}"
        );
        assert_eq!(event["output"].as_str().unwrap().lines().count(), 300);
        assert!(a.ok(&["events", &id]).contains("  | 150\n"));
        a.ok(&["snapshot", "-m", "Counted"]);
    }
    let snapshot = a.json(&["show"])["id"].as_str().unwrap().to_owned();
    for wrong in [&snapshot, "", "not-an-id"] {
        a.fails(&["events", wrong], 1, "there is no event");
    }
}
