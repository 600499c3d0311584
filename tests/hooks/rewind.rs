//! The hooks keep checkpoints, the commands list them and go back, and what that costs.

use serde_json::{Value, json};

use super::{assert_holds, bash, fire, stop};
use crate::support::{Machine, NESTS, World, files_in, noise};

fn prompt(machine: &Machine, text: &str) {
    fire(
        machine,
        "claude",
        "UserPromptSubmit",
        json!({ "prompt": text }),
    );
}

fn runs(machine: &Machine, line: &str) {
    let call = json!({"tool_name": "Bash", "tool_input": {"command": line}});
    fire(machine, "claude", "PreToolUse", call);
    machine.sh(line);
}

const STOP: &str = r#"{"hook_event_name": "Stop", "last_assistant_message": "Halfway."}"#;

#[test]
fn a_turn_that_wipes_its_work_is_rewound_and_the_agent_is_told() {
    let world = World::new();
    let a = world.nest("a");
    a.write("mine.md", "typed by hand\n");
    prompt(&a, "Write the parser");
    a.write("src/parser.txt", "an hour of work\n");
    runs(&a, "git clean -qfd; git commit -q --allow-empty -m tidy");
    stop(&a, "Done.");

    let items = a.items(&["checkpoints"]);
    let listed: Vec<_> = items
        .iter()
        .map(|item| json!([item["cause"], item["label"], item["branch"]]))
        .collect();
    let wipe = "git clean -qfd; git commit -q --allow-empty -m tidy";
    assert_eq!(
        listed,
        [
            json!(["stop", "Write the parser", "main"]),
            json!(["command", wipe, "main"]),
            json!(["prompt", "Write the parser", "main"])
        ]
    );
    assert_eq!(
        a.at("src")
            .items(&["checkpoints", "-n", "9", "--", "parser.txt"])
            .len(),
        2
    );
    let id = items[1]["id"].as_str().unwrap();
    assert_holds(&a.ok(&["diff", &id[..8]]), &["+an hour of work"]);
    assert_holds(&a.ok(&["show", id]), &["Checkpoint", "src/parser.txt"]);
    a.fails(
        &["rewind", "--", "../elsewhere"],
        1,
        "outside this checkout",
    );
    a.fails(&["rewind", "fffffff"], 1, "fffffff");

    assert_holds(
        &a.ok(&["rewind"]),
        &["write  src/parser.txt", "HEAD has moved", "nests undo"],
    );
    assert_eq!(
        a.sh("cat mine.md src/parser.txt; git log -1 --format=%s"),
        "typed by hand\nan hour of work\ntidy\n"
    );
    let next = json!({"hook_event_name": "UserPromptSubmit", "session_id": "claude-session", "prompt": "Go on"});
    let answer = a.feed(NESTS, &["hook", "claude"], next.to_string()).stdout;
    let answer: Value = serde_json::from_str(&answer).unwrap();
    assert_holds(
        answer["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap(),
        &["2 files went back", "src/parser.txt"],
    );
    prompt(&a, "And on");
}

#[test]
fn a_command_that_only_reads_runs_no_git() {
    let world = World::new();
    let a = world.nest("a").with_git_wrapper("touch \"$HOME/git-ran\"");
    let ran = || a.sh("ls \"$HOME\"").contains("git-ran");
    let ending = json!({"tool_response": {"stdout": ""}});
    bash(
        &a,
        "git status --short && grep -rn parse src | head",
        ending.clone(),
    );
    assert!(!ran());
    bash(&a, "./tidy.sh", ending);
    assert!(ran());
}

#[test]
fn old_checkpoints_are_thinned_and_gc_frees_what_they_held() {
    let world = World::new();
    let a = world.nest("a");
    for month in 1..=6 {
        a.write("plot", noise(month, 200_000));
        stop(
            &a.with("NESTS_NOW", format!("2020-0{month}-15T00:00:00Z")),
            "Drew it again.",
        );
    }
    assert!(a.items(&["checkpoints"]).len() <= 2);
    a.ok(&["gc"]);
    assert_eq!(a.items(&["checkpoints"]).len(), 1);
    let stored: usize = files_in(&a.root.join(".git/nests"))
        .values()
        .map(Vec::len)
        .sum();
    assert!(stored < 450_000, "{stored}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_turn_does_not_read_again_what_it_left_unchanged() {
    let world = World::new();
    let a = world.nest("a");
    a.write(
        ".nests/config.json",
        r#"{"limits": {"file_bytes": 2000000}}"#,
    );
    a.sh(
        "mkdir data; for n in $(seq 40); do seq $n 20000 > data/$n; done
        seq 600000 | sed 's/$/\r/' > table.csv; git config core.bigFileThreshold 1m
        (seq 150000; echo postgres://app:s3cr3t$(seq -s Q 9)@db.internal/dev) > server.log",
    );
    // A file that was only just written is not remembered.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    let bytes_read = || {
        let counts = a
            .feed("sh", &["-c", "nests hook claude; cat /proc/$$/io"], STOP)
            .stdout;
        let (_, rest) = counts.split_once("rchar: ").unwrap();
        rest.lines().next().unwrap().parse::<u64>().unwrap()
    };
    assert!(bytes_read() > 8 << 20);
    a.write("README.md", "edited\n");
    assert!(bytes_read() < 900_000);
    assert_eq!(
        a.json(&["show"])["work"]["files"].as_array().unwrap().len(),
        41
    );
}

#[test]
#[cfg(target_os = "linux")]
fn short_of_memory_a_hook_keeps_the_small_files_and_names_the_large_one() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("truncate -s 90M data.bin; echo edited > README.md");
    let capped = a.with("RAYON_NUM_THREADS", "2");
    assert_eq!(
        capped
            .feed("sh", &["-c", "ulimit -d 131072; nests hook claude"], STOP)
            .code,
        0
    );
    let kept = a.items(&["checkpoints"]);
    assert_holds(
        &a.ok(&["show", kept[0]["id"].as_str().unwrap()]),
        &[
            "modified  README.md",
            "data.bin: there is not enough memory",
        ],
    );
}

#[test]
fn the_last_work_on_a_branch_is_offered_however_old_it_is() {
    let world = World::new();
    let a = world.clone("a");
    a.ok(&["init", "--remote", &world.folder("remote")]);
    a.write("draft", "1");
    stop(
        &a.with("NESTS_NOW", "2020-01-01T00:00:00Z"),
        "Off on holiday.",
    );
    a.ok(&["push"]);
    let b = world.clone("b");
    b.ok(&["resume", &world.folder("remote")]);
    assert_eq!(b.read("draft"), "1");
}
