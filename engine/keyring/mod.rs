//! The members of an encrypted Nest, and its keys. `spec/keyring.md` has the rules.

mod change;
mod entry;
mod graph;
mod people;
#[cfg(all(test, unix))]
mod tests;
mod unlock;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::Serialize;

use self::entry::{Entry, Member, signer_of};
use self::graph::Graph;
use self::people::Identities;
pub use self::people::PublicKey;
use self::unlock::Found;
use crate::config::Home;
use crate::error::{ErrorKind, Result};
use crate::object::Id;
use crate::store::{Backend as _, Directory, Key, Keys, Place, Publish};
use crate::text::one_line;

const FOLDER: &str = "keyring/";
const MAX_ENTRIES: usize = 2000;

/// All that this machine and one store know of the keyring that goes with a founding key.
pub struct Keyring {
    home: Home,
    founding: Key,
    graph: Graph,
    /// By their checks.
    keys: BTreeMap<String, Key>,
    identities: Identities,
    /// The entries that the store has, and whether it holds a Nest yet.
    in_store: BTreeSet<Id>,
    store_has_heads: bool,
}

/// A member, as `key list` shows them.
#[derive(Serialize)]
pub struct MemberItem {
    /// What `key remove` calls them.
    pub name: String,
    /// Their SSH or age key.
    pub public_key: String,
}

impl Keyring {
    /// Of the key with the check `founding`, as this machine last saw it, joined with what `place` has.
    pub fn open(home: &Home, founding: &str, place: Option<&Place>) -> Result<Self> {
        let pins = pins(home, founding)?;
        let pinned = pins.list("")?;
        let mut entries = read_entries(pins.fetch(&pinned)?, founding);
        let mut in_store = BTreeSet::new();
        let mut store_has_heads = false;
        if let Some(place) = place {
            for name in place.backend.list(&place.prefix)? {
                let name = name.strip_prefix(&place.prefix).unwrap_or_default();
                in_store.extend(name.strip_prefix(FOLDER).and_then(Id::parse));
                store_has_heads |= name.starts_with("heads/");
            }
            if in_store.len() > MAX_ENTRIES {
                return Err(too_many());
            }
            let known: BTreeSet<_> = entries.iter().map(|entry| entry.id).collect();
            let wanted: Vec<_> = in_store
                .difference(&known)
                .map(|id| name_in(place, *id))
                .collect();
            for names in wanted.chunks(32) {
                entries.extend(read_entries(place.backend.fetch(names)?, founding));
            }
        }
        let identities = Identities::new(home);
        let Found {
            founding,
            graph,
            keys,
        } = unlock::find_keys(home, &identities, founding, entries)?;
        let keyring = Self {
            home: home.clone(),
            founding,
            graph,
            keys,
            identities,
            in_store,
            store_has_heads,
        };
        match keyring.pin() {
            Err(error) if error.kind() != ErrorKind::ReadOnly => Err(error),
            _ => Ok(keyring),
        }
    }

    /// Keeps the entries on this machine, so that no store can take one back.
    fn pin(&self) -> Result<()> {
        let pins = pins(&self.home, &self.founding.check())?;
        let pinned: BTreeSet<_> = pins.list("")?.into_iter().collect();
        let files = self
            .graph
            .entries
            .iter()
            .map(|entry| (entry.id.to_string(), entry.bytes.clone()));
        let new: Vec<_> = files.filter(|(name, _)| !pinned.contains(name)).collect();
        if new.is_empty() {
            return Ok(());
        }
        pins.publish(&Publish::new(vec![new], Vec::new()))
    }

    /// For reading; and for writing, once [`Self::settle`] has run.
    pub fn keys(&self) -> Keys {
        let holder = self.graph.standing().holder;
        let mut keys: Vec<Key> = Vec::new();
        for entry in self.graph.entries.iter().rev() {
            let key = self.keys.get(&entry.change.check);
            keys.extend(
                key.filter(|key| {
                    key.0 != self.founding.0 && keys.iter().all(|known| known.0 != key.0)
                })
                .cloned(),
            );
        }
        keys.push(self.founding.clone());
        if let Some(at) = keys
            .iter()
            .position(|key| Some(signer_of(key)) == holder)
            .filter(|at| *at > 0)
        {
            keys.insert(0, keys[at].clone());
        }
        Keys(keys.into())
    }

    /// Whether the store that it was opened with holds a Nest yet.
    pub fn is_in_use(&self) -> bool {
        self.store_has_heads
    }

    /// Gives `place`, which it was opened with or which is new, the entries that it lacks.
    pub fn send_to(&self, place: &Place) -> Result<()> {
        let lacking = self
            .graph
            .entries
            .iter()
            .filter(|entry| !self.in_store.contains(&entry.id));
        let stages: Vec<_> = lacking
            .map(|entry| vec![(name_in(place, entry.id), entry.bytes.clone())])
            .collect();
        if stages.is_empty() {
            return Ok(());
        }
        place.backend.publish(&Publish::new(stages, Vec::new()))
    }

    /// Sorted by name.
    pub fn members(&self) -> Vec<MemberItem> {
        let members: BTreeSet<_> = self
            .graph
            .standing()
            .members
            .into_iter()
            .map(|member| (&member.name, &member.public_key))
            .collect();
        members
            .into_iter()
            .map(|(name, key)| MemberItem {
                name: name.clone(),
                public_key: key.clone(),
            })
            .collect()
    }

    /// Those whose addition crossed a removal that makes it doubtful, and who were not added again.
    pub fn dropped(&self) -> Vec<String> {
        let standing = self.graph.standing();
        let was_added_again = |old: &Member| {
            self.graph
                .entries
                .iter()
                .flat_map(|entry| &entry.change.added)
                .any(|new| {
                    new.public_key == old.public_key
                        && standing
                            .dropped
                            .iter()
                            .all(|void| void.signer != new.signer)
                })
        };
        standing
            .dropped
            .iter()
            .filter(|member| !was_added_again(member))
            .map(|member| one_line(&member.name, 64))
            .collect()
    }

    /// Whether `key` is or was one of its keys.
    pub fn knows(&self, key: &Key) -> bool {
        self.keys().0.iter().any(|own| own.0 == key.0)
    }

    /// The same on two machines just when they have seen the same keyring.
    pub fn fingerprint(&self) -> String {
        let mut state = self.founding.check().into_bytes();
        state.extend(self.graph.standing().tips.iter().flat_map(|tip| tip.id.0));
        let digits = Id::of(&state).to_string();
        let groups: Vec<_> = (0..5).map(|at| &digits[4 * at..][..4]).collect();
        groups.join("-")
    }
}

fn pins(home: &Home, founding: &str) -> Result<Directory> {
    // It may come from a remote or a cloned file.
    if founding.is_empty() || !founding.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(unlock::missing_key(home, false));
    }
    Ok(Directory::new(home.path("keyrings").join(founding)))
}

fn name_in(place: &Place, id: Id) -> String {
    format!("{}{FOLDER}{id}", place.prefix)
}

fn read_entries(files: Vec<Option<Bytes>>, founding: &str) -> Vec<Entry> {
    let entries = files.into_iter().flatten().filter_map(Entry::read);
    entries
        .filter(|entry| entry.change.founding == founding)
        .collect()
}

fn too_many() -> crate::Error {
    ErrorKind::TooLarge
        .error(format!(
            "the keyring is over its limit of {MAX_ENTRIES} changes"
        ))
        .with_hint("Unless the members made that many, find out who else wrote to the remote.")
}
