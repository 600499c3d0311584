//! Letting git see the commits that a snapshot stands on: carried ones, and pushed ones that it lacks.

use super::Nest;
use super::state::State;
use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::object::{Oid, Work};
use crate::repo::Git;
use crate::work::{Scan, import_commits, scratch};

/// Git with a scratch folder for new objects, so that planning leaves the repository as it is.
pub(super) struct Quarantine {
    pub git: Git,
    _folder: tempfile::TempDir,
}

impl Nest {
    pub(super) fn quarantine(&self) -> Result<Quarantine> {
        let folder = scratch()?;
        disk::create_folder(&folder.path().join("info"))?;
        let alternates = folder.path().join("info/alternates");
        std::fs::write(
            &alternates,
            self.checkout
                .common_dir
                .join("objects")
                .as_os_str()
                .as_encoded_bytes(),
        )
        .at(&alternates)?;
        Ok(Quarantine {
            git: self
                .checkout
                .git()
                .with("GIT_OBJECT_DIRECTORY", folder.path()),
            _folder: folder,
        })
    }

    /// Makes `git` see the commit that `work` stands on. If it came with the snapshot, returns the
    /// pushed commits under it.
    pub(super) fn admit_commits(
        &self,
        state: &mut State,
        scan: &mut Scan,
        git: &Git,
        work: &Work,
        may_fetch: bool,
    ) -> Result<Option<Vec<Oid>>> {
        let Some(head) = work.head.filter(|head| Some(*head) != scan.head) else {
            return Ok(None);
        };
        let commits = work
            .commits
            .map(|commits| state.objects.get(commits))
            .transpose()?;
        let has = |commit: Oid| {
            Ok::<_, crate::Error>(
                git.with("GIT_NO_LAZY_FETCH", "1")
                    .resolve(&commit.to_string())?
                    .is_some(),
            )
        };
        if !has(head)? {
            for base in commits
                .as_ref()
                .map_or(vec![head], |commits| commits.bases.clone())
            {
                if !(has(base)? || (may_fetch && self.fetch_commit(base)?)) {
                    let error = ErrorKind::NotFound.error(format!(
                        "this repository lacks commit {base}, which the snapshot stands on"
                    ));
                    return Err(error.with_hint(format!(
                        "Nothing was changed. Run: git fetch origin {base}; if no remote has it, ask the sender for: nests snapshot --with-commits"
                    )));
                }
            }
            if let Some(commits) = &commits {
                self.ensure(
                    state,
                    commits
                        .objects
                        .iter()
                        .map(|object| &object.content)
                        .chain(&commits.lfs)
                        .flat_map(|content| content.chunks.clone()),
                )?;
                import_commits(git, &state.objects, commits, scan.algorithm)?;
            }
            if !has(head)? {
                return Err(ErrorKind::Damaged
                    .error(format!("the snapshot does not hold commit {head}"))
                    .with_hint("Is it from another repository?"));
            }
        }
        Ok(commits.map(|commits| commits.body.bases))
    }

    fn fetch_commit(&self, commit: Oid) -> Result<bool> {
        let (git, id) = (self.checkout.git(), commit.to_string());
        for remote in self.checkout.remotes()? {
            // Not every host serves a commit by its id.
            for refspec in [&[id.as_str()][..], &[]] {
                git.output(
                    &[
                        &[
                            "fetch",
                            "--quiet",
                            "--no-tags",
                            "--no-write-fetch-head",
                            "--",
                            &remote.name,
                        ],
                        refspec,
                    ]
                    .concat(),
                )?;
                if git.resolve(&id)?.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
