//! The secrets that a snapshot carries all the same: those that git already had, and those that the
//! user allowed. The Nest's own readers may see them, and whoever is handed a link may not.

use std::collections::{BTreeMap, HashMap};

use bstr::ByteSlice as _;

use crate::error::Result;
use crate::object::{ChunkId, Commits, Content, GitKind, RepoPath, Snapshot};
use crate::secrets::{Secrets, is_secret_file};
use crate::store::Objects;

/// An artifact can be many GiB, and was searched as it was added. A larger file of one is not
/// searched again.
const LARGEST_ARTIFACT_FILE: u64 = 16 << 20;

/// A file of a snapshot that holds a secret.
#[derive(Debug, PartialEq)]
pub struct CarriedSecret {
    /// Only its name, if it is a version in an unpushed commit.
    pub path: RepoPath,
    /// It is in a commit. Otherwise someone allowed this file by name.
    pub committed: bool,
}

struct Carried {
    path: RepoPath,
    content: Content,
    committed: bool,
}

/// The chunks that [`carried_secrets`] reads.
pub fn chunks_to_search(objects: &Objects, snapshot: &Snapshot) -> Result<Vec<ChunkId>> {
    let mut chunks = Vec::new();
    for file in files_and_artifacts(objects, snapshot)? {
        chunks.extend(file.content.chunks);
    }
    if let Some(commits) = objects.get(snapshot.work)?.commits {
        let commits = objects.get(commits)?.body;
        let contents = commits.objects.into_iter().map(|object| object.content);
        chunks.extend(
            contents
                .chain(commits.lfs)
                .flat_map(|content| content.chunks),
        );
    }
    Ok(chunks)
}

/// Searches every version of every file that `snapshot` carries. Sorted by path.
pub fn carried_secrets(
    objects: &Objects,
    snapshot: &Snapshot,
    secrets: &Secrets,
) -> Result<Vec<CarriedSecret>> {
    let mut files = files_and_artifacts(objects, snapshot)?;
    if let Some(commits) = objects.get(snapshot.work)?.commits {
        files.extend(files_of_commits(objects, objects.get(commits)?.body)?);
    }
    let mut found = BTreeMap::<RepoPath, bool>::new();
    for file in files {
        if !objects.is_purged(&file.content)
            && holds_secret(secrets, &file.path, &objects.content(&file.content)?)
        {
            *found.entry(file.path).or_default() |= file.committed;
        }
    }
    let found = found.into_iter();
    Ok(found
        .map(|(path, committed)| CarriedSecret { path, committed })
        .collect())
}

/// Whether the name or the content of a file marks it as a secret.
pub fn holds_secret(secrets: &Secrets, path: &RepoPath, content: &[u8]) -> bool {
    is_secret_file(path) || secrets.first_in(path, content).is_some()
}

fn files_and_artifacts(objects: &Objects, snapshot: &Snapshot) -> Result<Vec<Carried>> {
    let work = objects.get(snapshot.work)?.body;
    let mut files = Vec::new();
    for change in work.files {
        for (version, committed) in [
            (change.base, true),
            (change.staged, false),
            (change.disk, false),
        ] {
            if let Some(content) = version.and_then(|version| version.content) {
                files.push(Carried {
                    path: change.path.clone(),
                    content,
                    committed,
                });
            }
        }
    }
    for content in work.lfs {
        files.push(Carried {
            path: RepoPath::new("a staged LFS file"),
            content,
            committed: false,
        });
    }
    for (name, artifact) in objects.get(snapshot.view)?.body.artifacts {
        let artifact = objects.get(artifact)?.body;
        for file in artifact.files {
            let path = if artifact.folder {
                format!("{name}/{}", file.path)
            } else {
                name.clone()
            };
            if file.content.size <= LARGEST_ARTIFACT_FILE {
                files.push(Carried {
                    path: RepoPath::new(path),
                    content: file.content,
                    committed: false,
                });
            }
        }
    }
    Ok(files)
}

fn files_of_commits(objects: &Objects, commits: Commits) -> Result<Vec<Carried>> {
    let mut names = HashMap::new();
    for tree in &commits.objects {
        if tree.kind == GitKind::Tree && !objects.is_purged(&tree.content) {
            add_names(
                &objects.content(&tree.content)?,
                tree.oid.as_bytes().len(),
                &mut names,
            );
        }
    }
    let mut files = Vec::new();
    for object in commits.objects {
        let path = match names.get(object.oid.as_bytes()) {
            _ if object.kind == GitKind::Tree => continue,
            Some(name) => name.clone(),
            None => RepoPath::new(format!("{} {}", object.kind.name(), object.oid.short())),
        };
        files.push(Carried {
            path,
            content: object.content,
            committed: true,
        });
    }
    for content in commits.lfs {
        files.push(Carried {
            path: RepoPath::new("a committed LFS file"),
            content,
            committed: true,
        });
    }
    Ok(files)
}

/// Reads a git tree, whose entries are a mode, a space, a name, a zero byte and an id.
fn add_names(mut tree: &[u8], id_length: usize, names: &mut HashMap<Vec<u8>, RepoPath>) {
    while let Some((mode_and_name, rest)) = tree.split_once_str(b"\0")
        && let Some((_, name)) = mode_and_name.split_once_str(b" ")
        && let Some((id, rest)) = rest.split_at_checked(id_length)
    {
        names.insert(id.to_vec(), RepoPath::new(name));
        tree = rest;
    }
}
