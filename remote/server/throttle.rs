//! Bounding failed sign-ins, by address. It is the only thing that a replica keeps in memory.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const FAILURES: u32 = 20;
const WINDOW: Duration = Duration::from_secs(60);
/// Bounds the memory that callers with many addresses can take.
const ADDRESSES: usize = 10_000;

struct Failures {
    since: Instant,
    count: u32,
}

#[derive(Default)]
pub(super) struct Throttle(Mutex<HashMap<IpAddr, Failures>>);

impl Throttle {
    fn recent(&self) -> MutexGuard<'_, HashMap<IpAddr, Failures>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add_failure(&self, address: IpAddr) {
        let mut recent = self.recent();
        recent.retain(|_, failures| failures.since.elapsed() < WINDOW);
        if let Some(failures) = recent.get_mut(&address) {
            failures.count = failures.count.saturating_add(1);
        } else if recent.len() < ADDRESSES {
            let since = Instant::now();
            recent.insert(address, Failures { since, count: 1 });
        }
    }

    pub(super) fn is_over_limit(&self, address: IpAddr) -> bool {
        self.recent()
            .get(&address)
            .is_some_and(|failures| failures.count > FAILURES && failures.since.elapsed() < WINDOW)
    }
}
