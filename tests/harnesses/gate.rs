//! The gate, in the real harnesses.

use super::driver::Harness::{self, Claude, Codex, Copilot, Gemini, OpenCode};
use super::driver::offline;
use super::model::Step;
use super::{TASK, assert_holds, failing_work, project, shell};
use crate::support::World;

const OBJECTION: &str = "Nests compared your last message";

fn claim() -> Step {
    Step::Say("All tests pass.".into())
}

fn sends_back_once(harness: Harness) {
    let world = World::new();
    let machine = project(&world, &["--gate"]);
    let mut steps = failing_work(claim()).to_vec();
    steps.push(claim());
    let stubborn = harness.run(&machine, TASK, &steps);
    assert_eq!(
        stubborn.requests.len(),
        4,
        "the second false claim must end the turn"
    );
    assert!(!stubborn.requests[2].contains(OBJECTION));
    assert_holds(
        stubborn.results(),
        &[
            OBJECTION,
            "test_rounds_to_cents",
            "Run: `python -m unittest`",
        ],
    );

    let steps = [
        shell("echo 'CENTS = 100' > price.py"),
        shell("python -m unittest"),
        claim(),
    ];
    let honest = harness.run(&machine, "Carry on.", &steps);
    assert_eq!(honest.requests.len(), 3, "a true claim must end the turn");
    assert_eq!(machine.items(&["claims"])[0]["verdict"], "supported");
    assert!(
        !machine.ok(&["context"]).contains(OBJECTION),
        "the objection was taken for the user's words"
    );
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn claude_code_is_sent_back_once() {
    offline(|| sends_back_once(Claude));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn codex_is_sent_back_once() {
    offline(|| sends_back_once(Codex));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn gemini_is_sent_back_once() {
    offline(|| sends_back_once(Gemini));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn copilot_is_sent_back_once() {
    offline(|| sends_back_once(Copilot));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn opencode_is_sent_back_once() {
    offline(|| sends_back_once(OpenCode));
}

fn sends_a_subagent_back_once(harness: Harness) {
    let world = World::new();
    let machine = project(&world, &["--gate"]);
    let mut steps = vec![Step::Delegate("Round the price.".into())];
    steps.extend(failing_work(claim()));
    steps.push(Step::Say("A test still fails.".into()));
    let session = harness.run(&machine, TASK, &steps);
    assert_eq!(session.requests.len(), 6, "{:?}", session.ran);
    assert_holds(&session.requests[4], &[OBJECTION, "test_rounds_to_cents"]);
    assert_holds(session.results(), &[TASK, "A test still fails."]);
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn a_subagent_of_claude_code_is_sent_back_once() {
    offline(|| sends_a_subagent_back_once(Claude));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn a_subagent_of_codex_is_sent_back_once() {
    offline(|| sends_a_subagent_back_once(Codex));
}
