//! Format 1 kept bare prompts: in the journal, and where they were shared, in the view.

use crate::error::Result;
use crate::journal::{Record, RecordKind};
use crate::object::{TextId, View};
use crate::store::Objects;

/// The prompts that format 1 left on a line, oldest first. They stay until its next handoff.
pub(crate) fn bare_prompts(
    objects: &Objects,
    view: &View,
    pending: &[Record],
) -> Result<Vec<String>> {
    let mut prompts = Vec::new();
    for record in pending {
        if let RecordKind::Prompt(id) = record.kind {
            prompts.push(TextId(id));
        }
    }
    if prompts.is_empty() {
        prompts.clone_from(&view.task);
    }
    prompts.into_iter().map(|id| objects.text(id)).collect()
}
