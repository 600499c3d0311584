//! Versions of files that look secret, but were let through on purpose by this clone or by a sender.
//! Snapshots hold them whole, so a digest need not hide them, and both sides see the same tree.

use std::collections::BTreeSet;

use super::rules::Rules;
use super::unpushed::list_objects;
use crate::cache;
use crate::error::Result;
use crate::git::Checkout;
use crate::object::{Content, Oid, RepoPath, Work};
use crate::secrets::is_secret_file;
use crate::store::Objects;
use crate::work::scan::Scan;
use crate::workspace::Workspace;

const FILE: &str = "released";

pub(super) fn read(checkout: &Checkout) -> BTreeSet<Oid> {
    cache::read(&checkout.state_dir().join(FILE)).unwrap_or_default()
}

fn add(checkout: &Checkout, versions: Vec<Oid>) {
    if !versions.is_empty() {
        let mut all = read(checkout);
        all.extend(versions);
        cache::write(&checkout.state_dir().join(FILE), &all);
    }
}

/// Notes the versions, on disk and in the commits since `bases`, that one snapshot was told to carry.
pub(crate) fn note_allowed(scan: &mut Scan, bases: Option<&[Oid]>, rules: &Rules) -> Result<()> {
    let mut versions = Vec::new();
    if let Some(bases) = bases {
        versions.extend(list_objects(scan, bases, rules)?.unwrap_or_default());
    }
    for (path, change) in &scan.changes {
        let is_purged = || {
            std::fs::read(path.under(&scan.checkout.root))
                .is_ok_and(|content| rules.secrets.has_purged(&content))
        };
        if let Some(disk) = change.disk
            && rules.allowed.covers(path)
            && change.size <= rules.limits.file_bytes
            && !is_purged()
        {
            versions.push((disk.oid, path.clone()));
        }
    }
    versions.retain(|(_, path)| rules.allowed.covers(path));
    add(
        &scan.checkout,
        versions.into_iter().map(|(oid, _)| oid).collect(),
    );
    Ok(())
}

/// Notes such versions among those that a restore has brought.
pub(crate) fn note_restored(workspace: &Workspace, objects: &Objects, work: &Work) -> Result<()> {
    let secrets = workspace.secrets();
    let looks_secret = |path: &RepoPath, content: &Content| {
        let holds_secret = |bytes: Vec<u8>| secrets.first_in(path, &bytes).is_some();
        is_secret_file(path) || objects.content(content).is_ok_and(holds_secret)
    };
    let mut versions = Vec::new();
    for file in &work.files {
        if let Some(disk) = &file.disk
            && disk
                .content
                .as_ref()
                .is_some_and(|content| looks_secret(&file.path, content))
        {
            versions.push(disk.oid);
        }
    }
    // Carried commits travel whole or not at all, so their tip stands for them.
    versions.extend(work.head.filter(|_| work.commits.is_some()));
    add(&workspace.checkout, versions);
    Ok(())
}
