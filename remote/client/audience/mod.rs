//! The one decision about the audience: what may go where.
//!
//! Sync has no filter, so all that enters the shared store leaves with the next push. The decision
//! is therefore made at both ends:
//!
//! - **In** (`sources`): a source is this project's, and if it is encrypted, so is the Nest.
//! - **Out** (here): the user named the remote, `.nests/config.json` says nothing else (`settings`),
//!   and a plain Nest goes only to readers who are shown to be restricted (`plain`).
//! - **Beyond the Nest's readers** (`crate::handout`): a link or a plain bundle holds no secret.
//!
//! Nothing can pass it by: only this module makes a [`Remote`] that can be written to.

mod plain;
mod settings;
mod sources;

use nests_engine::config::RemoteEntry;
use nests_engine::git::{Fingerprint, GitRemote};
use nests_engine::history::chunks_to_search;
use nests_engine::object::Snapshot;
use nests_engine::secrets::Secrets;
use nests_engine::text::shell_word;
use nests_engine::{Error, ErrorKind, Nest, Result};
pub(super) use sources::{Incoming, Reached, is_admitted};

use super::catalog::Found;
use super::{Client, Remote};
use crate::Location;
use crate::backend::GitBackend;
use crate::handout::{Handout, refuse_secrets};

/// What the user has just said of a remote, beyond naming it.
#[derive(Clone, Copy, Default)]
pub struct Consent {
    /// It may hold a plain Nest although its readers cannot be established.
    pub plain: bool,
    /// It may hold a plain Nest although anyone can read it.
    pub public: bool,
}

/// The git remote that the checkout's own work is pushed to. What it was forked from is not that.
fn own_origin(git_remotes: &[GitRemote]) -> Option<&GitRemote> {
    match git_remotes {
        [only] if only.name != "upstream" => Some(only),
        all => all.iter().find(|remote| remote.name == "origin"),
    }
}

/// The command that makes `entry` a place to push to.
fn naming_command(nest: &Nest, entry: &RemoteEntry) -> String {
    let location = shell_word(&entry.location);
    match nest.config().remotes.first() {
        Some(first) if first.name == entry.name => format!("nests init --remote {location}"),
        _ => format!("nests remote add {} {location}", shell_word(&entry.name)),
    }
}

impl Client {
    /// A remote for sending this Nest's data to.
    pub(super) fn connect_for_sending(&self, nest: &Nest, entry: &RemoteEntry) -> Result<Remote> {
        self.require_settings_agree(nest)?;
        let remote = self.connect_for_erasing(nest, entry)?;
        if nest.config().key_check.is_none() {
            self.require_fit_for_plain(nest, entry, &remote)?;
        }
        Ok(remote)
    }

    /// A remote for rewriting and deleting what it holds already, which widens no audience.
    pub(super) fn connect_for_erasing(&self, nest: &Nest, entry: &RemoteEntry) -> Result<Remote> {
        if !self.is_named(nest, entry)? {
            return Err(only_read(nest, entry));
        }
        self.connect_with(self.stored(&entry.location)?, WritePermit::GRANTED)
    }

    /// A store that this checkout has pushed to, by its link in `Config::copies`, for erasing from.
    pub(super) fn connect_to_copy(&self, link: &str) -> Result<Found> {
        let mut found = self.at_link(link)?;
        found.remote = self.connect_with(found.remote.location, WritePermit::GRANTED)?;
        Ok(found)
    }

    /// Whether the user named `entry` on this machine, or it is the checkout's own origin and the
    /// Nest was found there.
    pub(super) fn is_named(&self, nest: &Nest, entry: &RemoteEntry) -> Result<bool> {
        let location = self.stored(&entry.location)?;
        if self.is_own_origin(&location)? {
            let prefix = nest.config().nest.prefix();
            return Ok(entry.approved || !self.connect(location)?.backend.list(&prefix)?.is_empty());
        }
        if let Location::GitRemote(_) = location {
            // A name says little: it may be an upstream's, or lead elsewhere than when it was given.
            return Ok(entry.approved && self.leads_where_it_did(entry, &location)?);
        }
        if entry.approved {
            return Ok(true);
        }
        if !self.user_remotes()?.contains(&location) {
            return Ok(false);
        }
        // The user named the place for all repositories, which says nothing of an upstream's Nest.
        let git_remotes = self.checkout.remotes()?;
        if git_remotes.iter().all(|remote| remote.name == "origin") {
            return Ok(true);
        }
        let filed_under = self
            .connect(location)?
            .filed_under(&nest.config().nest, &git_remotes)?;
        Ok(filed_under
            .is_none_or(|found| own_origin(&git_remotes).is_some_and(|own| own.name == found.name)))
    }

    fn is_own_origin(&self, location: &Location) -> Result<bool> {
        let Location::GitRemote(name) = location else {
            return Ok(false);
        };
        Ok(own_origin(&self.checkout.remotes()?).is_some_and(|own| own.name == *name))
    }

    /// Whether it is what the checkout was forked from, by that name or by its URL.
    fn is_upstream(&self, location: &Location) -> Result<bool> {
        let git_remotes = self.checkout.remotes()?;
        let Some(upstream) = git_remotes.iter().find(|remote| remote.name == "upstream") else {
            return Ok(false);
        };
        Ok(match location {
            Location::GitRemote(name) => *name == upstream.name,
            Location::Git(url) => {
                Fingerprint::of_remote(url, &self.checkout.root) == upstream.fingerprint
            }
            _ => false,
        })
    }

    /// The entry for the remote where a checkout that had no Nest has just joined one.
    pub(super) fn entry_for_joined(
        &self,
        name: &str,
        location: &Location,
        reached: Reached,
    ) -> Result<RemoteEntry> {
        let mut entry = RemoteEntry::new(name, location.to_string(), false);

        if self.is_own_origin(location)?
            || (reached == Reached::RemoteNamed && !self.is_upstream(location)?)
        {
            self.approve(&mut entry, Consent::default())?;
        }
        Ok(entry)
    }

    /// Records that the user named `entry`, and what else they said of it.
    pub(super) fn approve(&self, entry: &mut RemoteEntry, consent: Consent) -> Result<()> {
        entry.approved = true;
        self.add_consent(entry, consent)
    }

    /// Records `consent` for the repositories that `entry` leads to now, and ends any for others.
    pub(super) fn add_consent(&self, entry: &mut RemoteEntry, consent: Consent) -> Result<()> {
        let addresses = self.addresses(&self.stored(&entry.location)?)?;
        if !entry.addresses.is_empty() && entry.addresses != addresses {
            entry.plain = false;
            entry.public = false;
        }
        entry.addresses = addresses;
        entry.plain |= consent.plain;
        entry.public |= consent.public;
        Ok(())
    }

    fn git_backend(&self, location: &Location) -> Option<GitBackend> {
        let (Location::GitRemote(remote) | Location::Git(remote)) = location else {
            return None;
        };
        Some(GitBackend::new(&self.checkout.root, remote, self.patience))
    }

    /// Empty unless `location` is reached through git, whose settings can send it anywhere.
    fn addresses(&self, location: &Location) -> Result<Vec<String>> {
        match self.git_backend(location) {
            Some(git) => git.addresses(),
            None => Ok(Vec::new()),
        }
    }

    fn leads_where_it_did(&self, entry: &RemoteEntry, location: &Location) -> Result<bool> {
        Ok(self.addresses(location)? == entry.addresses)
    }

    /// Refuses to hand `snapshot` to whoever gets a link or a bundle if it holds a secret.
    pub(super) fn clear_handout(
        &self,
        nest: &Nest,
        snapshot: &Snapshot,
        handout: Handout,
    ) -> Result<()> {
        let mut state = nest.state()?;
        let chunks = chunks_to_search(&state.objects, snapshot)?;
        state.fetch(nest, chunks)?;
        refuse_secrets(
            &state.objects,
            snapshot,
            &Secrets::from_environment(),
            handout,
        )
    }
}

/// Whether a connection may write. Only this module can grant that.
pub(super) struct WritePermit(bool);

impl WritePermit {
    const GRANTED: Self = Self(true);
    pub(super) const NONE: Self = Self(false);

    pub(super) fn is_granted(&self) -> bool {
        self.0
    }
}

pub(super) fn only_read(nest: &Nest, entry: &RemoteEntry) -> Error {
    let error = ErrorKind::Refused.error(format!(
        "this checkout reads from {}, but you have not named that as a place to push to, so nothing is sent to it",
        entry.location
    ));
    error.with_hint(format!(
        "To push there, run `{}`. To push to a remote of your own: nests init --remote REMOTE",
        naming_command(nest, entry)
    ))
}

/// A Nest that a remote holds in plain form has to be deleted there too.
fn encrypting_command(nest: &Nest) -> &'static str {
    if nest.config().remotes.iter().any(|entry| entry.synced) {
        "nests encrypt"
    } else {
        "nests init --encrypt"
    }
}
