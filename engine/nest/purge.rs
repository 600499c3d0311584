//! Erasing what should never have been stored. Only leaves go, so every other id and signature stands.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use ciborium::Value;
use memchr::memmem::Finder;
use serde::Serialize;

use super::state::{PRIVATE, SHARED};
use super::{Nest, Scope};
use crate::error::{ErrorKind, Result};
use crate::evidence::Entry;
use crate::object::{Artifact, Content, Envelope, Id, Link, decode, from_cbor};
use crate::store::{Objects, Store, Writer};

#[non_exhaustive]
pub enum Purge<'a> {
    Text(&'a [u8]),
    Artifact(&'a str),
}

#[derive(Default, Serialize)]
#[non_exhaustive]
pub struct Purged {
    /// Versions of files, and pieces of recorded text.
    pub files: usize,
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

impl Nest {
    /// Erases it here. The purge is then part of the root, and travels with the next push.
    pub fn purge(&self, target: &Purge) -> Result<Purged> {
        if let Purge::Text(text) = target {
            if text.trim_ascii().len() < 4 {
                return Err(ErrorKind::Invalid
                    .error("the text to purge is shorter than 4 characters")
                    .with_hint("Put the whole secret in the file."));
            }
            for scope in [Scope::Project, Scope::Private] {
                self.memory(scope)?.erase(&String::from_utf8_lossy(text))?;
            }
        }
        let _alone = self.alone()?;
        let mut purged = Purged::default();
        for name in [SHARED, PRIVATE] {
            let mut objects = Objects::from(Store::open(self.store_place(name, false)?)?);
            let mut root = objects.store.root().clone();
            let mut from = root.targets();
            let mut found = Found::default();
            for journal in self.all_journals()?.iter().filter(|_| name == SHARED) {
                for record in journal.read()?.0 {
                    record.add_to(&mut objects.draft);
                    match &record.entry {
                        Entry::Prompt(id) => found.consider_text(&objects, *id, target)?,
                        Entry::Mark(mark) => from.extend(mark.snapshot),
                        _ => from.extend(record.subject()),
                    }
                }
            }
            from.retain(|id| objects.has(*id));
            found.search(&objects, from, target)?;
            (purged.files, purged.texts) = (
                purged.files + found.files.len(),
                purged.texts + found.texts.len(),
            );
            root.purged.extend(&found.texts);
            if name == SHARED {
                root.purged.extend(
                    found
                        .files
                        .iter()
                        .flat_map(|file| &file.chunks)
                        .map(|chunk| chunk.0)
                        .filter(|id| !found.shared.contains(id)),
                );
            } else if !found.files.is_empty() {
                // Listing these as purged would stop later restores from saving the user's own file.
                root.slots.clear();
                purged.undo_dropped = true;
            }
            if root != *objects.store.root() {
                Writer::new(&objects.store, self.now())?.commit(root)?;
            }
        }
        if let (Purge::Artifact(name), 0) = (target, purged.files) {
            return Err(ErrorKind::NotFound
                .error(format!("there is no artifact named {name:?}"))
                .with_hint("Run: nests artifact list"));
        }
        self.forget_copies()?;
        self.collect(Duration::ZERO)?;
        if let Purge::Text(text) = target {
            self.check_copy_of_memory(text)?;
        }
        Ok(purged)
    }

    /// Other commands pass over a copy that cannot be written. A purge must not look complete then.
    fn check_copy_of_memory(&self, text: &[u8]) -> Result<()> {
        let holds = |bytes: Vec<u8>| memchr::memmem::find(&bytes, text).is_some();
        let folder = self.checkout.root.join(".nests/memory");
        let files = walkdir::WalkDir::new(folder)
            .follow_root_links(false)
            .into_iter()
            .flatten();
        let mut files = files.filter(|file| {
            file.file_type().is_file() && file.path().extension() == Some("md".as_ref())
        });
        files
            .find(|file| std::fs::read(file.path()).is_ok_and(holds))
            .map_or(Ok(()), |file| {
                Err(ErrorKind::Io
                    .error(format!(
                        "{} still holds the text; it may be read-only",
                        file.path().display()
                    ))
                    .with_hint(
                        "Make it writable or edit the text out, then run the same command again.",
                    ))
            })
    }
}

impl Found {
    fn search(&mut self, objects: &Objects, from: Vec<Id>, target: &Purge) -> Result<()> {
        let (mut seen, mut leaves) = (HashSet::new(), BTreeSet::new());
        let mut in_files = HashSet::new();
        objects.store.walk(from, |link| {
            let Link::Node(id) = link else {
                leaves.insert(link.id());
                return Ok(None);
            };
            let bytes = objects.bytes(id)?;
            let is_named = matches!(target, Purge::Artifact(name) if decode::<Artifact>(id, &bytes).is_ok_and(|artifact| artifact.name == *name));
            let mut contents = Vec::new();
            if from_cbor::<Envelope>(&bytes)?.refs.iter().any(|link| matches!(link, Link::Chunk(_))) {
                contents_in(&from_cbor(&bytes)?, &mut contents);
            }
            for content in contents {
                in_files.extend(content.chunks.iter().map(|chunk| chunk.0));
                let is_new = seen.insert(content.clone());
                if is_named || (is_new && matches!(target, Purge::Text(text) if holds(objects, &content, text)?)) {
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
            .any(|form| !form.is_empty() && memchr::memmem::find(&bytes, form).is_some())
        {
            self.texts.insert(id);
        }
        Ok(())
    }
}

/// Every file's content in an object, whatever its kind.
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
    let (finder, mut window) = (Finder::new(text), Vec::new());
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
