//! Which packages belong to a workspace, in JavaScript and in Cargo.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Value;

use super::Project;
use super::formats::{entries, strings};
use super::paths::{ancestors, child, glob_in, is_within, join, name_of, parent};

/// A JavaScript workspace. A package that is in none is its own, with no members.
pub(super) struct Workspace {
    pub root: Member,
    pub members: Vec<Member>,
}

#[derive(Clone)]
pub(super) struct Member {
    pub folder: String,
    pub manifest: Rc<Value>,
}

impl Member {
    pub(super) fn name(&self) -> &str {
        let name = self.manifest["name"].as_str();
        name.unwrap_or(name_of(&self.folder))
    }

    pub(super) fn depends_on(&self, other: &Self) -> bool {
        ["dependencies", "devDependencies", "optionalDependencies"]
            .iter()
            .any(|table| self.manifest[table].get(other.name()).is_some())
    }
}

impl Project {
    pub(super) fn member(&self, folder: &str) -> Member {
        Member {
            folder: folder.into(),
            manifest: self.document_in(folder, "package.json"),
        }
    }

    /// The JavaScript workspace around a folder.
    pub(super) fn workspace(&self, folder: &str) -> Workspace {
        for root in ancestors(folder) {
            let pnpm = self.document_in(root, "pnpm-workspace.yaml");
            let manifest = self.document_in(root, "package.json");
            let lerna = self.document_in(root, "lerna.json");
            let lists = [
                &pnpm["packages"],
                &manifest["workspaces"]["packages"],
                &manifest["workspaces"],
                &lerna["packages"],
            ];
            if let Some(list) = lists.into_iter().find(|list| list.is_array()) {
                let folders = self.folders_matching(root, &strings(list), "package.json");
                let members = folders.iter().filter(|folder| *folder != root);
                return Workspace {
                    root: self.member(root),
                    members: members.map(|folder| self.member(folder)).collect(),
                };
            }
        }
        let manifest = self.nearest(folder, &["package.json"]);
        Workspace {
            root: self.member(manifest.as_deref().map_or(folder, parent)),
            members: Vec::new(),
        }
    }

    /// The folders with a manifest that the globs name from `root`. A glob with `!` takes away.
    fn folders_matching(&self, root: &str, patterns: &[&str], manifest: &str) -> BTreeSet<String> {
        let mut wanted = Vec::new();
        let mut unwanted = Vec::new();
        for pattern in patterns {
            match pattern.strip_prefix('!') {
                Some(pattern) => unwanted.extend(glob_in(root, pattern)),
                None => wanted.extend(glob_in(root, pattern)),
            }
        }
        let mut folders = BTreeSet::new();
        for path in self.files_in(root) {
            let folder = parent(path);
            if name_of(path) == manifest
                && !folder.contains("node_modules")
                && wanted.iter().any(|glob| glob.is_match(folder))
                && !unwanted
                    .iter()
                    .any(|glob| glob.is_match(folder) || glob.is_match(path))
                && self.is_file(path)
            {
                folders.insert(folder.to_owned());
            }
        }
        folders
    }

    /// The root and the members of the Cargo workspace around the manifest in `folder`.
    pub(super) fn cargo_workspace(&self, folder: &str) -> (String, BTreeSet<String>) {
        for root in ancestors(folder) {
            if self.document_in(root, "Cargo.toml")["workspace"].is_object() {
                let members = self.cargo_members(root);
                if root == folder || members.contains(folder) {
                    return (root.into(), members);
                }
            }
        }
        (folder.into(), BTreeSet::from([folder.into()]))
    }

    /// The folders that a list of the workspace at `root` names.
    pub(super) fn cargo_list(&self, root: &str, list: &str) -> BTreeSet<String> {
        let manifest = self.document_in(root, "Cargo.toml");
        self.folders_matching(root, &strings(&manifest["workspace"][list]), "Cargo.toml")
    }

    /// Those that are listed, and those inside the workspace that a member names by its path.
    fn cargo_members(&self, root: &str) -> BTreeSet<String> {
        let top = self.document_in(root, "Cargo.toml");
        let excluded = strings(&top["workspace"]["exclude"]);
        let excluded: Vec<_> = excluded.iter().filter_map(|it| join(root, it)).collect();
        let is_excluded = |folder: &str| excluded.iter().any(|it| is_within(folder, it));
        let named = strings(&top["workspace"]["members"]);
        let named: Vec<_> = named.iter().filter_map(|it| join(root, it)).collect();

        let mut waiting = Vec::from_iter(self.cargo_list(root, "members"));
        if top["package"].is_object() {
            waiting.push(root.into());
        }
        let mut members = BTreeSet::new();
        while let Some(folder) = waiting.pop() {
            if (is_excluded(&folder) && !named.contains(&folder))
                || !is_within(&folder, root)
                || !members.insert(folder.clone())
            {
                continue;
            }
            let manifest = self.document(&child(&folder, "Cargo.toml"));
            for (name, dependency) in cargo_dependencies(&manifest) {
                let (base, source) = if dependency["workspace"] == true {
                    (root, &top["workspace"]["dependencies"][name])
                } else {
                    (folder.as_str(), dependency)
                };
                waiting.extend(source["path"].as_str().and_then(|path| join(base, path)));
            }
        }
        members
    }
}

fn cargo_dependencies(manifest: &Value) -> Vec<(&String, &Value)> {
    let targets = entries(&manifest["target"]).map(|(_, target)| target);
    let mut found = Vec::new();
    for owner in targets.chain([manifest]) {
        for table in ["dependencies", "dev-dependencies", "build-dependencies"] {
            found.extend(entries(&owner[table]));
        }
    }
    found
}
