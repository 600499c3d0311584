//! Where a step ran, on which tree, and how much of the repository it checked.

use std::cell::LazyCell;
use std::path::{Component, Path, PathBuf};

use super::findings::Finding;
use super::line::Line;
use super::recognise::{Check, has, is_read_only, recognise};
use super::runners::{ECOSYSTEMS, SCRIPT};
use super::scripts::{package_in, project_file};
use super::shell::Step;
use crate::config::CheckKind;
use crate::git::{Checkout, nul_separated};
use crate::object::RepoPath;
use crate::text::some_of;

/// Joins without touching the disk. `None` if it depends on the shell's state.
pub(super) fn resolve(start: &Path, moves: &[String]) -> Option<PathBuf> {
    let mut path = start.to_owned();
    for next in moves {
        if next.contains(['$', '`', '*']) || next.starts_with(['~', '-']) {
            return None;
        }
        for part in Path::new(next).components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                Component::CurDir => {}
                other => path.push(other),
            }
        }
    }
    Some(path)
}

impl Line<'_> {
    pub(super) fn folder_of(&self, step: &Step) -> Option<RepoPath> {
        let place = resolve(&self.seen.checkout.cwd, &step.moves)?;
        let there = Checkout::find(&place)
            .ok()
            .filter(|there| there.root == self.seen.checkout.root)?;
        Some(RepoPath::new(there.folder()))
    }

    pub(super) fn reaches_outside(
        &self,
        step: &Step,
        check: Option<&Check>,
        folder: &RepoPath,
    ) -> bool {
        let root = &self.seen.checkout.root;
        let is_outside = |arg: &String| {
            let path = arg.rsplit('=').next().unwrap_or(arg);
            let place = resolve(&folder.under(root), &[path.to_owned()]);
            let elsewhere = |place: PathBuf| {
                place
                    .ancestors()
                    .find_map(|folder| Checkout::find(folder).ok())
                    .is_none_or(|there| there.root != *root)
            };
            path.starts_with(['~', '$'])
                || (path.contains('/') || path == "..") && place.is_some_and(elsewhere)
        };
        let program_elsewhere = step
            .words
            .first()
            .is_some_and(|program| program.starts_with("../") && is_outside(program));
        program_elsewhere || check.is_some_and(|check| check.unexplained.iter().any(is_outside))
    }

    /// The run counts for the trees before and after it if only the runners' own files differ.
    pub(super) fn tree_held(&self) -> Result<(), String> {
        let changed = self
            .seen
            .changed
            .as_ref()
            .map_err(|why| (*why).to_owned())?;
        let runners = || {
            self.subjects
                .iter()
                .map(|(_, check)| check.as_ref().map_or(&SCRIPT, |check| check.runner))
        };
        let tee_targets = self
            .steps
            .iter()
            .filter(|step| step.program() == "tee")
            .flat_map(|step| &step.words[1..]);
        let logs: Vec<_> = self
            .steps
            .iter()
            .flat_map(|step| &step.writes)
            .chain(tee_targets)
            .filter(|file| {
                [".log", ".out", "log.txt", "out.txt", "output.txt"]
                    .iter()
                    .any(|end| file.ends_with(end))
            })
            .collect();
        let is_own = |path: &&RepoPath| {
            let path = path.to_string();
            runners().any(|runner| path.split('/').any(|part| has(runner.own, part)))
                || logs
                    .iter()
                    .any(|log| Path::new(&path).file_name() == Path::new(log).file_name())
        };
        match changed
            .iter()
            .filter(|path| !is_own(path))
            .collect::<Vec<_>>()
        {
            edited if edited.is_empty() => Ok(()),
            edited => Err(format!("{} changed while it ran", some_of(&edited, 3))),
        }
    }

    /// `git stash && test && git stash pop` leaves the tree as it found it, and tests another.
    pub(super) fn tree_not_swapped(&self, step: &Step) -> Result<(), String> {
        let may_edit = |other: &&Step| {
            let is_filter =
                other.piped_from && !has("git patch xargs tar sh bash", other.program());
            !is_read_only(other) && !is_filter && recognise(other, self.seen.custom).is_none()
        };
        let is_lock = |path: &RepoPath| {
            [&b".lock"[..], b"go.sum"]
                .iter()
                .any(|end| path.as_bytes().ends_with(end))
        };
        if recognise(step, self.seen.custom).is_some()
            && self.seen.changed.iter().flatten().any(is_lock)
            && self.steps.iter().any(|other| may_edit(&other))
        {
            return Err("another command may have changed its lock file".into());
        }
        let before = self.before(step).find(may_edit);
        match before.zip(self.after(step).find(may_edit)) {
            Some((first, _))
                if first.program() == "git"
                    || recognise(step, self.seen.custom).is_some()
                    || step.program() != first.program() =>
            {
                Err("commands around it may have swapped the tree".into())
            }
            _ => Ok(()),
        }
    }

    /// Whether a full run of the tests in `place` stops short of a project in a folder below it.
    fn leaves_out(&self, check: &Check, place: &Path, project: &str) -> bool {
        let checkout = self.seen.checkout;
        match check.runner.ecosystem {
            "go" => true,
            "rust" => {
                let manifest = project_file(place, "Cargo.toml").unwrap_or_default();
                let has_tests = || {
                    checkout
                        .git()
                        .run(&[
                            "grep",
                            "-qE",
                            "--untracked",
                            r"#\[(.*::)?test",
                            "--",
                            project,
                        ])
                        .is_ok()
                };
                !manifest.contains("[workspace") && has_tests()
            }
            "javascript" => {
                let package = package_in(place);
                let name = project.rsplit('/').next().unwrap_or(project);
                let is_reached = package.get("workspaces").is_some()
                    || place.join("pnpm-workspace.yaml").exists()
                    || package["scripts"]["test"]
                        .as_str()
                        .is_some_and(|script| script.contains(name));
                !is_reached
                    && package_in(&checkout.root.join(project))["scripts"]["test"].is_string()
            }
            _ => false,
        }
    }

    pub(super) fn measure_scope(&self, check: &Check, folder: &RepoPath, finding: &mut Finding) {
        let checkout = self.seen.checkout;
        let files = |patterns: &str| -> Vec<RepoPath> {
            let mut args = [
                "ls-files",
                "-z",
                "--cached",
                "--others",
                "--exclude-standard",
                "--",
            ]
            .map(String::from)
            .to_vec();
            args.extend(
                patterns
                    .split_ascii_whitespace()
                    .map(|pattern| format!(":(glob)**/{pattern}")),
            );
            let listing = if patterns.is_empty() {
                Vec::new()
            } else {
                checkout.git().run(&args).unwrap_or_default()
            };
            let is_vendored = |path: &RepoPath| {
                path.parts().any(|part| {
                    has(
                        "node_modules vendor third_party fixtures testdata .venv",
                        &String::from_utf8_lossy(part),
                    )
                })
            };
            nul_separated(&listing)
                .map(RepoPath::new)
                .filter(|path| !is_vendored(path))
                .collect()
        };
        let (place, at_root) = (folder.under(&checkout.root), folder.as_bytes().is_empty());
        let inside = |path: &RepoPath| at_root || path.is_within(folder);
        let chosen: Vec<_> = check
            .selection
            .iter()
            .filter(|arg| place.join(arg).is_dir())
            .filter_map(|arg| checkout.relative(&place.join(arg)))
            .collect();
        if !check.narrowed && !chosen.is_empty() && chosen.len() == check.selection.len() {
            let sources = files(check.runner.sources);
            finding.full = !sources.is_empty()
                && sources
                    .iter()
                    .filter(|path| inside(path))
                    .all(|path| chosen.iter().any(|folder| path.is_within(folder)));
        }
        if check.runner.ecosystem == "rust"
            && !check.stricter.iter().any(|flag| flag == "--workspace")
            && check.name != "cargo fmt"
        {
            // In a workspace whose root is a package, cargo checks that package alone.
            let manifest = project_file(&place, "Cargo.toml").unwrap_or_default();
            let has_members = manifest.contains("[package]")
                && manifest
                    .lines()
                    .any(|line| line.trim_start().starts_with("members"));
            finding.full &= !has_members && !manifest.contains("default-members");
        }
        let own = ECOSYSTEMS
            .iter()
            .find(|(name, ..)| *name == check.runner.ecosystem);
        let projects = LazyCell::new(|| files(own.map_or("", |(.., projects)| projects)));
        finding.covers_repository =
            at_root || (!projects.is_empty() && projects.iter().all(inside));
        if finding.full && own.is_some() && check.kinds.contains(&CheckKind::Test) {
            let manifests = projects.iter().filter(|path| inside(path));
            let tests = LazyCell::new(|| files(own.map_or("", |(_, tests, _)| tests)));
            finding.other_projects = manifests
                .filter_map(|manifest| Some(manifest.to_string().rsplit_once('/')?.0.to_owned()))
                .filter(|project| {
                    *project != finding.folder
                        && !project.split('/').any(|part| part.starts_with("example"))
                })
                .filter(|project| self.leaves_out(check, &place, project))
                .filter(|project| {
                    tests
                        .iter()
                        .any(|test| test.is_within(&RepoPath::new(project.as_str())))
                })
                .collect();
            let others: Vec<_> = ECOSYSTEMS
                .iter()
                .filter(|(name, ..)| *name != check.runner.ecosystem)
                .collect();
            if !files(
                &others
                    .iter()
                    .map(|(_, tests, _)| *tests)
                    .collect::<Vec<_>>()
                    .join(" "),
            )
            .is_empty()
            {
                finding.other_ecosystems = others
                    .iter()
                    .filter(|(_, tests, _)| !files(tests).is_empty())
                    .map(|(name, ..)| (*name).into())
                    .collect();
            }
        }
    }
}
