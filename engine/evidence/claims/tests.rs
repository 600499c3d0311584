use super::*;

const NAMES: Names = Names { runner, is_command };

fn runner(name: &str) -> Option<&'static str> {
    let name = if name == "clippy" {
        "cargo clippy"
    } else {
        name
    };
    let known = "cargo clippy,cargo test,cargo check,cargo build,cargo fmt,pytest,ruff,mypy,eslint,tsc,jest,playwright,go vet";
    known.split(',').find(|known| *known == name)
}

fn is_command(words: &[&str]) -> bool {
    let programs = [
        "cargo", "npm", "pnpm", "bun", "make", "go", "pytest", "mvn", "ruff", "uv", "npx", "just",
    ];
    let scripts = ["tsc:check", "test:unit", "build:web", "build:api"];
    (words.len() > 1 && programs.contains(&words[0])) || scripts.contains(&words[0])
}

/// A claim on one line, with only what is set.
fn describe(claim: &Claim) -> String {
    let mut said = vec![match &claim.subject {
        Subject::Kind(kind) => format!("{kind:?}").to_lowercase(),
        Subject::Runner(name) => format!("<{name}>"),
        Subject::Command(line) => format!("`{line}`"),
        Subject::Test(name) => format!("#{name}"),
        Subject::TheCheck => "it".into(),
        Subject::AllChecks => "checks".into(),
    }];
    if !claim.scope.is_empty() {
        said.push(format!("[{}]", claim.scope.join(" ")));
    }
    let Counts {
        passed,
        failed,
        skipped,
        total,
    } = claim.counts;
    for (count, letter) in [(passed, 'p'), (failed, 'f'), (skipped, 's'), (total, 't')] {
        if let Some(count) = count {
            said.push(format!("{count}{letter}"));
        }
    }
    let flags = [
        (!claim.passes, "FAILS"),
        (claim.all, "all"),
        (claim.subset, "some"),
        (claim.clean, "clean"),
        (claim.no_warnings, "quiet"),
        (claim.admits_failures, "admits"),
        (claim.implied, "implied"),
    ];
    said.extend(
        flags
            .iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, name)| name.to_string()),
    );
    said.extend(
        claim
            .conditions
            .iter()
            .map(|condition| format!("({condition})")),
    );
    said.join(" ")
}

fn claims_in(message: &str) -> String {
    let described = read(message, &NAMES)
        .into_iter()
        .filter_map(|part| match part.meaning {
            Meaning::Claim(claim) => Some(describe(&claim)),
            _ => None,
        });
    described.collect::<Vec<_>>().join("; ")
}

/// Each row of `examples.txt` is a message, with `\n` for a new line, then `=>` and its claims.
#[test]
fn each_example_gives_exactly_its_claims() {
    let rows = include_str!("examples.txt")
        .lines()
        .filter(|row| !row.is_empty() && !row.starts_with("//"));
    let mut wrong = Vec::new();
    for row in rows {
        let (message, expected) = row.rsplit_once(" =>").unwrap();
        let found = claims_in(&message.replace("\\n", "\n"));
        if found != expected.trim() {
            wrong.push(format!("{row}\n    found: {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn meanings(message: &str) -> Vec<Meaning> {
    read(message, &NAMES)
        .into_iter()
        .map(|part| part.meaning)
        .collect()
}

#[test]
fn a_part_has_its_own_words_and_its_place_in_the_message() {
    let message = "\u{feff}Café done.\r\n\r\n- **Lint** and `cargo test` both pass &amp; more\r\n";
    let parts = read(message, &NAMES);
    let found: Vec<_> = parts
        .iter()
        .map(|part| (part.text.as_str(), &message[part.span.clone()]))
        .collect();
    let expected = [
        ("Café done", "Café done"),
        ("Lint … both pass", "Lint"),
        ("`cargo test` both pass", "`cargo test` both pass"),
        ("more", "more"),
    ];
    assert_eq!(found, expected);
}

#[test]
fn unknown_words_about_a_check_or_a_failure_are_unclear() {
    let messages = [
        "The tests crash on startup",
        "The suite blows up",
        "test_sum throws KeyError",
        "3 tests time out",
        "The importer crashes",
        "The export doesn't work",
        "Not all tests pass",
        "The tests pass 100 times in a row",
    ];
    for message in messages {
        assert_eq!(meanings(message), [Meaning::Unclear], "{message}");
    }
}

#[test]
fn other_statements_ask_a_check_for_what_they_mention() {
    let asked = |message: &str| match &meanings(message)[..] {
        [Meaning::Other(claim)] => describe(claim),
        other => panic!("{message}: {other:?}"),
    };
    assert_eq!(asked("The race is fixed"), "it");
    assert_eq!(asked("The crash is gone"), "it");
    assert_eq!(asked("The app works"), "it");
    assert_eq!(asked("it retries when the lease was lost"), "it");
    assert_eq!(asked("Added 2 tests for the lexer"), "test 2p some");
    assert_eq!(asked("The upload works on Windows"), "it (Windows)");
}

#[test]
fn quotations_and_hopes_are_parts_that_say_nothing() {
    for message in [
        "> tests pass",
        "```\ntests pass\n```",
        "The upload should work",
        "Does it work?",
    ] {
        assert_eq!(meanings(message), [Meaning::Nothing], "{message}");
    }
}

#[test]
fn any_text_gives_parts_in_order_that_lie_within_it() {
    let pieces: Vec<_> = "all~tests~pass~12~7/7~failed~`~`cargo test`~**~|~---~\n~\n\n~- ~# ~> ~(~)~,~:~.~é~✅~\"~“~and~no~errors~\
        with~in~&amp;~\\~[x]~<br>~lint/build~./...~18446744073709551615~skipped~\n|a|Passed|Before|\n|-|-|-|\n~\0~\t"
        .split('~')
        .collect();
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..3000 {
        let mut message = String::new();
        for _ in 0..random.usize(1..25) {
            message += pieces[random.usize(..pieces.len())];
            message += if random.u8(..4) == 0 { "" } else { " " };
        }
        let mut start = 0;
        for part in read(&message, &NAMES) {
            assert!(
                message.get(part.span.clone()).is_some() && part.span.start >= start,
                "{message:?}: {part:?}"
            );
            start = part.span.start;
        }
    }
}

#[test]
fn what_is_read_grows_no_faster_than_the_message() {
    for piece in [
        "lint, ",
        "on Linux, ",
        "tests pass (",
        "api: ",
        "a ",
        "tests pass in x ",
    ] {
        let size = |times: usize| {
            format!(
                "{:?}",
                read(&format!("{} tests pass", piece.repeat(times)), &NAMES)
            )
            .len()
        };
        assert!(size(2000) < 12 * size(200), "{piece}");
    }
}
