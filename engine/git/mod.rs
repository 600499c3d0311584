//! The user's checkout, and reading it: in process, or by calling git.

mod checkout;
mod command;
mod default_branch;
mod discovery;
mod fingerprint;
mod format;
mod objects;
mod refs;
mod settings;
mod transport;

pub use checkout::{Checkout, GitRemote};
pub(crate) use checkout::{DETACHED, visible_dir_in};
pub use command::git_command;
pub(crate) use command::{Git, Pipe, Running, nul_separated, nul_terminated};
pub(crate) use default_branch::DefaultBranch;
pub use fingerprint::Fingerprint;
pub(crate) use objects::{AT_ONCE, GitObjects, unreadable};
pub(crate) use settings::{GitSettings, PendingSettings};
pub use transport::{longest_silence, run_transport};
