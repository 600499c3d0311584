//! Collecting and checking, here and on the Nest's remote.

use std::time::Duration;

use nests_engine::Time;
use nests_engine::config::RemoteEntry;
use nests_engine::store::{Collected, Health, Store};
use nests_engine::{Nest, Result};
use serde::Serialize;

use super::Client;
use super::push::Push;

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

/// The Nest's own remote, if that has held it.
fn synced_remote(nest: &Nest) -> Option<RemoteEntry> {
    nest.config()
        .remotes
        .first()
        .filter(|entry| entry.synced)
        .cloned()
}

impl Client {
    /// Drops what nothing has referred to for `grace`, here and, unless `here_only`, on the remote.
    /// A remote that is only read is left alone.
    pub fn gc(&self, nest: &Nest, grace: Duration, here_only: bool) -> Result<Upkeep> {
        let mut upkeep = Upkeep {
            local: nest.upkeep().gc(grace)?,
            remote: None,
        };
        if !here_only
            && let Some(entry) = synced_remote(nest)
            && self.is_named(nest, &entry)?
        {
            let remote = self.connect_for_erasing(nest, &entry)?;
            let store = Store::open(self.own_place(nest, &remote)?)?;
            if !store.heads().is_empty() {
                upkeep.remote = Some(store.collect_garbage(&[], grace, Time::now())?);
            }
        }
        Ok(upkeep)
    }

    /// With `repair`, each side is mended from the other. With `remote`, that is read whole too.
    pub fn fsck(&self, nest: &mut Nest, repair: bool, remote: bool) -> Result<Checked> {
        let entry = synced_remote(nest).filter(|_| remote || repair);
        let mut health = nest.upkeep().fsck(repair)?;
        let is_damaged_here = !health.problems.is_empty();
        let mut damaged_remote = None;
        if let Some(entry) = &entry {
            let problems = self.check_remote(nest, entry, repair)?;
            if !problems.is_empty() {
                damaged_remote = Some(entry);
            }
            health.problems.extend(problems);
        }
        if !repair || health.problems.is_empty() {
            return Ok(Checked {
                ok: health.problems.is_empty(),
                local: health,
                repaired: Vec::new(),
            });
        }

        // A step that fails leaves its problems to be reported below.
        if is_damaged_here && entry.is_some() {
            match self.pull(None, true) {
                Ok((mended, _)) => *nest = mended,
                Err(error) => (self.notify)(&error.to_string()),
            }
        }
        let mut after = nest.upkeep().fsck(false)?;
        if let Some(entry) = damaged_remote {
            let remote = self.connect_for_sending(nest, entry);
            if let Err(error) = remote.and_then(|remote| self.push_to(nest, &remote, Push::Mending))
            {
                (self.notify)(&error.to_string());
            }
            after
                .problems
                .extend(self.check_remote(nest, entry, false)?);
        }
        let mut repaired = health.problems;
        repaired.retain(|problem| !after.problems.contains(problem));
        Ok(Checked {
            ok: after.problems.is_empty(),
            local: after,
            repaired,
        })
    }

    /// Returns the problems of the remote's copy. With `drop_damage`, and if the remote is more
    /// than read, what is damaged is deleted so that a push can replace it.
    fn check_remote(
        &self,
        nest: &Nest,
        entry: &RemoteEntry,
        drop_damage: bool,
    ) -> Result<Vec<String>> {
        let drop_damage = drop_damage && self.is_named(nest, entry)?;
        let remote = if drop_damage {
            self.connect_for_erasing(nest, entry)?
        } else {
            self.connect(self.stored(&entry.location)?)?
        };
        // The cache would hide damage to the remote's own copies.
        let store = Store::salvage(self.own_place(nest, &remote)?.without_cache())?;
        let health = store.check(false)?;
        if drop_damage && !health.problems.is_empty() {
            store.drop_damage(&health, Time::now())?;
        }
        let problems = health.problems.iter();
        Ok(problems
            .map(|problem| format!("{}: {problem}", entry.location))
            .collect())
    }
}
