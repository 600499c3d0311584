//! `key`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use nests_engine::Result;
use nests_engine::config::Home;
use nests_engine::keyring::{MemberItem, PublicKey};
use nests_engine::text::{one_line, some_of};
use nests_remote::client::Members;
use serde_json::json;

use crate::here;
use crate::input::{read_secret, read_text};
use crate::ui::Ui;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Let someone open the Nest with their own SSH or age key
    #[command(after_help = "Example:\n  nests key add ~/.ssh/id_ed25519.pub --name me")]
    Add {
        /// Their public key, or - for stdin
        file: PathBuf,
        /// What to call them [default: the key's comment, else the file's name]
        #[arg(long)]
        name: Option<String>,
    },
    /// List the members, and the keyring's fingerprint
    #[command(after_help = "Example:\n  nests key list")]
    List,
    /// Remove a member, and start a new key
    #[command(after_help = "Example:\n  nests key remove contractor")]
    Remove {
        /// As `nests key list` has it
        name: String,
    },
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
            Self::Add { file, name } => {
                let keys = PublicKey::all_in(&read_text(&file)?)
                    .map_err(|error| error.about(file.display()))?;
                let name = name.unwrap_or_else(|| default_name(&file, &keys));
                let client = here::client(ui, false)?;
                let members = client.add_member(&mut client.open_for_push()?, &name, &keys)?;
                if !members.include_you {
                    ui.note("You are no member yourself, so a removal by someone else would shut you out. Add your own public key too.");
                }
                show_members(ui, &members)
            }
            Self::List => {
                let (client, nest) = here::client_and_nest(ui, false)?;
                show_members(ui, &client.members(&nest)?)
            }
            Self::Remove { name } => {
                let client = here::client(ui, false)?;
                let members = client.remove_member(&mut client.open_for_push()?, &name)?;
                ui.note("A new key is in force. Members get it by themselves; wherever NESTS_KEY or `nests key import` was used, export it again.");
                ui.note(
                    "They keep what was written so far. Take away their access to the remote too.",
                );
                show_members(ui, &members)
            }
            Self::Export { global } => {
                let (client, nest) = here::client_and_nest(ui, global)?;
                let key = nests::keys::export(&client, &nest)?;
                ui.show(&json!({ "key": key }), || key.clone())
            }
            Self::Import => {
                let text = read_secret(ui, "key")?;
                let here = here::client(ui, false).ok().zip(here::nest_if_any(ui));
                let here = here.as_ref().map(|(client, nest)| (client, nest));
                let check = nests::keys::import(&Home::find()?, here, &text)?;
                ui.show(&json!({ "key_check": check }), || {
                    "The key is now on this machine.".into()
                })
            }
        }
    }
}

fn default_name(file: &Path, keys: &[PublicKey]) -> String {
    match keys.iter().find(|key| !key.comment.is_empty()) {
        Some(key) => key.comment.clone(),
        None => file
            .file_stem()
            .filter(|stem| *stem != "-")
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
    }
}

fn show_members(ui: &Ui, members: &Members) -> Result<ExitCode> {
    if !members.dropped.is_empty() {
        ui.warn(&format!(
            "the addition of {} crossed a removal, and does not count. If they \
             belong, add them again",
            some_of(&members.dropped, 10)
        ));
    }
    ui.show(members, || {
        let line = |member: &MemberItem| {
            format!(
                "{}  {}",
                one_line(&member.name, 64),
                one_line(&member.public_key, 96)
            )
        };
        let mut lines: Vec<_> = members.items.iter().map(line).collect();
        if lines.is_empty() {
            lines.push("No members: only the key itself opens this Nest.".into());
        }
        lines.push(format!("Fingerprint: {}", members.fingerprint));
        lines.join("\n")
    })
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
