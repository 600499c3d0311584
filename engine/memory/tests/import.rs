//! Taking in memory from other tools.

use crate::memory::Imported;
use crate::testing::{Machine, World, assert_fails};

fn import(machine: &Machine, files: &[(&str, &str)], source: &str) -> Imported {
    for (path, text) in files {
        machine.write(format!("../source/{path}"), text);
    }
    machine.memory(|memory| memory.import(&machine.root.join("../source").join(source)))
}

fn taken(report: &Imported) -> Vec<&str> {
    report.taken.iter().map(|file| file.path.as_str()).collect()
}

#[test]
fn a_nestwork_repository_gives_its_memory_and_not_its_template() {
    let world = World::new();
    let a = world.clone("a");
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
        taken(&report),
        [
            "agents/box/claude/db.md",
            "agents/box/claude/memory.md",
            "queen/agent-rules.md",
            "shared/resident.md"
        ]
    );
    assert_eq!(report.skipped.len(), 6);
    let context = a.context_text();
    for text in [
        "Ask before deleting",
        "closes at six",
        "Postgres: when: migrating",
    ] {
        assert!(context.contains(text), "{text}: {context}");
    }
    let entry = &a.search("vacuum")[0];
    assert_eq!(entry.actor, "import");
    assert_eq!(entry.time.unwrap().date(), "2026-03-01");
    assert_eq!(
        [
            a.found("outside").len(),
            a.found("generated").len(),
            a.found("boilerplate").len()
        ],
        [1, 0, 0]
    );
    assert!(import(&a, &[], "").taken.is_empty());
}

#[test]
fn importing_a_claude_code_folder_again_adds_only_what_is_new() {
    let world = World::new();
    let a = world.clone("a");
    let topic = "---\nname: Testing\ndescription: How to test\ntype: feedback\n---\n\nUse a real database.\n\n**Why:** mocks hid a bug.\n";
    import(
        &a,
        &[
            ("MEMORY.md", "- [Testing](feedback_testing.md)\n"),
            ("feedback_testing.md", topic),
        ],
        "",
    );
    let entry = a.search("database").remove(0);
    assert_eq!(entry.kind, "feedback");
    assert!(
        a.read(".nests/memory/knowledge/feedback_testing.md")
            .starts_with("---\nname: Testing\n")
    );
    a.forget(&entry.id);

    let report = import(
        &a,
        &[(
            "feedback_testing.md",
            &format!("{topic}\nSeed every run.\n"),
        )],
        "",
    );
    assert_eq!(taken(&report), ["feedback_testing.md"]);
    assert_eq!(report.taken[0].entries, 1);
    assert_eq!(a.found("seed"), ["Seed every run."]);
    assert!(a.found("database").is_empty());
}

#[test]
fn what_does_not_fit_goes_to_knowledge_and_an_import_can_be_reverted() {
    let world = World::new();
    let a = world.clone("a");
    let long: String = (0..120).map(|n| format!("- line n{n}\r\n")).collect();
    let wall = "word ".repeat(1000);
    let files = [
        ("MEMORY.md", long.as_str()),
        ("knowledge/build.md", "- Use ninja\n"),
        ("README.md", "Unrelated.\n"),
        ("CONSTITUTION.md", &wall),
    ];
    import(&a, &files, "MEMORY.md");
    assert_eq!(a.search("line").len(), 120);
    assert_eq!(a.search("n119")[0].file, "knowledge/imported-memory.md");
    assert_eq!([a.found("ninja").len(), a.found("unrelated").len()], [1, 0]);
    assert!(a.remarks().is_empty());

    a.revert_newest(None);
    assert!(a.entries().is_empty());
    for _ in 0..2 {
        import(&a, &[], "");
        assert_eq!([a.found("ninja").len(), a.found("word").len()], [1, 1]);
    }
    for (source, cause) in [("src", "no Markdown"), ("absent", "absent")] {
        assert_fails(
            a.try_memory(|memory| memory.import(&a.root.join(source))),
            cause,
        );
    }
}
