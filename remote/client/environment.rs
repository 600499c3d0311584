//! A checkout that has no set-up but `NESTS_REMOTE`, as in CI and in cloud sandboxes.

use nests_engine::config::Home;
use nests_engine::{Nest, Result};

use super::remotes::DEFAULT_REMOTE;
use super::{Client, Consent};

/// The remote that the environment names.
pub(super) fn named_remote() -> Option<String> {
    let remote = std::env::var("NESTS_REMOTE").ok()?;
    Some(remote.trim().to_owned()).filter(|remote| !remote.is_empty())
}

impl Client {
    /// The checkout's Nest, for a command that pushes. With `NESTS_REMOTE`, one is made if need be.
    pub fn open_for_push(&self) -> Result<Nest> {
        if named_remote().is_some() && self.find()?.is_none() {
            self.create_local()?;
        }
        let mut nest = self.open()?;
        self.take_named_remote(&mut nest)?;
        Ok(nest)
    }

    /// Makes `NESTS_REMOTE` the remote of a Nest that has none, and `NESTS_KEY` its key. It also names a
    /// remote that the Nest only read so far.
    pub(super) fn take_named_remote(&self, nest: &mut Nest) -> Result<()> {
        let Some(remote) = named_remote().filter(|_| !nest.is_personal() && !nest.is_sandboxed())
        else {
            return Ok(());
        };
        let location = self
            .locate(&remote)
            .map_err(|error| error.about("NESTS_REMOTE"))?
            .to_string();
        let name = match nest.config().remotes.first() {
            Some(own) if own.approved || own.location != location => return Ok(()),
            Some(own) => own.name.clone(),
            None => {
                if let Some(key) =
                    Home::supplied_key()?.filter(|_| nest.config().key_check.is_none())
                {
                    nest.update_config(|config| config.key_check = Some(key.check()))?;
                }
                DEFAULT_REMOTE.into()
            }
        };
        self.add_remote(nest, &name, &location, Consent::default())
            .map(drop)
    }
}
