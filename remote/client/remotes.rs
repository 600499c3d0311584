//! The list of a Nest's remotes, and of the user's.

use nests_engine::config::{Home, RemoteEntry};
use nests_engine::{Error, ErrorKind, Nest, Result};
use serde::Serialize;

use super::Client;
use super::audience::Consent;
use super::promised::fetch_all_promised;
use crate::Location;
use crate::private::create_for_group;

pub(super) const DEFAULT_REMOTE: &str = "default";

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

impl RemoteItem {
    fn of_nest(entry: &RemoteEntry) -> Self {
        Self {
            name: entry.name.clone(),
            remote: entry.location.clone(),
            scope: "nest",
        }
    }

    fn of_user(name: String, remote: String) -> Self {
        Self {
            name,
            remote,
            scope: "user",
        }
    }

    /// The Nest's remotes, its own first, then the user's.
    pub fn all(nest: Option<&Nest>, home: &Home) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        if let Some(nest) = nest {
            all.extend(nest.config().remotes.iter().map(Self::of_nest));
        }
        for (name, remote) in home.config()?.remotes {
            all.push(Self::of_user(name, remote));
        }
        Ok(all)
    }

    /// Adds a place for discovery to look in, for every repository.
    pub fn add_for_user(home: &Home, name: &str, location: &Location) -> Result<Self> {
        check_name(name)?;
        home.update_config(|config| {
            config.remotes.insert(name.into(), location.to_string());
        })?;
        Ok(Self::of_user(name.into(), location.to_string()))
    }

    /// Removes one of the user's remotes.
    pub fn remove_for_user(home: &Home, name: &str) -> Result<()> {
        if !home.config()?.remotes.contains_key(name) {
            return Err(no_such_remote(name));
        }
        home.update_config(|config| {
            config.remotes.remove(name);
        })
    }
}

fn no_such_remote(name: &str) -> Error {
    ErrorKind::NotFound
        .error(format!("there is no remote named {name:?}"))
        .with_hint("Run: nests remote list")
}

/// The Nest's remote with this name or location, or with `None`, its own.
pub(super) fn entry_named<'a>(nest: &'a Nest, name: Option<&str>) -> Result<&'a RemoteEntry> {
    let remotes = &nest.config().remotes;
    match name {
        Some(name) => remotes
            .iter()
            .find(|entry| entry.name == name)
            .or_else(|| remotes.iter().find(|entry| entry.location == name))
            .ok_or_else(|| no_such_remote(name)),
        None => remotes.first().ok_or_else(|| {
            ErrorKind::Refused.error("this Nest has no remote").with_hint(
                "Add one with: nests init --remote REMOTE, or hand over a bundle with: nests share",
            )
        }),
    }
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
pub(super) fn prepare(location: &Location) -> Result<()> {
    match location {
        Location::Directory(folder)
            if !folder.exists() && folder.parent().is_some_and(|parent| parent.is_dir()) =>
        {
            create_for_group(folder)
        }
        Location::Directory(folder) if !folder.is_dir() => Err(ErrorKind::Unknown
            .error(format!("{location} is not a folder, and cannot be made"))
            .with_hint("Mount or create it, then try again.")),
        _ => Ok(()),
    }
}

impl Client {
    /// Adds a place that the Nest may be pushed to. The first that it is given is its remote.
    pub fn add_remote(
        &self,
        nest: &mut Nest,
        name: &str,
        remote: &str,
        consent: Consent,
    ) -> Result<RemoteItem> {
        check_name(name)?;
        let location = self.locate(remote)?;
        let mut entry = match nest
            .config()
            .remotes
            .iter()
            .find(|entry| entry.name == name)
        {
            Some(known) if known.location == location.to_string() => known.clone(),
            Some(_) => {
                return Err(ErrorKind::Refused
                    .error(format!("there is already a remote named {name}"))
                    .with_hint(format!("Run: nests remote remove {name}")));
            }
            None => RemoteEntry::new(name, location.to_string(), false),
        };
        prepare(&location)?;
        self.approve(&mut entry, consent)?;
        nest.update_config(|config| {
            match config.remotes.iter_mut().find(|known| known.name == name) {
                Some(known) => known.clone_from(&entry),
                None => config.remotes.push(entry.clone()),
            }
        })?;
        // Any other would overwrite an edit of the file that the user has not answered yet.
        if entry_named(nest, None)?.name == name {
            nest.write_settings()?;
        }
        self.describe_audience(nest, &entry)?;
        Ok(RemoteItem::of_nest(&entry))
    }

    /// Fetches first whatever only that remote has, and refuses if it cannot.
    pub fn remove_remote(&self, nest: &mut Nest, name: &str) -> Result<()> {
        let name = &entry_named(nest, Some(name))?.name.clone()[..];
        let is_own = entry_named(nest, None)?.name == name;
        fetch_all_promised(nest).map_err(|error| {
            error
                .about(format!("{name} is the last source of some content"))
                .with_hint("Run `nests pull --all` while it can be reached, then remove it.")
        })?;
        nest.update_config(|config| {
            config.remotes.retain(|entry| entry.name != name);
            config.sources.clear();
        })?;
        if is_own {
            nest.write_settings()?;
        }
        Ok(())
    }
}
