//! Where a store's files are, and how its packs are loaded.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;

use super::backend::Backend;
use super::cipher::{Key, Keys};
use super::directory::Directory;
use super::pack::{Pack, PackId};
use crate::disk;
use crate::error::{AtPath as _, Error, ErrorKind, Result, damaged};
use crate::object::Id;

/// How many packs travel at once. It bounds the memory that a transfer takes.
pub(super) const PARALLEL: usize = 4;

/// Where a store lies, and the key that opens it.
#[derive(Clone)]
pub struct Place {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) prefix: String,
    pub(super) keys: Option<Keys>,
    pub(super) nearby: Nearby,
    /// Whether a cut transfer can go on where it stopped.
    pub(super) resumable: bool,
}

/// Packs on this machine's disk, which are mapped rather than fetched.
#[derive(Clone)]
pub(super) enum Nearby {
    None,
    /// The store's own folder of packs.
    Own(PathBuf),
    /// Copies of a remote's eager packs.
    Cache(PathBuf),
}

impl Place {
    /// The files of `backend` below the folder `prefix`, which is empty or ends in `/`.
    pub fn new(backend: Arc<dyn Backend>, prefix: impl Into<String>) -> Self {
        Self {
            backend,
            prefix: prefix.into(),
            keys: None,
            nearby: Nearby::None,
            resumable: true,
        }
    }

    pub(crate) fn local(folder: PathBuf) -> Self {
        let nearby = Nearby::Own(folder.join("packs"));
        Self {
            nearby,
            ..Self::new(Arc::new(Directory::new(folder)), "")
        }
    }

    /// With keys, all that is read must be sealed with one of them, and all that is written is.
    pub fn with_keys(self, keys: Option<Keys>) -> Self {
        Self { keys, ..self }
    }

    pub(super) fn sealing_key(&self) -> Option<&Key> {
        self.keys.as_ref().map(Keys::current)
    }

    /// Keeps copies of the eager packs in `folder`.
    pub fn with_cache(self, folder: PathBuf) -> Self {
        Self {
            nearby: Nearby::Cache(folder),
            ..self
        }
    }

    /// Reads every pack from the backend.
    pub fn without_cache(self) -> Self {
        Self {
            nearby: Nearby::None,
            ..self
        }
    }

    pub(crate) fn with_backend(self, backend: Arc<dyn Backend>) -> Self {
        Self { backend, ..self }
    }

    pub(crate) fn written_once(self) -> Self {
        Self {
            resumable: false,
            ..self
        }
    }

    pub(super) fn is_local(&self) -> bool {
        matches!(self.nearby, Nearby::Own(_))
    }

    pub(super) fn head(&self, name: Id) -> String {
        format!("{}heads/{name}", self.prefix)
    }

    pub(super) fn pack(&self, name: PackId) -> String {
        format!("{}packs/{name}", self.prefix)
    }

    /// The outer error is the backend's; an inner one is damage to that pack. `None` is a pack that
    /// has vanished.
    pub(super) fn load(&self, packs: &[PackId], keep: bool) -> Result<Vec<Option<Result<Pack>>>> {
        let nearby = packs
            .iter()
            .map(|pack| self.map(*pack))
            .collect::<Result<Vec<_>>>()?;
        let wanted = packs
            .iter()
            .zip(&nearby)
            .filter(|(_, bytes)| bytes.is_none());
        let names: Vec<_> = wanted.map(|(pack, _)| self.pack(*pack)).collect();
        let mut fetched = if names.is_empty() {
            Vec::new()
        } else {
            self.backend.fetch(&names)?
        }
        .into_iter();
        let load = |(&pack, nearby): (&PackId, Option<Bytes>)| {
            let bytes = match nearby {
                Some(bytes) => bytes,
                None => match fetched.next()?? {
                    bytes if Id::of(&bytes) != pack.0 => {
                        return Some(Err(damaged(format!(
                            "pack {pack} is damaged: it does not match its name"
                        ))));
                    }
                    bytes if keep => self.keep(pack, bytes),
                    bytes => bytes,
                },
            };
            Some(Pack::parse(pack, bytes, self.keys.as_ref()))
        };
        let unless_locked = |pack| match pack {
            Some(Err::<Pack, Error>(error)) if error.kind() == ErrorKind::Key => Err(error),
            pack => Ok(pack),
        };
        packs
            .iter()
            .zip(nearby)
            .map(load)
            .map(unless_locked)
            .collect()
    }

    /// Puts a pack in the cache, if there is one. Failing to only costs a later download.
    pub(super) fn keep(&self, pack: PackId, bytes: Bytes) -> Bytes {
        let Nearby::Cache(folder) = &self.nearby else {
            return bytes;
        };
        let kept =
            disk::write(&folder.join(pack.to_string()), &bytes).and_then(|()| self.map(pack));
        kept.ok().flatten().unwrap_or(bytes)
    }

    pub(super) fn trim_cache(&self, wanted: impl Fn(PackId) -> bool) {
        let Nearby::Cache(folder) = &self.nearby else {
            return;
        };
        for name in disk::names_in(folder).unwrap_or_default() {
            if Id::parse(&name).is_some_and(|id| !wanted(PackId(id))) {
                let _ = disk::remove(&folder.join(name));
            }
        }
    }

    #[allow(unsafe_code)]
    fn map(&self, pack: PackId) -> Result<Option<Bytes>> {
        let (Nearby::Own(folder) | Nearby::Cache(folder)) = &self.nearby else {
            return Ok(None);
        };
        let path = folder.join(pack.to_string());
        let Some(file) = disk::optional(File::open(&path)).at(&path)? else {
            return Ok(None);
        };
        // SAFETY: a pack is renamed into place when complete and never written again.
        let map = unsafe { memmap2::Mmap::map(&file) }.at(&path)?;
        Ok(Some(Bytes::from_owner(map)))
    }
}
