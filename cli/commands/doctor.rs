//! `doctor`.

use std::path::Path;
use std::process::ExitCode;

use nests_engine::Result;
use nests_engine::repo::git_command;
use nests_remote::client::SyncState;
use serde::Serialize;
use serde_json::json;

use crate::harness::{Harness, install, last_fired, logged_problems};
use crate::session::client;
use crate::ui::Ui;

#[derive(Serialize)]
struct Check {
    name: String,
    /// `ok`, `warning` or `error`.
    status: &'static str,
    detail: String,
    fix: Option<String>,
}

fn check(name: &str, status: &'static str, detail: impl ToString, fix: Option<&str>) -> Check {
    Check {
        name: name.into(),
        status,
        detail: detail.to_string(),
        fix: fix.map(Into::into),
    }
}

fn git() -> Check {
    let output = git_command(Path::new("."))
        .arg("--version")
        .output()
        .map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    let text = output.unwrap_or_else(|cause| format!("cannot run git: {cause}"));
    let version: Vec<u32> = text
        .trim_start_matches("git version ")
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect();
    if version >= vec![2, 39] {
        check("git", "ok", text, None)
    } else {
        check("git", "error", text, Some("Install git 2.39 or later."))
    }
}

pub(super) fn doctor(ui: &Ui) -> Result<ExitCode> {
    let client = client(ui, false)?;
    let failed =
        |name, error: nests_engine::Error| check(name, "error", &error, Some(error.hint()));
    let mut checks = vec![git()];
    checks.push(
        client
            .open()
            .and_then(|nest| {
                Ok(format!(
                    "nests://{}, {}",
                    nest.config().name,
                    nests_engine::text::size(nest.state()?.store().heads().size())
                ))
            })
            .map_or_else(
                |error| failed("nest", error),
                |detail| check("nest", "ok", detail, None),
            ),
    );
    checks.push(match client.status(false) {
        Ok(status) if status.state == SyncState::Unknown || !status.notes.is_empty() => check(
            "remote",
            "error",
            status.text().lines().next().unwrap_or_default(),
            Some(&status.notes.join(" ")),
        ),
        Ok(status) => check(
            "remote",
            "ok",
            status.text().lines().next().unwrap_or_default(),
            None,
        ),
        Err(error) => failed("remote", error),
    });
    let on_path = std::env::var_os("PATH").is_some_and(|path| {
        std::env::split_paths(&path).any(|folder| {
            folder
                .join("nests")
                .with_extension(std::env::consts::EXE_EXTENSION)
                .is_file()
        })
    });
    let state_dir = client.checkout.state_dir();
    let main = state_dir
        .parent()
        .filter(|git_dir| git_dir.ends_with(".git"))
        .and_then(Path::parent);
    for harness in Harness::HOOKED {
        let is_installed = install::has_hooks(&client.checkout.root, harness);
        let (name, again) = (
            format!("{} hooks", harness.name()),
            format!("Run: nests init --{}", harness.name()),
        );
        let trust = match harness {
            Harness::Codex => {
                "Start Codex here, trust the project, and approve the hooks in /hooks."
            }
            _ => "Start it in the root of the checkout, and trust the folder.",
        };
        checks.push(
            match (
                install::hooks_are_current(&client.checkout.root, harness),
                last_fired(&client.checkout, harness),
            ) {
                (Err(error), _) => check(&name, "error", &error, Some(error.hint())),
                _ if !is_installed && main.is_some_and(|main| install::has_hooks(main, harness)) => check(
                    &name,
                    "warning",
                    "installed in the main checkout, but not in this worktree",
                    Some(&format!(
                        "Commit the files that init wrote, so that every worktree has them. {again}"
                    )),
                ),
                _ if !is_installed => check(&name, "ok", "not installed", None),
                (Ok(false), _) => check(&name, "error", "some are missing", Some(&again)),
                _ if !on_path => check(
                    &name,
                    "error",
                    "installed, but nests is not on PATH, so they do nothing",
                    Some("Put nests on PATH."),
                ),
                (_, Some(time)) => check(
                    &name,
                    "ok",
                    format!("last seen firing {}", time.ago(nests_engine::Time::now())),
                    None,
                ),
                (_, None) => {
                    check(&name, "warning", "installed, but never seen firing in this worktree", Some(trust))
                }
            },
        );
    }
    let problems = logged_problems(Some(&client.checkout));
    checks.extend(
        problems
            .iter()
            .rev()
            .take(5)
            .map(|problem| check("hook log", "warning", problem, None)),
    );
    let ok = checks.iter().all(|check| check.status != "error");
    let line = |check: &Check| {
        format!(
            "{}: {}: {}\n{}",
            check.status,
            check.name,
            check.detail,
            check
                .fix
                .as_ref()
                .map(|fix| format!("  {fix}\n"))
                .unwrap_or_default()
        )
    };
    ui.show(&json!({"ok": ok, "items": checks}), || {
        checks.iter().map(line).collect()
    })?;
    Ok(ExitCode::from(u8::from(!ok)))
}
