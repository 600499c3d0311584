//! What an exact restore must not touch. A source says nothing of a file that it could not have held,
//! so that file's absence from it is no reason to delete it.

use std::collections::BTreeSet;

use super::{Plan, Planner};
use crate::disk;
use crate::error::{AtPath as _, Result};
use crate::git::{nul_separated, nul_terminated};
use crate::object::{RepoPath, Skipped};
use crate::work::convert::scratch;
use crate::work::restore::apply::{Placed, blocked_at};
use crate::work::trees::TreeEntry;

impl Planner<'_> {
    pub(super) fn leave_alone_what_is_not_held(&mut self, plan: &mut Plan) -> Result<()> {
        let mut unmentioned = BTreeSet::new();
        for (path, new) in &plan.steps.disk {
            if new.is_none()
                && self.work.file(path).is_none()
                && self.trees.file(self.work.head, path)?.is_none()
            {
                unmentioned.insert(path.clone());
            }
        }
        let mut ignored = BTreeSet::new();
        let mut withheld = BTreeSet::new();
        if !unmentioned.is_empty() {
            ignored = self.ignored_then(&unmentioned)?;
            withheld.extend(self.scan.state_under(self.rules)?.hidden.into_keys());
        }
        for (path, new) in std::mem::take(&mut plan.steps.disk) {
            let reason = if let Some((why, _)) = self.scan.hidden.get(&path) {
                why
            } else if self.size_on_disk(&path) > Some(self.rules.limits.file_bytes) {
                "it is over the limit for one file"
            } else if ignored.contains(&path)
                || (unmentioned.contains(&path)
                    && self.known_ignored.iter().any(|known| path.is_within(known)))
            {
                "git ignored it then"
            } else if unmentioned.contains(&path) && withheld.contains(&path) {
                "it looks like a secret, which no checkpoint holds"
            } else {
                if !self.is_there_unseen(&path, new.as_ref())? {
                    plan.steps.disk.insert(path, new);
                }
                continue;
            };
            let reason = reason.into();
            plan.left_alone.push(Skipped { path, reason });
        }
        Ok(())
    }

    fn size_on_disk(&self, path: &RepoPath) -> Option<u64> {
        let root = &self.scan.checkout.root;
        let meta = path.under(root).symlink_metadata().ok()?;
        (meta.is_file() && blocked_at(root, path).is_none()).then_some(meta.len())
    }

    /// Whether the file is just as it should be, although git ignores it now.
    fn is_there_unseen(&mut self, path: &RepoPath, new: Option<&Placed>) -> Result<bool> {
        let Some((new, size)) = new.zip(self.size_on_disk(path)) else {
            return Ok(false);
        };
        if self.scan.on_disk(path)?.is_some() {
            return Ok(false);
        }
        let hashed = self
            .scan
            .algorithm
            .hash_file(&path.under(&self.scan.checkout.root), size);
        Ok(hashed.is_ok_and(|hashed| hashed.oid == new.version.oid))
    }

    /// Those of `paths` that the source's own `.gitignore` files ignore.
    fn ignored_then(&mut self, paths: &BTreeSet<RepoPath>) -> Result<BTreeSet<RepoPath>> {
        let folders = paths.iter().flat_map(RepoPath::folders);
        let mut rule_files: BTreeSet<_> = folders
            .map(|folder| RepoPath::new([folder.as_bytes(), b"/.gitignore"].concat()))
            .collect();
        rule_files.insert(RepoPath::new(".gitignore"));
        let stand_in = scratch()?;
        for path in rule_files {
            let version = match self.work.file(&path) {
                Some(file) => file.disk.clone(),
                None => self
                    .trees
                    .file(self.work.head, &path)?
                    .map(TreeEntry::in_git),
            };
            if let Some(version) =
                version.filter(|version| version.mode.is_regular() && path.is_safe())
            {
                let place = path.under(stand_in.path());
                std::fs::create_dir_all(disk::parent(&place)).at(&place)?;
                std::fs::write(&place, self.bytes(&path, &version)?).at(&place)?;
            }
        }
        let git = crate::git::Git::new(stand_in.path())
            .with("GIT_DIR", &self.scan.checkout.git_dir)
            .with("GIT_WORK_TREE", stand_in.path());
        // With `./`, no name is taken for pathspec magic.
        let asked: Vec<_> = paths
            .iter()
            .map(|path| RepoPath::new([b"./", path.as_bytes()].concat()))
            .collect();
        let answer = git.feed_leniently(
            &["check-ignore", "--no-index", "-z", "--stdin"],
            &nul_terminated(&asked),
        )?;
        Ok(nul_separated(&answer)
            .filter_map(|path| path.strip_prefix(b"./"))
            .map(RepoPath::new)
            .collect())
    }
}
