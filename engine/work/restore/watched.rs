//! The places in a checkout that its own set-up makes git or a harness run or obey: git's folder of
//! hooks, included settings, the scripts that hooks and servers start, imported instructions, and
//! what any of these links to.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice as _;
use serde_json::Value;

use super::held::is_among;
use crate::disk;
use crate::error::Result;
use crate::git::{Checkout, nul_separated};
use crate::object::RepoPath;

/// In the checkout, and in the user's home folder.
const SETTINGS: [&str; 16] = [
    ".lefthook.yml",
    ".pre-commit-config.yaml",
    ".vscode/tasks.json",
    "lefthook-local.yml",
    "lefthook.yaml",
    "lefthook.yml",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".cursor/hooks.json",
    ".cursor/mcp.json",
    ".gemini/settings.json",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
];
const INSTRUCTIONS: [&str; 6] = [
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    ".claude/CLAUDE.md",
];
/// Folders that are often links, or hold links, to somewhere else in the checkout.
const FOLDERS: &str = ".agents .claude .codex .cursor .gemini .husky .vscode";
/// The settings whose values are commands, and those whose values are files of instructions.
const COMMAND_KEYS: &str = "command entry run notify apiKeyHelper awsAuthRefresh awsCredentialExport \
    otelHeadersHelper";
const FILE_KEYS: &str = "fileName instructions model_instructions_file \
    project_doc_fallback_filenames";
/// The last words of git's settings whose values are commands.
const GIT_COMMANDS: &str = "fsmonitor clean smudge process command textconv driver external cmd \
    editor pager helper sshcommand askpass program difffilter";
/// After one of these, the next file is run too.
const LAUNCHERS: &str = ". source source_env exec env sh bash zsh python python3 node bun deno \
    tsx npx uv ruby perl php pwsh";
/// The hooks that git runs in a checkout.
const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit \
    prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push \
    reference-transaction pre-auto-gc post-rewrite post-index-change";
/// As deep as a harness follows imports.
const MAX_DEPTH: usize = 5;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Settings,
    Instructions,
    Script,
    /// What it holds leads nowhere further.
    Other,
}

pub(super) struct Watched {
    root: PathBuf,
    /// Files and folders, in lower case.
    paths: BTreeSet<RepoPath>,
    visited: BTreeSet<(PathBuf, Kind)>,
}

impl Watched {
    pub(super) fn ask(checkout: &Checkout) -> Result<Self> {
        let root = &checkout.root;
        let mut watched = Self {
            root: root.clone(),
            paths: BTreeSet::new(),
            visited: BTreeSet::new(),
        };
        watched.ask_git(checkout)?;
        // The engine's tests must not depend on the developer's own settings.
        let home = std::env::home_dir().filter(|_| !cfg!(test));
        for folder in home.iter().chain([root]) {
            for name in SETTINGS {
                watched.visit(&folder.join(name), Kind::Settings, 0);
            }
        }
        let nested = checkout.git().run(&[
            "ls-files",
            "-z",
            "--",
            "*/CLAUDE.md",
            "*/AGENTS.md",
            "*/GEMINI.md",
        ])?;
        let nested = nul_separated(&nested).map(|path| path.to_path_lossy().into_owned());
        for file in nested.chain(INSTRUCTIONS.map(PathBuf::from)) {
            watched.visit(&root.join(file), Kind::Instructions, 0);
        }
        watched.visit(&root.join(".envrc"), Kind::Script, 0);
        for folder in FOLDERS.split(' ') {
            watched.visit(&root.join(folder), Kind::Other, 0);
            let entries = walkdir::WalkDir::new(root.join(folder))
                .max_depth(2)
                .into_iter();
            for link in entries.flatten().filter(|entry| entry.path().is_symlink()) {
                watched.visit(link.path(), Kind::Other, 0);
            }
        }
        Ok(watched)
    }

    /// Whether `path` is watched, lies in a watched folder, or would take the place of a folder
    /// above something watched.
    pub(super) fn covers(&self, path: &RepoPath) -> bool {
        let path = in_lower_case(path);
        self.paths
            .iter()
            .any(|watched| path.is_within(watched) || watched.is_within(&path))
    }

    fn ask_git(&mut self, checkout: &Checkout) -> Result<()> {
        let git = checkout.git();
        let hooks = git.run(&["rev-parse", "--git-path", "hooks"])?;
        let hooks = self.root.join(hooks.trim_ascii_end().to_path_lossy());
        self.visit(&hooks, Kind::Other, 0);
        // Husky's hooks are stubs that start those in `.husky`.
        for folder in [hooks, self.root.join(".husky")] {
            for name in HOOKS.split(' ') {
                self.visit(&folder.join(name), Kind::Script, 0);
            }
        }
        let listing = git.run(&["config", "--list", "--show-origin", "-z"])?;
        let fields: Vec<_> = listing
            .split_str("\0")
            .map(|field| field.to_str_lossy())
            .collect();
        for [origin, setting] in fields.as_chunks().0 {
            let file = self
                .root
                .join(origin.strip_prefix("file:").unwrap_or_default());
            let (name, value) = setting.split_once('\n').unwrap_or_default();
            let last_word = name.rsplit('.').next().unwrap_or_default();
            if name.starts_with("include") && last_word == "path" {
                self.visit(&disk::parent(&file).join(value), Kind::Other, 0);
            } else if is_among(last_word, GIT_COMMANDS) || name.starts_with("alias.") {
                self.visit_programs(value.trim_start_matches('!'), None, 0);
            }
        }
        Ok(())
    }

    /// Watches `place`, what it links to, and what it makes a tool run or read.
    fn visit(&mut self, place: &Path, kind: Kind, depth: usize) {
        let place = normal(place);
        if depth > MAX_DEPTH || !self.visited.insert((place.clone(), kind)) {
            return;
        }
        if let Ok(path) = place.strip_prefix(&self.root)
            && path != Path::new("")
        {
            self.paths
                .insert(in_lower_case(&RepoPath::from_relative(path)));
        }
        // A link may lead to a file that only the snapshot would bring.
        for link in place
            .ancestors()
            .take_while(|link| *link != self.root)
            .collect::<Vec<_>>()
        {
            if let (Ok(target), Ok(rest)) = (link.read_link(), place.strip_prefix(link)) {
                self.visit(&disk::parent(link).join(target).join(rest), kind, depth + 1);
            }
        }
        if kind == Kind::Other
            || !place
                .metadata()
                .is_ok_and(|meta| meta.is_file() && meta.len() <= MAX_BYTES)
        {
            return;
        }
        let text = disk::decode(&std::fs::read(&place).unwrap_or_default());
        let folder = disk::parent(&place);
        match kind {
            Kind::Settings if place.extension() == Some("toml".as_ref()) => {
                self.visit_settings(&toml::from_str(&text).unwrap_or_default(), folder, depth);
            }
            Kind::Settings
                if place
                    .extension()
                    .is_some_and(|it| it == "yml" || it == "yaml") =>
            {
                self.visit_settings(
                    &serde_saphyr::from_str(&text).unwrap_or_default(),
                    folder,
                    depth,
                );
            }
            Kind::Settings => {
                let settings = jsonc_parser::parse_to_serde_value(&text, &Default::default());
                self.visit_settings(&settings.unwrap_or_default(), folder, depth);
            }
            Kind::Instructions => {
                for import in text
                    .split_whitespace()
                    .filter_map(|word| word.strip_prefix('@'))
                {
                    let import = folder.join(import.trim_end_matches([',', '.', ')', ';', ':']));
                    if !import.is_dir() {
                        self.visit(&import, Kind::Instructions, depth + 1);
                    }
                }
            }
            Kind::Script if is_shell(&place, &text) => {
                self.visit_programs(&text, Some(folder), depth)
            }
            Kind::Script | Kind::Other => {}
        }
    }

    fn visit_settings(&mut self, settings: &Value, folder: &Path, depth: usize) {
        for item in settings.as_array().into_iter().flatten() {
            self.visit_settings(item, folder, depth);
        }
        for (key, value) in settings.as_object().into_iter().flatten() {
            if is_among(key, COMMAND_KEYS) {
                let words = [strings(value), strings(&settings["args"])].concat();
                self.visit_programs(&words.join(" "), None, depth);
            } else if is_among(key, FILE_KEYS) {
                for name in strings(value) {
                    self.visit(&self.root.join(name), Kind::Instructions, depth + 1);
                    self.visit(&folder.join(name), Kind::Instructions, depth + 1);
                }
            }
            self.visit_settings(value, folder, depth);
        }
    }

    /// Watches the files that shell text runs. A variable in a path may stand for the root, or for
    /// the script's `own_folder`, so both are tried.
    fn visit_programs(&mut self, text: &str, own_folder: Option<&Path>, depth: usize) {
        let lines = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        let mut folders = vec![self.root.clone()];
        folders.extend(own_folder.map(PathBuf::from));
        for command in lines.flat_map(|line| line.split([';', '&', '|'])) {
            let command = without_substitutions(&command.replace(['"', '\''], ""));
            let words: Vec<_> = command.split_whitespace().collect();
            if let ["cd", folder] = words[..] {
                folders.push(self.root.join(without_variable(folder)));
            }
            for program in programs_of(&words) {
                for folder in &folders {
                    let place = folder.join(without_variable(&program));
                    if !place.is_dir() {
                        self.visit(&place, Kind::Script, depth + 1);
                    }
                }
            }
        }
    }
}

/// The files that one simple command may run.
fn programs_of(words: &[&str]) -> Vec<String> {
    let mut plain = words.iter().filter(|word| !is_preamble(word));
    let Some(first) = plain.next() else {
        return Vec::new();
    };
    let program = if !is_among(first.rsplit('/').next().unwrap_or(first), LAUNCHERS) {
        Some(first).filter(|first| first.contains('/'))
    } else if let Some(["-m", module]) = words.windows(2).find(|pair| pair[0] == "-m") {
        let path = module.replace('.', "/");
        return [".py", "/__main__.py", "/__init__.py"]
            .map(|ending| format!("{path}{ending}"))
            .into();
    } else {
        plain.find(|word| word.contains(['/', '.']) && !is_among(word, LAUNCHERS))
    };
    program
        .map(|program| program.to_string())
        .into_iter()
        .collect()
}

fn without_variable(path: &str) -> &str {
    match path.split_once('/') {
        Some((variable, rest)) if variable.starts_with('$') => rest,
        _ => path,
    }
}

/// Some disks ignore letter case.
fn in_lower_case(path: &RepoPath) -> RepoPath {
    RepoPath::new(path.to_string().to_lowercase())
}

fn is_preamble(word: &str) -> bool {
    word.starts_with('-')
        || word.contains('=')
        || ["if", "then", "else", "do", "!", "{", "("].contains(&word)
}

fn is_shell(file: &Path, text: &str) -> bool {
    match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
        Some(interpreter) => interpreter.contains("sh"),
        None => file
            .extension()
            .is_none_or(|extension| extension == "sh" || extension == "bash"),
    }
}

/// With each `$(…)` as one variable.
fn without_substitutions(command: &str) -> String {
    let mut parts = command.split("$(");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        kept.push('$');
        kept.push_str(part.rsplit_once(')').unwrap_or_default().1);
    }
    kept
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        _ => value.as_str().into_iter().collect(),
    }
}

/// Without `.` and `..`, whether or not the path exists.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    normal
}
