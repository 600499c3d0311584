//! `restore`, `undo` and `resume`.

use std::path::PathBuf;
use std::process::ExitCode;

use nests_engine::nest::{RestoreOptions, Restored};
use nests_engine::text::{count, one_line, some_of};
use nests_engine::{ErrorKind, Result};
use serde_json::json;

use crate::harness::{Harness, install};
use crate::session::{Session, client};
use crate::ui::Ui;
use crate::views;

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

impl How {
    fn options(self, snapshot: Option<String>, dry_run: bool) -> RestoreOptions {
        let mut options = RestoreOptions::default();
        (options.snapshot, options.dry_run, options.worktree) = (snapshot, dry_run, self.worktree);
        options.own_config = (!self.allow_config).then_some(install::is_own);
        options
    }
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
    lines.extend((steps.len() > shown).then(|| format!("  and {} more", steps.len() - shown)));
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
    let restored = Session::open(ui)?.restore(&args.how.options(args.snapshot, args.dry_run))?;
    ui.show(&restored, || describe(&restored))
}

#[derive(clap::Args)]
pub(crate) struct UndoArgs {
    /// Go on although restored files were edited since; the edits are copied to .nests/undone/
    #[arg(long)]
    force: bool,
}

pub(super) fn undo(ui: &Ui, args: &UndoArgs) -> Result<ExitCode> {
    let undone = Session::open(ui)?.undo(args.force)?;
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
    let mut client = client(ui, false)?;
    let (nest, pulled) = match client
        .find()?
        .filter(|nest| args.source.is_none() && nest.config().remotes.is_empty())
    {
        // A Nest with no remote has all there is already.
        Some(_) => (client.open()?, None),
        None => client
            .pull(args.source.as_deref(), false)
            .map(|(nest, pulled)| (nest, Some(pulled)))?,
    };
    pulled
        .iter()
        .for_each(|pulled| ui.note(&super::sync::describe(pulled)));
    let nest = Session::with(ui, client.clone(), nest);
    let has_nothing = nest
        .resolve(&nest.state()?, None)
        .is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let restored = (!has_nothing)
        .then(|| nest.restore(&args.how.options(None, false)))
        .transpose()?;
    if let Some(restored) = &restored {
        ui.note(&describe(restored));
        client.checkout = nests_engine::repo::Checkout::find(&restored.worktree)?;
    }
    let context = super::context::rendered(
        &mut Session::with(ui, client.clone(), client.open()?),
        args.reader,
        None,
        None,
    )?;
    if ui.json {
        ui.show(
            &json!({"pull": pulled, "restore": restored, "context": context}),
            String::new,
        )
    } else {
        ui.raw(context.markdown.as_bytes())
    }
}
