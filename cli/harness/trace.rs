//! What hooks leave for `doctor`, since they may not print: when they last fired, and their problems.

use std::path::PathBuf;

use nests_engine::object::Id;
use nests_engine::repo::{Checkout, Home};
use nests_engine::secrets::Secrets;
use nests_engine::text::one_line;
use nests_engine::{Time, disk};

use super::{Harness, install};

const LOGGED: usize = 100;

/// In the Nest's folder, or without a Nest, the user's.
fn log_file(checkout: Option<&Checkout>) -> Option<PathBuf> {
    let own = checkout
        .map(Checkout::state_dir)
        .filter(|folder| folder.exists());
    own.map(|folder| folder.join("notes/hook-log"))
        .or_else(|| Some(Home::find().ok()?.path("hook-log")))
}

/// Oldest first.
pub(crate) fn logged_problems(checkout: Option<&Checkout>) -> Vec<String> {
    let bytes = log_file(checkout)
        .and_then(|file| disk::read(&file).ok()?)
        .unwrap_or_default();
    disk::decode(&bytes).lines().map(Into::into).collect()
}

/// If this fails too, as on a full disk, there is nobody left to tell.
pub(super) fn log(checkout: Option<&Checkout>, problem: &str) {
    let mut lines = logged_problems(checkout);
    lines.push(format!(
        "{}: {}",
        Time::now(),
        one_line(&Secrets::from_environment().redact(problem), 400)
    ));
    let _ = log_file(checkout).map(|file| {
        disk::write(
            &file,
            lines[lines.len().saturating_sub(LOGGED)..]
                .join("\n")
                .as_bytes(),
        )
    });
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
            install::has_hooks(&checkout.root, *harness) && last_fired(checkout, *harness).is_none()
        })
        .collect()
}
