//! The editable copy in `.nests/memory/`. It records which version of each file it was given, so an
//! edit there can be merged with whatever the store has gained since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::markdown::{Block, blocks};
use super::merge::merge_files;
use super::typed::typed;
use super::{Files, MAX_FILE, Memory, is_valid_path, text_of};
use crate::cache::{self, Stamp};
use crate::disk;
use crate::error::{AtPath as _, Result};
use crate::object::{Id, RepoPath, TextId};
use crate::text::one_line;

/// It lies in the folder, so a folder that is missing is checked out again, never read as a deletion.
const RECORD: &str = ".checkout";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Given {
    text: TextId,
    /// Of the bytes on disk, which may still hold a secret that the store does not.
    hash: Id,
    stamp: Option<Stamp>,
}

#[derive(Default)]
pub(super) struct CheckedOut {
    files: BTreeMap<String, Given>,
    recorded: BTreeMap<String, Given>,
    /// Never overwritten.
    pub unreadable: BTreeSet<String>,
}

impl Memory<'_> {
    /// The files with the hand edits merged in, if there are any.
    pub(super) fn take_in_edits(&mut self) -> Result<Option<Files>> {
        let Some(folder) = self.owner.folder.clone().filter(|folder| folder.is_dir()) else {
            return Ok(None);
        };
        let recorded: BTreeMap<String, Given> =
            cache::read(&folder.join(RECORD)).unwrap_or_default();
        let mut now = BTreeMap::new();
        let is_editors = |name: &[u8]| name.starts_with(b".") || name.ends_with(b"~");
        let walk = walkdir::WalkDir::new(&folder).min_depth(1).into_iter();
        for entry in walk.filter_entry(|entry| !is_editors(entry.file_name().as_encoded_bytes())) {
            let entry = entry.map_err(std::io::Error::from).at(&folder)?;
            let path =
                RepoPath::from_relative(entry.path().strip_prefix(&folder).unwrap_or(entry.path()))
                    .to_string();
            if entry.file_type().is_dir() {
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
        // A version that the store does not have cannot be merged from.
        let texts = |given: &BTreeMap<String, Given>| -> Files {
            given
                .iter()
                .filter(|(_, given)| {
                    self.objects.has(given.text.0) || self.objects.store.is_purged(given.text.0)
                })
                .map(|(path, given)| (path.clone(), given.text))
                .collect()
        };
        let base = texts(&recorded);
        let edited = texts(&now);
        self.checked_out.files = now;
        self.checked_out.recorded = recorded;
        if edited == base {
            return Ok(None);
        }
        for (path, new) in edited
            .iter()
            .filter(|(path, new)| base.get(*path).is_some_and(|old| old != *new))
        {
            let [old, new] = [base[path], *new].map(|text| text_of(&self.objects, Some(text)));
            self.warn_of_old_copy(path, &old?, &new?);
        }
        let files = merge_files(&mut self.objects, &base, &edited, &self.files)?;
        Ok((!self.has_same_texts(&files)?).then_some(files))
    }

    /// Ids differ even for equal texts, since each is salted.
    fn has_same_texts(&self, files: &Files) -> Result<bool> {
        if !files.keys().eq(self.files.keys()) {
            return Ok(false);
        }
        for (path, id) in files {
            if *id != self.files[path] && text_of(&self.objects, Some(*id))? != self.read(path)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// An editor that had the file open while an entry was added saves it without that entry. This
    /// cannot be told from deleting the entry during another edit, so it counts as that, but is said.
    fn warn_of_old_copy(&self, path: &str, old: &str, new: &str) {
        let old = blocks(old);
        let new = blocks(new);
        let dated = old
            .iter()
            .filter(|block| !block.raw_field("date").is_empty());
        let Some(newest) = dated.max_by_key(|block| block.raw_field("date").trim_end_matches('Z'))
        else {
            return;
        };
        let id = newest.id();
        let known = old.iter().map(Block::text).collect::<BTreeSet<_>>();
        let entries = || new.iter().filter(|block| block.is_entry());
        if entries().all(|block| block.id() != id)
            && entries().any(|block| !known.contains(&block.text()))
        {
            self.owner.warnings.add(format!(
                "an edit of memory file {path} removed its newest entry, {id} ({:?}). If an editor saved an old copy, see what was lost with: nests memory history {id}",
                one_line(&newest.text(), 80)
            ));
        }
    }

    fn look_at(
        &mut self,
        place: &Path,
        path: &str,
        given: Option<&Given>,
    ) -> Result<Option<Given>> {
        let meta = place.symlink_metadata().at(place)?;
        let stamp = Stamp::settled(&meta);
        let given = given.filter(|given| {
            self.objects.has(given.text.0) || self.objects.store.is_purged(given.text.0)
        });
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
            text: self.objects.draft.text(&text),
            hash,
            stamp,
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
        for path in paths
            .into_iter()
            .filter(|path| !self.checked_out.unreadable.contains(path))
        {
            let place = folder.join(&path);
            let old = given.get(&path);
            let new = self.files.get(&path).copied();
            let through_link = RepoPath::new(path.as_str())
                .folders()
                .any(|parent| parent.under(&folder).is_symlink());
            // Someone may have saved it since it was read. The next command merges that.
            let is_untouched = || {
                Ok::<_, crate::Error>(
                    disk::read(&place)?.map(|bytes| Id::of(&bytes)) == old.map(|old| old.hash),
                )
            };
            if old.map(|old| old.text) == new || through_link || !is_untouched()? {
                continue;
            }
            let Some(id) = new else {
                disk::remove(&place)?;
                given.remove(&path);
                continue;
            };
            let text = self.read(&path)?;
            let hash = Id::of(text.as_bytes());
            if old.is_none_or(|old| old.hash != hash) {
                disk::write(&place, text.as_bytes())?;
            }
            given.insert(
                path,
                Given {
                    text: id,
                    hash,
                    stamp: None,
                },
            );
        }
        if given != self.checked_out.recorded {
            cache::write(&folder.join(RECORD), &given);
        }
        self.checked_out.files = given.clone();
        self.checked_out.recorded = given;
        Ok(())
    }
}
