//! Who wrote what and when, and taking a change back.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashSet};

use serde::Serialize;

use super::markdown::blocks;
use super::merge::merge_files;
use super::outline::Outline;
use super::replay::{MERGE, merged};
use super::stored::files_after;
use super::{Files, Memory, text_of};
use crate::clock::Time;
use crate::error::{ErrorKind, Result};
use crate::object::{Id, MemoryChange, Node, Ref, TextId};

/// One write to memory.
#[derive(Serialize)]
pub struct Change {
    /// What a revert names it by.
    pub id: Id,
    /// Who wrote it.
    pub actor: String,
    /// When it was written.
    pub time: Time,
    /// What made it, such as `save` or `edit`.
    pub action: String,
    /// The files that differ.
    pub files: Vec<String>,
    /// The entries that differ.
    pub entries: Vec<EntryChange>,
}

/// What a change did to one entry.
#[derive(Serialize)]
pub struct EntryChange {
    /// The entry's id.
    pub id: String,
    /// `added`, `changed` or `removed`.
    pub change: &'static str,
    /// Its new text, or for a removed entry, its last.
    pub text: String,
    /// The headings that it stands under.
    pub heading: Option<String>,
}

impl Memory<'_> {
    /// Newest first. With `entry`, only the changes to the entry whose id begins so.
    pub fn history(&mut self, entry: Option<&str>, limit: usize) -> Result<Vec<Change>> {
        let prefix = entry.map(|prefix| prefix.trim().to_lowercase());
        let is_wanted = |change: &Change| {
            prefix.as_ref().is_none_or(|prefix| {
                change
                    .entries
                    .iter()
                    .any(|entry| entry.id.starts_with(prefix))
            })
        };
        self.changes(|_| true, is_wanted, limit)
    }

    /// The ids of the entries that `action` ever added, unless that was reverted. Repeating the action
    /// must not bring back those that were corrected, moved or forgotten since.
    pub(super) fn ever_added_by(&mut self, action: &str) -> Result<HashSet<String>> {
        let mut ids = HashSet::new();
        for change in self
            .changes(
                |done| done == action || done == "revert",
                |_| true,
                usize::MAX,
            )?
            .into_iter()
            .rev()
        {
            for entry in change.entries {
                match (change.action == action, entry.change) {
                    (true, "added") => ids.insert(entry.id),
                    (false, "removed") => ids.remove(&entry.id),
                    _ => false,
                };
            }
        }
        Ok(ids)
    }

    fn changes(
        &mut self,
        of_action: impl Fn(&str) -> bool,
        is_wanted: impl Fn(&Change) -> bool,
        limit: usize,
    ) -> Result<Vec<Change>> {
        let mut next: BinaryHeap<_> = self
            .objects
            .store
            .root()
            .memory
            .iter()
            .map(|(id, tip)| (tip.order, *id))
            .collect();
        let mut seen = HashSet::new();
        let mut found = Vec::new();
        while let Some((_, id)) = next.pop().filter(|_| found.len() < limit) {
            let node = self.objects.get(Ref::<MemoryChange>::new(id))?;
            for parent in node.parents.iter().filter(|parent| seen.insert(**parent)) {
                next.extend(
                    self.objects
                        .store
                        .lineage(*parent)
                        .map(|lineage| (lineage.order, *parent)),
                );
            }
            // A merge says nothing that its parents did not.
            if node.action != MERGE && of_action(&node.action) {
                let before = merged(&mut self.objects, &node.parents)?;
                let change = self.describe(&node, &before)?;
                if is_wanted(&change) && !change.files.is_empty() {
                    found.push(change);
                }
            }
        }
        Ok(found)
    }

    fn describe(&self, node: &Node<MemoryChange>, before: &Files) -> Result<Change> {
        let after = files_after(&self.objects, node.id)?;
        let paths = before.keys().chain(after.keys()).collect::<BTreeSet<_>>();
        let mut files = Vec::new();
        let mut sides = [BTreeMap::new(), BTreeMap::new()];
        for path in paths
            .into_iter()
            .filter(|path| before.get(*path) != after.get(*path))
        {
            let texts = [
                text_of(&self.objects, before.get(path))?,
                text_of(&self.objects, after.get(path))?,
            ];
            if texts[0] != texts[1] || texts[0].is_empty() {
                files.push(path.clone());
            }
            for (side, text) in sides.iter_mut().zip(&texts) {
                let outline = Outline::of(text);
                for block in blocks(text).iter().filter(|block| block.is_entry()) {
                    let as_written = (path, block.raw.trim_end().to_owned());
                    side.insert(
                        block.id(),
                        (
                            block.text().into_owned(),
                            outline.heading(block),
                            as_written,
                        ),
                    );
                }
            }
        }
        let [old, new] = &sides;
        let describe = |id: &String| {
            let (change, (text, heading, _)) = match (old.get(id), new.get(id)) {
                (None, Some(new)) => ("added", new),
                (Some(old), None) => ("removed", old),
                (old, new) => ("changed", new.filter(|_| old != new)?),
            };
            Some(EntryChange {
                id: id.clone(),
                change,
                text: text.clone(),
                heading: heading.clone(),
            })
        };
        let entries = old
            .keys()
            .chain(new.keys())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(describe)
            .collect();
        Ok(Change {
            id: node.id,
            actor: node.author.actor.clone(),
            time: node.author.time,
            action: node.action.clone(),
            files,
            entries,
        })
    }

    /// Every block that any version of each of `paths` has held, without the white space at its end.
    pub(super) fn blocks_ever_in(
        &self,
        paths: &BTreeSet<String>,
    ) -> Result<HashSet<(String, String)>> {
        let mut next: Vec<Id> = self.objects.store.root().memory.keys().copied().collect();
        let mut seen = HashSet::new();
        let mut found = HashSet::new();
        while let Some(id) = next.pop() {
            let Some(change) = self.objects.find::<MemoryChange>(id)? else {
                continue;
            };
            for (path, file) in change
                .files
                .iter()
                .filter(|(path, _)| paths.contains(*path))
            {
                for piece in file.0.iter().filter(|piece| seen.insert(piece.0)) {
                    let text = self.objects.unpurged_text(*piece)?.unwrap_or_default();
                    found.extend(
                        blocks(&text)
                            .iter()
                            .map(|block| (path.clone(), block.raw.trim_end().to_owned())),
                    );
                }
            }
            next.extend(change.parents.iter().filter(|parent| seen.insert(**parent)));
        }
        Ok(found)
    }

    /// Takes one change back and keeps all later ones. `None` if no change's id begins with `prefix`.
    pub fn revert(&mut self, prefix: &str) -> Result<Option<Change>> {
        let ids = if prefix.trim().is_empty() {
            BTreeSet::new()
        } else {
            self.objects.store.ids_with_prefix(prefix.trim())
        };
        let mut found = ids
            .into_iter()
            .filter_map(|id| self.objects.get(Ref::<MemoryChange>::new(id)).ok());
        let Some(node) = found.next() else {
            return Ok(None);
        };
        if found.next().is_some() {
            return Err(ErrorKind::Ambiguous
                .error(format!("{prefix} begins the id of several changes"))
                .with_hint("Give more of the id."));
        }
        let before = merged(&mut self.objects, &node.parents)?;
        let after = files_after(&self.objects, node.id)?;
        let is_lost = |path: &String, piece: &TextId| {
            self.objects.store.is_purged(piece.0)
                && after.get(path).is_none_or(|file| !file.0.contains(piece))
        };
        if before
            .iter()
            .any(|(path, file)| file.0.iter().any(|piece| is_lost(path, piece)))
        {
            return Err(ErrorKind::Refused
                .error("the version before that change was purged")
                .with_hint("Edit the entry instead."));
        }
        let files = merge_files(&mut self.objects, &after, &self.files, &before)?;
        if files != self.files {
            self.commit("revert", files)?;
        }
        self.describe(&node, &before).map(Some)
    }
}
