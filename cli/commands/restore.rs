//! `restore`, `undo` and `resume`.

use std::path::PathBuf;
use std::process::ExitCode;

use nests::harness::Harness;
use nests::restore::ResumeOptions;
use nests_engine::Result;
use nests_engine::text::{count, one_line, some_of};
use nests_engine::work::{Paths, RestoreOptions, Restored};

use crate::ui::Ui;
use crate::{here, views};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// [default: the one that the context shows first]
    snapshot: Option<String>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace your own changes instead of merging with them; undo brings them back
    #[arg(long)]
    exact: bool,
    #[command(flatten)]
    how: How,
    /// Only these files and folders, on the current branch
    #[arg(last = true, value_name = "PATH", conflicts_with = "worktree")]
    paths: Vec<PathBuf>,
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
    lines.extend(changes(restored));
    lines.extend(views::skipped(&restored.skipped));
    lines.extend(closing_lines(restored));
    lines.join("\n")
}

/// A line for each file, or for the first of many.
pub(super) fn changes(restored: &Restored) -> Vec<String> {
    let mut steps = Vec::new();
    for path in &restored.written {
        let is_merged = restored.merged.binary_search(path).is_ok();
        steps.push((if is_merged { "merge " } else { "write " }, path));
    }
    steps.extend(restored.deleted.iter().map(|path| ("delete", path)));
    for path in &restored.staged {
        if restored.written.binary_search(path).is_err()
            && restored.deleted.binary_search(path).is_err()
        {
            steps.push(("stage ", path));
        }
    }
    let shown = if restored.dry_run { steps.len() } else { 30 };
    let mut lines = Vec::new();
    for (step, path) in steps.iter().take(shown) {
        lines.push(format!("  {step} {}", one_line(&path.to_string(), 200)));
    }
    if steps.len() > shown {
        lines.push(format!("  and {} more", steps.len() - shown));
    }
    lines
}

/// What was not touched, and how to take the rest back.
pub(super) fn closing_lines(restored: &Restored) -> Vec<String> {
    let mut lines = Vec::new();
    for file in restored.left_alone.iter().take(30) {
        lines.push(format!(
            "Left alone {}: {}",
            one_line(&file.path.to_string(), 200),
            file.reason
        ));
    }
    if restored.left_alone.len() > 30 {
        lines.push(format!(
            "Left alone {} more",
            restored.left_alone.len() - 30
        ));
    }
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
    let changed = restored.written.len() + restored.deleted.len() + restored.staged.len();
    if changed == 0 && !restored.moved_head {
        lines.push("There was nothing to change.".into());
    } else if !restored.dry_run {
        lines.push("To take it back: nests undo".into());
    }
    lines
}

pub(super) fn restore(ui: &Ui, args: Args) -> Result<ExitCode> {
    let nest = here::nest(ui)?;
    let options = RestoreOptions {
        dry_run: args.dry_run,
        exact: args.exact,
        paths: Paths::typed(&nest.checkout, &args.paths)?,
        worktree: args.how.worktree,
        allow_config: args.how.allow_config,
        ..RestoreOptions::default()
    };
    let restored = nests::restore::restore(&nest, args.snapshot.as_deref(), options)?;
    ui.show(&restored, || describe(&restored))
}

#[derive(clap::Args)]
pub(crate) struct UndoArgs {
    /// Go on although restored files were edited since; the edits are moved to .nests/undone/
    #[arg(long)]
    force: bool,
}

pub(super) fn undo(ui: &Ui, args: &UndoArgs) -> Result<ExitCode> {
    let undone = nests::restore::undo(&here::nest(ui)?, args.force)?;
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
