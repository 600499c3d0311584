//! Files that a tool runs or obeys as soon as the folder is opened. Restore holds them back.

use crate::object::RepoPath;

/// Whether `new` is just what `nests init` would make of the file at `path` that now holds `old`.
pub type OwnConfig = fn(path: &str, old: Option<&[u8]>, new: &[u8]) -> bool;

const FOLDERS: [&str; 12] = [
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".devcontainer",
    ".gemini",
    ".husky",
    ".idea",
    ".opencode",
    ".vscode",
    ".windsurf",
    ".zed",
];
const FILES: [&str; 15] = [
    ".cursorrules",
    ".devcontainer.json",
    ".dir-locals.el",
    ".envrc",
    ".exrc",
    ".mcp.json",
    ".nvim.lua",
    "agents.md",
    "agents.override.md",
    "claude.local.md",
    "claude.md",
    "copilot-instructions.md",
    "gemini.md",
    "opencode.json",
    "opencode.jsonc",
];

pub(super) fn runs_on_opening(path: &RepoPath, is_symlink: bool) -> bool {
    let path = path.to_string().to_lowercase();
    let parts: Vec<_> = path
        .split('/')
        .map(|part| part.trim_end_matches(['.', ' ']))
        .collect();
    parts.iter().any(|part| FOLDERS.contains(part))
        || parts.last().is_some_and(|name| {
            FILES.contains(name)
                || name.ends_with(".code-workspace")
                || (is_symlink && *name == ".github")
        })
        || parts.windows(2).any(|pair| pair == [".github", "hooks"])
}
