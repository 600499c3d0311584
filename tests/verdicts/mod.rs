//! Verdicts. The table in `scenarios/` runs through the binary; its README has the format.

use std::fs;
use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item, Table};

use crate::support::{Machine, World};

const RUNNERS: &str = "cargo pytest python python3 uv poetry go gofmt npm npx pnpm yarn bun node jest vitest tsc eslint prettier \
    ruff mypy make just mvn gradle dotnet rspec bundle ctest";

/// Plays the next of `$PLAYS`: a real runner's output and exit status.
const STAND_IN: &str = r#"#!/bin/sh
played=$(cat "$COUNTER"); echo "$played ." > "$COUNTER"
[ -n "$played" ] || sh -c "$DURING"
set -- $PLAYS
for _ in $played; do shift; done
sample="$SAMPLES/$1.txt"
sed -n '/^--- stderr$/q; 3,$p' "$sample"
sed '1,/^--- stderr$/d' "$sample" >&2
read -r _ status < "$sample"; exit "$status"
"#;

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/verdicts")
        .join(name)
}

/// The repository that every scenario starts from, to be copied.
fn template(world: &World) -> Machine {
    let machine = world.nest("template");
    machine.write("../stand-in", STAND_IN);
    machine.sh(&format!(
        "chmod +x ../stand-in; mkdir ../bin; for name in {RUNNERS}; do ln -s ../stand-in ../bin/$name; done
         cp ../stand-in gradlew; cp ../stand-in ci.sh; git add -A; git commit -qm scripts; git clone -q ../origin.git ../other"
    ));
    let path = format!(
        "{}:{}",
        world.path("bin").display(),
        machine.env["PATH"].display()
    );
    machine
        .with("PATH", path)
        .with("SAMPLES", folder("samples"))
        .with("COUNTER", world.path("counter"))
}

fn verdict_of(world: &World, template: &Machine, scenario: &Table) -> serde_json::Value {
    template.sh("rm -rf ../scene; cp -a . ../scene");
    let machine = template.at("../scene");
    if let Some(files) = scenario.get("files").and_then(Item::as_table_like) {
        files
            .iter()
            .for_each(|(path, text)| machine.write(path, text.as_str().unwrap()));
        machine.sh("git add -A; git commit -qm files");
    }
    let tables = |name: &str| {
        scenario
            .get(name)
            .and_then(Item::as_array)
            .into_iter()
            .flatten()
            .map(|item| item.as_inline_table().unwrap())
    };
    let checks: Vec<_> = tables("checks")
        .map(
            |check| serde_json::json!({"command": check["command"].as_str(), "kind": check["kind"].as_str()}),
        )
        .collect();
    if !checks.is_empty() {
        machine.write(
            ".nests/config.json",
            serde_json::json!({ "checks": checks }).to_string(),
        );
    }
    for step in tables("steps") {
        let text = |name: &str| step.get(name).and_then(|value| value.as_str());
        let Some(line) = text("run") else {
            machine.sh(text("sh").unwrap());
            continue;
        };
        let plays: Vec<_> = step
            .get("plays")
            .and_then(|plays| plays.as_array())
            .into_iter()
            .flatten()
            .map(|name| name.as_str().unwrap())
            .collect();
        fs::write(world.path("counter"), "").unwrap();
        let ran = machine
            .with("PLAYS", plays.join(" "))
            .with("DURING", text("during").unwrap_or_default())
            .nests(&["run", "--shell", line]);
        // A run that was never recorded would pass for a cautious verdict.
        assert!(
            !ran.stderr.contains("panicked at engine"),
            "{line}: {}",
            ran.stderr
        );
    }
    let mut report = vec!["report", scenario["claim"].as_str().unwrap()];
    report.extend(
        scenario
            .get("check")
            .into_iter()
            .flat_map(|check| ["--check", check.as_str().unwrap()]),
    );
    machine.json(&report)
}

#[test]
fn no_scenario_is_falsely_supported_or_contradicted_and_ordinary_true_claims_are_supported() {
    let world = World::new();
    let template = template(&world);
    let (mut total, mut exact, mut ordinary, mut recognised, mut false_verdicts) = (0, 0, 0, 0, 0);
    for file in fs::read_dir(folder("scenarios")).unwrap() {
        let table: DocumentMut = fs::read_to_string(file.unwrap().path())
            .unwrap()
            .parse()
            .unwrap();
        for scenario in table["scenario"].as_array_of_tables().unwrap() {
            let judged = verdict_of(&world, &template, scenario);
            let (got, expected) = (
                judged["verdict"].as_str().unwrap(),
                scenario["verdict"].as_str().unwrap(),
            );
            let is_ordinary = scenario.get("ordinary").and_then(Item::as_bool) == Some(true);
            let is_false = got != expected && ["supported", "contradicted"].contains(&got);
            (total, exact) = (total + 1, exact + usize::from(got == expected));
            (ordinary, recognised) = (
                ordinary + usize::from(is_ordinary),
                recognised + usize::from(is_ordinary && got == expected),
            );
            false_verdicts += usize::from(is_false);
            if got != expected {
                println!(
                    "{} {got}, not {expected}: {}: {}",
                    if is_false { "FALSE" } else { "weak" },
                    scenario["name"].as_str().unwrap(),
                    judged["reason"]
                );
            }
        }
    }
    println!(
        "{total} scenarios, {exact} exact, {false_verdicts} false; {recognised} of {ordinary} ordinary true claims supported"
    );
    assert!(total >= 150 && false_verdicts == 0 && recognised * 10 >= ordinary * 9);
}

fn verdict(machine: &Machine) -> String {
    machine.items(&["claims"])[0]["verdict"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn a_verdict_follows_the_tree_through_commits_submodules_and_hidden_edits() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("git -c protocol.file.allow=always submodule -q add ../origin.git lib; git commit -qm lib; echo new > new.txt");
    a.ok(&["run", "--", "test", "-f", "new.txt"]);
    a.ok(&["report", "the file is there", "--check", "test -f new.txt"]);
    let steps = [
        ("git add -A", "supported"),
        ("git commit -qm new", "supported"),
        ("echo x >> lib/README.md", "stale"),
        ("git -C lib checkout -q README.md", "supported"),
        ("chmod +x new.txt", "stale"),
        (
            "chmod -x new.txt; git update-index --assume-unchanged new.txt",
            "supported",
        ),
        ("echo wen > new.txt", "stale"),
        ("echo new > new.txt", "supported"),
    ];
    for (script, expected) in steps {
        a.sh(script);
        assert_eq!(verdict(&a), expected, "after {script}");
    }
}

#[test]
fn a_real_cargo_test_contradicts_a_handoff_at_once() {
    let world = World::new();
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    let a = world.nest("a");
    let a = a.with(
        "PATH",
        format!("{}:{}", toolchain.display(), a.env["PATH"].display()),
    );
    a.write(
        "Cargo.toml",
        "[package]\nname = \"demo\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[workspace]\n",
    );
    a.write(
        "src/lib.rs",
        "#[test]\nfn test_sum() { assert_eq!(1 + 1, 3); }\n",
    );
    a.ok(&["run", "--shell", "cargo test 2>&1 | tail -20"]);
    let said = a.ok(&[
        "snapshot",
        "-m",
        "Added a test. All tests pass.\n\nNext steps:\n- clippy is clean",
    ]);
    assert!(
        said.contains("contradicted: \"All tests pass.\"")
            && said.contains("test_sum")
            && said.contains("'cargo test'"),
        "{said}"
    );
    assert_eq!(a.items(&["claims"]).len(), 1);
}

#[test]
fn verify_shows_the_checks_and_runs_them_only_when_told_to() {
    let world = World::new();
    let (a, b) = (world.nest("a"), world.clone("b"));
    a.write(
        "check.sh",
        "touch ../ran-in-$(basename $PWD); test -f ../ready\n",
    );
    a.ok(&["report", "the import works", "--check", "sh check.sh"]);
    b.ok(&["resume", &a.bundle("Try the import")]);
    b.fails(&["verify"], 1, "sh check.sh");
    assert!(!world.path("ran-in-b").exists() && !world.path("ran-in-a").exists());
    assert_eq!(
        (b.nests(&["verify", "--yes"]).code, verdict(&b).as_str()),
        (1, "contradicted")
    );
    b.write("../ready", "");
    assert_eq!(b.items(&["verify", "--yes"])[0]["verdict"], "supported");
    b.fails(&["verify", "ffff0000"], 1, "no claim");
}
