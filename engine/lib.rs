//! The engine of Nests: a content-addressed store, exact capture and restore of a git checkout,
//! verdicts on claims, and memory. It blocks, prints nothing and talks to no remote of a Nest.
//!
//! Start at [`Nest`], which hands out one type for each subject.

#![warn(missing_docs)]

pub mod artifacts;
mod cache;
pub mod checkpoints;
mod clock;
pub mod config;
pub mod context;
pub mod disk;
mod error;
pub mod evidence;
pub mod git;
pub mod history;
mod journal;
pub mod keyring;
pub mod memory;
mod migration;
mod nest;
pub mod object;
pub mod observe;
pub mod recall;
pub mod secrets;
pub mod store;
pub mod sync;
pub mod task;
#[cfg(all(test, unix))]
mod testing;
pub mod text;
pub mod upkeep;
pub mod work;
mod workspace;

pub use clock::Time;
pub use error::{AtPath, Error, ErrorKind, Remedy, Result};
pub use journal::State;
pub use nest::Nest;
pub use workspace::{Caller, Fetcher, Warnings, Workspace};

/// A thread's result. Its panic becomes the caller's.
fn joined<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// How many seeds a fuzz test tries: `quick`, times `NESTS_FUZZ` if that is set.
#[cfg(test)]
fn fuzz_rounds(quick: u64) -> u64 {
    quick
        * std::env::var("NESTS_FUZZ")
            .ok()
            .and_then(|factor| factor.parse().ok())
            .unwrap_or(1)
}
