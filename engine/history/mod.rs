//! Lines of work over time: taking snapshots, their views, which handoffs are open, and the log.
//!
//! The functions that take only [`Objects`] need no checkout, so a server shows the same as the
//! command line.

mod agents;
mod carried_secrets;
mod comments;
mod companions;
mod events;
mod finished;
mod gathered;
mod left_behind;
mod lineage;
mod lines_left;
mod log;
mod named;
mod open_handoffs;
mod open_lines;
mod pins;
mod project;
mod reports;
mod shared_runs;
mod slots;
mod snapshots;
mod summary;
#[cfg(all(test, unix))]
mod tests;
mod timeline;
mod touching;
mod view;

pub use self::agents::{Agent, stored_agents};
pub use self::carried_secrets::{CarriedSecret, carried_secrets, chunks_to_search, holds_secret};
pub use self::comments::CommentItem;
pub(crate) use self::comments::all as all_comments;
pub use self::companions::companions;
pub use self::events::{EventItem, output_of};
pub(crate) use self::finished::Finish;
pub use self::gathered::SnapshotOptions;
pub(crate) use self::left_behind::as_skipped;
pub use self::log::{find_snapshot, log};
use self::named::Named;
pub(crate) use self::open_handoffs::OpenHandoffs;
pub use self::open_lines::Overlap;
pub(crate) use self::open_lines::Touched;
pub(crate) use self::pins::release_pins;
pub use self::pins::{Pin, memory_in};
pub use self::project::BaseCommits;
pub use self::reports::Reports;
pub use self::snapshots::{Closed, Snapshots, Taken};
pub use self::summary::{
    BranchItem, ChangedFile, Details, Handoff, LogItem, RepeatedClaim, WorkItem, artifact_in,
};
pub use self::timeline::{Moment, timeline};
pub(crate) use self::view::{
    ViewRuns, current_task, current_view, line_view, stored_task, task_at,
};
use crate::artifacts::ArtifactItem;
use crate::error::{ErrorKind, Remedy, Result};
use crate::git::DETACHED;
use crate::journal::{Journal, Record, RecordKind, Standing, State, in_force};
use crate::object::{Artifact, Event, Id, Node, Ref, Snapshot, View, Work};
use crate::store::Draft;
#[cfg(doc)]
use crate::store::Objects;
use crate::task::Task;
use crate::work::{FileDiff, Scan, chunks_for_diff, diff_of_branch, diff_stored, whole_change};
use crate::workspace::Workspace;

/// How many snapshots of other lines are searched for an artifact that this line lacks.
const SEARCHED_FOR_ARTIFACT: usize = 200;

/// Looks back from a checkout. A snapshot is named by a prefix of its id, and `None` names the one
/// that the context shows first.
pub struct History<'a> {
    workspace: &'a Workspace,
}

impl<'a> History<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// The snapshot with this name.
    pub fn find(&self, name: Option<&str>) -> Result<Node<Snapshot>> {
        self.find_in(&State::load(self.workspace)?, name)
    }

    /// Like [`Self::find`], in a state that is loaded already.
    pub fn find_in(&self, state: &State, name: Option<&str>) -> Result<Node<Snapshot>> {
        if let Some(prefix) = name {
            return find_snapshot(&state.objects, prefix);
        }
        let open = self.open_handoffs(state)?.1;
        if let Some(first) = open.here.into_iter().chain(open.finished).next() {
            return Ok(first);
        }
        if log(&state.objects).next().is_none() {
            let error = ErrorKind::NotFound.error("there is no snapshot yet");
            return Err(error.with_remedy(Remedy::TakeSnapshot));
        }
        let error = ErrorKind::NotFound.error("this branch has no open handoff");
        Err(error.with_remedy(Remedy::NameSnapshot))
    }

    /// The handoff to carry on from, if one is open. Its content is fetched first, since that may show
    /// that the default branch has it by now.
    pub fn open_handoff(&self) -> Result<Option<Node<Snapshot>>> {
        let mut state = State::load(self.workspace)?;
        let mut fetched = Vec::new();
        loop {
            match self.open_handoffs(&state)?.1.here.into_iter().next() {
                Some(first) if !fetched.contains(&first.id) => {
                    let work = state.objects.get(first.work)?.body;
                    let chunks =
                        state.promised(chunks_for_diff(&whole_change(&state.objects, work)?));
                    if chunks.is_empty() {
                        return Ok(Some(first));
                    }
                    state.fetch(self.workspace, chunks)?;
                    fetched.push(first.id);
                }
                first => return Ok(first),
            }
        }
    }

    /// Whether this checkout is detached at a later commit that has all of `snapshot`, as CI is at a merge.
    pub fn is_merged_here(&self, snapshot: &Snapshot) -> Result<bool> {
        let checkout = &self.workspace.checkout;
        if checkout.line()? != DETACHED {
            return Ok(false);
        }
        let work = State::load(self.workspace)?.objects.get(snapshot.work)?;
        let head = checkout.git().resolve("HEAD")?;
        Ok(work.own_files().next().is_none()
            && head != work.head
            && checkout.git().is_ancestor(work.head, head)?)
    }

    fn open_handoffs(&self, state: &State) -> Result<(Standing, OpenHandoffs)> {
        let finish = Finish::of(self.workspace)?;
        let standing = finish.standing(self.workspace, state)?;
        let open = OpenHandoffs::find(self.workspace, state, &standing, &finish)?;
        Ok((standing, open))
    }

    /// Who works on what, in every worktree and on every machine that was pulled from.
    pub fn agents(&self) -> Result<Vec<Agent>> {
        agents::agents(self.workspace)
    }

    /// Answers the snapshot `on`, and replaces nothing.
    pub fn comment(&self, on: Option<&str>, text: &str) -> Result<CommentItem> {
        comments::add(self.workspace, &self.find(on)?, text)
    }

    /// Makes a snapshot the one that the context shows first, until another is taken or restored.
    pub fn select(&self, snapshot: Id) -> Result<()> {
        Journal::of(self.workspace).record(RecordKind::Selected(snapshot), &Draft::default())
    }

    /// The newest snapshots of every line.
    pub fn log(&self, limit: usize) -> Result<Vec<LogItem>> {
        let state = State::load(self.workspace)?;
        let shared = shared_runs::all(&state.objects)?;
        log(&state.objects)
            .take(limit)
            .map(|snapshot| LogItem::judged(&state.objects, &snapshot?, &shared))
            .collect()
    }

    /// The state of the conversation on this line, or as it was at the snapshot `at`.
    pub fn task(&self, at: Option<&str>) -> Result<Task> {
        let workspace = self.workspace;
        let mut state = State::load(workspace)?;
        if let Some(at) = at {
            let snapshot = find_snapshot(&state.objects, at)?;
            return task_at(workspace, &mut state.objects, &snapshot);
        }
        let (standing, open) = self.open_handoffs(&state)?;
        current_task(workspace, &mut state.objects, &standing, open.here.first())
    }

    /// What one snapshot or kept checkpoint holds.
    pub fn show(&self, name: Option<&str>) -> Result<Details> {
        let mut state = State::load(self.workspace)?;
        match self.named(&mut state, name)? {
            Named::Snapshot(snapshot) => Details::of(&state.objects, &snapshot),
            Named::Kept(checkpoint) => Details::of_kept(&state.objects, &checkpoint),
        }
    }

    /// Newest first, from every line and worktree. Output that only a remote has is fetched if
    /// `with_output`, and left out if that fails.
    pub fn events(&self, limit: usize, with_output: bool) -> Result<Vec<EventItem>> {
        let mut state = State::load(self.workspace)?;
        let found = self.newest_events(&mut state, limit)?;
        self.event_items(&mut state, &found, with_output)
    }

    pub(crate) fn newest_events(
        &self,
        state: &mut State,
        limit: usize,
    ) -> Result<Vec<Node<Event>>> {
        let pending = self.events_in_journals(state)?;
        let slots = shared_runs::events(&state.objects)?;
        events::events(&state.objects, log(&state.objects), &pending, &slots, limit)
    }

    /// The event whose id begins with `prefix`, with its output.
    pub fn event(&self, prefix: &str) -> Result<EventItem> {
        let mut state = State::load(self.workspace)?;
        let pending = self.events_in_journals(&mut state)?;
        let found = events::find(&state.objects, &pending, prefix)?;
        Ok(self.event_items(&mut state, &[found], true)?.swap_remove(0))
    }

    /// Those of every worktree that no snapshot holds yet, oldest first. `state` gains their objects.
    fn events_in_journals(&self, state: &mut State) -> Result<Vec<Ref<Event>>> {
        let mut records = state.records.clone();
        for journal in Journal::of_all_worktrees(self.workspace)? {
            records.extend(in_force(journal.read()?.0, state.store()));
        }
        for record in &records {
            record.add_to(&mut state.objects.draft);
        }
        Ok(records.iter().filter_map(Record::event).collect())
    }

    fn event_items(
        &self,
        state: &mut State,
        events: &[Node<Event>],
        with_output: bool,
    ) -> Result<Vec<EventItem>> {
        if with_output {
            let outputs = events
                .iter()
                .filter_map(|event| event.command.as_ref()?.output);
            if let Err(error) = state.fetch(self.workspace, outputs) {
                self.workspace
                    .warn(format!("some output is left out: {error}"));
            }
        }
        let here = self.workspace.machine();
        events
            .iter()
            .map(|event| EventItem::of(&state.objects, event, here, with_output))
            .collect()
    }

    /// A snapshot's uncommitted changes, or with `to`, the changes from one snapshot to the other.
    pub fn diff(&self, from: Option<&str>, to: Option<&str>) -> Result<Vec<FileDiff>> {
        let mut state = State::load(self.workspace)?;
        let first = self.work(&mut state, from)?;
        let second = to.map(|to| self.work(&mut state, Some(to))).transpose()?;
        diff_stored(self.workspace, &mut state, &first, second.as_ref())
    }

    /// All that a snapshot's line changed since it left the default branch, commits included.
    pub fn diff_of_branch(&self, name: Option<&str>) -> Result<Vec<FileDiff>> {
        let mut state = State::load(self.workspace)?;
        let work = self.work(&mut state, name)?;
        diff_of_branch(self.workspace, &mut state, &work)
    }

    fn work(&self, state: &mut State, name: Option<&str>) -> Result<Work> {
        match self.named(state, name)? {
            Named::Snapshot(snapshot) => Ok(state.objects.get(snapshot.work)?.body),
            Named::Kept(checkpoint) => checkpoint.work(&state.objects),
        }
    }

    fn view(&self, state: &State, at: Option<&str>) -> Result<View> {
        match at {
            Some(at) => Ok(state
                .objects
                .get(find_snapshot(&state.objects, at)?.view)?
                .body),
            None => current_view(self.workspace, state),
        }
    }

    /// The artifacts of the current line, or of the snapshot `at`. Newest first.
    pub fn artifacts(&self, at: Option<&str>) -> Result<Vec<ArtifactItem>> {
        let state = State::load(self.workspace)?;
        ArtifactItem::all(&state.objects, &self.view(&state, at)?)
    }

    /// The artifact `name` of the snapshot `at`; by default the current line's, or else any line's.
    pub fn artifact(&self, name: &str, at: Option<&str>) -> Result<Artifact> {
        let state = State::load(self.workspace)?;
        let objects = &state.objects;
        if let Some(found) = self.view(&state, at)?.artifacts.get(name) {
            return Ok(objects.get(*found)?.body);
        }
        if at.is_none() {
            for snapshot in log(objects).take(SEARCHED_FOR_ARTIFACT) {
                if let Some(found) = artifact_in(objects, &snapshot?.body, name)? {
                    return Ok(found);
                }
            }
        }
        let error = ErrorKind::NotFound.error(format!("there is no artifact named {name:?}"));
        Err(error.with_remedy(Remedy::ListArtifacts))
    }

    /// Whether the checkout has changes, events or claims that no snapshot holds.
    pub fn has_unsaved_work(&self, state: &State) -> Result<bool> {
        let standing = Standing::current(self.workspace, state)?;
        if standing.has_news() {
            return Ok(true);
        }
        let tree = Scan::new(&self.workspace.checkout)?.state(self.workspace)?;
        for snapshot in standing.checkpoint.iter().chain(&standing.basis) {
            if state.objects.get(snapshot.work)?.tree.same_as(&tree) {
                return Ok(false);
            }
        }
        Ok(!tree.changes.is_empty())
    }
}
