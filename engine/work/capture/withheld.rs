//! Which changed files stay on this machine for a secret, and which deletions stay with them.

use std::collections::{BTreeMap, HashSet};

use bstr::ByteSlice as _;

use super::limits::fits_in_memory;
use super::rules::Rules;
use crate::error::Result;
use crate::object::{FileChange, GitKind, Mode, Oid, RepoPath};
use crate::secrets::is_secret_file;
use crate::work::convert::{Conversion, id_if_filtered};
use crate::work::scan::{Change, Scan};
use crate::work::trees::TreeEntry;

const ADVICE: &str = "pass --allow-secret to carry it";
/// Files that are compared line by line to find what they were renamed from.
const COMPARED_FILES: usize = 64;
const COMPARED_BYTES: u64 = 1 << 20;

/// Judges the files of one set of changes.
pub(super) struct Screen<'a> {
    rules: &'a Rules,
    /// The committed files that the changes delete. What moves out of one is not new.
    deleted: Vec<(RepoPath, Oid)>,
    deleted_content: Option<Vec<u8>>,
    has_remote: Option<bool>,
}

impl<'a> Screen<'a> {
    pub(super) fn new(rules: &'a Rules, changes: &BTreeMap<RepoPath, Change>) -> Self {
        let mut deleted = Vec::new();
        for (path, change) in changes {
            if let (Some(base), None) = (change.base, change.disk)
                && base.mode.is_regular()
            {
                deleted.push((path.clone(), base.oid));
            }
        }
        Self {
            rules,
            deleted,
            deleted_content: None,
            has_remote: None,
        }
    }

    /// The reason to leave the file out whatever it holds.
    pub(super) fn by_name(
        &mut self,
        scan: &Scan,
        path: &RepoPath,
        change: &Change,
    ) -> Result<Option<String>> {
        if !is_secret_file(path)
            || self.rules.allowed.covers(path)
            || is_hidden_by_filter(scan, path, change)
        {
            return Ok(None);
        }
        let is_moved = self.deleted.iter().any(|(old, oid)| {
            is_secret_file(old) && change.disk.is_some_and(|disk| disk.oid == *oid)
        });
        let is_gone =
            change.disk.is_none() && (change.staged.is_none() || change.staged == change.base);
        if is_gone || ((change.base.is_some() || is_moved) && self.others_have_commits(scan)?) {
            return Ok(None);
        }
        Ok(Some(format!("its name marks it as a secret; {ADVICE}")))
    }

    /// The reason to leave out a file that held `committed` and now holds `new`.
    pub(super) fn by_content(
        &mut self,
        scan: &mut Scan,
        path: &RepoPath,
        committed: &[u8],
        new: &[u8],
    ) -> Result<Option<String>> {
        let secrets = &self.rules.secrets;
        if secrets.has_purged(new) {
            return Ok(Some(
                "it holds a text that was purged; take that out to carry it".into(),
            ));
        }
        if self.rules.allowed.covers(path) {
            return Ok(None);
        }
        let Some(kind) = secrets.first_in(path, new) else {
            return Ok(None);
        };
        if !self.others_have_commits(scan)? {
            return Ok(Some(format!("it holds a secret ({kind}); {ADVICE}")));
        }
        let mut added = secrets.added_by(path, new, committed);
        if added.is_some() && !self.deleted.is_empty() {
            let known = [committed, b"\n", self.deleted_content(scan)?].concat();
            added = secrets.added_by(path, new, &known);
        }
        Ok(added.map(|kind| format!("it adds a secret ({kind}); {ADVICE}")))
    }

    /// Whether a secret that is committed has left this machine already. With a git remote it has:
    /// commits that add one are flattened, so every base is a pushed one.
    pub(super) fn others_have_commits(&mut self, scan: &Scan) -> Result<bool> {
        if self.has_remote.is_none() {
            self.has_remote = Some(!scan.checkout.git().run(&["remote"])?.is_empty());
        }
        Ok(self.has_remote == Some(true))
    }

    fn deleted_content(&mut self, scan: &mut Scan) -> Result<&[u8]> {
        if self.deleted_content.is_none() {
            let mut all = Vec::new();
            for (_, oid) in &self.deleted {
                let room = self
                    .rules
                    .limits
                    .file_bytes
                    .saturating_sub(all.len() as u64);
                if scan.trees.size(*oid)?.is_some_and(|size| size <= room) {
                    all.extend(scan.trees.blob(*oid)?);
                    all.push(b'\n');
                }
            }
            self.deleted_content = Some(all);
        }
        Ok(self.deleted_content.as_deref().unwrap_or_default())
    }
}

/// A filter that encrypts keeps the plain text at home, but only if it runs. Nobody knows whether it ran
/// for another version that is staged.
fn is_hidden_by_filter(scan: &Scan, path: &RepoPath, change: &Change) -> bool {
    let is_changed_by_filter = |plain: Vec<u8>| {
        let filtered = id_if_filtered(&scan.checkout.git(), path, &plain);
        let unchanged = [plain.replace("\r\n", "\n"), plain]
            .map(|form| scan.algorithm.hash(GitKind::Blob, &form));
        filtered.is_some_and(|filtered| !unchanged.contains(&filtered))
    };
    change.conversion == Conversion::Filter
        && [None, change.base, change.disk].contains(&change.staged)
        && fits_in_memory(change.size)
        && std::fs::read(path.under(&scan.checkout.root)).is_ok_and(is_changed_by_filter)
}

/// The content of a version that git has, unless it is a submodule or too large.
pub(super) fn in_git(
    scan: &mut Scan,
    entry: Option<TreeEntry>,
    max_bytes: u64,
) -> Result<Option<Vec<u8>>> {
    match entry.filter(|entry| entry.mode != Mode::Submodule) {
        Some(entry)
            if scan
                .trees
                .size(entry.oid)?
                .is_some_and(|size| size <= max_bytes && fits_in_memory(size)) =>
        {
            scan.trees.blob(entry.oid).map(Some)
        }
        _ => Ok(None),
    }
}

/// Half of a rename is a deletion. This takes out of `files` each deletion whose content has moved
/// to one of `left_out`, the new files that are not carried, and names it in `skipped`.
pub(super) fn hold_renamed(
    scan: &mut Scan,
    left_out: &BTreeMap<RepoPath, Change>,
    files: &mut Vec<FileChange>,
    skipped: &mut BTreeMap<RepoPath, String>,
) -> Result<()> {
    let is_deletion = |file: &FileChange| file.disk.is_none() && file.base.is_some();
    if left_out.is_empty() || !files.iter().any(is_deletion) {
        return Ok(());
    }
    let mut by_id = BTreeMap::new();
    let mut by_name = BTreeMap::new();
    let mut contents = Vec::new();
    for (path, change) in left_out {
        for entry in [change.disk, change.staged].into_iter().flatten() {
            by_id.insert(entry.oid, path);
        }
        // A folder that is over a limit, such as `node_modules`, has files of every name.
        if skipped.contains_key(path) {
            by_name.insert(path.file_name(), path);
            if contents.len() < COMPARED_FILES
                && change.size <= COMPARED_BYTES
                && change.disk.is_some_and(|disk| disk.mode.is_regular())
            {
                contents.push((
                    path,
                    std::fs::read(path.under(&scan.checkout.root)).unwrap_or_default(),
                ));
            }
        }
    }
    let lines: Vec<_> = contents
        .iter()
        .map(|(path, content)| (*path, lines_of(content)))
        .collect();
    let mut held = HashSet::new();
    for file in files.iter().filter(|file| is_deletion(file)) {
        let base = file.base.as_ref().map(|base| base.entry());
        let same = base.and_then(|base| by_id.get(&base.oid));
        let mut new_name = same.or(by_name.get(file.path.file_name())).copied();
        if new_name.is_none() && !lines.is_empty() {
            let old = in_git(scan, base, COMPARED_BYTES)?.unwrap_or_default();
            let old = lines_of(&old);
            let is_similar = |new: &HashSet<_>| {
                !old.is_empty() && old.intersection(new).count() * 2 >= old.len()
            };
            new_name = lines
                .iter()
                .find(|(_, new)| is_similar(new))
                .map(|(path, _)| *path);
        }
        if let Some(new_name) = new_name {
            skipped.insert(
                file.path.clone(),
                format!("it was renamed to {new_name}, which is left out"),
            );
            held.insert(file.path.clone());
        }
    }
    files.retain(|file| !held.contains(&file.path));
    Ok(())
}

fn lines_of(content: &[u8]) -> HashSet<&[u8]> {
    content
        .lines()
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
        .collect()
}
