//! The operations of Nests. Each is a call that returns a value, so a command, a hook, an MCP tool or
//! your own program only has to parse, call and print.
//!
//! What needs no more than the local Nest is a method of [`engine::Nest`], and syncing is a method of
//! [`remote::Client`]. This crate adds what needs both, and the harnesses.
//!
//! A whole handoff between two clones, from `examples/handoff.rs`:
//!
//! ```no_run
#![doc = include_str!("../examples/handoff.rs")]
//! ```

#![warn(missing_docs)]

mod advice;
pub mod auto_push;
mod caller;
pub mod context;
pub mod continuation;
pub mod doctor;
pub mod handoff;
pub mod harness;
pub mod hook;
pub mod import;
pub mod init;
pub mod keys;
pub mod memory;
pub mod remotes;
pub mod restore;
pub mod run;
pub mod session;
pub mod status;
pub mod verify;

pub use advice::advice;
pub use caller::{caller_from_environment, path_named_by_model};
pub use nests_engine as engine;
pub use nests_remote as remote;
