//! Finding what may have changed without `git status`: one pass over the folders, on all cores, that
//! compares each file's stamp with the index's. Whatever is in doubt is left to its content.

mod folder;
mod ignores;
mod index;

use rayon::prelude::*;

use self::folder::{Folder, Found, Sweeper};
use self::index::Index;
use super::status::{OnDisk, Reported, Status};
use crate::error::Result;
use crate::git::{Checkout, GitSettings};
use crate::object::RepoPath;
use crate::work::trees::Trees;

/// For fewer files, starting the threads costs more than they save.
const WORTH_THREADS: usize = 2000;

/// `None` if the repository declares something that only git can answer for.
pub(super) fn sweep(
    checkout: &Checkout,
    settings: &GitSettings,
    trees: &mut Trees,
) -> Result<Option<Status>> {
    if !is_ordinary(checkout, settings) {
        return Ok(None);
    }
    let Some(excludes) = settings.excludes_file(&checkout.git()) else {
        return Ok(None);
    };
    let head = checkout.refs().follow("HEAD")?;
    let index = Index::read(checkout)?;
    if !index.is_ordinary() {
        return Ok(None);
    }
    let mut status = Status {
        head: head.tip,
        branch: head
            .name
            .map(|name| name.strip_prefix("refs/heads/").unwrap_or(&name).into()),
        ..Status::default()
    };
    let reported = |staged, disk| Reported {
        staged,
        intended: None,
        unmerged: false,
        disk,
    };
    for (path, staged) in index.differences_from(status.head, trees)? {
        status
            .paths
            .insert(path, reported(staged, OnDisk::AsStaged));
    }

    let sweeper = Sweeper::new(checkout, settings, &index)?;
    let mut level = vec![Folder::root(checkout, &index, &excludes)];
    let mut untracked = Vec::new();
    while !level.is_empty() {
        let visit = |folder| sweeper.visit(folder);
        let visited: Vec<Found> = match index.entries().len() + untracked.len() >= WORTH_THREADS {
            true => level.into_par_iter().map(visit).collect(),
            false => level.into_iter().map(visit).collect(),
        };
        level = Vec::new();
        for found in visited {
            if found.needs_git {
                return Ok(None);
            }
            for (entry, disk) in found.tracked {
                status.paths.insert(
                    RepoPath::new(index.path(entry)),
                    reported(Some(index::staged(entry)), disk),
                );
            }
            untracked.extend(found.untracked);
            status.unreadable.extend(found.unreadable);
            level.extend(found.folders);
        }
    }
    for path in untracked {
        status.add_untracked(&path);
    }
    Ok(Some(status))
}

fn is_ordinary(checkout: &Checkout, settings: &GitSettings) -> bool {
    let for_git = [
        "core.fsmonitor",
        "core.sparsecheckout",
        "core.splitindex",
        "core.ignorecase",
        "core.precomposeunicode",
    ];
    // Git lists no setting of a repository that it refuses, such as another user's.
    settings.get("core.repositoryformatversion").is_some()
        && checkout.format.has_ref_files
        && settings.is_on("core.symlinks") != Some(false)
        && for_git
            .iter()
            .all(|name| settings.is_on(name) != Some(true))
}
