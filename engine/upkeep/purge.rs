//! Erasing what should never have been stored. Only leaves go, so every other id and signature stands.

use std::collections::{BTreeSet, HashSet};

use ciborium::Value;
use memchr::memmem::{self, Finder};
use serde::Serialize;

use crate::clock::Time;
use crate::error::{ErrorKind, Result};
use crate::git::Checkout;
use crate::journal::{Journal, LocalStore, RecordKind};
use crate::object::{Artifact, Content, Envelope, Id, Link, decode, from_cbor};
use crate::store::{Objects, Writer};
use crate::workspace::Workspace;

/// What to erase.
pub enum Purge<'a> {
    /// Every file version and recorded text that holds these bytes.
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
}

#[derive(Default)]
struct Found {
    texts: BTreeSet<Id>,
    files: HashSet<Content>,
    /// Chunks that other files need.
    shared: HashSet<Id>,
}

/// Lists all that holds `target` as purged, in both stores. The next collection deletes it.
pub(super) fn erase(workspace: &Workspace, target: &Purge) -> Result<Purged> {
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
            // Listing these as purged would stop later restores from saving the user's own file.
            root.slots.clear();
            purged.undo_dropped = true;
        }
        if root != *objects.store.root() {
            Writer::new(&objects.store, Time::now())?.commit(root)?;
        }
    }
    Ok(purged)
}

/// Other commands pass over a copy that cannot be written. A purge must not look complete then.
pub(super) fn require_gone_from_editable_memory(checkout: &Checkout, text: &[u8]) -> Result<()> {
    let folder = checkout.root.join(".nests/memory");
    for file in walkdir::WalkDir::new(folder)
        .follow_root_links(false)
        .into_iter()
        .flatten()
    {
        let path = file.path();
        let is_markdown = file.file_type().is_file() && path.extension() == Some("md".as_ref());
        if is_markdown
            && std::fs::read(path).is_ok_and(|bytes| memmem::find(&bytes, text).is_some())
        {
            let message = format!(
                "{} still holds the text; it may be read-only",
                path.display()
            );
            let hint = "Make it writable or edit the text out, then run the same command again.";
            return Err(ErrorKind::Io.error(message).with_hint(hint));
        }
    }
    Ok(())
}

impl Found {
    fn search(&mut self, objects: &Objects, from: Vec<Id>, target: &Purge) -> Result<()> {
        let mut seen = HashSet::new();
        let mut leaves = BTreeSet::new();
        let mut in_files = HashSet::new();
        objects.store.walk(from, |link| {
            let Link::Node(id) = link else {
                leaves.insert(link.id());
                return Ok(None);
            };
            let bytes = objects.bytes(id)?;
            let is_named =
                matches!(target, Purge::Artifact(name) if is_artifact_named(id, &bytes, name));
            for content in contents_of(&bytes)? {
                in_files.extend(content.chunks.iter().map(|chunk| chunk.0));
                let is_new = seen.insert(content.clone());
                let holds_text = match target {
                    Purge::Text(text) => is_new && holds(objects, &content, text)?,
                    Purge::Artifact(_) => false,
                };
                if is_named || holds_text {
                    self.files.insert(content);
                }
            }
            Ok(Some(bytes))
        })?;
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

    fn consider_text(&mut self, objects: &Objects, id: Id, target: &Purge) -> Result<()> {
        let (Purge::Text(text), true) = (target, objects.has(id)) else {
            return Ok(());
        };
        // Recorded text has plain line ends, and findings are JSON.
        let recorded = crate::text::plain(&String::from_utf8_lossy(text));
        let escaped = serde_json::to_string(&recorded).unwrap_or_default();
        let bytes = objects.bytes(id)?;
        let forms = [
            text,
            recorded.as_bytes(),
            escaped.trim_matches('"').as_bytes(),
        ];
        if forms
            .iter()
            .any(|form| !form.is_empty() && memmem::find(&bytes, form).is_some())
        {
            self.texts.insert(id);
        }
        Ok(())
    }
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
fn holds(objects: &Objects, content: &Content, text: &[u8]) -> Result<bool> {
    let finder = Finder::new(text);
    let mut window = Vec::new();
    for chunk in content
        .chunks
        .iter()
        .filter(|chunk| !objects.store.is_purged(chunk.0))
    {
        window.drain(..window.len().saturating_sub(text.len()));
        window.extend_from_slice(&objects.bytes(chunk.0)?);
        if finder.find(&window).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
