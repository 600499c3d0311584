//! `fsck`, `gc` and `purge`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use nests_engine::store::Collected;
use nests_engine::text::{count, size};
use nests_engine::upkeep::Purge;
use nests_engine::{ErrorKind, Result};
use serde_json::json;

use crate::here;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct FsckArgs {
    /// Mend this store from the remote, and the remote from this store
    #[arg(long)]
    repair: bool,
    /// Read the whole of the remote's copy too
    #[arg(long)]
    remote: bool,
    /// The personal Nest
    #[arg(long)]
    global: bool,
}

pub(super) fn fsck(ui: &Ui, args: &FsckArgs) -> Result<ExitCode> {
    let (client, mut nest) = here::client_and_nest(ui, args.global)?;
    let checked = client.fsck(&mut nest, args.repair, args.remote)?;
    ui.show(&checked, || {
        let mut lines: Vec<_> = checked
            .repaired
            .iter()
            .map(|problem| format!("Repaired: {problem}"))
            .collect();
        lines.extend(
            checked
                .local
                .problems
                .iter()
                .map(|problem| format!("Damaged: {problem}")),
        );
        lines.push(match (checked.ok, args.repair) {
            (true, _) => format!(
                "No damage in {}; {} more are on a remote.",
                count(checked.local.objects, "object"),
                checked.local.promised
            ),
            (false, false) => "Run: nests fsck --repair".into(),
            (false, true) => {
                "No remote has what is missing. Push from a machine that does, then repair again."
                    .into()
            }
        });
        lines.join("\n")
    })?;
    Ok(ExitCode::from(u8::from(!checked.ok)))
}

#[derive(clap::Args)]
pub(crate) struct GcArgs {
    /// How long something stays after nothing refers to it
    #[arg(long, value_name = "DURATION", default_value = "14d", value_parser = crate::input::duration)]
    grace: Duration,
    /// Leave the remote alone
    #[arg(long)]
    offline: bool,
    /// The personal Nest
    #[arg(long)]
    global: bool,
}

pub(super) fn gc(ui: &Ui, args: &GcArgs) -> Result<ExitCode> {
    let (client, nest) = here::client_and_nest(ui, args.global)?;
    let done = client.gc(&nest, args.grace, args.offline)?;
    let line = |place: &str, done: &Collected| {
        let before = size(done.bytes_before);
        let after = size(done.bytes_after);
        format!(
            "{place}: {before} to {after}; {} deleted, {} in the grace period.\n",
            count(done.packs_deleted, "pack"),
            done.packs_waiting
        )
    };
    ui.show(&done, || {
        line("Here", &done.local)
            + &done
                .remote
                .as_ref()
                .map(|done| line("Remote", done))
                .unwrap_or_default()
    })
}

#[derive(clap::Args)]
pub(crate) struct PurgeArgs {
    /// Erase whatever holds the text in PATH (- is stdin), less the white space around it
    #[arg(
        long,
        value_name = "PATH",
        required_unless_present = "artifact",
        conflicts_with = "artifact"
    )]
    text_file: Option<PathBuf>,
    /// Erase every version of this artifact
    #[arg(long, value_name = "NAME")]
    artifact: Option<String>,
    /// Confirm: it cannot be undone
    #[arg(long)]
    force: bool,
    /// In the personal Nest
    #[arg(long)]
    global: bool,
}

pub(super) fn purge(ui: &Ui, args: &PurgeArgs) -> Result<ExitCode> {
    let client = here::client(ui, args.global)?;
    let nest = client.open()?;
    if !args.force {
        return Err(ErrorKind::Refused
            .error("a purge cannot be undone")
            .with_hint("To go on, add: --force"));
    }
    let text = args
        .text_file
        .as_deref()
        .map(crate::input::read_text)
        .transpose()?
        .unwrap_or_default();
    let (purged, beyond) = client.purge(
        nest,
        &args
            .artifact
            .as_deref()
            .map_or(Purge::Text(text.as_bytes()), Purge::Artifact),
    )?;
    ui.show(&json!({"purged": purged, "cannot_reach": beyond}), || {
        let undo = if purged.undo_dropped {
            " Earlier restores can no longer be undone."
        } else if purged.files + purged.texts == 0 {
            " An earlier purge had erased it here."
        } else {
            ""
        };
        let first = format!(
            "Purged {} and {}.{undo} If it was a credential, replace it. A purge cannot reach:",
            count(purged.files, "file version"),
            count(purged.texts, "recorded text")
        );
        beyond
            .iter()
            .fold(first, |text, place| format!("{text}\n  - {place}"))
    })
}
