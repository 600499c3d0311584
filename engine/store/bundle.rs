//! The `.nest` file: the files of one store, one after the other.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read as _, Seek as _, SeekFrom, Write as _};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytes::Bytes;

use super::backend::{Backend, MAX_FILE, Publish};
use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Remedy, Result};

const MAGIC: &[u8; 8] = b"NESTBNDL";
const MAX_ENTRIES: usize = 100_000;

/// A bundle is read and written once, so neither half does the other's job.
fn one_way<T>() -> Result<T> {
    Err(ErrorKind::Refused.error("a bundle cannot be changed"))
}

pub(crate) struct BundleWriter {
    temp: tempfile::NamedTempFile,
    path: PathBuf,
}

impl BundleWriter {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let temp = disk::temp_in(disk::parent(path), 0o666)?;
        temp.as_file().write_all(MAGIC).at(path)?;
        Ok(Self {
            temp,
            path: path.into(),
        })
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.temp.as_file().write_all(&[0]).at(&self.path)?;
        disk::persist(self.temp, &self.path)
    }
}

impl Backend for BundleWriter {
    fn list(&self, _: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        if names.is_empty() {
            Ok(Vec::new())
        } else {
            one_way()
        }
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        for (name, bytes) in batch.stages.iter().flatten() {
            let header = [
                &[name.len() as u8],
                name.as_bytes(),
                &(bytes.len() as u32).to_be_bytes(),
            ]
            .concat();
            [&header[..], bytes]
                .iter()
                .try_for_each(|part| self.temp.as_file().write_all(part))
                .at(&self.path)?;
        }
        Ok(())
    }
}

/// A `.nest` file, as a backend that can only be read.
pub struct BundleReader {
    file: Mutex<File>,
    path: PathBuf,
    /// Offset and length, by name.
    entries: BTreeMap<String, (u64, u32)>,
}

impl BundleReader {
    /// Reads where each file lies, and none of their content.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).at(path)?;
        let entries = Self::scan(&mut file).map_err(|cause| {
            let problem = match cause.kind() {
                io::ErrorKind::UnexpectedEof => "the bundle is truncated".into(),
                _ => cause.to_string(),
            };
            let error = ErrorKind::Damaged.error(problem).about(path.display());
            error.with_remedy(Remedy::ShareAgain).caused_by(cause)
        })?;
        Ok(Self {
            file: Mutex::new(file),
            path: path.into(),
            entries,
        })
    }

    fn scan(file: &mut File) -> io::Result<BTreeMap<String, (u64, u32)>> {
        fn next<const N: usize>(file: &mut File) -> io::Result<[u8; N]> {
            let mut bytes = [0; N];
            file.read_exact(&mut bytes).map(|()| bytes)
        }
        if next(file)? != *MAGIC {
            return Err(io::Error::other("this is not a Nests bundle"));
        }
        let mut entries = BTreeMap::new();
        for _ in 0..MAX_ENTRIES {
            let [name_len] = next(file)?;
            if name_len == 0 {
                return Ok(entries);
            }
            let mut name = vec![0; name_len.into()];
            file.read_exact(&mut name)?;
            let len = u32::from_be_bytes(next(file)?);
            if u64::from(len) > MAX_FILE {
                break;
            }
            entries.insert(
                String::from_utf8_lossy(&name).into_owned(),
                (file.stream_position()?, len),
            );
            file.seek_relative(len.into())?;
        }
        Err(io::Error::other("the bundle is damaged"))
    }
}

impl Backend for BundleReader {
    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        Ok(self
            .entries
            .keys()
            .filter(|name| name.starts_with(prefix))
            .cloned()
            .collect())
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        let mut file = self
            .file
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        let mut read = |&(offset, len): &(u64, u32)| {
            let mut bytes = vec![0; len as usize];
            file.seek(SeekFrom::Start(offset))
                .and_then(|_| file.read_exact(&mut bytes))
                .at(&self.path)?;
            Ok(bytes.into())
        };
        names
            .iter()
            .map(|name| self.entries.get(name).map(&mut read).transpose())
            .collect()
    }

    fn publish(&self, _: &Publish) -> Result<()> {
        one_way()
    }
}
