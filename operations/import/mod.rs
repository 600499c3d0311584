//! Taking up a session from the harness's own transcript, where no hook heard it.

mod find;
mod session;

use std::path::Path;

use nests_engine::object::Id;
use nests_engine::{Caller, ErrorKind, Nest, Result};
use nests_remote::Client;
use serde::Serialize;

use self::find::Opening;
pub use self::find::{Found, list};
use self::session::ReadSession;
use crate::auto_push;

/// How many sessions before the newest are searched for the one that did the work, and how far back.
const MAX_EARLIER: usize = 3;
const MAX_GAP_MS: i64 = 24 * 3_600_000;

/// What an import did.
#[derive(Serialize)]
pub struct Imported {
    /// The transcript.
    #[serde(flatten)]
    pub transcript: Found,
    /// `None` if all of it was known already.
    pub checkpoint: Option<Id>,
    /// Commands and edits that were new.
    pub events: usize,
    /// Records that were cut, damaged or of an unknown kind.
    pub skipped: usize,
    /// The repository had no Nest before.
    pub created: bool,
    /// The session before, which was imported too since this one changed nothing.
    pub earlier: Option<Found>,
}

/// Records the session in `transcript`, by default the newest of this checkout, and takes a checkpoint.
/// What is known already is not stored again. No file of the worktree changes.
pub fn import(client: &Client, transcript: Option<&Path>) -> Result<Imported> {
    let mut others = Vec::new();
    let opening = match transcript {
        Some(path) => Opening::read(path)?,
        None => {
            others = candidates(client)?;
            Opening::read(&others.remove(0).path)?
        }
    };
    let created = client.find()?.is_none();
    if created {
        client.create_local()?;
    }
    let nest = open_as(client, &opening.found)?;
    let session = ReadSession::read(&nest, &opening)?;
    if session.is_empty() {
        let error = ErrorKind::Invalid.error(format!(
            "{} holds no conversation",
            opening.found.path.display()
        ));
        return Err(error.with_hint("Run: nests import --list"));
    }
    let mut earlier = None;
    if !session.has_worked() {
        others.retain(|other| opening.found.modified.0 - other.modified.0 <= MAX_GAP_MS);
        earlier = import_worker(client, others)?;
    }
    let skipped = session.skipped;
    let (events, checkpoint) = session.record(&nest, &opening.found)?;
    if checkpoint.is_some() || earlier.is_some() {
        auto_push::start(&nest);
    }
    Ok(Imported {
        transcript: opening.found,
        checkpoint,
        events,
        skipped,
        created,
        earlier,
    })
}

/// Newest first, and never empty. An agent that asks has come for another session than its own.
fn candidates(client: &Client) -> Result<Vec<Found>> {
    let mut all = list(&client.checkout)?;
    let is_own = |found: &Found| client.caller.session.as_ref() == Some(&found.session);
    if !all.iter().all(is_own) {
        all.retain(|found| !is_own(found));
    }
    if all.is_empty() {
        let root = client.checkout.root.display();
        let error = ErrorKind::NotFound.error(format!(
            "no harness has a transcript of a session in {root}"
        ));
        return Err(error.with_hint("Name the file: nests import PATH"));
    }
    Ok(all)
}

/// Imports the newest of `transcripts` that changed something, if it is among the first few.
fn import_worker(client: &Client, transcripts: Vec<Found>) -> Result<Option<Found>> {
    for found in transcripts.into_iter().take(MAX_EARLIER) {
        let Ok(opening) = Opening::read(&found.path) else {
            continue;
        };
        let nest = open_as(client, &found)?;
        let session = ReadSession::read(&nest, &opening)?;
        if session.has_worked() {
            session.record(&nest, &found)?;
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// What is recorded is the session's, and not the doing of whoever imports it.
fn open_as(client: &Client, found: &Found) -> Result<Nest> {
    let mut nest = client.open()?;
    nest.caller = Caller {
        actor: None,
        harness: Some(found.harness.into()),
        session: Some(found.session.clone()),
        ..client.caller.clone()
    };
    Ok(nest)
}
