//! Garbage collection. Deleting takes two steps: a head records a pack as retired, and it goes once
//! the grace period is over and no head needs it. Packs that hold purged leaves go at once.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use serde::Serialize;

use super::head::{Heads, Inventory};
use super::pack::{Pack, PackId};
use super::{Store, Writer};
use crate::clock::{HOUR, Time};
use crate::error::Result;
use crate::object::{Envelope, Id, Link, from_cbor};

/// What a collection did.
#[derive(Debug, Default, Serialize)]
pub struct Collected {
    /// The size of the packs in use before.
    pub bytes_before: u64,
    /// Their size now.
    pub bytes_after: u64,
    /// Packs whose files are gone.
    pub packs_deleted: usize,
    /// Retired packs whose grace period is not over.
    pub packs_waiting: usize,
}

impl Store {
    /// Calls `visit` once for everything that `from` reaches. It returns the bytes of a node to go on
    /// through it. Purged leaves and absent parents are passed over.
    pub(crate) fn walk(
        &self,
        from: impl IntoIterator<Item = Id>,
        mut visit: impl FnMut(Link) -> Result<Option<bytes::Bytes>>,
    ) -> Result<()> {
        let mut pending: Vec<Link> = from.into_iter().map(Link::Node).collect();
        let mut seen = BTreeSet::new();
        while let Some(link) = pending.pop() {
            let absent = match link {
                Link::Node(id) => self.boundary().contains(&id) && !self.contains(id),
                Link::Text(id) | Link::Chunk(id) => self.is_purged(id),
            };
            if !absent
                && seen.insert(link)
                && let Some(node) = visit(link)?
            {
                let envelope: Envelope = from_cbor(&node)?;
                pending.extend(
                    envelope
                        .parents
                        .into_iter()
                        .map(Link::Node)
                        .chain(envelope.refs),
                );
            }
        }
        Ok(())
    }

    /// `pinned` objects stay although the root does not reach them.
    pub fn collect_garbage(&self, pinned: &[Id], grace: Duration, now: Time) -> Result<Collected> {
        // Garbage may hold a copy of what was purged, under another id.
        let grace = if self.holds_purged() {
            Duration::ZERO
        } else {
            grace
        };
        let mut live = HashSet::new();
        let pinned = pinned.iter().copied().filter(|id| self.contains(*id));
        self.walk(self.root.targets().into_iter().chain(pinned), |link| {
            live.insert(link.id());
            // A store with holes is not collected: what looks unreachable may be behind one.
            matches!(link, Link::Node(_))
                .then(|| Ok(self.require(link.id())?.bytes))
                .transpose()
        })?;
        if !self.is_tidy(&live) {
            self.retire_garbage(&live, now)?;
        }

        // Read again: a writer that ran meanwhile may need a pack that was just retired.
        let heads = Heads::read(&self.place)?;
        let mut doomed = Vec::new();
        let mut waiting = 0;
        for (pack, retired) in heads
            .inventory
            .retired
            .iter()
            .filter(|(pack, _)| heads.listed.contains(pack))
        {
            if i128::from(now.since(retired.time)) >= grace.as_millis() as i128
                || self.may_hold_purged(*pack)?
            {
                doomed.push(self.place.pack(*pack));
            } else {
                waiting += 1;
            }
        }
        let packs_deleted = self.heads.listed.difference(&heads.listed).count() + doomed.len();
        self.place.backend.delete(doomed)?;
        self.place
            .trim_cache(|pack| heads.inventory.packs.contains_key(&pack));
        Ok(Collected {
            bytes_before: self.heads.size(),
            bytes_after: heads.size(),
            packs_deleted,
            packs_waiting: waiting,
        })
    }

    /// Whether rewriting would gain nothing. It would still cost every replica a download.
    fn is_tidy(&self, live: &HashSet<Id>) -> bool {
        let Inventory { packs, retired, .. } = &self.heads.inventory;
        let [only] = self.eager.as_slice() else {
            return false;
        };
        let indexed: BTreeSet<_> = only.entries().map(|(_, at)| at.pack).collect();
        let is_known =
            |pack| packs.contains_key(pack) || retired.get(pack).is_some_and(|pack| !pack.merged);
        self.heads.names.len() == 1
            && !self.may_have_holes()
            && self.heads.listed.iter().all(is_known)
            && packs.keys().all(|pack| indexed.contains(pack))
            && only.entries().all(|(id, _)| live.contains(&id))
    }

    fn retire_garbage(&self, live: &HashSet<Id>, now: Time) -> Result<()> {
        let mut writer = Writer::new(self, now)?;
        self.rewrite(&mut writer, live)?;
        for orphan in self
            .heads
            .listed
            .difference(&self.heads.inventory.packs.keys().copied().collect())
        {
            if !writer.inventory.retired.contains_key(orphan) {
                // It may be an upload whose head is still to come, so it gets an hour more.
                let delay = if self.place.is_local() { 0 } else { HOUR };
                writer.now = Time(now.0.saturating_add(delay));
                writer.retire(*orphan, false);
            }
        }
        writer.now = now;
        writer.publish(self.root.clone())
    }

    /// Copies the live objects out of every eager pack, and out of each lazy pack that has dead ones.
    pub(super) fn rewrite(&self, writer: &mut Writer, live: &HashSet<Id>) -> Result<()> {
        let mut contents: BTreeMap<PackId, BTreeMap<Id, _>> = BTreeMap::new();
        for (id, at) in self
            .eager
            .iter()
            .flat_map(|pack| pack.entries())
            .filter(|(_, at)| self.is_usable(at.pack))
        {
            contents.entry(at.pack).or_default().insert(id, at);
        }
        for (pack, info) in self
            .heads
            .inventory
            .packs
            .iter()
            .filter(|(pack, _)| self.is_usable(**pack))
        {
            let objects = contents.remove(pack).unwrap_or_default();
            let all_live = objects.keys().all(|id| live.contains(id));
            if info.lazy && all_live && !objects.is_empty() {
                writer.index_lazy(objects)?;
                continue;
            }
            for id in objects.into_keys().filter(|id| live.contains(id)) {
                writer.add(id, self.require(id)?.frame, info.lazy)?;
            }
            let loses_nothing = |index: &Pack| index.entries().all(|(id, _)| live.contains(&id));
            writer.retire(
                *pack,
                self.eager
                    .iter()
                    .any(|index| index.id == *pack && loses_nothing(index)),
            );
        }
        Ok(())
    }

    fn may_hold_purged(&self, pack: PackId) -> Result<bool> {
        if self.root.purged.is_empty() {
            return Ok(false);
        }
        Ok(match self.place.load(&[pack], false)?.pop().flatten() {
            Some(Ok(pack)) => pack
                .entries()
                .any(|(id, at)| at.pack == pack.id && self.is_purged(id)),
            _ => true,
        })
    }
}
