//! Erasing what should never have been stored. Only leaves go, so every other id and signature stands.

use std::collections::{BTreeSet, HashSet};

use bstr::ByteSlice as _;
use bytes::Bytes;
use ciborium::Value;
use serde::Serialize;

use crate::checkpoints::is_list_slot;
use crate::clock::Time;
use crate::error::{ErrorKind, Result};
use crate::journal::{Journal, LocalStore, RecordKind};
use crate::object::{Artifact, Content, Envelope, Id, Link, MemoryChange, decode, from_cbor};
use crate::store::{Objects, Writer};
use crate::workspace::Workspace;

/// What to erase.
pub enum Purge<'a> {
    /// Every file version and recorded text that holds this text, less the white space around it.
    Text(&'a [u8]),
    /// Every version of the artifact with this name.
    Artifact(&'a str),
}

/// What a purge erased.
#[derive(Default, Serialize)]
pub struct Purged {
    /// Versions of files.
    pub files: usize,
    /// Pieces of recorded text.
    pub texts: usize,
    /// Saved copies held it, so earlier restores can no longer be undone.
    pub undo_dropped: bool,
    /// An earlier purge on this machine had erased the same text.
    pub erased_before: bool,
    /// The personal Nest held it too, and is purged as well.
    pub in_personal: bool,
}

pub(super) enum Target<'a> {
    /// The spellings of a text.
    Text(&'a [Vec<u8>]),
    Artifact(&'a str),
}

#[derive(Default)]
struct Found {
    texts: BTreeSet<Id>,
    files: HashSet<Content>,
    /// Chunks that other files need.
    shared: HashSet<Id>,
}

/// Lists all that holds `target` as purged, in both stores. The next collection deletes it.
/// `before_change` is called before each store is written.
pub(super) fn erase(
    workspace: &Workspace,
    target: &Target,
    before_change: &dyn Fn() -> Result<()>,
) -> Result<Purged> {
    let mut purged = Purged::default();
    for local in LocalStore::BOTH {
        let mut objects = Objects::from(local.open(workspace)?);
        let mut root = objects.store.root().clone();
        let mut from = root.targets();
        let mut found = Found::default();
        if local == LocalStore::Shared {
            for journal in Journal::of_all_worktrees(workspace)? {
                for record in journal.read()?.0 {
                    record.add_to(&mut objects.draft);
                    match &record.kind {
                        RecordKind::Prompt(id) => found.consider_text(&objects, *id, target)?,
                        RecordKind::Mark(mark) => from.extend(mark.snapshot),
                        _ => from.extend(record.subject()),
                    }
                }
            }
        }
        from.retain(|id| objects.has(*id));
        found.search(&objects, from, target)?;
        purged.files += found.files.len();
        purged.texts += found.texts.len();
        root.purged.extend(&found.texts);
        if local == LocalStore::Shared {
            let chunks = found
                .files
                .iter()
                .flat_map(|file| &file.chunks)
                .map(|chunk| chunk.0);
            root.purged
                .extend(chunks.filter(|id| !found.shared.contains(id)));
        } else if !found.files.is_empty() {
            // A checkpoint loses only the file. An undo that lacked a file would be no undo.
            for (name, slot) in objects.store.root().slots.iter() {
                let mut in_slot = Found::default();
                in_slot.search(&objects, slot.target.into_iter().collect(), target)?;
                if is_list_slot(name) {
                    for file in &in_slot.files {
                        root.purged.extend(chunks_holding(&objects, file, target)?);
                    }
                } else if !in_slot.files.is_empty() {
                    root.slots.remove(name);
                    purged.undo_dropped = true;
                }
            }
        }
        if root != *objects.store.root() {
            before_change()?;
            Writer::new(&objects.store, Time::now())?.commit(root)?;
        }
    }
    Ok(purged)
}

impl Found {
    fn search(&mut self, objects: &Objects, from: Vec<Id>, target: &Target) -> Result<()> {
        let mut seen = HashSet::new();
        let mut leaves = BTreeSet::new();
        let mut in_files = HashSet::new();
        let mut in_others = HashSet::new();
        objects.store.walk(from, |link| {
            let Link::Node(id) = link else {
                leaves.insert(link.id());
                return Ok(None);
            };
            let bytes = objects.bytes(id)?;
            if let (Target::Text(spellings), Ok(change)) =
                (target, decode::<MemoryChange>(id, &bytes))
            {
                self.consider_memory(objects, &change, spellings)?;
            }
            let is_named =
                matches!(target, Target::Artifact(name) if is_artifact_named(id, &bytes, name));
            for content in contents_of(&bytes)? {
                in_files.extend(content.chunks.iter().map(|chunk| chunk.0));
                let is_new = seen.insert(content.clone());
                let holds_text = match target {
                    Target::Text(spellings) => is_new && holds(objects, &content, spellings)?,
                    Target::Artifact(_) => false,
                };
                if is_named || holds_text {
                    self.files.insert(content);
                } else {
                    in_others.insert(content);
                }
            }
            Ok(Some(bytes))
        })?;
        if let Target::Artifact(name) = target
            && self
                .files
                .iter()
                .any(|file| file.size > 0 && in_others.contains(file))
        {
            let message = format!(
                "a file of the work or of another artifact has the same content as {name:?}"
            );
            let hint =
                "Nothing was erased. To erase every file with that content, purge a text from it.";
            return Err(ErrorKind::Conflict.error(message).with_hint(hint));
        }
        self.shared = seen
            .difference(&self.files)
            .flat_map(|content| &content.chunks)
            .map(|chunk| chunk.0)
            .collect();
        leaves
            .into_iter()
            .filter(|id| !in_files.contains(id))
            .try_for_each(|id| self.consider_text(objects, id, target))
    }

    /// A memory file is cut between lines, so a text of several lines may lie in several pieces.
    fn consider_memory(
        &mut self,
        objects: &Objects,
        change: &MemoryChange,
        spellings: &[Vec<u8>],
    ) -> Result<()> {
        if spellings.iter().any(|spelling| spelling.contains(&b'\n')) {
            for file in change.files.values().filter(|file| file.0.len() > 1) {
                let pieces = file
                    .0
                    .iter()
                    .map(|id| Ok((id.0, objects.unpurged_text(*id)?.unwrap_or_default().into())));
                self.texts
                    .extend(parts_holding(pieces.collect::<Result<_>>()?, spellings));
            }
        }
        Ok(())
    }

    fn consider_text(&mut self, objects: &Objects, id: Id, target: &Target) -> Result<()> {
        if let Target::Text(spellings) = target
            && objects.has(id)
            && has_any(&objects.bytes(id)?, spellings)
        {
            self.texts.insert(id);
        }
        Ok(())
    }
}

fn has_any(bytes: &[u8], spellings: &[Vec<u8>]) -> bool {
    spellings
        .iter()
        .any(|spelling| bytes.contains_str(spelling))
}

fn is_artifact_named(id: Id, bytes: &[u8], name: &str) -> bool {
    decode::<Artifact>(id, bytes).is_ok_and(|artifact| artifact.name == name)
}

/// Every file's content in an object, whatever its kind.
fn contents_of(object: &[u8]) -> Result<Vec<Content>> {
    let mut contents = Vec::new();
    let links = from_cbor::<Envelope>(object)?.refs;
    if links.iter().any(|link| matches!(link, Link::Chunk(_))) {
        contents_in(&from_cbor(object)?, &mut contents);
    }
    Ok(contents)
}

fn contents_in(value: &Value, found: &mut Vec<Content>) {
    match value {
        Value::Map(fields)
            if fields
                .iter()
                .any(|(key, _)| key.as_text() == Some("chunks")) =>
        {
            found.extend(from_cbor(&crate::object::to_cbor(value)).ok())
        }
        Value::Map(fields) => fields
            .iter()
            .for_each(|(_, value)| contents_in(value, found)),
        Value::Array(items) => items.iter().for_each(|item| contents_in(item, found)),
        _ => {}
    }
}

/// Searches the whole content, since the text may straddle chunks.
fn holds(objects: &Objects, content: &Content, spellings: &[Vec<u8>]) -> Result<bool> {
    let longest = spellings.iter().map(Vec::len).max().unwrap_or_default();
    let mut window = Vec::new();
    for chunk in content
        .chunks
        .iter()
        .filter(|chunk| !objects.store.is_purged(chunk.0))
    {
        window.drain(..window.len().saturating_sub(longest));
        window.extend_from_slice(&objects.bytes(chunk.0)?);
        if has_any(&window, spellings) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Only the chunks that the text lies in. The others come back once the text is taken out of the file.
fn chunks_holding(objects: &Objects, content: &Content, target: &Target) -> Result<Vec<Id>> {
    let Target::Text(spellings) = target else {
        return Ok(Vec::new());
    };
    let chunks = content
        .chunks
        .iter()
        .filter(|chunk| !objects.store.is_purged(chunk.0));
    let chunks = chunks.map(|chunk| Ok((chunk.0, objects.bytes(chunk.0)?)));
    Ok(parts_holding(chunks.collect::<Result<_>>()?, spellings))
}

/// Those of `parts` that one of `spellings` lies in, once they are joined.
fn parts_holding(parts: Vec<(Id, Bytes)>, spellings: &[Vec<u8>]) -> Vec<Id> {
    let mut whole = Vec::new();
    let mut ranges = Vec::new();
    for (id, bytes) in parts {
        ranges.push((id, whole.len()..whole.len() + bytes.len()));
        whole.extend_from_slice(&bytes);
    }
    ranges.retain(|(_, range)| {
        spellings.iter().any(|spelling| {
            let reach = spelling.len().saturating_sub(1);
            whole[range.start.saturating_sub(reach)..whole.len().min(range.end + reach)]
                .contains_str(spelling)
        })
    });
    ranges.into_iter().map(|(id, _)| id).collect()
}
