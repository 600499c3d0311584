//! The first half of a scan: which paths may differ, and their stamps. No content is read.

use std::collections::BTreeMap;
use std::fs::{self, FileType, Metadata};

use rayon::prelude::*;

use super::change::describe;
use super::status::{OnDisk, Reported, Status};
use crate::cache::Stamp;
use crate::disk;
use crate::error::Result;
use crate::git::{Checkout, GitSettings, PendingSettings, Running, nul_terminated};
use crate::object::{Id, RepoPath, to_cbor};
use crate::work::convert::{ASK_ATTRIBUTES, Conversion, conversions};
use crate::work::trees::Trees;

pub(crate) struct Look {
    pub(super) checkout: Checkout,
    pub(super) settings: GitSettings,
    pub(super) trees: Trees,
    pub(super) status: Status,
    /// One for each of the status's paths.
    pub(super) stats: Vec<Option<Stat>>,
    /// Equal for two looks between which nothing was staged, written or configured. `None` where stamps
    /// cannot tell: for a file written just now, a nested repository, or what git overlooks.
    pub stamp: Option<Id>,
    pub(super) attributes: Attributes,
}

/// What lies at a path.
#[derive(Clone, Copy)]
pub(super) struct Stat {
    pub kind: FileType,
    pub size: u64,
    pub is_executable: bool,
    pub permissions: Option<u32>,
    /// Of its path and stamp. `None` if it was written only just now.
    pub key: Option<Id>,
}

impl Stat {
    pub(super) fn new(path: &RepoPath, meta: &Metadata) -> Self {
        Self {
            kind: meta.file_type(),
            size: meta.len(),
            is_executable: disk::is_executable(meta),
            permissions: disk::permission_bits(meta),
            key: Stamp::settled(meta).map(|stamp| stamp.key(path)),
        }
    }
}

/// Git, started and waiting to be asked.
pub(super) struct Attributes(Running);

impl Attributes {
    /// Git answers while the caller goes on. The result waits for that.
    pub(super) fn ask(
        self,
        status: &Status,
    ) -> impl FnOnce() -> Result<BTreeMap<RepoPath, Conversion>> + use<> {
        let asked = nul_terminated(status.paths.keys().chain(status.overlooked.keys()));
        let answer = (!asked.is_empty())
            .then(|| std::thread::spawn(move || Ok(conversions(&self.0.finish(&asked)?))));
        || match answer {
            Some(answer) => answer
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => Ok(BTreeMap::new()),
        }
    }
}

impl Look {
    pub(crate) fn at(checkout: &Checkout) -> Result<Self> {
        let git = checkout.git();
        // Both processes start up while this one reads.
        let settings = PendingSettings::ask(&git)?;
        let attributes = Attributes(git.with("GIT_FLUSH", "0").start(&ASK_ATTRIBUTES)?);
        let mut trees = Trees::of(checkout)?;
        let settings = settings.finish()?;
        let mut status = Status::of(checkout, &settings, &mut trees)?;
        let stat = |(path, reported): (&RepoPath, &Reported)| match reported.disk {
            OnDisk::Gone => Ok(None),
            _ => disk::optional(
                fs::symlink_metadata(path.under(&checkout.root)).map(|meta| Stat::new(path, &meta)),
            ),
        };
        let looked: Vec<_> = match status.paths.len() > 500 {
            true => status.paths.par_iter().map(stat).collect(),
            false => status.paths.iter().map(stat).collect(),
        };
        let mut stats = Vec::new();
        for ((path, reported), stat) in status.paths.iter_mut().zip(looked) {
            if stat.is_err() {
                reported.disk = OnDisk::AsStaged;
                if !status
                    .unreadable
                    .iter()
                    .any(|folder| path.is_within(folder))
                {
                    status
                        .unreadable
                        .push(path.folders().next_back().unwrap_or_else(|| path.clone()));
                }
            }
            stats.push(stat.unwrap_or_default());
        }
        Ok(Self {
            stamp: stamp_of(&settings, &status, &stats),
            checkout: checkout.clone(),
            settings,
            trees,
            status,
            stats,
            attributes,
        })
    }
}

fn stamp_of(settings: &GitSettings, status: &Status, stats: &[Option<Stat>]) -> Option<Id> {
    if !status.overlooked.is_empty() || !status.unreadable.is_empty() {
        return None;
    }
    let mut bytes = to_cbor(&(settings.key(), status.head, &status.branch));
    for ((path, reported), stat) in status.paths.iter().zip(stats) {
        let key = match stat {
            Some(stat) => stat.key.filter(|_| !stat.kind.is_dir())?,
            None => Id::of(path.as_bytes()),
        };
        bytes.extend(key.0);
        bytes.push(reported.unmerged.into());
        describe(&mut bytes, reported.intended, [reported.staged]);
    }
    Some(Id::of(&bytes))
}
