//! Pack files: frames, then a sorted index that is searched where it lies.
//!
//! An eager pack's index also covers lazy packs, so finding any object opens only the eager ones.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::cipher::{Key, Keys, seal, unseal};
use super::frame::Frame;
use super::head::replaced_key;
use crate::error::{Result, damaged};
use crate::object::{Id, random};

const MAGIC: &[u8; 8] = b"NESTPACK";
const SALT: usize = 16;
const ENTRY: usize = 44;

/// The hash of a pack's stored bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct PackId(pub Id);

impl fmt::Display for PackId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    pub pack: PackId,
    offset: u32,
    pub(super) len: u32,
}

#[derive(Clone)]
pub(super) struct Pack {
    pub id: PackId,
    bytes: Bytes,
    others: Bytes,
    entries: Bytes,
    key: Option<Key>,
}

impl Pack {
    pub(super) fn parse(id: PackId, bytes: Bytes, keys: Option<&Keys>) -> Result<Self> {
        let bad = || damaged(format!("pack {id} is damaged: its index cannot be read"));
        let (front, index_len) = bytes
            .strip_prefix(MAGIC)
            .and_then(<[u8]>::split_last_chunk)
            .ok_or_else(bad)?;
        let start = front
            .len()
            .checked_sub(u32::from_be_bytes(*index_len) as usize)
            .ok_or_else(bad)?;
        let stored = bytes.slice_ref(&front[start..]);
        let open = |key: &Key| {
            Some((
                Some(key.clone()),
                unseal(Some(key), "index", stored.clone()).ok()?,
            ))
        };
        let (key, index) = match keys {
            Some(keys) => match keys.0.iter().find_map(open) {
                Some(opened) => opened,
                // Not damage, which a repair would delete.
                None if keys.0.len() > 1 && Id::of(&bytes) == id.0 => return Err(replaced_key()),
                None => return Err(bad()),
            },
            None => (None, stored),
        };
        let (count, rest) = index
            .get(SALT..)
            .and_then(<[u8]>::split_first_chunk)
            .ok_or_else(bad)?;
        let others_len = (u32::from_be_bytes(*count) as usize).saturating_mul(32);
        let (others, entries) = rest
            .split_at_checked(others_len)
            .filter(|(_, entries)| entries.len() % ENTRY == 0)
            .ok_or_else(bad)?;
        Ok(Self {
            id,
            others: index.slice_ref(others),
            entries: index.slice_ref(entries),
            key,
            bytes,
        })
    }

    pub(super) fn is_intact(&self) -> bool {
        Id::of(&self.bytes) == self.id.0
    }

    fn rows(&self) -> &[[u8; ENTRY]] {
        self.entries.as_chunks().0
    }

    fn entry(&self, row: &[u8; ENTRY]) -> Option<(Id, Location)> {
        let (id, numbers) = row.split_first_chunk()?;
        let &[slot, offset, len] = numbers.as_chunks().0 else {
            return None;
        };
        let pack = match u32::from_be_bytes(slot) as usize {
            0 => self.id,
            slot => PackId(Id(*self.others.as_chunks().0.get(slot - 1)?)),
        };
        Some((
            Id(*id),
            Location {
                pack,
                offset: u32::from_be_bytes(offset),
                len: u32::from_be_bytes(len),
            },
        ))
    }

    pub(super) fn find(&self, id: Id) -> Option<Location> {
        let row = self
            .rows()
            .binary_search_by(|row| row[..32].cmp(&id.0))
            .ok()?;
        Some(self.entry(&self.rows()[row])?.1)
    }

    /// The ids from `first` on, in order.
    pub(super) fn ids_from(&self, first: Id) -> impl Iterator<Item = Id> {
        let start = self.rows().partition_point(|row| row[..32] < first.0[..]);
        self.rows()[start..]
            .iter()
            .filter_map(|row| Some(Id(*row.first_chunk()?)))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (Id, Location)> {
        self.rows().iter().filter_map(|row| self.entry(row))
    }

    pub(super) fn frame(&self, at: Location) -> Result<Frame> {
        let stored = self
            .bytes
            .get(at.offset as usize..)
            .and_then(|rest| rest.get(..at.len as usize));
        let stored = stored.ok_or_else(|| damaged("its index points outside it"))?;
        unseal(self.key.as_ref(), "frame", self.bytes.slice_ref(stored)).map(Frame)
    }
}

#[derive(Default)]
pub(super) struct PackBuilder {
    frames: Vec<u8>,
    /// The pack is `None` for an object in this one.
    entries: BTreeMap<Id, (Option<PackId>, u32, u32)>,
}

impl PackBuilder {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn size(&self) -> usize {
        self.frames.len() + self.entries.len() * ENTRY
    }

    pub(super) fn add(&mut self, id: Id, frame: Frame, key: Option<&Key>) {
        if self.frames.is_empty() {
            self.frames.extend(MAGIC);
        }
        let stored = seal(key, "frame", frame.0);
        self.entries
            .insert(id, (None, self.frames.len() as u32, stored.len() as u32));
        self.frames.extend_from_slice(&stored);
    }

    pub(super) fn point_to(&mut self, id: Id, at: Location) {
        self.entries
            .entry(id)
            .or_insert((Some(at.pack), at.offset, at.len));
    }

    pub(super) fn finish(self, key: Option<&Key>) -> (PackId, Bytes) {
        let mut others: Vec<PackId> = self
            .entries
            .values()
            .filter_map(|(pack, ..)| *pack)
            .collect();
        others.sort_unstable();
        others.dedup();
        // The salt gives every pack a new name, so a retired name never comes back.
        let mut index = random::<SALT>().to_vec();
        index.extend((others.len() as u32).to_be_bytes());
        index.extend(others.iter().flat_map(|pack| pack.0.0));
        for (id, (pack, offset, len)) in self.entries {
            let slot = pack.map_or(0, |pack| {
                others.partition_point(|other| *other <= pack) as u32
            });
            index.extend(id.0);
            index.extend([slot, offset, len].into_iter().flat_map(u32::to_be_bytes));
        }
        let index = seal(key, "index", index.into());
        let mut bytes = if self.frames.is_empty() {
            MAGIC.to_vec()
        } else {
            self.frames
        };
        bytes.reserve_exact(index.len() + 4);
        bytes.extend_from_slice(&index);
        bytes.extend((index.len() as u32).to_be_bytes());
        (PackId(Id::of(&bytes)), bytes.into())
    }
}
