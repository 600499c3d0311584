//! `remote`.

use std::process::ExitCode;

use nests_engine::repo::Home;
use nests_engine::{AtPath as _, ErrorKind, Result};
use nests_remote::Location;
use nests_remote::client::RemoteItem;
use serde_json::json;

use crate::session::{Session, client};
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
    let nest = match client(ui, args.global).and_then(|client| client.find()) {
        Err(error) if error.kind() == ErrorKind::NotARepository => None,
        found => found?.filter(|_| !args.user),
    };
    let line = |item: &RemoteItem| format!("{}  {}  ({})", item.name, item.remote, item.scope);
    match args.command {
        Command::List => ui.list(
            &RemoteItem::all(nest.as_ref(), &home)?,
            "No remote yet.",
            line,
        ),
        Command::Add { name, remote } => {
            let item = if args.user {
                let location = Location::parse(&remote, &std::env::current_dir().at(".")?, &[])?;
                if matches!(&location, Location::Directory(folder) if !folder.is_dir()) {
                    ui.warn(&format!(
                        "{location} does not exist; until it does, discovery answers `unknown`"
                    ));
                }
                RemoteItem::add_for_user(&home, &name, &location)?
            } else {
                let mut session = Session::open_scope(ui, args.global)?;
                session
                    .client
                    .add_remote(&mut session.nest, &name, &remote)?
            };
            ui.show(&item, || format!("Added {}", line(&item)))
        }
        Command::Remove { name } => {
            if nest.is_some_and(|nest| {
                nest.config()
                    .remotes
                    .iter()
                    .any(|remote| remote.name == name)
            }) {
                let mut session = Session::open_scope(ui, args.global)?;
                session.client.remove_remote(&mut session.nest, &name)?;
            } else {
                RemoteItem::remove_for_user(&home, &name)?;
            }
            ui.show(&json!({ "removed": name }), || format!("Removed {name}."))
        }
    }
}
