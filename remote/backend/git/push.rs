//! Writing: a batch as pushes that hosts take, in the batch's order.

use std::collections::BTreeSet;
use std::process::Output;
use std::time::Duration;

use nests_engine::git::{git_command, run_transport};
use nests_engine::store::Publish;
use nests_engine::{ErrorKind, Result};

use super::failure::{complaint, lost_a_race, may_take_less, push_failure};
use super::scratch::Scratch;
use super::{GitBackend, NAMESPACE};
use crate::backend::pause_after_race;

/// The default of GitHub's push policy.
const MAX_REFS: usize = 5;
/// One full pack, and the small files that go with it.
const MAX_BYTES: usize = 20 << 20;
const ATTEMPTS: u64 = 8;
/// A host's hooks may think for a long time, and git does not pass on that the host is alive.
const FOR_HOOKS: Duration = Duration::from_secs(300);

/// One ref to write or delete.
struct Update {
    refspec: String,
    size: usize,
}

impl GitBackend {
    pub(super) fn push_batch(&self, batch: &Publish) -> Result<()> {
        let scratch = self.scratch()?;
        let committer = self.committer()?;
        let mut commits = Vec::new();
        let mut updates = Vec::new();
        for (name, bytes) in batch.stages.iter().flatten() {
            // With no date of its own, one file is always the same commit.
            let header = format!(
                "commit {NAMESPACE}{name}\ncommitter {committer} 0 +0000\ndata 6\nnests\nM 644 inline data\ndata {}\n",
                bytes.len()
            );
            commits.extend([header.as_bytes(), bytes, b"\n"].concat());
            updates.push(Update {
                refspec: format!("+{NAMESPACE}{name}:{NAMESPACE}{name}"),
                size: bytes.len(),
            });
        }
        let mut deleted = BTreeSet::new();
        for name in batch.deletes.iter().filter(|name| deleted.insert(*name)) {
            updates.push(Update {
                refspec: format!(":{NAMESPACE}{name}"),
                size: 0,
            });
        }
        let imported = self.run(scratch.git(), &["fast-import", "--quiet"], commits)?;
        if !imported.status.success() {
            return Err(ErrorKind::Git.error(complaint(&imported)));
        }

        // A push is atomic or has one ref, so the order holds on every host.
        let mut rest = &updates[..];
        while !rest.is_empty() {
            let count = if self.known().takes_one_ref {
                1
            } else {
                fitting(rest)
            };
            let output = self.push(&scratch, &rest[..count])?;
            if output.status.success() {
                rest = &rest[count..];
            } else if count > 1 && may_take_less(&output) {
                self.known().takes_one_ref = true;
            } else {
                return Err(push_failure(&output));
            }
        }
        Ok(())
    }

    /// The user, since Gerrit and the push rules of other hosts refuse anyone else's commits.
    fn committer(&self) -> Result<String> {
        let args = [
            "-c",
            "user.useConfigOnly=true",
            "var",
            "GIT_COMMITTER_IDENT",
        ];
        let ident = self.ask(git_command(&self.checkout), &args)?;
        Ok(ident
            .rfind('>')
            .map_or("Nests <>", |end| &ident[..=end])
            .into())
    }

    /// One push, repeated if it loses a race with another.
    fn push(&self, scratch: &Scratch, updates: &[Update]) -> Result<Output> {
        let mut attempt = 1;
        loop {
            let mut git = scratch.traced_git()?;
            git.args([
                "-c",
                "pack.window=0",
                "push",
                "--progress",
                "--no-verify",
                "--no-signed",
                "--no-follow-tags",
                "--recurse-submodules=no",
            ]);
            if updates.len() > 1 {
                git.arg("--atomic");
            }
            git.args(["--", &self.remote])
                .args(updates.iter().map(|update| &update.refspec));
            let output = run_transport(git, Vec::new(), |silence| {
                let patience = self.patience;
                patience.is_over(silence)
                    && (silence >= FOR_HOOKS
                        || patience.is_past_deadline()
                        || !scratch.has_heard_host())
            })?;
            if output.status.success() || !lost_a_race(&output) || attempt == ATTEMPTS {
                return Ok(output);
            }
            pause_after_race(attempt);
            attempt += 1;
        }
    }
}

/// How many of `updates` go in the next push.
fn fitting(updates: &[Update]) -> usize {
    let mut size = 0;
    let fits = |update: &&Update| {
        size += update.size;
        size <= MAX_BYTES
    };
    updates
        .iter()
        .take(MAX_REFS)
        .take_while(fits)
        .count()
        .max(1)
}
