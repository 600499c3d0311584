//! What a branch changed in its commits since it left the default branch.

use bstr::ByteSlice as _;

use super::rules::Rules;
use crate::error::{ErrorKind, Result};
use crate::git::Git;
use crate::object::{Committed, CommittedFile, Mode, Oid, Ref, Version, Work};
use crate::secrets::is_secret_file;
use crate::store::{Objects, Writer};
use crate::text::one_line;
use crate::work::trees::{Edit, TreeEntry, Trees, edits_in};

const MAX_FILES: usize = 2000;
const MAX_SUBJECTS: usize = 10;
/// The content only serves the pages, which show no larger file.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_BYTES: u64 = 16 << 20;

/// As git tells it.
pub(crate) struct BranchChanges {
    /// The commit at which it left the default branch.
    pub fork: Oid,
    pub count: usize,
    /// Of the newest commits, newest first.
    pub subjects: Vec<String>,
    pub edits: Vec<Edit>,
}

impl BranchChanges {
    /// `None` if `head` shares no commit with `tips`.
    pub(crate) fn of(git: &Git, head: Oid, tips: &[Oid]) -> Result<Option<Self>> {
        let git = git.offline();
        let Some(fork) = git.merge_base(head, tips)? else {
            return Ok(None);
        };
        let mut changes = Self {
            fork,
            count: 0,
            subjects: Vec::new(),
            edits: Vec::new(),
        };
        if fork == head {
            return Ok(Some(changes));
        }
        let [fork, head] = [fork, head].map(|commit| commit.to_string());
        let log = git.start(&[
            "rev-list",
            "--no-commit-header",
            "--format=%x00%s",
            &head,
            "--not",
            &fork,
            "--",
        ])?;
        let diff = git.output(&[
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
            &fork,
            &head,
        ])?;
        // A clone without trees cannot say.
        if !diff.status.success() {
            return Ok(None);
        }
        changes.edits = edits_in(&diff.stdout);
        let log = log.finish(&[])?;
        let subjects = || log.split_str("\0").skip(1);
        changes.count = subjects().count();
        changes.subjects = subjects()
            .take(MAX_SUBJECTS)
            .map(|subject| subject.trim_ascii().to_str_lossy().into())
            .collect();
        Ok(Some(changes))
    }
}

/// Where content goes, and how much more of it may.
struct Carrier<'a, 'w> {
    trees: Trees,
    rules: &'a Rules,
    writer: &'a mut Writer<'w>,
    room: u64,
}

/// A branch whose commits are to be described in a snapshot.
pub(crate) struct Branch {
    pub git: Git,
    pub name: Option<String>,
    pub head: Option<Oid>,
    /// Of the default branch.
    pub tips: Vec<Oid>,
    /// Its commits are pushed or carried. Of those that stay here, only names and ids are stored.
    pub travels: bool,
}

impl Branch {
    /// What `earlier` has stored already is not read again.
    pub(crate) fn store(
        self,
        objects: &mut Objects,
        earlier: Option<&Work>,
        rules: &Rules,
        writer: &mut Writer,
    ) -> Result<Option<Ref<Committed>>> {
        let mut known = Vec::new();
        if let Some((earlier, reference)) =
            earlier.and_then(|earlier| Some((earlier, earlier.committed?)))
        {
            let committed = objects.get(reference)?.body;
            if earlier.head == self.head && committed.tips == self.tips {
                return Ok(Some(reference));
            }
            known = committed.files;
        }
        let changes = self
            .head
            .map(|head| BranchChanges::of(&self.git, head, &self.tips));
        let Some(changes) = changes.transpose()?.flatten() else {
            return Ok(None);
        };
        let subjects = changes
            .subjects
            .iter()
            .map(|subject| one_line(&rules.secrets.redact(subject), 200));
        let committed = Committed {
            fork: changes.fork,
            count: changes.count,
            stood_on: if changes.count > 0 {
                self.pushed_commits_stood_on()?
            } else {
                Vec::new()
            },
            subjects: subjects
                .map(|subject| objects.draft.text(&subject))
                .collect(),
            unlisted: changes.edits.len().saturating_sub(MAX_FILES),
            files: self.store_files(changes.edits, &known, rules, writer)?,
            tips: self.tips,
        };
        Ok(Some(objects.draft.node(&[], &committed)))
    }

    /// By the reflogs. The id of a commit that was never pushed could confirm a guess at a secret in it.
    fn pushed_commits_stood_on(&self) -> Result<Vec<Oid>> {
        let Some(name) = &self.name else {
            return Ok(Vec::new());
        };
        let tracking = format!("refs/remotes/origin/{name}");
        let Some(tip) = self.git.resolve(&tracking)? else {
            return Ok(Vec::new());
        };
        let reflog = |reference: &str| -> Result<Vec<Oid>> {
            let output = self.git.output(&[
                "rev-list",
                "--walk-reflogs",
                "--max-count=64",
                reference,
                "--",
            ])?;
            Ok(output.stdout.lines().filter_map(Oid::parse).collect())
        };
        let pushed = reflog(&tracking)?;
        let mut commits = reflog(&format!("refs/heads/{name}"))?;
        commits.retain(|commit| *commit == tip || pushed.contains(commit));
        Ok(commits)
    }

    fn store_files(
        &self,
        mut edits: Vec<Edit>,
        known: &[CommittedFile],
        rules: &Rules,
        writer: &mut Writer,
    ) -> Result<Vec<CommittedFile>> {
        let mut files = Vec::new();
        if edits.is_empty() {
            return Ok(files);
        }
        let room = if self.travels { MAX_BYTES } else { 0 };
        let mut carrier = Carrier {
            trees: Trees::new(&self.git.offline())?,
            rules,
            writer,
            room,
        };
        edits.sort_by(|a, b| a.path.cmp(&b.path));
        for edit in edits.into_iter().take(MAX_FILES) {
            let at = known.binary_search_by(|file| file.path.cmp(&edit.path));
            match at
                .ok()
                .map(|at| &known[at])
                .filter(|known| carrier.reuses(known, &edit))
            {
                Some(known) => files.push(known.clone()),
                None => files.push(carrier.carry(edit)?),
            }
        }
        Ok(files)
    }
}

impl Carrier<'_, '_> {
    fn reuses(&mut self, known: &CommittedFile, edit: &Edit) -> bool {
        let versions = [&known.old, &known.new];
        let is_same =
            versions.map(|version| version.as_ref().map(Version::entry)) == [edit.old, edit.new];
        let is_stored = |version: &Version| {
            let content = version.content.as_ref();
            content.is_some_and(|content| self.writer.store.can_reuse(&content.chunks))
        };
        let size: u64 = versions.into_iter().flatten().map(Version::size).sum();
        let reuses = is_same
            && !known.withheld
            && size <= self.room
            && versions.into_iter().flatten().all(is_stored);
        if reuses {
            self.room -= size;
        }
        reuses
    }

    /// Of a file that holds a secret, even one that git has, only the name is kept.
    fn carry(&mut self, edit: Edit) -> Result<CommittedFile> {
        let mut sides = [None, None];
        let mut withheld = is_secret_file(&edit.path);
        for (side, entry) in sides.iter_mut().zip([edit.old, edit.new]) {
            if let Some(bytes) = self.read(entry)? {
                withheld |= self.rules.secrets.first_in(&edit.path, &bytes).is_some();
                *side = Some(bytes);
            }
        }
        let mut file = CommittedFile {
            path: edit.path,
            old: None,
            new: None,
            withheld,
        };
        if !withheld {
            let [old, new] = sides;
            file.old = self.version(edit.old, old)?;
            file.new = self.version(edit.new, new)?;
        }
        Ok(file)
    }

    fn read(&mut self, entry: Option<TreeEntry>) -> Result<Option<Vec<u8>>> {
        let Some(entry) = entry.filter(|entry| entry.mode != Mode::Submodule) else {
            return Ok(None);
        };
        let size = self
            .trees
            .size(entry.oid)?
            .filter(|size| *size <= MAX_FILE_BYTES);
        size.map(|_| self.trees.blob(entry.oid)).transpose()
    }

    fn version(
        &mut self,
        entry: Option<TreeEntry>,
        bytes: Option<Vec<u8>>,
    ) -> Result<Option<Version>> {
        let bytes = bytes.filter(|bytes| (bytes.len() as u64) < self.room);
        let content = match bytes
            .map(|bytes| self.writer.add_content(&bytes))
            .transpose()
        {
            Err(purged) if purged.kind() == ErrorKind::Secret => None,
            content => content?,
        };
        self.room -= content.as_ref().map_or(0, |content| content.size);
        Ok(entry.map(|entry| Version {
            content,
            ..entry.in_git()
        }))
    }
}
