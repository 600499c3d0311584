//! What decides whether a file or a commit is carried.

use crate::config::Limits;
use crate::secrets::{Allowed, Secrets};

pub(crate) struct Rules {
    pub limits: Limits,
    pub secrets: Secrets,
    /// The paths that are carried even with a secret.
    pub allowed: Allowed,
}
