//! The user-level folder: remotes for discovery, tokens, keys and the personal Nest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy as _;
use serde::{Deserialize, Serialize};

use super::json::{pretty, read_json};
use crate::disk::{self, Lock};
use crate::error::{ErrorKind, Result};
use crate::git::{Checkout, Git};
use crate::object::{MachineKey, random};
use crate::store::Key;

/// The user's own `config.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserConfig {
    /// Where discovery looks, by name.
    pub remotes: BTreeMap<String, String>,
    /// Lets hooks pull a Nest that they discover, in any repository.
    pub auto_pull: bool,
}

/// The user-level folder.
#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    /// The user's private key, if they named one.
    pub identity: Option<PathBuf>,
    /// Where their SSH keys are.
    ssh_folder: Option<PathBuf>,
    /// Asks a person for the passphrase of the key in a file. `None` where nobody can answer.
    pub ask_passphrase: Option<fn(&Path) -> Option<String>>,
}

impl Home {
    /// `NESTS_HOME`, or else `nests` in the user's config folder.
    pub fn find() -> Result<Self> {
        let set = std::env::var_os("NESTS_HOME")
            .filter(|folder| !folder.is_empty())
            .and_then(|f| std::path::absolute(f).ok());
        let usual = || {
            Some(
                etcetera::choose_base_strategy()
                    .ok()?
                    .config_dir()
                    .join("nests"),
            )
        };
        let missing = || {
            ErrorKind::Io
                .error("there is no home folder")
                .with_hint("Set HOME or NESTS_HOME.")
        };
        Ok(Self {
            identity: std::env::var_os("NESTS_IDENTITY")
                .filter(|path| !path.is_empty())
                .map(Into::into),
            ssh_folder: std::env::home_dir().map(|home| home.join(".ssh")),
            ..Self::at(set.or_else(usual).ok_or_else(missing)?)
        })
    }

    /// Uses `folder`, which need not exist yet.
    pub fn at(folder: PathBuf) -> Self {
        Self {
            folder,
            identity: None,
            ssh_folder: None,
            ask_passphrase: None,
        }
    }

    /// A file or folder in it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// The personal Nest is an ordinary one, in an empty repository in this folder.
    pub fn personal_checkout(&self) -> Result<Checkout> {
        let folder = self.path("personal");
        if !folder.join(".git/HEAD").exists() {
            disk::create_private_folder(&folder)?;
            Git::new(&folder).run(&["init", "--quiet", "--template="])?;
        }
        Checkout::find(&folder)
    }

    /// The user's config; the default if there is no file.
    pub fn config(&self) -> Result<UserConfig> {
        Ok(read_json(&self.path("config.json"))?.unwrap_or_default())
    }

    /// Changes the user's config under the folder's lock.
    pub fn update_config(&self, change: impl FnOnce(&mut UserConfig)) -> Result<()> {
        let _lock = Lock::exclusive(&self.path("lock"))?;
        let mut config = self.config()?;
        change(&mut config);
        disk::write(&self.path("config.json"), &pretty(&config))
    }

    /// Tokens, by the URL of the server that issued them.
    pub fn tokens(&self) -> Result<BTreeMap<String, String>> {
        Ok(read_json(&self.path("tokens.json"))?.unwrap_or_default())
    }

    /// Keeps a server's token, or with `None` forgets it.
    pub fn set_token(&self, server: &str, token: Option<String>) -> Result<()> {
        let _lock = Lock::exclusive(&self.path("lock"))?;
        let mut tokens = self.tokens()?;
        match token {
            Some(token) => tokens.insert(server.into(), token),
            None => tokens.remove(server),
        };
        disk::write_private(&self.path("tokens.json"), &pretty(&tokens))
    }

    /// This machine's signing key, made on first use. `None` where it cannot be made, as in a sandbox.
    pub(crate) fn machine_key(&self) -> Option<MachineKey> {
        let path = self.path("machine.key");
        let read = || {
            Some(MachineKey::from_seed(
                &disk::read(&path).ok()??.try_into().ok()?,
            ))
        };
        read().or_else(|| {
            let _lock = Lock::exclusive(&self.path("lock")).ok()?;
            read().or_else(|| {
                disk::write_private(&path, &random::<32>())
                    .ok()
                    .and_then(|()| read())
            })
        })
    }

    /// The files that may hold the user's private key, and whether they named it.
    pub(crate) fn identity_files(&self) -> (Vec<PathBuf>, bool) {
        match (&self.identity, &self.ssh_folder) {
            (Some(named), _) => (vec![named.clone()], true),
            (None, Some(folder)) => (
                vec![folder.join("id_ed25519"), folder.join("id_rsa")],
                false,
            ),
            (None, None) => (Vec::new(), false),
        }
    }

    /// The encryption key with this check, if it was made, imported or unwrapped here.
    pub(crate) fn kept_key(&self, check: &str) -> Result<Option<Key>> {
        if check.is_empty()
            || check.len() > 32
            || !check.bytes().all(|byte| byte.is_ascii_hexdigit())
        {
            return Ok(None);
        }
        let stored = disk::read(&self.path("keys").join(check))?;
        stored
            .map(|bytes| Key::parse(&disk::decode(&bytes)))
            .transpose()
    }

    pub(crate) fn has_keys(&self) -> bool {
        disk::names_in(&self.path("keys")).is_ok_and(|names| !names.is_empty())
    }

    /// The key in `NESTS_KEY`, if that is set.
    pub fn supplied_key() -> Result<Option<Key>> {
        let text = std::env::var("NESTS_KEY")
            .ok()
            .filter(|text| !text.is_empty());
        text.map(|text| Key::parse(&text).map_err(|error| error.about("NESTS_KEY")))
            .transpose()
    }

    /// Keeps a key for whichever Nest it opens, readable by its owner alone.
    pub fn add_key(&self, key: &Key) -> Result<()> {
        disk::write_private(
            &self.path("keys").join(key.check()),
            key.export().as_bytes(),
        )
    }
}
