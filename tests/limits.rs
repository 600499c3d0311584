//! Every limit, at it and past it, with the binary under a cap on memory and CPU time.

use std::fs::File;

use serde_json::Value;

use crate::support::{Machine, Ran, World};

const KIB: usize = 1 << 10;
const MIB: u64 = 1 << 20;

/// `line` follows `nests --json` in a shell. Stacks count towards the cap, so the threads are fixed.
fn capped(machine: &Machine, line: &str) -> Ran {
    let script = format!("ulimit -d 262144; ulimit -t 60; exec nests --json {line}");
    machine
        .with("RAYON_NUM_THREADS", "2")
        .feed("sh", &["-ec", &script], "")
}

#[track_caller]
fn accepted(machine: &Machine, line: &str) -> Value {
    let ran = capped(machine, line);
    assert_eq!(ran.code, 0, "{line}: {ran:?}");
    serde_json::from_str(&ran.stdout).unwrap()
}

#[track_caller]
fn assert_refused(machine: &Machine, line: &str, limit: &str) {
    let ran = capped(machine, line);
    assert!(
        ran.code == 1 && ran.stdout.contains("too_large") && ran.stdout.contains(limit),
        "{line}: {ran:?}"
    );
}

/// A file of zeros that takes no room on the disk.
fn sparse(machine: &Machine, path: &str, size: u64) {
    machine.write(path, "");
    File::options()
        .write(true)
        .open(machine.root.join(path))
        .unwrap()
        .set_len(size)
        .unwrap();
}

/// Takes a snapshot, which has to carry and skip just these paths. Returns the reasons.
#[track_caller]
fn assert_snapshot(machine: &Machine, carried: &[&str], skipped: &[&str]) -> String {
    let work = accepted(machine, "snapshot -m work")["work"].take();
    for (list, expected) in [("files", carried), ("skipped", skipped)] {
        assert_eq!(
            work[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|file| &file["path"])
                .collect::<Vec<_>>(),
            expected
        );
    }
    work["skipped"].to_string()
}

#[test]
fn a_file_of_100_mib_is_carried_and_a_larger_one_is_named() {
    let world = World::new();
    let a = world.nest("a");
    sparse(&a, "at", 100 * MIB);
    sparse(&a, "past", 100 * MIB + 1);
    assert!(assert_snapshot(&a, &["at"], &["past"]).contains("limit of 100.0 MiB"));
    a.sh("rm at past");
    accepted(&a, "restore");
    assert_eq!(a.root.join("at").metadata().unwrap().len(), 100 * MIB);
}

#[test]
#[ignore = "takes half a minute"]
fn past_1_gib_of_work_the_folder_is_named() {
    let world = World::new();
    let a = world.nest("a");
    (0..16).for_each(|n| sparse(&a, &format!("build/{n}"), 64 * MIB));
    a.write("one-byte", "x");
    assert!(
        assert_snapshot(&a, &["one-byte"], &["build"]).contains("limit of 1.0 GiB and 50000 files")
    );
}

#[test]
fn work_at_its_limits_is_whole_and_past_them_loses_the_largest_untracked_folder() {
    let world = World::new();
    let a = world.nest("a");
    for (path, size) in [
        ("README.md", 500),
        ("large/a", 200),
        ("large/b", 200),
        ("small/a", 100),
    ] {
        a.write(path, "x".repeat(size));
    }
    let set = |bytes, files| {
        a.write(
            ".nests/config.json",
            format!(r#"{{"limits": {{"work_bytes": {bytes}, "work_files": {files}}}}}"#),
        );
    };
    set(1000, 4);
    assert_snapshot(&a, &["README.md", "large/a", "large/b", "small/a"], &[]);
    for (bytes, files) in [(999, 4), (1000, 3)] {
        set(bytes, files);
        assert_snapshot(&a, &["README.md", "small/a"], &["large"]);
    }
}

#[test]
fn an_artifact_is_streamed_up_to_its_limit_and_refused_past_it() {
    let world = World::new();
    let a = world.nest("a");
    sparse(&a, "../past", (10 << 30) + 1);
    assert_refused(&a, "artifact add ../past", "10.0 GiB");

    let more_than_the_cap = 260 * MIB;
    a.write(
        ".nests/config.json",
        format!(r#"{{"limits": {{"artifact_bytes": {more_than_the_cap}}}}}"#),
    );
    sparse(&a, "../past", more_than_the_cap + 1);
    assert_refused(&a, "artifact add ../past", "260.0 MiB");
    sparse(&a, "../at", more_than_the_cap);
    accepted(&a, "artifact add ../at");
    accepted(&a, "artifact get at -o ../got");
    a.sh("cmp ../at ../got");
    assert_eq!(a.items(&["artifact", "list"]).len(), 1);
}

#[test]
fn output_is_whole_up_to_64_kib_and_then_keeps_both_ends() {
    let world = World::new();
    let a = world.nest("a");
    let record = |size: usize| {
        let output = format!(
            "first\n{}\nlast\n",
            &"a line\n".repeat(size / 7)[..size - 12]
        );
        a.write("../output", &output);
        assert!(capped(&a, "run -- cat ../output").stderr == output);
        (
            output,
            accepted(&a, "events")["items"][0]["output"]
                .as_str()
                .unwrap()
                .to_owned(),
        )
    };
    let (output, kept) = record(64 * KIB);
    assert!(kept == output, "{} bytes were kept", kept.len());
    let (_, kept) = record(64 * KIB + 1);
    assert!(kept.len() <= 64 * KIB && kept.starts_with("first\n") && kept.ends_with("last\n"));
    assert!(kept.contains("cut"));
}

#[test]
fn text_of_64_kib_is_kept_and_longer_text_is_refused() {
    let world = World::new();
    let a = world.nest("a");
    a.write("../past", "x".repeat(64 * KIB + 1));
    let entry = a.json(&["memory", "save", "short", "--type", "fact"]);
    let update = format!("memory update {}", entry["id"].as_str().unwrap());
    for (command, letter, flag, field) in [
        ("report", "a", "", "text"),
        ("snapshot", "b", "-m", "message"),
        ("memory save --type fact", "c", "", "text"),
        ("memory log", "d", "", "text"),
        (&update, "e", "--text", "text"),
    ] {
        a.write("../at", letter.repeat(64 * KIB));
        assert!(
            accepted(&a, &format!("{command} --file ../at"))[field] == a.read("../at"),
            "{command}"
        );
        for past in [
            "--file ../past",
            "--file - < /dev/zero",
            &format!("{flag} $(cat ../past)"),
        ] {
            assert_refused(&a, &format!("{command} {past}"), "KiB");
        }
    }
}

#[test]
fn a_hook_payload_of_64_mib_is_handled_and_a_larger_one_is_dropped_and_logged() {
    let world = World::new();
    let a = world.nest("a");
    let start = r#"{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "ls"}, "pad": ""#;
    let payload = format!(
        "{start}{}\"}}",
        "x".repeat(64 * MIB as usize - start.len() - 2)
    );
    a.write("../at", &payload);
    a.write("../past", payload + "\n");
    for (input, dropped) in [("../at", 0), ("../past", 1), ("/dev/zero", 2)] {
        let ran = capped(&a, &format!("hook claude < {input}"));
        assert!(
            ran.code == 0 && ran.stdout.is_empty() && ran.stderr.is_empty(),
            "{ran:?}"
        );
        assert_eq!(a.items(&["events"]).len(), 1);
        assert_eq!(
            a.ok(&["doctor"]).matches("payload was dropped").count(),
            dropped
        );
    }
}

#[test]
fn a_memory_file_of_many_notes_is_distilled_within_the_caps() {
    let world = World::new();
    let a = world.nest("a");
    a.write(
        ".nests/memory/agents/ann.md",
        (0..10_000)
            .map(|n| format!("- note {n}\n"))
            .collect::<String>(),
    );
    assert_eq!(accepted(&a, "memory distill")["entries"], 10_000);
}
