//! The records of a journal, and which of them are still in force.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::clock::Time;
use crate::object::{Event, Id, Oid, Ref, RepoPath};
use crate::store::{Draft, Store};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The branch that was checked out.
    pub line: String,
    pub time: Time,
    #[serde(rename = "entry")]
    pub kind: RecordKind,
    /// The objects behind it that no store has yet.
    objects: Vec<ByteBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RecordKind {
    Event(Id),
    Claim(Id),
    Artifact(Id),
    /// Text that the user typed, as format 1 kept it.
    Prompt(Id),
    /// A conversation, with the user's words. It is the one record of a session's journal.
    Session(Id),
    /// A link was pulled, so its snapshot comes first.
    Selected(Id),
    Mark(Mark),
}

/// Written before the snapshot that it speaks of, and in force once the store has that snapshot.
/// So a crash between the two neither loses nor repeats a record.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub snapshot: Option<Id>,
    /// The snapshot becomes the line's basis. With none, the line has no basis.
    pub basis: bool,
    /// The subjects of the records that the snapshot holds.
    pub consumed: Vec<Id>,
    /// Paths that a restore left out, with what each held at the time.
    #[serde(with = "crate::object::pairs")]
    pub unknown: BTreeMap<RepoPath, Option<Oid>>,
}

impl Record {
    pub(crate) fn new(line: String, kind: RecordKind, draft: &Draft) -> Self {
        Self {
            line,
            time: Time::now(),
            kind,
            objects: draft
                .0
                .values()
                .map(|bytes| ByteBuf::from(bytes.to_vec()))
                .collect(),
        }
    }

    pub(crate) fn subject(&self) -> Option<Id> {
        match self.kind {
            RecordKind::Event(id)
            | RecordKind::Claim(id)
            | RecordKind::Artifact(id)
            | RecordKind::Prompt(id)
            | RecordKind::Session(id)
            | RecordKind::Selected(id) => Some(id),
            RecordKind::Mark(_) => None,
        }
    }

    pub(crate) fn add_to(&self, draft: &mut Draft) {
        for bytes in &self.objects {
            draft.insert(bytes.to_vec().into());
        }
    }

    pub(crate) fn drop_objects(&mut self, unwanted: impl Fn(Id) -> bool) {
        self.objects.retain(|bytes| !unwanted(Id::of(bytes)));
    }

    pub(crate) fn mark(&self) -> Option<&Mark> {
        match &self.kind {
            RecordKind::Mark(mark) => Some(mark),
            _ => None,
        }
    }

    pub(crate) fn event(&self) -> Option<Ref<Event>> {
        match self.kind {
            RecordKind::Event(id) => Some(Ref::new(id)),
            _ => None,
        }
    }
}

/// Drops what snapshots have taken, and marks whose snapshot was never stored or has been followed.
pub(crate) fn in_force(records: Vec<Record>, store: &Store) -> Vec<Record> {
    let holds = |mark: &Mark| mark.snapshot.is_none_or(|id| store.contains(id));
    let mut seen: HashSet<Id> = records
        .iter()
        .filter_map(Record::mark)
        .filter(|mark| holds(mark))
        .flat_map(|mark| mark.consumed.clone())
        .collect();
    let mut has_basis = HashSet::new();
    let mut kept = Vec::new();
    for mut record in records.into_iter().rev() {
        let stays = match &mut record.kind {
            RecordKind::Mark(mark) => {
                mark.consumed.clear();
                mark.basis && holds(mark) && has_basis.insert(record.line.clone())
            }
            // Taking or restoring a snapshot settles which one comes first.
            RecordKind::Selected(_) => has_basis.is_empty(),
            _ => record.subject().is_some_and(|id| seen.insert(id)),
        };
        if stays {
            kept.push(record);
        }
    }
    kept.reverse();
    kept
}
