//! `key`.

use std::process::ExitCode;

use nests_engine::repo::Home;
use nests_engine::store::Key;
use nests_engine::{ErrorKind, Result};
use serde_json::json;

use crate::input::read_secret;
use crate::session::{Session, client};
use crate::ui::Ui;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Print this Nest's key
    #[command(after_help = "Example:\n  nests key export > nest.key")]
    Export {
        /// Of the personal Nest
        #[arg(long)]
        global: bool,
    },
    /// Keep a key from stdin on this machine
    #[command(after_help = "Example:\n  nests key import < nest.key")]
    Import,
}

impl Command {
    pub(super) fn run(self, ui: &Ui) -> Result<ExitCode> {
        if let Self::Export { global } = self {
            let plain = || {
                ErrorKind::Key
                    .error("this Nest is not encrypted")
                    .with_hint("Run: nests init --encrypt")
            };
            let key = Session::open_scope(ui, global)?
                .key()?
                .ok_or_else(plain)?
                .export();
            return ui.show(&json!({ "key": key }), || key.clone());
        }
        let key = Key::parse(&read_secret(ui, "key")?)?;
        Home::find()?.add_key(&key)?;
        let pinned = client(ui, false)
            .and_then(|client| client.find())
            .ok()
            .flatten()
            .and_then(|nest| nest.config().key_check.clone());
        if pinned.is_some_and(|check| check != key.check()) {
            ui.warn(
                "that is the wrong key for this repository's Nest; it is kept for whichever Nest it opens",
            );
        }
        ui.show(&json!({ "key_check": key.check() }), || {
            "The key is now on this machine.".into()
        })
    }
}
