//! `checkpoints` and `rewind`.

use std::path::PathBuf;
use std::process::ExitCode;

use nests_engine::checkpoints::{Cause, CheckpointItem, RewindOptions, Rewound};
use nests_engine::object::Oid;
use nests_engine::text::{count, one_line, some_of};
use nests_engine::work::Paths;
use nests_engine::{Result, Time};

use super::restore::{changes, closing_lines};
use crate::here;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// Only the newest N
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Only those in which one of these files or folders had changed
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn checkpoints(ui: &Ui, args: &ListArgs) -> Result<ExitCode> {
    let nest = here::nest(ui)?;
    let paths = Paths::typed(&nest.checkout, &args.paths)?;
    let items = nest
        .checkpoints()
        .list(args.limit.unwrap_or(usize::MAX), &paths)?;
    let none = if paths.is_everything() {
        "No checkpoint yet. A harness's hooks take them, and so does: nests run"
    } else {
        "No checkpoint holds a change of those paths."
    };
    ui.list(&items, none, |item| {
        format!(
            "{}  {}  {}  {}  {}  {}",
            item.id.short(),
            item.time,
            one_line(item.branch.as_deref().unwrap_or("HEAD"), 60),
            one_line(&item.actor, 64),
            count(item.files, "changed file"),
            occasion(item)
        )
    })
}

fn occasion(item: &CheckpointItem) -> String {
    let label = one_line(&item.label, 80);
    match item.cause {
        Cause::Prompt => format!("before the prompt: {label}"),
        Cause::Command => format!("before the command: {label}"),
        Cause::Rewind => format!("before the {label}"),
        Cause::Stop if label.is_empty() => "after a turn".into(),
        Cause::Stop => format!("after the turn: {label}"),
    }
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// [default: the newest that differs from what is here]
    checkpoint: Option<String>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn rewind(ui: &Ui, args: &Args) -> Result<ExitCode> {
    let nest = here::nest(ui)?;
    let options = RewindOptions {
        dry_run: args.dry_run,
        paths: Paths::typed(&nest.checkout, &args.paths)?,
    };
    let rewound = nests::restore::rewind(&nest, args.checkpoint.as_deref(), &options)?;
    ui.show(&rewound, || describe(&rewound))
}

fn describe(rewound: &Rewound) -> String {
    let restored = &rewound.restored;
    let verb = if restored.dry_run {
        "Would rewind"
    } else {
        "Rewound"
    };
    let mut heading = format!("{verb} to {}", restored.snapshot.short());
    if let Some(item) = &rewound.checkpoint {
        heading += &format!(", taken {}, {}", item.time.ago(Time::now()), occasion(item));
    }
    let mut lines = vec![heading];
    lines.extend(changes(restored));
    lines.extend(what_became_of_head(rewound));
    for file in &restored.skipped {
        let reason = file.reason.split(';').next().unwrap_or_default();
        lines.push(format!(
            "Not in the checkpoint: {} ({})",
            one_line(&file.path.to_string(), 200),
            one_line(reason, 300)
        ));
    }
    if !rewound.ignored_gone.is_empty() {
        lines.push(format!(
            "Gone, and in no checkpoint, since git ignored them: {}",
            some_of(&rewound.ignored_gone, 20)
        ));
    }
    let mut untouched = rewound.ignored.clone();
    untouched.retain(|path| !rewound.ignored_gone.contains(path));
    if !untouched.is_empty() {
        lines.push(format!(
            "Not rewound, since git ignores them: {}",
            some_of(&untouched, 20)
        ));
    }
    lines.extend(closing_lines(restored));
    lines.join("\n")
}

fn what_became_of_head(rewound: &Rewound) -> Option<String> {
    let restored = &rewound.restored;
    let place = |branch: &Option<String>, commit: Option<Oid>| {
        let branch = one_line(branch.as_deref().unwrap_or("no branch"), 120);
        format!(
            "{} on {branch}",
            commit.map_or("no commit".into(), |commit| commit.short())
        )
    };
    let then = place(&rewound.branch_then, rewound.head_then);
    let now = place(&restored.branch, restored.head);
    if restored.moved_head {
        Some(format!(
            "HEAD had been reset to an earlier commit. It goes forward again, to {now}."
        ))
    } else if rewound.branch_then != restored.branch {
        Some(format!(
            "HEAD was at {then} then. It stays at {now}, and the files are put there."
        ))
    } else if then != now {
        Some(format!(
            "HEAD has moved since, from {then}. It stays at {now} with every commit, so git shows the older files as changes."
        ))
    } else {
        None
    }
}
