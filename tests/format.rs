//! The stored format and the JSON interface, as other programs see them.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{World, noise, tool};

#[test]
#[ignore = "needs Python with cbor2, blake3, zstandard and PyNaCl"]
fn an_independent_reader_opens_plain_and_encrypted_bundles() {
    for init in [&["init"][..], &["init", "--encrypt"]] {
        let world = World::new();
        let (a, text) = (world.clone("a"), noise(1, 1_500_000));
        a.ok(init);
        a.write("large.txt", &text);
        let link = a.bundle("For the reader");
        let a = a.with("NESTS_KEY", a.nests(&["key", "export"]).stdout.trim());
        let args = [
            concat!(env!("CARGO_MANIFEST_DIR"), "/spec/reader.py"),
            link.strip_prefix("file://").unwrap(),
            "large.txt",
        ];
        let listed = a.feed(tool("venv/bin/python"), &args[..2], "");
        assert_eq!(
            listed.stdout,
            format!("{} main For the reader\n", a.json(&["show"])["id"].as_str().unwrap()),
            "{listed:?}"
        );
        assert!(a.feed(tool("venv/bin/python"), &args, "").stdout == text);
    }
}

fn fields(value: &Value, prefix: &str, found: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| fields(item, prefix, found)),
        Value::Object(object) => {
            for (name, inner) in object {
                found.insert(format!("{prefix}{name}"));
                fields(inner, &format!("{prefix}{name}."), found);
            }
        }
        _ => {}
    }
}

/// Fields may be added. None of these may go.
#[test]
fn the_json_fields_that_programs_rely_on_are_there() {
    let world = World::new();
    let a = world.nest("a");
    a.sh("echo new > new.txt; echo A=1 > .env");
    let claim = "id text actor verdict reason evidence";
    let summary = "id parents message actor time branch";
    let details = format!(
        "{summary} artifacts.name work.head work.tree work.files.path work.skipped.path work.skipped.reason"
    );
    let entry = "id text type tags actor";
    let listing = |fields: &str| fields.split(' ').map(|field| format!("items.{field} ")).collect::<String>();
    let pinned = [
        ("status", "state fingerprint".into()),
        ("run -- test -f new.txt", "id exit_code".into()),
        ("events", listing("id kind actor observer command exit_code output")),
        ("report done", claim.into()),
        ("claims", listing(claim)),
        ("artifact add README.md", listing("name size sha256")),
        ("artifact list", listing("name size sha256")),
        ("snapshot -m work", details.clone()),
        ("show", details),
        ("log", listing(summary)),
        ("diff", "patch files.path".into()),
        ("context", "markdown handoffs.snapshot claims.verdict".into()),
        ("restore --dry-run", "snapshot written deleted merged held_back skipped".into()),
        ("share", "agent_link human_link".into()),
        ("remember short", entry.into()),
        ("memory save longer --type fact", entry.into()),
        ("memory log note", "id".into()),
        ("memory search longer", listing(entry)),
        ("memory context", "entries.id entries.text".into()),
        ("memory history", listing("id actor time action")),
        ("fsck", "ok problems".into()),
        ("done", "branch closed".into()),
    ];
    for (command, expected) in pinned {
        let mut found = BTreeSet::new();
        fields(&a.json(&command.split(' ').collect::<Vec<_>>()), "", &mut found);
        assert!(expected.split_whitespace().all(|field| found.contains(field)), "{command}: {found:?}");
    }
}
