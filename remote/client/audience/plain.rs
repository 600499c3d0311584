//! Where a Nest may go without encryption: to readers who are shown to be restricted, or whom the
//! user accepted. Unknown is not private.

use std::time::{Duration, Instant};

use nests_engine::config::RemoteEntry;
use nests_engine::text::shell_word;
use nests_engine::{ErrorKind, Nest, Result};

use super::{encrypting_command, naming_command};
use crate::Location;
use crate::backend::{GitBackend, Readers, S3Backend};
use crate::client::{Client, Remote};

impl Client {
    pub(super) fn require_fit_for_plain(
        &self,
        nest: &Nest,
        entry: &RemoteEntry,
        remote: &Remote,
    ) -> Result<()> {
        let location = &remote.location;
        // An entry with no addresses was given its consent before those were recorded.
        let consent_holds = (entry.plain || entry.public)
            && (entry.addresses.is_empty() || self.leads_where_it_did(entry, location)?);
        if consent_holds && entry.public {
            return Ok(());
        }
        let naming = naming_command(nest, entry);
        let encrypt = encrypting_command(nest);
        match self.readers(location)? {
            Readers::Restricted => Ok(()),
            Readers::Unknown(_) if consent_holds => Ok(()),
            Readers::Unknown(why) => {
                // A remote that cannot be reached at all should say so, not ask for a decision.
                remote.backend.list("slugs/")?;
                let error = ErrorKind::Refused.error(format!(
                    "Nests cannot tell who can read {location} ({why}), so this plain Nest was not sent"
                ));
                Err(error.with_hint(format!(
                    "Encrypt it with `{encrypt}`, or if all who can read there may read it, run: {naming} --plain"
                )))
            }
            Readers::Anyone => {
                let error = ErrorKind::Refused.error(format!(
                    "{location} is public: anyone could read this Nest's files, commands and notes"
                ));
                let mut accept = String::from("nests push --public");
                if nest
                    .config()
                    .remotes
                    .first()
                    .is_some_and(|first| first.name != entry.name)
                {
                    accept += &format!(" {}", shell_word(&entry.name));
                }
                Err(error.with_hint(format!(
                    "Encrypt it with `{encrypt}`, or accept that with: {accept}"
                )))
            }
        }
    }

    /// Whether it is a git repository that is seen to answer without credentials.
    pub(in crate::client) fn is_public_repository(&self, location: &Location) -> bool {
        // The answer is a courtesy, and must not use up the time of whoever asks.
        let hurried = self.until(Instant::now() + Duration::from_secs(2));
        hurried.git_backend(location).is_some_and(|git| {
            git.readers()
                .is_ok_and(|readers| readers == Readers::Anyone)
        })
    }

    /// It is asked at every push, since a repository or a bucket can be made public at any time.
    fn readers(&self, location: &Location) -> Result<Readers> {
        let readers = match location {
            Location::Git(remote) | Location::GitRemote(remote) => {
                GitBackend::new(&self.checkout.root, remote, self.patience).readers()
            }
            Location::S3 { bucket, prefix } => {
                S3Backend::new(bucket, prefix, self.patience).and_then(|bucket| bucket.readers())
            }
            Location::Server(url) => Ok(Readers::behind_credentials_at(url)),
            // By the permissions that its owner gave it.
            Location::Directory(_) => Ok(Readers::Restricted),
        };
        readers.map_err(|error| error.about(location))
    }

    /// Tells the user who will read a plain Nest on a git remote that they have just named, or what
    /// is still needed before anything goes there. It uses no network.
    pub(in crate::client) fn describe_audience(
        &self,
        nest: &Nest,
        entry: &RemoteEntry,
    ) -> Result<()> {
        let location = self.stored(&entry.location)?;
        let Some(git) = self
            .git_backend(&location)
            .filter(|_| nest.config().key_check.is_none())
        else {
            return Ok(());
        };
        let encrypt = encrypting_command(nest);
        match git.readers_without_asking()? {
            Readers::Unknown(why) if !entry.plain && !entry.public => (self.notify)(&format!(
                "Nests cannot tell who can read {location} ({why}). Nothing is sent there until you run `{encrypt}`, or `{} --plain`.",
                naming_command(nest, entry)
            )),
            _ if !entry.synced => (self.notify)(&format!(
                "everyone who can read {location} can read this Nest, as they can its branches. To keep it from them, run `{encrypt}` before the first push."
            )),
            _ => {}
        }
        Ok(())
    }
}
