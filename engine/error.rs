//! The one error type: what went wrong, why, and what to do next.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;
use std::sync::Arc;

/// The result of anything in Nests that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A name or a prefix of an id fits several things.
    Ambiguous,
    /// Going on would overwrite someone's changes.
    Conflict,
    /// Stored data fails its checks.
    Damaged,
    /// The git program failed.
    Git,
    /// The input cannot be understood.
    Invalid,
    /// A file could not be read or written.
    Io,
    /// An encryption key is missing or wrong.
    Key,
    /// The repository has no Nest.
    NoNest,
    /// What was named does not exist.
    NotFound,
    /// The folder is not inside a git checkout.
    NotARepository,
    /// A read-only file system, or a file that may not be written.
    ReadOnly,
    /// The request is understood, and it would not be safe.
    Refused,
    /// The input holds a secret.
    Secret,
    /// The input is over a limit.
    TooLarge,
    /// A remote could not be reached or refused the credentials, so nothing is known about it.
    Unknown,
    /// The data comes from a later version of Nests.
    Unsupported,
    /// The arguments do not go together.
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

    /// An error of this kind.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error {
            kind: self,
            message: message.into(),
            advice: None,
            cause: None,
        }
    }

    fn usual_hint(self) -> Option<&'static str> {
        match self {
            Self::Git => Some("Check that `git status` works here, with git 2.39 or later."),
            Self::Io | Self::ReadOnly => {
                Some("Check the path, its permissions and the free space, then try again.")
            }
            Self::Unknown => Some("Local work is safe. Try again when the remote can be reached."),
            Self::Unsupported => Some("Upgrade nests on this machine."),
            _ => None,
        }
    }
}

/// A next step that takes another operation. The front end words it, since only it knows what its
/// commands and flags are called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Shorten the text, and attach the rest as an artifact.
    AttachRest,
    /// Take the secret out of an artifact, or allow it.
    AllowSecret,
    /// Give the artifact a name.
    NameArtifact,
    /// Write the artifact to a path that is free.
    ChooseTarget,
    /// Look the name up among the artifacts.
    ListArtifacts,
    /// Take or pull a first snapshot.
    TakeSnapshot,
    /// Look the snapshot up in the log, or pull it.
    ListSnapshots,
    /// Look the event up in the list of events.
    ListEvents,
    /// Name a snapshot from the log, since none is the default.
    NameSnapshot,
    /// Set up the hooks that take checkpoints.
    InstallHooks,
    /// Name a checkpoint from the list.
    NameCheckpoint,
    /// Look up which branches have a handoff.
    ListLines,
    /// Show the snapshot, which lists its files.
    ShowSnapshot,
    /// Pull the content that only a remote has.
    PullContent,
    /// Fetch this commit with git, or have the sender carry it.
    FetchCommit(String),
    /// Restore into a new worktree.
    RestoreBeside,
    /// Restore something first, since undo reverses a restore.
    RestoreFirst,
    /// Mend the cause, then undo the restore that stopped halfway.
    UndoHalfway,
    /// Go back to this commit, then undo.
    UndoFrom(String),
    /// Undo by force, which copies later edits aside.
    ForceUndo,
    /// Bring the key from a machine that has it.
    ImportKey,
    /// Unlock a private key.
    GivePassphrase,
    /// See the members of an encrypted Nest.
    ListMembers,
    /// Have a member start a new key.
    SettleKeyring,
    /// Move the history to a new Nest with a new key.
    StartEncryptedAnew,
    /// Have the sender make the bundle again.
    ShareAgain,
    /// Try again, and repair the store if that does not help.
    RetryThenRepair,
    /// Give the memory topic a name that a file can have.
    NameTopic,
    /// Look the id up among the entries and changes of memory.
    ListMemory,
    /// Look the id up among the journal notes.
    ListNotes,
    /// Promote the note with this id to an entry, which can be changed.
    PromoteNote(String),
    /// Save the entry under a topic instead, or move one of these oldest entries out of the way.
    MakeRoom(Vec<String>),
}

#[derive(Clone, Debug)]
enum Advice {
    Hint(String),
    Remedy(Remedy),
}

/// A failure, with its cause and the next step where they are known.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    advice: Option<Advice>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The next step in words, unless it depends on the front end.
    pub fn hint(&self) -> Option<&str> {
        match &self.advice {
            Some(Advice::Hint(hint)) => Some(hint),
            Some(Advice::Remedy(_)) => None,
            None => self.kind.usual_hint(),
        }
    }

    /// The operation that would help, if the error came with one instead of a hint.
    pub fn remedy(&self) -> Option<&Remedy> {
        match &self.advice {
            Some(Advice::Remedy(remedy)) => Some(remedy),
            _ => None,
        }
    }

    /// Sets the next step, in place of any earlier hint or remedy.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.advice = Some(Advice::Hint(hint.into()));
        self
    }

    /// Sets the next step, in place of any earlier hint or remedy.
    pub fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.advice = Some(Advice::Remedy(remedy));
        self
    }

    /// Keeps `cause` as the error's source. The message stays as it is, and should read whole alone.
    pub fn caused_by(mut self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        self.cause = Some(cause.into().into());
        self
    }

    /// Puts `subject` before the message.
    pub fn about(mut self, subject: impl Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    /// The same failure, as another kind.
    pub fn into_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_deref()?)
    }
}

/// Names the file in an I/O error.
pub trait AtPath<T> {
    /// Turns the error into one that begins with `path`.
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
                .caused_by(cause)
        })
    }
}

pub(crate) fn damaged(what: impl Display) -> Error {
    ErrorKind::Damaged.error(what.to_string())
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn an_io_error_names_its_path_and_keeps_its_cause() {
        let denied: io::Result<()> = Err(io::ErrorKind::PermissionDenied.into());
        let error = denied.at("src/a.rs").unwrap_err().about("the artifact");
        assert_eq!(error.kind(), ErrorKind::ReadOnly);
        assert_eq!(
            error.to_string(),
            "the artifact: src/a.rs: permission denied"
        );
        let cause = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(cause.kind(), io::ErrorKind::PermissionDenied);
    }
}
