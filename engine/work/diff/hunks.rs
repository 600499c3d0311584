//! The lines that differ between two texts, with the lines around them.

use imara_diff::{Diff, InternedInput};

const CONTEXT: usize = 3;
const MAX_LINES: usize = 1_000_000;

/// Changed lines that lie close together, with three lines around them.
pub struct Hunk<'a> {
    /// The `@@` line.
    pub header: String,
    /// In the order of a patch.
    pub lines: Vec<DiffLine<'a>>,
}

/// One line of a hunk.
pub struct DiffLine<'a> {
    /// Its number before; `None` if it was added.
    pub old: Option<usize>,
    /// Its number after; `None` if it was removed.
    pub new: Option<usize>,
    /// With its line end, if it has one.
    pub text: &'a [u8],
}

/// As git judges it; or of so many lines that comparing them would take gigabytes.
pub(super) fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8000)].contains(&0)
        || memchr::memchr_iter(b'\n', bytes).nth(MAX_LINES).is_some()
}

pub(super) fn hunks<'a>(old: &'a [u8], new: &'a [u8]) -> Vec<Hunk<'a>> {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(imara_diff::Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let edits: Vec<_> = diff.hunks().collect();
    let groups = edits.chunk_by(|a, b| (b.before.start - a.before.end) as usize <= 2 * CONTEXT);
    groups.map(|group| hunk_of(&input, &diff, group)).collect()
}

/// One hunk for edits that lie close together.
fn hunk_of<'a>(
    input: &InternedInput<&'a [u8]>,
    diff: &Diff,
    edits: &[imara_diff::Hunk],
) -> Hunk<'a> {
    let first = &edits[0];
    let last = &edits[edits.len() - 1];
    let lead = CONTEXT.min(first.before.start as usize);
    let old_start = first.before.start as usize - lead;
    let new_start = first.after.start as usize - lead;
    let old_end = input.before.len().min(last.before.end as usize + CONTEXT);
    let new_end = last.after.end as usize + (old_end - last.before.end as usize);
    let mut old = old_start;
    let mut new = new_start;
    let mut lines = Vec::new();
    while old < old_end || new < new_end {
        let removed = old < old_end && diff.is_removed(old as u32);
        let added = !removed && new < new_end && diff.is_added(new as u32);
        let token = if added {
            input.after[new]
        } else {
            input.before[old]
        };
        old += usize::from(!added);
        new += usize::from(!removed);
        lines.push(DiffLine {
            old: (!added).then_some(old),
            new: (!removed).then_some(new),
            text: input.interner[token],
        });
    }
    let range =
        |start: usize, end: usize| format!("{},{}", start + usize::from(end > start), end - start);
    Hunk {
        header: format!(
            "@@ -{} +{} @@",
            range(old_start, old_end),
            range(new_start, new_end)
        ),
        lines,
    }
}
