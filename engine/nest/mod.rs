//! A Nest in a checkout, and the operations on it. Each returns a value; showing it is the caller's job.

mod artifacts;
mod briefing;
mod claims;
mod commits;
mod done;
mod history;
mod intake;
mod memory;
mod observe;
mod purge;
mod restore;
mod shown;
mod snapshot;
mod spool;
mod state;
mod undo;
mod upkeep;
mod view;
mod worktree;

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

pub use memory::Scope;
pub use observe::{Before, CommandSeen};
pub use purge::{Purge, Purged};
pub use restore::{RestoreOptions, Restored};
pub use snapshot::{SnapshotOptions, Taken};
pub use state::State;
pub use undo::Undone;

use crate::clock::Time;
use crate::disk::{self, Lock};
use crate::error::{ErrorKind, Result};
use crate::object::{Author, ChunkId, Id, MachineKey};
use crate::repo::{Checkout, Config, Home, Settings};
use crate::secrets::Secrets;
use crate::store::{Descriptor, Key};
use crate::text::{MAX_TEXT, one_line};

/// Brings promised chunks into the local store.
pub type Fetcher = std::sync::Arc<dyn Fn(&Nest, &[ChunkId]) -> Result<()> + Send + Sync>;

/// Who is calling.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Caller {
    /// A name chosen by the user. Otherwise it is the harness and a suffix for the machine.
    pub actor: Option<String>,
    pub harness: Option<String>,
    pub session: Option<String>,
}

pub struct Nest {
    pub checkout: Checkout,
    pub(crate) home: Home,
    pub caller: Caller,
    config: Config,
    settings: Settings,
    fetcher: Option<Fetcher>,
    machine_key: OnceCell<Option<MachineKey>>,
    secrets: OnceCell<Secrets>,
    warnings: RefCell<Vec<String>>,
}

impl Nest {
    /// `None` if the repository has no Nest. It reads one small file and touches nothing else.
    pub fn find(checkout: Checkout, home: Home, caller: Caller) -> Result<Option<Self>> {
        Ok(Config::read(&checkout.state_dir())?
            .map(|config| Self::with_config(checkout, home, caller, config)))
    }

    fn with_config(checkout: Checkout, home: Home, caller: Caller, config: Config) -> Self {
        let settings = config.settings.clone();
        let (machine_key, secrets, warnings) = Default::default();
        Self {
            checkout,
            home,
            caller,
            config,
            settings,
            fetcher: None,
            machine_key,
            secrets,
            warnings,
        }
    }

    /// Creates the Nest, or returns the one that another process has just created.
    pub fn create(checkout: Checkout, home: Home, caller: Caller, config: Config) -> Result<Self> {
        let dir = checkout.state_dir();
        let lock = Lock::exclusive(&dir.join("config.lock"))?;
        let config = Config::read(&dir)?.unwrap_or(config);
        // Made now, since a sandbox that cannot make them still has to take them.
        drop(Lock::shared(&dir.join("store.lock"))?);
        config.write(&dir)?;
        drop(lock);
        let mut nest = Self::with_config(checkout, home, caller, config);
        nest.machine_key();
        nest.read_settings()?;
        Ok(nest)
    }

    /// Takes in `.nests/config.json`. Until then, and if it fails, the settings last seen apply.
    pub fn read_settings(&mut self) -> Result<()> {
        if let Some(settings) =
            Settings::read(&self.checkout)?.filter(|settings| *settings != self.settings)
        {
            match self.update_config(|config| config.settings = settings.clone()) {
                Err(error) if error.kind() != ErrorKind::ReadOnly => return Err(error),
                _ => self.settings = settings,
            }
        }
        Ok(())
    }

    /// Writes the Nest's name and remote to `.nests/config.json`, beside the user's settings.
    pub fn write_settings(&mut self) -> Result<()> {
        let mut settings = self.settings.clone();
        settings.nest = Some(self.config.nest.clone());
        settings.name = Some(self.config.name.clone());
        settings.key_check.clone_from(&self.config.key_check);
        settings.remote = self
            .config
            .remotes
            .first()
            .map(|remote| remote.location.clone());
        if Settings::read(&self.checkout)?.as_ref() != Some(&settings) {
            settings.write(&self.checkout)?;
        }
        self.read_settings()
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn update_config(&mut self, change: impl FnOnce(&mut Config)) -> Result<()> {
        let dir = self.checkout.state_dir();
        let _lock = Lock::exclusive(&dir.join("config.lock"))?;
        let before = Config::read(&dir)?.unwrap_or_else(|| self.config.clone());
        let mut config = before.clone();
        change(&mut config);
        if config != before {
            config.write(&dir)?;
        }
        self.config = config;
        Ok(())
    }

    pub fn set_fetcher(&mut self, fetcher: Fetcher) {
        self.fetcher = Some(fetcher);
    }

    pub fn descriptor(&self) -> Descriptor {
        Descriptor::new(
            self.config.nest.clone(),
            self.config.name.clone(),
            self.config.key_check.clone(),
        )
    }

    /// The key that copies of this Nest are encrypted with, if they are.
    pub fn key(&self) -> Result<Option<Key>> {
        self.config
            .key_check
            .as_deref()
            .map(|check| self.home.key(check))
            .transpose()
    }

    pub fn now(&self) -> Time {
        Time::now()
    }

    pub(crate) fn actor(&self) -> String {
        match self
            .caller
            .actor
            .as_deref()
            .map(|name| one_line(&self.secrets().redact(name), 64))
        {
            Some(name) if !name.is_empty() => name,
            _ => {
                let suffix = self
                    .machine_key()
                    .map(|key| format!("-{}", key.machine().suffix()));
                format!(
                    "{}{}",
                    self.caller.harness.as_deref().unwrap_or("user"),
                    suffix.unwrap_or_default()
                )
            }
        }
    }

    /// What the user should hear of, beside an operation's result.
    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    pub fn warn(&self, warning: impl ToString) {
        let (warning, mut warnings) = (warning.to_string(), self.warnings.borrow_mut());
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// A small file of Nests' own, such as the last failure of an automatic push.
    pub fn note(&self, name: &str) -> Option<String> {
        disk::read(&self.note_path(name))
            .ok()
            .flatten()
            .map(|bytes| disk::decode(&bytes))
    }

    pub fn set_note(&self, name: &str, text: Option<&str>) -> Result<()> {
        let path = self.note_path(name);
        text.map_or_else(
            || disk::remove(&path),
            |text| disk::write(&path, self.secrets().redact(text).as_bytes()),
        )
    }

    pub(crate) fn note_path(&self, name: &str) -> PathBuf {
        self.checkout.state_dir().join("notes").join(name)
    }

    fn author(&self) -> Author {
        let session = self
            .caller
            .session
            .as_deref()
            .map(|session| one_line(session, 64));
        Author {
            actor: self.actor(),
            session,
            time: self.now(),
        }
    }

    fn machine_key(&self) -> Option<&MachineKey> {
        self.machine_key
            .get_or_init(|| self.home.machine_key())
            .as_ref()
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(Secrets::from_environment)
    }

    /// Names this worktree of this clone. A copied clone is elsewhere, and so is another place.
    fn place(&self) -> String {
        self.place_of(&self.checkout.root)
    }

    fn place_of(&self, root: &std::path::Path) -> String {
        Id::of(
            &[
                self.config.salt.as_bytes(),
                root.as_os_str().as_encoded_bytes(),
            ]
            .concat(),
        )
        .short()
    }

    /// Checks and redacts something that was typed.
    fn recordable(&self, what: &str, text: &str) -> Result<String> {
        if text.len() > MAX_TEXT {
            let error =
                ErrorKind::TooLarge.error(format!("the {what} is over the limit of 64 KiB"));
            return Err(
                error.with_hint("Shorten it, and attach the rest with: nests artifact add PATH")
            );
        }
        let text = crate::text::plain(text);
        if text.trim().is_empty() {
            return Err(ErrorKind::Invalid
                .error(format!("the {what} is empty"))
                .with_hint("Give some text."));
        }
        let redacted = self.secrets().redact(text.trim());
        if redacted != text.trim() {
            self.warn(format!("a secret in the {what} was redacted"));
        }
        Ok(redacted)
    }
}
