//! Answers kept in a file until what they came from changes. One that is lost only costs time.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::object::{Id, RepoPath, from_cbor};

/// Changes whenever the file does, provided that it had been left alone for a moment when stamped.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stamp(u64, u64, Duration, Duration);

impl Stamp {
    pub(crate) fn of(meta: &Metadata) -> Option<Self> {
        let modified = meta
            .modified()
            .ok()?
            .duration_since(SystemTime::UNIX_EPOCH)
            .ok()?;
        #[cfg(unix)]
        let (inode, changed) = {
            use std::os::unix::fs::MetadataExt as _;
            (
                meta.ino(),
                Duration::new(meta.ctime().try_into().ok()?, meta.ctime_nsec() as u32),
            )
        };
        #[cfg(not(unix))]
        let (inode, changed) = (0, modified);
        Some(Self(meta.len(), inode, modified, changed))
    }

    /// An edit within the clock's resolution would leave the stamp as it is.
    pub(crate) fn settled(meta: &Metadata) -> Option<Self> {
        let now = SystemTime::now()
            .duration_since(SystemTime::UNIX_EPOCH)
            .ok()?;
        Self::of(meta).filter(|Self(_, _, modified, changed)| {
            *modified.max(changed) + Duration::from_secs(2) < now
        })
    }

    /// Stands for this version of the file at `path`.
    pub(crate) fn key(self, path: &RepoPath) -> Id {
        let Self(size, inode, modified, changed) = self;
        let numbers = [
            size,
            inode,
            modified.as_nanos() as u64,
            changed.as_nanos() as u64,
        ];
        Id::of(
            &[
                numbers.map(u64::to_le_bytes).as_flattened(),
                path.as_bytes(),
            ]
            .concat(),
        )
    }

    pub(crate) fn size(self) -> u64 {
        self.0
    }
}

pub(crate) fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let bytes = disk::read(file).ok()??;
    let (checksum, body) = bytes.split_first_chunk::<32>()?;
    (blake3::hash(body) == *checksum).then(|| from_cbor(body).ok())?
}

pub(crate) fn write(file: &Path, value: &impl Serialize) {
    // Nothing is addressed by these bytes, so they need not be canonical.
    let mut body = Vec::new();
    if ciborium::into_writer(value, &mut body).is_err() {
        return;
    }
    let _ = std::fs::write(
        file,
        [blake3::hash(&body).as_bytes().as_slice(), &body].concat(),
    );
}
