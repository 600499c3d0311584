//! What is released: every command, flag and JSON field, and the conventions that they share.
//! Adding one passes. Removing one, renaming it or changing its type fails.

use std::process::Stdio;

use serde_json::Value;

use crate::support::{Background, Machine, NESTS, World, noise};

/// Each command, with its flags and the values that it names.
const COMMANDS: &str = "\
init: --name --remote --encrypt --plain --public --new --trust-config --auto-push --share-prompts --codex --claude --gemini --agent --mcp --global
status: --offline --global
pull: --all --global
push: --public --global
context: --for --max-chars --at claude codex gemini agent
restore: --dry-run --exact --worktree --allow-config
checkpoints: -n --limit
rewind: --dry-run
undo: --force
resume: --for --worktree --allow-config claude codex gemini agent
run: --shell
report: --file --check
claims: --at
events: -n --limit
verify: --yes
artifact:
artifact add: --name --allow-secret
artifact list: --at
artifact get: -o --at
snapshot: -m --message --file --allow-secret --with-commits
share: --expires --bundle --public --with-secrets
share list:
share revoke:
done:
log: -n --limit
show:
diff:
open: --listen --no-browser
remember: --file --tag --about --global --private --actor
memory: --global --private --actor
memory save: --file --type --tag --about --topic
memory search: --file --tag --type --collection -n --limit curated journal all
memory context: --tag -n --limit --max-chars
memory recent: -n --limit
memory show:
memory tags:
memory log: --file
memory promote: --type --tag --about
memory update: --text --file --type --add-tag --remove-tag --verified --topic
memory forget: --force
memory history: -n --limit
memory revert:
memory review:
memory distill: --apply
memory import:
memory tool:
remote: --user --global
remote add: --plain --user --global
remote list: --user --global
remote remove: --user --global
key:
key export: --global
key import:
key add: --name
key list:
key remove:
agents:
recall: --kind -n --limit --id
summary: --strict
serve: --listen --store --public-url
login:
logout:
token:
token create: --role --nest read write admin
token list:
token revoke:
hook:
mcp: --for claude codex gemini agent
doctor:
uninstall: --codex --claude --gemini --agent
fsck: --repair --remote --global
gc: --grace --offline --global
purge: --text-file --artifact --force --global
demo:
completions: bash elvish fish powershell zsh
manual:";

// A field is text unless a sign follows it: `#` a number, `?` a boolean, `*` an array.
const SNAPSHOT: &str = "id parents* message actor time branch checkpoint?";
const ARTIFACT: &str = "name size# sha256 folder? actor time purged?";
const CLAIM: &str = "id text actor time source verdict reason evidence* runs* parts* checks*";
const RUN: &str = "event command observed time passed? lines*";
const HANDOFF: &str = "snapshot branch checkpoint? actor time message written_by* last_message";
const PULLED: &str = "nest name source snapshots# changed? selected";
const RESTORED: &str = "snapshot dry_run? worktree branch head moved_head? written* deleted* merged* staged* held_back* skipped*";
const COLLECTED: &str = "bytes_before# bytes_after# packs_deleted# packs_waiting#";
const ENTRY: &str = "id text type tags* actor time verified about* stale? conflict file scope";
const CHANGE: &str = "id actor time action files* entries*";
const TOKEN: &str = "id role nest created";
const LINK: &str = "id nest snapshot created expires agent_link human_link";

fn commands() -> impl Iterator<Item = (Vec<&'static str>, &'static str)> {
    COMMANDS
        .lines()
        .map(|line| line.split_once(':').unwrap())
        .map(|(name, flags)| (words(name), flags))
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

struct Answer(Value);

/// Runs a command from outside any repository, so that only `-C` can lead it to the machine's folder.
#[track_caller]
fn ask_with(machine: &Machine, line: &str, input: &str) -> Answer {
    let args = [
        &["-C", machine.root.to_str().unwrap(), "--output", "json"],
        &words(line)[..],
    ]
    .concat();
    let ran = machine
        .at(machine.env["TMPDIR"].to_str().unwrap())
        .feed(NESTS, &args, input);
    assert_eq!(ran.code, 0, "{line}: {ran:?}");
    Answer(serde_json::from_str(&ran.stdout).unwrap())
}

#[track_caller]
fn ask(machine: &Machine, line: &str) -> Answer {
    ask_with(machine, line, "")
}

impl Answer {
    /// The object at `pointer` has these fields, each of its type or null.
    #[track_caller]
    fn has(self, pointer: &str, fields: &str) -> Self {
        for field in words(fields) {
            let name = field.trim_end_matches(['#', '?', '*']);
            let sign = match self.0.pointer(&format!("{pointer}/{name}")) {
                Some(Value::Null) => continue,
                Some(Value::String(_)) => "",
                Some(Value::Number(_)) => "#",
                Some(Value::Bool(_)) => "?",
                Some(Value::Array(_)) => "*",
                _ => panic!("no {pointer}/{field} in {:#}", self.0),
            };
            assert_eq!(format!("{name}{sign}"), field, "{pointer} in {:#}", self.0);
        }
        self
    }

    #[track_caller]
    fn lists(self, fields: &str) -> Self {
        self.has("/items/0", fields)
    }

    #[track_caller]
    fn details(self) -> Self {
        self.has("", SNAPSHOT)
            .has("/artifacts/0", ARTIFACT)
            .has("/work", "head tree commits# flattened committed_secrets*")
            .has("/work/files/0", "path status")
            .has("/work/skipped/0", "path reason")
    }

    /// The start of an id, which has to do for the whole.
    #[track_caller]
    fn prefix(&self, pointer: &str) -> String {
        self.0.pointer(pointer).unwrap().as_str().unwrap()[..8].into()
    }
}

/// Starts a command that keeps running, and reads what it prints first.
fn start(machine: &Machine, line: &str) -> (Background, Answer) {
    let mut command = machine.command(NESTS);
    command
        .args(words(line))
        .args(["--json", "--listen", "127.0.0.1:0"]);
    let mut process = Background(
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let mut printed =
        serde_json::Deserializer::from_reader(process.0.stdout.as_mut().unwrap()).into_iter();
    let greeting = Answer(printed.next().unwrap().unwrap());
    (process, greeting)
}

/// A subfolder of a linked worktree.
fn far_corner(machine: &Machine) -> Machine {
    machine.sh("git worktree add -q ../linked -b side");
    machine.at("../linked/sub")
}

#[test]
fn every_released_command_and_flag_is_there() {
    let world = World::new();
    let machine = world.machine("new");
    assert!(machine.ok(&["--version"]).starts_with("nests "));
    for (command, flags) in commands() {
        let help = machine.ok(&[&command[..], &["-h"]].concat());
        // A flag counts only where it is defined, not where an example or another flag mentions it.
        let defined = help
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with('-'));
        let names = defined.filter_map(|line| line.split("  ").next());
        let values = help
            .split("[possible values: ")
            .skip(1)
            .filter_map(|rest| rest.split(']').next());
        let known: Vec<_> = names
            .chain(values)
            .flat_map(|part| part.split([' ', ',', '[']))
            .collect();
        let scopes = if command[0] == "memory" {
            "--global --private --actor"
        } else {
            ""
        };
        for flag in [flags, scopes, "-C --output --json text json"]
            .into_iter()
            .flat_map(words)
        {
            assert!(known.contains(&flag), "{command:?} has no {flag}:\n{help}");
        }
    }
}

#[test]
fn the_json_of_work_and_evidence_keeps_its_fields() {
    let world = World::new();
    let a = far_corner(&world.nest("a"));
    a.nests(&["run", "--", "false"]);
    a.sh("echo new > new.txt; echo A=1 > .env");
    a.sh(r"printf '#!/bin/sh\ntest -f new.txt\n' > check; chmod +x check");
    ask(&a, "run -- ./check").has("", "id exit_code# interrupted?");
    ask(&a, "events")
        .lists("id kind actor observer observed time session command exit_code# interrupted? output paths*");
    let claim = ask(&a, "report works --check ./check")
        .has("", CLAIM)
        .has("/runs/0", RUN)
        .prefix("/id");
    ask(&a, "claims").lists(CLAIM);
    ask(&a, &format!("verify {claim} --yes")).lists(CLAIM);
    ask(&a, "artifact add file.txt").lists(ARTIFACT);
    ask(&a, "artifact list").lists(ARTIFACT);
    ask(&a, "artifact get sub/file.txt -o ../../got.txt").has("", ARTIFACT);
    let id = ask_with(&a, "snapshot --file -", "work")
        .details()
        .has("/claims/0", CLAIM)
        .prefix("/id");
    ask(&a, &format!("show {id}")).details();
    ask(&a, "log").lists(SNAPSHOT);
    ask(&a, &format!("diff {id}"))
        .has("", "patch")
        .has("/files/0", "path status");
    ask(&a, &format!("context --at {id}"))
        .has(
            "",
            "markdown actor time task* checkout commits_since# judged_against_handoff? failing* passing*",
        )
        .has("", "other_lines* hidden_lines# notices*")
        .has("/handoffs/0", HANDOFF)
        .has("/claims/0", CLAIM)
        .has("/passing/0", RUN)
        .has("/tried/0", "command times# outcome")
        .has("/files/0", "path status")
        .has("/skipped/0", "path reason")
        .has("/artifacts/0", ARTIFACT);
    start(&a, &format!("open {id}")).1.has("", "url");
    a.sh("rm new.txt");
    ask(&a, &format!("restore {id}")).has("", RESTORED);
    ask(&a, "undo").has("", "snapshot paths* saved_in");
    ask_with(&a, "report --file -", "It builds and the tests pass")
        .has("/parts/0", "text verdict reason");
    ask(&a, "done side").has("", "branch closed#");
}

#[test]
fn the_json_of_sharing_and_upkeep_keeps_its_fields() {
    let world = World::new();
    let main = world.clone("a");
    let b = world.clone("b");
    let (_server, greeting) = start(&world.machine("server"), "serve");
    let greeting = greeting.has("", "url store admin_token").0;
    let [url, admin] = ["url", "admin_token"].map(|name| greeting[name].as_str().unwrap());
    let a = far_corner(&main);
    ask_with(&a, &format!("login {url}"), admin).has("", "server role nest");
    let token = ask(&a, "token create --role read")
        .has("", TOKEN)
        .has("", "token")
        .prefix("/id");
    ask(&a, "token list").lists(TOKEN);
    ask(&a, &format!("token revoke {token}")).has("", TOKEN);

    ask(&a, &format!("init --remote {url} --agent"))
        .has("", "nest name remote created? encrypted? changed*");
    ask(&a, "uninstall --agent").has("", "changed*");
    ask(&a, "status").has(
        "",
        "state fingerprint nest name remote cause unsaved? notes*",
    );
    ask(&a, "artifact add file.txt");
    ask(&a, "snapshot -m work");
    ask(&a, "push").has("", "remote snapshots# changed?");
    let shared = ask(&a, "share").has(
        "",
        "snapshot agent_link human_link audience expires committed_secrets*",
    );
    ask(&a, "pull").has("", PULLED);
    ask(
        &b,
        &format!("resume {}", shared.0["agent_link"].as_str().unwrap()),
    )
    .has("/pull", PULLED)
    .has("/restore", RESTORED)
    .has("/context", "markdown handoffs*");
    let link = ask(&a, "share list").lists(LINK).prefix("/items/0/id");
    ask(&a, &format!("share revoke {link}")).has("", LINK);

    ask(&a, "doctor")
        .has("", "ok?")
        .lists("name status detail fix");
    ask(&a, "fsck").has("", "ok? objects# promised# problems* repaired*");
    ask(&a, "gc")
        .has("/local", COLLECTED)
        .has("/remote", COLLECTED);
    ask(&a, "purge --artifact sub/file.txt --force")
        .has("", "cannot_reach*")
        .has("/purged", "files# texts# undo_dropped?");
    ask(
        &a,
        &format!("remote add --user hub {}", world.folder("hub")),
    )
    .has("", "name remote scope");
    ask(&a, "remote list").lists("name remote scope");
    ask(&a, "remote remove hub").has("", "removed");
    ask(&a, &format!("logout {url}")).has("", "server");
}

#[test]
fn the_json_of_memory_keeps_its_fields() {
    let world = World::new();
    let a = far_corner(&world.nest("a"));
    a.write("../.nests/memory/CONSTITUTION.md", "- A rule\n");
    let saved = |line, text| {
        ask_with(&a, line, text)
            .has("", ENTRY)
            .has("", "created? similar*")
    };
    saved("remember --file -", "short");
    let id = saved(
        "memory save --file - --type fact --tag db --about file.txt",
        "longer",
    )
    .prefix("/id");
    ask_with(&a, "memory search --file -", "longer").lists(ENTRY);
    ask(&a, "memory recent").lists(ENTRY);
    ask(&a, "memory context").has("/entries/0", ENTRY);
    ask(&a, "memory tags").lists("tag count#");
    ask(&a, &format!("memory show {id}")).has("", ENTRY);
    ask_with(&a, &format!("memory update {id} --file -"), "longest").has("", ENTRY);
    let note = ask_with(&a, "memory log --file -", "a note")
        .has("", ENTRY)
        .prefix("/id");
    ask(&a, "memory promote").lists(ENTRY);
    ask(&a, &format!("memory promote {note} --type fact"))
        .has("", ENTRY)
        .has("", "promotedFrom");
    a.write("file.txt", "changed");
    ask(&a, "memory review").lists("kind file id message command");
    ask(&a, &format!("memory forget {id} --force")).has("", ENTRY);
    let history = ask(&a, &format!("memory history {id}"))
        .lists(CHANGE)
        .has("/items/0/entries/0", "id change text");
    ask(
        &a,
        &format!("memory revert {}", history.prefix("/items/0/id")),
    )
    .has("", CHANGE);
    ask(&a, "memory distill").has("", "applied? entries# diff");
    a.sh("mkdir notes; echo '- taken' > notes/full.md; : > notes/empty.md");
    ask(&a, "memory import notes")
        .has("", "layout")
        .has("/taken/0", "path into entries#")
        .has("/skipped/0", "path reason");
    ask_with(
        &a,
        "memory tool",
        r#"{"command": "view", "path": "/memories"}"#,
    )
    .has("", "content");
    ask(&a, "context")
        .has("/memory/rules/0", "title lines*")
        .has("/memory/files/0", "title lines*")
        .has("/memory/topics/0", "path summary");
}

#[test]
fn the_json_of_keys_and_of_help_keeps_its_fields() {
    let world = World::new();
    let a = world.clone("a");
    ask(&a, "init --encrypt");
    let key = ask(&a, "key export").has("", "key").0;
    ask_with(&a, "key import", key["key"].as_str().unwrap()).has("", "key_check");
    ask(&a, "completions bash").has("", "script");
    ask(&a, "manual").has("", "markdown");
    ask(&a, "manual ../man").has("", "folder");
    ask(&a, "demo").has("/steps/0", "clone command output");
}

#[track_caller]
fn assert_failure(machine: &Machine, args: &[&str], exit: i32, code: &str) {
    let ran = machine.nests(&[&["--json"], args].concat());
    assert_eq!(ran.code, exit, "{args:?}: {ran:?}");
    let failure =
        Answer(serde_json::from_str(&ran.stdout).unwrap()).has("/error", "code message hint");
    assert_eq!(failure.0["error"]["code"], code, "{args:?}");
}

#[test]
fn an_unknown_flag_is_wrong_usage_and_is_never_recorded_as_text() {
    let world = World::new();
    let a = world.nest("a");
    for (command, _) in commands() {
        let args = [&command[..], &["--nonsense"]].concat();
        match command[..] {
            // A hook never fails, and a search may be for a flag's name.
            ["hook"] | ["memory", "search"] => assert_eq!(a.ok(&args), ""),
            _ => assert_failure(&a, &args, 2, "usage"),
        }
    }
    a.fails(&["remember", "-"], 2, "--file -");
    assert!(a.items(&["claims"]).is_empty() && a.items(&["memory", "history"]).is_empty());
    assert_eq!(
        a.json(&["remember", "--", "--nonsense"])["text"],
        "--nonsense"
    );
    assert_eq!(
        a.json(&["remember", "--force is never used"])["text"],
        "--force is never used"
    );
}

#[test]
fn failures_keep_their_codes_and_exit_statuses() {
    let world = World::new();
    assert_failure(&world.machine("nowhere"), &["log"], 1, "not_a_repository");
    let a = world.clone("a");
    assert_failure(&a, &["log"], 1, "no_nest");
    a.ok(&["init", "--remote", &world.folder("hub")]);
    a.ok(&["push"]);
    a.sh("mv ../hub ../unmounted; echo junk > ../junk.nest");
    a.write(
        ".nests/memory/MEMORY.md",
        "- one <!-- id=a1 -->\n- two <!-- id=a2 -->\n",
    );
    a.write("latin-1.txt", b"caf\xe9");
    a.write("leak.txt", format!("ghp_{}", noise(1, 36)));
    for (line, exit, code) in [
        ("memory show a", 1, "ambiguous"),
        ("pull ../junk.nest", 1, "damaged"),
        ("memory save x --type ?", 1, "invalid"),
        ("report --file latin-1.txt", 1, "invalid"),
        ("report --file sub", 1, "io"),
        ("key export", 1, "key"),
        ("report --file absent", 1, "not_found"),
        ("show abcdef", 1, "not_found"),
        ("memory forget a1", 1, "refused"),
        ("artifact add leak.txt", 1, "secret"),
        ("report --file /dev/zero", 1, "too_large"),
        ("memory promote --tag db", 2, "usage"),
        ("artifact get name -o -", 2, "usage"),
        ("push", 3, "unknown"),
    ] {
        assert_failure(&a, &words(line), exit, code);
    }
    a.write(".nests/config.json", r#"{"format": 99}"#);
    assert_failure(&a, &["log"], 1, "unsupported");
}

#[test]
fn listings_are_newest_first() {
    let world = World::new();
    let a = world.nest("a");
    for (day, name, scope) in [(1, "m", ""), (2, "z", "--private"), (3, "a", "")] {
        a.with("NESTS_NOW", format!("2030-01-0{day}T00:00:00Z"))
            .sh(&format!(
                "nests run -- touch {name}; nests artifact add {name}; nests snapshot -m {name}
            nests remember {name} {scope}; nests memory log {name} {scope}"
            ));
    }
    for (hour, name) in [(1, "m"), (2, "z"), (3, "a")] {
        a.with("NESTS_NOW", format!("2030-01-03T0{hour}:00:00Z"))
            .ok(&["report", name]);
    }
    let a = a.with("NESTS_NOW", "2030-01-04T00:00:00Z");
    for line in [
        "log",
        "events",
        "claims",
        "artifact list",
        "memory recent",
        "memory promote",
        "memory history",
    ] {
        let times: Vec<_> = a
            .items(&words(line))
            .iter()
            .map(|item| item["time"].to_string())
            .collect();
        assert!(
            times.len() >= 3 && times.iter().rev().is_sorted(),
            "{line}: {times:?}"
        );
    }
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let world = World::new();
    let a = world.nest("a");
    a.write("new.txt", "new\n");
    for line in [
        "snapshot -m work",
        "status",
        "context",
        "diff",
        "log --json",
        "share",
        "resume",
        "remember piped",
        "memory recent",
        "completions zsh",
        "--help",
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = a.command(NESTS);
        let status = command
            .args(words(line))
            .stdout(closed.try_clone().unwrap())
            .stderr(closed)
            .status();
        assert!(status.unwrap().success(), "{line}");
    }
}

#[test]
fn nests_alone_says_where_the_checkout_stands_and_help_leads_with_five_commands() {
    let world = World::new();
    let a = world.clone("a");
    assert!(a.ok(&[]).contains("nests init"));
    assert!(a.ok(&["-C", ".."]).contains("nests demo"));
    a.ok(&["init"]);
    assert_eq!(a.json(&[])["state"], a.json(&["status"])["state"]);
    let help = a.ok(&["--help"]);
    let first: Vec<_> = help
        .split("\n\n")
        .nth(2)
        .unwrap()
        .lines()
        .skip(1)
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert_eq!(first, ["continue", "init", "snapshot", "share", "resume"]);
}
