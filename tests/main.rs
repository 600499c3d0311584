//! End-to-end tests of the binary, as one target.
//!
//! A test that needs a program besides git is `#[ignore]`d with that reason. `.ci/run` installs the
//! programs and runs those too.

#![cfg(unix)]

mod browser;
mod capture;
mod checks;
mod context;
mod continuation;
mod faults;
mod format;
mod handoff;
mod harnesses;
mod hooks;
mod interface;
mod limits;
mod mcp;
mod memory;
mod released;
mod remotes;
mod restore;
mod run;
mod secrets;
mod server;
mod support;
mod teams;
mod upkeep;
mod verdicts;
