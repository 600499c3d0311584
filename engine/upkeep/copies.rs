//! What Nests writes outside its stores, in every worktree, and a purge must reach too.

use std::path::{Path, PathBuf};

use bstr::ByteSlice as _;

use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::git::Checkout;
use crate::workspace::Workspace;

/// The clone's other worktrees in which Nests has written.
pub(super) fn other_worktrees(workspace: &Workspace) -> Result<Vec<Workspace>> {
    let mut others = workspace.checkout.other_worktrees()?;
    others.retain(|other| other.root.join(".nests").is_dir());
    Ok(others
        .into_iter()
        .map(|other| workspace.in_worktree(other))
        .collect())
}

/// Deletes what can be made or fetched again: caches, logs, bundles and pages.
pub(super) fn forget(workspace: &Workspace) -> Result<()> {
    let state_dir = workspace.checkout.state_dir();
    disk::remove_folder(&state_dir.join("cache"))?;
    disk::remove_folder(&state_dir.join("notes"))?;
    let others = other_worktrees(workspace)?;
    for worktree in others.iter().chain([workspace]) {
        disk::remove_folder(&worktree.checkout.visible_dir()?.join("shared"))?;
    }
    Ok(())
}

/// Deletes the loose files of one worktree that hold one of `spellings`, and counts them: edits that
/// an undo put aside, what a killed restore left, and the lines of commands in the background.
pub(super) fn erase(workspace: &Workspace, spellings: &[Vec<u8>]) -> Result<usize> {
    let visible = workspace.checkout.visible_dir()?;
    let places = [
        visible.join("undone"),
        visible.join("restoring"),
        workspace.checkout.worktree_state_dir().join("started"),
        workspace.home.path("hook-log"),
    ];
    let mut erased = 0;
    for place in places {
        for file in files_holding(&place, spellings)? {
            disk::remove(&file)?;
            erased += 1;
        }
    }
    Ok(erased)
}

/// Other commands pass over a copy that cannot be written. A purge must not look complete then.
pub(super) fn require_gone_from_memory(checkout: &Checkout, spellings: &[Vec<u8>]) -> Result<()> {
    let files = files_holding(&checkout.root.join(".nests/memory"), spellings)?;
    let Some(file) = files
        .iter()
        .find(|file| file.extension() == Some("md".as_ref()))
    else {
        return Ok(());
    };
    let message = format!(
        "{} still holds the text; it may be read-only, or not UTF-8",
        file.display()
    );
    let hint = "Mend that or edit the text out, then run the same command again.";
    Err(ErrorKind::Io.error(message).with_hint(hint))
}

fn files_holding(place: &Path, spellings: &[Vec<u8>]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let entries = walkdir::WalkDir::new(place).follow_root_links(false);
    for file in entries
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let content = std::fs::read(file.path()).at(file.path())?;
        if spellings
            .iter()
            .any(|spelling| content.contains_str(spelling))
        {
            files.push(file.into_path());
        }
    }
    Ok(files)
}
