//! Checking git, the Nest, its remote and the hooks, with the fix for each problem.

use std::fmt::{self, Display};
use std::path::Path;

use nests_engine::git::{Checkout, git_command};
use nests_engine::text::size;
use nests_engine::{Error, Result, Time};
use nests_remote::Client;
use nests_remote::client::{Probe, SyncState};
use serde::Serialize;

use crate::harness::Harness;
use crate::harness::install::{self, Scope};
use crate::hook::{last_fired, logged_problems};
use crate::{advice, status};

const OLDEST_GIT: [u32; 2] = [2, 39];
const PROBLEMS_SHOWN: usize = 5;

/// All that was checked.
#[derive(Serialize)]
pub struct Diagnosis {
    /// No item is an error.
    pub ok: bool,
    /// One for each part.
    pub items: Vec<Item>,
}

/// The state of one part.
#[derive(Serialize)]
pub struct Item {
    /// The part, such as `git` or `codex hooks`.
    pub name: String,
    /// How it is doing.
    pub status: Health,
    /// What was found.
    pub detail: String,
    /// What to do about it.
    pub fix: Option<String>,
}

/// How a part is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// It works.
    Ok,
    /// It may not work.
    Warning,
    /// It does not work.
    Error,
}

impl Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

impl Item {
    fn new(name: &str, status: Health, detail: impl ToString) -> Self {
        Self {
            name: name.into(),
            status,
            detail: detail.to_string(),
            fix: None,
        }
    }

    fn with_fix(mut self, fix: impl ToString) -> Self {
        self.fix = Some(fix.to_string());
        self
    }

    fn failed(name: &str, error: &Error) -> Self {
        Self::new(name, Health::Error, error).with_fix(advice(error))
    }
}

/// Checks every part. It asks the remote, and with `try_remote` writes and deletes a file there.
pub fn doctor(client: &Client, try_remote: bool) -> Diagnosis {
    let mut items = vec![
        git(&client.checkout),
        nest(client).unwrap_or_else(|error| Item::failed("nest", &error)),
        remote(client).unwrap_or_else(|error| Item::failed("remote", &error)),
    ];
    if try_remote {
        match client.open().and_then(|nest| client.probe(&nest)) {
            Ok(probes) => items.extend(probes.into_iter().map(probed)),
            Err(error) => items.push(Item::failed("remote access", &error)),
        }
    }
    items.extend(Harness::HOOKED.map(|harness| hooks(&client.checkout, harness)));
    let problems = logged_problems(Some(&client.checkout), &client.home);
    for problem in problems.iter().rev().take(PROBLEMS_SHOWN) {
        items.push(Item::new("hook log", Health::Warning, problem));
    }
    Diagnosis {
        ok: items.iter().all(|item| item.status != Health::Error),
        items,
    }
}

fn git(checkout: &Checkout) -> Item {
    let text = match git_command(&checkout.cwd).arg("--version").output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        Err(cause) => format!("cannot run git: {cause}"),
    };
    let parts = text.trim_start_matches("git version ").split('.');
    let version: Vec<u32> = parts.map_while(|part| part.parse().ok()).collect();
    if version[..] < OLDEST_GIT[..] {
        return Item::new("git", Health::Error, text).with_fix("Install git 2.39 or later.");
    }
    Item::new("git", Health::Ok, text)
}

fn nest(client: &Client) -> Result<Item> {
    let nest = client.open()?;
    let size = size(nest.state()?.store().heads().size());
    Ok(Item::new(
        "nest",
        Health::Ok,
        format!("nests://{}, {size}", nest.config().name),
    ))
}

fn remote(client: &Client) -> Result<Item> {
    let status = status::of_sync(client, false)?;
    let text = status.text();
    let detail = text.lines().next().unwrap_or_default();
    if status.state == SyncState::Unknown || !status.notes.is_empty() {
        return Ok(Item::new("remote", Health::Error, detail).with_fix(status.notes.join(" ")));
    }
    Ok(Item::new("remote", Health::Ok, detail))
}

fn probed((step, failure): Probe) -> Item {
    let name = format!("remote {step}");
    match failure {
        Some(error) => Item::failed(&name, &error),
        None => Item::new(&name, Health::Ok, "works"),
    }
}

fn hooks(checkout: &Checkout, harness: Harness) -> Item {
    let name = format!("{} hooks", harness.name());
    let item = |status, detail: &str| Item::new(&name, status, detail);
    let mut scope = Scope::Checkout(checkout);
    let mut install_again = format!("Run: nests init --{}", harness.name());
    if !install::has_hooks(scope, harness) && install::has_hooks(Scope::User, harness) {
        scope = Scope::User;
        install_again += " --user";
    }
    let are_current = match install::hooks_are_current(scope, harness) {
        Ok(are_current) => are_current,
        Err(error) => return Item::failed(&name, &error),
    };
    if !install::has_hooks(scope, harness) {
        if !main_checkout_has_hooks(checkout, harness) {
            return item(Health::Ok, "not installed");
        }
        let fix = format!(
            "Commit the files that init wrote, so that every worktree has them. {install_again}"
        );
        return item(
            Health::Warning,
            "installed in the main checkout, but not in this worktree",
        )
        .with_fix(fix);
    }
    if !are_current {
        return item(Health::Error, "some are missing or out of date").with_fix(install_again);
    }
    if which::which("nests").is_err() {
        if install::program::is_linked() {
            let detail = "installed, but nests is not on PATH, where agents and MCP look for it";
            return item(Health::Warning, detail).with_fix("Put nests on PATH.");
        }
        let detail = "installed, but nests is not on PATH, so they do nothing";
        return item(Health::Error, detail).with_fix("Put nests on PATH.");
    }
    match last_fired(checkout, harness) {
        Some(time) => item(
            Health::Ok,
            &format!("last seen firing {}", time.ago(Time::now())),
        ),
        None => Item {
            fix: harness.adapter().map(|adapter| adapter.how_to_trust.into()),
            ..item(
                Health::Warning,
                "installed, but never seen firing in this worktree",
            )
        },
    }
}

fn main_checkout_has_hooks(checkout: &Checkout, harness: Harness) -> bool {
    let state_dir = checkout.state_dir();
    let git_dir = state_dir
        .parent()
        .filter(|git_dir| git_dir.ends_with(".git"));
    git_dir
        .and_then(Path::parent)
        .and_then(|main| Checkout::find(main).ok())
        .is_some_and(|main| install::has_hooks(Scope::Checkout(&main), harness))
}
