//! A view's runs, loaded and ready to judge its claims by.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use crate::config::CustomCheck;
use crate::error::Result;
use crate::evidence::{Judge, Judged, Run, Said, Verdict};
use crate::git::Git;
use crate::object::{Claim, Machine, Ref, TreeState, View};
use crate::store::Objects;
use crate::work::differences;
use crate::workspace::Workspace;

pub(crate) struct ViewRuns {
    /// Oldest first.
    pub runs: Vec<Run>,
    git: Option<Git>,
    root: PathBuf,
    custom: Vec<CustomCheck>,
}

/// A stored claim with its texts.
pub(crate) fn said(objects: &Objects, claim: Ref<Claim>) -> Result<Said> {
    let stored = objects.get(claim)?.body;
    Ok(Said {
        id: claim.id(),
        author: stored.author,
        source: stored.source,
        text: objects.text(stored.text)?,
        check: stored.check.map(|check| objects.text(check)).transpose()?,
        folder: stored.folder,
    })
}

impl ViewRuns {
    pub(crate) fn empty() -> Self {
        Self {
            runs: Vec::new(),
            git: None,
            root: "/checkout".into(),
            custom: Vec::new(),
        }
    }

    /// With no checkout, so that changes across commits cannot be named.
    pub(crate) fn new(objects: &Objects, view: &View, here: Option<Machine>) -> Result<Self> {
        let mut loaded = Self::empty();
        let mut trees: HashMap<_, Rc<TreeState>> = HashMap::new();
        for event in &view.runs {
            let event = objects.get(*event)?;
            let Some(command) = &event.command else {
                continue;
            };
            let mut ran_on = Vec::new();
            for tree in [command.before, command.after].into_iter().flatten() {
                ran_on.push(match trees.entry(tree.id()) {
                    Entry::Occupied(known) => known.get().clone(),
                    Entry::Vacant(new) => new.insert(Rc::new(objects.get(tree)?.body)).clone(),
                });
            }
            let findings = command
                .findings
                .map(|findings| objects.unpurged_text(findings))
                .transpose()?
                .flatten();
            loaded.runs.push(Run {
                event: event.id,
                time: event.author.time,
                line: objects.text(command.line)?,
                observed: objects.whereabouts(event.id, here)?,
                trees: ran_on,
                findings: findings.and_then(|json| serde_json::from_str(&json).ok()),
                failed: command.failed,
            });
        }
        Ok(loaded)
    }

    pub(crate) fn in_workspace(
        workspace: &Workspace,
        objects: &Objects,
        view: &View,
    ) -> Result<Self> {
        Ok(Self {
            git: Some(workspace.checkout.git()),
            root: workspace.checkout.root.clone(),
            custom: workspace.settings().checks.clone(),
            ..Self::new(objects, view, workspace.machine())?
        })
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
        let open = view.handoff.iter().chain(view.claims.iter().rev());
        let mut seen = HashSet::new();
        let mut all = Vec::new();
        for claim in open.filter(|claim| seen.insert(claim.id())) {
            all.extend(self.judge(&said(objects, *claim)?, tree));
        }
        for claim in view
            .lingering
            .iter()
            .rev()
            .filter(|claim| seen.insert(claim.id()))
        {
            let judged = self.judge(&said(objects, *claim)?, tree).into_iter();
            all.extend(judged.filter(|judged| judged.verdict == Verdict::Contradicted));
        }
        all.sort_by_key(|judged| std::cmp::Reverse(judged.time));
        Ok(all)
    }
}
