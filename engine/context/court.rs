//! A view's runs, loaded and ready to judge its claims by.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use crate::error::Result;
use crate::evidence::{Judge, Judged, Run, Said, Verdict};
use crate::object::{Claim, Machine, Ref, RepoPath, TreeState, View};
use crate::repo::{Checkout, CustomCheck, Git};
use crate::store::Objects;
use crate::work::Trees;

pub(crate) struct Court {
    pub(super) runs: Vec<Run>,
    git: Option<Git>,
    root: PathBuf,
    custom: Vec<CustomCheck>,
}

pub(crate) fn said(objects: &Objects, claim: Ref<Claim>) -> Result<Said> {
    let Claim {
        author,
        source,
        text,
        check,
        folder,
    } = objects.get(claim)?.body;
    let (text, check) = (
        objects.text(text)?,
        check.map(|check| objects.text(check)).transpose()?,
    );
    Ok(Said {
        id: claim.id(),
        author,
        source,
        text,
        check,
        folder,
    })
}

impl Court {
    pub(crate) fn empty() -> Self {
        Self {
            runs: Vec::new(),
            git: None,
            root: "/checkout".into(),
            custom: Vec::new(),
        }
    }

    pub(crate) fn new(objects: &Objects, view: &View, here: Option<Machine>) -> Result<Self> {
        let (mut court, mut trees) = (Self::empty(), HashMap::new());
        for event in &view.runs {
            let event = objects.get(*event)?;
            let Some(command) = &event.command else {
                continue;
            };
            let mut ran_on = Vec::new();
            for tree in [command.before, command.after].into_iter().flatten() {
                if let std::collections::hash_map::Entry::Vacant(e) = trees.entry(tree.id()) {
                    e.insert(Rc::new(objects.get(tree)?.body));
                }
                ran_on.extend(trees.get(&tree.id()).cloned());
            }
            let findings = command
                .findings
                .map(|findings| objects.unpurged_text(findings))
                .transpose()?
                .flatten();
            court.runs.push(Run {
                event: event.id,
                time: event.author.time,
                line: objects.text(command.line)?,
                observed: objects.whereabouts(event.id, here)?,
                trees: ran_on,
                findings: findings.and_then(|json| serde_json::from_str(&json).ok()),
                failed: command.failed,
            });
        }
        Ok(court)
    }

    pub(crate) fn in_checkout(self, checkout: &Checkout, custom: &[CustomCheck]) -> Self {
        Self {
            git: Some(checkout.git()),
            root: checkout.root.clone(),
            custom: custom.into(),
            ..self
        }
    }

    pub(crate) fn judge(
        &self,
        said: &Said,
        tree: &dyn Fn() -> Option<Rc<TreeState>>,
    ) -> Vec<Judged> {
        let differences = |a: &TreeState, b: &TreeState| differences(self.git.as_ref(), a, b);
        Judge {
            runs: &self.runs,
            tree,
            differences: &differences,
            root: &self.root,
            custom: &self.custom,
        }
        .judge(said)
    }

    /// Newest first. A retired claim shows only while it is contradicted.
    pub(crate) fn judge_view(
        &self,
        objects: &Objects,
        view: &View,
        tree: &dyn Fn() -> Option<Rc<TreeState>>,
    ) -> Result<Vec<Judged>> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        let open = view
            .handoff
            .iter()
            .chain(view.claims.iter().rev())
            .map(|claim| (claim, false));
        for (claim, retired) in open
            .chain(view.lingering.iter().rev().map(|claim| (claim, true)))
            .filter(|(claim, _)| seen.insert(claim.id()))
        {
            all.extend(
                self.judge(&said(objects, *claim)?, tree)
                    .into_iter()
                    .filter(|judged| !retired || judged.verdict == Verdict::Contradicted),
            );
        }
        all.sort_by_key(|judged| std::cmp::Reverse(judged.time));
        Ok(all)
    }
}

/// The paths at which two trees differ, as far as they can be named.
pub(crate) fn differences(git: Option<&Git>, a: &TreeState, b: &TreeState) -> Vec<RepoPath> {
    let hidden = a
        .hidden
        .keys()
        .chain(b.hidden.keys())
        .filter(|path| a.hidden.get(path) != b.hidden.get(path));
    let mut found: BTreeSet<RepoPath> = hidden.cloned().collect();
    let changed = || a.changes.keys().chain(b.changes.keys());
    let across_commits = |git: &Git| {
        let (moved, mut trees) = (git.changed_between(a.head, b.head)?, Trees::new(git)?);
        let mut label = |tree: &TreeState, path: &RepoPath| match tree.changes.get(path) {
            Some(label) => Ok(label.clone()),
            None => trees
                .file(tree.head, path)
                .map(|entry| entry.map(|entry| entry.label()).unwrap_or_default()),
        };
        let mut paths = Vec::new();
        for path in moved.iter().chain(changed()) {
            paths.extend((label(a, path)? != label(b, path)?).then(|| path.clone()));
        }
        Ok::<_, crate::Error>(paths)
    };
    if a.digest != b.digest && a.head == b.head {
        found.extend(
            changed()
                .filter(|path| a.changes.get(path) != b.changes.get(path))
                .cloned(),
        );
    } else if a.digest != b.digest {
        found.extend(
            git.and_then(|git| across_commits(git).ok())
                .unwrap_or_default(),
        );
    }
    found.into_iter().collect()
}
