//! Chunking, packing, redaction and the context compiler by themselves: `cargo bench --bench micro`.

use std::hint::black_box;
use std::process::Command;
use std::sync::Arc;

use bytes::Bytes;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use nests_engine::Caller;
use nests_engine::Time;
use nests_engine::config::{Config, Home};
use nests_engine::context::{Context, Reader};
use nests_engine::git::Checkout;
use nests_engine::history::SnapshotOptions;
use nests_engine::observe::CommandSeen;
use nests_engine::secrets::{OutputBuffer, Secrets};
use nests_engine::store::{Backend, Key, NestId, Place, Publish, Slug, Store, chunks_of};
use nests_engine::sync::Transfer;
use nests_engine::{Nest, Result};

const SIZE: usize = 16 << 20;

fn random_bytes() -> Vec<u8> {
    let mut bytes = vec![0; SIZE];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// Like a build's log: one line in fifty has a word that a rule looks at more closely.
fn log_text(size: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = String::new();
    while text.len() < size {
        let word = if rng.u8(..50) == 0 {
            "token = next(reader)"
        } else {
            "compiled without warnings"
        };
        text += &format!(
            "[{:>6}] src/module_{}.rs: {word}\n",
            rng.u16(..),
            rng.u8(..)
        );
    }
    text
}

fn new_nest() -> (tempfile::TempDir, Nest) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("repo");
    assert!(
        Command::new("git")
            .args(["init", "-q"])
            .arg(&root)
            .status()
            .unwrap()
            .success()
    );
    let config = Config::new(NestId::generate(), Slug::suggest("bench"));
    let checkout = Checkout::find(&root).unwrap();
    let home = Home::at(folder.path().join("home"));
    (
        folder,
        Nest::create(checkout, home, Caller::default(), config).unwrap(),
    )
}

/// Takes every file and keeps none, so that no disk is timed.
struct Sink;

impl Backend for Sink {
    fn list(&self, _: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        Ok(vec![None; names.len()])
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        black_box(batch);
        Ok(())
    }
}

fn chunking(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("chunking");
    group.throughput(Throughput::Bytes(SIZE as u64));
    let bytes = random_bytes();
    group.bench_function("random bytes", |bench| {
        bench.iter(|| chunks_of(black_box(&bytes)))
    });
}

/// As a push does it: each object is read, checked against its id and put in a new pack.
fn packing(criterion: &mut Criterion) {
    let (_folder, nest) = new_nest();
    std::fs::write(nest.checkout.root.join("large.bin"), random_bytes()).unwrap();
    nest.snapshots()
        .hand_off("A large file", &SnapshotOptions::default())
        .unwrap();
    let state = nest.state().unwrap();

    let mut group = criterion.benchmark_group("packing");
    group
        .throughput(Throughput::Bytes(SIZE as u64))
        .sample_size(20);
    for (name, key) in [("plain", None), ("encrypted", Some(Key::generate()))] {
        let source = state.store();
        let target =
            Store::open(Place::new(Arc::new(Sink), "").with_keys(key.map(Into::into))).unwrap();
        let plan = || Transfer::plan(source, &target, false, &[]);
        assert!(plan().chunks().len() >= SIZE >> 20);
        group.bench_function(name, |bench| {
            bench.iter(|| plan().apply(source, &target, Time::now()).unwrap())
        });
    }
}

fn redaction(criterion: &mut Criterion) {
    let secrets = Secrets::default();
    let text = log_text(64 << 10);
    let bytes = random_bytes();
    let mut group = criterion.benchmark_group("redaction");
    group.throughput(Throughput::Bytes(text.len() as u64));
    group.bench_function("a command's output", |bench| {
        bench.iter(|| secrets.redact(black_box(&text)))
    });
    group
        .throughput(Throughput::Bytes(SIZE as u64))
        .sample_size(20);
    group.bench_function("searching a binary file", |bench| {
        bench.iter(|| {
            secrets.first_in(
                &nests_engine::object::RepoPath::new("data"),
                black_box(&bytes),
            )
        })
    });
}

/// A view that is full: 48 claims, and a failing check on each of 8 trees.
fn context(criterion: &mut Criterion) {
    let (_folder, nest) = new_nest();
    for tree in 0..8 {
        std::fs::write(
            nest.checkout.root.join(format!("{tree}.rs")),
            log_text(1000),
        )
        .unwrap();
        let seen = CommandSeen {
            line: "cargo test".into(),
            exit_code: Some(101),
            output: OutputBuffer::of(
                "test parses ... FAILED\ntest result: FAILED. 9 passed; 1 failed;",
            ),
            before: Some(nest.observer().before_command("pytest").unwrap()),
            ..CommandSeen::default()
        };
        nest.observer().record_command("run", seen).unwrap();
        for claim in 0..6 {
            nest.reports()
                .add(&format!("All tests pass after step {tree}.{claim}"), None)
                .unwrap();
        }
    }
    nest.snapshots()
        .hand_off(&log_text(2000), &SnapshotOptions::default())
        .unwrap();
    let state = nest.state().unwrap();
    let snapshot = nest.history().find_in(&state, None).unwrap();

    let compile = || Context::of_snapshot(&state.objects, &snapshot, Time::now()).unwrap();
    let mut group = criterion.benchmark_group("context");
    group.bench_function("compile", |bench| bench.iter(compile));
    let compiled = compile();
    group.bench_function("render", |bench| {
        bench.iter(|| compiled.render(Reader::Claude, None))
    });
}

criterion_group!(benches, chunking, packing, redaction, context);
criterion_main!(benches);
