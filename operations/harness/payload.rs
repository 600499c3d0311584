//! One payload of a hook, in terms that are the same for every harness.

use std::path::PathBuf;

use nests_engine::git::Checkout;
use nests_engine::object::Id;
use nests_engine::{ErrorKind, Result};

use super::adapter::{Happening, text};
use super::{Harness, cursor, json};

pub(crate) struct Payload {
    /// The harness whose hook it came to.
    pub harness: Harness,
    /// Who sent it. That differs for Cursor, which runs the hooks of Claude Code.
    pub observer: &'static str,
    pub session: Option<String>,
    pub folder: PathBuf,
    pub happening: Happening,
    /// The harness's own record of the session.
    pub transcript: Option<PathBuf>,
    /// The type of the subagent that it is about, or nothing.
    pub subagent: String,
    /// Set where the sender may deliver a payload twice.
    identity: Option<Id>,
}

impl Payload {
    pub(crate) fn parse(harness: Harness, json: String) -> Result<Self> {
        let Some(adapter) = harness.adapter() else {
            return Err(ErrorKind::Usage.error("unknown harness"));
        };
        let value = json::parse(&json).map_err(|cause| {
            ErrorKind::Invalid
                .error(format!("the payload is not JSON: {cause}"))
                .caused_by(cause)
        })?;
        drop(json);
        let session = value["session_id"].as_str().map(Into::into);
        if cursor::sent(&value) {
            return Ok(Self {
                harness,
                observer: cursor::NAME,
                session,
                folder: cursor::folder(&value),
                happening: cursor::read(&value),
                transcript: None,
                subagent: String::new(),
                identity: cursor::identity(&value),
            });
        }
        Ok(Self {
            harness,
            observer: adapter.name,
            session,
            folder: PathBuf::from(text(&value, "/cwd")).join(text(&value, "/tool_input/dir_path")),
            happening: (adapter.read)(&value),
            transcript: value["transcript_path"].as_str().map(Into::into),
            subagent: text(&value, "/agent_type").into(),
            identity: None,
        })
    }

    /// The answer to a prompt that gives the agent `text` with it.
    pub(crate) fn note_at_prompt(&self, text: &str) -> serde_json::Value {
        let event = match self.harness {
            Harness::Gemini => "BeforeAgent",
            _ => "UserPromptSubmit",
        };
        serde_json::json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
    }

    /// Whether the same payload came before.
    pub(crate) fn is_repeat(&self, checkout: &Checkout) -> Result<bool> {
        self.identity
            .map_or(Ok(false), |identity| cursor::is_repeat(checkout, identity))
    }
}
