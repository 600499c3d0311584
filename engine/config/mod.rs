//! The three places that configure Nests.
//!
//! [`Settings`] is `.nests/config.json`. People edit it and may commit it, so it holds no secret and
//! no approval. [`Config`] is in the git directory, and only Nests writes it. [`Home`] is the user's
//! own folder, for every repository.

mod home;
mod json;
mod local;
mod settings;
#[cfg(all(test, unix))]
mod tests;
mod trust;

pub use home::{Home, UserConfig};
pub use local::{Config, RemoteEntry};
pub use settings::Settings;
pub(crate) use settings::{CheckKind, CustomCheck, Limits};
pub(crate) use trust::{Trusted, settings_come_from_git};
