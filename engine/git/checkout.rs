//! A checkout and its branch. Hooks ask for these on every tool call, so that starts no process.

use std::path::{Path, PathBuf};

use bstr::ByteSlice as _;

use super::format::Format;
use super::{Fingerprint, Git, nul_separated, nul_terminated};
use crate::disk;
use crate::error::{ErrorKind, Result};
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
    pub(crate) format: Format,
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

    /// Whether `git worktree add` made it.
    pub fn is_linked(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// Those of `paths` that git ignores.
    pub fn ignored(&self, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        // With `./`, no name is taken for pathspec magic.
        let asked: Vec<_> = paths
            .iter()
            .map(|path| RepoPath::new([b"./", path.as_bytes()].concat()))
            .collect();
        let answer = self
            .git()
            .feed_leniently(&["check-ignore", "-z", "--stdin"], &nul_terminated(&asked))?;
        Ok(nul_separated(&answer)
            .filter_map(|path| path.strip_prefix(b"./"))
            .map(RepoPath::new)
            .collect())
    }

    /// Whether it has only the newest part of its history.
    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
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
        // Git lists no setting of a repository that it refuses, such as another user's.
        if remotes.is_empty() {
            self.git().run(&["rev-parse", "--git-dir"])?;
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
        let git = self.git().offline();
        let kinds = git.feed(
            &["cat-file", "--batch-check=%(objecttype)"],
            asked.as_bytes(),
        )?;
        Ok(kinds.lines().any(|kind| kind == b"commit"))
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
