//! `remember` and `memory`: their arguments.

mod run;

use std::path::PathBuf;

pub(super) use run::{memory, remember};

use crate::input::Text;

#[derive(clap::Args)]
pub(crate) struct RememberArgs {
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    labels: Labels,
    #[command(flatten)]
    which: WhichArgs,
}

#[derive(clap::Args)]
struct WhichArgs {
    /// The personal Nest, which every repository loads
    #[arg(long, global = true)]
    global: bool,
    /// Memory that never leaves this machine
    #[arg(long, global = true, conflicts_with = "global")]
    private: bool,
    /// Write under this name
    #[arg(long, global = true, value_name = "NAME")]
    actor: Option<String>,
}

#[derive(clap::Args)]
struct Labels {
    /// A tag; may be repeated
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Mark it stale once this file or folder changes; may be repeated
    #[arg(long, value_name = "PATH")]
    about: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    which: WhichArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Collection {
    Curated,
    Journal,
    All,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// Add what will still be true and useful next month to knowledge/
    #[command(
        after_help = "Example:\n  nests memory save \"Dates are stored in UTC\" --type decision --about src/db.rs"
    )]
    Save {
        #[command(flatten)]
        text: Text,
        /// fact, decision, preference, reference, or your own
        #[arg(long = "type", value_name = "TYPE")]
        kind: String,
        #[command(flatten)]
        labels: Labels,
        /// The file in knowledge/ [default: the type]
        #[arg(long, value_name = "NAME")]
        topic: Option<String>,
    },
    /// Find the entries that hold every word, best match first
    #[command(after_help = "Example:\n  nests memory search \"utc dates\" --type decision")]
    Search {
        #[command(flatten)]
        words: Text,
        /// Only with this tag
        #[arg(long = "tag", value_name = "TAG")]
        tags: Vec<String>,
        /// Only of this type
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
        /// Entries, journal notes or both
        #[arg(long, value_enum, default_value = "curated")]
        collection: Collection,
        /// At most N
        #[arg(long, short = 'n', value_name = "N", default_value = "20")]
        limit: usize,
    },
    /// Print whole entries, newest first, up to the first that does not fit
    #[command(after_help = "Example:\n  nests memory context --tag db --max-chars 2000")]
    Context {
        /// Only with this tag
        #[arg(long = "tag", value_name = "TAG")]
        tags: Vec<String>,
        /// At most N entries
        #[arg(long, short = 'n', value_name = "N", default_value = "50")]
        limit: usize,
        /// At most N characters of their text
        #[arg(long, value_name = "N", default_value = "9000")]
        max_chars: usize,
    },
    /// List the newest entries
    #[command(after_help = "Example:\n  nests memory recent --limit 5")]
    Recent {
        /// At most N
        #[arg(long, short = 'n', value_name = "N", default_value = "20")]
        limit: usize,
    },
    /// Show an entry or a journal note
    #[command(after_help = "Example:\n  nests memory show 4be1a07c")]
    Show {
        /// Its id
        id: String,
    },
    /// List the tags, with how many entries have each
    #[command(after_help = "Example:\n  nests memory tags")]
    Tags,
    /// Write a journal note, which cannot be changed
    #[command(
        after_help = "Example:\n  nests memory log \"The flaky test only fails with TZ unset\""
    )]
    Log {
        #[command(flatten)]
        text: Text,
    },
    /// List the notes not yet promoted, or copy one into an entry
    #[command(after_help = "Example:\n  nests memory promote 4be1a07c --type fact")]
    Promote {
        /// The note
        #[arg(requires = "kind")]
        id: Option<String>,
        /// The entry's type
        #[arg(long = "type", value_name = "TYPE", requires = "id")]
        kind: Option<String>,
        #[command(flatten)]
        labels: Labels,
    },
    /// Correct an entry, confirm it, or move it
    #[command(after_help = "Example:\n  nests memory update 4be1a07c --verified --add-tag db")]
    Update {
        /// The entry
        id: String,
        /// Its new text
        #[arg(long, conflicts_with = "file", allow_hyphen_values = true)]
        text: Option<String>,
        /// Read its new text from PATH, or from stdin for -
        #[arg(long, value_name = "PATH")]
        file: Option<PathBuf>,
        /// Its new type
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
        /// Add a tag
        #[arg(long, value_name = "TAG")]
        add_tag: Vec<String>,
        /// Remove a tag
        #[arg(long, value_name = "TAG")]
        remove_tag: Vec<String>,
        /// You checked that it is still true
        #[arg(long)]
        verified: bool,
        /// Move it to this file in knowledge/
        #[arg(long, value_name = "NAME")]
        topic: Option<String>,
    },
    /// Remove an entry; it stays in the history
    #[command(after_help = "Example:\n  nests memory forget 4be1a07c --force")]
    Forget {
        /// The entry
        id: String,
        /// Confirm
        #[arg(long)]
        force: bool,
    },
    /// List who wrote what, and when
    #[command(after_help = "Example:\n  nests memory history 4be1a07c")]
    History {
        /// Only the changes to this entry
        id: Option<String>,
        /// At most N
        #[arg(long, short = 'n', value_name = "N")]
        limit: Option<usize>,
    },
    /// Take one change back
    #[command(after_help = "Example:\n  nests memory revert 91d2c6")]
    Revert {
        /// As `nests memory history` gives it
        change: String,
    },
    /// List what is over budget, old, stale or doubled, each with its remedy
    #[command(after_help = "Example:\n  nests memory review")]
    Review,
    /// Propose a union of the agents' notes, as a diff
    #[command(after_help = "Example:\n  nests memory distill --apply")]
    Distill {
        /// Write it to knowledge/
        #[arg(long)]
        apply: bool,
    },
    /// Take in a nestwork repository, a Claude Code memory folder, or a MEMORY.md
    #[command(after_help = "Example:\n  nests memory import ~/.claude/projects/-src-app/memory")]
    Import {
        /// The folder or file
        path: PathBuf,
    },
    /// Run one memory_20250818 tool call, given as JSON on stdin
    #[command(
        after_help = "Example:\n  echo '{\"command\": \"view\", \"path\": \"/memories\"}' | nests memory tool"
    )]
    Tool,
}
