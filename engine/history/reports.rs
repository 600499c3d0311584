//! Recording claims, and judging those of a line in this checkout.

use std::rc::Rc;

use super::log::find_snapshot;
use super::view::{ViewRuns, current_view};
use crate::error::Result;
use crate::evidence::{BoardRow, Judged, Said, is_checkable};
use crate::journal::{Journal, RecordKind, State};
use crate::object::{Claim, ClaimSource, Id, Ref, TreeState, View};

use crate::store::Draft;
use crate::text::MAX_TEXT;
use crate::work::Scan;
use crate::workspace::Workspace;

/// What agents say of their work, each claim with its verdict.
pub struct Reports<'a> {
    workspace: &'a Workspace,
}

impl<'a> Reports<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// Records a claim and judges it. `check` is the command that would prove it, and is never run.
    pub fn add(&self, text: &str, check: Option<&str>) -> Result<Judged> {
        let workspace = self.workspace;
        let text = workspace.recordable("claim", text)?;
        let check = check
            .map(|check| workspace.recordable("check", check))
            .transpose()?;
        let mut draft = Draft::default();
        let claim = draft_claim(
            workspace,
            &mut draft,
            ClaimSource::Report,
            &text,
            check.as_deref(),
        );
        Journal::of(workspace).record(RecordKind::Claim(claim.id()), &draft)?;

        let said = Said {
            id: claim.id(),
            author: workspace.author(),
            source: ClaimSource::Report,
            text,
            check,
            folder: workspace.checkout.folder(),
        };
        Ok(self.judge_here(&said)?.swap_remove(0))
    }

    /// The claims in a message, judged against this working tree. Nothing is recorded.
    pub fn judge_message(&self, message: &str) -> Result<Vec<Judged>> {
        let workspace = self.workspace;
        self.judge_here(&Said {
            id: Id::of(message.as_bytes()),
            author: workspace.author(),
            source: ClaimSource::LastMessage,
            text: workspace.recordable_start(message, MAX_TEXT),
            check: None,
            folder: workspace.checkout.folder(),
        })
    }

    /// Records the claims in a subagent's last message, if it makes any.
    pub fn add_from_subagent(&self, message: &str) -> Result<()> {
        let workspace = self.workspace;
        let text = workspace.recordable_start(message, MAX_TEXT - 16);
        if !is_checkable(&text) {
            return Ok(());
        }
        let mut draft = Draft::default();
        let claim = draft_claim(workspace, &mut draft, ClaimSource::Subagent, &text, None);
        Journal::of(workspace).record(RecordKind::Claim(claim.id()), &draft)
    }

    /// The open claims, newest first, against this working tree; or those of the snapshot `at`,
    /// against its tree.
    pub fn claims(&self, at: Option<&str>) -> Result<Vec<Judged>> {
        let state = State::load(self.workspace)?;
        let (view, tree) = self.view_and_tree(&state, at)?;
        ViewRuns::in_workspace(self.workspace, &state.objects, &view)?.judge_view(
            &state.objects,
            &view,
            &|| Some(tree.clone()),
        )
    }

    /// The board: the run that stands for each check on this working tree, or on the tree of the
    /// snapshot `at`. The checks that ran only on other trees follow.
    pub fn checks(&self, at: Option<&str>) -> Result<Vec<BoardRow>> {
        let state = State::load(self.workspace)?;
        let (view, tree) = self.view_and_tree(&state, at)?;
        let runs = ViewRuns::in_workspace(self.workspace, &state.objects, &view)?;
        Ok(runs.ledger.board(&tree))
    }

    fn view_and_tree(&self, state: &State, at: Option<&str>) -> Result<(View, Rc<TreeState>)> {
        let objects = &state.objects;
        let (mut view, tree) = match at {
            Some(at) => {
                let snapshot = find_snapshot(objects, at)?;
                (
                    objects.get(snapshot.view)?.body,
                    objects.get(snapshot.work)?.body.tree,
                )
            }
            None => (current_view(self.workspace, state)?, self.scan()?),
        };
        view.add_runs_on(&tree, objects, &state.records)?;
        Ok((view, Rc::new(tree)))
    }

    fn judge_here(&self, said: &Said) -> Result<Vec<Judged>> {
        // With nothing to check, neither the store nor the tree is read.
        if said.check.is_none() && !is_checkable(&said.text) {
            return Ok(ViewRuns::empty().judge(&|| None).judge(said));
        }
        let state = State::load(self.workspace)?;
        let tree = self.scan_or_warn();
        let runs = ViewRuns::of_current_line(self.workspace, &state, tree.as_deref())?;
        Ok(runs.judge(&|| tree.clone()).judge(said))
    }

    fn scan(&self) -> Result<TreeState> {
        Scan::new(&self.workspace.checkout)?.state(self.workspace)
    }

    fn scan_or_warn(&self) -> Option<Rc<TreeState>> {
        let tree = self.scan().inspect_err(|error| self.workspace.warn(error));
        tree.ok().map(Rc::new)
    }
}

pub(super) fn draft_claim(
    workspace: &Workspace,
    draft: &mut Draft,
    source: ClaimSource,
    text: &str,
    check: Option<&str>,
) -> Ref<Claim> {
    let claim = Claim {
        author: workspace.author(),
        source,
        text: draft.text(text),
        check: check.map(|check| draft.text(check)),
        folder: workspace.checkout.folder(),
    };
    draft.node(&[], &claim)
}
