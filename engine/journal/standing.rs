//! Where a line stands in this worktree: its basis, its checkpoint, and what happened since.

use super::record::{Mark, Record, RecordKind};
use super::state::State;
use crate::error::Result;
use crate::git::{Checkout, DETACHED};
use crate::object::{Id, Node, Ref, Root, Snapshot, checkpoint_slot};
use crate::workspace::Workspace;

pub(crate) struct Standing {
    pub line: String,
    /// Its name before `git branch -m`, until it has a snapshot under the new one.
    pub former_line: Option<String>,
    /// The order of its last snapshot that is known to be finished.
    pub finished: Option<u64>,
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
        let worktree = workspace.worktree_id();
        let mark_of = |line: &str| {
            state
                .records
                .iter()
                .filter(|record| record.line == line)
                .find_map(Record::mark)
        };
        let slot_of = |line: &str| root.slots.get(&checkpoint_slot(&worktree, line));
        let is_known = |line: &str| {
            mark_of(line).is_some_and(|mark| mark.snapshot.is_some())
                || slot_of(line).is_some()
                || root.lines.contains_key(line)
        };
        // A new branch takes over from its former name, or from the line that it was made from.
        let mut origin = None;
        let has_others =
            state.records.iter().any(|record| record.line != line) || !root.slots.is_empty();
        if has_others && line != DETACHED && !is_known(&line) {
            origin = BranchOrigin::of(&workspace.checkout, &line)?;
        }
        let former_names = origin
            .as_ref()
            .map_or(&[][..], |origin| &origin.former_names);
        let former_line = former_names.iter().find(|name| is_known(name)).cloned();
        let known_as = former_line.as_ref().unwrap_or(&line);
        let mark = mark_of(known_as).cloned().unwrap_or_default();
        let basis = mark.snapshot.map(load).transpose()?;
        let open_slot = slot_of(known_as).filter(|slot| !slot.closed);
        let checkpoint = open_slot
            .and_then(|slot| slot.target)
            .map(load)
            .transpose()?;

        let mut pending = state.records.clone();
        pending
            .retain(|record| !matches!(record.kind, RecordKind::Mark(_) | RecordKind::Selected(_)));
        pending.retain(|record| {
            record.line == line
                || origin
                    .as_ref()
                    .is_some_and(|origin| origin.hands_over(record))
        });
        Ok(Self {
            basis_closed: basis.as_ref().is_some_and(|basis| is_closed(root, basis)),
            line,
            former_line,
            finished: None,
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

/// Where a branch came from, by its reflog.
struct BranchOrigin {
    /// Newest first.
    former_names: Vec<String>,
    /// The line that was left for it, and when, in seconds. `None` if it came from a remote or a restore.
    made_from: Option<(String, i64)>,
}

impl BranchOrigin {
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
        let Some((log, first)) = log
            .as_deref()
            .and_then(|log| Some((log, log.lines().last()?)))
        else {
            return Ok(None);
        };
        let former_name = |entry: &str| {
            let (_, names) = entry.split_once("} Branch: renamed refs/heads/")?;
            Some(names.split(' ').next()?.to_owned())
        };
        let mut origin = Self {
            former_names: log.lines().filter_map(former_name).collect(),
            made_from: None,
        };
        if !first.ends_with(&format!("/{branch}")) && !first.ends_with("nests restore") {
            let seconds = first
                .split_once("@{")
                .and_then(|(_, rest)| rest.split('}').next()?.parse().ok());
            let left = git.ask(&["rev-parse", "--abbrev-ref", "@{-1}"])?;
            origin.made_from = left
                .map(|left| {
                    if left.is_empty() {
                        DETACHED.into()
                    } else {
                        left
                    }
                })
                .zip(seconds);
        }
        Ok(Some(origin))
    }

    /// Whether `record` was made under a former name, or on the line that was left, before the branch.
    fn hands_over(&self, record: &Record) -> bool {
        let made_from = self.made_from.as_ref();
        self.former_names.contains(&record.line)
            || made_from.is_some_and(|(line, seconds)| {
                record.line == *line && record.time.0 / 1000 <= *seconds
            })
    }
}
