//! The journal: what a worktree observed and claimed since its last snapshot, and the marks that say
//! which snapshot each line stands on. Appending opens neither the store nor git.

mod adopt;
mod file;
mod record;
mod spool;
mod standing;
mod state;
mod stores;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use adopt::adopt_spools;
pub(crate) use file::JournalFile;
pub(crate) use record::{Mark, Record, RecordKind, in_force};
pub(crate) use spool::{has_spooled_store, writable_folder};
pub(crate) use standing::Standing;
pub use state::State;
pub(crate) use stores::LocalStore;

use crate::disk;
use crate::error::Result;
use crate::migration::upgrade_clone;
use crate::store::Draft;
use crate::workspace::Workspace;

/// The journal of one worktree.
pub(crate) struct Journal<'a> {
    workspace: &'a Workspace,
}

impl<'a> Journal<'a> {
    pub(crate) fn of(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// Appends a record to the current line. `draft` holds the objects that no store has yet.
    pub(crate) fn record(&self, kind: RecordKind, draft: &Draft) -> Result<()> {
        let record = Record::new(self.workspace.checkout.line()?, kind, draft);
        adopt_spools(self.workspace);
        self.append(&[record])
    }

    /// Like [`Self::record`], with one write for all.
    pub(crate) fn record_all(&self, entries: Vec<(RecordKind, Draft)>) -> Result<()> {
        let line = self.workspace.checkout.line()?;
        let mut records = Vec::new();
        for (kind, draft) in entries {
            records.push(Record::new(line.clone(), kind, &draft));
        }
        adopt_spools(self.workspace);
        self.append(&records)
    }

    /// Appends a mark to any line. It adopts no spool, since its callers hold the writer's lock.
    pub(crate) fn mark(&self, line: String, mark: Mark) -> Result<()> {
        self.append(&[Record::new(line, RecordKind::Mark(mark), &Draft::default())])
    }

    fn append(&self, records: &[Record]) -> Result<()> {
        upgrade_clone(self.workspace)?;
        JournalFile::in_folder(&writable_folder(self.workspace)?).append(records)
    }

    /// Drops the records that snapshots have taken, once there are enough to be worth a rewrite.
    pub(crate) fn trim(&self, state: &State) -> Result<()> {
        if self.workspace.is_sandboxed() {
            return Ok(());
        }
        disk::sweep(
            &LocalStore::Shared.folder(self.workspace),
            Duration::from_secs(3600),
        );
        let file = JournalFile::in_folder(&self.workspace.checkout.worktree_state_dir());
        if file.is_short() && !state.journal_is_torn {
            return Ok(());
        }
        file.rewrite(|records| Ok(in_force(records, state.store())))
    }

    /// The journals of every worktree of this clone, and of its sessions.
    pub(crate) fn of_all_worktrees(workspace: &Workspace) -> Result<Vec<JournalFile>> {
        let mut all = journals_in(&workspace.checkout.state_dir().join("worktrees"))?;
        all.extend(Self::of_sessions(workspace)?);
        Ok(all)
    }

    /// One for each conversation that this clone has heard.
    pub(crate) fn of_sessions(workspace: &Workspace) -> Result<Vec<JournalFile>> {
        journals_in(&Self::sessions_folder(workspace))
    }

    pub(crate) fn sessions_folder(workspace: &Workspace) -> PathBuf {
        workspace.checkout.state_dir().join("sessions")
    }
}

fn journals_in(folder: &Path) -> Result<Vec<JournalFile>> {
    let names = disk::names_in(folder)?;
    Ok(names
        .iter()
        .map(|name| JournalFile::in_folder(&folder.join(name)))
        .collect())
}
