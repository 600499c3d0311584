//! The engine of Nests: a content-addressed store, exact capture and restore of a git checkout,
//! verdicts on claims, and memory. It blocks, prints nothing and uses no network.
//!
//! Start at [`Nest`], whose methods are the operations behind every command, hook and MCP tool.

mod cache;
mod clock;
pub mod context;
pub mod disk;
mod error;
pub mod evidence;
pub mod memory;
pub mod nest;
pub mod object;
#[cfg(test)]
mod released;
pub mod repo;
pub mod secrets;
pub mod store;
pub mod sync;
pub mod text;
pub mod work;

pub use clock::Time;
pub use error::{AtPath, Error, ErrorKind, Result};
pub use nest::Nest;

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
