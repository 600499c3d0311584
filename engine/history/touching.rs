//! The snapshots that changed some paths.

use super::{History, LogItem, log};
use crate::error::Result;
use crate::journal::State;
use crate::object::{Snapshot, Work};
use crate::store::Objects;
use crate::work::{Paths, Quarantine, Scan, Touched, import_commits};

impl History<'_> {
    /// Like [`Self::log`], for those that left one of `paths` other than they found it.
    pub fn log_of(&self, paths: &Paths, limit: usize) -> Result<Vec<LogItem>> {
        if paths.is_everything() {
            return self.log(limit);
        }
        let workspace = self.workspace;
        let mut state = State::load(workspace)?;
        let scan = Scan::new(&workspace.checkout)?;
        let quarantine = Quarantine::new(&workspace.checkout)?;
        let mut touched = Touched::new(quarantine.git.clone(), paths)?;
        let snapshots = log(&state.objects).collect::<Result<Vec<_>>>()?;
        let mut items = Vec::new();
        for snapshot in snapshots {
            if items.len() >= limit {
                break;
            }
            let work = state.objects.get(snapshot.work)?.body;
            let earlier = work_before(&state.objects, &snapshot)?;
            for work in earlier.iter().chain([&work]) {
                if work.commits.is_some()
                    && !touched.has(work.head)?
                    && let Err(error) =
                        import_commits(workspace, &mut state, &scan, &quarantine.git, work, false)
                {
                    workspace.warn(format!("some commits were not searched: {error}"));
                }
            }
            let is_changed = match (&earlier, work.commits) {
                (Some(earlier), _) => touched.between(earlier, &work)?,
                (None, Some(commits)) => {
                    let pushed = state.objects.get(commits)?.bases.first().copied();
                    touched.since_commit(pushed, &work)?
                }
                (None, None) => touched.since_commit(work.head, &work)?,
            };
            if is_changed {
                items.push(LogItem::of(&state.objects, &snapshot)?);
            }
        }
        Ok(items)
    }
}

/// That of the nearest ancestor that is here.
fn work_before(objects: &Objects, snapshot: &Snapshot) -> Result<Option<Work>> {
    for id in &snapshot.ancestors {
        if let Some(ancestor) = objects.find::<Snapshot>(*id)? {
            return Ok(Some(objects.get(ancestor.work)?.body));
        }
    }
    Ok(None)
}
