//! The settings that git goes by in a checkout. Only git knows all the files that they come from.

#[cfg(unix)]
use std::path::PathBuf;

use bstr::{BStr, ByteSlice as _};

use super::{Git, Running, nul_separated};
use crate::error::Result;
use crate::object::Id;

pub(crate) struct GitSettings(Vec<u8>);

pub(crate) struct PendingSettings(Running);

impl PendingSettings {
    pub(crate) fn ask(git: &Git) -> Result<Self> {
        git.start(&["config", "-z", "--list"]).map(Self)
    }

    pub(crate) fn finish(self) -> Result<GitSettings> {
        self.0.finish(&[]).map(GitSettings)
    }
}

impl GitSettings {
    /// Changes whenever a setting does.
    pub(crate) fn key(&self) -> Id {
        Id::of(&self.0)
    }

    /// The value that counts. `name` is in lower case, and a name without a value means true.
    pub(crate) fn get(&self, name: &str) -> Option<&BStr> {
        let entries = nul_separated(&self.0)
            .map(|entry| entry.split_once_str("\n").unwrap_or((entry, b"true")));
        entries
            .filter(|(key, _)| *key == name.as_bytes())
            .last()
            .map(|(_, value)| value.as_bstr())
    }

    /// Text that is no boolean, such as the command of `core.fsmonitor`, counts as on.
    pub(crate) fn is_on(&self, name: &str) -> Option<bool> {
        self.get(name)
            .map(|value| gix_config::Boolean::try_from(value).map_or(true, Into::into))
    }

    /// The user's own file of patterns to ignore. `None` also if only git can expand its name.
    #[cfg(unix)]
    pub(crate) fn excludes_file(&self, git: &Git) -> Option<PathBuf> {
        let Some(name) = self.get("core.excludesfile") else {
            return gix_path::env::xdg_config("ignore", &mut |name| git.variable(name));
        };
        match name.strip_prefix(b"~/") {
            Some(rest) => Some(PathBuf::from(git.variable("HOME")?).join(rest.to_path_lossy())),
            None if name.starts_with(b"~") || name.starts_with(b"%(") => None,
            None => Some(name.to_path_lossy().into()),
        }
    }
}
