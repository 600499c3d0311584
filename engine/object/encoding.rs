//! Deterministic CBOR, and the envelope around every structured object.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Deref;

use ciborium::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::id::{CHUNK_TAG, Id, NODE_TAG, TEXT_TAG};
use crate::error::{Result, damaged};

const MAX_DEPTH: usize = 32;

/// The body of a structured object.
pub trait Kind: Serialize + DeserializeOwned {
    /// The `kind` in its envelope.
    const NAME: &'static str;
}

/// A structured object as read from a store.
#[derive(Clone, Debug)]
pub struct Node<T> {
    /// The hash of its encoding.
    pub id: Id,
    pub(crate) parents: Vec<Id>,
    /// What it holds; a node dereferences to this.
    pub body: T,
}

impl<T> Deref for Node<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.body
    }
}

/// An entry of `refs`. It says how to carry its target, so that sync needs no knowledge of kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Link {
    Node(Id),
    Text(Id),
    Chunk(Id),
}

impl Link {
    pub(crate) fn id(self) -> Id {
        let (Self::Node(id) | Self::Text(id) | Self::Chunk(id)) = self;
        id
    }

    fn from_tag(tag: u64, id: Id) -> Option<Self> {
        match tag {
            NODE_TAG => Some(Self::Node(id)),
            TEXT_TAG => Some(Self::Text(id)),
            CHUNK_TAG => Some(Self::Chunk(id)),
            _ => None,
        }
    }

    fn to_value(self) -> Value {
        let tag = match self {
            Self::Node(_) => NODE_TAG,
            Self::Text(_) => TEXT_TAG,
            Self::Chunk(_) => CHUNK_TAG,
        };
        Value::Tag(tag, Box::new(Value::Bytes(self.id().0.into())))
    }
}

impl<'de> Deserialize<'de> for Link {
    fn deserialize<D: serde::Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        let ciborium::tag::Captured(tag, id) = Deserialize::deserialize(d)?;
        tag.and_then(|tag| Self::from_tag(tag, id))
            .ok_or_else(|| serde::de::Error::custom("unknown kind of ref"))
    }
}

/// All that sync, gc and fsck know of an object.
#[derive(Deserialize)]
pub(crate) struct Envelope {
    pub kind: String,
    pub parents: Vec<Id>,
    pub refs: Vec<Link>,
}

pub(crate) fn encode_node<T: Kind>(parents: &[Id], body: &T) -> Vec<u8> {
    let mut links = BTreeSet::new();
    let body = canonical(value_of(body), &mut links);
    // Already in the order of their encoded keys.
    bytes_of(&Value::Map(vec![
        ("body".into(), body),
        ("kind".into(), T::NAME.into()),
        (
            "refs".into(),
            Value::Array(links.into_iter().map(Link::to_value).collect()),
        ),
        ("parents".into(), value_of(&parents)),
    ]))
}

pub(crate) fn decode<T: Kind>(id: Id, bytes: &[u8]) -> Result<Node<T>> {
    #[derive(Deserialize)]
    struct Typed<T> {
        kind: String,
        parents: Vec<Id>,
        body: T,
    }
    let about = || format!("{} {}", T::NAME, id.short());
    let Typed {
        kind,
        parents,
        body,
    } = from_cbor(bytes).map_err(|e| e.about(about()))?;
    if kind != T::NAME {
        return Err(damaged(format!("{} is of another kind", about())));
    }
    Ok(Node { id, parents, body })
}

pub(crate) fn to_cbor(value: &impl Serialize) -> Vec<u8> {
    bytes_of(&canonical(value_of(value), &mut BTreeSet::new()))
}

pub(crate) fn from_cbor<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    ciborium::de::from_reader_with_recursion_limit(bytes, MAX_DEPTH)
        .map_err(|cause| damaged(format!("bad CBOR ({cause})")).caused_by(cause))
}

/// The value as it would be after encoding and decoding.
pub(super) fn normalised(value: Value) -> Value {
    canonical(value, &mut BTreeSet::new())
}

fn value_of(value: &impl Serialize) -> Value {
    Value::serialized(value).expect("stored types hold nothing that CBOR cannot")
}

fn bytes_of(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).expect("writing to memory cannot fail");
    bytes
}

/// Sorts maps as RFC 8949 section 4.2.1 asks, leaves out null fields, and gathers the references.
/// Gathering them here means that no kind can forget one and lose it to gc.
fn canonical(value: Value, links: &mut BTreeSet<Link>) -> Value {
    match value {
        Value::Array(items) => Value::Array(
            items
                .into_iter()
                .map(|item| canonical(item, links))
                .collect(),
        ),
        Value::Map(fields) => {
            let present = fields.into_iter().filter(|(_, value)| !value.is_null());
            let mut fields: Vec<_> = present
                .map(|(k, v)| (canonical(k, links), canonical(v, links)))
                .collect();
            fields.sort_by(|(a, _), (b, _)| by_encoding(a, b));
            Value::Map(fields)
        }
        Value::Tag(tag, inner) => {
            let id = inner
                .as_bytes()
                .and_then(|bytes| bytes.as_slice().try_into().ok())
                .map(Id);
            links.extend(id.and_then(|id| Link::from_tag(tag, id)));
            Value::Tag(tag, inner)
        }
        other => other,
    }
}

/// A string's encoding begins with its length, so two of one type need not be encoded.
fn by_encoding(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Text(a), Value::Text(b)) => (a.len(), a).cmp(&(b.len(), b)),
        (Value::Bytes(a), Value::Bytes(b)) => (a.len(), a).cmp(&(b.len(), b)),
        _ => bytes_of(a).cmp(&bytes_of(b)),
    }
}

/// A stored map leaves out its null values, so one that needs them is stored as a list.
pub(crate) mod pairs {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Serialize};

    use crate::object::RepoPath;

    pub(crate) fn serialize<V: Serialize, S: serde::Serializer>(
        map: &BTreeMap<RepoPath, V>,
        s: S,
    ) -> Result<S::Ok, S::Error> {
        s.collect_seq(map)
    }

    pub(crate) fn deserialize<'de, V: Deserialize<'de>, D: serde::Deserializer<'de>>(
        d: D,
    ) -> Result<BTreeMap<RepoPath, V>, D::Error> {
        Ok(Vec::deserialize(d)?.into_iter().collect())
    }
}
