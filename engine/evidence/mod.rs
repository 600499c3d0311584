//! What was observed, what was claimed, and the verdict on one by the other.
//!
//! ```text
//! repository ──▶ project   which tests exist, and what each task runs
//! command ─────▶ runs      for each check: kind, scope, outcome and tree, by the table in `runners`
//! runs ────────▶ ledger    for each check and tree, the run that stands
//! message ─────▶ claims    kind, scope, pass or fail, count
//! claim + ledger ▶ verdict
//! ```
//!
//! Only `project` reads the disk. The rest are functions of values.

mod claims;
mod ledger;
mod project;
mod runners;
mod runs;
#[cfg(test)]
mod tests;
mod verdict;

pub use ledger::BoardRow;
pub(crate) use ledger::{Ledger, Observed, Reading, worst_of};
pub(crate) use project::Project;
pub(crate) use runners::Counts;
pub use runs::Outcome;
pub(crate) use runs::{Observation, Plan, Run, Scope, deeds, examine};
pub use verdict::{Evidence, Gap, Judged, Part, Verdict};
pub(crate) use verdict::{Judge, Said, is_checkable};
