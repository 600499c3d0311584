//! Telling the agents at work in a worktree that files went back under them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::cache;
use crate::clock::{DAY, Time};
use crate::object::{Id, RepoPath};
use crate::text::{CONTEXT_CLOSE, CONTEXT_OPEN, count, one_line};
use crate::workspace::Workspace;

const NAMED: usize = 40;
const KEPT: usize = 20;
/// How long a session may rest and still be told.
const KEPT_FOR: i64 = 2 * DAY;

#[derive(Serialize, Deserialize)]
struct Notice {
    time: Time,
    /// What was restored, or with `is_undo`, whose restore was taken back.
    source: Id,
    is_undo: bool,
    /// The first of them.
    paths: Vec<RepoPath>,
    total: usize,
    /// The sessions that know.
    told: BTreeSet<String>,
}

pub(super) struct Notices<'a> {
    workspace: &'a Workspace,
    file: PathBuf,
    all: Vec<Notice>,
}

impl<'a> Notices<'a> {
    pub(super) fn read(workspace: &'a Workspace) -> Self {
        let file = workspace.checkout.worktree_state_dir().join("went-back");
        let mut all: Vec<Notice> = cache::read(&file).unwrap_or_default();
        all.retain(|notice| Time::now().since(notice.time) < KEPT_FOR);
        Self {
            workspace,
            file,
            all,
        }
    }

    /// An undo cancels a notice that nobody has had.
    pub(super) fn add<'p>(
        mut self,
        source: Id,
        is_undo: bool,
        paths: impl ExactSizeIterator<Item = &'p RepoPath>,
    ) {
        let is_cancelled = |last: &mut Notice| {
            is_undo && !last.is_undo && last.source == source && last.told.is_empty()
        };
        if self.all.pop_if(is_cancelled).is_none() && paths.len() > 0 {
            self.all.push(Notice {
                time: Time::now(),
                source,
                is_undo,
                total: paths.len(),
                paths: paths.take(NAMED).cloned().collect(),
                told: BTreeSet::new(),
            });
        }
        cache::write(
            &self.file,
            &&self.all[self.all.len().saturating_sub(KEPT)..],
        );
    }

    /// What the caller's session has not been told yet, once.
    pub(super) fn tell(mut self) -> Option<String> {
        let session = self.workspace.author().session.unwrap_or_default();
        let mut lines = Vec::new();
        for notice in &mut self.all {
            if notice.told.insert(session.clone()) {
                lines.push(notice.text());
            }
        }
        if lines.is_empty() {
            return None;
        }
        cache::write(&self.file, &self.all);
        Some(format!(
            "{CONTEXT_OPEN}\n{}\nWhat you remember of these files may be out of date: read them again \
             before you edit them. Do not redo the changes unless the user asks.\n{CONTEXT_CLOSE}",
            lines.join("\n")
        ))
    }
}

impl Notice {
    fn text(&self) -> String {
        // A file's name is quoted, and cannot close the block that it stands in.
        let quote = |path: &RepoPath| {
            format!("{:?}", one_line(&path.to_string(), 160)).replace('<', "\\x3c")
        };
        let mut names: Vec<_> = self.paths.iter().map(quote).collect();
        if self.total > names.len() {
            names.push(format!("and {} more", self.total - names.len()));
        }
        let what = if self.is_undo {
            "an undo of the restore of"
        } else {
            "a rewind to"
        };
        format!(
            "Nests: {} went back in {what} {}, {}: {}",
            count(self.total, "file"),
            self.source.short(),
            self.time.ago(Time::now()),
            names.join(", ")
        )
    }
}
