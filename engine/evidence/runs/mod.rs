//! From an observed command to one run for each check in it.
//!
//! The line is followed as a shell would follow it, with the project's tasks opened up (`planner`,
//! `simple`), which gives a `plan`. The output is shared out among the plan's steps (`printed`).
//! That and the line's exit status settle each step's own status (`status`). A step then has a
//! result (`by_runner`, `by_task`), a tree (`tree`) and a scope (`reach`): the three things that a
//! verdict needs.

mod arguments;
mod by_runner;
mod by_task;
mod commands;
mod deeds;
mod examiner;
mod filters;
mod plan;
mod planner;
mod printed;
mod reach;
mod run;
mod scope;
mod simple;
mod status;
mod syntax;
mod tasks;
mod tree;
mod wanted;

pub(crate) use deeds::deeds;
pub(crate) use examiner::{Examined, Observation, examine};
pub(crate) use plan::Plan;
pub use run::Outcome;
pub(crate) use run::Run;
pub(super) use run::{RanOn, Warnings, Weakened, is_test_named};
pub(crate) use scope::Scope;
pub(super) use scope::{left_out_by_all, topics, topics_and_compounds};
pub(super) use syntax::ROOT;
pub(super) use wanted::{Wanted, is_command, wanted};
