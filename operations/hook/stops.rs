//! The end of a turn or a session: note why it came, and take a checkpoint.

use nests_engine::task::{Cause, TaskEntry};
use nests_engine::{Nest, Result};

use super::trace;
use crate::auto_push;
use crate::harness::{Payload, TurnEnd};

pub(super) fn end_turn(nest: &Nest, payload: &Payload, end: &TurnEnd) -> Result<()> {
    let message = end.last_message.as_deref();
    let text = message.unwrap_or_default().to_owned();
    // A subagent's words go to its caller, and the work goes on.
    if end.is_subagent {
        nest.reports().add_from_subagent(&text)?;
        let name = payload.subagent.clone();
        let recorded = nest
            .conversation()
            .record(vec![TaskEntry::Subagent { name, result: text }], None);
        // A worktree of its own is often removed as soon as it has stopped.
        if nest.checkout.is_linked() {
            nest.snapshots().checkpoint(None)?;
            auto_push::start(nest);
        }
        return recorded;
    }
    let entries = vec![
        TaskEntry::Message(text),
        TaskEntry::Stopped(Cause::TurnEnded),
    ];
    let taken = checkpoint(nest, payload, entries, message);
    auto_push::start(nest);
    taken
}

/// No hook tells what the agent was saying when it was cut off, and some do not tell why it was. The
/// end of its transcript does.
pub(super) fn stop(nest: &Nest, payload: &Payload, cause: Option<Cause>) -> Result<()> {
    let mut entries = Vec::new();
    let transcripts = payload
        .harness
        .adapter()
        .and_then(|adapter| adapter.transcripts.as_ref());
    if let Some((transcripts, path)) = transcripts.zip(payload.transcript.as_deref()) {
        entries = transcripts.last_entries(path);
    }
    // An end of its turn was reported already, with the message.
    let is_cut_off = matches!(cause, Some(Cause::UsageLimit | Cause::Error));
    if !is_cut_off && entries.last() == Some(&TaskEntry::Stopped(Cause::TurnEnded)) {
        entries.clear();
    }
    entries.retain(|entry| match entry {
        TaskEntry::Message(_) | TaskEntry::Answer { .. } => true,
        TaskEntry::Stopped(_) => cause == Some(Cause::SessionEnded),
        _ => false,
    });
    entries.extend(cause.map(TaskEntry::Stopped));
    let taken = checkpoint(nest, payload, entries, None);
    match cause {
        Some(Cause::SessionEnded | Cause::UsageLimit | Cause::Error) => auto_push::finish(nest),
        _ => auto_push::start(nest),
    }
    taken
}

/// The checkpoint is taken even if the entries cannot be recorded.
fn checkpoint(
    nest: &Nest,
    payload: &Payload,
    entries: Vec<TaskEntry>,
    last_message: Option<&str>,
) -> Result<()> {
    trace::note_firing(&nest.checkout, payload.observer);
    let recorded = nest
        .conversation()
        .record(entries, payload.transcript.as_deref());
    nest.observer().sweep_parked();
    nest.snapshots().checkpoint(last_message)?;
    recorded
}
