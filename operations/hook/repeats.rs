//! Telling a payload that reached two hooks of Nests, such as the user's and the project's.

use nests_engine::git::Checkout;
use nests_engine::object::Id;
use nests_engine::{AtPath as _, Result, Time, disk};

const REMEMBERED: usize = 200;
/// The longest that one hook can keep the next waiting. A later twin is news, such as the start
/// after a second compaction.
const WITHIN_MILLISECONDS: u64 = 60_000;

/// Whether this identity came just before. If not, it is remembered for the next time.
pub(super) fn is_repeat(checkout: &Checkout, identity: Id) -> Result<bool> {
    let key = identity.short();
    let now = Time::now().0;
    let file = checkout.state_dir().join("recent-payloads");
    let _alone = disk::Lock::exclusive(&file)?;
    let known = disk::decode(&disk::read(&file)?.unwrap_or_default());
    let mut recent = format!("{key} {now}\n");
    for line in known.lines().take(REMEMBERED) {
        let Some((other, time)) = line.split_once(' ') else {
            continue;
        };
        if !time
            .parse()
            .is_ok_and(|time| now.abs_diff(time) <= WITHIN_MILLISECONDS)
        {
            break;
        }
        if other == key {
            return Ok(true);
        }
        recent += line;
        recent.push('\n');
    }
    // In place, since the file is also the lock.
    std::fs::write(&file, recent).at(&file).map(|()| false)
}
