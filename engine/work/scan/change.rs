//! One path as the commit, the index and the disk have it, by kinds and ids alone.

use crate::object::{Id, Mode, RepoPath};
use crate::work::convert::Conversion;
use crate::work::trees::TreeEntry;

#[derive(Clone, Debug, Default)]
pub(crate) struct Change {
    pub base: Option<TreeEntry>,
    pub staged: Option<TreeEntry>,
    pub disk: Option<TreeEntry>,
    /// The mode that `git add --intent-to-add` noted.
    pub intended: Option<Mode>,
    pub unmerged: bool,
    pub size: u64,
    pub permissions: Option<u32>,
    pub(in crate::work) conversion: Conversion,
}

/// Equal for the same changes at the same paths.
pub(crate) fn key_of_changes<'a>(
    changes: impl IntoIterator<Item = (&'a RepoPath, &'a Change)>,
) -> Id {
    let mut bytes = Vec::new();
    for (path, change) in changes {
        bytes.extend(path.as_bytes());
        bytes.extend([0, change.unmerged.into(), change.conversion as u8]);
        bytes.extend(change.size.to_le_bytes());
        bytes.extend(change.permissions.unwrap_or(u32::MAX).to_le_bytes());
        describe(
            &mut bytes,
            change.intended,
            [change.base, change.staged, change.disk],
        );
    }
    Id::of(&bytes)
}

/// Appends bytes for hashing. CBOR would cost more than the look at the file did.
pub(super) fn describe(
    bytes: &mut Vec<u8>,
    intended: Option<Mode>,
    entries: impl IntoIterator<Item = Option<TreeEntry>>,
) {
    let code = |mode: Option<Mode>| mode.map_or(u8::MAX, |mode| mode as u8);
    bytes.push(code(intended));
    for entry in entries {
        bytes.push(code(entry.map(|entry| entry.mode)));
        bytes.extend(entry.as_ref().map_or(&[][..], |entry| entry.oid.as_bytes()));
    }
}
