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
    /// gix may read one of these patterns, or of those above, otherwise than git.
    is_disputed: bool,
}

impl Ignores {
    /// Like git, it passes over a file that cannot be read.
    pub(super) fn read(file: &Path, prefix: usize, outer: Option<Arc<Self>>) -> Arc<Self> {
        let mut patterns = Search::default();
        let bytes = std::fs::read(file).unwrap_or_default();
        let is_read = patterns
            .add_patterns_buffer(&bytes, file, None, Default::default())
            .is_ok();
        let is_disputed = !is_read
            || has_disputed_pattern(&bytes)
            || outer.as_ref().is_some_and(|outer| outer.is_disputed);
        Arc::new(Self {
            patterns,
            prefix,
            outer,
            is_disputed,
        })
    }

    pub(super) fn is_disputed(&self) -> bool {
        self.is_disputed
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

/// Git ends a pattern at a NUL and at a last CR, and its versions differ on `name**/`.
fn has_disputed_pattern(bytes: &[u8]) -> bool {
    let joins_stars = |four: &[u8]| four.ends_with(b"**/") && !b"/\n!".contains(&four[0]);
    bytes.contains(&0)
        || bytes.ends_with(b"\r")
        || bytes.windows(4).any(joins_stars)
        || bytes.lines().any(|line| line == b"\t")
}
