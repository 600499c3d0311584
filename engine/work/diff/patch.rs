//! Writing a difference as a patch that `git apply` takes.

use std::io::Write as _;

use super::hunks::{hunks, is_binary};
use crate::object::RepoPath;
use crate::work::trees::TreeEntry;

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

pub(super) fn write_patch(
    patch: &mut Vec<u8>,
    path: &RepoPath,
    old: Option<(TreeEntry, &[u8])>,
    new: Option<(TreeEntry, &[u8])>,
) {
    let a = quoted("a/", path);
    let b = quoted("b/", path);
    let mut header = format!("diff --git {a} {b}\n");
    let (same_mode, any) = match (old.map(|side| side.0), new.map(|side| side.0)) {
        (Some(old), Some(new)) if old.mode == new.mode => (format!(" {}", new.mode.octal()), new),
        (Some(old), Some(new)) => {
            header += &format!(
                "old mode {}\nnew mode {}\n",
                old.mode.octal(),
                new.mode.octal()
            );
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
        side.map_or_else(
            || "00".repeat(any.oid.as_bytes().len()),
            |side| side.0.oid.to_string(),
        )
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
                (0..5).rev().map(|power| {
                    DIGITS[(u32::from_be_bytes(word) / 85u32.pow(power) % 85) as usize]
                }),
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
    let escape = |byte: &u8| {
        if is_plain(byte) {
            char::from(*byte).to_string()
        } else {
            format!("\\{byte:03o}")
        }
    };
    format!(
        "\"{prefix}{}\"",
        path.as_bytes().iter().map(escape).collect::<String>()
    )
}
