//! The lines that differ between two texts, with the lines around them.

use imara_diff::{Diff, InternedInput};

const CONTEXT: usize = 3;
const MAX_LINES: usize = 1_000_000;

pub struct Hunk<'a> {
    pub header: String,
    pub lines: Vec<DiffLine<'a>>,
}

pub struct DiffLine<'a> {
    /// Its line numbers; one is `None` on an added or removed line.
    pub old: Option<usize>,
    pub new: Option<usize>,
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
    let hunk = |group: &[imara_diff::Hunk]| {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let lead = CONTEXT.min(first.before.start as usize);
        let (old_start, new_start) = (
            first.before.start as usize - lead,
            first.after.start as usize - lead,
        );
        let old_end = input.before.len().min(last.before.end as usize + CONTEXT);
        let new_end = last.after.end as usize + (old_end - last.before.end as usize);
        let (mut a, mut b, mut lines) = (old_start, new_start, Vec::new());
        while a < old_end || b < new_end {
            let removed = a < old_end && diff.is_removed(a as u32);
            let added = !removed && b < new_end && diff.is_added(b as u32);
            let text = input.interner[if added {
                input.after[b]
            } else {
                input.before[a]
            }];
            (a, b) = (a + usize::from(!added), b + usize::from(!removed));
            lines.push(DiffLine {
                old: (!added).then_some(a),
                new: (!removed).then_some(b),
                text,
            });
        }
        let range = |start: usize, end: usize| {
            format!("{},{}", start + usize::from(end > start), end - start)
        };
        Hunk {
            header: format!(
                "@@ -{} +{} @@",
                range(old_start, old_end),
                range(new_start, new_end)
            ),
            lines,
        }
    };
    groups.map(hunk).collect()
}
