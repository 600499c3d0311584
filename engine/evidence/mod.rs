//! What was observed, what was claimed, and the verdict on one by the other.
//!
//! A command line is parsed (`shell`), its checks are recognised (`runners`), and its exit status and
//! output (`summaries`, `filters`) become findings (`findings`). A claim is split into assertions
//! (`statements`), and each is judged by the findings on the same tree (`verdict`).

mod filters;
mod findings;
mod journal;
mod recognise;
mod results;
mod runners;
mod shell;
mod statements;
mod summaries;
#[cfg(test)]
mod tests;
mod verdict;
mod weigh;

pub(crate) use findings::{Finding, Observation, Outcome, findings, shape_of};
pub(crate) use journal::{Entry, Journal, Mark, Record};
pub(crate) use runners::CheckKind;
pub(crate) use statements::is_checkable;
pub use verdict::{Evidence, Judged, Part, Verdict};
pub(crate) use verdict::{Judge, Run, Said};
