//! The runs that were observed, and the one rule for which of them stand.
//!
//! A verdict, the board and a snapshot all ask [`Ledger::standing`], so none can disagree with
//! another. The order of runs is stored with them, so it is the same on every machine.

mod admit;
mod board;

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

pub use board::BoardRow;
pub(super) use board::OLD_RULES;
pub(crate) use board::worst_of;

use super::runs::{Outcome, RanOn, Run, Warnings, is_test_named};
use crate::clock::Time;
use crate::object::{Id, RepoPath, TreeState};

/// The version of the rules by which runs are read. A pass by earlier rules supports nothing.
pub(crate) const RULES: u32 = 2;

/// A snapshot keeps the runs of this many recent trees, and of up to `MAX_TREES` in all.
const RECENT_TREES: usize = 8;
const MAX_TREES: usize = 24;
/// The most events that it keeps for its own tree, and for all others together.
const MAX_EVENTS: usize = 128;
/// A tree with this many changes does not list them all.
const MAX_LISTED_CHANGES: usize = 1000;

/// What was read from one command, as it is stored with the event.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reading {
    pub rules: u32,
    /// The time, or more if its machine had seen a run with a greater order.
    pub order: i64,
    pub runs: Vec<Run>,
    /// Files that its checks wrote for themselves, and that no check reads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_products: Vec<String>,
    /// It was read from a transcript.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
}

/// A command that may be evidence.
#[derive(Clone)]
pub(crate) struct Observed {
    pub event: Id,
    pub time: Time,
    pub line: String,
    /// Where the line began, from the root.
    pub folder: String,
    /// "here", or the machine that signed it.
    pub machine: String,
    /// The trees before and after it, if they were scanned.
    pub trees: Option<[Rc<TreeState>; 2]>,
    pub reading: Reading,
    /// It showed a failure, and what it said has been purged.
    pub is_purged_failure: bool,
}

/// One run of one event.
#[derive(Clone, Copy)]
pub(crate) struct Seen<'a> {
    pub event: &'a Observed,
    pub run: &'a Run,
}

/// Observed commands, oldest first.
#[derive(Default)]
pub(crate) struct Ledger {
    events: Vec<Observed>,
}

impl Ledger {
    /// Words this machine for a reader who may be elsewhere.
    pub(crate) fn call_here(&mut self, words: &str) {
        for event in self
            .events
            .iter_mut()
            .filter(|event| event.machine == "here")
        {
            event.machine = words.into();
        }
    }

    /// The order of `events` does not matter, nor do repeats.
    pub(crate) fn new(mut events: Vec<Observed>) -> Self {
        events.sort_by_key(Observed::place);
        events.dedup_by_key(|observed| observed.event);
        Self { events }
    }

    /// Every run on any tree, oldest first.
    pub(crate) fn runs(&self) -> impl DoubleEndedIterator<Item = Seen<'_>> {
        self.events.iter().flat_map(Observed::runs)
    }

    /// The runs on a tree that no later one replaces, oldest first.
    pub(crate) fn standing(&self, tree: &TreeState) -> Vec<Seen<'_>> {
        let mut standing: Vec<Seen> = Vec::new();
        for later in self.runs().filter(|seen| seen.ran_on(tree)) {
            standing.retain(|earlier| !later.replaces(*earlier));
            standing.push(later);
        }
        standing
    }

    /// The newest failure on a tree whose runs were purged.
    pub(super) fn purged_failure(&self, tree: &TreeState) -> Option<&Observed> {
        let is_on = |trees: &[Rc<TreeState>; 2]| trees.iter().any(|own| own.same_as(tree));
        let mut purged = self.events.iter().filter(|it| it.is_purged_failure);
        purged.rfind(|event| event.trees.as_ref().is_some_and(is_on))
    }

    /// The events that a snapshot of `tree` has to keep, oldest first.
    ///
    /// On each tree that is kept, the same runs stand among these as among all. Another tree goes
    /// whole or not at all, so that dropping a failure never brings back a pass.
    pub(crate) fn worth_keeping(&self, tree: &TreeState) -> Vec<Id> {
        let trees = self.trees_worth_keeping(tree);
        let mut kept = self.deciding_events(tree);
        if kept.len() > MAX_EVENTS {
            kept = self.without_partial_passes(kept);
        }
        let limit = kept.len() + MAX_EVENTS;
        let mut kept_trees = vec![tree];
        for other in trees {
            let more = self.deciding_events(other);
            if kept.len() + more.len() <= limit {
                kept.extend(more);
                kept_trees.push(other);
            }
        }
        let mut checks = HashSet::new();
        for seen in self.runs().rev().filter(|it| it.event.trees.is_none()) {
            if checks.len() < RECENT_TREES && checks.insert(&seen.run.command) {
                kept.insert(seen.event.event);
            }
        }
        // An event that is kept for one of its runs brings the others, so they need what replaced them.
        let mut needed: Vec<Seen> = Vec::new();
        for seen in self.runs() {
            let has_common_tree = |earlier: &Seen| {
                kept_trees
                    .iter()
                    .any(|it| seen.ran_on(it) && earlier.ran_on(it))
            };
            let replaces = |earlier: &Seen| seen.replaces(*earlier) && has_common_tree(earlier);
            if needed.iter().any(replaces) {
                needed.retain(|earlier| !replaces(earlier));
                if kept.insert(seen.event.event) {
                    let before = |own: &Seen| !std::ptr::eq(own.run, seen.run);
                    needed.extend(seen.event.runs().take_while(before));
                }
            }
            if kept.contains(&seen.event.event) {
                needed.push(seen);
            }
        }
        let ids = self.events.iter().map(|observed| observed.event);
        ids.filter(|id| kept.contains(id)).collect()
    }

    fn deciding_events(&self, tree: &TreeState) -> BTreeSet<Id> {
        let standing = self.standing(tree).into_iter().map(|seen| seen.event);
        let events = standing.chain(self.purged_failure(tree));
        events.map(|observed| observed.event).collect()
    }

    /// Keeps the newest, and beyond those only failures and whole passes.
    fn without_partial_passes(&self, events: BTreeSet<Id>) -> BTreeSet<Id> {
        let matters =
            |run: &Run| run.shows_failure() || (!run.kinds.is_empty() && !run.scope.narrowed);
        let mut kept = BTreeSet::new();
        for observed in self
            .events
            .iter()
            .rev()
            .filter(|it| events.contains(&it.event))
        {
            let is_needed = observed.is_purged_failure || observed.reading.runs.iter().any(matters);
            if kept.len() < MAX_EVENTS || (is_needed && kept.len() < 4 * MAX_EVENTS) {
                kept.insert(observed.event);
            }
        }
        kept
    }

    /// The most recent other trees, and those on which a whole check was last run.
    fn trees_worth_keeping(&self, current: &TreeState) -> Vec<&TreeState> {
        let mut trees: Vec<&TreeState> = Vec::new();
        let mut checks = HashSet::new();
        for seen in self.runs().rev() {
            let Some(tree) = seen.tree() else { continue };
            let run = seen.run;
            let is_newest = run.is_conclusive()
                && !run.kinds.is_empty()
                && checks.insert((
                    &run.runner,
                    run.kinds[0] as u8,
                    &run.scope.folder,
                    run.scope.narrowed,
                ));
            let is_known = tree.same_as(current) || trees.iter().any(|it| it.same_as(tree));
            if !is_known && trees.len() < if is_newest { MAX_TREES } else { RECENT_TREES } {
                trees.push(tree);
            }
        }
        trees
    }
}

impl Observed {
    /// Its place among all events.
    pub(super) fn place(&self) -> (i64, Id) {
        (self.reading.order, self.event)
    }

    fn runs(&self) -> impl DoubleEndedIterator<Item = Seen<'_>> {
        let runs = self.reading.runs.iter();
        runs.map(|run| Seen { event: self, run })
    }

    /// Whether `tree` is `own` but for files that this command's checks write anew each time.
    fn differs_only_in_by_products(&self, own: &TreeState, tree: &TreeState) -> bool {
        let by_products = &self.reading.by_products;
        if by_products.is_empty() || own.head != tree.head || own.hidden != tree.hidden {
            return false;
        }
        let is_harmless = |path: &RepoPath| {
            own.changes.get(path) == tree.changes.get(path)
                || by_products.contains(&path.to_string())
        };
        own.changes.len().max(tree.changes.len()) < MAX_LISTED_CHANGES
            && own.changes != tree.changes
            && own
                .changes
                .keys()
                .chain(tree.changes.keys())
                .all(is_harmless)
    }
}

impl<'a> Seen<'a> {
    /// The later of the trees that it ran on.
    pub(crate) fn tree(self) -> Option<&'a TreeState> {
        let [before, after] = self.event.trees.as_ref()?;
        Some(if self.run.ran_on == RanOn::Before {
            before
        } else {
            after
        })
    }

    pub(crate) fn ran_on(self, tree: &TreeState) -> bool {
        let Some(([before, _], own)) = self.event.trees.as_ref().zip(self.tree()) else {
            return false;
        };
        own.same_as(tree)
            || (self.run.ran_on == RanOn::Both && before.same_as(tree))
            || self.event.differs_only_in_by_products(own, tree)
            || self.stands_by_inputs(tree)
    }

    /// Whether it ran on another tree, which has the same at every path that its check is declared to read.
    pub(crate) fn stands_by_inputs(self, tree: &TreeState) -> bool {
        let inputs = |tree: &TreeState| tree.inputs.get(&self.run.inputs).copied();
        self.tree().is_some_and(|own| {
            !own.same_as(tree) && inputs(own).is_some() && inputs(own) == inputs(tree)
        })
    }

    pub(crate) fn has_current_rules(self) -> bool {
        self.event.reading.rules >= RULES
    }

    pub(super) fn is_after(self, other: Self) -> bool {
        self.event.place() > other.event.place()
    }

    /// Whether this run leaves an earlier one on the same tree with nothing to say.
    fn replaces(self, earlier: Self) -> bool {
        let new = self.run;
        let old = earlier.run;
        let is_same = new.is_same_check(old);
        match (new.outcome, old.outcome) {
            (_, Outcome::Inconclusive) if !old.alarming => is_same,
            (Outcome::Inconclusive, Outcome::Inconclusive) => is_same && new.alarming,
            (Outcome::Inconclusive, _) => false,
            // A machine that lacks a module has shown nothing about the code.
            (Outcome::Failed, Outcome::Passed) => is_same && !new.lacks_module,
            (Outcome::Failed, _) => is_same && (old.lacks_module || !new.lacks_module),
            (Outcome::Passed, Outcome::Passed) => {
                is_same
                    && (self.has_current_rules() || !earlier.has_current_rules())
                    && shows_as_much(new, old)
            }
            (Outcome::Passed, _) => new.covers(old) && ran_again(new, old),
        }
    }
}

/// A pass whose output was cut or hidden does not replace one that was read.
fn shows_as_much(new: &Run, old: &Run) -> bool {
    (old.unseen || !new.unseen)
        && (old.scope.narrowed || !new.scope.narrowed)
        && (old.counts.is_none() || new.counts.is_some())
        && (old.warnings == Warnings::Hidden || new.warnings != Warnings::Hidden)
        && new.passing.len() >= old.passing.len()
}

/// Whether a pass ran the tests that had failed, as far as the two runs show.
fn ran_again(pass: &Run, failure: &Run) -> bool {
    if !failure.runs_tests() {
        return true;
    }
    let ran_fewer = pass.counts.zip(failure.counts).is_some_and(|(now, then)| {
        now.passed < then.passed + then.failed
            && (now.passed < then.passed || now.skipped > then.skipped)
    });
    let mut switches = failure.scope.switches.iter();
    let names_all = pass
        .counts
        .is_some_and(|it| it.passed == pass.passing.len() as u64);
    let is_missing = |test: &String| {
        let is_it = |name: &String| is_test_named(name, test) || is_test_named(test, name);
        names_all && !pass.passing.iter().any(is_it)
    };
    !ran_fewer
        && !failure.failing.iter().any(is_missing)
        && switches.all(|switch| pass.scope.switches.contains(switch))
}
