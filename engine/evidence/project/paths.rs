//! Paths within the repository, and patterns of them. Nothing here touches the disk.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobMatcher};
use regex::{Captures, Regex};

/// `relative` taken from `folder`. `None` if it leaves the repository.
pub(crate) fn join(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// Whether `path` is `folder` or lies below it.
pub(crate) fn is_within(path: &str, folder: &str) -> bool {
    below(path, folder).is_some()
}

/// The part of `path` that follows `folder`.
pub(super) fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    match path.strip_prefix(folder)? {
        rest if folder.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

pub(super) fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.to_owned()
    } else {
        format!("{folder}/{name}")
    }
}

pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(super) fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// `folder` and each folder above it, up to the root.
pub(super) fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| {
        (!folder.is_empty()).then(|| parent(folder))
    })
}

/// A glob whose `*` stops at `/`. It knows the groups `?(a|b)` and `@(a|b)` of JavaScript's tools.
pub(crate) fn glob(pattern: &str) -> Option<GlobMatcher> {
    static GROUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([?@+*]?)\(([^()]*)\)").expect("a valid pattern"));
    if pattern.len() > 1024 || pattern.contains("!(") {
        return None;
    }
    let plain = GROUP.replace_all(pattern, |group: &Captures| {
        let or_nothing = if matches!(&group[1], "?" | "*") {
            ","
        } else {
            ""
        };
        format!("{{{}{or_nothing}}}", group[2].replace('|', ","))
    });
    // The matcher's own parser has a limit on nesting, and reaching it would panic.
    if plain.matches('{').count() > 16 {
        return None;
    }
    let built = GlobBuilder::new(&plain)
        .literal_separator(true)
        .empty_alternates(true)
        .build();
    Some(built.ok()?.compile_matcher())
}

/// A glob for the paths that `pattern` names from `folder`.
pub(super) fn glob_in(folder: &str, pattern: &str) -> Option<GlobMatcher> {
    let literal = globset::escape(folder).replace(['(', ')'], "?");
    glob(&join(&literal, pattern)?)
}

/// Whether `name` fits a pattern in which `*` stands for any text.
pub(super) fn fits(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = name.strip_prefix(pieces.next().unwrap_or_default()) else {
        return false;
    };
    let Some(last) = pieces.next_back() else {
        return rest.is_empty();
    };
    for piece in pieces {
        match rest.split_once(piece) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.ends_with(last)
}
