//! Where a line stands in this worktree: its basis, its checkpoint, and what happened since.

use super::record::{Mark, Record, RecordKind};
use super::state::State;
use crate::error::Result;
use crate::git::{Checkout, DETACHED};
use crate::object::{Id, Node, Ref, Root, Snapshot, checkpoint_slot};
use crate::workspace::Workspace;

pub(crate) struct Standing {
    pub line: String,
    /// The snapshot last taken or restored here.
    pub basis: Option<Node<Snapshot>>,
    /// The mark that names the basis, and what its restore left out.
    pub mark: Mark,
    /// The basis was closed as done: it is still a parent, but it is no longer shown.
    pub basis_closed: bool,
    pub checkpoint: Option<Node<Snapshot>>,
    /// The line's records that no snapshot holds yet.
    pub pending: Vec<Record>,
}

impl Standing {
    /// Of the line that is checked out.
    pub(crate) fn current(workspace: &Workspace, state: &State) -> Result<Self> {
        Self::of_line(workspace, state, workspace.checkout.line()?)
    }

    pub(crate) fn of_line(workspace: &Workspace, state: &State, line: String) -> Result<Self> {
        let root = state.store().root();
        let load = |id: Id| state.objects.get(Ref::<Snapshot>::new(id));
        let mut own_records = state.records.iter().filter(|record| record.line == line);
        let mark = own_records
            .find_map(Record::mark)
            .cloned()
            .unwrap_or_default();
        let basis = mark.snapshot.map(load).transpose()?;
        let slot = root
            .slots
            .get(&checkpoint_slot(&workspace.worktree_id(), &line));
        let open_slot = slot.filter(|slot| !slot.closed);
        let checkpoint = open_slot
            .and_then(|slot| slot.target)
            .map(load)
            .transpose()?;

        let mut pending = state.records.clone();
        pending
            .retain(|record| !matches!(record.kind, RecordKind::Mark(_) | RecordKind::Selected(_)));
        // A new branch takes over what was recorded on the line that it was made from.
        let is_new = basis.is_none() && slot.is_none() && !root.lines.contains_key(&line);
        let mut origin = None;
        if is_new && pending.iter().any(|record| record.line != line) {
            origin = BranchOrigin::of(&workspace.checkout, &line)?;
        }
        pending.retain(|record| {
            record.line == line
                || origin
                    .as_ref()
                    .is_some_and(|origin| origin.hands_over(record))
        });
        Ok(Self {
            basis_closed: basis.as_ref().is_some_and(|basis| is_closed(root, basis)),
            line,
            basis,
            mark,
            checkpoint,
            pending,
        })
    }

    /// The basis, unless it was closed.
    pub(crate) fn open_basis(&self) -> Option<&Node<Snapshot>> {
        self.basis.as_ref().filter(|_| !self.basis_closed)
    }

    /// Whether there are events, claims or artifacts that no snapshot holds.
    pub(crate) fn has_news(&self) -> bool {
        self.pending
            .iter()
            .any(|record| !matches!(record.kind, RecordKind::Prompt(_)))
    }
}

fn is_closed(root: &Root, snapshot: &Snapshot) -> bool {
    let line_is_closed = root.lines.get(&snapshot.line).is_some_and(|tips| {
        tips.values()
            .all(|tip| tip.closed && tip.order >= snapshot.order)
    });
    let slot_is_closed = root
        .slots
        .get(&snapshot.slot())
        .is_some_and(|slot| slot.closed);
    line_is_closed || (snapshot.checkpoint && slot_is_closed)
}

/// When a branch was made in this clone, and the line that was left for it.
struct BranchOrigin {
    seconds: i64,
    line: String,
}

impl BranchOrigin {
    /// `None` for a branch that came from a remote or from a restore.
    fn of(checkout: &Checkout, branch: &str) -> Result<Option<Self>> {
        let git = checkout.git();
        let reference = format!("refs/heads/{branch}");
        let log = git.ask(&[
            "reflog",
            "show",
            "--date=unix",
            "--format=%gd %gs",
            &reference,
            "--",
        ])?;
        let Some(first) = log.as_deref().and_then(|log| log.lines().last()) else {
            return Ok(None);
        };
        if first.ends_with(&format!("/{branch}")) || first.ends_with("nests restore") {
            return Ok(None);
        }
        let seconds = first
            .split_once("@{")
            .and_then(|(_, rest)| rest.split('}').next()?.parse().ok());
        let left = git.ask(&["rev-parse", "--abbrev-ref", "@{-1}"])?;
        Ok(seconds.zip(left).map(|(seconds, left)| Self {
            seconds,
            line: if left.is_empty() {
                DETACHED.into()
            } else {
                left
            },
        }))
    }

    /// Whether `record` was made on the line that was left, before the branch.
    fn hands_over(&self, record: &Record) -> bool {
        record.line == self.line && record.time.0 / 1000 <= self.seconds
    }
}
