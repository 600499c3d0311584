//! The root: everything that is current in a Nest. It has no history. Two roots join into one, and the
//! join is commutative, associative and idempotent, so machines agree whatever the order of syncs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::Id;
use super::unknown::{Unknown, carry_unknown};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Root {
    /// The tip snapshots of each line.
    pub lines: BTreeMap<String, Tips>,
    pub slots: BTreeMap<String, Slot>,
    pub memory: Tips,
    /// Leaves that no store may hold.
    pub purged: BTreeSet<Id>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

carry_unknown!(Root {
    lines,
    slots,
    memory,
    purged
});

pub(crate) type Tips = BTreeMap<Id, Tip>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Tip {
    pub closed: bool,
    pub order: u64,
}

/// One replaceable object. The greater slot wins, comparing the fields in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub counter: u64,
    pub target: Option<Id>,
    pub closed: bool,
    pub order: u64,
}

/// Where an object stands in its history.
pub(crate) struct Lineage {
    pub order: u64,
    pub earlier: Vec<Id>,
}

impl Root {
    /// `history` answers for the objects that are at hand.
    pub(crate) fn join(mut self, other: &Self, history: &dyn Fn(Id) -> Option<Lineage>) -> Self {
        for (line, tips) in &other.lines {
            join_tips(self.lines.entry(line.clone()).or_default(), tips, history);
        }
        join_tips(&mut self.memory, &other.memory, history);
        for (name, theirs) in &other.slots {
            self.slots
                .entry(name.clone())
                .and_modify(|ours| *ours = (*ours).max(*theirs))
                .or_insert(*theirs);
        }
        self.purged.extend(&other.purged);
        self.unknown.join(&other.unknown);
        self
    }

    /// The objects that it keeps alive.
    pub(crate) fn targets(&self) -> Vec<Id> {
        let tips = self
            .lines
            .values()
            .chain([&self.memory])
            .flat_map(|tips| tips.keys().copied());
        tips.chain(self.slots.values().filter_map(|slot| slot.target))
            .collect()
    }

    pub(crate) fn without(mut self, unwanted: &[Id]) -> Self {
        for tips in self.lines.values_mut().chain([&mut self.memory]) {
            tips.retain(|id, _| !unwanted.contains(id));
        }
        self.lines.retain(|_, tips| !tips.is_empty());
        self.slots
            .retain(|_, slot| slot.target.is_none_or(|id| !unwanted.contains(&id)));
        self
    }

    pub(crate) fn set_slot(&mut self, name: &str, target: Option<Id>, order: u64) {
        let counter = self
            .slots
            .get(name)
            .map_or(0, |slot| slot.counter)
            .saturating_add(1);
        self.slots.insert(
            name.into(),
            Slot {
                counter,
                target,
                closed: false,
                order,
            },
        );
    }
}

fn join_tips(ours: &mut Tips, theirs: &Tips, history: &dyn Fn(Id) -> Option<Lineage>) {
    if ours == theirs {
        return;
    }
    for (id, tip) in theirs {
        ours.entry(*id)
            .and_modify(|mine| *mine = (*mine).max(*tip))
            .or_insert(*tip);
    }
    let oldest = ours.values().map(|tip| tip.order).min().unwrap_or_default();
    let mut pending: Vec<Id> = ours.keys().copied().collect();
    let mut ancestors = HashSet::new();
    while let Some(id) = pending.pop() {
        // Nothing at or before the oldest tip has a tip among its ancestors.
        let earlier = history(id)
            .filter(|lineage| lineage.order > oldest)
            .map(|lineage| lineage.earlier);
        pending.extend(
            earlier
                .into_iter()
                .flatten()
                .filter(|id| ancestors.insert(*id)),
        );
    }
    ours.retain(|id, _| !ancestors.contains(id));
}

#[cfg(test)]
mod tests {
    use ciborium::Value;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const NODES: usize = 12;

    fn id(n: usize) -> Id {
        Id([n as u8; 32])
    }

    /// Bit `m` of `edges[n]` makes `m` a parent of `n`, for `m < n`.
    fn history(edges: &[u16]) -> impl Fn(Id) -> Option<Lineage> {
        |of| {
            let n = usize::from(of.0[0]);
            let earlier = (0..n).filter(|m| edges[n] >> m & 1 == 1).map(id).collect();
            Some(Lineage {
                order: n as u64,
                earlier,
            })
        }
    }

    fn any_unknown() -> impl Strategy<Value = Unknown> {
        let leaf = prop_oneof![
            (0..3u8).prop_map(Value::from),
            "[pq]".prop_map(Value::from),
            Just(Value::Null),
            Just(Value::Float(f64::NAN)),
        ];
        let value = leaf.prop_recursive(2, 6, 3, |inner| {
            prop::collection::btree_map("[kl]", inner, 0..3).prop_map(|map| {
                Value::Map(
                    map.into_iter()
                        .map(|(key, value)| (key.into(), value))
                        .collect(),
                )
            })
        });
        prop::collection::btree_map("[uv]", value, 0..3).prop_map(|fields| {
            let mut unknown = Unknown::default();
            for (name, value) in fields {
                unknown.insert(name, value);
            }
            unknown
        })
    }

    fn any_root() -> impl Strategy<Value = Root> {
        let tips = || {
            prop::collection::vec((0..NODES, any::<bool>()), 1..4).prop_map(|tips| {
                tips.into_iter()
                    .map(|(n, closed)| {
                        (
                            id(n),
                            Tip {
                                closed,
                                order: n as u64,
                            },
                        )
                    })
                    .collect::<Tips>()
            })
        };
        let slot = (0..3u64, prop::option::of(0..NODES), any::<bool>()).prop_map(
            |(counter, target, closed)| Slot {
                counter,
                target: target.map(id),
                closed,
                order: 0,
            },
        );
        let purged = prop::collection::btree_set((0..NODES).prop_map(id), 0..3);
        (
            prop::collection::btree_map("[ab]", tips(), 0..3),
            prop::collection::btree_map("[xy]", slot, 0..3),
            tips(),
            purged,
            any_unknown(),
        )
            .prop_map(|(lines, slots, memory, purged, unknown)| Root {
                lines,
                slots,
                memory,
                purged,
                unknown,
            })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn join_is_commutative_associative_and_idempotent(
            edges in prop::collection::vec(any::<(u16, u16)>().prop_map(|(a, b)| a & b), NODES),
            roots in [any_root(), any_root(), any_root()],
        ) {
            let history = history(&edges);
            let join = |a: &Root, b: &Root| a.clone().join(b, &history);
            let [a, b, c] = roots.map(|root| join(&Root::default(), &root));
            prop_assert_eq!(join(&a, &b), join(&b, &a));
            prop_assert_eq!(join(&join(&a, &b), &c), join(&a, &join(&b, &c)));
            prop_assert_eq!(join(&a, &a), a.clone());
            prop_assert_eq!(join(&join(&a, &b), &b), join(&a, &b));
        }
    }
}
