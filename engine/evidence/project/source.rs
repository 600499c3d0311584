//! Where a project's files come from: a checkout, or memory in tests.

use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use crate::git::{Checkout, nul_separated};

/// No definition is larger, so a file that is counts as unreadable.
const MAX_FILE: u64 = 1 << 20;

/// The files of one repository. What cannot be read is absent.
pub(super) trait Source {
    fn root(&self) -> &Path;
    fn read(&self, path: &str) -> Option<Vec<u8>>;
    fn is_file(&self, path: &str) -> bool;
    fn is_folder(&self, path: &str) -> bool;
    /// The sorted paths that git tracks or would track.
    fn files(&self) -> Vec<String>;
    /// An absolute path as one from the root, if it lies inside.
    fn relative(&self, path: &Path) -> Option<String>;
    /// The path of the git hook of this name, if git would run one that lies in the checkout.
    fn hook(&self, name: &str) -> Option<String>;
}

pub(super) struct Disk(pub Checkout);

impl Source for Disk {
    fn root(&self) -> &Path {
        &self.0.root
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let path = self.0.root.join(path);
        // Opening a named pipe would wait for a writer.
        let metadata = path.metadata().ok()?;
        if !metadata.is_file() || metadata.len() > MAX_FILE {
            return None;
        }
        let mut bytes = Vec::new();
        let mut file = File::open(path).ok()?.take(MAX_FILE);
        file.read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    fn is_file(&self, path: &str) -> bool {
        self.0.root.join(path).is_file()
    }

    fn is_folder(&self, path: &str) -> bool {
        self.0.root.join(path).is_dir()
    }

    fn files(&self) -> Vec<String> {
        let args = ["ls-files", "-z", "-c", "-o", "--exclude-standard"];
        let listing = self.0.git().run(&args).unwrap_or_default();
        let mut files: Vec<String> = nul_separated(&listing)
            .map(|path| String::from_utf8_lossy(path).into_owned())
            .collect();
        files.sort_unstable();
        files.dedup();
        files
    }

    fn relative(&self, path: &Path) -> Option<String> {
        Some(self.0.relative(path)?.to_string())
    }

    fn hook(&self, name: &str) -> Option<String> {
        let hook = format!("hooks/{name}");
        let found = self.0.git().ask(&["rev-parse", "--git-path", &hook]);
        let path = self.0.root.join(found.ok()??);
        let metadata = path.metadata().ok()?;
        #[cfg(unix)]
        if std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 == 0 {
            return None;
        }
        self.relative(&path).filter(|_| metadata.is_file())
    }
}

#[cfg(test)]
pub(super) struct Memory(std::collections::BTreeMap<String, String>);

#[cfg(test)]
impl Memory {
    pub(super) fn new(files: &[(&str, &str)]) -> Self {
        let owned = files
            .iter()
            .map(|(path, text)| (path.to_string(), text.to_string()));
        Self(owned.collect())
    }
}

#[cfg(test)]
impl Source for Memory {
    fn root(&self) -> &Path {
        Path::new("/repo")
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        Some(self.0.get(path)?.clone().into_bytes())
    }

    fn is_file(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    fn is_folder(&self, path: &str) -> bool {
        let holds = |file: &String| file != path && super::is_within(file, path);
        path.is_empty() || self.0.keys().any(holds)
    }

    fn files(&self) -> Vec<String> {
        let paths = self.0.keys().filter(|path| !path.starts_with(".git/"));
        paths.cloned().collect()
    }

    fn relative(&self, path: &Path) -> Option<String> {
        Some(path.strip_prefix("/repo").ok()?.to_str()?.to_owned())
    }

    fn hook(&self, name: &str) -> Option<String> {
        [".git/hooks", ".husky/_"]
            .map(|folder| format!("{folder}/{name}"))
            .into_iter()
            .find(|path| self.is_file(path))
    }
}
