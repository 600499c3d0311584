//! Which entries are valid, and who the members are by them. It needs no secret.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::entry::{Entry, Member, Signer};
use crate::object::Id;

/// Valid entries, each after its parents.
pub(super) struct Graph {
    /// The signer of the founding key.
    founder: Signer,
    pub entries: Vec<Entry>,
    /// Of each entry, the places of itself and of all that it follows.
    ancestry: Vec<BTreeSet<usize>>,
    places: HashMap<Id, usize>,
}

/// What some entries come to.
pub(super) struct Standing<'a> {
    pub members: Vec<&'a Member>,
    pub tips: Vec<&'a Entry>,
    /// Those whose addition is void.
    pub dropped: Vec<&'a Member>,
    /// The checks of the keys that entries which are not void put in force.
    pub checks: BTreeSet<&'a str>,
    /// The signer of the key in force. `None` while the next writer has to start a new key.
    pub holder: Option<Signer>,
}

impl Graph {
    pub(super) fn new(founder: Signer) -> Self {
        Self {
            founder,
            entries: Vec::new(),
            ancestry: Vec::new(),
            places: HashMap::new(),
        }
    }

    /// Takes in those of `entries` that are valid, in whatever order they come.
    pub(super) fn add_all(&mut self, entries: Vec<Entry>) {
        let mut waiting: HashMap<Id, Vec<Entry>> = HashMap::new();
        let mut ready = entries;
        while let Some(entry) = ready.pop() {
            let id = entry.id;
            match entry
                .change
                .parents
                .iter()
                .find(|parent| !self.places.contains_key(parent))
            {
                Some(parent) => waiting.entry(*parent).or_default().push(entry),
                None => {
                    if self.add(entry) {
                        ready.extend(waiting.remove(&id).unwrap_or_default());
                    }
                }
            }
        }
    }

    fn add(&mut self, entry: Entry) -> bool {
        let parents = entry
            .change
            .parents
            .iter()
            .map(|parent| &self.ancestry[self.places[parent]]);
        let mut ancestry: BTreeSet<usize> = parents.flatten().copied().collect();
        let before = self.standing_of(&ancestry);
        let signer = entry.change.signer;
        let may_sign = before.holder == Some(signer)
            || before.members.iter().any(|member| member.signer == signer);
        if !may_sign || self.places.contains_key(&entry.id) {
            return false;
        }
        ancestry.insert(self.entries.len());
        self.places.insert(entry.id, self.entries.len());
        self.ancestry.push(ancestry);
        self.entries.push(entry);
        true
    }

    pub(super) fn standing(&self) -> Standing<'_> {
        self.standing_of(&(0..self.entries.len()).collect())
    }

    fn standing_of(&self, places: &BTreeSet<usize>) -> Standing<'_> {
        let change = |at: usize| &self.entries[at].change;
        let removals: Vec<usize> = places
            .iter()
            .copied()
            .filter(|at| !change(*at).removed.is_empty())
            .collect();
        let followed: HashSet<Id> = places
            .iter()
            .flat_map(|at| change(*at).parents.iter().copied())
            .collect();
        let added: HashMap<Signer, &Member> = places
            .iter()
            .flat_map(|at| &change(*at).added)
            .map(|member| (member.signer, member))
            .collect();
        let mut members: Vec<&Member> = Vec::new();
        let mut dropped = Vec::new();
        let mut checks = BTreeSet::new();
        let mut tips = Vec::new();
        let mut is_settled = true;
        let mut holders = HashSet::from([self.founder]);
        for &at in places {
            let signer = change(at).signer;
            let is_holder = holders.contains(&signer);
            let is_beside = |removal: &&usize| {
                !self.ancestry[at].contains(removal) && !self.ancestry[**removal].contains(&at)
            };
            let removed_beside: Vec<_> = removals
                .iter()
                .filter(is_beside)
                .flat_map(|removal| &change(*removal).removed)
                .collect();
            // Whoever was removed knows the old key, and can still sign on top of the old entries.
            let is_void = match is_holder {
                true => !removed_beside.is_empty(),
                false => {
                    removed_beside.contains(&&signer)
                        || members.iter().all(|member| member.signer != signer)
                }
            };
            if is_void {
                dropped.extend(&change(at).added);
            } else {
                let is_removed = |new: &Member| {
                    removed_beside
                        .iter()
                        .filter_map(|signer| added.get(signer))
                        .any(|old| old.is_called(&new.name) || old.public_key == new.public_key)
                };
                members.extend(change(at).added.iter().filter(|new| !is_removed(new)));
                holders.insert(change(at).holder);
                checks.insert(&*change(at).check);
            }
            if !followed.contains(&self.entries[at].id) {
                is_settled &= !is_void;
                tips.push(&self.entries[at]);
            }
        }
        members.retain(|member| {
            removals
                .iter()
                .all(|at| !change(*at).removed.contains(&member.signer))
        });
        tips.sort_by_key(|tip| tip.id);
        let holder = tips.first().map_or(self.founder, |tip| tip.change.holder);
        is_settled &= tips
            .iter()
            .all(|tip| tip.change.holder == holder && tip.change.check == tips[0].change.check);
        Standing {
            members,
            tips,
            dropped,
            checks,
            holder: is_settled.then_some(holder),
        }
    }
}
