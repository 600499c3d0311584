//! Texts that were purged, remembered so that they stay out. Only keyed hashes of them are kept, and
//! only on this machine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::Hit;
use crate::disk;
use crate::error::Result;
use crate::object::{Id, from_cbor, random, to_cbor};

/// No shorter text can be purged.
pub(crate) const SHORTEST_PURGED: usize = 4;
/// The base64 of a shorter text would match that of others.
const SHORTEST_IN_BASE64: usize = 12;
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PurgedTexts {
    key: [u8; 32],
    forms: BTreeSet<Form>,
    /// The texts that a purge really found.
    erased: BTreeSet<Id>,
}

/// One spelling of a text.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Form {
    /// Of the four bytes in its middle. Only places that share it are hashed in full.
    sketch: u16,
    length: usize,
    hash: Id,
}

/// The ways in which files and records spell `text`.
pub(crate) fn spellings(text: &str) -> Vec<Vec<u8>> {
    let unix = text.replace("\r\n", "\n");
    let windows = unix.replace('\n', "\r\n");
    let mut spellings = BTreeSet::new();
    for text in [crate::text::plain(text), text.to_owned(), unix, windows] {
        let json = serde_json::to_string(&text).unwrap_or_default();
        spellings.insert(json.as_bytes()[1..json.len() - 1].to_vec());
        spellings.insert(ascii_json(&json[1..json.len() - 1]));
        for kept in [IN_URL, NON_ALPHANUMERIC] {
            spellings.insert(utf8_percent_encode(&text, kept).to_string().into_bytes());
        }
        spellings.extend(within_base64(text.as_bytes()));
        spellings.insert(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        spellings.insert(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        spellings.insert(encoding_rs::WINDOWS_1252.encode(&text).0.into_owned());
        spellings.insert(text.into_bytes());
    }
    spellings.retain(|spelling| spelling.len() >= SHORTEST_PURGED);
    spellings.into_iter().collect()
}

/// As Python writes JSON, with `\u` escapes.
fn ascii_json(json: &str) -> Vec<u8> {
    let mut ascii = Vec::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte),
            _ => ascii.extend(format!("\\u{unit:04x}").bytes()),
        }
    }
    ascii
}

/// What stays the same of its base64 wherever it lies in a longer text. There are three ways to lie.
fn within_base64(text: &[u8]) -> Vec<Vec<u8>> {
    if text.len() < SHORTEST_IN_BASE64 {
        return Vec::new();
    }
    let encoded = |skipped: usize| {
        let (whole_groups, _) = text[skipped..].as_chunks::<3>();
        STANDARD.encode(whole_groups.as_flattened()).into_bytes()
    };
    (0..3).map(encoded).collect()
}

fn file(state_dir: &Path) -> PathBuf {
    state_dir.join("purged")
}

fn sketch(bytes: [u8; 4]) -> u16 {
    (u32::from_le_bytes(bytes).wrapping_mul(0x9e37_79b1) >> 16) as u16
}

fn middle(length: usize) -> usize {
    length.saturating_sub(SHORTEST_PURGED) / 2
}

impl PurgedTexts {
    pub(crate) fn read(state_dir: &Path) -> Result<Self> {
        match disk::read(&file(state_dir))? {
            Some(bytes) => {
                from_cbor(&bytes).map_err(|error| error.about(file(state_dir).display()))
            }
            None => Ok(Self::default()),
        }
    }

    /// Remembers `text`, and whether it was `found`. Returns whether an earlier purge had found it.
    pub(crate) fn remember(state_dir: &Path, text: &str, found: bool) -> Result<bool> {
        let mut texts = Self::read(state_dir)?;
        if texts.forms.is_empty() {
            texts.key = random();
        }
        for spelling in spellings(text) {
            if let Some(bytes) = spelling[middle(spelling.len())..].first_chunk() {
                let hash = texts.hash(&spelling);
                texts.forms.insert(Form {
                    sketch: sketch(*bytes),
                    length: spelling.len(),
                    hash,
                });
            }
        }
        let hash = texts.hash(text.as_bytes());
        let was_erased = texts.erased.contains(&hash);
        if found {
            texts.erased.insert(hash);
        }
        disk::write_private(&file(state_dir), &to_cbor(&texts))?;
        Ok(was_erased)
    }

    fn hash(&self, bytes: &[u8]) -> Id {
        Id(*blake3::keyed_hash(&self.key, bytes).as_bytes())
    }

    pub(super) fn search(&self, text: &[u8]) -> Vec<Hit> {
        let mut hits = Vec::new();
        if self.forms.is_empty() {
            return hits;
        }
        let mut is_sketched = [false; 1 << 12];
        for form in &self.forms {
            is_sketched[usize::from(form.sketch >> 4)] = true;
        }
        for (at, bytes) in text.array_windows().enumerate() {
            let here = sketch(*bytes);
            if !is_sketched[usize::from(here >> 4)] {
                continue;
            }
            for form in self.forms.iter().filter(|form| form.sketch == here) {
                if let Some(start) = at.checked_sub(middle(form.length))
                    && let Some(candidate) = text[start..].get(..form.length)
                    && self.hash(candidate) == form.hash
                {
                    hits.push(Hit::new(start..start + form.length, "purged text"));
                }
            }
        }
        hits
    }
}
