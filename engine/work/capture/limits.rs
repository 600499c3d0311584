//! Leaving out what would make the work too large.

use std::collections::BTreeMap;

use crate::config::Limits;
use crate::error::Result;
use crate::object::RepoPath;
use crate::text::size;
use crate::work::scan::{Change, Scan};

/// What searching and storing take beside a file's content.
const WORKING_MEMORY: u64 = 64 << 20;
const ALWAYS_FITS: u64 = 4 << 20;

/// Whether `bytes` more can be held. A file that is left out is named, but a process that runs out of
/// memory saves nothing.
pub(super) fn fits_in_memory(bytes: u64) -> bool {
    if bytes <= ALWAYS_FITS {
        return true;
    }
    // A container's limit refuses nothing, it kills. One file may be held in three versions.
    let container = std::fs::read_to_string("/sys/fs/cgroup/memory.max").unwrap_or_default();
    let most = container.trim().parse().unwrap_or(u64::MAX);
    bytes <= most.saturating_sub(WORKING_MEMORY) / 3
        && can_reserve(bytes.saturating_add(WORKING_MEMORY))
}

/// The memory is never touched, so this costs two system calls.
fn can_reserve(bytes: u64) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_reserved =
        usize::try_from(bytes).is_ok_and(|bytes| probe.try_reserve_exact(bytes).is_ok());
    std::hint::black_box(&probe);
    is_reserved
}

/// Takes out and returns files over the limit, then the largest untracked folders, then the largest other files.
pub(super) fn keep_within_limits(
    scan: &mut Scan,
    changes: &mut BTreeMap<RepoPath, Change>,
    skipped: &mut BTreeMap<RepoPath, String>,
    limits: Limits,
) -> Result<BTreeMap<RepoPath, Change>> {
    let mut dropped: BTreeMap<_, _> = changes
        .extract_if(.., |_, change| change.size > limits.file_bytes)
        .collect();
    for (path, change) in &dropped {
        skipped.insert(
            path.clone(),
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
        return Ok(dropped);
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
        dropped.extend(members.iter().filter_map(|path| changes.remove_entry(path)));
    }
    Ok(dropped)
}
