//! `share`.

use std::process::ExitCode;
use std::time::Duration;

use nests_engine::Result;
use nests_remote::client::ShareOptions;

use crate::here;
use crate::ui::Ui;
use crate::views;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// [default: the one that the context shows first]
    snapshot: Option<String>,
    /// How long a server's links last [default: 7d]
    #[arg(long, value_name = "DURATION", value_parser = crate::input::duration)]
    expires: Option<Duration>,
    /// Push to this remote of the Nest, and make the links there [default: its own]
    #[arg(long, value_name = "NAME", conflicts_with = "bundle")]
    remote: Option<String>,
    /// Write a bundle and send nothing, although the Nest has a remote
    #[arg(long)]
    bundle: bool,
    /// Allow plain pushes to a remote that anyone can read
    #[arg(long)]
    public: bool,
    /// Make a link or bundle that anyone can open although a file in it looks like it holds a secret
    #[arg(long)]
    with_secrets: bool,
    /// Leave MEMORY.md and CONSTITUTION.md out of a server's link or a bundle
    #[arg(long)]
    no_memory: bool,
    /// What to list a server's link as
    #[arg(long)]
    name: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List this Nest's links on its server
    #[command(after_help = "Example:\n  nests share list")]
    List,
    /// End both links of a pair
    #[command(after_help = "Example:\n  nests share revoke 7c1e09ab44d2")]
    Revoke {
        /// Either link, or the id from `nests share list`
        link: String,
    },
}

pub(super) fn share(ui: &Ui, args: Args) -> Result<ExitCode> {
    if let Some(Command::Revoke { link }) = &args.command {
        let client = here::client(ui, false)?;
        let revoked = client.revoke_link(client.find()?.as_ref(), link)?;
        return ui.show(&revoked, || {
            format!("Revoked the links to {}.", revoked.snapshot.short())
        });
    }
    let (client, mut nest) = here::client_and_nest(ui, false)?;
    if args.command.is_some() {
        return ui.list(&client.links(&nest)?, "No link is open.", |link| {
            format!(
                "{}  snapshot {}  until {}  {}{}",
                link.id,
                link.snapshot.short(),
                link.expires,
                link.agent_link.as_deref().unwrap_or("(made elsewhere)"),
                views::name_and_use(link.name.as_deref(), link.last_used)
            )
        });
    }
    let options = ShareOptions {
        snapshot: args.snapshot,
        remote: args.remote,
        expires: args.expires,
        bundle: args.bundle,
        public: args.public,
        with_secrets: args.with_secrets,
        without_memory: args.no_memory,
        name: args.name,
    };
    let shared = client.share(&mut nest, &options)?;
    ui.note(&views::audience(&shared));
    ui.show(&shared, || views::links(&shared))
}
