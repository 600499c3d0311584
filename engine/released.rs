//! Every object that a released version stored still decodes, and to all of its fields.

use std::collections::BTreeSet;
use std::path::Path;

use crate::object::*;
use crate::store::{Place, Store};
use crate::work::Undo;

fn recode<T: Kind>(id: Id, bytes: &[u8]) -> Vec<u8> {
    let node = decode::<T>(id, bytes).unwrap();
    encode_node(&node.parents, &node.body)
}

#[test]
fn version_1_objects_of_every_kind_decode_with_no_field_lost() {
    let state = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/v1/state");
    let mut kinds = BTreeSet::new();
    for name in ["store", "private"] {
        let store = Store::open(Place::local(state.join(name))).unwrap();
        let visit = |link| {
            let Link::Node(id) = link else {
                return store.require(link.id()).map(|_| None);
            };
            let bytes = store.require(id)?.bytes;
            let kind = from_cbor::<Envelope>(&bytes)?.kind;
            let recode = match kind.as_str() {
                Artifact::NAME => recode::<Artifact>,
                Batch::NAME => recode::<Batch>,
                Claim::NAME => recode::<Claim>,
                Commits::NAME => recode::<Commits>,
                Event::NAME => recode::<Event>,
                MemoryChange::NAME => recode::<MemoryChange>,
                Snapshot::NAME => recode::<Snapshot>,
                TreeState::NAME => recode::<TreeState>,
                Undo::NAME => recode::<Undo>,
                View::NAME => recode::<View>,
                Work::NAME => recode::<Work>,
                other => panic!("the kind {other} is not known"),
            };
            assert_eq!(Id::of(&recode(id, &bytes)), id, "{kind}");
            kinds.insert(kind);
            Ok(Some(bytes))
        };
        store.walk(store.root().targets(), visit).unwrap();
    }
    assert_eq!(kinds.len(), 11, "{kinds:?}");
}
