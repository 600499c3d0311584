//! Nests that were founded at the same moment.
//!
//! A first push joins the repository's Nest if the remote has one, and founds it otherwise. Two at
//! once both see none. So each looks again once its own markers are written: at least one then sees
//! the other, and merges the two.

use nests_engine::config::Config;
use nests_engine::git::GitRemote;
use nests_engine::store::{Descriptor, NestId};
use nests_engine::{Nest, Result};

use super::catalog::Found;
use super::pull::Wanted;
use super::{Client, Remote};

impl Remote {
    /// The namesakes that were founded beside this Nest, lowest id first.
    fn founded_beside(&self, config: &Config, git_remote: &GitRemote) -> Result<Vec<Found>> {
        let folder = format!("fingerprints/{}/", git_remote.fingerprint);
        let markers = self.backend.list(&folder)?;
        let is_founder = |id: &NestId| markers.contains(&format!("{folder}{id}"));
        let founders = markers.iter().filter(|name| !name.contains('-')).count();
        if founders < 2 || !is_founder(&config.nest) {
            return Ok(Vec::new());
        }
        let mut namesakes = self.listed_under(&format!("slugs/{}/", config.name))?;
        namesakes.retain(|other| other.id != config.nest && is_founder(&other.id));
        namesakes.sort_by_key(|other| other.id.clone());
        Ok(namesakes)
    }

    /// Deletes a Nest that another has taken in, since no purge would reach it. The descriptor goes
    /// first, which tells others not to read it. The markers go last, so a later push can finish the job.
    pub(super) fn discard(&self, merged: &Found, git_remote: Option<&GitRemote>) -> Result<()> {
        let Found { id, name, .. } = merged;
        let fingerprint = git_remote.map_or("none".into(), |remote| remote.fingerprint.to_string());
        let fingerprint = format!("fingerprints/{fingerprint}/");
        for (folder, start) in [
            (id.prefix(), "descriptor".into()),
            (id.prefix(), "heads/".into()),
            (id.prefix(), "packs/".into()),
            (id.prefix(), "keyring/".into()),
            (fingerprint, format!("{id}-")),
            (format!("slugs/{name}/"), id.to_string()),
        ] {
            let mut files = self.backend.list(&folder)?;
            let start = folder + &start;
            files.retain(|file| file.starts_with(&start));
            self.backend.delete(files)?;
        }
        Ok(())
    }
}

impl Client {
    /// Of this Nest and one founded beside it that is not `merged` yet, the lower id stays. Pulls
    /// the one that gives way and returns it, to be discarded once its history has been pushed.
    pub(super) fn merge_one_founded_beside(
        &self,
        nest: &mut Nest,
        remote: &Remote,
        git_remote: &GitRemote,
        merged: &[Found],
    ) -> Result<Option<Found>> {
        let descriptor = |found: &Found| Descriptor::read(&self.place(remote, &found.id));
        for other in remote.founded_beside(nest.config(), git_remote)? {
            if merged.iter().any(|done| done.id == other.id) {
                continue;
            }
            let theirs = descriptor(&other)?;
            if theirs
                .as_ref()
                .is_some_and(|theirs| theirs.key_check != nest.config().key_check)
            {
                (self.notify)(&format!(
                    "{} has a second Nest named {} for this repository, encrypted differently, so they stay apart: {}",
                    remote.location,
                    other.name,
                    other.link()
                ));
                continue;
            }
            let own = remote.own(nest.config());
            // A server gives a name, and so a descriptor, to only one of them.
            let gives_way = match (descriptor(&own)?, theirs) {
                (None, None) => continue,
                (None, Some(_)) => true,
                (Some(_), theirs) => theirs.is_some() && other.id < own.id,
            };
            let leaving = if gives_way { own } else { other.clone() };
            if descriptor(&leaving)?.is_some() {
                let pulled = self.take_in_whole(nest, &leaving);
                // It may have been discarded meanwhile, by a push that had taken it in.
                if descriptor(&leaving)?.is_some() {
                    pulled?;
                }
            }
            if gives_way {
                self.join(nest, &other)?;
            }
            return Ok(Some(leaving));
        }
        Ok(None)
    }

    /// Both were founded for this repository and have one key, so `found` needs no admitting.
    fn take_in_whole(&self, nest: &Nest, found: &Found) -> Result<()> {
        let (_, store) = self.open_found(Some(nest.config()), found)?;
        let wanted = Wanted {
            content: true,
            selected: None,
        };
        self.take_in(nest, &store, &found.remote.location.to_string(), wanted)?;
        Ok(())
    }
}
