//! The board, through every door.

use serde_json::json;

use crate::support::World;

#[test]
fn a_reviewer_pushes_a_run_and_the_authors_board_shows_it() {
    let world = World::new();
    let author = world.clone("author");
    let reviewer = world.clone("reviewer");
    author.write("api/test_price.py", "def test_rounds(): pass\n");
    author.write("../bin/pytest", "#!/bin/sh\necho 'FAILED test_price.py::test_rounds - assert 99'\necho '1 failed in 0.01s'\nexit 1\n");
    author.sh("chmod +x ../bin/pytest; nests init --remote origin; nests snapshot -m 'Alle Tests laufen.'; nests push");
    let handoff = author.json(&["show"])["id"].as_str().unwrap().to_owned();
    assert!(author.items(&["checks"]).is_empty());

    let tools = world.path("bin");
    reviewer.sh(&format!(
        "nests resume origin; cd api; PATH={}:$PATH nests run -- pytest -q || true; nests push",
        tools.display()
    ));
    author.ok(&["pull"]);
    let board = author.items(&["checks"]);
    let fields = ["command", "folder", "kind", "outcome", "current", "partial"]
        .map(|field| board[0][field].clone());
    assert_eq!(
        json!(fields),
        json!(["pytest -q", "api", "test", "failed", true, false])
    );
    assert!(board.len() == 1 && board[0]["machine"] != "here");
    assert!(
        author
            .ok(&["events", board[0]["event"].as_str().unwrap()])
            .contains("assert 99")
    );
    assert_eq!(author.json(&["context"])["checks"], json!(board));
    assert_eq!(author.items(&["log"]).len(), 1);

    let context = author.ok(&["context"]);
    let first_section = context.split("\n## ").nth(1).unwrap();
    assert!(
        first_section.starts_with("Checks") && first_section.contains("- failed: `pytest -q`"),
        "{context}"
    );
    author.ok(&["snapshot", "-m", "Gesehen."]);
    let page = author.json(&["share", "--bundle"])["human_link"]
        .as_str()
        .unwrap()
        .replace("file://", "");
    assert!(
        author
            .read(page)
            .contains("failed</span> <code>pytest -q</code>")
    );

    author.write("api/price.py", "");
    assert!(
        author
            .ok(&["checks"])
            .starts_with("stale (failed on another tree): pytest -q")
    );
    assert_eq!(
        author.items(&["checks", "--at", &handoff])[0]["current"],
        true
    );
}
