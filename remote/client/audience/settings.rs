//! What `.nests/config.json` has to say in where a push goes.
//!
//! An edit of it, by the user or by a commit, says that the work should no longer go where it went.
//! But a file that anyone can commit cannot say where the work goes instead, so nothing goes.

use nests_engine::config::{RemoteEntry, Settings};
use nests_engine::text::shell_word;
use nests_engine::{ErrorKind, Nest, Result};

use crate::client::Client;
use crate::link::nest_link;

struct Difference {
    /// What the file names.
    named: String,
    /// The command that makes the checkout do as the file says.
    command: String,
}

fn init_with(remote: &str) -> String {
    format!("nests init --remote {}", shell_word(remote))
}

impl Client {
    pub(super) fn require_settings_agree(&self, nest: &Nest) -> Result<()> {
        let Some(own) = nest.config().remotes.first() else {
            return Ok(());
        };
        let Some(Difference { named, command }) = self.difference(nest, own)? else {
            return Ok(());
        };
        let error = ErrorKind::Refused.error(format!(
            "this checkout syncs with {}, but .nests/config.json names {named}, so nothing was sent",
            own.location
        ));
        let keep = init_with(&own.location);
        Err(error.with_hint(format!(
            "To follow the file, run `{command}`. To go on as before, run `{keep}`."
        )))
    }

    fn difference(&self, nest: &Nest, own: &RemoteEntry) -> Result<Option<Difference>> {
        let Some(settings) = Settings::read(&self.checkout)? else {
            return Ok(None);
        };
        let config = nest.config();
        let remote = match &settings.remote {
            Some(text) if *text == own.location => Some(self.stored(text)?),
            Some(text) => Some(self.named_in_settings(text)?),
            None => None,
        };
        let (named, command) = match (settings.nest, remote) {
            (Some(id), Some(remote)) if id != config.nest => (
                "another Nest".into(),
                init_with(&nest_link(&id.to_string(), None, &remote)),
            ),
            (_, Some(remote)) if remote != self.stored(&own.location)? => {
                (remote.to_string(), init_with(&remote.to_string()))
            }
            (Some(_), None) => (
                "no remote".into(),
                format!("nests remote remove {}", shell_word(&own.name)),
            ),
            _ if settings.key_check.is_some() && config.key_check.is_none() => {
                ("a key".into(), super::encrypting_command(nest).into())
            }
            _ => return Ok(None),
        };
        Ok(Some(Difference { named, command }))
    }
}
