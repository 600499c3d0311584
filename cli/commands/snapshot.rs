//! `snapshot` and `done`.

use std::path::PathBuf;
use std::process::ExitCode;

use nests_engine::Result;
use nests_engine::nest::SnapshotOptions;
use nests_engine::text::count;
use serde_json::json;

use crate::input::{repo_paths, text_or_file};
use crate::session::{Session, push_if_automatic};
use crate::ui::Ui;
use crate::views;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The handoff: the task, what is done, what fails, and the next step
    #[arg(
        short,
        long,
        required_unless_present = "file",
        conflicts_with = "file",
        allow_hyphen_values = true
    )]
    message: Option<String>,
    /// Read the handoff from PATH, or from stdin for -
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Carry this file although it looks like it holds a secret
    #[arg(long, value_name = "PATH")]
    allow_secret: Vec<PathBuf>,
    /// Carry commits even in a repository that has no git remote
    #[arg(long)]
    with_commits: bool,
}

pub(super) fn snapshot(ui: &Ui, args: Args) -> Result<ExitCode> {
    let nest = Session::open(ui)?;
    let mut options = SnapshotOptions::default();
    (options.allow_secrets, options.with_commits) = (
        repo_paths(&nest.checkout, &args.allow_secret),
        args.with_commits,
    );
    let taken = nest.snapshot(
        &text_or_file(args.message, args.file)?.unwrap_or_default(),
        &options,
    )?;
    push_if_automatic(&nest);
    ui.show(&taken, || views::taken(&taken))
}

#[derive(clap::Args)]
pub(crate) struct DoneArgs {
    /// [default: the current branch]
    branch: Option<String>,
}

pub(super) fn done(ui: &Ui, args: &DoneArgs) -> Result<ExitCode> {
    let nest = Session::open(ui)?;
    let (branch, closed) = nest.done(args.branch.as_deref())?;
    push_if_automatic(&nest);
    ui.show(&json!({"branch": branch, "closed": closed}), || {
        format!("Closed {} on {branch}.", count(closed, "handoff"))
    })
}
