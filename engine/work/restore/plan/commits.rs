//! Where a restore leaves HEAD. It drops no commit but one that the sender had, and has rewritten.

use super::Planner;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::object::Oid;
use crate::work::diff::whole_change;
use crate::work::landed::Landed;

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
    /// The target is neither the snapshot's commit nor the current one.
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
            Some(branch) if switching => self.tip_to_switch_to(branch)?,
            None if switching => None,
            _ => here,
        };
        let newest = self.pushed_since()?.or(sent);
        let is_rewritten =
            |commit: Option<Oid>| commit.is_some_and(|commit| self.earlier_heads.contains(&commit));
        let target = if git.is_ancestor(tip, newest)? {
            newest
        } else if git.is_ancestor(sent, tip)? || git.is_ancestor(newest, tip)? {
            tip
        } else if is_rewritten(tip) {
            newest
        } else {
            let short = |oid: Option<Oid>| oid.map(|oid| oid.short()).unwrap_or_default();
            let name = self.work.branch.as_deref().unwrap_or("HEAD");
            return Err(only_beside(format!(
                "{name} has diverged: it is at {} here and at {} in the snapshot",
                short(tip),
                short(sent)
            )));
        };
        if let Some(detached) =
            here.filter(|_| switching && self.scan.branch.is_none() && !is_rewritten(here))
        {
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
        let is_ahead = !switching && target == here && git.is_ancestor(sent, here)?;
        Ok(Commits {
            branch: self.work.branch.clone(),
            target,
            fork: if is_ahead { sent } else { here },
            rebase: !is_ahead && target != sent && !self.options.exact,
        })
    }

    /// As `git switch` would, it refuses a branch that another worktree has or is rebasing.
    fn tip_to_switch_to(&self, branch: &str) -> Result<Option<Oid>> {
        let name = format!("refs/heads/{branch}");
        if branch.starts_with('-')
            || branch == "HEAD"
            || self.git.ask(&["check-ref-format", &name])?.is_none()
        {
            return Err(ErrorKind::Refused
                .error(format!("the snapshot names the invalid branch {branch:?}")));
        }
        for other in self.scan.checkout.other_worktrees()? {
            if other.line()? == branch {
                return Err(only_beside(format!(
                    "branch {branch} is checked out in another worktree"
                )));
            }
        }
        self.git.resolve(&name)
    }

    /// The branch's tip on `origin`, if the snapshot's work was committed or rewritten and pushed there since.
    fn pushed_since(&self) -> Result<Option<Oid>> {
        let (Some(branch), Some(taken)) = (&self.work.branch, self.taken) else {
            return Ok(None);
        };
        let git = self.git;
        let sent = self.work.head;
        let pushed = git.resolve(&format!("refs/remotes/origin/{branch}"))?;
        let Some(pushed) =
            pushed.filter(|pushed| Some(*pushed) != sent && !self.earlier_heads.contains(pushed))
        else {
            return Ok(None);
        };
        if git.is_ancestor(sent, Some(pushed))? {
            let files = &self.work.files;
            let landed = Landed::since(git, sent, &[pushed], files.iter().map(|file| &file.path))?;
            // Commits that hold none of it are someone else's, and would only change the tree under it.
            for file in files {
                if landed.has(self.objects, file)? {
                    return Ok(Some(pushed));
                }
            }
            return Ok(None);
        }
        let date = git.ask(&[
            "show",
            "--no-patch",
            "--no-show-signature",
            "--format=%ct",
            &pushed.to_string(),
        ])?;
        let is_later = date
            .and_then(|date| date.parse::<i64>().ok())
            .is_some_and(|date| date > taken.0 / 1000);
        if !is_later || git.is_ancestor(Some(pushed), sent)? {
            return Ok(None);
        }
        let whole = whole_change(self.objects, self.work.clone())?;
        let landed = Landed::since(
            git,
            whole.head,
            &[pushed],
            whole.files.iter().map(|file| &file.path),
        )?;
        let is_rewrite = whole.head != sent && landed.has_all(self.objects, &whole.files)?;
        Ok(is_rewrite.then_some(pushed))
    }
}
