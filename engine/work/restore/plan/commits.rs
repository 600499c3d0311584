//! Where a restore leaves HEAD. It never drops a commit.

use super::Planner;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::object::Oid;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HeadRule {
    /// Go to the source's branch, and forward to its commit.
    Follow,
    /// Go to the source's commit, on no branch.
    Detach,
    /// Stay on this branch. Only a whole rewind moves it, and only forward.
    Stay,
}

/// The commits that a restore moves between.
pub(super) struct Commits {
    pub branch: Option<String>,
    pub target: Option<Oid>,
    /// What the checkout's own edits are measured from.
    pub fork: Option<Oid>,
    /// The snapshot's branch is not the current one, and has moved on since the snapshot.
    pub rebase: bool,
}

fn only_beside(message: String) -> Error {
    ErrorKind::Conflict
        .error(message)
        .with_remedy(Remedy::RestoreBeside)
}

impl Planner<'_> {
    /// `way_out` is for a restore that a new worktree would not help.
    pub(super) fn refusal(&self, message: String, way_out: &str) -> Error {
        match self.head_rule {
            HeadRule::Stay => ErrorKind::Conflict
                .error(message)
                .with_hint(format!("Nothing was changed. {way_out}")),
            _ => only_beside(message),
        }
    }

    pub(super) fn choose_commits(&self) -> Result<Commits> {
        let paths = &self.options.paths;
        if let Some((_, operation)) = self
            .scan
            .checkout
            .operation()
            .filter(|_| paths.is_everything())
        {
            return Err(self.refusal(
                format!("a {operation} is in progress here"),
                &format!("Finish it, run git {operation} --abort, or name paths."),
            ));
        }
        let mut changes = self.scan.changes.iter();
        if let Some((path, _)) =
            changes.find(|(path, change)| change.unmerged && paths.covers(path))
            && !self.is_rewind()
        {
            return Err(self.refusal(
                format!("{path} has an unresolved conflict here"),
                "Resolve it, and mark that with git add.",
            ));
        }
        match self.head_rule {
            HeadRule::Follow | HeadRule::Detach => self.follow(),
            HeadRule::Stay => self.stay(),
        }
    }

    fn is_rewind(&self) -> bool {
        self.options.exact && self.head_rule == HeadRule::Stay
    }

    fn stay(&self) -> Result<Commits> {
        let here = self.scan.head;
        let sent = self.work.head;
        let fork = match here.zip(sent).filter(|_| here != sent) {
            Some((here, sent)) => {
                let base = self
                    .git
                    .ask(&["merge-base", &here.to_string(), &sent.to_string()])?;
                base.and_then(Oid::parse)
            }
            None => here.and(sent),
        };
        let was_reset = self.options.paths.is_everything()
            && self.scan.branch == self.work.branch
            && fork == here;
        Ok(Commits {
            branch: self.scan.branch.clone(),
            target: if was_reset { sent } else { here },
            fork,
            rebase: false,
        })
    }

    fn follow(&self) -> Result<Commits> {
        let here = self.scan.head;
        let sent = self.work.head;
        let git = self.git;
        let switching = self.scan.branch != self.work.branch;
        let tip = match &self.work.branch {
            Some(branch) if switching => {
                let name = format!("refs/heads/{branch}");
                if branch.starts_with('-')
                    || branch == "HEAD"
                    || git.ask(&["check-ref-format", &name])?.is_none()
                {
                    return Err(ErrorKind::Refused
                        .error(format!("the snapshot names the invalid branch {branch:?}")));
                }
                let worktrees = git
                    .ask(&["worktree", "list", "--porcelain"])?
                    .unwrap_or_default();
                if worktrees
                    .lines()
                    .any(|line| line.strip_prefix("branch ") == Some(&name))
                {
                    return Err(only_beside(format!(
                        "branch {branch} is checked out in another worktree"
                    )));
                }
                git.resolve(&name)?
            }
            None if switching => None,
            _ => here,
        };
        let (target, older) = if git.is_ancestor(tip, sent)? {
            (sent, tip)
        } else if git.is_ancestor(sent, tip)? {
            (tip, sent)
        } else {
            let short = |oid: Option<Oid>| oid.map(|oid| oid.short()).unwrap_or_default();
            let name = self.work.branch.as_deref().unwrap_or("HEAD");
            return Err(only_beside(format!(
                "{name} has diverged: it is at {} here and at {} in the snapshot",
                short(tip),
                short(sent)
            )));
        };
        if let Some(detached) = here.filter(|_| switching && self.scan.branch.is_none()) {
            let holders = git.run(&[
                "for-each-ref",
                "--count=1",
                "--contains",
                &detached.to_string(),
            ])?;
            if holders.is_empty() && !git.is_ancestor(here, target)? {
                return Err(only_beside(format!(
                    "commit {} is on no branch, and leaving it would lose it",
                    detached.short()
                )));
            }
        }
        Ok(Commits {
            branch: self.work.branch.clone(),
            target,
            fork: if switching { here } else { older },
            rebase: switching && target != sent && !self.options.exact,
        })
    }
}
