//! Which files each harness needs edited, and writing them.

use std::path::{Component, Path, PathBuf};

use nests_engine::git::Checkout;
use nests_engine::{ErrorKind, Result, disk};

use super::Harness;
use super::edits::{Edit, hook_command};

const MAX_LINKS: usize = 8;

/// A file, what it holds, and what it should.
pub(crate) struct Rewrite {
    name: &'static str,
    old: Option<String>,
    new: String,
}

/// What a harness gets beside its hooks and guidance.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extras {
    pub mcp: bool,
    pub gate: bool,
}

fn edits(harness: Harness, extras: Extras, imports_agents: bool) -> Vec<(&'static str, Edit)> {
    let guidance = Edit::Guidance {
        imports_agents: imports_agents && harness == Harness::Claude,
    };
    let Some(adapter) = harness.adapter() else {
        return vec![("AGENTS.md", guidance)];
    };
    let server = if harness == Harness::Codex {
        Edit::McpToml
    } else {
        Edit::McpJson(harness)
    };
    let mut edits = vec![
        (adapter.instructions_file, guidance),
        (adapter.hooks_file, Edit::Hooks(harness)),
    ];
    if extras.gate {
        edits.push((adapter.hooks_file, Edit::GateHooks(harness)));
    }
    if extras.mcp {
        edits.push((adapter.mcp_file, server));
    }
    edits
}

fn left_alone(name: &str, why: &str) -> nests_engine::Error {
    ErrorKind::Invalid
        .error(format!("{name} cannot be parsed: {why}"))
        .with_hint("Nothing was changed. Correct that file, then try again.")
}

fn read(root: &Path, name: &str) -> Result<Option<String>> {
    real_path(root, name)?;
    disk::read(&root.join(name))?
        .map(|bytes| String::from_utf8(bytes).map_err(|_| left_alone(name, "it is not UTF-8")))
        .transpose()
}

fn rewrites(
    root: &Path,
    edits: Vec<(&'static str, Edit)>,
    change: fn(Edit, &str) -> Result<String, String>,
) -> Result<Vec<Rewrite>> {
    let mut files: Vec<Rewrite> = Vec::new();
    for (name, edit) in edits {
        let mut file = match files.iter().position(|file| file.name == name) {
            Some(at) => files.remove(at),
            None => {
                let old = read(root, name)?;
                Rewrite {
                    name,
                    new: old.clone().unwrap_or_default(),
                    old,
                }
            }
        };
        file.new = change(edit, &file.new).map_err(|why| left_alone(name, &why))?;
        files.push(file);
    }
    files.retain(|file| file.old.as_ref() != Some(&file.new));
    Ok(files)
}

pub(crate) fn plan(
    checkout: &Checkout,
    harnesses: &[Harness],
    extras: Extras,
) -> Result<Vec<Rewrite>> {
    let root = &checkout.root;
    let imports_agents = !root.join("CLAUDE.md").exists() && agents_file_has_users_words(root);
    let mut all = Vec::new();
    for harness in harnesses {
        all.extend(edits(*harness, extras, imports_agents));
    }
    // The gate holds for every harness that has hooks here, named or not.
    for harness in Harness::HOOKED {
        if let Some(adapter) = harness.adapter()
            && extras.gate
            && has_hooks(root, harness)
        {
            all.push((adapter.hooks_file, Edit::GateHooks(harness)));
        }
    }
    rewrites(root, all, Edit::add)
}

fn agents_file_has_users_words(root: &Path) -> bool {
    let Ok(Some(text)) = read(root, "AGENTS.md") else {
        return false;
    };
    let guidance = Edit::Guidance {
        imports_agents: false,
    };
    guidance
        .remove(&text)
        .is_ok_and(|rest| !rest.trim().is_empty())
}

/// The file as it was before, since adding to JSON may change its layout.
fn original(checkout: &Checkout, name: &str) -> PathBuf {
    checkout
        .state_dir()
        .join("cache/before-install")
        .join(name.replace('/', "-"))
}

/// Where `name` leads, so that a symlink stays one. A clone can bring links, so one that leaves the
/// checkout or enters `.git` is refused.
fn real_path(root: &Path, name: &str) -> Result<PathBuf> {
    let is_inside = |path: &PathBuf| {
        path.strip_prefix(root).is_ok_and(|rest| {
            rest.components().all(|part| {
                matches!(part, Component::Normal(part) if !part.eq_ignore_ascii_case(".git"))
            })
        })
    };
    resolved(&root.join(name), MAX_LINKS)
        .filter(is_inside)
        .ok_or_else(|| {
            ErrorKind::Refused
                .error(format!(
                    "{name} leads through a symlink to a place outside the checkout's files"
                ))
                .with_hint(
                    "Nothing was changed. Replace the link with a file or folder, then try again.",
                )
        })
}

/// `path` with its links followed, even where its end does not exist yet.
fn resolved(path: &Path, links_left: usize) -> Option<PathBuf> {
    if let Ok(real) = path.canonicalize() {
        return Some(real);
    }
    let folder = resolved(path.parent()?, links_left)?;
    match path.read_link() {
        Ok(target) => resolved(&folder.join(target), links_left.checked_sub(1)?),
        Err(_) => Some(folder.join(path.file_name()?)),
    }
}

pub(crate) fn apply(checkout: &Checkout, files: Vec<Rewrite>) -> Result<Vec<&'static str>> {
    for Rewrite { name, old, new } in &files {
        if let Some(old) = old
            .as_ref()
            .filter(|old| !old.contains("nests hook") && !old.contains("nests:begin"))
        {
            disk::write(&original(checkout, name), old.as_bytes())?;
        }
        disk::write(&real_path(&checkout.root, name)?, new.as_bytes())?;
    }
    Ok(files.into_iter().map(|file| file.name).collect())
}

pub(crate) fn uninstall(checkout: &Checkout, harnesses: &[Harness]) -> Result<Vec<&'static str>> {
    let mut files = rewrites(
        &checkout.root,
        harnesses
            .iter()
            .flat_map(|harness| {
                edits(
                    *harness,
                    Extras {
                        mcp: true,
                        gate: true,
                    },
                    false,
                )
            })
            .filter(|(name, _)| real_path(&checkout.root, name).is_ok())
            .collect(),
        Edit::remove,
    )?;
    files.retain(|file| file.old.as_ref().is_some_and(|old| old.contains("nests")));
    for Rewrite { name, old, new } in &files {
        let before = disk::read(&original(checkout, name))?.filter(|before| {
            is_own(
                name,
                Some(before),
                old.as_deref().unwrap_or_default().as_bytes(),
            )
        });
        let path = real_path(&checkout.root, name)?;
        match before {
            Some(before) => disk::write(&path, &before)?,
            None if new.chars().all(|c| c.is_whitespace() || "{}".contains(c))
                && !checkout.root.join(name).is_symlink() =>
            {
                disk::remove(&path)?;
                // Its folder goes too if that leaves it empty.
                if name.contains('/') {
                    let _ = std::fs::remove_dir(disk::parent(&path));
                }
            }
            None => disk::write(&path, new.as_bytes())?,
        }
        disk::remove(&original(checkout, name))?;
    }
    Ok(files.into_iter().map(|file| file.name).collect())
}

/// Whether `new` is just what `init` would make of the file that now holds `old`.
pub(crate) fn is_own(path: &str, old: Option<&[u8]>, new: &[u8]) -> bool {
    let Ok(old) = std::str::from_utf8(old.unwrap_or_default()) else {
        return false;
    };
    let made = |harness, extras, imports| {
        edits(harness, extras, imports)
            .into_iter()
            .filter(|(name, _)| *name == path)
            .try_fold(old.to_owned(), |text, (_, edit)| edit.add(&text))
    };
    let mut variants = vec![(Extras::default(), true)];
    for (mcp, gate) in [(false, false), (true, false), (false, true), (true, true)] {
        variants.push((Extras { mcp, gate }, false));
    }
    Harness::HOOKED.into_iter().any(|harness| {
        variants.iter().any(|(extras, imports)| {
            made(harness, *extras, *imports).is_ok_and(|made| made.as_bytes() == new)
        })
    })
}

pub(crate) fn has_hooks(root: &Path, harness: Harness) -> bool {
    harness
        .adapter()
        .and_then(|adapter| read(root, adapter.hooks_file).ok()?)
        .is_some_and(|text| text.contains(&hook_command(harness)))
}

pub(crate) fn hooks_are_current(root: &Path, harness: Harness) -> Result<bool> {
    let hooks = edits(harness, Extras::default(), false)
        .into_iter()
        .filter(|(_, edit)| matches!(edit, Edit::Hooks(_)));
    Ok(rewrites(root, hooks.collect(), Edit::add)?.is_empty())
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_is_followed_only_to_the_checkouts_own_files() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("checkout");
        disk::write(&root.join(".git/config"), b"").unwrap();
        disk::write(&root.join("../outside/profile"), b"").unwrap();
        let links = [
            ("existing", "../outside/profile"),
            ("dangling", "../outside/new/file"),
            ("folder", "../outside"),
            ("chain", "dangling"),
            ("git", ".git/config"),
            ("circle", "circle"),
            ("detour", "missing/../../outside/profile"),
        ];
        for (name, target) in links {
            symlink(target, root.join(name)).unwrap();
        }
        for name in links
            .map(|(name, _)| name)
            .into_iter()
            .chain(["folder/new.json"])
        {
            assert!(
                read(&root, name).is_err_and(|error| error.kind() == ErrorKind::Refused),
                "{name}"
            );
        }
        symlink("docs/new.md", root.join("inside")).unwrap();
        assert_eq!(
            real_path(&root, "inside").unwrap(),
            root.join("docs/new.md")
        );
    }
}
