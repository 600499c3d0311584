//! Handling one hook. It always exits 0, prints nothing but the protocol, and blocks nothing.

use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use nests_engine::repo::{Checkout, Home};
use nests_engine::{ErrorKind, Nest, Result, disk};
use nests_remote::Client;
use nests_remote::client::SyncState;
use serde_json::json;

use super::{Happening, Harness, cursor, payload, text, trace};
use crate::session::{caller, push_if_automatic};

const MAX_PAYLOAD: usize = 64 << 20;
/// The longest that a remote may delay the start of a session.
const DEADLINE: Duration = Duration::from_millis(2500);

pub(crate) fn hook(name: &str) -> ExitCode {
    let mut checkout = None;
    std::panic::set_hook(Box::new(|_| {}));
    let result =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| handle(name, &mut checkout)));
    if let Err(error) =
        result.unwrap_or_else(|_| Err(ErrorKind::Io.error("it crashed; please report this")))
    {
        trace::log(
            checkout
                .or_else(|| Checkout::find(Path::new(".")).ok())
                .as_ref(),
            &format!("{name} hook: {error}"),
        );
    }
    ExitCode::SUCCESS
}

fn handle(name: &str, found: &mut Option<Checkout>) -> Result<()> {
    let json = crate::input::read_bytes(Path::new("-"), MAX_PAYLOAD)
        .map(|bytes| disk::decode(&bytes))
        .map_err(|error| error.about("the payload was dropped"))?;
    let unknown = || ErrorKind::Usage.error("unknown harness");
    let (harness, adapter) = Harness::named(name)
        .and_then(|harness| Some((harness, harness.adapter()?)))
        .ok_or_else(unknown)?;
    let payload = payload::parse(&json)
        .map_err(|cause| ErrorKind::Invalid.error(format!("the payload is not JSON: {cause}")))?;
    drop(json);
    let by_cursor = cursor::sent(&payload);
    let (observer, happening, cwd) = if by_cursor {
        (
            cursor::NAME,
            cursor::read(&payload),
            cursor::folder(&payload),
        )
    } else {
        let cwd =
            PathBuf::from(text(&payload, "/cwd")).join(text(&payload, "/tool_input/dir_path"));
        (harness.name(), (adapter.read)(&payload), cwd)
    };

    // The harness's folder may be gone by now.
    let checkout = match Checkout::find(if cwd.is_dir() { &cwd } else { Path::new(".") }) {
        Err(error) if error.kind() == ErrorKind::NotARepository => return Ok(()),
        checkout => found.insert(checkout?).clone(),
    };
    let mut caller = caller();
    (caller.harness, caller.session) = (
        Some(observer.into()),
        payload["session_id"].as_str().map(Into::into),
    );
    let client = Client::new(checkout, Home::find()?, caller);
    if let Happening::SessionStart = happening {
        let Some(context) = start(&client, harness, observer)? else {
            return Ok(());
        };
        let answer = json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context}});
        return nests_engine::AtPath::at(writeln!(std::io::stdout(), "{answer}"), "stdout");
    }

    let Some(mut nest) = client.find()? else {
        return Ok(());
    };
    if by_cursor && cursor::is_repeat(&nest.checkout, &payload)? {
        return Ok(());
    }
    let settings = nest.read_settings();
    match happening {
        Happening::Prompt(prompt) => nest.record_prompt(&prompt)?,
        Happening::BeforeCommand { call, line } => nest.park_before(&call, &line)?,
        Happening::AfterCommand { call, mut seen } if !seen.line.trim().is_empty() => {
            seen.before = nest.take_before(&call);
            if seen.detached {
                nest.park_background(&call, &seen.line)?;
            }
            nest.record_command(observer, *seen)?;
        }
        Happening::BackgroundEnded { call, exit_code } => {
            nest.record_background_end(observer, &call, exit_code)?
        }
        Happening::Edited(paths) => nest.record_edit(
            observer,
            &paths
                .into_iter()
                .filter(|path| !path.as_os_str().is_empty())
                .collect::<Vec<_>>(),
        )?,
        Happening::Stop { last_message } => {
            trace::note_firing(&nest.checkout, observer);
            nest.checkpoint(last_message.as_deref())?;
            push_if_automatic(&nest);
        }
        _ => {}
    }
    nest.take_warnings()
        .iter()
        .for_each(|warning| trace::log(Some(&nest.checkout), warning));
    settings
}

/// The text to inject. It never restores files.
fn start(client: &Client, harness: Harness, observer: &str) -> Result<Option<String>> {
    let nest = client.find()?;
    let pull = || client.within(DEADLINE, |client| client.pull(None, false).map(drop));
    let mut notices = Vec::new();
    match &nest {
        Some(nest) if !nest.config().remotes.is_empty() => notices.extend(
            pull()
                .err()
                .map(|error| format!("The context may be behind: {error}")),
        ),
        Some(_) => {}
        // Nobody opted this repository in, so its Nest is only mentioned.
        None => {
            let Ok(status) = client.within(DEADLINE, |client| client.status(false)) else {
                return Ok(None);
            };
            if status.state != SyncState::Discovered
                || !client.home.config()?.auto_pull
                || pull().is_err()
            {
                return Ok(Some(status.text()).filter(|_| status.state != SyncState::None));
            }
        }
    }
    let Some(mut nest): Option<Nest> = client.find()? else {
        return Ok(None);
    };
    trace::note_firing(&nest.checkout, observer);
    for error in [nest.read_settings().err(), nest.rescue().err()]
        .into_iter()
        .flatten()
    {
        trace::log(Some(&nest.checkout), &error.to_string());
        notices.push(error.to_string());
    }
    let mut context = nest.context(None)?;
    context
        .notices
        .extend(notices.into_iter().chain(nest.take_warnings()).take(3));
    Ok(Some(context.render(harness.reader(), None)))
}
