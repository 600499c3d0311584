//! All open work at once, with the paths that each piece changes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::finished::Finish;
use super::open_handoffs::{candidates, has_work, is_idle, load};
use crate::error::Result;
use crate::git::DETACHED;
use crate::object::{Id, Node, Oid, RepoPath, Snapshot, Work};
use crate::store::Objects;

/// Only this many of the newest are read.
const MAX_OPEN: usize = 200;
const MAX_OVERLAPS: usize = 5;

/// The paths that a line changes. One that it changes in commits alone has its version there.
#[derive(Default)]
pub(crate) struct Touched(pub BTreeMap<RepoPath, Option<Oid>>);

impl Touched {
    pub(crate) fn of(objects: &Objects, work: &Work) -> Result<Self> {
        let mut touched = Self::default();
        if let Some(committed) = work.committed {
            for file in objects.get(committed)?.body.files {
                touched
                    .0
                    .insert(file.path, file.new.map(|version| version.oid));
            }
        }
        touched.add_uncommitted(work.own_files().map(|file| file.path.clone()));
        Ok(touched)
    }

    pub(crate) fn add_uncommitted(&mut self, paths: impl IntoIterator<Item = RepoPath>) {
        self.0.extend(paths.into_iter().map(|path| (path, None)));
    }

    /// What both change, less what a branch has from the one that it is stacked on.
    pub(crate) fn shared_with<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a RepoPath> {
        let clashes = |(path, own): &(&RepoPath, &Option<Oid>)| {
            other
                .0
                .get(*path)
                .is_some_and(|theirs| own.is_none() || *own != theirs)
        };
        self.0.iter().filter(clashes).map(|(path, _)| path)
    }
}

/// The snapshots of every line that nobody has continued, closed or left idle. Newest first.
pub(super) fn uncontinued(objects: &Objects) -> Result<Vec<Node<Snapshot>>> {
    let mut ids: Vec<_> = candidates(objects.store.root())
        .into_values()
        .flatten()
        .filter(|(order, _)| !is_idle(*order))
        .collect();
    ids.sort_unstable_by_key(|id| Reverse(*id));
    ids.truncate(MAX_OPEN);
    let mut all = load(objects, &ids)?;
    all.retain(|one| has_work(one));
    let continued: HashSet<Id> = all.iter().flat_map(|one| one.ancestors.clone()).collect();
    all.retain(|one| !continued.contains(&one.id));
    Ok(all)
}

/// Another open line that changes some of the same files.
#[derive(Serialize)]
pub struct Overlap {
    /// Its branch, or `HEAD`.
    pub branch: String,
    /// Who worked on it last.
    pub actor: String,
    /// Its latest snapshot.
    pub snapshot: Id,
    /// What both change.
    pub paths: Vec<RepoPath>,
}

impl Overlap {
    /// With the work `own`, which the snapshots `shown` of `line` lead up to.
    pub(crate) fn find(
        objects: &Objects,
        finish: &Finish,
        own: &Touched,
        line: &str,
        shown: &[Node<Snapshot>],
    ) -> Result<Vec<Self>> {
        let mut found: Vec<Self> = Vec::new();
        if own.0.is_empty() {
            return Ok(found);
        }
        for other in uncontinued(objects)? {
            let is_own = (other.line == line && line != DETACHED)
                || shown
                    .iter()
                    .any(|one| one.id == other.id || one.follows(&other));
            if is_own || found.iter().any(|known| known.branch == other.line) {
                continue;
            }
            let theirs = Touched::of(objects, &objects.get(other.work)?.body)?;
            let paths: Vec<_> = own.shared_with(&theirs).cloned().collect();
            if !paths.is_empty() && !finish.is_finished(objects, &other)? {
                found.push(Self {
                    snapshot: other.id,
                    branch: other.body.line,
                    actor: other.body.author.actor,
                    paths,
                });
            }
            if found.len() == MAX_OVERLAPS {
                break;
            }
        }
        Ok(found)
    }
}
