//! Which files differ in a snapshot, or between two, with both versions of each.

mod hunks;
mod patch;
mod renames;
mod states;

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice as _;

pub use self::hunks::{DiffLine, Hunk};
use self::hunks::{hunks, is_binary};
pub(crate) use self::patch::write_hunks;
use self::patch::write_patch;
pub use self::renames::with_renames;
pub(crate) use self::states::differences;
use super::import::{Quarantine, import_commits};
use super::scan::Scan;
use crate::error::{ErrorKind, Remedy, Result};
use crate::git::{DETACHED, DefaultBranch, Git};
use crate::journal::State;
use crate::object::{ChunkId, FileChange, GitKind, Mode, RepoPath, Version, Work};
use crate::store::Objects;
use crate::work::hashing::Algorithm;
use crate::work::trees::{TreeEntry, Trees};
use crate::workspace::Workspace;

/// One file before and after.
pub struct FileDiff {
    /// From the root of the checkout.
    pub path: RepoPath,
    old: Option<Side>,
    new: Option<Side>,
}

struct Side {
    entry: TreeEntry,
    /// `None` if it was purged, is only on a remote, or is too large to carry or to load.
    bytes: Option<Vec<u8>>,
}

/// The chunks that diffing or restoring `work` reads.
pub fn chunks_for_diff(work: &Work) -> Vec<ChunkId> {
    let versions = work
        .files
        .iter()
        .flat_map(|file| [&file.base, &file.disk])
        .flatten();
    versions
        .filter_map(|version| version.content.as_ref())
        .flat_map(|content| content.chunks.clone())
        .collect()
}

/// `work`, with what its branch's commits changed among its files, and standing on the commit at
/// which the branch left the default one.
pub fn whole_change(objects: &Objects, mut work: Work) -> Result<Work> {
    let Some(committed) = work.committed else {
        return Ok(work);
    };
    let committed = objects.get(committed)?.body;
    let mut files: BTreeMap<_, _> = work
        .files
        .into_iter()
        .map(|file| (file.path.clone(), file))
        .collect();
    for file in committed.files.into_iter().filter(|file| !file.withheld) {
        let uncommitted = files.entry(file.path.clone()).or_insert(FileChange {
            path: file.path,
            base: None,
            staged: file.new.clone(),
            disk: file.new,
            intended: None,
            committed_secret: false,
        });
        uncommitted.base = file.old;
    }
    work.files = files.into_values().collect();
    work.head = Some(committed.fork);
    Ok(work)
}

/// All that `work` changed since its branch left the default one. It fetches what only a remote has.
pub(crate) fn diff_of_branch(
    workspace: &Workspace,
    state: &mut State,
    work: &Work,
) -> Result<Vec<FileDiff>> {
    let checkout = &workspace.checkout;
    state.fetch(workspace, chunks_for_diff(work))?;
    let quarantine = Quarantine::new(checkout)?;
    import_commits(
        workspace,
        state,
        &Scan::new(checkout)?,
        &quarantine.git,
        work,
        true,
    )?;
    let tips = DefaultBranch::of(checkout)?.tips_for(work.branch.as_deref().unwrap_or(DETACHED));
    let fork = match (work.committed, work.head) {
        (Some(committed), _) => Some(state.objects.get(committed)?.fork),
        (None, Some(head)) => quarantine.git.merge_base(head, &tips)?,
        (None, None) => None,
    };
    let start = Work {
        head: fork.or(work.head),
        files: Vec::new(),
        skipped: Vec::new(),
        ..work.clone()
    };
    between(&quarantine.git, &state.objects, &start, work)
}

/// The uncommitted changes of `first`, or with `second`, the changes from one to the other. It fetches
/// what only a remote has.
pub(crate) fn diff_stored(
    workspace: &Workspace,
    state: &mut State,
    first: &Work,
    second: Option<&Work>,
) -> Result<Vec<FileDiff>> {
    state.fetch(workspace, chunks_for_diff(first))?;
    let Some(second) = second else {
        return diff_of(&state.objects, first, u64::MAX).collect();
    };
    state.fetch(workspace, chunks_for_diff(second))?;
    let quarantine = Quarantine::new(&workspace.checkout)?;
    if first.head != second.head {
        let scan = Scan::new(&workspace.checkout)?;
        for work in [first, second] {
            import_commits(workspace, state, &scan, &quarantine.git, work, false)?;
        }
    }
    between(&quarantine.git, &state.objects, first, second)
}

fn side(objects: &Objects, version: &Version, max_bytes: u64) -> Result<Side> {
    let content = version
        .content
        .as_ref()
        .filter(|content| content.size <= max_bytes && objects.is_at_hand(content));
    let mut bytes = content
        .map(|content| objects.content(content))
        .transpose()?;
    let mut entry = version.entry();
    let id_of = |bytes: &[u8]| Algorithm::of(version.oid).hash(GitKind::Blob, bytes);
    if version.mode == Mode::Submodule {
        bytes = Some(format!("Subproject commit {}\n", version.oid).into_bytes());
    } else if let Some(raw) = bytes
        .as_mut()
        .filter(|raw| version.raw && id_of(raw) != version.oid)
    {
        // A patch is written in the line ends that git stores.
        match raw.replace("\r\n", "\n") {
            stored if id_of(&stored) == version.oid => *raw = stored,
            _ => entry.oid = id_of(raw),
        }
    }
    Ok(Side { entry, bytes })
}

/// A snapshot's uncommitted changes, one file at a time. It needs no git repository.
pub fn diff_of<'a>(
    objects: &'a Objects,
    work: &'a Work,
    max_bytes: u64,
) -> impl Iterator<Item = Result<FileDiff>> + 'a {
    let changed = work.files.iter().filter(|file| file.is_changed());
    changed.map(move |file| {
        let load = |version: &Option<Version>| {
            version
                .as_ref()
                .map(|version| side(objects, version, max_bytes))
                .transpose()
        };
        Ok(FileDiff {
            path: file.path.clone(),
            old: load(&file.base)?,
            new: load(&file.disk)?,
        })
    })
}

/// The changes from one snapshot's files to another's. `git` must see the commits of both.
fn between(git: &Git, objects: &Objects, from: &Work, to: &Work) -> Result<Vec<FileDiff>> {
    let [old, new] = [from, to].map(|work| {
        work.files
            .iter()
            .map(|file| (&file.path, file))
            .collect::<BTreeMap<_, _>>()
    });
    let moved = git.changed_between(from.head, to.head)?;
    let mut trees = Trees::new(git)?;
    let mut diffs = Vec::new();
    for path in moved
        .iter()
        .chain(old.keys().copied())
        .chain(new.keys().copied())
        .collect::<BTreeSet<_>>()
    {
        let unknown =
            |work: &Work, files: &BTreeMap<_, _>| !files.contains_key(path) && work.skips(path);
        if unknown(from, &old) || unknown(to, &new) {
            continue;
        }
        let mut load = |work: &Work, own: Option<&&FileChange>, other: Option<&&FileChange>| {
            let carried = own.map(|file| &file.disk).or(other
                .filter(|_| from.head == to.head)
                .map(|file| &file.base));
            match carried {
                Some(version) => version
                    .as_ref()
                    .map(|version| side(objects, version, u64::MAX))
                    .transpose(),
                None => match trees.file(work.head, path)? {
                    Some(entry) if entry.mode != Mode::Submodule => Ok(Some(Side {
                        entry,
                        bytes: Some(trees.blob(entry.oid)?),
                    })),
                    entry => entry
                        .map(|entry| side(objects, &entry.in_git(), 0))
                        .transpose(),
                },
            }
        };
        let diff = FileDiff {
            path: path.clone(),
            old: load(from, old.get(path), new.get(path))?,
            new: load(to, new.get(path), old.get(path))?,
        };
        if diff.old.as_ref().map(|side| side.entry) != diff.new.as_ref().map(|side| side.entry) {
            diffs.push(diff);
        }
    }
    Ok(diffs)
}

impl FileDiff {
    /// `added`, `deleted` or `modified`.
    pub fn status(&self) -> &'static str {
        match (&self.old, &self.new) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "modified",
        }
    }

    /// The old and the new mode as git writes them, if they differ.
    pub fn mode_change(&self) -> Option<[&'static str; 2]> {
        let modes = [self.old.as_ref()?, self.new.as_ref()?].map(|side| side.entry.mode);
        (modes[0] != modes[1]).then(|| modes.map(Mode::octal))
    }

    /// The old and the new bytes, if both are at hand. A side that does not exist is empty.
    pub fn contents(&self) -> Option<[&[u8]; 2]> {
        let [old, new] = [&self.old, &self.new].map(|side| {
            side.as_ref()
                .map_or(Some(&[][..]), |side| side.bytes.as_deref())
        });
        Some([old?, new?])
    }

    /// Whether the content of both sides is at hand.
    pub fn is_available(&self) -> bool {
        self.contents().is_some()
    }

    /// `None` for a binary file, or one whose content is not available.
    pub fn hunks(&self) -> Option<Vec<Hunk<'_>>> {
        self.contents()
            .filter(|sides| !sides.iter().any(|bytes| is_binary(bytes)))
            .map(|[old, new]| hunks(old, new))
    }

    /// The file's part of a patch that `git apply` takes.
    pub fn patch(&self) -> Result<Vec<u8>> {
        let unavailable = || {
            let error = ErrorKind::NotFound.error(format!(
                "the content of {} was purged, or was too large to carry",
                self.path
            ));
            error.with_remedy(Remedy::ShowSnapshot)
        };
        let [old, new] = self.contents().ok_or_else(unavailable)?;
        let [old, new] = [(&self.old, old), (&self.new, new)]
            .map(|(side, bytes)| side.as_ref().map(|side| (side.entry, bytes)));
        let mut patch = Vec::new();
        match (old, new) {
            // Git writes a change of type as a deletion and a creation.
            (Some((a, _)), Some((b, _)))
                if a.mode != b.mode && !(a.mode.is_regular() && b.mode.is_regular()) =>
            {
                write_patch(&mut patch, &self.path, old, None);
                write_patch(&mut patch, &self.path, None, new);
            }
            _ => write_patch(&mut patch, &self.path, old, new),
        }
        Ok(patch)
    }
}
