//! Pushing, and deciding whether a remote may be sent anything.

use std::time::Duration;

use nests_engine::Time;
use nests_engine::config::RemoteEntry;
use nests_engine::git::GitRemote;
use nests_engine::memory::Scope;
use nests_engine::store::Store;
use nests_engine::sync::Transfer;
use nests_engine::{ErrorKind, Nest, Result};
use serde::Serialize;

use super::catalog::Found;
use super::{Client, Remote, no_remote, with_sandbox_advice};
use crate::Location;
use crate::backend::{GitBackend, pause_after_race, unknown};

/// What a push did.
#[derive(Serialize)]
pub struct Pushed {
    /// Where it went.
    pub remote: String,
    /// How many snapshots were new there.
    pub snapshots: usize,
    /// Whether anything was written there.
    pub changed: bool,
}

impl Client {
    /// To the Nest's remote, or to the one called `name`. `public` allows a plain push to a
    /// repository that anyone can read, now and from now on.
    pub fn push(&self, nest: &mut Nest, name: Option<&str>, public: bool) -> Result<Pushed> {
        let remotes = &nest.config().remotes;
        let index = match name {
            Some(name) => remotes
                .iter()
                .position(|entry| entry.name == name)
                .ok_or_else(|| super::init::no_such_remote(name))?,
            None => remotes.first().map(|_| 0).ok_or_else(no_remote)?,
        };
        let mut entry = remotes[index].clone();
        entry.public |= public;
        let pushed = self
            .push_to(nest, &entry, index == 0, false)
            .map_err(|error| with_sandbox_advice(nest, error))?;
        if !nest.is_sandboxed() {
            nest.update_config(|config| {
                for own in config
                    .remotes
                    .iter_mut()
                    .filter(|own| own.location == entry.location)
                {
                    own.synced = true;
                    own.public = entry.public;
                }
            })?;
            nest.set_note("push-failure", None)?;
        }
        Ok(pushed)
    }

    /// Connects to a remote that the user has approved for this Nest's data.
    pub(super) fn connect_for_writing(&self, nest: &Nest, entry: &RemoteEntry) -> Result<Remote> {
        let location = self.stored(&entry.location)?;
        if !entry.approved && !self.user_remotes()?.contains(&location) {
            let error = ErrorKind::Refused.error(format!("{location} is named only by this repository's .nests/config.json, so nothing is sent to it yet"));
            return Err(error.with_hint(format!(
                "If you trust it, run: nests init --remote {}",
                nests_engine::text::shell_word(&entry.location)
            )));
        }
        if let (Location::GitRemote(remote) | Location::Git(remote), None, false) =
            (&location, &nest.config().key_check, entry.public)
            && GitBackend::new(&self.checkout.root, remote, self.patience).is_public()?
        {
            let error = ErrorKind::Refused.error(format!(
                "{location} is public: anyone could read this Nest's files, commands and notes"
            ));
            return Err(error.with_hint(
                "Encrypt it with: nests init --encrypt, or accept that with: nests push --public",
            ));
        }
        self.connect(location)
    }

    pub(super) fn warn_of_audience(&self, nest: &Nest, location: &Location) {
        if location.is_git() && nest.config().key_check.is_none() {
            (self.notify)(&format!(
                "everyone who can read {location} can read this Nest: its files, commands and notes. To prevent that, run `nests init --encrypt` before the first push."
            ));
        }
    }

    pub(super) fn push_to(
        &self,
        nest: &mut Nest,
        entry: &RemoteEntry,
        may_join: bool,
        deep: bool,
    ) -> Result<Pushed> {
        const ATTEMPTS: u64 = 5;
        let remote = self.connect_for_writing(nest, entry)?;
        let git_remotes = self.checkout.remotes()?;
        let origin = git_remotes.first().filter(|_| may_join);
        nest.memory(Scope::Project)?;
        let mut pushed = Pushed {
            remote: remote.location.to_string(),
            snapshots: 0,
            changed: false,
        };
        let mut merged = Vec::new();
        let mut attempt = 1;
        let mut target = self.target(nest, &remote, entry, &git_remotes, may_join)?;
        if !entry.synced {
            self.warn_of_audience(nest, &remote.location);
        }
        loop {
            let has_descriptor = target.heads().has_descriptor();
            let founds = origin.is_some() && !has_descriptor && !nest.config().standalone;
            let sent = self.send(nest, &remote, target, deep, &mut pushed)?;
            let taken =
                match remote.announce(&nest.descriptor(), has_descriptor, founds, &git_remotes) {
                    Err(error) if founds && error.kind() == ErrorKind::Conflict => Some(error),
                    announced => {
                        pushed.changed |= announced?;
                        None
                    }
                };
            if sent.holds_purged() {
                sent.collect_garbage(&[], Duration::ZERO, Time::now())?;
            }
            let gave_way = origin.map_or(Ok(None), |origin| {
                self.merge_one_founded_beside(nest, &remote, origin, &merged)
            })?;
            match (gave_way, taken) {
                (Some(gave_way), _) => merged.push(gave_way),
                (None, None) => break,
                (None, Some(error)) if attempt == ATTEMPTS => return Err(error),
                // Claims on two replicas of a server may both have lost.
                (None, Some(_)) => {
                    pause_after_race(attempt);
                    attempt += 1;
                }
            }
            target = Store::open(self.place(&remote, &nest.config().nest, nest.key()?))?;
        }
        if let Some(origin) = origin {
            for gave_way in &merged {
                remote.discard(gave_way, origin)?;
            }
        }
        Ok(pushed)
    }

    /// This Nest's store on the remote, or that of a twin which is there in its place.
    fn target(
        &self,
        nest: &mut Nest,
        remote: &Remote,
        entry: &RemoteEntry,
        git_remotes: &[GitRemote],
        may_join: bool,
    ) -> Result<Store> {
        let own = Store::open(self.place(remote, &nest.config().nest, nest.key()?))?;
        if !own.heads().is_empty() {
            return Ok(own);
        }
        remote.check_mounted(entry.synced)?;
        let twin = remote
            .twin_of(nest.config(), git_remotes)?
            .filter(|_| may_join);
        twin.map_or(Ok(own), |twin| self.join(nest, &twin))
    }

    /// Goes on as part of `twin`, and returns its store.
    pub(super) fn join(&self, nest: &mut Nest, twin: &Found) -> Result<Store> {
        let (descriptor, store) = self.open_found(Some(nest.config()), twin)?;
        (self.notify)(&format!(
            "{} already has a Nest for this repository, {}; this one joins it",
            twin.remote.location, twin.name
        ));
        nest.update_config(|config| {
            config.nest = descriptor.id;
            config.name = descriptor.name;
            config.key_check = descriptor.key_check;
            twin.add_as_source(config);
        })?;
        nest.write_settings().map(|()| store)
    }

    /// Returns `target` as it is afterwards.
    fn send(
        &self,
        nest: &Nest,
        remote: &Remote,
        mut target: Store,
        deep: bool,
        pushed: &mut Pushed,
    ) -> Result<Store> {
        // Once more if gc on the remote took away something that this push relied on.
        for _ in 0..3 {
            let mut state = nest.state()?;
            let plan = Transfer::plan(state.store(), &target, deep, &[]);
            plan.shortfall().map_or(Ok(()), Err)?;
            state.fetch(&nest, plan.chunks())?;
            let plan = if plan
                .chunks()
                .iter()
                .all(|chunk| state.store().contains(chunk.id()))
            {
                plan
            } else {
                Transfer::plan(state.store(), &target, deep, &[])
            };
            pushed.snapshots += plan.snapshots();
            if !plan.apply(state.store(), &target, Time::now())? {
                break;
            }
            pushed.changed = true;
            target = target.reopen()?;
            if !target.may_have_holes() {
                break;
            }
        }
        if target.heads().is_empty() {
            return Err(unknown(format!(
                "{}: it accepted the push, but does not list it",
                remote.location
            )));
        }
        Ok(target)
    }
}
