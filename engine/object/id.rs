//! Object ids, and the typed references that the encoder turns into an object's `refs`.

use std::fmt;
use std::marker::PhantomData;

use ciborium::tag::Required;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(super) const NODE_TAG: u64 = 28161;
pub(super) const TEXT_TAG: u64 = 28162;
pub(super) const CHUNK_TAG: u64 = 28163;

/// `N` bytes from the system's source of randomness.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// `N` random bytes, as twice as many hex digits.
pub fn random_hex<const N: usize>() -> String {
    hex::encode(random::<N>())
}

/// A BLAKE3 hash. Stored by itself it is a mention: it does not keep its object alive.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) [u8; 32]);

impl Id {
    /// The hash of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(*blake3::hash(bytes).as_bytes())
    }

    /// From 64 hex digits.
    pub fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes)
            .ok()
            .map(|()| Self(bytes))
    }

    /// The first twelve hex digits.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }

    /// Whether its hex digits begin with `prefix`, in either case.
    pub fn starts_with(&self, prefix: &str) -> bool {
        self.to_string().starts_with(&prefix.to_ascii_lowercase())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from_bytes(self.0).fmt(f)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, s: S) -> Result<S::Ok, S::Error> {
        if s.is_human_readable() {
            s.collect_str(self)
        } else {
            s.serialize_bytes(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        if d.is_human_readable() {
            return Self::parse(&String::deserialize(d)?)
                .ok_or_else(|| serde::de::Error::custom("not an id"));
        }
        Ok(Self(serde_bytes::ByteArray::deserialize(d)?.into_array()))
    }
}

fn tagged<const TAG: u64, S: Serializer>(id: &Id, s: S) -> Result<S::Ok, S::Error> {
    if s.is_human_readable() {
        id.serialize(s)
    } else {
        Required::<_, TAG>(id).serialize(s)
    }
}

/// Salted text that travels with the object that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TextId(#[serde(serialize_with = "tagged::<TEXT_TAG, _>")] pub(crate) Id);

/// Bytes that are fetched only when asked for: a piece of a file, or a command's salted output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChunkId(#[serde(serialize_with = "tagged::<CHUNK_TAG, _>")] pub(crate) Id);

impl ChunkId {
    /// The hash of the chunk.
    pub fn id(self) -> Id {
        self.0
    }
}

/// A reference to a structured object of kind `T`.
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Ref<T> {
    #[serde(serialize_with = "tagged::<NODE_TAG, _>")]
    id: Id,
    #[serde(skip)]
    kind: PhantomData<fn() -> T>,
}

impl<T> Ref<T> {
    pub(crate) fn new(id: Id) -> Self {
        Self {
            id,
            kind: PhantomData,
        }
    }

    pub(crate) fn id(&self) -> Id {
        self.id
    }
}

// Written out because deriving would demand the same traits of `T`.
impl<T> Copy for Ref<T> {}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Eq for Ref<T> {}

impl<T> PartialEq for Ref<T> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<T> fmt::Debug for Ref<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.id, f)
    }
}

impl<T> fmt::Display for Ref<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.id, f)
    }
}
