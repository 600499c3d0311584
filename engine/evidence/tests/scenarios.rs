//! The table in `scenarios/`, whose README has the format. Each must get exactly its verdict.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::{Edits, Scene};
use crate::config::CustomCheck;
use crate::evidence::runners::tests::Sample;

#[derive(Deserialize)]
struct Table {
    scenario: Vec<Scenario>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenario {
    name: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(default)]
    checks: Vec<CustomCheck>,
    steps: Vec<Step>,
    claim: String,
    check: Option<String>,
    verdict: String,
    /// Text that the reason must hold.
    reason: Option<String>,
    /// Text that a caveat must hold. Without it, there must be none.
    caveat: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    run: Option<String>,
    /// What somebody did unobserved, for the reader. `edits` has its effect.
    #[serde(rename = "sh")]
    _sh: String,
    plays: Vec<String>,
    head: Option<usize>,
    tail: Option<usize>,
    prints: String,
    exit: Option<i32>,
    edits: BTreeMap<String, toml::Value>,
}

impl Step {
    fn play(&self, scene: &mut Scene) {
        let edit =
            |(path, text): (&String, &toml::Value)| (path.clone(), text.as_str().map(Into::into));
        let edits: Edits = self.edits.iter().map(edit).collect();
        let Some(line) = &self.run else {
            return scene.edit(&edits);
        };
        let samples: Vec<_> = self.plays.iter().map(|name| Sample::named(name)).collect();
        let mut lines: Vec<_> = samples
            .iter()
            .flat_map(|it| it.output.split_inclusive('\n'))
            .collect();
        lines.truncate(self.head.unwrap_or(usize::MAX));
        lines.drain(..self.tail.map_or(0, |kept| lines.len() - kept));
        let exit_code = self
            .exit
            .or(samples.last().map(|it| it.exit_code))
            .unwrap_or(0);
        scene.run(
            line,
            &(lines.concat() + &self.prints),
            Some(exit_code),
            &edits,
        );
    }
}

fn assert_exact(file: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("evidence/tests/scenarios");
    let table = std::fs::read_to_string(folder.join(file)).unwrap();
    let mut wrong = String::new();
    for scenario in toml::from_str::<Table>(&table).unwrap().scenario {
        let mut files = scenario.files;
        for path in ["README.md", "src/main.txt", "sub/file.txt"] {
            files.insert(path.into(), "a\n".into());
        }
        let mut scene = Scene::new(files);
        scene.custom = scenario.checks;
        for step in &scenario.steps {
            step.play(&mut scene);
        }
        let judged = scene.report(&scenario.claim, scenario.check.as_deref());
        let has_caveat = match &scenario.caveat {
            Some(text) => judged.caveats.iter().any(|caveat| caveat.contains(text)),
            None => judged.caveats.is_empty(),
        };
        let has_reason = scenario
            .reason
            .is_none_or(|text| judged.reason.contains(&text));
        if judged.verdict.to_string() != scenario.verdict || !has_caveat || !has_reason {
            let name = scenario.name;
            let expected = scenario.verdict;
            wrong += &format!(
                "{name}: {}, for {expected}: {}\n",
                judged.verdict, judged.reason
            );
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}");
}

macro_rules! tables {
    ($($test:ident: $file:literal,)*) => { $(
        #[test]
        fn $test() {
            assert_exact($file);
        }
    )* };
}

tables! {
    each_runner_passes_and_fails: "runners.toml",
    rarer_runners_are_judged_alike: "more-runners.toml",
    a_check_proves_only_its_own_kind: "builds-and-lints.toml",
    a_result_counts_only_if_it_is_the_checks_own: "shell.toml",
    a_result_counts_only_on_its_tree: "trees.toml",
    a_run_proves_only_what_it_covers: "coverage.toml",
    a_claim_is_judged_by_its_words: "claims.toml",
    a_named_check_proves_what_it_can: "named-checks.toml",
    everyday_commands_and_claims_are_judged: "everyday.toml",
    unusual_lines_and_claims_are_judged: "later.toml",
    unusual_setups_are_judged: "holes.toml",
    tasks_are_followed_to_their_runners: "tasks.toml",
    scopes_are_compared_on_both_sides: "scopes.toml",
    weakened_tests_and_false_alarms_are_told_apart: "failures.toml",
}
