//! Who works on what: every open line of every machine, and the sessions that are at work here.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::rc::Rc;

use serde::Serialize;

use super::finished::Finish;
use super::open_handoffs::is_idle;
use super::open_lines::{Touched, uncontinued};
use super::shared_runs;
use super::summary::Handoff;
use super::view::ViewRuns;
use crate::clock::{DAY, Time};
use crate::error::Result;
use crate::evidence::{BoardRow, Verdict};
use crate::git::{Checkout, DETACHED};
use crate::journal::{Journal, Record, State};
use crate::object::{Author, Id, Machine, Node, RepoPath, RunOnTrees, Snapshot};
use crate::store::Objects;
use crate::task::{AgentState, Presence};
use crate::text::{one_line, shell_word};
use crate::work::{Scan, set_up_among};
use crate::workspace::{MAX_MACHINE_NAME, Workspace};

const TASK_LINE: usize = 160;

/// One agent's work on one line.
#[derive(Serialize)]
pub struct Agent {
    /// Its name.
    pub actor: String,
    /// What its machine calls itself.
    pub machine: String,
    /// `None` for a detached HEAD.
    pub branch: Option<String>,
    /// What it is doing.
    pub state: AgentState,
    /// When it was last heard.
    pub time: Time,
    /// Its task, in a line.
    pub task: String,
    /// `None` during its first turn.
    pub snapshot: Option<Id>,
    /// Its folder, if that belongs to this clone.
    pub worktree: Option<PathBuf>,
    /// What its line changes, commits included.
    pub files: Vec<RepoPath>,
    /// Those that another open line changes too.
    pub overlaps: Vec<RepoPath>,
    /// The board, on the snapshot's tree.
    pub checks: Vec<BoardRow>,
    /// Its claims that are contradicted there.
    pub false_claims: Vec<String>,
    /// The command that takes its work up.
    pub take_up: String,
    #[serde(skip)]
    place: String,
    #[serde(skip)]
    touched: Touched,
}

impl Agent {
    fn new(author: &Author, place: &str, line: &str, state: AgentState) -> Self {
        Self {
            actor: author.actor.clone(),
            machine: one_line(
                author.machine.as_deref().unwrap_or("unknown"),
                MAX_MACHINE_NAME,
            ),
            branch: Some(line.to_owned()).filter(|line| line != DETACHED),
            state,
            time: author.time,
            task: String::new(),
            snapshot: None,
            worktree: None,
            files: Vec::new(),
            overlaps: Vec::new(),
            checks: Vec::new(),
            false_claims: Vec::new(),
            take_up: String::new(),
            place: place.into(),
            touched: Touched::default(),
        }
    }

    fn line(&self) -> &str {
        self.branch.as_deref().unwrap_or(DETACHED)
    }

    fn of_snapshot(
        objects: &Objects,
        snapshot: &Node<Snapshot>,
        shared: &[RunOnTrees],
        here: Option<Machine>,
    ) -> Result<Self> {
        let mut view = objects.get(snapshot.view)?.body;
        let presence = Presence::in_view(objects, &view.sessions)?;
        let handoff = Handoff::of(objects, snapshot)?;
        let has_worked_since = handoff
            .written_by
            .as_ref()
            .is_none_or(|(_, time)| time.0 < snapshot.worked.cast_signed() - 1000);
        let state = match presence
            .as_ref()
            .map(|presence| presence.state(Time::now()))
        {
            _ if !snapshot.checkpoint => AgentState::HandedOver,
            Some(AgentState::Stopped) | None if !has_worked_since => AgentState::HandedOver,
            state => state.unwrap_or(AgentState::Stopped),
        };
        let mut agent = Self::new(&snapshot.author, &snapshot.place, &snapshot.line, state);
        let task = presence
            .and_then(|presence| presence.task)
            .or(handoff.message)
            .or(handoff.last_message);
        agent.task = one_line(&task.unwrap_or_default(), TASK_LINE);
        agent.snapshot = Some(snapshot.id);
        agent.take_up = format!("nests restore {}", snapshot.id.short());

        let tree = Rc::new(objects.get(snapshot.work)?.body.tree);
        view.add_those_on(&tree, shared);
        let runs = ViewRuns::new(objects, &view, here)?;
        agent.checks = runs.ledger.board(&tree);
        // Only a run can contradict a claim, and reading claims costs more than the board does.
        if runs.ledger.runs().next().is_some() {
            for claim in runs.judge_view(objects, &view, &|| Some(tree.clone()))? {
                if claim.verdict == Verdict::Contradicted
                    && !agent.false_claims.contains(&claim.text)
                {
                    agent.false_claims.push(claim.text);
                }
            }
        }
        Ok(agent)
    }

    /// Takes in what a session of this clone has done since.
    fn hear(&mut self, session: Presence, now: Time) {
        if let Some(task) = &session.task {
            self.task = one_line(task, TASK_LINE);
        }
        let state = session.state(now);
        if session.author.time >= self.time && state != AgentState::Stopped {
            self.state = state;
            self.time = session.author.time;
            self.actor = session.author.actor;
        }
    }
}

/// Those that need the user come first, and then the newest.
pub(super) fn agents(workspace: &Workspace) -> Result<Vec<Agent>> {
    let (worktrees, loaded) = std::thread::scope(|scope| {
        let checkout = &workspace.checkout;
        let worktrees = scope.spawn(|| checkout.other_worktrees());
        let loaded = State::load(workspace).and_then(|mut state| {
            let stored = of_snapshots(workspace, &state.objects)?;
            Ok((stored, sessions_here(workspace, &mut state.objects)?))
        });
        (crate::joined(worktrees), loaded)
    });
    let (mut agents, sessions) = loaded?;
    let worktrees: HashMap<String, Checkout> = worktrees?
        .into_iter()
        .chain([workspace.checkout.clone()])
        .map(|checkout| (workspace.id_of_worktree(&checkout.root), checkout))
        .collect();
    add_sessions(&mut agents, sessions, &worktrees);
    for agent in &mut agents {
        if let Some(checkout) = worktrees.get(&agent.place)
            && checkout.line()? == agent.line()
        {
            look_into(workspace, agent, checkout)?;
        }
    }
    Ok(compared(agents))
}

/// By the snapshots alone, as a server sees them. It cannot tell which work is merged.
pub fn stored_agents(objects: &Objects) -> Result<Vec<Agent>> {
    let shared = shared_runs::all(objects)?;
    let mut agents = Vec::new();
    for snapshot in uncontinued(objects)? {
        let touched = Touched::of(objects, &objects.get(snapshot.work)?.body)?;
        agents.push(Agent {
            touched,
            ..Agent::of_snapshot(objects, &snapshot, &shared, None)?
        });
    }
    Ok(compared(agents))
}

/// With their overlaps, and in order.
fn compared(mut agents: Vec<Agent>) -> Vec<Agent> {
    for at in 0..agents.len() {
        let own = &agents[at];
        let others = agents.iter().filter(|other| {
            other.branch != own.branch || (own.branch.is_none() && other.place != own.place)
        });
        let overlaps: BTreeSet<_> = others
            .flat_map(|other| own.touched.shared_with(&other.touched))
            .cloned()
            .collect();
        agents[at].overlaps = overlaps.into_iter().collect();
        agents[at].files = agents[at].touched.0.keys().cloned().collect();
    }
    agents.sort_by_key(|agent| (agent.state, Reverse(agent.time)));
    agents
}

fn of_snapshots(workspace: &Workspace, objects: &Objects) -> Result<Vec<Agent>> {
    let mut open = Vec::new();
    let mut paths = BTreeSet::new();
    for snapshot in uncontinued(objects)? {
        let touched = Touched::of(objects, &objects.get(snapshot.work)?.body)?;
        paths.extend(touched.0.keys().cloned());
        open.push((snapshot, touched));
    }
    let finish = Finish::of(workspace)?.expecting(paths.into_iter().collect());
    let shared = shared_runs::all(objects)?;
    let mut agents = Vec::new();
    for (snapshot, touched) in open {
        if !finish.is_finished(objects, &snapshot)? {
            agents.push(Agent {
                touched,
                ..Agent::of_snapshot(objects, &snapshot, &shared, workspace.machine())?
            });
        }
    }
    Ok(agents)
}

/// Oldest first, each with the time of its last command or edit.
fn sessions_here(workspace: &Workspace, objects: &mut Objects) -> Result<Vec<Presence>> {
    const NEWEST_EVENTS: usize = 20;
    let mut sessions = Presence::of_clone(workspace, objects)?;
    sessions.retain(|session| !is_idle(session.author.time.0.unsigned_abs()));
    if sessions
        .iter()
        .any(|session| session.state(session.author.time) <= AgentState::Working)
    {
        for journal in Journal::of_all_worktrees(workspace)? {
            let records = journal.read()?.0;
            for record in records.iter().rev().take(NEWEST_EVENTS) {
                record.add_to(&mut objects.draft);
                let Some(Ok(event)) = Record::event(record).map(|event| objects.get(event)) else {
                    continue;
                };
                for session in sessions
                    .iter_mut()
                    .filter(|session| session.author.session_key() == event.author.session_key())
                {
                    session.acted_at(event.author.time);
                }
            }
        }
    }
    sessions.sort_by_key(|session| session.author.time);
    Ok(sessions)
}

fn add_sessions(
    agents: &mut Vec<Agent>,
    sessions: Vec<Presence>,
    worktrees: &HashMap<String, Checkout>,
) {
    let now = Time::now();
    for session in sessions {
        let Some((place, line)) = session
            .place
            .clone()
            .filter(|(place, _)| worktrees.contains_key(place))
        else {
            continue;
        };
        let state = session.state(now);
        let is_live = |state| matches!(state, AgentState::Waiting | AgentState::Working);
        // Two that are at work in one folder are two agents.
        let own = agents.iter().position(|agent| {
            let is_anothers = agent.snapshot.is_none() && is_live(agent.state) && is_live(state);
            agent.place == place && agent.line() == line && !is_anothers
        });
        match own {
            Some(at) => agents[at].hear(session, now),
            // One whose work is finished, or that did none, needs nobody.
            None if is_live(state)
                || (state == AgentState::CutOff && now.since(session.author.time) < DAY) =>
            {
                let mut agent = Agent::new(&session.author, &place, &line, state);
                agent.hear(session, now);
                agents.push(agent);
            }
            None => {}
        }
    }
}

/// For an agent whose branch is checked out in `checkout`.
fn look_into(workspace: &Workspace, agent: &mut Agent, checkout: &Checkout) -> Result<()> {
    agent.take_up = match checkout.root == workspace.checkout.root {
        true => "nests context".into(),
        false => format!("cd {}", shell_word(&checkout.root.to_string_lossy())),
    };
    agent.worktree = Some(checkout.root.clone());
    // A stop takes a checkpoint, so only the others can be ahead of theirs.
    if agent.state <= AgentState::Working {
        let files = Scan::new(checkout)?.without_content();
        let mut set_up = Vec::new();
        if let Some(is_own) = workspace.caller.own_config {
            set_up = set_up_among(checkout, &files, is_own)?;
        }
        agent.touched.add_uncommitted(
            files
                .into_iter()
                .map(|file| file.path)
                .filter(|path| !set_up.contains(path)),
        );
    }
    Ok(())
}
