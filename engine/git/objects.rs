//! Reading git's objects, in process or from one `git cat-file`.

use std::io::{BufRead as _, Read as _, Write as _};

use gix_object::{Find as _, FindHeader as _};

use super::{Checkout, Git, Pipe};
use crate::error::{AtPath as _, Error, ErrorKind, Result};
use crate::object::{GitKind, Oid};

/// So many requests fit in the smallest pipe. More could block while git waits for us to read.
pub(crate) const AT_ONCE: usize = 48;

pub(crate) enum GitObjects {
    InProcess(Box<gix_odb::Handle>),
    Piped(Pipe),
}

pub(crate) fn unreadable(what: impl std::fmt::Display) -> Error {
    ErrorKind::Git
        .error(format!("git cannot read object {what}"))
        .with_hint("Run: git fsck")
}

/// gix maps a whole pack into memory, where git maps a window of it.
fn may_map_packs() -> bool {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::As)
        .current
        .is_none();
    #[cfg(not(unix))]
    true
}

impl GitObjects {
    pub(crate) fn of(checkout: &Checkout) -> Result<Self> {
        if !checkout.format.has_all_objects || !may_map_packs() {
            return Self::through(&checkout.git());
        }
        let folder = checkout.common_dir.join("objects");
        let handle = gix_odb::at(&folder, checkout.format.hash).at(&folder)?;
        Ok(Self::InProcess(Box::new(handle)))
    }

    /// For objects that only this `git` sees, or that it must not fetch.
    pub(crate) fn through(git: &Git) -> Result<Self> {
        git.pipe(&["cat-file", "--batch-command"]).map(Self::Piped)
    }

    /// `None` for an object that is not here.
    pub(crate) fn sizes(&mut self, oids: &[Oid]) -> Result<Vec<Option<u64>>> {
        match self {
            Self::InProcess(handle) => {
                let size = |oid: &Oid| {
                    let id = gix_hash::ObjectId::from(*oid);
                    if id.kind() != handle.store_ref().object_hash() {
                        return Ok(None);
                    }
                    let header = handle
                        .try_header(&id)
                        .map_err(|cause| unreadable(oid).caused_by(cause))?;
                    Ok(header.map(|header| header.size))
                };
                oids.iter().map(size).collect()
            }
            Self::Piped(git) => ask(git, "info", oids, |git, oid| {
                Ok(header(git, oid)?.map(|(_, size)| size))
            }),
        }
    }

    pub(crate) fn contents(&mut self, oids: &[Oid]) -> Result<Vec<(GitKind, Vec<u8>)>> {
        match self {
            Self::InProcess(handle) => oids.iter().map(|oid| find(handle, *oid)).collect(),
            Self::Piped(git) => ask(git, "contents", oids, body),
        }
    }
}

fn find(handle: &gix_odb::Handle, oid: Oid) -> Result<(GitKind, Vec<u8>)> {
    let id = gix_hash::ObjectId::from(oid);
    if id.kind() != handle.store_ref().object_hash() {
        return Err(unreadable(oid));
    }
    let mut bytes = Vec::new();
    let found = handle
        .try_find(&id, &mut bytes)
        .map_err(|cause| unreadable(oid).caused_by(cause))?;
    let found = found.ok_or_else(|| unreadable(oid))?;
    let (kind, size) = (kind_named(found.kind.as_bytes()), found.data.len());
    bytes.truncate(size);
    Ok((kind, bytes))
}

fn kind_named(name: &[u8]) -> GitKind {
    match name {
        b"tree" => GitKind::Tree,
        b"commit" => GitKind::Commit,
        _ => GitKind::Blob,
    }
}

/// Asks about several objects with one write, which saves a wait for each.
fn ask<T>(
    git: &mut Pipe,
    command: &str,
    oids: &[Oid],
    read: impl Fn(&mut Pipe, Oid) -> Result<T>,
) -> Result<Vec<T>> {
    let mut answers = Vec::new();
    for group in oids.chunks(AT_ONCE) {
        let lines: String = group
            .iter()
            .map(|oid| format!("{command} {oid}\n"))
            .collect();
        git.input
            .write_all(lines.as_bytes())
            .map_err(|cause| unreadable(group[0]).caused_by(cause))?;
        for oid in group {
            answers.push(read(git, *oid)?);
        }
    }
    Ok(answers)
}

/// The kind and size in git's next answer, or `None` if it does not have the object.
fn header(git: &mut Pipe, oid: Oid) -> Result<Option<(GitKind, u64)>> {
    let mut line = String::new();
    git.output
        .read_line(&mut line)
        .map_err(|cause| unreadable(oid).caused_by(cause))?;
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "missing"] => Ok(None),
        [_, kind, size] => Ok(Some((
            kind_named(kind.as_bytes()),
            size.parse().map_err(|_| unreadable(oid))?,
        ))),
        _ => Err(unreadable(oid)),
    }
}

fn body(git: &mut Pipe, oid: Oid) -> Result<(GitKind, Vec<u8>)> {
    let (kind, size) = header(git, oid)?.ok_or_else(|| unreadable(oid))?;
    let mut bytes = vec![0; size as usize + 1];
    git.output
        .read_exact(&mut bytes)
        .map_err(|cause| unreadable(oid).caused_by(cause))?;
    bytes.pop();
    Ok((kind, bytes))
}
