//! Bounding failed sign-ins, by address. It is the only thing that a replica keeps in memory.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const FAILURES: u32 = 20;
const WINDOW: Duration = Duration::from_secs(60);
const ADDRESSES: usize = 10_000;

#[derive(Default)]
pub(super) struct Throttle(Mutex<HashMap<IpAddr, (Instant, u32)>>);

impl Throttle {
    /// Adds `failures`, and returns whether the address has had too many.
    pub(super) fn count(&self, address: IpAddr, failures: u32) -> bool {
        let mut recent = self
            .0
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        if failures > 0 {
            recent.retain(|_, (since, _)| since.elapsed() < WINDOW);
            if recent.len() < ADDRESSES {
                recent.entry(address).or_insert((Instant::now(), 0));
            }
        }
        recent.get_mut(&address).is_some_and(|(since, count)| {
            *count = count.saturating_add(failures);
            *count > FAILURES && since.elapsed() < WINDOW
        })
    }
}
