//! The packages that `--filter` selects, in the syntax that pnpm, bun and turbo share.

use std::collections::BTreeSet;

use super::{Resolved, Step, unknown};
use crate::evidence::project::Project;
use crate::evidence::project::paths::{fits, glob_in, parent};
use crate::evidence::project::workspaces::Member;

/// Packages of a workspace.
pub(super) struct Selection {
    pub members: Vec<Member>,
    /// Only some of them may be meant, such as those that changed since a commit.
    pub may_skip: bool,
}

impl Selection {
    pub(super) fn of<'a>(members: impl IntoIterator<Item = &'a Member>) -> Self {
        Self {
            members: members.into_iter().cloned().collect(),
            may_skip: false,
        }
    }

    /// The package around a folder.
    pub(super) fn near(project: &Project, folder: &str) -> Self {
        let manifest = project.nearest(folder, &["package.json"]);
        Self::of(&manifest.map(|path| project.member(parent(&path))))
    }

    /// Passes the selection's doubt on to its steps.
    pub(super) fn mark(&self, mut steps: Vec<Step>) -> Vec<Step> {
        for step in &mut steps {
            step.may_skip |= self.may_skip;
        }
        steps
    }
}

/// With no filter that adds any, all members are meant, and the root only `with_root`.
pub(super) fn filtered(
    project: &Project,
    folder: &str,
    filters: &[&str],
    with_root: bool,
) -> Resolved<Selection> {
    let workspace = project.workspace(folder);
    let mut all = vec![workspace.root];
    all.extend(workspace.members);
    project.spend(all.len() * (filters.len() + 1) * 16)?;

    let mut chosen = BTreeSet::new();
    if filters.iter().all(|filter| filter.starts_with('!')) {
        chosen.extend(usize::from(all.len() > 1)..all.len());
    }
    if with_root {
        chosen.insert(0);
    }
    for filter in filters.iter().filter(|filter| !filter.starts_with('!')) {
        chosen.extend(matching(project, &all, folder, filter)?);
    }
    for filter in filters.iter().filter_map(|filter| filter.strip_prefix('!')) {
        for index in matching(project, &all, folder, filter)? {
            chosen.remove(&index);
        }
    }
    let mut selection = Selection::of(chosen.iter().map(|index| &all[*index]));
    selection.may_skip = filters.iter().any(|filter| filter.contains('['));
    Ok(selection)
}

/// `...name{folder}[commit]^...`, of which each part may be left out.
fn matching(project: &Project, all: &[Member], folder: &str, filter: &str) -> Resolved<Vec<usize>> {
    if filter.contains(['$', '`']) {
        return Err(unknown("its filter is computed"));
    }
    let with_dependents = filter.starts_with("...");
    let with_dependencies = filter.ends_with("...");
    let core = filter.trim_start_matches("...").trim_end_matches("...");
    let without_itself = core.starts_with('^') || core.ends_with('^');
    let core = core.trim_matches('^').split('[').next().unwrap_or_default();
    let (name, place) = match core.split_once('{') {
        _ if core.starts_with('.') => ("", Some(core)),
        Some((name, place)) => (name, Some(place.trim_end_matches('}'))),
        None => (core, None),
    };
    let place = place.map(|place| glob_in(folder, place));
    let is_there = |member: &Member| match &place {
        Some(glob) => glob.as_ref().is_some_and(|it| it.is_match(&member.folder)),
        None => true,
    };
    let with = |has_name: &dyn Fn(&str) -> bool| -> Vec<usize> {
        let fits = |index: &usize| has_name(all[*index].name()) && is_there(&all[*index]);
        (0..all.len()).filter(fits).collect()
    };
    let mut named = with(&|own| name.is_empty() || fits(name, own));
    if name == "//" {
        named = vec![0];
    } else if named.is_empty() {
        // The scope may be left out where that is not ambiguous.
        named = with(&|own| {
            own.split_once('/')
                .is_some_and(|(_, bare)| fits(name, bare))
        });
        if named.len() > 1 && !name.contains('*') {
            named.clear();
        }
    }
    let mut found = named.clone();
    if with_dependencies {
        found.extend(related(project, all, &named, Member::depends_on)?);
    }
    if with_dependents {
        found.extend(related(project, all, &named, |a, b| b.depends_on(a))?);
    }
    found.retain(|index| !without_itself || !named.contains(index));
    Ok(found)
}

/// The members that `leads_to` reaches from those at `start`, in any number of steps.
fn related(
    project: &Project,
    all: &[Member],
    start: &[usize],
    leads_to: impl Fn(&Member, &Member) -> bool,
) -> Resolved<BTreeSet<usize>> {
    let mut found = BTreeSet::new();
    let mut waiting = start.to_vec();
    while let Some(from) = waiting.pop() {
        project.spend(all.len())?;
        for (to, member) in all.iter().enumerate() {
            if leads_to(&all[from], member) && found.insert(to) {
                waiting.push(to);
            }
        }
    }
    Ok(found)
}
