//! Keeping a snapshot for a link. Nothing else keeps a checkpoint that was replaced.

use crate::clock::Time;
use crate::error::Result;
use crate::object::{Id, Node, Slot, Snapshot};
use crate::store::{Draft, Objects, Store, Writer};
use crate::workspace::Workspace;

const SLOT_PREFIX: &str = "linked/";

/// What a link is to open, and for how long.
pub struct Pin<'a> {
    /// The snapshot.
    pub snapshot: &'a Node<Snapshot>,
    /// Otherwise the link opens a copy whose view has none.
    pub with_memory: bool,
    /// When gc may take it.
    pub until: Time,
}

impl Pin<'_> {
    /// Makes the store of `objects` keep it, and returns the id to link to. A copy is signed by `signer`'s machine.
    pub fn write(&self, objects: &Objects, signer: Option<&Workspace>) -> Result<Id> {
        let mut draft = Draft::default();
        let mut id = self.snapshot.id;
        let mut view = objects.get(self.snapshot.view)?.body;
        if !self.with_memory && !view.memory.is_empty() {
            view.memory.clear();
            let mut copy = self.snapshot.body.clone();
            copy.view = draft.node(&[], &view);
            copy.order = copy.order.saturating_add(1);
            copy.ancestors.insert(0, id);
            id = draft.node(&self.snapshot.parents, &copy).id();
        } else if !self.snapshot.checkpoint {
            return Ok(id);
        }
        let mut root = objects.store.root().clone();
        let until = self.until.0.unsigned_abs();
        // Of two, the one that lasts longer wins the join.
        let slot = Slot {
            counter: until,
            target: Some(id),
            closed: false,
            order: until,
        };
        let name = format!("{SLOT_PREFIX}{}", id.short());
        if root.slots.get(&name).is_none_or(|known| *known < slot) {
            root.slots.insert(name, slot);
            let mut writer = Writer::new(&objects.store, Time::now())?;
            writer.add_draft(&draft, id, signer.and_then(Workspace::machine_key))?;
            writer.commit(root)?;
        }
        Ok(id)
    }
}

/// Lets go of those whose links have expired.
pub(crate) fn release_pins(store: &Store, now: Time) -> Result<()> {
    let mut root = store.root().clone();
    for (name, slot) in &store.root().slots {
        if name.starts_with(SLOT_PREFIX)
            && slot.target.is_some()
            && slot.order < now.0.unsigned_abs()
        {
            root.set_slot(name, None, slot.order);
        }
    }
    if root == *store.root() {
        return Ok(());
    }
    Writer::new(store, now)?.commit(root)
}

/// The memory files that whoever gets `snapshot` alone can read.
pub fn memory_in(objects: &Objects, snapshot: &Snapshot) -> Result<Vec<String>> {
    Ok(objects
        .get(snapshot.view)?
        .body
        .memory
        .into_keys()
        .collect())
}
