//! The backend for a folder: the local stores, a shared drive, or a server's disk.

use std::fs::File;
use std::io::Read as _;
use std::path::PathBuf;

use bytes::Bytes;

use super::backend::{Backend, MAX_FILE, Publish};
use crate::disk;
use crate::error::{AtPath as _, Result};

/// A backend whose files lie in a folder.
pub struct Directory {
    root: PathBuf,
    is_shared: bool,
}

impl Directory {
    /// The folder need not exist until something is written.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            is_shared: false,
        }
    }

    /// What is written gets the group and the rights of the folder itself, whatever the writer's umask.
    pub fn shared(root: impl Into<PathBuf>) -> Self {
        Self {
            is_shared: true,
            ..Self::new(root)
        }
    }

    fn collect(&self, prefix: &str, names: &mut Vec<String>) -> Result<()> {
        let folder = self.root.join(prefix);
        let mut entries = Vec::new();
        for entry in disk::optional(folder.read_dir())
            .at(&folder)?
            .into_iter()
            .flatten()
        {
            let entry = entry.at(&folder)?;
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if let Ok(name) = entry.file_name().into_string() {
                entries.push((name, is_folder));
            }
        }
        // Heads sort before packs, so the packs of every head that is seen are seen too.
        entries.sort_unstable();
        for (name, is_folder) in entries
            .into_iter()
            .filter(|(name, _)| !name.starts_with('.'))
        {
            if is_folder {
                self.collect(&format!("{prefix}{name}/"), names)?;
            } else {
                names.push(format!("{prefix}{name}"));
            }
        }
        Ok(())
    }
}

impl Backend for Directory {
    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        self.collect(prefix, &mut names)?;
        Ok(names)
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        let read = |name: &String| {
            let path = self.root.join(name);
            let Some(file) = disk::optional(File::open(&path)).at(&path)? else {
                return Ok(None);
            };
            // An oversized file is cut short, and then fails the check against its name.
            let mut bytes =
                Vec::with_capacity(file.metadata().at(&path)?.len().min(MAX_FILE) as usize);
            file.take(MAX_FILE).read_to_end(&mut bytes).at(&path)?;
            Ok(Some(bytes.into()))
        };
        names.iter().map(read).collect()
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        let stages: Vec<Vec<_>> = batch
            .stages
            .iter()
            .map(|stage| {
                stage
                    .iter()
                    .map(|(name, bytes)| (self.root.join(name), &bytes[..]))
                    .collect()
            })
            .collect();
        let mut model = None;
        if self.is_shared {
            let root = model.insert(self.root.metadata().at(&self.root)?);
            for (path, _) in stages.iter().flatten() {
                disk::create_folder_like(disk::parent(path), root)?;
            }
        }
        disk::write_in_stages(&stages, model.as_ref())?;
        batch
            .deletes
            .iter()
            .try_for_each(|name| disk::remove(&self.root.join(name)))
    }
}

/// A read-only store with a writable one on top, for a sandbox that cannot write to `.git`.
pub(crate) struct Layered {
    pub lower: Directory,
    pub upper: Directory,
}

impl Backend for Layered {
    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        // Adoption copies down before it deletes above, so this order misses nothing.
        Ok([self.upper.list(prefix)?, self.lower.list(prefix)?].concat())
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        let layers = self
            .upper
            .fetch(names)?
            .into_iter()
            .zip(self.lower.fetch(names)?);
        Ok(layers.map(|(upper, lower)| upper.or(lower)).collect())
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        self.upper.publish(batch)
    }
}
