//! The sessions of a line of work, and which of them make up its task.

use std::collections::{BTreeMap, HashSet};

use super::local::LocalSession;
use crate::error::Result;
use crate::journal::{Record, Standing};
use crate::object::{Event, Ref, Root, Session, line_of_slot};
use crate::store::{Draft, Objects};
use crate::workspace::Workspace;

/// How many sessions one task may span.
const MAX_IN_TASK: usize = 5;
/// Beside those, the session before and the one after.
const MAX_IN_VIEW: usize = MAX_IN_TASK + 2;
/// A view's sessions, by their keys.
pub(crate) type SessionRefs = BTreeMap<String, Ref<Session>>;

/// Oldest first.
pub(crate) struct LineSessions(pub(super) Vec<Session>);

/// The parts that a line's sessions play, as places in their list.
pub(super) struct Roles {
    /// Those that make up the task, oldest first.
    pub task: Vec<usize>,
    /// The one that finished its own work before the task began.
    pub earlier: Option<usize>,
    /// The newest, if it changed nothing and has finished.
    pub aside: Option<usize>,
}

impl LineSessions {
    /// As a view has them.
    pub(crate) fn stored(objects: &Objects, references: &SessionRefs) -> Result<Self> {
        let mut sessions = Vec::new();
        for reference in references.values().take(MAX_IN_VIEW) {
            sessions.push(objects.get(*reference)?.body.within_bounds());
        }
        Ok(Self::sorted(sessions))
    }

    fn sorted(mut sessions: Vec<Session>) -> Self {
        sessions.retain(Session::has_content);
        sessions.sort_by_key(|session| session.author.time);
        Self(sessions)
    }

    /// As a view has them, with the user's words where this clone has those. Their texts join `objects`.
    pub(crate) fn of_view(
        workspace: &Workspace,
        objects: &mut Objects,
        references: &SessionRefs,
    ) -> Result<Self> {
        let mut sessions = Self::stored(objects, references)?.0;
        for local in LocalSession::all(workspace)? {
            let key = local.session.author.session_key();
            if let Some(stored) = sessions
                .iter_mut()
                .find(|it| it.author.session_key() == key)
            {
                add_own_words(stored, local.session);
                objects.draft.0.extend(local.draft.0);
            }
        }
        Ok(Self(sessions))
    }

    /// Those of a view as they are by now, and those that have come to this line since. Their texts
    /// join `objects`.
    pub(crate) fn current(
        workspace: &Workspace,
        objects: &mut Objects,
        references: &SessionRefs,
        standing: &Standing,
    ) -> Result<Self> {
        let mut sessions = Self::stored(objects, references)?.0;
        let activity = Activity::of(objects, &standing.pending)?;
        let finished = standing
            .finished
            .map(|order| order.try_into().unwrap_or(i64::MAX));
        let closed = last_closed(objects.store.root(), &standing.line).max(finished);
        let place = Some(workspace.worktree_id());
        for local in LocalSession::all(workspace)? {
            let mut session = local.session;
            let key = session.author.session_key();
            let asked = session.prompts.last().map(|prompt| prompt.time);
            let is_here = (local.line == standing.line
                || Some(&local.line) == standing.former_line.as_ref())
                && session.place == place
                && closed.is_none_or(|closed| asked.is_some_and(|asked| asked.0 > closed));
            let stored = sessions
                .iter()
                .position(|it| it.author.session_key() == key);
            if !is_here && stored.is_none() && !activity.active.contains(key) {
                continue;
            }
            session.worked |= activity.editing.contains(key);
            if let Some(stored) = stored {
                session.worked |= sessions.remove(stored).worked;
            }
            sessions.push(session);
            objects.draft.0.extend(local.draft.0);
        }
        Ok(Self::sorted(sessions))
    }

    /// Notes that the tree has changed, which is the doing of the session `key` if it ran commands.
    pub(crate) fn credit(
        &mut self,
        objects: &Objects,
        standing: &Standing,
        key: &str,
    ) -> Result<()> {
        let activity = Activity::of(objects, &standing.pending)?;
        let is_anothers = activity.editing.iter().any(|editor| editor != key);
        for session in &mut self.0 {
            if session.author.session_key() == key && activity.active.contains(key) && !is_anothers
            {
                session.worked = true;
            }
        }
        Ok(())
    }

    /// The newest session that changed something.
    pub(crate) fn worker(&self) -> Option<&str> {
        let worker = self.0.iter().rfind(|session| session.worked)?;
        Some(worker.author.session_key())
    }

    /// The task is that of the newest session that changed something. It takes in the unfinished ones
    /// that led up to that, and the later ones that mean to go on.
    pub(super) fn roles(&self) -> Roles {
        let sessions = &self.0;
        let last = sessions.len().checked_sub(1);
        let Some(lead) = sessions.iter().rposition(|it| it.worked).or(last) else {
            return Roles {
                task: Vec::new(),
                earlier: None,
                aside: None,
            };
        };
        let goes_on = |at: &usize| sessions[*at].is_unfinished() || sessions[*at].plan.is_some();
        let mut task = vec![lead];
        let mut earlier = None;
        for at in (0..lead).rev() {
            let session = &sessions[at];
            if session.worked && !session.is_unfinished() {
                earlier = Some(at);
                break;
            }
            if goes_on(&at) {
                task.insert(0, at);
            }
        }
        task.extend((lead + 1..sessions.len()).filter(goes_on));
        // The first says what was asked, so it stays.
        while task.len() > MAX_IN_TASK {
            task.remove(if task[1] == lead { 2 } else { 1 });
        }
        let aside = last.filter(|last| !task.contains(last));
        Roles {
            task,
            earlier,
            aside,
        }
    }

    /// What a view keeps of them.
    pub(crate) fn for_view(&self, workspace: &Workspace, draft: &mut Draft) -> SessionRefs {
        let roles = self.roles();
        let mut references = SessionRefs::new();
        for at in roles
            .task
            .into_iter()
            .chain(roles.earlier)
            .chain(roles.aside)
        {
            let mut session = self.0[at].clone();
            // What came from another machine was shared by its own user.
            if session.place.is_some() {
                session = session.shareable(workspace.config().share_prompts);
            }
            let key = session.author.session_key().to_owned();
            references.insert(key, draft.node(&[], &session));
        }
        references
    }

    /// `None` while the session `key` has more to do. Otherwise, whether it changed anything on this line.
    pub(crate) fn ended_having_worked(&self, key: &str) -> Option<bool> {
        let own = self.0.iter().find(|it| it.author.session_key() == key)?;
        (!own.is_unfinished()).then_some(own.worked)
    }

    /// Whether the next agent needs the session `key`, even if that changed nothing.
    pub(crate) fn is_worth_a_checkpoint(&self, key: &str) -> bool {
        let own = self.0.iter().find(|it| it.author.session_key() == key);
        own.is_some_and(Session::is_worth_a_checkpoint)
    }
}

/// Puts back what [`Session::shareable`] took out, as far as it had been said by then.
fn add_own_words(stored: &mut Session, mut own: Session) {
    let later = own.asked.saturating_sub(stored.asked);
    own.prompts
        .truncate(own.prompts.len().saturating_sub(later));
    stored.prompts = own.prompts;
    stored.transcript = own.transcript;
    if later == 0 {
        stored.answers = own.answers;
        stored.summary = own.summary;
    }
    if stored.plan_is_typed && own.plan_is_typed {
        stored.plan = stored.plan.or(own.plan);
    }
}

/// The sessions behind the events that no snapshot holds yet.
#[derive(Default)]
struct Activity {
    active: HashSet<String>,
    editing: HashSet<String>,
}

impl Activity {
    fn of(objects: &Objects, pending: &[Record]) -> Result<Self> {
        let mut activity = Self::default();
        for event in pending.iter().filter_map(Record::event) {
            let event: Event = objects.get(event)?.body;
            let key = event.author.session_key();
            activity.active.insert(key.into());
            if !event.paths.is_empty() {
                activity.editing.insert(key.into());
            }
        }
        Ok(activity)
    }
}

/// The order of the newest snapshot of `line` that was closed as done.
fn last_closed(root: &Root, line: &str) -> Option<i64> {
    let tips = root
        .lines
        .get(line)
        .into_iter()
        .flat_map(|tips| tips.values());
    let mut orders: Vec<u64> = tips.filter(|tip| tip.closed).map(|tip| tip.order).collect();
    for (name, slot) in &root.slots {
        if slot.closed && line_of_slot(name) == Some(line) {
            orders.push(slot.order);
        }
    }
    let newest = orders.into_iter().max()?;
    Some(newest.try_into().unwrap_or(i64::MAX))
}
