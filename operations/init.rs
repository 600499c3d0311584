//! Setting a repository up: its Nest, its remote and its harnesses.

use std::path::PathBuf;

use nests_engine::git::Checkout;
use nests_engine::text::some_of;
use nests_engine::{Error, ErrorKind, Nest, Result};
use nests_remote::Client;
use nests_remote::client::InitOptions;

use crate::harness::Harness;
use crate::harness::install::{self, Scope};

/// What to set up. Whatever is set up already stays.
#[derive(Default)]
pub struct SetUp {
    /// The Nest and its remote.
    pub nest: InitOptions,
    /// The harnesses that get hooks and guidance.
    pub harnesses: Vec<Harness>,
    /// Also register the MCP server with `harnesses`, or with none, with those that have hooks.
    pub mcp: bool,
    /// Turns the gate on or off, for this clone. `None` leaves it as it is.
    pub gate: Option<bool>,
}

/// What `init` did.
pub struct Initialised {
    /// The repository's Nest.
    pub nest: Nest,
    /// The Nest is new.
    pub created: bool,
    /// The harnesses that were set up.
    pub harnesses: Vec<Harness>,
    /// Their files that changed, from the root of the checkout.
    pub changed: Vec<PathBuf>,
}

/// Creates the repository's Nest, or adds a remote or a harness to it.
pub fn init(client: &Client, set_up: &SetUp) -> Result<Initialised> {
    let scope = Scope::Checkout(&client.checkout);
    let harnesses = to_set_up(scope, &set_up.harnesses, set_up.mcp)?;
    // Every file is read first, so that one which cannot be parsed stops it all.
    let edits = install::plan(scope, &harnesses, set_up.mcp)?;
    let (mut nest, created) = client.init(&set_up.nest)?;
    if let Some(gate) = set_up.gate {
        nest.update_config(|config| config.gate = gate)?;
    }
    let changed = install::apply(scope, edits)?;
    let paths: Vec<_> = changed
        .iter()
        .filter_map(|file| client.checkout.relative(&client.checkout.root.join(file)))
        .collect();
    let ignored = client.checkout.ignored(&paths).unwrap_or_default();
    if !ignored.is_empty() {
        nest.warn(format!(
            "git ignores {}, so other clones and worktrees will not have that. To \
             set up all on this machine, add --user.",
            some_of(&ignored, 8)
        ));
    }
    let has_hooks =
        |harness| install::has_hooks(scope, harness) || install::has_hooks(Scope::User, harness);
    if set_up.gate == Some(true) && !Harness::HOOKED.into_iter().any(has_hooks) {
        nest.warn(
            "the gate works through hooks, and none are installed here; add one, such as --claude",
        );
    }
    Ok(Initialised {
        nest,
        created,
        harnesses,
        changed,
    })
}

/// Installs hooks, and with `mcp` the server, in the user's own settings. They then work in every
/// repository that has a Nest. Returns the files that changed.
pub fn init_for_user(harnesses: &[Harness], mcp: bool) -> Result<Vec<PathBuf>> {
    let harnesses = to_set_up(Scope::User, harnesses, mcp)?;
    if harnesses.is_empty() {
        return Err(needs_a_harness("--user"));
    }
    install::apply(Scope::User, install::plan(Scope::User, &harnesses, mcp)?)
}

/// With none named, the MCP server goes to the harnesses that have hooks.
fn to_set_up(scope: Scope, named: &[Harness], mcp: bool) -> Result<Vec<Harness>> {
    if !mcp || !named.is_empty() {
        return Ok(named.into());
    }
    let mut harnesses = Harness::HOOKED.to_vec();
    harnesses.retain(|harness| install::has_hooks(scope, *harness));
    if harnesses.is_empty() {
        return Err(needs_a_harness("--mcp"));
    }
    Ok(harnesses)
}

fn needs_a_harness(flag: &str) -> Error {
    ErrorKind::Usage
        .error(format!("{flag} needs a harness to set up"))
        .with_hint("Add --claude, --codex, --gemini, --copilot, --opencode or --cursor.")
}

/// Removes what `init` wrote for `harnesses`, or with none, for all. Without a checkout it removes
/// that from the user's own settings. Returns the files that changed.
pub fn uninstall(checkout: Option<&Checkout>, harnesses: &[Harness]) -> Result<Vec<PathBuf>> {
    let scope = checkout.map_or(Scope::User, Scope::Checkout);
    if harnesses.is_empty() {
        return install::uninstall(scope, &Harness::ALL);
    }
    install::uninstall(scope, harnesses)
}

/// Whether the user's own settings hold hooks for any of `harnesses`, or with none, for any at all.
pub fn user_has_hooks(harnesses: &[Harness]) -> bool {
    Harness::HOOKED.into_iter().any(|harness| {
        (harnesses.is_empty() || harnesses.contains(&harness))
            && install::has_hooks(Scope::User, harness)
    })
}
