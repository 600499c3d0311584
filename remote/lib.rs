//! Everything in Nests that crosses a network: the git, S3 and HTTP backends, discovery and sync,
//! the server, and the pages that the server and `share` both render.
//!
//! A [`Client`] acts for one checkout, and a [`server::Server`] answers many clients.

#![warn(missing_docs)]

mod backend;
pub mod client;
mod handout;
mod link;
mod location;
mod pages;
mod private;
mod protocol;
pub mod server;
#[cfg(test)]
mod tests;

pub use client::Client;
pub use location::Location;
pub use protocol::{LinkInfo, NewToken, Role, TokenInfo};
