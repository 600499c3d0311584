//! Finding the checkout that holds a folder, as git would, without starting git.

use std::path::Path;

use bstr::ByteSlice as _;
use gix_discover::upwards::Options;

use super::Checkout;
use super::format::Format;
use crate::disk;
use crate::error::{AtPath as _, Error, ErrorKind, Result};

impl Checkout {
    /// The checkout that holds the folder `start`.
    pub fn find(start: &Path) -> Result<Self> {
        let cwd = start
            .canonicalize()
            .at(start)
            .map_err(|error| error.into_kind(ErrorKind::NotARepository))?;
        let options = Options {
            match_ceiling_dir_or_error: false,
            dot_git_only: true,
            current_dir: Some(&cwd),
            ..Options::default()
        };
        let options = options.apply_environment();
        let ceilings = options.ceiling_dirs.clone();
        let folders = gix_discover::upwards_opts(&cwd, options)
            .map(|(found, _)| found.into_repository_and_work_tree_directories());
        // Git stops below a ceiling, and gix in it.
        let found = match folders {
            Ok((git_dir, Some(root))) if root == cwd || !ceilings.contains(&root) => {
                Some((git_dir, root))
            }
            _ => None,
        };
        // Git also stops at a link that leads nowhere, where gix goes on to the repository around it.
        let top = found.as_ref().map(|(_, root)| root.as_path());
        let mut passed = cwd.ancestors().take_while(|folder| Some(*folder) != top);
        if let Some(folder) = passed.find(|folder| {
            folder.join(".git").is_file()
                && !ceilings.iter().any(|ceiling| ceiling.starts_with(folder))
        }) {
            return Err(broken_link(folder));
        }
        let Some((git_dir, root)) = found else {
            return Err(ErrorKind::NotARepository
                .error(format!("{} is not inside a git repository", cwd.display())));
        };
        let git_dir = git_dir.canonicalize().at(&git_dir)?;
        let common_dir = match gix_discover::path::from_plain_file(&git_dir.join("commondir")) {
            Some(path) => path
                .and_then(|path| git_dir.join(path).canonicalize())
                .at(&git_dir)?,
            None => git_dir.clone(),
        };
        let config = own_config(&common_dir)?;
        let work_tree = config
            .string("core.worktree")
            .filter(|_| git_dir == common_dir);
        let work_tree =
            work_tree.and_then(|folder| git_dir.join(folder.to_path_lossy()).canonicalize().ok());
        if let Some(elsewhere) = work_tree.filter(|folder| *folder != root) {
            let error = ErrorKind::Unsupported.error(format!(
                "core.worktree puts this repository's files in {}, away from its .git",
                elsewhere.display()
            ));
            return Err(error.with_hint(format!(
                "Put a file `.git` there that holds `gitdir: {}`, and run Nests in that folder.",
                git_dir.display()
            )));
        }
        let mut format = Format::declared_in(&config);
        // gix does not follow a HEAD that is a symlink.
        format.has_ref_files &= !git_dir.join("HEAD").is_symlink();
        Ok(Self {
            root,
            cwd,
            git_dir,
            common_dir,
            format,
        })
    }

    /// The clone's other worktrees, as far as they are still there.
    pub(crate) fn other_worktrees(&self) -> Result<Vec<Self>> {
        let listing = self.git().run(&["worktree", "list", "--porcelain", "-z"])?;
        let roots =
            super::nul_separated(&listing).filter_map(|field| field.strip_prefix(b"worktree "));
        let mut others: Vec<_> = roots
            .filter_map(|root| Self::find(&root.to_path_lossy()).ok())
            .collect();
        others.retain(|other| other.common_dir == self.common_dir && other.root != self.root);
        Ok(others)
    }
}

fn broken_link(folder: &Path) -> Error {
    let message = format!(
        "the .git file in {} leads to no repository",
        folder.display()
    );
    ErrorKind::NotARepository
        .error(message)
        .with_hint("If a checkout was moved, run in the main one: git worktree repair FOLDER")
}

fn own_config(common_dir: &Path) -> Result<gix_config::File> {
    let bytes = disk::read(&common_dir.join("config"))?.unwrap_or_default();
    let source = gix_config::file::Metadata::from(gix_config::Source::Local);
    // Git reports a file that cannot be parsed.
    Ok(
        gix_config::File::from_bytes_no_includes(&bytes, source, Default::default())
            .unwrap_or_default(),
    )
}
