//! Paths that the sender's disk could hold and this one cannot.

use std::collections::HashMap;
use std::path::Path;

use bstr::ByteSlice as _;
use unicode_normalization::UnicodeNormalization as _;

use crate::object::{RepoPath, Skipped};

const LONGEST_NAME: usize = 255;

/// Which names a disk takes, and which of them it takes for the same.
#[derive(Clone, Copy, Default)]
pub(super) struct DiskNames {
    folds_case: bool,
    /// As on macOS: a name is UTF-8, and its composed and decomposed forms are one.
    normalises: bool,
    is_windows: bool,
}

impl DiskNames {
    pub(super) fn of(root: &Path) -> Self {
        Self {
            folds_case: root.join(".GIT").exists(),
            normalises: cfg!(target_os = "macos"),
            is_windows: cfg!(windows),
        }
    }

    /// Equal for two paths that lead to one file.
    pub(super) fn key(self, path: &RepoPath) -> Vec<u8> {
        let Some(text) = path
            .as_bytes()
            .to_str()
            .ok()
            .filter(|_| self.folds_case || self.normalises)
        else {
            return path.as_bytes().into();
        };
        let text: String = if self.normalises {
            text.nfc().collect()
        } else {
            text.into()
        };
        if self.folds_case {
            text.to_lowercase().into()
        } else {
            text.into()
        }
    }

    fn refuses(self, name: &[u8]) -> Option<&'static str> {
        let counts_characters = self.normalises || self.is_windows;
        let length = match name.to_str() {
            Ok(text) if counts_characters => text.encode_utf16().count(),
            Err(_) if counts_characters => return Some("this disk takes only names in UTF-8"),
            _ => name.len(),
        };
        let is_reserved = |byte: &u8| *byte < b' ' || b"<>:\"|?*".contains(byte);
        if self.is_windows && name.iter().any(is_reserved) {
            return Some("Windows does not allow a character in its name");
        }
        (length > LONGEST_NAME).then_some("a name in it is too long for this disk")
    }

    /// Those of `written` that cannot be. `staying` lists what a folder holds that is not deleted. Of
    /// two paths that are one here, the one that is already there wins, or else the first.
    pub(super) fn unholdable<'a>(
        self,
        written: impl Iterator<Item = &'a RepoPath>,
        mut staying: impl FnMut(&RepoPath) -> Vec<(RepoPath, bool)>,
    ) -> Vec<Skipped> {
        let mut taken = HashMap::<Vec<u8>, (RepoPath, bool)>::new();
        let mut listed = std::collections::HashSet::new();
        let mut skipped = Vec::new();
        for path in written {
            let mut reason = path
                .parts()
                .find_map(|name| self.refuses(name))
                .map(String::from);
            let mut folder = RepoPath::default();
            for (part, is_folder) in path
                .folders()
                .map(|folder| (folder, true))
                .chain([(path.clone(), false)])
            {
                if reason.is_some() || !(self.folds_case || self.normalises) {
                    break;
                }
                if listed.insert(folder.clone()) {
                    for there in staying(&folder) {
                        taken.entry(self.key(&there.0)).or_insert(there);
                    }
                }
                let (twin, twin_is_folder) = taken
                    .entry(self.key(&part))
                    .or_insert((part.clone(), is_folder));
                // Two folders simply become one.
                if *twin != part && !(is_folder && *twin_is_folder) {
                    reason = Some(format!("this disk cannot tell it from {twin}"));
                }
                folder = part;
            }
            skipped.extend(reason.map(|reason| Skipped {
                path: path.clone(),
                reason,
            }));
        }
        skipped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAC: DiskNames = DiskNames {
        folds_case: true,
        normalises: true,
        is_windows: false,
    };

    fn left_out(disk: DiskNames, there: &[&str], written: &[&[u8]]) -> Vec<String> {
        let written: Vec<_> = written.iter().map(|path| RepoPath::new(*path)).collect();
        let staying = |folder: &RepoPath| {
            let at_root = there.iter().filter(|_| folder.as_bytes().is_empty());
            at_root.map(|name| (RepoPath::new(*name), false)).collect()
        };
        let skipped = disk.unholdable(written.iter(), staying);
        skipped
            .iter()
            .map(|file| format!("{}: {}", file.path, file.reason))
            .collect()
    }

    #[test]
    fn of_names_that_are_one_on_this_disk_only_one_is_written() {
        let written = [
            "Docs",
            "Src/a",
            "caf\u{e9}",
            "cafe\u{301}",
            "docs/x",
            "readme",
            "src/A",
            "src/b",
            "README",
        ]
        .map(str::as_bytes);
        assert_eq!(
            left_out(MAC, &["README"], &written),
            [
                "cafe\u{301}: this disk cannot tell it from caf\u{e9}",
                "docs/x: this disk cannot tell it from Docs",
                "readme: this disk cannot tell it from README",
                "src/A: this disk cannot tell it from Src/a",
            ]
        );
        assert!(left_out(DiskNames::default(), &["README"], &written).is_empty());
    }

    #[test]
    fn each_disk_refuses_its_own_kinds_of_name() {
        let long = "日".repeat(100);
        let written = [b"latin\xe9", long.as_bytes(), b"what?"];
        let windows = DiskNames {
            is_windows: true,
            ..DiskNames::default()
        };
        for (disk, reasons) in [
            (DiskNames::default(), &["too long"][..]),
            (MAC, &["UTF-8"]),
            (windows, &["UTF-8", "Windows"]),
        ] {
            let found = left_out(disk, &[], &written);
            assert_eq!(found.len(), reasons.len(), "{found:?}");
            assert!(
                found
                    .iter()
                    .zip(reasons)
                    .all(|(line, reason)| line.contains(reason)),
                "{found:?}"
            );
        }
    }
}
