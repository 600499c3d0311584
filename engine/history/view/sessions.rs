//! The sessions that a new view takes over, and the task of a line as it stands.

use crate::error::Result;
use crate::history::lineage::Lineage;
use crate::journal::Standing;
use crate::migration::bare_prompts;
use crate::object::{Node, Snapshot, View};
use crate::store::Objects;
use crate::task::{LineSessions, SessionRefs, Task};
use crate::workspace::Workspace;

/// Those of the parents and of this worktree's checkpoint. Of two versions, the later stands.
pub(in crate::history) fn inherited_sessions(
    objects: &Objects,
    lineage: &Lineage,
) -> Result<SessionRefs> {
    let standing = &lineage.standing;
    let mut sources: Vec<_> = lineage.open_parents.iter().collect();
    sources.extend(standing.open_basis());
    sources.extend(&standing.checkpoint);
    sources.sort_by_key(|snapshot| snapshot.order);
    let mut sessions = SessionRefs::new();
    for snapshot in sources {
        sessions.extend(objects.get(snapshot.view)?.body.sessions);
    }
    Ok(sessions)
}

/// The task of the handoff to act on, `first`, with what this worktree has heard since.
pub(crate) fn current_task(
    workspace: &Workspace,
    objects: &mut Objects,
    standing: &Standing,
    first: Option<&Node<Snapshot>>,
) -> Result<Task> {
    let view = match first {
        Some(first) => objects.get(first.view)?.body,
        None => View::default(),
    };
    let sessions = LineSessions::current(workspace, objects, &view.sessions, standing)?;
    let task = Task::of(objects, &sessions)?;
    let time = first.map(|first| first.author.time);
    Ok(task.or_bare(bare_prompts(objects, &view, &standing.pending)?, time))
}

/// The task as it was at `snapshot`, with the user's words if this clone has them.
pub(crate) fn task_at(
    workspace: &Workspace,
    objects: &mut Objects,
    snapshot: &Snapshot,
) -> Result<Task> {
    let view = objects.get(snapshot.view)?.body;
    let sessions = LineSessions::of_view(workspace, objects, &view.sessions)?;
    let task = Task::of(objects, &sessions)?;
    Ok(task.or_bare(
        bare_prompts(objects, &view, &[])?,
        Some(snapshot.author.time),
    ))
}

/// The task as anyone who has `snapshot` sees it.
pub(crate) fn stored_task(objects: &Objects, snapshot: &Snapshot) -> Result<Task> {
    let view = objects.get(snapshot.view)?.body;
    let task = Task::of(objects, &LineSessions::stored(objects, &view.sessions)?)?;
    Ok(task.or_bare(
        bare_prompts(objects, &view, &[])?,
        Some(snapshot.author.time),
    ))
}
