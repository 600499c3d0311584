//! Taking in memory from other tools.

use serde_json::Value;

use super::{found, id_of};
use crate::support::{Machine, World};

fn import(machine: &Machine, files: &[(&str, &str)], source: &str) -> Value {
    files
        .iter()
        .for_each(|(path, text)| machine.write(format!("../source/{path}"), text));
    machine.json(&["memory", "import", &format!("../source/{source}")])
}

fn paths<'a>(report: &'a Value, list: &str) -> Vec<&'a str> {
    report[list]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| file["path"].as_str().unwrap())
        .collect()
}

#[test]
fn a_nestwork_repository_gives_its_memory_and_not_its_template() {
    let world = World::new();
    let a = world.nest("a");
    let index = "Kept outside.\n\n<!-- nestwork:topic-index:begin -->\n- [`db.md`](db.md) generated\n<!-- nestwork:topic-index:end -->\n";
    let files = [
        (
            "AGENTS.md",
            "<!-- protocol-version: 3.2 -->\nBoilerplate.\n",
        ),
        ("agents/box/claude/memory.md", index),
        (
            "agents/box/claude/db.md",
            "---\ndescription: Postgres: when: migrating\nupdated: 2026-03-01\n---\n- Vacuum weekly\n",
        ),
        ("agents/box/claude/outbox/1.md", "Mail.\n"),
        (
            "agents/box/codex/memory.md",
            "# MEMORY -- box/codex\n\n> Stub.\n\n---\n\n_No memory yet._\n",
        ),
        ("projects/locked.md", "\0GITCRYPT\0"),
        ("queen/agent-rules.md", "# Rules\n\n- Ask before deleting\n"),
        (
            "shared/memory.md",
            "> Last compiled: today\n\n## box/claude\n\nKept outside.\n",
        ),
        ("shared/resident.md", "- The office closes at six\n"),
        ("workflow/_template.md", "Boilerplate.\n"),
    ];
    let report = import(&a, &files, "");
    assert_eq!(
        paths(&report, "taken"),
        [
            "agents/box/claude/db.md",
            "agents/box/claude/memory.md",
            "queen/agent-rules.md",
            "shared/resident.md"
        ]
    );
    assert_eq!(paths(&report, "skipped").len(), 6);
    let context = a.ok(&["context"]);
    for text in [
        "Ask before deleting",
        "closes at six",
        "Postgres: when: migrating",
    ] {
        assert!(context.contains(text), "{text}: {context}");
    }
    let entry = &a.items(&["memory", "search", "vacuum"])[0];
    assert!(
        entry["actor"] == "import" && entry["time"].as_str().unwrap().starts_with("2026-03-01"),
        "{entry}"
    );
    assert_eq!(
        [
            found(&a, "outside").len(),
            found(&a, "generated").len(),
            found(&a, "boilerplate").len()
        ],
        [1, 0, 0]
    );
    assert!(paths(&import(&a, &[], ""), "taken").is_empty());
}

#[test]
fn importing_a_claude_code_folder_again_adds_only_what_is_new() {
    let world = World::new();
    let a = world.nest("a");
    let topic = "---\nname: Testing\ndescription: How to test\ntype: feedback\n---\n\nUse a real database.\n\n**Why:** mocks hid a bug.\n";
    import(
        &a,
        &[
            ("MEMORY.md", "- [Testing](feedback_testing.md)\n"),
            ("feedback_testing.md", topic),
        ],
        "",
    );
    let entry = a
        .items(&["memory", "search", "database", "--type", "feedback"])
        .remove(0);
    assert!(
        a.read(".nests/memory/knowledge/feedback_testing.md")
            .starts_with("---\nname: Testing\n")
    );
    a.ok(&["memory", "forget", &id_of(&entry), "--force"]);

    let report = import(
        &a,
        &[(
            "feedback_testing.md",
            &format!("{topic}\nSeed every run.\n"),
        )],
        "",
    );
    assert_eq!(
        (paths(&report, "taken"), &report["taken"][0]["entries"]),
        (vec!["feedback_testing.md"], &1.into())
    );
    assert_eq!(found(&a, "seed"), ["Seed every run."]);
    assert!(found(&a, "database").is_empty());
}

#[test]
fn what_does_not_fit_goes_to_knowledge_and_an_import_can_be_reverted() {
    let world = World::new();
    let a = world.nest("a");
    let long: String = (0..120).map(|n| format!("- line n{n}\r\n")).collect();
    let wall = "word ".repeat(1000);
    let files = [
        ("MEMORY.md", long.as_str()),
        ("knowledge/build.md", "- Use ninja\n"),
        ("README.md", "Unrelated.\n"),
        ("CONSTITUTION.md", &wall),
    ];
    import(&a, &files, "MEMORY.md");
    assert_eq!(
        a.items(&["memory", "search", "line", "--limit", "500"])
            .len(),
        120
    );
    assert_eq!(
        a.items(&["memory", "search", "n119"])[0]["file"],
        "knowledge/imported-memory.md"
    );
    assert_eq!(
        [found(&a, "ninja").len(), found(&a, "unrelated").len()],
        [1, 0]
    );
    assert!(a.items(&["memory", "review"]).is_empty());

    a.ok(&[
        "memory",
        "revert",
        &id_of(&a.items(&["memory", "history"])[0]),
    ]);
    assert!(a.items(&["memory", "recent"]).is_empty());
    for _ in 0..2 {
        import(&a, &[], "");
        assert_eq!([found(&a, "ninja").len(), found(&a, "word").len()], [1, 1]);
    }
    a.fails(&["memory", "import", "src"], 1, "no Markdown");
    a.fails(&["memory", "import", "absent"], 1, "absent");
}
