//! Whether later commits have taken in a change. It goes by content, so a merge, a squash, a rebase
//! and a cherry-pick all count, and so does a change that still later commits have altered again.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::Path;

use super::convert::merge_texts;
use super::hashing::Algorithm;
use super::trees::{TreeEntry, Trees, edits_in};
use crate::error::Result;
use crate::git::Git;
use crate::object::{FileChange, GitKind, Oid, RepoPath, Version};
use crate::store::Objects;

const MAX_COMMITS: usize = 5000;
/// With more paths, git is asked for all.
const MAX_NAMED: usize = 200;
/// How many of a file's later versions are searched for a change, each by a merge.
const MAX_MERGES: usize = 4;

/// The versions that later commits gave to some paths.
pub(crate) struct Landed {
    git: Git,
    /// Oldest first.
    versions: HashMap<RepoPath, Vec<Option<TreeEntry>>>,
}

impl Landed {
    /// In the commits that `tips` have and `since` has not.
    pub(crate) fn since<'a>(
        git: &Git,
        since: Option<Oid>,
        tips: &[Oid],
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<Self> {
        let paths: Vec<_> = paths.into_iter().collect();
        let mut landed = Self {
            git: git.offline(),
            versions: HashMap::new(),
        };
        if paths.is_empty() || tips.iter().all(|tip| Some(*tip) == since) {
            return Ok(landed);
        }
        let log = "log --raw -z --format= --no-abbrev --no-renames --no-follow --no-color --no-show-signature \
--full-history --diff-merges=first-parent --ignore-submodules=none --root";
        let mut args: Vec<OsString> = log.split(' ').map(Into::into).collect();
        args.push(format!("--max-count={MAX_COMMITS}").into());
        args.extend(tips.iter().map(|tip| tip.to_string().into()));
        args.extend(since.map(|since| format!("^{since}").into()));
        args.push("--".into());
        if paths.len() <= MAX_NAMED {
            args.extend(paths.iter().map(|path| path.under(Path::new("")).into()));
        }
        let output = landed
            .git
            .with("GIT_LITERAL_PATHSPECS", "1")
            .output(&args)?;
        if output.status.success() {
            for edit in edits_in(&output.stdout).into_iter().rev() {
                landed.versions.entry(edit.path).or_default().push(edit.new);
            }
            return Ok(landed);
        }
        // A clone that lacks `since`, as a shallow one may, still knows what the tips hold.
        let mut trees = Trees::new(&landed.git)?;
        for path in paths {
            for tip in tips {
                let entry = trees.file(Some(*tip), path)?;
                landed.versions.entry(path.clone()).or_default().push(entry);
            }
        }
        Ok(landed)
    }

    /// Whether some commit gave `path` just this version.
    pub(crate) fn has_version(&self, path: &RepoPath, entry: Option<TreeEntry>) -> bool {
        self.versions
            .get(path)
            .is_some_and(|versions| versions.contains(&entry))
    }

    /// Whether they hold every one of `files`.
    pub(crate) fn has_all(&self, objects: &Objects, files: &[FileChange]) -> Result<bool> {
        // The cheap test first, over all of them.
        if !files
            .iter()
            .all(|file| self.versions.contains_key(&file.path))
        {
            return Ok(false);
        }
        for file in files {
            if !self.has(objects, file)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether some version holds the change from the file's base to its version on disk, perhaps
    /// beside other changes. Content that is not at hand shows nothing.
    pub(crate) fn has(&self, objects: &Objects, file: &FileChange) -> Result<bool> {
        if self.has_version(&file.path, file.disk.as_ref().map(Version::entry)) {
            return Ok(true);
        }
        let (Some(base), Some(new), Some(later)) =
            (&file.base, &file.disk, self.versions.get(&file.path))
        else {
            return Ok(false);
        };
        let mut later: Vec<_> = later
            .iter()
            .flatten()
            .filter(|later| later.mode == new.mode && new.mode.is_regular())
            .collect();
        if later.len() > MAX_MERGES {
            later.drain(MAX_MERGES - 1..later.len() - 1);
        }
        let mut trees = Trees::new(&self.git)?;
        let mut texts = BTreeMap::new();
        for version in [base, new] {
            match bytes_of(objects, &mut trees, version)? {
                Some(bytes) => texts.insert(version.oid, bytes),
                None => return Ok(false),
            };
        }
        for entry in later {
            if let Some(ours) = bytes_of(objects, &mut trees, &entry.in_git())?
                && merge_texts(&self.git, [&ours, &texts[&base.oid], &texts[&new.oid]])?
                    .is_some_and(|merged| merged == ours)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// As git would store them.
fn bytes_of(objects: &Objects, trees: &mut Trees, version: &Version) -> Result<Option<Vec<u8>>> {
    if trees.size(version.oid)?.is_some() {
        return trees.blob(version.oid).map(Some);
    }
    let stored = version
        .content
        .as_ref()
        .and_then(|content| objects.content(content).ok());
    Ok(stored.filter(|bytes| Algorithm::of(version.oid).hash(GitKind::Blob, bytes) == version.oid))
}
