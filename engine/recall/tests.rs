//! Questions put to a real Nest.

use super::{Hit, Kind, terms};
use crate::memory::{NewEntry, Scope};
use crate::observe::CommandSeen;
use crate::task::TaskEntry;
use crate::testing::{Machine, World, assert_fails, is_stored};
use crate::upkeep::Purge;
use crate::workspace::Workspace;

const TOPIC: &str = ".nests/memory/knowledge/notes.md";

fn ask(machine: &Machine, question: &str) -> Vec<Hit> {
    machine.nest().recall().ask(question, None, 10).unwrap()
}

fn best(machine: &Machine, question: &str) -> String {
    ask(machine, question)
        .into_iter()
        .next()
        .map(|hit| hit.text)
        .unwrap_or_default()
}

fn fact(text: &str) -> NewEntry {
    NewEntry {
        text: text.into(),
        kind: "fact".into(),
        ..NewEntry::default()
    }
}

#[test]
fn a_question_finds_stems_identifiers_paths_headings_and_unspaced_scripts() {
    let world = World::new();
    let a = world.clone("a");
    let cases = [
        ("Why are uploads retried?", "We retry an upload twice"),
        ("who parses the http date", "parseHTTPDate is in util"),
        ("maxPoolSize", "Set MAX_POOL_SIZE to 8"),
        ("what is in the billing folder?", "See src/billing/vat.rs"),
        ("时区怎么存", "数据库的时区是UTC"),
        ("배포는 언제", "배포를 금요일에 한다"),
        ("cafe \"menu\" AND NOT (x* NEAR", "The Café is shut"),
        ("what is forbidden", "Force-push to main"),
    ];
    let items: Vec<_> = cases
        .iter()
        .map(|(_, text)| format!("- {text}\n"))
        .collect();
    a.write(
        TOPIC,
        format!("{}\n## Forbidden\n\n{}", items[..7].concat(), items[7]),
    );
    for (question, text) in cases {
        assert_eq!(best(&a, question), text);
    }
    assert_eq!(
        ask(&a, "force push")[0].heading.as_deref(),
        Some("Forbidden")
    );
    assert!(ask(&a, "zebra").is_empty() && ask(&a, "?!").is_empty());
    assert_fails(a.nest().recall().ask(" ", None, 1), "empty");
}

#[test]
fn every_kind_is_found_once_and_the_users_words_stay_here() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    let nest = a.nest();
    let said = [
        TaskEntry::Prompt("Tame the walrus".into()),
        TaskEntry::Plan("Feed the walrus".into()),
        TaskEntry::Message("The walrus bit".into()),
    ];
    nest.conversation().record(said.into(), None).unwrap();
    for (line, code) in [
        ("./feed walrus", 3),
        ("./wash walrus", 0),
        ("grep walrus README.md", 1),
    ] {
        let mut seen = CommandSeen {
            line: line.into(),
            exit_code: Some(code),
            ..CommandSeen::default()
        };
        seen.output.push(b"no herring left\n");
        nest.observer().record_command("test", seen).unwrap();
    }
    nest.snapshots().checkpoint(Some("The walrus bit")).unwrap();
    nest.memory(Scope::Project)
        .unwrap()
        .save(&fact("A walrus for all"))
        .unwrap();
    nest.memory(Scope::Private)
        .unwrap()
        .save(&fact("A walrus for me"))
        .unwrap();
    let personal = Workspace::personal(&a.home, &a.caller).unwrap();
    crate::memory::Memory::open(&personal, Scope::Project)
        .unwrap()
        .save(&fact("A walrus anywhere"))
        .unwrap();
    let kinds = |machine| {
        let mut kinds: Vec<_> = ask(machine, "walrus")
            .iter()
            .map(|hit| hit.kind.name())
            .collect();
        kinds.sort_unstable();
        kinds.join(" ")
    };
    assert_eq!(
        kinds(&a),
        "command memory memory memory message plan prompt"
    );
    a.snapshot("The walrus sleeps. All tests pass.");
    assert_eq!(
        kinds(&a),
        "command handoff memory memory memory message plan prompt"
    );
    a.sync_to(&b);
    assert_eq!(kinds(&b), "command handoff memory message plan");
    assert_eq!(best(&a, "herring"), "./feed walrus\nno herring left");
    let handoff = nest
        .recall()
        .ask("walrus", Some(Kind::Handoff), 5)
        .unwrap()
        .remove(0);
    assert_eq!(handoff.verdicts[0].verdict.to_string(), "unverified");
    let plan = ask(&a, "feed")
        .into_iter()
        .find(|hit| hit.kind == Kind::Plan)
        .unwrap();
    assert_eq!(
        nest.recall().show(&plan.id[..12]).unwrap().text,
        "Feed the walrus"
    );
}

#[test]
fn the_index_follows_edits_survives_damage_and_forgets_what_is_purged() {
    let world = World::new();
    let a = world.clone("a");
    a.write(TOPIC, "- The port is eighty\n");
    a.snapshot("The word is xylophonic");
    assert_eq!(best(&a, "port"), "The port is eighty");
    a.write(TOPIC, "- The port is ninety\n");
    assert!(ask(&a, "eighty").is_empty());
    a.sh("for file in .git/nests/cache/recall*; do echo damaged > $file; done");
    assert_eq!(best(&a, "port"), "The port is ninety");
    assert_eq!(ask(&a, "xylophonic").len(), 1);
    a.nest()
        .upkeep()
        .purge(&Purge::Text(b"xylophonic"))
        .unwrap();
    assert!(ask(&a, "xylophonic").is_empty());
    assert!(!is_stored("xylophon", &a.root));
}

#[test]
fn the_context_lists_what_is_about_a_changed_file_and_then_what_bears_on_the_task() {
    let world = World::new();
    let a = world.clone("a");
    let about = NewEntry {
        about: vec![crate::object::RepoPath::new("src")],
        ..fact("Keep it sorted")
    };
    for entry in [
        fact("Invoices round to whole cents"),
        about,
        fact("Round buttons are blue"),
        fact("Releases are on Fridays"),
    ] {
        a.nest()
            .memory(Scope::Project)
            .unwrap()
            .save(&entry)
            .unwrap();
    }
    a.write("src/main.txt", "changed\n");
    a.snapshot("Started rounding the invoice totals, and the report on them is next");
    let relevant = a.nest().context(None).unwrap().memory.relevant;
    assert_eq!(
        Vec::from_iter(relevant.iter().map(|entry| &entry.text)),
        ["Keep it sorted", "Invoices round to whole cents"]
    );
    assert!(relevant[0].stale);
}

#[test]
fn a_text_is_found_by_any_question_that_repeats_it() {
    let pieces = [
        "a", "B", "_", "é", "İ", "ß", "9", " ", "時", "한", "\u{301}", "\"", "URLs", "ǅ", "½", "㈱",
    ];
    for seed in 0..crate::fuzz_rounds(500) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text: String = (0..rng.usize(..12))
            .map(|_| pieces[rng.usize(..pieces.len())])
            .collect();
        let indexed = terms::of_text(&text);
        assert!(
            terms::of_question(&text)
                .iter()
                .all(|term| indexed.contains(term) && !term.contains('"')),
            "{text:?}"
        );
    }
}

#[test]
fn a_hash_does_not_match_by_its_single_digits() {
    let world = World::new();
    let a = world.clone("a");
    a.write(TOPIC, "- Reverted in 3f9a1c2\n\n# Other\n\n- Step 1 of 2\n");
    assert_eq!(ask(&a, "3f9a1c2").len(), 1);
}
