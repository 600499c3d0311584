//! Showing a file that moved as one change.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::object::{FileChange, RepoPath, Work};

/// Drops the files that did not change, and joins each deleted one to an added one with its content, or
/// else to the only added one with its name. Returns the old path of each that moved.
pub fn with_renames(work: &mut Work) -> BTreeMap<RepoPath, RepoPath> {
    let files = &mut work.files;
    files.retain(FileChange::is_changed);
    let mut by_content = HashMap::new();
    let mut by_name: HashMap<Vec<u8>, Vec<usize>> = HashMap::new();
    for (at, file) in files
        .iter()
        .enumerate()
        .filter(|(_, file)| file.disk.is_none())
    {
        by_content.extend(file.base.as_ref().map(|base| (base.oid, at)));
        by_name
            .entry(file.path.file_name().into())
            .or_default()
            .push(at);
    }
    let mut moved = BTreeMap::new();
    let mut taken = HashSet::new();
    for is_exact in [true, false] {
        for at in 0..files.len() {
            let Some(new) = files[at].disk.as_ref().filter(|_| files[at].base.is_none()) else {
                continue;
            };
            let source = match by_name.get(files[at].path.file_name()).map(Vec::as_slice) {
                _ if is_exact => by_content.get(&new.oid).copied(),
                Some([only]) => Some(*only),
                _ => None,
            };
            if let Some(source) = source.filter(|source| taken.insert(*source)) {
                files[at].base = files[source].base.take();
                moved.insert(files[at].path.clone(), files[source].path.clone());
            }
        }
    }
    files.retain(|file| file.base.is_some() || file.disk.is_some());
    moved
}
