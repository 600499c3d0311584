//! `key`.

use std::process::ExitCode;

use nests_engine::Result;
use nests_engine::config::Home;
use serde_json::json;

use crate::here;
use crate::input::read_secret;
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
        match self {
            Self::Export { global } => {
                let (_, nest) = here::client_and_nest(ui, global)?;
                let key = nests::keys::export(&nest)?;
                ui.show(&json!({ "key": key }), || key.clone())
            }
            Self::Import => {
                let text = read_secret(ui, "key")?;
                let check =
                    nests::keys::import(&Home::find()?, here::nest_if_any(ui).as_ref(), &text)?;
                ui.show(&json!({ "key_check": check }), || {
                    "The key is now on this machine.".into()
                })
            }
        }
    }
}

pub(super) fn encrypt(ui: &Ui) -> Result<ExitCode> {
    let (client, nest) = here::client_and_nest(ui, false)?;
    let encrypted = client.encrypt(nest)?;
    ui.note("Keep the key safe, and give it to the other machines: nests key export");
    ui.note("What was read there before cannot be taken back, and a host may keep deleted data for a while.");
    ui.show(&encrypted, || match encrypted.remotes.join(", ") {
        remotes if remotes.is_empty() => "Encrypted.".into(),
        remotes => format!("Encrypted, and deleted the plain copy from {remotes}."),
    })
}
