//! The sessions of this clone, with the user's words. Each is one record in a journal of its own, so
//! purge and gc treat it as they do any record, and it is found from every worktree and branch.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::disk;
use crate::error::Result;
use crate::journal::{Journal, JournalFile, Record, RecordKind};
use crate::migration::upgrade_clone;
use crate::object::{Id, Ref, Session, TextId, decode, to_cbor};
use crate::store::{Draft, Objects};
use crate::workspace::Workspace;

/// How many sessions a clone keeps.
const MAX_SESSIONS: usize = 64;

/// A session as this clone has it.
pub(super) struct LocalSession {
    pub session: Session,
    /// The line that it was last heard on.
    pub line: String,
    /// Its texts.
    pub draft: Draft,
}

impl LocalSession {
    fn of(records: &[Record]) -> Option<Self> {
        let record = records.last()?;
        let RecordKind::Session(id) = record.kind else {
            return None;
        };
        let mut draft = Draft::default();
        record.add_to(&mut draft);
        Some(Self {
            session: decode::<Session>(id, draft.get(id)?).ok()?.body,
            line: record.line.clone(),
            draft,
        })
    }

    pub(super) fn read(workspace: &Workspace, key: &str) -> Option<Self> {
        let (records, _) = JournalFile::in_folder(&folder_of(workspace, key))
            .read()
            .ok()?;
        Self::of(&records)
    }

    /// Those of every worktree.
    pub(super) fn all(workspace: &Workspace) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for journal in Journal::of_sessions(workspace)? {
            all.extend(Self::of(&journal.read()?.0));
        }
        Ok(all)
    }
}

fn folder_of(workspace: &Workspace, key: &str) -> PathBuf {
    Journal::sessions_folder(workspace).join(Id::of(key.as_bytes()).short())
}

pub(super) fn exists(workspace: &Workspace, key: &str) -> bool {
    folder_of(workspace, key).is_dir()
}

/// Changes the session `key` under its lock. Returns whether it now says anything else.
pub(super) fn update(
    workspace: &Workspace,
    key: &str,
    change: impl FnOnce(Option<Session<String>>) -> Session<String>,
) -> Result<bool> {
    upgrade_clone(workspace)?;
    if !exists(workspace, key) {
        make_room(workspace)?;
    }
    let line = workspace.checkout.line()?;
    let mut has_changed = false;
    JournalFile::in_folder(&folder_of(workspace, key)).rewrite(|records| {
        let mut leaves = Leaves::default();
        let before = LocalSession::of(&records).map(|local| leaves.read(local));
        let mut session = change(before.clone());
        session.place = Some(workspace.worktree_id());
        has_changed = before.is_none_or(|before| to_cbor(&before) != to_cbor(&session));
        let session = session.map(|text| leaves.keep(text));
        let id: Ref<Session> = leaves.kept.node(&[], &session);
        Ok(vec![Record::new(
            line,
            RecordKind::Session(id.id()),
            &leaves.kept,
        )])
    })?;
    Ok(has_changed)
}

/// Gives a text the leaf that it had, so that it is stored once, and a purge of it holds.
#[derive(Default)]
struct Leaves {
    ids: HashMap<String, TextId>,
    earlier: Draft,
    kept: Draft,
}

impl Leaves {
    fn read(&mut self, local: LocalSession) -> Session<String> {
        self.earlier = local.draft;
        local.session.map(|id| self.text(id))
    }

    fn text(&mut self, id: TextId) -> String {
        let Some(text) = self.earlier.read_text(id) else {
            return Objects::PURGED.into();
        };
        self.ids.insert(text.clone(), id);
        text
    }

    fn keep(&mut self, text: String) -> TextId {
        let Some(id) = self.ids.get(&text) else {
            let id = self.kept.text(&text);
            self.ids.insert(text, id);
            return id;
        };
        if let Some(bytes) = self.earlier.get(id.0) {
            self.kept.insert(bytes.clone());
        }
        *id
    }
}

/// Deletes the sessions that were heard longest ago, to leave room for one more.
fn make_room(workspace: &Workspace) -> Result<()> {
    let folder = Journal::sessions_folder(workspace);
    let names = disk::names_in(&folder)?;
    if names.len() < MAX_SESSIONS {
        return Ok(());
    }
    let mut by_age = Vec::new();
    for name in names {
        let own = folder.join(name);
        let (records, _) = JournalFile::in_folder(&own).read()?;
        // One without a record is just being made.
        if let Some(record) = records.last() {
            by_age.push((record.time, own));
        }
    }
    by_age.sort();
    for (_, own) in by_age.iter().rev().skip(MAX_SESSIONS - 1) {
        disk::remove_folder(own)?;
    }
    Ok(())
}
