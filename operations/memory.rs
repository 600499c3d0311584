//! Using memory, with the automatic push that a change calls for.

use std::path::PathBuf;

use nests_engine::config::Home;
use nests_engine::memory::{Scopes, Which};
use nests_engine::object::RepoPath;
use nests_engine::{Caller, ErrorKind, Nest, Result};

use crate::auto_push;

/// Runs `operation` on the scopes that `which` means. `project` opens the repository's Nest, and is
/// not called for the personal one.
pub fn with_scopes<T>(
    which: Which,
    home: &Home,
    caller: &Caller,
    project: impl FnOnce() -> Result<Nest>,
    operation: impl FnOnce(&Scopes) -> Result<T>,
) -> Result<T> {
    let scopes = Scopes::open(which, home, caller, || project().map(Into::into))?;
    let result = operation(&scopes);
    // Also after a failure, since opening memory takes in hand edits.
    scopes.changed().for_each(auto_push::start);
    result
}

/// The files that an entry is about, from paths as the user typed them.
pub fn about(scopes: &Scopes, paths: &[PathBuf]) -> Result<Vec<RepoPath>> {
    let workspace = scopes.workspace();
    let outside = || {
        ErrorKind::Invalid
            .error("--about names files of the Nest's own repository")
            .with_hint("It cannot be used with --global.")
    };
    let inside = |path: &PathBuf| {
        workspace
            .checkout
            .relative(path)
            .filter(|_| !workspace.is_personal())
    };
    paths
        .iter()
        .map(|path| inside(path).ok_or_else(outside))
        .collect()
}
