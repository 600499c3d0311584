//! Carrying out a plan. Undo is a plan too, so both take this one path.
//!
//! Everything is staged and checked before the first file moves, and applying twice does no harm.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::aside::Aside;
use crate::disk::{self, permission_bits, set_permission_bits};
use crate::error::{AtPath as _, ErrorKind, Result, damaged};
use crate::git::{Checkout, Git, nul_terminated};
use crate::object::{Content, GitKind, Mode, Oid, RepoPath, Version, pairs};
use crate::store::Objects;
use crate::work::convert::{index_info, scratch};
use crate::work::hashing::Algorithm;
use crate::work::import::{import, import_lfs};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub branch: Option<String>,
    pub commit: Option<Oid>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Placed {
    pub version: Version,
    /// Exact permission bits, where they are known.
    pub permissions: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Staged {
    Absent,
    Intended(Mode),
    Version(Version),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Steps {
    pub head: Head,
    /// Another branch to put back where it was. A commit of `None` deletes it.
    pub other_branch: Option<Head>,
    /// `None` deletes the file.
    #[serde(with = "pairs")]
    pub disk: BTreeMap<RepoPath, Option<Placed>>,
    pub index: BTreeMap<RepoPath, Staged>,
    pub lfs: Vec<Content>,
}

impl Staged {
    pub(super) fn version(&self) -> Option<&Version> {
        match self {
            Self::Version(version) => Some(version),
            Self::Absent | Self::Intended(_) => None,
        }
    }
}

impl Steps {
    pub(super) fn new(head: Head) -> Self {
        Self {
            head,
            other_branch: None,
            disk: BTreeMap::new(),
            index: BTreeMap::new(),
            lfs: Vec::new(),
        }
    }

    fn writes(&self) -> impl Iterator<Item = (&RepoPath, &Placed)> {
        self.disk
            .iter()
            .filter_map(|(path, new)| Some((path, new.as_ref()?)))
    }
}

/// `now` is where HEAD stands before the steps.
pub(crate) fn apply(
    checkout: &Checkout,
    objects: &Objects,
    steps: &Steps,
    now: &Head,
    algorithm: Algorithm,
    aside: &mut Aside,
) -> Result<()> {
    let git = checkout.git().sheltered();
    let staged = steps.index.values().filter_map(Staged::version);
    let for_git = staged.chain(
        steps
            .writes()
            .map(|(_, placed)| &placed.version)
            .filter(|version| !version.raw),
    );
    let mut blobs = Vec::new();
    for (version, content) in
        for_git.filter_map(|version| Some((version, version.content.as_ref()?)))
    {
        if algorithm.hash(GitKind::Blob, &objects.content(content)?) != version.oid {
            return Err(damaged(format!(
                "a carried file does not match its git id {}",
                version.oid.short()
            )));
        }
        blobs.push((GitKind::Blob, content));
    }
    import(&git, objects, &blobs, algorithm)?;
    steps
        .lfs
        .iter()
        .try_for_each(|content| import_lfs(checkout, objects, content))?;

    // In a sparse checkout, git decides which committed files belong on disk.
    let sparse = steps.head.commit != now.commit
        && git.config("bool", "core.sparseCheckout")?.as_deref() == Some("true");
    let left_to_git = |(path, placed): &(&RepoPath, &Placed)| {
        let as_staged = matches!(steps.index.get(path), Some(Staged::Version(staged)) if *staged == placed.version);
        sparse
            && as_staged
            && placed.version.content.is_none()
            && fs::symlink_metadata(path.under(&checkout.root)).is_err()
    };
    let (unplaced, writes): (Vec<_>, Vec<_>) = steps.writes().partition(left_to_git);

    // Attributes go first, since they decide how git writes the other files.
    let (attributes, files): (Vec<_>, Vec<_>) = writes
        .into_iter()
        .partition(|(path, _)| path.file_name() == b".gitattributes");
    let mut rounds = vec![files];
    if !attributes.is_empty() {
        rounds.insert(0, attributes);
    }
    for (number, round) in rounds.iter().enumerate() {
        let staging = empty_staging(checkout)?;
        let ready = stage(&git, objects, round, &staging)?;
        if number == 0 {
            for (path, _) in steps.disk.iter().filter(|(_, new)| new.is_none()) {
                delete(checkout, path, aside)?;
            }
        }
        for ((path, placed), ready) in round.iter().zip(ready) {
            install(&checkout.root, path, placed, &ready, aside)?;
        }
        disk::remove_folder(&staging)?;
    }

    update_index(&git, steps, algorithm)?;
    move_head(&git, steps, now)?;
    if !unplaced.is_empty() {
        git.feed(
            &["update-index", "-z", "--skip-worktree", "--stdin"],
            &nul_terminated(unplaced.iter().map(|(path, _)| *path)),
        )?;
        git.run(&["sparse-checkout", "reapply"])?;
    }
    Ok(())
}

/// Where files are made ready. It lies in the checkout, so that a rename puts them in place.
pub(crate) fn empty_staging(checkout: &Checkout) -> Result<PathBuf> {
    let folder = checkout.visible_dir()?.join("restoring");
    disk::remove_folder(&folder)?;
    fs::create_dir(&folder).at(&folder).map(|()| folder)
}

/// Writes each file under `staging`, and returns where.
fn stage(
    git: &Git,
    objects: &Objects,
    writes: &[(&RepoPath, &Placed)],
    staging: &Path,
) -> Result<Vec<PathBuf>> {
    let mut places = Vec::new();
    let mut by_git = Vec::new();
    for (number, (path, placed)) in writes.iter().enumerate() {
        let version = &placed.version;
        let Some(content) = version.content.as_ref().filter(|_| version.raw) else {
            by_git.push((*path, Some(version.entry())));
            places.push(path.under(&staging.join("git")));
            continue;
        };
        let place = staging.join(number.to_string());
        write_content(objects, content, version.mode, &place).map_err(|error| error.about(path))?;
        places.push(place);
    }
    if let Some((_, Some(any))) = by_git.first() {
        let git = git.with_index(&staging.join("index"));
        git.feed(
            &["update-index", "-z", "--index-info"],
            &index_info(by_git.iter().copied(), any.oid),
        )?;
        let mut prefix = std::ffi::OsString::from("--prefix=");
        prefix.extend([staging.as_os_str(), "/git/".as_ref()]);
        git.run(&["checkout-index".into(), "--all".into(), prefix])?;
    }
    Ok(places)
}

/// Creates a file or symlink that does not exist yet.
pub(crate) fn write_content(
    objects: &Objects,
    content: &Content,
    mode: Mode,
    place: &Path,
) -> Result<()> {
    #[cfg(unix)]
    if mode == Mode::Symlink {
        let target: std::ffi::OsString =
            std::os::unix::ffi::OsStringExt::from_vec(objects.content(content)?);
        return std::os::unix::fs::symlink(target, place).at(place);
    }
    let mut file = create_file(place, mode)?;
    objects.stream(content, |bytes| file.write_all(&bytes).at(place))
}

fn create_file(place: &Path, mode: Mode) -> Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(
        &mut options,
        if mode == Mode::Executable {
            0o777
        } else {
            0o666
        },
    );
    #[cfg(not(unix))]
    let _ = mode;
    options.write(true).create_new(true).open(place).at(place)
}

/// The first folder on the way to `path` that is a symlink or a file.
pub(super) fn blocked_at(root: &Path, path: &RepoPath) -> Option<RepoPath> {
    path.folders()
        .find(|folder| fs::symlink_metadata(folder.under(root)).is_ok_and(|meta| !meta.is_dir()))
}

fn delete(checkout: &Checkout, path: &RepoPath, aside: &mut Aside) -> Result<()> {
    let place = path.under(&checkout.root);
    if blocked_at(&checkout.root, path).is_some() {
        return Ok(());
    }
    aside.rescue(path)?;
    if fs::symlink_metadata(&place).is_ok_and(|meta| !meta.is_dir()) {
        disk::remove(&place)?;
    }
    // Like git, take away the folders that this leaves empty, but not the one the user stands in.
    let emptied = [place].into_iter().chain(
        path.folders()
            .rev()
            .map(|folder| folder.under(&checkout.root)),
    );
    emptied
        .filter(|folder| *folder != checkout.cwd)
        .for_each(|folder| drop(fs::remove_dir(folder)));
    Ok(())
}

fn install(
    root: &Path,
    path: &RepoPath,
    placed: &Placed,
    ready: &Path,
    aside: &mut Aside,
) -> Result<()> {
    let place = path.under(root);
    if let Some(folder) = blocked_at(root, path) {
        return Err(ErrorKind::Conflict
            .error(format!("{folder} is in the way of {path}"))
            .with_hint("Move it, then try again."));
    }
    fs::create_dir_all(disk::parent(&place)).at(&place)?;
    aside.rescue(path)?;
    let old = fs::symlink_metadata(&place).ok();
    if placed.version.mode == Mode::Submodule {
        if old.is_some_and(|old| !old.is_dir()) {
            disk::remove(&place)?;
        }
        return fs::create_dir_all(&place).at(&place);
    }
    if old.as_ref().is_some_and(Metadata::is_dir) {
        for folder in walkdir::WalkDir::new(&place).contents_first(true) {
            let folder = folder.map_err(io::Error::from).at(&place)?;
            fs::remove_dir(folder.path()).at(&place)?;
        }
    }
    // A file that was private stays private.
    let inherited = old
        .filter(Metadata::is_file)
        .as_ref()
        .and_then(permission_bits)
        .map(|bits| match placed.version.mode {
            Mode::Executable => bits | ((bits & 0o444) >> 2),
            _ => bits & !0o111,
        });
    if let Some(bits) = placed
        .permissions
        .or(inherited)
        .filter(|_| placed.version.mode.is_regular())
    {
        set_permission_bits(ready, bits).at(ready)?;
    }
    let staged = fs::symlink_metadata(ready).at(ready)?;
    fs::rename(ready, &place).at(&place)?;
    let landed = fs::symlink_metadata(&place).at(&place)?;
    let expected = placed
        .version
        .content
        .as_ref()
        .filter(|_| placed.version.raw)
        .map_or(staged.len(), |content| content.size);
    if landed.len() != expected || landed.file_type() != staged.file_type() {
        return Err(ErrorKind::Io.error(format!("{path} is not what was just written to it")));
    }
    Ok(())
}

fn update_index(git: &Git, steps: &Steps, algorithm: Algorithm) -> Result<()> {
    if steps.index.is_empty() {
        return Ok(());
    }
    let mut entries: Vec<_> = steps
        .index
        .iter()
        .map(|(path, staged)| (path, staged.version().map(Version::entry)))
        .collect();
    // Removals first: a file may be making way for a folder.
    entries.sort_by_key(|(_, entry)| entry.is_some());
    git.feed(
        &["update-index", "-z", "--index-info"],
        &index_info(entries, algorithm.hash(GitKind::Blob, &[])),
    )?;

    // Only `git add` can note an intent to add, and only of a file that exists, so it is shown stand-ins.
    let intended: Vec<_> = steps
        .index
        .iter()
        .filter_map(|(path, staged)| {
            if let Staged::Intended(mode) = staged {
                Some((path, *mode))
            } else {
                None
            }
        })
        .collect();
    if !intended.is_empty() {
        let stand_ins = scratch()?;
        for (path, mode) in &intended {
            let place = path.under(stand_ins.path());
            fs::create_dir_all(disk::parent(&place)).at(&place)?;
            match mode {
                #[cfg(unix)]
                Mode::Symlink => std::os::unix::fs::symlink("stand-in", &place).at(&place)?,
                _ => drop(create_file(&place, *mode)?),
            }
        }
        let git = git
            .with("GIT_WORK_TREE", stand_ins.path())
            .with("GIT_LITERAL_PATHSPECS", "1");
        let add = [
            "add",
            "--intent-to-add",
            "--force",
            "--sparse",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        git.feed(
            &add,
            &nul_terminated(intended.iter().map(|(path, _)| *path)),
        )?;
    }
    // It exits with 1 if any file has unstaged edits.
    git.output(&["update-index", "-q", "--ignore-submodules", "--refresh"])
        .map(drop)
}

fn move_head(git: &Git, steps: &Steps, now: &Head) -> Result<()> {
    const REASON: &str = "nests restore";
    let point = |name: &str, commit: Option<Oid>| match commit {
        Some(commit) => git.run(&[
            "update-ref",
            "-m",
            REASON,
            "--no-deref",
            name,
            &commit.to_string(),
        ]),
        None => git.run(&["update-ref", "-d", name]),
    };
    if steps.head != *now {
        let name = steps
            .head
            .branch
            .as_ref()
            .map(|branch| format!("refs/heads/{branch}"));
        point(name.as_deref().unwrap_or("HEAD"), steps.head.commit)?;
        if let Some(name) = name.filter(|_| steps.head.branch != now.branch) {
            git.run(&["symbolic-ref", "-m", REASON, "HEAD", &name])?;
        }
    }
    if let Some(Head {
        branch: Some(branch),
        commit,
    }) = &steps.other_branch
    {
        point(&format!("refs/heads/{branch}"), *commit)?;
        if commit.is_none() {
            git.output(&["config", "--remove-section", &format!("branch.{branch}")])?;
        }
    }
    Ok(())
}
