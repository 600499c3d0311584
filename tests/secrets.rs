//! Planted secrets must reach neither the store, nor a bundle, nor the page.

use std::path::PathBuf;

use crate::capture::{paths, state_of};
use crate::support::{Machine, World, holders_of, noise};

fn token(seed: u64) -> String {
    format!("ghp_{}", noise(seed, 36))
}

/// Shares the newest snapshot, then searches all that Nests wrote. `witness` is harmless text that
/// has to be found, which shows that the search can see into the store, the bundle and the page.
#[track_caller]
fn assert_nowhere(machine: &Machine, secrets: &[&str], witness: &str) {
    let links = machine.json(&["share"]);
    let folders = [
        machine.root.join(".git/nests"),
        machine.root.join(".nests"),
        (&machine.env["HOME"]).into(),
    ];
    let holders = |text| {
        folders
            .iter()
            .flat_map(|folder| holders_of(text, folder))
            .collect::<Vec<_>>()
    };
    let witnesses = holders(witness);
    assert!(
        witnesses.iter().any(|path| path.starts_with(&folders[0])),
        "{witnesses:?}"
    );
    for link in ["agent_link", "human_link"] {
        let file = links[link]
            .as_str()
            .unwrap()
            .strip_prefix("file://")
            .unwrap();
        assert!(
            witnesses.contains(&file.into()),
            "{file} is not among {witnesses:?}"
        );
    }
    for secret in secrets {
        assert_eq!(holders(secret), Vec::<PathBuf>::new(), "{secret}");
    }
}

#[test]
fn recorded_text_is_redacted() {
    let world = World::new();
    let a = world.nest("a");
    let [argument, output, claim, handoff, note, entry, split] = [1, 2, 3, 4, 5, 6, 7].map(token);
    let variable = "plain-words-only";
    let in_url = noise(8, 16);
    a.sh(&format!(
        "git remote add mirror https://me:{in_url}@example.invalid/repo.git"
    ));
    a.write("../output", format!("{output}\n"));
    a.ok(&["run", "--", "echo", &argument]);
    assert_eq!(
        a.ok(&["run", "--", "cat", "../output"]),
        format!("{output}\n")
    );
    a.with("DEPLOY_TOKEN", variable)
        .ok(&["run", "--shell", "echo $DEPLOY_TOKEN; env"]);
    a.write(
        "../halves",
        format!("printf {}; sleep 0.1; echo {}", &split[..12], &split[12..]),
    );
    a.ok(&["run", "--", "sh", "../halves"]);
    a.ok(&["report", &format!("I logged in with {claim}")]);
    a.nests(&["remember", &format!("The key is {note}")]);
    a.nests(&[
        "memory",
        "save",
        &format!("Deploy with {entry}"),
        "--type",
        "fact",
    ]);
    a.ok(&["snapshot", "-m", &format!("Halfway there. Use {handoff}")]);
    let secrets = [
        &argument,
        &output,
        &claim,
        &handoff,
        &note,
        &entry,
        &split[12..],
        variable,
        &in_url,
    ];
    assert_nowhere(&a, &secrets, "Halfway there");
    assert!(
        a.json(&["events"])
            .to_string()
            .contains("[redacted GitHub token]")
    );
}

#[test]
fn a_file_that_adds_a_secret_is_left_out_and_named() {
    let world = World::new();
    let a = world.nest("a");
    let [edited, staged, wide] = [1, 2, 3].map(token);
    let chosen = ["correct", "horse", "9"].join("-");
    a.sh(&format!(
        "echo {edited} >> README.md; echo {staged} > staged; git add staged; echo clean > staged
        echo DB_PASSWORD={chosen} > app.conf; echo COLOUR=turquoise > .env; echo opaque-bytes > id_rsa
        echo COLOUR= > .env.example; echo harmless-text > notes"
    ));
    a.write(
        "wide.ps1",
        format!("\u{feff}{wide}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let before = state_of(&a);
    let said = a.ok(&["snapshot", "-m", "Halfway there"]);
    let work = a.json(&["show"])["work"].take();
    assert_eq!(
        paths(&work["skipped"]),
        [
            ".env",
            "README.md",
            "app.conf",
            "id_rsa",
            "staged",
            "wide.ps1"
        ]
    );
    assert_eq!(paths(&work["files"]), [".env.example", "notes"]);
    assert!(
        said.contains("Skipped app.conf") && !said.contains(&chosen),
        "{said}"
    );
    assert!(a.ok(&["context"]).contains("app.conf"));
    assert_nowhere(
        &a,
        &[&edited, &staged, &chosen, "turquoise", "opaque-bytes"],
        "harmless-text",
    );
    assert_eq!(state_of(&a), before);
}

#[test]
fn a_secret_that_was_already_pushed_travels_and_share_says_so() {
    let world = World::new();
    let a = world.nest("a");
    a.sh(&format!(
        "echo {} > old; git add old; git commit -qm old; git push -q; echo more >> old",
        token(1)
    ));
    assert_eq!(
        paths(&a.json(&["snapshot", "-m", "Edited"])["work"]["files"]),
        ["old"]
    );
    let shared = a.nests(&["share"]);
    assert!((shared.stdout + &shared.stderr).contains("already committed: old"));
}

#[test]
fn an_allowed_secret_is_carried_byte_for_byte() {
    let world = World::new();
    let a = world.nest("a");
    let b = world.clone("b");
    a.write(".nests/config.json", r#"{"allow_secrets": ["fixtures/"]}"#);
    a.write("fixtures/key", token(1));
    a.write("src/.env", token(2));
    a.at("src")
        .ok(&["snapshot", "-m", "With keys", "--allow-secret", ".env"]);
    b.ok(&["resume", a.json(&["share"])["agent_link"].as_str().unwrap()]);
    assert_eq!(state_of(&b), state_of(&a));
}

#[test]
fn an_artifact_with_a_secret_is_refused_unless_allowed() {
    let world = World::new();
    let a = world.nest("a");
    let secret = token(1);
    // The secret lies across the end of the first megabyte, where one search hands over to the next.
    a.write(
        "../logs/long.log",
        format!("{}{secret}\n", "\n".repeat((1 << 20) - 20)),
    );
    a.write("out/.env", "COLOUR=turquoise");
    a.fails(
        &["artifact", "add", "../logs"],
        1,
        "long.log holds a secret",
    );
    a.fails(&["artifact", "add", "out"], 1, ".env holds a secret");
    a.ok(&["snapshot", "-m", "Halfway there"]);
    assert_nowhere(&a, &[&secret, "turquoise"], "Halfway there");
    a.ok(&["artifact", "add", "out", "--allow-secret", "out/.env"]);
    a.ok(&[
        "artifact",
        "add",
        "../logs",
        "--allow-secret",
        "../logs/long.log",
    ]);
    assert_eq!(a.items(&["artifact", "list"]).len(), 2);
}
