//! Setting a repository up: its Nest, its remote and its harnesses.

use nests_engine::git::Checkout;
use nests_engine::{ErrorKind, Nest, Result};
use nests_remote::Client;
use nests_remote::client::InitOptions;

use crate::harness::{Harness, install};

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
    pub changed: Vec<&'static str>,
}

/// Creates the repository's Nest, or adds a remote or a harness to it.
pub fn init(client: &Client, set_up: &SetUp) -> Result<Initialised> {
    let checkout = &client.checkout;
    let mut harnesses = set_up.harnesses.clone();
    if set_up.mcp && harnesses.is_empty() {
        harnesses = Harness::HOOKED.to_vec();
        harnesses.retain(|harness| install::has_hooks(&checkout.root, *harness));
        if harnesses.is_empty() {
            let error = ErrorKind::Usage.error("--mcp needs a harness to register with");
            return Err(error.with_hint("Add --claude, --codex or --gemini."));
        }
    }
    let was_gated = client.find()?.is_some_and(|nest| nest.config().gate);
    let extras = install::Extras {
        mcp: set_up.mcp,
        gate: set_up.gate.unwrap_or(was_gated),
    };
    // Every file is read first, so that one which cannot be parsed stops it all.
    let edits = install::plan(checkout, &harnesses, extras)?;
    let (mut nest, created) = client.init(&set_up.nest)?;
    if let Some(gate) = set_up.gate {
        nest.update_config(|config| config.gate = gate)?;
    }
    let changed = install::apply(checkout, edits)?;
    let has_hooks = |harness| install::has_hooks(&checkout.root, harness);
    if set_up.gate == Some(true) && !Harness::HOOKED.into_iter().any(has_hooks) {
        nest.warn("the gate works through hooks, and none are installed here; add --claude, --codex or --gemini");
    }
    Ok(Initialised {
        nest,
        created,
        harnesses,
        changed,
    })
}

/// Removes what `init` wrote for `harnesses`, or with none, for all. Returns the files that changed.
pub fn uninstall(checkout: &Checkout, harnesses: &[Harness]) -> Result<Vec<&'static str>> {
    if harnesses.is_empty() {
        return install::uninstall(checkout, &Harness::ALL);
    }
    install::uninstall(checkout, harnesses)
}
