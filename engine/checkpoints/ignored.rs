//! Naming what git ignores. No checkpoint holds it, and a rewind must not let the user think otherwise.

use std::collections::VecDeque;
use std::path::Path;

use crate::error::Result;
use crate::git::{Checkout, nul_separated};
use crate::object::{Mode, RepoPath};
use crate::work::Scan;

const FOLDERS: usize = 32;
const NAMES: usize = 200;

/// What lies in the committed folders nearest the root, and is neither committed nor reported as new.
/// Asking git would walk the whole checkout a second time, at every checkpoint.
pub(super) fn ignored_near_root(scan: &mut Scan) -> Result<Vec<RepoPath>> {
    let root = scan.checkout.root.clone();
    let mut folders = VecDeque::from([RepoPath::default()]);
    let mut ignored = Vec::new();
    for _ in 0..FOLDERS {
        let Some(folder) = folders.pop_front() else {
            break;
        };
        let entries = std::fs::read_dir(folder.under(&root)).into_iter().flatten();
        let mut places: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        places.sort();
        for place in places {
            let path = RepoPath::from_relative(place.strip_prefix(&root).unwrap_or(&place));
            match scan.trees.entry(scan.head, &path)? {
                Some(entry) if entry.mode == Mode::Tree => folders.push_back(path),
                None if path.is_safe()
                    && !has_change_within(scan, &path)
                    && !is_empty_folder(&place) =>
                {
                    ignored.push(path);
                }
                _ => {}
            }
        }
    }
    ignored.truncate(NAMES);
    Ok(ignored)
}

fn has_change_within(scan: &Scan, path: &RepoPath) -> bool {
    let inside = RepoPath::new([path.as_bytes(), b"/"].concat());
    let first_inside = scan.changes.range(inside..).next();
    scan.changes.contains_key(path) || first_inside.is_some_and(|(other, _)| other.is_within(path))
}

fn is_empty_folder(place: &Path) -> bool {
    !place.is_symlink()
        && place
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
}

/// All that git ignores now. A folder stands for what it holds.
pub(super) fn ignored_now(checkout: &Checkout) -> Result<Vec<RepoPath>> {
    let listing = checkout.git().run(&[
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ])?;
    let paths =
        nul_separated(&listing).map(|path| RepoPath::new(path.strip_suffix(b"/").unwrap_or(path)));
    Ok(paths.filter(RepoPath::is_safe).take(NAMES).collect())
}
