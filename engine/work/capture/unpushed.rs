//! Commits that no git remote has, and carrying them with their ids.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use bstr::ByteSlice as _;

use super::limits::fits_in_memory;
use super::released;
use super::rules::Rules;
use crate::disk;
use crate::error::{AtPath as _, Result};
use crate::git::{Checkout, DefaultBranch, nul_terminated};
use crate::object::{Commits, GitKind, GitObject, Id, Oid, Ref, RepoPath, Work};
use crate::secrets::is_secret_file;
use crate::store::{Objects, Store, Writer, chunks_of};
use crate::work::convert::{ASK_ATTRIBUTES, conversions, lfs_object};
use crate::work::scan::{Change, Scan};

const HOLD_PURGED: &str = "they hold content that was purged";
const SHORT_WALK: usize = 64;

pub(crate) struct Unpushed {
    pub count: usize,
    /// The pushed commits that they build on.
    pub bases: Vec<Oid>,
    /// What the last snapshot carried, which spares reading them again if nothing has moved.
    pub stored: Option<StoredCommits>,
}

/// Commits stored earlier, with the HEAD that they were stored for.
pub(crate) struct StoredCommits {
    pub head: Oid,
    pub reference: Ref<Commits>,
    pub commits: Commits,
    /// This machine read and searched them.
    pub is_own: bool,
}

impl StoredCommits {
    /// The commits that `work` carries, if they can be used again.
    pub(crate) fn of(objects: &Objects, work: Option<&Work>, is_own: bool) -> Result<Option<Self>> {
        let Some((head, reference)) = work.and_then(|work| work.head.zip(work.commits)) else {
            return Ok(None);
        };
        let commits = objects.get(reference)?.body;
        let is_whole = !commits
            .objects
            .iter()
            .any(|object| objects.is_purged(&object.content));
        Ok(is_whole.then_some(Self {
            head,
            reference,
            commits,
            is_own,
        }))
    }
}

impl Unpushed {
    /// With no git remote every commit is unpushed, so none is carried unless `always`. That also
    /// trusts no branch to be where a receiver looks, but the default one on `origin`.
    pub(crate) fn find(checkout: &Checkout, always: bool, limit: usize) -> Result<Option<Self>> {
        if !always && is_head_on_origin(checkout)? {
            return Ok(None);
        }
        let git = checkout.git();
        let mut pushed = pushed_in_shallow_clone(checkout)?;
        let mut remotes = Some("--remotes");
        if always && let Some(tip) = DefaultBranch::of(checkout)?.on_origin {
            pushed.push(tip);
            remotes = None;
        }
        let pushed = excluding(&pushed);
        let walk = |most: usize| {
            let most = format!("--max-count={}", most.min(1 << 30));
            let mut args = vec![
                "rev-list",
                "--boundary",
                &most,
                "--ignore-missing",
                "--stdin",
                "HEAD",
                "--not",
            ];
            args.extend(remotes);
            args.push("--");
            git.feed(&args, &pushed)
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
        (Some(stored.head) == head && stored.commits.bases == self.bases)
            .then_some(stored.reference)
    }

    /// The objects that need not be read again when a commit is added.
    fn cleared_before(&self, store: &Store) -> HashMap<Oid, &GitObject> {
        let stored = self.stored.iter().filter(|stored| stored.is_own);
        let objects = stored.flat_map(|stored| {
            // Only its pointer says which LFS object belongs to a commit.
            let may_point = |object: &GitObject| {
                !stored.commits.lfs.is_empty()
                    && object.kind == GitKind::Blob
                    && object.content.size < 2048
            };
            stored
                .commits
                .objects
                .iter()
                .filter(move |object| !may_point(object))
        });
        objects
            .filter(|object| store.can_reuse(&object.content.chunks))
            .map(|object| (object.oid, object))
            .collect()
    }
}

/// The usual case, which takes no walk.
fn is_head_on_origin(checkout: &Checkout) -> Result<bool> {
    if !checkout.format.has_ref_files {
        return Ok(false);
    }
    let refs = checkout.refs();
    let head = refs.tip("HEAD")?;
    Ok(
        head == refs.tip(&format!("refs/remotes/origin/{}", checkout.line()?))?
            || head == refs.tip("refs/remotes/origin/HEAD")?,
    )
}

/// Commits that a shallow clone got from its remote, though no tracking branch may show it: those
/// whose parents it lacks, and the tag that it was made from.
fn pushed_in_shallow_clone(checkout: &Checkout) -> Result<Vec<Oid>> {
    let Some(listing) = disk::read(&checkout.common_dir.join("shallow"))? else {
        return Ok(Vec::new());
    };
    let mut pushed: Vec<_> = listing.lines().filter_map(Oid::parse).collect();
    let git = checkout.git();
    let refspecs = git.ask(&["config", "--get-regexp", r"^remote\..*\.fetch$"])?;
    for refspec in refspecs.unwrap_or_default().lines() {
        if let Some((_, tag)) = refspec.split_once(":refs/tags/") {
            pushed.extend(git.resolve(&format!("refs/tags/{tag}"))?);
        }
    }
    Ok(pushed)
}

/// Input for `git rev-list --stdin` that leaves out these objects and all that they lead to.
fn excluding(objects: &[Oid]) -> Vec<u8> {
    objects
        .iter()
        .flat_map(|oid| format!("^{oid}\n").into_bytes())
        .collect()
}

/// The objects that HEAD has and `known` have not, each with a path. `None` if they pass a limit.
pub(super) fn list_objects(
    scan: &mut Scan,
    known: &[Oid],
    rules: &Rules,
) -> Result<Option<Vec<(Oid, RepoPath)>>> {
    let mut input = excluding(known);
    input.extend(
        scan.head
            .iter()
            .flat_map(|head| format!("{head}\n").into_bytes()),
    );
    let args = [
        "rev-list",
        "--objects",
        "--missing=allow-promisor",
        "--ignore-missing",
        "--stdin",
    ];
    let listing = scan.checkout.git().feed(&args, &input)?;
    let mut objects = Vec::new();
    for line in listing.lines() {
        let (oid, path) = line.split_once_str(" ").unwrap_or((line, b""));
        objects.extend(Oid::parse(oid).map(|oid| (oid, RepoPath::new(path))));
    }
    if objects.len() > rules.limits.work_files {
        return Ok(None);
    }
    let ids: Vec<_> = objects.iter().map(|(oid, _)| *oid).collect();
    let sizes: Vec<_> = scan.trees.sizes(&ids)?.into_iter().flatten().collect();
    let fits = sizes
        .iter()
        .all(|size| *size <= rules.limits.file_bytes && fits_in_memory(*size))
        && sizes.iter().sum::<u64>() <= rules.limits.work_bytes;
    Ok(fits.then_some(objects))
}

/// Why the commits that bring `objects` on top of `bases` must stay here, if a secret is the reason.
pub(super) fn secret_among(
    scan: &mut Scan,
    objects: &[(Oid, RepoPath)],
    bases: &[Oid],
    rules: &Rules,
) -> Result<Option<String>> {
    for (oid, path) in objects {
        let (kind, bytes) = scan.trees.object(*oid)?;
        let bytes = lfs_content(scan, &bytes, rules)?.unwrap_or(bytes);
        if rules.secrets.has_purged(&bytes) {
            return Ok(Some(HOLD_PURGED.into()));
        }
        if kind == GitKind::Tree || rules.allowed.covers(path) {
            continue;
        }
        if rules.secrets.first_in(path, &bytes).is_none() && !is_secret_file(path) {
            continue;
        }
        if kind == GitKind::Commit {
            return Ok(Some(format!(
                "the message of {} holds a secret",
                oid.short()
            )));
        }
        let mut pushed = Vec::new();
        for base in bases {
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
            return Ok(Some(format!("one adds a secret to {path}")));
        }
    }
    Ok(None)
}

/// Stores the commits, or says why they cannot travel as they are.
pub(super) fn carry(
    scan: &mut Scan,
    writer: &mut Writer,
    unpushed: &Unpushed,
    rules: &Rules,
) -> Result<Result<Commits, String>> {
    let mut objects = None;
    if unpushed.count <= rules.limits.work_files {
        objects = list_objects(scan, &unpushed.bases, rules)?;
    }
    let Some(objects) = objects else {
        return Ok(Err("they are over the size limit".into()));
    };
    let mut known = unpushed.cleared_before(writer.store);
    // What was let through once is searched again, and so is all if today's rules find a secret.
    let released = released::read(&scan.checkout);
    known.retain(|oid, _| !released.contains(oid) && !scan.has_secret_commit);
    let mut new = objects.clone();
    new.retain(|(oid, path)| !known.contains_key(oid) || is_secret_file(path));
    // All are cleared before any is stored.
    if let Some(reason) = secret_among(scan, &new, &unpushed.bases, rules)? {
        return Ok(Err(reason));
    }
    if !writer.store.root().purged.is_empty() {
        for (oid, _) in &new {
            let (_, bytes) = scan.trees.object(*oid)?;
            let bytes = lfs_content(scan, &bytes, rules)?.unwrap_or(bytes);
            if chunks_of(&bytes)
                .iter()
                .any(|chunk| writer.store.is_purged(Id::of(chunk)))
            {
                return Ok(Err(HOLD_PURGED.into()));
            }
        }
    }
    let mut commits = Commits {
        bases: unpushed.bases.clone(),
        objects: Vec::new(),
        lfs: Vec::new(),
    };
    for (oid, _) in objects {
        if let Some(object) = known.get(&oid) {
            commits.objects.push((*object).clone());
            continue;
        }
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

/// Stores the unpushed commits, unless there are many or they cannot be carried as they are.
pub(crate) fn carry_recent_commits(
    scan: &mut Scan,
    writer: &mut Writer,
    rules: &Rules,
    stored: Option<StoredCommits>,
) -> Result<Option<Commits>> {
    match Unpushed::find(&scan.checkout, false, SHORT_WALK)? {
        Some(unpushed) if unpushed.count <= SHORT_WALK => {
            Ok(carry(scan, writer, &Unpushed { stored, ..unpushed }, rules)?.ok())
        }
        _ => Ok(None),
    }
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

/// Restates the changes against `base`, so that they include what the commits since then did.
pub(super) fn flatten(
    scan: &mut Scan,
    base: Option<Oid>,
    changes: &mut BTreeMap<RepoPath, Change>,
) -> Result<()> {
    let git = scan.checkout.git();
    let paths = git.changed_between(base, scan.head)?;
    let conversions = conversions(&git.feed(&ASK_ATTRIBUTES, &nul_terminated(&paths))?);
    for path in paths {
        let committed = scan.trees.file(scan.head, &path)?;
        let size =
            fs::symlink_metadata(path.under(&scan.checkout.root)).map_or(0, |meta| meta.len());
        let conversion = conversions.get(&path).copied().unwrap_or_default();
        let base = scan.trees.file(base, &path)?;
        changes
            .entry(path)
            .or_insert(Change {
                staged: committed,
                disk: committed,
                size,
                conversion,
                ..Change::default()
            })
            .base = base;
    }
    Ok(())
}
