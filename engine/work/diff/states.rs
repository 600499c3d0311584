//! Which paths differ between two scans, from their tree states alone.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::Git;
use crate::object::{RepoPath, TreeState};
use crate::work::trees::Trees;

/// The paths at which two trees differ, as far as they can be named. Across commits that takes `git`.
pub(crate) fn differences(git: Option<&Git>, a: &TreeState, b: &TreeState) -> Vec<RepoPath> {
    let hidden = a.hidden.keys().chain(b.hidden.keys());
    let mut found: BTreeSet<RepoPath> = hidden
        .filter(|path| a.hidden.get(path) != b.hidden.get(path))
        .cloned()
        .collect();
    if a.digest != b.digest && a.head == b.head {
        let changed = a.changes.keys().chain(b.changes.keys());
        found.extend(
            changed
                .filter(|path| a.changes.get(path) != b.changes.get(path))
                .cloned(),
        );
    } else if a.digest != b.digest
        && let Some(git) = git
    {
        // A commit that this clone lacks leaves the paths unnamed.
        found.extend(across_commits(git, a, b).unwrap_or_default());
    }
    found.into_iter().collect()
}

fn across_commits(git: &Git, a: &TreeState, b: &TreeState) -> Result<Vec<RepoPath>> {
    let committed = git.changed_between(a.head, b.head)?;
    let mut trees = Trees::new(git)?;
    let mut paths = Vec::new();
    for path in committed
        .iter()
        .chain(a.changes.keys())
        .chain(b.changes.keys())
    {
        if label(&mut trees, a, path)? != label(&mut trees, b, path)? {
            paths.push(path.clone());
        }
    }
    Ok(paths)
}

/// The mode and id that `path` has in `tree`; empty if it is not there.
fn label(trees: &mut Trees, tree: &TreeState, path: &RepoPath) -> Result<String> {
    if let Some(label) = tree.changes.get(path) {
        return Ok(label.clone());
    }
    let entry = trees.file(tree.head, path)?;
    Ok(entry.map(|entry| entry.label()).unwrap_or_default())
}
