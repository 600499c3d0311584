//! Adding to a store: packs first, then the new head, then the deletion of what it replaces.

use std::collections::HashSet;
use std::mem;

use bytes::Bytes;
use fastcdc::v2020::FastCDC;
use rayon::prelude::*;

use super::backend::Publish;
use super::frame::Frame;
use super::head::{self, FORMAT, Inventory, PackInfo, Retired, from_the_future};
use super::pack::{Pack, PackBuilder, PackId};
use super::place::PARALLEL;
use super::{Draft, Store};
use crate::clock::{DAY, Time};
use crate::error::{ErrorKind, Result};
use crate::object::{
    ChunkId, Content, Envelope, Id, Kind as _, Link, MachineKey, MemoryChange, Root, Snapshot,
    from_cbor,
};

/// A pack is closed once it is this large. One more frame still keeps it under the file limit.
const FULL: usize = 16 << 20;
/// This many small packs of one sort start a merge.
const MERGE_AT: usize = 8;
/// Lazy packs stop growing early, since reading one file downloads its whole pack.
const SMALL_LAZY: u64 = 2 << 20;
const SMALL_EAGER: u64 = 8 << 20;
/// Deleted packs are remembered for a while, for writers that started before they went.
const TOMBSTONES: usize = 96;

/// Cuts where the content says, so that an insertion changes only the chunks around it.
pub fn chunks_of(bytes: &[u8]) -> Vec<&[u8]> {
    cut(bytes, 256 << 10)
}

fn cut(bytes: &[u8], average: usize) -> Vec<&[u8]> {
    FastCDC::new(bytes, average / 4, average, average * 4)
        .map(|chunk| &bytes[chunk.offset..][..chunk.length])
        .collect()
}

pub(crate) struct Writer<'a> {
    pub store: &'a Store,
    pub(super) inventory: Inventory,
    pub(super) replaced_heads: Vec<Id>,
    /// Packs that go with the next head.
    pub(super) doomed: Vec<PackId>,
    pub(super) now: Time,
    eager: PackBuilder,
    lazy: PackBuilder,
    written: HashSet<Id>,
    unsent: Vec<(String, Bytes)>,
    /// Sent, and not yet named by a head.
    unclaimed: Vec<String>,
    has_small_chunks: bool,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(store: &'a Store, now: Time) -> Result<Self> {
        if store.heads.writer > FORMAT {
            return Err(from_the_future("writing to this Nest", store.heads.writer));
        }
        Ok(Self {
            store,
            inventory: store.heads.inventory.clone(),
            replaced_heads: store.heads.names.clone(),
            doomed: Vec::new(),
            now,
            eager: PackBuilder::default(),
            lazy: PackBuilder::default(),
            written: HashSet::new(),
            unsent: Vec::new(),
            unclaimed: Vec::new(),
            has_small_chunks: false,
        })
    }

    /// For many versions of the same files: an edit then costs a few kilobytes. A large file keeps
    /// large chunks, or its list of them would cost more than the edit.
    pub(crate) fn with_small_chunks(mut self) -> Self {
        self.has_small_chunks = true;
        self
    }

    /// The size of the store with what has been written so far.
    pub(crate) fn store_size(&self) -> u64 {
        let closed: u64 = self.inventory.packs.values().map(|pack| pack.size).sum();
        closed + (self.eager.size() + self.lazy.size()) as u64
    }

    pub(crate) fn has(&self, id: Id) -> bool {
        self.written.contains(&id) || self.store.contains(id)
    }

    pub(crate) fn add(&mut self, id: Id, frame: Frame, lazy: bool) -> Result<()> {
        if self.written.insert(id) {
            let builder = if lazy {
                &mut self.lazy
            } else {
                &mut self.eager
            };
            builder.add(id, frame, self.store.place.sealing_key());
            if builder.size() >= FULL {
                self.close_pack(lazy)?;
            }
        }
        Ok(())
    }

    /// Records that a parent is deliberately absent.
    pub(crate) fn add_boundary(&mut self, id: Id) {
        self.inventory.boundary.insert(id);
    }

    pub(crate) fn add_content(&mut self, bytes: &[u8]) -> Result<Content> {
        let chunks = if self.has_small_chunks {
            cut(
                bytes,
                (bytes.len() / 64)
                    .next_power_of_two()
                    .clamp(8 << 10, 256 << 10),
            )
        } else {
            chunks_of(bytes)
        };
        Ok(Content {
            size: bytes.len() as u64,
            chunks: self.add_chunks(&chunks)?,
        })
    }

    /// For a file that is about to be replaced, and must be saved even if it holds a purged chunk.
    pub(crate) fn add_whatever_it_holds(&mut self, bytes: &[u8]) -> Result<Content> {
        let mut pending = chunks_of(bytes);
        pending.reverse();
        let mut chunks = Vec::new();
        while let Some(chunk) = pending.pop() {
            if chunk.len() > 1 && self.store.is_purged(Id::of(chunk)) {
                let (front, back) = chunk.split_at(chunk.len() / 2);
                pending.extend([back, front]);
            } else {
                chunks.push(chunk);
            }
        }
        Ok(Content {
            size: bytes.len() as u64,
            chunks: self.add_chunks(&chunks)?,
        })
    }

    pub(crate) fn add_chunks(&mut self, chunks: &[&[u8]]) -> Result<Vec<ChunkId>> {
        let mut ids = Vec::with_capacity(chunks.len());
        for group in chunks.chunks(32) {
            let prepare = |chunk: &&[u8]| {
                let id = Id::of(chunk);
                if self.store.is_purged(id) {
                    let error = ErrorKind::Secret.error("it holds content that was purged");
                    return Err(error.with_hint("Take the purged text out of the file."));
                }
                Ok((
                    id,
                    if self.has(id) {
                        None
                    } else {
                        Some(Frame::new(chunk, None)?)
                    },
                ))
            };
            // Starting the thread pool costs more than one small file does.
            let prepared: Result<Vec<_>> = match group {
                _ if group.iter().map(|chunk| chunk.len()).sum::<usize>() < 512 << 10 => {
                    group.iter().map(prepare).collect()
                }
                _ => group.par_iter().map(prepare).collect(),
            };
            for (id, frame) in prepared? {
                ids.push(ChunkId(id));
                if let Some(frame) = frame {
                    self.add(id, frame, true)?;
                }
            }
        }
        Ok(ids)
    }

    /// Writes `node` and whatever it reaches in `draft`, signed as this machine's.
    pub(crate) fn add_draft(
        &mut self,
        draft: &Draft,
        node: Id,
        key: Option<&MachineKey>,
    ) -> Result<()> {
        let mut pending = vec![Link::Node(node)];
        while let Some(link) = pending.pop() {
            let id = link.id();
            let Some(bytes) = draft
                .get(id)
                .filter(|_| !self.has(id) && !self.store.is_purged(id))
            else {
                continue;
            };
            let mut signature = None;
            if let Link::Node(_) = link {
                let envelope: Envelope = from_cbor(bytes)?;
                signature = key
                    .filter(|_| envelope.needs_signature())
                    .map(|key| key.sign(id));
                pending.extend(envelope.refs);
                pending.extend(envelope.parents.into_iter().map(Link::Node));
            }
            self.add(
                id,
                Frame::new(bytes, signature)?,
                matches!(link, Link::Chunk(_)),
            )?;
        }
        Ok(())
    }

    fn close_pack(&mut self, lazy: bool) -> Result<()> {
        let builder = mem::take(if lazy {
            &mut self.lazy
        } else {
            &mut self.eager
        });
        if builder.is_empty() {
            return Ok(());
        }
        let place = &self.store.place;
        let (id, bytes) = builder.finish(place.sealing_key());
        self.inventory.packs.insert(
            id,
            PackInfo {
                lazy,
                size: bytes.len() as u64,
            },
        );
        self.unsent.push((place.pack(id), bytes.clone()));
        if lazy {
            self.index_lazy(Pack::parse(id, bytes.clone(), place.keys.as_ref())?.entries())?;
        } else {
            place.keep(id, bytes.clone());
        }
        if bytes.len() >= FULL && (place.is_local() || self.unsent.len() >= PARALLEL) {
            self.unclaimed
                .extend(self.unsent.iter().map(|(name, _)| name.clone()));
            place
                .backend
                .publish(&Publish::new(vec![mem::take(&mut self.unsent)], Vec::new()))?;
        }
        Ok(())
    }

    pub(super) fn index_lazy(
        &mut self,
        entries: impl IntoIterator<Item = (Id, super::Location)>,
    ) -> Result<()> {
        for (id, at) in entries {
            self.eager.point_to(id, at);
            if self.eager.size() >= FULL {
                self.close_pack(false)?;
            }
        }
        Ok(())
    }

    pub(super) fn retire(&mut self, pack: PackId, merged: bool) {
        self.inventory.packs.remove(&pack);
        self.inventory.retired.insert(
            pack,
            Retired {
                time: self.now,
                merged,
            },
        );
    }

    /// The smallest packs of one sort, as far as each is at most twice the size of those before it.
    /// Sizes then grow geometrically, so there are few packs and each byte is copied few times.
    fn worth_merging(&self, lazy: bool) -> Vec<PackId> {
        let limit = if lazy { SMALL_LAZY } else { SMALL_EAGER };
        let packs = self.store.heads.inventory.packs.iter();
        let small = packs.filter(|(id, info)| {
            info.lazy == lazy && info.size < limit && self.store.is_usable(**id)
        });
        let mut small: Vec<_> = small.map(|(id, info)| (info.size, *id)).collect();
        if small.len() < MERGE_AT {
            return Vec::new();
        }
        small.sort_unstable();
        let mut chosen = Vec::new();
        let mut total = 0;
        for (size, id) in small {
            if chosen.len() >= 2 && size > 2 * total {
                break;
            }
            total += size;
            chosen.push(id);
        }
        chosen
    }

    fn merge_small_packs(&mut self) -> Result<()> {
        let lazy = self.store.place.load(&self.worth_merging(true), false)?;
        let eager = self
            .worth_merging(false)
            .into_iter()
            .filter_map(|id| self.store.pack(id).transpose());
        // A pack that is damaged, or that another writer has just merged, is left alone.
        let packs = lazy
            .into_iter()
            .flatten()
            .map(|pack| (pack, true))
            .chain(eager.map(|pack| (pack, false)));
        for (pack, lazy) in packs
            .filter_map(|(pack, lazy)| Some((pack.ok().filter(Pack::is_intact)?, lazy)))
            .collect::<Vec<_>>()
        {
            for (id, at) in pack.entries() {
                if at.pack == pack.id {
                    self.add(id, pack.frame(at)?, lazy)?;
                } else if self.inventory.packs.contains_key(&at.pack) {
                    self.index_lazy([(id, at)])?;
                }
            }
            self.retire(pack.id, true);
        }
        Ok(())
    }

    /// Makes the chunks written so far part of the store, so that a retry need not send them again.
    pub(crate) fn save_progress(&mut self) -> Result<()> {
        self.publish(self.store.root.clone())
    }

    pub(crate) fn commit(mut self, root: Root) -> Result<()> {
        self.merge_small_packs()?;
        self.publish(root)
    }

    pub(super) fn publish(&mut self, root: Root) -> Result<()> {
        self.close_pack(true)?;
        self.close_pack(false)?;
        let store = self.store;
        let now = self.now;
        let boundary = mem::take(&mut self.inventory.boundary);
        self.inventory.boundary = boundary.into_iter().filter(|id| !self.has(*id)).collect();

        let retired = &mut self.inventory.retired;
        let merged = retired
            .iter()
            .filter(|(id, retired)| retired.merged && store.heads.listed.contains(id));
        self.doomed.extend(merged.map(|(id, _)| *id));
        let gone = retired
            .iter()
            .filter(|(id, _)| !store.heads.listed.contains(id));
        let mut gone: Vec<_> = gone
            .map(|(id, retired)| (now.since(retired.time), *id))
            .collect();
        gone.sort_unstable();
        for (rank, (age, id)) in gone.into_iter().enumerate() {
            if rank >= TOMBSTONES || age > DAY {
                retired.remove(&id);
            }
        }

        let place = &store.place;
        let (name, bytes) = head::encode(root, self.inventory.clone(), place.keys.as_ref());
        let old_heads = mem::replace(&mut self.replaced_heads, vec![name])
            .into_iter()
            .map(|head| place.head(head));
        let deletes = old_heads
            .chain(self.doomed.drain(..).map(|pack| place.pack(pack)))
            .collect();
        // From here on the head may exist even if an error is reported, so the packs must stay.
        self.unclaimed.clear();
        place.backend.publish(&Publish::new(
            vec![mem::take(&mut self.unsent), vec![(place.head(name), bytes)]],
            deletes,
        ))
    }
}

impl Drop for Writer<'_> {
    /// Takes back the packs of a write that was given up. If that fails too, gc finds them.
    fn drop(&mut self) {
        if self.store.place.is_local() {
            let _ = self
                .store
                .place
                .backend
                .delete(mem::take(&mut self.unclaimed));
        }
    }
}

impl Envelope {
    /// Snapshots, memory changes, and events that name a tree and so can be evidence.
    pub(crate) fn needs_signature(&self) -> bool {
        let names_a_tree =
            self.kind == "event" && self.refs.iter().any(|link| matches!(link, Link::Node(_)));
        names_a_tree || [Snapshot::NAME, MemoryChange::NAME].contains(&self.kind.as_str())
    }
}
