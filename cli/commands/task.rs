//! `task` and `import`.

use std::path::PathBuf;
use std::process::ExitCode;

use nests::import::{Found, Imported};
use nests_engine::Result;
use nests_engine::text::{count, size};

use crate::ui::Ui;
use crate::{here, task_view};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The task as it was at this snapshot
    #[arg(long, value_name = "SNAPSHOT")]
    at: Option<String>,
}

pub(super) fn task(ui: &Ui, args: &Args) -> Result<ExitCode> {
    let task = here::nest(ui)?.history().task(args.at.as_deref())?;
    ui.show(&task, || task_view::task(&task))
}

#[derive(clap::Args)]
pub(crate) struct ImportArgs {
    /// The harness's own file [default: the newest of this checkout]
    transcript: Option<PathBuf>,
    /// List this checkout's transcripts, and import nothing
    #[arg(long, conflicts_with = "transcript")]
    list: bool,
}

pub(super) fn import(ui: &Ui, args: &ImportArgs) -> Result<ExitCode> {
    let client = here::client(ui, false)?;
    if args.list {
        let found = nests::import::list(&client.checkout)?;
        return ui.list(
            &found,
            "No harness has a transcript of a session here.",
            listed,
        );
    }
    let imported = nests::import::import(&client, args.transcript.as_deref())?;
    ui.show(&imported, || outcome(&imported))
}

fn listed(found: &Found) -> String {
    let prompt = found.prompt.as_deref().unwrap_or_default();
    let path = found.path.display();
    format!(
        "{}  {}  {}  {prompt}\n  {path}",
        found.modified,
        found.harness,
        size(found.size)
    )
}

fn outcome(imported: &Imported) -> String {
    let mut lines = Vec::new();
    if imported.created {
        lines.push("Created a Nest on this machine.".to_owned());
    }
    let Found { harness, path, .. } = &imported.transcript;
    lines.push(format!("Read the {harness} session in {}", path.display()));
    if let Some(earlier) = &imported.earlier {
        lines.push(format!(
            "It changed nothing, so the one before was read too: {}",
            earlier.path.display()
        ));
    }
    if imported.skipped > 0 {
        lines.push(format!(
            "Skipped {}: cut, damaged or of an unknown kind.",
            count(imported.skipped, "record")
        ));
    }
    lines.push(match imported.checkpoint {
        Some(id) => format!(
            "Took checkpoint {}, with {}.",
            id.short(),
            count(imported.events, "new event")
        ),
        None => "Nothing in it was new.".into(),
    });
    lines.push("Next: nests context".into());
    lines.join("\n")
}
