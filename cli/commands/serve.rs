//! `serve` and `open`.

use std::io::{IsTerminal as _, Write as _};
use std::net::TcpListener;
use std::process::{Command, ExitCode, Stdio};

use nests_engine::config::Home;
use nests_engine::{AtPath as _, ErrorKind, Result};
use nests_remote::Location;
use nests_remote::server::{LocalViewer, Server};
use serde_json::json;

use crate::here;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address and port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7411")]
    listen: String,
    /// A folder or s3://BUCKET/PREFIX [default: server/ in the user-level folder]
    #[arg(long)]
    store: Option<String>,
    /// The URL that clients reach it at, for links
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
}

fn listen(address: &str) -> Result<(TcpListener, String)> {
    let bound =
        TcpListener::bind(address).and_then(|listener| Ok((listener.local_addr()?, listener)));
    let refused = |cause| {
        ErrorKind::Io
            .error(format!("cannot listen on {address}: {cause}"))
            .with_hint("Choose another with: --listen 127.0.0.1:PORT")
    };
    bound
        .map(|(address, listener)| (listener, format!("http://{address}")))
        .map_err(refused)
}

pub(super) fn serve(ui: &Ui, args: &Args) -> Result<ExitCode> {
    let store = match &args.store {
        Some(store) => Location::parse(store, &std::env::current_dir().at(".")?, &[])?,
        None => Location::Directory(Home::find()?.path("server")),
    };
    let admin_token = std::env::var("NESTS_ADMIN_TOKEN")
        .ok()
        .filter(|token| !token.trim().is_empty());
    let (listener, url) = listen(&args.listen)?;
    let server = Server::new(&store, args.public_url.as_deref(), admin_token.as_deref())?;
    let made = server.first_admin_token()?;
    ui.show(
        &json!({"url": url, "store": store.to_string(), "admin_token": made}),
        || {
            let token = made
                .as_ref()
                .map(|token| format!("\nAdmin token, shown only now: {token}"))
                .unwrap_or_default();
            format!("Listening on {url}, with the store {store}{token}")
        },
    )?;
    server
        .run(listener, |line| {
            drop(writeln!(std::io::stderr().lock(), "{line}"))
        })
        .map(|()| ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub(crate) struct OpenArgs {
    /// [default: the one that the context shows first]
    snapshot: Option<String>,
    /// The address and port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: String,
    /// Only print the address
    #[arg(long)]
    no_browser: bool,
}

pub(super) fn open(ui: &Ui, args: &OpenArgs) -> Result<ExitCode> {
    let (client, nest) = here::client_and_nest(ui, false)?;
    let viewer = LocalViewer::new(client);
    let named = args
        .snapshot
        .as_deref()
        .map(|name| nest.history().find(Some(name)))
        .transpose()?;
    if named.is_none() && nest.history().log(1)?.is_empty() {
        nest.history().find(None)?;
    }
    let path = viewer.path_of(named.map(|snapshot| snapshot.id));
    let (listener, url) =
        listen(&args.listen).map(|(listener, origin)| (listener, origin + &path))?;
    ui.show(&json!({ "url": url }), || url.clone())?;
    ui.note("Press Ctrl-C to stop.");
    if !args.no_browser && std::io::stdout().is_terminal() {
        // The address is on the screen if no browser starts.
        let _ = Command::new(if cfg!(target_os = "macos") {
            "open"
        } else {
            "xdg-open"
        })
        .arg(&url)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    }
    viewer.run(listener).map(|()| ExitCode::SUCCESS)
}
