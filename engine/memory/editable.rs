//! The editable copy in `.nests/memory/`. It records which version of each file it was given, so an
//! edit there can be merged with whatever the store has gained since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::markdown::{Block, blocks};
use super::merge::merge_files;
use super::typed::typed;
use super::{Files, MAX_FILE, Memory, is_valid_path, store_text, text_of};
use crate::cache::{self, Stamp};
use crate::disk;
use crate::error::{AtPath as _, Result};
use crate::object::{Id, Pieces, RepoPath};

/// It lies in the folder, so a folder that is missing is checked out again, never read as a deletion.
const RECORD: &str = ".checkout";
/// How many writes an editor's copy may be behind.
const MAX_EARLIER: usize = 32;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Given {
    pub text: Pieces,
    /// Of the bytes on disk, which may still hold a secret that the store does not.
    pub hash: Id,
    stamp: Option<Stamp>,
    /// What Nests put in the file before, since the last hand edit. Newest first.
    #[serde(default)]
    earlier: Vec<Pieces>,
    /// If the last hand edit came from an old copy, its editor may well save that again.
    #[serde(default)]
    old_copy: Option<OldCopy>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct OldCopy {
    began_from: Pieces,
    /// The hashes of the entries that it was saved with.
    entries: BTreeSet<Id>,
}

#[derive(Default)]
pub(super) struct CheckedOut {
    pub files: BTreeMap<String, Given>,
    /// What each file had been given before it was last replaced.
    pub displaced: BTreeMap<String, Given>,
    pub recorded: BTreeMap<String, Given>,
    /// Never overwritten.
    pub unreadable: BTreeSet<String>,
}

impl Memory<'_> {
    /// The files with the hand edits merged in, if there are any.
    pub(super) fn take_in_edits(&mut self) -> Result<Option<Files>> {
        let Some(folder) = self.owner.folder.clone().filter(|folder| folder.is_dir()) else {
            return Ok(None);
        };
        let record: Option<BTreeMap<String, Given>> = cache::read(&folder.join(RECORD));
        let is_record_lost = record.is_none();
        let recorded = record.unwrap_or_default();
        let mut now = BTreeMap::new();
        let is_editors = |name: &[u8]| name.starts_with(b".") || name.ends_with(b"~");
        let walk = walkdir::WalkDir::new(&folder).min_depth(1).into_iter();
        for entry in walk.filter_entry(|entry| !is_editors(entry.file_name().as_encoded_bytes())) {
            let entry = entry.map_err(std::io::Error::from).at(&folder)?;
            let path =
                RepoPath::from_relative(entry.path().strip_prefix(&folder).unwrap_or(entry.path()))
                    .to_string();
            let is_known = recorded.contains_key(&path) || self.files.contains_key(&path);
            if entry.file_type().is_dir() || (is_backup(&path) && !is_known) {
                continue;
            }
            if !is_valid_path(&path) {
                self.owner.warnings.add(format!(
                    "memory file {path} is left out: move it to a plain name in knowledge/"
                ));
                continue;
            }
            match self.look_at(entry.path(), &path, recorded.get(&path))? {
                Some(given) => drop(now.insert(path, given)),
                None => {
                    self.owner.warnings.add(format!(
                        "memory file {path} is left out: it is not a UTF-8 text file under 8 MiB"
                    ));
                    now.extend(
                        recorded
                            .get(&path)
                            .map(|given| (path.clone(), given.clone())),
                    );
                    self.checked_out.unreadable.insert(path);
                }
            }
        }
        let texts = |given: &BTreeMap<String, Given>| -> Files {
            let usable = given
                .iter()
                .filter(|(path, given)| is_valid_path(path) && self.can_merge_from(given));
            usable
                .map(|(path, given)| (path.clone(), given.text.clone()))
                .collect()
        };
        let mut base = texts(&recorded);
        let edited = texts(&now);
        if is_record_lost && !edited.is_empty() && self.has_history() {
            base = self.base_from_history(&edited)?;
        }
        let mut files = self.with_late_edits(&folder, &recorded)?;
        self.checked_out.files = now;
        self.checked_out.recorded = recorded;
        if edited == base && files == self.files {
            return Ok(None);
        }
        for (path, new) in &edited {
            if let Some(given) = self
                .checked_out
                .recorded
                .get(path)
                .filter(|given| given.text != *new && base.get(path) == Some(&given.text))
                && let Some(older) = self.older_base(given, new)?
            {
                self.owner.warnings.add(format!(
                    "memory file {path} was saved from an older copy, so what was written \
                     to it since is kept. Reload it in your editor"
                ));
                base.insert(path.clone(), older.began_from.clone());
                self.checked_out
                    .files
                    .entry(path.clone())
                    .and_modify(|now| now.old_copy = Some(older));
            }
        }
        files = merge_files(&mut self.objects, &base, &edited, &files)?;
        Ok((!self.has_same_texts(&files)?).then_some(files))
    }

    /// A version that the store does not have cannot be merged from.
    pub(super) fn can_merge_from(&self, given: &Given) -> bool {
        given
            .text
            .0
            .iter()
            .all(|text| self.objects.has(text.0) || self.objects.store.is_purged(text.0))
    }

    /// For a copy without its record. What any stored version held was not typed since, so an entry
    /// that was forgotten meanwhile does not come back.
    pub(super) fn base_from_history(&mut self, copy: &Files) -> Result<Files> {
        let known = self.blocks_ever_in(&copy.keys().cloned().collect())?;
        let mut base = Files::new();
        for (path, file) in copy {
            let text = text_of(&self.objects, Some(file))?;
            let was_stored =
                |block: &Block| known.contains(&(path.clone(), block.raw.trim_end().into()));
            let old: Vec<_> = blocks(&text).into_iter().filter(was_stored).collect();
            if old.iter().any(Block::is_entry) {
                let old: String = old.iter().map(|block| block.raw).collect();
                let old = if old == text {
                    file.clone()
                } else {
                    store_text(&mut self.objects, path, &old, None)?
                };
                base.insert(path.clone(), old);
            }
        }
        Ok(base)
    }

    /// Ids differ even for equal texts, since each is salted.
    fn has_same_texts(&self, files: &Files) -> Result<bool> {
        if !files.keys().eq(self.files.keys()) {
            return Ok(false);
        }
        for (path, id) in files {
            if *id != self.files[path] && text_of(&self.objects, Some(id))? != self.read(path)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// An editor that had the file open while Nests wrote to it saves it without that write. An edit
    /// that brings new text is taken to begin from the version that it differs from least.
    fn older_base(&self, given: &Given, edited: &Pieces) -> Result<Option<OldCopy>> {
        let entries_of = |file: &Pieces| -> Result<BTreeSet<Id>> {
            let text = text_of(&self.objects, Some(file))?;
            let entries = blocks(&text).into_iter().filter(Block::is_entry);
            Ok(entries
                .map(|block| Id::of(block.raw.trim_end().replace('\r', "").as_bytes()))
                .collect())
        };
        let typed = entries_of(edited)?;
        let last = entries_of(&given.text)?;
        let mut unknown = &typed - &last;
        let mut least = typed.symmetric_difference(&last).count();
        let mut nearest = None;
        let saved = given
            .old_copy
            .iter()
            .map(|copy| (&copy.began_from, Some(&copy.entries)));
        for (version, saved) in saved.chain(given.earlier.iter().map(|version| (version, None))) {
            if !version.0.iter().all(|text| self.objects.has(text.0)) {
                continue;
            }
            let entries = saved.cloned().map_or_else(|| entries_of(version), Ok)?;
            unknown.retain(|entry| !entries.contains(entry));
            let distance = typed.symmetric_difference(&entries).count();
            // A file that was written afresh began from none of them.
            if distance < least && 2 * typed.intersection(&entries).count() > entries.len() {
                least = distance;
                nearest = Some(version.clone());
            }
        }
        Ok(nearest
            .filter(|_| !unknown.is_empty())
            .map(|began_from| OldCopy {
                began_from,
                entries: typed,
            }))
    }

    pub(super) fn look_at(
        &mut self,
        place: &Path,
        path: &str,
        given: Option<&Given>,
    ) -> Result<Option<Given>> {
        let meta = place.symlink_metadata().at(place)?;
        let stamp = Stamp::settled(&meta);
        let given = given.filter(|given| self.can_merge_from(given));
        if let Some(given) = given.filter(|given| stamp.is_some() && given.stamp == stamp) {
            return Ok(Some(given.clone()));
        }
        if !meta.is_file() || meta.len() > MAX_FILE as u64 {
            return Ok(None);
        }
        let bytes = std::fs::read(place).at(place)?;
        let hash = Id::of(&bytes);
        if let Some(given) = given.filter(|given| given.hash == hash) {
            return Ok(Some(Given {
                stamp,
                ..given.clone()
            }));
        }
        let Some(text) = typed(&bytes).map(|text| self.redacted(path, &text)) else {
            return Ok(None);
        };
        Ok(Some(Given {
            text: store_text(
                &mut self.objects,
                path,
                &text,
                given.map(|given| &given.text),
            )?,
            hash,
            stamp,
            earlier: Vec::new(),
            old_copy: None,
        }))
    }

    /// Brings the copy up to date. The store has everything already, so a failure only warns.
    pub(super) fn check_out(&mut self) {
        if let Err(error) = self.write_copy()
            && error.kind() != crate::ErrorKind::ReadOnly
        {
            self.owner
                .warnings
                .add(format!("the copy of memory could not be updated: {error}"));
        }
    }

    fn write_copy(&mut self) -> Result<()> {
        let Some(folder) = self
            .owner
            .folder
            .clone()
            .filter(|folder| folder.is_dir() || !self.files.is_empty())
        else {
            return Ok(());
        };
        if let Some(root) = folder.parent().and_then(Path::parent) {
            crate::git::visible_dir_in(root)?;
        }
        let mut given = self.checked_out.files.clone();
        let paths: BTreeSet<String> = given
            .keys()
            .chain(self.files.keys())
            .filter(|path| is_valid_path(path))
            .cloned()
            .collect();
        for path in &paths - &self.checked_out.unreadable {
            let place = folder.join(&path);
            let old = given.get(&path).cloned();
            let old = old.as_ref();
            let new = self.files.get(&path).cloned();
            let through_link = || {
                RepoPath::new(path.as_str())
                    .folders()
                    .any(|parent| parent.under(&folder).is_symlink())
            };
            // Someone may have saved it since it was read. The next command merges that.
            let is_untouched = || {
                Ok::<_, crate::Error>(
                    disk::read(&place)?.map(|bytes| Id::of(&bytes)) == old.map(|old| old.hash),
                )
            };
            if old.map(|old| &old.text) == new.as_ref() || through_link() || !is_untouched()? {
                continue;
            }
            let Some(id) = new else {
                self.displace(&folder, &path, old, None)?;
                given.remove(&path);
                continue;
            };
            let text = self.read(&path)?;
            let hash = Id::of(text.as_bytes());
            if old.is_none_or(|old| old.hash != hash)
                && !self.displace(&folder, &path, old, Some(&text))?
            {
                continue;
            }
            let earlier = old
                .iter()
                .flat_map(|old| [&old.text].into_iter().chain(&old.earlier))
                .take(MAX_EARLIER)
                .cloned()
                .collect();
            given.insert(
                path,
                Given {
                    text: id,
                    hash,
                    stamp: None,
                    earlier,
                    old_copy: old.and_then(|old| old.old_copy.clone()),
                },
            );
        }
        let mut record = given.clone();
        record.extend(self.checked_out.displaced.clone());
        if record != self.checked_out.recorded {
            cache::write(&folder.join(RECORD), &record);
        }
        self.checked_out.files = given;
        self.checked_out.recorded = record;
        Ok(())
    }
}

/// What editors, `sed -i` and merge tools leave beside a file.
fn is_backup(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let ending = name.rsplit('.').next().unwrap_or_default();
    let follows_markdown = name.contains(".md") && !matches!(ending, "md" | "mdx" | "mdc");
    follows_markdown
        || name.starts_with('#')
        || ["bak", "backup", "old", "orig", "rej", "save", "swp", "tmp"].contains(&ending)
}
