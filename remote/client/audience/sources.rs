//! What may enter a Nest, and so leave with its next push.

use nests_engine::config::Config;
use nests_engine::history::BaseCommits;
use nests_engine::object::Oid;
use nests_engine::store::{Descriptor, Objects, Store};
use nests_engine::text::shell_word;
use nests_engine::{Error, ErrorKind, Nest, Result};

use super::encrypting_command;
use crate::Location;
use crate::backend::GitBackend;
use crate::client::Client;
use crate::client::catalog::Found;

/// How a source was come by.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::client) enum Reached {
    /// The user gave a link or a bundle, which names one Nest.
    ByLink,
    /// The user named a remote, and the repository's Nest was looked up there.
    RemoteNamed,
    /// Through the Nest's own remote, or by discovery.
    Unasked,
}

/// A store that is about to be read into this checkout's Nest, or to take its place.
pub(in crate::client) struct Incoming<'a> {
    /// What messages call it.
    pub name: &'a str,
    pub objects: &'a Objects,
    /// `None` for a bundle.
    pub found: Option<&'a Found>,
    pub reached: Reached,
}

/// Whether this checkout has exchanged data with `found` before, as one of this project.
pub(in crate::client) fn is_admitted(config: &Config, found: &Found) -> bool {
    if config.unconfirmed && config.nest == found.id {
        return false;
    }
    let location = found.remote.location.to_string();
    let is_synced = config
        .remotes
        .iter()
        .any(|entry| entry.synced && entry.location == location);
    config.sources.contains(&found.link()) || (is_synced && config.nest == found.id)
}

impl Client {
    /// Refuses a store of another project. Nothing has been stored or sent when it does.
    pub(in crate::client) fn require_same_project(
        &self,
        nest: Option<&Nest>,
        incoming: &Incoming,
    ) -> Result<()> {
        let mut local = None;
        if let Some(nest) = nest {
            if let Some(found) = incoming.found {
                let config = nest.config();
                if config.unconfirmed
                    && config.nest == found.id
                    && incoming.reached != Reached::ByLink
                {
                    self.require_filed_here(found)?;
                } else if is_admitted(config, found) {
                    return Ok(());
                }
            }
            local = Some(nest.state()?.store().clone());
        }
        if local
            .as_ref()
            .is_some_and(|local| local.overlaps(incoming.objects.store()))
        {
            return Ok(());
        }
        let commits = BaseCommits::of(incoming.objects);
        let all = commits.all();
        if self.checkout.has_any_of(&all)? {
            return Ok(());
        }
        // A clone that is behind or shallow lacks commits of its own project.
        if let Some(found) = incoming.found
            && found
                .remote
                .filed_under(&found.id, &self.checkout.remotes()?)?
                .is_some()
        {
            return Ok(());
        }
        if !self.checkout.has_history()?
            && (all.is_empty() || belongs_to_no_project(nest, local.as_ref()))
        {
            return Ok(());
        }
        if all.is_empty() {
            // With no commit to go by, only being kept in this very repository speaks for it.
            return match incoming.found.map(|found| &found.remote.location) {
                Some(Location::GitRemote(_)) => Ok(()),
                _ => Err(stands_on_nothing(incoming)),
            };
        }
        if !commits.expected.is_empty() && self.git_remotes_have_any(&commits.expected, incoming)? {
            return Ok(());
        }
        Err(of_another_project(incoming, all[0]))
    }

    /// A project that was made from a template has its `config.json`, and may have its first
    /// commits too. So a Nest that only that file names must be this repository's on its remote.
    fn require_filed_here(&self, found: &Found) -> Result<()> {
        if matches!(found.remote.location, Location::GitRemote(_))
            || found
                .remote
                .filed_under(&found.id, &self.checkout.remotes()?)?
                .is_some()
        {
            return Ok(());
        }
        let error = ErrorKind::Refused.error(format!(
            ".nests/config.json names nests://{}, which {} holds for another repository, so nothing was read or sent",
            found.name, found.remote.location
        ));
        Err(error.with_hint(format!(
            "If the file was copied from another project, run `nests init --new`. If this is that project, run: nests pull {}",
            shell_word(&found.link())
        )))
    }

    fn git_remotes_have_any(&self, commits: &[Oid], incoming: &Incoming) -> Result<bool> {
        let mut failure = None;
        for remote in self.checkout.remotes()? {
            match GitBackend::new(&self.checkout.root, &remote.name, self.patience)
                .has_any_of(commits)
            {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error) => failure = failure.or(Some(error.about(&remote.name))),
            }
        }
        let Some(error) = failure else {
            return Ok(false);
        };
        let error = error.about(format!(
            "this repository lacks commit {}, which {} stands on, and could not ask whether it is this project's",
            commits[0], incoming.name
        ));
        Err(error.with_hint("Nothing was read or sent. Run `git fetch`, then try again."))
    }

    /// Refuses to read an encrypted store into a Nest that would pass it on in plain form. One with
    /// no remote passes on nothing yet, and takes the key instead.
    pub(in crate::client) fn keep_encrypted(
        &self,
        nest: &mut Nest,
        source: &Descriptor,
        name: &str,
    ) -> Result<()> {
        if source.key_check.is_none() || nest.config().key_check.is_some() {
            return Ok(());
        }
        if let Some(entry) = nest.config().remotes.first() {
            let error = ErrorKind::Refused.error(format!(
                "{name} is encrypted, and this Nest would pass it on to {} in plain form, so nothing was read",
                entry.location
            ));
            return Err(error.with_hint(format!(
                "Take it up in another clone, or encrypt this Nest first: {}",
                encrypting_command(nest)
            )));
        }
        nest.update_config(|config| config.key_check.clone_from(&source.key_check))?;
        (self.notify)(&format!(
            "{name} is encrypted, so from now on this Nest is too, with the same key"
        ));
        nest.write_settings()
    }
}

/// For a repository with no commit: whether nothing else ties it to a project either.
fn belongs_to_no_project(nest: Option<&Nest>, local: Option<&Store>) -> bool {
    nest.is_none_or(|nest| !nest.is_personal() && nest.config().remotes.is_empty())
        && local.is_none_or(Store::is_blank)
}

fn stands_on_nothing(incoming: &Incoming) -> Error {
    let error = ErrorKind::Refused.error(format!(
        "nothing shows that {} is of this project: it has no snapshot that stands on a commit",
        incoming.name
    ));
    error.with_hint("Nothing was read or sent. If it is, have its sender take a snapshot after a commit, and send that.")
}

fn of_another_project(incoming: &Incoming, commit: Oid) -> Error {
    let error = ErrorKind::Refused.error(format!(
        "{} is of another project: this repository lacks commit {commit}, and every other that it stands on",
        incoming.name
    ));
    error.with_hint(
        "Nothing was read or sent. Check that this is the right folder. If it is, `git fetch` the sender's commits, or ask for: nests snapshot --with-commits",
    )
}
