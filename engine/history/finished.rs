//! Work is finished once the default branch has its changes. That is asked of git each time, and never
//! stored for others: a merge may exist in this clone alone.

use crate::error::Result;
use crate::git::{DefaultBranch, Git};
use crate::journal::{Standing, State};
use crate::object::{FileChange, Oid, Snapshot, Version, Work};
use crate::store::Objects;
use crate::work::{Landed, whole_change};
use crate::workspace::Workspace;

/// Tells which work is finished.
pub(crate) struct Finish {
    git: Git,
    pub default: DefaultBranch,
}

impl Finish {
    pub(crate) fn new(git: Git, default: DefaultBranch) -> Self {
        Self { git, default }
    }

    pub(crate) fn of(workspace: &Workspace) -> Result<Self> {
        let checkout = &workspace.checkout;
        Ok(Self::new(checkout.git(), DefaultBranch::of(checkout)?))
    }

    pub(crate) fn is_finished(&self, objects: &Objects, snapshot: &Snapshot) -> Result<bool> {
        let work = objects.get(snapshot.work)?.body;
        Ok(!work.on_default && self.has_all_of(objects, work, &snapshot.line)?)
    }

    /// Whether the default branch has all that `work` changed on `line`.
    pub(super) fn has_all_of(&self, objects: &Objects, mut work: Work, line: &str) -> Result<bool> {
        let tips = self.default.tips_for(line);
        let head = work.head;
        let committed = work
            .committed
            .map(|committed| objects.get(committed))
            .transpose()?;
        let is_listed = committed.is_some_and(|committed| committed.unlisted == 0);
        if is_listed {
            work = whole_change(objects, work)?;
        }
        work.files.retain(is_changed);
        if tips.is_empty() || !self.has_files(objects, work.head, &tips, &work.files)? {
            return Ok(false);
        }
        if is_listed && !work.files.is_empty() {
            return Ok(true);
        }
        // With no content to go by, the commits themselves have to be there.
        Ok(match head {
            Some(head) => self.git.merge_base(head, &tips)? == Some(head),
            None => !work.files.is_empty(),
        })
    }

    /// Whether the commits of `tips` that came after `since` have every one of `files`.
    pub(crate) fn has_files(
        &self,
        objects: &Objects,
        since: Option<Oid>,
        tips: &[Oid],
        files: &[FileChange],
    ) -> Result<bool> {
        let paths = files.iter().map(|file| &file.path);
        Landed::since(&self.git, since, tips, paths)?.has_all(objects, files)
    }

    /// Where the current line stands, once what is finished counts as closed.
    pub(crate) fn standing(&self, workspace: &Workspace, state: &State) -> Result<Standing> {
        let objects = &state.objects;
        let mut standing = Standing::current(workspace, state)?;
        let basis = standing.basis.as_ref();
        let checkpoint = standing
            .checkpoint
            .as_ref()
            .filter(|checkpoint| basis.is_none_or(|basis| checkpoint.descends_from(basis.id)));
        let Some(last) = checkpoint.or(basis) else {
            return Ok(standing);
        };
        let mut finished = objects.get(last.view)?.finished;
        if self.is_finished(objects, last)? {
            finished = Some(last.order);
            standing.checkpoint = None;
        }
        standing.basis_closed |= basis.is_some_and(|basis| Some(basis.order) <= finished);
        standing.finished = finished;
        Ok(standing)
    }
}

fn is_changed(file: &FileChange) -> bool {
    file.base.as_ref().map(Version::entry) != file.disk.as_ref().map(Version::entry)
}
