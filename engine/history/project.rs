//! The evidence for which project a store's snapshots belong to: the commits that they stand on.

use std::collections::HashSet;

use super::log;
use crate::error::Result;
use crate::git::{Checkout, DefaultBranch};
use crate::object::{GitKind, Oid, Work};
use crate::store::Objects;

/// Only the newest are read, so that the cost does not grow with history.
const SNAPSHOTS: usize = 200;

/// The commits that the snapshots of one store stand on, each once and newest first.
#[derive(Debug, Default)]
pub struct BaseCommits {
    /// Those that a snapshot expects its receiver to have, or to fetch.
    pub expected: Vec<Oid>,
    /// Those that a snapshot carries itself.
    pub carried: Vec<Oid>,
}

impl BaseCommits {
    /// A snapshot that cannot be read is passed over: it is no evidence either way.
    pub fn of(objects: &Objects) -> Self {
        let mut found = Self::default();
        for snapshot in log(objects).take(SNAPSHOTS).flatten() {
            found.expected.extend(snapshot.project_commit);
            let Ok(work) = objects.get(snapshot.work) else {
                continue;
            };
            let Some(commits) = work.commits else {
                found.expected.extend(work.head);
                continue;
            };
            if let Ok(commits) = objects.get(commits) {
                found.expected.extend(&commits.bases);
                let carried = commits
                    .objects
                    .iter()
                    .filter(|object| object.kind == GitKind::Commit);
                found.carried.extend(carried.map(|commit| commit.oid));
            }
        }
        let mut seen = HashSet::new();
        found.expected.retain(|commit| seen.insert(*commit));
        found.carried.retain(|commit| seen.insert(*commit));
        found
    }

    /// Both sorts together.
    pub fn all(&self) -> Vec<Oid> {
        [&self.expected[..], &self.carried].concat()
    }
}

/// A commit that ties `work` to this project, if none of its own does.
pub(super) fn project_commit(
    checkout: &Checkout,
    objects: &Objects,
    work: &Work,
) -> Result<Option<Oid>> {
    let stands_on_nothing_pushed = match work.commits {
        Some(commits) => objects.get(commits)?.bases.is_empty(),
        None => work.head.is_none(),
    };
    if !stands_on_nothing_pushed {
        return Ok(None);
    }
    Ok(DefaultBranch::of(checkout)?.tip())
}
