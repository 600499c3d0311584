//! Getting the keys: from `NESTS_KEY`, from those kept here, and by a member's private key.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Entry, signer_of};
use super::graph::Graph;
use super::people::Identities;
use crate::config::Home;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::store::{Key, replaced_key};

pub(super) struct Found {
    pub founding: Key,
    pub graph: Graph,
    pub keys: BTreeMap<String, Key>,
}

impl Found {
    fn has_key_in_force(&self) -> bool {
        let standing = self.graph.standing();
        standing.holder.is_none()
            || standing
                .tips
                .iter()
                .all(|tip| self.keys.contains_key(&tip.change.check))
    }

    fn has_every_key(&self) -> bool {
        self.graph
            .entries
            .iter()
            .all(|entry| self.keys.contains_key(&entry.change.check))
    }
}

/// `entries` are not yet known to be valid. A key is believed by its check, wherever it came from.
pub(super) fn find_keys(
    home: &Home,
    identities: &Identities,
    founding: &str,
    entries: Vec<Entry>,
) -> Result<Found> {
    let checks: BTreeSet<&str> = entries
        .iter()
        .map(|entry| &*entry.change.check)
        .chain([founding])
        .collect();
    let mut keys = BTreeMap::new();
    let supplied = Home::supplied_key()?;
    if let Some(key) = &supplied {
        if !checks.contains(&*key.check()) {
            return Err(ErrorKind::Key
                .error("the key in NESTS_KEY is the wrong key for this Nest")
                .with_remedy(Remedy::ImportKey));
        }
        keys.insert(key.check(), key.clone());
    }
    for check in checks {
        keys.extend(home.kept_key(check)?.map(|key| (key.check(), key)));
    }
    let so_far = |keys: &mut BTreeMap<String, Key>| {
        for entry in &entries {
            let earlier = keys
                .get(&entry.change.check)
                .map(|key| entry.change.earlier_keys(key));
            keys.extend(earlier.into_iter().flatten().map(|key| (key.check(), key)));
        }
        let founding = keys.get(founding)?.clone();
        let mut graph = Graph::new(signer_of(&founding));
        graph.add_all(entries.clone());
        Some(Found {
            founding,
            graph,
            keys: keys.clone(),
        })
    };

    let mut found = so_far(&mut keys);
    let mut unwrapped = Vec::new();
    while !found.as_ref().is_some_and(Found::has_every_key) {
        for entry in entries
            .iter()
            .filter(|entry| !keys.contains_key(&entry.change.check))
        {
            let opened = entry
                .change
                .wrapped
                .iter()
                .find_map(|file| identities.unwrap(file).transpose());
            unwrapped.extend(opened.transpose()?);
        }
        keys.extend(unwrapped.iter().map(|key| (key.check(), key.clone())));
        found = so_far(&mut keys);
        if found.as_ref().is_some_and(Found::has_every_key) || !identities.unlock_another() {
            break;
        }
    }
    let found = match (found, identities.still_locked()) {
        (Some(found), _) if found.has_key_in_force() => found,
        (_, Some(path)) => {
            let error = ErrorKind::Key.error(format!(
                "this Nest is encrypted, and its key is missing: {} needs its passphrase",
                path.display()
            ));
            return Err(error.with_remedy(Remedy::GivePassphrase));
        }
        (Some(_), None) => return Err(replaced_key()),
        (None, None) => return Err(missing_key(home, !entries.is_empty())),
    };
    // So that hooks need no passphrase. Without it, the next command only has to unwrap again.
    for key in unwrapped.iter().filter(|key| {
        found
            .graph
            .entries
            .iter()
            .any(|entry| entry.change.check == key.check())
    }) {
        let _ = home.add_key(key);
    }
    Ok(found)
}

pub(super) fn missing_key(home: &Home, has_members: bool) -> Error {
    let why = match (has_members, home.has_keys()) {
        (true, _) => ": no private key on this machine is a member's",
        (false, true) => ": every key on this machine is the wrong key",
        (false, false) => "",
    };
    ErrorKind::Key
        .error(format!(
            "this Nest is encrypted, and its key is missing{why}"
        ))
        .with_remedy(Remedy::ImportKey)
}
