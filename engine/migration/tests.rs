//! Every object that format 1 stored still decodes, and to all of its fields. What a later
//! format adds is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ciborium::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::config::{Config, Home};
use crate::git::{Checkout, Git};
use crate::object::*;
use crate::store::{NestId, Place, Slug, Store, Writer};
use crate::work::Undo;
use crate::{Caller, Nest, Time};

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

/// A Nest with one handoff, in a new repository.
fn nest_in(folder: &Path) -> Nest {
    Git::new(folder)
        .run(&["init", "--quiet", "--template=", "checkout"])
        .unwrap();
    let checkout = Checkout::find(&folder.join("checkout")).unwrap();
    let config = Config::new(NestId::generate(), Slug::suggest("later"));
    let nest = Nest::create(
        checkout,
        Home::at(folder.join("home")),
        Caller::default(),
        config,
    )
    .unwrap();
    nest.snapshots()
        .hand_off("First", &Default::default())
        .unwrap();
    nest
}

/// `known`, as a later version might store it.
fn with_field<T: Serialize + DeserializeOwned>(known: &T, value: &impl Serialize) -> T {
    let mut fields: BTreeMap<String, Value> = from_cbor(&to_cbor(known)).unwrap();
    fields.insert("novelty".into(), Value::serialized(value).unwrap());
    from_cbor(&to_cbor(&fields)).unwrap()
}

fn field_of<T: DeserializeOwned>(stored: &impl Serialize) -> T {
    let fields: BTreeMap<String, Value> = from_cbor(&to_cbor(stored)).unwrap();
    from_cbor(&to_cbor(&fields["novelty"])).unwrap()
}

#[test]
fn later_fields_of_the_root_and_the_view_outlive_snapshots_and_gc() {
    let folder = tempfile::tempdir().unwrap();
    let nest = nest_in(folder.path());
    let first = nest.history().find(None).unwrap();
    let mut state = nest.state().unwrap();
    let objects = &mut state.objects;
    let text = objects.draft.text("kept");
    let view = with_field(&objects.get(first.view).unwrap().body, &[text]);
    let later = Snapshot {
        view: objects.draft.node(&[], &view),
        order: first.order + 1,
        checkpoint: true,
        ..first.body.clone()
    };
    let id = objects.draft.node(&[first.id], &later).id();
    let mut root = with_field(objects.store.root(), &7);
    root.set_slot(&later.slot(), Some(id), later.order);
    let mut writer = Writer::new(&objects.store, Time::now()).unwrap();
    writer
        .add_draft(&objects.draft, id, nest.machine_key())
        .unwrap();
    writer.commit(root).unwrap();
    drop(state);

    for message in ["Second", "Third"] {
        nest.snapshots()
            .hand_off(message, &Default::default())
            .unwrap();
    }
    nest.upkeep().gc(std::time::Duration::ZERO).unwrap();
    let newest = nest.history().find(None).unwrap();
    let state = nest.state().unwrap();
    let [text]: [TextId; 1] = field_of(&state.objects.get(newest.view).unwrap().body);
    assert_eq!(state.objects.text(text).unwrap(), "kept");
    assert_eq!(field_of::<u8>(state.store().root()), 7);
}

#[test]
fn later_fields_of_the_config_are_written_back() {
    let folder = tempfile::tempdir().unwrap();
    let mut nest = nest_in(folder.path());
    let path = nest.checkout.state_dir().join("config.json");
    let read =
        || serde_json::from_slice::<serde_json::Value>(&std::fs::read(&path).unwrap()).unwrap();
    let mut later = read();
    later["novelty"] = json!({"a": [1]});
    later["remotes"] = json!([{"name": "origin", "location": "/there", "novelty": true}]);
    std::fs::write(&path, later.to_string()).unwrap();

    nest.update_config(|config| config.auto_push = true)
        .unwrap();
    let written = read();
    assert_eq!(written["auto_push"], true);
    assert_eq!(written["novelty"], later["novelty"]);
    assert_eq!(written["remotes"][0]["novelty"], true);
}
