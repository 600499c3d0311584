//! Noticing that much work has gone between two checkpoints. The one before is then thinned last.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use crate::error::Result;
use crate::object::{Version, Work};
use crate::work::Scan;

const MANY_FILES: usize = 5;
const MANY_BYTES: u64 = 16 << 10;

/// Whether commits were dropped, or files were deleted, reverted, cut short or overwritten: many of
/// them, much of their content, or half of the `earlier_bytes` that were uncommitted.
pub(super) fn is_large_loss(
    scan: &mut Scan,
    earlier: &Work,
    earlier_bytes: u64,
    work: &Work,
) -> Result<bool> {
    let mut files = 0;
    let mut bytes = 0;
    for file in &earlier.files {
        let base = file.base.as_ref().map(Version::entry);
        let on_disk = scan.on_disk(&file.path)?;
        let in_index = scan.in_index(&file.path)?;
        let only_staged = file
            .staged
            .as_ref()
            .filter(|staged| file.disk.as_ref().is_none_or(|disk| disk.oid != staged.oid));
        for (then, now) in [(file.disk.as_ref(), on_disk), (only_staged, in_index)] {
            let is_still_there =
                |then: &&Version| [base, on_disk, in_index].contains(&Some(then.entry()));
            if let Some(then) = then.filter(|then| !is_still_there(then))
                && (now.is_none() || now == base)
            {
                files += 1;
                bytes += then.size();
            }
        }
        if let (Some(then), Some(now)) = (
            &file.disk,
            work.file(&file.path).and_then(|file| file.disk.as_ref()),
        ) {
            bytes += lost_by_edit(then, now, &file.path.under(&scan.checkout.root));
        }
    }
    if files >= MANY_FILES || bytes >= MANY_BYTES || (bytes > 0 && 2 * bytes >= earlier_bytes) {
        return Ok(true);
    }
    let has_moved = scan.head != earlier.head && scan.branch == earlier.branch;
    Ok(has_moved && scan.checkout.git().is_ancestor(scan.head, earlier.head)?)
}

/// An edit leaves most chunks of a large file alone. If none is left, the file was overwritten.
fn lost_by_edit(then: &Version, now: &Version, place: &Path) -> u64 {
    let [old, new] =
        [then, now].map(|version| version.content.iter().flat_map(|content| &content.chunks));
    if then.size() >= MANY_BYTES
        && then.oid != now.oid
        && old.collect::<HashSet<_>>().is_disjoint(&new.collect())
        && is_text(place)
    {
        return then.size();
    }
    then.size().saturating_sub(now.size())
}

/// An image or an archive that is made anew at every turn is no loss.
fn is_text(place: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(place).and_then(|file| file.take(8 << 10).read_to_end(&mut start));
    read.is_ok() && !start.contains(&0)
}
