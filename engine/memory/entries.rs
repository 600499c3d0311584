//! Entries, as read out of the files.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::markdown::{Block, Fields, Kind, blocks};
use super::outline::Outline;
use super::{JOURNAL, Memory};
use crate::clock::Time;
use crate::error::{ErrorKind, Result};
use crate::object::RepoPath;
use crate::text::some_of;

/// One list item or paragraph of memory.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// Stays the same through corrections and moves.
    pub id: String,
    /// Without its marker and its comment.
    pub text: String,
    /// The headings that it stands under, outermost first. It may mean something else without them.
    pub heading: Option<String>,
    /// Its type, such as `fact` or `decision`.
    #[serde(rename = "type")]
    pub kind: String,
    /// In lower case.
    pub tags: Vec<String>,
    /// Who said it. "hand-edit" for an item typed into the file.
    pub actor: String,
    /// `None` for an item typed into the file.
    pub time: Option<Time>,
    pub(crate) verified: Option<Time>,
    pub(crate) about: Vec<String>,
    /// A file that it is about has changed.
    pub stale: bool,
    /// The entry that holds the other text of a concurrent edit.
    pub(crate) conflict: Option<String>,
    #[serde(rename = "promotedFrom", skip_serializing_if = "Option::is_none")]
    pub(crate) promoted_from: Option<String>,
    /// The memory file that holds it.
    pub file: String,
    /// `project`, `private` or `global`.
    pub scope: &'static str,
}

impl Entry {
    /// Its text after its headings, for where both cannot be shown apart.
    pub fn headed_text(&self) -> String {
        match &self.heading {
            Some(heading) => format!("[{heading}] {}", self.text),
            None => self.text.clone(),
        }
    }
}

pub(super) fn label(name: &str) -> Result<String> {
    let label = name.trim().to_lowercase();
    if (1..=40).contains(&label.len())
        && label
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    {
        return Ok(label);
    }
    Err(ErrorKind::Invalid
        .error(format!("{name:?} cannot be a type or tag"))
        .with_hint("Use 1 to 40 letters, digits and dashes."))
}

/// Refuses a prefix that begins several `ids`.
pub(super) fn require_one<'a>(prefix: &str, ids: impl Iterator<Item = &'a str>) -> Result<()> {
    let ids = Vec::from_iter(ids.collect::<BTreeSet<_>>());
    if ids.len() <= 1 {
        return Ok(());
    }
    Err(ErrorKind::Ambiguous
        .error(format!("{prefix} could be {}", some_of(&ids, 5)))
        .with_hint("Give more of the id."))
}

pub(super) fn time_field(fields: &Fields, name: &str) -> Option<Time> {
    let text = fields.get(name)?;
    text.parse::<jiff::Timestamp>()
        .ok()
        .map(|time| Time(time.as_millisecond()))
        .or_else(|| Time::from_date(text))
}

/// A short hash of a file or folder, blind to line ends so that it holds on every machine.
pub(super) fn state_of(root: &Path, path: &RepoPath) -> String {
    let mut hasher = blake3::Hasher::new();
    let files = walkdir::WalkDir::new(path.under(root))
        .follow_root_links(false)
        .sort_by_file_name()
        .into_iter();
    let is_source = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !["target", "node_modules", "__pycache__"]
                .iter()
                .any(|name| entry.file_name() == *name)
                && !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for file in files
        .filter_entry(is_source)
        .flatten()
        .filter(|file| path.is_safe() && file.file_type().is_file())
        .take(2000)
    {
        let size = file.metadata().map_or(0, |meta| meta.len());
        let bytes = if size > 16 << 20 {
            size.to_be_bytes().into()
        } else {
            std::fs::read(file.path()).unwrap_or_default()
        };
        hasher
            .update(file.file_name().as_encoded_bytes())
            .update(&bstr::ByteSlice::replace(&bytes[..], "\r\n", "\n"));
    }
    hex::encode(&hasher.finalize().as_bytes()[..4])
}

/// The type of an entry that names none.
pub(super) fn default_kind(file: &str, block: &Block) -> &'static str {
    if block.kind == Kind::Paragraph || file.starts_with(JOURNAL) {
        "note"
    } else {
        "fact"
    }
}

impl Memory<'_> {
    /// Many entries may be about one file, which is hashed once.
    fn has_changed(&self, path: &str, state: &str) -> bool {
        let mut states = self.states.borrow_mut();
        *states
            .entry(path.into())
            .or_insert_with(|| state_of(&self.owner.root, &RepoPath::new(path)))
            != state
    }

    /// `outline` is that of the text which holds `block`.
    pub(super) fn entry(&self, file: &str, outline: &Outline, block: &Block) -> Entry {
        let fields = block.fields();
        let about: Vec<_> = fields
            .all("about")
            .iter()
            .filter_map(|about| about.rsplit_once('@'))
            .collect();
        Entry {
            id: block.id(),
            text: block.text().into_owned(),
            heading: outline.heading(block),
            kind: fields
                .get("type")
                .unwrap_or(default_kind(file, block))
                .to_lowercase(),
            tags: fields
                .all("tags")
                .iter()
                .map(|tag| tag.to_lowercase())
                .collect(),
            actor: fields.get("by").unwrap_or("hand-edit").into(),
            time: time_field(&fields, "date"),
            verified: time_field(&fields, "verified"),
            stale: about
                .iter()
                .any(|(path, state)| self.has_changed(path, state)),
            about: about.iter().map(|(path, _)| (*path).into()).collect(),
            conflict: fields.get("conflict").map(Into::into),
            promoted_from: fields.get("from").map(Into::into),
            file: file.into(),
            scope: self.owner.scope,
        }
    }

    /// The entries of the files that `in_file` accepts whose block `wanted` accepts. Newest first.
    pub(super) fn select(
        &self,
        in_file: impl Fn(&str) -> bool,
        mut wanted: impl FnMut(&Block) -> bool,
    ) -> Result<Vec<Entry>> {
        let mut found = Vec::new();
        for path in self.files.keys().filter(|path| in_file(path)) {
            let file = self.read(path)?;
            let outline = Outline::of(&file);
            found.extend(
                blocks(&file)
                    .iter()
                    .filter(|block| block.is_entry() && wanted(block))
                    .map(|block| self.entry(path, &outline, block)),
            );
        }
        found.reverse();
        found.sort_by_key(|entry| std::cmp::Reverse(entry.time));
        Ok(found)
    }

    /// The entry `id` of the file `path`.
    pub(crate) fn entry_in(&self, path: &str, id: &str) -> Result<Option<Entry>> {
        Ok(self
            .select(|file| file == path, |block| block.id() == id)?
            .pop())
    }

    /// Everything outside the journal that a search can find, newest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.select(|path| !path.starts_with(JOURNAL), |_| true)
    }

    /// Journal notes that no entry was promoted from.
    pub fn unpromoted(&self) -> Result<Vec<Entry>> {
        let promoted: BTreeSet<_> = self
            .entries()?
            .into_iter()
            .filter_map(|entry| entry.promoted_from)
            .collect();
        self.select(
            |path| path.starts_with(JOURNAL),
            |block| !promoted.contains(&block.id()),
        )
    }

    /// `None` if no id begins with `prefix`.
    pub fn find(&self, prefix: &str) -> Result<Option<Entry>> {
        let prefix = prefix.trim().to_lowercase();
        let mut found = self.select(
            |_| true,
            |block| !prefix.is_empty() && block.id().starts_with(&prefix),
        )?;
        require_one(&prefix, found.iter().map(|entry| entry.id.as_str()))?;
        Ok(found.pop())
    }
}
