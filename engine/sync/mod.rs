//! The one sync algorithm: copy the objects that the other store lacks, then join the roots.
//!
//! It compares ids, never clocks, and follows only envelopes, so it carries kinds it does not know.

mod bundle;

use std::collections::{BTreeSet, HashSet};

pub use self::bundle::{Companion, chunks_in, write_bundle};
use crate::clock::Time;
use crate::error::{Error, Result, damaged};
use crate::object::{
    ChunkId, Envelope, Id, Kind as _, Link, MachineKey, Root, Snapshot, from_cbor,
};
use crate::store::{Frame, Heads, Store, WORTH_SAVING, Writer};

/// How the local store stands to a remote one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// Neither has anything new.
    Equal,
    /// The local store has something new, and the remote does not.
    Ahead,
    /// The remote has something new.
    Differs,
}

/// Needs the remote's heads alone, so it costs no pack.
pub fn compare(local: &Store, remote: &Heads) -> Relation {
    let join = |start: Root| {
        remote
            .roots
            .iter()
            .fold(start, |root, other| local.join(root, other))
    };
    if join(local.root().clone()) != *local.root() {
        Relation::Differs
    } else if !remote.is_empty() && join(Root::default()) == *local.root() {
        Relation::Equal
    } else {
        Relation::Ahead
    }
}

/// What one store has to send to another.
pub struct Transfer {
    root: Root,
    eager: Vec<(Id, Frame)>,
    chunks: BTreeSet<Id>,
    boundary: Vec<Id>,
    /// Tips that could not be read whole, and are left out.
    pub(crate) incomplete: Vec<(Id, Error)>,
    snapshots: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Scope<'a> {
    /// Look below objects that the target has, too. That finds promised chunks and holes.
    pub deep: bool,
    /// Leave out the parents of snapshots.
    pub without_history: bool,
    /// Sign what the sandbox could not.
    pub signer: Option<&'a MachineKey>,
    /// Objects to send although the root does not reach them.
    pub also: &'a [Id],
}

impl Transfer {
    /// With `deep`, it also looks below what the target has. `also` are sent although the root may
    /// not reach them.
    pub fn plan(source: &Store, target: &Store, deep: bool, also: &[Id]) -> Self {
        Self::plan_root(
            source,
            source.root().clone(),
            target,
            Scope {
                deep,
                also,
                ..Scope::default()
            },
        )
    }

    pub(crate) fn plan_root(source: &Store, root: Root, target: &Store, scope: Scope) -> Self {
        let scope = Scope {
            deep: scope.deep || target.may_have_holes(),
            ..scope
        };
        // A replaced checkpoint or an older tip need not travel.
        let joined = target.join(target.root().clone(), &root);
        let current: HashSet<Id> = joined.targets().into_iter().collect();
        let mut wanted: Vec<Id> = root
            .targets()
            .into_iter()
            .filter(|id| scope.deep || current.contains(id))
            .collect();
        wanted.extend(
            target
                .boundary()
                .iter()
                .chain(scope.also)
                .filter(|id| source.contains(**id)),
        );

        let mut plan = Self {
            root,
            eager: Vec::new(),
            chunks: BTreeSet::new(),
            boundary: Vec::new(),
            incomplete: Vec::new(),
            snapshots: 0,
        };
        let mut seen = BTreeSet::new();
        for tip in wanted {
            let mut met = BTreeSet::new();
            let before = (plan.eager.len(), plan.boundary.len(), plan.snapshots);
            match plan.gather(source, target, tip, scope, &joined, &seen, &mut met) {
                Ok(()) => seen.extend(met),
                Err(error) => {
                    plan.eager.truncate(before.0);
                    plan.boundary.truncate(before.1);
                    plan.snapshots = before.2;
                    plan.incomplete.push((tip, error));
                }
            }
        }
        let is_wanted = |id: &Id| !target.contains(*id) && !joined.purged.contains(id);
        plan.chunks = seen
            .into_iter()
            .filter_map(|link| {
                if let Link::Chunk(id) = link {
                    Some(id)
                } else {
                    None
                }
            })
            .filter(is_wanted)
            .collect();
        let incomplete: Vec<Id> = plan.incomplete.iter().map(|(id, _)| *id).collect();
        plan.root = plan.root.without(&incomplete);
        plan
    }

    #[allow(clippy::too_many_arguments)]
    fn gather(
        &mut self,
        source: &Store,
        target: &Store,
        tip: Id,
        scope: Scope,
        joined: &Root,
        seen: &BTreeSet<Link>,
        met: &mut BTreeSet<Link>,
    ) -> Result<()> {
        let mut pending = vec![Link::Node(tip)];
        while let Some(link) = pending.pop() {
            let id = link.id();
            if seen.contains(&link) || !met.insert(link) {
                continue;
            }
            let present = target.contains(id);
            match link {
                Link::Text(_) if !present && !joined.purged.contains(&id) => {
                    self.eager.push((id, source.require(id)?.frame));
                }
                Link::Node(_) if !present || scope.deep => {
                    let mut object = if present { target } else { source }.require(id)?;
                    let envelope: Envelope = from_cbor(&object.bytes)?;
                    let is_snapshot = envelope.kind == Snapshot::NAME;
                    if !present {
                        object.frame.check_signature(id)?;
                        if let Some(key) = scope.signer.filter(|_| envelope.needs_signature()) {
                            object.frame = Frame::new(&object.bytes, Some(key.sign(id)))?;
                        }
                        self.eager.push((id, object.frame));
                        self.snapshots += usize::from(is_snapshot);
                    }
                    for parent in envelope.parents {
                        let nowhere = !source.contains(parent) && !target.contains(parent);
                        let known_absent = source.boundary().contains(&parent)
                            || target.boundary().contains(&parent);
                        if (is_snapshot && scope.without_history) || (nowhere && known_absent) {
                            self.boundary.push(parent);
                        } else {
                            pending.push(Link::Node(parent));
                        }
                    }
                    pending.extend(envelope.refs);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// How many snapshots are new to the target.
    pub fn snapshots(&self) -> usize {
        self.snapshots
    }

    /// The chunks that the target lacks.
    pub fn chunks(&self) -> Vec<ChunkId> {
        self.chunks.iter().copied().map(ChunkId).collect()
    }

    /// The other chunks stay where they are, promised.
    pub fn keep_chunks(&mut self, wanted: impl Fn(Id) -> bool) {
        self.chunks.retain(|id| wanted(*id));
    }

    /// An error that names a tip which had to be left out, if there is one.
    pub fn shortfall(&self) -> Option<Error> {
        self.incomplete.first().map(|(tip, error)| {
            error
                .clone()
                .about(format!("snapshot {} is incomplete", tip.short()))
        })
    }

    /// Returns whether the target changed.
    pub fn apply(self, source: &Store, target: &Store, now: Time) -> Result<bool> {
        let root = target.root().clone().join(&self.root, &|id| {
            source.lineage(id).or_else(|| target.lineage(id))
        });
        if self.eager.is_empty()
            && self.chunks.is_empty()
            && root == *target.root()
            && !target.heads().is_empty()
            && !target.may_have_holes()
        {
            return Ok(false);
        }
        let mut writer = Writer::new(target, now)?;
        if let Some(absent) = copy_chunks(source, &mut writer, self.chunks)?.first() {
            return Err(source
                .damage()
                .cloned()
                .unwrap_or_else(|| damaged(format!("chunk {} is missing", absent.short()))));
        }
        for (id, frame) in self.eager {
            writer.add(id, frame, false)?;
        }
        self.boundary
            .into_iter()
            .for_each(|id| writer.add_boundary(id));
        writer.commit(root).map(|()| true)
    }
}

fn copy_chunks(source: &Store, writer: &mut Writer, chunks: BTreeSet<Id>) -> Result<Vec<Id>> {
    let mut unsaved = 0;
    source.read_many(chunks, |id, object, between_groups| {
        unsaved += object.bytes.len() as u64;
        writer.add(id, object.frame, true)?;
        if between_groups && unsaved >= WORTH_SAVING && writer.store.is_resumable() {
            unsaved = 0;
            writer.save_progress()?;
        }
        Ok(())
    })
}

/// Copies promised chunks. Returns those that `source` does not have either.
pub fn fetch_chunks(
    source: &Store,
    target: &Store,
    chunks: &[ChunkId],
    now: Time,
) -> Result<Vec<ChunkId>> {
    let mut writer = Writer::new(target, now)?;
    let wanted: BTreeSet<Id> = chunks.iter().map(|chunk| chunk.0).collect();
    let count = wanted.len();
    let absent = copy_chunks(source, &mut writer, wanted)?;
    if absent.len() < count {
        // A purge may be why they are absent, and it holds here too.
        let mut root = target.root().clone();
        root.purged.extend(&source.root().purged);
        writer.commit(root)?;
    }
    Ok(absent.into_iter().map(ChunkId).collect())
}

/// Tells `target` what was purged from `source`, and sends it nothing else.
pub fn send_purges(source: &Store, target: &Store, now: Time) -> Result<()> {
    let mut root = target.root().clone();
    root.purged.extend(&source.root().purged);
    if root == *target.root() {
        return Ok(());
    }
    Writer::new(target, now)?.commit(root)
}
