//! Every runner's row against the real output in `samples/`.

use std::path::PathBuf;

use super::*;

/// A file of `samples/`: `exit N`, perhaps `reads RUNNER: RESULT`, then each stream under its name.
pub(in crate::evidence) struct Sample {
    pub exit_code: i32,
    /// The runner, and `passed`, `passed N`, `failed` or `nothing`.
    pub reads: Option<(String, String)>,
    pub output: String,
}

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("evidence/runners/samples")
}

impl Sample {
    pub(in crate::evidence) fn named(name: &str) -> Self {
        let text = std::fs::read_to_string(folder().join(format!("{name}.txt"))).expect(name);
        let (header, streams) = text.split_once("--- stdout\n").expect(name);
        let field = |key| header.lines().find_map(|line| line.strip_prefix(key));
        let reads = field("reads ").map(|line| line.split_once(": ").expect(name));
        Self {
            exit_code: field("exit ").expect(name).parse().expect(name),
            reads: reads.map(|(runner, result)| (runner.into(), result.into())),
            output: crate::text::plain(&streams.replacen("--- stderr\n", "", 1)),
        }
    }

    pub(in crate::evidence) fn all() -> Vec<(String, Self)> {
        let mut names = crate::disk::names_in(&folder()).unwrap();
        names.sort();
        let names = names.iter().filter_map(|name| name.strip_suffix(".txt"));
        names.map(|name| (name.into(), Self::named(name))).collect()
    }
}

fn result_of(runner: &Runner, output: &str) -> String {
    let report = runner.output.read(output);
    match report.sum {
        _ if report.void => "nothing".into(),
        _ if !report.failures.is_empty() => "failed".into(),
        _ if report.closings.is_empty() || report.unfinished => "nothing".into(),
        Some(counts) if counts.passed == 0 => "nothing".into(),
        Some(sum) if runner.output.in_parts => format!("passed {}", sum.passed),
        Some(_) => format!("passed {}", report.tallies.last().unwrap().passed),
        None => "passed".into(),
    }
}

#[test]
fn each_sample_reads_as_its_header_says() {
    let mut wrong = Vec::new();
    for (name, sample) in Sample::all() {
        let Some((runner, expected)) = &sample.reads else {
            continue;
        };
        let runner = all().find(|it| it.name == *runner).expect(&name);
        let result = result_of(runner, &sample.output);
        if result != *expected {
            wrong.push(format!("{name}: {result}, not {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_command_is_recognised_as_its_own_runner() {
    for runner in all() {
        assert!(!runner.kinds.is_empty(), "{}", runner.name);
        for command in &runner.commands {
            let words: Vec<_> = command.split(' ').map(String::from).collect();
            let (found, args) = recognise(&words).expect(command);
            assert!(std::ptr::eq(found, runner) && args.is_empty(), "{command}");
        }
    }
}

#[test]
fn each_pattern_compiles_and_reads_any_output_within_bounds() {
    let pieces: Vec<_> =
        "test result: ok. ¦99999999999999999999 ¦4294967295 ¦passed¦ failed¦; ¦, ¦ in 0.1s¦\n¦\
        Tests: ¦# pass ¦Ran ¦OK¦ (¦)¦=¦é¦FAIL\t¦--- FAIL: x"
            .split('¦')
            .collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let output: String = (0..5000)
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect();
    for runner in all() {
        let report = runner.output.read(&output);
        assert!(report.failing.len() <= 400, "{}", runner.name);
        assert!(!runner.output.counts.is_in(""), "{}", runner.name);
        assert_eq!(result_of(runner, ""), "nothing", "{}", runner.name);
    }
}

#[test]
fn an_ordinary_program_is_in_no_file() {
    for program in ["ls", "git", "grep", "cat", "sed", "echo", "test", "find"] {
        assert!(
            !FILES
                .iter()
                .any(|file| file.first_words().contains(&first_word(program))),
            "{program}"
        );
    }
}

#[test]
fn each_name_finds_a_runner() {
    for runner in all() {
        for name in runner.called.iter().chain([&runner.name]) {
            assert!(super::called(&name.to_uppercase()).is_some(), "{name}");
        }
    }
}
