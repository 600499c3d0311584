//! The task on real repositories: what it holds, which sessions make it up, and what travels.

use super::{Cause, Step, StepStatus, Task, TaskEntry};
use crate::clock::Time;
use crate::context::Reader;
use crate::evidence::Verdict;
use crate::observe::{CommandSeen, Past, PastAction};
use crate::secrets::OutputBuffer;
use crate::testing::{Machine, World, is_stored};
use crate::upkeep::Purge;

const PASSED: &str = "running 1 test\ntest adds ... ok\n\n\
    test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n";

fn session(machine: &Machine, id: &str) -> Machine {
    // Sessions are ordered by the millisecond.
    std::thread::sleep(std::time::Duration::from_millis(2));
    let mut machine = machine.clone();
    machine.caller.harness = Some("claude".into());
    machine.caller.session = Some(id.into());
    machine
}

fn hear(agent: &Machine, entry: TaskEntry) {
    agent
        .nest()
        .conversation()
        .record(vec![entry], None)
        .unwrap();
}

fn ask(agent: &Machine, prompt: &str) {
    hear(agent, TaskEntry::Prompt(prompt.into()));
}

fn list(agent: &Machine, steps: &[(&str, &str)]) {
    let steps = steps
        .iter()
        .map(|(text, status)| Step::new(*text, StepStatus::named(status)));
    hear(agent, TaskEntry::Steps(steps.collect()));
}

fn edit(agent: &Machine, path: &str) {
    agent.write(path, "changed\n");
    agent
        .nest()
        .observer()
        .record_edit("claude", &[path.into()])
        .unwrap();
}

fn command(line: &str, exit_code: i32, output: &str) -> CommandSeen {
    CommandSeen {
        line: line.into(),
        exit_code: Some(exit_code),
        output: OutputBuffer::of(output),
        ..CommandSeen::default()
    }
}

fn run(agent: &Machine, line: &str, exit_code: i32) {
    let seen = command(line, exit_code, "first\nthe reason\n");
    agent
        .nest()
        .observer()
        .record_command("claude", seen)
        .unwrap();
}

fn finish(agent: &Machine, message: &str) {
    hear(agent, TaskEntry::Message(message.into()));
    hear(agent, TaskEntry::Stopped(Cause::TurnEnded));
    agent.nest().snapshots().checkpoint(Some(message)).unwrap();
}

fn cut_off(agent: &Machine) {
    hear(agent, TaskEntry::Stopped(Cause::UsageLimit));
    hear(agent, TaskEntry::Stopped(Cause::SessionEnded));
    agent.nest().snapshots().checkpoint(None).unwrap();
}

fn task(machine: &Machine) -> Task {
    machine.nest().history().task(None).unwrap()
}

fn prompts(task: &Task) -> Vec<&str> {
    task.prompts
        .iter()
        .map(|prompt| prompt.text.as_str())
        .collect()
}

fn context(machine: &Machine) -> String {
    machine
        .nest()
        .context(None)
        .unwrap()
        .render(Reader::Claude, None)
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[test]
fn the_agents_words_travel_and_the_users_only_if_they_are_shared() {
    for is_shared in [false, true] {
        let world = World::new();
        let a = session(&world.clone("a"), "one");
        let b = world.clone("b");
        a.nest()
            .update_config(|config| config.share_prompts = is_shared)
            .unwrap();
        ask(&a, "Round the prices");
        hear(
            &a,
            TaskEntry::Answer {
                question: "Which way?".into(),
                answer: "Half to even".into(),
            },
        );
        hear(&a, TaskEntry::Summary("The user wants rounding".into()));
        hear(&a, TaskEntry::Plan("# Rounding in one place".into()));
        list(
            &a,
            &[
                ("Add round()", "completed"),
                ("Use it in totals", "in_progress"),
            ],
        );
        edit(&a, "price.txt");
        cut_off(&a);
        a.sync_to(&b);

        for private in ["Round the prices", "Half to even", "wants rounding"] {
            assert_eq!(
                is_stored(private, &a.root.join(".git/nests/store")),
                is_shared
            );
            assert_eq!(context(&b).contains(private), is_shared);
            assert_holds(&context(&a), &[private]);
        }
        let there = context(&b);
        assert_holds(
            &there,
            &[
                "usage limit",
                "Rounding in one place",
                "Left: 1 of 2 steps",
                "Use it in totals",
            ],
        );
        assert_eq!(there.contains("stayed on the machine"), !is_shared);
        assert_eq!(task(&b).stopped.unwrap().cause, Cause::UsageLimit);
    }
}

#[test]
fn a_plan_that_the_user_typed_stays_with_the_prompts() {
    let world = World::new();
    let a = session(&world.clone("a"), "one");
    hear(&a, TaskEntry::TypedPlan("# My own plan".into()));
    cut_off(&a);
    assert_eq!(task(&a).plan.unwrap(), "# My own plan");
    assert!(!is_stored("My own plan", &a.root.join(".git/nests/store")));
}

#[test]
fn sessions_that_change_nothing_do_not_displace_the_one_that_did() {
    let world = World::new();
    let a = world.clone("a");
    let worker = session(&a, "work");
    ask(&worker, "Mend the sum");
    edit(&worker, "sum.txt");
    finish(&worker, "Mended. Still open: negative amounts.");
    for visit in 0..7 {
        let visitor = session(&a, &format!("visit {visit}"));
        ask(&visitor, "How long is the README?");
        list(&visitor, &[("Count the lines", "completed")]);
        run(&visitor, "wc -l README.md", 0);
        finish(&visitor, "It has 40 lines.");
    }
    let now = task(&a);
    assert_eq!(prompts(&now), ["Mend the sum"]);
    assert!(now.steps.is_empty());
    assert_eq!(now.aside.unwrap().message.unwrap(), "It has 40 lines.");
    assert_holds(&context(&a), &["> Mended. Still open: negative amounts."]);
    assert_holds(
        &a.nest().history().log(1).unwrap()[0].message,
        &["negative amounts"],
    );
}

#[test]
fn a_task_goes_on_through_cut_offs_and_ends_when_a_session_finishes_it() {
    let world = World::new();
    let a = world.clone("a");
    let first = session(&a, "first");
    ask(&first, "Split the ledger");
    list(&first, &[("Move the totals", "pending")]);
    edit(&first, "one.txt");
    cut_off(&first);
    for attempt in 0..8 {
        let retry = session(&a, &format!("retry {attempt}"));
        ask(&retry, "continue");
        cut_off(&retry);
    }
    let second = session(&a, "second");
    ask(&second, "Carry on");
    edit(&second, "two.txt");
    finish(&second, "All moved.");
    let now = task(&a);
    assert_eq!(
        prompts(&now),
        [
            "Split the ledger",
            "continue",
            "continue",
            "continue",
            "Carry on"
        ]
    );
    assert!(now.steps_left_by.is_some() && now.steps.len() == 1);

    let third = session(&a, "third");
    ask(&third, "Add a logo");
    edit(&third, "logo.txt");
    let now = task(&a);
    assert_eq!(prompts(&now), ["Add a logo"]);
    assert!(now.steps.is_empty() && now.stopped.is_none());
    assert_eq!(now.earlier.unwrap().message.unwrap(), "All moved.");
}

#[test]
fn a_task_follows_its_session_to_a_branch_or_worktree_and_leaves_when_done() {
    let world = World::new();
    let a = session(&world.clone("a"), "one");
    ask(&a, "Split the ledger");
    a.sh("git worktree add -q -b split ../split");
    let moved = a.at("../split");
    edit(&moved, "one.txt");
    assert_eq!(prompts(&task(&moved)), ["Split the ledger"]);

    let id = moved.snapshot("Halfway").details.summary.id.to_string();
    ask(&moved, "Also the totals");
    edit(&moved, "two.txt");
    let then = moved.nest().history().task(Some(&id)).unwrap();
    assert_eq!(prompts(&then), ["Split the ledger"]);
    moved.snapshot("Finished");
    moved.nest().snapshots().close(None).unwrap();
    finish(&moved, "Closed.");
    assert!(task(&moved).is_empty());
}

#[test]
fn steps_change_one_by_one() {
    let world = World::new();
    let a = session(&world.clone("a"), "one");
    let changes = [
        ("1", Some("Parse"), None),
        ("2", Some("Print"), None),
        ("3", Some("Polish"), None),
        ("1", None, Some("completed")),
        ("2", Some("Print it"), Some("in_progress")),
        ("3", None, Some("deleted")),
        ("9", None, Some("completed")),
    ];
    for (key, text, status) in changes {
        hear(
            &a,
            TaskEntry::StepChange {
                key: key.into(),
                text: text.map(Into::into),
                detail: None,
                status: status.map(StepStatus::named),
            },
        );
    }
    let expected = [
        Step::new("Parse", StepStatus::Completed),
        Step::new("Print it", StepStatus::InProgress),
    ];
    assert_eq!(task(&a).steps, expected);
}

#[test]
fn a_long_session_keeps_its_first_prompts_its_last_and_the_ends_of_each() {
    let world = World::new();
    let a = session(&world.clone("a"), "one");
    let nest = a.nest();
    let filler = "Округлить цены. ".repeat(800);
    let entries = (0..60).map(|n| TaskEntry::Prompt(format!("Start {n}. {filler}End {n}.")));
    nest.conversation().record(entries.collect(), None).unwrap();
    let steps: Vec<_> = (0..300)
        .map(|n| Step::new(format!("Step {n}"), StepStatus::Pending))
        .collect();
    hear(&a, TaskEntry::Steps(steps));
    let now = task(&a);
    assert_eq!(
        (now.prompts.len(), now.prompts_dropped, now.steps.len()),
        (40, 20, 100)
    );
    assert!(
        now.prompts
            .iter()
            .all(|prompt| prompt.text.len() <= 8 << 10)
    );
    assert_holds(
        &context(&a),
        &["Start 0.", "Start 59.", "End 59.", "Step 0"],
    );
    let whole = nest.context(None).unwrap();
    for budget in (0..12_000).step_by(131) {
        assert!(whole.render(Reader::Codex, Some(budget)).len() <= budget);
    }
}

#[test]
fn secrets_are_redacted_and_a_purge_reaches_what_never_left_the_machine() {
    let world = World::new();
    let a = session(&world.clone("a"), "one");
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    ask(&a, &format!("Deploy with {token}"));
    hear(
        &a,
        TaskEntry::Answer {
            question: "What is the database password?".into(),
            answer: "Xk93mQ2vLp77".into(),
        },
    );
    ask(&a, "The customer is Falconridge");
    list(
        &a,
        &[("Write to Falconridge", "pending"), ("Deploy", "pending")],
    );
    cut_off(&a);
    a.nest()
        .upkeep()
        .purge(&Purge::Text(b"Falconridge"))
        .unwrap();
    ask(&a, "Go on");
    cut_off(&a);
    for gone in [&token, "Xk93mQ2vLp77", "Falconridge"] {
        assert!(!is_stored(gone, &a.root.join(".git/nests")), "{gone}");
    }
    assert_eq!(prompts(&task(&a))[1..], ["[purged]", "Go on"]);
    assert!(a.nest().upkeep().fsck(false).unwrap().problems.is_empty());
}

#[test]
fn a_text_that_is_cut_keeps_what_is_left_to_do_wherever_that_stands() {
    let world = World::new();
    let a = world.clone("a");
    let details = format!(
        "{}\n\n",
        "Moved its methods and renamed the callers. ".repeat(9)
    )
    .repeat(40);
    a.snapshot(&format!(
        "Split it.\n\n{details}**Next steps**\n\n1. Backfill.\n\n{details}Ask Finance."
    ));
    let text = context(&a);
    assert!(text.chars().count() <= 9000);
    assert_holds(
        &text,
        &["Split it.", "1. Backfill.", "Ask Finance.", "> […]"],
    );
}

#[test]
fn a_plan_that_is_cut_keeps_its_outline() {
    let world = World::new();
    let a = session(&world.clone("a"), "one");
    let code = format!(
        "```rust\n{}```",
        "#[derive(Debug)]\nstruct Part;\n\n".repeat(60)
    );
    let parts: String = (0..12)
        .map(|n| format!("## Part {n} of the work\n\n{code}\n\n"))
        .collect();
    hear(&a, TaskEntry::Plan(format!("# The plan\n\n{parts}")));
    assert_holds(&context(&a), &["The plan", "Part 6 of", "Part 11 of"]);
}

#[test]
fn only_failures_that_still_matter_count_as_attempts() {
    let world = World::new();
    let a = session(&world.clone("a"), "one");
    run(&a, "cd docs && grep -rn total . | head", 1);
    run(&a, "git push origin mian", 1);
    run(&a, "python3 migrate.py", 2);
    run(&a, "python3 migrate.py", 2);
    run(&a, "git push origin main", 0);
    let tried = a.nest().context(None).unwrap().tried;
    let tried: Vec<_> = tried
        .iter()
        .map(|it| (it.command.as_str(), it.times, it.outcome.as_str()))
        .collect();
    assert_eq!(tried, [("python3 migrate.py", 2, "exit 2: the reason")]);
}

#[test]
fn a_run_from_a_transcript_is_stored_once_and_supports_no_claim() {
    let world = World::new();
    let a = session(&world.clone("a"), "one");
    run(&a, "./deploy", 0);
    let import = |lines: &[&str]| {
        let mut actions = Vec::new();
        for (at, line) in lines.iter().enumerate() {
            actions.push(Past {
                time: Time(1000 * at as i64),
                folder: a.root.clone(),
                action: PastAction::Command(Box::new(command(line, 0, PASSED))),
            });
        }
        let added = a.nest().observer().record_past(actions).unwrap();
        a.nest().snapshots().checkpoint_import(None).unwrap();
        added
    };
    assert_eq!(import(&["cargo test", "./deploy"]), 1);
    assert_eq!(import(&["cargo test", "./deploy"]), 0);
    assert_eq!(import(&["cargo test", "./deploy", "cargo test"]), 1);
    assert_eq!(a.nest().history().events(100, false).unwrap().len(), 3);

    for check in [None, Some("cargo test")] {
        let claim = a.nest().reports().add("The tests pass", check).unwrap();
        assert_eq!(claim.verdict, Verdict::Unverified);
    }
    assert_holds(
        &context(&a),
        &["- unproven (passed, by a transcript): `cargo test`"],
    );
}

#[test]
fn a_transcript_joins_what_the_hooks_heard() {
    let world = World::new();
    let a = session(&world.clone("a"), "one");
    ask(&a, "Round the prices");
    list(&a, &[("Add round()", "pending")]);
    let adopt = |typed: &[&str]| {
        let nest = a.nest();
        let conversation = nest.conversation();
        let mut replay = conversation.replay();
        for prompt in typed {
            conversation.add_to(&mut replay, TaskEntry::Prompt((*prompt).into()), Time(5));
        }
        conversation
            .adopt(replay, &a.root.join("none.jsonl"), Time(5))
            .unwrap()
    };
    assert!(adopt(&["Round the prices", "To cents"]));
    assert!(!adopt(&["Round the prices", "To cents"]));
    assert!(
        !adopt(&["Round the prices"]),
        "an earlier copy takes nothing away"
    );
    let now = task(&a);
    assert_eq!(prompts(&now), ["Round the prices", "To cents"]);
    assert_eq!(now.steps.len(), 1);
}

#[test]
fn the_instructions_of_a_hosting_app_are_no_part_of_a_prompt() {
    let world = World::new();
    let agent = session(&world.clone("a"), "one");
    let preamble = "<system_instruction>Work here.</system_instruction>\n\n<system-instruction>Rename it.</system-instruction>";
    ask(&agent, &format!("{preamble}\n\nFix the lint"));
    ask(&agent, "<system_instruction> is never closed");
    assert_eq!(
        prompts(&task(&agent)),
        ["Fix the lint", "<system_instruction> is never closed"]
    );
}
