//! What a snapshot has in common with the checkout that it is restored in.

use std::collections::{HashSet, VecDeque};

use crate::error::Result;
use crate::journal::Standing;
use crate::object::{Id, Node, Oid, Snapshot, Work};
use crate::store::Objects;
use crate::work::scan::Scan;

/// How far back a snapshot's ancestors are searched.
const MAX_ANCESTORS: usize = 4096;

#[derive(Default)]
pub(super) struct Kinship {
    /// The work to merge from.
    pub shared: Option<Work>,
    /// Commits that earlier snapshots of its line stood on. If it lacks one, its sender rewrote that.
    pub earlier_heads: Vec<Oid>,
}

impl Kinship {
    /// `worktree` is the id of this one.
    pub(super) fn of(
        objects: &Objects,
        snapshot: &Node<Snapshot>,
        work: &Work,
        standing: &Standing,
        scan: &mut Scan,
        worktree: &str,
    ) -> Result<Self> {
        let basis = standing.basis.as_ref();
        let was_here =
            |id: Id| basis.is_some_and(|basis| basis.id == id || basis.descends_from(id));
        let mut common = None;
        let mut kinship = Self::default();
        if let Some(committed) = work.committed {
            kinship.earlier_heads = objects.get(committed)?.body.stood_on;
        }
        let mut pending = VecDeque::from(snapshot.ancestors.clone());
        let mut seen: HashSet<Id> = pending.iter().copied().collect();
        let is_same_branch = work.branch == scan.branch;
        while let Some(id) = pending.pop_front() {
            let Some(ancestor) = objects.find::<Snapshot>(id)? else {
                continue;
            };
            if snapshot.descends_from(id) {
                kinship
                    .earlier_heads
                    .extend(objects.get(ancestor.work)?.tree.head);
            }
            if common.is_none() && is_same_branch && (was_here(id) || ancestor.place == worktree) {
                common = Some(ancestor);
            } else if common.is_none() && basis.is_some() && seen.len() < MAX_ANCESTORS {
                pending.extend(ancestor.ancestors.iter().filter(|id| seen.insert(**id)));
            }
        }
        let followed = basis.filter(|basis| snapshot.follows(basis)).cloned();
        let common = common
            .into_iter()
            .chain(followed)
            .max_by_key(|common| common.order);
        kinship.shared = common
            .map(|common| objects.get(common.work))
            .transpose()?
            .map(|work| work.body);
        kinship
            .earlier_heads
            .extend(kinship.shared.as_ref().and_then(|shared| shared.tree.head));
        // A basis that the checkout still equals is simply replaced.
        if let Some(basis) = basis {
            let own = objects.get(basis.work)?.body;
            let is_rollback = is_same_branch && was_here(snapshot.id);
            if is_rollback || is_untouched(scan, &own)? {
                kinship.shared = Some(own);
            }
        }
        Ok(kinship)
    }
}

/// Whether the checkout holds `work` and nothing more.
fn is_untouched(scan: &mut Scan, work: &Work) -> Result<bool> {
    let nothing_more = scan
        .changes
        .keys()
        .all(|path| work.file(path).is_some() || work.skips(path));
    Ok(work.tree.head == scan.head && nothing_more && scan.contains(work)?)
}
