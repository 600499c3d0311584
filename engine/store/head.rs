//! Head files: a root and the packs that hold it. A writer adds its head before it deletes the ones
//! it replaces, and a reader joins all that it finds, so no write is lost without any lock.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::cipher::{Keys, seal, unseal};
use super::pack::PackId;
use super::place::Place;
use crate::clock::Time;
use crate::error::{Error, ErrorKind, Remedy, Result, damaged};
use crate::object::{Id, Root, from_cbor, random, to_cbor};

/// The format version that this program reads and writes.
pub const FORMAT: u32 = 2;

const MAGIC: &[u8; 8] = b"NESTHEAD";
const LISTINGS: usize = 12;

pub(crate) fn from_the_future(what: &str, version: u32) -> Error {
    ErrorKind::Unsupported.error(format!(
        "{what} needs format version {version}, and this nests has version {FORMAT}"
    ))
}

pub(crate) fn replaced_key() -> Error {
    ErrorKind::Key
        .error(
            "this Nest's key was replaced when a member was removed, and this \
             machine does not have the new key",
        )
        .with_remedy(Remedy::ImportKey)
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct PackInfo {
    pub lazy: bool,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Retired {
    pub time: Time,
    /// Another pack holds all that it did, so it may go at once, whichever head still names it.
    pub merged: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Inventory {
    pub packs: BTreeMap<PackId, PackInfo>,
    pub retired: BTreeMap<PackId, Retired>,
    /// Parents that this store does not hold.
    pub boundary: BTreeSet<Id>,
}

#[derive(Serialize, Deserialize)]
struct Head {
    /// The oldest format version that may write to the store.
    writer: u32,
    #[serde(with = "serde_bytes")]
    salt: [u8; 16],
    root: Root,
    inventory: Inventory,
}

pub(super) fn encode(root: Root, inventory: Inventory, keys: Option<&Keys>) -> (Id, Bytes) {
    let sealed = match keys {
        None => vec![0],
        Some(keys) if keys.current().0 == keys.founding().0 => vec![1],
        Some(keys) => [&[2], keys.current().check().as_bytes()].concat(),
    };
    let body = seal(
        keys.map(Keys::current),
        "head",
        to_cbor(&Head {
            writer: FORMAT,
            salt: random(),
            root,
            inventory,
        })
        .into(),
    );
    let bytes = [MAGIC.as_slice(), &FORMAT.to_be_bytes(), &sealed, &body].concat();
    (Id::of(&bytes), bytes.into())
}

fn decode(name: Id, bytes: &Bytes, keys: Option<&Keys>) -> Result<Head> {
    let bad = || damaged(format!("head {name} is damaged"));
    let (reader, rest) = bytes
        .strip_prefix(MAGIC)
        .and_then(<[u8]>::split_first_chunk)
        .ok_or_else(bad)?;
    if Id::of(bytes) != name {
        return Err(bad());
    }
    if u32::from_be_bytes(*reader) > FORMAT {
        return Err(from_the_future(
            "reading this Nest",
            u32::from_be_bytes(*reader),
        ));
    }
    match (rest.split_first().ok_or_else(bad)?, keys) {
        ((0, _), Some(_)) => Err(ErrorKind::Key
            .error("this Nest is encrypted, but the remote holds a plain copy")
            .with_hint("Nothing was read or sent. Find out who replaced the remote's files.")),
        ((1 | 2, _), None) => Err(ErrorKind::Key
            .error("this Nest is encrypted, and its key is missing")
            .with_remedy(Remedy::ImportKey)),
        ((2, rest), Some(keys)) => {
            let (check, body) = rest.split_first_chunk::<32>().ok_or_else(bad)?;
            // Not damage, which a repair would delete.
            let key = keys
                .0
                .iter()
                .find(|key| key.check().as_bytes() == check)
                .ok_or_else(replaced_key)?;
            from_cbor(&unseal(Some(key), "head", bytes.slice_ref(body))?)
        }
        ((_, body), _) => from_cbor(&unseal(
            keys.map(Keys::founding),
            "head",
            bytes.slice_ref(body),
        )?),
    }
}

/// What one listing of a store shows. Reading it fetches no pack.
#[derive(Clone, Default)]
pub struct Heads {
    pub(super) names: Vec<Id>,
    pub(crate) roots: Vec<Root>,
    pub(super) inventory: Inventory,
    pub(super) writer: u32,
    /// The packs that exist, needed or not.
    pub(super) listed: BTreeSet<PackId>,
    pub(super) damaged: Vec<(Id, Error)>,
    pub(super) has_descriptor: bool,
    /// A writer relied on a pack that gc deleted meanwhile, so objects may be missing.
    pub(super) lost_race: bool,
}

impl Heads {
    /// Fails unless every head can be read.
    pub fn read(place: &Place) -> Result<Self> {
        let heads = Self::read_leniently(place)?;
        if let Some((_, error)) = heads.damaged.first() {
            return Err(error.clone());
        }
        if heads.names.is_empty() && heads.has_descriptor {
            let error =
                ErrorKind::Unknown.error("the Nest has no head; it may still be being copied");
            return Err(error.with_remedy(Remedy::RetryThenRepair));
        }
        Ok(heads)
    }

    /// A listing is not atomic, so one that looks incomplete is believed only when it repeats.
    pub(super) fn read_leniently(place: &Place) -> Result<Self> {
        let mut previous = None;
        for _ in 0..LISTINGS {
            let Some(heads) = Self::read_once(place)? else {
                continue;
            };
            let complete = heads.missing().next().is_none()
                && (!heads.names.is_empty() || !heads.has_descriptor);
            if complete || previous.as_ref() == Some(&heads.names) {
                return Ok(heads);
            }
            previous = Some(heads.names);
        }
        Err(ErrorKind::Unknown.error("the Nest kept changing while it was being read"))
    }

    fn read_once(place: &Place) -> Result<Option<Self>> {
        let mut heads = Self::default();
        let mut names = Vec::new();
        for name in place.backend.list(&place.prefix)? {
            let name = name.strip_prefix(&place.prefix).unwrap_or_default();
            names.extend(name.strip_prefix("heads/").and_then(Id::parse));
            heads
                .listed
                .extend(name.strip_prefix("packs/").and_then(Id::parse).map(PackId));
            heads.has_descriptor |= name == "descriptor";
        }
        names.sort_unstable();
        let files: Vec<_> = names.iter().map(|name| place.head(*name)).collect();
        for (name, bytes) in names.into_iter().zip(place.backend.fetch(&files)?) {
            let Some(bytes) = bytes else { return Ok(None) };
            match decode(name, &bytes, place.keys.as_ref()) {
                Ok(head) => heads.add(name, head),
                Err(error) if error.kind() == ErrorKind::Damaged => {
                    heads.damaged.push((name, error))
                }
                Err(error) => return Err(error),
            }
        }
        let Inventory { packs, retired, .. } = &mut heads.inventory;
        packs.retain(|pack, _| !retired.get(pack).is_some_and(|retired| retired.merged));
        let needed = packs.len();
        packs.retain(|pack, _| heads.listed.contains(pack) || !retired.contains_key(pack));
        heads.lost_race = packs.len() < needed;
        // A writer that ran beside gc may rely on a pack that gc retired.
        retired.retain(|pack, _| !packs.contains_key(pack));
        Ok(Some(heads))
    }

    fn add(&mut self, name: Id, head: Head) {
        self.names.push(name);
        self.roots.push(head.root);
        self.writer = self.writer.max(head.writer);
        self.inventory.packs.extend(head.inventory.packs);
        self.inventory.boundary.extend(head.inventory.boundary);
        for (pack, retired) in head.inventory.retired {
            self.inventory.retired.entry(pack).or_insert(retired).merged |= retired.merged;
        }
    }

    /// Packs that a head names and that are not there.
    pub(super) fn missing(&self) -> impl Iterator<Item = PackId> {
        self.inventory
            .packs
            .keys()
            .copied()
            .filter(|pack| !self.listed.contains(pack))
    }

    /// Whether the listing had a descriptor.
    pub fn has_descriptor(&self) -> bool {
        self.has_descriptor
    }

    /// Whether nothing was ever written to the store.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The bytes in its packs.
    pub fn size(&self) -> u64 {
        self.inventory
            .packs
            .values()
            .fold(0, |sum, info| sum.saturating_add(info.size))
    }
}
