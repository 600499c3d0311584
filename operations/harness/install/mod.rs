//! Which files each harness needs edited, and writing them.

mod edit;
mod guidance;
mod hooks;
mod json;
pub(crate) mod program;
mod scope;
mod server;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use nests_engine::{Result, disk};

use self::edit::{Edit, Edited};
pub(crate) use self::scope::Scope;
use self::scope::left_alone;
use super::Harness;

const AGENTS_MD: &str = "AGENTS.md";
const CLAUDE_MD: &str = "CLAUDE.md";

/// A file, what it holds, and what it should.
pub(crate) struct Rewrite {
    name: PathBuf,
    old: Option<String>,
    new: String,
}

/// The edits of each file, in the order in which the files were first named.
#[derive(Default)]
struct Files(Vec<(PathBuf, Vec<Edit>)>);

impl Files {
    fn push(&mut self, name: PathBuf, edit: Edit) {
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, edits)) => edits.push(edit),
            None => self.0.push((name, vec![edit])),
        }
    }

    fn push_settings(&mut self, scope: Scope, harness: Harness, mcp: bool) -> Result<()> {
        let Some(adapter) = harness.adapter() else {
            return Ok(());
        };
        self.push(scope.hooks_file(adapter)?, Edit::Hooks(adapter));
        if mcp {
            self.push(scope.mcp_file(adapter)?, Edit::Server(adapter));
        }
        Ok(())
    }
}

fn instructions_file(harness: Harness) -> &'static str {
    harness
        .adapter()
        .map_or(AGENTS_MD, |adapter| adapter.instructions_file)
}

fn edited(text: &str, edits: &[Edit], change: fn(&Edit, &str) -> Edited) -> Edited {
    let mut text = text.to_owned();
    for edit in edits {
        text = change(edit, &text)?;
    }
    Ok(text)
}

/// The files that `change` would alter. It only reads.
fn rewrites(
    scope: Scope,
    files: &Files,
    change: fn(&Edit, &str) -> Edited,
) -> Result<Vec<Rewrite>> {
    let mut altered = Vec::new();
    for (name, edits) in &files.0 {
        let old = scope.read(name)?;
        let text = old.as_deref().unwrap_or_default();
        let new = edited(text, edits, change).map_err(|why| left_alone(name, &why))?;
        if new != text {
            let name = name.clone();
            altered.push(Rewrite { name, old, new });
        }
    }
    Ok(altered)
}

pub(crate) fn plan(scope: Scope, harnesses: &[Harness], mcp: bool) -> Result<Vec<Rewrite>> {
    let mut files = Files::default();
    for harness in harnesses {
        if let Scope::Checkout(checkout) = scope {
            let name = instructions_file(*harness);
            let mut lead = None;
            if !checkout.root.join(name).exists() {
                lead = lead_of_new_file(scope, name, harnesses);
            }
            files.push(name.into(), Edit::Guidance { lead });
        }
        files.push_settings(scope, *harness, mcp)?;
    }
    rewrites(scope, &files, Edit::add)
}

/// Some harnesses read another file of rules only while their own is missing.
fn lead_of_new_file(scope: Scope, name: &str, harnesses: &[Harness]) -> Option<String> {
    if name == CLAUDE_MD && has_users_words(scope, AGENTS_MD) {
        return Some(guidance::IMPORT_OF_AGENTS_MD.into());
    }
    if name != AGENTS_MD {
        return None;
    }
    let mut fallbacks = codex_fallbacks(scope).or_else(|| codex_fallbacks(Scope::User));
    if harnesses.contains(&Harness::OpenCode) {
        fallbacks.get_or_insert_default().push(CLAUDE_MD.into());
    }
    let is_plain_name = |name: &str| !name.contains(|c: char| c.is_control() || c == '`');
    let hidden = fallbacks?
        .into_iter()
        .find(|name| is_plain_name(name) && has_users_words(scope, name))?;
    Some(guidance::pointer_to(&hidden))
}

fn codex_fallbacks(scope: Scope) -> Option<Vec<String>> {
    let file = scope.mcp_file(Harness::Codex.adapter()?).ok()?;
    let text = scope.read(&file).ok()??;
    let config: toml_edit::DocumentMut = text.parse().ok()?;
    let names = config.get("project_doc_fallback_filenames")?.as_array()?;
    let names = names.iter().filter_map(|name| name.as_str());
    Some(names.map(Into::into).collect())
}

fn has_users_words(scope: Scope, name: &str) -> bool {
    // One that Nests cannot make sense of is not its own.
    match scope.read(Path::new(name)) {
        Ok(text) => text.is_some_and(|text| {
            guidance::remove(&text).map_or(true, |rest| !rest.trim().is_empty())
        }),
        Err(_) => true,
    }
}

/// Returns the names of the files.
pub(crate) fn apply(scope: Scope, files: Vec<Rewrite>) -> Result<Vec<PathBuf>> {
    for Rewrite { name, old, new } in &files {
        if let Some(old) = old
            && let Some(copy) = scope.original(name)
            && original_of(scope, name, old)?.is_none()
        {
            disk::write(&copy, old.as_bytes())?;
        }
        disk::write(&scope.real_path(name)?, new.as_bytes())?;
    }
    Ok(files.into_iter().map(|file| file.name).collect())
}

/// The file as it was before `init`, if nobody else has changed it since.
fn original_of(scope: Scope, name: &Path, now: &str) -> Result<Option<String>> {
    let Some(copy) = scope.original(name) else {
        return Ok(None);
    };
    let before = disk::read(&copy)?
        .filter(|before| is_own(&name.to_string_lossy(), Some(before), now.as_bytes()));
    Ok(before.and_then(|before| String::from_utf8(before).ok()))
}

/// Returns the names of the files that changed.
pub(crate) fn uninstall(scope: Scope, harnesses: &[Harness]) -> Result<Vec<PathBuf>> {
    let mut staying = Harness::HOOKED.to_vec();
    staying.retain(|other| !harnesses.contains(other) && has_hooks(scope, *other));
    let mut files = Files::default();
    for harness in harnesses {
        let name = instructions_file(*harness);
        let is_needed = staying
            .iter()
            .any(|other| instructions_file(*other) == name);
        if matches!(scope, Scope::Checkout(_)) && !is_needed {
            files.push(name.into(), Edit::Guidance { lead: None });
        }
        files.push_settings(scope, *harness, true)?;
    }
    // Nothing was written through a link that is refused.
    files.0.retain(|(name, _)| scope.real_path(name).is_ok());
    let altered = rewrites(scope, &files, Edit::remove)?;
    for (name, edits) in &files.0 {
        if let Some(file) = altered.iter().find(|file| file.name == *name) {
            take_out(scope, file, edits)?;
        }
    }
    Ok(altered.into_iter().map(|file| file.name).collect())
}

fn take_out(scope: Scope, file: &Rewrite, edits: &[Edit]) -> Result<()> {
    let Rewrite { name, old, new } = file;
    // A copy from between two runs of `init` holds some of Nests already.
    let before = original_of(scope, name, old.as_deref().unwrap_or_default())?
        .filter(|before| edited(before, edits, Edit::remove).as_ref() == Ok(before));
    match before {
        Some(before) => disk::write(&scope.real_path(name)?, before.as_bytes())?,
        None if new.chars().all(|c| c.is_whitespace() || "{}".contains(c)) => {
            scope.delete(name, new)?;
        }
        None => disk::write(&scope.real_path(name)?, new.as_bytes())?,
    }
    scope
        .original(name)
        .map_or(Ok(()), |copy| disk::remove(&copy))
}

/// Whether `new` is just what `init` would make of the checkout's file that now holds `old`.
pub(crate) fn is_own(path: &str, old: Option<&[u8]>, new: &[u8]) -> bool {
    let Ok(old) = std::str::from_utf8(old.unwrap_or_default()) else {
        return false;
    };
    let mut ways = Vec::new();
    for adapter in Harness::HOOKED.into_iter().filter_map(Harness::adapter) {
        if path == adapter.instructions_file {
            let import = Some(guidance::IMPORT_OF_AGENTS_MD.to_owned());
            ways.push(vec![Edit::Guidance { lead: None }]);
            ways.push(vec![Edit::Guidance { lead: import }]);
        }
        let server = Edit::Server(adapter);
        if path == adapter.hooks_file {
            let hooks = Edit::Hooks(adapter);
            ways.push(vec![hooks.clone()]);
            if path == adapter.mcp_file {
                ways.push(vec![hooks, server]);
            }
        } else if path == adapter.mcp_file {
            ways.push(vec![server]);
        }
    }
    ways.iter()
        .any(|edits| edited(old, edits, Edit::add).is_ok_and(|made| made.as_bytes() == new))
}

pub(crate) fn has_hooks(scope: Scope, harness: Harness) -> bool {
    let Some(adapter) = harness.adapter() else {
        return false;
    };
    let text = scope.hooks_file(adapter).and_then(|name| scope.read(&name));
    matches!(text, Ok(Some(text)) if hooks::are_in(&text, adapter))
}

pub(crate) fn hooks_are_current(scope: Scope, harness: Harness) -> Result<bool> {
    let mut files = Files::default();
    files.push_settings(scope, harness, false)?;
    Ok(rewrites(scope, &files, Edit::add)?.is_empty())
}
