//! The user's checkout, their settings, and the git program.

mod checkout;
mod config;
mod fingerprint;
mod git;
mod home;

pub use checkout::{Checkout, GitRemote};
pub(crate) use checkout::{DETACHED, visible_dir_in};
pub(crate) use config::{CheckKind, CustomCheck, Limits};
pub use config::{Config, RemoteEntry, Settings};
pub use fingerprint::Fingerprint;
pub use git::git_command;
pub(crate) use git::{Git, Pipe, Running, nul_separated, nul_terminated};
pub use home::{Home, UserConfig};
