//! The work itself: looking at a checkout, capturing it, comparing it and putting it back.

mod apply;
mod capture;
mod commits;
mod convert;
mod diff;
mod hashing;
mod held;
mod hunks;
mod patch;
mod plan;
mod scan;
mod status;
mod trees;
mod undo;

pub(crate) use apply::{Steps, apply, empty_staging, write_content};
pub(crate) use capture::{Capture, StoredCommits, capture};
pub(crate) use commits::{Unpushed, import_commits};
pub(crate) use convert::scratch;
pub(crate) use diff::between as diff_between;
pub use diff::{FileDiff, chunks_for_diff, diff_of};
pub use held::OwnConfig;
pub use hunks::{DiffLine, Hunk};
pub(crate) use patch::write_hunks;
pub(crate) use plan::{Plan, Planner};
pub(crate) use scan::Scan;
pub(crate) use trees::Trees;
pub(crate) use undo::Undo;
