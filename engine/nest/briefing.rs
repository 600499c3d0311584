//! The context of this checkout: which handoffs to show, and how the checkout stands to the first.

use std::rc::Rc;

use super::Nest;
use super::state::Standing;
use super::view::prompts;
use crate::context::{ChangedFile, Context, Fit, Handoff};
use crate::error::Result;
use crate::object::{Node, Snapshot, TreeState, Work};
use crate::work::Scan;

impl Nest {
    /// Uses no network.
    pub fn context(&self, at: Option<&str>) -> Result<Context> {
        let checkout = &self.checkout;
        // Git scans while the store is read.
        let (tree, rest) = std::thread::scope(|scope| {
            let scan = scope.spawn(|| {
                let mut scan = Scan::new(checkout)?;
                let files = scan
                    .changes
                    .iter()
                    .map(|(path, change)| ChangedFile::new(path, change.status()))
                    .collect::<Vec<_>>();
                Ok::<_, crate::Error>((scan.state()?, files))
            });
            let rest = self
                .resident()
                .and_then(|memory| Ok((memory, self.state()?)));
            (crate::joined(scan), rest)
        });
        let ((tree, files), (memory, state)) = (tree?, rest?);
        let objects = &state.objects;
        let standing = self.standing(&state, checkout.line()?)?;
        let mut shown = self.shown(&state, &standing)?;
        let view = match at {
            Some(at) => {
                shown.here = vec![self.resolve(&state, Some(at))?];
                objects.get(shown.here[0].view)?.body
            }
            None => self.view_of(&state, &standing, &shown.here)?,
        };
        let first = shown
            .here
            .first()
            .map(|first| Ok::<_, crate::Error>((first, objects.get(first.work)?.body)))
            .transpose()?;
        let fit = first
            .as_ref()
            .map(|(first, work)| self.fit(&standing, first, work, &tree))
            .transpose()?;
        let foreign = first
            .as_ref()
            .filter(|_| fit == Some(Fit::NotRestored) || at.is_some());

        let court = self.court(objects, &view)?;
        let judged_on = Rc::new(foreign.map_or(tree.clone(), |(_, work)| work.tree.clone()));
        let mut context =
            Context::compile(objects, &court, &view, &shown.here, &judged_on, self.now())?;
        context.actor = Some(self.actor());
        context.fit = fit;
        context.judged_against_handoff = foreign.is_some();
        if foreign.is_none() {
            context.files = files;
        }
        if let Some((_, work)) = first
            .as_ref()
            .filter(|(_, work)| work.tree.head != tree.head)
        {
            let range = work
                .tree
                .head
                .zip(tree.head)
                .map(|(then, now)| format!("{then}..{now}"));
            let counted = range
                .map(|range| checkout.git().ask(&["rev-list", "--count", &range, "--"]))
                .transpose()?;
            context.commits_since = counted
                .flatten()
                .and_then(|count| count.parse().ok())
                .unwrap_or_default();
        }
        let own_prompts = prompts(&standing.pending);
        if !own_prompts.is_empty() && at.is_none() {
            context.task = own_prompts
                .into_iter()
                .map(|prompt| objects.text(prompt))
                .collect::<Result<_>>()?;
        }
        context.other_lines = shown
            .elsewhere
            .iter()
            .map(|snapshot| Handoff::of(objects, snapshot))
            .collect::<Result<_>>()?;
        context.hidden_lines = shown.hidden;
        context.memory.adopt(memory);
        context.notices.extend(
            self.note("push-failure")
                .map(|cause| format!("The last automatic push failed: {cause}")),
        );
        Ok(context)
    }

    fn fit(
        &self,
        standing: &Standing,
        first: &Node<Snapshot>,
        work: &Work,
        tree: &TreeState,
    ) -> Result<Fit> {
        let basis = standing.basis.as_ref();
        let is_checkpoint_here =
            first.checkpoint && first.place == self.place() && first.line == standing.line;
        if work.tree.same_as(tree)
            && (first.line == standing.line || basis.is_some_and(|basis| basis.id == first.id))
        {
            return Ok(Fit::Matches);
        }
        // Work that was here and is gone, as after `git reset --hard`, has to be restored again.
        let is_gone =
            tree.changes.is_empty() && tree.head == work.tree.head && !work.files.is_empty();
        let was_here = is_checkpoint_here || basis.is_some_and(|basis| basis.id == first.id);
        let is_behind_us = || {
            Ok::<_, crate::Error>(
                first.line == standing.line
                    && work.files.is_empty()
                    && self.checkout.git().is_ancestor(work.head, tree.head)?,
            )
        };
        Ok(if (was_here && !is_gone) || is_behind_us()? {
            Fit::MovedOn
        } else {
            Fit::NotRestored
        })
    }
}
