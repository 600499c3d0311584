//! Durable memory: saving, finding and correcting entries, and the budgets.

mod files;
mod machines;
mod tool;

use serde_json::{Value, json};

use crate::support::{Machine, World};

fn id_of(value: &Value) -> String {
    value["id"].as_str().unwrap().into()
}

#[track_caller]
fn save(machine: &Machine, text: &str, flags: &[&str]) -> String {
    id_of(&machine.json(&[&["memory", "save", text, "--type", "fact"], flags].concat()))
}

fn texts(entries: &[Value]) -> Vec<&str> {
    entries
        .iter()
        .map(|entry| entry["text"].as_str().unwrap())
        .collect()
}

#[track_caller]
fn found(machine: &Machine, words: &str) -> Vec<String> {
    texts(&machine.items(&["memory", "search", words]))
        .into_iter()
        .map(Into::into)
        .collect()
}

fn remarks(machine: &Machine) -> Vec<String> {
    let mut kinds: Vec<String> = machine
        .items(&["memory", "review"])
        .iter()
        .map(|remark| remark["kind"].as_str().unwrap().into())
        .collect();
    kinds.sort();
    kinds
}

fn on(machine: &Machine, day: &str) -> Machine {
    machine.with("NESTS_NOW", format!("{day}T12:00:00Z"))
}

#[test]
fn an_entry_is_saved_once_corrected_and_forgotten() {
    let world = World::new();
    let a = world.nest("a");
    let text = "Dates are stored in UTC in every table";
    let saved = a.json(&[
        "memory",
        "save",
        text,
        "--type",
        " Decision ",
        "--tag",
        "DB",
        "--actor",
        "ann",
    ]);
    let id = id_of(&saved);
    assert_eq!(
        [&saved["type"], &saved["tags"], &saved["actor"]],
        [&json!("decision"), &json!(["db"]), &json!("ann")]
    );
    assert_eq!(save(&a, text, &[]), id);
    let near = a.ok(&[
        "memory",
        "save",
        "Dates are stored in UTC in every single table",
        "--type",
        "fact",
    ]);
    assert!(near.contains(&format!("similar to {id}")), "{near}");

    let change = [
        "--text",
        "Dates are local",
        "--type",
        "fact",
        "--add-tag",
        "time",
        "--remove-tag",
        "db",
    ];
    a.ok(&[&["memory", "update", &id[..6]], &change[..]].concat());
    let shown = a.json(&["memory", "show", &id]);
    assert_eq!(
        [&shown["text"], &shown["type"], &shown["tags"]],
        [&json!("Dates are local"), &json!("fact"), &json!(["time"])]
    );
    assert_eq!(
        a.items(&["memory", "tags"]),
        [json!({"tag": "time", "count": 1})]
    );

    a.fails(&["memory", "forget", &id], 1, "--force");
    a.ok(&["memory", "forget", &id, "--force"]);
    a.fails(&["memory", "show", &id], 1, "nothing in memory");
    assert_eq!(a.sh("git status --porcelain"), "");
}

#[test]
fn a_path_outside_the_repository_or_a_file_over_the_limit_is_refused() {
    let world = World::new();
    let a = world.nest("a");
    a.write("big.txt", "word ".repeat(14_000));
    let save = ["memory", "save", "--type", "fact"];
    a.fails(
        &[&save[..], &["x", "--about", "../origin.git"]].concat(),
        1,
        "own repository",
    );
    a.fails(&[&save[..], &["--file", "big.txt"]].concat(), 1, "64");
    assert!(a.items(&["memory", "history"]).is_empty());
}

#[test]
fn search_ranks_by_bm25_then_by_age_and_filters() {
    let world = World::new();
    let a = world.nest("a");
    let long = "The cache is one of many things that this rather long entry happens to mention";
    save(
        &on(&a, "2030-01-01"),
        "cache cache eviction",
        &["--tag", "hot"],
    );
    save(&on(&a, "2030-01-03"), "cache is red", &[]);
    save(&on(&a, "2030-01-02"), "cache is big", &[]);
    on(&a, "2030-01-04").ok(&["memory", "save", long, "--type", "decision"]);
    assert_eq!(
        found(&a, "cache"),
        ["cache cache eviction", "cache is red", "cache is big", long]
    );
    for (flag, value, expected) in [
        ("--tag", "HOT", "cache cache eviction"),
        ("--type", "decision", long),
        ("--limit", "1", "cache cache eviction"),
    ] {
        assert_eq!(
            texts(&a.items(&["memory", "search", "cache", flag, value])),
            [expected]
        );
    }

    assert_eq!(
        texts(&a.items(&["memory", "recent", "--limit", "2"])),
        [long, "cache is red"]
    );
    let within = |chars: usize| {
        a.json(&["memory", "context", "--max-chars", &chars.to_string()])["entries"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!([within(20), within(long.len() + 20)], [0, 2]);
}

#[test]
fn a_journal_note_is_immutable_and_promoted_once() {
    let world = World::new();
    let a = world.nest("a");
    let note = id_of(&a.json(&["memory", "log", "The build fails without TZ"]));
    assert!(found(&a, "TZ").is_empty());
    assert_eq!(
        a.items(&["memory", "search", "TZ", "--collection", "journal"])
            .len(),
        1
    );
    assert!(a.ok(&["memory", "show", &note]).contains("without TZ"));
    a.fails(
        &["memory", "update", &note, "--text", "other"],
        1,
        "cannot be changed",
    );
    a.fails(
        &["memory", "forget", &note, "--force"],
        1,
        "cannot be changed",
    );
    assert_eq!(a.items(&["memory", "promote"]).len(), 1);

    let entry = a.json(&["memory", "promote", &note, "--type", "fact", "--tag", "ci"]);
    assert_eq!(entry["promotedFrom"], note);
    assert_eq!(
        a.json(&["memory", "promote", &note, "--type", "decision"])["id"],
        entry["id"]
    );
    assert!(a.items(&["memory", "promote"]).is_empty());
    assert_eq!(
        a.items(&["memory", "search", "TZ", "--collection", "all"])
            .len(),
        2
    );
}

#[test]
fn revert_takes_back_one_change_and_keeps_later_ones() {
    let world = World::new();
    let a = world.nest("a");
    let first = save(&a, "alpha is first", &["--actor", "ann"]);
    let second = save(&a, "beta comes second", &[]);
    a.ok(&[
        "memory",
        "update",
        &second,
        "--text",
        "beta changed",
        "--actor",
        "bob",
    ]);
    a.ok(&["memory", "forget", &second, "--force"]);
    let history = a.items(&["memory", "history", &second]);
    assert_eq!(
        history
            .iter()
            .map(|change| &change["action"])
            .collect::<Vec<_>>(),
        ["forget", "update", "save"]
    );
    assert_eq!(history[1]["actor"], "bob");

    a.ok(&["memory", "revert", &id_of(&history[0])]);
    assert_eq!(found(&a, "beta"), ["beta changed"]);
    a.ok(&["memory", "revert", &id_of(&history[1])[..10]]);
    a.ok(&[
        "memory",
        "revert",
        &id_of(&a.items(&["memory", "history", &first])[0]),
    ]);
    assert_eq!(
        texts(&a.items(&["memory", "recent"])),
        ["beta comes second"]
    );
    assert!(
        a.read(".nests/memory/knowledge/fact.md")
            .starts_with("---\ndescription:")
    );
    a.fails(
        &["memory", "revert", "ffffffffffff"],
        1,
        "nothing in memory",
    );
}

#[test]
fn context_loads_the_warm_files_and_only_an_index_of_the_rest() {
    let world = World::new();
    let a = world.nest("a").with("NESTS_ACTOR", "ann");
    a.write(".nests/memory/CONSTITUTION.md", "- Never force-push\n");
    a.write(".nests/memory/agents/ann.md", "- I was on the parser\n");
    a.write(".nests/memory/agents/bob.md", "- Bob was on the lexer\n");
    on(&a, "2030-01-01").ok(&["remember", "Releases are on Fridays"]);
    a.ok(&["memory", "log", "a passing thought"]);
    let with = |entries: usize| {
        let items: String = (0..entries)
            .rev()
            .map(|n| format!("- cold entry {n}\n"))
            .collect();
        a.write(
            ".nests/memory/knowledge/db.md",
            format!("---\ndescription: Read before a migration\n---\n{items}"),
        );
        on(&a, "2030-01-04").ok(&["context"])
    };
    let context = with(10);
    for text in [
        "Never force-push",
        "on the parser",
        "Fridays (ann, 3 days ago)",
        "knowledge/db.md",
        "Read before a migration",
    ] {
        assert!(context.contains(text), "{text}: {context}");
    }
    for text in ["lexer", "passing thought", "cold entry 5"] {
        assert!(!context.contains(text), "{text}: {context}");
    }
    assert_eq!(with(1000).len(), context.len());
}

#[test]
fn an_entry_goes_stale_when_its_files_change() {
    let world = World::new();
    let a = world.nest("a");
    let cold = save(
        &a.at("src"),
        "main counts to twenty",
        &["--about", "main.txt"],
    );
    a.ok(&["remember", "sub holds one file", "--about", "sub"]);
    a.write("README.md", "unrelated");
    assert!(!a.ok(&["context"]).contains("stale"));

    a.sh("echo 21 >> src/main.txt && echo new > sub/new.txt");
    assert_eq!(a.items(&["memory", "search", "twenty"])[0]["stale"], true);
    let context = a.ok(&["context"]);
    assert!(
        context.contains("stale: sub changed") && context.contains("stale: src/main.txt changed"),
        "{context}"
    );
    assert_eq!(remarks(&a), ["stale", "stale"]);
    assert!(
        a.ok(&["memory", "update", &cold, "--verified"])
            .contains("verified just now")
    );
    assert_eq!(a.json(&["memory", "show", &cold])["stale"], false);
    a.sh("rm src/main.txt");
    assert_eq!(a.json(&["memory", "show", &cold])["stale"], true);
}

#[test]
fn each_remark_of_review_comes_with_a_command_that_settles_it() {
    let world = World::new();
    let a = on(&world.nest("a"), "2030-01-01");
    a.ok(&["remember", "The staging host is slow"]);
    save(
        &a,
        "Deploys need two approvals from the platform team",
        &["--topic", "deploys"],
    );
    save(
        &on(&a, "2030-01-02"),
        "Deploys always need two approvals from the platform team",
        &["--topic", "deploys"],
    );
    assert_eq!(remarks(&on(&a, "2030-01-10")), ["duplicate"]);

    let later = on(&a, "2030-06-01");
    assert_eq!(remarks(&later), ["duplicate", "old", "unreviewed"]);
    for _ in 0..5 {
        if let Some(remark) = later.items(&["memory", "review"]).first() {
            later.sh(remark["command"].as_str().unwrap());
        }
    }
    assert!(remarks(&later).is_empty());
    a.write(
        ".nests/memory/knowledge/big.md",
        (0..201).map(|n| format!("- n{n}\n")).collect::<String>(),
    );
    assert_eq!(remarks(&later), ["long"]);
}

#[test]
fn distill_unites_the_agents_notes_only_when_applied() {
    let world = World::new();
    let a = world.nest("a");
    let ann = "- Use pnpm\n- api calls db\n";
    a.write(".nests/memory/agents/ann.md", ann);
    a.write(
        ".nests/memory/agents/bob.md",
        "* use PNPM.\n* db calls api\n",
    );
    let diff = a.ok(&["memory", "distill"]);
    assert_eq!(
        diff.lines().filter(|line| line.starts_with("+- ")).count(),
        3,
        "{diff}"
    );
    assert!(!a.root.join(".nests/memory/knowledge").exists());

    a.ok(&["memory", "distill", "--apply"]);
    assert_eq!(a.read(".nests/memory/agents/ann.md"), ann);
    let entries = a.items(&["memory", "search", "pnpm"]);
    let united = entries
        .iter()
        .find(|entry| entry["file"] == "knowledge/distilled.md")
        .unwrap();
    assert_eq!(united["actor"], "ann+bob");
    a.ok(&["memory", "forget", &id_of(united), "--force"]);
    assert_eq!(a.json(&["memory", "distill"])["entries"], 0);
}
