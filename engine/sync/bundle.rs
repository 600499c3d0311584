//! Writing one snapshot into a store of its own, to hand out as a file.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::{Scope, Transfer};
use crate::error::{ErrorKind, Result};
use crate::keyring::Keyring;
use crate::object::{ChunkId, Envelope, Id, Link, Node, Root, Snapshot, Tip, from_cbor};
use crate::store::{Backend as _, BundleWriter, Descriptor, Frame, Place, Store};

/// A node that is made for a bundle, and gets a slot there.
pub struct Companion {
    pub(crate) slot_prefix: &'static str,
    pub(crate) node: Vec<u8>,
}

/// Writes a fresh store that holds one snapshot and its companions, and nothing before, after or beside it.
pub fn write_bundle(
    source: &Store,
    snapshot: &Node<Snapshot>,
    companions: &[Companion],
    descriptor: &Descriptor,
    keyring: Option<&Keyring>,
    path: &Path,
) -> Result<()> {
    let mut root = Root::default();
    if snapshot.checkpoint {
        root.set_slot(&snapshot.slot(), Some(snapshot.id), snapshot.order);
    } else {
        let tip = Tip {
            closed: false,
            order: snapshot.order,
        };
        root.lines
            .insert(snapshot.line.clone(), [(snapshot.id, tip)].into());
    }
    let held = reachable(source, snapshot.id, companions)?;
    root.purged = held
        .iter()
        .map(|link| link.id())
        .filter(|id| source.is_purged(*id))
        .collect();
    let bundle = Arc::new(BundleWriter::create(path)?);
    bundle.put("descriptor", descriptor.to_bytes())?;
    let place = Place::new(bundle.clone(), "").written_once();
    if let Some(keyring) = keyring {
        keyring.send_to(&place)?;
    }
    let target = Store::open(place.with_keys(keyring.map(Keyring::keys)))?;

    let mut nodes = Vec::new();
    let mut texts = Vec::new();
    for link in links_of(companions)? {
        match link {
            Link::Node(id) => nodes.push(id),
            Link::Text(id) if !source.is_purged(id) => texts.push(id),
            _ => {}
        }
    }
    let scope = Scope {
        without_history: true,
        also: &nodes,
        ..Scope::default()
    };
    let mut plan = Transfer::plan_root(source, root, &target, scope);
    if let Some(error) = plan.shortfall() {
        return Err(error);
    }
    for id in texts {
        plan.eager.push((id, source.require(id)?.frame));
    }
    for Companion { slot_prefix, node } in companions {
        let id = Id::of(node);
        plan.eager.push((id, Frame::new(node, None)?));
        plan.root.set_slot(
            &format!("{slot_prefix}{}", id.short()),
            Some(id),
            snapshot.order,
        );
    }
    plan.apply(source, &target, snapshot.author.time)?;
    drop(target);
    Arc::into_inner(bundle)
        .ok_or_else(|| ErrorKind::Io.error("the bundle is still in use"))?
        .finish()
}

fn links_of(companions: &[Companion]) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for companion in companions {
        links.extend(from_cbor::<Envelope>(&companion.node)?.refs);
    }
    Ok(links)
}

/// All that a snapshot and its companions hold themselves, without the snapshot's parents.
fn reachable(store: &Store, snapshot: Id, companions: &[Companion]) -> Result<BTreeSet<Link>> {
    let mut pending = from_cbor::<Envelope>(&store.require(snapshot)?.bytes)?.refs;
    pending.extend(links_of(companions)?);
    let mut found = BTreeSet::new();
    while let Some(link) = pending.pop() {
        if let (true, Link::Node(id)) = (found.insert(link), link) {
            let envelope: Envelope = from_cbor(&store.require(id)?.bytes)?;
            pending.extend(
                envelope
                    .parents
                    .into_iter()
                    .map(Link::Node)
                    .chain(envelope.refs),
            );
        }
    }
    Ok(found)
}

/// The chunks that a bundle of this snapshot needs.
pub fn chunks_in(store: &Store, snapshot: Id, companions: &[Companion]) -> Result<Vec<ChunkId>> {
    let chunk = |link| match link {
        Link::Chunk(id) => Some(ChunkId(id)),
        _ => None,
    };
    Ok(reachable(store, snapshot, companions)?
        .into_iter()
        .filter_map(chunk)
        .collect())
}
