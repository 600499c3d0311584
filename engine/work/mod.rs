//! The work itself: looking at a checkout, capturing it, comparing it and putting it back.

mod capture;
mod convert;
mod diff;
mod hashing;
mod import;
mod restore;
mod scan;
#[cfg(all(test, unix))]
mod tests;
mod trees;

pub(crate) use capture::{Rules, StoredCommits, Unpushed, capture, note_allowed};
pub use diff::{DiffLine, FileDiff, Hunk, chunks_for_diff, diff_of};
pub(crate) use diff::{diff_stored, differences, write_hunks};
#[cfg(test)]
pub(crate) use restore::Undo;
pub(crate) use restore::write_content;
pub use restore::{OwnConfig, RestoreOptions, Restored, Restorer, Undone};
pub(crate) use scan::Scan;
pub(crate) use trees::Trees;
