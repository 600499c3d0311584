//! Transfers that are cut at every point.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nests_engine::{ErrorKind, Result};

use super::support::wire::{Wire, answer};
use super::support::{ADMIN, Machine, TestServer, World, random_bytes};
use crate::client::Account;

const PLENTY: usize = 1 << 30;

/// A server, behind a wire that passes so many requests and bytes. Of the first request too many,
/// only the answer is lost.
struct Fragile {
    _server: TestServer,
    world: World,
    wire: Wire,
    requests: Arc<AtomicUsize>,
    bytes: Arc<AtomicUsize>,
}

fn spend(left: &AtomicUsize, size: usize) -> bool {
    left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(size))
        .is_ok()
}

impl Fragile {
    fn new() -> Self {
        let world = World::new();
        let server = TestServer::start(&world);
        let [requests, bytes] = [PLENTY; 2].map(|left| Arc::new(AtomicUsize::new(left)));
        let url = server.url.clone();
        let allowed = requests.clone();
        let left = bytes.clone();
        let wire = Wire::start(move |request, number| {
            // Unlike a closed connection, this is not tried again, so no test waits for that.
            let cut = answer("500 Cut", "", "");
            if number > allowed.load(SeqCst) || !spend(&left, request.body.len()) {
                return cut;
            }
            let answer = request.forward(&url);
            if number < allowed.load(SeqCst) && spend(&left, answer.len()) {
                answer
            } else {
                cut
            }
        });
        Self {
            _server: server,
            world,
            wire,
            requests,
            bytes,
        }
    }

    fn clone(&self, name: &str) -> Machine {
        let machine = self.world.clone(name);
        Account::login(&machine.home, &self.wire.url, ADMIN).unwrap();
        machine
    }

    /// One clone that has pushed a snapshot, and one that has pulled it.
    fn pair(&self) -> (Machine, Machine) {
        let a = self.clone("a");
        a.init_at(&self.wire.url);
        a.publish("first");
        let b = self.clone("b");
        b.pull(&self.wire.url).unwrap();
        (a, b)
    }

    /// Whether `transfer` got through on that many requests.
    fn survives<T>(&self, requests: usize, transfer: impl Fn() -> Result<T>) -> bool {
        self.wire.take_count();
        self.requests.store(requests, SeqCst);
        let outcome = transfer();
        self.requests.store(PLENTY, SeqCst);
        if let Err(error) = &outcome {
            assert_eq!(
                error.kind(),
                ErrorKind::Unknown,
                "after {requests}: {error}"
            );
        }
        outcome.is_ok()
    }

    /// Cuts `transfer` after `bytes`, runs it again, and returns the bytes that moved then.
    fn cost_of_retry<T>(&self, bytes: usize, transfer: impl Fn() -> Result<T>) -> usize {
        self.bytes.store(bytes, SeqCst);
        assert_eq!(
            transfer().err().map(|error| error.kind()),
            Some(ErrorKind::Unknown)
        );
        self.bytes.store(PLENTY, SeqCst);
        transfer().unwrap();
        PLENTY - self.bytes.load(SeqCst)
    }
}

#[test]
fn a_push_cut_at_any_request_leaves_the_remote_whole() {
    let fragile = Fragile::new();
    let (a, b) = fragile.pair();
    for requests in 0.. {
        a.record(&format!("cut{requests}"));
        let survived = fragile.survives(requests, || a.push());
        b.pull_all().unwrap();
        assert!(b.fsck(false).ok);
        a.push().unwrap();
        if survived {
            assert!(requests > 4);
            break;
        }
    }
    b.pull("").unwrap();
    assert_eq!(b.messages(), a.messages());
}

#[test]
fn a_first_push_cut_at_any_request_is_finished_by_the_next() {
    let fragile = Fragile::new();
    let url = &fragile.wire.url;
    for requests in 0.. {
        let name = format!("n{requests}");
        let a = fragile.clone(&format!("a{requests}"));
        a.init_new(&name, url, false);
        a.record(&name);
        let survived = fragile.survives(requests, || a.push());
        a.push().unwrap();
        let b = fragile.clone(&format!("b{requests}"));
        b.resume(&format!("nests://{name}?remote={url}")).unwrap();
        assert_eq!(b.messages(), [name]);
        if survived {
            break;
        }
    }
}

#[test]
fn a_pull_cut_at_any_request_leaves_the_clone_whole() {
    let fragile = Fragile::new();
    fragile.pair();
    for requests in 0.. {
        let b = fragile.clone(&format!("b{requests}"));
        let pull = || b.client().pull(Some(&fragile.wire.url), true);
        let survived = fragile.survives(requests, pull);
        if let Some(nest) = b.client().find().unwrap() {
            assert_eq!(nest.upkeep().fsck(false).unwrap().problems, [""; 0]);
        }
        let (nest, _) = pull().unwrap();
        assert_eq!(nest.upkeep().fsck(false).unwrap().promised, 0);
        assert_eq!(b.messages().len(), 1);
        if survived {
            break;
        }
    }
}

#[test]
fn a_retry_moves_only_the_rest() {
    const MIB: usize = 1 << 20;
    let fragile = Fragile::new();
    let (a, b) = fragile.pair();
    let large = random_bytes(3, 44 * MIB);
    a.write("large.bin", &large);
    a.snapshot("large");
    assert!(fragile.cost_of_retry(42 * MIB, || a.push()) < 20 * MIB);
    assert!(fragile.cost_of_retry(42 * MIB, || b.pull_all()) < 20 * MIB);
    b.restore().unwrap();
    assert!(std::fs::read(b.root.join("large.bin")).unwrap() == large);
}
