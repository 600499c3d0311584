//! What this clone knows of its Nest. Only Nests writes it, so it can hold the user's approvals.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json::{read_json, write_json};
use super::settings::Settings;
use crate::error::Result;
use crate::object::random_hex;
use crate::store::{FORMAT, NestId, Slug};

/// One of the Nest's remotes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteEntry {
    /// What commands call it.
    pub name: String,
    /// A folder, a git remote's name or a URL.
    pub location: String,
    /// The user named it. A remote that only a cloned file names is sent nothing.
    #[serde(default)]
    pub approved: bool,
    /// Plain pushes are allowed although anyone can read it.
    #[serde(default)]
    pub public: bool,
    /// It has held this Nest, so if it looks empty, something is wrong.
    #[serde(default)]
    pub synced: bool,
    /// What a later version added, to be written back.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl RemoteEntry {
    /// A remote that has not been synced with yet.
    pub fn new(name: &str, location: String, approved: bool) -> Self {
        Self {
            name: name.into(),
            location,
            approved,
            public: false,
            synced: false,
            unknown: Map::new(),
        }
    }
}

/// `config.json` in Nests' folder of the git directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub(crate) format: u32,
    /// Identifies the Nest everywhere.
    pub nest: NestId,
    /// Names it in links.
    pub name: Slug,
    /// Pins encryption, so that no remote can turn it off.
    pub key_check: Option<String>,
    /// The first is the Nest's remote.
    pub remotes: Vec<RemoteEntry>,
    /// Links to the stores that promised content, in the order to ask them.
    pub sources: Vec<String>,
    /// Made with `--new`: it does not join another Nest of the same repository.
    pub standalone: bool,
    /// Push in the background after each snapshot, checkpoint and memory write.
    pub auto_push: bool,
    /// Checkpoints carry the user's prompts to other machines.
    pub share_prompts: bool,
    /// An agent that stops with a claim which does not hold is sent back once.
    #[serde(default)]
    pub gate: bool,
    /// Known only to this clone. It names the spool, so that a repository cannot plant one.
    pub(crate) salt: String,
    /// The settings last seen, for worktrees that have no `.nests/config.json`.
    pub(crate) settings: Settings,
    /// What a later version added, to be written back.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Config {
    /// A plain Nest with no remote.
    pub fn new(nest: NestId, name: Slug) -> Self {
        Self {
            format: FORMAT,
            nest,
            name,
            key_check: None,
            remotes: Vec::new(),
            sources: Vec::new(),
            standalone: false,
            auto_push: false,
            share_prompts: false,
            gate: false,
            salt: random_hex::<8>(),
            settings: Settings::default(),
            unknown: Map::new(),
        }
    }

    pub(crate) fn read(state_dir: &Path) -> Result<Option<Self>> {
        read_json(&state_dir.join("config.json"))
    }

    pub(crate) fn write(&self, state_dir: &Path) -> Result<()> {
        let current = Self {
            format: FORMAT,
            ..self.clone()
        };
        write_json(&state_dir.join("config.json"), &current)
    }
}
