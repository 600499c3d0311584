//! Carrying on: restore, rewind, and resume, which is pull, restore and context in one.

use std::path::PathBuf;

use nests_engine::checkpoints::{Cause, RewindOptions, Rewound};
use nests_engine::git::Checkout;
use nests_engine::work::{RestoreOptions, Restored, Undone};
use nests_engine::{ErrorKind, Nest, Result};
use nests_remote::Client;
use nests_remote::client::Pulled;
use serde::Serialize;

use crate::context::{self, ContextOptions, Rendered};
use crate::harness::{Harness, install};

/// Restores a snapshot, by default the one that the context shows first. Of the files that a tool
/// would run or obey, it lets through those that hold just what `init` would write here.
pub fn restore(nest: &Nest, snapshot: Option<&str>, options: RestoreOptions) -> Result<Restored> {
    let options = RestoreOptions {
        own_config: Some(install::is_own),
        ..options
    };
    let source = nest.history().source(snapshot)?;
    if options.exact && !options.dry_run && options.worktree.is_none() {
        let label = format!("restore of {}", source.id().short());
        nest.checkpoints().keep(Cause::Rewind, &label)?;
    }
    nest.restorer().restore(source, &options)
}

/// Makes the files and the index as they were at a checkpoint: by default the newest that differs.
pub fn rewind(nest: &Nest, checkpoint: Option<&str>, options: &RewindOptions) -> Result<Rewound> {
    let source = checkpoint.map(|name| nest.history().source_to_rewind_to(name));
    nest.checkpoints().rewind(source.transpose()?, options)
}

/// Takes back the last restore or rewind. With `force`, later edits are kept as a checkpoint and set aside.
pub fn undo(nest: &Nest, force: bool) -> Result<Undone> {
    if force {
        nest.checkpoints().keep(Cause::Rewind, "forced undo")?;
    }
    nest.restorer().undo(force)
}

/// Where to resume from, and how.
#[derive(Default)]
pub struct ResumeOptions {
    /// A link, a remote or a bundle. By default the Nest's remote, or else discovery.
    pub source: Option<String>,
    /// The harness that will read the context.
    pub reader: Option<Harness>,
    /// Restore into a new worktree there, and leave this checkout alone.
    pub worktree: Option<PathBuf>,
    /// Also restore the files that a tool would run or obey.
    pub allow_config: bool,
}

/// What a resume did.
#[derive(Serialize)]
pub struct Resumed {
    /// `None` if the Nest has no remote.
    pub pull: Option<Pulled>,
    /// `None` if no handoff is open.
    pub restore: Option<Restored>,
    /// Of the checkout that has the work.
    pub context: Rendered,
}

/// Pulls, restores the first handoff if there is one, and renders the context.
pub fn resume(client: &Client, options: ResumeOptions) -> Result<Resumed> {
    let (nest, pull) = match client.find()? {
        Some(nest) if nest.config().remotes.is_empty() && options.source.is_none() => {
            pull_if_idle(client)?
        }
        _ => client
            .pull(options.source.as_deref(), false)
            .map(|(nest, pulled)| (nest, Some(pulled)))?,
    };
    if let Ok(first) = nest.history().find(None) {
        client.fetch_branches_after(&first.line, || nest.history().open_handoff().map(drop))?;
    }
    let first = nest.history().open_handoff()?;
    let mut client = client.clone();
    let mut restored = None;
    if let Some(first) = first
        && (options.worktree.is_some() || !nest.history().is_merged_here(&first)?)
    {
        let how = RestoreOptions {
            worktree: options.worktree,
            allow_config: options.allow_config,
            ..RestoreOptions::default()
        };
        let done = restore(&nest, Some(&first.id.to_string()), how)?;
        client.checkout = Checkout::find(&done.worktree)?;
        restored = Some(done);
    }
    let mut nest = client.open()?;
    let mut for_reader = ContextOptions {
        reader: options.reader,
        ..ContextOptions::default()
    };
    // The context must describe the files that are here, also if the link's sender has moved on.
    if let Some(linked) = pull.as_ref().and_then(|pulled| pulled.selected)
        && let Ok(first) = nest.history().find(None)
        && first.id != linked
    {
        nest.warn(format!(
            "the link's snapshot was restored, but {} is later. To take that instead, run: nests restore",
            first.id.short()
        ));
        for_reader.at = Some(linked.to_string());
    }
    Ok(Resumed {
        pull,
        restore: restored,
        context: context::render(&mut nest, &for_reader)?,
    })
}

/// A Nest with no remote and nothing open may have been made before anyone had pushed.
fn pull_if_idle(client: &Client) -> Result<(Nest, Option<Pulled>)> {
    let nest = client.open()?;
    if nest.config().standalone || nest.history().open_handoff()?.is_some() {
        return Ok((nest, None));
    }
    match client.pull(None, false) {
        Ok((nest, pulled)) => Ok((nest, Some(pulled))),
        Err(error) => {
            if error.kind() != ErrorKind::NotFound {
                nest.warn(format!(
                    "no other Nest of this repository could be read: {error}"
                ));
            }
            Ok((nest, None))
        }
    }
}
