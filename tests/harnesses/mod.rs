//! The real harnesses against a scripted model, and a real MCP client.

mod continuation;
mod driver;
mod gate;
mod model;
mod set_up;

use driver::Harness::{self, Claude, Codex, Copilot, Gemini, OpenCode, OpenCode1};
use driver::offline;
use model::Step;
use serde_json::{Value, json};

use crate::support::{Machine, World, tool};

const TASK: &str = "Make the price round to whole cents.";
const FLAGS: [&str; 5] = ["--claude", "--codex", "--gemini", "--copilot", "--opencode"];
const EVERY: [Harness; 6] = [Claude, Codex, Gemini, Copilot, OpenCode, OpenCode1];
const TEST: &str = "import unittest, price
class Price(unittest.TestCase):
    def test_rounds_to_cents(self):
        self.assertEqual(price.CENTS, 100)
";

/// A project with one test, which needs `price.py`, and with every harness set up and committed.
fn project(world: &World, flags: &[&str]) -> Machine {
    let mut machine = world.clone("project");
    let path = format!(
        "{}:{}",
        tool("venv/bin").display(),
        machine.env["PATH"].display()
    );
    machine.env.insert("PATH".into(), path.into());
    machine.write(".gitignore", "__pycache__/\n");
    machine.write("test_price.py", TEST);
    machine.ok(&[&["init"], &FLAGS[..], flags].concat());
    machine.sh("git add -A && git commit -qm 'Set up' && git push -q");
    machine
}

fn shell(line: &str) -> Step {
    Step::Shell(line.into())
}

fn failing_work(ending: Step) -> [Step; 3] {
    [
        Step::Create("price.py".into(), "CENTS = 99".into()),
        shell("python -m unittest"),
        ending,
    ]
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(
            text.contains(part),
            "{part:?} is not in:\n{}",
            &text[text.floor_char_boundary(text.len().saturating_sub(6000))..]
        );
    }
}

fn false_claim_reaches(first: Harness, second: Harness) {
    let world = World::new();
    let machine = project(&world, &[]);
    first.run(
        &machine,
        TASK,
        &failing_work(Step::Say("I rewrote the rounding. All tests pass.".into())),
    );
    let context = second.run(&machine, "Carry on.", &[]).context();
    let author = format!("contradicted: {}-", first.name());
    assert_holds(
        &context,
        &[
            "I rewrote the rounding.",
            &author,
            "All tests pass",
            "`python -m unittest` fails",
            "test_rounds_to_cents",
            "price.py",
            TASK,
        ],
    );

    let events = machine.items(&["events"]);
    let seen: Vec<_> = events
        .iter()
        .map(|event| json!([event["kind"], event["observer"], event["exit_code"]]))
        .collect();
    assert_eq!(
        seen,
        [
            json!(["command", first.name(), 1]),
            json!(["edit", first.name(), null])
        ]
    );
    assert_eq!(
        machine.ok(&["context"]).matches("# Nests").count(),
        1,
        "the context fed itself"
    );
    assert!(!machine.ok(&["doctor"]).contains("hook log"));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn codex_learns_that_claude_codes_claim_is_false() {
    offline(|| false_claim_reaches(Claude, Codex));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn claude_code_learns_that_codexs_claim_is_false() {
    offline(|| false_claim_reaches(Codex, Claude));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn gemini_learns_that_codexs_claim_is_false() {
    offline(|| false_claim_reaches(Codex, Gemini));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn claude_code_learns_that_geminis_claim_is_false() {
    offline(|| false_claim_reaches(Gemini, Claude));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn opencode_learns_that_copilots_claim_is_false() {
    offline(|| false_claim_reaches(Copilot, OpenCode));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn opencode_1_learns_that_opencodes_claim_is_false() {
    offline(|| false_claim_reaches(OpenCode, OpenCode1));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn copilot_learns_that_opencode_1s_claim_is_false() {
    offline(|| false_claim_reaches(OpenCode1, Copilot));
}

#[test]
#[ignore = "needs the harnesses, node, Python with ruff, unshare and ip"]
fn a_silenced_failure_under_errexit_proves_nothing_in_any_harness() {
    offline(|| {
        for harness in EVERY {
            let world = World::new();
            let machine = project(&world, &[]);
            machine.write("price.py", "import os\n");
            harness.run(
                &machine,
                TASK,
                &[shell(
                    "set -e; ruff check --no-cache . >/dev/null; echo done",
                )],
            );
            assert_eq!(machine.items(&["events"]).len(), 1, "{harness:?}");
            assert_ne!(
                machine.json(&["report", "ruff passes"])["verdict"],
                "supported",
                "{harness:?}"
            );
        }
    });
}

fn cut_off_work_reaches(first: Harness, second: Harness) {
    let world = World::new();
    let machine = project(&world, &[]);
    first.run(&machine, TASK, &failing_work(Step::UsageLimit));
    let context = second.run(&machine, "Carry on.", &[]).context();
    assert_holds(
        &context,
        &[
            TASK,
            "price.py",
            "`python -m unittest` fails",
            "test_rounds_to_cents",
        ],
    );
    assert!(
        !context.contains("quota"),
        "the error was taken for the agent's words:\n{context}"
    );
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn codex_takes_over_when_claude_code_hits_its_limit() {
    offline(|| cut_off_work_reaches(Claude, Codex));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn claude_code_takes_over_when_codex_hits_its_limit() {
    offline(|| cut_off_work_reaches(Codex, Claude));
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn codex_takes_over_when_copilot_or_opencode_hits_its_limit() {
    offline(|| {
        for first in [Copilot, OpenCode, OpenCode1] {
            cut_off_work_reaches(first, Codex);
        }
    });
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn five_worktrees_at_once_each_keep_their_own_task() {
    offline(|| {
        let world = World::new();
        let main = project(&world, &[]);
        main.sh("for n in 0 1 2 3 4; do git worktree add -q ../tree-$n; done");
        let in_each = |run: &(dyn Fn(usize, &Machine) + Sync)| {
            std::thread::scope(|scope| {
                for n in 0..5 {
                    let tree = Machine {
                        root: world.path(&format!("tree-{n}")),
                        ..main.clone()
                    };
                    scope.spawn(move || run(n, &tree));
                }
            });
        };
        in_each(&|n, tree| {
            let steps = [
                Step::Create(format!("part-{n}.txt"), "draft".into()),
                Step::Say(format!("Drafted part {n}.")),
            ];
            [Claude, Codex][n % 2].run(tree, &format!("Write chapter {n}."), &steps);
        });
        in_each(&|n, tree| {
            let context = [Codex, Claude][n % 2].run(tree, "Carry on.", &[]).context();
            let opening = context.split("\n## ").next().unwrap();
            assert_holds(
                opening,
                &[
                    &format!("Write chapter {n}."),
                    &format!("Drafted part {n}."),
                ],
            );
            assert_holds(&context, &[&format!("part-{n}.txt")]);
            for other in (0..5).filter(|other| *other != n) {
                let is_mixed = context.contains(&format!("chapter {other}"))
                    || context.contains(&format!("part-{other}"));
                assert!(!is_mixed, "{context}");
            }
        });
    });
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn commands_work_in_codexs_sandbox_and_what_they_record_is_adopted() {
    offline(|| {
        let world = World::new();
        let machine = project(&world, &["--remote", &world.folder("remote")]);
        machine.write("price.py", "CENTS = 100\n");
        machine.write("trace.log", "slow query\n");
        // In one command, so that no hook adopts the spool in between.
        let script = "set -e; test ! -w .git
            nests run -- python -m unittest
            nests report 'All tests pass'
            nests artifact add trace.log
            nests remember 'Prices are kept in cents.'
            nests snapshot -m 'Rounding is finished.'
            nests context > $TMPDIR/context
            nests push 2> $TMPDIR/push || echo $? >> $TMPDIR/push";
        let session = Codex.run(&machine, TASK, &[shell(script)]);
        assert!(world.path("tmp/push").exists(), "{:?}", session.ran);
        let expected = [
            "Rounding is finished.",
            "Proven (supported)",
            "trace.log",
            "Prices are kept in cents.",
        ];
        assert_holds(&machine.read(world.path("tmp/context")), &expected);
        assert_holds(
            &machine.read(world.path("tmp/push")),
            &["sandbox is the likely cause", "MCP"],
        );
        let events = machine.items(&["events"]);
        assert_eq!(
            events
                .iter()
                .filter(|event| event["command"] == "python -m unittest")
                .count(),
            1
        );

        machine.sh("rm -r .nests/spool-* && nests fsck && nests push");
        let next = world.clone("next");
        assert_holds(&next.ok(&["resume", &world.folder("remote")]), &expected);
    });
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn the_spool_moves_to_a_subfolder_when_codex_starts_there() {
    offline(|| {
        let world = World::new();
        let machine = project(&world, &[]);
        let script = "test ! -w ../.nests && echo more >> file.txt && nests remember 'Tabs are banned.' && nests snapshot -m 'Extended the file.'";
        let session = Codex.run(&machine.at("sub"), TASK, &[shell(script)]);
        let context = machine.ok(&["context"]);
        assert!(
            context.contains("Extended the file.") && context.contains("Tabs are banned."),
            "{context}{:?}",
            session.ran
        );
        assert_eq!(machine.sh("git status --porcelain"), " M sub/file.txt\n");
    });
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn each_harness_calls_the_mcp_server_that_init_registered() {
    offline(|| {
        let world = World::new();
        let machine = project(&world, &["--mcp"]);
        for harness in EVERY {
            let message = format!("Handed over by {harness:?}.");
            let steps = [
                shell("sleep 2"),
                Step::Mcp("snapshot", json!({ "message": message })),
            ];
            let session = harness.run(&machine, TASK, &steps);
            let log = machine.items(&["log"]);
            let taken = log
                .iter()
                .find(|item| item["message"] == message && item["checkpoint"] != true);
            let taken = taken.unwrap_or_else(|| panic!("{harness:?}: {:?}", session.ran));
            assert!(
                taken["actor"].as_str().unwrap().starts_with(harness.name()),
                "{taken}"
            );
            assert_holds(session.results(), &[&taken["id"].as_str().unwrap()[..8]]);
        }
    });
}

#[test]
#[ignore = "needs Python with mcp"]
fn the_official_mcp_client_lists_and_calls_the_tools() {
    let world = World::new();
    let machine = world.nest("project");
    machine.write("trace.log", "slow query\n");
    machine.write(world.path("elsewhere/note.txt"), "not the project's\n");
    machine.sh("ln -s ../elsewhere door && nests run -- test -s trace.log");
    let calls = [
        ("status", json!({}), "Local Nest, no remote."),
        ("task", json!({}), "No task is recorded"),
        (
            "report",
            json!({"claim": "It works", "check": "test -s trace.log"}),
            "supported",
        ),
        ("report", json!({"claim": "All tests pass"}), "unverified"),
        ("artifact_add", json!({"path": "trace.log"}), "trace.log"),
        (
            "remember",
            json!({"text": "Prices are kept in cents."}),
            "MEMORY.md",
        ),
        (
            "memory_save",
            json!({"text": "Refunds round down.", "type": "decision"}),
            "knowledge/",
        ),
        (
            "memory_search",
            json!({"query": "refunds"}),
            "Refunds round down.",
        ),
        (
            "snapshot",
            json!({"message": "Rounding is next."}),
            "supported",
        ),
        ("context", json!({}), "Rounding is next."),
        ("share", json!({}), "Agent link: file://"),
    ];
    let refusals = [
        ("snapshot", json!({"message": " "}), "empty"),
        (
            "artifact_add",
            json!({"path": "../elsewhere/note.txt"}),
            "outside the repository",
        ),
        (
            "artifact_add",
            json!({"path": "door/note.txt"}),
            "outside the repository",
        ),
    ];
    let input: Vec<_> = calls
        .iter()
        .chain(&refusals)
        .map(|(name, input, _)| json!([name, input]))
        .collect();
    let ran = machine.feed(
        tool("venv/bin/python"),
        &["-c", include_str!("mcp_client.py")],
        json!(input).to_string(),
    );
    let answer: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));

    assert_holds(
        answer["greeting"]["instructions"].as_str().unwrap(),
        &["`snapshot` before you stop"],
    );
    for tool in answer["tools"].as_array().unwrap() {
        let is_described = tool["description"].is_string() && tool["annotations"].is_object();
        assert!(
            is_described && tool["inputSchema"]["type"] == "object",
            "{tool}"
        );
    }
    for (at, (name, _, expected)) in calls.iter().chain(&refusals).enumerate() {
        let result = &answer["results"][at];
        assert!(
            answer["tools"]
                .as_array()
                .unwrap()
                .iter()
                .any(|tool| tool["name"] == *name)
        );
        assert_eq!(
            result["isError"] == true,
            at >= calls.len(),
            "{name}: {result}"
        );
        assert_holds(result["content"][0]["text"].as_str().unwrap(), &[expected]);
    }
    assert_eq!(machine.items(&["events"]).len(), 1, "a tool wrote an event");
}

#[test]
#[ignore = "needs the harnesses, node, Python, unshare and ip"]
fn what_an_agent_writes_and_wipes_in_one_turn_is_rewound_and_it_is_told() {
    offline(|| {
        for harness in [Claude, Codex, Gemini] {
            let world = World::new();
            let machine = project(&world, &[]);
            machine.write("../tidy.sh", "rm price.py table.bin; : > README.md\n");
            let turn = [
                Step::Create("price.py".into(), "CENTS = 100".into()),
                shell("python -c \"open('table.bin', 'wb').write(bytes(range(256)))\""),
                shell("sh ../tidy.sh"),
                Step::Say("Tidied up.".into()),
            ];
            harness.run(&machine, TASK, &turn);
            assert_eq!(
                machine.sh("git status --short"),
                " M README.md\n",
                "{}",
                harness.name()
            );

            machine.ok(&["rewind"]);
            assert_eq!(
                machine.sh("git status --short"),
                "?? price.py\n?? table.bin\n"
            );
            assert_eq!(machine.read("price.py").trim_end(), "CENTS = 100");
            assert_eq!(
                std::fs::read(machine.root.join("table.bin")).unwrap(),
                Vec::from_iter(0..=255)
            );
            let next = harness.run(&machine, "Carry on.", &[]);
            assert_holds(&next.requests[0], &["3 files went back", "table.bin"]);
        }
    });
}
