//! What every subject needs to know: the checkout, its Nest's config, the caller and the machine.

mod caller;
mod copy;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use caller::{Caller, Warnings};

use crate::clock::Time;
use crate::config::{Config, Home, Settings, Trusted, settings_come_from_git};
use crate::disk::{self, Lock};
use crate::error::{AtPath as _, ErrorKind, Remedy, Result};
use crate::git::Checkout;
use crate::keyring::Keyring;
use crate::object::{Author, ChunkId, Id, Machine, MachineKey};
use crate::secrets::{PurgedTexts, Secrets};
use crate::store::{Descriptor, Key, NestId, Slug};
use crate::text::{MAX_TEXT, one_line, plain, without_context};

pub(crate) const MAX_MACHINE_NAME: usize = 40;

/// Brings chunks that only a remote has into the local store.
pub type Fetcher = Arc<dyn Fn(&Workspace, &[ChunkId]) -> Result<()> + Send + Sync>;

/// One worktree of a Nest, as one caller sees it.
pub struct Workspace {
    /// The worktree, and the folder in it that the caller is in.
    pub checkout: Checkout,
    /// Who is calling.
    pub caller: Caller,
    /// `None` leaves content that only a remote has out of reach.
    pub fetcher: Option<Fetcher>,
    pub(crate) home: Home,
    config: Config,
    /// As far as they are in force.
    settings: Settings,
    machine_key: OnceCell<Option<MachineKey>>,
    secrets: OnceCell<Secrets>,
    copy: OnceCell<Option<Id>>,
}

impl Workspace {
    pub(crate) fn find(checkout: Checkout, home: Home, caller: Caller) -> Result<Option<Self>> {
        let config = Config::read(&checkout.state_dir())?;
        if config.is_some() {
            // Earlier versions left these open.
            disk::close_to_others(&checkout.state_dir());
            disk::close_to_others(&checkout.root.join(".nests"));
        }
        Ok(config.map(|config| Self::with_config(checkout, home, caller, config)))
    }

    fn with_config(checkout: Checkout, home: Home, caller: Caller, config: Config) -> Self {
        Self {
            checkout,
            caller,
            fetcher: None,
            home,
            settings: config.settings_in_force(),
            config,
            machine_key: OnceCell::new(),
            secrets: OnceCell::new(),
            copy: OnceCell::new(),
        }
    }

    /// The same Nest and caller, in another worktree of this clone.
    pub(crate) fn in_worktree(&self, checkout: Checkout) -> Self {
        Self {
            fetcher: self.fetcher.clone(),
            ..Self::with_config(
                checkout,
                self.home.clone(),
                self.caller.clone(),
                self.config.clone(),
            )
        }
    }

    pub(crate) fn create(
        checkout: Checkout,
        home: Home,
        caller: Caller,
        mut config: Config,
    ) -> Result<Self> {
        let dir = checkout.state_dir();
        disk::create_private_folder(&dir)?;
        let lock = Lock::exclusive(&dir.join("config.lock"))?;
        let config = match Config::read(&dir)? {
            Some(existing) => existing,
            None => {
                // Settings that were here before the Nest may have come with a copied folder.
                if let Ok(Some(settings)) = Settings::read(&checkout) {
                    config.take_settings(&settings, false);
                }
                config
            }
        };
        // Made now, since a sandbox that cannot make them still has to take them.
        drop(Lock::shared(&dir.join("store.lock"))?);
        config.write(&dir)?;
        drop(lock);
        let mut workspace = Self::with_config(checkout, home, caller, config);
        workspace.machine_key();
        workspace.copy_id();
        workspace.read_settings()?;
        Ok(workspace)
    }

    /// Takes in `.nests/config.json`. Until then, and if it fails, the settings last seen apply.
    pub fn read_settings(&mut self) -> Result<()> {
        let Some(settings) = Settings::read(&self.checkout)? else {
            return Ok(());
        };
        // A config that predates `trusted` has seen these settings without judging them.
        let is_judged = self.config.trusted.is_some() || Trusted::default().covers(&settings);
        if settings == self.config.settings && is_judged {
            return Ok(());
        }
        let written_here = !settings_come_from_git(&self.checkout)?;
        match self.update_config(|config| config.take_settings(&settings, written_here)) {
            Err(error) if error.kind() == ErrorKind::ReadOnly => {
                self.config.take_settings(&settings, written_here);
                self.settings = self.config.settings_in_force();
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Writes the Nest's name and remote to `.nests/config.json`, beside the user's settings.
    pub fn write_settings(&mut self) -> Result<()> {
        let mut settings = self.config.settings.clone();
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

    /// The user's own folder.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// What this clone knows of its Nest.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Changes the config under its lock, starting from what is on disk now.
    pub fn update_config(&mut self, change: impl FnOnce(&mut Config)) -> Result<()> {
        let dir = self.checkout.state_dir();
        let _lock = Lock::exclusive(&dir.join("config.lock"))?;
        let before = Config::read(&dir)?.unwrap_or_else(|| self.config.clone());
        let mut config = before.clone();
        change(&mut config);
        if config != before {
            config.write(&dir)?;
        }
        self.settings = config.settings_in_force();
        self.config = config;
        Ok(())
    }

    /// What a copy of this Nest says about itself.
    pub fn descriptor(&self) -> Descriptor {
        Descriptor::new(
            self.config.nest.clone(),
            self.config.name.clone(),
            self.config.key_check.clone(),
        )
    }

    /// The keys that copies of this Nest are encrypted with, if they are, as far as this machine knows.
    pub fn keyring(&self) -> Result<Option<Keyring>> {
        let check = self.config.key_check.as_deref();
        check
            .map(|check| Keyring::open(&self.home, check, None))
            .transpose()
    }

    /// The one of those that is in force.
    pub fn key(&self) -> Result<Option<Key>> {
        self.keyring()?.map(|keyring| keyring.key()).transpose()
    }

    /// The personal Nest, which holds memory for every repository. `None` until it is first used.
    pub(crate) fn find_personal(home: &Home, caller: &Caller) -> Result<Option<Self>> {
        if !home.path("personal/.git/nests/config.json").exists() {
            return Ok(None);
        }
        Self::personal(home, caller).map(Some)
    }

    /// The personal Nest, made if need be.
    pub fn personal(home: &Home, caller: &Caller) -> Result<Self> {
        let checkout = home.personal_checkout()?;
        if let Some(found) = Self::find(checkout.clone(), home.clone(), caller.clone())? {
            return Ok(found);
        }
        let config = Config::new(NestId::generate(), Slug::suggest("personal"));
        Self::create(checkout, home.clone(), caller.clone(), config)
    }

    /// Whether this is the personal Nest.
    pub fn is_personal(&self) -> bool {
        let root = &self.checkout.root;
        root.ends_with("personal")
            && self
                .home
                .path("personal")
                .canonicalize()
                .is_ok_and(|personal| personal == *root)
    }

    /// Whether `.git` is read-only, as it is in a harness's sandbox.
    pub fn is_sandboxed(&self) -> bool {
        let probe = self.store_lock();
        let opened = std::fs::File::options()
            .append(true)
            .open(&probe)
            .at(&probe);
        opened.is_err_and(|error| error.kind() == ErrorKind::ReadOnly)
    }

    /// Readers and writers of the stores share this lock; gc, fsck and purge hold it alone.
    pub(crate) fn store_lock(&self) -> PathBuf {
        self.checkout.state_dir().join("store.lock")
    }

    pub(crate) fn actor(&self) -> String {
        let chosen = self.caller.actor.as_deref();
        let chosen = chosen.map(|name| one_line(&self.secrets().redact(name), 64));
        if let Some(name) = chosen.filter(|name| !name.is_empty()) {
            return name;
        }
        let harness = self.caller.harness.as_deref().unwrap_or("user");
        match self.machine() {
            Some(machine) => format!("{harness}-{}", machine.suffix()),
            None => harness.into(),
        }
    }

    /// Tells the caller of trouble that does not stop the operation.
    pub fn warn(&self, warning: impl ToString) {
        self.caller.warnings.add(warning);
    }

    /// A small file of Nests' own, such as the last failure of an automatic push.
    pub fn note(&self, name: &str) -> Option<String> {
        disk::read(&self.note_path(name))
            .ok()
            .flatten()
            .map(|bytes| disk::decode(&bytes))
    }

    /// Writes a note, redacted, or with `None` deletes it.
    pub fn set_note(&self, name: &str, text: Option<&str>) -> Result<()> {
        let path = self.note_path(name);
        match text {
            Some(text) => disk::write(&path, self.secrets().redact(text).as_bytes()),
            None => disk::remove(&path),
        }
    }

    fn note_path(&self, name: &str) -> PathBuf {
        self.checkout.state_dir().join("notes").join(name)
    }

    pub(crate) fn author(&self) -> Author {
        let session = self
            .caller
            .session
            .as_deref()
            .map(|session| one_line(session, 64));
        Author {
            actor: self.actor(),
            session,
            machine: Some(self.machine_name()),
            time: Time::now(),
        }
    }

    /// What this machine calls itself. Only its signature shows which machine it is.
    pub(crate) fn machine_name(&self) -> String {
        match &self.caller.machine {
            Some(name) => one_line(&self.secrets().redact(name), MAX_MACHINE_NAME),
            None => {
                let host = gethostname::gethostname();
                one_line(
                    host.to_string_lossy().split('.').next().unwrap_or_default(),
                    MAX_MACHINE_NAME,
                )
            }
        }
    }

    pub(crate) fn machine(&self) -> Option<Machine> {
        self.machine_key().map(MachineKey::machine)
    }

    pub(crate) fn machine_key(&self) -> Option<&MachineKey> {
        self.machine_key
            .get_or_init(|| self.home.machine_key())
            .as_ref()
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| {
            let purged = PurgedTexts::read(&self.checkout.state_dir()).unwrap_or_else(|error| {
                self.warn(format!("purged texts are no longer kept out: {error}"));
                PurgedTexts::default()
            });
            Secrets::from_environment().keeping_out(purged)
        })
    }

    /// Names this worktree of this clone. A copy of the clone has another id.
    pub(crate) fn worktree_id(&self) -> String {
        self.id_of_worktree(&self.checkout.root)
    }

    pub(crate) fn id_of_worktree(&self, root: &Path) -> String {
        let mut key = self.config.salt.as_bytes().to_vec();
        key.extend(root.as_os_str().as_encoded_bytes());
        if let Some(copy) = self.copy_id() {
            key.extend(copy.0);
        }
        Id::of(&key).short()
    }

    fn copy_id(&self) -> Option<Id> {
        *self
            .copy
            .get_or_init(|| copy::copy_id(&self.checkout.state_dir()))
    }

    /// About `max` bytes of what a harness passed on, redacted. Far more is not even read.
    pub(crate) fn recordable_start(&self, text: &str, max: usize) -> String {
        let start = &text[..text.floor_char_boundary(16 * max)];
        self.secrets()
            .redact_start(without_context(&plain(start)).trim(), max)
    }

    /// Checks and redacts something that was typed.
    pub(crate) fn recordable(&self, what: &str, text: &str) -> Result<String> {
        if text.len() > MAX_TEXT {
            let error =
                ErrorKind::TooLarge.error(format!("the {what} is over the limit of 64 KiB"));
            return Err(error.with_remedy(Remedy::AttachRest));
        }
        let text = plain(text);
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
