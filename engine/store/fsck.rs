//! Checking every pack, object and signature, and dropping what is damaged so it can be fetched again.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::pack::PackId;
use super::{Store, Writer};
use crate::clock::Time;
use crate::error::{ErrorKind, Result};
use crate::object::{Id, Lineage, Link, MemoryChange, Root, Snapshot, Tip, decode};

/// What checking a store found.
#[derive(Debug, Default, Serialize)]
pub struct Health {
    /// How many objects the root reaches here.
    pub objects: usize,
    /// Chunks that only a remote holds.
    pub promised: usize,
    /// Empty if the store is whole.
    pub problems: Vec<String>,
    #[serde(skip)]
    bad_packs: Vec<PackId>,
}

impl Store {
    /// With `may_be_partial`, an absent chunk is promised by a remote rather than lost.
    pub fn check(&self, may_be_partial: bool) -> Result<Health> {
        let mut health = Health::default();
        health.problems.extend(
            self.heads
                .damaged
                .iter()
                .map(|(_, error)| error.to_string()),
        );
        if self.heads.names.is_empty() && self.heads.has_descriptor {
            health
                .problems
                .push("the store has no readable head".into());
        }
        for (pack, error) in &self.broken {
            health.problems.push(error.to_string());
            health.bad_packs.push(*pack);
        }
        for id in self.heads.inventory.packs.keys() {
            if self.is_usable(*id)
                && let Some(problem) = self.problem_in(*id)?
            {
                health.problems.push(problem);
                health.bad_packs.push(*id);
            }
        }
        let mut lost = Vec::new();
        self.walk(self.root.targets(), |link| {
            match link {
                _ if self.contains(link.id()) => health.objects += 1,
                Link::Chunk(_) if may_be_partial => health.promised += 1,
                _ => lost.push(link.id().short()),
            }
            Ok(if let Link::Node(id) = link {
                self.read(id).ok().flatten().map(|node| node.bytes)
            } else {
                None
            })
        })?;
        if !lost.is_empty() {
            health.problems.push(format!(
                "missing objects: {}",
                crate::text::some_of(&lost, 5)
            ));
        }
        Ok(health)
    }

    fn problem_in(&self, id: PackId) -> Result<Option<String>> {
        let pack = match self.place.load(&[id], false)?.pop().flatten() {
            Some(Ok(pack)) => pack,
            Some(Err(error)) => return Ok(Some(error.to_string())),
            // Merged away by a writer since the listing.
            None => return Ok(None),
        };
        if !pack.is_intact() {
            return Ok(Some(format!(
                "pack {id} is damaged: it does not match its name"
            )));
        }
        for (object, at) in pack.entries().filter(|(_, at)| at.pack == id) {
            let frame = pack.frame(at);
            let checked =
                frame.and_then(|frame| frame.open(object).and(frame.check_signature(object)));
            if let Err(error) = checked {
                return Ok(Some(format!("pack {id} is damaged: {error}")));
            }
        }
        Ok(None)
    }

    /// Replaces damaged packs and heads by what can still be read from them. The damaged packs are
    /// only retired, so nothing is destroyed before the grace period.
    pub fn drop_damage(&self, health: &Health, now: Time) -> Result<()> {
        let mut writer = Writer::new(self, now)?;
        let mut saved = HashSet::<Id>::new();
        let entries = self
            .eager
            .iter()
            .flat_map(|pack| pack.entries().map(|(id, at)| (pack.id, id, at)));
        for (index, id, at) in entries {
            if !health.bad_packs.contains(&at.pack) {
                if health.bad_packs.contains(&index) && self.is_usable(at.pack) {
                    writer.index_lazy([(id, at)])?;
                }
                continue;
            }
            match self.read_at(id, at) {
                Ok(Some(object))
                    if object.frame.check_signature(id).is_ok() && saved.insert(id) =>
                {
                    writer.add(id, object.frame, at.pack != index)?;
                }
                Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
                _ => {}
            }
        }
        // A lazy pack has an index of its own, which stands in for one that was lost.
        let indexed: HashSet<_> = self
            .eager
            .iter()
            .flat_map(|pack| pack.entries())
            .map(|(_, at)| at.pack)
            .collect();
        for (id, info) in &self.heads.inventory.packs {
            if info.lazy && !indexed.contains(id) && !health.bad_packs.contains(id) {
                writer.index_lazy(self.pack(*id)?.iter().flat_map(|pack| pack.entries()))?;
            }
        }
        for pack in &health.bad_packs {
            writer.retire(*pack, false);
        }
        let root = self.recover_orphans(&mut writer)?;
        writer
            .replaced_heads
            .extend(self.heads.damaged.iter().map(|(name, _)| *name));
        writer.publish(root)
    }

    /// With a head lost, the packs that no other head names may hold the newest work. Takes them
    /// back in, and makes their snapshots and memory changes tips again.
    fn recover_orphans(&self, writer: &mut Writer) -> Result<Root> {
        if self.heads.damaged.is_empty() && !self.heads.names.is_empty() {
            return Ok(self.root.clone());
        }
        let known = |pack: &PackId| {
            self.heads.inventory.packs.contains_key(pack)
                || self.heads.inventory.retired.contains_key(pack)
        };
        let mut found = Root::default();
        let mut history = HashMap::new();
        for orphan in self.heads.listed.iter().filter(|pack| !known(pack)) {
            let Some(Ok(pack)) = self.place.load(&[*orphan], false)?.pop().flatten() else {
                continue;
            };
            for (id, at) in pack.entries().filter(|(_, at)| at.pack == pack.id) {
                let Ok(frame) = pack.frame(at) else {
                    continue;
                };
                let Ok(bytes) = frame.open(id) else { continue };
                if let Some(snapshot) = decode::<Snapshot>(id, &bytes)
                    .ok()
                    .filter(|snapshot| !snapshot.checkpoint)
                {
                    let tip = Tip {
                        closed: false,
                        order: snapshot.order,
                    };
                    found
                        .lines
                        .entry(snapshot.line.clone())
                        .or_default()
                        .insert(id, tip);
                    history.insert(id, (snapshot.order, snapshot.parents));
                } else if let Ok(change) = decode::<MemoryChange>(id, &bytes) {
                    found.memory.insert(
                        id,
                        Tip {
                            closed: false,
                            order: change.order,
                        },
                    );
                    history.insert(id, (change.order, change.parents));
                }
                writer.add(id, frame, false)?;
            }
        }
        let lineage = |id| {
            history.get(&id).map(|(order, earlier)| Lineage {
                order: *order,
                earlier: earlier.clone(),
            })
        };
        Ok(self
            .root
            .clone()
            .join(&found, &|id| lineage(id).or_else(|| self.lineage(id))))
    }
}
