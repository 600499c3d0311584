//! Which tree a step ran on, when only the trees before and after the whole line are known.

use std::path::Path;

use super::commands::is_read_only;
use super::plan::{Plan, Role, Step};
use super::run::RanOn;
use crate::config::CheckKind;
use crate::evidence::project::is_within;
use crate::evidence::runners::has;
use crate::text::some_of;

/// What any script may leave behind.
const CACHES: &str = "**/__pycache__ .pytest_cache .mypy_cache .ruff_cache .coverage node_modules";

/// What changed during a line, and which of its steps could have done it.
pub(super) struct Changes<'a> {
    /// Files that the checks wrote for themselves, and that no check reads.
    pub by_products: Vec<&'a String>,
    edits: Vec<&'a String>,
    /// The first and last step that could have made one of the edits, if each has such a step.
    editors: Option<(usize, usize)>,
    /// The first and last step that could have put another tree in place.
    swappers: Option<(usize, usize)>,
}

impl<'a> Changes<'a> {
    pub(super) fn new(plan: &Plan, changed: &'a [String]) -> Self {
        let steps = || plan.steps.iter().enumerate();
        let swappers = span(steps().filter(|(_, step)| may_swap(step)).map(|(at, _)| at));
        let mut changes = Self {
            by_products: Vec::new(),
            edits: Vec::new(),
            editors: None,
            swappers,
        };
        let mut editors = Vec::new();
        let mut is_explained = true;
        for path in changed {
            if plan.steps.iter().any(|step| leaves_behind(step, path)) {
                changes.by_products.push(path);
                continue;
            }
            let is_lock = plan.steps.iter().any(|step| locks(step, path));
            if is_lock && swappers.is_none() {
                continue;
            }
            changes.edits.push(path);
            let own = steps().filter(|(_, step)| could_edit(plan, step, path));
            match span(own.map(|(at, _)| at)) {
                Some(ends) => editors.extend([ends.0, ends.1]),
                None => is_explained = false,
            }
        }
        editors.sort_unstable();
        changes.editors = span(editors.into_iter()).filter(|_| is_explained);
        changes
    }

    pub(super) fn is_unedited(&self) -> bool {
        self.edits.is_empty()
    }

    pub(super) fn tree_of(&self, at: usize) -> Result<RanOn, String> {
        // `git stash && test && git stash pop` leaves the tree as it found it, and tests another.
        if self
            .swappers
            .is_some_and(|(first, last)| first < at && at < last)
        {
            return Err("commands around it may have swapped the tree".into());
        }
        match self.editors {
            _ if self.edits.is_empty() => Ok(RanOn::Both),
            Some((_, last)) if last <= at => Ok(RanOn::After),
            Some((first, _)) if at < first => Ok(RanOn::Before),
            _ => Err(format!("{} changed while it ran", some_of(&self.edits, 3))),
        }
    }
}

fn span(mut places: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let first = places.next()?;
    Some((first, places.last().unwrap_or(first)))
}

fn may_swap(step: &Step) -> bool {
    let applies = has("git patch xargs tar sh bash", step.program());
    match &step.role {
        Role::Runner(..) => false,
        Role::Task(task) if task.is_open || !task.kinds.is_empty() => false,
        _ if is_read_only(step) => false,
        // A task sets up and clears away all sorts of things.
        _ if step.parent.is_some() => has("git patch mv", step.program()),
        _ => applies || !step.around.is_filter,
    }
}

/// Whether the text of a step shows that it may have changed `path`.
fn could_edit(plan: &Plan, step: &Step, path: &str) -> bool {
    let names_it = |word: &String| Path::new(word).file_name() == Path::new(path).file_name();
    let formats = |step: &Step| step.kinds() == [CheckKind::Format];
    let by_itself = match &step.role {
        Role::Runner(_, arguments) => arguments.rewrites,
        Role::Task(task) => !task.is_open && formats(step),
        _ if is_read_only(step) && step.program() != "tee" => false,
        _ if step.program() == "git" => true,
        Role::Unknown if step.parent.is_some_and(|task| formats(&plan.steps[task])) => true,
        _ => {
            has("sed perl cp mv rm touch tee patch", step.program())
                && step.words.iter().any(names_it)
        }
    };
    by_itself || step.around.writes.iter().any(names_it)
}

fn leaves_behind(step: &Step, path: &str) -> bool {
    let is_log = |file: &String| {
        let endings = [".log", ".out", "log.txt", "out.txt", "output.txt"];
        endings.iter().any(|ending| file.ends_with(ending))
            && Path::new(file).file_name() == Path::new(path).file_name()
    };
    let is_own = match &step.role {
        Role::Runner(runner, _) => runner.writes.iter().any(|name| lies_in(step, name, path)),
        Role::Trivial => step.program() == "tee" && step.words.iter().any(is_log),
        _ => CACHES.split(' ').any(|name| lies_in(step, name, path)),
    };
    is_own || step.around.writes.iter().any(is_log)
}

fn locks(step: &Step, path: &str) -> bool {
    step.runner()
        .is_some_and(|runner| runner.locks.iter().any(|name| lies_in(step, name, path)))
}

/// Whether `path` is or lies in `name`, in the step's folder or one above.
fn lies_in(step: &Step, name: &str, path: &str) -> bool {
    let anywhere = name.strip_prefix("**/");
    let mut folder_length = 0usize;
    for part in path.split('/') {
        let folder = &path[..folder_length.saturating_sub(1)];
        let is_near = || {
            step.target
                .as_ref()
                .is_some_and(|own| is_within(own, folder))
        };
        if Some(part) == anywhere || (part == name && is_near()) {
            return true;
        }
        folder_length += part.len() + 1;
    }
    false
}
