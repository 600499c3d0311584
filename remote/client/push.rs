//! Pushing: sending what the remote lacks, and making the Nest findable there.

use std::time::Duration;

use nests_engine::git::GitRemote;
use nests_engine::memory::Scope;
use nests_engine::store::{Objects, Store};
use nests_engine::sync::Transfer;
use nests_engine::{ErrorKind, Nest, Result, Time};
use serde::Serialize;

use super::audience::{Consent, Incoming, Reached};
use super::catalog::Found;
use super::remotes::entry_named;
use super::{Client, Remote, with_sandbox_advice};
use crate::backend::{pause_after_race, unknown};

/// How often a first push claims its name, since claims on two replicas of a server may both lose.
const CLAIMS: u64 = 5;
/// How often a push is sent, since gc on the remote may take away something that it relied on.
const SENDS: usize = 3;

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

/// The sorts of push.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Push {
    /// To the Nest's own remote, where it joins the repository's Nest if that is another.
    Joining,
    /// As the Nest that it is.
    AsItIs,
    /// As it is, and also whatever the remote has lost below what it holds.
    Mending,
}

impl Client {
    /// To the Nest's remote, or to the one called `name`. `public` allows a plain push to a remote
    /// that anyone can read, now and from now on.
    pub fn push(&self, nest: &mut Nest, name: Option<&str>, public: bool) -> Result<Pushed> {
        let mut entry = entry_named(nest, name)?.clone();
        let is_own = entry.name == entry_named(nest, None)?.name;
        // Accepting its readers does not name a remote that is only read.
        if public && self.is_named(nest, &entry)? {
            self.add_consent(
                &mut entry,
                Consent {
                    plain: false,
                    public,
                },
            )?;
        }
        let sort = if is_own { Push::Joining } else { Push::AsItIs };
        let pushed = self
            .connect_for_sending(nest, &entry)
            .and_then(|remote| {
                nest.snapshots().publish_runs()?;
                self.push_to(nest, &remote, sort)
            })
            .map_err(|error| with_sandbox_advice(nest, error))?;
        if !nest.is_sandboxed() {
            nest.update_config(|config| {
                for own in &mut config.remotes {
                    if public && own.name == entry.name {
                        own.clone_from(&entry);
                    }
                    own.synced |= own.location == entry.location;
                }
            })?;
            nest.set_note("push-failure", None)?;
        }
        Ok(pushed)
    }

    /// `remote` comes from [`Self::connect_for_sending`].
    pub(super) fn push_to(&self, nest: &mut Nest, remote: &Remote, sort: Push) -> Result<Pushed> {
        let git_remotes = self.checkout.remotes()?;
        let origin = git_remotes.first().filter(|_| sort == Push::Joining);
        // Opening the memory takes in the edits of its files.
        nest.memory(Scope::Project)?;
        let mut pushed = Pushed {
            remote: remote.location.to_string(),
            snapshots: 0,
            changed: false,
        };
        let mut target = self.target(nest, remote, &git_remotes, sort)?;
        let mut merged = Vec::new();
        let mut claims = 1;
        loop {
            let has_descriptor = target.heads().has_descriptor();
            let founds = origin.is_some()
                && !has_descriptor
                && !nest.config().standalone
                && nest.config().replaces.is_none();
            remember_copy(nest, remote)?;
            let sent = send(nest, remote, target, sort, &mut pushed)?;
            if !has_descriptor {
                // A new store gets its keyring after its first head, and before anyone can find it.
                self.own_place(nest, remote)?;
            }
            let mut name_is_taken = None;
            match remote.announce(&nest.descriptor(), has_descriptor, founds, &git_remotes) {
                Err(error) if founds && error.kind() == ErrorKind::Conflict => {
                    name_is_taken = Some(error)
                }
                announced => pushed.changed |= announced?,
            }
            if sent.holds_purged() {
                sent.collect_garbage(&[], Duration::ZERO, Time::now())?;
            }
            let gave_way = match origin {
                Some(origin) => self.merge_one_founded_beside(nest, remote, origin, &merged)?,
                None => None,
            };
            match (gave_way, name_is_taken) {
                (Some(gave_way), _) => merged.push(gave_way),
                (None, None) => break,
                (None, Some(error)) if claims == CLAIMS => return Err(error),
                (None, Some(_)) => {
                    pause_after_race(claims);
                    claims += 1;
                }
            }
            target = Store::open(self.own_place(nest, remote)?)?;
        }
        if let Some(origin) = origin {
            for gave_way in &merged {
                remote.discard(gave_way, Some(origin))?;
            }
        }
        Ok(pushed)
    }

    /// This Nest's store on the remote, or that of a twin which is there in its place.
    fn target(
        &self,
        nest: &mut Nest,
        remote: &Remote,
        git_remotes: &[GitRemote],
        sort: Push,
    ) -> Result<Store> {
        let own = Store::open(self.own_place(nest, remote)?)?;
        let config = nest.config();
        if own.heads().is_empty() {
            let location = remote.location.to_string();
            remote.check_mounted(
                config
                    .remotes
                    .iter()
                    .any(|entry| entry.synced && entry.location == location),
            )?;
            if sort == Push::Joining
                && let Some(twin) = remote.twin_of(config, git_remotes)?
            {
                return self.join(nest, &twin);
            }
        } else if config.unconfirmed || !own.is_blank() {
            self.require_of_this_project(nest, &remote.own(config), &own)?;
        }
        if nest.config().unconfirmed && !nest.is_sandboxed() {
            nest.update_config(|config| config.unconfirmed = false)?;
        }
        Ok(own)
    }

    fn require_of_this_project(&self, nest: &Nest, found: &Found, store: &Store) -> Result<()> {
        let incoming = Incoming {
            name: &found.description(),
            objects: &Objects::from(store.clone()),
            found: Some(found),
            reached: Reached::Unasked,
        };
        self.require_same_project(Some(nest), &incoming)
    }

    /// Goes on as part of `twin`, and returns its store.
    pub(super) fn join(&self, nest: &mut Nest, twin: &Found) -> Result<Store> {
        let (descriptor, store) = self.open_found(Some(nest.config()), twin)?;
        self.require_of_this_project(nest, twin, &store)?;
        (self.notify)(&format!(
            "{} already has a Nest for this repository, {}; this one joins it",
            twin.remote.location, twin.name
        ));
        self.go_on_as(nest, twin, &descriptor)?;
        Ok(store)
    }
}

/// Before anything is sent, so that a purge also finds what a push that was cut has left.
fn remember_copy(nest: &mut Nest, remote: &Remote) -> Result<()> {
    let link = remote.own(nest.config()).link();
    if nest.config().copies.contains(&link) || nest.is_sandboxed() {
        return Ok(());
    }
    nest.update_config(|config| config.copies.push(link))
}

/// Returns `target` as it is afterwards.
fn send(
    nest: &Nest,
    remote: &Remote,
    mut target: Store,
    sort: Push,
    pushed: &mut Pushed,
) -> Result<Store> {
    let deep = sort == Push::Mending;
    for _ in 0..SENDS {
        let mut state = nest.state()?;
        let mut plan = Transfer::plan(state.store(), &target, deep, &[]);
        if let Some(error) = plan.shortfall() {
            return Err(error);
        }
        state.fetch(nest, plan.chunks())?;
        // Fetching may have shown that some of them were purged.
        if !plan
            .chunks()
            .iter()
            .all(|chunk| state.store().contains(chunk.id()))
        {
            plan = Transfer::plan(state.store(), &target, deep, &[]);
        }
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
        let location = &remote.location;
        return Err(unknown(format!(
            "{location}: it accepted the push, but does not list it"
        )));
    }
    Ok(target)
}
