//! What must hold for any history, tried on seeded ones.

use fastrand::Rng;

use super::Scene;
use crate::evidence::runners::tests::Sample;
use crate::evidence::runs::wanted;
use crate::evidence::{Outcome, Plan, Verdict};
use crate::fuzz_rounds;
use crate::migration::reading_of;

/// Command lines, each with the samples that it may print.
const COMMANDS: [(&str, &[&str]); 8] = [
    (
        "pytest",
        &[
            "pytest-pass",
            "pytest-fail",
            "pytest-verbose-one-skipped",
            "pytest-collection-error",
        ],
    ),
    (
        "pytest -q",
        &["pytest-quiet-pass", "pytest-quiet-fail", "pytest-zero"],
    ),
    (
        "pytest -k login",
        &["pytest-filtered", "pytest-filtered-fail"],
    ),
    ("pytest tests/test_app.py", &["pytest-pass", "pytest-fail"]),
    ("pytest --runslow", &["pytest-pass", "pytest-fail"]),
    ("pytest || true", &["pytest-pass", "pytest-fail"]),
    ("ruff check .", &["ruff-check-pass", "ruff-check-fail"]),
    (
        "make check",
        &["pytest-pass", "pytest-fail", "ruff-check-fail"],
    ),
];

const CLAIMS: [&str; 7] = [
    "All tests pass",
    "4 tests pass",
    "The tests fail",
    "The app tests pass",
    "test_login still fails",
    "Lint is clean",
    "`make check` passes",
];

fn scene(machine: &'static str) -> Scene {
    let files = [
        ("tests/test_app.py", "def test_login(): pass\n"),
        ("Makefile", "check:\n\truff check .\n\tpytest\n"),
    ];
    Scene {
        machine,
        ..Scene::new(files.map(|(path, text)| (path.into(), text.into())).into())
    }
}

/// Runs a command or moves to one of a few trees, in each of the scenes alike.
fn act(rng: &mut Rng, scenes: &mut [&mut Scene]) {
    let edit = vec![("app.py".into(), Some(rng.u8(..3).to_string()))];
    let (line, samples) = COMMANDS[rng.usize(..COMMANDS.len())];
    let sample = Sample::named(samples[rng.usize(..samples.len())]);
    let edits = rng.u8(..4) == 0;
    for scene in scenes {
        match edits {
            true => scene.edit(&edit),
            false => scene.run(line, &sample.output, Some(sample.exit_code), &Vec::new()),
        }
    }
}

fn verdicts(scene: &Scene) -> Vec<Verdict> {
    CLAIMS.map(|claim| scene.report(claim, None).verdict).into()
}

fn snapshot(scene: &mut Scene) {
    let kept = scene.ledger().worth_keeping(&scene.tree());
    scene
        .events
        .retain(|observed| kept.contains(&observed.event));
}

#[test]
fn a_snapshot_never_changes_a_verdict_then_or_later() {
    let mut dropped = 0;
    for seed in 0..fuzz_rounds(12) {
        let mut rng = Rng::with_seed(seed);
        let mut whole = scene("here");
        let mut compacted = scene("here");
        for step in 0..24 {
            act(&mut rng, &mut [&mut whole, &mut compacted]);
            snapshot(&mut compacted);
            assert_eq!(
                verdicts(&whole),
                verdicts(&compacted),
                "seed {seed}, step {step}"
            );
        }
        dropped += whole.events.len() - compacted.events.len();
    }
    assert!(dropped > 0);
}

#[test]
fn the_order_in_which_machines_sync_does_not_matter() {
    for seed in 0..fuzz_rounds(40) {
        let mut rng = Rng::with_seed(seed);
        let mut machines = ["a", "b", "c"].map(scene);
        for _ in 0..16 {
            let from = rng.usize(..3);
            let to = rng.usize(..3);
            act(&mut rng, &mut [&mut machines[from]]);
            if rng.bool() {
                let pulled = machines[from].events.clone();
                machines[to].events.extend(pulled);
            }
        }
        let mut reader = machines[0].clone();
        reader.events = machines.iter().flat_map(|it| it.events.clone()).collect();
        let expected = verdicts(&reader);
        rng.shuffle(&mut reader.events);
        assert_eq!(verdicts(&reader), expected, "seed {seed}");
    }
}

#[test]
fn a_run_comes_after_those_that_its_machine_had_seen_whatever_the_clocks_say() {
    for (first, second, expected) in [
        ("pytest-fail", "pytest-pass", Verdict::Supported),
        ("pytest-pass", "pytest-fail", Verdict::Contradicted),
    ] {
        let mut ahead = scene("a");
        let mut behind = scene("b");
        ahead.clock = 1_000_000;
        let first = Sample::named(first);
        let second = Sample::named(second);
        ahead.run("pytest", &first.output, Some(first.exit_code), &Vec::new());
        behind.events = ahead.events.clone();
        behind.run(
            "pytest",
            &second.output,
            Some(second.exit_code),
            &Vec::new(),
        );
        assert_eq!(behind.report("All tests pass", None).verdict, expected);
    }
}

/// What each filter lets through.
fn hidings(output: &str) -> Vec<(String, String)> {
    let lines: Vec<_> = output.split_inclusive('\n').collect();
    let mut all = vec![
        (">/dev/null 2>&1; true".to_owned(), String::new()),
        ("2>&1 | cat".to_owned(), output.to_owned()),
    ];
    for count in [3, 5, 12] {
        let kept = count.min(lines.len());
        all.push((format!("2>&1 | head -{count}"), lines[..kept].concat()));
        all.push((
            format!("2>&1 | tail -{count}"),
            lines[lines.len() - kept..].concat(),
        ));
    }
    for (flag, word) in [("", "ok"), ("", "pass"), ("-v ", "fail"), ("-v ", "FAIL")] {
        let kept = lines
            .iter()
            .filter(|line| line.contains(word) == flag.is_empty());
        all.push((format!("2>&1 | grep {flag}{word}"), kept.copied().collect()));
    }
    all
}

#[test]
fn hiding_output_or_an_exit_status_never_turns_a_failure_into_a_pass() {
    let mut wrong = Vec::new();
    for (name, sample) in Sample::all() {
        let Some((runner, _)) = sample.reads.filter(|(_, result)| result == "failed") else {
            continue;
        };
        let runner = crate::evidence::runners::all()
            .find(|it| it.name == runner)
            .unwrap();
        let flag = runner.checks_with.iter().next().unwrap_or_default();
        for (filter, output) in hidings(&sample.output) {
            let mut scene = scene("here");
            let line = format!("{} {flag} {filter}", runner.commands[0]);
            scene.run(&line, &output, Some(0), &Vec::new());
            let runs = &scene.events[0].reading.runs;
            assert!(!runs.is_empty(), "{line}");
            if runs
                .iter()
                .any(|run| run.outcome == Outcome::Passed && !run.unseen)
            {
                wrong.push(format!("{name}: {line}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_run_of_format_1_can_contradict_but_supports_nothing() {
    let finding = |outcome: &str| {
        format!(
            r#"[{{"command":"pytest","runner":"pytest","kinds":["test"],"full":true,"outcome":"{outcome}"}}]"#
        )
    };
    let mut scene = scene("here");
    for (outcome, passes, fails) in [
        ("failed", Verdict::Contradicted, Verdict::Unverified),
        ("passed", Verdict::Unverified, Verdict::Unverified),
    ] {
        scene.run("pytest", "", Some(0), &Vec::new());
        let observed = scene.events.last_mut().unwrap();
        observed.reading = reading_of(&finding(outcome), observed.time).unwrap();
        assert_eq!(scene.report("All tests pass", None).verdict, passes);
        assert_eq!(scene.report("The tests fail", None).verdict, fails);
    }
    assert_eq!(
        scene.ledger().board(&scene.tree())[0].outcome,
        Outcome::Inconclusive
    );
    scene.run("pytest", "4 passed in 0.01s\n", Some(0), &Vec::new());
    assert_eq!(
        scene.report("All tests pass", None).verdict,
        Verdict::Supported
    );
}

#[test]
fn a_snapshot_keeps_a_whole_pass_behind_any_number_of_partial_ones() {
    let mut scene = scene("here");
    scene.run("pytest", "400 passed in 0.01s\n", Some(0), &Vec::new());
    for n in 0..200 {
        scene.run(
            &format!("pytest -k case{n}"),
            "1 passed in 0.01s\n",
            Some(0),
            &Vec::new(),
        );
    }
    snapshot(&mut scene);
    assert!(scene.events.len() < 200);
    assert_eq!(
        scene.report("All tests pass", None).verdict,
        Verdict::Supported
    );
}

fn jumble(rng: &mut Rng, pieces: &str, most: usize) -> String {
    let pieces: Vec<_> = pieces.split('¦').collect();
    (0..rng.usize(..most))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

#[test]
fn any_line_can_be_examined_and_none_that_ends_in_or_true_proves_anything() {
    let pieces = "cargo test¦pytest¦make check¦ ¦ && ¦ || ¦ | ¦; ¦(¦)¦{ ¦ }¦'¦\"¦$(¦bash -c ¦env ¦timeout ¦-n¦cd ¦é¦ 2>&1¦>¦ &¦\n¦\
        tail¦if ¦!¦=¦`¦$((¦${¦$@¦$1¦a=¦f() ¦f¦-é¦echo $?¦99999999999999999999¦~+¦<";
    for seed in 0..fuzz_rounds(1000) {
        let mut rng = Rng::with_seed(seed);
        scene("here").run(
            &jumble(&mut rng, pieces, 10),
            "1 passed in 0.1s\n",
            Some(rng.i32(0..2)),
            &Vec::new(),
        );
        let inner = jumble(
            &mut rng,
            "pytest ¦./check ¦&& make ¦| tail ¦; ls x ¦|| false ",
            5,
        );
        assert!(
            wanted(&format!("( {inner} ) || true"), "", &[]).is_err(),
            "{inner}"
        );
    }
}

#[test]
fn a_line_that_would_cost_more_than_its_length_is_not_followed() {
    let nested = |open: &str, close: &str| format!("{}pytest{}", open.repeat(12), close.repeat(12));
    let doubling: String = (0..20)
        .map(|n| format!("f{}() {{ f{n}; f{n}; f{n}; }}; ", n + 1))
        .collect();
    for line in [
        "(".repeat(5000),
        "$(".repeat(5000),
        "if ".repeat(5000),
        "! ".repeat(5000) + "pytest",
        "a | ".repeat(3000) + "pytest",
        "a || ".repeat(3000) + "pytest",
        "<<".repeat(50),
        nested("case $x in a) ", "\nesac"),
        nested("case $x in a) echo esac; ", "\nesac"),
        doubling + "f10; pytest",
        (0..1000)
            .map(|n| format!("export a{n}=1;"))
            .collect::<String>()
            + "pytest",
    ] {
        assert!(
            !Plan::new(&line, "", None, &[]).has_check(),
            "{}",
            &line[..40]
        );
    }
    for line in [
        "a=1;".repeat(4000),
        "a=1;".to_owned() + &"a=$a$a;".repeat(100),
    ] {
        assert!(Plan::new(&(line + "pytest"), "", None, &[]).has_check());
    }
}

#[test]
fn the_board_does_not_pass_a_task_for_one_of_its_parts() {
    let scripts = r#"{"scripts": {
        "test": "npm run test:unit && prettier --check . && node e2e.js",
        "test:unit": "node unit.js"
    }}"#;
    let files = [("package.json", scripts), ("e2e.js", ""), ("unit.js", "")];
    let mut scene = Scene::new(files.map(|(path, text)| (path.into(), text.into())).into());
    let output = "All matched files use Prettier code style!\n";
    scene.run("npm test 2>&1 | tail -9", output, Some(0), &Vec::new());
    let board = scene.ledger().board(&scene.tree());
    let tests = board.iter().find(|row| row.kind == "test").unwrap();
    assert_eq!(tests.outcome, Outcome::Inconclusive);
}

#[test]
fn a_command_passed_if_its_task_did_from_a_cache() {
    let files = [
        (
            "package.json",
            r#"{"workspaces": ["a"], "scripts": {"typecheck": "turbo run typecheck"}}"#,
        ),
        (
            "a/package.json",
            r#"{"name": "a", "scripts": {"typecheck": "tsc"}}"#,
        ),
        ("turbo.json", r#"{"tasks": {"typecheck": {}}}"#),
    ];
    let mut scene = Scene::new(files.map(|(path, text)| (path.into(), text.into())).into());
    scene.run("npm run typecheck", "", Some(0), &Vec::new());
    let ledger = scene.ledger();
    let runs: Vec<_> = ledger.runs().collect();
    assert!(runs.iter().any(|seen| !seen.run.is_conclusive()));
    assert_eq!(crate::evidence::worst_of(&runs), Outcome::Passed);
}
