//! What decides whether a file or a commit is carried.

use crate::config::{CustomCheck, Limits};
use crate::object::RepoPath;
use crate::secrets::{Allowed, Secrets};
use crate::workspace::Workspace;

pub(crate) struct Rules {
    pub limits: Limits,
    pub secrets: Secrets,
    /// The paths that are carried even with a secret.
    pub allowed: Allowed,
    /// Keys the hashes of withheld files. It never leaves this clone.
    pub salt: String,
    /// The paths that checks are declared to read, by the key of each declaration.
    pub inputs: Vec<(String, Vec<RepoPath>)>,
}

impl Rules {
    /// The workspace's own, with `also_allowed` beside the paths that its settings allow.
    pub(crate) fn of(workspace: &Workspace, also_allowed: &[RepoPath]) -> Self {
        let settings = workspace.settings();
        Self {
            limits: settings.limits,
            secrets: workspace.secrets().clone(),
            allowed: Allowed::new(&settings.allow_secrets, also_allowed),
            salt: workspace.config().salt.clone(),
            inputs: settings
                .checks
                .iter()
                .filter_map(CustomCheck::declared_inputs)
                .collect(),
        }
    }
}
