//! The work itself: looking at a checkout, capturing it, comparing it and putting it back.

mod capture;
mod convert;
mod diff;
mod hashing;
mod import;
mod landed;
mod paths;
mod restore;
mod scan;
mod set_up;
#[cfg(all(test, unix))]
mod tests;
mod trees;

pub(crate) use capture::{
    Branch, BranchChanges, Capture, Rules, StoredCommits, Unpushed, carry_recent_commits,
    note_allowed,
};
pub use diff::with_renames;
pub use diff::{DiffLine, FileDiff, Hunk, chunks_for_diff, diff_of, whole_change};
pub(crate) use diff::{diff_of_branch, diff_stored, differences, write_hunks};
pub(crate) use import::{Quarantine, import_commits};
pub(crate) use landed::Landed;
pub use paths::Paths;
pub(crate) use paths::Touched;
#[cfg(test)]
pub(crate) use restore::Undo;
pub(crate) use restore::{Attempt, Kept, Planned, forget_old_restores, write_content};
pub use restore::{OwnConfig, RestoreOptions, Restored, Restorer, Source, Undone};
pub(crate) use scan::{Change, Look, Scan, key_of_changes};
pub(crate) use set_up::set_up_among;
