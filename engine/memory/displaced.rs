//! Replacing a file of the editable copy while someone may be writing to it. The old file is not
//! deleted but put aside, and the next command takes in whatever was written to it at the last moment.

use std::collections::BTreeMap;
use std::path::Path;

use super::editable::Given;
use super::merge::merge_files;
use super::{Files, Memory, is_valid_path};
use crate::disk;
use crate::error::Result;
use crate::object::random_hex;

/// In the copy. The record names each file there as `.displaced/NAME/PATH`.
const FOLDER: &str = ".displaced";

impl Memory<'_> {
    /// Writes `text` to `path`, or with `None` deletes it. False if someone has just created that file.
    pub(super) fn displace(
        &mut self,
        folder: &Path,
        path: &str,
        old: Option<&Given>,
        text: Option<&str>,
    ) -> Result<bool> {
        let place = folder.join(path);
        let Some(old) = old else {
            return text.map_or(Ok(true), |text| disk::write_new(&place, text.as_bytes()));
        };
        let name = format!("{FOLDER}/{}", random_hex::<6>());
        disk::replace_keeping(&place, text.map(str::as_bytes), &folder.join(&name))?;
        self.checked_out
            .displaced
            .insert(format!("{name}/{path}"), old.clone());
        Ok(true)
    }

    /// The files, with what was written to those that the last command put aside. Those that are as
    /// they were are deleted; the others once they have been stored.
    pub(super) fn with_late_edits(
        &mut self,
        folder: &Path,
        recorded: &BTreeMap<String, Given>,
    ) -> Result<Files> {
        let mut files = self.files.clone();
        let aside = folder.join(FOLDER);
        if aside.is_symlink() {
            disk::remove(&aside)?;
        }
        for name in disk::names_in(&aside)? {
            let prefix = format!("{FOLDER}/{name}/");
            let known = recorded
                .iter()
                .find_map(|(key, given)| Some((key.strip_prefix(&prefix)?, given)));
            let place = aside.join(name);
            if let Some((path, given)) = known.filter(|(path, _)| is_valid_path(path))
                && let Some(now) = self
                    .look_at(&place, path, Some(given))?
                    .filter(|now| now.hash != given.hash && now.text != given.text)
            {
                let [mut base, edited] =
                    [given, &now].map(|version| Files::from([(path.into(), version.text.clone())]));
                if !self.can_merge_from(given) {
                    base = self.base_from_history(&edited)?;
                }
                files = merge_files(&mut self.objects, &base, &edited, &files)?;
            } else {
                // In a read-only folder it stays, and is looked at again.
                let _ = disk::remove(&place);
            }
        }
        Ok(files)
    }

    /// For a purge, which leaves no old version behind.
    pub(super) fn forget_displaced(&self) -> Result<()> {
        self.owner
            .folder
            .as_ref()
            .map_or(Ok(()), |folder| disk::remove_folder(&folder.join(FOLDER)))
    }
}
