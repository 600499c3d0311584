//! The step from format 1 to format 2. All that format 2 must know of format 1 is here.
//!
//! No object is rewritten, since ids and signatures rest on the bytes: what format 1 stored is read as it
//! is. A store moves to format 2 with its next head, and a clone with its next journal record. Format 1
//! drops what it does not know, so from then on it must refuse both, and it does, by their versions.

mod findings;
mod prompts;
#[cfg(test)]
mod tests;

pub(crate) use self::findings::reading_of;
pub(crate) use self::prompts::bare_prompts;
use crate::config::Config;
use crate::disk::Lock;
use crate::error::Result;
use crate::store::FORMAT;
use crate::workspace::Workspace;

/// `config`, with what format 1 did not record filled in.
pub(crate) fn current_config(mut config: Config) -> Config {
    // Format 1 approved every remote but one that it took from `.nests/config.json`, and it
    // never asked whether that file was this project's.
    if config.format == 1 && config.remotes.first().is_some_and(|own| !own.approved) {
        config.unconfirmed = true;
    }
    config
}

/// Raises the version in the clone's config, which format 1 reads before it touches a journal.
///
/// A sandbox cannot write there. Its records go to a spool, and the version is raised when that is adopted.
pub(crate) fn upgrade_clone(workspace: &Workspace) -> Result<()> {
    if workspace.config().format == FORMAT || workspace.is_sandboxed() {
        return Ok(());
    }
    let folder = workspace.checkout.state_dir();
    let _lock = Lock::exclusive(&folder.join("config.lock"))?;
    match Config::read(&folder)? {
        Some(config) if config.format < FORMAT => config.write(&folder),
        _ => Ok(()),
    }
}

/// Format 1 named a worktree's undo slot by its path. The slot is read until the next restore or undo.
pub(crate) fn undo_slot_by_path(workspace: &Workspace) -> String {
    format!("undo/{}", workspace.worktree_id())
}
