//! Creating a Nest, and deciding where and how it is kept.

use nests_engine::config::{Config, Home, RemoteEntry, Settings};
use nests_engine::store::{Descriptor, Key, NestId, Objects, Slug};
use nests_engine::text::shell_word;
use nests_engine::{AtPath as _, ErrorKind, Nest, Result};

use super::Client;
use super::audience::{Consent, Incoming, Reached};
use super::catalog::Found;
use super::remotes::{DEFAULT_REMOTE, entry_named, prepare};
use crate::Location;
use crate::link::{Source, nest_link};

/// What [`Client::init`] sets. Whatever is not given stays as it is.
#[derive(Default)]
pub struct InitOptions {
    /// The Nest's name. A new Nest is named after its repository.
    pub name: Option<String>,
    /// The Nest's remote as the user wrote it, or a `nests://` link to the Nest to join there.
    pub remote: Option<String>,
    /// Encrypt whatever leaves the machine.
    pub encrypt: bool,
    /// Which readers of the remote may see a plain Nest.
    pub consent: Consent,
    /// Start a Nest apart from any that the repository has.
    pub new: bool,
    /// Let `.nests/config.json`, as it is now, allow secrets and raise limits.
    pub trust_config: bool,
    /// Whether hooks push.
    pub auto_push: Option<bool>,
    /// Whether the user's prompts travel with snapshots.
    pub share_prompts: Option<bool>,
}

/// What `init` and `status` say while the settings are narrowed.
pub(super) const UNTRUSTED_SETTINGS: &str = "The allow_secrets and the higher limits in .nests/config.json were not written here, so they do not apply. To accept them, run: nests init --trust-config";

impl Client {
    /// Creates the Nest or adds to it. Returns whether it was created.
    pub fn init(&self, options: &InitOptions) -> Result<(Nest, bool)> {
        let name = options.name.clone().map(Slug::try_from).transpose()?;
        let mut existing = self.find()?;
        if let Some(nest) = &mut existing {
            nest.read_settings()?;
        }
        let mut linked = None;
        let mut location = None;
        match options.remote.as_deref().map(str::trim) {
            Some(link) if link.starts_with("nests://") => {
                let (found, descriptor) = self.nest_to_join(existing.as_ref(), link, options)?;
                location = Some(found.remote.location.clone());
                linked = Some((found, descriptor));
            }
            Some(remote) => location = Some(self.locate(remote)?),
            None => {}
        }
        let config = existing.as_ref().map(|nest| nest.config());
        let has_lost_key = options.new && existing.as_ref().is_some_and(|nest| nest.key().is_err());
        let starts_encrypting = options.encrypt
            && (has_lost_key || config.is_none_or(|config| config.key_check.is_none()));
        check(options, config, starts_encrypting)?;
        if let Some(location) = &location {
            prepare(location)?;
        }
        if existing.is_none() && !options.new && linked.is_none() {
            self.refuse_second_nest(location.as_ref())?;
        }
        let mut key_check = None;
        if starts_encrypting {
            let key = Home::supplied_key()?.unwrap_or_else(Key::generate);
            self.home.add_key(&key)?;
            key_check = Some(key.check());
        }

        let created = existing.is_none();
        let mut nest = match existing {
            Some(nest) => nest,
            None => self.create(Config::new(NestId::generate(), self.default_name()?))?,
        };
        let is_copied = options.new && nest.config().unconfirmed;
        if is_copied {
            self.forget_copied_identity(&mut nest)?;
        }
        let entry = self.own_entry(&nest, location.as_ref(), options.consent)?;
        nest.update_config(|config| {
            if options.new {
                start_apart(config, starts_encrypting);
            }
            config.name = name.unwrap_or(config.name.clone());
            config.key_check = key_check.or(config.key_check.take());
            config.auto_push = options.auto_push.unwrap_or(config.auto_push);
            config.share_prompts = options.share_prompts.unwrap_or(config.share_prompts);
            if options.trust_config {
                config.trust_settings();
            }
            if let Some(entry) = entry {
                make_first(config, entry);
            }
        })?;
        if let Some((found, descriptor)) = &linked {
            self.go_on_as(&mut nest, found, descriptor)?;
        }
        // Installing hooks must not overwrite an edit of the file that the user has yet to answer.
        let decides = created
            || options.new
            || options.encrypt
            || options.name.is_some()
            || location.is_some();
        if decides
            || Settings::read(&self.checkout)?
                .is_none_or(|settings| settings.nest.is_none() && settings.remote.is_none())
        {
            nest.write_settings()?;
        }
        let memory = self.checkout.visible_dir()?.join("memory");
        std::fs::create_dir_all(&memory).at(&memory)?;

        if location.is_some() {
            self.describe_audience(&nest, entry_named(&nest, None)?)?;
        }
        if nest.config().has_untrusted_settings() {
            (self.notify)(UNTRUSTED_SETTINGS);
        }
        Ok((nest, created))
    }

    /// The Nest that `link` names, once it is shown to be this project's.
    fn nest_to_join(
        &self,
        nest: Option<&Nest>,
        link: &str,
        options: &InitOptions,
    ) -> Result<(Found, Descriptor)> {
        let source = Source::parse(link, &self.checkout.cwd, &self.checkout.remotes()?)?;
        let (Source::Nest { name, remote, .. }, false, None) =
            (source, options.new || options.encrypt, &options.name)
        else {
            return Err(ErrorKind::Usage
                .error("a Nest that is joined by its link keeps its name and its key")
                .with_hint("Leave out --new, --encrypt and --name, or give --remote a remote."));
        };
        let found = self.find_named(nest, &name, remote)?;
        let (descriptor, store) = self.open_found(nest.map(|nest| nest.config()), &found)?;
        let incoming = Incoming {
            name: &found.description(),
            objects: &Objects::from(store),
            found: Some(&found),
            reached: Reached::ByLink,
        };
        self.require_same_project(nest, &incoming)?;
        Ok((found, descriptor))
    }

    /// Refuses if discovery finds a Nest for this repository.
    fn refuse_second_nest(&self, location: Option<&Location>) -> Result<()> {
        let discovery = self.discover(None, location.cloned().as_slice())?;
        if let Some(Found { name, remote, .. }) = discovery.found.first() {
            let source = match location {
                // By its remote and not by a link, which would only be read.
                Some(named) if *named == remote.location && discovery.found.len() == 1 => {
                    named.to_string()
                }
                Some(named) if *named == remote.location => nest_link(name.as_str(), None, named),
                _ => format!("nests://{name}"),
            };
            let error = ErrorKind::Refused.error(format!(
                "this repository already has a Nest, nests://{name}, on {}",
                remote.location
            ));
            return Err(error.with_hint(format!(
                "Run: nests pull {} (or start a separate one with: nests init --new)",
                shell_word(&source)
            )));
        }
        if let Some(failure) = discovery.failure {
            (self.notify)(&format!(
                "could not ask everywhere for an existing Nest ({failure}); if there is one, the two join when they meet"
            ));
        }
        Ok(())
    }

    /// Drops all that only `.nests/config.json` said of this Nest.
    fn forget_copied_identity(&self, nest: &mut Nest) -> Result<()> {
        let name = self.default_name()?;
        // With the key at hand, something that came encrypted may have been read already.
        let lacks_key = nest.key().is_err();
        nest.update_config(|config| {
            config.nest = NestId::generate();
            config.name = name;
            config.unconfirmed = false;
            config.remotes.retain(|entry| entry.approved);
            if lacks_key {
                config.key_check = None;
            }
        })
    }

    /// The Nest's own remote as the options leave it, if they say anything of it.
    fn own_entry(
        &self,
        nest: &Nest,
        location: Option<&Location>,
        consent: Consent,
    ) -> Result<Option<RemoteEntry>> {
        let Some(location) = location else {
            if !(consent.plain || consent.public) || nest.config().remotes.is_empty() {
                return Ok(None);
            }
            let mut entry = entry_named(nest, None)?.clone();
            self.add_consent(&mut entry, consent)?;
            return Ok(Some(entry));
        };
        let text = location.to_string();
        let known = nest
            .config()
            .remotes
            .iter()
            .find(|entry| entry.location == text);
        let mut entry = known
            .cloned()
            .unwrap_or_else(|| RemoteEntry::new(DEFAULT_REMOTE, text, false));
        self.approve(&mut entry, consent)?;
        // Naming an empty folder again is how the user says that it is to be filled afresh.
        if matches!(location, Location::Directory(folder) if !folder.join("nests").exists()) {
            entry.synced = false;
        }
        Ok(Some(entry))
    }

    /// The repository's name on its first git remote, or else the folder's.
    pub(super) fn default_name(&self) -> Result<Slug> {
        if let Some(remote) = self.checkout.remotes()?.first() {
            let url = remote.url.trim_end_matches('/').trim_end_matches(".git");
            let last = url
                .trim_end_matches('/')
                .rsplit(['/', ':'])
                .next()
                .unwrap_or_default();
            if last.contains(char::is_alphanumeric) && !last.contains('@') {
                return Ok(Slug::suggest(last));
            }
        }
        let folder = self.checkout.root.file_name().unwrap_or_default();
        Ok(Slug::suggest(&folder.to_string_lossy()))
    }
}

/// Refuses what cannot be done, before anything is.
fn check(options: &InitOptions, config: Option<&Config>, starts_encrypting: bool) -> Result<()> {
    let remotes = config.map_or(&[][..], |config| &config.remotes);
    if starts_encrypting && !options.new && remotes.iter().any(|entry| entry.synced) {
        let error = ErrorKind::Refused.error("this Nest is already on a remote in plain form");
        return Err(error.with_hint(
            "To move it to an encrypted copy and delete the plain one, run: nests encrypt",
        ));
    }
    if options.consent.plain && options.remote.is_none() && remotes.is_empty() {
        return Err(ErrorKind::Usage
            .error("--plain speaks for one remote, and this Nest has none")
            .with_hint("Run: nests init --remote REMOTE --plain"));
    }
    Ok(())
}

/// A Nest that is apart already keeps its id, so that `--new` is safe to repeat.
fn start_apart(config: &mut Config, starts_encrypting: bool) {
    if !config.standalone || starts_encrypting {
        config.nest = NestId::generate();
        for entry in &mut config.remotes {
            entry.synced = false;
        }
    }
    config.standalone = true;
}

/// `entry` takes the place of any with its name or its location.
fn make_first(config: &mut Config, mut entry: RemoteEntry) {
    // It was read before this Nest was perhaps given a new id.
    let mut known = config.remotes.iter();
    entry.synced &= known.any(|known| known.location == entry.location && known.synced);
    config
        .remotes
        .retain(|other| other.name != entry.name && other.location != entry.location);
    config.remotes.insert(0, entry);
}
