//! Recording claims, and judging those of a line in this checkout.

use std::cell::OnceCell;
use std::rc::Rc;

use super::log::find_snapshot;
use super::view::{ViewRuns, current_view};
use crate::error::Result;
use crate::evidence::{Judged, Said, is_checkable};
use crate::journal::{Journal, RecordKind, State};
use crate::object::{Claim, ClaimSource, Id, Ref, TreeState};
use crate::observe::Observer;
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
        // With nothing to check, neither the store nor the tree is read.
        let runs = if said.check.is_some() || is_checkable(&said.text) {
            let state = State::load(workspace)?;
            ViewRuns::in_workspace(workspace, &state.objects, &current_view(workspace, &state)?)?
        } else {
            ViewRuns::empty()
        };
        let tree = OnceCell::new();
        let scan_once = || tree.get_or_init(|| self.scan_or_warn()).clone();
        Ok(runs.judge(&scan_once).judge(&said).swap_remove(0))
    }

    /// The open claims, newest first, against this working tree; or those of the snapshot `at`,
    /// against its tree.
    pub fn claims(&self, at: Option<&str>) -> Result<Vec<Judged>> {
        let state = State::load(self.workspace)?;
        let objects = &state.objects;
        let (view, tree) = match at {
            Some(at) => {
                let snapshot = find_snapshot(objects, at)?;
                (
                    objects.get(snapshot.view)?.body,
                    objects.get(snapshot.work)?.body.tree,
                )
            }
            None => (current_view(self.workspace, &state)?, self.scan()?),
        };
        let tree = Rc::new(tree);
        ViewRuns::in_workspace(self.workspace, objects, &view)?
            .judge_view(objects, &view, &|| Some(tree.clone()))
    }

    /// The claims in a message, judged against this working tree. Nothing is recorded.
    pub fn judge_message(&self, message: &str) -> Result<Vec<Judged>> {
        let workspace = self.workspace;
        let said = Said {
            id: Id::of(message.as_bytes()),
            author: workspace.author(),
            source: ClaimSource::LastMessage,
            text: Observer::new(workspace).recordable_start(message, MAX_TEXT),
            check: None,
            folder: workspace.checkout.folder(),
        };
        if !is_checkable(&said.text) {
            return Ok(Vec::new());
        }
        let state = State::load(workspace)?;
        let view = current_view(workspace, &state)?;
        let runs = ViewRuns::in_workspace(workspace, &state.objects, &view)?;
        let tree = Rc::new(self.scan()?);
        Ok(runs.judge(&|| Some(tree.clone())).judge(&said))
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
