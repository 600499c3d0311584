//! The start of a session: pull, and give the agent the context. It never restores files.

use std::time::Duration;

use nests_engine::{Nest, Result};
use nests_remote::Client;
use nests_remote::client::SyncState;

use super::trace;
use crate::harness::Payload;
use crate::harness::install::{self, Scope};
use crate::{advice, continuation, status};

/// The longest that a remote may delay the start of a session.
const DEADLINE: Duration = Duration::from_millis(2500);
const NOTICES: usize = 3;

pub(super) fn text_to_inject(
    client: &Client,
    found: Result<Option<Nest>>,
    payload: &Payload,
) -> Result<Option<String>> {
    let mut notices = Vec::new();
    let found = match found {
        Ok(found) => found,
        // The repository asked for Nests, so the session must not pass for one that is recorded.
        Err(error) => {
            trace::log(Some(&client.checkout), &client.home, &error.to_string());
            let next_step = advice(&error);
            return Ok(Some(format!(
                "Nests has no context for this session, and records nothing: {error}. {next_step}"
            )));
        }
    };
    match found {
        Some(nest) => {
            if !nest.config().remotes.is_empty()
                && let Err(error) = pull(client)
            {
                notices.push(format!("The context may be behind: {error}"));
            }
        }
        // The user's own hooks fire in every repository, and most have no Nest to ask a remote for.
        None if has_only_users_hooks(client, payload) && !client.home.config()?.auto_pull => {
            return Ok(None);
        }
        // Nobody opted this repository in, so unless the user asked, its Nest is only mentioned.
        None => {
            let Ok(status) = client.within(DEADLINE, |client| status::of_sync(&client, false))
            else {
                return Ok(None);
            };
            let may_pull = status.state == SyncState::Discovered && client.home.config()?.auto_pull;
            if !may_pull || pull(client).is_err() {
                return Ok((status.state != SyncState::None).then(|| status.text()));
            }
        }
    }
    let Some(mut nest) = client.find()? else {
        return Ok(None);
    };
    trace::note_firing(&nest.checkout, payload.observer);
    for step in [nest.read_settings(), nest.snapshots().rescue()] {
        if let Err(error) = step {
            trace::log(Some(&nest.checkout), &client.home, &error.to_string());
            notices.push(error.to_string());
        }
    }
    if continuation::has_given_context(&nest.checkout, payload.harness) {
        return Ok(None);
    }
    let mut context = nest.context(None)?;
    notices.extend(nest.caller.warnings.take());
    context.notices.extend(notices.into_iter().take(NOTICES));
    Ok(Some(context.render(payload.harness.reader(), None)))
}

fn has_only_users_hooks(client: &Client, payload: &Payload) -> bool {
    install::has_hooks(Scope::User, payload.harness)
        && !install::has_hooks(Scope::Checkout(&client.checkout), payload.harness)
}

fn pull(client: &Client) -> Result<()> {
    client.within(DEADLINE, |client| client.pull(None, false).map(drop))
}
