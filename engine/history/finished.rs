//! Work is finished once the default branch has its changes. That is asked of git each time, and never
//! stored for others: a merge may exist in this clone alone.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use super::open_handoffs::{candidates, load};
use crate::error::Result;
use crate::git::{DefaultBranch, Git};
use crate::journal::{Standing, State};
use crate::object::{FileChange, Node, Oid, RepoPath, Snapshot, Work};
use crate::store::Objects;
use crate::work::{Landed, whole_change};
use crate::workspace::Workspace;

type Question = (Option<Oid>, Vec<Oid>);

/// Tells which work is finished.
pub(crate) struct Finish {
    git: Git,
    pub default: DefaultBranch,
    /// The paths of all the work that will be asked about, if that is known.
    expected: Vec<RepoPath>,
    /// What became of those since a commit, in some tips.
    answers: RefCell<HashMap<Question, Rc<Landed>>>,
}

impl Finish {
    pub(crate) fn new(git: Git, default: DefaultBranch) -> Self {
        Self {
            git,
            default,
            expected: Vec::new(),
            answers: RefCell::default(),
        }
    }

    /// Lets all lines that left at one commit share one question to git. They change only `paths`.
    pub(super) fn expecting(self, paths: Vec<RepoPath>) -> Self {
        Self {
            expected: paths,
            ..self
        }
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
        let set_up = std::mem::take(&mut work.set_up);
        work.files.retain(|file| !set_up.contains(&file.path));
        let committed = work
            .committed
            .map(|committed| objects.get(committed))
            .transpose()?;
        let is_listed = committed.is_some_and(|committed| committed.unlisted == 0);
        if is_listed {
            work = whole_change(objects, work)?;
        }
        work.files.retain(FileChange::is_changed);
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
        if self.expected.is_empty() {
            let paths = files.iter().map(|file| &file.path);
            return Landed::since(&self.git, since, tips, paths)?.has_all(objects, files);
        }
        let landed = match self.answers.borrow_mut().entry((since, tips.into())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new
                .insert(Rc::new(Landed::since(
                    &self.git,
                    since,
                    tips,
                    &self.expected,
                )?))
                .clone(),
        };
        landed.has_all(objects, files)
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
        // Someone else may have taken it further, and only that was merged.
        let mut latest = continuations(objects, last)?;
        latest.push(last.clone());
        for snapshot in latest {
            if self.is_finished(objects, &snapshot)? {
                finished = Some(snapshot.order);
                standing.checkpoint = None;
                break;
            }
        }
        standing.basis_closed |= basis.is_some_and(|basis| Some(basis.order) <= finished);
        standing.finished = finished;
        Ok(standing)
    }
}

/// The open snapshots of its line that go on from `last` with nothing of it left out, newest first.
fn continuations(objects: &Objects, last: &Node<Snapshot>) -> Result<Vec<Node<Snapshot>>> {
    let mut later = candidates(objects.store.root())
        .remove(last.line.as_str())
        .unwrap_or_default();
    later.retain(|(order, _)| *order > last.order);
    later.sort_unstable_by(|a, b| b.cmp(a));
    let mut found = load(objects, &later)?;
    found.retain(|snapshot| snapshot.follows(last));
    Ok(found)
}
