//! A journal on disk. Each record is one checksummed append. A reader skips what a crash tore, and
//! finds the next record.

use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use super::record::Record;
use crate::disk::{self, Lock};
use crate::error::{AtPath as _, Result};
use crate::object::{Id, from_cbor, to_cbor};

/// Not valid UTF-8, so no recorded text can imitate it.
const MAGIC: &[u8; 4] = b"\xffNJ1";
const HEADER: usize = 16;

impl Record {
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
fn decode(mut bytes: &[u8]) -> (Vec<Record>, usize) {
    let mut records = Vec::new();
    let mut damaged = 0;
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
                if let Ok(record) = from_cbor(body) {
                    records.push(record);
                }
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
pub(crate) struct JournalFile {
    folder: PathBuf,
}

impl JournalFile {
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
        let path = self.file();
        let lock = self.lock()?;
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

    /// Like [`Self::read`], without taking a record that is still being appended for a damaged one.
    pub(crate) fn read_settled(&self) -> Result<(Vec<Record>, usize)> {
        let (records, damaged) = self.read()?;
        if damaged == 0 {
            return Ok((records, 0));
        }
        let _no_writer = Lock::shared(&self.folder.join("journal.lock"));
        self.read()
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

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::fuzz_rounds;
    use crate::journal::RecordKind;
    use crate::store::Draft;

    #[test]
    fn damage_to_a_journal_costs_at_most_the_record_that_it_hits() {
        let folder = tempfile::tempdir().unwrap();
        let records: Vec<_> = (0..6u8)
            .map(|n| {
                Record::new(
                    "main".into(),
                    RecordKind::Event(Id::of(&[n])),
                    &Draft::default(),
                )
            })
            .collect();
        JournalFile::in_folder(folder.path())
            .append(&records)
            .unwrap();
        let whole = std::fs::read(folder.path().join("journal")).unwrap();
        for seed in 0..fuzz_rounds(2000) {
            let mut rng = Rng::with_seed(seed);
            let mut bytes = whole.clone();
            let at = rng.usize(..bytes.len());
            match seed % 3 {
                0 => bytes[at] ^= rng.u8(1..),
                1 => bytes.insert(at, rng.u8(..)),
                _ => bytes = [&whole[..at], &whole[at + 1..]].concat(),
            }
            let (read, damaged) = decode(&bytes);
            assert!(read.len() >= 5 && damaged >= 1, "seed {seed}");
        }
    }
}
