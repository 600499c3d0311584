//! Finding secrets. Recorded text is redacted; a file that must be restored exactly is only ever
//! carried whole or left out.

mod assignments;
mod keywords;
mod output;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

pub use output::OutputBuffer;
pub(crate) use output::Recorded;

use self::assignments::RULES;
use self::keywords::Keywords;
use self::tokens::TOKENS;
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
        Self {
            known: secret.map(|(_, value)| value.trim().to_owned()).collect(),
        }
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
        KEYWORDS.search(bytes, |rule, keyword| {
            if keyword.start >= covered
                && let Some(hit) = read_around(bytes, rule, keyword, caution)
            {
                covered = hit.range.end;
                hits.push(hit);
            }
        });
        for value in self
            .known
            .iter()
            .filter(|value| caution == Caution::Text || assignments::looks_random(value.as_bytes()))
        {
            let places = memchr::memmem::find_iter(bytes, value);
            hits.extend(places.map(|at| Hit {
                range: at..at + value.len(),
                name: "secret value",
            }));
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
    pub(crate) fn redact_start(&self, text: &str, max: usize) -> String {
        let start = self.redact_part(
            &text[..text.floor_char_boundary(max + REACH)],
            0..text.floor_char_boundary(max),
        );
        if text.len() > max {
            start + " […]"
        } else {
            start
        }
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
        let without_line_ends = |secret: &[u8]| {
            secret
                .iter()
                .copied()
                .filter(|byte| *byte != b'\r')
                .collect::<Vec<_>>()
        };
        let old_hits = if hits.is_empty() {
            Vec::new()
        } else {
            self.find(&old, Caution::File)
        };
        let had: BTreeSet<_> = old_hits
            .into_iter()
            .map(|hit| without_line_ends(&old[hit.range]))
            .collect();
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

/// The tokens' prefixes, then the other rules' keywords.
static KEYWORDS: LazyLock<Keywords> = LazyLock::new(|| {
    Keywords::new(
        TOKENS
            .iter()
            .map(|token| token.prefix)
            .chain(RULES.iter().map(|rule| rule.0)),
    )
});

fn read_around(bytes: &[u8], rule: usize, keyword: Range<usize>, caution: Caution) -> Option<Hit> {
    let start = keyword.start.saturating_sub(64);
    let window = |reach: usize| &bytes[start..bytes.len().min(keyword.start + reach)];
    let inside = keyword.start - start..keyword.end - start;
    let hit = match rule.checked_sub(TOKENS.len()).map(|rule| &RULES[rule]) {
        None => TOKENS[rule].read(window(REACH), inside.start, caution),
        Some((_, read, glance)) => read(window(*glance), inside.clone(), caution)
            .and_then(|_| read(window(REACH), inside, caution)),
    }?;
    Some(Hit {
        range: start + hit.range.start..start + hit.range.end,
        ..hit
    })
}

/// Whether a file's name alone says that it holds credentials.
pub(crate) fn is_secret_file(path: &RepoPath) -> bool {
    const NAMES: [&str; 8] = [
        "id_rsa",
        "id_dsa",
        "id_ecdsa",
        "id_ed25519",
        ".netrc",
        ".pgpass",
        ".git-credentials",
        ".pypirc",
    ];
    const ENDINGS: [&str; 7] = [".env", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk"];
    const TEMPLATES: [&str; 6] = [
        "example", "sample", "template", "dist", "defaults", "schema",
    ];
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
            RepoPath::new(
                path.trim()
                    .replace('\\', "/")
                    .trim_start_matches("./")
                    .trim_matches('/'),
            )
        };
        Self(
            configured
                .iter()
                .map(tidy)
                .chain(given.iter().cloned())
                .collect(),
        )
    }

    pub(crate) fn covers(&self, path: &RepoPath) -> bool {
        self.0.iter().any(|allowed| path.is_within(allowed))
    }
}
