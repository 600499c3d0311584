//! Taking snapshots and checkpoints, and closing a line.

use serde::Serialize;

use super::gathered::{Gathered, SnapshotOptions};
use super::lineage::make_tip;
use super::lines_left::{lines_left, without_lines_left};
use super::project::project_commit;
use super::reports::draft_claim;
use super::summary::Details;
use super::view::{NextView, inherited_sessions};
use super::{comments, left_behind, shared_runs};
use crate::checkpoints::{self, Cause, Checkpoints};
use crate::clock::Time;
use crate::error::{ErrorKind, Remedy, Result};
use crate::evidence::{Judged, is_checkable};
use crate::journal::{Journal, Mark, Record, RecordKind, Standing, State};
use crate::memory::files_for_view;
use crate::object::{
    Author, Batch, Claim, ClaimSource, Id, Ref, Root, Snapshot, View, checkpoint_slot, line_of_slot,
};

use crate::store::{Draft, Objects, Writer};
use crate::task::{Conversation, LineSessions, SessionRefs};
use crate::text::MAX_TEXT;
use crate::workspace::Workspace;

const BATCH: usize = 1000;

/// A snapshot that was just taken.
#[derive(Serialize)]
pub struct Taken {
    /// What it holds.
    #[serde(flatten)]
    pub details: Details,
    /// The verdicts on its claims.
    pub claims: Vec<Judged>,
}

/// A line that was just closed.
#[derive(Serialize)]
pub struct Closed {
    /// The line.
    pub branch: String,
    /// How many of its handoffs were open.
    pub closed: usize,
}

/// Why a snapshot is taken.
enum Occasion<'a> {
    Handoff(&'a str),
    /// A turn has ended, perhaps with a last message.
    Stop(Option<&'a str>),
    /// A transcript was read, which may end with a last message.
    Import(Option<&'a str>),
    /// Whoever did the work is gone, and left no message.
    Rescue,
}

/// What a snapshot says, and who says it.
struct Words {
    author: Author,
    /// `None` for a checkpoint.
    handoff: Option<Ref<Claim>>,
    /// The journal's records that it takes, and the last message.
    records: Vec<Record>,
    sessions: SessionRefs,
    /// For a checkpoint of a session with nothing more to do, whether that changed anything on this line.
    ended_having_worked: Option<bool>,
}

/// Writes to the history of the current line.
pub struct Snapshots<'a> {
    workspace: &'a Workspace,
}

impl<'a> Snapshots<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// Stores the work as it is, with `message` as its handoff and all that was recorded since the last.
    pub fn hand_off(&self, message: &str, options: &SnapshotOptions) -> Result<Taken> {
        let message = self.workspace.recordable("handoff", message)?;
        let (taken, _) = self.take(&Occasion::Handoff(&message), options)?;
        taken.ok_or_else(|| ErrorKind::Io.error("the snapshot was not taken"))
    }

    /// Takes a checkpoint if anything has changed. Returns whether it did.
    pub fn checkpoint(&self, last_message: Option<&str>) -> Result<bool> {
        let message = last_message
            .map(|text| self.workspace.recordable_start(text, MAX_TEXT - 16))
            .filter(|text| !text.is_empty());

        let taken = self.take_checkpoint(&Occasion::Stop(message.as_deref()))?;
        Ok(taken.is_some())
    }

    /// Replaces the shared checkpoint, and keeps one of the same scan on this machine.
    fn take_checkpoint(&self, occasion: &Occasion) -> Result<Option<Id>> {
        let kept = Checkpoints::new(self.workspace);
        let (taken, mut gathered) = match self.take(occasion, &SnapshotOptions::default()) {
            Ok(both) => both,
            Err(error) => {
                // The private store may be sound where the shared one is not.
                let _ = kept.keep(Cause::Stop, "");
                return Err(error);
            }
        };
        let last_prompt = Conversation::new(self.workspace).latest_prompt();
        let label = match (&last_prompt, occasion) {
            (Some(prompt), _) => prompt.as_str(),
            (None, Occasion::Stop(Some(message))) => message,
            _ => "",
        };
        let mut for_kept = checkpoints::Occasion::new(Cause::Stop, label);
        for_kept.snapshot = taken.as_ref().map(|taken| taken.details.summary.id);
        if let Err(error) = kept.keep_scan(&mut gathered.scan, &for_kept) {
            self.workspace
                .warn(format!("no checkpoint to rewind to was kept: {error}"));
        }
        Ok(for_kept.snapshot)
    }

    /// Takes a checkpoint of the caller's session, which was read from a transcript, if that added anything.
    pub fn checkpoint_import(&self, last_message: Option<&str>) -> Result<Option<Id>> {
        let message = last_message.map(|text| self.workspace.recordable_start(text, MAX_TEXT - 16));
        let occasion = Occasion::Import(message.as_deref().filter(|text| !text.is_empty()));
        self.take_checkpoint(&occasion)
    }

    /// Takes a checkpoint of what a killed session left in the journal, in that session's name.
    pub fn rescue(&self) -> Result<()> {
        if self.has_news()? {
            self.take_checkpoint(&Occasion::Rescue)?;
        }
        Ok(())
    }

    /// Makes the runs that no snapshot holds yet ready to be sent. They displace no handoff.
    pub fn publish_runs(&self) -> Result<()> {
        shared_runs::publish(self.workspace)
    }

    /// Closes a line's handoffs, by default the current line's. They stay in the log.
    pub fn close(&self, line: Option<&str>) -> Result<Closed> {
        let current = self.workspace.checkout.line()?;
        let line = line.unwrap_or(&current);
        if line == current && self.has_news()? {
            self.checkpoint(None)?;
        }
        let state = State::load_for_writing(self.workspace)?;
        let mut root = state.store().root().clone();
        let mut flags = Vec::new();
        if let Some(tips) = root.lines.get_mut(line) {
            flags.extend(tips.values_mut().map(|tip| &mut tip.closed));
        }
        for (name, slot) in &mut root.slots {
            if line_of_slot(name) == Some(line) && slot.target.is_some() {
                flags.push(&mut slot.closed);
            }
        }
        if flags.is_empty() {
            let error = ErrorKind::NotFound.error(format!("{line} has no handoff"));
            return Err(error.with_remedy(Remedy::ListLines));
        }
        let closed = flags.iter().filter(|closed| !***closed).count();
        for flag in flags {
            *flag = true;
        }
        Writer::new(state.store(), Time::now())?.commit(root)?;
        Ok(Closed {
            branch: line.into(),
            closed,
        })
    }

    fn has_news(&self) -> Result<bool> {
        let state = State::load(self.workspace)?;
        Ok(Standing::current(self.workspace, &state)?.has_news())
    }

    /// The snapshot is `None` if a checkpoint would hold nothing new.
    fn take(
        &self,
        occasion: &Occasion,
        options: &SnapshotOptions,
    ) -> Result<(Option<Taken>, Gathered)> {
        let workspace = self.workspace;
        let memory = files_for_view(workspace);
        let mut state = State::load_for_writing(workspace)?;
        // The writer borrows the store while the draft grows, so it has a handle of its own.
        let store = state.store().clone();
        let mut writer = Writer::new(&store, Time::now())?;
        let mut gathered = Gathered::now(workspace, &mut state, &mut writer, options)?;
        let Some(words) = self.words(&mut state.objects, &gathered, occasion)? else {
            return Ok((None, gathered));
        };
        let left = lines_left(
            workspace,
            &state.objects,
            &gathered.lineage.standing,
            &words.author,
        )?;
        // The default branch has it all, and the agent has nothing more to do: the line ends here.
        if gathered.work.on_default
            && let Some(has_worked) = words.ended_having_worked
        {
            let mut has_merged = has_worked && gathered.had_changes;
            for snapshot in &left {
                has_merged |= gathered.finish.is_finished(&state.objects, snapshot)?;
            }
            gathered.work.on_default = !has_merged;
        }
        let next = NextView {
            standing: &gathered.lineage.standing,
            parents: &gathered.lineage.open_parents,
            pending: &words.records,
            records: &state.records,
            handoff: words.handoff,
            tree: &gathered.work.tree,
        };
        let (mut view, claims) = next.build(workspace, &state.objects)?;
        view.memory = memory;
        view.sessions.clone_from(&words.sessions);
        view.left_behind =
            left_behind::find(&state.objects, &view, &words.records, &gathered.scan)?;
        view.finished = gathered.lineage.standing.finished;
        if words.handoff.is_some() {
            let slot = checkpoint_slot(&workspace.worktree_id(), &gathered.lineage.standing.line);
            view.answered = comments::answered_by(
                &state.objects,
                &gathered.lineage.nearest_ancestors(),
                &slot,
            )?;
        }
        let root = without_lines_left(&state.objects, &gathered.lineage.standing, &left)?;
        let id = self.store(&mut state.objects, writer, root, &gathered, &words, &view)?;

        state.refresh()?;
        if let Err(error) = Journal::of(workspace).trim(&state) {
            workspace.warn(format!(
                "the snapshot is safe, but the journal could not be shortened: {error}"
            ));
        }
        let details = Details::of(&state.objects, &state.objects.get(Ref::new(id))?)?;
        Ok((Some(Taken { details, claims }), gathered))
    }

    /// `None` for a stop with nothing to add, whose message would only push a real one out of sight.
    fn words(
        &self,
        objects: &mut Objects,
        gathered: &Gathered,
        occasion: &Occasion,
    ) -> Result<Option<Words>> {
        let standing = &gathered.lineage.standing;
        let author = self.workspace.author();
        let own = author.session_key();
        let known = inherited_sessions(objects, &gathered.lineage)?;
        let mut sessions = LineSessions::current(self.workspace, objects, &known, standing)?;
        if gathered.has_worked {
            sessions.credit(objects, standing, own)?;
        }
        let mut words = Words {
            author: author.clone(),
            sessions: sessions.for_view(self.workspace, &mut objects.draft),
            ended_having_worked: sessions
                .ended_having_worked(own)
                .filter(|_| !matches!(occasion, Occasion::Handoff(_))),
            handoff: None,
            records: standing.pending.clone(),
        };
        match occasion {
            Occasion::Handoff(text) => {
                let source = ClaimSource::Handoff;
                words.handoff = Some(draft_claim(
                    self.workspace,
                    &mut objects.draft,
                    source,
                    text,
                    None,
                ));
            }
            Occasion::Stop(text) | Occasion::Import(text) => {
                let makes_claims = text.is_some_and(is_checkable);
                let is_wanted =
                    matches!(occasion, Occasion::Import(_)) || sessions.is_worth_a_checkpoint(own);
                let task_has_moved = is_wanted && words.sessions.get(own) != known.get(own);
                if !gathered.has_worked && !standing.has_news() && !makes_claims && !task_has_moved
                {
                    return Ok(None);
                }
                let is_aside = sessions.worker().is_some_and(|worker| worker != own);
                if let Some(text) = text.filter(|_| makes_claims || !is_aside) {
                    let source = ClaimSource::LastMessage;
                    let claim = draft_claim(self.workspace, &mut objects.draft, source, text, None);
                    let kind = RecordKind::Claim(claim.id());
                    words
                        .records
                        .push(Record::new(standing.line.clone(), kind, &Draft::default()));
                }
            }
            Occasion::Rescue => {
                if let Some(last) = words.records.iter().rev().find_map(Record::event) {
                    let last = objects.get(last)?.body.author;
                    words.author.actor = last.actor;
                    words.author.session = last.session;
                }
            }
        }
        Ok(Some(words))
    }

    fn store(
        &self,
        objects: &mut Objects,
        mut writer: Writer,
        mut root: Root,
        gathered: &Gathered,
        words: &Words,
        view: &View,
    ) -> Result<Id> {
        let lineage = &gathered.lineage;
        let standing = &lineage.standing;
        let is_checkpoint = words.handoff.is_none();
        let worktree = self.workspace.worktree_id();
        let slot = checkpoint_slot(&worktree, &standing.line);
        let replaced = root.slots.get(&slot).and_then(|slot| slot.target);
        let replaced = replaced
            .map(|id| objects.get(Ref::<Snapshot>::new(id)))
            .transpose()?;
        let earlier_events = replaced.as_ref().and_then(|replaced| replaced.events);

        let order = lineage.next_order();
        let worked = if gathered.has_worked || !is_checkpoint {
            order
        } else {
            lineage
                .previous()
                .map_or(gathered.committed_here, |previous| previous.worked)
        };
        let snapshot = Snapshot {
            author: words.author.clone(),
            order,
            worked,
            ancestors: lineage.nearest_ancestors(),
            line: standing.line.clone(),
            former_line: standing.former_line.clone().or_else(|| {
                lineage
                    .previous()
                    .filter(|previous| previous.place == worktree)?
                    .former_line
                    .clone()
            }),
            place: worktree,
            checkpoint: is_checkpoint,
            project_commit: project_commit(&self.workspace.checkout, objects, &gathered.work)?,
            work: objects.draft.node(&[], &gathered.work),
            events: batches(&mut objects.draft, earlier_events, &words.records),
            view: objects.draft.node(&[], view),
        };
        let parents = lineage.parent_ids(objects);
        let id = objects.draft.node(&parents, &snapshot).id();
        if is_checkpoint {
            root.set_slot(&slot, Some(id), order);
        } else {
            if replaced.is_some() {
                root.set_slot(&slot, None, order);
            }
            make_tip(&mut root, id, &parents, &snapshot);
        }
        shared_runs::update_slot(
            self.workspace,
            objects,
            &words.records,
            &mut root,
            &mut writer,
        )?;
        writer.add_draft(&objects.draft, id, self.workspace.machine_key())?;
        let journal = Journal::of(self.workspace);
        if standing.former_line.is_some() {
            journal.mark(
                standing.line.clone(),
                Mark {
                    basis: true,
                    ..standing.mark.clone()
                },
            )?;
        }
        journal.mark(standing.line.clone(), mark(standing, words, id))?;
        writer.commit(root)?;
        Ok(id)
    }
}

fn mark(standing: &Standing, words: &Words, snapshot: Id) -> Mark {
    let is_taken =
        |record: &&Record| words.handoff.is_some() || !matches!(record.kind, RecordKind::Prompt(_));
    let taken = words.records.iter().filter(is_taken);
    let consumed = taken.filter_map(Record::subject).collect();
    Mark {
        snapshot: Some(snapshot),
        basis: words.handoff.is_some(),
        consumed,
        unknown: standing.mark.unknown.clone(),
    }
}

/// Chains the events and claims of `records` onto `last`.
fn batches(
    draft: &mut Draft,
    mut last: Option<Ref<Batch>>,
    records: &[Record],
) -> Option<Ref<Batch>> {
    for group in records.chunks(BATCH) {
        let mut batch = Batch {
            events: Vec::new(),
            claims: Vec::new(),
        };
        for record in group {
            match record.kind {
                RecordKind::Event(id) => batch.events.push(Ref::new(id)),
                RecordKind::Claim(id) => batch.claims.push(Ref::new(id)),
                _ => {}
            }
        }
        last = Some(draft.node(last.map(|last| last.id()).as_slice(), &batch));
    }
    last
}
