//! The shared store and the journal, read together.

use super::adopt::adopt_spools;
use super::file::JournalFile;
use super::record::{Record, in_force};
use super::spool::{spools, writable_folder};
use super::stores::LocalStore;
use crate::disk::Lock;
use crate::error::{ErrorKind, Remedy, Result};
use crate::object::ChunkId;
use crate::store::{Objects, Store};
use crate::text::count;
use crate::workspace::Workspace;

/// The shared store and this worktree's journal at one moment. Keeps gc out for as long as it lives.
pub struct State {
    /// The store's objects, and those that only the journal has so far.
    pub objects: Objects,
    /// Those that no snapshot holds yet, and the marks in force.
    pub(crate) records: Vec<Record>,
    pub(super) journal_is_torn: bool,
    _store_lock: Lock,
    _writer_lock: Option<Lock>,
}

impl State {
    /// Reads both, after adopting what a sandbox left.
    pub fn load(workspace: &Workspace) -> Result<Self> {
        adopt_spools(workspace);
        Self::read(workspace, None)
    }

    /// One writer at a time in a worktree, so that two snapshots do not take the same records.
    pub(crate) fn load_for_writing(workspace: &Workspace) -> Result<Self> {
        adopt_spools(workspace);
        let lock = Lock::exclusive(&writable_folder(workspace)?.join("write.lock"))?;
        Self::read(workspace, Some(lock))
    }

    fn read(workspace: &Workspace, writer_lock: Option<Lock>) -> Result<Self> {
        let store_lock = Lock::shared(&workspace.store_lock())?;
        // The journal first: whatever has left it by now is in the store.
        let mut records = Vec::new();
        let mut journal_is_torn = false;
        let own = workspace.checkout.worktree_state_dir();
        for folder in [own].into_iter().chain(spools(workspace)) {
            let (read, damaged) = JournalFile::in_folder(&folder).read_settled()?;
            if damaged > 0 {
                journal_is_torn = true;
                let damaged = count(damaged, "damaged record");
                workspace.warn(format!("skipped {damaged} in the journal, left by a crash"));
            }
            records.extend(read);
        }
        let store = match writer_lock {
            Some(_) => LocalStore::Shared.open_for_writing(workspace)?,
            None => LocalStore::Shared.open(workspace)?,
        };
        let records = in_force(records, &store);
        let mut objects = Objects::from(store);
        for record in &records {
            record.add_to(&mut objects.draft);
        }
        Ok(Self {
            objects,
            records,
            journal_is_torn,
            _store_lock: store_lock,
            _writer_lock: writer_lock,
        })
    }

    /// The shared store alone.
    pub fn store(&self) -> &Store {
        self.objects.store()
    }

    /// Lets the objects of kept checkpoints be read too.
    pub(crate) fn see_private(&mut self, workspace: &Workspace) -> Result<()> {
        if self.objects.private.is_none() {
            self.objects.private = Some(LocalStore::Private.open(workspace)?);
        }
        Ok(())
    }

    /// Reads the store again, after a write.
    pub(crate) fn refresh(&mut self) -> Result<()> {
        self.objects.store = self.objects.store.reopen()?;
        Ok(())
    }

    /// Those of `chunks` that only a remote has.
    pub fn promised(&self, chunks: impl IntoIterator<Item = ChunkId>) -> Vec<ChunkId> {
        chunks
            .into_iter()
            .filter(|chunk| self.objects.is_promised(*chunk))
            .collect()
    }

    /// Fetches those of `chunks` that only a remote has.
    pub fn fetch(
        &mut self,
        workspace: &Workspace,
        chunks: impl IntoIterator<Item = ChunkId>,
    ) -> Result<()> {
        let wanted = self.promised(chunks);
        if wanted.is_empty() {
            return Ok(());
        }
        let Some(fetch) = &workspace.fetcher else {
            let error = ErrorKind::NotFound.error("some content is only on a remote");
            return Err(error.with_remedy(Remedy::PullContent));
        };
        fetch(workspace, &wanted)?;
        self.refresh()
    }
}
