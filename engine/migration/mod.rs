//! The step from format 1 to format 2. All that format 2 must know of format 1 is here.
//!
//! No object is rewritten, since ids and signatures rest on the bytes: what format 1 stored is read as it
//! is. A store moves to format 2 with its next head, and a clone with its next journal record. Format 1
//! drops what it does not know, so from then on it must refuse both, and it does, by their versions.

#[cfg(test)]
mod tests;

use crate::config::Config;
use crate::disk::Lock;
use crate::error::Result;
use crate::store::FORMAT;
use crate::workspace::Workspace;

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
