//! Files that git changes on their way in: line ends, encodings, clean filters and LFS.
//! Git does the converting, in a scratch index or object folder, so nothing in `.git` changes.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use bstr::ByteSlice as _;

use super::trees::TreeEntry;
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::git::{Git, nul_separated, nul_terminated};
use crate::object::{Id, Oid, RepoPath, to_cbor};

pub(super) const ASK_ATTRIBUTES: [&str; 6] = [
    "check-attr",
    "-z",
    "--stdin",
    "filter",
    "ident",
    "working-tree-encoding",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Conversion {
    /// At most its line ends change.
    #[default]
    None,
    /// Git stores something else, and the file on disk is what the next person needs.
    Lossless,
    /// A clean filter may be hiding the content, so only its output may leave the machine.
    Filter,
}

/// Reads the answer to [`ASK_ATTRIBUTES`].
pub(super) fn conversions(answer: &[u8]) -> BTreeMap<RepoPath, Conversion> {
    let mut found = BTreeMap::new();
    for [path, name, value] in nul_separated(answer).collect::<Vec<_>>().as_chunks().0 {
        let conversion = match (*name, *value) {
            (_, b"unspecified" | b"unset") => continue,
            (b"filter", driver) if driver != b"lfs" => Conversion::Filter,
            _ => Conversion::Lossless,
        };
        let known = found.entry(RepoPath::new(*path)).or_insert(conversion);
        *known = conversion.max(*known);
    }
    found
}

pub(crate) fn scratch() -> Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix("nests-")
        .tempdir()
        .at(std::env::temp_dir())
}

/// Input for `git update-index -z --index-info`. An entry of `None` is removed.
pub(super) fn index_info<'a>(
    entries: impl IntoIterator<Item = (&'a RepoPath, Option<TreeEntry>)>,
    zero: Oid,
) -> Vec<u8> {
    let removal = format!("0 {}\t", "00".repeat(zero.as_bytes().len()));
    let line = |(path, entry): (&RepoPath, Option<TreeEntry>)| {
        let front = entry.map_or_else(
            || removal.clone(),
            |entry| format!("{} {}\t", entry.mode.octal(), entry.oid),
        );
        [front.as_bytes(), path.as_bytes(), b"\0"].concat()
    };
    entries.into_iter().flat_map(line).collect()
}

/// The ids that `git add` would give. What is staged matters: git leaves the line ends of a file
/// alone once its index has it with CRLF.
pub(super) fn ids_as_added(
    git: &Git,
    files: &[(&RepoPath, Option<TreeEntry>)],
) -> Result<BTreeMap<RepoPath, Oid>> {
    if files.is_empty() {
        return Ok(BTreeMap::new());
    }
    let scratch = scratch()?;
    let git = git.with_index(&scratch.path().join("index"));
    let staged = files.iter().copied().filter(|(_, entry)| entry.is_some());
    if let Some((_, Some(any))) = staged.clone().next() {
        git.feed(
            &["update-index", "-z", "--index-info"],
            &index_info(staged, any.oid),
        )?;
    }
    let add = [
        "update-index",
        "-z",
        "--add",
        "--replace",
        "--info-only",
        "--stdin",
    ];
    git.feed(&add, &nul_terminated(files.iter().map(|(path, _)| *path)))?;
    let listing = git.run(&["ls-files", "-z", "--stage"])?;
    let parse = |line: &[u8]| {
        let (fields, path) = line.split_once_str("\t")?;
        Some((
            RepoPath::new(path),
            Oid::parse(fields.split_str(" ").nth(1)?)?,
        ))
    };
    Ok(nul_separated(&listing).filter_map(parse).collect())
}

/// For each file, a key that changes with whatever decides [`ids_as_added`] beside the file's bytes.
pub(super) fn conversion_keys(
    git: &Git,
    files: &[(&RepoPath, Option<TreeEntry>)],
) -> Result<BTreeMap<RepoPath, Id>> {
    let settings = git.output(&[
        "config",
        "--get-regexp",
        r"^(core\.(autocrlf|eol)$|filter\.|lfs\.)",
    ])?;
    let settings = Id::of(&settings.stdout);
    let mut inputs = BTreeMap::new();
    for (path, staged) in files {
        inputs.insert((*path).clone(), to_cbor(&(settings, staged)));
    }
    let answer = git.feed(
        &["check-attr", "-z", "--stdin", "--all"],
        &nul_terminated(inputs.keys()),
    )?;
    for [path, name, value] in nul_separated(&answer).collect::<Vec<_>>().as_chunks().0 {
        if let Some(input) = inputs.get_mut(&RepoPath::new(*path)) {
            input.extend([*name, b"=", *value, b"\0"].concat());
        }
    }
    Ok(inputs
        .into_iter()
        .map(|(path, input)| (path, Id::of(&input)))
        .collect())
}

/// `bytes` as git would store them at `path`.
pub(super) fn as_stored(git: &Git, path: &RepoPath, bytes: &[u8]) -> Result<Vec<u8>> {
    let scratch = scratch()?;
    let git = git.with("GIT_OBJECT_DIRECTORY", scratch.path());
    let name = path.under(Path::new(""));
    let args = [
        "-c",
        "core.safecrlf=false",
        "hash-object",
        "-w",
        "--stdin",
        "--path",
    ]
    .map(OsStr::new);
    let oid = Oid::parse(git.feed(&[&args[..], &[name.as_os_str()]].concat(), bytes)?);
    let oid = oid.ok_or_else(|| ErrorKind::Git.error(format!("git gave no id for {path}")))?;
    git.run(&["cat-file", "blob", &oid.to_string()])
}

/// The id of `bytes` after the clean filter of `path`. `None` if that is not set up or fails, where git
/// would usually pass them through in silence.
pub(super) fn id_if_filtered(git: &Git, path: &RepoPath, bytes: &[u8]) -> Option<Oid> {
    let answer = git
        .feed(
            &["check-attr", "-z", "--stdin", "filter"],
            &nul_terminated([path]),
        )
        .ok()?;
    let driver = nul_separated(&answer).nth(2)?.to_str().ok()?;
    let required = format!("--config-env=filter.{driver}.required=NESTS_REQUIRED");
    let name = path.under(Path::new(""));
    let args = [&required, "hash-object", "--stdin", "--path"].map(OsStr::new);
    let git = git.with("NESTS_REQUIRED", "true");
    Oid::parse(
        git.feed(&[&args[..], &[name.as_os_str()]].concat(), bytes)
            .ok()?,
    )
}

/// Where the object behind an LFS pointer is kept, below the git common directory.
pub(super) fn lfs_object(pointer: &[u8]) -> Option<String> {
    let fields = pointer
        .strip_prefix(b"version https://git-lfs.github.com/spec/")
        .filter(|rest| rest.len() < 1024)?;
    fields
        .lines()
        .find_map(|line| Oid::parse(line.strip_prefix(b"oid sha256:")?))
        .map(lfs_path)
}

pub(super) fn lfs_path(sha256: Oid) -> String {
    let name = sha256.to_string();
    format!("lfs/objects/{}/{}/{name}", &name[..2], &name[2..4])
}

/// Git's merge of our text, the base and theirs. `None` for a conflict.
pub(super) fn merge_texts(git: &Git, sides: [&[u8]; 3]) -> Result<Option<Vec<u8>>> {
    let scratch = scratch()?;
    let mut args = vec!["merge-file".into(), "-q".into(), "-p".into()];
    for (name, bytes) in ["ours", "base", "theirs"].into_iter().zip(sides) {
        let file = scratch.path().join(name);
        std::fs::write(&file, bytes).at(&file)?;
        args.push(file);
    }
    let output = git.output(&args)?;
    Ok(output.status.success().then_some(output.stdout))
}
