//! The store under faults, races and hostile bytes. These use a backend in memory that can fail at
//! any one operation; `tests/faults.rs` does the same to the real binary and its files.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use fastrand::Rng;
use serde::Serialize;

use super::*;
use crate::clock::Time;
use crate::fuzz_rounds;
use crate::object::{Content, Kind, Ref, Tip, encode_node};
use crate::sync::Transfer;

#[derive(Default)]
struct Fallible {
    files: Mutex<BTreeMap<String, Bytes>>,
    /// Counts down with each operation. The one that finds it at 1 fails.
    fuse: AtomicUsize,
}

impl Fallible {
    fn step(&self) -> Result<()> {
        match self
            .fuse
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| {
                left.checked_sub(1)
            }) {
            Ok(1) => Err(ErrorKind::Unknown.error("injected")),
            _ => Ok(()),
        }
    }

    fn copy(&self) -> Arc<Self> {
        Arc::new(Self {
            files: self.files.lock().unwrap().clone().into(),
            ..Self::default()
        })
    }
}

impl Backend for Fallible {
    fn list(&self, _: &str) -> Result<Vec<String>> {
        self.step()
            .map(|()| self.files.lock().unwrap().keys().cloned().collect())
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        names
            .iter()
            .map(|name| {
                self.step()
                    .map(|()| self.files.lock().unwrap().get(name).cloned())
            })
            .collect()
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        for (name, bytes) in batch.stages.iter().flatten() {
            self.step()?;
            self.files
                .lock()
                .unwrap()
                .insert(name.clone(), bytes.clone());
        }
        batch.deletes.iter().try_for_each(|name| {
            self.step()
                .map(|()| drop(self.files.lock().unwrap().remove(name)))
        })
    }
}

/// A kind that no released program knows.
#[derive(Serialize, Deserialize)]
struct Novelty {
    order: u64,
    content: Content,
}

impl Kind for Novelty {
    const NAME: &'static str = "novelty";
}

fn open(backend: &Arc<Fallible>) -> Result<Store> {
    Store::open(Place::new(backend.clone(), ""))
}

/// Adds a tip to `line`, or with no line, replaces a slot, which leaves garbage.
fn add(store: &Store, line: Option<&str>, bytes: &[u8]) -> Result<Id> {
    let mut writer = Writer::new(store, Time(0))?;
    let mut draft = Draft::default();
    let mut root = store.root().clone();
    let novelty = Novelty {
        order: 1,
        content: writer.add_content(bytes)?,
    };
    let id = draft.node(&[], &novelty).id();
    writer.add_draft(&draft, id, None)?;
    match line {
        Some(line) => root.lines.entry(line.into()).or_default().extend([(
            id,
            Tip {
                closed: false,
                order: 1,
            },
        )]),
        None => root.set_slot("scratch", Some(id), 1),
    }
    writer.commit(root).map(|()| id)
}

fn send(from: &Arc<Fallible>, to: &Arc<Fallible>) -> Result<()> {
    let source = open(from)?;
    let target = open(to)?;
    let plan = Transfer::plan(&source, &target, false, &[]);
    plan.shortfall().map_or(Ok(()), Err)?;
    plan.apply(&source, &target, Time(0)).map(drop)
}

fn collect(backend: &Arc<Fallible>) -> Result<()> {
    open(backend)?
        .collect_garbage(&[], Duration::ZERO, Time(1 << 40))
        .map(drop)
}

fn content_of(backend: &Arc<Fallible>, id: Id) -> Result<Vec<u8>> {
    let objects = Objects::from(open(backend)?);
    objects.content(&objects.get(Ref::<Novelty>::new(id))?.content)
}

/// Seven writes, so that the next one or two also merge packs.
fn filled(name: &str) -> (Arc<Fallible>, Vec<(Id, Vec<u8>)>) {
    let backend = Arc::default();
    let write = |n: u8| {
        let bytes = format!("{name} {n}").into_bytes();
        let id = add(
            &open(&backend).unwrap(),
            (!n.is_multiple_of(3)).then_some(name),
            &bytes,
        )
        .unwrap();
        (!n.is_multiple_of(3)).then_some((id, bytes))
    };
    let kept = (0..8).filter_map(write).collect();
    (backend, kept)
}

#[test]
fn the_encoding_is_the_one_in_the_spec() {
    let content = Content {
        size: 2,
        chunks: vec![crate::object::ChunkId(Id::of(b"hi"))],
    };
    let bytes = encode_node(&[], &Novelty { order: 1, content });
    let chunk = format!("d96e035820{}", Id::of(b"hi"));
    let expected = format!(
        "a464626f6479a2656f726465720167636f6e74656e74a26473697a6502666368756e6b7381{chunk}646b696e64676e6f76656c7479647265667381{chunk}67706172656e747380"
    );
    assert_eq!(hex::encode(bytes), expected);
}

#[test]
fn a_failure_at_any_backend_operation_loses_nothing_not_even_of_an_unknown_kind() {
    type Operation = fn(&Arc<Fallible>, &Arc<Fallible>) -> Result<()>;
    let operations: [Operation; 4] = [
        |failing, _| add(&open(failing)?, Some("new"), b"new").map(drop),
        |failing, other| send(other, failing),
        |failing, other| send(failing, other),
        |failing, _| collect(failing),
    ];
    let (ours, our_content) = filled("ours");
    let (theirs, their_content) = filled("theirs");
    let mut injected = 0;
    for operation in operations {
        for nth in 1.. {
            let failing = ours.copy();
            let other = theirs.copy();
            failing.fuse.store(nth, Ordering::SeqCst);
            let _ = operation(&failing, &other);
            if failing.fuse.swap(0, Ordering::SeqCst) > 0 {
                break;
            }
            injected += 1;
            for backend in [&failing, &other] {
                assert_eq!(
                    open(backend).unwrap().check(false).unwrap().problems,
                    [""; 0],
                    "operation {nth}"
                );
            }
            operation(&failing, &other)
                .and_then(|()| send(&other, &failing))
                .and_then(|()| collect(&failing))
                .unwrap();
            for (id, bytes) in our_content.iter().chain(&their_content) {
                assert_eq!(content_of(&failing, *id).unwrap(), *bytes);
            }
        }
    }
    println!("{injected} backend faults injected");
    assert!(injected > 100);
}

#[test]
fn writers_that_started_from_any_earlier_state_lose_nothing() {
    for seed in 0..fuzz_rounds(6) {
        let mut rng = Rng::with_seed(seed);
        let backend = Arc::<Fallible>::default();
        let mut views = vec![open(&backend).unwrap()];
        let mut written = Vec::new();
        for step in 0..40 {
            let bytes = format!("{step}").into_bytes();
            match rng.u8(..8) {
                0 => collect(&backend).unwrap(),
                1 => add(&views[rng.usize(..views.len())], None, &bytes)
                    .map(drop)
                    .unwrap(),
                2..5 => views.push(open(&backend).unwrap()),
                _ => written.push((
                    add(
                        &views[views.len() - 1 - rng.usize(..views.len().min(2))],
                        Some("main"),
                        &bytes,
                    )
                    .unwrap(),
                    bytes,
                )),
            }
            views.drain(..views.len().saturating_sub(2));
        }
        for (id, bytes) in written {
            assert_eq!(content_of(&backend, id).unwrap(), bytes, "seed {seed}");
            assert!(
                open(&backend).unwrap().root().targets().contains(&id),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_store_that_needs_a_later_writer_is_read_but_not_written() {
    let (backend, held) = filled("later");
    let mut files = backend.files.lock().unwrap();
    let (_, head) = files
        .extract_if(.., |name, _| name.starts_with("heads/"))
        .next()
        .unwrap();
    let (front, body) = head.split_at(13);
    let mut fields: BTreeMap<String, ciborium::Value> = from_cbor(body).unwrap();
    fields.extend([
        ("writer".into(), (FORMAT + 1).into()),
        ("novelty".into(), true.into()),
    ]);
    let head = [front, &crate::object::to_cbor(&fields)].concat();
    files.insert(format!("heads/{}", Id::of(&head)), head.into());
    let before = files.clone();
    drop(files);

    assert!(
        held.iter()
            .all(|(id, bytes)| content_of(&backend, *id).unwrap() == *bytes)
    );
    for refused in [
        add(&open(&backend).unwrap(), Some("main"), b"new").map(drop),
        collect(&backend),
    ] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Unsupported);
    }
    assert!(*backend.files.lock().unwrap() == before);
}

fn mutate(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let at = rng.usize(..bytes.len());
    match rng.u8(..4) {
        0 => bytes.truncate(at),
        1 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
        2 => bytes.insert(at, rng.u8(..)),
        _ => bytes[at] ^= rng.u8(1..),
    }
    bytes
}

/// A hostile remote can give a damaged file the right name, so the parsers see all of these.
#[test]
fn fuzzed_packs_and_heads_give_an_error_or_the_right_bytes() {
    let (whole, content) = filled("main");
    collect(&whole).unwrap();
    let files: Vec<_> = whole.files.lock().unwrap().clone().into_iter().collect();
    for seed in 0..fuzz_rounds(600) {
        let mut rng = Rng::with_seed(seed);
        let backend = whole.copy();
        let (name, bytes) = &files[rng.usize(..files.len())];
        let bytes = Bytes::from(mutate(&mut rng, bytes));
        if name.starts_with("heads/") {
            backend
                .delete(vec![name.clone()])
                .and_then(|()| backend.put(&format!("heads/{}", Id::of(&bytes)), bytes))
                .unwrap();
            let _ = open(&backend).and_then(|store| store.check(false));
            assert!(content.iter().all(|(id, bytes)| {
                content_of(&backend, *id)
                    .ok()
                    .is_none_or(|read| read == *bytes)
            }));
        } else if let Ok(pack) = Pack::parse(PackId(Id::of(&bytes)), bytes, None) {
            for (id, at) in pack.entries() {
                assert!(
                    pack.frame(at)
                        .and_then(|frame| frame.open(id))
                        .ok()
                        .is_none_or(|object| Id::of(&object) == id)
                );
            }
        }
    }
}

#[test]
fn a_fuzzed_bundle_is_refused_or_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (store, content) = filled("main");
    let path = folder.path().join("bundle");
    let writer = BundleWriter::create(&path).unwrap();
    writer
        .publish(&Publish::new(
            vec![store.files.lock().unwrap().clone().into_iter().collect()],
            Vec::new(),
        ))
        .unwrap();
    writer.finish().unwrap();
    let whole = std::fs::read(&path).unwrap();
    for seed in 0..fuzz_rounds(300) {
        std::fs::write(&path, mutate(&mut Rng::with_seed(seed), &whole)).unwrap();
        let opened = BundleReader::open(&path)
            .and_then(|bundle| Store::open(Place::new(Arc::new(bundle), "")));
        if let Some(store) = opened.ok().filter(|store| {
            !store.heads().is_empty()
                && store
                    .check(false)
                    .is_ok_and(|health| health.problems.is_empty())
        }) {
            assert!(
                content.iter().all(|(id, _)| store.require(*id).is_ok()),
                "seed {seed}"
            );
        }
    }
}
