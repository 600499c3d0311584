//! Files that an agent wrote and git ignores. No snapshot carries them, so each names them.

use std::collections::BTreeSet;

use crate::error::Result;

use crate::journal::Record;
use crate::object::{RepoPath, Skipped, View};
use crate::secrets::is_secret_file;
use crate::store::Objects;
use crate::text::shell_word;
use crate::work::Scan;

const MAX_NAMED: usize = 20;

/// Of those that `view` names and those that `records` say were edited, the ones that are still here.
pub(super) fn find(
    objects: &Objects,
    view: &View,
    records: &[Record],
    scan: &Scan,
) -> Result<Vec<RepoPath>> {
    let mut paths: BTreeSet<_> = view.left_behind.iter().cloned().collect();
    for event in records.iter().filter_map(Record::event) {
        paths.extend(objects.get(event)?.body.paths);
    }
    paths.retain(|path| {
        let is_attached = view
            .artifacts
            .contains_key(&*String::from_utf8_lossy(path.file_name()));
        path.is_safe()
            && !is_attached
            && !scan.changes.contains_key(path)
            && path.under(&scan.checkout.root).is_file()
    });
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    // Git refuses a path in a submodule, which is named as that already.
    let mut ignored = scan
        .checkout
        .ignored(&Vec::from_iter(paths))
        .unwrap_or_default();
    ignored.truncate(MAX_NAMED);
    Ok(ignored)
}

/// Those of `view`, each with the command that carries it.
pub(crate) fn as_skipped(view: &View) -> impl Iterator<Item = Skipped> {
    view.left_behind.iter().take(MAX_NAMED).map(|path| {
        let mut reason = "an agent wrote it, but git ignores it".to_owned();
        if !is_secret_file(path) {
            reason += &format!(
                "; to carry it, run where it is, before a snapshot: nests artifact add {}",
                shell_word(&format!("./{path}"))
            );
        }
        Skipped {
            path: path.clone(),
            reason,
        }
    })
}
