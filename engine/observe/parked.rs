//! What one hook leaves for a later one, under the id of the harness's call.

use std::path::PathBuf;
use std::time::Duration;

use crate::disk;
use crate::error::{AtPath as _, Result};
use crate::git::Checkout;
use crate::object::Id;

const KEPT_FOR: Duration = Duration::from_secs(86_400);

pub(super) struct Parked {
    folder: PathBuf,
}

impl Parked {
    pub(super) fn in_worktree(checkout: &Checkout) -> Self {
        Self {
            folder: checkout.worktree_state_dir().join("started"),
        }
    }

    pub(super) fn file(&self, call: &str) -> PathBuf {
        self.folder.join(Id::of(call.as_bytes()).short())
    }

    /// Not synced: if it is lost, one run is inconclusive.
    pub(super) fn put(&self, call: &str, bytes: &[u8]) -> Result<()> {
        let file = self.file(call);
        std::fs::create_dir_all(&self.folder).at(&file)?;
        std::fs::write(&file, bytes).at(&file)
    }

    pub(super) fn take(&self, call: &str) -> Result<Option<Vec<u8>>> {
        let file = self.file(call);
        let bytes = disk::read(&file)?;
        if bytes.is_some() {
            disk::remove(&file)?;
        }
        Ok(bytes)
    }

    /// Forgets the calls that never finished. Best effort: they only waste space.
    pub(super) fn sweep(&self) {
        for name in disk::names_in(&self.folder).unwrap_or_default() {
            let file = self.folder.join(name);
            let modified = file.metadata().and_then(|meta| meta.modified());
            if modified.is_ok_and(|time| time.elapsed().unwrap_or_default() > KEPT_FOR) {
                let _ = disk::remove(&file);
            }
        }
    }
}
