//! The store and the journal read together, and where a line of work stands in them.

use std::collections::HashSet;

use super::Nest;
use crate::disk::{self, Lock};
use crate::error::{ErrorKind, Result};
use crate::evidence::{Entry, Journal, Mark, Record};
use crate::object::{ChunkId, Id, Node, Ref, Snapshot, checkpoint_slot};
use crate::repo::DETACHED;
use crate::store::{Objects, Store};
use crate::text::count;

pub(super) const SHARED: &str = "store";
/// Undo copies and private memory. Nothing that syncs ever opens it.
pub(super) const PRIVATE: &str = "private";

/// Keeps gc out for as long as it lives.
#[non_exhaustive]
pub struct State {
    pub objects: Objects,
    /// Those that no snapshot holds yet, and the marks in force.
    pub(super) records: Vec<Record>,
    pub(super) journal_is_torn: bool,
    _locks: Vec<Lock>,
}

/// Where one line stands in this worktree.
pub(super) struct Standing {
    pub line: String,
    /// The snapshot last taken or restored here, and what that restore left out.
    pub basis: Option<Node<Snapshot>>,
    pub mark: Mark,
    /// The basis was closed by `done`: it is still a parent, but it is no longer shown.
    pub basis_closed: bool,
    pub checkpoint: Option<Node<Snapshot>>,
    pub pending: Vec<Record>,
}

impl Standing {
    pub(super) fn has_news(&self) -> bool {
        self.pending
            .iter()
            .any(|record| !matches!(record.entry, Entry::Prompt(_)))
    }
}

impl Snapshot {
    pub(super) fn descends_from(&self, other: Id) -> bool {
        self.ancestors.contains(&other)
    }
}

impl State {
    pub fn store(&self) -> &Store {
        self.objects.store()
    }

    /// Reads the store again, after a write.
    pub(crate) fn refresh(&mut self) -> Result<()> {
        self.objects.store = self.objects.store.reopen()?;
        Ok(())
    }

    pub fn promised(&self, chunks: impl IntoIterator<Item = ChunkId>) -> Vec<ChunkId> {
        chunks
            .into_iter()
            .filter(|chunk| self.objects.is_promised(*chunk))
            .collect()
    }
}

/// Drops what snapshots have taken, and marks whose snapshot was never stored or has been followed.
pub(super) fn in_force(records: Vec<Record>, store: &Store) -> Vec<Record> {
    let holds = |mark: &Mark| mark.snapshot.is_none_or(|id| store.contains(id));
    let marks = records.iter().filter_map(|record| {
        if let Entry::Mark(mark) = &record.entry {
            Some(mark)
        } else {
            None
        }
    });
    let mut seen: HashSet<Id> = marks
        .filter(|mark| holds(mark))
        .flat_map(|mark| mark.consumed.clone())
        .collect();
    let mut has_basis = HashSet::new();
    let mut kept = Vec::new();
    for mut record in records.into_iter().rev() {
        let stays = match &mut record.entry {
            Entry::Mark(mark) => {
                mark.consumed.clear();
                mark.basis && holds(mark) && has_basis.insert(record.line.clone())
            }
            // Taking or restoring a snapshot settles which one comes first.
            Entry::Selected(_) => has_basis.is_empty(),
            _ => record.subject().is_some_and(|id| seen.insert(id)),
        };
        kept.extend(stays.then_some(record));
    }
    kept.reverse();
    kept
}

impl Nest {
    pub fn state(&self) -> Result<State> {
        self.load(false)
    }

    /// One writer at a time in a worktree, so that two snapshots do not take the same records.
    pub(super) fn state_for_writing(&self) -> Result<State> {
        self.load(true)
    }

    fn load(&self, writing: bool) -> Result<State> {
        self.adopt_spools();
        let mut locks = Vec::new();
        if writing {
            locks.push(Lock::exclusive(&self.desk()?.join("write.lock"))?);
        }
        locks.push(Lock::shared(&self.checkout.state_dir().join("store.lock"))?);
        // The journal first: whatever has left it by now is in the store.
        let (mut records, mut journal_is_torn) = (Vec::new(), false);
        for folder in [self.checkout.worktree_state_dir()]
            .into_iter()
            .chain(self.spools())
        {
            let (mut read, mut damaged) = Journal::in_folder(&folder).read()?;
            if damaged > 0 {
                // A record that is still being appended looks like a damaged one.
                let _no_writer = Lock::shared(&folder.join("journal.lock"));
                (read, damaged) = Journal::in_folder(&folder).read()?;
            }
            if damaged > 0 {
                journal_is_torn = true;
                self.warn(format!(
                    "skipped {} in the journal, left by a crash",
                    count(damaged, "damaged record")
                ));
            }
            records.extend(read);
        }
        let mut objects = Objects::from(Store::open(self.store_place(SHARED, writing)?)?);
        let records = in_force(records, &objects.store);
        records
            .iter()
            .for_each(|record| record.add_to(&mut objects.draft));
        Ok(State {
            objects,
            records,
            journal_is_torn,
            _locks: locks,
        })
    }

    /// The journals of every worktree.
    pub(super) fn all_journals(&self) -> Result<Vec<Journal>> {
        let folder = self.checkout.state_dir().join("worktrees");
        Ok(disk::names_in(&folder)?
            .iter()
            .map(|name| Journal::in_folder(&folder.join(name)))
            .collect())
    }

    /// Fetches those of `chunks` that only a remote has.
    pub fn ensure(
        &self,
        state: &mut State,
        chunks: impl IntoIterator<Item = ChunkId>,
    ) -> Result<()> {
        let wanted = state.promised(chunks);
        if wanted.is_empty() {
            return Ok(());
        }
        let no_remote = || {
            ErrorKind::NotFound
                .error("some content is only on a remote")
                .with_hint("Run: nests pull --all")
        };
        self.fetcher.as_ref().ok_or_else(no_remote)?(self, &wanted)?;
        state.refresh()
    }

    pub(super) fn standing(&self, state: &State, line: String) -> Result<Standing> {
        let (objects, root) = (&state.objects, state.store().root());
        let own = |record: &&Record| record.line == line;
        let mark = state.records.iter().filter(own).find_map(|record| {
            if let Entry::Mark(mark) = &record.entry {
                Some(mark.clone())
            } else {
                None
            }
        });
        let mark = mark.unwrap_or_default();
        let basis = mark
            .snapshot
            .map(|id| objects.get(Ref::<Snapshot>::new(id)))
            .transpose()?;
        let is_closed = |basis: &Node<Snapshot>| {
            root.lines.get(&basis.line).is_some_and(|tips| {
                tips.values()
                    .all(|tip| tip.closed && tip.order >= basis.order)
            }) || root
                .slots
                .get(&basis.slot())
                .is_some_and(|slot| basis.checkpoint && slot.closed)
        };
        let slot = root.slots.get(&checkpoint_slot(&self.place(), &line));
        let checkpoint = slot
            .filter(|slot| !slot.closed)
            .and_then(|slot| slot.target)
            .map(|id| objects.get(Ref::new(id)))
            .transpose()?;

        let is_entry =
            |record: &&Record| !matches!(record.entry, Entry::Mark(_) | Entry::Selected(_));
        let entries = || state.records.iter().filter(is_entry);
        let is_new = basis.is_none()
            && slot.is_none()
            && !root.lines.contains_key(&line)
            && entries().any(|record| !own(&record));
        let made = if is_new {
            self.branch_made(&line)?
        } else {
            None
        };
        let is_taken_over = |record: &Record| {
            made.as_ref()
                .is_some_and(|(time, from)| record.line == *from && record.time.0 / 1000 <= *time)
        };
        let pending = entries()
            .filter(|record| own(record) || is_taken_over(record))
            .cloned()
            .collect();
        Ok(Standing {
            basis_closed: basis.as_ref().is_some_and(is_closed),
            line,
            basis,
            mark,
            checkpoint,
            pending,
        })
    }

    /// When a branch was made in this clone, in seconds, and the line that was left for it.
    fn branch_made(&self, branch: &str) -> Result<Option<(i64, String)>> {
        let git = self.checkout.git();
        let log = git
            .ask(&[
                "reflog",
                "show",
                "--date=unix",
                "--format=%gd %gs",
                &format!("refs/heads/{branch}"),
                "--",
            ])?
            .unwrap_or_default();
        let Some(first) = log.lines().last().filter(|first| {
            !first.ends_with(&format!("/{branch}")) && !first.ends_with("nests restore")
        }) else {
            return Ok(None);
        };
        let time = first
            .split_once("@{")
            .and_then(|(_, rest)| rest.split('}').next()?.parse().ok());
        let left = git
            .ask(&["rev-parse", "--abbrev-ref", "@{-1}"])?
            .map(|name| {
                if name.is_empty() {
                    DETACHED.into()
                } else {
                    name
                }
            });
        Ok(time.zip(left))
    }
}
