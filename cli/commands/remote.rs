//! `remote`.

use std::process::ExitCode;

use nests_engine::config::Home;
use nests_engine::{AtPath as _, Result};
use nests_remote::client::{Consent, RemoteItem};
use serde_json::json;

use crate::here;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    /// A remote where discovery looks, for every repository
    #[arg(long, global = true)]
    user: bool,
    /// A remote of the personal Nest
    #[arg(long, global = true, conflicts_with = "user")]
    global: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a remote; a Nest's first is the one that it syncs with
    #[command(after_help = "Example:\n  nests remote add --user team s3://bucket/nests")]
    Add {
        /// What to call it
        name: String,
        /// A folder, a git remote's name, git+URL, s3://BUCKET/PREFIX or a server's URL
        remote: String,
        /// Allow plain pushes to it although Nests cannot tell who can read it
        #[arg(long, conflicts_with = "user")]
        plain: bool,
    },
    /// List the Nest's remotes and yours
    #[command(after_help = "Example:\n  nests remote list")]
    List,
    /// Remove a remote, after fetching whatever only it has
    #[command(after_help = "Example:\n  nests remote remove team")]
    Remove {
        /// As `nests remote list` gives it
        name: String,
    },
}

pub(super) fn remote(ui: &Ui, args: Args) -> Result<ExitCode> {
    let home = Home::find()?;
    let client = here::client_if_any(ui, args.global)?.filter(|_| !args.user);
    let line = |item: &RemoteItem| format!("{}  {}  ({})", item.name, item.remote, item.scope);
    match args.command {
        Command::List => {
            let nest = client.map(|client| client.find()).transpose()?.flatten();
            ui.list(
                &RemoteItem::all(nest.as_ref(), &home)?,
                "No remote yet.",
                line,
            )
        }
        Command::Add {
            name,
            remote,
            plain,
        } => {
            let item = if args.user {
                let folder = std::env::current_dir().at(".")?;
                nests::remotes::add_for_user(&home, &name, &remote, &folder, &ui.warnings)?
            } else {
                let (client, mut nest) = here::client_and_nest(ui, args.global)?;
                client.add_remote(
                    &mut nest,
                    &name,
                    &remote,
                    Consent {
                        plain,
                        public: false,
                    },
                )?
            };
            ui.show(&item, || format!("Added {}", line(&item)))
        }
        Command::Remove { name } => {
            nests::remotes::remove(&home, client.as_ref(), &name)?;
            ui.show(&json!({ "removed": name }), || format!("Removed {name}."))
        }
    }
}
