//! Comments, which answer a snapshot and replace nothing. Each worktree has a slot for its newest.

use std::collections::HashSet;

use serde::Serialize;

use super::slots;
use crate::clock::{DAY, Time};
use crate::error::Result;
use crate::journal::State;
use crate::object::{Comment, Comments, Id, Node, Ref, Snapshot};
use crate::store::{Objects, Writer};
use crate::workspace::Workspace;

pub(super) const SLOT_PREFIX: &str = "comments/";
const MAX_IN_SLOT: usize = 100;
/// Checkpoints answer nothing, so a comment on one that was replaced is shown for this long.
const SHOWN_FOR: i64 = 14 * DAY;

/// What someone said in answer to a snapshot.
#[derive(Serialize)]
pub struct CommentItem {
    /// The comment's own id.
    pub id: Id,
    /// The snapshot that it answers.
    pub on: Id,
    /// Who said it.
    pub actor: String,
    /// When.
    pub time: Time,
    /// What they said.
    pub text: String,
}

impl CommentItem {
    fn of(objects: &Objects, comment: &Comment) -> Result<Self> {
        Ok(Self {
            id: comment.text.0,
            on: comment.on,
            actor: comment.author.actor.clone(),
            time: comment.author.time,
            text: objects.text(comment.text)?,
        })
    }

    /// Those that no handoff up to `snapshots` was written after, newest first.
    pub(crate) fn open_on(
        objects: &Objects,
        snapshots: &[Node<Snapshot>],
        now: Time,
    ) -> Result<Vec<Self>> {
        let mut items: Vec<Self> = Vec::new();
        for snapshot in snapshots {
            let answered = objects.get(snapshot.view)?.body.answered;
            for comment in leading_up_to(objects, snapshot)? {
                let id = comment.text.0;
                let is_old = comment.slot.is_some()
                    && comment.on != snapshot.id
                    && now.since(comment.author.time) > SHOWN_FOR;
                if !is_old && !answered.contains(&id) && items.iter().all(|item| item.id != id) {
                    items.push(Self::of(objects, &comment)?);
                }
            }
        }
        items.sort_by_key(|item| std::cmp::Reverse(item.time));
        Ok(items)
    }
}

/// The comments on `snapshot` and on those that it goes on from, oldest first.
pub(super) fn leading_up_to(objects: &Objects, snapshot: &Node<Snapshot>) -> Result<Vec<Comment>> {
    let slot = Some(snapshot.slot());
    let mut comments = all(objects)?;
    comments.retain(|comment| {
        comment.on == snapshot.id || snapshot.descends_from(comment.on) || comment.slot == slot
    });
    Ok(comments)
}

/// What a new handoff with these ancestors, in this slot, answers.
pub(super) fn answered_by(objects: &Objects, ancestors: &[Id], slot: &str) -> Result<Vec<Id>> {
    let is_answered = |comment: &Comment| {
        ancestors.contains(&comment.on) || comment.slot.as_deref() == Some(slot)
    };
    Ok(all(objects)?
        .into_iter()
        .filter(is_answered)
        .map(|comment| comment.text.0)
        .collect())
}

pub(crate) fn all(objects: &Objects) -> Result<Vec<Comment>> {
    let mut comments = Vec::new();
    for slot in slots::newest::<Comments>(objects.store.root(), SLOT_PREFIX) {
        comments.append(&mut objects.get(slot)?.body.comments);
    }
    // One that came in a bundle may also come with its author's slot.
    let mut seen = HashSet::new();
    comments.retain(|comment| seen.insert(comment.text.0));
    comments.sort_by_key(|comment| comment.author.time);
    Ok(comments)
}

pub(super) fn add(workspace: &Workspace, on: &Node<Snapshot>, text: &str) -> Result<CommentItem> {
    let text = workspace.recordable("comment", text)?;
    let mut state = State::load_for_writing(workspace)?;
    let objects = &mut state.objects;
    let mut root = objects.store.root().clone();
    let name = format!("{SLOT_PREFIX}{}", workspace.worktree_id());
    let mut comments = match root.slots.get(&name).and_then(|slot| slot.target) {
        Some(id) => objects.get(Ref::<Comments>::new(id))?.body.comments,
        None => Vec::new(),
    };
    let comment = Comment {
        author: workspace.author(),
        text: objects.draft.text(&text),
        on: on.id,
        slot: on.checkpoint.then(|| on.slot()),
    };
    comments.push(comment.clone());
    comments.drain(..comments.len().saturating_sub(MAX_IN_SLOT));
    let id = objects.draft.node(&[], &Comments { comments }).id();
    root.set_slot(&name, Some(id), comment.author.time.0.unsigned_abs());
    let mut writer = Writer::new(&objects.store, Time::now())?;
    writer.add_draft(&objects.draft, id, workspace.machine_key())?;
    writer.commit(root)?;
    CommentItem::of(objects, &comment)
}
