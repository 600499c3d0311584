//! The remotes of a Nest and of its user, which share one set of names, and a server's tokens.

use std::path::Path;

use nests_engine::config::Home;
use nests_engine::{Nest, Result, Warnings};
use nests_remote::client::{Account, RemoteItem};
use nests_remote::{Client, Location, NewToken, Role};

/// Adds a remote where discovery looks, for every repository. A relative path starts at `folder`.
pub fn add_for_user(
    home: &Home,
    name: &str,
    remote: &str,
    folder: &Path,
    warnings: &Warnings,
) -> Result<RemoteItem> {
    let location = Location::parse(remote, folder, &[])?;
    if matches!(&location, Location::Directory(folder) if !folder.is_dir()) {
        warnings.add(format!(
            "{location} does not exist; until it does, discovery answers `unknown`"
        ));
    }
    RemoteItem::add_for_user(home, name, &location)
}

/// Removes the remote of this name from the Nest that `client` finds, or else from the user's.
pub fn remove(home: &Home, client: Option<&Client>, name: &str) -> Result<()> {
    if let Some(client) = client
        && let Some(mut nest) = client.find()?
        && nest
            .config()
            .remotes
            .iter()
            .any(|remote| remote.name == name)
    {
        nest.read_settings()?;
        return client.remove_remote(&mut nest, name);
    }
    RemoteItem::remove_for_user(home, name)
}

/// Makes a token for the Nest named `nest`, or for all.
pub fn create_token(
    account: &Account,
    here: Option<&Nest>,
    role: Role,
    nest: Option<String>,
    name: Option<String>,
) -> Result<NewToken> {
    // This checkout's Nest may not have been pushed yet, and is then known only by its id.
    let own = here
        .map(|here| here.config())
        .filter(|config| nest.as_deref() == Some(config.name.as_str()));
    account.create_token(
        role,
        own.map(|config| config.nest.to_string()).or(nest),
        name,
    )
}
