//! `nests continue`, and the task of Copilot CLI and OpenCode, from their hooks and their transcripts.

use serde_json::{Value, json};

use super::driver::Harness::{self, Claude, Codex, Copilot, OpenCode, OpenCode1};
use super::driver::offline;
use super::model::Step;
use super::{EVERY, TASK, assert_holds, project, shell};
use crate::support::{Machine, World, eventually};

const DONE: &str = "Find where prices are made";
const OPEN: [&str; 2] = ["Round half to even", "Cover refunds with a test"];

/// The calls that leave one step done and two open. OpenCode 2 has no tool for steps.
fn list_of_steps(harness: Harness) -> Vec<Step> {
    let [first, second] = OPEN;
    match harness {
        Claude => {
            let create =
                |text| Step::Tool("TaskCreate", json!({"subject": text, "description": text}));
            let finish = Step::Tool("TaskUpdate", json!({"taskId": "1", "status": "completed"}));
            vec![create(DONE), create(first), create(second), finish]
        }
        Copilot => {
            let sql =
                |query: String| Step::Tool("sql", json!({"description": "Steps", "query": query}));
            vec![
                sql(format!(
                    "INSERT INTO todos (id, title) VALUES ('c', '{DONE}'), ('b', '{first}'), ('a', '{second}')"
                )),
                sql("UPDATE todos SET status = 'done' WHERE title LIKE 'Find%'".into()),
            ]
        }
        OpenCode1 => {
            let todo =
                |text, status| json!({"content": text, "status": status, "priority": "high"});
            let todos = [
                todo(DONE, "completed"),
                todo(first, "pending"),
                todo(second, "pending"),
            ];
            vec![Step::Tool("todowrite", json!({ "todos": todos }))]
        }
        _ => Vec::new(),
    }
}

fn cut_off(harness: Harness, machine: &Machine) {
    let mut steps = list_of_steps(harness);
    steps.extend([
        Step::Create("price.py".into(), "CENTS = 99".into()),
        shell("sh -c 'exit 3'"),
        Step::UsageLimit,
    ]);
    harness.run_at_home(machine, TASK, &steps);
}

#[test]
#[ignore = "needs the harnesses, node, unshare and ip"]
fn codex_continues_what_claude_code_was_cut_off_from_with_no_nest() {
    offline(|| {
        let world = World::new();
        let machine = world.clone("a");
        cut_off(Claude, &machine);
        assert!(!machine.root.join(".git/nests").exists());

        let session = Codex.continues(&machine, &[]);
        let context = session.context();
        assert_holds(
            &context,
            &[TASK, OPEN[0], OPEN[1], "usage limit", "price.py"],
        );
        assert_holds(&session.requests[0], &["Carry on with the task"]);
        assert_eq!(machine.sh("git status --porcelain"), "?? price.py\n");
    });
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn every_harness_is_continued_with_the_context_once_and_as_text() {
    offline(|| {
        for harness in EVERY {
            let world = World::new();
            let machine = project(&world, &[]);
            machine.write("private.txt", "not for the model\n");
            machine.write(".git/info/exclude", "private.txt\n");
            machine.ok(&[
                "snapshot",
                "-m",
                "Half done. See @private.txt and $(touch pwned).",
            ]);
            let request = &harness.continues(&machine, &[]).requests[0];
            assert_eq!(request.matches("Half done.").count(), 1, "{harness:?}");
            assert!(!request.contains("not for the model"), "{harness:?}");
            assert!(!machine.root.join("pwned").exists());
        }
    });
}

#[track_caller]
fn assert_has_the_task(harness: Harness, machine: &Machine) {
    let task = machine.json(&["task"]);
    let prompts = task["prompts"].as_array().unwrap();
    assert!(
        prompts.len() == 1 && prompts[0].to_string().contains(TASK),
        "{harness:?}: {task}"
    );
    let steps = task["steps"].as_array().unwrap().iter();
    let steps: Vec<Value> = steps
        .map(|step| json!([step["text"], step["status"]]))
        .collect();
    if harness != OpenCode {
        let expected = json!([
            [DONE, "completed"],
            [OPEN[0], "pending"],
            [OPEN[1], "pending"]
        ]);
        assert_eq!(json!(steps), expected, "{harness:?}");
    }
    assert_eq!(task["stopped"]["cause"], "usage_limit", "{harness:?}");
    let events = machine.items(&["events"]);
    let seen: Vec<_> = events
        .iter()
        .map(|it| json!([it["kind"], it["exit_code"]]))
        .collect();
    assert_eq!(
        json!(seen),
        json!([["command", 3], ["edit", null]]),
        "{harness:?}"
    );
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn the_hooks_of_copilot_and_opencode_give_the_task_and_an_import_adds_nothing() {
    offline(|| {
        for harness in [Copilot, OpenCode, OpenCode1] {
            let world = World::new();
            let machine = project(&world, &[]);
            cut_off(harness, &machine);
            // OpenCode 2 does not wait for its last hook.
            eventually("the stop is recorded", || {
                !machine.json(&["task"])["stopped"].is_null()
            });
            assert_has_the_task(harness, &machine);
            machine.ok(&["import"]);
            assert_has_the_task(harness, &machine);
        }
    });
}

#[test]
#[ignore = "needs the harnesses, node, unshare and ip"]
fn the_transcripts_of_copilot_and_opencode_give_the_task() {
    offline(|| {
        for harness in [Copilot, OpenCode, OpenCode1] {
            let world = World::new();
            let machine = world.clone("a");
            cut_off(harness, &machine);
            let imported = machine.json(&["import"]);
            assert_eq!(imported["harness"], harness.name());
            assert_eq!(imported["skipped"], 0, "{harness:?}");
            assert_has_the_task(harness, &machine);
        }
    });
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn a_subagent_of_copilot_or_opencode_reports_and_its_prompt_is_not_the_users() {
    offline(|| {
        for harness in [Copilot, OpenCode, OpenCode1] {
            let world = World::new();
            let machine = project(&world, &[]);
            let steps = [
                Step::Delegate("Search the ledger.".into()),
                shell("touch found"),
                Step::Say("Prices are made in one place.".into()),
                Step::Say("I know where to start.".into()),
            ];
            harness.run(&machine, TASK, &steps);
            let task = machine.ok(&["task"]);
            assert_holds(
                &task,
                &[TASK, "Prices are made in one place.", "I know where"],
            );
            assert!(!task.contains("Search the ledger"), "{harness:?}: {task}");
        }
    });
}
