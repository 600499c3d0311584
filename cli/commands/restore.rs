//! `restore`, `undo` and `resume`.

use std::path::PathBuf;
use std::process::ExitCode;

use nests::harness::Harness;
use nests::restore::ResumeOptions;
use nests_engine::Result;
use nests_engine::text::{count, one_line, some_of};
use nests_engine::work::{RestoreOptions, Restored};

use crate::ui::Ui;
use crate::{here, views};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// [default: the one that the context shows first]
    snapshot: Option<String>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    how: How,
}

#[derive(clap::Args)]
struct How {
    /// Restore into a new worktree, and leave this checkout alone
    #[arg(long, value_name = "DIR")]
    worktree: Option<PathBuf>,
    /// Also restore files that a tool runs or obeys on opening, such as hooks and .envrc
    #[arg(long)]
    allow_config: bool,
}

fn describe(restored: &Restored) -> String {
    let branch = one_line(restored.branch.as_deref().unwrap_or("a detached HEAD"), 120);
    let commit = restored
        .head
        .map(|head| format!(" at {}", head.short()))
        .unwrap_or_default();
    let verb = if restored.dry_run {
        "Would restore"
    } else {
        "Restored"
    };
    let mut lines = vec![format!(
        "{verb} {} on {branch}{commit}, in {}",
        restored.snapshot.short(),
        restored.worktree.display()
    )];
    let written = restored.written.iter().map(|path| {
        (
            if restored.merged.contains(path) {
                "merge "
            } else {
                "write "
            },
            path,
        )
    });
    let staged = restored.staged.iter().filter(|path| {
        restored.written.binary_search(path).is_err()
            && restored.deleted.binary_search(path).is_err()
    });
    let steps: Vec<_> = written
        .chain(restored.deleted.iter().map(|path| ("delete", path)))
        .chain(staged.map(|path| ("stage ", path)))
        .collect();
    let shown = if restored.dry_run { steps.len() } else { 30 };
    lines.extend(
        steps
            .iter()
            .take(shown)
            .map(|(step, path)| format!("  {step} {}", one_line(&path.to_string(), 200))),
    );
    if steps.len() > shown {
        lines.push(format!("  and {} more", steps.len() - shown));
    }
    lines.extend(views::skipped(&restored.skipped));
    if !restored.held_back.is_empty() {
        lines.push(format!(
            "Held back, because a tool would run or obey them: {}",
            some_of(&restored.held_back, 50)
        ));
        lines.push(format!(
            "Read them with `nests diff {0}`, then run: nests restore {0} --allow-config",
            restored.snapshot.short()
        ));
    }
    match (steps.is_empty() && !restored.moved_head, restored.dry_run) {
        (true, _) => lines.push("There was nothing to change.".into()),
        (false, false) => lines.push("To take it back: nests undo".into()),
        (false, true) => {}
    }
    lines.join("\n")
}

pub(super) fn restore(ui: &Ui, args: Args) -> Result<ExitCode> {
    let options = RestoreOptions {
        dry_run: args.dry_run,
        worktree: args.how.worktree,
        allow_config: args.how.allow_config,
        ..RestoreOptions::default()
    };
    let restored = nests::restore::restore(&here::nest(ui)?, args.snapshot.as_deref(), options)?;
    ui.show(&restored, || describe(&restored))
}

#[derive(clap::Args)]
pub(crate) struct UndoArgs {
    /// Go on although restored files were edited since; the edits are copied to .nests/undone/
    #[arg(long)]
    force: bool,
}

pub(super) fn undo(ui: &Ui, args: &UndoArgs) -> Result<ExitCode> {
    let undone = here::nest(ui)?.restorer().undo(args.force)?;
    let saved = undone
        .saved_in
        .as_ref()
        .map(|folder| format!(" Your later edits are in {}", folder.display()))
        .unwrap_or_default();
    ui.show(&undone, || {
        format!(
            "Took back the restore of {}: {} put back.{saved}",
            undone.snapshot.short(),
            count(undone.paths.len(), "file")
        )
    })
}

#[derive(clap::Args)]
pub(crate) struct ResumeArgs {
    /// As for pull
    source: Option<String>,
    /// Keep the context within that harness's limit
    #[arg(long = "for", value_name = "HARNESS")]
    reader: Option<Harness>,
    #[command(flatten)]
    how: How,
}

pub(super) fn resume(ui: &Ui, args: ResumeArgs) -> Result<ExitCode> {
    let options = ResumeOptions {
        source: args.source,
        reader: args.reader,
        worktree: args.how.worktree,
        allow_config: args.how.allow_config,
    };
    let resumed = nests::restore::resume(&here::client(ui, false)?, options)?;
    if let Some(pulled) = &resumed.pull {
        ui.note(&super::sync::describe(pulled));
    }
    if let Some(restored) = &resumed.restore {
        ui.note(&describe(restored));
    }
    ui.show_verbatim(&resumed, &resumed.context.markdown)
}
