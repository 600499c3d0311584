//! Whether a plan may write a file that a tool would run or obey.

use super::Planner;
use super::merge::entry;
use crate::error::Result;
use crate::object::{Mode, RepoPath, Version};
use crate::work::restore::held::runs_on_opening;

impl Planner<'_> {
    /// Git takes any folder with `HEAD`, `objects` and `refs` for a repository, and obeys its `config`.
    fn is_config_of_repository(&mut self, path: &RepoPath) -> Result<bool> {
        let Some(folder) = path
            .as_bytes()
            .strip_suffix(b"config")
            .filter(|_| path.file_name() == b"config")
        else {
            return Ok(false);
        };
        let head = RepoPath::new([folder, b"HEAD"].concat());
        Ok(self.work.files.iter().any(|file| file.path == head)
            || self.trees.file(self.work.head, &head)?.is_some())
    }

    pub(super) fn must_hold_back(
        &mut self,
        path: &RepoPath,
        ours: &Option<Version>,
        new: &Option<Version>,
        sent: bool,
    ) -> Result<bool> {
        let Some(watched) = self.watched.filter(|_| entry(new) != entry(ours)) else {
            return Ok(false);
        };
        let is_link = [ours, new]
            .into_iter()
            .flatten()
            .any(|version| version.mode == Mode::Symlink);
        let sensitive = runs_on_opening(path, is_link)
            || watched.covers(path)
            || !path.is_safe()
            || (new.is_some() && self.is_config_of_repository(path)?);
        if !sensitive {
            return Ok(false);
        }
        let mut is_pushed = self.pushed.is_none();
        for commit in self.pushed.iter().flatten() {
            is_pushed |= self.trees.file(Some(*commit), path)? == entry(new);
        }
        if is_pushed && !sent {
            return Ok(false);
        }
        let (Some(is_own), Some(version)) = (self.options.own_config, new) else {
            return Ok(true);
        };
        let old = ours
            .as_ref()
            .filter(|ours| ours.mode.is_regular())
            .map(|ours| self.bytes(path, ours))
            .transpose()?;
        Ok(!(version.mode == Mode::File
            && is_own(
                &path.to_string(),
                old.as_deref(),
                &self.bytes(path, version)?,
            )))
    }
}
