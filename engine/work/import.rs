//! Giving git the objects that a snapshot stands on: carried ones, and pushed ones that it lacks.

use std::collections::BTreeMap;
use std::io::{BufWriter, Seek as _, Write as _};

use bstr::ByteSlice as _;

use super::convert::{lfs_path, scratch};
use super::hashing::Algorithm;
use super::scan::Scan;
use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Remedy, Result};
use crate::git::{Checkout, Git};
use crate::journal::State;
use crate::object::{Commits, Content, GitKind, Oid, Work};
use crate::store::Objects;
use crate::workspace::Workspace;

/// Git with a scratch folder for new objects, so that planning leaves the repository as it is.
pub(crate) struct Quarantine {
    pub git: Git,
    _folder: tempfile::TempDir,
}

impl Quarantine {
    pub(crate) fn new(checkout: &Checkout) -> Result<Self> {
        let folder = scratch()?;
        disk::create_folder(&folder.path().join("info"))?;
        let alternates = folder.path().join("info/alternates");
        let objects = checkout.common_dir.join("objects");
        std::fs::write(&alternates, objects.as_os_str().as_encoded_bytes()).at(&alternates)?;
        Ok(Self {
            git: checkout.git().with("GIT_OBJECT_DIRECTORY", folder.path()),
            _folder: folder,
        })
    }
}

/// Makes `git` see the commit that `work` stands on. If it came with the snapshot, returns the pushed
/// commits under it. Call it on a [`Quarantine`] first: what is not whole shows only once imported.
pub(crate) fn import_commits(
    workspace: &Workspace,
    state: &mut State,
    scan: &Scan,
    git: &Git,
    work: &Work,
    may_fetch: bool,
) -> Result<Option<Vec<Oid>>> {
    let Some(head) = work.head.filter(|head| Some(*head) != scan.head) else {
        return Ok(None);
    };
    let carried = work
        .commits
        .map(|commits| state.objects.get(commits))
        .transpose()?;
    let bases = carried.as_ref().map(|carried| carried.bases.clone());
    let deepen = || {
        let stands_on = bases
            .as_ref()
            .map_or(Some(head), |bases| bases.first().copied());
        match stands_on.zip(scan.head).filter(|_| may_fetch) {
            Some((theirs, ours)) => deepen_until_joined(&workspace.checkout, theirs, ours),
            None => Ok(()),
        }
    };
    if has_commit(git, head)? {
        deepen()?;
        return Ok(bases);
    }
    let require = |commit: Oid| {
        if has_commit(git, commit)? || (may_fetch && fetch_commit(&workspace.checkout, commit)?) {
            return Ok(());
        }
        let message =
            format!("this repository lacks commit {commit}, which the snapshot stands on");
        Err(ErrorKind::NotFound
            .error(message)
            .with_remedy(Remedy::FetchCommit(commit.to_string())))
    };
    for base in bases.clone().unwrap_or(vec![head]) {
        require(base)?;
    }
    deepen()?;
    if let Some(carried) = &carried {
        let objects: Vec<_> = carried
            .objects
            .iter()
            .map(|object| (object.kind, &object.content))
            .collect();
        let contents = objects
            .iter()
            .map(|(_, content)| *content)
            .chain(&carried.lfs);
        state.fetch(
            workspace,
            contents.flat_map(|content| content.chunks.clone()),
        )?;
        // A sender's list of bases is not trusted: git breaks on a commit whose parent it lacks.
        let parents = parents_of(&state.objects, carried, scan.algorithm)?;
        for (commit, its_parents) in &parents {
            for parent in its_parents
                .iter()
                .filter(|parent| !parents.contains_key(parent))
            {
                if !has_commit(git, *commit)? {
                    require(*parent)?;
                }
            }
        }
        import(git, &state.objects, &objects, scan.algorithm)?;
        require_whole(git, parents.keys(), &carried.bases)?;
    }
    if !has_commit(git, head)? {
        let error = ErrorKind::Damaged.error(format!("the snapshot does not hold commit {head}"));
        return Err(error.with_hint("Is it from another repository?"));
    }
    Ok(bases)
}

/// Each carried commit, under the id that git will give it, with its parents.
fn parents_of(
    objects: &Objects,
    carried: &Commits,
    algorithm: Algorithm,
) -> Result<BTreeMap<Oid, Vec<Oid>>> {
    let mut parents = BTreeMap::new();
    for commit in carried
        .objects
        .iter()
        .filter(|object| object.kind == GitKind::Commit)
    {
        let bytes = objects.content(&commit.content)?;
        let headers = bytes.lines().take_while(|line| !line.is_empty());
        let named = headers.filter_map(|line| Oid::parse(line.strip_prefix(b"parent ")?));
        parents.insert(algorithm.hash(GitKind::Commit, &bytes), named.collect());
    }
    Ok(parents)
}

/// Has git look for every folder and file of `commits`, down to `bases`.
fn require_whole<'a>(
    git: &Git,
    commits: impl Iterator<Item = &'a Oid>,
    bases: &[Oid],
) -> Result<()> {
    let mut input: String = commits.map(|commit| format!("{commit}\n")).collect();
    input.extend(bases.iter().map(|base| format!("^{base}\n")));
    let args = [
        "rev-list",
        "--objects",
        "--quiet",
        "--missing=allow-promisor",
        "--stdin",
    ];
    git.feed(&args, input.as_bytes())
        .map(drop)
        .map_err(|cause| {
            let error = ErrorKind::Damaged.error("the snapshot's commits are not whole");
            error
                .with_hint("Nothing was changed. Ask the sender for a new snapshot.")
                .caused_by(cause)
        })
}

fn has_commit(git: &Git, commit: Oid) -> Result<bool> {
    let git = git.with("GIT_NO_LAZY_FETCH", "1");
    Ok(git.resolve(&commit.to_string())?.is_some())
}

fn fetch_commit(checkout: &Checkout, commit: Oid) -> Result<bool> {
    let git = checkout.git();
    let id = commit.to_string();
    for remote in checkout.remotes()? {
        // Not every host serves a commit by its id, so the second try fetches the branches.
        for refspec in [&[id.as_str()][..], &[]] {
            git.fetch(&[&["--", &remote.name], refspec].concat())?;
            if git.resolve(&id)?.is_some() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// A shallow clone cannot tell how two commits are related until it has the history between them.
fn deepen_until_joined(checkout: &Checkout, theirs: Oid, ours: Oid) -> Result<()> {
    let git = checkout.git();
    for commits in [32, 1024, 32_768] {
        if !checkout.is_shallow() || git.merge_base(ours, &[theirs])?.is_some() {
            break;
        }
        git.fetch(&[&format!("--deepen={commits}")])?;
    }
    Ok(())
}

/// Writes objects into git's database as one pack. Git computes their ids itself.
pub(super) fn import(
    git: &Git,
    objects: &Objects,
    contents: &[(GitKind, &Content)],
    algorithm: Algorithm,
) -> Result<()> {
    if contents.is_empty() {
        return Ok(());
    }
    let temp = std::env::temp_dir();
    let mut pack = BufWriter::new(tempfile::tempfile().at(&temp)?);
    let mut hasher = algorithm.hasher();
    let mut write = |bytes: &[u8]| {
        hasher.update(bytes);
        pack.write_all(bytes).at(&temp)
    };
    write(
        &[
            *b"PACK",
            2u32.to_be_bytes(),
            (contents.len() as u32).to_be_bytes(),
        ]
        .concat(),
    )?;
    for (kind, content) in contents {
        let bytes = objects.content(content)?;
        let number = match kind {
            GitKind::Commit => 1,
            GitKind::Tree => 2,
            GitKind::Blob => 3,
        };
        let mut byte = (number << 4) | (bytes.len() & 15) as u8;
        let mut size = bytes.len() >> 4;
        while size > 0 {
            write(&[byte | 128])?;
            byte = (size & 127) as u8;
            size >>= 7;
        }
        write(&[byte])?;
        write(&miniz_oxide::deflate::compress_to_vec_zlib(&bytes, 0))?;
    }
    pack.write_all(hasher.finish().as_bytes()).at(&temp)?;
    let mut pack = pack
        .into_inner()
        .map_err(|failure| failure.into_error())
        .at(&temp)?;
    pack.rewind().at(&temp)?;
    git.feed_file(&["unpack-objects", "-q"], pack).map(drop)
}

pub(super) fn import_lfs(checkout: &Checkout, objects: &Objects, content: &Content) -> Result<()> {
    let bytes = objects.content(content)?;
    let mut hasher = Algorithm::Sha256.hasher();
    hasher.update(&bytes);
    let path = checkout.common_dir.join(lfs_path(hasher.finish()));
    if path.exists() {
        Ok(())
    } else {
        disk::write(&path, &bytes)
    }
}
