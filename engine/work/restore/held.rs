//! Files that a tool runs or obeys as soon as the folder is opened. Restore holds them back.

use crate::object::RepoPath;

/// Whether `new` is just what `nests init` would make of the file at `path` that now holds `old`.
pub type OwnConfig = fn(path: &str, old: Option<&[u8]>, new: &[u8]) -> bool;

const FOLDERS: &str = ".agents .claude .clinerules .codex .continue .cursor .devcontainer .gemini \
    .githooks .husky .idea .kiro .lefthook .opencode .roo .vscode .windsurf .zed";
const FILES: &str = ".aider.conf.yml .cursorignore .cursorrules .devcontainer.json .dir-locals.el \
    .envrc .exrc .geminiignore .lefthook.yml .lfsconfig .mcp.json .nvim.lua .nvimrc \
    .pre-commit-config.yaml .windsurfrules agents.md agents.override.md claude.local.md claude.md \
    copilot-instructions.md gemini.md lefthook-local.yml lefthook.yaml lefthook.yml opencode.json \
    opencode.jsonc";
const IN_GITHUB: &str = "agents copilot hooks instructions mcp.json skills";

pub(super) fn is_among(name: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

/// Whether its name alone says so, in any checkout.
pub(in crate::work) fn runs_on_opening(path: &RepoPath, is_symlink: bool) -> bool {
    let path = path.to_string().to_lowercase();
    let parts: Vec<_> = path
        .split('/')
        .map(|part| part.trim_end_matches(['.', ' ']))
        .collect();
    parts.iter().any(|part| is_among(part, FOLDERS))
        || parts.last().is_some_and(|name| {
            is_among(name, FILES)
                || name.ends_with(".code-workspace")
                || (is_symlink && *name == ".github")
        })
        || parts
            .windows(2)
            .any(|pair| pair[0] == ".github" && is_among(pair[1], IN_GITHUB))
}
