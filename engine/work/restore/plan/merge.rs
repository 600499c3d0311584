//! The three-way merge of one path.

use std::fs;

use super::Planner;
use crate::error::{AtPath as _, Result};
use crate::object::{ChunkId, Content, GitKind, RepoPath, Version};
use crate::work::convert::{as_stored, merge_texts};
use crate::work::trees::TreeEntry;

/// Two changes that cannot both be made.
pub(super) struct Conflict;

type Merge = Result<Option<Version>, Conflict>;

pub(super) fn entry(version: &Option<Version>) -> Option<TreeEntry> {
    version.as_ref().map(Version::entry)
}

impl Planner<'_> {
    /// A version as git would store it, so that line ends and filters do not show up as edits.
    pub(super) fn bytes(&mut self, path: &RepoPath, version: &Version) -> Result<Vec<u8>> {
        let place = path.under(&self.scan.checkout.root);
        let bytes = match (&version.content, version.raw) {
            (Some(content), _) => self.objects.content(content)?,
            (None, true) => fs::read(&place).at(&place)?,
            (None, false) => return self.trees.blob(version.oid),
        };
        if !version.raw || self.scan.algorithm.hash(GitKind::Blob, &bytes) == version.oid {
            return Ok(bytes);
        }
        as_stored(self.git, path, &bytes)
    }

    pub(super) fn merge(
        &mut self,
        path: &RepoPath,
        base: &Option<Version>,
        ours: &Option<Version>,
        theirs: Option<Version>,
    ) -> Result<Merge> {
        if entry(ours) == entry(base) {
            return Ok(Ok(theirs));
        }
        if entry(&theirs) == entry(base) || entry(&theirs) == entry(ours) {
            return Ok(Ok(ours.clone()));
        }
        let (Some(base), Some(ours), Some(theirs)) = (base, ours, &theirs) else {
            return Ok(Err(Conflict));
        };
        if [base, ours, theirs]
            .iter()
            .any(|version| !version.mode.is_regular())
        {
            return Ok(Err(Conflict));
        }
        let merged = if ours.oid == base.oid {
            self.bytes(path, theirs)?
        } else if theirs.oid == base.oid || theirs.oid == ours.oid {
            self.bytes(path, ours)?
        } else {
            let sides = [
                self.bytes(path, ours)?,
                self.bytes(path, base)?,
                self.bytes(path, theirs)?,
            ];
            match merge_texts(self.git, sides.each_ref().map(Vec::as_slice))? {
                Some(merged) => merged,
                None => return Ok(Err(Conflict)),
            }
        };
        let oid = self.scan.algorithm.hash(GitKind::Blob, &merged);
        let size = merged.len() as u64;
        let content = Content {
            size,
            chunks: vec![ChunkId(self.objects.draft.insert(merged.into()))],
        };
        let mode = if ours.mode == base.mode {
            theirs.mode
        } else {
            ours.mode
        };
        Ok(Ok(Some(Version {
            mode,
            oid,
            content: Some(content),
            raw: false,
        })))
    }
}
