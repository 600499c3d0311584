//! Differences between versions of files, as hunks for a page or as a patch for `git apply`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write as _;

use bstr::ByteSlice as _;
use imara_diff::{Diff, InternedInput};

use super::hashing::Algorithm;
use super::trees::{Entry, Trees};
use crate::error::{ErrorKind, Result};
use crate::object::{ChunkId, GitKind, Mode, RepoPath, Version, Work};
use crate::repo::Git;
use crate::store::Objects;

const CONTEXT: usize = 3;

#[non_exhaustive]
pub struct FileDiff {
    pub path: RepoPath,
    old: Option<Side>,
    new: Option<Side>,
}

struct Side {
    entry: Entry,
    /// `None` if it was purged, or too large to carry or to load.
    bytes: Option<Vec<u8>>,
}

#[non_exhaustive]
pub struct Hunk<'a> {
    pub header: String,
    pub lines: Vec<DiffLine<'a>>,
}

#[non_exhaustive]
pub struct DiffLine<'a> {
    /// Its line numbers; one is `None` on an added or removed line.
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub text: &'a [u8],
}

/// The chunks that diffing or restoring `work` reads.
pub fn chunks_for_diff(work: &Work) -> Vec<ChunkId> {
    let versions = work.files.iter().flat_map(|file| [&file.base, &file.disk]).flatten();
    versions
        .filter_map(|version| version.content.as_ref())
        .flat_map(|content| content.chunks.clone())
        .collect()
}

fn side(objects: &Objects, version: &Version, max_bytes: u64) -> Result<Side> {
    let content =
        version.content.as_ref().filter(|content| content.size <= max_bytes && !objects.is_purged(content));
    let mut bytes = content.map(|content| objects.content(content)).transpose()?;
    let mut entry = version.entry();
    let id_of = |bytes: &[u8]| Algorithm::of(version.oid).hash(GitKind::Blob, bytes);
    if version.mode == Mode::Submodule {
        bytes = Some(format!("Subproject commit {}\n", version.oid).into_bytes());
    } else if let Some(raw) = bytes.as_mut().filter(|raw| version.raw && id_of(raw) != version.oid) {
        // A patch is written in the line ends that git stores.
        match raw.replace("\r\n", "\n") {
            stored if id_of(&stored) == version.oid => *raw = stored,
            _ => entry.oid = id_of(raw),
        }
    }
    Ok(Side { entry, bytes })
}

/// A snapshot's uncommitted changes, one file at a time. It needs no git repository.
pub fn diff_of<'a>(
    objects: &'a Objects,
    work: &'a Work,
    max_bytes: u64,
) -> impl Iterator<Item = Result<FileDiff>> + 'a {
    let changed = work
        .files
        .iter()
        .filter(|file| file.base.as_ref().map(Version::entry) != file.disk.as_ref().map(Version::entry));
    changed.map(move |file| {
        let load = |version: &Option<Version>| {
            version.as_ref().map(|version| side(objects, version, max_bytes)).transpose()
        };
        Ok(FileDiff { path: file.path.clone(), old: load(&file.base)?, new: load(&file.disk)? })
    })
}

/// The changes from one snapshot's files to another's. `git` must see the commits of both.
pub(crate) fn between(git: &Git, objects: &Objects, from: &Work, to: &Work) -> Result<Vec<FileDiff>> {
    let [old, new] =
        [from, to].map(|work| work.files.iter().map(|file| (&file.path, file)).collect::<BTreeMap<_, _>>());
    let moved = git.changed_between(from.head, to.head)?;
    let mut trees = Trees::new(git)?;
    let mut diffs = Vec::new();
    for path in moved.iter().chain(old.keys().copied()).chain(new.keys().copied()).collect::<BTreeSet<_>>() {
        let unknown = |work: &Work, files: &BTreeMap<_, _>| {
            !files.contains_key(path) && work.skipped.iter().any(|s| path.is_within(&s.path))
        };
        if unknown(from, &old) || unknown(to, &new) {
            continue;
        }
        let mut load = |work: &Work,
                        own: Option<&&crate::object::FileChange>,
                        other: Option<&&crate::object::FileChange>| {
            let carried =
                own.map(|file| &file.disk).or(other.filter(|_| from.head == to.head).map(|file| &file.base));
            match carried {
                Some(version) => version.as_ref().map(|version| side(objects, version, u64::MAX)).transpose(),
                None => match trees.file(work.head, path)? {
                    Some(entry) if entry.mode != Mode::Submodule => {
                        Ok(Some(Side { entry, bytes: Some(trees.blob(entry.oid)?) }))
                    }
                    entry => entry.map(|entry| side(objects, &entry.in_git(), 0)).transpose(),
                },
            }
        };
        let diff = FileDiff {
            path: path.clone(),
            old: load(from, old.get(path), new.get(path))?,
            new: load(to, new.get(path), old.get(path))?,
        };
        if diff.old.as_ref().map(|side| side.entry) != diff.new.as_ref().map(|side| side.entry) {
            diffs.push(diff);
        }
    }
    Ok(diffs)
}

impl FileDiff {
    pub fn status(&self) -> &'static str {
        match (&self.old, &self.new) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "modified",
        }
    }

    fn contents(&self) -> Option<[&[u8]; 2]> {
        let [old, new] = [&self.old, &self.new]
            .map(|side| side.as_ref().map_or(Some(&[][..]), |side| side.bytes.as_deref()));
        Some([old?, new?])
    }

    pub fn is_available(&self) -> bool {
        self.contents().is_some()
    }

    /// `None` for a binary file, or one whose content is not available.
    pub fn hunks(&self) -> Option<Vec<Hunk<'_>>> {
        self.contents()
            .filter(|sides| !sides.iter().any(|bytes| is_binary(bytes)))
            .map(|[old, new]| hunks(old, new))
    }

    pub fn patch(&self) -> Result<Vec<u8>> {
        let unavailable = || {
            let error = ErrorKind::NotFound
                .error(format!("the content of {} was purged, or was too large to carry", self.path));
            error.with_hint("See the other files with: nests show")
        };
        let [old, new] = self.contents().ok_or_else(unavailable)?;
        let [old, new] = [(&self.old, old), (&self.new, new)]
            .map(|(side, bytes)| side.as_ref().map(|side| (side.entry, bytes)));
        let mut patch = Vec::new();
        match (old, new) {
            // Git writes a change of type as a deletion and a creation.
            (Some((a, _)), Some((b, _)))
                if a.mode != b.mode && !(a.mode.is_regular() && b.mode.is_regular()) =>
            {
                write_patch(&mut patch, &self.path, old, None);
                write_patch(&mut patch, &self.path, None, new);
            }
            _ => write_patch(&mut patch, &self.path, old, new),
        }
        Ok(patch)
    }
}

fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8000)].contains(&0)
}

pub(crate) fn hunks<'a>(old: &'a [u8], new: &'a [u8]) -> Vec<Hunk<'a>> {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(imara_diff::Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let edits: Vec<_> = diff.hunks().collect();
    let groups = edits.chunk_by(|a, b| (b.before.start - a.before.end) as usize <= 2 * CONTEXT);
    let hunk = |group: &[imara_diff::Hunk]| {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let lead = CONTEXT.min(first.before.start as usize);
        let (old_start, new_start) = (first.before.start as usize - lead, first.after.start as usize - lead);
        let old_end = input.before.len().min(last.before.end as usize + CONTEXT);
        let new_end = last.after.end as usize + (old_end - last.before.end as usize);
        let (mut a, mut b, mut lines) = (old_start, new_start, Vec::new());
        while a < old_end || b < new_end {
            let removed = a < old_end && diff.is_removed(a as u32);
            let added = !removed && b < new_end && diff.is_added(b as u32);
            let text = input.interner[if added { input.after[b] } else { input.before[a] }];
            (a, b) = (a + usize::from(!added), b + usize::from(!removed));
            lines.push(DiffLine { old: (!added).then_some(a), new: (!removed).then_some(b), text });
        }
        let range =
            |start: usize, end: usize| format!("{},{}", start + usize::from(end > start), end - start);
        Hunk { header: format!("@@ -{} +{} @@", range(old_start, old_end), range(new_start, new_end)), lines }
    };
    groups.map(hunk).collect()
}

pub(crate) fn write_hunks(patch: &mut Vec<u8>, old: &[u8], new: &[u8]) {
    for hunk in hunks(old, new) {
        patch.extend(hunk.header.bytes().chain([b'\n']));
        for line in hunk.lines {
            patch.push(if line.old.is_none() {
                b'+'
            } else if line.new.is_none() {
                b'-'
            } else {
                b' '
            });
            patch.extend(line.text);
            if !line.text.ends_with(b"\n") {
                patch.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

fn write_patch(
    patch: &mut Vec<u8>,
    path: &RepoPath,
    old: Option<(Entry, &[u8])>,
    new: Option<(Entry, &[u8])>,
) {
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    let mut header = format!("diff --git {a} {b}\n");
    let (same_mode, any) = match (old.map(|side| side.0), new.map(|side| side.0)) {
        (Some(old), Some(new)) if old.mode == new.mode => (format!(" {}", new.mode.octal()), new),
        (Some(old), Some(new)) => {
            header += &format!("old mode {}\nnew mode {}\n", old.mode.octal(), new.mode.octal());
            (String::new(), new)
        }
        (Some(only), None) | (None, Some(only)) => {
            header += &format!(
                "{} file mode {}\n",
                if old.is_some() { "deleted" } else { "new" },
                only.mode.octal()
            );
            (String::new(), only)
        }
        (None, None) => return,
    };
    let [from, to] = [old, new].map(|side| {
        side.map_or_else(|| "00".repeat(any.oid.as_bytes().len()), |side| side.0.oid.to_string())
    });
    if from != to {
        header += &format!("index {from}..{to}{same_mode}\n");
    }
    patch.extend(header.bytes());
    let [before, after] = [old, new].map(|side| side.map(|side| side.1).unwrap_or_default());
    if before == after {
        return;
    }
    if is_binary(before) || is_binary(after) {
        return write_binary(patch, after);
    }
    let name = |side: Option<_>, name: String| match side {
        None => "/dev/null".into(),
        Some(_) if name.contains(' ') => name + "\t",
        Some(_) => name,
    };
    let _ = write!(patch, "--- {}\n+++ {}\n", name(old, a), name(new, b));
    write_hunks(patch, before, after);
}

/// Git's form: deflated, then base 85 in lines of up to 52 bytes, each led by its length.
fn write_binary(patch: &mut Vec<u8>, bytes: &[u8]) {
    const DIGITS: &[u8; 85] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    let _ = write!(patch, "GIT binary patch\nliteral {}\n", bytes.len());
    for line in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1).chunks(52) {
        patch.push(DIGITS[9 + line.len()]);
        for group in line.chunks(4) {
            let mut word = [0; 4];
            word[..group.len()].copy_from_slice(group);
            patch.extend(
                (0..5).rev().map(|power| DIGITS[(u32::from_be_bytes(word) / 85u32.pow(power) % 85) as usize]),
            );
        }
        patch.push(b'\n');
    }
    patch.push(b'\n');
}

fn quoted(prefix: &str, path: &RepoPath) -> String {
    let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\"\\".contains(byte);
    if path.as_bytes().iter().all(is_plain) {
        return format!("{prefix}{path}");
    }
    let escape =
        |byte: &u8| if is_plain(byte) { char::from(*byte).to_string() } else { format!("\\{byte:03o}") };
    format!("\"{prefix}{}\"", path.as_bytes().iter().map(escape).collect::<String>())
}
