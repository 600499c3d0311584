//! `login`, `logout` and `token`.

use std::process::ExitCode;

use nests_engine::Result;
use nests_engine::config::Home;
use nests_remote::Role;
use nests_remote::client::Account;
use serde_json::json;

use crate::input::read_secret;
use crate::ui::Ui;
use crate::{here, views};

#[derive(clap::Args)]
pub(crate) struct Server {
    /// The server's address
    url: String,
}

pub(super) fn login(ui: &Ui, server: &Server) -> Result<ExitCode> {
    let (url, me) = Account::login(&Home::find()?, &server.url, &read_secret(ui, "token")?)?;
    ui.show(
        &json!({"server": url, "role": me.role, "nest": me.nest}),
        || format!("Signed in to {url} with the role {}.", me.role),
    )
}

pub(super) fn logout(ui: &Ui, server: &Server) -> Result<ExitCode> {
    let url = Account::logout(&Home::find()?, &server.url)?;
    ui.show(&json!({ "server": url }), || {
        format!("Signed out of {url}.")
    })
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum TokenCommand {
    /// Make a token, and print it this once
    #[command(after_help = "Example:\n  nests token create --role write --nest my-project")]
    Create {
        /// What it may do
        #[arg(long, value_parser = ["read", "write", "admin"])]
        role: String,
        /// The one Nest that it is good for
        #[arg(long, value_name = "SLUG")]
        nest: Option<String>,
        /// What to list it as
        #[arg(long)]
        name: Option<String>,
    },
    /// List the tokens
    #[command(after_help = "Example:\n  nests token list")]
    List,
    /// End a token at once, on every replica
    #[command(after_help = "Example:\n  nests token revoke 5b0d3e8a91cf")]
    Revoke {
        /// As `nests token list` gives it
        id: String,
    },
}

impl TokenCommand {
    pub(super) fn run(self, ui: &Ui) -> Result<ExitCode> {
        let own = here::nest_if_any(ui);
        let account = Account::find(&Home::find()?, own.as_ref())?;
        match self {
            Self::Create { role, nest, name } => {
                let role = [Role::Read, Role::Write]
                    .into_iter()
                    .find(|known| known.to_string() == role)
                    .unwrap_or(Role::Admin);
                let new = nests::remotes::create_token(&account, own.as_ref(), role, nest, name)?;
                ui.note(&format!("Token {} is shown only now.", new.info.id));
                ui.show(&new, || new.token.clone())
            }
            Self::List => ui.list(&account.tokens()?, "No token yet.", |token| {
                format!(
                    "{}  {}  {}  {}{}",
                    token.id,
                    token.role,
                    token.created,
                    token
                        .nest
                        .as_ref()
                        .map_or("all Nests".into(), |nest| format!("Nest {nest}")),
                    views::name_and_use(token.name.as_deref(), token.last_used)
                )
            }),
            Self::Revoke { id } => {
                let revoked = account.revoke_token(&id)?;
                ui.show(&revoked, || format!("Revoked token {}.", revoked.id))
            }
        }
    }
}
