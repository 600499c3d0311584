//! Ruling on one claim: by the runs on this tree, or else by those on the trees before it.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::rc::Rc;

use super::Said;
use super::decide::BearingRuns;
use super::proof::OnTree;
use super::question::Question;
use super::ruling::{Gap, Ruling, Verdict};
use crate::config::CustomCheck;
use crate::evidence::claims::{Claim, Meaning, Subject};
use crate::evidence::ledger::{Ledger, Seen};
use crate::evidence::runners::{self, has};
use crate::evidence::runs::{Outcome, ROOT, wanted};
use crate::object::{RepoPath, TreeState};
use crate::text::some_of;

/// The most other trees that are tried for one claim.
const MAX_TREES: usize = 32;

/// Names the paths at which two trees differ.
type Differences<'a> = Box<dyn Fn(&TreeState, &TreeState) -> Vec<RepoPath> + 'a>;

/// Judges claims on one tree. Keep it for all of them, since it keeps what it has worked out.
pub(crate) struct Judge<'a> {
    ledger: &'a Ledger,
    /// Asked for only if there is something to check.
    tree: &'a dyn Fn() -> Option<Rc<TreeState>>,
    differences: Differences<'a>,
    root: &'a Path,
    custom: &'a [CustomCheck],
    standing: OnceCell<Vec<OnTree<'a>>>,
    others: RefCell<Vec<Rc<OtherTree<'a>>>>,
}

struct OtherTree<'a> {
    tree: &'a TreeState,
    standing: Vec<OnTree<'a>>,
    changed: OnceCell<Vec<RepoPath>>,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(
        ledger: &'a Ledger,
        tree: &'a dyn Fn() -> Option<Rc<TreeState>>,
        differences: Differences<'a>,
        root: &'a Path,
        custom: &'a [CustomCheck],
    ) -> Self {
        Self {
            ledger,
            tree,
            differences,
            root,
            custom,
            standing: OnceCell::new(),
            others: RefCell::default(),
        }
    }

    /// `has_claim` says that some part of the text is about a check, and so uses up its `--check`.
    pub(super) fn rule_on_part(
        &self,
        said: &Said,
        meaning: &Meaning,
        has_claim: bool,
    ) -> Ruling<'a> {
        const NO_CHECK: &str = "it names no known check; say which command proves it with --check";
        let (claim, line) = match (meaning, said.check.as_deref()) {
            (Meaning::Nothing, _) => {
                return Ruling::unverified(
                    "it is a hope, plan, condition or question, and asserts nothing",
                );
            }
            (Meaning::Unclear, _) => {
                return Ruling::unverified(
                    "it is not clear what result of a check would agree with it",
                );
            }
            (Meaning::Other(_), _) if has_claim => return Ruling::unverified("no check shows it"),
            (
                Meaning::Claim(
                    claim @ Claim {
                        subject: Subject::Command(line),
                        ..
                    },
                ),
                _,
            ) => (claim, Some(&line[..])),
            (Meaning::Claim(claim), None) if claim.subject != Subject::TheCheck => (claim, None),
            (Meaning::Claim(claim) | Meaning::Other(claim), Some(check)) => (claim, Some(check)),
            (_, None) => return Ruling::unverified(NO_CHECK),
        };
        let mut checks = Vec::new();
        if let Some(line) = line {
            let line = line.replace(&format!(" {}", self.root.display()), &format!(" {ROOT}"));
            match wanted(&line, &said.folder, self.custom) {
                Ok(found) => checks = found,
                Err(why) => return Ruling::unverified(why),
            }
        }
        self.rule(&Question::new(claim, checks, &said.folder))
    }

    fn rule(&self, question: &Question) -> Ruling<'a> {
        let mut known: Vec<Seen> = self
            .ledger
            .runs()
            .filter(|it| question.is_about(it.run))
            .collect();
        if known.is_empty() {
            return self.without_runs(question);
        }
        known.retain(|seen| question.meets_conditions(seen.run));
        if known.is_empty() {
            let conditions = question.claim.conditions.join(", ");
            return Ruling::unverified(format!("no run shows that it holds \"{conditions}\""));
        }
        let Some(tree) = (self.tree)() else {
            return Ruling::unverified("the working tree could not be read");
        };
        let standing = self
            .standing
            .get_or_init(|| OnTree::all(self.ledger, &tree));
        let bearing = BearingRuns::new(question, standing, &known);
        let mut here = bearing.decide();
        if here.verdict() == Verdict::Supported
            && here.by.iter().any(|seen| seen.stands_by_inputs(&tree))
        {
            here.caveats.push(
                "files have changed since, outside the inputs that the project declares for it"
                    .into(),
            );
        }
        if let Some(purged) = self.ledger.purged_failure(&tree)
            && here.verdict() == Verdict::Supported
            && here
                .by
                .iter()
                .any(|seen| seen.event.place() < purged.place())
        {
            return Ruling::unverified("a failing run on this tree was purged");
        }
        // A failure or a whole run here says more than anything on an earlier tree.
        let says_more = |seen: &Seen| {
            let is_whole = seen.run.is_conclusive()
                && !seen.run.scope.narrowed
                && seen.run.scope.left_out.is_empty();
            seen.run.shows_failure()
                || (is_whole
                    && question.is_general()
                    && question.count().is_none()
                    && question.subject != Subject::AllChecks)
        };
        if here.is_decided() || here.by.iter().any(says_more) {
            return here;
        }
        if let Some(stale) = self.on_other_trees(&bearing, &tree) {
            return stale;
        }
        match known.last() {
            Some(last) if here.by.is_empty() && !last.run.is_conclusive() => {
                Ruling::inconclusive(*last)
            }
            _ => here,
        }
    }

    fn without_runs(&self, question: &Question) -> Ruling<'a> {
        let mut ruling = Ruling::unverified(match question.wanted.is_empty() {
            true => "no run of such a check was observed",
            false => "no run of its check was observed",
        });
        // A run of the same kind may be the one that was meant, in other words.
        let kinds = question.wanted.iter().filter_map(|it| it.kinds()).flatten();
        let mut kinds: Vec<_> = kinds.chain(&question.claim.kind).collect();
        if let Subject::Runner(name) = question.subject {
            let named = runners::all().filter(|runner| runner.name == name);
            kinds.extend(named.flat_map(|runner| &runner.kinds));
        }
        let is_alike =
            |seen: Seen| kinds.is_empty() || kinds.iter().any(|it| seen.run.kinds.contains(it));
        if !question.claim.implied
            && question.claim.conditions.is_empty()
            && !self.ledger.runs().any(is_alike)
        {
            ruling.gap = Some(Gap::NoRun);
        }
        ruling
    }

    /// The newest other tree that decides the claim, or failing that, one that has a result for it.
    fn on_other_trees(&self, here: &BearingRuns<'_, 'a>, tree: &TreeState) -> Option<Ruling<'a>> {
        let mut tried: Vec<Rc<OtherTree>> = Vec::new();
        let mut undecided = None;
        for seen in here
            .known
            .iter()
            .rev()
            .filter(|it| it.run.is_conclusive() && !it.ran_on(tree))
        {
            let Some(other) = seen.tree() else { continue };
            if tried.len() == MAX_TREES || tried.iter().any(|it| it.tree.same_as(other)) {
                continue;
            }
            let other = self.other_tree(other);
            tried.push(other.clone());
            let there = BearingRuns::new(here.question, &other.standing, here.known);
            let ruling = there.decide();
            if ruling.is_decided() {
                // An old failure is no news once the same runner has passed here, if only in part.
                let failed = ruling
                    .by
                    .iter()
                    .find(|it| it.run.outcome == Outcome::Failed);
                let is_mended = |failure: &Seen| {
                    here.results
                        .iter()
                        .any(|own| own.passed() && own.run().runner == failure.run.runner)
                };
                return (!failed.is_some_and(is_mended)).then(|| self.stale(ruling, &other, tree));
            }
            if undecided.is_none()
                && here.results.is_empty()
                && !there.results.is_empty()
                && !ruling.by.is_empty()
            {
                undecided = Some((ruling, other));
            }
        }
        undecided.map(|(ruling, other)| self.stale(ruling, &other, tree))
    }

    fn other_tree(&self, tree: &'a TreeState) -> Rc<OtherTree<'a>> {
        let mut others = self.others.borrow_mut();
        if let Some(known) = others.iter().find(|it| it.tree.same_as(tree)) {
            return known.clone();
        }
        let other = Rc::new(OtherTree {
            tree,
            standing: OnTree::all(self.ledger, tree),
            changed: OnceCell::new(),
        });
        others.push(other.clone());
        other
    }

    fn stale(&self, ruling: Ruling<'a>, other: &OtherTree, tree: &TreeState) -> Ruling<'a> {
        let changed = other
            .changed
            .get_or_init(|| (self.differences)(other.tree, tree));
        let mut files = some_of(changed, 5);
        let mut folders: Vec<_> = ruling
            .by
            .iter()
            .map(|seen| seen.run.scope.folder.as_str())
            .collect();
        folders.dedup();
        let is_untouched = |folder: &&str| {
            let folder = RepoPath::new(*folder);
            folder != RepoPath::default() && !changed.iter().any(|path| path.is_within(&folder))
        };
        if !folders.is_empty() && folders.iter().all(is_untouched) {
            files += &format!("; nothing changed under {}", some_of(&folders, 3));
        }
        if changed.is_empty() {
            ruling.into_stale("the commits differ", Gap::StaleCode)
        } else if changed.iter().all(is_prose) {
            ruling.into_stale(
                &format!("only prose changed since: {files}"),
                Gap::StaleProse,
            )
        } else {
            ruling.into_stale(&format!("changed since: {files}"), Gap::StaleCode)
        }
    }
}

fn is_prose(path: &RepoPath) -> bool {
    let path = path.to_string().to_lowercase();
    let name = path.rsplit('/').next().unwrap_or(&path);
    match name.rsplit_once('.') {
        Some((stem, "txt")) => {
            path.starts_with("docs/") || has("readme license notes todo changelog", stem)
        }
        Some((_, ending)) => has("md markdown rst adoc", ending),
        None => has("readme license changelog authors notice", name),
    }
}
