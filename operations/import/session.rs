//! Reading one transcript from end to end in bounded memory, and recording what it told.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use nests_engine::object::Id;
use nests_engine::observe::{Past, PastAction};
use nests_engine::task::{Replay, TaskEntry};
use nests_engine::{AtPath as _, Nest, Result, Time};

use super::find::{Found, Opening, is_in};
use crate::harness::Happening;
use crate::harness::transcript::{Heard, Source};

/// How many of the last commands and edits become events.
const MAX_ACTIONS: usize = 200;

pub(super) struct ReadSession {
    replay: Replay,
    actions: VecDeque<Past>,
    /// The message that ended its last turn, unless something came after.
    last_message: Option<String>,
    /// When it was last active.
    time: Time,
    /// The folder that stood for the checkout's root, if the session was somewhere else.
    foreign_root: Option<PathBuf>,
    pub skipped: usize,
}

impl ReadSession {
    pub(super) fn read(nest: &Nest, opening: &Opening) -> Result<Self> {
        let path = &opening.found.path;
        let foreign_root = opening
            .folder
            .clone()
            .filter(|folder| !is_in(&nest.checkout, folder));
        if let Some(folder) = &foreign_root {
            nest.warn(format!(
                "the session was in {}, which is taken for this checkout",
                folder.display()
            ));
        }
        let mut session = Self {
            replay: nest.conversation().replay(),
            actions: VecDeque::new(),
            last_message: None,
            time: Time::default(),
            foreign_root,
            skipped: 0,
        };
        let mut reader = (opening.transcripts.reader)();
        let mut heard = Heard::default();
        // A time in the future would put the session ahead of all that follow.
        let latest = Time::now();
        let undated = opening.found.modified.min(latest);
        for record in Source::open(path).at(path)?.records {
            let is_known = record
                .at(path)?
                .is_some_and(|record| reader.read(&record, &mut heard));
            session.skipped += usize::from(!is_known);
            let time = heard.time.filter(|time| *time <= latest);
            session.take(nest, &mut heard, time.unwrap_or(undated));
        }
        reader.finish(&mut heard);
        let time = heard.time.filter(|time| *time <= latest);
        session.take(nest, &mut heard, time.unwrap_or(undated));
        Ok(session)
    }

    fn take(&mut self, nest: &Nest, heard: &mut Heard, time: Time) {
        for happening in heard.happenings.drain(..) {
            let folder = self.in_checkout(nest, heard.folder.as_deref().unwrap_or(Path::new("")));
            let action = match happening {
                Happening::AfterCommand { seen, .. } if !seen.line.trim().is_empty() => {
                    PastAction::Command(seen)
                }
                Happening::Edited(paths) => PastAction::Edit(self.edited(nest, &folder, paths)),
                other => {
                    self.said(nest, other, time);
                    continue;
                }
            };
            self.time = self.time.max(time);
            self.last_message = None;
            self.replay.note_activity();
            if self.actions.len() == MAX_ACTIONS {
                self.actions.pop_front();
            }
            self.actions.push_back(Past {
                time,
                folder,
                action,
            });
        }
    }

    fn said(&mut self, nest: &Nest, happening: Happening, time: Time) {
        if let Happening::TurnEnd(end) = &happening {
            self.last_message.clone_from(&end.last_message);
        }
        for entry in happening.into_entries() {
            if matches!(entry, TaskEntry::Prompt(_)) {
                self.last_message = None;
            }
            self.time = self.time.max(time);
            nest.conversation().add_to(&mut self.replay, entry, time);
        }
    }

    fn edited(&mut self, nest: &Nest, folder: &Path, mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
        paths.retain(|path| !path.as_os_str().is_empty());
        for path in &mut paths {
            *path = self.in_checkout(nest, &folder.join(&*path));
            if !self.replay.has_worked() && nest.checkout.relative(path).is_some() {
                self.replay.note_edit();
            }
        }
        paths
    }

    /// Where a path of the session's is here.
    fn in_checkout(&self, nest: &Nest, path: &Path) -> PathBuf {
        let inside = self
            .foreign_root
            .as_ref()
            .and_then(|root| path.strip_prefix(root).ok());
        nest.checkout.root.join(inside.unwrap_or(path))
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.replay.has_content() && self.actions.is_empty()
    }

    pub(super) fn has_worked(&self) -> bool {
        self.replay.has_worked()
    }

    /// Returns how many events were new, and the checkpoint if one was needed.
    pub(super) fn record(self, nest: &Nest, found: &Found) -> Result<(usize, Option<Id>)> {
        let is_new = nest
            .conversation()
            .adopt(self.replay, &found.path, self.time)?;
        let events = nest.observer().record_past(self.actions.into())?;
        let message = self.last_message.as_deref().filter(|_| is_new);
        Ok((events, nest.snapshots().checkpoint_import(message)?))
    }
}
