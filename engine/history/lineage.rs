//! Where a new snapshot stands among the earlier ones of its line.

use super::finished::Finish;
use crate::clock::Time;
use crate::error::Result;
use crate::journal::Standing;
use crate::object::{Id, Node, Ref, Root, Snapshot, Tip};
use crate::store::Objects;
use crate::work::Scan;

/// How many of its nearest ancestors a snapshot lists.
const ANCESTORS: usize = 32;

pub(super) struct Lineage {
    pub standing: Standing,
    /// The basis, and each tip whose work the tree already contains. Oldest first.
    pub parents: Vec<Node<Snapshot>>,
    /// Those of them that are neither closed nor finished, and so pass on their handoff and task.
    pub open_parents: Vec<Node<Snapshot>>,
}

impl Lineage {
    pub(super) fn find(
        objects: &Objects,
        standing: Standing,
        scan: &mut Scan,
        finish: &Finish,
    ) -> Result<Self> {
        let mut parents = Vec::new();
        match &standing.basis {
            // A checkpoint is never a parent.
            Some(basis) if basis.checkpoint => {
                for parent in &basis.parents {
                    parents.extend(objects.find::<Snapshot>(*parent)?);
                }
            }
            basis => parents.extend(basis.clone()),
        }
        let tips = objects.store.root().lines.get(&standing.line);
        for id in tips.into_iter().flat_map(|tips| tips.keys()) {
            if parents.iter().all(|parent| parent.id != *id) {
                let tip = objects.get(Ref::<Snapshot>::new(*id))?;
                if scan.contains(&objects.get(tip.work)?.body)? {
                    parents.push(tip);
                }
            }
        }
        let continued: Vec<Id> = parents
            .iter()
            .flat_map(|parent| parent.ancestors.clone())
            .collect();
        parents.retain(|parent| !continued.contains(&parent.id));
        parents.sort_by_key(|parent| (parent.order, parent.id));
        let mut open_parents = Vec::new();
        for parent in &parents {
            let is_over = Some(parent.order) <= standing.finished
                || is_closed_tip(objects.store.root(), parent)
                || (standing
                    .basis
                    .as_ref()
                    .is_none_or(|basis| basis.id != parent.id)
                    && finish.is_finished(objects, parent)?);
            if !is_over {
                open_parents.push(parent.clone());
            }
        }
        Ok(Self {
            standing,
            parents,
            open_parents,
        })
    }

    /// The snapshot that last described this worktree.
    pub(super) fn previous(&self) -> Option<&Node<Snapshot>> {
        let basis = self.standing.basis.as_ref();
        let checkpoint = self.standing.checkpoint.as_ref();
        checkpoint
            .filter(|checkpoint| basis.is_none_or(|basis| checkpoint.descends_from(basis.id)))
            .or(basis)
            .or(self.parents.last())
    }

    fn earlier(&self) -> impl Iterator<Item = &Node<Snapshot>> {
        self.standing.basis.iter().chain(&self.parents)
    }

    /// The time in milliseconds, or if a clock was ahead, just after all that came before.
    pub(super) fn next_order(&self) -> u64 {
        let earlier = self.earlier().chain(&self.standing.checkpoint);
        let after = earlier
            .map(|snapshot| snapshot.order.saturating_add(1))
            .max();
        after
            .unwrap_or(0)
            .max(Time::now().0.try_into().unwrap_or_default())
    }

    pub(super) fn nearest_ancestors(&self) -> Vec<Id> {
        let near = self.earlier().map(|snapshot| &snapshot.id);
        let far = self.earlier().flat_map(|snapshot| &snapshot.ancestors);
        let mut ancestors = Vec::new();
        for id in near.chain(far) {
            if ancestors.len() < ANCESTORS && !ancestors.contains(id) {
                ancestors.push(*id);
            }
        }
        ancestors
    }

    /// With the parents of a restored checkpoint that are not here, since a bundle does not bring them.
    pub(super) fn parent_ids(&self, objects: &Objects) -> Vec<Id> {
        let mut ids: Vec<Id> = self.parents.iter().map(|parent| parent.id).collect();
        if let Some(basis) = self
            .standing
            .basis
            .as_ref()
            .filter(|basis| basis.checkpoint)
        {
            ids.extend(basis.parents.iter().filter(|id| !objects.has(**id)));
        }
        ids
    }
}

/// Makes a handoff a tip of its line, in place of the tips that it continues.
pub(super) fn make_tip(root: &mut Root, id: Id, parents: &[Id], snapshot: &Snapshot) {
    let tips = root.lines.entry(snapshot.line.clone()).or_default();
    tips.retain(|tip, _| !snapshot.descends_from(*tip) && !parents.contains(tip));
    let tip = Tip {
        closed: false,
        order: snapshot.order,
    };
    tips.insert(id, tip);
}

fn is_closed_tip(root: &Root, snapshot: &Node<Snapshot>) -> bool {
    let tip = root
        .lines
        .get(&snapshot.line)
        .and_then(|tips| tips.get(&snapshot.id));
    tip.is_some_and(|tip| tip.closed)
}
