//! Which worktree each session works in. Hooks know, and tell the MCP server, which stays in the
//! folder that it was started in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use nests_engine::git::Checkout;
use nests_engine::object::Id;
use nests_engine::{Result, disk};

const KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

fn file(checkout: &Checkout, session: &str) -> PathBuf {
    let name = Id::of(session.as_bytes()).short();
    checkout.state_dir().join("cache/sessions").join(name)
}

/// It writes only when the session has moved. Best effort: a hook has more important work.
pub(crate) fn note_worktree(checkout: &Checkout, session: &str) {
    let file = file(checkout, session);
    let root = checkout.root.as_os_str().as_encoded_bytes();
    if std::fs::read(&file).is_ok_and(|known| known == root) {
        return;
    }
    let _ = disk::write(&file, root);
    let others = std::fs::read_dir(disk::parent(&file));
    for other in others.into_iter().flatten().flatten() {
        let modified = other.metadata().and_then(|meta| meta.modified());
        if modified.is_ok_and(|time| time.elapsed().unwrap_or_default() > KEPT_FOR) {
            let _ = disk::remove(&other.path());
        }
    }
}

fn last_worktree(checkout: &Checkout, session: &str) -> Option<Checkout> {
    let root = PathBuf::from(std::fs::read_to_string(file(checkout, session)).ok()?);
    Checkout::find(&root)
        .ok()
        .filter(|found| found.root == root && found.state_dir() == checkout.state_dir())
}

/// The checkout that a session works in now, for a server that was started in `start`.
///
/// `roots` are the folders that the client offers. A session that a hook last saw in another
/// worktree is there. Otherwise it is in `start` if that is among the roots, or else in the first
/// root that is a checkout.
pub fn checkout_of(session: Option<&str>, start: &Path, roots: &[PathBuf]) -> Result<Checkout> {
    let started = Checkout::find(start);
    let started_root = started.as_ref().ok().map(|checkout| checkout.root.clone());
    let is_start = |checkout: &Checkout| Some(&checkout.root) == started_root.as_ref();
    let mut offered: Vec<_> = roots
        .iter()
        .filter_map(|root| Checkout::find(root).ok())
        .collect();
    let chosen = if offered.is_empty() || offered.iter().any(is_start) {
        started?
    } else {
        offered.remove(0)
    };
    let moved = session.and_then(|session| last_worktree(&chosen, session));
    Ok(moved.filter(|moved| !is_start(moved)).unwrap_or(chosen))
}
