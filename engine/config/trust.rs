//! Which of the settings that let more leave the machine are the user's own.
//!
//! `.nests/config.json` can arrive with a clone, a pull or a copied folder. Whoever wrote it there
//! may narrow what this machine sends, but never widen it.

use serde::{Deserialize, Serialize};

use super::settings::{Limits, Settings};
use crate::error::Result;
use crate::git::{Checkout, nul_separated};

/// The most that the settings may allow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trusted {
    allow_secrets: Vec<String>,
    limits: Limits,
}

impl Trusted {
    /// `settings`, without whatever in them goes beyond this.
    pub(crate) fn narrow(&self, settings: &Settings) -> Settings {
        let mut narrowed = settings.clone();
        narrowed
            .allow_secrets
            .retain(|path| self.allow_secrets.contains(path));
        let limits = &mut narrowed.limits;
        limits.file_bytes = limits.file_bytes.min(self.limits.file_bytes);
        limits.work_bytes = limits.work_bytes.min(self.limits.work_bytes);
        limits.work_files = limits.work_files.min(self.limits.work_files);
        limits.artifact_bytes = limits.artifact_bytes.min(self.limits.artifact_bytes);
        narrowed
    }

    /// Whether nothing in `settings` goes beyond this.
    pub(crate) fn covers(&self, settings: &Settings) -> bool {
        self.narrow(settings) == *settings
    }

    /// Trusts what an edit added or raised, and nothing that was there before it.
    pub(crate) fn add_edit(&mut self, before: &Settings, after: &Settings) {
        // What was taken out must be trusted anew, or a later commit could put it back.
        self.allow_secrets
            .retain(|path| after.allow_secrets.contains(path));
        for path in &after.allow_secrets {
            if !before.allow_secrets.contains(path) && !self.allow_secrets.contains(path) {
                self.allow_secrets.push(path.clone());
            }
        }
        let old = before.limits;
        let new = after.limits;
        raise(&mut self.limits.file_bytes, old.file_bytes, new.file_bytes);
        raise(&mut self.limits.work_bytes, old.work_bytes, new.work_bytes);
        raise(&mut self.limits.work_files, old.work_files, new.work_files);
        raise(
            &mut self.limits.artifact_bytes,
            old.artifact_bytes,
            new.artifact_bytes,
        );
    }
}

fn raise<T: Ord + Copy>(trusted: &mut T, before: T, after: T) {
    if after != before {
        *trusted = after.max(*trusted);
    }
}

/// Whether git supplies `.nests/config.json`: as a file, or through a `.nests` that is a link or a
/// submodule. Letter case is ignored, as some disks ignore it.
pub(crate) fn settings_come_from_git(checkout: &Checkout) -> Result<bool> {
    let tracked = checkout
        .git()
        .run(&["ls-files", "-z", "--", ":(icase).nests"])?;
    Ok(nul_separated(&tracked).any(|path| {
        path.eq_ignore_ascii_case(b".nests") || path.eq_ignore_ascii_case(b".nests/config.json")
    }))
}
