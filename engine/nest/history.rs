//! Looking back: snapshots, events and differences.

use super::Nest;
use super::state::{State, in_force};
use crate::context::{Details, EventItem, LogItem, events, find_snapshot, log};
use crate::error::{ErrorKind, Result};
use crate::evidence::Entry;
use crate::object::{Node, Ref, Snapshot};
use crate::work::{FileDiff, Scan, chunks_for_diff, diff_between, diff_of};

impl Nest {
    /// The snapshot with this id or prefix; by default the one that the context shows first.
    pub fn resolve(&self, state: &State, name: Option<&str>) -> Result<Node<Snapshot>> {
        if let Some(prefix) = name {
            return find_snapshot(&state.objects, prefix);
        }
        let shown = self.shown(state, &self.standing(state, self.checkout.line()?)?)?;
        shown.here.into_iter().next().ok_or_else(|| {
            match state.store().root().lines.is_empty() && shown.elsewhere.is_empty() {
                true => ErrorKind::NotFound
                    .error("there is no snapshot yet")
                    .with_hint(
                        "Take one with: nests snapshot -m MESSAGE, or fetch one with: nests pull",
                    ),
                false => ErrorKind::NotFound
                    .error("this branch has no open handoff")
                    .with_hint("Name a snapshot from: nests log"),
            }
        })
    }

    pub fn log(&self, limit: usize) -> Result<Vec<LogItem>> {
        let state = self.state()?;
        log(&state.objects)
            .take(limit)
            .map(|snapshot| LogItem::of(&state.objects, &snapshot?))
            .collect()
    }

    pub fn show(&self, name: Option<&str>) -> Result<Details> {
        let state = self.state()?;
        Details::of(&state.objects, &self.resolve(&state, name)?)
    }

    /// Newest first, from every line and worktree. Output that only a remote has is fetched if
    /// `with_output`, and left out if that fails.
    pub fn events(&self, limit: usize, with_output: bool) -> Result<Vec<EventItem>> {
        let mut state = self.state()?;
        let mut records = state.records.clone();
        for journal in self.all_journals()? {
            records.extend(in_force(journal.read()?.0, state.store()));
        }
        let mut pending = Vec::new();
        for record in &records {
            record.add_to(&mut state.objects.draft);
            pending.extend(if let Entry::Event(id) = record.entry {
                Some(Ref::new(id))
            } else {
                None
            });
        }
        let found = events(&state.objects, log(&state.objects), pending, limit)?;
        let outputs = found
            .iter()
            .filter_map(|event| event.command.as_ref()?.output)
            .filter(|_| with_output);
        if let Err(error) = self.ensure(&mut state, outputs) {
            self.warn(format!("some output is left out: {error}"));
        }
        let here = self.machine_key().map(|key| key.machine());
        found
            .iter()
            .map(|event| EventItem::of(&state.objects, event, here, with_output))
            .collect()
    }

    /// A snapshot's uncommitted changes, or with `to`, the changes from one snapshot to the other.
    pub fn diff(&self, from: Option<&str>, to: Option<&str>) -> Result<Vec<FileDiff>> {
        let mut state = self.state()?;
        let first = state.objects.get(self.resolve(&state, from)?.work)?.body;
        self.ensure(&mut state, chunks_for_diff(&first))?;
        let Some(to) = to else {
            return diff_of(&state.objects, &first, u64::MAX).collect();
        };
        let second = state
            .objects
            .get(self.resolve(&state, Some(to))?.work)?
            .body;
        self.ensure(&mut state, chunks_for_diff(&second))?;
        let quarantine = self.quarantine()?;
        if first.head != second.head {
            let mut scan = Scan::new(&self.checkout)?;
            for work in [&first, &second] {
                self.admit_commits(&mut state, &mut scan, &quarantine.git, work, false)?;
            }
        }
        diff_between(&quarantine.git, &state.objects, &first, &second)
    }

    /// Whether the journal has events, claims or artifacts of this line that no snapshot holds.
    pub(crate) fn has_pending(&self, state: &State) -> Result<bool> {
        Ok(self.standing(state, self.checkout.line()?)?.has_news())
    }

    /// Whether the checkout has changes, events or claims that no snapshot holds.
    pub fn has_unsaved_work(&self, state: &State) -> Result<bool> {
        let standing = self.standing(state, self.checkout.line()?)?;
        if standing.has_news() {
            return Ok(true);
        }
        let tree = Scan::new(&self.checkout)?.state()?;
        for snapshot in standing.checkpoint.iter().chain(&standing.basis) {
            if state.objects.get(snapshot.work)?.tree.same_as(&tree) {
                return Ok(false);
            }
        }
        Ok(!tree.changes.is_empty())
    }
}
