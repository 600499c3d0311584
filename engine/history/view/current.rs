//! The view of a line as it stands: its open handoffs, and what happened here since.

use super::claims_since_parents;
use crate::error::Result;
use crate::history::finished::Finish;
use crate::history::open_handoffs::OpenHandoffs;
use crate::journal::{Standing, State};
use crate::object::{Node, Snapshot, View};
use crate::store::Objects;
use crate::workspace::Workspace;

/// Of the line that is checked out.
pub(crate) fn current_view(workspace: &Workspace, state: &State) -> Result<View> {
    let standing = Standing::current(workspace, state)?;
    let mut open = OpenHandoffs::find(workspace, state, &standing, &Finish::of(workspace)?)?;
    // A merge makes no claim true, so those of finished work can still be asked for.
    open.here.append(&mut open.finished);
    line_view(&state.objects, &standing, &open.here)
}

pub(crate) fn line_view(
    objects: &Objects,
    standing: &Standing,
    open: &[Node<Snapshot>],
) -> Result<View> {
    let mut sources: Vec<_> = open.iter().map(|snapshot| (snapshot, true)).collect();
    // The claims of what was continued elsewhere are no longer open, but its runs still count.
    let own = standing
        .open_basis()
        .into_iter()
        .chain(&standing.checkpoint);
    sources.extend(own.map(|snapshot| (snapshot, false)));
    sources.sort_by_key(|(snapshot, _)| snapshot.order);

    let checkpoint = standing.checkpoint.as_ref().map(|checkpoint| checkpoint.id);
    let mut view = View::default();
    let mut handoffs = Vec::new();
    for (snapshot, is_open) in sources {
        let mut own = objects.get(snapshot.view)?.body;
        if is_open {
            handoffs.extend(own.handoff);
            view.add_claims(std::mem::take(&mut own.claims));
            view.lingering.append(&mut own.lingering);
        } else if Some(snapshot.id) == checkpoint {
            view.add_claims(claims_since_parents(objects, snapshot)?);
        }
        view.absorb(own);
    }
    view.claims.splice(0..0, handoffs);
    view.add_records(objects, &standing.pending)?;
    Ok(view)
}
