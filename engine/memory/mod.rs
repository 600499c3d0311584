//! Durable memory: a tree of Markdown files, versioned in a store and checked out for editing.

mod changes;
mod displaced;
mod editable;
mod edits;
mod entries;
mod import;
mod markdown;
mod merge;
mod moves;
mod open;
mod outline;
mod passages;
mod replay;
mod resident;
mod review;
mod scopes;
mod search;
mod stored;
#[cfg(all(test, unix))]
mod tests;
mod tool;
mod typed;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

pub use changes::{Change, EntryChange};
pub use edits::{Edit, NewEntry, Saved};
pub use entries::Entry;
pub use import::{Imported, LeftOut, TakenIn};
pub use open::Scope;
pub(crate) use open::{LoadedMemory, files_for_view};
pub(crate) use resident::{Resident, ResidentFile};

pub use review::{Distilled, Remark};
pub use scopes::{Scopes, Tag, Which};
pub use search::{Collection, Filter};

use self::replay::{MERGE, merged, newest};
use self::stored::{Files, files_after, layer_for, store_text, text_of};
use crate::disk::Lock;
use crate::error::{ErrorKind, Result};
use crate::object::{Author, Id, MachineKey, MemoryChange, TextId, Tip};
use crate::secrets::Secrets;
use crate::store::{Objects, Writer};
use crate::workspace::Warnings;

const RULES: &str = "CONSTITUTION.md";
const USER: &str = "USER.md";
const RECENT: &str = "MEMORY.md";
/// Notes are kept in the tree but not checked out, so that nothing edits them.
const JOURNAL: &str = "journal/";
const MAX_FILE: usize = 8 << 20;
const MAX_FOLDERS: usize = 6;

/// Whose memory it is, who is writing, and where its editable copy lies.
struct Owner<'a> {
    /// `project`, `private` or `global`.
    scope: &'static str,
    author: Author,
    secrets: &'a Secrets,
    key: Option<&'a MachineKey>,
    /// The editable copy. Private memory has none.
    folder: Option<PathBuf>,
    /// Where `--about` paths start.
    root: PathBuf,
    warnings: &'a Warnings,
    _locks: Vec<Lock>,
}

/// One scope's memory, with hand edits taken in and concurrent changes merged.
pub struct Memory<'a> {
    owner: Owner<'a>,
    objects: Objects,
    /// The changes that `files` are the outcome of.
    tips: Vec<Id>,
    files: Files,
    checked_out: editable::CheckedOut,
    /// The state of each path that an entry is about.
    states: RefCell<BTreeMap<String, String>>,
    /// It stored a change, which automatic push should then send.
    wrote: bool,
}

impl<'a> Memory<'a> {
    fn load(mut objects: Objects, owner: Owner<'a>) -> Result<Self> {
        let tips: Vec<Id> = objects.store.root().memory.keys().copied().collect();
        let files = merged(&mut objects, &tips)?;
        let mut memory = Self {
            owner,
            objects,
            tips: tips.clone(),
            files,
            checked_out: Default::default(),
            states: RefCell::default(),
            wrote: false,
        };
        // Tips that differ only in how they were merged need no further merge.
        if let Some(start) = newest(&memory.objects, &tips).filter(|_| tips.len() > 1)
            && files_after(&memory.objects, start)? != memory.files
        {
            memory.store(MERGE, memory.files.clone())?;
        }
        match memory.take_in_edits()? {
            Some(edited) => memory.commit("edit", edited)?,
            None => memory.check_out(),
        }
        Ok(memory)
    }

    fn read(&self, path: &str) -> Result<String> {
        text_of(&self.objects, self.files.get(path))
    }

    /// Stores new versions of files as one change; `None` deletes. A write may not take a file
    /// past its budget, but may leave it there if a hand edit already had.
    fn write(&mut self, action: &str, writes: Vec<(String, Option<String>)>) -> Result<()> {
        let mut files = self.files.clone();
        for (path, text) in writes {
            if self.checked_out.unreadable.contains(&path) {
                return Err(ErrorKind::Invalid
                    .error(format!("memory file {path} cannot be read"))
                    .with_hint("Save it as UTF-8, under 8 MiB."));
            }
            let Some(text) = text else {
                files.remove(&path);
                continue;
            };
            let old = self.read(&path)?;
            resident::check_budget(&path, &old, &text)?;
            if text != old || !files.contains_key(&path) {
                let text = self.redacted(&path, &text);
                let stored = store_text(&mut self.objects, &path, &text, self.files.get(&path))?;
                files.insert(path, stored);
            }
        }
        if files == self.files {
            Ok(())
        } else {
            self.commit(action, files)
        }
    }

    fn redacted(&self, path: &str, text: &str) -> String {
        let clean = self.owner.secrets.redact(text);
        if clean != text {
            let line = 1 + text
                .lines()
                .zip(clean.lines())
                .take_while(|(a, b)| a == b)
                .count();
            self.owner.warnings.add(format!(
                "a secret in memory file {path}, line {line}, was redacted and is not stored"
            ));
        }
        clean
    }

    fn commit(&mut self, action: &str, files: Files) -> Result<()> {
        self.store(action, files)?;
        self.check_out();
        Ok(())
    }

    fn store(&mut self, action: &str, files: Files) -> Result<()> {
        let mut root = self.objects.store.root().clone();
        let parents = self.tips.clone();
        let author = self.owner.author.clone();
        let floor = root
            .memory
            .values()
            .map(|tip| tip.order.saturating_add(1))
            .max()
            .unwrap_or_default();
        let order = floor.max(author.time.0.try_into().unwrap_or_default());
        let (over, named) = layer_for(&self.objects, newest(&self.objects, &parents), &files)?;
        let change = MemoryChange {
            author,
            over,
            order,
            action: action.into(),
            files: named,
        };
        let id = self.objects.draft.node(&parents, &change).id();
        root.memory.retain(|tip, _| !parents.contains(tip));
        root.memory.insert(
            id,
            Tip {
                closed: false,
                order,
            },
        );
        let mut writer = Writer::new(&self.objects.store, change.author.time)?;
        writer.add_draft(&self.objects.draft, id, self.owner.key)?;
        writer.commit(root)?;
        // If another worktree wrote meanwhile, its change is a second tip, which the next command merges.
        self.objects.store = self.objects.store.reopen()?;
        self.tips = vec![id];
        self.files = files;
        self.wrote = true;
        Ok(())
    }

    /// Replaces `text` in every current file, before purge drops the versions that hold it.
    pub(crate) fn erase(&mut self, text: &str) -> Result<()> {
        let mut files = self.files.clone();
        for (path, id) in &mut files {
            let old = self.read(path)?;
            let new = old
                .replace(text, Objects::PURGED)
                .replace(&markdown::as_entry_text(text), Objects::PURGED);
            // A piece that holds a part of the text in an earlier version is about to go.
            if new != old || (text.contains('\n') && id.0.len() > 1) {
                *id = store_text(&mut self.objects, path, &new, None)?;
            }
        }
        if files != self.files {
            self.commit("purge", files)?;
        }
        self.forget_displaced()
    }

    /// The files that a snapshot's view keeps, for readers who get nothing but the snapshot.
    fn for_view(&self) -> BTreeMap<String, TextId> {
        self.files
            .iter()
            .filter(|(path, _)| [RULES, RECENT].contains(&path.as_str()))
            .filter_map(|(path, file)| Some((path.clone(), *file.0.first()?)))
            .collect()
    }
}

/// Whether a path from a remote, an import or a tool call may be a memory file.
fn is_valid_path(path: &str) -> bool {
    crate::object::RepoPath::new(path).is_safe()
        && path.len() <= 200
        && path.split('/').count() <= MAX_FOLDERS
        && !path.contains(|c: char| c.is_control() || "\\:".contains(c))
        && path
            .split('/')
            .all(|part| !part.starts_with('.') && !part.ends_with('~'))
        && !path.to_lowercase().starts_with(JOURNAL)
}

/// The letters and digits of `name`, joined by dashes, for a file's name.
fn slug(name: &str) -> String {
    let name = name.to_lowercase();
    name.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
        .char_indices()
        .map_while(|(at, c)| (at < 60).then_some(c))
        .collect()
}
