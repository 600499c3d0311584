//! The patterns that say which untracked files git ignores in a folder.

use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice as _;
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;

/// One file's patterns, which go before those of the files above it.
pub(super) struct Ignores {
    patterns: Search,
    /// The length of its folder's path.
    prefix: usize,
    outer: Option<Arc<Self>>,
}

impl Ignores {
    /// Like git, it passes over a file that cannot be read.
    pub(super) fn read(file: &Path, prefix: usize, outer: Option<Arc<Self>>) -> Arc<Self> {
        let mut patterns = Search::default();
        let _ = std::fs::read(file)
            .and_then(|bytes| patterns.add_patterns_buffer(&bytes, file, None, Default::default()));
        Arc::new(Self {
            patterns,
            prefix,
            outer,
        })
    }

    pub(super) fn cover(&self, path: &[u8], is_folder: bool) -> bool {
        let mut files = std::iter::successors(Some(self), |file| file.outer.as_deref());
        let last_word = files.find_map(|file| {
            file.patterns.pattern_matching_relative_path(
                path[file.prefix..].as_bstr(),
                Some(is_folder),
                Case::Sensitive,
            )
        });
        last_word.is_some_and(|found| !found.pattern.is_negative())
    }
}
