//! Turning a scan into a work state. A file is carried byte for byte, or left out and named.

mod released;
mod rules;
mod tree_state;
mod unpushed;
mod withheld;

use std::collections::BTreeMap;
use std::fs;

pub(crate) use self::released::{note_allowed, note_restored};
pub(crate) use self::rules::Rules;
pub(crate) use self::unpushed::{StoredCommits, Unpushed};
use self::unpushed::{carry, flatten, lfs_content};
use self::withheld::{Screen, hold_renamed, in_git};
use crate::config::Limits;
use crate::error::{ErrorKind, Result};
use crate::object::{Content, FileChange, GitKind, Mode, Oid, RepoPath, Skipped, Version, Work};
use crate::secrets::is_secret_file;
use crate::store::{Draft, Writer};
use crate::text::size;
use crate::work::convert::{Conversion, as_stored};
use crate::work::scan::{Change, Scan};
use crate::work::trees::{AT_ONCE, TreeEntry};

/// `not_restored` has the paths that a restore left out, with what each held here at the time.
pub(crate) fn capture(
    scan: &mut Scan,
    writer: &mut Writer,
    draft: &mut Draft,
    rules: &Rules,
    unpushed: Option<&Unpushed>,
    not_restored: &BTreeMap<RepoPath, Option<Oid>>,
) -> Result<Work> {
    let mut work = Work {
        branch: scan.branch.clone(),
        head: scan.head,
        commits: None,
        flattened: None,
        on_default: false,
        files: Vec::new(),
        lfs: Vec::new(),
        skipped: Vec::new(),
        tree: scan.state_under(rules)?,
    };
    let mut changes = scan.changes.clone();
    if let Some(unpushed) = unpushed {
        match unpushed.already_stored(scan.head) {
            Some(commits) => work.commits = Some(commits),
            None => match carry(scan, writer, unpushed, rules)? {
                Ok(commits) => work.commits = Some(draft.node(&[], &commits)),
                Err(reason) => {
                    work.head = unpushed.bases.first().copied();
                    work.flattened = Some(reason);
                    flatten(scan, work.head, &mut changes)?;
                }
            },
        }
    }

    let mut skipped: BTreeMap<RepoPath, String> = scan
        .hidden
        .iter()
        .map(|(path, (why, _))| (path.clone(), (*why).into()))
        .collect();
    if let Some((file, name)) = scan.checkout.operation() {
        let reason = format!("a {name} is in progress: its files are carried, its state is not");
        skipped.insert(RepoPath::new(format!(".git/{file}")), reason);
    }
    for (path, held) in not_restored {
        if scan.on_disk(path)?.map(|entry| entry.oid) == *held {
            changes.remove(path);
            skipped.insert(
                path.clone(),
                "the snapshot restored here did not bring it".into(),
            );
        }
    }
    changes.retain(|path, change| {
        if change
            .disk
            .or(change.base)
            .is_some_and(|entry| entry.mode == Mode::Submodule)
            && change.disk != change.staged
        {
            let what = if change.staged.is_some() {
                "the submodule is at another commit"
            } else {
                "it is a nested repository"
            };
            skipped.entry(path.clone()).or_insert(what.into());
            change.disk = change.staged;
        }
        if !path.is_safe() {
            skipped.insert(path.clone(), "restore would refuse this path".into());
        } else if change.unmerged {
            skipped.insert(
                path.clone(),
                "unmerged: the file is carried with its conflict markers, its stages are not"
                    .into(),
            );
        }
        path.is_safe()
            && (change.intended.is_some()
                || change.disk != change.base
                || change.staged != change.base)
    });
    let mut screen = Screen::new(rules, &changes);
    let mut left_out = changes.clone();
    left_out.retain(|_, change| change.base.is_none());
    keep_within_limits(scan, &mut changes, &mut skipped, rules.limits)?;

    let mut moved = false;
    let bases: Vec<_> = changes
        .values()
        .map(|change| change.base.filter(|base| base.mode != Mode::Submodule))
        .collect();
    for (number, (path, change)) in changes.into_iter().enumerate() {
        if number % AT_ONCE == 0 {
            scan.trees.read_ahead(
                bases[number..]
                    .iter()
                    .take(AT_ONCE)
                    .flatten()
                    .map(|base| base.oid)
                    .collect(),
            )?;
        }
        match carry_file(
            scan,
            writer,
            rules,
            &mut screen,
            &path,
            &change,
            &mut work.lfs,
        )? {
            Ok(file) => {
                // A file that changed since the scan is carried as read, and the digest follows it.
                let read = file.disk.as_ref().map(Version::entry);
                if let Some(known) = scan.changes.get_mut(&path).filter(|_| read != change.disk) {
                    known.disk = read;
                    moved = true;
                }
                left_out.remove(&path);
                work.files.push(file);
            }
            Err(reason) => drop(skipped.insert(path, reason)),
        }
    }
    hold_renamed(scan, &left_out, &mut work.files, &mut skipped)?;
    if moved {
        work.tree = scan.state_under(rules)?;
    }
    work.skipped = skipped
        .into_iter()
        .map(|(path, reason)| Skipped { path, reason })
        .collect();
    Ok(work)
}

/// Drops files over the limit, then the largest untracked folders, then the largest other files.
fn keep_within_limits(
    scan: &mut Scan,
    changes: &mut BTreeMap<RepoPath, Change>,
    skipped: &mut BTreeMap<RepoPath, String>,
    limits: Limits,
) -> Result<()> {
    for (path, change) in changes.extract_if(.., |_, change| change.size > limits.file_bytes) {
        skipped.insert(
            path,
            format!(
                "{} is over the limit of {} for one file",
                size(change.size),
                size(limits.file_bytes)
            ),
        );
    }
    let mut bytes = changes.values().map(|change| change.size).sum::<u64>();
    let mut files = changes.len();
    let fits = |bytes, files| bytes <= limits.work_bytes && files <= limits.work_files;
    if fits(bytes, files) {
        return Ok(());
    }
    let mut groups = BTreeMap::<(bool, RepoPath), (u64, Vec<RepoPath>)>::new();
    for (path, change) in changes.iter() {
        let untracked = change.base.is_none() && change.staged.is_none();
        let mut group = path.clone();
        for folder in path.folders().filter(|_| untracked) {
            if scan.trees.entry(scan.head, &folder)?.is_none() {
                group = folder;
                break;
            }
        }
        let (bytes, members) = groups.entry((!untracked, group)).or_default();
        *bytes += change.size;
        members.push(path.clone());
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    let by_count = files > limits.work_files;
    groups.sort_by_key(|((tracked, _), (bytes, members))| {
        (
            *tracked,
            std::cmp::Reverse((if by_count { members.len() } else { 0 }, *bytes)),
        )
    });
    for ((_, group), (group_bytes, members)) in groups {
        if fits(bytes, files) {
            break;
        }
        bytes -= group_bytes;
        files -= members.len();
        let amount = format!(
            "{} in {}",
            size(group_bytes),
            crate::text::count(members.len(), "file")
        );
        skipped.insert(
            group,
            format!(
                "{amount} would pass the limit of {} and {} files",
                size(limits.work_bytes),
                limits.work_files
            ),
        );
        for path in &members {
            changes.remove(path);
        }
    }
    Ok(())
}

/// The inner error is the reason for leaving the file out.
fn carry_file(
    scan: &mut Scan,
    writer: &mut Writer,
    rules: &Rules,
    screen: &mut Screen,
    path: &RepoPath,
    change: &Change,
    lfs: &mut Vec<Content>,
) -> Result<Result<FileChange, String>> {
    if let Some(reason) = screen.by_name(scan, path, change)? {
        return Ok(Err(reason));
    }
    let mut base = in_git(scan, change.base, rules.limits.file_bytes)?;
    let staged = if change.staged == change.base {
        None
    } else {
        in_git(scan, change.staged, rules.limits.file_bytes)?
    };
    if staged.is_none()
        && change.staged != change.base
        && change
            .staged
            .is_some_and(|entry| entry.mode != Mode::Submodule)
    {
        return Ok(Err(format!(
            "its staged version is over the limit of {} for one file",
            size(rules.limits.file_bytes)
        )));
    }
    let disk = match change.disk.filter(|entry| entry.mode != Mode::Submodule) {
        None => None,
        Some(entry) => match read_disk(scan, path, change, entry)? {
            None => return Ok(Err("it could not be read".into())),
            read => read,
        },
    };
    let staged_lfs = staged
        .as_deref()
        .map(|pointer| lfs_content(scan, pointer, rules))
        .transpose()?
        .flatten();

    let committed = base.as_deref().unwrap_or_default();
    let new = [
        staged.as_deref(),
        staged_lfs.as_deref(),
        disk.as_ref().map(|(_, bytes)| bytes.as_slice()),
    ];
    for new in new.into_iter().flatten() {
        if let Some(reason) = screen.by_content(scan, path, committed, new)? {
            return Ok(Err(reason));
        }
    }
    let committed_secret = rules.secrets.first_in(path, committed).is_some();
    // The committed version only serves to show the change, so it is spared where it would leak.
    let is_private =
        (committed_secret || is_secret_file(path)) && !screen.others_have_commits(scan)?;
    if is_private || rules.secrets.has_purged(committed) {
        base = None;
    }

    let mut store =
        |bytes: Option<&[u8]>| match bytes.map(|bytes| writer.add_content(bytes)).transpose() {
            Err(purged) if purged.kind() == ErrorKind::Secret => Ok(Err(purged.to_string())),
            other => other.map(Ok),
        };
    let stored = (
        store(disk.as_ref().map(|(_, bytes)| bytes.as_slice()))?,
        store(staged.as_deref())?,
        store(staged_lfs.as_deref())?,
    );
    let (on_disk, in_index) = match stored {
        (Ok(disk), Ok(staged), Ok(object)) => {
            lfs.extend(object);
            (disk, staged)
        }
        (Err(reason), ..) | (_, Err(reason), _) | (.., Err(reason)) => return Ok(Err(reason)),
    };
    let in_head = store(base.as_deref())?.unwrap_or_default();
    let with = |entry: Option<TreeEntry>, content| {
        entry.map(|entry| Version {
            content,
            ..entry.in_git()
        })
    };
    Ok(Ok(FileChange {
        path: path.clone(),
        base: with(change.base, in_head),
        staged: with(change.staged, in_index),
        disk: match disk {
            Some((version, _)) => Some(Version {
                content: on_disk,
                ..version
            }),
            None => with(change.disk, None),
        },
        intended: change.intended,
        committed_secret,
    }))
}

/// The bytes to carry for a file on disk. A symlink is its own text; it is never followed.
fn read_disk(
    scan: &mut Scan,
    path: &RepoPath,
    change: &Change,
    entry: TreeEntry,
) -> Result<Option<(Version, Vec<u8>)>> {
    let place = path.under(&scan.checkout.root);
    let read = match fs::symlink_metadata(&place) {
        Ok(meta) if meta.is_symlink() => fs::read_link(&place)
            .map(|target| target.into_os_string().into_encoded_bytes())
            .ok(),
        Ok(meta) if meta.is_file() => fs::read(&place).ok(),
        _ => None,
    };
    let as_staged = change.staged == Some(entry);
    let filtered = change.conversion == Conversion::Filter && entry.mode.is_regular();
    if as_staged && (read.is_none() || filtered || scan.hidden.contains_key(path)) {
        return Ok(Some((entry.in_git(), scan.trees.blob(entry.oid)?)));
    }
    let Some(mut bytes) = read else {
        return Ok(None);
    };
    if filtered {
        bytes = as_stored(&scan.checkout.git(), path, &bytes)?;
    }
    let is_converted =
        !filtered && (change.conversion != Conversion::None || bytes.contains(&b'\r'));
    let oid = if is_converted {
        entry.oid
    } else {
        scan.algorithm.hash(GitKind::Blob, &bytes)
    };
    Ok(Some((
        Version {
            mode: entry.mode,
            oid,
            content: None,
            raw: !filtered,
        },
        bytes,
    )))
}
