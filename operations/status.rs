//! How a checkout stands to its Nest, and what to run next.

use nests_engine::Result;
use nests_remote::Client;
use nests_remote::client::{Status, SyncState};

use crate::advice;
use crate::hook::silent_hooks;

/// The state of the Nest and its remote, and any hooks that are set up but have never fired.
pub fn status(client: &Client, offline: bool) -> Result<Status> {
    let mut status = of_sync(client, offline)?;
    if status.nest.is_some() && status.state != SyncState::Discovered {
        for harness in silent_hooks(&client.checkout) {
            status.notes.push(format!(
                "The {} hooks are configured, but have not been seen firing here. See: nests doctor",
                harness.name()
            ));
        }
    }
    Ok(status)
}

/// The state of the Nest and its remote alone.
pub fn of_sync(client: &Client, offline: bool) -> Result<Status> {
    let mut status = client.status(offline)?;
    if let Some(failure) = &status.failure {
        status.notes.insert(0, advice(failure));
    }
    Ok(status)
}
