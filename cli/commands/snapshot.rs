//! `snapshot`, `comment` and `done`.

use std::path::PathBuf;
use std::process::ExitCode;

use nests_engine::Result;
use nests_engine::history::SnapshotOptions;
use nests_engine::text::count;

use crate::here;
use crate::input::{Text, repo_paths, text_or_file};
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
    let nest = here::nest(ui)?;
    let options = SnapshotOptions {
        allow_secrets: repo_paths(&nest.checkout, &args.allow_secret),
        with_commits: args.with_commits,
    };
    let message = text_or_file(args.message, args.file)?.unwrap_or_default();
    let taken = nests::handoff::snapshot(&nest, &message, &options)?;
    ui.show(&taken, || views::taken(&taken))
}

#[derive(clap::Args)]
pub(crate) struct DoneArgs {
    /// [default: the current branch]
    branch: Option<String>,
}

pub(super) fn done(ui: &Ui, args: &DoneArgs) -> Result<ExitCode> {
    let done = nests::handoff::done(&here::nest(ui)?, args.branch.as_deref())?;
    ui.show(&done, || {
        format!(
            "Closed {} on {}.",
            count(done.closed, "handoff"),
            done.branch
        )
    })
}

#[derive(clap::Args)]
pub(crate) struct CommentArgs {
    #[command(flatten)]
    text: Text,
    /// [default: the one that the context shows first]
    #[arg(long, value_name = "SNAPSHOT")]
    on: Option<String>,
}

pub(super) fn comment(ui: &Ui, args: CommentArgs) -> Result<ExitCode> {
    let nest = here::nest(ui)?;
    let comment = nests::handoff::comment(&nest, args.on.as_deref(), &args.text.read()?)?;
    ui.show(&comment, || views::commented(&nest, &comment))
}
