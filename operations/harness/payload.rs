//! One payload of a hook, in terms that are the same for every harness.

use std::path::PathBuf;

use nests_engine::object::Id;
use nests_engine::{ErrorKind, Result};
use serde_json::Value;

use super::adapter::{Happening, Reply, text};
use super::{Harness, copilot, cursor, json};

pub(crate) struct Payload {
    /// Who sent it. Cursor and Copilot CLI run the hooks of Claude Code too.
    pub harness: Harness,
    /// The name of that harness.
    pub observer: &'static str,
    pub session: Option<String>,
    pub is_from_subagent: bool,
    pub folder: PathBuf,
    pub happening: Happening,
    /// The harness's own record of the session.
    pub transcript: Option<PathBuf>,
    /// The type of the subagent that it is about, or nothing.
    pub subagent: String,
    /// Set where the sender may deliver a payload twice.
    pub identity: Option<Id>,
}

impl Payload {
    /// `hook` is the harness whose hook the payload came to.
    pub(crate) fn parse(hook: Harness, json: String) -> Result<Self> {
        let value = json::parse(&json).map_err(|cause| {
            ErrorKind::Invalid
                .error(format!("the payload is not JSON: {cause}"))
                .caused_by(cause)
        })?;
        drop(json);
        let harness = match hook {
            Harness::Claude if cursor::sent(&value) => Harness::Cursor,
            Harness::Claude if copilot::sent(&value) => Harness::Copilot,
            own => own,
        };
        let Some(adapter) = harness.adapter() else {
            return Err(ErrorKind::Usage.error("unknown harness"));
        };
        // Copilot CLI gives a subagent a session of its own.
        let session = [
            "parent_agent_id",
            "session_id",
            "conversation_id",
            "sessionId",
        ]
        .into_iter()
        .find_map(|field| value[field].as_str());
        Ok(Self {
            harness,
            observer: adapter.name,
            session: session.map(Into::into),
            is_from_subagent: value["agent_id"].is_string(),
            folder: (adapter.folder)(&value),
            happening: (adapter.read)(&value),
            transcript: (adapter.transcript)(&value),
            subagent: text(&value, "/agent_type").into(),
            identity: (adapter.identity)(&value),
        })
    }
}

impl Harness {
    /// What a hook prints to give `reply`, if this harness takes one of that kind.
    pub(crate) fn answer(self, reply: Reply) -> Option<Value> {
        (self.adapter()?.answer)(reply)
    }
}
