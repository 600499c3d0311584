//! The project's own commits on a git remote.

use nests_engine::Result;
use nests_engine::git::git_command;
use nests_engine::object::Oid;

use super::GitBackend;
use super::failure::unreachable;

impl GitBackend {
    /// Whether the repository has any of `commits`. Nothing is fetched into the checkout.
    pub(crate) fn has_any_of(&self, commits: &[Oid]) -> Result<bool> {
        /// Each costs a round trip, and the newest are the ones that a checkout may lack.
        const ASKED_FOR: usize = 3;
        let list = ["ls-remote", "--heads", "--tags", "--", &self.remote];
        let output = self.run(git_command(&self.checkout), &list, Vec::new())?;
        if !output.status.success() {
            return Err(unreachable(&output));
        }
        let listing = String::from_utf8_lossy(&output.stdout);
        if commits
            .iter()
            .any(|commit| listing.contains(&format!("{commit}\t")))
        {
            return Ok(true);
        }
        let scratch = self.scratch()?;
        for commit in commits.iter().take(ASKED_FOR) {
            let id = commit.to_string();
            let fetch = [
                "fetch",
                "--progress",
                "--depth=1",
                "--filter=tree:0",
                "--no-tags",
                "--no-recurse-submodules",
                "--",
                &self.remote,
                &id,
            ];
            if self
                .run(scratch.git(), &fetch, Vec::new())?
                .status
                .success()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Has the next connection ask for these branches' tips too, which may spare [`Self::fetch_branches`] one.
    pub(crate) fn watch_branches(&self, names: &[String]) {
        self.known().watched = names.into();
    }

    /// Whether a connection has shown that the tracking branches are up to date.
    fn has_branches(&self, names: &[String]) -> Result<bool> {
        let Some(tips) = self.known().tips.clone() else {
            return Ok(false);
        };
        for (name, tip) in tips.iter().filter(|(name, _)| names.contains(name)) {
            let tracking = format!("refs/remotes/{}/{name}", self.remote);
            if self
                .ask(
                    git_command(&self.checkout),
                    &["rev-parse", "-q", "--verify", &tracking],
                )?
                .trim()
                != tip
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Brings the checkout's tracking branches up to date. A name that the remote lacks is no error.
    pub(crate) fn fetch_branches(&self, names: &[String]) -> Result<()> {
        if self.has_branches(names)? {
            return Ok(());
        }
        let remote = &self.remote;
        // Unlike a name, a pattern may match nothing.
        let refspecs: String = names
            .iter()
            .map(|name| format!("+refs/heads/{name}*:refs/remotes/{remote}/{name}*\n"))
            .collect();
        let fetch = [
            "fetch",
            "--progress",
            "--no-tags",
            "--no-prune",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--no-auto-maintenance",
            "--stdin",
            "--",
            remote,
        ];
        let output = self.run(git_command(&self.checkout), &fetch, refspecs.into())?;
        if output.status.success() {
            Ok(())
        } else {
            Err(unreachable(&output))
        }
    }
}
