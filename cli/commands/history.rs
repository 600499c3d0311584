//! `log`, `show`, `diff` and `events`.

use std::io::IsTerminal as _;
use std::path::PathBuf;
use std::process::ExitCode;

use nests_engine::Result;
use nests_engine::text::one_line;
use nests_engine::work::Paths;
use serde_json::json;

use crate::here;
use crate::ui::Ui;
use crate::views;

#[derive(clap::Args)]
pub(crate) struct Limit {
    /// Only the newest N
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

#[derive(clap::Args)]
pub(crate) struct LogArgs {
    /// Only the newest N
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Only those that changed these files or folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn log(ui: &Ui, args: &LogArgs) -> Result<ExitCode> {
    let nest = here::nest(ui)?;
    let paths = Paths::typed(&nest.checkout, &args.paths)?;
    ui.list(
        &nest
            .history()
            .log_of(&paths, args.limit.unwrap_or(usize::MAX))?,
        if paths.is_everything() {
            "No snapshot yet."
        } else {
            "No snapshot changed those paths."
        },
        |item| {
            let kind = if item.checkpoint { "(checkpoint) " } else { "" };
            let about = one_line(
                &format!(
                    "{} {}",
                    item.branch.as_deref().unwrap_or("HEAD"),
                    item.actor
                ),
                120,
            );
            let verdicts: String = item
                .claims
                .iter()
                .map(|claim| format!("  [{}: {}]", claim.verdict, one_line(&claim.text, 60)))
                .collect();
            format!(
                "{}  {}  {about}  {kind}{}{verdicts}",
                item.id.short(),
                item.time,
                one_line(&item.message, 80)
            )
        },
    )
}

#[derive(clap::Args)]
pub(crate) struct EventsArgs {
    /// Show this event, with all of its output that was kept
    #[arg(conflicts_with = "limit")]
    id: Option<String>,
    #[command(flatten)]
    newest: Limit,
}

pub(super) fn events(ui: &Ui, args: &EventsArgs) -> Result<ExitCode> {
    let nest = here::nest(ui)?;
    if let Some(id) = &args.id {
        let event = nest.history().event(id)?;
        return ui.show(&event, || views::event(&event));
    }
    let events = nest
        .history()
        .events(args.newest.limit.unwrap_or(usize::MAX), ui.json)?;
    ui.list(&events, "Nothing was observed yet.", views::event_line)
}

#[derive(clap::Args)]
pub(crate) struct ShowArgs {
    /// [default: the one that the context shows first]
    snapshot: Option<String>,
}

pub(super) fn show(ui: &Ui, args: &ShowArgs) -> Result<ExitCode> {
    let details = here::nest(ui)?.history().show(args.snapshot.as_deref())?;
    ui.show(&details, || {
        let summary = &details.summary;
        let work = &details.work;
        let mut lines = views::carried(&details);
        lines.push(format!(
            "By {}, {}",
            one_line(&summary.actor, 64),
            summary.time
        ));
        lines.push(format!(
            "Commit {}, tree {}",
            work.head.map_or("none".into(), |head| head.short()),
            work.tree.short()
        ));
        lines.push(views::quoted(&summary.message));
        lines.extend(work.files.iter().map(|file| {
            format!(
                "{:<9} {}",
                file.status,
                one_line(&file.path.to_string(), 200)
            )
        }));
        lines.extend(
            details
                .artifacts
                .iter()
                .map(|item| format!("artifact  {}", views::artifact(item))),
        );
        lines.extend(
            work.branch
                .files
                .iter()
                .map(|file| format!("committed {}", one_line(&file.path.to_string(), 200))),
        );
        for comment in &details.comments {
            lines.push(format!(
                "Comment by {}, {}",
                one_line(&comment.actor, 64),
                comment.time
            ));
            lines.push(views::quoted(&comment.text));
        }
        lines.join("\n")
    })
}

#[derive(clap::Args)]
pub(crate) struct DiffArgs {
    /// [default: the one that the context shows first]
    snapshot: Option<String>,
    /// Compare with this later snapshot
    #[arg(value_name = "LATER")]
    later: Option<String>,
    /// All that its branch changed since it left the default branch, commits included
    #[arg(long, conflicts_with = "later")]
    branch: bool,
}

pub(super) fn diff(ui: &Ui, args: &DiffArgs) -> Result<ExitCode> {
    let nest = here::nest(ui)?;
    let files = match args.branch {
        true => nest.history().diff_of_branch(args.snapshot.as_deref())?,
        false => nest
            .history()
            .diff(args.snapshot.as_deref(), args.later.as_deref())?,
    };
    let mut patch = Vec::new();
    for file in &files {
        match file.patch() {
            Ok(bytes) => patch.extend(bytes),
            Err(error) => ui.warn(&error.to_string()),
        }
    }
    // A pipe gets the exact bytes; a terminal gets no escapes from the files.
    if !ui.json && !std::io::stdout().is_terminal() {
        return ui.raw(&patch);
    }
    let patch = String::from_utf8_lossy(&patch);
    let listed = files
        .iter()
        .map(|file| json!({"path": file.path, "status": file.status()}));
    ui.show(
        &json!({"patch": patch, "files": listed.collect::<Vec<_>>()}),
        || patch.to_string(),
    )
}
