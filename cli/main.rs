//! The `nests` command. A command, a hook and an MCP tool only parse, call the `nests` library and print.

mod commands;
mod help;
mod here;
mod input;
mod mcp;
mod task_view;
mod ui;
mod views;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use nests_engine::{AtPath as _, ErrorKind, Result, disk};

use crate::ui::Ui;

// musl's own allocator takes one lock for all threads.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Hands a coding agent's exact work, evidence and memory to the next agent.
#[derive(Parser)]
#[command(name = "nests", bin_name = "nests", version, help_template = help::template())]
#[command(
    after_help = "Example:\n  nests init\n  nests run -- cargo test\n  nests snapshot -m \"Parser done; test_dates still fails\"\n  nests share\n\nWith no command, it says where this checkout stands. For one command: nests help COMMAND"
)]
struct Cli {
    /// Run as if started in DIR
    #[arg(
        short = 'C',
        global = true,
        value_name = "DIR",
        help_heading = "Global options"
    )]
    directory: Option<PathBuf>,
    /// How to print the result
    #[arg(
        long,
        global = true,
        value_enum,
        default_value = "text",
        value_name = "FORMAT",
        help_heading = "Global options"
    )]
    output: Format,
    /// Short for --output json
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: Option<commands::Command>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    // A hook runs on every tool call, so it skips the argument parser. Nor can it then fail on usage.
    if args.get(1).is_some_and(|command| command == "hook")
        && !args.iter().any(|arg| arg == "--help" || arg == "-h")
        && !args.iter().any(|arg| arg == "-C")
    {
        return commands::hook(
            args.get(2)
                .and_then(|name| name.to_str())
                .unwrap_or_default(),
        );
    }
    let cli = match Cli::try_parse_from(&args) {
        Ok(cli) => cli,
        Err(error) => return usage(&args, &error),
    };
    let ui = Ui::new(cli.json || cli.output == Format::Json);
    let is_hook = matches!(cli.command, Some(commands::Command::Hook { .. }));
    nests::harness::note_program();
    let moved = cli.directory.map_or(Ok(()), |folder| enter(&folder));
    let result = moved.and_then(|()| match cli.command {
        Some(command) => command.run(&ui),
        None => commands::standing(&ui),
    });
    ui.print_warnings();
    match result {
        Ok(code) => code,
        Err(_) if is_hook => ExitCode::SUCCESS,
        Err(error) => ui.fail(&error),
    }
}

fn enter(folder: &Path) -> Result<()> {
    disk::optional(std::env::set_current_dir(folder))
        .at(folder)?
        .ok_or_else(|| {
            ErrorKind::NotFound
                .error(format!("{} is not a folder", folder.display()))
                .with_hint("Name a checkout with -C.")
        })
}

fn usage(args: &[OsString], error: &clap::Error) -> ExitCode {
    let own: Vec<_> = args
        .iter()
        .skip(1)
        .map(|arg| arg.to_string_lossy())
        .take_while(|arg| arg != "--")
        .collect();
    let is_value = |at: usize| at > 0 && ["-C", "--output"].contains(&&*own[at - 1]);
    if error.use_stderr()
        && own
            .iter()
            .enumerate()
            .find(|(at, arg)| !arg.starts_with('-') && !is_value(*at))
            .is_some_and(|(_, command)| command == "hook")
    {
        return ExitCode::SUCCESS;
    }
    if error.use_stderr()
        && own.iter().enumerate().any(|(at, arg)| {
            arg == "--json" || arg == "--output=json" || (arg == "json" && is_value(at))
        })
    {
        let text = error.render().to_string();
        let message = match error.kind() {
            clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
                "a subcommand is required"
            }
            _ => text
                .split("\n\n")
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: "),
        };
        return Ui::new(true)
            .fail(&ErrorKind::Usage.error(nests_engine::text::one_line(message, 400)));
    }
    let _ = error.print();
    ExitCode::from(if error.use_stderr() { 2 } else { 0 })
}
