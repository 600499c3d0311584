//! Finding secrets. Recorded text is redacted; a file that must be restored exactly is only ever
//! carried whole or left out.
//!
//! `rules` finds keywords and hands each to a reader: `tokens`, `protocols`, `commands` or
//! `settings`. These judge by what `names` and `values` say of the text that they read.

mod commands;
mod encoded;
mod input;
mod keywords;
mod known;
mod names;
mod output;
mod paths;
mod private;
mod protocols;
mod purged;
mod rules;
mod settings;
#[cfg(test)]
mod tests;
mod tokens;
mod values;
mod words;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use bstr::ByteSlice as _;

pub use output::OutputBuffer;
pub(crate) use output::Recorded;
pub(crate) use paths::{Allowed, is_secret_file};
pub(crate) use purged::{PurgedTexts, SHORTEST_PURGED, spellings};

use self::known::Known;
use crate::git::Checkout;
use crate::object::{Id, RepoPath, to_cbor};

/// No rule looks further than this around its keyword.
pub(crate) const REACH: usize = 16 << 10;

/// To be raised when the rules find more in files, so that no remembered answer is trusted.
const RULES_VERSION: u32 = 3;

/// What is being searched. A false alarm in text costs a few characters; in a file it costs the
/// user their work, so files need more evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Medium {
    /// Commands, output and prose that are about to be recorded.
    Text,
    /// Source code, where a word without quotes is a name.
    Code,
    /// Tests and translations, which are full of made-up passwords and words for "password".
    Sample,
    /// Any other file.
    Settings,
}

struct Hit {
    range: Range<usize>,
    /// The kind of secret, as users are told it.
    name: &'static str,
}

impl Hit {
    fn new(range: Range<usize>, name: &'static str) -> Self {
        Self { range, name }
    }

    fn moved_by(self, offset: usize) -> Self {
        Self::new(
            self.range.start + offset..self.range.end + offset,
            self.name,
        )
    }
}

/// The rules, and the values that are known to be secret. The default knows no values.
#[derive(Clone, Default)]
pub struct Secrets {
    known: Vec<Known>,
    purged: PurgedTexts,
}

impl Secrets {
    /// Knows the values of this process's secret-named variables.
    pub fn from_environment() -> Self {
        let mut known = Vec::new();
        for (name, value) in std::env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
                known.extend(Known::of_variable(name, value));
            }
        }
        Self {
            known,
            ..Self::default()
        }
    }

    /// Also knows the texts that were purged.
    pub(crate) fn keeping_out(self, purged: PurgedTexts) -> Self {
        Self { purged, ..self }
    }

    /// Changes whenever the answer for some file might.
    pub(crate) fn version(&self) -> Id {
        let known = self.known.iter().filter(|known| known.counts_in_files());
        let values: BTreeSet<_> = known.map(Known::value).collect();
        Id::of(&to_cbor(&(RULES_VERSION, values, &self.purged)))
    }

    /// Also knows what a command that has run must not give away: the secrets in its line, and what
    /// the line and the `output`, if that is kept, quote of private files.
    pub(crate) fn for_command(
        &self,
        checkout: &Checkout,
        line: &str,
        output: Option<&OutputBuffer>,
    ) -> Self {
        let mut secrets = self.clone().learn_from(line);
        let output = output.map(OutputBuffer::held).unwrap_or_default();
        secrets
            .known
            .extend(private::quoted(checkout, line, &output));
        secrets
    }

    /// Also knows the secrets in a command line, which its output may repeat bare.
    pub(crate) fn learn_from(mut self, line: &str) -> Self {
        let hits = self.find(line.as_bytes(), Medium::Text);
        let values = hits.into_iter().filter_map(|hit| line.get(hit.range));
        let lines = values.flat_map(str::lines).map(str::trim);
        let known = lines.filter(|value| value.len() >= 6).map(Known::in_text);
        self.known.extend(known.take(64));
        self
    }

    /// Sorted, and without overlaps.
    fn find(&self, bytes: &[u8], medium: Medium) -> Vec<Hit> {
        let mut hits = rules::search(bytes, medium);
        hits.extend(self.purged.search(bytes));
        for known in &self.known {
            known.search(bytes, medium, &mut hits);
        }
        hits.sort_by_key(|hit| hit.range.start);
        hits.dedup_by(|next, kept| {
            let overlaps = next.range.start < kept.range.end;
            if overlaps {
                kept.range.end = kept.range.end.max(next.range.end);
            }
            overlaps
        });
        hits
    }

    /// `text` with each secret replaced by `[redacted KIND]`.
    pub fn redact(&self, text: &str) -> String {
        self.redact_part(text, 0..text.len())
    }

    /// About the first `max` bytes, redacted before they are cut.
    pub(crate) fn redact_start(&self, text: &str, max: usize) -> String {
        let seen = &text[..text.floor_char_boundary(max + REACH)];
        let mut start = self.redact_part(seen, 0..text.floor_char_boundary(max));
        if text.len() > max {
            start.push_str(" […]");
        }
        start
    }

    /// Redacts `part`, using the text around it to see secrets that straddle its ends.
    fn redact_part(&self, text: &str, part: Range<usize>) -> String {
        let bytes = text.as_bytes();
        let mut kept = Vec::new();
        let mut at = part.start;
        for hit in self.find(bytes, Medium::Text) {
            if hit.range.end > part.start && hit.range.start < part.end {
                kept.extend(&bytes[at..hit.range.start.max(at)]);
                kept.extend(format!("[redacted {}]", hit.name).bytes());
                at = hit.range.end.min(part.end);
            }
        }
        kept.extend(&bytes[at..part.end]);
        String::from_utf8_lossy(&kept).into_owned()
    }

    /// The kind of the first secret in the content of the file at `path`.
    pub fn first_in(&self, path: &RepoPath, content: &[u8]) -> Option<&'static str> {
        self.added_by(path, content, &[])
    }

    /// Whether a text that was purged is in `content`.
    pub(crate) fn has_purged(&self, content: &[u8]) -> bool {
        !self.purged.search(content).is_empty()
    }

    /// The kind of the first secret in `new` that `old` did not have.
    pub(crate) fn added_by(&self, path: &RepoPath, new: &[u8], old: &[u8]) -> Option<&'static str> {
        let medium = paths::medium_of(path);
        let new = searchable(new);
        let hits = self.find(&new, medium);
        if hits.is_empty() {
            return None;
        }
        let old = searchable(old);
        let secret = |text: &[u8], hit: &Hit| text[hit.range.clone()].replace("\r", "");
        let had: BTreeSet<_> = self
            .find(&old, medium)
            .iter()
            .map(|hit| secret(&old, hit))
            .collect();
        let added = hits.iter().find(|hit| !had.contains(&secret(&new, hit)))?;
        Some(added.name)
    }
}

/// A UTF-16 file, as PowerShell writes them, hides its text from a search of bytes.
fn searchable(content: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(content) {
        Some(_) => crate::disk::decode(content).into_bytes().into(),
        None => content.into(),
    }
}
