//! Moving a plain Nest to an encrypted copy, and deleting the plain one from its remotes.

use nests_engine::config::{Home, RemoteEntry};
use nests_engine::store::{Key, NestId};
use nests_engine::{ErrorKind, Nest, Result};
use serde::Serialize;

use super::Client;
use super::catalog::Found;
use super::promised::fetch_all_promised;
use crate::Location;

/// What [`Client::encrypt`] did.
#[derive(Serialize)]
pub struct Encrypted {
    /// The id of the encrypted Nest.
    pub nest: NestId,
    /// The remotes that now hold it in place of the plain one.
    pub remotes: Vec<String>,
}

impl Client {
    /// If it is cut, the same call finishes the job.
    pub fn encrypt(&self, mut nest: Nest) -> Result<Encrypted> {
        let mut entries = Vec::new();
        for entry in &nest.config().remotes {
            if self.is_named(&nest, entry)? {
                entries.push(entry.clone());
            }
        }
        let plain = match nest.config().replaces.clone() {
            Some(plain) => plain,
            None if nest.config().key_check.is_some() => {
                return Err(ErrorKind::Refused
                    .error("this Nest is encrypted already")
                    .with_hint("To send it, run: nests push"));
            }
            None => {
                for entry in entries.iter().filter(|entry| entry.synced) {
                    nest = self.pull(Some(&entry.name), true)?.0;
                }
                fetch_all_promised(&nest)?;
                self.take_new_identity(&mut nest)?
            }
        };
        for entry in &entries {
            self.replace_copy(&mut nest, entry, &plain)?;
        }
        nest.update_config(|config| {
            config.replaces = None;
            config
                .copies
                .retain(|link| !link.contains(&plain.to_string()));
        })?;
        Ok(Encrypted {
            nest: nest.config().nest.clone(),
            remotes: entries.into_iter().map(|entry| entry.location).collect(),
        })
    }

    /// Returns the id of the plain Nest.
    fn take_new_identity(&self, nest: &mut Nest) -> Result<NestId> {
        let key = Home::supplied_key()?.unwrap_or_else(Key::generate);
        self.home.add_key(&key)?;
        let plain = nest.config().nest.clone();
        nest.update_config(|config| {
            config.replaces = Some(plain.clone());
            config.nest = NestId::generate();
            config.key_check = Some(key.check());
            config.sources.clear();
            for entry in &mut config.remotes {
                entry.synced = false;
            }
        })?;
        nest.write_settings()?;
        Ok(plain)
    }

    fn replace_copy(&self, nest: &mut Nest, entry: &RemoteEntry, plain: &NestId) -> Result<()> {
        let remote = self.connect_for_erasing(nest, entry)?;
        let old = Found {
            id: plain.clone(),
            ..remote.own(nest.config())
        };
        let git_remotes = self.checkout.remotes()?;
        // A server gives a name to one Nest only. All of the plain one is here by now.
        if let Location::Server(url) = &remote.location {
            remote.discard(&old, git_remotes.first())?;
            self.account(url)?.purge_trash(plain)?;
        }
        self.push(nest, Some(&entry.name), false)?;
        self.connect_for_erasing(nest, entry)?
            .discard(&old, git_remotes.first())
    }
}
