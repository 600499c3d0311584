//! What this clone knows of its Nest. Only Nests writes it, so it can hold the user's approvals.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json::{read_json, write_json};
use super::settings::Settings;
use super::trust::Trusted;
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
    /// The user named it as a place to push to. One that a link, a cloned file or discovery led to
    /// is only read.
    #[serde(default)]
    pub approved: bool,
    /// It may hold a plain Nest although its readers cannot be established.
    #[serde(default)]
    pub plain: bool,
    /// It may hold a plain Nest although anyone can read it.
    #[serde(default)]
    pub public: bool,
    /// The repositories that a git remote led to when the user last spoke for it. `plain` and
    /// `public` hold for those alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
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
            plain: false,
            public: false,
            addresses: Vec::new(),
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
    /// Links to the stores that were pushed to, so that a purge finds those that were left since.
    #[serde(default)]
    pub copies: Vec<String>,
    /// Made with `--new`: it does not join another Nest of the same repository.
    pub standalone: bool,
    /// Its id was taken from `.nests/config.json`, which may have been copied from another project,
    /// and no remote has yet shown that the Nest is this repository's.
    #[serde(default)]
    pub unconfirmed: bool,
    /// The plain Nest that this encrypted one is taking the place of, until that is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<NestId>,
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
    /// How far the settings may widen what leaves. `None` until settings that do were first read.
    #[serde(default)]
    pub(crate) trusted: Option<Trusted>,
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
            copies: Vec::new(),
            standalone: false,
            unconfirmed: false,
            replaces: None,
            auto_push: false,
            share_prompts: false,
            gate: false,
            salt: random_hex::<8>(),
            settings: Settings::default(),
            trusted: Some(Trusted::default()),
            unknown: Map::new(),
        }
    }

    /// The settings last seen, without whatever they would widen that the user has not trusted.
    pub(crate) fn settings_in_force(&self) -> Settings {
        self.trusted
            .clone()
            .unwrap_or_default()
            .narrow(&self.settings)
    }

    /// Remembers `settings`. What is new in them is trusted if the user wrote it here.
    pub(crate) fn take_settings(&mut self, settings: &Settings, written_here: bool) {
        let before = match self.trusted {
            Some(_) => self.settings.clone(),
            None => Settings::default(),
        };
        let trusted = self.trusted.get_or_insert_default();
        if written_here {
            trusted.add_edit(&before, settings);
        }
        self.settings = settings.clone();
    }

    /// Whether the settings last seen allow secrets or raise limits without the user's trust.
    pub fn has_untrusted_settings(&self) -> bool {
        self.settings_in_force() != self.settings
    }

    /// Trusts the settings last seen, as they are now.
    pub fn trust_settings(&mut self) {
        self.trusted
            .get_or_insert_default()
            .add_edit(&Settings::default(), &self.settings);
    }

    pub(crate) fn read(state_dir: &Path) -> Result<Option<Self>> {
        let stored = read_json(&state_dir.join("config.json"))?;
        Ok(stored.map(crate::migration::current_config))
    }

    pub(crate) fn write(&self, state_dir: &Path) -> Result<()> {
        let current = Self {
            format: FORMAT,
            ..self.clone()
        };
        write_json(&state_dir.join("config.json"), &current)
    }
}
