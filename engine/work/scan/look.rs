//! The first half of a scan: which paths may differ, and their stamps. No content is read.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};

use rayon::prelude::*;

use super::status::{OnDisk, Reported, Status};
use crate::cache::Stamp;
use crate::config::Limits;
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
    pub(super) metas: Vec<Option<Metadata>>,
    pub(super) attributes: Attributes,
}

/// Git, started and waiting to be asked.
pub(super) struct Attributes(Running);

impl Attributes {
    pub(super) fn of(self, status: &Status) -> Result<BTreeMap<RepoPath, Conversion>> {
        let asked = nul_terminated(status.paths.keys().chain(status.overlooked.keys()));
        if asked.is_empty() {
            return Ok(BTreeMap::new());
        }
        Ok(conversions(&self.0.finish(&asked)?))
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
        let meta = |(path, reported): (&RepoPath, &Reported)| {
            let place = path.under(&checkout.root);
            match reported.disk {
                OnDisk::Gone => Ok(None),
                _ => disk::optional(fs::symlink_metadata(&place)),
            }
        };
        let looked: Vec<_> = match status.paths.len() > 500 {
            true => status.paths.par_iter().map(meta).collect(),
            false => status.paths.iter().map(meta).collect(),
        };
        let mut metas = Vec::new();
        for ((path, reported), meta) in status.paths.iter_mut().zip(looked) {
            if meta.is_err() {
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
            metas.push(meta.unwrap_or_default());
        }
        Ok(Self {
            checkout: checkout.clone(),
            settings,
            trees,
            status,
            metas,
            attributes,
        })
    }

    /// Equal for two looks between which nothing was staged or written. `None` where stamps cannot
    /// tell: for a file written just now, a nested repository, or what git overlooks.
    pub(crate) fn stamp(&self, limits: Limits) -> Option<Id> {
        let status = &self.status;
        if !status.overlooked.is_empty() || !status.unreadable.is_empty() {
            return None;
        }
        let mut bytes = to_cbor(&(status.head, &status.branch, limits));
        for ((path, reported), meta) in status.paths.iter().zip(&self.metas) {
            let stamp = match meta {
                Some(meta) => Some(Stamp::settled(meta).filter(|_| !meta.is_dir())?),
                None => None,
            };
            let state = (
                path,
                reported.staged,
                reported.intended,
                reported.unmerged,
                stamp,
            );
            ciborium::into_writer(&state, &mut bytes).ok()?;
        }
        Some(Id::of(&bytes))
    }
}
