//! `artifact`.

use std::path::PathBuf;
use std::process::ExitCode;

use nests_engine::{ErrorKind, Result};

use crate::here;
use crate::input::repo_paths;
use crate::ui::Ui;
use crate::views;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Store files or folders as they are now; the next snapshot carries them
    #[command(
        after_help = "Example:\n  nests artifact add target/flamegraph.svg --name flamegraph.svg"
    )]
    Add {
        /// Files or folders
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// [default: the path from the root of the repository]
        #[arg(long)]
        name: Option<String>,
        /// Store this file although it looks like it holds a secret
        #[arg(long, value_name = "PATH")]
        allow_secret: Vec<PathBuf>,
    },
    /// List this branch's artifacts
    #[command(after_help = "Example:\n  nests artifact list")]
    List {
        /// Those of this snapshot
        #[arg(long, value_name = "SNAPSHOT")]
        at: Option<String>,
    },
    /// Write an artifact out
    #[command(after_help = "Example:\n  nests artifact get flamegraph.svg -o /tmp/flamegraph.svg")]
    Get {
        /// As `nests artifact list` gives it
        name: String,
        /// Where to write it
        #[arg(short = 'o', value_name = "PATH")]
        target: PathBuf,
        /// As it was in this snapshot
        #[arg(long, value_name = "SNAPSHOT")]
        at: Option<String>,
    },
}

impl Command {
    pub(super) fn run(self, ui: &Ui) -> Result<ExitCode> {
        let nest = here::nest(ui)?;
        match self {
            Self::Add {
                paths,
                name: Some(_),
                ..
            } if paths.len() > 1 => Err(ErrorKind::Usage
                .error("--name names one artifact")
                .with_hint("Add them one at a time.")),
            Self::Add {
                paths,
                name,
                allow_secret,
            } => {
                if let Some(missing) = paths.iter().find(|path| path.symlink_metadata().is_err()) {
                    return Err(ErrorKind::NotFound
                        .error(format!("{} does not exist", missing.display()))
                        .with_hint("Nothing was added. Name files or folders."));
                }
                let allowed = repo_paths(&nest.checkout, &allow_secret);
                let added = paths
                    .iter()
                    .map(|path| nest.artifacts().add(path, name.as_deref(), &allowed))
                    .collect::<Result<Vec<_>>>()?;
                ui.list(&added, "", |item| {
                    format!("Added {}", views::artifact(item))
                })
            }
            Self::List { at } => ui.list(
                &nest.history().artifacts(at.as_deref())?,
                "No artifact yet.",
                views::artifact,
            ),
            Self::Get { target, .. } if target.as_os_str() == "-" => Err(ErrorKind::Usage
                .error("an artifact is not written to stdout")
                .with_hint("Name a file or folder with: -o PATH")),
            Self::Get { name, target, at } => {
                let artifact = nest.history().artifact(&name, at.as_deref())?;
                let item = nest.artifacts().write(&artifact, &target)?;
                ui.show(&item, || {
                    format!("Wrote {} to {}", views::artifact(&item), target.display())
                })
            }
        }
    }
}
