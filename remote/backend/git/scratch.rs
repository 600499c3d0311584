//! An empty bare repository in a temporary folder, for git's transport to run from.

use std::path::{Path, PathBuf};
use std::process::Command;

use nests_engine::git::git_command;
use nests_engine::{AtPath as _, Result};

use crate::private::private_temp_folder;

pub(super) struct Scratch {
    pub folder: tempfile::TempDir,
    /// A relative URL starts at the checkout.
    cwd: PathBuf,
    /// How many settings the environment holds already.
    pub inherited: usize,
    pub settings: Vec<(String, String)>,
}

impl Scratch {
    pub(super) fn new(checkout: &Path, sha256: bool) -> Result<Self> {
        let folder = private_temp_folder("nests-git-")?;
        let format = if sha256 { "sha256" } else { "sha1" };
        let config = format!(
            "[core]\nrepositoryformatversion = 1\nbare = true\ncompression = 0\nfsync = none\nhooksPath = /dev/null\n[extensions]\nobjectformat = {format}\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
        );
        let path = folder.path();
        std::fs::create_dir(path.join("objects")).at(path)?;
        std::fs::create_dir(path.join("refs")).at(path)?;
        std::fs::write(path.join("HEAD"), "ref: refs/heads/none\n").at(path)?;
        std::fs::write(path.join("config"), config).at(path)?;

        let inherited = std::env::var("GIT_CONFIG_COUNT")
            .ok()
            .and_then(|count| count.parse::<u16>().ok())
            .unwrap_or(0)
            .into();
        Ok(Self {
            folder,
            cwd: checkout.into(),
            inherited,
            settings: Vec::new(),
        })
    }

    /// Settings go in the environment, where other users cannot read the tokens among them.
    pub(super) fn git(&self) -> Command {
        let mut git = git_command(&self.cwd);
        let first = self.inherited;
        git.env("GIT_DIR", self.folder.path()).env(
            "GIT_CONFIG_COUNT",
            (first + self.settings.len()).to_string(),
        );
        for (number, (key, value)) in (first..).zip(&self.settings) {
            git.env(format!("GIT_CONFIG_KEY_{number}"), key)
                .env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        git
    }
}
