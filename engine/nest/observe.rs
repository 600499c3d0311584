//! Recording what was observed. An ordinary command costs one append: no store, and no git process.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Nest;
use crate::context::{differences, without_context};
use crate::disk;
use crate::error::{AtPath as _, Result};
use crate::evidence::{Entry, Journal, Mark, Observation, Outcome, Record, findings, shape_of};
use crate::object::{Command, Event, Id, RepoPath, TreeState, from_cbor, random, to_cbor};
use crate::secrets::{OutputBuffer, Recorded};
use crate::store::Draft;
use crate::text::plain;
use crate::work::Scan;

const MAX_LINE: usize = 16 << 10;
const MAX_PROMPT: usize = 8 << 10;

/// The tree, and the folder, that a command started in.
#[derive(Serialize, Deserialize)]
pub struct Before {
    tree: TreeState,
    folder: RepoPath,
}

#[derive(Default)]
#[non_exhaustive]
pub struct CommandSeen {
    pub line: String,
    /// `None` if it was not observed. It is never guessed.
    pub exit_code: Option<i32>,
    pub interrupted: bool,
    pub output: OutputBuffer,
    /// The harness dropped the end of the output.
    pub lost_end: bool,
    /// It went on in the background, so the tree after it is not known.
    pub detached: bool,
    pub before: Option<Before>,
}

impl Nest {
    pub fn before_command(&self) -> Result<Before> {
        Ok(Before {
            tree: Scan::new(&self.checkout)?.state()?,
            folder: RepoPath::new(self.checkout.folder()),
        })
    }

    fn parked(&self, call: &str) -> PathBuf {
        self.checkout
            .worktree_state_dir()
            .join("started")
            .join(Id::of(call.as_bytes()).short())
    }

    /// For a harness's before-hook: if `line` holds a check, notes the tree until `call` finishes.
    pub fn park_before(&self, call: &str, line: &str) -> Result<()> {
        let path = self.parked(call);
        if !shape_of(line, &self.settings.checks).has_check {
            return Ok(());
        }
        // A scan that fails must not leave an older one in its place.
        disk::remove(&path)?;
        let before = to_cbor(&self.before_command()?);
        std::fs::create_dir_all(disk::parent(&path))
            .and_then(|()| std::fs::write(&path, before))
            .at(&path)
    }

    pub fn take_before(&self, call: &str) -> Option<Before> {
        let path = self.parked(call);
        let bytes = disk::read(&path).ok()??;
        disk::remove(&path).ok()?;
        from_cbor(&bytes).ok()
    }

    /// Keeps the line of a command that went into the background, since its end names only `call`.
    pub fn park_background(&self, call: &str, line: &str) -> Result<()> {
        let line = self
            .secrets()
            .clone()
            .learn_from(line)
            .redact_start(&plain(line), MAX_LINE);
        disk::write(&self.parked(&format!("background {call}")), line.as_bytes())
    }

    pub fn record_background_end(
        &self,
        observer: &str,
        call: &str,
        exit_code: Option<i32>,
    ) -> Result<()> {
        let path = self.parked(&format!("background {call}"));
        let Some(line) = disk::read(&path)? else {
            return Ok(());
        };
        disk::remove(&path)?;
        let seen = CommandSeen {
            line: disk::decode(&line),
            exit_code,
            detached: true,
            ..CommandSeen::default()
        };
        self.record_command(observer, seen).map(drop)
    }

    /// Forgets the scans of commands that never finished.
    pub(super) fn sweep_parked(&self) {
        let folder = self.checkout.worktree_state_dir().join("started");
        for path in disk::names_in(&folder)
            .unwrap_or_default()
            .iter()
            .map(|name| folder.join(name))
        {
            if path
                .metadata()
                .and_then(|meta| meta.modified())
                .is_ok_and(|time| time.elapsed().unwrap_or_default() > Duration::from_secs(86_400))
            {
                let _ = disk::remove(&path);
            }
        }
    }

    /// `observer` is `run` or a harness. Returns `None` for a hook's sight of Nests itself.
    pub fn record_command(&self, observer: &str, seen: CommandSeen) -> Result<Option<Id>> {
        let by_hook = observer != "run";
        let shape = shape_of(&seen.line, &self.settings.checks);
        if by_hook && shape.only_nests && seen.exit_code != Some(127) {
            return Ok(None);
        }
        let mut checkout = self.checkout.clone();
        if let Some(before) = &seen.before {
            checkout.cwd = before.folder.under(&checkout.root);
        }
        let secrets = self.secrets().clone().learn_from(&seen.line);
        let line = secrets.redact_start(&plain(&seen.line), MAX_LINE);
        let failed = seen.exit_code.is_some_and(|code| code != 0);
        // Agents print private files all day, so other output is not even looked at.
        let keeps_output = !by_hook || shape.has_check || failed;
        let output = if keeps_output {
            seen.output.record(&secrets)
        } else {
            Recorded {
                text: String::new(),
                cut: false,
            }
        };

        let after = seen
            .before
            .as_ref()
            .filter(|_| !seen.detached)
            .and_then(|_| self.before_command().ok());
        let trees = seen
            .before
            .zip(after)
            .map(|(before, after)| [before.tree, after.tree]);
        let changed = match &trees {
            Some([before, after]) => match differences(Some(&checkout.git()), before, after) {
                paths
                    if paths.is_empty() != before.same_as(after)
                        || before.changes.len().max(after.changes.len()) >= 1000
                            && !paths.is_empty() =>
                {
                    Err("the tree changed while it ran")
                }
                paths => Ok(paths),
            },
            None if seen.detached => Err("it ran in the background"),
            None => Err("the tree was not scanned before it ran"),
        };
        let mut found = Vec::new();
        if shape.has_check || trees.is_some() {
            let (exit_code, interrupted, lost_end, custom) = (
                seen.exit_code,
                seen.interrupted,
                seen.lost_end,
                &self.settings.checks,
            );
            found = findings(&Observation {
                checkout: &checkout,
                line: &line,
                exit_code,
                interrupted,
                output: &output,
                lost_end,
                changed,
                custom,
            });
        }

        let mut draft = Draft::default();
        let text = without_context(&output.text);
        let command = Command {
            line: draft.text(&line),
            folder: checkout.folder(),
            exit_code: seen.exit_code,
            interrupted: seen.interrupted,
            output: (keeps_output && !(by_hook && shape.calls_nests))
                .then(|| draft.lazy_text(&text)),
            findings: serde_json::to_string(&found)
                .ok()
                .filter(|_| !found.is_empty())
                .map(|json| draft.text(&json)),
            failed: found
                .iter()
                .any(|finding| finding.outcome == Outcome::Failed || finding.alarming),
            before: trees.as_ref().map(|[before, _]| draft.node(&[], before)),
            after: trees.as_ref().map(|[_, after]| draft.node(&[], after)),
        };
        self.record_event(draft, "command", observer, Some(command), Vec::new())
            .map(Some)
    }

    /// Paths outside the checkout are not recorded.
    pub fn record_edit(&self, observer: &str, paths: &[PathBuf]) -> Result<()> {
        let paths: Vec<_> = paths
            .iter()
            .filter_map(|path| self.checkout.relative(Path::new(path)))
            .filter(RepoPath::is_safe)
            .take(200)
            .collect();
        if paths.is_empty() {
            Ok(())
        } else {
            self.record_event(Draft::default(), "edit", observer, None, paths)
                .map(drop)
        }
    }

    fn record_event(
        &self,
        mut draft: Draft,
        kind: &str,
        observer: &str,
        command: Option<Command>,
        paths: Vec<RepoPath>,
    ) -> Result<Id> {
        let event = Event {
            author: self.author(),
            kind: kind.into(),
            observer: observer.into(),
            nonce: random(),
            command,
            paths,
        };
        let id = draft.node(&[], &event).id();
        self.record(Entry::Event(id), &draft).map(|()| id)
    }

    /// About `max` bytes of what a harness passed on, fit to be recorded. Far more is not even read.
    pub(super) fn start_of(&self, text: &str, max: usize) -> String {
        let start = &text[..text.floor_char_boundary(16 * max)];
        self.secrets()
            .redact_start(without_context(&plain(start)).trim(), max)
    }

    pub fn record_prompt(&self, prompt: &str) -> Result<()> {
        let text = self.start_of(prompt, MAX_PROMPT);
        let mut draft = Draft::default();
        if text.is_empty() {
            Ok(())
        } else {
            self.record(Entry::Prompt(draft.text(&text).0), &draft)
        }
    }

    /// Makes a snapshot the one that `context` shows first, until another is taken or restored.
    pub fn select(&self, snapshot: Id) -> Result<()> {
        self.record(Entry::Selected(snapshot), &Draft::default())
    }

    /// For a line that need not be the current one.
    pub(super) fn record_mark(&self, line: String, mark: Mark) -> Result<()> {
        let record = Record::new(line, self.now(), Entry::Mark(mark), &Draft::default());
        Journal::in_folder(&self.desk()?).append(&[record])
    }

    pub(super) fn record(&self, entry: Entry, draft: &Draft) -> Result<()> {
        self.append(&[Record::new(self.checkout.line()?, self.now(), entry, draft)])
    }
}
