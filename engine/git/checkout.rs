//! Finding the checkout and its branch. Hooks do this on every tool call, so it starts no process.

use std::path::{Path, PathBuf};

use bstr::ByteSlice as _;

use super::{Fingerprint, Git, nul_separated};
use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::object::{Oid, RepoPath};

/// The line of work done on a detached HEAD. Git allows no branch of this name.
pub(crate) const DETACHED: &str = "HEAD";

const MAIN_WORKTREE: &str = ".main";

/// One worktree of a git repository.
#[derive(Clone, Debug)]
pub struct Checkout {
    /// The top folder, with symlinks resolved.
    pub root: PathBuf,
    /// The folder that the command was run in.
    pub cwd: PathBuf,
    pub(crate) git_dir: PathBuf,
    pub(crate) common_dir: PathBuf,
}

/// A remote in git's own config.
#[derive(Clone, Debug)]
pub struct GitRemote {
    /// As git knows it, such as `origin`.
    pub name: String,
    /// As configured: it may hold credentials, and `insteadOf` has not been applied.
    pub url: String,
    /// The same for every spelling of the URL.
    pub fingerprint: Fingerprint,
}

impl Checkout {
    /// The checkout that holds the folder `start`.
    pub fn find(start: &Path) -> Result<Self> {
        let cwd = start
            .canonicalize()
            .at(start)
            .map_err(|e| e.into_kind(ErrorKind::NotARepository))?;
        for root in cwd.ancestors() {
            if let Some(git_dir) = Self::git_dir_of(root)? {
                let common_dir =
                    pointer(&git_dir.join("commondir"), "")?.unwrap_or_else(|| git_dir.clone());
                return Ok(Self {
                    root: root.into(),
                    cwd: cwd.clone(),
                    git_dir,
                    common_dir,
                });
            }
        }
        Err(ErrorKind::NotARepository
            .error(format!("{} is not inside a git repository", cwd.display())))
    }

    fn git_dir_of(root: &Path) -> Result<Option<PathBuf>> {
        let dot_git = root.join(".git");
        let git_dir = if dot_git.is_file() {
            pointer(&dot_git, "gitdir:")?
        } else {
            Some(dot_git)
        };
        Ok(git_dir.filter(|dir| dir.join("HEAD").exists()))
    }

    /// Whether `outer` keeps this checkout's history as that of a submodule.
    pub fn is_submodule_of(&self, outer: &Self) -> bool {
        let modules = outer.git_dir.join("modules");
        modules.canonicalize().is_ok_and(|modules| {
            self.git_dir
                .canonicalize()
                .is_ok_and(|own| own.starts_with(modules))
        })
    }

    pub(crate) fn git(&self) -> Git {
        Git::new(&self.root)
    }

    /// Nests' own folder, which all worktrees share and `git clean` leaves alone.
    pub fn state_dir(&self) -> PathBuf {
        self.common_dir.join("nests")
    }

    /// Git's own name for this worktree, which stays when its folder is moved.
    pub(crate) fn worktree_name(&self) -> String {
        match self.git_dir.file_name() {
            Some(name) if self.git_dir != self.common_dir => name.to_string_lossy().into(),
            _ => MAIN_WORKTREE.into(),
        }
    }

    /// Whether git still knows a worktree by this name.
    pub(crate) fn has_worktree(&self, name: &str) -> bool {
        name == MAIN_WORKTREE || self.common_dir.join("worktrees").join(name).is_dir()
    }

    pub(crate) fn worktree_state_dir(&self) -> PathBuf {
        self.state_dir()
            .join("worktrees")
            .join(self.worktree_name())
    }

    /// `.nests/`, created so that it ignores itself.
    pub fn visible_dir(&self) -> Result<PathBuf> {
        visible_dir_in(&self.root)
    }

    /// The current branch; during a rebase, the branch being rebased.
    pub(crate) fn line(&self) -> Result<String> {
        let text = |name: &str| {
            Ok(disk::read(&self.git_dir.join(name))?
                .map(|bytes| bytes.trim_ascii().to_str_lossy().into_owned()))
        };
        let mut head: Option<String> =
            text("HEAD")?.and_then(|head: String| Some(head.strip_prefix("ref: ")?.into()));
        if head.as_deref() == Some("refs/heads/.invalid") {
            // A reftable repository keeps HEAD in its tables.
            head = self.git().ask(&["symbolic-ref", "-q", "HEAD"])?;
        }
        for name in ["rebase-merge/head-name", "rebase-apply/head-name"] {
            if head.is_none() {
                head = text(name)?;
            }
        }
        Ok(head
            .as_deref()
            .and_then(|head| head.strip_prefix("refs/heads/"))
            .unwrap_or(DETACHED)
            .into())
    }

    /// A merge, rebase or the like that is under way: its file in the git directory, and its name.
    pub(crate) fn operation(&self) -> Option<(&'static str, &'static str)> {
        let operations = [
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
        ];
        operations
            .into_iter()
            .find(|(file, _)| self.git_dir.join(file).exists())
    }

    /// The git remotes: `origin` first, then in the order configured.
    pub fn remotes(&self) -> Result<Vec<GitRemote>> {
        let listing = self
            .git()
            .output(&[
                "config",
                "-z",
                "--get-regexp",
                r"^(remote\..*\.url|url\..*\.insteadof)$",
            ])?
            .stdout;
        let entries: Vec<_> = nul_separated(&listing)
            .filter_map(|entry| entry.to_str().ok()?.split_once('\n'))
            .collect();
        let mut remotes: Vec<GitRemote> = Vec::new();
        for (key, url) in &entries {
            let Some(name) = key
                .strip_prefix("remote.")
                .and_then(|key| key.strip_suffix(".url"))
            else {
                continue;
            };
            if remotes.iter().all(|remote| remote.name != name) {
                let fingerprint =
                    Fingerprint::of_remote(&expand_shorthand(url, &entries), &self.root);
                remotes.push(GitRemote {
                    name: name.into(),
                    url: (*url).into(),
                    fingerprint,
                });
            }
        }
        remotes.sort_by_key(|remote| remote.name != "origin");
        Ok(remotes)
    }

    /// Whether any branch, tag or HEAD of the repository has a commit.
    pub fn has_history(&self) -> Result<bool> {
        Ok(!self
            .git()
            .run(&["rev-list", "--max-count=1", "--all"])?
            .is_empty())
    }

    /// Whether the repository holds any of `commits`. It fetches nothing.
    pub fn has_any_of(&self, commits: &[Oid]) -> Result<bool> {
        let asked: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        // A partial clone would otherwise ask its remote for each one that it lacks.
        let git = self
            .git()
            .with("GIT_NO_LAZY_FETCH", "1")
            .with("GIT_ALLOW_PROTOCOL", "none");
        let kinds = git.feed(
            &["cat-file", "--batch-check=%(objecttype)"],
            asked.as_bytes(),
        )?;
        Ok(kinds.lines().any(|kind| kind == b"commit"))
    }

    /// The default branch's name, and its tips here and on `origin`.
    pub(crate) fn default_branch(&self) -> Result<Option<(String, Vec<Oid>)>> {
        let format = "--format=%(refname) %(objectname) %(symref)";
        let listing = self.git().run(&[
            "for-each-ref",
            format,
            "refs/remotes/origin/HEAD",
            "refs/heads/main",
            "refs/heads/master",
        ])?;
        let listing = listing.to_str_lossy();
        let refs: Vec<Vec<&str>> = listing
            .lines()
            .map(|line| line.split(' ').collect())
            .collect();
        let named = refs
            .iter()
            .find_map(|fields| fields.get(2)?.strip_prefix("refs/remotes/origin/"));
        let Some(name) = named.or_else(|| refs.first()?.first()?.strip_prefix("refs/heads/"))
        else {
            return Ok(None);
        };
        let is_default = |fields: &&Vec<&str>| {
            fields[0].ends_with("/HEAD") || fields[0].ends_with(&format!("/{name}"))
        };
        Ok(Some((
            name.into(),
            refs.iter()
                .filter(is_default)
                .filter_map(|fields| Oid::parse(fields.get(1)?))
                .collect(),
        )))
    }

    /// `path`, taken from the current folder, as a path from the root; `None` if it lies outside.
    pub fn relative(&self, path: &Path) -> Option<RepoPath> {
        let path = self.cwd.join(path);
        let existing = path
            .ancestors()
            .skip(usize::from(!path.is_dir()))
            .find(|folder| folder.is_dir())?;
        let resolved = existing
            .canonicalize()
            .ok()?
            .join(path.strip_prefix(existing).ok()?);
        resolved
            .strip_prefix(&self.root)
            .ok()
            .map(RepoPath::from_relative)
    }

    /// The current folder, from the root.
    pub(crate) fn folder(&self) -> String {
        self.cwd
            .strip_prefix(&self.root)
            .map(RepoPath::from_relative)
            .unwrap_or_default()
            .to_string()
    }
}

pub(crate) fn visible_dir_in(folder: &Path) -> Result<PathBuf> {
    let dir = folder.join(".nests");
    // A repository can commit symlinks here, and writes must not follow them.
    if let Some(link) = [
        dir.clone(),
        dir.join("memory"),
        dir.join("shared"),
        dir.join("undone"),
        dir.join("restoring"),
    ]
    .iter()
    .find(|path| path.is_symlink())
    {
        return Err(ErrorKind::Refused
            .error(format!("{} is a symlink", link.display()))
            .with_hint("Remove it."));
    }
    disk::create_private_folder(&dir)?;
    if !dir.join(".gitignore").exists() {
        disk::write(&dir.join(".gitignore"), b"*\n")?;
    }
    Ok(dir)
}

/// Reads a file that names a folder, relative to where the file is.
fn pointer(file: &Path, prefix: &str) -> Result<Option<PathBuf>> {
    let Some(bytes) = disk::read(file)? else {
        return Ok(None);
    };
    let target = bytes
        .strip_prefix(prefix.as_bytes())
        .map(|rest| disk::parent(file).join(rest.trim_ascii().to_path_lossy()));
    Ok(target.and_then(|target| target.canonicalize().ok()))
}

/// Applies an `insteadOf` rule that stands for a host, as in `gh:owner/repo`. A rule that redirects
/// a full URL to a mirror is this machine's own business, and must not change the fingerprint.
fn expand_shorthand(url: &str, config: &[(&str, &str)]) -> String {
    let rules = config.iter().filter_map(|(key, short)| {
        Some((
            key.strip_prefix("url.")?.strip_suffix(".insteadof")?,
            *short,
        ))
    });
    let is_shorthand = |short: &str| !short.contains('.') && !short.ends_with("//");
    match rules
        .filter(|(_, short)| url.starts_with(short) && is_shorthand(short))
        .max_by_key(|(_, short)| short.len())
    {
        Some((long, short)) => url.replacen(short, long, 1),
        None => url.into(),
    }
}
