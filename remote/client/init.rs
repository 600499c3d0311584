//! Creating a Nest, and its list of remotes.

use nests_engine::config::{Config, Home, RemoteEntry};
use nests_engine::store::{Key, NestId, Slug, Store};
use nests_engine::sync::Transfer;
use nests_engine::{AtPath as _, Error, ErrorKind, Nest, Result};
use serde::Serialize;

use super::Client;
use crate::Location;
use crate::link::nest_link;

pub(super) const DEFAULT_REMOTE: &str = "default";

/// What [`Client::init`] sets. Whatever is not given stays as it is.
#[derive(Default)]
pub struct InitOptions {
    /// The Nest's name. A new Nest is named after its repository.
    pub name: Option<String>,
    /// The Nest's remote, as the user wrote it.
    pub remote: Option<String>,
    /// Encrypt whatever leaves the machine.
    pub encrypt: bool,
    /// Allow a plain Nest on a repository that anyone can read.
    pub public: bool,
    /// Start a Nest apart from any that the repository has.
    pub new: bool,
    /// Whether hooks push.
    pub auto_push: Option<bool>,
    /// Whether the user's prompts travel with snapshots.
    pub share_prompts: Option<bool>,
}

/// One of the Nest's remotes, or of the user's.
#[derive(Serialize)]
pub struct RemoteItem {
    /// What commands call it.
    pub name: String,
    /// Where it is.
    pub remote: String,
    /// `nest` or `user`.
    pub scope: &'static str,
}

pub(super) fn no_such_remote(name: &str) -> Error {
    ErrorKind::NotFound
        .error(format!("there is no remote named {name:?}"))
        .with_hint("Run: nests remote list")
}

fn check_name(name: &str) -> Result<()> {
    if (1..=64).contains(&name.len())
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.:".contains(c))
    {
        return Ok(());
    }
    Err(ErrorKind::Invalid
        .error("that cannot name a remote")
        .with_hint("Use letters, digits and dashes, as in: nests remote add team /mnt/nests"))
}

/// Makes a folder remote, but never its parents: they may be a drive that is not mounted.
fn prepare(location: &Location) -> Result<()> {
    match location {
        Location::Directory(folder)
            if !folder.exists() && folder.parent().is_some_and(|parent| parent.is_dir()) =>
        {
            std::fs::create_dir(folder).at(folder)
        }
        Location::Directory(folder) if !folder.is_dir() => Err(ErrorKind::Unknown
            .error(format!("{location} is not a folder, and cannot be made"))
            .with_hint("Mount or create it, then try again.")),
        _ => Ok(()),
    }
}

impl Client {
    pub(super) fn default_name(&self) -> Result<Slug> {
        let from_url = self.checkout.remotes()?.first().and_then(|remote| {
            let last = remote
                .url
                .trim_end_matches('/')
                .trim_end_matches(".git")
                .trim_end_matches('/')
                .rsplit(['/', ':'])
                .next()?;
            Some(last.to_owned())
                .filter(|last| last.contains(char::is_alphanumeric) && !last.contains('@'))
        });
        Ok(Slug::suggest(&from_url.unwrap_or_else(|| {
            self.checkout
                .root
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        })))
    }

    /// Creates the Nest or adds to it. Returns whether it was created.
    pub fn init(&self, options: &InitOptions) -> Result<(Nest, bool)> {
        let name = options.name.clone().map(Slug::try_from).transpose()?;
        let location = options
            .remote
            .as_deref()
            .map(|remote| self.locate(remote))
            .transpose()?;
        let mut existing = self.find()?;
        existing
            .as_mut()
            .map(|nest| nest.read_settings())
            .transpose()?;
        let config = existing.as_ref().map(|nest| nest.config());
        let is_on_a_remote = !options.new
            && config.is_some_and(|config| config.remotes.iter().any(|entry| entry.synced));
        let starts_encrypting =
            options.encrypt && config.is_none_or(|config| config.key_check.is_none());
        if starts_encrypting && is_on_a_remote {
            let error = ErrorKind::Refused.error("this Nest is already on a remote in plain form");
            return Err(error.with_hint(
                "To go on as a new, encrypted Nest with the same history, run: nests init --new --encrypt",
            ));
        }
        location.as_ref().map(prepare).transpose()?;
        if existing.is_none() && !options.new {
            let discovery = self.discover(None, location.as_slice())?;
            if let Some(found) = discovery.found.first() {
                let is_known = Some(&found.remote.location) != location.as_ref();
                let link = if is_known {
                    format!("nests://{}", found.name)
                } else {
                    format!(
                        "'{}'",
                        nest_link(found.name.as_str(), None, &found.remote.location)
                    )
                };
                let error = ErrorKind::Refused.error(format!(
                    "this repository already has a Nest, nests://{}, on {}",
                    found.name, found.remote.location
                ));
                return Err(error.with_hint(format!(
                    "Run: nests pull {link} (or start a separate one with: nests init --new)"
                )));
            }
            if let Some(failure) = discovery.failure {
                (self.notify)(&format!(
                    "could not ask everywhere for an existing Nest ({failure}); if there is one, the two join when they meet"
                ));
            }
        }
        let key = starts_encrypting
            .then(|| Ok::<_, Error>(Home::supplied_key()?.unwrap_or_else(Key::generate)))
            .transpose()?;
        key.as_ref().map(|key| self.home.add_key(key)).transpose()?;

        let created = existing.is_none();
        let mut nest = match existing {
            Some(nest) => nest,
            None => self.create(Config::new(NestId::generate(), self.default_name()?))?,
        };
        nest.update_config(|config| {
            if options.new
                && config.remotes.iter().any(|entry| entry.synced)
                && !config.standalone | starts_encrypting
            {
                config.nest = NestId::generate();
                config
                    .remotes
                    .iter_mut()
                    .for_each(|entry| entry.synced = false);
            }
            config.standalone |= options.new;
            config.name = name.unwrap_or(config.name.clone());
            config.key_check = key.map(|key| key.check()).or(config.key_check.take());
            config.auto_push = options.auto_push.unwrap_or(config.auto_push);
            config.share_prompts = options.share_prompts.unwrap_or(config.share_prompts);
            if let Some(location) = location.as_ref().map(Location::to_string) {
                let known = config
                    .remotes
                    .iter()
                    .position(|entry| entry.location == location)
                    .map(|at| config.remotes.remove(at));
                let mut entry = known
                    .unwrap_or_else(|| RemoteEntry::new(DEFAULT_REMOTE, location.clone(), true));
                config.remotes.retain(|other| other.name != entry.name);
                entry.approved = true;
                entry.synced &= !std::path::Path::new(&location).is_absolute()
                    || std::path::Path::new(&location).join("nests").exists();
                config.remotes.insert(0, entry);
            }
            config
                .remotes
                .iter_mut()
                .take(1)
                .for_each(|entry| entry.public |= options.public);
        })?;
        nest.write_settings()?;
        let memory = self.checkout.visible_dir()?.join("memory");
        std::fs::create_dir_all(&memory).at(&memory)?;
        location
            .iter()
            .filter(|_| !nest.config().remotes[0].synced)
            .for_each(|location| self.warn_of_audience(&nest, location));
        Ok((nest, created))
    }

    /// The first remote that a Nest is given is its remote.
    pub fn add_remote(&self, nest: &mut Nest, name: &str, remote: &str) -> Result<RemoteItem> {
        check_name(name)?;
        let location = self.locate(remote)?;
        if nest
            .config()
            .remotes
            .iter()
            .any(|entry| entry.name == name && entry.location != location.to_string())
        {
            return Err(ErrorKind::Refused
                .error(format!("there is already a remote named {name}"))
                .with_hint(format!("Run: nests remote remove {name}")));
        }
        prepare(&location)?;
        nest.update_config(|config| {
            match config.remotes.iter_mut().find(|entry| entry.name == name) {
                Some(entry) => entry.approved = true,
                None => config
                    .remotes
                    .push(RemoteEntry::new(name, location.to_string(), true)),
            }
        })?;
        nest.write_settings()?;
        self.warn_of_audience(nest, &location);
        Ok(RemoteItem {
            name: name.into(),
            remote: location.to_string(),
            scope: "nest",
        })
    }

    /// Fetches first whatever only that remote has, and refuses if it cannot.
    pub fn remove_remote(&self, nest: &mut Nest, name: &str) -> Result<()> {
        let entry = nest
            .config()
            .remotes
            .iter()
            .find(|entry| entry.name == name)
            .cloned()
            .ok_or_else(|| no_such_remote(name))?;
        let mut state = nest.state()?;
        let promised = self.promised(state.store());
        state.fetch(&nest, promised).map_err(|error| {
            error
                .about(format!("{name} is the last source of some content"))
                .with_hint("Run `nests pull --all` while it can be reached, then remove it.")
        })?;
        drop(state);
        nest.update_config(|config| {
            config.remotes.retain(|other| other.name != entry.name);
            config.sources.clear();
        })?;
        nest.write_settings()
    }

    /// The chunks that `store` refers to and does not hold.
    pub(super) fn promised(&self, store: &Store) -> Vec<nests_engine::object::ChunkId> {
        Transfer::plan(store, store, true, &[]).chunks()
    }
}

impl RemoteItem {
    /// The Nest's remotes, its own first, then the user's.
    pub fn all(nest: Option<&Nest>, home: &Home) -> Result<Vec<Self>> {
        let own = nest
            .iter()
            .flat_map(|nest| &nest.config().remotes)
            .map(|entry| Self {
                name: entry.name.clone(),
                remote: entry.location.clone(),
                scope: "nest",
            });
        Ok(own
            .chain(
                home.config()?
                    .remotes
                    .into_iter()
                    .map(|(name, remote)| Self {
                        name,
                        remote,
                        scope: "user",
                    }),
            )
            .collect())
    }

    /// Adds a place for discovery to look in, for every repository.
    pub fn add_for_user(home: &Home, name: &str, location: &Location) -> Result<Self> {
        check_name(name)?;
        home.update_config(|config| {
            drop(config.remotes.insert(name.into(), location.to_string()))
        })?;
        Ok(Self {
            name: name.into(),
            remote: location.to_string(),
            scope: "user",
        })
    }

    /// Removes one of the user's remotes.
    pub fn remove_for_user(home: &Home, name: &str) -> Result<()> {
        home.config()?
            .remotes
            .get(name)
            .ok_or_else(|| no_such_remote(name))?;
        home.update_config(|config| drop(config.remotes.remove(name)))
    }
}
