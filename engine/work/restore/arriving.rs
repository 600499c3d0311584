//! Leaving out of arriving work what is purged, and what passes this checkout's limits.

use crate::config::Limits;
use crate::error::{ErrorKind, Result};
use crate::object::{Content, FileChange, Skipped, Work};
use crate::store::Objects;
use crate::text::size;
use crate::work::Paths;

const RAISE: &str = "raise `limits` in .nests/config.json";

fn contents(file: &FileChange) -> impl Iterator<Item = &Content> {
    [&file.disk, &file.staged]
        .into_iter()
        .flatten()
        .filter_map(|version| version.content.as_ref())
}

pub(super) fn skip_purged(objects: &Objects, work: &mut Work) {
    skip(work, "content was purged", |content| {
        objects.is_purged(content)
    });
}

/// A few stored bytes can stand for any amount, so the sender's limits are not taken on trust.
pub(super) fn hold_to_limits(
    objects: &Objects,
    work: &mut Work,
    limits: Limits,
    paths: &Paths,
) -> Result<()> {
    let is_too_large = |content: &Content| content.size > limits.file_bytes;
    let most = size(limits.file_bytes);
    skip(
        work,
        &format!("size is over this checkout's limit of {most} for one file; {RAISE} to get it"),
        is_too_large,
    );
    work.lfs.retain(|content| !is_too_large(content));

    let files: Vec<_> = work
        .files
        .iter()
        .filter(|file| paths.covers(&file.path))
        .collect();
    let on_disk = files
        .iter()
        .filter_map(|file| contents(file).map(|content| content.size).max());
    let mut parts = vec![
        ("files", on_disk.collect::<Vec<_>>()),
        (
            "LFS objects",
            work.lfs.iter().map(|content| content.size).collect(),
        ),
    ];
    if let Some(commits) = work.commits {
        let commits = objects.get(commits)?.body;
        parts.push((
            "commits",
            commits
                .objects
                .iter()
                .map(|object| object.content.size)
                .collect(),
        ));
        parts.push((
            "commits' LFS objects",
            commits.lfs.iter().map(|content| content.size).collect(),
        ));
    }
    for (what, sizes) in parts {
        let bytes = sizes.iter().copied().fold(0, u64::saturating_add);
        if bytes > limits.work_bytes
            || sizes.len() > limits.work_files
            || sizes.iter().any(|size| *size > limits.file_bytes)
        {
            let error = ErrorKind::TooLarge.error(format!(
                "the snapshot's {what} ({} in {} parts) pass this checkout's limits of {} and {} files, at most {most} each",
                size(bytes), sizes.len(), size(limits.work_bytes), limits.work_files
            ));
            return Err(error.with_hint(format!(
                "Nothing was changed. If you trust the sender, {RAISE}."
            )));
        }
    }
    Ok(())
}

/// Moves the files with such content to those that the work does not carry.
fn skip(work: &mut Work, why: &str, is_lost: impl Fn(&Content) -> bool) {
    let lost: Vec<_> = work
        .files
        .extract_if(.., |file| contents(file).any(&is_lost))
        .collect();
    // The content that would show a rename is gone, so a new file's id or name must do.
    let was_renamed = |file: &mut FileChange| {
        let Some(base) = file.base.as_ref().filter(|_| file.disk.is_none()) else {
            return false;
        };
        lost.iter().filter(|new| new.base.is_none()).any(|new| {
            new.path.file_name() == file.path.file_name()
                || new.disk.as_ref().is_some_and(|disk| disk.oid == base.oid)
        })
    };
    for file in work.files.extract_if(.., was_renamed) {
        work.skipped.push(Skipped {
            path: file.path,
            reason: format!("it was renamed to a file whose {why}"),
        });
    }
    for file in lost {
        work.skipped.push(Skipped {
            path: file.path,
            reason: format!("its {why}"),
        });
    }
    work.skipped.sort_by(|a, b| a.path.cmp(&b.path));
}
