//! What a hook does. It never fails: its problems go to a log that `doctor` shows. Only the gate blocks
//! anything.

mod enclosing;
mod gate;
mod repeats;
mod start;
mod stops;
mod trace;

use std::io::Read;
use std::path::Path;

use nests_engine::checkpoints::Cause;
use nests_engine::config::Home;
use nests_engine::git::Checkout;
use nests_engine::observe::CommandSeen;
use nests_engine::task::TaskEntry;
use nests_engine::text::size;
use nests_engine::{AtPath as _, Caller, ErrorKind, Nest, Result, disk};
use nests_remote::Client;
use serde_json::Value;

pub(crate) use self::trace::{last_fired, logged_problems, silent_hooks};
use crate::harness::{Happening, Harness, Payload, Reply};
use crate::session;

const MAX_PAYLOAD: u64 = 64 << 20;

/// Handles one payload of the harness named `harness`. Returns the JSON to answer with, if any.
///
/// `folder` stands in for the payload's own if that is gone.
pub fn handle(
    harness: &str,
    payload: impl Read,
    folder: &Path,
    home: &Home,
    caller: Caller,
) -> Option<Value> {
    let warnings = caller.warnings.clone();
    let mut checkout = None;
    let work = std::panic::AssertUnwindSafe(|| {
        let payload = read(harness, payload)?;
        let found = match Checkout::find(if payload.folder.is_dir() {
            &payload.folder
        } else {
            folder
        }) {
            Err(error) if error.kind() == ErrorKind::NotARepository => return Ok(None),
            found => checkout.insert(found?).clone(),
        };
        let caller = Caller {
            harness: Some(payload.observer.into()),
            session: payload.session.clone(),
            ..caller
        };
        let client = Client::new(found, home.clone(), caller);
        respond(&enclosing::client_with_nest(client), payload)
    });
    let result = std::panic::catch_unwind(work)
        .unwrap_or_else(|_| Err(ErrorKind::Io.error("it crashed; please report this")));
    let mut problems = warnings.take();
    if let Err(error) = &result {
        problems.push(format!("{harness} hook: {error}"));
        checkout = checkout.or_else(|| Checkout::find(folder).ok());
    }
    for problem in problems {
        trace::log(checkout.as_ref(), home, &problem);
    }
    result.ok().flatten()
}

fn read(harness: &str, source: impl Read) -> Result<Payload> {
    let mut bytes = Vec::new();
    source
        .take(MAX_PAYLOAD + 1)
        .read_to_end(&mut bytes)
        .at("the payload was dropped")?;
    if bytes.len() as u64 > MAX_PAYLOAD {
        return Err(ErrorKind::TooLarge.error(format!(
            "the payload was dropped: the input is over the limit of {}",
            size(MAX_PAYLOAD)
        )));
    }
    let json = disk::decode(&bytes);
    // Freed before parsing, since a payload may be large.
    drop(bytes);
    Payload::parse(Harness::named(harness).unwrap_or(Harness::Agent), json)
}

fn respond(client: &Client, payload: Payload) -> Result<Option<Value>> {
    let harness = payload.harness;
    let found = client.find();
    if let Ok(Some(nest)) = &found {
        if let Some(identity) = payload.identity
            && repeats::is_repeat(&nest.checkout, identity)?
        {
            return Ok(None);
        }
        // A subagent shares the session's id, and may have a worktree of its own.
        if let Some(id) = &payload.session
            && !payload.is_from_subagent
        {
            session::note_worktree(&nest.checkout, id);
        }
    }
    if let Happening::SessionStart = payload.happening {
        let context = start::text_to_inject(client, found, &payload)?;
        return Ok(context.and_then(|context| harness.answer(Reply::Context(&context))));
    }
    let Some(mut nest) = found? else {
        return Ok(None);
    };
    // A mistake in the settings is logged, and the last good ones still let the hook record.
    let settings = nest.read_settings();
    let answer = match &payload.happening {
        Happening::TurnEnd(end) => {
            stops::end_turn(&nest, &payload, end)?;
            gate::objection_to(&nest, end).map(|reason| harness.answer(Reply::SendBack(&reason?)))
        }
        Happening::Prompt(_) | Happening::Task(_) => converse(&nest, payload),
        _ => record(&nest, payload).map(|()| None),
    };
    settings.and(answer)
}

/// Adds to the task. A prompt also begins a turn, which can be rewound to.
fn converse(nest: &Nest, mut payload: Payload) -> Result<Option<Value>> {
    let entries = std::mem::replace(&mut payload.happening, Happening::Nothing).into_entries();
    let prompt = match entries.first() {
        Some(TaskEntry::Prompt(prompt)) => Some(prompt.clone()),
        _ => None,
    };
    let recorded = nest
        .conversation()
        .record(entries, payload.transcript.as_deref());
    let Some(prompt) = prompt else {
        return recorded.map(|()| None);
    };
    // It catches the user's own edits too.
    if let Err(error) = recorded.and(nest.checkpoints().keep(Cause::Prompt, &prompt)) {
        nest.warn(error);
    }
    let news = nest.restorer().news_for_session();
    Ok(news.and_then(|news| payload.harness.answer(Reply::Note(&news))))
}

fn record(nest: &Nest, payload: Payload) -> Result<()> {
    let observer = nest.observer();
    match payload.happening {
        Happening::BeforeCommand { call, line } => observer.park_before(&call, &line),
        Happening::AfterCommand { seen, .. } if seen.line.trim().is_empty() => Ok(()),
        Happening::AfterCommand { call, mut seen } => {
            seen.before = observer.take_before(&call);
            if seen.detached {
                observer.park_background(&call, &seen.line)?;
            }
            observer.record_command(payload.observer, *seen).map(drop)
        }
        Happening::Backgrounded { call, job, line } => {
            observer.park_background(&job, &line)?;
            let seen = CommandSeen {
                line,
                detached: true,
                before: observer.take_before(&call),
                ..CommandSeen::default()
            };
            observer.record_command(payload.observer, seen).map(drop)
        }
        Happening::BackgroundEnded { call, exit_code } => {
            observer.record_background_end(payload.observer, &call, exit_code)
        }
        Happening::Edited(paths) => observer.record_edit(payload.observer, &paths),
        Happening::Stop(cause) => stops::stop(nest, &payload, cause),
        Happening::SessionStart
        | Happening::Prompt(_)
        | Happening::Task(_)
        | Happening::TurnEnd(_)
        | Happening::Nothing => Ok(()),
    }
}
