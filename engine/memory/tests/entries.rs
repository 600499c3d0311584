//! Saving, finding and correcting entries, and the budgets.

use super::{fact, texts, to_topic};
use crate::error::Remedy;
use crate::memory::{NewEntry, Which};
use crate::object::RepoPath;
use crate::testing::{World, assert_fails};

#[test]
fn text_that_looks_like_markup_comes_back_as_it_was_given() {
    let world = World::new();
    let a = world.clone("a");
    let samples = [
        "---",
        "a <!-- id=fake --> b",
        "one\n\n- two\n# three\n```\nfour",
        "Rotate the token:",
        "password =",
        "🦀",
    ];
    for text in samples {
        let new = NewEntry {
            tags: vec!["password".into(), "api-key".into()],
            ..fact(text)
        };
        let id = a.memory(|memory| memory.save(&new)).entry.id;
        assert_eq!(a.show(&id).text, text);
    }
    assert_eq!(a.entries().len(), samples.len());
}

#[test]
fn search_takes_whole_words_in_any_script_and_no_operators() {
    let world = World::new();
    let a = world.clone("a");
    let [cafe, chinese, japanese, cpp, c, near] = [
        "The Café serves crème brûlée",
        "我们使用数据库保存会话",
        "テストはデータベースを使います",
        "The parser is C++ with -O2",
        "The lexer is plain C",
        "Keep retry_count NEAR the \"top\"",
    ];
    a.write(
        ".nests/memory/knowledge/words.md",
        [cafe, chinese, japanese, cpp, c, near]
            .map(|text| format!("- {text}\n"))
            .concat(),
    );
    for (query, expected) in [
        ("BRULEE cafe", &[cafe][..]),
        ("cafe\u{301}", &[cafe]),
        ("caf", &[]),
        ("caf*", &[]),
        ("cafe parser", &[]),
        ("cafe OR parser", &[]),
        ("数据库", &[chinese]),
        ("库数据", &[]),
        ("データベース テスト", &[japanese]),
        ("C++", &[cpp]),
        ("(c++),", &[cpp]),
        ("-O2", &[cpp]),
        ("-lexer", &[c]),
        ("NEAR \"top", &[near]),
        ("retry_count", &[near]),
        ("retry", &[]),
        ("*", &[]),
    ] {
        assert_eq!(a.found(query), expected, "{query}");
    }
}

#[test]
fn a_write_past_the_budget_is_refused_and_a_hand_edit_is_kept() {
    let world = World::new();
    let a = world.clone("a");
    let lines = |count: usize| {
        (0..count)
            .map(|n| format!("- item{n}\n"))
            .collect::<String>()
    };
    a.write(".nests/memory/MEMORY.md", lines(80));
    let refusal = a
        .try_memory(|memory| memory.remember(&fact("one more")))
        .err()
        .unwrap();
    assert!(
        matches!(refusal.remedy(), Some(Remedy::MakeRoom(oldest)) if oldest[0].contains("item0"))
    );
    let oldest = a.search("item0").remove(0).id;
    a.update(&oldest, &to_topic("Old Things"));
    assert_eq!(a.show(&oldest).file, "knowledge/old-things.md");
    a.remember("one more");

    a.write(".nests/memory/MEMORY.md", lines(100));
    assert_eq!(a.found("item99"), ["item99"]);
    assert!(a.remarks().contains(&"over_budget"));
    let context = a.context_text();
    assert!(
        !context.contains("item99") && context.contains("20 items over the budget"),
        "{context}"
    );
}

#[test]
fn a_prefix_has_to_be_unique_across_the_scopes() {
    let world = World::new();
    let a = world.clone("a");
    let private = a.scopes(Which::Private);
    let kept = private
        .write(|memory| memory.save(&fact("kept here")))
        .unwrap();
    let prefix = &kept.entry.id[..6];
    a.write(super::RECENT, format!("- shared <!-- id={prefix}zz -->\n"));
    let all = a.scopes(Which::Any);
    assert_fails(
        all.with_entry(prefix, |memory, entry| memory.forget(&entry)),
        "could be",
    );
    assert_fails(all.history(Some(prefix), 9), "could be");
    assert_fails(all.history(Some("zz"), 9), "nothing in memory");
    private
        .with_entry(prefix, |memory, entry| memory.forget(&entry))
        .unwrap();
    assert_eq!(texts(&a.entries()), ["shared"]);
}

#[test]
fn only_a_change_to_shared_memory_is_one_to_push() {
    let world = World::new();
    let a = world.clone("a");
    for (which, changed) in [(Which::Private, 0), (Which::Any, 1), (Which::Global, 1)] {
        let scopes = a.scopes(which);
        scopes.tags().unwrap();
        assert_eq!(scopes.changed().count(), 0);
        scopes.write(|memory| memory.save(&fact("a fact"))).unwrap();
        assert_eq!(scopes.changed().count(), changed);
    }
}

#[test]
fn bad_entries_are_refused_with_the_cause() {
    let world = World::new();
    let a = world.clone("a");
    let about = |path: &str| NewEntry {
        about: vec![RepoPath::new(path)],
        ..fact("x")
    };
    for (new, cause) in [
        (fact(" "), "empty"),
        (
            NewEntry {
                kind: "two words".into(),
                ..fact("x")
            },
            "cannot be a type or tag",
        ),
        (
            NewEntry {
                tags: vec!["é".into()],
                ..fact("x")
            },
            "cannot be a type or tag",
        ),
        (
            NewEntry {
                topic: Some("../".into()),
                ..fact("x")
            },
            "no letters",
        ),
        (about("absent.rs"), "absent.rs"),
        (about(""), "whole repository"),
        (fact(&"word ".repeat(14_000)), "64"),
    ] {
        assert_fails(a.try_memory(|memory| memory.save(&new)), cause);
    }
    assert_eq!(a.changes(), 0);
}
