//! Recording what was observed. A command that only reads costs one append: no store, and no git process.

mod parked;
mod past;

use std::path::PathBuf;

use crate::config::CustomCheck;
use serde::{Deserialize, Serialize};

use self::parked::Parked;
pub use self::past::{Past, PastAction};
use crate::checkpoints::Checkpoints;
use crate::clock::Time;
use crate::disk;
use crate::error::Result;
use crate::evidence::{Ledger, Observation, Plan, Project, Reading, Run, examine};
use crate::git::Checkout;
use crate::history::ViewRuns;
use crate::journal::{Journal, RecordKind, State};
use crate::object::{Command, Event, Id, RepoPath, TreeState, from_cbor, random, to_cbor};
use crate::secrets::{OutputBuffer, Recorded};
use crate::store::Draft;
use crate::text::{plain, without_context};
use crate::work::{Scan, differences};
use crate::workspace::Workspace;

const MAX_LINE: usize = 16 << 10;
const MAX_EDITED_PATHS: usize = 200;

/// The tree, and the folder, that a command started in.
#[derive(Serialize, Deserialize)]
pub struct Before {
    tree: TreeState,
    folder: RepoPath,
}

/// A command that has ended, as its observer saw it.
#[derive(Default)]
pub struct CommandSeen {
    /// The shell line.
    pub line: String,
    /// `None` if it was not observed. It is never guessed.
    pub exit_code: Option<i32>,
    /// A signal or the harness stopped it.
    pub interrupted: bool,
    /// Its stdout and stderr together.
    pub output: OutputBuffer,
    /// The harness dropped the end of the output.
    pub lost_end: bool,
    /// It went on in the background, so the tree after it is not known.
    pub detached: bool,
    /// Without it, the run cannot be evidence.
    pub before: Option<Before>,
}

/// Records commands and edits in the journal. Where a method takes an `observer`, that is
/// `run` or the name of a harness.
pub struct Observer<'a> {
    workspace: &'a Workspace,
}

impl<'a> Observer<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    fn parked(&self) -> Parked {
        Parked::in_worktree(&self.workspace.checkout)
    }

    /// Scans the tree that `line` is about to run on, and keeps a checkpoint unless it only reads.
    pub fn before_command(&self, line: &str) -> Result<Before> {
        let mut scan = Scan::new(&self.workspace.checkout)?;
        Checkpoints::new(self.workspace).keep_before(line, Some(&mut scan));
        Ok(Before {
            tree: scan.state(self.workspace)?,
            folder: RepoPath::new(self.workspace.checkout.folder()),
        })
    }

    /// For a harness's before-hook. It keeps a checkpoint unless `line` only reads, and if that holds a
    /// check, notes the tree until `call` finishes.
    pub fn park_before(&self, call: &str, line: &str) -> Result<()> {
        let checkout = &self.workspace.checkout;
        let plan = self.plan(line, checkout, &Project::on_disk(checkout));
        if plan.has_check() {
            // A scan that fails must not leave an older one in its place.
            disk::remove(&self.parked().file(call))?;
            self.parked()
                .put(call, &to_cbor(&self.before_command(line)?))?;
        } else {
            Checkpoints::new(self.workspace).keep_before(line, None);
        }
        Ok(())
    }

    /// What [`Self::park_before`] noted for `call`, once.
    pub fn take_before(&self, call: &str) -> Option<Before> {
        from_cbor(&self.parked().take(call).ok()??).ok()
    }

    /// Keeps the line of a command that went into the background, since its end names only `call`.
    pub fn park_background(&self, call: &str, line: &str) -> Result<()> {
        let secrets = self.workspace.secrets().clone().learn_from(line);
        let line = secrets.redact_start(&plain(line), MAX_LINE);
        disk::write(
            &self.parked().file(&format!("background {call}")),
            line.as_bytes(),
        )
    }

    /// Records the end of the command that [`Self::park_background`] kept, if there is one.
    pub fn record_background_end(
        &self,
        observer: &str,
        call: &str,
        exit_code: Option<i32>,
    ) -> Result<()> {
        let Some(line) = self.parked().take(&format!("background {call}"))? else {
            return Ok(());
        };
        let seen = CommandSeen {
            line: disk::decode(&line),
            exit_code,
            detached: true,
            ..CommandSeen::default()
        };
        self.record_command(observer, seen).map(drop)
    }

    /// Forgets the scans of commands that never finished.
    pub fn sweep_parked(&self) {
        self.parked().sweep();
    }

    /// Returns the event, or `None` for a hook's sight of Nests itself.
    pub fn record_command(&self, observer: &str, seen: CommandSeen) -> Result<Option<Id>> {
        let mut checkout = self.workspace.checkout.clone();
        if let Some(before) = &seen.before {
            checkout.cwd = before.folder.under(&checkout.root);
        }
        let mut draft = Draft::default();
        let Some(command) = self.draft_command(&mut draft, observer, checkout, seen, None) else {
            return Ok(None);
        };
        let event = self.event("command", observer, Some(command), Vec::new());
        self.record_event(draft, &event).map(Some)
    }

    /// `past` is when it ended, for a command that was read from a transcript.
    fn draft_command(
        &self,
        draft: &mut Draft,
        observer: &str,
        checkout: Checkout,
        seen: CommandSeen,
        past: Option<Time>,
    ) -> Option<Command> {
        let by_hook = observer != "run";
        let project = Project::on_disk(&checkout);
        let plan = self.plan(&seen.line, &checkout, &project);
        if by_hook && plan.only_calls_nests() && seen.exit_code != Some(127) {
            return None;
        }
        let has_check = plan.has_check();
        let calls_nests = plan.calls_nests();
        let failed = seen.exit_code.is_some_and(|code| code != 0);
        // Agents print private files all day, so other output is not even looked at.
        let keeps_output = !by_hook || has_check || failed;
        let kept = keeps_output.then_some(&seen.output);
        let secrets = self
            .workspace
            .secrets()
            .for_command(&checkout, &seen.line, kept);
        let line = secrets.redact_start(&plain(&seen.line), MAX_LINE);
        let output = if keeps_output {
            seen.output.record(&secrets)
        } else {
            Recorded {
                text: String::new(),
                cut: false,
            }
        };

        let mut trees = None;
        if let Some(before) = seen.before
            && !seen.detached
            && let Ok(after) = Scan::new(&checkout).and_then(|mut scan| scan.state(self.workspace))
        {
            trees = Some([before.tree, after]);
        }
        let changed = match &trees {
            Some([before, after]) => changed_while_running(&checkout, before, after),
            None if seen.detached => Err("it ran in the background"),
            // Its outcome is kept for what it was. With no trees, it stands on none.
            None if past.is_some() => Ok(Vec::new()),
            None => Err("the tree was not scanned before it ran"),
        };
        let mut reading = Reading::default();
        if has_check || trees.is_some() {
            let tree = trees.as_ref().map(|[_, after]| after);
            let uncommitted = tree.iter().flat_map(|tree| tree.changes.keys());
            let observation = Observation {
                line: &line,
                folder: &checkout.folder(),
                exit_code: seen.exit_code,
                interrupted: seen.interrupted,
                output: &output.text,
                has_gap: output.cut,
                lost_end: seen.lost_end,
                changed,
                uncommitted: uncommitted.map(RepoPath::to_string).collect(),
            };
            let plan = match line == seen.line {
                true => plan,
                false => self.plan(&line, &checkout, &project),
            };
            let mut examined = examine(plan, &observation, &project);
            for run in &mut examined.runs {
                let checks = self.workspace.settings().checks.iter();
                let mut declared =
                    checks.filter(|check| check.is_run_by(&run.command, &run.folder));
                run.inputs = declared
                    .find_map(CustomCheck::declared_inputs)
                    .unwrap_or_default()
                    .0;
            }
            for text in examined.runs.iter_mut().flat_map(Run::quoted_definitions) {
                *text = secrets.redact(text);
            }
            if let Some(time) = past {
                reading = Ledger::default().admit(examined, None, &project, time);
                reading.imported = true;
            } else if !examined.runs.is_empty() {
                let now = self.workspace.author().time;
                reading = self.ledger(tree).admit(examined, tree, &project, now);
            }
        }

        let stores_output = keeps_output && !(by_hook && calls_nests);
        Some(Command {
            line: draft.text(&line),
            folder: checkout.folder(),
            exit_code: seen.exit_code,
            interrupted: seen.interrupted,
            output: stores_output.then(|| draft.lazy_text(&without_context(&output.text))),
            findings: serde_json::to_string(&reading)
                .ok()
                .filter(|_| !reading.runs.is_empty())
                .map(|json| draft.text(&json)),
            failed: reading.runs.iter().any(Run::shows_failure),
            before: trees.as_ref().map(|[before, _]| draft.node(&[], before)),
            after: trees.as_ref().map(|[_, after]| draft.node(&[], after)),
        })
    }

    fn plan(&self, line: &str, checkout: &Checkout, project: &Project) -> Plan {
        // It would not be recorded whole.
        if line.len() > MAX_LINE {
            return Plan::default();
        }
        let custom = &self.workspace.settings().checks;
        Plan::new(line, &checkout.folder(), Some(project), custom)
    }

    /// The runs that this machine has seen. A store that cannot be read must not cost the new one.
    fn ledger(&self, tree: Option<&TreeState>) -> Ledger {
        let loaded = State::load(self.workspace)
            .and_then(|state| ViewRuns::of_current_line(self.workspace, &state, tree));
        loaded.map(|runs| runs.ledger).unwrap_or_default()
    }

    /// Records that files were edited. Paths outside the checkout are left out.
    pub fn record_edit(&self, observer: &str, paths: &[PathBuf]) -> Result<()> {
        let paths = self.edited_paths(paths);
        if !paths.is_empty() {
            self.record_event(Draft::default(), &self.event("edit", observer, None, paths))?;
        }
        Ok(())
    }

    fn edited_paths(&self, paths: &[PathBuf]) -> Vec<RepoPath> {
        paths
            .iter()
            .filter(|path| !path.as_os_str().is_empty())
            .filter_map(|path| self.workspace.checkout.relative(path))
            .filter(RepoPath::is_safe)
            .take(MAX_EDITED_PATHS)
            .collect()
    }

    fn event(
        &self,
        kind: &str,
        observer: &str,
        command: Option<Command>,
        paths: Vec<RepoPath>,
    ) -> Event {
        Event {
            author: self.workspace.author(),
            kind: kind.into(),
            observer: observer.into(),
            nonce: random(),
            command,
            paths,
        }
    }

    fn record_event(&self, mut draft: Draft, event: &Event) -> Result<Id> {
        let id = draft.node(&[], event).id();
        Journal::of(self.workspace).record(RecordKind::Event(id), &draft)?;
        Ok(id)
    }
}

/// The paths that changed, or an error if they cannot all be named.
fn changed_while_running(
    checkout: &Checkout,
    before: &TreeState,
    after: &TreeState,
) -> Result<Vec<String>, &'static str> {
    let paths = differences(Some(&checkout.git()), before, after);
    let may_name_too_few = before.changes.len().max(after.changes.len()) >= Scan::NAMED_CHANGES;
    if paths.is_empty() != before.same_as(after) || (may_name_too_few && !paths.is_empty()) {
        return Err("the tree changed while it ran");
    }
    Ok(paths.iter().map(RepoPath::to_string).collect())
}
