//! What names a Nest: its random id, its slug, and the descriptor file that holds both.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::head::{FORMAT, from_the_future};
use super::place::Place;
use crate::error::{Error, ErrorKind, Result, damaged};
use crate::object::random_hex;

/// 32 hex digits. Unlike a slug or a fingerprint, it identifies a Nest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct NestId(String);

impl NestId {
    /// A new random id.
    pub fn generate() -> Self {
        Self(random_hex::<16>())
    }

    /// The folder of its store in a remote.
    pub fn prefix(&self) -> String {
        format!("nests/{self}/")
    }
}

impl TryFrom<String> for NestId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if text.len() == 32
            && text
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        {
            return Ok(Self(text));
        }
        Err(ErrorKind::Invalid.error("a Nest's id is 32 lower-case hex digits"))
    }
}

impl fmt::Display for NestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A Nest's name. It is safe in a path, a URL and a git ref.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Slug(String);

impl Slug {
    /// The nearest slug to any name.
    pub fn suggest(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let words: Vec<_> = name
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|w| !w.is_empty())
            .collect();
        let slug: String = words
            .join("-")
            .trim_start_matches(['_', '-'])
            .chars()
            .take(64)
            .collect();
        Self::try_from(slug).unwrap_or_else(|_| Self("nest".into()))
    }

    /// In lower case.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Slug {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let slug = text.trim().to_ascii_lowercase();
        let valid = slug.len() <= 64
            && slug.starts_with(|c: char| c.is_ascii_alphanumeric())
            && slug
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && !(slug.contains("..") || slug.ends_with('.') || slug.ends_with(".lock"));
        if valid {
            return Ok(Self(slug));
        }
        Err(ErrorKind::Invalid
            .error("that cannot name a Nest")
            .with_hint(
                "Use up to 64 letters, digits, dots, dashes and underscores, as in: my-project",
            ))
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a store says about its Nest. It is never encrypted and never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Descriptor {
    format: u32,
    /// Identifies the Nest.
    pub id: NestId,
    /// Names it in links.
    pub name: Slug,
    /// Present if the store is encrypted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_check: Option<String>,
}

impl Descriptor {
    /// In this program's format.
    pub fn new(id: NestId, name: Slug, key_check: Option<String>) -> Self {
        Self {
            format: FORMAT,
            id,
            name,
            key_check,
        }
    }

    /// `None` if the place has no descriptor.
    pub fn read(place: &Place) -> Result<Option<Self>> {
        place
            .backend
            .fetch_one(&format!("{}descriptor", place.prefix))?
            .map(|bytes| Self::parse(&bytes))
            .transpose()
    }

    /// Refuses one of a later format.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let bad = |cause: serde_json::Error| {
            damaged(format!("the Nest's descriptor is damaged: {cause}")).caused_by(cause)
        };
        match serde_json::from_slice(bytes).map_err(bad)? {
            Versioned { format } if format > FORMAT => Err(from_the_future("this Nest", format)),
            _ => serde_json::from_slice(bytes).map_err(bad),
        }
    }

    /// As the file holds it.
    pub fn to_bytes(&self) -> Bytes {
        serde_json::to_vec(self)
            .expect("a descriptor is plain JSON")
            .into()
    }
}
