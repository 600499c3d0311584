//! Memory as it is stored. A write costs about what it changed, however large memory has grown.

use std::collections::BTreeMap;

use ciborium::Value;
use serde::{Deserialize, Serialize};

use super::{Author, Kind, Ref, TextId};

/// Memory after one write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MemoryChange {
    pub author: Author,
    pub order: u64,
    /// The command that made it, such as `save` or `edit`.
    pub action: String,
    /// An earlier change, which has all the files that this one does not name.
    pub over: Option<Ref<Self>>,
    pub files: BTreeMap<String, Pieces>,
}

impl Kind for MemoryChange {
    const NAME: &'static str = "memory";
}

/// One version of a file: its texts, joined. With none, the file does not exist.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pieces(pub Vec<TextId>);

impl Serialize for Pieces {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0[..] {
            [only] => only.serialize(serializer),
            all => all.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Pieces {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let texts = value.into_array().unwrap_or_else(|only| vec![only]);
        let texts: Result<_, _> = texts.iter().map(Value::deserialized).collect();
        texts.map(Self).map_err(serde::de::Error::custom)
    }
}
