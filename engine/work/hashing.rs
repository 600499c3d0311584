//! Computing git's object ids without writing any object.

use std::fs::File;
use std::io::{self, Read as _};
use std::path::Path;

use sha2::Digest as _;

use crate::object::{GitKind, Oid};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Algorithm {
    Sha1,
    Sha256,
}

pub(super) enum Hasher {
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
}

impl Hasher {
    pub(super) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    pub(super) fn finish(self) -> Oid {
        let oid = match self {
            Self::Sha1(hasher) => Oid::from_bytes(&hasher.finalize()),
            Self::Sha256(hasher) => Oid::from_bytes(&hasher.finalize()),
        };
        oid.expect("both digests have the length of an id")
    }
}

impl Algorithm {
    pub(crate) fn of(oid: Oid) -> Self {
        if oid.as_bytes().len() == 32 {
            Self::Sha256
        } else {
            Self::Sha1
        }
    }

    pub(super) fn hasher(self) -> Hasher {
        match self {
            Self::Sha1 => Hasher::Sha1(sha1::Sha1::new()),
            Self::Sha256 => Hasher::Sha256(sha2::Sha256::new()),
        }
    }

    fn start(self, kind: GitKind, size: u64) -> Hasher {
        let mut hasher = self.hasher();
        hasher.update(format!("{} {size}\0", kind.name()).as_bytes());
        hasher
    }

    pub(super) fn hash(self, kind: GitKind, bytes: &[u8]) -> Oid {
        let mut hasher = self.start(kind, bytes.len() as u64);
        hasher.update(bytes);
        hasher.finish()
    }

    pub(super) fn hash_file(self, path: &Path, size: u64) -> io::Result<Hashed> {
        let mut hasher = self.start(GitKind::Blob, size);
        let mut has_cr = false;
        let mut file = File::open(path)?.take(size);
        let mut buffer = vec![0; size.min(256 << 10) as usize];
        while let read @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..read]);
            has_cr |= memchr::memchr(b'\r', &buffer[..read]).is_some();
        }
        Ok(Hashed {
            oid: hasher.finish(),
            has_cr,
        })
    }
}

/// The id of a file's bytes as they are.
#[derive(Clone, Copy)]
pub(super) struct Hashed {
    pub oid: Oid,
    /// Without a carriage return, no line-end setting can change the id.
    pub has_cr: bool,
}
