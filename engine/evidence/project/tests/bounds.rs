//! Definitions that are damaged, circular or explosive end in an answer.

use super::{Expansion, Project, REACH, TASKS, Typed, cases, expanded, reached};

#[test]
fn a_script_that_calls_itself_uses_up_the_budget() {
    let manifest = r#"{"scripts": {"test": "npm test"}}"#;
    let project = Project::in_memory(&[("package.json", manifest)]);
    let typed = Typed::new("npm test");
    let last = (0..10_000)
        .filter_map(|_| project.expand(&typed.call()))
        .last();
    assert!(matches!(last, Some(Expansion::Unknown(_))), "{last:?}");
}

#[test]
fn definitions_that_double_or_circle_are_unknown() {
    let levels =
        |line: fn(usize, usize) -> String| (0..28).map(|n| line(n, n + 1)).collect::<String>();
    let files = [
        (
            "make t",
            "Makefile",
            levels(|a, b| format!("V{a} = $(V{b})$(V{b})\n")) + "t:\n\t$(V0)\n",
        ),
        ("make t", "Makefile", "A = $(A)\nt:\n\t$(A)\n".into()),
        ("make t", "Makefile", "include Makefile\n".into()),
        (
            "just t",
            "justfile",
            levels(|a, b| format!("v{a} := v{b} + v{b}\n")) + "t:\n  {{v0}}\n",
        ),
        (
            "just t0 x",
            "justfile",
            levels(|a, b| format!("t{a} x: (t{b} x + 'a') (t{b} x + 'b')\n")) + "t28 x:\n",
        ),
        ("just t", "justfile", "import 'justfile'\n".into()),
        (
            "task t0",
            "Taskfile.yml",
            "tasks:\n  t28: x\n".to_owned()
                + &levels(|a, b| format!("  t{a}: {{deps: [t{b}, t{b}]}}\n")),
        ),
        (
            "task t",
            "Taskfile.yml",
            "includes: {a: {taskfile: ., flatten: true}}\n".into(),
        ),
        (
            "tox",
            "tox.ini",
            "[testenv]\ncommands = {[testenv]commands} x\n".into(),
        ),
        (
            "tox",
            "tox.ini",
            format!("[tox]\nenvlist = {}\n", "{a,b}".repeat(40)),
        ),
        (
            "poe a",
            "pyproject.toml",
            "[tool.poe.tasks]\na = ['b', 'b']\nb = ['a', 'a']\n".into(),
        ),
        ("npm test", "package.json", "[".repeat(100_000)),
        ("task t", "Taskfile.yml", "[".repeat(100_000)),
        (
            "mise run t",
            "mise.toml",
            "a = ".to_owned() + &"[".repeat(100_000),
        ),
    ];
    for (command, path, text) in files {
        let answer = expanded(&Project::in_memory(&[(path, &text)]), command);
        assert!(
            answer[0].starts_with("unknown: "),
            "{text:.80}: {answer:.3?}"
        );
    }
}

#[test]
fn configuration_that_is_nested_without_end_shows_no_test() {
    let files = [
        ("phpunit: phpunit", "phpunit.xml", "<a>"),
        ("jest: jest", "jest.config.js", "{testMatch:["),
    ];
    for (command, path, opening) in files {
        let text = opening.repeat(50_000) + &"]}".repeat(50_000);
        let project = Project::in_memory(&[(path, &text), ("a.test.js", "")]);
        assert_eq!(reached(&project, command)[0], "nothing");
    }
}

/// Cuts, repeats and inserts pieces of a file.
fn damaged(text: &str, random: &mut fastrand::Rng) -> String {
    const PIECES: [&str; 20] = [
        "$(", ")", "{", "}", "{{", "}}", "[", "]", "\"", "'", "\\", "\n", "\t", ":", "=", "%", "é",
        ",", "*", "#",
    ];
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..random.usize(..3) {
        let start = random.usize(..=chars.len());
        let end = chars.len().min(start + random.usize(..12));
        let piece = match random.u8(..3) {
            0 => String::new(),
            1 => chars[start..end].iter().collect::<String>().repeat(2),
            _ => PIECES[random.usize(..PIECES.len())].into(),
        };
        chars.splice(start..end, piece.chars());
    }
    chars.into_iter().collect()
}

#[test]
fn damaged_definitions_give_an_answer_and_the_same_one_twice() {
    type Answer = fn(&Project, &str) -> Vec<String>;
    let groups: [(_, Answer); 2] = [(cases(&TASKS), expanded), (cases(&[REACH]), reached)];
    for seed in 0..crate::fuzz_rounds(4) {
        let random = std::cell::RefCell::new(fastrand::Rng::with_seed(seed));
        for (cases, answer) in &groups {
            for case in cases {
                let project = case.project(|text| damaged(text, &mut random.borrow_mut()));
                let (command, _) = &case.commands[random.borrow_mut().usize(..case.commands.len())];
                let first = answer(&project, command);
                if !first[0].contains("too many to follow") {
                    assert_eq!(first, answer(&project, command), "seed {seed}: {command}");
                }
            }
        }
    }
}
