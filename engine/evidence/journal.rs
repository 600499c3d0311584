//! The journal: what a worktree observed and claimed since its last snapshot.
//!
//! Each record is one checksummed append. A reader skips what a crash tore, and finds the next record.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::clock::Time;
use crate::disk::{self, Lock};
use crate::error::{AtPath as _, Result};
use crate::object::{Id, Oid, RepoPath, from_cbor, to_cbor};
use crate::store::Draft;

/// Not valid UTF-8, so no recorded text can imitate it.
const MAGIC: &[u8; 4] = b"\xffNJ1";
const HEADER: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The branch that was checked out.
    pub line: String,
    pub time: Time,
    pub entry: Entry,
    /// The objects behind the entry that no store has yet.
    objects: Vec<ByteBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Event(Id),
    Claim(Id),
    Artifact(Id),
    /// Text that the user typed. It stays on this machine unless they opt in.
    Prompt(Id),
    /// A link was pulled, so its snapshot comes first.
    Selected(Id),
    Mark(Mark),
}

/// Written before the snapshot that it speaks of, and in force once the store has that snapshot.
/// So a crash between the two neither loses nor repeats a record.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub snapshot: Option<Id>,
    /// The snapshot becomes the line's basis. With none, the line has no basis.
    pub basis: bool,
    /// The entries that the snapshot holds.
    pub consumed: Vec<Id>,
    /// Paths that a restore left out, with what each held at the time.
    #[serde(with = "crate::object::pairs")]
    pub unknown: BTreeMap<RepoPath, Option<Oid>>,
}

impl Record {
    pub(crate) fn new(line: String, time: Time, entry: Entry, draft: &Draft) -> Self {
        Self {
            line,
            time,
            entry,
            objects: draft
                .0
                .values()
                .map(|bytes| ByteBuf::from(bytes.to_vec()))
                .collect(),
        }
    }

    pub(crate) fn subject(&self) -> Option<Id> {
        match self.entry {
            Entry::Event(id)
            | Entry::Claim(id)
            | Entry::Artifact(id)
            | Entry::Prompt(id)
            | Entry::Selected(id) => Some(id),
            Entry::Mark(_) => None,
        }
    }

    pub(crate) fn add_to(&self, draft: &mut Draft) {
        for bytes in &self.objects {
            draft.insert(bytes.to_vec().into());
        }
    }

    pub(crate) fn drop_objects(&mut self, unwanted: impl Fn(Id) -> bool) {
        self.objects.retain(|bytes| !unwanted(Id::of(bytes)));
    }

    fn encode(&self) -> Vec<u8> {
        let body = to_cbor(self);
        [
            MAGIC.as_slice(),
            &(body.len() as u32).to_be_bytes(),
            &Id::of(&body).0[..8],
            &body,
        ]
        .concat()
    }
}

/// The records in `bytes`, and the number of damaged stretches between them.
pub(crate) fn decode(mut bytes: &[u8]) -> (Vec<Record>, usize) {
    let (mut records, mut damaged) = (Vec::new(), 0);
    // Bounds the work that a file full of false headers can cause.
    let mut budget = bytes.len().saturating_mul(8);
    while !bytes.is_empty() {
        let mut read = || {
            let (length, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
            let (checksum, rest) = rest.split_first_chunk::<8>()?;
            let body = rest.get(..u32::from_be_bytes(*length) as usize)?;
            budget = budget.checked_sub(body.len())?;
            (Id::of(body).0[..8] == *checksum).then_some(body)
        };
        let skip = match read() {
            Some(body) => {
                records.extend(from_cbor(body).ok());
                HEADER + body.len()
            }
            None => {
                damaged += 1;
                memchr::memmem::find(&bytes[1..], MAGIC).map_or(bytes.len(), |at| at + 1)
            }
        };
        bytes = &bytes[skip..];
    }
    (records, damaged)
}

#[derive(Clone)]
pub(crate) struct Journal {
    folder: PathBuf,
}

impl Journal {
    pub(crate) fn in_folder(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
        }
    }

    fn file(&self) -> PathBuf {
        self.folder.join("journal")
    }

    fn lock(&self) -> Result<Lock> {
        Lock::exclusive(&self.folder.join("journal.lock"))
    }

    pub(crate) fn append(&self, records: &[Record]) -> Result<()> {
        let (path, lock) = (self.file(), self.lock()?);
        let is_new = !path.exists();
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .at(&path)?;
        file.write_all(&records.iter().flat_map(Record::encode).collect::<Vec<_>>())
            .at(&path)?;
        // A rewrite syncs what it copies, so other writers need not wait for this sync.
        drop(lock);
        file.sync_data().at(&path)?;
        if is_new {
            disk::sync_folder(&self.folder)
        } else {
            Ok(())
        }
    }

    pub(crate) fn read(&self) -> Result<(Vec<Record>, usize)> {
        Ok(decode(&disk::read(&self.file())?.unwrap_or_default()))
    }

    /// Whether reading past its spent records costs less than the syncs of a rewrite.
    pub(crate) fn is_short(&self) -> bool {
        self.file()
            .metadata()
            .is_ok_and(|meta| meta.len() < 8 << 10)
    }

    /// Replaces the records, with none appended in between.
    pub(crate) fn rewrite(
        &self,
        change: impl FnOnce(Vec<Record>) -> Result<Vec<Record>>,
    ) -> Result<()> {
        let _lock = self.lock()?;
        let records = change(self.read()?.0)?;
        disk::write(
            &self.file(),
            &records.iter().flat_map(Record::encode).collect::<Vec<_>>(),
        )
    }
}
