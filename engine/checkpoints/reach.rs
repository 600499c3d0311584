//! The other worktrees that a command may change, as `cd ../beside && git clean -fd` does.

use crate::git::Checkout;

const MAX_PATHS: usize = 32;

/// The worktrees of this clone, other than `own`, in which a word of `line` names something.
pub(super) fn worktrees_named_in(own: &Checkout, line: &str) -> Vec<Checkout> {
    let mut named: Vec<Checkout> = Vec::new();
    if !own.common_dir.join("worktrees").is_dir() {
        return named;
    }
    let words = line.split(|c: char| c.is_whitespace() || ";&|()<>='\"".contains(c));
    let quoted = line.split(['\'', '"']).skip(1).step_by(2);
    let paths = words
        .chain(quoted)
        .filter(|word| word.contains('/') || *word == "..");
    for path in paths.take(MAX_PATHS) {
        let place = own.cwd.join(path);
        if let Some(folder) = place.ancestors().find(|folder| folder.is_dir())
            && let Ok(other) = Checkout::find(folder)
            && other.common_dir == own.common_dir
            && named
                .iter()
                .chain([own])
                .all(|known| known.root != other.root)
        {
            named.push(other);
        }
    }
    named
}
