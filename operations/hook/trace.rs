//! What hooks leave for `doctor`, since they may not print: when they last fired, and their problems.

use std::path::PathBuf;

use nests_engine::config::Home;
use nests_engine::git::Checkout;
use nests_engine::object::Id;
use nests_engine::secrets::Secrets;
use nests_engine::text::one_line;
use nests_engine::{Time, disk};

use crate::harness::Harness;
use crate::harness::install::{self, Scope};

const LOGGED: usize = 100;

/// In the Nest's folder, or without a Nest, the user's.
fn log_file(checkout: Option<&Checkout>, home: &Home) -> PathBuf {
    match checkout.map(Checkout::state_dir) {
        Some(folder) if folder.exists() => folder.join("notes/hook-log"),
        _ => home.path("hook-log"),
    }
}

/// Oldest first.
pub(crate) fn logged_problems(checkout: Option<&Checkout>, home: &Home) -> Vec<String> {
    let bytes = disk::read(&log_file(checkout, home)).ok().flatten();
    disk::decode(&bytes.unwrap_or_default())
        .lines()
        .map(Into::into)
        .collect()
}

/// If this fails too, as on a full disk, there is nobody left to tell.
pub(super) fn log(checkout: Option<&Checkout>, home: &Home, problem: &str) {
    let problem = one_line(&Secrets::from_environment().redact(problem), 400);
    let mut lines = logged_problems(checkout, home);
    lines.push(format!("{}: {problem}", Time::now()));
    let newest = &lines[lines.len().saturating_sub(LOGGED)..];
    let _ = disk::write(&log_file(checkout, home), newest.join("\n").as_bytes());
}

fn firing_file(checkout: &Checkout, observer: &str) -> PathBuf {
    let worktree = Id::of(checkout.root.as_os_str().as_encoded_bytes()).short();
    checkout
        .state_dir()
        .join(format!("fired-{observer}-{worktree}"))
}

pub(super) fn note_firing(checkout: &Checkout, observer: &str) {
    let _ = std::fs::write(firing_file(checkout, observer), Time::now().0.to_string());
}

pub(crate) fn last_fired(checkout: &Checkout, harness: Harness) -> Option<Time> {
    std::fs::read_to_string(firing_file(checkout, harness.name()))
        .ok()?
        .parse()
        .ok()
        .map(Time)
}

/// The harnesses whose hooks are configured, but have never fired in this worktree.
pub(crate) fn silent_hooks(checkout: &Checkout) -> Vec<Harness> {
    Harness::HOOKED
        .into_iter()
        .filter(|harness| {
            install::has_hooks(Scope::Checkout(checkout), *harness)
                && last_fired(checkout, *harness).is_none()
        })
        .collect()
}
