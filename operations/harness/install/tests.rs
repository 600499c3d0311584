//! Edits of users' files.

use std::path::Path;

use nests_engine::git::Checkout;
use nests_engine::{ErrorKind, disk};

use super::edit::Edit;
use super::{Scope, apply, hooks, plan, uninstall};
use crate::harness::Harness;

fn checkout_in(folder: &Path, files: &[(&str, &str)]) -> Checkout {
    let root = folder.join("checkout");
    for (name, text) in [
        (".git/HEAD", "ref: refs/heads/main\n"),
        (".git/objects/.keep", ""),
        (".git/refs/.keep", ""),
    ]
    .iter()
    .chain(files)
    {
        disk::write(&root.join(name), text.as_bytes()).unwrap();
    }
    Checkout::find(&root).unwrap()
}

fn install(checkout: &Checkout, harnesses: &[Harness]) {
    let scope = Scope::Checkout(checkout);
    apply(scope, plan(scope, harnesses, true).unwrap()).unwrap();
}

fn read(checkout: &Checkout, name: &str) -> String {
    std::fs::read_to_string(checkout.root.join(name)).unwrap()
}

fn server(harness: Harness) -> Edit {
    Edit::Server(harness.adapter().unwrap())
}

#[test]
fn markers_in_prose_or_code_are_the_users_text() {
    let guidance = Edit::Guidance { lead: None };
    for own in [
        "Keep what is between `<!-- nests:begin -->` and `<!-- nests:end -->`.\n",
        "It starts at <!-- nests:begin --> and so on.\n",
        "```\n<!-- nests:begin -->\nAn example.\n<!-- nests:end -->\n```\n",
        "Like this:\n\n    <!-- nests:begin -->\n",
        "> <!-- nests:begin -->\n",
    ] {
        let added = guidance.add(own).unwrap();
        assert!(added.starts_with(own) && added.contains("nests snapshot"));
        assert_eq!(guidance.add(&added).unwrap(), added);
        assert_eq!(guidance.remove(&added).unwrap(), own);
    }
    assert!(guidance.add("```\nnever closed\n").is_err());
}

#[test]
fn guidance_of_the_first_release_is_replaced_and_keeps_its_import() {
    let old =
        "Mine.\n\n<!-- nests:begin -->\n@AGENTS.md\n\n## Handoff\n\n- Old.\n<!-- nests:end -->\n";
    let new = Edit::Guidance { lead: None }.add(old).unwrap();
    assert!(new.starts_with("Mine.\n\n<!-- nests:begin -->\n\n@AGENTS.md\n\n## "));
    assert!(new.ends_with(".\n\n<!-- nests:end -->\n") && !new.contains("Old."));
}

#[test]
fn hooks_of_the_first_release_are_brought_up_to_date_in_place() {
    let adapter = Harness::Claude.adapter().unwrap();
    let old = r#"{"hooks": {"PreToolUse": [{"matcher": "Old", "hooks": [{"timeout": 7,
        "command": "command -v nests >/dev/null 2>&1 && nests hook claude || true"}]}]}}"#;
    let edit = Edit::Hooks(adapter);
    let new: serde_json::Value = serde_json::from_str(&edit.add(old).unwrap()).unwrap();
    let handler = serde_json::json!({"timeout": 7, "command": hooks::line(adapter)});
    let entries = new["hooks"]["PreToolUse"].as_array().unwrap();
    assert_eq!(entries.len(), 1);
    assert_eq!(entries[0]["hooks"][0], handler);
    assert_ne!(entries[0]["matcher"], "Old");
    assert_eq!(edit.remove(old).unwrap().trim(), "{}");
}

#[test]
fn an_object_that_grows_gets_its_braces_on_lines_of_their_own() {
    for old in [
        r#"{ "mcpServers": {} }"#,
        r#"{ "mcpServers": { "docs": { "command": "docs" } } }"#,
        r#"{ "other": 1 }"#,
    ] {
        let new = server(Harness::Claude).add(old).unwrap();
        assert!(new.starts_with("{\n") && new.ends_with("\n  }\n}"), "{new}");
        assert!(new.contains("\n  \"mcpServers\": {\n    \""), "{new}");
    }
}

#[test]
fn codexs_server_goes_with_the_settings_that_it_was_given_and_no_others() {
    let own = "[mcp_servers.docs]\ncommand = 'docs'\n# timeout = 5\n";
    let codex = server(Harness::Codex);
    let added = codex.add(own).unwrap();
    assert!(added.starts_with(own) && added.contains("\"SSH_AUTH_SOCK\""));
    let edited = added + "startup_timeout_sec = 30\n[mcp_servers.nests.env]\nA = 'b'\n";
    assert_eq!(codex.add(&edited).unwrap(), edited);
    assert_eq!(codex.remove(&edited).unwrap(), own);
}

#[test]
fn a_server_named_nests_that_the_user_wrote_is_left_alone() {
    for (harness, own) in [
        (Harness::Codex, "[mcp_servers.nests]\ncommand = 'wrap'\n"),
        (
            Harness::Gemini,
            r#"{"mcpServers": {"nests": {"command": "wrap"}}}"#,
        ),
    ] {
        assert_eq!(server(harness).add(own).unwrap(), own);
        assert_eq!(server(harness).remove(own).unwrap(), own);
    }
}

#[test]
fn a_new_agents_md_leads_to_the_rules_that_it_hides() {
    let config = "project_doc_fallback_filenames = ['GONE.md', 'TEAM.md']\n";
    for (harness, hidden) in [
        (Harness::Codex, "TEAM.md"),
        (Harness::OpenCode, "CLAUDE.md"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let files = [(".codex/config.toml", config), (hidden, "Be brief.\n")];
        let checkout = checkout_in(folder.path(), &files);
        install(&checkout, &[harness]);
        install(&checkout, &[harness]);
        assert!(read(&checkout, "AGENTS.md").contains(&format!("Read `{hidden}` first")));
    }
}

#[test]
fn shared_guidance_stays_until_its_last_harness_goes() {
    let folder = tempfile::tempdir().unwrap();
    let own = r#"{"version": 1, "hooks": {"stop": [{"command": "chime"}]}}"#;
    let checkout = checkout_in(folder.path(), &[(".cursor/hooks.json", own)]);
    let scope = Scope::Checkout(&checkout);
    install(&checkout, &Harness::HOOKED);
    uninstall(scope, &[Harness::Codex, Harness::Copilot]).unwrap();
    assert!(read(&checkout, "AGENTS.md").contains("nests snapshot"));
    uninstall(scope, &Harness::ALL).unwrap();
    assert_eq!(checkout.root.read_dir().unwrap().count(), 2);
    assert_eq!(read(&checkout, ".cursor/hooks.json"), own);
}

#[test]
fn a_plugin_of_the_users_own_is_not_overwritten() {
    let adapter = Harness::OpenCode.adapter().unwrap();
    let edit = Edit::Hooks(adapter);
    let own = "// My own bridge to nests.\n";
    assert!(edit.add(own).is_err());
    assert_eq!(edit.remove(own).unwrap(), own);
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_only_to_the_checkouts_own_files() {
    use std::os::unix::fs::symlink;

    let folder = tempfile::tempdir().unwrap();
    let files = [(".git/config", ""), ("../outside/profile", "")];
    let checkout = checkout_in(folder.path(), &files);
    let scope = Scope::Checkout(&checkout);
    let mut names = vec!["folder/new.json"];
    for (name, target) in [
        ("existing", "../outside/profile"),
        ("dangling", "../outside/new/file"),
        ("folder", "../outside"),
        ("chain", "dangling"),
        ("git", ".git/config"),
        ("circle", "circle"),
        ("detour", "missing/../../outside/profile"),
    ] {
        symlink(target, checkout.root.join(name)).unwrap();
        names.push(name);
    }
    for name in names {
        let read = scope.read(Path::new(name));
        assert!(
            read.is_err_and(|error| error.kind() == ErrorKind::Refused),
            "{name}"
        );
    }
    symlink("docs/new.md", checkout.root.join("inside")).unwrap();
    assert_eq!(
        scope.real_path(Path::new("inside")).unwrap(),
        checkout.root.join("docs/new.md")
    );
}
