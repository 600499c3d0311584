//! Which checkpoints stay: all for two days, fewer for a month, and no more than fit in the limit.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::list::{List, Listed};
use crate::cache;
use crate::clock::{DAY, HOUR, Time};
use crate::disk::Lock;
use crate::error::Result;
use crate::journal::LocalStore;
use crate::object::{Id, Link};
use crate::store::{Draft, Objects, Store, Writer};
use crate::work::forget_old_restores;
use crate::workspace::Workspace;

const ALL_STAY: i64 = 2 * DAY;
const NONE_STAY: i64 = 30 * DAY;

/// In the order in which checkpoints get room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// It stays whatever it costs: a worktree's newest, and the one before its latest large loss.
    Certain,
    BeforeLoss,
    Ordinary,
}

/// The rank of each of `entries`, which are newest first; `None` for one that is too old to stay.
pub(super) fn ranks(entries: &[Listed], worktree_exists: bool, now: Time) -> Vec<Option<Rank>> {
    let mut periods = HashSet::new();
    let mut is_latest_loss = true;
    let mut ranks = Vec::new();
    for (number, entry) in entries.iter().enumerate() {
        let age = now.since(entry.time);
        let period = if age <= 7 * DAY { 4 * HOUR } else { DAY };
        let ends_period = periods.insert((period, entry.time.0.div_euclid(period)));
        let precedes_loss = entry.loss.is_some_and(|loss| now.since(loss) <= NONE_STAY);
        ranks.push(
            if (number == 0 && worktree_exists) || (precedes_loss && is_latest_loss) {
                Some(Rank::Certain)
            } else if precedes_loss {
                Some(Rank::BeforeLoss)
            } else if age <= ALL_STAY || (age <= NONE_STAY && ends_period) {
                Some(Rank::Ordinary)
            } else {
                None
            },
        );
        is_latest_loss &= !precedes_loss;
    }
    ranks
}

/// Drops the checkpoints and undo copies that may go, in every worktree, and returns how many. The caller
/// keeps other processes out, and collects the store afterwards.
pub(crate) fn thin(workspace: &Workspace) -> Result<usize> {
    let restores = forget_old_restores(workspace, Time(Time::now().0 - NONE_STAY))?;
    let objects = Objects::from(LocalStore::Private.open(workspace)?);
    let mut lists = Vec::new();
    let mut candidates = Vec::new();
    for list in List::all(objects.store.root()) {
        let entries = list.entries(&objects).map(|entry| Ok(entry?.body));
        let entries = entries.collect::<Result<Vec<_>>>()?;
        let exists = workspace.checkout.has_worktree(&list.worktree);
        for (entry, rank) in entries.iter().zip(ranks(&entries, exists, Time::now())) {
            if let Some(rank) = rank {
                candidates.push((rank, entry.time, entry.checkpoint.id()));
            }
        }
        lists.push((list, entries));
    }
    candidates.sort_by_key(|(rank, time, _)| (*rank, Reverse(*time)));
    let limit = workspace.settings().limits.checkpoint_bytes;
    let staying = within_limit(&objects.store, &candidates, limit)?;

    let mut writer = Writer::new(&objects.store, Time::now())?;
    let mut root = objects.store.root().clone();
    let mut thinned = 0;
    for (list, mut entries) in lists {
        let before = entries.len();
        entries.retain(|entry| staying.contains(&entry.checkpoint.id()));
        if entries.len() < before {
            thinned += before - entries.len();
            let mut draft = Draft::default();
            if let Some(newest) = list.write(&mut draft, &mut root, None, entries.into_iter().rev())
            {
                writer.add_draft(&draft, newest, None)?;
            }
        }
    }
    if thinned > 0 {
        writer.commit(root)?;
    }
    Ok(thinned + restores)
}

/// A store that is over the limit is cut to three quarters of it, so that this is not needed again at once.
fn within_limit(store: &Store, candidates: &[(Rank, Time, Id)], limit: u64) -> Result<HashSet<Id>> {
    if store.heads().size() <= limit {
        return Ok(candidates.iter().map(|(.., id)| *id).collect());
    }
    let mut room = limit - limit / 4;
    let mut counted = HashSet::new();
    let mut staying = HashSet::new();
    for (rank, _, checkpoint) in candidates {
        let mut own = Vec::new();
        store.walk([*checkpoint], |link| {
            if counted.contains(&link.id()) {
                return Ok(None);
            }
            own.push(link.id());
            match link {
                Link::Node(id) => Ok(Some(store.require(id)?.bytes)),
                _ => Ok(None),
            }
        })?;
        let size: u64 = own.iter().map(|id| store.size_of(*id)).sum();
        if size <= room || *rank == Rank::Certain {
            room = room.saturating_sub(size);
            counted.extend(own);
            staying.insert(*checkpoint);
        }
    }
    Ok(staying)
}

#[derive(Serialize, Deserialize)]
struct LastThinning {
    time: Time,
    store_size: u64,
}

/// Thins and frees the space, once a day or when the store has outgrown the limit. If another process
/// has a store open, the next checkpoint does it.
pub(super) fn thin_if_due(workspace: &Workspace, mut store_size: u64) -> Result<()> {
    let file = workspace.checkout.state_dir().join("thinned");
    let limit = workspace.settings().limits.checkpoint_bytes;
    let time = Time::now();
    // What cannot be thinned may itself be over the limit, and must not make every checkpoint slow.
    let is_due = cache::read::<LastThinning>(&file).is_none_or(|last| {
        time.since(last.time).saturating_abs() > DAY
            || store_size > limit.max(last.store_size.saturating_add(limit / 4))
    });
    if !is_due {
        return Ok(());
    }
    let Some(_alone) = Lock::exclusive_if_free(&workspace.store_lock())? else {
        return Ok(());
    };
    if thin(workspace)? > 0 {
        let store = LocalStore::Private.open(workspace)?;
        store_size = store
            .collect_garbage(&[], Duration::ZERO, time)?
            .bytes_after;
    }
    cache::write(&file, &LastThinning { time, store_size });
    Ok(())
}
