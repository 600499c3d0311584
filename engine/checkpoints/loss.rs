//! Noticing that much work has gone between two checkpoints. The one before is then thinned last.

use crate::error::Result;
use crate::object::{Version, Work};
use crate::work::Scan;

const MANY_FILES: usize = 5;
const MANY_BYTES: u64 = 16 << 10;

/// Whether commits were dropped, or files were deleted, reverted or cut short: many of them, much of
/// their content, or half of the `earlier_bytes` that were uncommitted.
pub(super) fn is_large_loss(scan: &mut Scan, earlier: &Work, earlier_bytes: u64) -> Result<bool> {
    let mut files = 0;
    let mut bytes = 0;
    for file in &earlier.files {
        let Some(then) = &file.disk else { continue };
        let now = scan.on_disk(&file.path)?;
        if now == Some(then.entry()) {
            continue;
        }
        if now.is_none() || now == file.base.as_ref().map(Version::entry) {
            files += 1;
            bytes += then.size();
        } else if let Some(change) = scan.changes.get(&file.path) {
            bytes += then.size().saturating_sub(change.size);
        }
    }
    if files >= MANY_FILES || bytes >= MANY_BYTES || (bytes > 0 && 2 * bytes >= earlier_bytes) {
        return Ok(true);
    }
    let has_moved = scan.head != earlier.head && scan.branch == earlier.branch;
    Ok(has_moved && scan.checkout.git().is_ancestor(scan.head, earlier.head)?)
}
