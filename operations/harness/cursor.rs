//! Cursor. It has no hooks from Nests, but runs those of Claude Code with payloads of its own. This
//! follows its documentation, and has not been tried against Cursor itself.

use std::path::PathBuf;

use nests_engine::git::Checkout;
use nests_engine::object::Id;
use nests_engine::task::Cause;
use nests_engine::{AtPath as _, Result, disk};
use serde_json::Value;

use super::adapter::{Happening, command, text};
use super::json;

pub(super) const NAME: &str = "cursor";
const REMEMBERED: usize = 200;

pub(super) fn sent(payload: &Value) -> bool {
    payload["cursor_version"].is_string()
}

pub(super) fn folder(payload: &Value) -> PathBuf {
    let places = [
        "/workspace_roots/0",
        "/cwd",
        "/tool_input/cwd",
        "/tool_input/working_directory",
    ];
    // Any of them may be missing, and a later one that is absolute replaces the others.
    places
        .into_iter()
        .map(|place| text(payload, place))
        .collect()
}

pub(super) fn read(payload: &Value) -> Happening {
    let call = text(payload, "/tool_use_id").to_owned();
    match (
        text(payload, "/hook_event_name"),
        text(payload, "/tool_name"),
    ) {
        ("sessionStart", _) => Happening::SessionStart,
        ("beforeSubmitPrompt", _) => Happening::Prompt(text(payload, "/prompt").into()),
        ("preToolUse", "Shell") => Happening::BeforeCommand {
            call,
            line: text(payload, "/tool_input/command").into(),
        },
        ("postToolUse", "Shell") => {
            let result = json::parse(text(payload, "/tool_output")).unwrap_or_default();
            let exit_code = result["exitCode"]
                .as_i64()
                .and_then(|code| code.try_into().ok());
            let output = ["/output", "/stdout", "/stderr"]
                .map(|stream| text(&result, stream))
                .concat();
            Happening::AfterCommand {
                call,
                seen: command(payload, exit_code, &output),
            }
        }
        ("postToolUseFailure", "Shell") => {
            let mut seen = command(payload, None, text(payload, "/error_message"));
            seen.interrupted =
                payload["is_interrupt"] == true || payload["failure_type"] == "timeout";
            seen.lost_end = true;
            Happening::AfterCommand { call, seen }
        }
        ("postToolUse", "Write") => {
            Happening::Edited(vec![text(payload, "/tool_input/file_path").into()])
        }
        ("stop", _) => Happening::Stop(Some(Cause::TurnEnded)),
        ("sessionEnd", _) => Happening::Stop(Some(Cause::SessionEnded)),
        ("preCompact", _) => Happening::Stop(None),
        _ => Happening::Nothing,
    }
}

/// What tells a payload from any other. Cursor sends each to its own hooks and to Claude Code's,
/// perhaps at the same time, and a user may have put Nests in both.
pub(super) fn identity(payload: &Value) -> Option<Id> {
    if text(payload, "/tool_use_id").is_empty() && payload["prompt"].is_null() {
        return None;
    }
    let fields = [
        "hook_event_name",
        "conversation_id",
        "generation_id",
        "tool_use_id",
        "tool_input",
        "prompt",
    ];
    let values = fields.map(|field| payload[field].to_string());
    Some(Id::of(values.join("\n").as_bytes()))
}

/// Whether a payload with this identity came before. It is remembered for the next time.
pub(super) fn is_repeat(checkout: &Checkout, identity: Id) -> Result<bool> {
    let key = identity.short();
    let file = checkout.state_dir().join("cursor-payloads");
    let _alone = disk::Lock::exclusive(&file)?;
    let known = disk::decode(&disk::read(&file)?.unwrap_or_default());
    if known.lines().any(|line| line == key) {
        return Ok(true);
    }
    let newest: Vec<_> = [key.as_str()]
        .into_iter()
        .chain(known.lines())
        .take(REMEMBERED)
        .collect();
    // In place, since the file is also the lock.
    std::fs::write(&file, newest.join("\n"))
        .at(&file)
        .map(|()| false)
}
