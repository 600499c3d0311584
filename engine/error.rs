//! The one error type: what went wrong, and what to do next.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    Ambiguous,
    Conflict,
    Damaged,
    Git,
    Invalid,
    Io,
    Key,
    NoNest,
    NotFound,
    NotARepository,
    /// A read-only file system, or a file that may not be written.
    ReadOnly,
    Refused,
    Secret,
    TooLarge,
    /// A remote could not be reached or refused the credentials, so nothing is known about it.
    Unknown,
    Unsupported,
    Usage,
}

impl ErrorKind {
    /// The stable `code` of a JSON error.
    pub fn code(self) -> &'static str {
        match self {
            Self::Ambiguous => "ambiguous",
            Self::Conflict => "conflict",
            Self::Damaged => "damaged",
            Self::Git => "git",
            Self::Invalid => "invalid",
            Self::Io | Self::ReadOnly => "io",
            Self::Key => "key",
            Self::NoNest => "no_nest",
            Self::NotFound => "not_found",
            Self::NotARepository => "not_a_repository",
            Self::Refused => "refused",
            Self::Secret => "secret",
            Self::TooLarge => "too_large",
            Self::Unknown => "unknown",
            Self::Unsupported => "unsupported",
            Self::Usage => "usage",
        }
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        Error {
            kind: self,
            message: message.into(),
            hint: None,
        }
    }

    fn usual_hint(self) -> &'static str {
        match self {
            Self::Damaged => "Run: nests fsck --repair",
            Self::Git => "Check that `git status` works here, with git 2.39 or later.",
            Self::Io | Self::ReadOnly => {
                "Check the path, its permissions and the free space, then try again."
            }
            Self::NoNest => "Run: nests init (or nests status, to look for one that exists)",
            Self::NotARepository => "Change to a git checkout, or name one with -C DIR.",
            Self::Unknown => "Local work is safe. Try again when the remote can be reached.",
            Self::Unsupported => "Upgrade nests on this machine.",
            _ => "See: nests help",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn hint(&self) -> &str {
        self.hint.as_deref().unwrap_or(self.kind.usual_hint())
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// Puts `subject` before the message.
    pub fn about(self, subject: impl Display) -> Self {
        Self {
            message: format!("{subject}: {}", self.message),
            ..self
        }
    }

    pub fn into_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Names the file in an I/O error.
pub trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| {
            let kind = match cause.kind() {
                io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => {
                    ErrorKind::ReadOnly
                }
                _ => ErrorKind::Io,
            };
            kind.error(format!("{}: {cause}", path.as_ref().display()))
        })
    }
}

pub(crate) fn damaged(what: impl Display) -> Error {
    ErrorKind::Damaged.error(what.to_string())
}
