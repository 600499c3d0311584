//! Adding and removing members, and starting a new key.

use super::entry::{Change, Entry, MAX_SIZE, Member, Signer, signer_of};
use super::people::{PublicKey, wrap};
use super::{Keyring, MAX_ENTRIES, too_many};
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::store::Key;
use crate::text::{one_line, some_of};

impl Keyring {
    /// Gives `keys` to the member `name`. Returns how many of them were new.
    pub fn add(&mut self, name: &str, keys: &[PublicKey]) -> Result<usize> {
        let name = one_line(name, 64);
        if name.is_empty() {
            return Err(ErrorKind::Usage
                .error("the member has no name")
                .with_hint("Give one with: --name NAME"));
        }
        let members = self.graph.standing().members;
        let name = members
            .iter()
            .find(|member| member.is_called(&name))
            .map_or(name.clone(), |member| member.name.clone());
        let mut added: Vec<Member> = Vec::new();
        for key in keys {
            match members.iter().find(|member| member.public_key == key.text) {
                Some(member) if member.is_called(&name) => {}
                Some(member) => {
                    let error = ErrorKind::Conflict.error(format!(
                        "that key belongs to the member {}",
                        one_line(&member.name, 64)
                    ));
                    return Err(error.with_remedy(Remedy::ListMembers));
                }
                None => {
                    let secret = Key::generate();
                    let wrapped = wrap(&secret, &key.text)?;
                    added.push(Member {
                        name: name.clone(),
                        public_key: key.text.clone(),
                        signer: signer_of(&secret),
                        wrapped,
                    });
                }
            }
        }
        let count = added.len();
        if count > 0 {
            self.append(added, Vec::new())?;
        }
        Ok(count)
    }

    /// Removes every key of the member `name`, and starts a new key.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        let members = self.graph.standing().members;
        let keys: Vec<_> = members
            .iter()
            .filter(|member| member.is_called(name))
            .map(|member| &member.public_key)
            .collect();
        // Two people may have added one key at once, under different names.
        let removed: Vec<_> = members
            .iter()
            .filter(|member| keys.contains(&&member.public_key))
            .map(|member| member.signer)
            .collect();
        if removed.is_empty() {
            let names: Vec<_> = members
                .iter()
                .map(|member| one_line(&member.name, 64))
                .collect();
            let others = if names.is_empty() {
                "none".into()
            } else {
                some_of(&names, 10)
            };
            let error = ErrorKind::NotFound.error(format!(
                "no member is called {name:?}; the members are: {others}"
            ));
            return Err(error.with_remedy(Remedy::ListMembers));
        }
        if self
            .secret_of_member(&members)?
            .is_some_and(|own| removed.contains(&signer_of(&own)))
            && self.secret_of_other(&members, &removed)?.is_none()
        {
            let error = ErrorKind::Refused
                .error("that is you, and whoever removes a member knows the new key");
            return Err(error.with_hint("Ask another member to remove you."));
        }
        if let Some(path) = self.identities.still_locked()
            && self.secret_of_member(&members)?.is_none()
        {
            let error = ErrorKind::Key.error(format!(
                "{} needs its passphrase to sign the removal",
                path.display()
            ));
            return Err(error.with_hint("Run the same command in a terminal."));
        }
        self.append(Vec::new(), removed)
    }

    /// Adds the entry that is due after two changes have crossed: a new key if one was a removal, or
    /// a key that only some members got.
    pub fn settle(&mut self) -> Result<()> {
        let standing = self.graph.standing();
        let keys = self.keys();
        let passed_on: Vec<_> = standing
            .tips
            .iter()
            .flat_map(|tip| tip.change.earlier_keys(keys.current()))
            .collect();
        let is_passed_on =
            |key: &Key| key.0 == keys.current().0 || passed_on.iter().any(|known| known.0 == key.0);
        if standing.holder.is_some() && keys.0.iter().all(is_passed_on) {
            return Ok(());
        }
        self.append(Vec::new(), Vec::new())
    }

    /// The key in force.
    pub fn key(&self) -> Result<Key> {
        match self.graph.standing().holder {
            Some(_) => Ok(self.keys().current().clone()),
            None => Err(self.crossed()),
        }
    }

    fn crossed(&self) -> Error {
        if self.graph.standing().members.is_empty() {
            return ErrorKind::Key
                .error("two changes of the members have crossed, and left no member")
                .with_remedy(Remedy::StartEncryptedAnew);
        }
        ErrorKind::Key
            .error(
                "two changes of the members have crossed, and one who was a member \
                 before both has to start the new key",
            )
            .with_remedy(Remedy::SettleKeyring)
    }

    /// Whether a private key on this machine is a member's, as far as shows without a passphrase.
    pub fn has_member_here(&self) -> bool {
        let members = self.graph.standing().members;
        let opens = |member: &&Member| {
            self.identities
                .unwrap(&member.wrapped)
                .is_ok_and(|secret| secret.is_some())
        };
        members.iter().any(opens) || self.identities.still_locked().is_some()
    }

    fn secret_of_member(&self, members: &[&Member]) -> Result<Option<Key>> {
        loop {
            for member in members {
                if let Some(secret) = self
                    .identities
                    .unwrap(&member.wrapped)?
                    .filter(|secret| signer_of(secret) == member.signer)
                {
                    return Ok(Some(secret));
                }
            }
            if !self.identities.unlock_another() {
                return Ok(None);
            }
        }
    }

    fn secret_of_other(&self, members: &[&Member], removed: &[Signer]) -> Result<Option<Key>> {
        let staying: Vec<_> = members
            .iter()
            .copied()
            .filter(|member| !removed.contains(&member.signer))
            .collect();
        self.secret_of_member(&staying)
    }

    fn append(&mut self, added: Vec<Member>, removed: Vec<Signer>) -> Result<()> {
        let standing = self.graph.standing();
        let keys = self.keys();
        let in_force = standing.holder.map(|_| keys.current().clone());
        // A new key that left an earlier one out would shut the others out of what that seals.
        let has_every_key = standing
            .checks
            .iter()
            .all(|check| self.keys.contains_key(*check));
        let secret = self
            .secret_of_other(&standing.members, &removed)?
            .or(in_force.clone());
        let secret = secret
            .filter(|_| has_every_key)
            .ok_or_else(|| self.crossed())?;
        let key = in_force
            .filter(|_| removed.is_empty())
            .unwrap_or_else(Key::generate);
        let members = standing
            .members
            .iter()
            .copied()
            .filter(|member| !removed.contains(&member.signer))
            .chain(&added);
        let change = Change {
            founding: self.founding.check(),
            parents: standing.tips.iter().map(|tip| tip.id).collect(),
            signer: signer_of(&secret),
            check: key.check(),
            holder: signer_of(&key),
            wrapped: members
                .map(|member| wrap(&key, &member.public_key))
                .collect::<Result<_>>()?,
            earlier: Change::seal_earlier(&key, &keys.0),
            added,
            removed,
        };
        let entry = Entry::sign(change, &secret);
        if self.graph.entries.len() >= MAX_ENTRIES || entry.bytes.len() > MAX_SIZE {
            return Err(too_many());
        }
        // The key first: an entry without it would lock this machine out.
        if !self.keys.contains_key(&key.check()) {
            self.home.add_key(&key)?;
        }
        self.keys.insert(key.check(), key);
        self.graph.add_all(vec![entry]);
        self.pin()
    }
}
