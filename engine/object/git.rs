//! Git's own values, as snapshots hold them. Each is checked when decoded, since it may reach git.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

/// A git object id: SHA-1 or SHA-256.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid {
    len: u8,
    bytes: [u8; 32],
}

impl Oid {
    pub(crate) fn from_bytes(raw: &[u8]) -> Option<Self> {
        matches!(raw.len(), 20 | 32).then(|| {
            let mut bytes = [0; 32];
            bytes[..raw.len()].copy_from_slice(raw);
            Self {
                len: raw.len() as u8,
                bytes,
            }
        })
    }

    pub(crate) fn parse(text: impl AsRef<[u8]>) -> Option<Self> {
        Self::from_bytes(&hex::decode(text.as_ref().trim_ascii()).ok()?)
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }

    /// The first ten hex digits.
    pub fn short(&self) -> String {
        hex::encode(&self.bytes[..5])
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl Serialize for Oid {
    fn serialize<S: Serializer>(&self, s: S) -> Result<S::Ok, S::Error> {
        if s.is_human_readable() {
            s.collect_str(self)
        } else {
            s.serialize_bytes(self.as_bytes())
        }
    }
}

impl<'de> Deserialize<'de> for Oid {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        Self::from_bytes(&ByteBuf::deserialize(d)?)
            .ok_or_else(|| serde::de::Error::custom("not a git id"))
    }
}

/// What a tree entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// A file that is not executable.
    File,
    /// An executable file.
    Executable,
    /// A symbolic link.
    Symlink,
    /// A commit of another repository.
    Submodule,
    /// A folder.
    Tree,
}

impl Mode {
    pub(crate) fn parse(octal: &[u8]) -> Option<Self> {
        match octal {
            b"100755" => Some(Self::Executable),
            b"120000" => Some(Self::Symlink),
            b"160000" => Some(Self::Submodule),
            b"40000" | b"040000" => Some(Self::Tree),
            _ => octal.starts_with(b"100").then_some(Self::File),
        }
    }

    pub(crate) fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
            Self::Tree => "40000",
        }
    }

    pub(crate) fn is_regular(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

/// A `/`-separated path from the root of a checkout. It need not be UTF-8.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Arc<[u8]>);

impl RepoPath {
    /// Takes the bytes as they are. Whatever writes to a path checks it first.
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().into())
    }

    pub(crate) fn from_relative(path: &Path) -> Self {
        let parts: Vec<_> = path.iter().map(|part| part.as_encoded_bytes()).collect();
        Self::new(parts.join(&b'/'))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Where it lies in the checkout at `root`.
    pub fn under(&self, root: &Path) -> PathBuf {
        root.join(self.0.to_path_lossy())
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split(|byte| *byte == b'/')
    }

    pub(crate) fn file_name(&self) -> &[u8] {
        self.parts().last().unwrap_or_default()
    }

    /// The folders that hold it, outermost first.
    pub(crate) fn folders(&self) -> impl DoubleEndedIterator<Item = Self> {
        memchr::memchr_iter(b'/', &self.0).map(|end| Self::new(&self.0[..end]))
    }

    /// Whether it is `other` or lies below it.
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        self.0
            .strip_prefix(other.as_bytes())
            .is_some_and(|rest| rest.is_empty() || rest[0] == b'/')
    }

    /// Whether writing it stays inside the folder it is joined to, and out of `.git` and `.nests`.
    pub(crate) fn is_safe(&self) -> bool {
        // Some file systems take backslashes as separators, and ignore case, trailing dots,
        // stream names and zero-width characters.
        let reserved = |part: &[u8]| {
            if part.is_ascii() && !part.starts_with(b".") && !part.contains(&b'~') {
                return false;
            }
            let ignorable = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{206f}' | '\u{feff}');
            let name: String = part
                .chars()
                .filter(|c| !ignorable(c))
                .take_while(|c| *c != ':')
                .collect();
            let name = name.trim_end_matches(['.', ' ']).to_lowercase();
            part == b".." || matches!(name.as_str(), ".git" | "git~1" | ".nests" | "nests~1")
        };
        !self.0.contains(&0)
            && (cfg!(unix) || !self.0.contains(&b':'))
            && self.parts().all(|part| !part.is_empty() && part != b".")
            && !self.0.split(|byte| b"/\\".contains(byte)).any(reserved)
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_str_lossy())
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.0.as_bstr(), f)
    }
}

impl Serialize for RepoPath {
    fn serialize<S: Serializer>(&self, s: S) -> Result<S::Ok, S::Error> {
        if s.is_human_readable() {
            s.collect_str(self)
        } else {
            s.serialize_bytes(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for RepoPath {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        Ok(Self::new(ByteBuf::deserialize(d)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_that_escape_or_enter_reserved_folders_are_unsafe() {
        let unsafe_paths = [
            "",
            "/etc/x",
            "../x",
            "a/../../x",
            "a//b",
            "./a",
            ".git/config",
            "a/.GiT/hooks/x",
            ".NESTS/config.json",
            ".git./x",
            "GIT~1/x",
            ".g\u{200c}it/x",
            "a\\..\\x",
            ".git::$INDEX_ALLOCATION/x",
            "a\0b",
        ];
        for path in unsafe_paths {
            assert!(!RepoPath::new(path).is_safe(), "{path:?}");
        }
        for path in [
            "a",
            ".gitignore",
            "a/.github/x",
            "..a",
            "a b\nc",
            "日本.txt",
        ] {
            assert!(RepoPath::new(path).is_safe(), "{path:?}");
        }
    }
}
