//! The keyring of an encrypted Nest on its remote.

use nests_engine::keyring::{Keyring, MemberItem, PublicKey};
use nests_engine::store::Place;
use nests_engine::{ErrorKind, Nest, Result};
use serde::Serialize;

use super::Client;

/// Who can open an encrypted Nest with a key of their own.
#[derive(Serialize)]
pub struct Members {
    /// One for each key.
    pub items: Vec<MemberItem>,
    /// Of the keyring, to compare with another member's.
    pub fingerprint: String,
    /// Those whose addition crossed a removal, and does not count.
    pub dropped: Vec<String>,
    /// A private key on this machine is a member's.
    #[serde(skip)]
    pub include_you: bool,
}

impl Members {
    fn of(keyring: &Keyring) -> Self {
        Self {
            items: keyring.members(),
            fingerprint: keyring.fingerprint(),
            dropped: keyring.dropped(),
            include_you: keyring.has_member_here(),
        }
    }
}

fn founding_check(nest: &Nest) -> Result<String> {
    let missing = || {
        ErrorKind::Key
            .error("this Nest is not encrypted, so it has no members")
            .with_hint("Run: nests encrypt")
    };
    nest.config().key_check.clone().ok_or_else(missing)
}

impl Client {
    /// `place` with its keys, if it is encrypted. For writing, its keyring is brought up to date first.
    pub(super) fn unlock(
        &self,
        place: Place,
        check: Option<&str>,
        for_writing: bool,
    ) -> Result<Place> {
        let Some(check) = check else {
            return Ok(place);
        };
        let mut keyring = Keyring::open(&self.home, check, Some(&place))?;
        if for_writing {
            keyring.settle()?;
            if keyring.is_in_use() {
                keyring.send_to(&place)?;
            }
        }
        Ok(place.with_keys(Some(keyring.keys())))
    }

    /// As the remote has them, or if that cannot be asked, as they were last seen.
    pub fn members(&self, nest: &Nest) -> Result<Members> {
        let check = founding_check(nest)?;
        if let Some(entry) = nest.config().remotes.first() {
            let place = self.place(
                &self.connect(self.stored(&entry.location)?)?,
                &nest.config().nest,
            );
            match Keyring::open(&self.home, &check, Some(&place)) {
                Err(error) if error.kind() != ErrorKind::Key => {
                    nest.warn(format!("the members and the key are as last seen: {error}"))
                }
                keyring => return Ok(Members::of(&keyring?)),
            }
        }
        Ok(Members::of(&Keyring::open(&self.home, &check, None)?))
    }

    /// Lets the owner of `keys` open the Nest, with all its history.
    pub fn add_member(&self, nest: &mut Nest, name: &str, keys: &[PublicKey]) -> Result<Members> {
        self.change_members(nest, |keyring| keyring.add(name, keys).map(drop))
    }

    /// Starts a new key, which the member `name` does not get.
    pub fn remove_member(&self, nest: &mut Nest, name: &str) -> Result<Members> {
        self.change_members(nest, |keyring| keyring.remove(name))
    }

    /// It sends the keyring alone, and none of the user's work.
    fn change_members(
        &self,
        nest: &mut Nest,
        change: impl FnOnce(&mut Keyring) -> Result<()>,
    ) -> Result<Members> {
        let check = founding_check(nest)?;
        let mut place = None;
        if let Some(entry) = nest.config().remotes.first().cloned() {
            place = Some(self.place(
                &self.connect_for_sending(nest, &entry)?,
                &nest.config().nest,
            ));
        }
        let mut keyring = Keyring::open(&self.home, &check, place.as_ref())?;
        change(&mut keyring)?;
        let Some(place) = place.filter(|_| keyring.is_in_use()) else {
            (self.notify)("no remote has this Nest yet; the members go there with the first push");
            return Ok(Members::of(&keyring));
        };
        keyring.send_to(&place).map_err(|error| {
            error
                .with_hint("The change is kept here, and is not in force until you run: nests push")
        })?;
        // Another member may have changed it at the same moment.
        self.unlock(place, Some(&check), true)?;
        for entry in nest
            .config()
            .remotes
            .clone()
            .iter()
            .skip(1)
            .filter(|entry| entry.synced)
        {
            let sent = self
                .connect_for_sending(nest, entry)
                .and_then(|remote| self.own_place(nest, &remote));
            if let Err(error) = sent {
                nest.warn(format!(
                    "{} lacks the change until you push to it: {error}",
                    entry.location
                ));
            }
        }
        Ok(Members::of(&Keyring::open(&self.home, &check, None)?))
    }
}
