//! Commits that no git remote has, and carrying them with their ids.

use std::fs;

use bstr::ByteSlice as _;

use super::rules::Rules;
use crate::error::{AtPath as _, Result};
use crate::git::Checkout;
use crate::object::{Commits, GitKind, GitObject, Oid, Ref, RepoPath};
use crate::secrets::is_secret_file;
use crate::store::Writer;
use crate::work::convert::lfs_object;
use crate::work::scan::Scan;

const SHORT_WALK: usize = 64;

pub(crate) struct Unpushed {
    pub count: usize,
    /// The pushed commits that they build on.
    pub bases: Vec<Oid>,
    /// What the last snapshot carried, which spares reading them again if nothing has moved.
    pub stored: Option<StoredCommits>,
}

/// Commits stored earlier, with the HEAD and bases that they were stored for.
pub(crate) struct StoredCommits {
    pub head: Oid,
    pub bases: Vec<Oid>,
    pub commits: Ref<Commits>,
}

impl Unpushed {
    /// With no git remote every commit is unpushed, so none is carried unless `always`.
    pub(crate) fn find(checkout: &Checkout, always: bool, limit: usize) -> Result<Option<Self>> {
        let git = checkout.git();
        let walk = |most: usize| {
            let most = format!("--max-count={}", most.min(1 << 30));
            git.run(&[
                "rev-list",
                "--boundary",
                &most,
                "--ignore-missing",
                "HEAD",
                "--not",
                "--remotes",
                "--",
            ])
        };
        // A short walk first: most of the time it is the whole answer, and the only process.
        let mut listing = walk(SHORT_WALK)?;
        if listing.is_empty() || (!always && git.run(&["remote"])?.is_empty()) {
            return Ok(None);
        }
        if listing.lines().count() >= SHORT_WALK {
            listing = walk(limit.saturating_add(1))?;
        }
        let bases: Vec<_> = listing
            .lines()
            .filter_map(|line| Oid::parse(line.strip_prefix(b"-")?))
            .collect();
        let count = listing.lines().count() - bases.len();
        Ok(Some(Self {
            count,
            bases,
            stored: None,
        }))
    }

    pub(super) fn already_stored(&self, head: Option<Oid>) -> Option<Ref<Commits>> {
        let stored = self.stored.as_ref()?;
        (Some(stored.head) == head && stored.bases == self.bases).then_some(stored.commits)
    }
}

/// Stores the commits, or says why they cannot travel as they are.
pub(super) fn carry(
    scan: &mut Scan,
    writer: &mut Writer,
    unpushed: &Unpushed,
    rules: &Rules,
) -> Result<Result<Commits, String>> {
    let too_large = || Ok(Err("they are over the size limit".to_owned()));
    if unpushed.count > rules.limits.work_files {
        return too_large();
    }
    let mut args = ["rev-list", "--objects", "--missing=allow-promisor"]
        .map(String::from)
        .to_vec();
    args.extend(
        scan.head
            .iter()
            .map(Oid::to_string)
            .chain(unpushed.bases.iter().map(|base| format!("^{base}"))),
    );
    let listing = scan.checkout.git().run(&args)?;
    let named = |line: &[u8]| {
        let (oid, path) = line.split_once_str(" ").unwrap_or((line, b""));
        Some((Oid::parse(oid)?, RepoPath::new(path)))
    };
    let objects: Vec<_> = listing.lines().filter_map(named).collect();
    let mut total = 0;
    for size in scan
        .trees
        .sizes(&objects.iter().map(|(oid, _)| *oid).collect::<Vec<_>>())?
    {
        let size = size.unwrap_or_default();
        total += size;
        if size > rules.limits.file_bytes
            || total > rules.limits.work_bytes
            || objects.len() > rules.limits.work_files
        {
            return too_large();
        }
    }
    // All are cleared before any is stored.
    for (oid, path) in objects
        .iter()
        .filter(|(_, path)| !rules.allowed.covers(path))
    {
        let (kind, bytes) = scan.trees.object(*oid)?;
        let bytes = lfs_content(scan, &bytes, rules)?.unwrap_or(bytes);
        if crate::store::chunks_of(&bytes)
            .iter()
            .any(|chunk| writer.store.is_purged(crate::object::Id::of(chunk)))
        {
            return Ok(Err("they hold content that was purged".into()));
        }
        let found = rules.secrets.first_in(path, &bytes);
        match kind {
            GitKind::Commit if found.is_some() => {
                return Ok(Err(format!(
                    "the message of {} holds a secret",
                    oid.short()
                )));
            }
            GitKind::Blob if found.is_some() || is_secret_file(path) => {
                let mut pushed = Vec::new();
                for base in &unpushed.bases {
                    if let Some(entry) = scan.trees.file(Some(*base), path)? {
                        pushed.push(scan.trees.blob(entry.oid)?);
                    }
                }
                if pushed.is_empty()
                    || rules
                        .secrets
                        .added_by(path, &bytes, &pushed.join(&b'\n'))
                        .is_some()
                {
                    return Ok(Err(format!("one adds a secret to {path}")));
                }
            }
            _ => {}
        }
    }
    let mut commits = Commits {
        bases: unpushed.bases.clone(),
        objects: Vec::new(),
        lfs: Vec::new(),
    };
    for (oid, _) in objects {
        let (kind, bytes) = scan.trees.object(oid)?;
        commits.lfs.extend(
            lfs_content(scan, &bytes, rules)?
                .map(|object| writer.add_content(&object))
                .transpose()?,
        );
        commits.objects.push(GitObject {
            kind,
            oid,
            content: writer.add_content(&bytes)?,
        });
    }
    Ok(Ok(commits))
}

/// What an LFS pointer stands for, if it is here and within the size limit.
pub(super) fn lfs_content(scan: &Scan, blob: &[u8], rules: &Rules) -> Result<Option<Vec<u8>>> {
    let path = lfs_object(blob).map(|name| scan.checkout.common_dir.join(name));
    let path = path.filter(|path| {
        path.metadata()
            .is_ok_and(|meta| meta.len() <= rules.limits.file_bytes)
    });
    path.map(|path| fs::read(&path).at(path)).transpose()
}
