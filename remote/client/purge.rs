//! Purging, here and wherever this checkout has put the Nest.

use std::time::Duration;

use nests_engine::config::RemoteEntry;
use nests_engine::store::Store;
use nests_engine::sync::send_purges;
use nests_engine::upkeep::{Purge, Purged};
use nests_engine::{ErrorKind, Nest, Result, Time};

use super::Client;
use super::promised::fetch_all_promised;
use super::push::Push;
use crate::Location;

const BEYOND_ANY_PURGE: [&str; 3] = [
    "bundles and pages that were already sent",
    "other replicas, until they pull and run `nests gc`, and whatever they have not pushed yet",
    "your own files and commits, and those of other clones; run it there too if they hold the text",
];

impl Client {
    /// Returns what went, and the places that no purge can reach. It fails unless the text is gone
    /// from every remote that this checkout pushes to, a server's trash included.
    pub fn purge(&self, mut nest: Nest, target: &Purge) -> Result<(Purged, Vec<String>)> {
        let mut entries = nest.config().remotes.clone();
        entries.retain(|entry| entry.synced || self.holds_part_of(&nest, entry));
        for entry in entries.iter().filter(|entry| entry.synced) {
            nest = self.pull(Some(&entry.name), true)?.0;
        }
        fetch_all_promised(&nest)?;

        // What is not found here may still be in a remote's garbage or trash.
        let purged = match nest.upkeep().purge(target) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            outcome => outcome,
        };
        let mut beyond = Vec::from(BEYOND_ANY_PURGE.map(String::from));
        for entry in &entries {
            if self.is_named(&nest, entry)? {
                beyond.extend(self.purge_remote(&mut nest, entry)?);
            } else {
                beyond.push(format!(
                    "{}, which this checkout only reads",
                    entry.location
                ));
            }
        }
        for link in &nest.config().copies {
            // It may be gone for good, so it cannot make every later purge fail.
            if let Err(error) = self.purge_former_copy(&nest, link, &entries) {
                beyond.push(format!("an earlier copy, {link}: {error}"));
            }
        }
        let purged = purged?;
        if purged.in_personal {
            let mut personal = self.clone();
            personal.checkout = self.home.personal_checkout()?;
            let (_, beyond_personal) = personal.purge(personal.open()?, target)?;
            beyond.extend(beyond_personal.into_iter().skip(BEYOND_ANY_PURGE.len()));
        }
        Ok((purged, beyond))
    }

    /// Purges a store that was pushed to, unless it is this Nest's on one of `entries`.
    fn purge_former_copy(&self, nest: &Nest, link: &str, entries: &[RemoteEntry]) -> Result<()> {
        let found = self.connect_to_copy(link)?;
        let location = &found.remote.location;
        if found.id == nest.config().nest
            && entries
                .iter()
                .any(|entry| entry.location == location.to_string())
        {
            return Ok(());
        }
        let config = Some(nest.config()).filter(|config| config.nest == found.id);
        let (_, store) = self.open_found(config, &found)?;
        if store.heads().is_empty() {
            return Ok(());
        }
        send_purges(nest.state()?.store(), &store, Time::now())?;
        store
            .reopen()?
            .collect_garbage(&[], Duration::ZERO, Time::now())?;
        match location {
            Location::Server(url) => self.account(url)?.purge_trash(&found.id),
            _ => Ok(()),
        }
    }

    /// Whether a push that was cut, or that a sandbox could not record, has left something on `entry`.
    fn holds_part_of(&self, nest: &Nest, entry: &RemoteEntry) -> bool {
        let config = nest.config();
        if !entry.approved || config.unconfirmed {
            return false;
        }
        // A remote that never worked must not stand in the way of purging the others.
        self.stored(&entry.location)
            .and_then(|location| self.connect(location)?.backend.list(&config.nest.prefix()))
            .is_ok_and(|files| !files.is_empty())
    }

    /// Returns what the remote's host may keep all the same.
    fn purge_remote(&self, nest: &mut Nest, entry: &RemoteEntry) -> Result<Option<String>> {
        self.erase_from_store(nest, entry).map_err(|error| {
            error.with_hint(
                "It is purged here. To purge it there, mend that and run the same command again.",
            )
        })?;
        let location = self.stored(&entry.location)?;
        Ok(match &location {
            Location::Server(url) => {
                self.account(url)?.purge_trash(&nest.config().nest).map_err(|error| {
                    error.with_hint(
                        "It is purged from the Nest, but is still in the server's trash. Have an admin run the same command.",
                    )
                })?;
                None
            }
            Location::Git(_) | Location::GitRemote(_) => Some(format!(
                "unreferenced objects on {location}, until that host collects them"
            )),
            Location::S3 { .. } => Some(format!(
                "old versions on {location}, if the bucket keeps them"
            )),
            Location::Directory(_) => None,
        })
    }

    fn erase_from_store(&self, nest: &mut Nest, entry: &RemoteEntry) -> Result<()> {
        let remote = match self.connect_for_sending(nest, entry) {
            Ok(remote) => {
                self.push_to(nest, &remote, Push::AsItIs)?;
                remote
            }
            // A remote that has become public takes no more, and needs the purge most of all.
            Err(error) if error.kind() == ErrorKind::Refused => {
                let remote = self.connect_for_erasing(nest, entry)?;
                let store = Store::open(self.own_place(nest, &remote)?)?;
                send_purges(nest.state()?.store(), &store, Time::now())?;
                remote
            }
            Err(error) => return Err(error),
        };
        // Replaced checkpoints that only the remote still has may hold it too.
        let store = Store::open(self.own_place(nest, &remote)?)?;
        store.collect_garbage(&[], Duration::ZERO, Time::now())?;
        Ok(())
    }
}
