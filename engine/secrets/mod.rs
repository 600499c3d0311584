//! Finding secrets. Recorded text is redacted; a file that must be restored exactly is only ever
//! carried whole or left out.

mod assignments;
mod output;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
pub use output::OutputBuffer;
pub(crate) use output::Recorded;

use crate::object::RepoPath;

/// No rule looks further than this around its keyword.
pub(crate) const REACH: usize = 16 << 10;

/// A false alarm in text costs a few characters; in a file it costs the user their work.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Caution {
    Text,
    File,
}

struct Hit {
    range: Range<usize>,
    name: &'static str,
}

#[derive(Clone, Default)]
pub struct Secrets {
    /// Values known to be secret, whatever they look like.
    known: Vec<String>,
}

impl Secrets {
    /// Knows the values of this process's secret-named variables.
    pub fn from_environment() -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let secret = variables.filter(|(name, value)| assignments::is_secret_variable(name, value));
        Self { known: secret.map(|(_, value)| value.trim().to_owned()).collect() }
    }

    /// Also knows the secrets in a command line, which its output may repeat bare.
    pub(crate) fn learn_from(mut self, line: &str) -> Self {
        let found = self.find(line.as_bytes(), Caution::Text);
        self.known.extend(
            found
                .into_iter()
                .filter_map(|hit| line.get(hit.range))
                .filter(|s| s.len() >= 6)
                .take(32)
                .map(Into::into),
        );
        self
    }

    /// Sorted, and without overlaps.
    fn find(&self, bytes: &[u8], caution: Caution) -> Vec<Hit> {
        let mut hits = Vec::new();
        let mut covered = 0;
        for found in keywords(bytes.len()).find_overlapping_iter(bytes) {
            if found.start() < covered {
                continue;
            }
            let window = found.start().saturating_sub(64)..bytes.len().min(found.start() + REACH);
            let (text, at) = (&bytes[window.clone()], found.start() - window.start);
            let hit = match found.pattern().as_usize().checked_sub(tokens::TOKENS.len()) {
                None => tokens::TOKENS[found.pattern()].read(text, at, caution),
                Some(rule) => assignments::RULES[rule].1(text, at..at + found.len(), caution),
            };
            if let Some(Hit { range, name }) = hit {
                covered = window.start + range.end;
                hits.push(Hit { range: window.start + range.start..covered, name });
            }
        }
        for value in self
            .known
            .iter()
            .filter(|value| caution == Caution::Text || assignments::looks_random(value.as_bytes()))
        {
            let places = memchr::memmem::find_iter(bytes, value);
            hits.extend(places.map(|at| Hit { range: at..at + value.len(), name: "secret value" }));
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

    pub fn redact(&self, text: &str) -> String {
        self.redact_part(text, 0..text.len())
    }

    /// About the first `max` bytes, redacted before they are cut.
    pub fn redact_start(&self, text: &str, max: usize) -> String {
        let start = self
            .redact_part(&text[..text.floor_char_boundary(max + REACH)], 0..text.floor_char_boundary(max));
        if text.len() > max { start + " […]" } else { start }
    }

    /// Redacts `part`, using the text around it to see secrets that straddle its ends.
    fn redact_part(&self, text: &str, part: Range<usize>) -> String {
        let (bytes, mut kept, mut at) = (text.as_bytes(), Vec::new(), part.start);
        for hit in self.find(bytes, Caution::Text) {
            if hit.range.end > part.start && hit.range.start < part.end {
                kept.extend(&bytes[at..hit.range.start.max(at)]);
                kept.extend(format!("[redacted {}]", hit.name).bytes());
                at = hit.range.end.min(part.end);
            }
        }
        kept.extend(&bytes[at..part.end]);
        String::from_utf8_lossy(&kept).into_owned()
    }

    /// The kind of the first secret in a file.
    pub fn first_in(&self, content: &[u8]) -> Option<&'static str> {
        self.added_by(content, &[])
    }

    /// The kind of the first secret in `new` that `old` did not have.
    pub(crate) fn added_by(&self, new: &[u8], old: &[u8]) -> Option<&'static str> {
        let (new, old) = (searchable(new), searchable(old));
        let hits = self.find(&new, Caution::File);
        let without_line_ends =
            |secret: &[u8]| secret.iter().copied().filter(|byte| *byte != b'\r').collect::<Vec<_>>();
        let old_hits = if hits.is_empty() { Vec::new() } else { self.find(&old, Caution::File) };
        let had: BTreeSet<_> = old_hits.into_iter().map(|hit| without_line_ends(&old[hit.range])).collect();
        hits.into_iter()
            .find(|hit| !had.contains(&without_line_ends(&new[hit.range.clone()])))
            .map(|hit| hit.name)
    }
}

/// A UTF-16 file, as PowerShell writes them, hides its text from a search of bytes.
fn searchable(content: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(content) {
        Some(_) => crate::disk::decode(content).into_bytes().into(),
        None => content.into(),
    }
}

/// One search finds every rule's keyword. The fast automaton takes longer to build than a little
/// text takes to search, so it waits until the process has met enough.
fn keywords(text_len: usize) -> &'static AhoCorasick {
    static SEARCHED: AtomicUsize = AtomicUsize::new(0);
    static QUICK_TO_BUILD: OnceLock<AhoCorasick> = OnceLock::new();
    static QUICK_TO_RUN: OnceLock<AhoCorasick> = OnceLock::new();
    let (cell, kind) = match SEARCHED.fetch_add(text_len, Ordering::Relaxed).saturating_add(text_len) {
        ..0x1_0000 => (&QUICK_TO_BUILD, AhoCorasickKind::ContiguousNFA),
        _ => (&QUICK_TO_RUN, AhoCorasickKind::DFA),
    };
    cell.get_or_init(|| {
        let words = tokens::TOKENS
            .iter()
            .map(|token| token.prefix)
            .chain(assignments::RULES.iter().map(|rule| rule.0));
        let mut builder = AhoCorasick::builder();
        builder
            .ascii_case_insensitive(true)
            .prefilter(false)
            .kind(Some(kind))
            .build(words)
            .expect("the keywords are few")
    })
}

/// Whether a file's name alone says that it holds credentials.
pub(crate) fn is_secret_file(path: &RepoPath) -> bool {
    const NAMES: [&str; 8] =
        ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".pgpass", ".git-credentials", ".pypirc"];
    const ENDINGS: [&str; 7] = [".env", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk"];
    const TEMPLATES: [&str; 6] = ["example", "sample", "template", "dist", "defaults", "schema"];
    let name = String::from_utf8_lossy(path.file_name()).to_lowercase();
    !name.split('.').any(|part| TEMPLATES.contains(&part))
        && (name.starts_with(".env.")
            || NAMES.contains(&name.as_str())
            || ENDINGS.iter().any(|end| name.ends_with(end)))
}

/// The paths that the user has cleared, each a file or a folder.
pub(crate) struct Allowed(Vec<RepoPath>);

impl Allowed {
    pub(crate) fn new(configured: &[String], given: &[RepoPath]) -> Self {
        let tidy = |path: &String| {
            RepoPath::new(path.trim().replace('\\', "/").trim_start_matches("./").trim_matches('/'))
        };
        Self(configured.iter().map(tidy).chain(given.iter().cloned()).collect())
    }

    pub(crate) fn covers(&self, path: &RepoPath) -> bool {
        self.0.iter().any(|allowed| path.is_within(allowed))
    }
}
