//! A view's runs, loaded and ready to judge its claims by.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use super::current_view;
use crate::config::CustomCheck;
use crate::error::Result;
use crate::evidence::{Judge, Judged, Ledger, Observed, Reading, Said, Verdict};
use crate::git::Git;
use crate::journal::State;
use crate::migration::reading_of;
use crate::object::{Claim, ClaimSource, Event, Machine, Ref, TreeState, View};
use crate::store::Objects;
use crate::work::differences;
use crate::workspace::Workspace;

pub(crate) struct ViewRuns {
    pub ledger: Ledger,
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
        source: match stored.source {
            ClaimSource::Subagent => ClaimSource::LastMessage,
            source => source,
        },
        text: objects.text(stored.text)?,
        check: stored.check.map(|check| objects.text(check)).transpose()?,
        folder: stored.folder,
    })
}

/// The ledger of these events. `here` is this machine.
pub(crate) fn load_ledger(
    objects: &Objects,
    events: &[Ref<Event>],
    here: Option<Machine>,
) -> Result<Ledger> {
    let mut known: HashMap<_, Rc<TreeState>> = HashMap::new();
    let mut load_tree = |tree: Ref<TreeState>| -> Result<_> {
        Ok(match known.entry(tree.id()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(Rc::new(objects.get(tree)?.body)).clone(),
        })
    };
    let mut observed = Vec::new();
    for event in events {
        let event = objects.get(*event)?;
        let Some(command) = &event.command else {
            continue;
        };
        let time = event.author.time;
        let json = command
            .findings
            .map(|it| objects.unpurged_text(it))
            .transpose()?;
        let reading = json.flatten().and_then(|json| reading_of(&json, time));
        observed.push(Observed {
            event: event.id,
            time,
            line: objects.text(command.line)?,
            folder: command.folder.clone(),
            machine: objects.whereabouts(event.id, &event.author, here)?,
            trees: match command.before.zip(command.after) {
                Some((before, after)) => Some([load_tree(before)?, load_tree(after)?]),
                None => None,
            },
            is_purged_failure: reading.is_none() && command.failed,
            reading: reading.unwrap_or(Reading {
                order: time.0,
                ..Reading::default()
            }),
        });
    }
    Ok(Ledger::new(observed))
}

impl ViewRuns {
    pub(crate) fn empty() -> Self {
        Self {
            ledger: Ledger::default(),
            git: None,
            root: "/checkout".into(),
            custom: Vec::new(),
        }
    }

    /// With no checkout, so that changes across commits cannot be named.
    pub(crate) fn new(objects: &Objects, view: &View, here: Option<Machine>) -> Result<Self> {
        Ok(Self {
            ledger: load_ledger(objects, &view.runs, here)?,
            ..Self::empty()
        })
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

    /// The runs of the line that is checked out, and all others on `tree`.
    pub(crate) fn of_current_line(
        workspace: &Workspace,
        state: &State,
        tree: Option<&TreeState>,
    ) -> Result<Self> {
        let mut view = current_view(workspace, state)?;
        if let Some(tree) = tree {
            view.add_runs_on(tree, &state.objects, &state.records)?;
        }
        Self::in_workspace(workspace, &state.objects, &view)
    }

    /// A judge of claims on one tree, which is asked for only if there is something to check.
    pub(crate) fn judge<'a>(&'a self, tree: &'a dyn Fn() -> Option<Rc<TreeState>>) -> Judge<'a> {
        let differences =
            Box::new(|a: &TreeState, b: &TreeState| differences(self.git.as_ref(), a, b));
        Judge::new(&self.ledger, tree, differences, &self.root, &self.custom)
    }

    /// Newest first. A retired claim shows only while it is contradicted.
    pub(crate) fn judge_view(
        &self,
        objects: &Objects,
        view: &View,
        tree: &dyn Fn() -> Option<Rc<TreeState>>,
    ) -> Result<Vec<Judged>> {
        let judge = self.judge(tree);
        let open = view.handoff.iter().chain(view.claims.iter().rev());
        let mut seen = HashSet::new();
        let mut all = Vec::new();
        for claim in open.filter(|claim| seen.insert(claim.id())) {
            all.extend(judge.judge(&said(objects, *claim)?));
        }
        for claim in view
            .lingering
            .iter()
            .rev()
            .filter(|claim| seen.insert(claim.id()))
        {
            let judged = judge.judge(&said(objects, *claim)?).into_iter();
            all.extend(judged.filter(|judged| judged.verdict == Verdict::Contradicted));
        }
        all.sort_by_key(|judged| std::cmp::Reverse(judged.time));
        Ok(all)
    }
}
