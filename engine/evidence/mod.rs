//! What was observed, what was claimed, and the verdict on one by the other.
//!
//! A command line is parsed (`shell`) and its checks are recognised (`recognise`, by the table in
//! `runners`). `examine` turns each into a finding, from where it ran (`scope`), what it runs (`scripts`),
//! its exit status (`line`) and its output (`results`, `summaries`, `filters`). A claim is split into
//! assertions (`prose`, `statements`), and each is judged by the findings on the same tree (`verdict`,
//! `weigh`, `coverage`).

#[allow(dead_code)]
mod claims;
mod coverage;
mod examine;
mod filters;
mod findings;
mod line;
#[allow(dead_code)]
mod project;
mod prose;
mod recognise;
mod results;
mod runners;
mod scope;
mod scripts;
mod shell;
mod statements;
mod summaries;
#[cfg(test)]
mod tests;
mod verdict;
mod weigh;

pub(crate) use examine::{findings, shape_of};
pub(crate) use findings::{Finding, Outcome, Run};
pub(crate) use line::Observation;
pub(crate) use statements::is_checkable;
pub use verdict::{Evidence, Judged, Part};
pub(crate) use verdict::{Judge, Said};
pub use weigh::Verdict;
