//! The examples in `spec/`, put to a real server.

use std::path::Path;

use serde_json::Value;

use super::{ADMIN, Server, get, text};
use crate::support::{World, eventually, files_in};

const HTTP: &str = include_str!("../../spec/http.md");

/// The fenced blocks of one language below a heading.
fn blocks<'a>(page: &'a str, heading: &str, language: &str) -> Vec<&'a str> {
    let section = page.split_once(heading).unwrap().1;
    section
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language))
        .collect()
}

/// The text in backticks that follows `words`.
fn quoted_after(words: &str) -> &'static str {
    HTTP.split_once(words).unwrap().1.split('`').nth(1).unwrap()
}

#[test]
fn a_server_opens_the_records_in_the_spec_and_leaves_what_it_does_not_know() {
    let world = World::new();
    let first = Server::start(&world);
    let a = first.nest(&world, "shop");
    let nest = first.nest_id("shop");
    let snapshot = text(&a.json(&["show"])["id"]);
    drop(first);

    let store = world.machine("store");
    let examples = blocks(HTTP, "## What a server stores", "text\n").concat();
    for file in examples
        .replace("NEST", &nest)
        .replace("SNAPSHOT", &snapshot)
        .trim()
        .split("\n\n")
    {
        let (name, content) = file.split_once('\n').unwrap();
        store.write(
            name,
            content.replace('}', r#", "added_later": {"by": [2]}}"#),
        );
    }
    let unknown = [
        "server/later/record",
        "server/tokens/unreadable",
        "server/links/unreadable",
    ];
    unknown
        .iter()
        .for_each(|name| store.write(name, r#"{"role": "later"}"#));
    let expired = format!("server/trash/{nest}/0-packs-{}", "0".repeat(64));
    store.write(&expired, "");
    let machine = world
        .machine("server")
        .with("NESTS_NOW", "2030-01-02T00:00:00Z");
    let server = Server::on(&machine, &world.folder("store"), &[]);
    eventually("the server has swept", || {
        !store.root.join(&expired).exists()
    });
    assert!(unknown.iter().all(|name| store.root.join(name).exists()));

    let token = quoted_after("are for the token");
    let none = Value::Null;
    let me = server.ask("GET", "/v1/whoami", token, &none);
    assert_eq!(
        (text(&me["role"]), text(&me["nest"])),
        ("write".into(), nest.clone())
    );
    let link = format!("{}/a/{}", server.url, quoted_after("the link secret"));
    assert!(get(&link).contains("The first handoff"));
    assert_eq!(
        server.ask("GET", "/v1/links", token, &none)["items"][0]["expires"],
        "2030-01-08T00:00:00Z"
    );

    let trash = server.ask("GET", &format!("/v1/trash/{nest}"), ADMIN, &none)["items"].take();
    assert_eq!(trash[0]["deleted"], "2030-01-01T00:00:00Z");
    assert_eq!(
        server.ask("POST", &format!("/v1/trash/{nest}/restore"), ADMIN, &none)["restored"],
        1
    );
    assert_eq!(store.read(text(&trash[0]["name"])), "hi");
    assert_eq!(
        server.status("DELETE", &format!("/v1/tokens/{}", text(&me["id"])), ADMIN),
        200
    );
    assert_eq!(server.status("GET", "/v1/whoami", token), 401);
}

#[test]
fn a_server_writes_the_fields_that_the_spec_gives() {
    let world = World::new();
    let server = Server::start(&world);
    super::share(&server.nest(&world, "shop"), &[]);
    let fields = |record: &[u8]| {
        let record: serde_json::Map<_, _> = serde_json::from_slice(record).unwrap();
        record
            .into_iter()
            .map(|(name, _)| name)
            .collect::<std::collections::BTreeSet<_>>()
    };
    for file in blocks(HTTP, "## What a server stores", "text\n")
        .concat()
        .split("\n\n")
        .take(2)
    {
        let (name, example) = file.split_once('\n').unwrap();
        let written = files_in(&world.path("store").join(Path::new(name).parent().unwrap()));
        assert_eq!(
            fields(written.values().next().unwrap()),
            fields(example.as_bytes())
        );
    }
}

#[test]
fn the_guide_for_agents_names_only_commands_and_flags_that_exist() {
    let world = World::new();
    let server = Server::start(&world);
    let guide = get(&format!("{}/agents/nests.md", server.url));
    let machine = world.machine("agent");
    let commands: Vec<_> = guide
        .split('`')
        .filter_map(|code| code.strip_prefix("nests "))
        .collect();
    assert!(commands.len() > 10);
    for command in commands {
        let is_name = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase());
        let names: Vec<_> = command.split(' ').take_while(is_name).collect();
        let help = machine.ok(&[&names[..], &["--help"]].concat());
        assert!(
            command
                .split(' ')
                .all(|word| !word.starts_with('-') || help.contains(word)),
            "{command}"
        );
    }
}
