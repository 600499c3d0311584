//! Moving the key of an encrypted Nest between machines.

use nests_engine::config::Home;

use nests_engine::store::Key;
use nests_engine::{ErrorKind, Nest, Result};
use nests_remote::Client;

/// The Nest's key, as text that [`import`] reads.
pub fn export(client: &Client, nest: &Nest) -> Result<String> {
    if nest.config().key_check.is_some() {
        // Another member may have replaced the key.
        client.members(nest)?;
    }
    let Some(key) = nest.key()? else {
        let error = ErrorKind::Key.error("this Nest is not encrypted");
        return Err(error.with_hint("Run: nests init --encrypt"));
    };
    Ok(key.export())
}

/// Keeps a key on this machine, and returns its check. It warns if the key does not open `here`.
pub fn import(home: &Home, here: Option<(&Client, &Nest)>, text: &str) -> Result<String> {
    let key = Key::parse(text)?;
    home.add_key(&key)?;
    if let Some((client, nest)) = here
        && nest
            .config()
            .key_check
            .as_ref()
            .is_some_and(|check| *check != key.check())
        && !client
            .members(nest)
            .and_then(|_| nest.keyring())
            .is_ok_and(|keyring| keyring.is_some_and(|keyring| keyring.knows(&key)))
    {
        nest.warn("that is the wrong key for this repository's Nest; it is kept for whichever Nest it opens");
    }
    Ok(key.check())
}
