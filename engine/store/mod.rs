//! A store: immutable packs and head files on some [`Backend`]. The layout is the same everywhere.

mod backend;
mod bundle;
mod cipher;
mod descriptor;
mod directory;
mod frame;
mod fsck;
mod gc;
mod head;
mod objects;
mod pack;
mod place;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

pub use backend::{Backend, MAX_FILE, Publish};
pub use bundle::BundleReader;
pub(crate) use bundle::BundleWriter;
use bytes::Bytes;
pub use cipher::{Key, Keys};
pub(crate) use cipher::{seal, unseal};
pub use descriptor::{Descriptor, NestId, Slug};
pub use directory::Directory;
pub(crate) use directory::Layered;
pub(crate) use frame::Frame;
pub use fsck::Health;
pub use gc::Collected;
pub use head::{FORMAT, Heads};
pub(crate) use head::{from_the_future, replaced_key};
pub(crate) use objects::Draft;
pub use objects::Objects;
use pack::{Location, Pack, PackId};
pub use place::Place;
use serde::Deserialize;
pub(crate) use writer::Writer;
pub use writer::chunks_of;

use crate::error::{Error, ErrorKind, Result, damaged};
use crate::object::ChunkId;
use crate::object::{Id, Lineage, Root, from_cbor};

/// How much of a transfer is worth a head of its own, so that a retry can go on from there.
pub(crate) const WORTH_SAVING: u64 = 8 << 20;

/// An object whose bytes were checked against its id.
pub(crate) struct Checked {
    pub frame: Frame,
    pub bytes: Bytes,
}

/// A store as it stood when it was opened.
#[derive(Clone)]
pub struct Store {
    place: Place,
    heads: Heads,
    root: Root,
    eager: Vec<Pack>,
    /// Needed packs that are missing or cannot be read.
    broken: Vec<(PackId, Error)>,
    /// The lazy packs used last.
    lazy: Arc<Mutex<Vec<Pack>>>,
}

impl Store {
    /// Reads the heads and the indexes. A place that holds nothing is an empty store.
    pub fn open(place: Place) -> Result<Self> {
        Self::open_with(place, Heads::read)
    }

    /// Opens what is left of a store with damaged or missing heads, in order to repair it.
    pub fn salvage(place: Place) -> Result<Self> {
        Self::open_with(place, Heads::read_leniently)
    }

    fn open_with(place: Place, read: fn(&Place) -> Result<Heads>) -> Result<Self> {
        for _ in 0..12 {
            if let Some(store) = Self::load(&place, read(&place)?)? {
                return Ok(store);
            }
        }
        Err(ErrorKind::Unknown.error("the Nest kept changing while it was being read"))
    }

    /// `None` if another writer merged a pack away since the listing.
    fn load(place: &Place, heads: Heads) -> Result<Option<Self>> {
        let mut broken: Vec<_> = heads
            .missing()
            .map(|id| (id, damaged(format!("pack {id} is missing"))))
            .collect();
        let packs = &heads.inventory.packs;
        let mut wanted: Vec<_> = packs
            .keys()
            .copied()
            .filter(|id| !packs[id].lazy && heads.listed.contains(id))
            .collect();
        // The newest objects are read most and lie in the smallest packs, so the large ones stay on disk.
        wanted.sort_by_key(|id| packs[id].size);
        let mut eager = Vec::new();
        for group in wanted.chunks(4 * place::PARALLEL) {
            for (id, loaded) in group.iter().zip(place.load(group, true)?) {
                match loaded {
                    Some(Ok(pack)) => eager.push(pack),
                    Some(Err(error)) => broken.push((*id, error)),
                    None => return Ok(None),
                }
            }
        }
        place.trim_cache(|id| packs.contains_key(&id));
        let mut store = Self {
            place: place.clone(),
            heads,
            root: Root::default(),
            eager,
            broken,
            lazy: Arc::default(),
        };
        store.root = store
            .heads
            .roots
            .iter()
            .cloned()
            .reduce(|a, b| store.join(a, &b))
            .unwrap_or_default();
        Ok(Some(store))
    }

    /// The same store as it is now.
    pub fn reopen(&self) -> Result<Self> {
        Self::open(self.place.clone())
    }

    /// The listing that it was opened from.
    pub fn heads(&self) -> &Heads {
        &self.heads
    }

    pub(crate) fn is_resumable(&self) -> bool {
        self.place.resumable
    }

    pub(crate) fn root(&self) -> &Root {
        &self.root
    }

    pub(crate) fn boundary(&self) -> &BTreeSet<Id> {
        &self.heads.inventory.boundary
    }

    /// Why something that should be here may not be.
    pub fn damage(&self) -> Option<&Error> {
        self.broken.first().map(|(_, error)| error)
    }

    /// Whether having an object may not mean having all that it refers to.
    pub fn may_have_holes(&self) -> bool {
        self.heads.lost_race || !self.broken.is_empty()
    }

    /// Joins two roots by the history that this store holds.
    pub(crate) fn join(&self, ours: Root, theirs: &Root) -> Root {
        ours.join(theirs, &|id| self.lineage(id))
    }

    pub(crate) fn lineage(&self, id: Id) -> Option<Lineage> {
        #[derive(Deserialize)]
        struct Body {
            order: u64,
            #[serde(default)]
            ancestors: Vec<Id>,
        }
        #[derive(Deserialize)]
        struct Ordered {
            parents: Vec<Id>,
            body: Body,
        }
        let Ordered { parents, body } = from_cbor(&self.read(id).ok()??.bytes).ok()?;
        Some(Lineage {
            order: body.order,
            earlier: [parents, body.ancestors].concat(),
        })
    }

    fn is_usable(&self, pack: PackId) -> bool {
        self.heads.inventory.packs.contains_key(&pack)
            && !self.broken.iter().any(|(broken, _)| *broken == pack)
    }

    fn locations(&self, id: Id) -> impl Iterator<Item = Location> {
        self.eager
            .iter()
            .filter_map(move |pack| pack.find(id))
            .filter(|at| self.is_usable(at.pack))
    }

    /// Whether an index lists the object in a pack that can be used.
    pub fn contains(&self, id: Id) -> bool {
        self.locations(id).next().is_some()
    }

    /// Whether it holds no snapshot and no memory.
    pub fn is_blank(&self) -> bool {
        self.root.targets().is_empty()
    }

    /// Whether one of the two holds something that is current in the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.root.targets().into_iter().any(|id| other.contains(id))
            || other.root.targets().into_iter().any(|id| self.contains(id))
    }

    /// The bytes that an object takes in its pack; none if it is not here.
    pub(crate) fn size_of(&self, id: Id) -> u64 {
        self.locations(id).next().map_or(0, |at| at.len.into())
    }

    pub(crate) fn is_purged(&self, id: Id) -> bool {
        self.root.purged.contains(&id)
    }

    /// Whether all of `chunks` are here and none was purged, so that new work may name them again.
    pub(crate) fn can_reuse<'a>(&self, chunks: impl IntoIterator<Item = &'a ChunkId>) -> bool {
        chunks
            .into_iter()
            .all(|chunk| self.contains(chunk.0) && !self.is_purged(chunk.0))
    }

    /// Whether it still holds something that was purged.
    pub fn holds_purged(&self) -> bool {
        self.root.purged.iter().any(|id| self.contains(*id))
    }

    /// The ids that begin with the hex digits `prefix`.
    pub(crate) fn ids_with_prefix(&self, prefix: &str) -> BTreeSet<Id> {
        let Some(first) = Id::parse(&format!("{prefix:0<64}")) else {
            return BTreeSet::new();
        };
        self.eager
            .iter()
            .flat_map(|pack| pack.ids_from(first).take_while(|id| id.starts_with(prefix)))
            .collect()
    }

    pub(crate) fn read(&self, id: Id) -> Result<Option<Checked>> {
        let mut failure = None;
        for at in self.locations(id) {
            match self.read_at(id, at) {
                Ok(Some(object)) => return Ok(Some(object)),
                // Another writer has merged that pack into a new one.
                Ok(None) => match self.reopen()? {
                    fresh if fresh.heads.names != self.heads.names => return fresh.read(id),
                    _ => failure = Some(damaged(format!("pack {} is missing", at.pack))),
                },
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    /// Like [`Self::read`], for an object that has to be there.
    pub(crate) fn require(&self, id: Id) -> Result<Checked> {
        let missing = || {
            self.damage()
                .cloned()
                .unwrap_or_else(|| damaged(format!("object {} is missing", id.short())))
        };
        self.read(id)?.ok_or_else(missing)
    }

    fn read_at(&self, id: Id, at: Location) -> Result<Option<Checked>> {
        let Some(pack) = self.pack(at.pack)? else {
            return Ok(None);
        };
        let checked = pack.frame(at).and_then(|frame| {
            Ok(Checked {
                bytes: frame.open(id)?,
                frame,
            })
        });
        checked
            .map(Some)
            .map_err(|error| error.about(format!("pack {} is damaged", at.pack)))
    }

    fn pack(&self, id: PackId) -> Result<Option<Pack>> {
        if let Some(pack) = self.eager.iter().find(|pack| pack.id == id) {
            return Ok(Some(pack.clone()));
        }
        Ok(self
            .load_lazy(&[id])?
            .into_iter()
            .find(|pack| pack.id == id))
    }

    /// Fetches those of `packs` that are not at hand, side by side. Returns the packs now at hand.
    fn load_lazy(&self, packs: &[PackId]) -> Result<Vec<Pack>> {
        let mut held = self
            .lazy
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        let wanted: Vec<_> = packs
            .iter()
            .copied()
            .filter(|id| held.iter().all(|pack| pack.id != *id))
            .collect();
        let surplus = (held.len() + wanted.len())
            .saturating_sub(place::PARALLEL)
            .min(held.len());
        held.drain(..surplus);
        for loaded in self.place.load(&wanted, false)?.into_iter().flatten() {
            held.push(loaded?);
        }
        Ok(held.clone())
    }

    /// Hands over each of `ids` that is here, fetching every lazy pack once. The flag marks the last
    /// object of a group of packs while more are to come. Returns the ids that are not here.
    pub(crate) fn read_many(
        &self,
        ids: impl IntoIterator<Item = Id>,
        mut take: impl FnMut(Id, Checked, bool) -> Result<()>,
    ) -> Result<Vec<Id>> {
        let mut found = Vec::new();
        let mut absent = Vec::new();
        for id in ids {
            match self.locations(id).next() {
                Some(at) => found.push((at, id)),
                None => absent.push(id),
            }
        }
        found.sort_unstable();
        found.dedup();
        let by_pack: Vec<_> = found.chunk_by(|a, b| a.0.pack == b.0.pack).collect();
        let lazy_size = |pack: &PackId| {
            self.heads
                .inventory
                .packs
                .get(pack)
                .filter(|info| info.lazy)
                .map(|info| info.size)
        };
        let is_lazy = |pack: &PackId| lazy_size(pack).is_some();
        let mut left = found.len();
        let mut rest = by_pack.as_slice();
        let mut done = 0_u64;
        while !rest.is_empty() {
            // Groups start small and grow, so a transfer that is cut loses little of what it did.
            let enough = done.saturating_add(WORTH_SAVING.max(done / 2));
            let mut count = 0;
            while count < rest.len().min(place::PARALLEL) && (count == 0 || done < enough) {
                done = done.saturating_add(lazy_size(&rest[count][0].0.pack).unwrap_or(0));
                count += 1;
            }
            let (group, later) = rest.split_at(count);
            rest = later;
            self.load_lazy(
                &group
                    .iter()
                    .map(|objects| objects[0].0.pack)
                    .filter(is_lazy)
                    .collect::<Vec<_>>(),
            )?;
            let objects = group.concat();
            left -= objects.len();
            for (index, (_, id)) in objects.iter().enumerate() {
                take(
                    *id,
                    self.require(*id)?,
                    left > 0 && index + 1 == objects.len(),
                )?;
            }
        }
        Ok(absent)
    }
}
