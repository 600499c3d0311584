//! `status`, `pull` and `push`.

use std::process::ExitCode;

use nests_engine::Result;
use nests_engine::text::count;
use nests_remote::client::{Pulled, SyncState};

use crate::here;
use crate::ui::Ui;

const ALL_COMMANDS: &str = "All commands: nests --help";

#[derive(clap::Args)]
pub(crate) struct StatusArgs {
    /// Contact nothing
    #[arg(long)]
    offline: bool,
    /// Of the personal Nest
    #[arg(long)]
    global: bool,
}

pub(super) fn status(ui: &Ui, args: &StatusArgs) -> Result<ExitCode> {
    let status = nests::status::status(&here::client(ui, args.global)?, args.offline)?;
    ui.show(&status, || status.text())?;
    Ok(ExitCode::from(if status.state == SyncState::Unknown {
        3
    } else {
        0
    }))
}

/// What `nests` alone does.
pub(crate) fn standing(ui: &Ui) -> Result<ExitCode> {
    let Some(client) = here::client_if_any(ui, false)? else {
        let text = "This folder is in no git repository.\nNext: go to your checkout, or see Nests at work with: nests demo";
        return ui.show(
            &serde_json::json!({"state": "no_repository", "next": "nests demo"}),
            || format!("{text}\n{ALL_COMMANDS}"),
        );
    };
    let status = nests::status::status(&client, false)?;
    ui.show(&status, || {
        format!("{}\n{ALL_COMMANDS}", status.text().trim_end())
    })
}

#[derive(clap::Args)]
pub(crate) struct PullArgs {
    /// nests://SLUG, an agent link, a remote or a .nest file [default: the Nest's remote, else discovery]
    source: Option<String>,
    /// Fetch all file content now, rather than when it is needed
    #[arg(long)]
    all: bool,
    /// Into the personal Nest
    #[arg(long)]
    global: bool,
}

fn news(snapshots: usize) -> String {
    match snapshots {
        0 => "comments, runs or memory, and no new snapshot".into(),
        _ => count(snapshots, "new snapshot"),
    }
}

pub(super) fn describe(pulled: &Pulled) -> String {
    match pulled.changed {
        true => format!(
            "Pulled nests://{} from {}: {}.",
            pulled.name,
            pulled.source,
            news(pulled.snapshots)
        ),
        false => format!("Nothing new on {}.", pulled.source),
    }
}

pub(super) fn pull(ui: &Ui, args: &PullArgs) -> Result<ExitCode> {
    let client = here::client(ui, args.global)?;
    let (_, pulled) = client.pull(args.source.as_deref(), args.all)?;
    ui.show(&pulled, || {
        format!("{} Run: nests context", describe(&pulled))
    })
}

#[derive(clap::Args)]
pub(crate) struct PushArgs {
    /// One of `nests remote list` [default: the Nest's remote]
    remote: Option<String>,
    /// Allow plain pushes to a remote that anyone can read
    #[arg(long)]
    public: bool,
    /// The personal Nest
    #[arg(long)]
    global: bool,
    /// Started in the background: one at a time, and a failure is noted for `status`
    #[arg(long, hide = true)]
    automatic: bool,
}

pub(super) fn push(ui: &Ui, args: &PushArgs) -> Result<ExitCode> {
    let client = here::client(ui, args.global)?;
    let mut nest = client.open_for_push()?;
    let pushed = if args.automatic {
        nests::auto_push::push(&client, &mut nest)?
    } else {
        client.push(&mut nest, args.remote.as_deref(), args.public)?
    };
    ui.show(&pushed, || match pushed.changed {
        true => format!("Pushed to {}: {}.", pushed.remote, news(pushed.snapshots)),
        false => format!("{} has everything already.", pushed.remote),
    })
}
