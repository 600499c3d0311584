//! Collecting, checking and purging, here and on the Nest's remotes.

use std::time::Duration;

use nests_engine::Time;
use nests_engine::config::RemoteEntry;
use nests_engine::store::{Collected, Health, Store};
use nests_engine::text::shell_word;
use nests_engine::upkeep::{Purge, Purged};
use nests_engine::{Nest, Result};
use serde::Serialize;

use super::Client;
use crate::Location;

/// What garbage collection did.
#[derive(Serialize)]
pub struct Upkeep {
    /// On this machine.
    pub local: Collected,
    /// On the Nest's remote, if that was collected too.
    pub remote: Option<Collected>,
}

/// What a check of the stores found.
#[derive(Serialize)]
pub struct Checked {
    /// Whether no problem is left.
    pub ok: bool,
    /// The local store's health. Its problems include the remote's.
    #[serde(flatten)]
    pub local: Health,
    /// Problems that were found, and are gone.
    pub repaired: Vec<String>,
}

impl Client {
    fn remote_store(
        &self,
        nest: &Nest,
        entry: &RemoteEntry,
        open: fn(nests_engine::store::Place) -> Result<Store>,
    ) -> Result<Store> {
        open(self.place(
            &self.connect_for_writing(nest, entry)?,
            &nest.config().nest,
            nest.key()?,
        ))
    }

    /// Drops what nothing has referred to for `grace`, here and, unless `here_only`, on the remote.
    pub fn gc(&self, nest: &Nest, grace: Duration, here_only: bool) -> Result<Upkeep> {
        let local = nest.upkeep().gc(grace)?;
        let entry = nest
            .config()
            .remotes
            .first()
            .filter(|entry| entry.synced && !here_only);
        let store = entry
            .map(|entry| self.remote_store(nest, entry, Store::open))
            .transpose()?
            .filter(|store| !store.heads().is_empty());
        Ok(Upkeep {
            local,
            remote: store
                .map(|store| store.collect_garbage(&[], grace, Time::now()))
                .transpose()?,
        })
    }

    /// With `repair`, each side is mended from the other. With `remote`, that is read whole too.
    pub fn fsck(&self, nest: &mut Nest, repair: bool, remote: bool) -> Result<Checked> {
        let entry = nest
            .config()
            .remotes
            .first()
            .filter(|entry| entry.synced)
            .cloned();
        let check_remote = |nest: &Nest, mend: bool| {
            let Some(entry) = entry.as_ref().filter(|_| remote || repair) else {
                return Ok(Vec::new());
            };
            // The cache would hide damage to the remote's own copies.
            let store =
                self.remote_store(nest, entry, |place| Store::salvage(place.without_cache()))?;
            let health = store.check(false)?;
            if mend && !health.problems.is_empty() {
                store.drop_damage(&health, Time::now())?;
            }
            Ok::<_, nests_engine::Error>(
                health
                    .problems
                    .iter()
                    .map(|problem| format!("{}: {problem}", entry.location))
                    .collect(),
            )
        };
        let mut local = nest.upkeep().fsck(repair)?;
        let there = check_remote(nest, repair)?;
        let needs_pull = !local.problems.is_empty();
        local.problems.extend(there.iter().cloned());
        if !repair || local.problems.is_empty() {
            return Ok(Checked {
                ok: local.problems.is_empty(),
                local,
                repaired: Vec::new(),
            });
        }
        if let Some(entry) = &entry {
            let pulled = if needs_pull {
                self.pull(None, true).map(|(fresh, _)| *nest = fresh)
            } else {
                Ok(())
            };
            let pushed = if there.is_empty() {
                Ok(())
            } else {
                self.push_to(nest, entry, false, true).map(drop)
            };
            [pulled, pushed]
                .into_iter()
                .filter_map(Result::err)
                .for_each(|error| (self.notify)(&error.to_string()));
        }
        let mut after = nest.upkeep().fsck(false)?;
        after.problems.extend(if there.is_empty() {
            there
        } else {
            check_remote(nest, false)?
        });
        local
            .problems
            .retain(|problem| !after.problems.contains(problem));
        Ok(Checked {
            ok: after.problems.is_empty(),
            local: after,
            repaired: local.problems,
        })
    }

    /// Returns what went, and the places that it could not reach.
    pub fn purge(&self, mut nest: Nest, target: &Purge) -> Result<(Purged, Vec<String>)> {
        let entries: Vec<_> = nest
            .config()
            .remotes
            .iter()
            .filter(|entry| entry.synced)
            .cloned()
            .collect();
        for entry in &entries {
            nest = self.pull(Some(&entry.name), true)?.0;
        }
        let mut state = nest.state()?;
        let promised = self.promised(state.store());
        state.fetch(&nest, promised)?;
        drop(state);

        let purged = nest.upkeep().purge(target)?;
        let mut beyond = vec![
            "bundles and pages that were already sent".to_owned(),
            "other replicas, until they pull and run `nests gc`, and whatever they have not pushed yet"
                .into(),
            "your own files and commits, which a later snapshot may carry again".into(),
        ];
        let personal = self.home.path("personal");
        if matches!(target, Purge::Text(_)) && personal.exists() && !nest.is_personal() {
            let folder = shell_word(&personal.to_string_lossy());
            beyond.push(format!(
                "your personal Nest, unless you run this purge with -C {folder} too"
            ));
        }
        for entry in &entries {
            let unsent = |error: nests_engine::Error| {
                error.with_hint(
                    "It is purged here. To purge it there, mend that and run the same command again.",
                )
            };
            self.push_to(&mut nest, entry, false, false)
                .map_err(unsent)?;
            // Replaced checkpoints that only the remote still has may hold it too.
            self.remote_store(&nest, entry, Store::open)
                .and_then(|store| store.collect_garbage(&[], Duration::ZERO, Time::now()))
                .map_err(unsent)?;
            match self.stored(&entry.location)? {
                Location::Server(url) if self.empty_trash(&url, &nest.config().nest).is_err() => {
                    beyond.push(format!(
                        "the trash of {url}, for 30 days, unless an admin runs this purge too"
                    ));
                }
                location if location.is_git() => beyond.push(format!(
                    "unreferenced objects on {location}, until that host collects them"
                )),
                Location::S3 { .. } => beyond.push(format!(
                    "old versions on {}, if the bucket keeps them",
                    entry.location
                )),
                _ => {}
            }
        }
        Ok((purged, beyond))
    }
}
