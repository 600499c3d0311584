//! Taking snapshots and checkpoints, and closing a line.

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;

use super::Nest;
use super::claims::claims_since_parents;
use super::state::{Standing, State, in_force};
use crate::context::{Details, said};
use crate::disk;
use crate::error::{ErrorKind, Result};
use crate::evidence::{Entry, Journal, Judged, Mark, Record, Verdict, is_checkable};
use crate::object::{
    Batch, Claim, ClaimSource, Event, Id, Node, Ref, RepoPath, Snapshot, Tip, View, Work, checkpoint_slot,
};
use crate::secrets::Allowed;
use crate::store::{Draft, Objects, Writer};
use crate::work::{Capture, Scan, Unpushed, capture};

const ANCESTORS: usize = 32;
const BATCH: usize = 1000;
const PROMPTS: usize = 4;

#[derive(Default)]
#[non_exhaustive]
pub struct SnapshotOptions {
    pub allow_secrets: Vec<RepoPath>,
    /// Carry commits even in a repository that has no git remote.
    pub with_commits: bool,
}

#[derive(Serialize)]
#[non_exhaustive]
pub struct Taken {
    #[serde(flatten)]
    pub details: Details,
    pub claims: Vec<Judged>,
}

enum Words<'a> {
    Handoff(&'a str),
    LastMessage(Option<&'a str>),
    /// Whoever did the work is gone, and left none.
    Lost,
}

impl Nest {
    pub fn snapshot(&self, message: &str, options: &SnapshotOptions) -> Result<Taken> {
        let message = self.recordable("handoff", message)?;
        let taken = self.take(&Words::Handoff(&message), options)?;
        taken.ok_or_else(|| ErrorKind::Io.error("the snapshot was not taken"))
    }

    /// Takes a checkpoint if anything has changed. Returns whether it did.
    pub fn checkpoint(&self, last_message: Option<&str>) -> Result<bool> {
        let start = |text: &str| {
            self.secrets().redact_start(
                crate::context::without_context(&crate::text::plain(text)).trim(),
                crate::text::MAX_TEXT - 16,
            )
        };
        let message = last_message.map(start).filter(|text| !text.is_empty());
        self.sweep_parked();
        Ok(self.take(&Words::LastMessage(message.as_deref()), &SnapshotOptions::default())?.is_some())
    }

    /// Takes a checkpoint of what a killed session left in the journal, in that session's name.
    pub fn rescue(&self) -> Result<()> {
        if self.has_pending(&self.state()?)? {
            self.take(&Words::Lost, &SnapshotOptions::default())?;
        }
        Ok(())
    }

    fn take(&self, words: &Words, options: &SnapshotOptions) -> Result<Option<Taken>> {
        let resident = self.resident_for_view();
        let mut state = self.state_for_writing()?;
        let (checkout, limits) = (&self.checkout, self.settings.limits);
        let (scan, unpushed) = std::thread::scope(|scope| {
            let unpushed = scope.spawn(|| Unpushed::find(checkout, options.with_commits, limits.work_files));
            (Scan::new(checkout), crate::joined(unpushed))
        });
        let (mut scan, unpushed) = (scan?, unpushed?);
        let standing = self.standing(&state, checkout.line()?)?;
        let parents = self.parents(&state, &standing, &mut scan)?;
        let is_current =
            |own: &&Node<Snapshot>| standing.basis.as_ref().is_none_or(|basis| own.descends_from(basis.id));
        let previous =
            standing.checkpoint.as_ref().filter(is_current).or(standing.basis.as_ref()).or(parents.last());
        let previous_work = previous.map(|previous| state.objects.get(previous.work)).transpose()?;

        let mut stored_commits = None;
        if let Some((head, commits)) = previous_work.as_ref().and_then(|work| work.head.zip(work.commits)) {
            let stored = state.objects.get(commits)?;
            let is_whole = !stored.objects.iter().any(|object| state.objects.is_purged(&object.content));
            stored_commits = is_whole.then_some((head, stored.body.bases, commits));
        }
        let allowed = Allowed::new(&self.settings.allow_secrets, &options.allow_secrets);
        let rules = Capture {
            limits,
            secrets: self.secrets().clone(),
            allowed,
            unpushed,
            stored_commits,
            unknown: standing.mark.unknown.clone(),
        };
        // The writer borrows the store while the draft grows, so it has a handle of its own.
        let store = state.objects.store.clone();
        let mut writer = Writer::new(&store, self.now())?;
        let mut work = capture(&mut scan, &mut writer, &mut state.objects.draft, &rules)?;
        work.on_default = work.files.is_empty() && self.is_on_default(&work)?;

        let has_worked = match &previous_work {
            Some(before) => {
                !before.tree.same_as(&work.tree)
                    || before.head != work.head
                    || staged(before) != staged(&work)
            }
            None => !work.files.is_empty() || work.commits.is_some(),
        };
        let mut pending = standing.pending.clone();
        let objects = &mut state.objects;
        let (mut handoff, mut author) = (None, self.author());
        match words {
            Words::Lost => {
                let event =
                    |record: &Record| if let Entry::Event(id) = record.entry { Some(id) } else { None };
                if let Some(id) = pending.iter().rev().find_map(event) {
                    let last = objects.get(Ref::<Event>::new(id))?.body.author;
                    (author.actor, author.session) = (last.actor, last.session);
                }
            }
            Words::Handoff(text) => {
                handoff = Some(self.draft_claim(&mut objects.draft, ClaimSource::Handoff, text, None))
            }
            Words::LastMessage(text) => {
                let is_news = has_worked || standing.has_news();
                // An idle session's last words would only push a real one's out of sight.
                if !is_news && !text.is_some_and(is_checkable) {
                    return Ok(None);
                }
                let claim = text
                    .map(|text| self.draft_claim(&mut objects.draft, ClaimSource::LastMessage, text, None));
                pending.extend(claim.map(|claim| {
                    Record::new(
                        standing.line.clone(),
                        self.now(),
                        Entry::Claim(claim.id()),
                        &Draft::default(),
                    )
                }));
            }
        }

        let (mut view, claims) = self.compile_view(objects, &standing, &parents, &pending, handoff, &work)?;
        view.memory = resident.iter().map(|(name, text)| (name.clone(), *text)).collect();
        let earlier = || standing.basis.iter().chain(&parents);
        let floor =
            earlier().chain(&standing.checkpoint).map(|snapshot| snapshot.order.saturating_add(1)).max();
        let order = floor.unwrap_or_default().max(self.now().0.try_into().unwrap_or_default());
        let mut ancestors: Vec<Id> = Vec::new();
        for id in earlier()
            .map(|snapshot| snapshot.id)
            .chain(earlier().flat_map(|snapshot| snapshot.ancestors.clone()))
        {
            ancestors.extend((ancestors.len() < ANCESTORS && !ancestors.contains(&id)).then_some(id));
        }
        let slot = checkpoint_slot(&self.place(), &standing.line);
        let held = store
            .root()
            .slots
            .get(&slot)
            .and_then(|slot| slot.target)
            .map(|id| objects.get(Ref::<Snapshot>::new(id)))
            .transpose()?;
        let snapshot = Snapshot {
            author,
            order,
            worked: if has_worked || handoff.is_some() {
                order
            } else {
                previous.map_or(0, |previous| previous.worked)
            },
            ancestors,
            line: standing.line.clone(),
            place: self.place(),
            checkpoint: handoff.is_none(),
            work: objects.draft.node(&[], &work),
            events: batches(&mut objects.draft, held.as_ref().and_then(|held| held.events), &pending),
            view: objects.draft.node(&[], &view),
        };
        let mut parent_ids: Vec<Id> = parents.iter().map(|parent| parent.id).collect();
        // A restored checkpoint stands on its own parents, which a bundle does not bring.
        for absent in standing
            .basis
            .iter()
            .filter(|basis| basis.checkpoint)
            .flat_map(|basis| &basis.parents)
            .filter(|id| !objects.has(**id))
        {
            parent_ids.push(*absent);
        }
        let id = objects.draft.node(&parent_ids, &snapshot).id();

        let mut root = store.root().clone();
        if snapshot.checkpoint || held.is_some() {
            root.set_slot(&slot, snapshot.checkpoint.then_some(id), order);
        }
        if !snapshot.checkpoint {
            let tips = root.lines.entry(standing.line.clone()).or_default();
            tips.retain(|tip, _| !snapshot.descends_from(*tip) && !parent_ids.contains(tip));
            tips.insert(id, Tip { closed: false, order });
        }
        writer.add_draft(&objects.draft, id, self.machine_key())?;
        self.mark(&standing, &pending, id, !snapshot.checkpoint)?;
        writer.commit(root)?;

        state.refresh()?;
        if let Err(error) = self.trim_journal(&state) {
            self.warn(format!("the snapshot is safe, but the journal could not be shortened: {error}"));
        }
        let details = Details::of(&state.objects, &state.objects.get(Ref::new(id))?)?;
        Ok(Some(Taken { details, claims }))
    }

    /// The basis, and each tip whose work the tree already contains. Oldest first.
    fn parents(&self, state: &State, standing: &Standing, scan: &mut Scan) -> Result<Vec<Node<Snapshot>>> {
        let mut parents = Vec::new();
        match &standing.basis {
            Some(basis) if basis.checkpoint => {
                for parent in &basis.parents {
                    parents.extend(state.objects.find::<Snapshot>(*parent)?);
                }
            }
            basis => parents.extend(basis.clone()),
        }
        for id in state.store().root().lines.get(&standing.line).into_iter().flat_map(|tips| tips.keys()) {
            if parents.iter().all(|parent| parent.id != *id) {
                let tip = state.objects.get(Ref::<Snapshot>::new(*id))?;
                if scan.contains(&state.objects.get(tip.work)?.body)? {
                    parents.push(tip);
                }
            }
        }
        let continued: Vec<Id> = parents.iter().flat_map(|parent| parent.ancestors.clone()).collect();
        parents.retain(|parent| !continued.contains(&parent.id));
        parents.sort_by_key(|parent| (parent.order, parent.id));
        Ok(parents)
    }

    fn is_on_default(&self, work: &Work) -> Result<bool> {
        if matches!(work.branch.as_deref(), Some("main" | "master")) {
            return Ok(true);
        }
        let tips = self.checkout.default_branch()?.map(|(_, tips)| tips).unwrap_or_default();
        tips.into_iter()
            .try_fold(false, |found, tip| Ok(found || self.checkout.git().is_ancestor(work.head, Some(tip))?))
    }

    /// The new view, and the verdicts on its claims.
    fn compile_view(
        &self,
        objects: &Objects,
        standing: &Standing,
        parents: &[Node<Snapshot>],
        pending: &[Record],
        handoff: Option<Ref<Claim>>,
        work: &Work,
    ) -> Result<(View, Vec<Judged>)> {
        let closed = |parent: &&Node<Snapshot>| {
            objects
                .store
                .root()
                .lines
                .get(&parent.line)
                .and_then(|tips| tips.get(&parent.id))
                .is_some_and(|tip| tip.closed)
        };
        let (mut view, mut older) = (View::default(), Vec::new());
        for parent in parents.iter().filter(|parent| !closed(parent)) {
            let own = objects.get(parent.view)?.body;
            older.extend(own.lingering.iter().chain(&own.handoff).chain(&own.claims).copied());
            view.handoff = own.handoff;
            if handoff.is_none() {
                view.claims.extend(&own.claims);
            }
            view.absorb(own);
        }
        let restored = standing.basis.iter().filter(|basis| basis.checkpoint && !standing.basis_closed);
        for checkpoint in restored.chain(&standing.checkpoint) {
            let own = objects.get(checkpoint.view)?.body;
            older.extend(&own.lingering);
            view.handoff = view.handoff.or(own.handoff);
            view.claims.extend(
                claims_since_parents(objects, checkpoint)?
                    .into_iter()
                    .filter(|claim| !view.claims.contains(claim))
                    .collect::<Vec<_>>(),
            );
            view.absorb(own);
        }
        view.add_records(objects, pending)?;
        view.handoff = handoff.or(view.handoff);
        if handoff.is_some() {
            view.task.clear();
        } else if self.config.share_prompts {
            view.task = Some(prompts(pending)).filter(|prompts| !prompts.is_empty()).unwrap_or(view.task);
        }
        older.extend(view.drop_surplus_claims(objects)?);

        let (mut court, tree) = (self.court(objects, &view)?, Rc::new(work.tree.clone()));
        view.keep_runs(&mut court, &tree);
        for claim in older {
            let is_kept = view.claims.contains(&claim)
                || view.lingering.contains(&claim)
                || view.handoff == Some(claim);
            if !is_kept
                && court
                    .judge(&said(objects, claim)?, &|| Some(tree.clone()))
                    .iter()
                    .any(|judged| judged.verdict == Verdict::Contradicted)
            {
                view.add_lingering(claim);
            }
        }
        let claims = if handoff.is_some() {
            court.judge_view(objects, &view, &|| Some(tree.clone()))?
        } else {
            Vec::new()
        };
        Ok((view, claims))
    }

    fn mark(&self, standing: &Standing, pending: &[Record], snapshot: Id, basis: bool) -> Result<()> {
        // A checkpoint leaves the prompts that name the task. A handoff speaks for itself.
        let kept = if basis { Vec::new() } else { prompts(pending) };
        let consumed = pending
            .iter()
            .filter_map(Record::subject)
            .filter(|id| kept.iter().all(|prompt| prompt.0 != *id))
            .collect();
        let mark = Mark { snapshot: Some(snapshot), basis, consumed, unknown: standing.mark.unknown.clone() };
        Journal::in_folder(&self.desk()?).append(&[Record::new(
            standing.line.clone(),
            self.now(),
            Entry::Mark(mark),
            &Draft::default(),
        )])
    }

    fn trim_journal(&self, state: &State) -> Result<()> {
        let folder = self.checkout.worktree_state_dir();
        if self.is_sandboxed() {
            return Ok(());
        }
        disk::sweep(&self.checkout.state_dir().join(super::state::SHARED), Duration::from_secs(3600));
        let journal = Journal::in_folder(&folder);
        if journal.is_short() && !state.journal_is_torn {
            Ok(())
        } else {
            journal.rewrite(|records| Ok(in_force(records, state.store())))
        }
    }

    /// Closes a line's handoffs, by default the current line's. Returns the line and how many.
    pub fn done(&self, line: Option<&str>) -> Result<(String, usize)> {
        let line = line.map_or_else(|| self.checkout.line(), |line| Ok(line.to_owned()))?;
        if line == self.checkout.line()? && self.has_pending(&self.state()?)? {
            self.checkpoint(None)?;
        }
        let state = self.state_for_writing()?;
        let mut root = state.store().root().clone();
        let tips = root
            .lines
            .get_mut(&line)
            .into_iter()
            .flat_map(|tips| tips.values_mut())
            .map(|tip| &mut tip.closed);
        let is_on_line = |name: &str| name.splitn(3, '/').collect::<Vec<_>>().get(2) == Some(&line.as_str());
        let slots = root
            .slots
            .iter_mut()
            .filter(|(name, slot)| is_on_line(name) && slot.target.is_some())
            .map(|(_, slot)| &mut slot.closed);
        let were_open: Vec<bool> = tips.chain(slots).map(|closed| !std::mem::replace(closed, true)).collect();
        if were_open.is_empty() {
            return Err(ErrorKind::NotFound
                .error(format!("{line} has no handoff"))
                .with_hint("See the branches that do with: nests log"));
        }
        Writer::new(state.store(), self.now())?.commit(root)?;
        Ok((line, were_open.iter().filter(|open| **open).count()))
    }
}

fn staged(work: &Work) -> Vec<(&RepoPath, Option<crate::object::Oid>)> {
    work.files.iter().map(|file| (&file.path, file.staged.as_ref().map(|version| version.oid))).collect()
}

/// The first prompt, which usually sets the task, and the latest ones.
pub(super) fn prompts(records: &[Record]) -> Vec<crate::object::TextId> {
    let mut all: Vec<_> =
        records
            .iter()
            .filter_map(|record| {
                if let Entry::Prompt(id) = record.entry { Some(crate::object::TextId(id)) } else { None }
            })
            .collect();
    if all.len() > PROMPTS {
        all.drain(1..=all.len() - PROMPTS);
    }
    all
}

fn batches(draft: &mut Draft, mut last: Option<Ref<Batch>>, records: &[Record]) -> Option<Ref<Batch>> {
    for group in records.chunks(BATCH) {
        let mut batch = Batch { events: Vec::new(), claims: Vec::new() };
        for record in group {
            match record.entry {
                Entry::Event(id) => batch.events.push(Ref::new(id)),
                Entry::Claim(id) => batch.claims.push(Ref::new(id)),
                _ => {}
            }
        }
        last = Some(draft.node(last.map(|last| last.id()).as_slice(), &batch));
    }
    last
}
