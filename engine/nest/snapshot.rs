//! Taking snapshots and checkpoints.

use std::time::Duration;

use serde::Serialize;

use super::Nest;
use super::state::{SHARED, Standing, State, in_force};
use super::view::prompts;
use crate::context::Details;
use crate::disk;
use crate::error::{ErrorKind, Result};
use crate::evidence::{Entry, Journal, Judged, Mark, Record, is_checkable};
use crate::object::{
    Author, Batch, ClaimSource, Event, Id, Node, Oid, Ref, RepoPath, Root, Snapshot, Tip, Work,
    checkpoint_slot,
};
use crate::secrets::Allowed;
use crate::store::{Draft, Objects, Writer};
use crate::text::MAX_TEXT;
use crate::work::{Capture, Scan, StoredCommits, Unpushed, capture};

const ANCESTORS: usize = 32;
const BATCH: usize = 1000;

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
        let message = last_message
            .map(|text| self.start_of(text, MAX_TEXT - 16))
            .filter(|text| !text.is_empty());
        self.sweep_parked();
        Ok(self
            .take(
                &Words::LastMessage(message.as_deref()),
                &SnapshotOptions::default(),
            )?
            .is_some())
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
            let unpushed =
                scope.spawn(|| Unpushed::find(checkout, options.with_commits, limits.work_files));
            (Scan::new(checkout), crate::joined(unpushed))
        });
        let (mut scan, mut unpushed) = (scan?, unpushed?);
        let standing = self.standing(&state, checkout.line()?)?;
        let parents = self.parents(&state, &standing, &mut scan)?;
        let is_current = |own: &&Node<Snapshot>| {
            standing
                .basis
                .as_ref()
                .is_none_or(|basis| own.descends_from(basis.id))
        };
        let previous = standing
            .checkpoint
            .as_ref()
            .filter(is_current)
            .or(standing.basis.as_ref())
            .or(parents.last());
        let previous_work = previous
            .map(|previous| state.objects.get(previous.work))
            .transpose()?;

        // Once asked for, commits keep travelling: the next reader has no other way to get them.
        if unpushed.is_none()
            && previous_work
                .as_ref()
                .is_some_and(|work| work.commits.is_some())
        {
            unpushed = Unpushed::find(checkout, true, limits.work_files)?;
        }
        let allowed = Allowed::new(&self.settings.allow_secrets, &options.allow_secrets);
        let rules = Capture {
            limits,
            secrets: self.secrets().clone(),
            allowed,
            unpushed,
            stored_commits: stored_commits(&state.objects, previous_work.as_deref())?,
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
                if let Some(last) = last_observed(objects, &pending)? {
                    (author.actor, author.session) = (last.actor, last.session);
                }
            }
            Words::Handoff(text) => {
                handoff =
                    Some(self.draft_claim(&mut objects.draft, ClaimSource::Handoff, text, None))
            }
            Words::LastMessage(text) => {
                let is_news = has_worked || standing.has_news();
                // An idle session's last words would only push a real one's out of sight.
                if !is_news && !text.is_some_and(is_checkable) {
                    return Ok(None);
                }
                let claim = text.map(|text| {
                    self.draft_claim(&mut objects.draft, ClaimSource::LastMessage, text, None)
                });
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

        let (mut view, claims) =
            self.compile_view(objects, &standing, &parents, &pending, handoff, &work)?;
        view.memory = resident
            .iter()
            .map(|(name, text)| (name.clone(), *text))
            .collect();
        let earlier: Vec<_> = standing.basis.iter().chain(&parents).collect();
        let last = earlier
            .iter()
            .copied()
            .chain(&standing.checkpoint)
            .map(|snapshot| snapshot.order)
            .max();
        let order = last
            .map_or(0, |last| last.saturating_add(1))
            .max(self.now().0.try_into().unwrap_or_default());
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
            ancestors: nearest_ancestors(&earlier),
            line: standing.line.clone(),
            place: self.place(),
            checkpoint: handoff.is_none(),
            work: objects.draft.node(&[], &work),
            events: batches(
                &mut objects.draft,
                held.as_ref().and_then(|held| held.events),
                &pending,
            ),
            view: objects.draft.node(&[], &view),
        };
        // A restored checkpoint stands on its own parents, which a bundle does not bring.
        let restored = standing.basis.iter().filter(|basis| basis.checkpoint);
        let absent = restored
            .flat_map(|basis| basis.parents.clone())
            .filter(|id| !objects.has(*id));
        let parents: Vec<Id> = parents
            .iter()
            .map(|parent| parent.id)
            .chain(absent)
            .collect();
        let id = objects.draft.node(&parents, &snapshot).id();

        let mut root = store.root().clone();
        if snapshot.checkpoint || held.is_some() {
            root.set_slot(&slot, snapshot.checkpoint.then_some(id), order);
        }
        if !snapshot.checkpoint {
            make_tip(&mut root, id, &parents, &snapshot);
        }
        writer.add_draft(&objects.draft, id, self.machine_key())?;
        self.mark(&standing, &pending, id, !snapshot.checkpoint)?;
        writer.commit(root)?;

        state.refresh()?;
        if let Err(error) = self.trim_journal(&state) {
            self.warn(format!(
                "the snapshot is safe, but the journal could not be shortened: {error}"
            ));
        }
        let details = Details::of(&state.objects, &state.objects.get(Ref::new(id))?)?;
        Ok(Some(Taken { details, claims }))
    }

    /// The basis, and each tip whose work the tree already contains. Oldest first.
    fn parents(
        &self,
        state: &State,
        standing: &Standing,
        scan: &mut Scan,
    ) -> Result<Vec<Node<Snapshot>>> {
        let mut parents = Vec::new();
        match &standing.basis {
            Some(basis) if basis.checkpoint => {
                for parent in &basis.parents {
                    parents.extend(state.objects.find::<Snapshot>(*parent)?);
                }
            }
            basis => parents.extend(basis.clone()),
        }
        for id in state
            .store()
            .root()
            .lines
            .get(&standing.line)
            .into_iter()
            .flat_map(|tips| tips.keys())
        {
            if parents.iter().all(|parent| parent.id != *id) {
                let tip = state.objects.get(Ref::<Snapshot>::new(*id))?;
                if scan.contains(&state.objects.get(tip.work)?.body)? {
                    parents.push(tip);
                }
            }
        }
        let continued: Vec<Id> = parents
            .iter()
            .flat_map(|parent| parent.ancestors.clone())
            .collect();
        parents.retain(|parent| !continued.contains(&parent.id));
        parents.sort_by_key(|parent| (parent.order, parent.id));
        Ok(parents)
    }

    fn is_on_default(&self, work: &Work) -> Result<bool> {
        if matches!(work.branch.as_deref(), Some("main" | "master")) {
            return Ok(true);
        }
        let tips = self
            .checkout
            .default_branch()?
            .map(|(_, tips)| tips)
            .unwrap_or_default();
        tips.into_iter().try_fold(false, |found, tip| {
            Ok(found || self.checkout.git().is_ancestor(work.head, Some(tip))?)
        })
    }

    fn mark(
        &self,
        standing: &Standing,
        pending: &[Record],
        snapshot: Id,
        basis: bool,
    ) -> Result<()> {
        // A checkpoint leaves the prompts that name the task. A handoff speaks for itself.
        let kept = if basis { Vec::new() } else { prompts(pending) };
        let consumed = pending
            .iter()
            .filter_map(Record::subject)
            .filter(|id| kept.iter().all(|prompt| prompt.0 != *id))
            .collect();
        let mark = Mark {
            snapshot: Some(snapshot),
            basis,
            consumed,
            unknown: standing.mark.unknown.clone(),
        };
        self.record_mark(standing.line.clone(), mark)
    }

    fn trim_journal(&self, state: &State) -> Result<()> {
        let folder = self.checkout.worktree_state_dir();
        if self.is_sandboxed() {
            return Ok(());
        }
        disk::sweep(
            &self.checkout.state_dir().join(SHARED),
            Duration::from_secs(3600),
        );
        let journal = Journal::in_folder(&folder);
        if journal.is_short() && !state.journal_is_torn {
            Ok(())
        } else {
            journal.rewrite(|records| Ok(in_force(records, state.store())))
        }
    }
}

/// The commits that `previous` carries, if they can be used again.
fn stored_commits(objects: &Objects, previous: Option<&Work>) -> Result<Option<StoredCommits>> {
    let Some((head, commits)) = previous.and_then(|work| work.head.zip(work.commits)) else {
        return Ok(None);
    };
    let stored = objects.get(commits)?.body;
    let is_whole = !stored
        .objects
        .iter()
        .any(|object| objects.is_purged(&object.content));
    Ok(is_whole.then_some(StoredCommits {
        head,
        bases: stored.bases,
        commits,
    }))
}

fn last_observed(objects: &Objects, records: &[Record]) -> Result<Option<Author>> {
    let event = |record: &Record| {
        if let Entry::Event(id) = record.entry {
            Some(id)
        } else {
            None
        }
    };
    records
        .iter()
        .rev()
        .find_map(event)
        .map(|id| Ok(objects.get(Ref::<Event>::new(id))?.body.author))
        .transpose()
}

fn nearest_ancestors(earlier: &[&Node<Snapshot>]) -> Vec<Id> {
    let theirs = earlier.iter().flat_map(|snapshot| &snapshot.ancestors);
    let mut ancestors = Vec::new();
    for id in earlier.iter().map(|snapshot| &snapshot.id).chain(theirs) {
        ancestors.extend((ancestors.len() < ANCESTORS && !ancestors.contains(id)).then_some(*id));
    }
    ancestors
}

fn make_tip(root: &mut Root, id: Id, parents: &[Id], snapshot: &Snapshot) {
    let tips = root.lines.entry(snapshot.line.clone()).or_default();
    tips.retain(|tip, _| !snapshot.descends_from(*tip) && !parents.contains(tip));
    tips.insert(
        id,
        Tip {
            closed: false,
            order: snapshot.order,
        },
    );
}

fn staged(work: &Work) -> Vec<(&RepoPath, Option<Oid>)> {
    work.files
        .iter()
        .map(|file| (&file.path, file.staged.as_ref().map(|version| version.oid)))
        .collect()
}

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
